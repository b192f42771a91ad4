//! The next step of a teardown: workloads, then the providers in reverse, then the namespaces.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    Area, Goal, LiveWorkload, NamespaceAction, NamespaceEdit, NamespacePlan, Observed,
    ObservedNamespace, ProviderPlan, Task,
    children::{ObservedChild, changes},
    namespace::is_for_people,
    operators::Entitlement,
    planner::{Halt, Planner},
    providers::not_configured,
    status::{State, TenantCondition},
};
use crate::{
    api::{Kept, Part},
    config::Config,
    gate::Policies,
    mark::Mark,
    names,
    namespace::NamespaceState,
    providers,
    reason::Reason,
    suspension::SuspensionStage,
    tenant::Tenant,
    violation::{shorten, some_of},
};

#[derive(Default)]
pub(super) struct Teardown {
    pub namespaces: BTreeMap<String, NamespacePlan>,
    pub providers: BTreeMap<Part, ProviderPlan>,
    /// The parts of which there is news.
    pub conditions: Vec<(Part, TenantCondition)>,
    /// The parts that await their turn, and whose credentials are gone or going.
    pub withdrawn: Vec<Part>,
    /// What the tenant leaves behind. It is complete once there is no blocker.
    pub kept: Vec<Kept>,
    /// What it waits for. `None` once everything is gone or retained.
    pub blocker: Option<TenantCondition>,
}

impl Teardown {
    pub fn plan(
        config: &Config,
        tenant: &Tenant,
        observed: &Observed,
        goal: Goal,
        now: Timestamp,
    ) -> Self {
        let planners = observed
            .namespaces
            .iter()
            .map(|(name, it)| Planner::new(config, tenant.mark(config), name, it));
        let takes_back = |planner: &Planner| goal == Goal::Purge && planner.is_retained_for(tenant);
        let mut planners: Vec<_> =
            planners.filter(|it| it.held().is_some() || takes_back(it)).collect();
        let mut each = |step: &dyn Fn(&mut Planner) -> Result<(), Halt>| {
            let halts = planners.iter_mut().filter_map(|planner| {
                let halt = step(planner).err()?;
                Some(planner.conclude(Area::Teardown, Err(halt)))
            });
            halts.collect::<Vec<_>>().into_iter().next()
        };

        let mut teardown = Self::default();
        teardown.blocker = if goal == Goal::Retain {
            // Only destruction keeps an order. No failure here leaves any other access open.
            let withdrawing = each(&|planner| planner.withdraw());
            let stopping = each(&|planner| planner.keep_stopped(tenant, now));
            let retaining = teardown.end_parts(config, tenant, observed, goal);
            withdrawing.or(stopping).or(retaining).or_else(|| each(&|planner| planner.retain()))
        } else {
            each(&|planner| {
                planner
                    .take_back()
                    .and_then(|()| planner.end_workloads(tenant, observed, Some(now)))
            })
            .or_else(|| teardown.end_parts(config, tenant, observed, goal))
            .or_else(|| {
                each(&|planner| match planner.is_cleared(tenant) {
                    true => planner.delete(),
                    false => planner.retain(),
                })
            })
        };
        if goal == Goal::Purge {
            teardown.await_turns(config, tenant, observed);
        }
        let mark = tenant.mark(config);
        for state in observed.namespaces.values().filter_map(|it| it.state.as_deref()) {
            if state.mark() == Some(mark.as_retained()) && !state.terminating {
                teardown.kept.push(Kept::new(Part::Namespace, &state.name));
            }
            teardown.blocker = teardown.blocker.or_else(|| lost_namespace(tenant, &mark, state));
        }
        teardown.kept.sort();
        teardown.namespaces =
            planners.into_iter().map(|it| (it.name.into(), it.finish())).collect();
        teardown
    }

    /// A part whose turn has not come keeps its data, but not its credentials: a tenant that stalls
    /// the purge must gain nothing by it.
    fn await_turns(&mut self, config: &Config, tenant: &Tenant, observed: &Observed) {
        for (part, provider) in providers::all() {
            let has_turn = self.providers.contains_key(&part);
            if has_turn || !config.provides(part) || !tenant.involves(config, part) {
                continue;
            }
            let mut condition =
                Reason::Purging.progressing("the tenant is being deleted; its turn has not come");
            let has = provider.holdings(tenant).unwrap_or_default();
            let loses = provider.names().secret.is_some() && !has.granted.is_empty();
            if loses {
                let plan = ProviderPlan::new(tenant, part, Goal::Ensure, Vec::new());
                if let Some(Err(unfinished)) = plan.outcome(observed, part) {
                    condition = unfinished.clone();
                }
                self.providers.insert(part, plan);
            }
            let is_withdrawn = loses || (has.granted.is_empty() && !has.existing.is_empty());
            self.withdrawn.extend(is_withdrawn.then_some(part));
            let still_holds = |stored: TenantCondition| {
                stored.reason == Reason::Removed || (stored.state == State::Ready && !is_withdrawn)
            };
            if !TenantCondition::stored(tenant, part.condition()).is_none_or(still_holds) {
                self.conditions.push((part, condition));
            }
        }
    }

