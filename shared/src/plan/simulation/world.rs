//! The simulated install, and all that people and machines can do to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use proptest::prelude::*;
use serde_json::json;

use super::{
    cluster::Cluster,
    controller::{Controller, Planner},
    guarantees::Verdict,
};
use crate::{
    allowlist::{Access, Need, Workload},
    api::{Bucket, Database, DeletionPolicy, Owner, Part, PlatformTenantSpec, Storage},
    config::Config,
    fixtures,
    gate::{Guard, Policies},
    mark::Mark,
    names,
    namespace::NamespaceState,
    plan::children::{Child, ChildKind},
    tenant::{Profile, Tenant},
};

pub const OPERATOR: &str = "vault";
pub const GRACE: SignedDuration = SignedDuration::from_hours(1);

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let provider = |mut settings: serde_json::Value| {
        let limits = json!({"timeoutSeconds": 1, "concurrency": 1, "resyncSeconds": 1});
        json_patch::merge(&mut settings, &limits);
        settings
    };
    let config = json!({
        "maxConcurrentDeletions": 1,
        "canSuspend": true,
        "workloadOperators": {OPERATOR: {
            "serviceAccount": {"namespace": "vault", "name": "operator"},
            "workloads": [{"apiVersion": "vault.example/v1", "kind": "Vault", "resource": "vaults"}],
        }},
        "identity": provider(json!({"url": "", "realm": "", "clientId": "", "groupsPrefix": ""})),
        "storage": provider(json!({"endpoint": "", "tenantEndpoint": "", "iamEndpoint": "",
            "stsEndpoint": "", "region": "", "pathStyle": true, "bucketPrefix": "",
            "credentials": "iam", "stsRoleArn": "", "stsDurationSeconds": 900})),
        "database": provider(json!({"cluster": "", "namespace": "", "host": "", "port": 1,
            "sslMode": "disable"})),
    });
    Config::parse(&config.to_string()).unwrap()
});

pub static GUARDS: LazyLock<Policies> = LazyLock::new(|| {
    let mut policies = Policies::default();
    for name in Guard::ALL.map(|guard| guard.policy(&CONFIG)) {
        let object = |spec| json!({"metadata": {"name": name}, "spec": spec});
        let policy = object(json!({"validations": [{"expression": "x"}]}));
        let binding = object(json!({"policyName": name, "validationActions": ["Deny"]}));
        policies.policies.push(serde_json::from_value(policy).unwrap());
        policies.bindings.push(serde_json::from_value(binding).unwrap());
    }
    policies
});

/// Two PlatformTenants, and a team that wants the second one's namespace for itself.
pub static CAST: LazyLock<[Tenant; 3]> = LazyLock::new(|| {
    let spec = json!({
        "owners": [{"kind": "User", "name": "user-0"}],
        "storage": {"buckets": [{"name": "b0"}]},
        "database": {"enabled": true},
    });
    [
        fixtures::platform_tenant("acme", spec.clone()),
        fixtures::platform_tenant("globex", spec),
        fixtures::namespace_tenant("tenant-globex", json!({})),
    ]
});

#[derive(Clone)]
pub struct World {
    pub now: Timestamp,
    pub cluster: Cluster,
    /// False while the guards exist, and the API server does not yet enforce them.
    pub guards_deny: bool,
    pub api_is_down: bool,
    /// What the providers keep, by name.
    pub provided: BTreeMap<(Part, String), Provided>,
    pub outages: BTreeSet<Part>,
    pub controller: Controller,
}

#[derive(Clone, PartialEq)]
pub struct Provided {
    pub mark: Mark,
    /// The revision of the credentials that reach it, if any do.
    pub reached_by: Option<i64>,
}

/// A `usize` picks one of the [`CAST`].
#[derive(Clone, Copy, Debug)]
pub enum Event {
    Create {
        tenant: usize,
        adopts: bool,
    },
    Edit(usize, Edit),
    Delete(usize),
    ConfirmDelete(usize),
    SetProfile {
        isolates: bool,
        has_operator: bool,
        owners_edit: bool,
    },
    DeleteProfile,
    SetGuards {
        exist: bool,
        deny: bool,
    },
    CreateNamespace(usize),
    DeleteNamespace(usize),
    /// Somebody's own NetworkPolicy has the name that Tenure would use.
    TakeName(usize),
    DeleteObjects(usize, ChildKind),
    ToggleWorkload {
        tenant: usize,
        secret: u8,
    },
    ToggleOutage(Part),
    ToggleApiOutage,
    CollectGarbage,
    RunPods,
    Wait {
        minutes: i64,
    },
    Crash,
    /// Each bit brings one of the controller's caches up to date.
    RefreshCaches(u8),
    /// Goes on with the reconcile that is under way, or else begins one.
    Reconcile {
        tenant: usize,
        plans: u8,
    },
    RunProvider {
        tenant: usize,
        part: Part,
        loses_answer: bool,
    },
    /// Nothing else happens until the controller is done.
    Settle,
}

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    ToggleOwner(u8),
    ToggleBucket(u8),
    ToggleDatabase,
    Rotate,
    ToggleRetain,
    ToggleSuspended,
    /// That many minutes after the world began. Zero removes the date.
    SuspendAt(u8),
}

