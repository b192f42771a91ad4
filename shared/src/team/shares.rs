//! Splitting the budget: the spec's entries, then what has left, then requests by age. Home gets
//! what remains.
//!
//! Within each group, what a namespace has is served before anybody's increase, so a newcomer never
//! displaces one that is in use.

use super::{
    Asker, Member, MemberState, Team,
    amounts::{Millis, percent_of, spell, to_millis},
};
use crate::{
    api::{Amounts, Credential, Origin, TenantProfileSpec},
    plan::Boundary,
    violation::{Reason, Violation, some_of},
};

/// What one group of members may still take, by key.
struct Pool {
    left: Millis,
    /// The part of `left` that an increase may not take.
    in_use: Millis,
}

impl Pool {
    fn free(&self, key: &str) -> u128 {
        self.left[key].saturating_sub(self.in_use.get(key).copied().unwrap_or(0))
    }

    fn take(&mut self, key: &str, amount: u128) -> u128 {
        let taken = amount.min(self.left[key]);
        self.left.entry(key.into()).and_modify(|left| *left -= taken);
        taken
    }
}

impl<'a> Team<'a> {
    /// Gives each member its `target`. A new one that does not fit moves to `refused`.
    pub fn share_out(&mut self, budget: &Amounts, profile: &TenantProfileSpec) {
        let budget = to_millis(budget);
        let each = |amount: &dyn Fn(&str, u128) -> u128| -> Millis {
            budget.iter().map(|(key, whole)| (key.clone(), amount(key, *whole))).collect()
        };
        let reserve = each(&|key, whole| self.own_objects(self.home(), key).min(whole));
        let mut pool =
            Pool { left: each(&|key, whole| whole - reserve[key]), in_use: Millis::new() };
        self.serve(Origin::Spec, &mut pool, &budget, profile);

        let limits = profile.namespace_requests.as_ref();
        let percent = limits.map_or(100, |limits| limits.max_quota_percent);
        let mut cap = each(&|key, whole| percent_of(key, whole, percent));
        for i in 1..self.members.len() {
            let member = &self.members[i];
            if member.state == MemberState::Served {
                continue;
            }
            for (key, cap) in &mut cap {
                let used = self.used(member, key);
                pool.take(key, used);
                *cap = cap.saturating_sub(if member.origin == Origin::Request { used } else { 0 });
            }
            self.members[i].target =
                each(&|key, _| self.used(member, key).min(self.hard(member, key)));
        }

        // A request does not take what the home is using.
        let home_uses = each(&|key, _| self.used(self.home(), key).saturating_sub(reserve[key]));
        let left = each(&|key, _| pool.left[key].min(cap[key]));
        let in_use = each(&|key, _| home_uses[key].saturating_sub(pool.left[key] - left[key]));
        let mut requests = Pool { left: left.clone(), in_use };
        self.serve(Origin::Request, &mut requests, &budget, profile);

        self.members[0].target =
            each(&|key, _| reserve[key] + pool.left[key] - (left[key] - requests.left[key]));
        self.members.retain(|it| it.asker.is_none() || it.is_held() || it.shortfalls.is_empty());
        self.budget = Some(budget);
    }

    fn serve(
        &mut self,
        origin: Origin,
        pool: &mut Pool,
        budget: &Millis,
        profile: &TenantProfileSpec,
    ) {
        let is_served = |it: &Member| it.origin == origin && it.state == MemberState::Served;
        let mut group: Vec<_> =
            (0..self.members.len()).filter(|i| is_served(&self.members[*i])).collect();
        let mut shares = vec![Millis::new(); self.members.len()];
        for &i in &group {
            shares[i] = self.members[i].work_out_share(budget, profile);
            let member = &self.members[i];
            let kept = shares[i].iter().map(|(key, share)| {
                let has = if member.is_held() { self.hard(member, key) } else { 0 };
                (key.clone(), pool.take(key, has.min(*share)))
            });
            self.members[i].target = kept.collect();
        }

        let requested = |it: &&Member| it.origin == Origin::Request && it.is_held();
        let mut count = self.members.iter().filter(requested).count();
        group.sort_by_key(|i| !self.members[*i].is_held());
        for i in group {
            let (member, share) = (&self.members[i], &shares[i]);
            let Some(asker) = member.asker else { continue };
            let closed = self.check_limits(member, count, profile);
            let lacks = |key: &&String| share[*key] - member.target[*key] > pool.free(key);
            let lacking: Vec<_> = share.keys().filter(lacks).collect();
            let mut shortfalls = Vec::from_iter(closed.clone());
            shortfalls.extend(member.unknown_keys(asker, budget));
            if closed.is_none() && !lacking.is_empty() {
                let left = |key: &str| member.target[key] + pool.free(key);
                shortfalls.push(self.over_budget(member, share, &lacking, budget, &left));
            }
            shortfalls.extend(self.check_room(member, asker, share));

            let member = &mut self.members[i];
            if !member.is_held() && !shortfalls.is_empty() {
                self.refused.extend(shortfalls.iter().map(|it| (asker, it.clone())));
            } else if closed.is_none() {
                count += usize::from(origin == Origin::Request && !member.is_held());
                for (key, target) in member.target.iter_mut().filter(|it| !lacking.contains(&it.0))
                {
                    *target += pool.take(key, share[key] - *target);
                }
            }
            member.shortfalls = shortfalls;
        }
    }