    /// Gives the first part that is not done.
    fn end_parts(
        &mut self,
        config: &Config,
        tenant: &Tenant,
        observed: &Observed,
        goal: Goal,
    ) -> Option<TenantCondition> {
        // With a spec that cannot be read, the record alone says what there is.
        let spec = tenant.spec.clone().unwrap_or_default();
        let mut first = None;
        for (part, provider) in
            providers::all().rev().filter(|(part, _)| tenant.involves(config, *part))
        {
            if goal == Goal::Purge && first.is_some() {
                break;
            }
            if !config.provides(part) {
                if goal == Goal::Purge && tenant.has_record(part) {
                    let blocker = first.insert(not_configured(part));
                    blocker
                        .message
                        .push_str(", or set spec.deletionPolicy to Retain to leave it behind");
                }
                self.kept.extend(tenant.holdings(part));
                continue;
            }
            let (doing, done) = match goal {
                Goal::Purge => (provider.names().removing, Reason::Removed),
                _ => (provider.names().retaining, Reason::Retained),
            };
            let plan =
                ProviderPlan::new(tenant, part, goal, provider.resources(config, tenant, &spec));
            let blocker = match plan.outcome(observed, part) {
                Some(outcome) => outcome.clone().err(),
                None => Some(doing.progressing(format!("waiting for the {} provider", part.key()))),
            };
            let condition =
                blocker.clone().unwrap_or_else(|| done.progressing("the tenant is being deleted"));
            let result = observed.providers.get(&part).filter(|_| blocker.is_none());
            self.kept.extend(result.into_iter().flat_map(|result| result.kept.clone()));
            self.conditions.push((part, condition));
            self.providers.insert(part, plan);
            first = first.or(blocker);
        }
        first
    }
}

/// For a namespace that was the tenant's, and that has lost its claim to something other than a
/// tenant of this install.
fn lost_namespace(tenant: &Tenant, mark: &Mark, state: &NamespaceState) -> Option<TenantCondition> {
    let is_lost = tenant.status.namespace.is_some()
        && tenant.held_namespaces().any(|it| *it == state.name)
        && !state.terminating
        && state.created.zip(tenant.deleted).is_some_and(|(created, deleted)| created <= deleted)
        && state.mark().is_none_or(|found| found.installation != mark.installation)
        && !tenant.accepted_losses().contains(&Part::Namespace);
    let remedy = state.owner().and_then(|found| mark.installation_remedy(found));
    let remedy = remedy.unwrap_or_else(|| format!("put back {}={mark}", names::OWNER));
    is_lost.then(|| {
        Reason::OwnershipLost.stalled(format!(
            "namespace {} was this tenant's and no longer bears its mark, so Tenure does not touch \
             it; {remedy}, or leave it as it is with: kubectl annotate platformtenant {} {}=namespace",
            state.name,
            tenant.key.name,
            names::ACCEPT_LOSS,
        ))
    })
}

/// A tenant's way out of one namespace under `Retain`, for when no controller runs. It has no steps
/// once the namespace is let go.
pub fn plan_retention(
    config: &Config,
    tenant: &Tenant,
    name: &str,
    observed: &ObservedNamespace,
) -> NamespacePlan {
    let mut planner = Planner::new(config, tenant.mark(config), name, observed);
    if let Some(Err(halt)) = planner.held().map(|_| planner.retain()) {
        planner.conclude(Area::Teardown, Err(halt));
    }
    planner.finish()
}

/// A claim with no tenant: its finalizer was forced off, or a restore has yet to bring it. Access
/// there still narrows, so that it does not block the namespace's deletion.
pub fn plan_orphan(config: &Config, observed: &ObservedNamespace) -> NamespacePlan {
    let claim = observed.state.as_ref().and_then(|state| Some((&state.name, state.mark()?)));
    let Some((name, mark)) = claim.filter(|(_, mark)| mark.installation == config.installation_id)
    else {
        return NamespacePlan::default();
    };
    let mut planner = Planner::new(config, mark, name, observed);
    planner.operators(Entitlement::Frozen, &Policies::default());
    planner.finish()
}

