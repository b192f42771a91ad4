//! How a suspension stands for a whole tenant: its namespaces together, and its credentials.

use jiff::Timestamp;

use super::{
    Goal, Observed, ProviderPlan,
    credentials::secret_name,
    status::{State, TenantCondition},
    team::summed_up,
};
use crate::{
    api::{Part, SUSPENDED},
    config::Config,
    reason::Reason,
    record::StorageRecord,
    suspension::{NOTICES, notice},
    tenant::Tenant,
    violation::some_of,
};

/// The parts that a suspension closes. An Organization stays enabled, since its managed members
/// may belong to other tenants too.
fn closed_parts() -> impl Iterator<Item = Part> {
    Part::PROVIDED.into_iter().filter(|part| secret_name(*part).is_some())
}

#[derive(Clone, Copy)]
pub(super) struct Suspension<'a> {
    pub config: &'a Config,
    pub tenant: &'a Tenant,
    pub observed: &'a Observed,
    pub now: Timestamp,
}

impl Suspension<'_> {
    /// A Secret that a resumed tenant's provider has yet to write. A fault that needs a person, or
    /// one that came after the Secret, could keep the pods down for ever, and is not waited for.
    pub fn awaited_secret(&self) -> Option<&'static str> {
        let Self { config, tenant, observed, .. } = *self;
        let (spec, home) = (tenant.spec.as_ref().ok()?, observed.namespaces.get(&tenant.target)?);
        let is_back = |part| {
            let answer = observed.providers.get(&part);
            let answer =
                answer.filter(|it| it.plan.is_for(tenant, part) && !it.plan.resources.is_empty());
            let secret = secret_name(part).and_then(|name| home.secrets.get(name));
            answer.is_some_and(|it| match it.outcome.as_ref().map_err(|fault| fault.state) {
                Ok(_) | Err(State::Stalled) => true,
                Err(State::Failing) => secret.is_some_and(|it| it.is_of(&tenant.mark(config))),
                Err(_) => false,
            })
        };
        let mut asked = closed_parts().filter(|it| config.provides(*it) && spec.asks_for(*it));
        asked.find(|part| !is_back(*part)).and_then(secret_name)
    }

    /// The `Suspended` condition, given those of the namespaces and what the providers are asked.
    pub fn condition<'p>(
        &self,
        namespaces: &[TenantCondition],
        asked: impl Fn(Part) -> Option<&'p ProviderPlan>,
    ) -> Option<TenantCondition> {
        let spec = self.tenant.spec.as_ref().ok()?;
        if spec.is_suspended(self.now) {
            let reachable = closed_parts().filter_map(|part| self.reachable(part, asked(part)));
            let all: Vec<_> = namespaces.iter().cloned().chain(reachable).collect();
            return Some(summed_up(Reason::Suspended.ready(self.in_force()), &all));
        }
        if let Some((first, others)) = namespaces.split_first() {
            return Some(summed_up(first.clone(), others));
        }
        let due = spec.suspension_due(self.now)?;
        Some(match notice(due, self.now) {
            None => Reason::SuspensionScheduled.ready(format!("it will be suspended at {due}")),
            Some(left) => Reason::SuspensionSoon.ready(format!(
                "in less than {left}, at {due}, the tenant will be suspended: its pods are deleted \
                 and its credentials stop working, and its data is kept. A platform admin can move \
                 or remove spec.suspendAt"
            )),
        })
    }

    /// The next time at which the clock alone changes something.
    pub fn next_change(&self) -> Option<Timestamp> {
        let spec = self.tenant.spec.as_ref().ok()?;
        let Some(due) = spec.suspension_due(self.now) else {
            return self.sessions_end().filter(|_| spec.is_suspended(self.now));
        };
        let notices = NOTICES.iter().filter_map(|(ahead, _)| due.checked_sub(*ahead).ok());
        notices.chain([due]).filter(|time| *time > self.now).min()
    }

    fn sessions_end(&self) -> Option<Timestamp> {
        let record = self.tenant.record::<StorageRecord>(Part::Storage).ok()??;
        record.sessions_end.filter(|end| *end > self.now)
    }

    /// Why the tenant's credentials for `part` may still work.
    fn reachable(&self, part: Part, asked: Option<&ProviderPlan>) -> Option<TenantCondition> {
        let Self { tenant, observed, .. } = *self;
        let (provider, key) = (part.provider()?, part.key());
        let is_noted = provider.holdings(tenant).is_ok_and(|has| has.granted.is_empty());
        // After a restart, or in an outage, what was seen to be closed is not called open.
        let was_closed = tenant.has_current_status()
            && tenant.status.condition(SUSPENDED).is_some_and(|it| it.status == "True");
        let asked = asked.filter(|it| it.goal == Goal::Ensure && it.resources.is_empty());
        let open = format!("the {key} credentials may still work");
        match asked.map(|asked| asked.outcome(observed, part)) {
            None if is_noted => {}
            Some(Some(Ok(_))) => {}
            Some(None) if is_noted && was_closed => {}
            Some(Some(Err(why))) if is_noted && was_closed && why.state == State::Failing => {}
            Some(Some(Err(why))) => {
                let message = format!("{open}: {}", why.message);
                return Some(TenantCondition::new(why.state, Reason::Suspending, message));
            }
            _ => return Some(Reason::Suspending.progressing(open)),
        }
        let end = self.sessions_end().filter(|_| part == Part::Storage)?;
        Some(Reason::Suspending.progressing(format!(
            "an STS session cannot be ended, so the storage keys may work until {end}"
        )))
    }

    /// With what Tenure did not grant, and so cannot take away.
    fn in_force(&self) -> String {
        let Self { config, tenant, observed, .. } = *self;
        let mut message = "the tenant is suspended: it runs nothing, and keeps its data".to_owned();
        let issues_none = Part::Storage.provider().is_some_and(|it| !it.issues_credentials(config));
        if issues_none && tenant.has_record(Part::Storage) {
            message.push_str(". Tenure issues no storage keys here, and has ended none");
        }
        let foreign = observed.namespaces.iter().flat_map(|(name, it)| {
            it.pods.foreign_bindings.iter().map(move |binding| format!("in {name}, {binding}"))
        });
        match some_of(foreign, "; ") {
            none if none.is_empty() => message,
            foreign => format!("{message}. These are not Tenure's, and still grant: {foreign}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::{
        fixtures, names,
        plan::{ProviderResult, credentials::ObservedSecret},
    };

    #[test]
    fn pods_wait_for_the_login_and_not_for_what_fails_after_it_or_needs_a_person() {
        let config = &fixtures::with_providers("iam");
        let tenant = &fixtures::platform_tenant("acme", json!({"database": {"enabled": true}}));
        let (part, name) = (Part::Database, names::DATABASE_SECRET);
        let resources =
            part.provider().unwrap().resources(config, tenant, tenant.spec.as_ref().unwrap());
        let plan = Arc::new(ProviderPlan::new(tenant, part, Goal::Ensure, resources));
        let waits = |fault: Option<State>, has_secret: bool| {
            let mut observed = Observed::default();
            let secret = ObservedSecret::issued(&tenant.target, name, &tenant.mark(config), 0);
            let home = observed.namespaces.entry(tenant.target.clone()).or_default();
            home.secrets.extend(has_secret.then(|| (name.into(), secret)));
            let outcome =
                fault.map_or(Ok(Arc::default()), |it| Err(TenantCondition::new(it, "", "")));
            observed
                .providers
                .insert(part, ProviderResult { plan: plan.clone(), outcome, kept: vec![] });
            let now = Timestamp::UNIX_EPOCH;
            Suspension { config, tenant, observed: &observed, now }.awaited_secret().is_some()
        };
        assert!(waits(Some(State::Progressing), true) && waits(Some(State::Failing), false));
        assert!(!waits(None, true) && !waits(Some(State::Failing), true));
        assert!(!waits(Some(State::Stalled), false));
    }
}