    /// Whether Tenure cannot change the member's quota, which therefore counts as all in use.
    pub fn is_frozen(&self, member: &Member) -> bool {
        matches!(member.state, MemberState::Blocked | MemberState::Purged)
            || member.observed.state.as_ref().is_some_and(|it| it.terminating)
            || self.config.protects(member.namespace)
    }

    /// Its quota as the status last listed it. A terminating namespace loses its quota before its pods.
    pub fn last_quota(&self, member: &Member) -> Option<&'a Amounts> {
        self.listed(member).filter(|_| member.is_held()).map(|it| &it.quota.hard)
    }

    /// Its `spec.hard` or, where no quota was observed, what that last was.
    pub fn hard(&self, member: &Member, key: &str) -> u128 {
        let hard = match member.quota() {
            Some(quota) => quota.amounts.hard(key),
            None => self.last_quota(member).and_then(|hard| hard.get(key)?.millis().ok()),
        };
        hard.unwrap_or(0)
    }

    /// The largest of its `spec.hard`, `status.hard` and `status.used`.
    pub fn charge(&self, member: &Member, key: &str) -> u128 {
        match member.quota() {
            Some(quota) => quota.amounts.charge(key),
            None if self.is_frozen(member) => self.hard(member, key),
            None => 0,
        }
    }

    /// What no lower quota would free. In a namespace that has left, use that has not been counted
    /// yet may be all that its quota allows.
    pub fn used(&self, member: &Member, key: &str) -> u128 {
        match member.quota().and_then(|quota| quota.amounts.used(key)) {
            _ if self.is_frozen(member) => self.charge(member, key),
            Some(used) => used,
            None if member.state == MemberState::Served => 0,
            None => self.hard(member, key),
        }
    }

    /// How much of `key` Tenure's own objects take in a namespace.
    pub fn own_objects(&self, member: &Member, key: &str) -> u128 {
        let (Ok(spec), Some(profile)) = (&self.tenant.spec, self.profile()) else { return 0 };
        let operators = profile.workload_operators.len();
        let count = match key.trim_start_matches("count/") {
            "resourcequotas" | "limitranges" => 1,
            "networkpolicies.networking.k8s.io" => usize::from(profile.network_isolation.enabled),
            "roles.rbac.authorization.k8s.io" => operators,
            "rolebindings.rbac.authorization.k8s.io" => {
                operators + Boundary::binding_count(self.config, spec, member.name_in_spec())
            }
            "secrets" => Credential::VARIANTS.iter().filter(|it| self.gets(member, **it)).count(),
            _ => 0,
        };
        count as u128 * 1000
    }

    /// Whether the namespace is to have that Secret.
    pub fn gets(&self, member: &Member, credential: Credential) -> bool {
        let (Ok(spec), Some(provider)) = (&self.tenant.spec, credential.part().provider()) else {
            return false;
        };
        (member.origin == Origin::Home || member.ask.credentials.contains(&credential))
            && !self.is_suspended
            && self.config.provides(credential.part())
            && !provider.resources(self.config, self.tenant, spec).is_empty()
    }

    fn check_limits(
        &self,
        member: &Member,
        count: usize,
        profile: &TenantProfileSpec,
    ) -> Option<Violation> {
        let (request, name) = (member.request()?, self.tenant.profile_name());
        let refuse = |reason, rule: String, remedy: &str| {
            Some(Violation::new(reason, "metadata.name", &request.name, rule, remedy))
        };
        match &profile.namespace_requests {
            None => refuse(
                Reason::RequestsNotAllowed,
                format!("is a request, and profile {name:?} allows none"),
                "ask an admin to set namespaceRequests in the profile, or to add it to spec.additionalNamespaces",
            ),
            Some(limits) if !member.is_held() && count as i64 >= limits.max.into() => refuse(
                Reason::RequestLimitReached,
                format!(
                    "is one too many: profile {name:?} allows {} requested namespaces, retained ones included",
                    limits.max
                ),
                "delete a request under deletionPolicy Delete, or ask an admin to delete a retained namespace",
            ),
            Some(_) => None,
        }
    }

    /// Says what the member asks for of each key that is `lacking`, and how much is `left` for it.
    pub fn over_budget(
        &self,
        member: &Member,
        asked: &Millis,
        lacking: &[&String],
        budget: &Millis,
        left: &dyn Fn(&str) -> u128,
    ) -> Violation {
        let field =
            if lacking.iter().all(|key| member.ask.states(key)) { "quota" } else { "quotaPercent" };
        let asks = lacking.iter().map(|key| format!("{key} {}", spell(key, asked[*key])));
        let left = lacking
            .iter()
            .map(|key| format!("{key} {} of {}", spell(key, left(key)), spell(key, budget[*key])));
        let limits = self.profile().and_then(|profile| profile.namespace_requests.as_ref());
        let (cap, remedy) = match limits.filter(|_| member.origin == Origin::Request) {
            Some(limits) => (
                format!(", of which requests together may take {}%", limits.max_quota_percent),
                "ask for less, free some in another namespace, or ask an admin to raise the budget",
            ),
            None => {
                (String::new(), "ask for less, free some in another namespace, or raise spec.quota")
            }
        };
        let rule = format!(
            "does not fit the budget of {}{cap}; what is left for namespace {} is {}",
            self.tenant.key,
            member.namespace,
            some_of(left, ", ")
        );
        let field = member.asker.map_or("spec.quota".into(), |asker| asker.field(field));
        Violation::new(Reason::OverBudget, field, some_of(asks, ", "), rule, remedy)
    }

    fn check_room(&self, member: &Member, asker: Asker, share: &Millis) -> Vec<Violation> {
        let too_small = share.iter().filter_map(|(key, share)| {
            let needed = Some(self.own_objects(member, key)).filter(|needed| needed > share)?;
            let needed = spell(key, needed);
            Some(Violation::new(
                Reason::ShareTooSmall,
                asker.field(if member.ask.states(key) { "quota" } else { "quotaPercent" }),
                format!("{key} {}", spell(key, *share)),
                format!(
                    "leaves no room for the {needed} that Tenure keeps in {}",
                    member.namespace
                ),
                format!("raise quotaPercent, or set quota.hard[{key}] to {needed} or more"),
            ))
        });
        too_small.collect()
    }
}

