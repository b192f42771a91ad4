//! Serving all of a tenant's namespaces. Each has its own plan, so one that is blocked holds up no other.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    Area, Boundary, NamespacePlan,
    namespace::{Served, Service},
    planner::Planner,
    quotas::{QuotaPlan, Quotas},
    requests::RequestsPlan,
    status::{State, TenantCondition, not_requested},
    suspension::Suspension,
};
use crate::{
    api::{DeletionStage, NamespaceStatus, Origin, PodSecurity, Quota, QuotaGrant},
    reason::Reason,
    rules::{self, Claim, Facts},
    team::{
        Asker, Member, MemberState, Team,
        amounts::{Millis, to_amounts},
    },
    violation::{Violation, some_of},
};

pub(super) struct TeamPlan {
    pub namespaces: BTreeMap<String, NamespacePlan>,
    pub requests: RequestsPlan,
    /// The home's, without its plan.
    pub home: Served,
    /// How the spec's other namespaces stand, and their operators.
    pub boundaries: Vec<TenantCondition>,
    pub accesses: Vec<TenantCondition>,
    /// How the profile's objects stand in those, and in the ones that have left.
    pub objects: Vec<TenantCondition>,
    /// How the pods stand in each namespace where a suspension has reached them.
    pub pods: Vec<TenantCondition>,
    pub statuses: Vec<NamespaceStatus>,
    pub budget: Option<Quota>,
    pub pod_security: Option<PodSecurity>,
    pub open_grants: Vec<QuotaGrant>,
    pub wanted_grants: Vec<QuotaGrant>,
    /// Something would change if a namespace used less.
    pub follows_use: bool,
    pub waits: bool,
}

impl TeamPlan {
    pub fn of(mut team: Team, now: Timestamp) -> Self {
        let Team { config, tenant, observed, .. } = team;
        team.is_suspended = tenant.is_suspended(now);
        let home = team.home().observed.state.as_deref();
        let facts =
            Facts { profile: observed.profile.as_ref(), namespace: home, ..Facts::default() };
        let found = rules::check_home(config, tenant, facts);
        let wanted = (tenant.spec.as_ref().ok().zip(team.profile()))
            .map(|(spec, profile)| Boundary::of(config, tenant, spec, profile, home));
        // What is wrong with the home namespace blocks no other.
        let everywhere: Vec<_> =
            found.blocking().filter(|it| it.field != "spec.namespace").collect();

        let mut quotas = Quotas { open: tenant.status.grants.clone(), ..Quotas::default() };
        let sound = wanted.as_ref().filter(|_| everywhere.is_empty() && team.is_split());
        if let Some((wanted, profile)) = sound.zip(team.profile()) {
            team.share_out(&wanted.quota, profile);
        }
        if let Some(budget) = &team.budget {
            quotas = Quotas::plan(&team, budget);
        }

        let serve = |(i, member): (usize, &Member)| {
            let (blocking, caveats): (Vec<_>, Vec<_>) = match member.origin {
                Origin::Home => (
                    found.blocking().collect(),
                    found
                        .violations
                        .iter()
                        .filter(|it| it.reason == Reason::QuotaAboveCeiling)
                        .collect(),
                ),
                _ => (everywhere.clone(), Vec::new()),
            };
            let service = Service {
                team: &team,
                member,
                wanted: wanted.as_ref().map(|home| home.for_member(&team, member)),
                blocking,
                caveats,
                quota: quotas.members.get(i),
                suspension: Suspension { config, tenant, observed, now },
            };
            let planner =
                Planner::new(config, tenant.mark(config), member.namespace, member.observed);
            match member.state {
                MemberState::Purged => planner.purge_requested(&team, now),
                _ => planner.serve(service),
            }
        };
        let mut served: Vec<_> = team.members.iter().enumerate().map(serve).collect();

        let standings: Vec<_> = served.iter().map(Served::standing).collect();
        let [boundaries, accesses, objects] = conditions(&team, &served);
        // A request that cannot be served must not keep the whole tenant from having resumed.
        let counts = |(member, served): &(&Member, &Served)| {
            team.is_suspended || served.may_grant || member.origin != Origin::Request
        };
        let counted = team.members.iter().zip(&served).filter(counts);
        let pods = counted.filter_map(|(_, served)| served.pods.clone()).collect();
        let plans = team.members.iter().zip(&mut served);
        let namespaces =
            plans.map(|(it, served)| (it.namespace.into(), std::mem::take(&mut served.plan)));
        let is_overused =
            |key: &String| team.members.iter().any(|it| team.used(it, key) > team.hard(it, key));
        let is_short = |it: &QuotaPlan| it.unmet.is_some();
        Self {
            namespaces: namespaces.collect(),
            requests: RequestsPlan::of(&team, &standings, now),
            boundaries,
            accesses,
            objects,
            pods,
            statuses: statuses(&team, &standings),
            budget: match (&wanted, &team.budget) {
                _ if team.members.len() == 1 => None,
                (Some(wanted), Some(_)) => Some(Quota { hard: wanted.quota.clone() }),
                _ => tenant.status.budget.clone(),
            },
            pod_security: wanted.as_ref().map(|wanted| wanted.pod_security),
            follows_use: team.refused.iter().any(|(_, it)| it.reason == Reason::OverBudget)
                || team.members.iter().any(|it| it.state == MemberState::Left)
                || quotas.members.iter().any(is_short)
                || team.budget.iter().flat_map(Millis::keys).any(is_overused),
            open_grants: quotas.open,
            wanted_grants: quotas.wanted,
            waits: served.iter().any(|it| it.waits),
            home: served.swap_remove(0),
        }
    }
}

