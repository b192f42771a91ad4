//! A controller that does what a plan says, one plan at a time, so that anything can come between.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use super::{
    cluster::{Cluster, conflict, target},
    guarantees::{Broken, Guarantee, Verdict},
    world::{CAST, CONFIG, GUARDS, OPERATOR, Provided, World},
};
use crate::{
    api::{Kept, Part, Services},
    config::Config,
    gate::Policies,
    names,
    namespace::NamespaceState,
    plan::{
        Failure, Goal, LiveWorkload, NamespaceAction, Observed, ObservedNamespace, ProviderPlan,
        ProviderResult, TenantEdit, TenantPlan, deletion, plan_orphan, pods::SETTLING,
        status::TenantCondition,
    },
    reason::Reason,
    record,
    retained::RetentionRecord,
    suspension::SuspensionStage,
    tenant::{Tenant, TenantKey},
};

pub type Planner = fn(&Config, &Tenant, &Observed, Timestamp) -> TenantPlan;
type Answer = Result<Arc<Services>, TenantCondition>;

/// All of this is lost in a crash.
#[derive(Clone)]
pub struct Controller {
    pub planner: Planner,
    pub caches: Cluster,
    requests: BTreeMap<(TenantKey, Part), (Arc<ProviderPlan>, Option<Answer>)>,
    under_way: Option<Reconcile>,
}

#[derive(Clone)]
pub struct Reconcile {
    pub tenant: Arc<Tenant>,
    observed: Observed,
    /// What it has read, and what it has written since.
    pub view: Cluster,
    pub has_seen_guards_deny: bool,
}

impl Controller {
    pub fn start(planner: Planner, cluster: &Cluster) -> Self {
        Self { planner, caches: cluster.clone(), requests: BTreeMap::new(), under_way: None }
    }

    pub fn refresh(&mut self, cluster: &Cluster, which: u8) {
        let (caches, has) = (&mut self.caches, |bit: u8| which >> bit & 1 == 1);
        if has(0) {
            caches.tenants.clone_from(&cluster.tenants);
        }
        if has(1) {
            caches.namespaces.clone_from(&cluster.namespaces);
        }
        if has(2) {
            caches.profile.clone_from(&cluster.profile);
        }
        if has(3) {
            caches.has_guards = cluster.has_guards;
        }
        if has(4) {
            caches.records.clone_from(&cluster.records);
        }
    }
}

fn observe_namespace(view: &Cluster, name: &str) -> ObservedNamespace {
    let namespace = view.namespaces.get(name);
    let objects = namespace.iter().flat_map(|it| it.objects.values());
    let workloads = namespace.map(|it| it.workloads.clone()).unwrap_or_default();
    ObservedNamespace {
        state: namespace.map(|it| it.state.clone()),
        objects: objects.map(|object| object.observed.clone()).collect(),
        workloads: [(OPERATOR.into(), Ok(workloads))].into(),
        ..ObservedNamespace::default()
    }
}

impl World {
    pub fn reconcile(&mut self, key: &TenantKey, plans: u8) -> Verdict {
        let mut next = self.controller.under_way.take().or_else(|| self.begin(key));
        for _ in 0..plans {
            let Some(reconcile) = next else { break };
            next = self.advance(reconcile)?;
        }
        self.controller.under_way = next;
        Ok(())
    }

    fn begin(&mut self, key: &TenantKey) -> Option<Reconcile> {
        let mut view = self.controller.caches.clone();
        let Some(mut tenant) = view.tenants.get(key).cloned() else {
            self.controller.requests.retain(|(other, _), _| other != key);
            return None;
        };
        let name = &tenant.target.clone();
        // A deletion starts from live reads.
        if tenant.deleted.is_some() {
            tenant = self.cluster.tenants.get(key).filter(|it| it.uid == tenant.uid)?.clone();
            match self.cluster.namespaces.get(name) {
                Some(live) => {
                    view.namespaces.entry(name.into()).or_default().state = live.state.clone()
                }
                None => drop(view.namespaces.remove(name)),
            }
        }
        let mut home = observe_namespace(&view, name);
        let rivals = view.tenants.values().filter(|it| it.target == *name && it.key != *key);
        home.rivals = rivals.map(|rival| (rival.clone(), view.profile.clone())).collect();
        let answers = self.controller.requests.iter().filter(|((other, _), _)| other == key);
        let answers = answers.filter_map(|((_, part), (plan, answer))| {
            Some((
                *part,
                ProviderResult {
                    plan: plan.clone(),
                    outcome: answer.clone()?,
                    kept: self.retained_by(&tenant, *part, plan.goal),
                },
            ))
        });
        let mut observed = Observed {
            profile: view.profile.clone(),
            namespaces: [(name.clone(), home)].into(),
            policies: if view.has_guards { GUARDS.clone() } else { Policies::default() },
            providers: answers.collect(),
            ..Observed::default()
        };
        let concerns = |it: &&Arc<RetentionRecord>| {
            it.lists(&Kept::new(Part::Namespace, name))
                || it.mark().is_some_and(|it| it.slug == tenant.slug)
        };
        observed.retention.records = view.records.values().filter(concerns).cloned().collect();
        let is_destroying = |it: &&Arc<Tenant>| {
            let namespace = view.namespaces.get(&it.target).map(|it| &*it.state);
            it.deleted.is_some() && deletion::destroys_anything(&CONFIG, it, namespace)
        };
        observed.deletion.destroying = view.tenants.values().filter(is_destroying).count();
        Some(Reconcile { tenant, observed, view, has_seen_guards_deny: false })
    }