impl Member<'_> {
    /// What it asks for. The profile's default counts as it was when the namespace first took it.
    pub fn share(&self, budget: &Millis, profile: &TenantProfileSpec) -> Millis {
        let percent =
            self.ask.percent.or(self.default_percent).unwrap_or(profile.default_quota_percent());
        let stated = self.ask.quota.map(|quota| to_millis(&quota.hard)).unwrap_or_default();
        let share = |(key, whole): (&String, &u128)| {
            (key.clone(), stated.get(key).copied().unwrap_or(percent_of(key, *whole, percent)))
        };
        budget.iter().map(share).collect()
    }

    fn work_out_share(&mut self, budget: &Millis, profile: &TenantProfileSpec) -> Millis {
        if self.ask.percent.is_none() {
            self.default_percent.get_or_insert(profile.default_quota_percent());
        }
        self.share(budget, profile)
    }

    fn unknown_keys(&self, asker: Asker, budget: &Millis) -> Vec<Violation> {
        let stated = self.ask.quota.iter().flat_map(|quota| quota.hard.keys());
        let unknown = stated.filter(|key| !budget.contains_key(*key)).map(|key| {
            let remedy = match budget.is_empty() {
                true => "remove it, or give the tenant a spec.quota with that key".into(),
                false => format!("use one of {}", some_of(budget.keys(), ", ")),
            };
            let rule = "is a key that the tenant's budget lacks";
            Violation::new(Reason::InvalidQuota, asker.field("quota.hard"), key, rule, remedy)
        });
        unknown.collect()
    }
}