impl Served {
    fn standing(&self) -> TenantCondition {
        let suspended = self.pods.iter().filter(|it| it.state == State::Ready);
        let all = suspended.chain([&self.boundary, &self.access]);
        let all = all.chain(&self.objects).chain(&self.pods);
        TenantCondition::worst(all).unwrap_or(&self.boundary).clone()
    }
}

impl Planner<'_> {
    fn purge_requested(mut self, team: &Team, now: Timestamp) -> Served {
        // An owner can stall this purge, and must not keep pods running by it.
        let pods = team.is_suspended.then(|| self.suspend(now)).flatten();
        let lifts_ban = (!team.is_suspended).then_some(now);
        let ended = self.end_workloads(team.tenant, team.observed, lifts_ban);
        let ended = ended.and_then(|()| self.delete());
        let gone = ended.map(|()| Reason::Removed.progressing("its namespace is gone"));
        Served {
            boundary: self.conclude(Area::Teardown, gone),
            plan: self.finish(),
            access: not_requested(),
            objects: None,
            pods,
            may_grant: false,
            unguarded: None,
            waits: false,
        }
    }
}

/// A request has a status of its own, and the tenant's does not depend on what its owners ask for.
fn conditions(team: &Team, served: &[Served]) -> [Vec<TenantCondition>; 3] {
    let refused = team.refused.iter().filter(|(asker, _)| matches!(asker, Asker::Entry(_)));
    let mut violations: Vec<Violation> = refused.map(|(_, violation)| violation.clone()).collect();
    violations
        .extend(team.tenant.spec.iter().flat_map(|spec| rules::unknown_roles(team.config, spec)));
    let mut boundaries: Vec<_> =
        violations.iter().map(|it| TenantCondition::violated([it])).collect();
    let (mut accesses, mut objects) = (Vec::new(), Vec::new());
    for (member, served) in team.members.iter().zip(served).skip(1) {
        let named = |condition: &TenantCondition| match condition.message.contains(member.namespace)
        {
            true => condition.clone(),
            false => {
                let message = format!("namespace {}: {}", member.namespace, condition.message);
                TenantCondition { message, ..condition.clone() }
            }
        };
        match (member.asker, member.state) {
            (Some(Asker::Entry(_)), MemberState::Served) => {
                boundaries.push(named(&served.boundary));
                accesses.extend(member.is_held().then(|| named(&served.access)));
                objects.extend(served.objects.iter().filter(|_| member.is_held()).map(named));
            }
            (None, MemberState::Left) => {
                let failures =
                    served.plan.failures.iter().filter(|(area, _)| **area != Area::Objects);
                boundaries.extend(failures.map(|(_, it)| named(&it.condition())));
                objects.extend(served.objects.iter().map(named));
            }
            _ => {}
        }
    }
    [boundaries, accesses, objects]
}

/// The worst of the home's condition and the others', with the message of each that is not ready.
pub(super) fn summed_up(home: TenantCondition, others: &[TenantCondition]) -> TenantCondition {
    let all = std::iter::once(&home).chain(others);
    let mut unready: Vec<_> = all.filter(|it| it.state != State::Ready).collect();
    unready.sort_by_key(|it| std::cmp::Reverse(it.state));
    // A fault of the whole spec blocks each of them with the same words.
    let Some(worst) = unready.first() else { return home };
    let new = unready[1..].iter().map(|it| &it.message).filter(|it| !it.ends_with(&worst.message));
    let message = some_of(std::iter::once(&worst.message).chain(new), "\n");
    TenantCondition::new(worst.state, &worst.reason, message)
}

fn statuses(team: &Team, standings: &[TenantCondition]) -> Vec<NamespaceStatus> {
    let is_listed =
        |it: &Member| it.is_held() || (it.claim == Claim::Create && team.listed(it).is_some());
    let held = team.members.iter().zip(standings).filter(|(member, _)| is_listed(member));
    let status = |(member, standing): (&Member, &TenantCondition)| {
        let hard = member.quota().map(|it| to_amounts(&it.amounts.all_hard()));
        let hard = hard.or_else(|| team.last_quota(member).cloned()).unwrap_or_default();
        let is_told = standing.state > State::Progressing || member.state == MemberState::Purged;
        NamespaceStatus {
            name: member.name.into(),
            namespace: member.namespace.into(),
            origin: member.origin,
            quota: Quota { hard },
            default_quota_percent: member.default_percent.filter(|_| member.ask.percent.is_none()),
            left: member.state == MemberState::Left,
            reason: match member.request().filter(|it| it.deleted.is_some()) {
                Some(it) if it.is_served() => it.status.deletion.map(|stage| match stage {
                    DeletionStage::Held => Reason::DeletionHeld.into(),
                    _ => Reason::GracePeriod.into(),
                }),
                _ => is_told.then(|| standing.reason.clone()),
            },
        }
    };
    held.map(status).filter(|_| team.members.len() > 1).collect()
}
