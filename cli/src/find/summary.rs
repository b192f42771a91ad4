//! A tenant's summary in the shape of the tenant, so that members and admins share one rendering.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::json;
use tenure_shared::{
    api::{DeletionPolicy, DeletionStage, Part, Phase, PlatformTenantSpec, READY, TenantStatus},
    mark::Mark,
    record::{self, IdentityRecord},
    suspension,
    team::summary::{Problem, Summary},
    tenant::Tenant,
    violation::{Reason, Violation},
};

/// It is only for showing: its spec holds just the fields that a summary has.
pub fn as_tenant(mark: Mark, summary: Summary) -> Tenant {
    let problems =
        summary.problems.iter().map(|it| condition(&it.condition, false, &it.reason, &it.message));
    let suspension = summary.suspension.iter();
    let suspension = suspension.map(|it| {
        condition(&it.condition, it.reason == Reason::Suspended, &it.reason, &it.message)
    });
    let conditions = [readiness(&summary)].into_iter().chain(problems).chain(suspension).collect();
    let Summary { display_name, profile, deletion_policy, tenant_id, deletion, .. } = summary;
    let spec = PlatformTenantSpec {
        display_name,
        profile: Some(profile),
        deletion_policy,
        ..PlatformTenantSpec::default()
    };
    // A summary has a policy unless the spec is unreadable, and the default would be a guess.
    let unreadable = || Violation::new(Reason::Unreadable, "spec", "", "cannot be read", "");
    let identity = tenant_id.clone().map(|tenant_id| {
        let found = IdentityRecord { tenant_id, slug: mark.slug.clone(), ..Default::default() };
        (record::annotation(Part::Identity), json!(found).to_string())
    });
    Tenant {
        key: mark.tenant,
        uid: String::new(),
        resource_version: String::new(),
        generation: 0,
        created: summary.created.map(|time| time.0),
        // A summary tells that it was deleted, and not when.
        deleted: deletion.map(|_| Timestamp::UNIX_EPOCH),
        finalizers: Vec::new(),
        annotations: identity.into_iter().collect(),
        labels: Default::default(),
        slug: mark.slug,
        target: summary.namespace.clone(),
        others: Vec::new(),
        spec: deletion_policy.map(|_| spec).ok_or_else(unreadable),
        status: TenantStatus {
            phase: summary.phase,
            tenant_id,
            namespace: Some(summary.namespace),
            namespaces: summary.namespaces,
            budget: summary.budget,
            pod_security: summary.pod_security,
            conditions,
            services: summary.services,
            usage: summary.usage,
            purge_after: summary.purge_after,
            deletion,
            ..TenantStatus::default()
        },
    }
}

fn readiness(summary: &Summary) -> Condition {
    let unready = |reason: &str, message: &str| condition(READY, false, reason, message);
    let is_under_way = |it: &&Problem| !suspension::is_notice(&it.reason);
    match (summary.deletion, summary.problems.first()) {
        (Some(DeletionStage::Held), _) => unready(
            Reason::DeletionHeld.as_str(),
            "the tenant has been deleted, and nothing is destroyed until an admin decides",
        ),
        (Some(_), _) => {
            let due = summary.purge_after.as_ref();
            let due = due.map_or("its grace period ends".into(), |time| time.0.to_string());
            let fate = match summary.deletion_policy {
                Some(DeletionPolicy::Retain) => "its access is withdrawn and its data is kept",
                _ => "its namespaces and its data are destroyed",
            };
            let message =
                format!("the tenant has been deleted; it is served until {due}, and then {fate}");
            unready(Reason::GracePeriod.as_str(), &message)
        }
        (None, _) if summary.phase == Some(Phase::Ready) => {
            condition(READY, true, Reason::Provisioned.as_str(), "")
        }
        (None, _) if summary.phase == Some(Phase::Suspended) => {
            condition(READY, true, Reason::Suspended.as_str(), "")
        }
        (None, None) if let Some(it) = summary.suspension.as_ref().filter(is_under_way) => {
            unready(&it.reason, &it.message)
        }
        (None, Some(problem)) => unready(&problem.reason, &problem.message),
        (None, None) => unready(Reason::Provisioning.as_str(), "the tenant is being set up"),
    }
}

fn condition(name: &str, holds: bool, reason: &str, message: &str) -> Condition {
    Condition {
        type_: name.into(),
        status: if holds { "True" } else { "False" }.into(),
        reason: reason.into(),
        message: message.into(),
        observed_generation: Some(0),
        last_transition_time: Time(Timestamp::UNIX_EPOCH),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::{describe::blockers, get::Row};

    fn seen(changes: Value) -> Tenant {
        let mut summary = json!({"name": "acme", "profile": "gold", "namespace": "tenant-acme",
            "phase": "Ready", "deletionPolicy": "Delete", "tenantId": "id-1"});
        json_patch::merge(&mut summary, &changes);
        let mark = Mark::parse("v1/default/PlatformTenant//acme/acme").unwrap();
        as_tenant(mark, serde_json::from_value(summary).unwrap())
    }

    #[test]
    fn a_member_reads_the_same_row_as_an_admin() {
        let tenant = seen(json!({}));
        let Row { phase, reason, profile, tenant_id, .. } = Row::new(&tenant, Vec::new());
        assert_eq!((phase, &*reason), (Phase::Ready, "Provisioned"));
        assert_eq!((profile.as_deref(), tenant_id.as_deref()), (Some("gold"), Some("id-1")));
        assert!(blockers(&tenant).is_empty());
    }

    #[test]
    fn a_pending_deletion_is_told_before_the_problems() {
        let problem =
            json!({"condition": "StorageReady", "reason": "ResourceLost", "message": "m"});
        let told = |policy: &str| {
            blockers(&seen(json!({"phase": "Terminating", "deletion": "Waiting",
                "deletionPolicy": policy, "purgeAfter": "2027-01-01T00:00:00Z", "problems": [problem]})))
        };
        let [deletion, lost] = &told("Delete")[..] else { panic!("{:?}", told("Delete")) };
        assert!(deletion.message.contains("until 2027-01-01T00:00:00Z, and then its namespaces"));
        assert_eq!(lost.reason, "ResourceLost");
        assert!(told("Retain")[0].message.ends_with("its data is kept"));
    }
}
