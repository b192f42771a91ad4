//! The input of [`plan`](super::plan): all that is known of a tenant's surroundings.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use kube::core::ApiResource;

use super::{
    Failure, ProviderResult, Task, children::ObservedChild, credentials::ObservedSecret,
    shared_secrets::ObservedAccount,
};
use crate::{
    allowlist::Workload,
    api::Part,
    gate::Policies,
    namespace::NamespaceState,
    policy::objects::ObservedObject,
    request::StoredRequest,
    retained::RetentionRecord,
    suspension::RunningPod,
    tenant::{Profile, Tenant},
    usage::Measurement,
};

/// From caches, live reads or files.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// `None` if it is known to be absent.
    pub profile: Option<Profile>,
    /// One entry for each of [`namespaces_of`](crate::team::namespaces_of).
    pub namespaces: BTreeMap<String, ObservedNamespace>,
    pub policies: Policies,
    /// What each provider last answered. There is nothing after a restart.
    pub providers: BTreeMap<Part, ProviderResult>,
    /// How the last measurement of each size went. There is nothing after a restart.
    pub sizes: BTreeMap<Part, Measurement>,
    /// Read only for a tenant that is being deleted.
    pub deletion: ObservedDeletion,
    pub retention: ObservedRetention,
    pub requests: ObservedRequests,
    pub budget: ObservedBudget,
    /// Those of the chart's `sharedSecrets` that exist, by name.
    pub shared_secrets: BTreeMap<String, ObservedSecret>,
    /// Those of the chart's `objectKinds` that cannot be listed.
    pub unknown_kinds: BTreeSet<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct ObservedRequests {
    /// The NamespaceRequests in the tenant's home.
    pub all: Vec<Arc<StoredRequest>>,
    /// They cannot be listed, so there may be others.
    pub is_unknown: bool,
    pub crd_is_deleted: bool,
    /// What this reconcile has tried. See [`ObservedRequests::note`].
    pub attempts: BTreeMap<String, Result<(), Failure>>,
}

/// How far this reconcile has come in making a quota grow.
#[derive(Clone, Copy, Debug, Default)]
pub struct ObservedBudget {
    /// The profile, the requests, the tenant's namespaces and their quotas have been read live,
    /// after the tenant was read.
    pub is_live: bool,
    /// [`TenantEdit::NoteGrants`](super::TenantEdit::NoteGrants) has been written since.
    pub has_noted_grants: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ObservedRetention {
    /// The records of the tenant's slug, and those that list its namespace.
    pub records: Vec<Arc<RetentionRecord>>,
    /// The records cannot be listed, so there may be others.
    pub is_unknown: bool,
    /// By record: what this reconcile has tried. Whoever writes one brings `records` up to date.
    pub attempts: BTreeMap<String, Result<(), Failure>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ObservedDeletion {
    pub crd_is_deleted: bool,
    /// How many tenants are terminating that would destroy something, this one included.
    pub destroying: usize,
    /// When the last of those others was deleted, unless a person has confirmed it. `None` if the
    /// fleet is too small for the brake.
    pub latest_other: Option<Timestamp>,
}

/// Whoever carries out a step brings this up to date with what the API server answered.
#[derive(Clone, Debug, Default)]
pub struct ObservedNamespace {
    /// `None` if it is known to be absent.
    pub state: Option<Arc<NamespaceState>>,
    /// The plan reads only those that are marked as Tenure's.
    pub objects: Vec<Arc<ObservedChild>>,
    /// By name, the Secrets there that have the name of one of Tenure's.
    pub secrets: BTreeMap<String, ObservedSecret>,
    /// What is there of the chart's `objectKinds`. Other people's objects may be left out.
    pub profile_objects: Vec<Arc<ObservedObject>>,
    /// Its `default` ServiceAccount. Read only if the chart has a pull Secret.
    pub account: Option<Arc<ObservedAccount>>,
    /// By operator: its workloads, or the resource that cannot be listed.
    pub workloads: BTreeMap<String, Result<Vec<Arc<Workload>>, String>>,
    /// What [`Task::ListWorkloads`] found. A deletion does not trust the cache.
    pub live_workloads: Vec<LiveWorkload>,
    pub pods: ObservedPods,
    /// The other tenants that claim the namespace, each with its profile.
    pub rivals: Vec<(Arc<Tenant>, Option<Profile>)>,
    /// What this reconcile has tried. Nothing is planned twice, so every reconcile ends.
    pub attempts: BTreeMap<Task, Result<(), Failure>>,
}

/// What a suspension has read live. No cache holds pods.
#[derive(Clone, Debug, Default)]
pub struct ObservedPods {
    /// What [`Task::ProbeBan`] found.
    pub is_banned: bool,
    /// What [`Task::ListPods`] found, or [`Task::DeletePods`] left.
    pub running: Vec<RunningPod>,
    /// The RoleBindings that are not Tenure's, as words. They are listed with the pods.
    pub foreign_bindings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveWorkload {
    pub resource: ApiResource,
    pub name: String,
    pub uid: String,
    pub terminating: bool,
    pub finalizers: Vec<String>,
}

impl ObservedNamespace {
    /// Takes in an object as a write left it.
    pub fn put(&mut self, object: Arc<ObservedChild>) {
        self.remove(&object);
        self.objects.push(object);
    }

    /// Takes in one of the profile's objects as a write left it, or its absence.
    pub fn set_profile_object(
        &mut self,
        kind: usize,
        name: &str,
        object: Option<Arc<ObservedObject>>,
    ) {
        self.profile_objects.retain(|it| (it.kind, &*it.name) != (kind, name));
        self.profile_objects.extend(object);
    }

    /// Whether nothing that Tenure granted is left in an additional namespace.
    pub fn is_closed(&self) -> bool {
        !self.objects.iter().any(|it| it.marked && it.still_grants())
            && !self.secrets.values().any(|it| it.is_guarded)
    }

    pub fn remove(&mut self, object: &ObservedChild) {
        self.objects.retain(|other| (other.kind, &other.name) != (object.kind, &object.name));
    }
}
