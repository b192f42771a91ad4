//! The fields that only a PlatformTenant has, and the names that derive from them.

use super::Findings;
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
        let rule = "is not a slug: 2 to 40 characters of a-z, 0-9 and single hyphens, from a letter to a letter or digit";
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
        check_subject(&format!("spec.owners[{i}]"), owner, found);
    }
    check_metadata(spec, found);
    for (_, provider) in providers::all() {
        provider.check(config, tenant, spec, found);
    }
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

/// One of the owners, or the subject of an entry of `access`.
pub(super) fn check_subject(at: &str, subject: &Owner, found: &mut Findings) {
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
}

fn check_metadata(spec: &PlatformTenantSpec, found: &mut Findings) {
    let metadata = &spec.namespace_metadata;
    for (map, entries) in [("labels", &metadata.labels), ("annotations", &metadata.annotations)] {
        let field = format!("spec.namespaceMetadata.{map}");
        for (key, value) in entries {
            let domain = key.split_once('/').map_or("", |(domain, _)| domain);
            let reserved = |root: &&str| domain == *root || domain.ends_with(&format!(".{root}"));
            if let Some(root) = ["tenure.dev", "kubernetes.io"].into_iter().find(reserved) {
                let rule = format!("is a key under {root}, which is reserved");
                found.refuse(
                    Reason::InvalidMetadata,
                    &field,
                    key,
                    rule,
                    "use a prefix of your own",
                );
            } else if !names::is_qualified_name(key) {
                found.refuse(
                    Reason::InvalidMetadata,
                    &field,
                    key,
                    "is not a valid key",
                    "write it like example.com/team",
                );
            } else if map == "labels" && !names::is_label_value(value) {
                let remedy =
                    "use up to 63 letters, digits, '-', '_' or '.', or make it an annotation";
                found.refuse(
                    Reason::InvalidMetadata,
                    format!("{field}[{key}]"),
                    value,
                    "is not a label value",
                    remedy,
                );
            }
        }
    }
}
