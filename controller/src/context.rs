//! The caches, and which namespace each change in them wakes.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use k8s_openapi::{
    api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Client,
    api::{ApiResource, DynamicObject},
};
use parking_lot::Mutex;
use tenure_shared::{
    allowlist::Workload,
    api::{DEFAULT_PROFILE, DeletionStage, Part},
    config::Config,
    gate::Policies,
    names,
    namespace::NamespaceState,
    plan::{
        children::{ChildKind, ObservedChild},
        deletion,
    },
    process::{self, Cache, Cacheable, NamedProfile, Process},
    rules,
    tenant::{Tenant, TenantKind},
};
use tokio::sync::Notify;

use crate::{
    lanes::Lane,
    leader::Election,
    queue::{Queue, Urgency},
};

const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// How long start-up waits for another project's CRD to answer, before it goes on without it.
const OPTIONAL_SYNC_TIMEOUT: Duration = Duration::from_secs(15);

/// Only that it has changed matters.
struct Crd;

impl Cacheable for Crd {}

pub struct Context {
    pub config: Arc<Config>,
    pub client: Client,
    pub election: Arc<Election>,
    /// Keyed by namespace.
    pub queue: Queue,
    /// One for each configured provider.
    pub lanes: BTreeMap<Part, Lane>,
    pub tenants: BTreeMap<TenantKind, Arc<Cache<Tenant>>>,
    pub profiles: Arc<Cache<NamedProfile>>,
    pub namespaces: Arc<Cache<NamespaceState>>,
    pub children: BTreeMap<ChildKind, Arc<Cache<ObservedChild>>>,
    /// By operator, one for each of its kinds.
    pub workloads: BTreeMap<String, Vec<Arc<Cache<Workload>>>>,
    policies: Arc<Cache<ValidatingAdmissionPolicy>>,
    bindings: Arc<Cache<ValidatingAdmissionPolicyBinding>>,
    /// The operators whose Secrets wait at the gate, by namespace.
    pub shut_gates: Mutex<HashMap<String, Vec<String>>>,
    pub default_profile_changed: Notify,
    /// The names of the terminating PlatformTenants.
    terminating: Mutex<HashSet<String>>,
}

impl Context {
    pub fn follow(process: &mut Process, election: Arc<Election>) -> Arc<Self> {
        let ctx = Arc::new(Self::new(process, election));
        for cache in ctx.tenants.values() {
            ctx.on(process, cache, Self::tenant_changed);
        }
        // Deleting a CRD changes nothing on the tenants that are terminating already.
        for kind in ctx.config.tenant_kinds() {
            let crd = Cache::new(ApiResource::erase::<CustomResourceDefinition>(&()), |_| Crd);
            ctx.on(process, &Arc::new(crd.with_name(&kind.crd_name())), |ctx, _, _| {
                ctx.wake_tenants(|tenant| tenant.deleted.is_some());
            });
        }
        ctx.on(process, &ctx.profiles, |ctx, old, new| {
            let Some(profile) = new.or(old) else { return };
            if profile.name == DEFAULT_PROFILE {
                ctx.default_profile_changed.notify_one();
            }
            if old != new {
                ctx.wake_tenants(|tenant| tenant.profile_name() == profile.name);
            }
        });
        ctx.on(process, &ctx.namespaces, |ctx, old, new| {
            new.or(old).inspect(|namespace| ctx.wake(&namespace.name));
        });
        for cache in ctx.children.values() {
            ctx.on(process, cache, |ctx, old, new| match (old, new) {
                (Some(old), Some(new)) if !new.differs_from(old) => {}
                _ => drop(new.or(old).inspect(|child| ctx.wake(&child.namespace))),
            });
        }
        for cache in ctx.workloads.values().flatten() {
            ctx.on(process, cache, |ctx, old, new| {
                let changed = new.or(old).filter(|_| old != new);
                changed.inspect(|workload| ctx.queue.push(&workload.namespace, Urgency::News));
            });
        }
        ctx.on(process, &ctx.policies, |ctx, old, new| {
            if old.map(|policy| &policy.spec) != new.map(|policy| &policy.spec) {
                ctx.wake_tenants(|_| true);
            }
        });
        ctx.on(process, &ctx.bindings, |ctx, _, _| ctx.wake_tenants(|_| true));
        ctx
    }

