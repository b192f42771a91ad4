//! A tenant's PostgreSQL database and its login.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Holdings, KEPT, ProviderLimits, ProviderModel, ProviderNames, Resource, Settings};
use crate::{
    api::{Kept, Part, PlatformTenantSpec, Services, is_default},
    config::Config,
    names,
    reason::Reason,
    rules::Findings,
    tenant::Tenant,
};

/// The `connectionLimit` that limits nothing.
pub const NO_LIMIT: i32 = -1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Database {
    /// Whether the tenant has a database. Turning it off keeps the data until the tenant is deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enabled: bool,
    /// The most connections that the tenant's role may hold; -1 is no limit. Default: none, or
    /// the limit that an adopted role had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = -1, max = 100_000))]
    pub connection_limit: Option<i32>,
}

impl PlatformTenantSpec {
    /// The database settings, if a database is asked for.
    pub fn enabled_database(&self) -> Option<&Database> {
        self.database.as_ref().filter(|database| database.enabled)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseService {
    /// The server's host.
    pub host: String,
    /// The server's port.
    pub port: i32,
    /// The name of both the database and its role.
    pub name: String,
    /// The Secret in the tenant's namespace that holds the login.
    pub secret_name: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseConfig {
    /// The CloudNativePG Cluster, and its namespace.
    pub cluster: String,
    pub namespace: String,
    pub host: String,
    pub port: u16,
    pub ssl_mode: SslMode,
    #[serde(flatten)]
    pub pace: ProviderLimits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SslMode {
    Disable,
    Require,
    VerifyFull,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseRecord {
    pub name: String,
    /// PostgreSQL's id of the database, once it exists. One that is made again has another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oid: Option<u32>,
    /// That of the server which gave the OID, since a new server gives the same OIDs again. It is
    /// text because JSON readers round so large a number. Earlier releases did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system_identifier: Option<String>,
    /// Whether sessions that began under an earlier password may still be open.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rotating: bool,
    /// Whether the role is known to be locked, because the database has left the spec.
    #[serde(default, skip_serializing_if = "is_default")]
    pub withdrawn: bool,
    /// The `credentialsRevision` of the last rotation that was finished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted: AdoptedSettings,
    /// Whether the catalog login was last seen without `pg_signal_backend`, for `doctor`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks_signal_backend: bool,
    /// Whether a purge has reported that the role cannot be dropped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub role_remains: bool,
    /// When the CA in the tenant's Secret expires, once that is near.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_expires: Option<Timestamp>,
}

/// What to do about a CA that is running out.
pub const CA_REMEDY: &str = "copy the Cluster's current CA to ca.crt in database.existingSecret";

pub fn ca_expiry_message(end: Timestamp) -> String {
    let secret = names::DATABASE_SECRET;
    format!(
        "the CA in Secret {secret} is valid until {end}, after which clients refuse the server; \
         {CA_REMEDY}"
    )
}

/// What a role had when it was adopted, and keeps for as long as the spec does not mention it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdoptedSettings {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection_limit: Option<i32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_inherit: bool,
}

fn record(tenant: &Tenant) -> serde_json::Result<Option<DatabaseRecord>> {
    tenant.record(Part::Database)
}

pub struct DatabaseModel;

impl ProviderModel for DatabaseModel {
    fn names(&self) -> &'static ProviderNames {
        &ProviderNames {
            key: "database",
            condition: "DatabaseReady",
            product: "PostgreSQL",
            kind: "Database",
            noun: "database",
            secret: Some(names::DATABASE_SECRET),
            removing: Reason::RemovingDatabase,
            retaining: Reason::RetainingDatabase,
        }
    }

    fn limits(&self, config: &Config) -> Option<ProviderLimits> {
        config.database.as_ref().map(|provider| provider.pace)
    }

    fn copy_service(&self, from: &Services, to: &mut Services) {
        to.database.clone_from(&from.database);
    }

    fn asks_for(&self, spec: &PlatformTenantSpec) -> bool {
        spec.enabled_database().is_some()
    }

    fn check(&self, _: &Config, _: &Tenant, spec: &PlatformTenantSpec, found: &mut Findings) {
        if spec.database.as_ref().is_some_and(|it| !it.enabled && it.connection_limit.is_some()) {
            found.warnings.push(
                "spec.database.connectionLimit has no effect, because the tenant gets no database; \
                 add enabled: true to spec.database"
                    .into(),
            );
        }
        if spec.enabled_database().is_some_and(|database| database.connection_limit == Some(0)) {
            found.warnings.push(
                "spec.database.connectionLimit: 0 allows no connection in PostgreSQL, and \
                 CloudNativePG can read it as no limit; write -1 for no limit, or set enabled to \
                 false to turn the login off"
                    .into(),
            );
        }
    }

    fn caution(&self, tenant: &Tenant) -> Option<(Reason, String)> {
        Some((Reason::CaExpiring, ca_expiry_message(record(tenant).ok()??.ca_expires?)))
    }

    fn resources(&self, _: &Config, tenant: &Tenant, spec: &PlatformTenantSpec) -> Vec<Resource> {
        Vec::from_iter(spec.enabled_database().map(|database| Resource {
            name: names::database(&tenant.slug),
            settings: Settings::Database { connection_limit: database.connection_limit },
        }))
    }

    fn holdings(&self, tenant: &Tenant) -> serde_json::Result<Holdings> {
        let Some(record) = record(tenant)? else { return Ok(Holdings::default()) };
        let existing = vec![names::database(&tenant.slug)];
        let granted = if record.withdrawn { Vec::new() } else { existing.clone() };
        Ok(Holdings { existing, granted, revision: record.revision })
    }

    fn recorded_id(&self, tenant: &Tenant) -> Option<String> {
        record(tenant).ok()??.oid.map(|oid| oid.to_string())
    }

    fn record_with(&self, _: &Config, tenant: &Tenant, kept: &[Kept], withdrawn: bool) -> Value {
        json!(DatabaseRecord {
            name: names::database(&tenant.slug),
            oid: kept.iter().find_map(|it| it.id.as_ref()?.parse().ok()),
            withdrawn,
            ..DatabaseRecord::default()
        })
    }

    fn ask_for(&self, spec: &mut PlatformTenantSpec, kept: &[Kept]) {
        spec.database.get_or_insert_default().enabled = kept.iter().any(|it| it.remnant.is_none());
    }

    fn is_own_record(&self, tenant: &Tenant) -> serde_json::Result<bool> {
        Ok(record(tenant)?.is_none_or(|record| record.name == names::database(&tenant.slug)))
    }

    fn record_after(&self, tenant: &Tenant, resources: &[Resource], revision: i64) -> Value {
        json!(DatabaseRecord {
            name: names::database(&tenant.slug),
            withdrawn: resources.is_empty(),
            revision,
            ..record(tenant).ok().flatten().unwrap_or_default()
        })
    }

    fn describe(&self, tenant: &Tenant) -> Vec<String> {
        let is_asked = tenant.spec.as_ref().is_ok_and(|spec| self.asks_for(spec));
        match (&tenant.status.services.database, record(tenant)) {
            (Some(it), _) => vec![
                format!("Database {} at {}:{}", it.name, it.host, it.port),
                format!("Secret {}", it.secret_name),
            ],
            (None, Ok(Some(kept))) if !is_asked => vec![format!("Database {}: {KEPT}", kept.name)],
            _ => Vec::new(),
        }
    }
}
