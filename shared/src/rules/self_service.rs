//! Self-service stays home: its own namespace, an open profile, no values, nothing looser.

use super::Findings;
use crate::{
    api::{PlatformTenantSpec, PodSecurity, TenantProfileSpec},
    config::Config,
    namespace::NamespaceState,
    tenant::Tenant,
    violation::Reason,
};

pub fn check(
    config: &Config,
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    profile: Option<&TenantProfileSpec>,
    namespace: Option<&NamespaceState>,
    found: &mut Findings,
) {
    let home = &tenant.key.namespace;
    let ask_an_admin = format!(
        "or ask an admin to create the tenant in {}",
        config.trusted_namespaces.join(" or ")
    );
    for (field, value) in [
        ("quota", spec.quota.as_ref().map(|quota| serde_json::json!(quota))),
        ("limitRange", spec.limit_range.as_ref().map(|limits| serde_json::json!(limits))),
    ] {
        if let Some(value) = value {
            let remedy = format!("remove it to get the profile's, {ask_an_admin}");
            found.refuse(
                Reason::SelfServiceValues,
                format!("spec.{field}"),
                value,
                "cannot be set in self-service",
                remedy,
            );
        }
    }
    if tenant.target != *home {
        let remedy = format!("target {home:?}, {ask_an_admin}");
        let rule = "is not this object's own namespace";
        return found.refuse(
            Reason::ForeignTarget,
            "spec.targetNamespace",
            &tenant.target,
            rule,
            remedy,
        );
    }
    let (Some(profile), Some(namespace)) = (profile, namespace) else { return };
    if !profile
        .self_service
        .as_ref()
        .is_some_and(|open| namespace.is_selected_by(&open.namespace_selector))
    {
        let rule = format!("is not open to self-service in namespace {home}");
        let remedy = format!("choose a profile that is, {ask_an_admin}");
        found.refuse(Reason::ProfileClosed, "spec.profile", tenant.profile_name(), rule, remedy);
    }
    // A level that is looser than the profile's has been refused for that already.
    if let (Some(asked), Some(enforced)) = (spec.pod_security, namespace.pod_security())
        && profile.pod_security != PodSecurity::Unmanaged
        && (profile.pod_security..enforced).contains(&asked)
    {
        let rule = format!("is looser than the level that namespace {home} enforces");
        let remedy = format!("use {enforced}, {ask_an_admin}");
        found.refuse(Reason::PodSecurityTooLoose, "spec.podSecurity", asked, rule, remedy);
    }
}