    fn retained_by(&self, tenant: &Tenant, part: Part, goal: Goal) -> Vec<Kept> {
        let mark = tenant.mark(&CONFIG).as_retained();
        let kept = self.provided.iter().filter(|((of, _), it)| *of == part && it.mark == mark);
        kept.filter(|_| goal == Goal::Retain).map(|((_, name), _)| Kept::new(part, name)).collect()
    }

    /// Makes one plan and carries it out. `None` once the reconcile is over.
    fn advance(&mut self, mut it: Reconcile) -> Result<Option<Reconcile>, Broken> {
        let plan = (self.controller.planner)(&CONFIG, &it.tenant, &it.observed, self.now);
        if plan.has_steps() {
            for (name, step) in plan
                .namespaces
                .iter()
                .flat_map(|(name, it)| it.steps.iter().map(move |it| (name, it)))
            {
                self.check_step(&it, name, &step.action)?;
                let result = self.carry_out(&mut it, name, &step.action);
                let namespace = it.observed.namespaces.entry(name.clone()).or_default();
                namespace.attempts.insert(step.task.clone(), result);
            }
            for write in &plan.records {
                let written = match self.api_is_down {
                    true => Err(conflict()),
                    false => self.cluster.write_record(write),
                };
                it.observed.retention.note(&write.record().name, written);
            }
            return Ok(Some(it));
        }

        let key = it.tenant.key.clone();
        let requests = &mut self.controller.requests;
        requests.retain(|(other, part), (asked, _)| {
            *other != key || plan.providers.get(part) == Some(asked)
        });
        for (part, asked) in &plan.providers {
            self.check_request(&it, *part, asked)?;
            let request = self.controller.requests.entry((key.clone(), *part));
            request.or_insert_with(|| (asked.clone().into(), None));
        }
        let mut edited = Tenant::clone(&it.tenant);
        match &plan.edit {
            Some(TenantEdit::AddFinalizer) => {
                edited.finalizers.push(names::CLEANUP_FINALIZER.into())
            }
            Some(TenantEdit::RemoveFinalizer) => edited.finalizers.clear(),
            Some(TenantEdit::SetAcceptedLosses(_)) => unreachable!("no event accepts a loss"),
            Some(TenantEdit::Inherit(_)) => unreachable!("no event forces a finalizer off"),
            Some(TenantEdit::NoteGrants(grants)) => edited.status.grants.clone_from(grants),
            Some(TenantEdit::RecordStage) | None => edited.status = plan.status,
        }
        let stored = self.cluster.tenants.get(&key).map(|it| &it.resource_version);
        if edited == *it.tenant || self.api_is_down || stored != Some(&edited.resource_version) {
            return Ok(None);
        }
        self.check_tenant_write(&it, &edited)?;
        it.tenant = self.cluster.store_tenant(edited);
        self.remember_tenant(&key);
        Ok(plan.edit.filter(|_| !it.tenant.finalizers.is_empty()).map(|_| it))
    }

    fn remember_tenant(&mut self, key: &TenantKey) {
        match self.cluster.tenants.get(key) {
            Some(tenant) => self.controller.caches.tenants.insert(key.clone(), tenant.clone()),
            None => self.controller.caches.tenants.remove(key),
        };
    }

