//! The API server with one team in it, and all that people and Kubernetes can do there.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::controller::Controller;
use crate::{
    api::{AdditionalNamespace, DeletionPolicy, Origin, Quota},
    config::Config,
    fixtures, names,
    namespace::NamespaceState,
    plan::{
        children::{ChildKind, ObservedChild},
        plan,
        simulation::{
            controller::Planner,
            guarantees::{Broken, Guarantee, Verdict, guarantee},
        },
    },
    reason::Reason,
    request::StoredRequest,
    tenant::{Profile, Tenant},
};

pub const GRACE: SignedDuration = SignedDuration::from_mins(10);
const HOME: &str = "tenant-acme";
/// The last entry and the last request want the same namespace.
const ENTRIES: [&str; 2] = ["prod", "both"];
const REQUESTS: [&str; 3] = ["a", "b", "both"];

/// The truth is one of these, and each controller's caches are an older copy.
#[derive(Clone)]
pub struct Store {
    pub version: u64,
    pub tenant: Arc<Tenant>,
    pub profile: Arc<Profile>,
    pub requests: BTreeMap<String, Arc<StoredRequest>>,
    pub namespaces: BTreeMap<String, Arc<NamespaceState>>,
    /// By namespace and name.
    pub objects: BTreeMap<(String, String), Arc<ObservedChild>>,
    /// By namespace. The one key of the budget is `pods`.
    pub quotas: BTreeMap<String, StoredQuota>,
}

#[derive(Clone, Debug)]
pub struct StoredQuota {
    pub manifest: Arc<Value>,
    pub hard: u64,
    pub enforced: Option<u64>,
    pub used: u64,
}

impl StoredQuota {
    pub fn charge(&self) -> u64 {
        self.hard.max(self.enforced.unwrap_or(0)).max(self.used)
    }
}

impl Store {
    pub fn next_version(&mut self) -> String {
        self.version += 1;
        self.version.to_string()
    }

    pub fn budget(&self) -> u64 {
        let quota = self.tenant.spec.as_ref().unwrap().quota.as_ref().unwrap();
        quota.hard["pods"].as_str().parse().unwrap()
    }

    pub fn put_tenant(&mut self, tenant: Tenant) {
        self.tenant = Tenant { resource_version: self.next_version(), ..tenant }.into();
    }

    pub fn put_request(&mut self, request: StoredRequest) -> Arc<StoredRequest> {
        let request = Arc::new(StoredRequest { resource_version: self.next_version(), ..request });
        match request.deleted.is_some() && request.finalizers.is_empty() {
            true => self.requests.remove(&request.name),
            false => self.requests.insert(request.name.clone(), request.clone()),
        };
        request
    }

    pub fn put_namespace(&mut self, state: NamespaceState) -> Arc<NamespaceState> {
        let state = Arc::new(NamespaceState { resource_version: self.next_version(), ..state });
        self.namespaces.insert(state.name.clone(), state.clone());
        state
    }

    pub fn put_quota(&mut self, namespace: &str, quota: StoredQuota) -> Arc<ObservedChild> {
        let mut object = Value::clone(&quota.manifest);
        object["metadata"]["resourceVersion"] = self.next_version().into();
        if let Some(enforced) = quota.enforced {
            object["status"] = json!({"hard": {"pods": enforced}, "used": {"pods": quota.used}});
        }
        let object = serde_json::from_value(object).unwrap();
        let observed = Arc::new(ObservedChild::read(ChildKind::ResourceQuota, &object));
        self.objects.insert((namespace.into(), names::QUOTA.into()), observed.clone());
        self.quotas.insert(namespace.into(), quota);
        observed
    }

    fn edit_spec(&mut self, edit: impl FnOnce(&mut crate::api::PlatformTenantSpec)) {
        let mut tenant = Tenant::clone(&self.tenant);
        edit(tenant.spec.as_mut().unwrap());
        tenant.generation += 1;
        tenant.name_others(&Config::default());
        self.put_tenant(tenant);
    }

