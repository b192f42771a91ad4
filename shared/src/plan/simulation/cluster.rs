//! The API server: what it stores, and the preconditions on which it takes a write.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    allowlist::Workload,
    names,
    namespace::NamespaceState,
    plan::{
        Failure, ObjectWrite,
        children::{Child, ChildKind, ObservedChild},
        retention::RecordWrite,
    },
    reason::Reason,
    retained::RetentionRecord,
    suspension::{RunningPod, SuspensionStage},
    tenant::{Profile, Tenant, TenantKey},
};

/// The truth is one of these, and the controller's caches are an older copy.
#[derive(Clone, Default)]
pub struct Cluster {
    pub profile: Option<Profile>,
    pub has_guards: bool,
    pub tenants: BTreeMap<TenantKey, Arc<Tenant>>,
    pub namespaces: BTreeMap<String, Namespace>,
    pub records: BTreeMap<String, Arc<RetentionRecord>>,
    /// Counts every write, and makes up versions and UIDs.
    pub version: u64,
}

#[derive(Clone, Default)]
pub struct Namespace {
    pub state: Arc<NamespaceState>,
    pub objects: BTreeMap<(ChildKind, String), Object>,
    pub workloads: Vec<Arc<Workload>>,
    pub pods: Vec<RunningPod>,
    /// Whether the API server refuses pods here. It follows the label, a little later.
    pub is_banned: bool,
    /// Its ReplicaSet was refused a pod, and tries no more until it is woken.
    pub is_backed_off: bool,
}

#[derive(Clone)]
pub struct Object {
    pub written: Arc<Child>,
    pub observed: Arc<ObservedChild>,
}

pub fn conflict() -> Failure {
    Failure::transient(Reason::KubernetesError, "the object has been modified")
}

impl Cluster {
    pub fn next_version(&mut self) -> String {
        self.version += 1;
        self.version.to_string()
    }

    /// A deleted tenant goes with its last finalizer.
    pub fn store_tenant(&mut self, mut tenant: Tenant) -> Arc<Tenant> {
        tenant.resource_version = self.next_version();
        let tenant = Arc::new(tenant);
        match tenant.deleted.is_some() && tenant.finalizers.is_empty() {
            true => self.tenants.remove(&tenant.key),
            false => self.tenants.insert(tenant.key.clone(), tenant.clone()),
        };
        tenant
    }

    pub fn store_namespace(&mut self, mut state: NamespaceState) -> Arc<NamespaceState> {
        state.resource_version = self.next_version();
        if state.uid.is_empty() {
            state.uid = state.resource_version.clone();
        }
        let state = Arc::new(state);
        self.namespaces.entry(state.name.clone()).or_default().state = state.clone();
        state
    }

    pub fn store_object(&mut self, namespace: &str, child: &Child, marked: bool) {
        let resource_version = self.next_version();
        let Some(Namespace { objects, .. }) = self.namespaces.get_mut(namespace) else { return };
        let key = (child.kind, child.name.clone());
        let mut observed = child.as_observed(namespace);
        let old = objects.get(&key).map(|old| &old.observed);
        observed.uid = old.map_or(&resource_version, |old| &old.uid).clone();
        observed.terminating = old.is_some_and(|old| old.terminating);
        (observed.resource_version, observed.marked) = (resource_version, marked);
        match observed.terminating && !child.pinned {
            true => objects.remove(&key),
            false => objects
                .insert(key, Object { written: child.clone().into(), observed: observed.into() }),
        };
    }

    /// Somebody else's deletion, which a pin holds up.
    pub fn delete_objects(&mut self, namespace: &str, doomed: impl Fn(&ObservedChild) -> bool) {
        let Some(Namespace { objects, .. }) = self.namespaces.get_mut(namespace) else { return };
        objects.retain(|_, object| {
            if !doomed(&object.observed) || object.observed.terminating {
                return true;
            }
            self.version += 1;
            let observed = Arc::make_mut(&mut object.observed);
            (observed.terminating, observed.resource_version) = (true, self.version.to_string());
            observed.is_pinned()
        });
    }

    pub fn object(&self, namespace: &str, kind: ChildKind, name: &str) -> Option<&Object> {
        self.namespaces.get(namespace)?.objects.get(&(kind, name.into()))
    }