impl Planner<'_> {
    /// Whether `Delete` takes this namespace. One that has been protected since it was claimed is left.
    fn is_cleared(&self, tenant: &Tenant) -> bool {
        tenant.key.is_platform() && !self.config.protects(self.name)
    }

    /// Whether `tenant` was made to destroy this namespace, which its slug has retained.
    fn is_retained_for(&self, tenant: &Tenant) -> bool {
        tenant.is_purge_only()
            && tenant.adopts(Part::Namespace)
            && self.is_cleared(tenant)
            && self.state().is_some_and(|state| self.mark.was_retained_as(state.owner()))
    }

    /// Claims such a namespace, since the guard lets Tenure delete only what a tenant holds.
    fn take_back(&mut self) -> Result<(), Halt> {
        match self.held() {
            Some(_) => Ok(()),
            None => self.step(Task::Claim, NamespaceAction::Edit(remark(&self.mark))),
        }
    }

    /// Deletes a PlatformTenant's workloads, and waits until none remains. Other kinds only wait.
    /// Their operators may need pods to clean up, so given the time it lifts a suspension's ban.
    pub(super) fn end_workloads(
        &mut self,
        tenant: &Tenant,
        observed: &Observed,
        lifts_ban: Option<Timestamp>,
    ) -> Result<(), Halt> {
        // People lose their access at once, and operators' goes on narrowing. Neither holds it up.
        let people = self.objects(|it| is_for_people(it) && !it.terminating);
        let revoked = self.revoke(Task::Revoke, changes(&[], &people, false));
        if let Err(halt) = revoked.and(self.revoke_copies(|_| false)) {
            self.conclude(Area::Boundary, Err(halt));
        }
        self.operators(Entitlement::Frozen, &observed.policies);
        if !self.plan.steps.is_empty() {
            return Err(Halt::Pending);
        }

        let has_access = |name: &str| !self.objects(|it| it.operator() == Some(name)).is_empty();
        let operators = self.config.workload_operators.iter().filter(|(name, _)| has_access(name));
        let kinds = operators.flat_map(|(_, operator)| &operator.workloads);
        let resources: Vec<_> = kinds.map(|kind| kind.api_resource()).collect();
        if resources.is_empty() {
            return Ok(());
        }
        self.step(Task::ListWorkloads, NamespaceAction::ListWorkloads(resources))?;
        let workloads = &self.observed.live_workloads;
        if workloads.is_empty() {
            return Ok(());
        }
        let mut remedy = "delete them first, since their operator would lose its access";
        if self.is_cleared(tenant) {
            lifts_ban.map_or(Ok(()), |now| self.lift_ban(now))?;
            remedy =
                "they are deleted, and wait for their finalizers; remove any that no operator will";
            let alive: Vec<_> = workloads.iter().filter(|it| !it.terminating).cloned().collect();
            if !alive.is_empty() {
                self.step(Task::DeleteWorkloads, NamespaceAction::DeleteWorkloads(alive))?;
            }
        }
        let describe = |it: &LiveWorkload| match shorten(&it.finalizers.join(", "), 150) {
            none if none.is_empty() => format!("{}/{}", it.resource.kind, it.name),
            finalizers => format!("{}/{} (finalizers: {finalizers})", it.resource.kind, it.name),
        };
        let names: BTreeSet<_> = workloads.iter().map(describe).collect();
        let message =
            format!("waiting for {} in namespace {}; {remedy}", some_of(names, ", "), self.name);
        Err(Halt::Blocked(Reason::WorkloadsRemain.progressing(message)))
    }

    /// What a suspended tenant leaves behind stays stopped. A pod that is slow to end is not waited for.
    fn keep_stopped(&mut self, tenant: &Tenant, now: Timestamp) -> Result<(), Halt> {
        let Some(state) = self.held().filter(|_| tenant.is_suspended(now)) else { return Ok(()) };
        match self.stop_pods(state, now) {
            Err(Halt::Blocked(why))
                if self.observed.pods.is_banned || why.state != State::Progressing =>
            {
                Ok(())
            }
            result => result,
        }
    }

    /// Takes away all that Tenure has granted, to people and to operators.
    fn withdraw(&mut self) -> Result<(), Halt> {
        let grants = self.objects(ObservedChild::still_grants);
        let revoked = self.revoke(Task::Withdraw, changes(&[], &grants, false));
        revoked.and(self.revoke_copies(|_| false)).and(self.unshare_secrets())
    }

    fn retain(&mut self) -> Result<(), Halt> {
        self.withdraw()?;
        let mut edit = remark(&self.mark.as_retained());
        // In a protected namespace the guard lets Tenure change only the mark.
        if let Some(state) = self.state().filter(|_| !self.config.protects(self.name)) {
            if state.summary.is_some() {
                edit.annotations.insert(names::SUMMARY.into(), None);
            }
            if state.suspension() == Some(SuspensionStage::Soon) {
                let unwarned = NamespaceEdit::to_stage(state, None);
                edit.labels.extend(unwarned.labels);
                edit.annotations.extend(unwarned.annotations);
            }
        }
        self.step(Task::Release, NamespaceAction::Edit(edit))
    }

    pub(super) fn delete(&mut self) -> Result<(), Halt> {
        self.withdraw()?;
        let (name, Some(state)) = (self.name, self.held()) else { return Ok(()) };
        if !state.terminating {
            self.step(Task::Release, NamespaceAction::Delete)?;
        }
        Err(Halt::Blocked(Reason::RemovingNamespace.progressing(match &state.remaining[..] {
            [] => format!("waiting for Kubernetes to empty namespace {name}"),
            remaining => format!(
                "namespace {name} is not empty yet: {}; fix whatever finalizes those",
                remaining.join("; ")
            ),
        })))
    }
}

fn remark(mark: &Mark) -> NamespaceEdit {
    let annotations = [(names::OWNER.into(), Some(mark.to_string()))].into();
    NamespaceEdit { annotations, ..NamespaceEdit::default() }
}
