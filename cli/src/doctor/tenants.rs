//! What the tenants' status and the namespaces' marks tell.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenure_shared::{
    api::{DeletionStage, Part, Phase},
    plan::{deletion, status},
    reason::Reason,
    tenant::Tenant,
    violation::some_of,
};

use super::{Finding, Level};
use crate::{describe, fleet::Fleet, output::count, remedy};

/// Only the controller holds the providers' credentials, so this is its last word on each.
pub fn providers(fleet: &Fleet) -> Vec<Finding> {
    let mut found = Vec::new();
    for part in Part::PROVIDED.into_iter().filter(|part| fleet.config.provides(*part)) {
        let users = fleet.tenants().filter(|tenant| tenant.involves(&fleet.config, part));
        let (mut ready, mut failing) = (0, BTreeMap::<_, Vec<_>>::new());
        for (tenant, condition) in
            users.filter_map(|it| Some((it, it.status.condition(part.condition())?)))
        {
            match remedy::of_provider(&condition.reason) {
                None if condition.status == "True" => ready += 1,
                // A tenant that is being set up passes through some of these reasons.
                Some(remedy) if tenant.status.phase != Some(Phase::Provisioning) => {
                    failing
                        .entry((&condition.reason, remedy))
                        .or_default()
                        .push((tenant, condition));
                }
                _ => {}
            }
        }
        let key = part.key();
        match (failing.is_empty(), ready) {
            (true, 0) => found
                .push(Finding::note(format!("{key} serves no tenant, so its state is not known"))),
            (true, _) => {
                found.push(Finding::ok(format!("{key} serves {}", count(ready, "tenant"))))
            }
            _ => {}
        }
        for ((reason, remedy), affected) in failing {
            let names = some_of(affected.iter().map(|(tenant, _)| &tenant.key.name), ", ");
            let message = format!("{key}: {reason} for {names}: {}", affected[0].1.message);
            found.push(Finding::problem(message, remedy));
        }
    }
    or_else(found, "none is configured")
}

pub fn health(fleet: &Fleet) -> Vec<Finding> {
    let alive = || fleet.tenants().filter(|tenant| tenant.deleted.is_none());
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for tenant in alive() {
        let phase = status::phase(&tenant.status, false);
        if let Some(blocker) = describe::blockers(tenant).into_iter().next() {
            by_reason
                .entry((phase == Phase::Degraded, blocker.reason.clone()))
                .or_default()
                .push((tenant, blocker));
        }
    }
    let tell =
        |((is_degraded, reason), affected): ((bool, String), Vec<(&Tenant, describe::Blocker)>)| {
            let (first, blocker) = &affected[0];
            let names = some_of(affected.iter().map(|(tenant, _)| &tenant.key), ", ");
            let level = if is_degraded { Level::Problem } else { Level::Note };
            let remedy = blocker.remedy.clone().unwrap_or_else(|| see(first));
            let differ = affected.iter().any(|(_, other)| other.message != blocker.message);
            let whose = if differ { format!("for {}, ", first.key) } else { String::new() };
            Finding::new(level, format!("{names}: {reason}: {whose}{}", blocker.message), remedy)
        };
    let mut all_ready = format!("{} Ready", count(alive().count(), "tenant"));
    match alive().filter(|tenant| tenant.status.phase == Some(Phase::Suspended)).count() {
        0 => {}
        suspended => all_ready += &format!(", {suspended} of them suspended"),
    }
    or_else(by_reason.into_iter().map(tell).collect(), &all_ready)
}

pub fn deletions(fleet: &Fleet, overdue: Timestamp) -> Vec<Finding> {
    let tell = |tenant: &Tenant| {
        let (key, name) = (&tenant.key, &tenant.key.name);
        let why = status::summary(&tenant.status).map_or("it has no status", |it| &it.message);
        if tenant.status.deletion == Some(DeletionStage::Held) {
            let remedy = remedy::of(tenant, Reason::DeletionHeld.as_str()).unwrap_or_default();
            Finding::problem(format!("{key} is held, and nothing of it is destroyed yet"), remedy)
        } else if deletion::is_stuck(tenant, overdue) {
            let remedy = match deletion::destroys(tenant) {
                true => format!("fix that, or keep what is left: kubectl tenure retain {name}"),
                false => format!("fix that; {}", see(tenant)),
            };
            Finding::problem(format!("{key} is stuck: {why}"), remedy)
        } else {
            Finding::note(format!("{key} is being deleted: {why}"))
        }
    };
    let deleted = fleet.tenants().filter(|tenant| tenant.deleted.is_some());
    or_else(deleted.map(tell).collect(), "none is under way")
}

fn see(tenant: &Tenant) -> String {
    let key = &tenant.key;
    match key.is_platform() {
        true => format!("see kubectl tenure describe {}", key.name),
        false => {
            format!("see kubectl tenure describe -n {} {}/{}", key.namespace, key.kind, key.name)
        }
    }
}

pub fn or_else(found: Vec<Finding>, all_is_well: &str) -> Vec<Finding> {
    if found.is_empty() { vec![Finding::ok(all_is_well)] } else { found }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenure_shared::config::Config;

    use super::*;
    use crate::fixtures::acme;

    #[test]
    fn a_provider_is_never_passed_without_a_tenant_that_it_serves() {
        let identity = json!({"url": "u", "realm": "r", "clientId": "c", "groupsPrefix": "",
            "timeoutSeconds": 1, "concurrency": 1, "resyncSeconds": 1});
        let config = Config::parse(&json!({"identity": identity}).to_string()).unwrap();
        let mut fleet = Fleet { config, ..Fleet::default() };
        assert_eq!(providers(&fleet)[0].level, Level::Note);
        for (status, reason, level, message) in [
            ("True", "Provisioned", Level::Ok, "identity serves 1 tenant"),
            ("False", "NotOwned", Level::Note, "not known"),
            ("False", "ProviderUnavailable", Level::Problem, "ProviderUnavailable for acme: why"),
        ] {
            let condition = json!({"type": "IdentityReady", "status": status, "reason": reason,
                "message": "why", "lastTransitionTime": "2026-01-01T00:00:00Z"});
            fleet.admit(acme(json!({"status": {"conditions": [condition]}})));
            let found = providers(&fleet).remove(0);
            assert!(found.level == level && found.message.contains(message), "{found:?}");
        }
    }
}
