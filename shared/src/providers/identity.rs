//! A tenant's Keycloak Organization.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Holdings, ProviderLimits, ProviderModel, ProviderNames, Resource, Settings};
use crate::{
    api::{Kept, Part, PlatformTenantSpec, Services, is_default},
    config::Config,
    names,
    reason::Reason,
    rules::Findings,
    tenant::Tenant,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    /// The Organization's e-mail domains. `*.` before one takes in its subdomains. A domain belongs to one tenant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 253)))]
    pub domains: Vec<String>,
}

impl PlatformTenantSpec {
    pub fn domains(&self) -> &[String] {
        self.identity.as_ref().map_or(&[], |identity| &identity.domains)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IdentityService {
    /// The realm's OIDC issuer.
    pub issuer: String,
    /// The Organization's alias.
    pub organization: String,
    /// The realm group whose members hold the owner role in the namespace.
    pub admins_group: String,
    /// The realm group whose members may view the namespace.
    pub members_group: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IdentityConfig {
    pub url: String,
    pub realm: String,
    pub client_id: String,
    /// What the API server puts before the groups of an OIDC token.
    pub groups_prefix: String,
    #[serde(flatten)]
    pub pace: ProviderLimits,
}

/// Written once the Organization and its groups exist; the groups are bound only after that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IdentityRecord {
    pub tenant_id: String,
    pub slug: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub as_found: AsFound,
    /// The record was made from what an earlier tenant left, and `as_found` is yet to be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rebuilt: bool,
}

/// What an Organization had when it was taken over, and no spec has stated since. It is left alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AsFound {
    #[serde(skip_serializing_if = "is_default")]
    pub name: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub description: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub domains: BTreeSet<String>,
}

fn record(tenant: &Tenant) -> IdentityRecord {
    tenant.record(Part::Identity).ok().flatten().unwrap_or_default()
}

pub struct IdentityModel;

impl ProviderModel for IdentityModel {
    fn names(&self) -> &'static ProviderNames {
        &ProviderNames {
            key: "identity",
            condition: "IdentityReady",
            product: "Keycloak",
            kind: "Organization",
            noun: "Organization",
            secret: None,
            removing: Reason::RemovingIdentity,
            retaining: Reason::RetainingIdentity,
        }
    }

    fn limits(&self, config: &Config) -> Option<ProviderLimits> {
        config.identity.as_ref().map(|provider| provider.pace)
    }

    fn copy_service(&self, from: &Services, to: &mut Services) {
        to.identity.clone_from(&from.identity);
    }

    fn asks_for(&self, spec: &PlatformTenantSpec) -> bool {
        !spec.domains().is_empty()
    }

    fn is_implied(&self) -> bool {
        true
    }

    fn check(&self, _: &Config, _: &Tenant, spec: &PlatformTenantSpec, found: &mut Findings) {
        let mut seen = BTreeSet::new();
        for (i, domain) in spec.domains().iter().enumerate() {
            let field = format!("spec.identity.domains[{i}]");
            let base = domain.strip_prefix("*.").unwrap_or(domain);
            // Keycloak bounds the labels only under a wildcard.
            let most = if base == domain { usize::MAX } else { 10 };
            if !(2..=most).contains(&base.split('.').count())
                || !base.split('.').all(names::is_dns_label)
            {
                found.refuse(
                    Reason::InvalidDomain,
                    field,
                    domain,
                    "is not a domain",
                    "write it in lower case, like acme.example or *.acme.example",
                );
            } else if !seen.insert(domain) {
                found.refuse(Reason::InvalidDomain, field, domain, "is listed twice", "remove one");
            }
        }
    }

    fn resources(&self, _: &Config, tenant: &Tenant, spec: &PlatformTenantSpec) -> Vec<Resource> {
        // The webhook writes the slug where the author has written nothing.
        let stated = spec.display_name.as_ref().filter(|name| **name != tenant.slug);
        let description = stated.map(|name| name.trim().into());
        let settings = Settings::Organization { description, domains: spec.domains().into() };
        vec![Resource { name: tenant.slug.clone(), settings }]
    }

    fn settings_in_force(&self, tenant: &Tenant, resource: &Resource) -> Settings {
        let mut settings = resource.settings.clone();
        if let Settings::Organization { description, .. } = &mut settings
            && !record(tenant).as_found.description
        {
            description.get_or_insert_with(|| tenant.slug.clone());
        }
        settings
    }

    fn holdings(&self, tenant: &Tenant) -> serde_json::Result<Holdings> {
        let record = tenant.record::<IdentityRecord>(Part::Identity)?;
        let existing = Vec::from_iter(record.map(|_| tenant.slug.clone()));
        Ok(Holdings { granted: existing.clone(), existing, revision: 0 })
    }

    fn recorded_id(&self, tenant: &Tenant) -> Option<String> {
        tenant.tenant_id()
    }

    fn record_with(&self, _: &Config, tenant: &Tenant, kept: &[Kept], _: bool) -> Value {
        let tenant_id = kept.iter().find_map(|it| it.id.clone()).unwrap_or_default();
        let (record, slug) = (record(tenant), tenant.slug.clone());
        json!(match (&record.tenant_id, &record.slug) == (&tenant_id, &slug) {
            true => record,
            false =>
                IdentityRecord { tenant_id, slug, as_found: AsFound::default(), rebuilt: true },
        })
    }

    fn is_own_record(&self, tenant: &Tenant) -> serde_json::Result<bool> {
        let record = tenant.record::<IdentityRecord>(Part::Identity)?;
        Ok(record.is_none_or(|record| record.slug == tenant.slug))
    }

    fn record_after(&self, tenant: &Tenant, _: &[Resource], _: i64) -> Value {
        let tenant_id = tenant.tenant_id().unwrap_or_else(|| "to come".into());
        json!(IdentityRecord { tenant_id, slug: tenant.slug.clone(), ..record(tenant) })
    }

    fn describe(&self, tenant: &Tenant) -> Vec<String> {
        let Some(service) = &tenant.status.services.identity else { return Vec::new() };
        let mut lines =
            vec![format!("Organization {} at {}", service.organization, service.issuer)];
        lines.extend(tenant.tenant_id().map(|id| format!("Tenant ID {id}")));
        lines.push(format!("Groups {}, {}", service.admins_group, service.members_group));
        lines
    }
}