    fn delete_request(&mut self, name: &str, now: Timestamp) {
        if let Some(request) = self.requests.get(name).filter(|it| it.deleted.is_none()) {
            self.put_request(StoredRequest { deleted: Some(now), ..StoredRequest::clone(request) });
        }
    }
}

#[derive(Clone)]
pub struct World {
    pub now: Timestamp,
    pub store: Store,
    pub planner: Planner,
    pub controllers: [Controller; 2],
    /// The UIDs of the requests that were deleted along with the home.
    pub swept: Vec<String>,
}

/// A share below 5 is that many tenths of the budget, and any other that many pods.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    SetBudget(u64),
    SetEntry(usize, Option<u8>),
    SetRequest(usize, u8),
    DeleteRequest {
        request: usize,
        retains: bool,
    },
    /// The `usize` of these picks one of the namespaces that exist.
    DeleteNamespace(usize),
    StartPods(usize, u8),
    StopPods(usize),
    /// Each bit lets kube-controller-manager catch up with one namespace.
    Enforce(u8),
    Wait,
    Crash(usize),
    /// Each bit brings one of a controller's caches up to date.
    Refresh(usize, u8),
    /// A controller makes this many writes or plans.
    Run(usize, u8),
    /// A controller with current caches goes on until it is about to make a quota grow.
    RunUntilGrowth(usize),
}

pub fn any_event() -> impl Strategy<Value = Event> {
    use Event::*;
    (0..40, 0..6usize, any::<u8>()).prop_map(|(kind, pick, bits)| match kind {
        0..2 => SetBudget([6, 10, 20, 30][usize::from(bits) % 4]),
        2..5 => SetEntry(pick % 2, (bits < 200).then_some(bits % 10)),
        5..10 => SetRequest(pick % 3, bits % 10),
        10 => DeleteRequest { request: pick % 3, retains: bits < 80 },
        11 if bits < 100 => DeleteNamespace(pick),
        11..13 => StartPods(pick, bits % 8),
        13 => StopPods(pick),
        14..20 => Enforce(bits | bits.rotate_left(4)),
        20 | 21 => Wait,
        22 => Crash(pick % 2),
        23..27 => Refresh(pick % 2, bits),
        27..34 => Run(pick % 2, 1 + bits % 16),
        _ => RunUntilGrowth(pick % 2),
    })
}

fn share(share: u8) -> (Option<i32>, Option<Quota>) {
    let pods = || Quota { hard: [("pods".into(), share.to_string().as_str().into())].into() };
    if share < 5 { (Some(10 * i32::from(share)), None) } else { (Some(0), Some(pods())) }
}

impl World {
    pub fn new() -> Self {
        let spec =
            json!({"quota": {"hard": {"pods": 20}}, "owners": [{"kind": "User", "name": "o"}]});
        let profile = json!({
            "deletionGracePeriod": format!("{GRACE:#}"), "namespaceRequests": {"maxQuotaPercent": 70},
        });
        let store = Store {
            version: 0,
            tenant: fixtures::platform_tenant("acme", spec).into(),
            profile: fixtures::profile(profile).into(),
            requests: BTreeMap::new(),
            namespaces: BTreeMap::new(),
            objects: BTreeMap::new(),
            quotas: BTreeMap::new(),
        };
        let controllers = [(); 2].map(|()| Controller::start(&store));
        Self { now: Timestamp::UNIX_EPOCH, store, planner: plan, controllers, swept: Vec::new() }
    }

