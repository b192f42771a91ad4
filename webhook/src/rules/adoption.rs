//! Adopting reaches what the author did not create, so it takes a verb of its own.

use k8s_openapi::api::{authentication::v1::UserInfo, authorization::v1::ResourceAttributes};
use tenure_shared::{
    api::GROUP,
    rules::{self, Facts},
    tenant::Tenant,
    violation::{Reason, Violation, some_of},
};

use crate::cluster::Cluster;

pub async fn check(
    cluster: &Cluster,
    user: &UserInfo,
    tenant: &Tenant,
    old: Option<&Tenant>,
    facts: Facts<'_>,
) -> kube::Result<Option<Violation>> {
    let had = |part| old.is_some_and(|old| old.spec.as_ref().is_ok_and(|spec| spec.adopts(part)));
    let added: Vec<_> =
        tenant.spec.iter().flat_map(|spec| &spec.adopt).filter(|part| !had(**part)).collect();
    let adopt = ResourceAttributes {
        group: Some(GROUP.into()),
        resource: Some("platformtenants".into()),
        name: Some(tenant.key.name.clone()),
        verb: Some("adopt".into()),
        ..Default::default()
    };
    let entries = rules::adopted_namespaces(&cluster.config, old, tenant, facts);
    if (added.is_empty() && entries.is_empty()) || cluster.may(user, adopt).await? {
        return Ok(None);
    }
    let (field, value) = match added.is_empty() {
        true => ("spec.additionalNamespaces", some_of(entries, ", ")),
        false => ("spec.adopt", some_of(added, ", ")),
    };
    Ok(Some(Violation::new(
        Reason::AdoptionForbidden,
        field,
        value,
        format!(
            "needs the verb adopt on platformtenants, which {} lacks",
            user.username.as_deref().unwrap_or("the author")
        ),
        format!("remove it, or ask for the ClusterRole {}-adopt", cluster.config.name),
    )))
}
