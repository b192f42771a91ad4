//! The next step of a teardown: workloads, then the providers in reverse, then the namespace.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Area, Goal, NamespaceAction, NamespaceEdit, NamespacePlan, Observed, ObservedNamespace,
    ProviderPlan, Task,
    children::changes,
    deletion,
    operators::Entitlement,
    planner::{Halt, Planner},
    providers::{has_access_to_lose, not_configured},
    status::{State, TenantCondition},
};
use crate::{
    api::Part, config::Config, gate::Policies, names, providers, reason::Reason, tenant::Tenant,
    violation::some_of,
};

#[derive(Default)]
pub(super) struct Teardown {
    pub namespaces: BTreeMap<String, NamespacePlan>,
    pub providers: BTreeMap<Part, ProviderPlan>,
    /// The parts of which there is news.
    pub conditions: Vec<(Part, TenantCondition)>,
    /// The parts that await their turn, and whose credentials are gone or going.
    pub withdrawn: Vec<Part>,
    /// What it waits for. `None` once everything is gone or retained.
    pub blocker: Option<TenantCondition>,
}

impl Teardown {
    pub fn plan(config: &Config, tenant: &Tenant, observed: &Observed, goal: Goal) -> Self {
        let planners = observed
            .namespaces
            .iter()
            .map(|(name, it)| Planner::new(config, tenant.mark(config), name, it));
        let mut planners: Vec<_> = planners.filter(|planner| planner.held().is_some()).collect();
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
            let retaining = teardown.end_parts(config, tenant, observed, goal);
            withdrawing.or(retaining).or_else(|| each(&|planner| planner.retain()))
        } else {
            // Owners keep their access while data is removed, in case the teardown stalls.
            each(&|planner| planner.end_workloads(tenant, observed))
                .or_else(|| teardown.end_parts(config, tenant, observed, goal))
                .or_else(|| {
                    each(&|planner| match deletion::clears_namespace(config, tenant) {
                        true => planner.delete(),
                        false => planner.retain(),
                    })
                })
        };
        if goal == Goal::Purge {
            teardown.await_turns(config, tenant, observed);
        }
        teardown.namespaces =
            planners.into_iter().map(|it| (it.name.into(), it.finish())).collect();
        teardown
    }

    /// A part whose turn has not come keeps its data, but not access that the spec has taken away.
    fn await_turns(&mut self, config: &Config, tenant: &Tenant, observed: &Observed) {
        for (part, provider) in providers::all() {
            let has_turn = self.providers.contains_key(&part);
            if has_turn || !config.provides(part) || !tenant.involves(config, part) {
                continue;
            }
            let mut condition =
                Reason::Purging.progressing("the tenant is being deleted; its turn has not come");
            let loses = has_access_to_lose(config, tenant, provider);
            if loses {
                // No new credentials are issued now, so all of them go.
                let plan = ProviderPlan::new(tenant, part, Goal::Ensure, Vec::new());
                if let Some(Err(unfinished)) = plan.outcome(observed, part) {
                    condition = unfinished.clone();
                }
                self.providers.insert(part, plan);
            }
            let has = provider.holdings(tenant).unwrap_or_default();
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
            self.conditions.push((part, condition));
            self.providers.insert(part, plan);
            first = first.or(blocker);
        }
        first
    }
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
    /// Deletes a PlatformTenant's workloads, and waits until none remains. Other kinds only wait.
    fn end_workloads(&mut self, tenant: &Tenant, observed: &Observed) -> Result<(), Halt> {
        // Access goes on narrowing for as long as the purge takes, and never holds it up.
        if let Err(halt) = self.revoke_people(tenant, tenant.spec.as_ref().ok(), None) {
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
        if deletion::clears_namespace(self.config, tenant) {
            remedy = "they are deleted, and their operator has yet to finalize them";
            let alive: Vec<_> = workloads.iter().filter(|it| !it.terminating).cloned().collect();
            if !alive.is_empty() {
                self.step(Task::DeleteWorkloads, NamespaceAction::DeleteWorkloads(alive))?;
            }
        }
        let names: BTreeSet<_> =
            workloads.iter().map(|it| format!("{}/{}", it.resource.kind, it.name)).collect();
        let message =
            format!("waiting for {} in namespace {}; {remedy}", some_of(names, ", "), self.name);
        Err(Halt::Blocked(Reason::WorkloadsRemain.progressing(message)))
    }

    /// Takes away all that Tenure has granted, to people and to operators.
    fn withdraw(&mut self) -> Result<(), Halt> {
        // One that is terminating and no longer pinned is waiting for somebody else.
        let grants =
            self.objects(|it| it.kind.grants_access() && (!it.terminating || it.is_pinned()));
        self.revoke(Task::Withdraw, changes(&[], &grants, false))
    }

    fn retain(&mut self) -> Result<(), Halt> {
        self.withdraw()?;
        let mut edit = NamespaceEdit::default();
        edit.annotations.insert(names::OWNER.into(), Some(self.mark.as_retained().to_string()));
        self.step(Task::Release, NamespaceAction::Edit(edit))
    }

    fn delete(&mut self) -> Result<(), Halt> {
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