    pub fn happen(&mut self, event: Event) -> Verdict {
        let (store, now) = (&mut self.store, self.now);
        let nth =
            |n: usize| store.namespaces.keys().nth(n % store.namespaces.len().max(1)).cloned();
        match event {
            Event::SetBudget(pods) => store.edit_spec(|spec| {
                spec.quota = serde_json::from_value(json!({"hard": {"pods": pods}})).ok()
            }),
            Event::SetEntry(i, asked) => store.edit_spec(|spec| {
                spec.additional_namespaces.retain(|it| it.name != ENTRIES[i]);
                spec.additional_namespaces.extend(asked.map(share).map(
                    |(quota_percent, quota)| AdditionalNamespace {
                        name: ENTRIES[i].into(),
                        quota_percent,
                        quota,
                        ..Default::default()
                    },
                ));
            }),
            Event::SetRequest(i, asked) => {
                self.now += SignedDuration::from_secs(1);
                let stored = store.requests.get(REQUESTS[i]).map(|it| StoredRequest::clone(it));
                if stored.is_none() && store.namespaces.get(HOME).is_some_and(|it| it.terminating) {
                    return Ok(());
                }
                let mut request = stored.unwrap_or_else(|| StoredRequest {
                    uid: store.next_version(),
                    created: Some(now),
                    ..StoredRequest::read(&fixtures::object(HOME, REQUESTS[i], json!({})))
                });
                request.spec.iter_mut().for_each(|it| (it.quota_percent, it.quota) = share(asked));
                store.put_request(StoredRequest { generation: request.generation + 1, ..request });
            }
            Event::DeleteRequest { request, retains } => {
                if let Some(stored) = store.requests.get(REQUESTS[request]).filter(|_| retains) {
                    let mut kept = StoredRequest::clone(stored);
                    kept.spec
                        .iter_mut()
                        .for_each(|it| it.deletion_policy = Some(DeletionPolicy::Retain));
                    store.put_request(kept);
                }
                store.delete_request(REQUESTS[request], now);
            }
            Event::DeleteNamespace(n) => {
                if let Some(name) = nth(n) {
                    let state = NamespaceState::clone(&store.namespaces[&name]);
                    store.put_namespace(NamespaceState { terminating: true, ..state });
                    let swept =
                        store.requests.values().filter(|it| name == HOME && it.deleted.is_none());
                    self.swept.extend(swept.map(|it| it.uid.clone()));
                    REQUESTS
                        .iter()
                        .filter(|_| name == HOME)
                        .for_each(|it| store.delete_request(it, now));
                }
            }
            Event::StartPods(n, _) | Event::StopPods(n) => {
                let found = nth(n).and_then(|name| Some((store.quotas.get(&name)?.clone(), name)));
                if let Some((quota, name)) = found {
                    let used = match event {
                        Event::StartPods(_, count) => (quota.used + u64::from(count))
                            .min(quota.enforced.unwrap_or(0))
                            .max(quota.used),
                        _ => quota.used / 2,
                    };
                    store.put_quota(&name, StoredQuota { used, ..quota });
                }
            }
            Event::Enforce(which) => self.enforce(which),
            Event::Wait => self.now += GRACE,
            Event::Crash(i) => self.controllers[i].under_way = None,
            Event::Refresh(i, which) => self.controllers[i].refresh(store, which),
            Event::Run(i, count) => return (0..count).try_for_each(|_| self.advance(i)),
            Event::RunUntilGrowth(i) => {
                self.controllers[i].refresh(store, u8::MAX);
                self.advance(i)?;
                while self.controllers[i]
                    .under_way
                    .as_ref()
                    .is_some_and(|it| !it.is_about_to_grow())
                {
                    self.advance(i)?;
                }
            }
        }
        Ok(())
    }