    fn carry_out(
        &mut self,
        it: &mut Reconcile,
        name: &str,
        action: &NamespaceAction,
    ) -> Result<(), Failure> {
        if self.api_is_down {
            return Err(Failure::transient(Reason::KubernetesError, "the API server is down"));
        }
        let (cluster, caches) = (&mut self.cluster, &mut self.controller.caches);
        let observed = it.observed.namespaces.entry(name.into()).or_default();
        match action {
            NamespaceAction::Write(writes) => {
                for write in writes {
                    cluster.write(name, write)?;
                    let (kind, object) = target(write);
                    let stored = cluster.object(name, kind, object);
                    for copy in [&mut *caches, &mut it.view] {
                        let Some(copy) = copy.namespaces.get_mut(name) else { continue };
                        copy.objects.remove(&(kind, object.into()));
                        copy.objects.extend(stored.map(|it| ((kind, object.into()), it.clone())));
                    }
                    observed.objects.retain(|it| it.kind != kind || it.name != object);
                    observed.objects.extend(stored.map(|it| it.observed.clone()));
                }
            }
            NamespaceAction::ProveGuards { .. } => {
                it.has_seen_guards_deny = self.guards_deny;
                if !self.guards_deny {
                    return Err(Failure::transient(Reason::GateClosed, "a guard did not deny"));
                }
            }
            NamespaceAction::ListWorkloads(resources) => {
                let workloads =
                    cluster.namespaces.get(name).into_iter().flat_map(|it| &it.workloads);
                let live = workloads.map(|it| LiveWorkload {
                    resource: resources[0].clone(),
                    name: it.name.clone(),
                    uid: it.uid.clone(),
                    terminating: it.terminating,
                    finalizers: Vec::new(),
                });
                observed.live_workloads = live.collect();
            }
            NamespaceAction::ProbeBan => {
                observed.pods.is_banned =
                    cluster.namespaces.get(name).is_some_and(|it| it.is_banned)
            }
            NamespaceAction::ListPods | NamespaceAction::DeletePods(_) => {
                let Some(namespace) = cluster.namespaces.get_mut(name) else { return Ok(()) };
                if matches!(action, NamespaceAction::DeletePods(_)) {
                    // The live read of the tenant, and the guard.
                    let live = cluster.tenants.get(&it.tenant.key);
                    if !live.is_some_and(|live| live.is_suspended(self.now))
                        || namespace.state.suspension() != Some(SuspensionStage::Suspended)
                    {
                        return Err(conflict());
                    }
                    namespace.pods.iter_mut().for_each(|pod| pod.terminating = true);
                    cluster.version += 1;
                }
                observed.pods.running.clone_from(&namespace.pods);
            }
            NamespaceAction::WakeWorkloads(_) => {
                cluster.namespaces.get_mut(name).into_iter().for_each(|it| it.is_backed_off = false)
            }
            NamespaceAction::DeleteWorkloads(doomed) => {
                cluster.version += 1;
                let workloads =
                    cluster.namespaces.get_mut(name).into_iter().flat_map(|it| &mut it.workloads);
                for workload in
                    workloads.filter(|it| doomed.iter().any(|other| other.uid == it.uid))
                {
                    Arc::make_mut(workload).terminating = true;
                }
            }
            _ => {
                let found = cluster.namespaces.get(name).map(|it| &it.state);
                if found != observed.state.as_ref() {
                    return Err(conflict());
                }
                let mut state = found.map_or(NamespaceState::bare(name), |it| (**it).clone());
                match action {
                    NamespaceAction::Create(edit)
                    | NamespaceAction::Adopt(edit)
                    | NamespaceAction::Edit(edit) => edit.apply_to(&mut state),
                    _ => state.terminating = true,
                }
                let state = cluster.store_namespace(state);
                for copy in [caches, &mut it.view] {
                    copy.namespaces.entry(name.into()).or_default().state = state.clone();
                }
                observed.state = Some(state);
            }
        }
        Ok(())
    }

    /// A provider that keeps the contract of its goals.
    pub fn run_provider(&mut self, key: &TenantKey, part: Part, loses_answer: bool) -> Verdict {
        let request = (key.clone(), part);
        let Some((plan, _)) = self.controller.requests.get(&request).cloned() else {
            return Ok(());
        };
        // As the real ones do, it reads the tenant live before it takes anything down.
        let source =
            if plan.goal == Goal::Ensure { &self.controller.caches } else { &self.cluster };
        let Some(tenant) = source.tenants.get(key).filter(|it| plan.is_for(it, part)).cloned()
        else {
            return Ok(());
        };
        let answer = match self.outages.contains(&part) || self.api_is_down {
            true => Err(Reason::ProviderUnavailable.failing("it is down")),
            false if plan.goal == Goal::Ensure => self.ensure(&tenant, part, &plan),
            false => {
                self.check_provider_teardown(&tenant, part, plan.goal)?;
                let mark = tenant.mark(&CONFIG);
                self.provided.retain(|(other, _), it| {
                    let is_ours = *other == part && it.mark == mark;
                    if is_ours {
                        *it = Provided { mark: mark.as_retained(), reached_by: None };
                    }
                    !is_ours || plan.goal == Goal::Retain
                });
                Ok(Arc::default())
            }
        };
        if !loses_answer {
            self.controller.requests.insert(request, (plan, Some(answer)));
        }
        Ok(())
    }

