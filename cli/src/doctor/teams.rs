//! Tenants' further namespaces, their budgets and their requests.

use jiff::Timestamp;
use tenure_shared::{
    api::{DeletionStage, Origin},
    reason::Reason,
    request::StoredRequest,
    tenant::Tenant,
    violation::some_of,
};

use super::{Finding, Level};
use crate::{
    fleet::Fleet,
    output::count,
    quota::Use,
    reference::Reference,
    remedy,
    requests::RequestState,
    shares::{self, Quotas},
};

/// It says nothing of a fleet that has no teams and no requests.
pub fn check(fleet: &Fleet, quotas: &Quotas, overdue: Timestamp) -> Vec<Finding> {
    let is_served = |it: &&Tenant| shares::is_team(it) && it.deleted.is_none();
    let teams: Vec<_> = fleet.tenants().filter(is_served).collect();
    let mut found = Vec::new();
    for tenant in &teams {
        found.extend(over_budget(tenant, quotas));
        found.extend(left(tenant));
    }
    if !teams.is_empty() && found.iter().all(|it| it.level != Level::Problem) {
        found.insert(0, Finding::ok(format!("{} within budget", count(teams.len(), "team"))));
    }
    found.extend(fleet.requests.values().flatten().filter_map(|it| request(it, overdue)));
    let unknown = |why| Finding::new(Level::Unknown, why, "run it as a cluster admin");
    found.extend(fleet.requests_unknown.as_ref().map(unknown));
    found
}

fn over_budget(tenant: &Tenant, quotas: &Quotas) -> Vec<Finding> {
    let (key, shares) = (&tenant.key, quotas.shares_of(tenant));
    let total = shares::total(tenant, &shares).unwrap_or_default();
    let exceeded = some_of(total.iter().filter(|it| Use::is_exceeded(it)), ", ");
    let short =
        shares.iter().filter(|it| it.reason.as_deref() == Some(Reason::OverBudget.as_str()));
    let short = some_of(short.map(|it| &it.namespace), ", ");
    let messages = [
        (!exceeded.is_empty()).then(|| format!("{key} uses more than its budget: {exceeded}")),
        (!short.is_empty())
            .then(|| format!("the budget of {key} has no room for the share of {short}")),
    ];
    messages.into_iter().flatten().map(|it| Finding::problem(it, remedy::OVER_BUDGET)).collect()
}

fn left(tenant: &Tenant) -> impl Iterator<Item = Finding> {
    tenant.status.namespaces.iter().filter(|it| it.left).map(|it| {
        let (name, namespace) = (&it.name, &it.namespace);
        let back = match it.origin {
            Origin::Request => format!("create NamespaceRequest {name} in {} again", tenant.target),
            _ => format!("put the entry {name} back in spec.additionalNamespaces"),
        };
        Finding::new(
            Level::Note,
            format!(
                "namespace {namespace} has left {}, and still counts toward its budget",
                tenant.key
            ),
            format!("kubectl delete namespace {namespace} destroys it; to use it, {back}"),
        )
    })
}

/// A refused request is its owner's to correct, so it is no problem of the install.
fn request(request: &StoredRequest, overdue: Timestamp) -> Option<Finding> {
    let RequestState { phase, reason, message, remedy, purge_after, .. } =
        RequestState::of(request);
    let (it, StoredRequest { home, name, .. }) = (Reference::from(request), request);
    let see = || format!("see kubectl -n {home} describe namespacerequest {name}");
    let remedy = remedy.unwrap_or_else(see);
    Some(match request.deleted {
        None if phase.is_ready() => return None,
        None => Finding::new(Level::Note, format!("{it} is {phase}: {reason}: {message}"), remedy),
        // Only somebody else's finalizer keeps it.
        Some(_) if !request.has_finalizer() => return None,
        Some(_) if request.status.deletion == Some(DeletionStage::Held) => Finding::problem(
            format!("{it} is held, and its namespace is not destroyed yet"),
            remedy,
        ),
        Some(deleted) if purge_after.unwrap_or(deleted) < overdue => {
            Finding::problem(format!("{it} is stuck: {message}"), format!("fix that; {}", see()))
        }
        Some(_) => Finding::note(format!("{it} is being deleted: {message}")),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tenure_shared::names;

    use super::*;
    use crate::fixtures;

    fn found(fleet: &Fleet) -> Vec<(Level, String)> {
        let overdue = "2026-06-01T00:00:00Z".parse().unwrap();
        let tell =
            |it: Finding| (it.level, format!("{}; {}", it.message, it.remedy.unwrap_or_default()));
        check(fleet, &Quotas::default(), overdue).into_iter().map(tell).collect()
    }

    #[test]
    fn a_namespace_that_has_left_is_a_note_and_one_that_does_not_fit_is_a_problem() {
        let (mut fleet, mut team) = (Fleet::default(), fixtures::team());
        assert_eq!(found(&fleet), []);
        fleet.admit(team.clone());
        let [(Level::Ok, _), (Level::Note, left)] = &found(&fleet)[..] else { panic!() };
        assert!(left.contains("kubectl delete namespace tenant-acme--old"), "{left}");
        team.status.namespaces[1].reason = Some(Reason::OverBudget.into());
        fleet.admit(team);
        let (level, short) = &found(&fleet)[0];
        assert!(*level == Level::Problem && short.contains("share of tenant-acme--dev"), "{short}");
    }

    #[test]
    fn a_deleted_request_is_a_problem_once_it_is_held_or_overdue() {
        let told = |stage: &str, reason: &str, due: &str| {
            let mut request: Value = fixtures::request("pr", json!({}));
            let ready = json!({"type": "Ready", "status": "False", "reason": reason, "message": "m",
                "observedGeneration": 0, "lastTransitionTime": due});
            let changes = json!({"status": {"deletion": stage, "purgeAfter": due, "conditions": [ready]},
                "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": [names::CLEANUP_FINALIZER]}});
            json_patch::merge(&mut request, &changes);
            let mut fleet = Fleet::default();
            fleet.admit_request(StoredRequest::read(&serde_json::from_value(request).unwrap()));
            found(&fleet).remove(0)
        };
        let (past, future) = ("2026-01-02T00:00:00Z", "2027-01-01T00:00:00Z");
        assert_eq!(told("Waiting", "GracePeriod", future).0, Level::Note);
        for ((level, message), expected) in [
            (told("Held", "DeletionHeld", future), "confirm-delete -n tenant-acme nsreq/pr"),
            (told("Purging", "RemovingNamespace", past), "is stuck: m"),
        ] {
            assert!(level == Level::Problem && message.contains(expected), "{message}");
        }
    }
}
