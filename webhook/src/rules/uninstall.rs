//! `helm uninstall` first creates a ConfigMap. Refusing it stops the uninstall, with no Job to run.

use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams},
};
use tenure_shared::{
    names, process,
    tenant::Tenant,
    violation::{Reason, Violation, some_of},
};

use crate::{cluster::Cluster, verdict::Verdict};

pub async fn validate(cluster: &Cluster, object: &DynamicObject) -> kube::Result<Verdict> {
    if !object.labels().contains_key(names::UNINSTALL_CHECK) {
        return Ok(Verdict::ALLOW);
    }
    let mut remaining = Vec::new();
    for kind in cluster.config.tenant_kinds() {
        match process::api(&cluster.client, &kind.api_resource(), "")
            .list(&ListParams::default().limit(2))
            .await
        {
            Ok(some) => remaining
                .extend(some.iter().map(|object| Tenant::read(&cluster.config, kind, object).key)),
            Err(error) if process::answered(&error, 404) => {}
            Err(error) => return Err(error),
        }
    }
    if remaining.is_empty() {
        return Ok(Verdict::ALLOW);
    }
    Ok(Verdict::Deny(vec![Violation::new(
        Reason::TenantsRemain,
        "release",
        &cluster.config.name,
        format!("still has tenants, such as {}", some_of(remaining, ", ")),
        "delete them, or keep what they own with kubectl tenure release, and uninstall again",
    )]))
}
