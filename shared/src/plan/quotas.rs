//! Moving a team's ResourceQuotas to their shares, so that none grows while their sum would exceed
//! the budget.
//!
//! A quota shrinks at once. Before one grows, all of the tenant's are read live, and the growth is
//! noted in the tenant's status by a write that fails if the tenant has changed since before those
//! reads. So two controllers cannot spend the same room. The note names the version of the quota
//! that the write replaces, and counts until the quota has another: only then can a write that was
//! delayed no longer land. Whoever finds such a note makes that write if it still fits, and
//! otherwise voids it by writing the quota as it is.

use std::collections::BTreeMap;

use super::{Task, status::TenantCondition};
use crate::{
    api::{Quota, QuotaGrant},
    reason::Reason,
    team::{
        Member, MemberState, Team,
        amounts::{Millis, to_amounts, to_millis},
    },
};

#[derive(Debug, Default)]
pub(super) struct Quotas {
    /// One for each member of the team.
    pub members: Vec<QuotaPlan>,
    /// The grants whose write may still land.
    pub open: Vec<QuotaGrant>,
    /// The grants to note, once the quotas have been read live.
    pub wanted: Vec<QuotaGrant>,
}

#[derive(Debug, Default)]
pub(super) struct QuotaPlan {
    pub write: Option<(Task, Millis)>,
    /// Whether the write is made even if it changes no amount, to void an open grant.
    pub is_forced: bool,
    /// Others have yet to shrink. A new namespace is not made before they have.
    pub lacks_room: bool,
    /// Why the quota is not yet its share.
    pub unmet: Option<TenantCondition>,
}

impl Quotas {
    pub fn plan(team: &Team, budget: &Millis) -> Self {
        let reads = team.observed.budget;
        let is_open = |grant: &&QuotaGrant| {
            let mut members = team.members.iter().filter(|it| it.is_held());
            let member = members.find(|it| it.namespace == grant.namespace);
            !reads.is_live || member.is_some_and(|it| version(it) == grant.resource_version)
        };
        let open: Vec<_> = team.tenant.status.grants.iter().filter(is_open).cloned().collect();
        let granted = |member: &Member| {
            let grant = open.iter().find(|grant| grant.namespace == member.namespace)?;
            Some(to_millis(&grant.quota.hard))
        };
        let charge = |member: &Member, key: &str| {
            team.charge(member, key)
                .max(granted(member).and_then(|it| it.get(key).copied()).unwrap_or(0))
        };
        let mut free = Room::new(team, budget, charge);
        // A controller that has not heard of the split would take the home's quota for the budget.
        let is_home_marked =
            team.is_frozen(team.home()) || team.home().quota().is_none_or(|it| it.is_share);

        let (mut members, mut wanted) = (Vec::new(), Vec::new());
        for (member, want) in team.members.iter().zip(reachable(team, budget)) {
            let mut plan =
                QuotaPlan { unmet: shortage(team, member, &want, budget), ..Default::default() };
            let has = member.quota().map(|it| it.amounts.all_hard());
            let had = |key: &str| has.as_ref().and_then(|has| has.get(key).copied());
            let grows: Vec<_> =
                want.keys().filter(|key| want[*key] > had(key).unwrap_or(0)).collect();
            let lowered = want.iter().filter_map(|(key, want)| match had(key) {
                Some(had) => Some((key.clone(), had.min(*want))),
                // A key that is missing waits for its amount. A zero would refuse every pod meanwhile.
                None => (*want == 0 || has.is_none()).then(|| (key.clone(), 0)),
            });
            let lowered: Millis = lowered.collect();
            let needs_lowering = match member.quota() {
                Some(quota) => !quota.is_share || has.as_ref() != Some(&lowered),
                None => grows.is_empty(),
            };
            let grant = granted(member);
            let covers = |grant: &Millis| grows.iter().all(|key| grant.get(*key) >= want.get(*key));

            if team.is_frozen(member) {
                plan = QuotaPlan::default();
            } else if reads.is_live
                && !grows.is_empty()
                && grant.as_ref().is_some_and(covers)
                && free.take(&grows, |_| 0)
            {
                plan.write = Some((Task::GrowQuota, want.clone()));
            } else if grant.is_some() && reads.is_live {
                (plan.write, plan.is_forced) = (Some((Task::LimitQuota, lowered)), true);
            } else if member.request().is_some() && !member.is_held() && plan.unmet.is_some() {
                plan.lacks_room = true;
            } else if needs_lowering || grows.is_empty() {
                plan.write = Some((Task::LimitQuota, lowered));
            } else if is_home_marked
                && free.take(&grows, |key| want[key].saturating_sub(charge(member, key)))
            {
                let grant = QuotaGrant {
                    namespace: member.namespace.into(),
                    quota: Quota { hard: to_amounts(&want) },
                    resource_version: version(member),
                };
                wanted.extend(member.is_held().then_some(grant));
            } else {
                plan.lacks_room = true;
            }
            if !grows.is_empty() && !team.is_frozen(member) {
                plan.unmet.get_or_insert_with(|| {
                    Reason::WaitingForQuota.progressing(format!(
                        "namespace {} gets its share once kube-controller-manager enforces the lower quotas that make room for it",
                        member.namespace
                    ))
                });
            }
            members.push(plan);
        }
        Self { members, open, wanted }
    }
}

