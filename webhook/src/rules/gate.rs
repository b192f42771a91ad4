//! An allowlist Role or its binding widens only while the gate is open, whoever sends it.

use kube::api::DynamicObject;
use tenure_shared::{
    allowlist::{self, Access},
    plan::children::{ChildKind, ObservedChild},
    process,
    violation::{Reason, Violation},
};

use crate::{cluster::Cluster, verdict::Verdict};

pub async fn validate(
    cluster: &Cluster,
    object: &DynamicObject,
    old: Option<&DynamicObject>,
) -> kube::Result<Verdict> {
    let name = object.metadata.name.as_deref().unwrap_or_default();
    let is_allowlist_of = |operator: &&String| {
        Access::ALL
            .iter()
            .any(|access| access.role(operator) == name || access.binding(operator) == name)
    };
    let Some(operator) = cluster.config.workload_operators.keys().find(is_allowlist_of) else {
        return Ok(Verdict::ALLOW);
    };
    if !widens(object, old) {
        return Ok(Verdict::ALLOW);
    }
    let namespace = object.metadata.namespace.as_deref().unwrap_or_default();
    let (namespace, policies) = futures::try_join!(
        process::read_namespace(&cluster.client, namespace),
        process::read_policies(&cluster.client)
    )?;
    let faults =
        policies.gate_faults(&cluster.config, operator, Some(&namespace.unwrap_or_default()));
    if faults.is_empty() {
        return Ok(Verdict::ALLOW);
    }
    Ok(Verdict::Deny(vec![Violation::new(
        Reason::GateClosed,
        "metadata.name",
        name,
        format!("would widen Secret access while {}", faults.join(", and ")),
        "enforce the policy first",
    )]))
}

fn widens(object: &DynamicObject, old: Option<&DynamicObject>) -> bool {
    let rules = |object| ObservedChild::read(ChildKind::Role, object).rules;
    let subjects =
        |object: &DynamicObject| object.data["subjects"].as_array().cloned().unwrap_or_default();
    let had = old.map(subjects).unwrap_or_default();
    allowlist::widens(&old.map(rules).unwrap_or_default(), &rules(object))
        || subjects(object).iter().any(|subject| !had.contains(subject))
}
