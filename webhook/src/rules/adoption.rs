//! Whether the author of an adoption has the verb that it takes.

use k8s_openapi::api::authentication::v1::UserInfo;
use tenure_shared::{
    process,
    rules::{self, Facts},
    tenant::Tenant,
    violation::Violation,
};

use crate::cluster::Cluster;

pub async fn check(
    cluster: &Cluster,
    user: &UserInfo,
    tenant: &Tenant,
    old: Option<&Tenant>,
    facts: Facts<'_>,
) -> kube::Result<Option<Violation>> {
    let author = user.username.as_deref().unwrap_or("the author");
    let needed = rules::needs_adopt(&cluster.config, author, old, tenant, facts);
    let adopt = process::on_tenant("adopt", Some(&tenant.key.name));
    Ok(if needed.is_none() || cluster.may(user, adopt).await? { None } else { needed })
}
