//! Deleting a tenant: refused while it is protected, and otherwise told what it destroys.

use kube::api::DynamicObject;
use tenure_shared::{
    plan::deletion,
    rules,
    tenant::{Tenant, TenantKind},
};

use crate::{
    cluster::{Cluster, Read},
    verdict::Verdict,
};

pub async fn validate(
    cluster: &Cluster,
    kind: TenantKind,
    object: &DynamicObject,
) -> kube::Result<Verdict> {
    let config = &cluster.config;
    let tenant = Tenant::read(config, kind, object);
    if let Some(protected) = rules::check_delete(&tenant) {
        return Ok(Verdict::Deny(vec![protected]));
    }
    let namespace = cluster.namespace(&tenant.target, Read::Cached).await?;
    if !deletion::destroys_anything(config, &tenant, namespace.as_deref()) {
        return Ok(Verdict::ALLOW);
    }
    let warning = format!(
        "deleting {} destroys {}; to keep them, set spec.deletionPolicy to Retain before status.purgeAfter, or undo this with kubectl tenure restore {}",
        tenant.key,
        deletion::inventory(config, &tenant).join(", "),
        tenant.key.name,
    );
    Ok(Verdict::Allow { warnings: vec![warning] })
}
