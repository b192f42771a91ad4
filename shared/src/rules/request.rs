//! What a NamespaceRequest must satisfy.

use super::{Claim, Facts, Findings, holds, resources, team};
use crate::{
    api::Origin,
    config::Config,
    namespace::NamespaceState,
    plan::Observed,
    request::StoredRequest,
    team::{Asker, Member, Team, amounts::to_millis},
    tenant::Tenant,
    violation::{Reason, Violation},
};

/// A request never adopts, and never takes a namespace that the spec made or `is_listed` there.
pub fn claim_request(
    config: &Config,
    tenant: &Tenant,
    request: &StoredRequest,
    namespace: &str,
    state: Option<&NamespaceState>,
    is_listed: bool,
) -> Claim {
    let (asker, mut found) = (Asker::Request(request), Findings::default());
    let taken = |why: &str| {
        let rule = format!("gives namespace {namespace}, which {why}");
        let taken = Reason::NamespaceTaken;
        Claim::Refused(Violation::new(
            taken,
            "metadata.name",
            &request.name,
            rule,
            "choose another name",
        ))
    };
    let is_held = state.is_some_and(|it| holds(config, tenant, it));
    let is_requested = state.and_then(|it| it.origin()).is_some_and(|it| it.0 == Origin::Request);
    if is_listed || (is_held && !is_requested) {
        return taken("belongs to the tenant's spec");
    }
    if is_held && !config.protects(namespace) {
        return Claim::Held;
    }
    team::check_name(config, asker, &request.name, ("metadata.name", namespace), &mut found);
    if let Ok(spec) = &request.spec {
        resources::check_share(asker, spec.quota.as_ref(), &mut found);
    }
    match (found.violations.into_iter().next(), state) {
        (Some(violation), _) => Claim::Refused(violation),
        (None, Some(_)) => taken("exists already, and is not this tenant's"),
        (None, None) => Claim::Create,
    }
}

/// Why a request in this namespace has no tenant.
pub fn not_in_home(namespace: &str, state: Option<&NamespaceState>) -> Violation {
    let home = state.and_then(|it| it.annotations.get(crate::names::HOME_NAMESPACE));
    let remedy = match home {
        Some(home) => format!("create the request in {home}"),
        None => {
            "create the request in the namespace that your tenant's spec.namespace names".into()
        }
    };
    let rule = "is not the home namespace of a PlatformTenant";
    Violation::new(Reason::NotInHomeNamespace, "metadata.namespace", namespace, rule, remedy)
}

pub fn tenant_is_leaving(tenant: &Tenant) -> Violation {
    let rule = format!("belongs to {}, which is being deleted", tenant.key);
    let remedy = "ask an admin to restore the tenant first";
    Violation::new(Reason::TenantTerminating, "metadata.namespace", &tenant.target, rule, remedy)
}

/// What can be told of a request without its tenant. An update answers only for what it changes.
pub fn check_request_alone(request: &StoredRequest, old: Option<&StoredRequest>) -> Findings {
    let mut found = Findings::default();
    for owner in request.owners.iter().filter(|it| old.is_none_or(|old| !old.owners.contains(it))) {
        let rule = "would let the garbage collector delete the request, and so its namespace";
        found.refuse(
            Reason::OwnerReferenceForbidden,
            "metadata.ownerReferences",
            owner,
            rule,
            "leave it out",
        );
    }
    match &request.spec {
        _ if old.is_some_and(|old| old.spec == request.spec) => {}
        Ok(spec) => {
            resources::check_share(Asker::Request(request), spec.quota.as_ref(), &mut found)
        }
        Err(unreadable) => found.violations.push(unreadable.clone()),
    }
    found
}

/// Whether an update asks for a share that has to be judged against the tenant. `Retain`, say, does not.
pub fn changes_share(request: &StoredRequest, old: Option<&StoredRequest>) -> bool {
    let share = |it: &StoredRequest| {
        it.spec.clone().ok().map(|spec| (spec.quota_percent, spec.quota, spec.credentials))
    };
    old.is_none_or(|old| share(old) != share(request))
}

/// Every violation at once, of a request in the home of `tenant`.
///
/// `observed` needs each of [`namespaces_of`](crate::team::namespaces_of) with `request` among the
/// requests, and the home's quota. For the others, the tenant's status serves. The request is judged after all the others.
pub fn check_request(
    config: &Config,
    tenant: &Tenant,
    request: &StoredRequest,
    old: Option<&StoredRequest>,
    mut observed: Observed,
) -> Findings {
    let mut found = check_request_alone(request, old);
    if !found.violations.is_empty() || !changes_share(request, old) {
        return found;
    }
    observed.requests.all.retain(|other| other.name != request.name);
    observed.requests.all.push(StoredRequest { created: None, ..request.clone() }.into());
    let Some(mut team) = Team::of(config, tenant, &observed) else { return found };
    if !team.home().is_held() || request.home != tenant.target {
        let state = observed.namespaces.get(&request.home).and_then(|it| it.state.as_deref());
        found.violations.push(not_in_home(&request.home, state));
        return found;
    }
    let is_it = |asker: Asker| matches!(asker, Asker::Request(it) if it.name == request.name);
    let its_own = |team: &Team| team.members.iter().position(|it| it.asker.is_some_and(is_it));
    // A restore tries each object once, and a namespace that is kept must be reachable again.
    let comes_back = old.is_none() && its_own(&team).is_some_and(|i| team.members[i].is_held());
    if tenant.deleted.is_some() && old.is_none() && !comes_back {
        found.violations.push(tenant_is_leaving(tenant));
    }
    let mut shortfalls = Vec::new();
    match team::budget_of(&team) {
        Some((budget, profile)) => {
            team.share_out(&budget, profile);
            if let Some(member) = its_own(&team).map(|i| &team.members[i]) {
                found.warnings.extend(team::warnings(&team, member));
                shortfalls.clone_from(&member.shortfalls);
                let before = old.and_then(|old| old.spec.as_ref().ok()).map(|spec| {
                    let (percent, quota) = (spec.quota_percent, spec.quota.as_ref());
                    let ask = crate::team::Ask { percent, quota, ..member.ask };
                    Member { ask, ..member.clone() }.share(&to_millis(&budget), profile)
                });
                let share = member.share(&to_millis(&budget), profile);
                let asks_no_more =
                    before.is_some_and(|it| share.iter().all(|(key, now)| *now <= it[key]));
                let passes = |it: &mut Violation| {
                    comes_back
                        || (asks_no_more
                            && matches!(it.reason, Reason::OverBudget | Reason::RequestsNotAllowed))
                };
                found.warnings.extend(shortfalls.extract_if(.., passes).map(|it| it.to_string()));
            }
        }
        None if old.is_some() || comes_back => {}
        None => {
            let facts = Facts { profile: observed.profile.as_ref(), ..Facts::default() };
            let unusable = super::check_home(config, tenant, facts).violations.into_iter();
            use Reason::{InvalidProfile, ProfileNotFound, Unreadable};
            for why in unusable
                .filter(|it| matches!(it.reason, InvalidProfile | ProfileNotFound | Unreadable))
            {
                let field = format!("{} {}", tenant.key, why.field);
                shortfalls.push(Violation {
                    field,
                    remedy: "ask an admin to correct that".into(),
                    ..why
                });
            }
        }
    }
    let refusals = team.refused.iter().filter(|(asker, _)| is_it(*asker));
    found.violations.extend(refusals.map(|(_, violation)| violation.clone()).chain(shortfalls));
    found
}