fn version(member: &Member) -> Option<String> {
    member.quota().map(|quota| quota.resource_version.clone())
}

/// What is left of the budget, by key. `None` where it is exceeded already.
struct Room<'a>(BTreeMap<&'a str, Option<u128>>);

impl<'a> Room<'a> {
    fn new(team: &Team, budget: &'a Millis, takes: impl Fn(&Member, &str) -> u128) -> Self {
        let left = budget.iter().map(|(key, whole)| {
            (&**key, whole.checked_sub(team.members.iter().map(|it| takes(it, key)).sum()))
        });
        Self(left.collect())
    }

    /// All of it or nothing.
    fn take(&mut self, keys: &[&String], amount: impl Fn(&str) -> u128) -> bool {
        let fits =
            keys.iter().all(|key| self.0[key.as_str()].is_some_and(|left| left >= amount(key)));
        for key in keys.iter().filter(|_| fits) {
            self.0
                .get_mut(key.as_str())
                .into_iter()
                .flatten()
                .for_each(|left| *left -= amount(key));
        }
        fits
    }
}

/// What each member can have once every quota has shrunk: its share, unless others use more than
/// theirs. Home comes last, and gives up what it does not use if that lets another grow.
fn reachable(team: &Team, budget: &Millis) -> Vec<Millis> {
    let mut wants = vec![Millis::new(); team.members.len()];
    for (key, whole) in budget {
        let target = |member: &Member| member.target.get(key).copied().unwrap_or(0);
        let keeps = |member: &Member| {
            member.quota().and_then(|it| it.amounts.hard(key)).unwrap_or(0).min(target(member))
        };
        let takes = |member: &Member| keeps(member).max(team.used(member, key));
        let (home, others) = (team.home(), &team.members[1..]);
        let home_needs = team.used(home, key).max(team.own_objects(home, key).min(target(home)));
        let mut left = whole.checked_sub(home_needs + others.iter().map(takes).sum::<u128>());
        let mut has_given = false;
        for (member, want) in others.iter().zip(&mut wants[1..]) {
            let more = left.map(|left| left.min(target(member).saturating_sub(takes(member))));
            let amount =
                more.map_or(keeps(member), |more| target(member).min(takes(member) + more));
            (left, has_given) = (
                left.zip(more).map(|(left, more)| left - more),
                has_given || amount > keeps(member),
            );
            want.insert(key.clone(), amount);
        }
        let rest = left.map_or(keeps(home), |left| target(home).min(home_needs + left));
        wants[0].insert(key.clone(), if has_given { rest } else { rest.max(keeps(home)) });
    }
    wants
}

/// Home gets what remains, so it is never short.
fn shortage(
    team: &Team,
    member: &Member,
    want: &Millis,
    budget: &Millis,
) -> Option<TenantCondition> {
    if !member.shortfalls.is_empty() {
        return Some(TenantCondition::violated(&member.shortfalls));
    }
    let lacking: Vec<_> =
        want.keys().filter(|key| want.get(*key) < member.target.get(*key)).collect();
    (member.asker.is_some() && member.state == MemberState::Served && !lacking.is_empty()).then(
        || {
            let short =
                team.over_budget(member, &member.target, &lacking, budget, &|key| want[key]);
            TenantCondition::violated([&short])
        },
    )
}
