//! A controller that makes one write at a time, each on the preconditions of the real one.

use std::{collections::VecDeque, sync::Arc};

use super::world::{GRACE, Store, StoredQuota, World};
use crate::{
    api::{DeletionPolicy, Origin},
    config::Config,
    names,
    namespace::NamespaceState,
    plan::{
        Failure, NamespaceAction, ObjectWrite, Observed, ObservedNamespace, Step, Task, TenantEdit,
        children::{Child, ChildKind},
        requests::RequestWrite,
        simulation::{
            cluster::conflict,
            guarantees::{Broken, Guarantee, Verdict, guarantee},
            world::GUARDS,
        },
    },
    team,
    tenant::Tenant,
};

#[derive(Clone)]
pub struct Controller {
    caches: Store,
    pub under_way: Option<Reconcile>,
}

#[derive(Clone)]
pub struct Reconcile {
    tenant: Arc<Tenant>,
    observed: Observed,
    queued: VecDeque<Call>,
    /// The largest that the budget has been since it began. No write can be atomic with an edit.
    budget: u64,
}

#[derive(Clone)]
enum Call {
    Step(String, Box<Step>),
    Request(RequestWrite),
    Tenant { edited: Box<Tenant>, notes_grants: bool },
    ReadLive,
    End,
}

impl Reconcile {
    pub fn is_about_to_grow(&self) -> bool {
        matches!(self.queued.front(), Some(Call::Step(_, step)) if step.task == Task::GrowQuota)
    }
}

impl Controller {
    pub fn start(store: &Store) -> Self {
        Self { caches: store.clone(), under_way: None }
    }

    pub fn refresh(&mut self, store: &Store, which: u8) {
        let (caches, has) = (&mut self.caches, |bit: u8| which >> bit & 1 == 1);
        if has(0) {
            caches.tenant.clone_from(&store.tenant);
        }
        if has(1) {
            caches.requests.clone_from(&store.requests);
        }
        if has(2) {
            caches.namespaces.clone_from(&store.namespaces);
        }
        if has(3) {
            caches.objects.clone_from(&store.objects);
        }
    }
}

fn observe(view: &Store, tenant: &Tenant) -> Observed {
    let mut observed = Observed {
        profile: Some((*view.profile).clone()),
        policies: GUARDS.clone(),
        ..Observed::default()
    };
    observed.requests.all = view.requests.values().cloned().collect();
    let marked = view.namespaces.values().map(|it| &**it);
    for name in team::namespaces_of(&Config::default(), tenant, marked, &observed.requests.all) {
        let objects = view.objects.iter().filter(|((namespace, _), _)| *namespace == name);
        let namespace = ObservedNamespace {
            state: view.namespaces.get(&name).cloned(),
            objects: objects.map(|(_, object)| object.clone()).collect(),
            ..ObservedNamespace::default()
        };
        observed.namespaces.insert(name, namespace);
    }
    observed
}

impl World {
    /// Makes one call, or one plan.
    pub fn advance(&mut self, i: usize) -> Verdict {
        let Controller { caches, under_way } = &mut self.controllers[i];
        let mut it = under_way.take().unwrap_or_else(|| Reconcile {
            observed: observe(caches, &caches.tenant),
            tenant: caches.tenant.clone(),
            queued: VecDeque::new(),
            budget: 0,
        });
        let budget = self.store.budget();
        it.budget = it.budget.max(budget);
        self.controllers[1 - i]
            .under_way
            .iter_mut()
            .for_each(|other| other.budget = other.budget.max(budget));
        let goes_on = match it.queued.pop_front() {
            None => self.plan(&mut it),
            Some(call) => self.call(&mut it, call)?,
        };
        self.controllers[i].under_way = goes_on.then_some(it);
        Ok(())
    }

    fn plan(&self, it: &mut Reconcile) -> bool {
        let plan = (self.planner)(&Config::default(), &it.tenant, &it.observed, self.now);
        let has_steps = plan.has_steps();
        for (name, namespace) in plan.namespaces {
            it.queued.extend(
                namespace.steps.into_iter().map(|step| Call::Step(name.clone(), step.into())),
            );
        }
        it.queued.extend(plan.requests.writes.into_iter().map(Call::Request));
        let mut edited = Box::new(Tenant::clone(&it.tenant));
        match plan.edit {
            _ if has_steps => {}
            Some(TenantEdit::NoteGrants(grants)) => {
                edited.status.grants = grants;
                it.queued.push_back(Call::Tenant { edited, notes_grants: true });
            }
            Some(_) => {
                edited.finalizers.push(names::CLEANUP_FINALIZER.into());
                it.queued.push_back(Call::Tenant { edited, notes_grants: false });
            }
            None if plan.needs_live_reads => it.queued.push_back(Call::ReadLive),
            None => {
                edited.status = plan.status;
                let differs = *edited != *it.tenant;
                it.queued.extend(differs.then_some(Call::Tenant { edited, notes_grants: false }));
                it.queued.extend(
                    plan.requests.statuses.into_iter().map(Call::Request).chain([Call::End]),
                );
            }
        }
        true
    }