    fn ensure(&mut self, tenant: &Tenant, part: Part, plan: &ProviderPlan) -> Answer {
        let live = self.cluster.tenants.get(&tenant.key).filter(|it| it.uid == tenant.uid);
        let (Some(live), Some(provider)) = (live, part.provider()) else {
            return Err(conflict().condition());
        };
        let mark = tenant.mark(&CONFIG);
        let mut granted = plan.resources.clone();
        granted.retain(|resource| {
            let found = self.provided.get(&(part, resource.name.clone()));
            found.is_none_or(|found| found.mark == mark || plan.adopts)
        });
        if granted.is_empty() && !plan.resources.is_empty() && !live.has_record(part) {
            return Err(Reason::NotOwned.stalled("it was retained"));
        }
        let record = provider.record_after(live, &granted, plan.credentials_revision).to_string();
        if live.annotations.get(&record::annotation(part)) != Some(&record) {
            let mut recorded = Tenant::clone(live);
            recorded.annotations.insert(record::annotation(part), record);
            self.cluster.store_tenant(recorded);
            self.remember_tenant(&tenant.key);
        }
        let ours =
            self.provided.iter_mut().filter(|((other, _), it)| *other == part && it.mark == mark);
        ours.for_each(|(_, it)| it.reached_by = None);
        for resource in &granted {
            let reached_by = Some(plan.credentials_revision);
            self.provided
                .insert((part, resource.name.clone()), Provided { mark: mark.clone(), reached_by });
        }
        match granted.len() == plan.resources.len() {
            true => Ok(Arc::default()),
            false => Err(Reason::NotOwned.stalled("it was retained")),
        }
    }

    /// Runs everything until a whole round changes nothing, and checks what must hold by then.
    pub fn settle(&mut self) -> Verdict {
        self.api_is_down = false;
        if let Some(key) = self.controller.under_way.as_ref().map(|it| it.tenant.key.clone()) {
            self.reconcile(&key, u8::MAX)?;
        }
        let mut planned = BTreeMap::new();
        for _ in 0..30 {
            let mut is_quiet = true;
            for tenant in CAST.iter() {
                // Like a watch, this wakes a tenant only if something has changed since its last plan.
                self.cluster.collect_garbage();
                self.cluster.run_pods();
                let state = |world: &World| {
                    let answers = world.controller.requests.values().map(|(_, it)| it.clone());
                    (world.cluster.version, world.now, Vec::from_iter(answers))
                };
                if planned.get(&tenant.key) == Some(&state(self)) {
                    continue;
                }
                is_quiet = false;
                planned.insert(&tenant.key, state(self));
                self.controller.refresh(&self.cluster, u8::MAX);
                self.reconcile(&tenant.key, u8::MAX)?;
                self.reconcile_orphan(tenant);
                for part in Part::PROVIDED {
                    self.run_provider(&tenant.key, part, false)?;
                }
            }
            // A resume has a pause in it, after which the controller wakes itself.
            let is_pausing = self.cluster.namespaces.values().any(|it| {
                it.state.suspension() == Some(SuspensionStage::Resuming)
                    && it.state.suspension_time().is_some_and(|time| self.now < time + SETTLING)
            });
            if is_quiet && is_pausing {
                self.now += SETTLING;
            } else if is_quiet {
                return self.check_settled();
            }
        }
        Err(Broken(Guarantee::Silence, "the controller never comes to rest".into()))
    }

    /// A namespace can outlast its tenant's claim to it, as when its deletion is under way.
    fn reconcile_orphan(&mut self, of: &Tenant) {
        if self.cluster.tenants.contains_key(&of.key) || self.cluster.held_by(of).is_none() {
            return;
        }
        for step in plan_orphan(&CONFIG, &observe_namespace(&self.cluster, &of.target)).steps {
            let NamespaceAction::Write(writes) = step.action else { continue };
            writes.iter().for_each(|write| drop(self.cluster.write(&of.target, write)));
        }
    }
}