    fn new(process: &Process, election: Arc<Election>) -> Self {
        let config = &process.config;
        let tenants = |kind: TenantKind| {
            let config = config.clone();
            let cache =
                Cache::new(kind.api_resource(), move |object| Tenant::read(&config, kind, object));
            (kind, Arc::new(cache.optional(kind == TenantKind::OpenBaoTenant)))
        };
        let children = |kind: ChildKind| {
            let cache =
                Cache::new(kind.api_resource(), move |object| ObservedChild::read(kind, object));
            (kind, Arc::new(cache.with_label(names::INSTALLATION_LABEL)))
        };
        let workloads = config.workload_operators.iter().map(|(name, operator)| {
            let caches = operator.workloads.iter().cloned().map(|kind| {
                Arc::new(
                    Cache::new(kind.api_resource(), move |object| Workload::read(&kind, object))
                        .optional(true),
                )
            });
            (name.clone(), caches.collect())
        });
        Self {
            config: config.clone(),
            client: process.client.clone(),
            election,
            queue: Queue::new(MAX_BACKOFF),
            lanes: Part::PROVIDED
                .into_iter()
                .filter_map(|part| Some((part, Lane::new(part, config.provider_limits(part)?))))
                .collect(),
            tenants: config.tenant_kinds().map(tenants).collect(),
            profiles: Arc::new(process::profiles()),
            namespaces: Arc::new(Cache::new(process::namespace_resource(), NamespaceState::read)),
            children: ChildKind::ALL.map(children).into(),
            workloads: workloads.collect(),
            policies: Arc::new(Cache::new(
                ApiResource::erase::<ValidatingAdmissionPolicy>(&()),
                typed,
            )),
            bindings: Arc::new(Cache::new(
                ApiResource::erase::<ValidatingAdmissionPolicyBinding>(&()),
                typed,
            )),
            shut_gates: Mutex::default(),
            default_profile_changed: Notify::new(),
            terminating: Mutex::default(),
        }
    }

    fn on<V: Cacheable>(
        self: &Arc<Self>,
        process: &mut Process,
        cache: &Arc<Cache<V>>,
        changed: impl Fn(&Self, Option<&V>, Option<&V>) + Send + Sync + 'static,
    ) {
        let ctx = self.clone();
        process.follow(cache, move |old, new| changed(&ctx, old, new));
    }

    /// A new leader finds the whole fleet queued, and nearly all of it needs nothing. So until
    /// then a change counts as bulk, and the tenants that visibly wait go first.
    fn wake(&self, namespace: &str) {
        let urgency = if self.election.is_leader() { Urgency::News } else { Urgency::Bulk };
        self.queue.push(namespace, urgency);
    }

    fn tenant_changed(&self, old: Option<&Tenant>, new: Option<&Tenant>) {
        for tenant in old.iter().chain(&new) {
            match tenant.has_current_status() {
                true => self.wake(&tenant.target),
                false => self.queue.push(&tenant.target, Urgency::News),
            }
        }
        match (old, new) {
            (_, Some(tenant)) => self.count_terminating(tenant),
            (Some(gone), None) if gone.key.is_platform() => {
                self.terminating.lock().remove(&gone.key.name);
                self.lanes.values().for_each(|lane| lane.forget(gone));
            }
            _ => {}
        }
    }

    /// Takes in a tenant as a write returned it. That is where a deletion may first be seen.
    pub fn remember_tenant(&self, kind: TenantKind, object: &DynamicObject) -> Arc<Tenant> {
        let tenant = self.tenants[&kind].remember(object);
        self.count_terminating(&tenant);
        tenant
    }