    /// Gives whether the reconcile goes on.
    fn call(&mut self, it: &mut Reconcile, call: Call) -> Result<bool, Broken> {
        let store = &mut self.store;
        match call {
            Call::End => return Ok(false),
            Call::Tenant { edited, .. }
                if edited.resource_version != store.tenant.resource_version =>
            {
                return Ok(false);
            }
            Call::Tenant { edited, notes_grants } => {
                if *edited != *store.tenant {
                    store.put_tenant(*edited);
                }
                it.tenant = store.tenant.clone();
                it.observed.budget.has_noted_grants |= notes_grants;
            }
            Call::ReadLive => {
                if !it.tenant.status.grants.is_empty()
                    && it.tenant.generation != store.tenant.generation
                {
                    return Ok(false);
                }
                let live = observe(store, &it.tenant);
                it.observed.requests.all = live.requests.all;
                for namespace in it.observed.namespaces.values_mut() {
                    namespace.state = None;
                    namespace.objects.retain(|it| it.kind != ChildKind::ResourceQuota);
                }
                for (name, live) in live.namespaces {
                    let namespace = it.observed.namespaces.entry(name).or_default();
                    let quotas =
                        live.objects.into_iter().filter(|it| it.kind == ChildKind::ResourceQuota);
                    namespace.objects.extend(quotas);
                    namespace.state = live.state;
                }
                it.observed.budget.is_live = true;
            }
            Call::Request(write) => {
                let is_as_observed =
                    store.requests.get(&write.request.name) == Some(&write.request);
                let written = is_as_observed.then(|| store.put_request(write.applied()));
                it.observed.requests.note(&write, written.ok_or_else(conflict));
            }
            Call::Step(name, step) => {
                let observed = it.observed.namespaces.entry(name.clone()).or_default();
                let result = match &step.action {
                    NamespaceAction::Write(writes) => {
                        let mut result = Ok(());
                        for write in writes {
                            if result.is_ok() {
                                result = self.write(&name, observed, write, it.budget)?;
                            }
                        }
                        result
                    }
                    action => self.write_namespace(&name, observed, action)?,
                };
                observed.attempts.insert(step.task, result);
            }
        }
        Ok(true)
    }

    fn write_namespace(
        &mut self,
        name: &str,
        observed: &mut ObservedNamespace,
        action: &NamespaceAction,
    ) -> Result<Result<(), Failure>, Broken> {
        let store = &mut self.store;
        if store.namespaces.get(name) != observed.state.as_ref() {
            return Ok(Err(conflict()));
        }
        let mut state = observed.state.as_deref().cloned().unwrap_or(NamespaceState::bare(name));
        match action {
            NamespaceAction::Create(edit) | NamespaceAction::Edit(edit) => {
                edit.apply_to(&mut state)
            }
            NamespaceAction::Delete => {
                let Some((Origin::Request, request)) = state.origin() else {
                    return Err(Broken(
                        Guarantee::NoAccidentalLoss,
                        format!("{name} is the spec's"),
                    ));
                };
                // As the real one does, it reads the tenant and the request live first.
                let request = store.requests.get(request).filter(|it| it.is_purging(&store.tenant));
                let Some(request) =
                    request.filter(|_| !store.tenant.others.iter().any(|it| it == name))
                else {
                    return Ok(Err(conflict()));
                };
                let is_kept = request
                    .spec
                    .iter()
                    .any(|it| it.deletion_policy == Some(DeletionPolicy::Retain));
                let is_due = request.deleted.is_some_and(|deleted| deleted + GRACE <= self.now);
                guarantee!(
                    NoAccidentalLoss,
                    is_due && !is_kept,
                    "{name} goes too soon, or is retained"
                );
                let is_swept_along = self.swept.contains(&request.uid);
                guarantee!(NoAccidentalLoss, !is_swept_along, "{name} goes with the home");
                state.terminating = true;
            }
            other => unreachable!("nothing here calls for {other:?}"),
        }
        observed.state = Some(store.put_namespace(state));
        Ok(Ok(()))
    }

    fn write(
        &mut self,
        name: &str,
        observed: &mut ObservedNamespace,
        write: &ObjectWrite,
        budget: u64,
    ) -> Result<Result<(), Failure>, Broken> {
        let store = &mut self.store;
        let key = |object: &str| (name.to_owned(), object.to_owned());
        let version = |object| store.objects.get(&key(object)).map(|it| &it.resource_version);
        let is_open = store.namespaces.get(name).is_some_and(|it| !it.terminating);
        let child: &Child = match write {
            ObjectWrite::Create(child) if is_open && version(&child.name).is_none() => child,
            ObjectWrite::Update(child, old)
                if version(&child.name) == Some(&old.resource_version) =>
            {
                child
            }
            ObjectWrite::Delete(old) => {
                store.version += u64::from(store.objects.remove(&key(&old.name)).is_some());
                observed.remove(old);
                return Ok(Ok(()));
            }
            _ => return Ok(Err(conflict())),
        };
        if child.kind != ChildKind::ResourceQuota {
            let mut written = child.as_observed(name);
            written.resource_version = store.next_version();
            store.objects.insert(key(&child.name), written.clone().into());
            observed.put(written.into());
            return Ok(Ok(()));
        }
        let hard = child.content["spec"]["hard"]["pods"].as_str().unwrap().parse().unwrap();
        let (had, enforced, used) =
            store.quotas.get(name).map_or((0, None, 0), |it| (it.hard, it.enforced, it.used));
        let manifest = child.manifest(name).into();
        observed.put(store.put_quota(name, StoredQuota { manifest, hard, enforced, used }));
        let sum: u64 = store.quotas.values().map(StoredQuota::charge).sum();
        guarantee!(
            Budget,
            hard <= had || sum <= budget,
            "{name} grows to a sum of {sum}, over {budget}"
        );
        Ok(Ok(()))
    }
}
