//! The fields that only a PlatformTenant has, and the names that derive from them.

use super::{Findings, metadata};
use crate::{
    api::{Owner, OwnerKind, Part, PlatformTenantSpec},
    config::Config,
    names, providers,
    tenant::Tenant,
    violation::Reason,
};

pub fn check(config: &Config, tenant: &Tenant, spec: &PlatformTenantSpec, found: &mut Findings) {
    // The name goes into marks, which must fit a bucket tag and a Keycloak attribute.
    if tenant.key.name.len() > 63 {
        found.refuse(
            Reason::InvalidName,
            "metadata.name",
            &tenant.key.name,
            "is over 63 characters",
            "shorten it",
        );
    }
    if !names::is_slug(&tenant.slug) {
        let rule = "is not a slug: 2 to 40 characters of a-z, 0-9 and single hyphens, which starts with a letter and does not end with a hyphen";
        found.refuse(
            Reason::InvalidSlug,
            "spec.slug",
            &tenant.slug,
            rule,
            "set spec.slug, which defaults to the name",
        );
    }
    if let Some(name) = spec.display_name.as_ref().filter(|name| name.contains(char::is_control)) {
        found.refuse(
            Reason::InvalidName,
            "spec.displayName",
            name,
            "holds a control character",
            "remove that",
        );
    }
    for (i, owner) in spec.owners.iter().enumerate() {
        check_subject(config, &format!("spec.owners[{i}]"), owner, found);
    }
    metadata::check(config, &spec.namespace_metadata, str::to_owned, found);
    for (_, provider) in providers::all() {
        provider.check(config, tenant, spec, found);
    }
    check_suspension(config, spec, found);
    for part in
        Part::PROVIDED.into_iter().filter(|part| spec.asks_for(*part) && !config.provides(*part))
    {
        let key = part.key();
        let remedy = format!("remove it, or ask an admin to set the chart value {key}.enabled");
        found.refuse(
            Reason::ProviderNotConfigured,
            format!("spec.{key}"),
            part,
            "has no provider in this install",
            remedy,
        );
    }
}

fn check_suspension(config: &Config, spec: &PlatformTenantSpec, found: &mut Findings) {
    let asked = [
        ("spec.suspended", spec.suspended.then(|| true.to_string())),
        ("spec.suspendAt", spec.suspend_at.as_ref().map(|at| at.0.to_string())),
    ];
    for (field, value) in asked.into_iter().filter(|_| !config.can_suspend) {
        let Some(value) = value else { continue };
        let remedy = "remove it, or ask an admin to set the chart value suspension.enabled";
        let rule = "cannot stop pods in this install";
        found.refuse(Reason::SuspensionNotEnabled, field, value, rule, remedy);
    }
}

/// One of the owners, or the subject of an entry of `access`.
pub(super) fn check_subject(config: &Config, at: &str, subject: &Owner, found: &mut Findings) {
    let mut refuse = |field: &str, value: &str, rule: &str, remedy: &str| {
        found.refuse(Reason::InvalidOwner, format!("{at}.{field}"), value, rule, remedy);
    };
    let is_account = subject.kind == OwnerKind::ServiceAccount;
    if is_account && !names::is_dns_subdomain(&subject.name) {
        let remedy = "give the bare name, and its namespace apart";
        refuse("name", &subject.name, "is not a ServiceAccount's name", remedy);
    }
    match &subject.namespace {
        Some(namespace) if !is_account => {
            refuse("namespace", namespace, "is only for a ServiceAccount", "remove it")
        }
        Some(namespace) if !names::is_dns_label(namespace) => {
            refuse(
                "namespace",
                namespace,
                "is not a namespace name",
                "correct it, or leave it out",
            );
        }
        _ => {}
    }
    let everyone = ["system:authenticated", "system:unauthenticated", "system:serviceaccounts"];
    if subject.kind == OwnerKind::Group && everyone.contains(&subject.name.as_str()) {
        found.warnings.push(format!("{at}: {} opens this tenant to every other", subject.name));
    }
    let prefix = config.identity.as_ref().map_or("", |identity| &identity.groups_prefix);
    if subject.kind == OwnerKind::Group
        && subject.name.starts_with('/')
        && !subject.name.starts_with(prefix)
    {
        found.warnings.push(format!(
            "{at}: {0:?} matches nobody who logs in through Keycloak, because the API server puts \
             {prefix:?} before their groups; write \"{prefix}{0}\"",
            subject.name
        ));
    }
}