    fn count_terminating(&self, tenant: &Tenant) {
        if !tenant.key.is_platform() || tenant.deleted.is_none() || !tenant.has_finalizer() {
            return;
        }
        let mut terminating = self.terminating.lock();
        let is_news = terminating.insert(tenant.key.name.clone());
        let count = terminating.len();
        drop(terminating);
        if is_news {
            self.queue.push(&tenant.target, Urgency::News);
        }
        // Those that came before must be held too, before some leave and the count drops again.
        // One with no stage yet may be in its first pass, and have counted already.
        if is_news && count > self.config.max_concurrent_deletions {
            let waiting = self.terminating_tenants().filter(|other| {
                matches!(other.status.deletion, None | Some(DeletionStage::Waiting))
            });
            waiting.for_each(|other| self.queue.push(&other.target, Urgency::News));
        }
    }

    fn terminating_tenants(&self) -> impl Iterator<Item = Arc<Tenant>> {
        let names = self.terminating.lock().clone();
        names
            .into_iter()
            .filter_map(|name| self.platform_tenant(&name))
            .filter(|tenant| tenant.deleted.is_some())
    }

    /// How many terminating tenants would destroy something, counted no further than the brake needs.
    pub fn destroying(&self) -> usize {
        let destroys = |tenant: &Arc<Tenant>| {
            let namespace = self.namespace(&tenant.target);
            deletion::destroys_anything(&self.config, tenant, namespace.as_deref())
        };
        self.terminating_tenants()
            .filter(destroys)
            .take(self.config.max_concurrent_deletions.saturating_add(1))
            .count()
    }

    fn wake_tenants(&self, is_affected: impl Fn(&Tenant) -> bool) {
        let all = self.tenants.values().flat_map(|cache| cache.all());
        all.filter(|tenant| is_affected(tenant))
            .for_each(|tenant| self.queue.push_afresh(&tenant.target, Urgency::Bulk));
    }

    pub async fn synced(&self) {
        let (foreign, own): (Vec<_>, Vec<_>) =
            self.tenants.iter().partition(|(kind, _)| **kind == TenantKind::OpenBaoTenant);
        join_all(own.iter().map(|(_, cache)| cache.synced())).await;
        join_all(self.children.values().map(|cache| cache.synced())).await;
        tokio::join!(
            self.profiles.synced(),
            self.namespaces.synced(),
            self.policies.synced(),
            self.bindings.synced()
        );
        let optional = async {
            join_all(foreign.iter().map(|(_, cache)| cache.synced())).await;
            join_all(self.workloads.values().flatten().map(|cache| cache.synced())).await;
        };
        let _ = tokio::time::timeout(OPTIONAL_SYNC_TIMEOUT, optional).await;
    }

    pub fn namespace(&self, name: &str) -> Option<Arc<NamespaceState>> {
        self.namespaces.get("", name)
    }

    pub fn platform_tenant(&self, name: &str) -> Option<Arc<Tenant>> {
        self.tenants[&TenantKind::PlatformTenant].get("", name)
    }

    /// The tenant's namespace, if it bears the tenant's mark.
    pub fn held_namespace(&self, tenant: &Tenant) -> Option<Arc<NamespaceState>> {
        self.namespace(&tenant.target).filter(|it| rules::holds(&self.config, tenant, it))
    }

    /// Tenure's objects in a namespace.
    pub fn children_in(&self, namespace: &str) -> Vec<Arc<ObservedChild>> {
        self.children.values().flat_map(|cache| cache.in_namespace(namespace)).collect()
    }

    pub fn policies(&self) -> Policies {
        Policies { policies: self.policies.all(), bindings: self.bindings.all() }
    }
}

/// A policy that cannot be decoded counts as missing, which shuts the gate.
fn typed<K: kube::Resource + serde::de::DeserializeOwned + Default>(object: &DynamicObject) -> K {
    let essentials = serde_json::json!({"metadata": {"name": object.metadata.name}, "spec": object.data["spec"]});
    serde_json::from_value(essentials).unwrap_or_default()
}
