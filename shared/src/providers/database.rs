//! A tenant's PostgreSQL database and its login.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Holdings, KEPT, ProviderLimits, ProviderModel, ProviderNames, Resource, Settings,
    out_of_service,
};
use crate::{
    api::{
        DatabaseLimits, Kept, Part, PlatformTenantSpec, Services, TenantProfileSpec, is_default,
    },
    config::Config,
    names,
    plan::ProviderPlan,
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
    /// The most connections that the tenant's role may hold; -1 is no limit. Default: the limit
    /// that an adopted role had, or else the profile's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = -1, max = 100_000))]
    pub connection_limit: Option<i32>,
    /// Extensions to install, from the chart's `database.allowedExtensions`. One that is taken out
    /// of this list is never dropped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(min = 1, max = 63)))]
    pub extensions: Vec<String>,
}

/// Whether `limit` allows more connections than `ceiling`.
pub fn exceeds(limit: i32, ceiling: i32) -> bool {
    ceiling > NO_LIMIT && (limit <= NO_LIMIT || limit > ceiling)
}

impl DatabaseLimits {
    /// The limit of a role whose own, from the spec or from before its adoption, is `own`.
    pub fn connections(self, own: Option<i32>) -> Option<i32> {
        let (asked, ceiling) = (own.or(self.connection_limit), self.connection_limit_ceiling);
        ceiling.filter(|ceiling| exceeds(asked.unwrap_or(NO_LIMIT), *ceiling)).or(asked)
    }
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
    #[serde(default)]
    pub allowed_extensions: Vec<String>,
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
    /// The connection limit in force, if the profile has a say in it. It holds while the profile
    /// cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection_limit: Option<i32>,
    /// The entries of the Database object's `extensions` that may be Tenure's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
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

impl DatabaseRecord {
    /// Gives the role's connection limit, and notes it. `None` if nobody has stated one.
    pub fn settle_connections(
        &mut self,
        stated: Option<i32>,
        profile: DatabaseLimits,
    ) -> Option<i32> {
        let limit = profile.connections(stated.or(self.adopted.connection_limit));
        self.connection_limit = limit.filter(|it| *it != NO_LIMIT && !is_default(&profile));
        limit
    }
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

    fn resources(
        &self,
        config: &Config,
        tenant: &Tenant,
        spec: &PlatformTenantSpec,
    ) -> Vec<Resource> {
        let Some(database) = spec.enabled_database() else { return Vec::new() };
        let allowed = config.database.as_ref().map_or(&[][..], |it| &it.allowed_extensions);
        // In the spec's order, since one may need another.
        let mut extensions = Vec::new();
        for name in &database.extensions {
            if allowed.contains(name) && !extensions.contains(name) {
                extensions.push(name.clone());
            }
        }
        let (connection_limit, profile) = (database.connection_limit, DatabaseLimits::default());
        let settings = Settings::Database { connection_limit, profile, extensions };
        vec![Resource { name: names::database(&tenant.slug), settings }]
    }

    fn apply_limits(
        &self,
        _: &Config,
        _: &Tenant,
        stated: &TenantProfileSpec,
        plan: &mut ProviderPlan,
    ) {
        for resource in &mut plan.resources {
            if let Settings::Database { profile, .. } = &mut resource.settings {
                *profile = stated.database;
            }
        }
    }

    fn keep_limits(&self, tenant: &Tenant, plan: &mut ProviderPlan) {
        let record = record(tenant).ok().flatten().unwrap_or_default();
        for resource in &mut plan.resources {
            let Settings::Database { connection_limit, profile, extensions } =
                &mut resource.settings
            else {
                continue;
            };
            extensions.retain(|name| record.extensions.contains(name));
            let asked = profile.connections(connection_limit.or(record.adopted.connection_limit));
            // With no ceiling at all, the record would lose its limit.
            let is_held =
                |kept: &i32| is_default(profile) || exceeds(asked.unwrap_or(NO_LIMIT), *kept);
            if let Some(kept) = record.connection_limit.filter(is_held) {
                profile.connection_limit_ceiling = Some(kept);
            }
        }
    }

    fn settings_in_force(&self, tenant: &Tenant, resource: &Resource) -> Settings {
        let mut settings = resource.settings.clone();
        if let Settings::Database { connection_limit, profile, .. } = &mut settings {
            let mut record = record(tenant).ok().flatten().unwrap_or_default();
            *connection_limit =
                record.settle_connections(*connection_limit, std::mem::take(profile));
        }
        settings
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
            (None, Ok(Some(it))) if it.oid.is_some() && tenant.deleted.is_none() => {
                vec![format!("Database {}: {}", it.name, out_of_service(it.withdrawn))]
            }
            _ => Vec::new(),
        }
    }
}