pub fn any_event() -> impl Strategy<Value = Event> {
    use Event::*;
    // One roll of the dice for all fields is far quicker than a strategy for each.
    (0..54, 0..3usize, any::<u8>()).prop_map(|(kind, tenant, bits)| {
        let (bit, part) = (|n: u8| bits >> n & 1 == 1, Part::PROVIDED[usize::from(bits) % 3]);
        let edit = |edit| Edit(tenant % 2, edit);
        match kind {
            0..3 => Create { tenant, adopts: bit(0) },
            3..5 => edit(self::Edit::ToggleOwner(bits % 2)),
            5..7 => edit(self::Edit::ToggleBucket(bits % 2)),
            7 => edit(self::Edit::ToggleDatabase),
            8 => edit(self::Edit::Rotate),
            9 => edit(self::Edit::ToggleRetain),
            10..12 => Delete(tenant),
            12 => ConfirmDelete(tenant),
            13..15 => SetProfile { isolates: bit(0), has_operator: bits > 63, owners_edit: bit(1) },
            15 => DeleteProfile,
            16..18 => SetGuards { exist: bit(0), deny: bit(1) },
            18 => CreateNamespace(tenant),
            19 => DeleteNamespace(tenant),
            20 => TakeName(tenant),
            21 => DeleteObjects(tenant, ChildKind::ALL[usize::from(bits) % 5]),
            22..25 => ToggleWorkload { tenant, secret: bits % 2 },
            25 => ToggleOutage(part),
            26 if bit(0) => ToggleApiOutage,
            26 | 27 => CollectGarbage,
            28..30 => Wait { minutes: i64::from(bits) / 2 },
            30 => Crash,
            31..34 => RefreshCaches(u8::MAX),
            34..36 => RefreshCaches(bits),
            36..43 => Reconcile { tenant, plans: 1 + bits % 8 },
            43..47 => RunProvider { tenant: tenant % 2, part, loses_answer: bits < 48 },
            47..50 => edit(self::Edit::ToggleSuspended),
            50 => edit(self::Edit::SuspendAt(bits.saturating_sub(64))),
            51..53 => RunPods,
            _ => Settle,
        }
    })
}

pub fn profile(isolates: bool, has_operator: bool, owners_edit: bool) -> Profile {
    fixtures::profile(json!({
        "selfService": {},
        "deletionGracePeriod": format!("{GRACE:#}"),
        "networkIsolation": {"enabled": isolates},
        "workloadOperators": Vec::from_iter(has_operator.then_some(OPERATOR)),
        "ownerClusterRole": if owners_edit { "edit" } else { "admin" },
    }))
}

impl World {
    /// A healthy install with no tenant.
    pub fn new(planner: Planner) -> Self {
        let profile = Some(profile(false, true, false));
        let cluster = Cluster { profile, has_guards: true, ..Cluster::default() };
        Self {
            now: Timestamp::UNIX_EPOCH,
            guards_deny: true,
            api_is_down: false,
            provided: BTreeMap::new(),
            outages: BTreeSet::new(),
            controller: Controller::start(planner, &cluster),
            cluster,
        }
    }

