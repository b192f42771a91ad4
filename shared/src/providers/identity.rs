//! A tenant's Keycloak Organization.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Holdings, ProviderLimits, ProviderModel, ProviderNames, Resource, Settings};
use crate::{
    api::{Kept, Part, PlatformTenantSpec, Services},
    config::Config,
    names,
    reason::Reason,
    rules::Findings,
    tenant::Tenant,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    /// The Organization's e-mail domains. A domain belongs to one Organization.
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
            if !domain.contains('.') || !domain.split('.').all(names::is_dns_label) {
                found.refuse(
                    Reason::InvalidDomain,
                    field,
                    domain,
                    "is not a domain",
                    "write it in lower case, like acme.example",
                );
            } else if !seen.insert(domain) {
                found.refuse(Reason::InvalidDomain, field, domain, "is listed twice", "remove one");
            }
        }
    }

    fn resources(&self, _: &Config, tenant: &Tenant, spec: &PlatformTenantSpec) -> Vec<Resource> {
        let description = spec.display_name.as_ref().unwrap_or(&tenant.slug).trim().into();
        let settings = Settings::Organization { description, domains: spec.domains().into() };
        vec![Resource { name: tenant.slug.clone(), settings }]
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
        json!(IdentityRecord { tenant_id, slug: tenant.slug.clone() })
    }

    fn is_own_record(&self, tenant: &Tenant) -> serde_json::Result<bool> {
        let record = tenant.record::<IdentityRecord>(Part::Identity)?;
        Ok(record.is_none_or(|record| record.slug == tenant.slug))
    }

    fn record_after(&self, tenant: &Tenant, _: &[Resource], _: i64) -> Value {
        let tenant_id = tenant.tenant_id().unwrap_or_else(|| "to come".into());
        json!(IdentityRecord { tenant_id, slug: tenant.slug.clone() })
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