    /// A terminating namespace loses its objects in one round, and goes in a later one.
    fn enforce(&mut self, which: u8) {
        let store = &mut self.store;
        for (i, (name, state)) in store.namespaces.clone().into_iter().enumerate() {
            let quota = store.quotas.get(&name).cloned();
            if which >> i & 1 == 0 {
            } else if state.terminating
                && store.objects.keys().any(|(namespace, _)| *namespace == name)
            {
                store.objects.retain(|(namespace, _), _| *namespace != name);
                store.quotas.remove(&name);
                store.version += 1;
            } else if state.terminating && (name != HOME || store.requests.is_empty()) {
                store.namespaces.remove(&name);
                store.version += 1;
            } else if let Some(quota) = quota.filter(|it| it.enforced != Some(it.hard)) {
                store.put_quota(&name, StoredQuota { enforced: Some(quota.hard), ..quota });
            }
        }
    }

    /// Lets every paused write land, and then runs one controller until nothing changes.
    pub fn settle(&mut self) -> Verdict {
        self.now += GRACE * 2;
        for _ in 0..30 {
            let before = self.store.version;
            self.finish(1)?;
            self.finish(0)?;
            self.enforce(u8::MAX);
            self.controllers[0].refresh(&self.store, u8::MAX);
            self.advance(0)?;
            self.finish(0)?;
            if self.store.version == before {
                return Ok(());
            }
        }
        Err(Broken(Guarantee::Silence, "the controller never comes to rest".into()))
    }

    fn finish(&mut self, controller: usize) -> Verdict {
        while self.controllers[controller].under_way.is_some() {
            self.advance(controller)?;
        }
        Ok(())
    }

    pub fn check_settled(&self) -> Verdict {
        let Store { tenant, requests, namespaces, objects, quotas, .. } = &self.store;
        let (budget, status) = (self.store.budget(), &tenant.status);
        let hard: u64 = quotas.values().map(|it| it.hard).sum();
        let left = status.namespaces.iter().filter(|it| it.left);
        let served = hard - left.map(|it| quotas[&it.namespace].hard).sum::<u64>();
        guarantee!(Budget, served <= budget, "those that are served have {served} of {budget}");
        let is_overused = quotas.values().any(|it| it.used > it.hard);
        let is_short = requests
            .values()
            .map(|it| &it.status)
            .chain([status])
            .any(|it| it.condition("Ready").is_some_and(|it| it.reason == Reason::OverBudget));
        guarantee!(
            TrueStatus,
            hard >= budget || is_overused,
            "only {hard} of {budget} is shared out"
        );
        guarantee!(TrueStatus, status.grants.is_empty(), "{:?} stays open", status.grants);

        let entries = tenant.spec.iter().flat_map(|spec| &spec.additional_namespaces);
        let entries = entries.map(|it| (&it.name, it.quota_percent, &it.quota, status));
        let asked = requests.values().filter_map(|it| {
            let spec = it.spec.as_ref().ok()?;
            Some((&it.name, spec.quota_percent, &spec.quota, &it.status))
        });
        for (name, percent, quota, status) in entries.chain(asked) {
            let share = match quota {
                Some(quota) => quota.hard["pods"].as_str().parse().unwrap(),
                None => budget * u64::from(percent.unwrap().unsigned_abs()) / 100,
            };
            let has = quotas.get(&format!("{HOME}--{name}")).map(|it| it.hard);
            let ready = status.condition("Ready").unwrap();
            let is_true = match Reason::parse(&ready.reason) {
                Some(Reason::Provisioned) => has == Some(share),
                Some(Reason::OverBudget | Reason::NamespaceTaken) => is_short || name == "both",
                _ => false,
            };
            guarantee!(TrueStatus, is_true, "{name} has {has:?} for {share}, and says {ready:?}");
        }
        for (name, state) in namespaces {
            let is_asked_for = match state.origin() {
                None => true,
                Some((Origin::Request, name)) => requests.contains_key(name),
                Some(_) => tenant.others.contains(name),
            };
            let is_open = objects.contains_key(&(name.clone(), names::OWNERS.into()));
            guarantee!(PromptRevocation, is_asked_for || !is_open, "{name} has left, and is open");
            guarantee!(BoundaryFirst, !is_open || quotas.contains_key(name), "{name} has no quota");
        }
        Ok(())
    }
}
