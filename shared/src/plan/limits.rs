//! Holding a provider's plan to the tenant's limits, and saying what it does not get.

use super::{
    ProviderPlan,
    providers::Serving,
    status::{State, TenantCondition},
};
use crate::{
    api::{Part, TenantProfileSpec},
    providers::ProviderModel,
    reason::Reason,
    rules,
};

fn profile<'a>(serving: &Serving<'a>) -> Option<&'a TenantProfileSpec> {
    serving.observed.profile.as_ref()?.as_ref().ok()
}

/// Gives whether something waits for the boundary or the guards. A lower limit never does.
pub(super) fn apply(
    serving: &Serving,
    provider: &dyn ProviderModel,
    plan: &mut ProviderPlan,
) -> bool {
    let (&Serving { config, tenant, may_grant, .. }, profile) = (serving, profile(serving));
    provider.apply_limits(config, tenant, profile.unwrap_or(&TenantProfileSpec::default()), plan);
    if may_grant && profile.is_some() {
        return false;
    }
    let asked = plan.clone();
    provider.keep_limits(tenant, plan);
    // Without the profile, nobody knows whether the plan is less than it would allow.
    profile.is_some() && *plan != asked
}

/// The condition of a part that works, and is not all that the spec or the profile says.
pub(super) fn caveat(serving: &Serving, part: Part) -> Option<TenantCondition> {
    let (&Serving { config, tenant, .. }, profile) = (serving, profile(serving));
    let unmet = rules::unmet_limits(config, tenant, tenant.spec.as_ref().ok()?, profile, part);
    let Some(first) = unmet.first() else {
        let idle =
            rules::idle_size_limit(config, tenant, profile.filter(|_| part == Part::Storage)?);
        return idle.map(|message| Reason::SizeNotEnforced.ready(message));
    };
    let told =
        unmet.iter().filter_map(|it| Some(format!("{it}\n{}", rules::meanwhile(it.reason)?)));
    Some(first.reason.stalled(told.collect::<Vec<_>>().join("\n")))
}

/// Whether the provider has done all that it was asked, if perhaps with a [`caveat`].
pub(super) fn is_provided(condition: &TenantCondition) -> bool {
    condition.state == State::Ready
        || Reason::parse(&condition.reason).and_then(rules::meanwhile).is_some()
}

#[cfg(test)]
mod tests;