    pub fn write(&mut self, name: &str, write: &ObjectWrite) -> Result<(), Failure> {
        let (kind, object) = target(write);
        let found = self.object(name, kind, object).map(|it| it.observed.clone());
        let is_open = self.namespaces.get(name).is_some_and(|it| !it.state.terminating);
        match (write, found) {
            (ObjectWrite::Create(child), None) if is_open => self.store_object(name, child, true),
            (ObjectWrite::Create(child), Some(found)) if !found.marked => {
                return Err(child.name_taken(name));
            }
            (ObjectWrite::Update(child, old), Some(found))
                if old.resource_version == found.resource_version =>
            {
                self.store_object(name, child, true)
            }
            (ObjectWrite::Delete(old), Some(found)) if old.uid == found.uid => {
                self.version += 1;
                let objects = self.namespaces.get_mut(name).map(|it| &mut it.objects);
                objects.and_then(|objects| objects.remove(&(kind, object.into())));
            }
            (ObjectWrite::Delete(_), None) => {}
            _ => return Err(conflict()),
        }
        Ok(())
    }

    pub fn write_record(
        &mut self,
        write: &RecordWrite,
    ) -> Result<Option<RetentionRecord>, Failure> {
        let mut record = write.record().clone();
        let stored = self.records.get(&record.name).map(|it| &it.resource_version);
        if matches!(write, RecordWrite::Trim(_))
            && stored.is_some_and(|it| *it != record.resource_version)
        {
            return Err(conflict());
        }
        record.resource_version = self.next_version();
        self.records.remove(&record.name);
        let written = Some(record).filter(|it| !it.spec.kept.is_empty());
        self.records.extend(written.clone().map(|it| (it.name.clone(), it.into())));
        Ok(written)
    }

    /// Kubernetes empties terminating namespaces, and the operator finalizes its workloads.
    pub fn collect_garbage(&mut self) {
        for name in self.namespaces.keys().cloned().collect::<Vec<_>>() {
            let is_going = self.namespaces[&name].state.terminating;
            self.delete_objects(&name, |_| is_going);
            let Some(namespace) = self.namespaces.get_mut(&name) else { continue };
            let count = namespace.workloads.len();
            namespace.workloads.retain(|it| !it.terminating && !is_going);
            self.version += (count - namespace.workloads.len()) as u64;
            if is_going && namespace.objects.is_empty() {
                self.namespaces.remove(&name);
                self.version += 1;
            }
        }
    }

    /// The API server sees each label, nodes stop what was deleted, and each ReplicaSet wants one pod.
    pub fn run_pods(&mut self) {
        for it in self.namespaces.values_mut() {
            let before = (it.pods.clone(), it.is_banned);
            it.pods.retain(|pod| !pod.terminating);
            if it.pods.is_empty() && !it.is_backed_off && !it.state.terminating {
                it.is_backed_off = it.is_banned;
                it.pods.extend((!it.is_banned).then(RunningPod::default));
            }
            it.is_banned = it.state.suspension() == Some(SuspensionStage::Suspended);
            self.version += u64::from(before != (it.pods.clone(), it.is_banned));
        }
    }

    /// The namespace that bears this tenant's mark, and has not been let go.
    pub fn held_by(&self, tenant: &Tenant) -> Option<&Namespace> {
        let is_held = |it: &&Namespace| {
            it.state.mark().is_some_and(|mark| mark.tenant == tenant.key && !mark.retained)
        };
        self.namespaces.get(&tenant.target).filter(is_held)
    }
}

impl Namespace {
    pub fn has_boundary(&self) -> bool {
        let has = |kind, name: &str| {
            self.objects.get(&(kind, name.into())).is_some_and(|it| it.observed.marked)
        };
        self.state.pod_security().is_some()
            && has(ChildKind::ResourceQuota, names::QUOTA)
            && has(ChildKind::LimitRange, names::LIMITS)
    }
}

pub fn target(write: &ObjectWrite) -> (ChildKind, &str) {
    match write {
        ObjectWrite::Create(child) | ObjectWrite::Update(child, _) => (child.kind, &child.name),
        ObjectWrite::Delete(old) => (old.kind, &old.name),
    }
}