    pub fn happen(&mut self, event: Event) -> Verdict {
        let (cluster, now) = (&mut self.cluster, self.now);
        let stored = |i: usize| cluster.tenants.get(&CAST[i].key).map(|it| Tenant::clone(it));
        match event {
            Event::Create { tenant, adopts } => self.create(tenant, adopts),
            Event::Edit(i, edit) => {
                if let Some(mut tenant) = stored(i) {
                    tenant.spec.iter_mut().for_each(|spec| edit.apply_to(spec));
                    tenant.generation += 1;
                    cluster.store_tenant(tenant);
                }
            }
            Event::Delete(i) => {
                if let Some(tenant) = stored(i).filter(|it| it.deleted.is_none()) {
                    let generation = tenant.generation + 1;
                    cluster.store_tenant(Tenant { deleted: Some(now), generation, ..tenant });
                }
            }
            Event::ConfirmDelete(i) => {
                if let Some(mut tenant) = stored(i).filter(|it| it.deleted.is_some()) {
                    tenant.annotations.insert(names::CONFIRM_DELETE.into(), tenant.uid.clone());
                    cluster.store_tenant(tenant);
                }
            }
            Event::SetProfile { isolates, has_operator, owners_edit } => {
                cluster.profile = Some(profile(isolates, has_operator, owners_edit))
            }
            Event::DeleteProfile => cluster.profile = None,
            Event::SetGuards { exist, deny } => {
                (cluster.has_guards, self.guards_deny) = (exist, exist && deny)
            }
            Event::CreateNamespace(i) => {
                if !cluster.namespaces.contains_key(&CAST[i].target) {
                    cluster.store_namespace(NamespaceState::bare(&CAST[i].target));
                }
            }
            Event::DeleteNamespace(i) => {
                if let Some(state) = cluster.namespaces.get(&CAST[i].target).map(|it| &*it.state) {
                    cluster.store_namespace(NamespaceState { terminating: true, ..state.clone() });
                }
            }
            Event::TakeName(i) => {
                let (kind, name, home) =
                    (ChildKind::NetworkPolicy, names::ISOLATION, &CAST[i].target);
                if cluster.object(home, kind, name).is_none() {
                    let own = Child::new(kind, name.into(), &CAST[i].mark(&CONFIG), json!({}));
                    cluster.store_object(home, &own, false);
                }
            }
            Event::DeleteObjects(i, kind) => {
                cluster.delete_objects(&CAST[i].target, |it| it.kind == kind)
            }
            Event::ToggleWorkload { tenant, secret } => self.toggle_workload(tenant, secret),
            Event::ToggleOutage(part) => {
                if !self.outages.remove(&part) {
                    self.outages.insert(part);
                }
            }
            Event::ToggleApiOutage => self.api_is_down ^= true,
            Event::CollectGarbage => cluster.collect_garbage(),
            Event::RunPods => cluster.run_pods(),
            Event::Wait { minutes } => self.now += SignedDuration::from_mins(minutes),
            Event::Crash => self.controller = Controller::start(self.controller.planner, cluster),
            Event::RefreshCaches(which) => self.controller.refresh(cluster, which),
            Event::Reconcile { tenant, plans } => return self.reconcile(&CAST[tenant].key, plans),
            Event::RunProvider { tenant, part, loses_answer } => {
                return self.run_provider(&CAST[tenant].key, part, loses_answer);
            }
            Event::Settle => return self.settle(),
        }
        Ok(())
    }

    fn create(&mut self, index: usize, adopts: bool) {
        let mut tenant = CAST[index].clone();
        let is_placed =
            tenant.key.is_platform() || self.cluster.namespaces.contains_key(&tenant.target);
        if self.cluster.tenants.contains_key(&tenant.key) || !is_placed {
            return;
        }
        if let (Ok(spec), true) = (&mut tenant.spec, adopts && tenant.key.is_platform()) {
            spec.adopt = Part::VARIANTS.into();
        }
        // The API server's clock has whole seconds, and no two tenants tie here.
        self.now += SignedDuration::from_secs(1);
        (tenant.uid, tenant.created) = (self.cluster.next_version(), Some(self.now));
        self.cluster.store_tenant(tenant);
    }

    fn toggle_workload(&mut self, index: usize, secret: u8) {
        let (name, uid) = (format!("secret-{secret}"), self.cluster.next_version());
        let Some(namespace) = self.cluster.namespaces.get_mut(&CAST[index].target) else { return };
        if namespace.workloads.iter().any(|it| it.name == name) {
            return namespace.workloads.retain(|it| it.name != name);
        }
        let needs = [Need { access: Access::Read, secret: name.clone(), derived: false }].into();
        let workload = Workload { kind: "Vault".into(), name, uid, needs, ..Workload::default() };
        namespace.workloads.push(Arc::new(workload));
    }
}

impl Edit {
    fn apply_to(self, spec: &mut PlatformTenantSpec) {
        fn toggle<T: PartialEq>(list: &mut Vec<T>, item: T) {
            match list.iter().position(|it| *it == item) {
                Some(at) => drop(list.remove(at)),
                None => list.push(item),
            }
        }
        match self {
            Self::ToggleOwner(n) => {
                let owner = json!({"kind": "User", "name": format!("user-{n}")});
                toggle(&mut spec.owners, serde_json::from_value::<Owner>(owner).unwrap())
            }
            Self::ToggleBucket(n) => toggle(
                &mut spec.storage.get_or_insert_with(Storage::default).buckets,
                Bucket::named(format!("b{n}")),
            ),
            Self::ToggleDatabase => {
                spec.database.get_or_insert_with(Database::default).enabled ^= true
            }
            Self::ToggleSuspended => spec.suspended ^= true,
            Self::SuspendAt(minutes) => {
                let at = Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minutes.into());
                spec.suspend_at = (minutes > 0).then_some(Time(at))
            }
            Self::Rotate => spec.credentials_revision += 1,
            Self::ToggleRetain => {
                spec.deletion_policy = Some(match spec.deletion_policy() {
                    DeletionPolicy::Delete => DeletionPolicy::Retain,
                    DeletionPolicy::Retain => DeletionPolicy::Delete,
                })
            }
        }
    }
}
