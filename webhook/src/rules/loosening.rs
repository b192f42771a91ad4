//! A self-service tenant's choice of profile, held against the boundary that its namespace has.

use k8s_openapi::api::{authentication::v1::UserInfo, authorization::v1::ResourceAttributes};
use tenure_shared::{
    api::GROUP,
    config::OPENBAO_OPERATOR,
    names,
    plan::{
        Boundary,
        children::{ChildKind, ObservedChild},
    },
    process, rules,
    tenant::Tenant,
    violation::Violation,
};

use crate::cluster::{Cluster, Read};

pub async fn check(
    cluster: &Cluster,
    user: &UserInfo,
    tenant: &Tenant,
    old: Option<&Tenant>,
) -> kube::Result<Option<Violation>> {
    let (config, home) = (&cluster.config, &tenant.key.namespace);
    let is_a_choice = tenant.key.is_self_service(config)
        && tenant.target == *home
        && old.is_none_or(|old| old.profile_name() != tenant.profile_name());
    let (true, Ok(spec)) = (is_a_choice, &tenant.spec) else { return Ok(None) };
    let profile = cluster.profile(tenant.profile_name(), Read::Live).await?;
    let Some(Ok(profile)) = profile.as_ref().map(|it| &it.spec) else { return Ok(None) };

    let objects = [
        (ChildKind::ResourceQuota, names::QUOTA.into()),
        (ChildKind::ResourceQuota, format!("{OPENBAO_OPERATOR}-tenant-quota")),
        (ChildKind::LimitRange, names::LIMITS.into()),
        (ChildKind::LimitRange, format!("{OPENBAO_OPERATOR}-tenant-limits")),
        (ChildKind::NetworkPolicy, String::from(names::ISOLATION)),
    ];
    let mut in_force = Vec::new();
    for (kind, name) in objects {
        let found =
            process::api(&cluster.client, &kind.api_resource(), home).get_opt(&name).await?;
        let ours = found.filter(|object| ObservedChild::read(kind, object).marked);
        in_force.extend(ours.map(|mut object| (kind, object.data["spec"].take())));
    }
    let wanted = Boundary::of(config, tenant, spec, profile, None);
    let namespace = cluster.namespace(home, Read::Live).await?;
    let Some(violation) = rules::check_loosening(tenant, &wanted, &in_force, namespace.as_deref())
    else {
        return Ok(None);
    };
    // Whoever may edit the profiles could loosen the boundary anyway.
    let edit_profiles = ResourceAttributes {
        group: Some(GROUP.into()),
        resource: Some("tenantprofiles".into()),
        verb: Some("update".into()),
        ..Default::default()
    };
    Ok((!cluster.may(user, edit_profiles).await?).then_some(violation))
}
