//! What a change asks of the providers, from the two specs and the record of what exists.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenure_shared::{
    api::{Part, PlatformTenantSpec},
    config::{Config, StorageCredentials},
    names,
    record::StorageRecord,
    tenant::Tenant,
};

use super::{Action, Effect, diff};

const KEPT: &str = "access is withdrawn; the data stays until the tenant is deleted";

pub fn effects(config: &Config, old: Option<&Tenant>, new: &Tenant) -> Vec<Effect> {
    let (true, Ok(is)) = (new.key.is_platform(), &new.spec) else { return Vec::new() };
    let was = old.and_then(|old| old.spec.as_ref().ok());
    let mut effects = Vec::new();
    for part in Part::PROVIDED.into_iter().filter(|part| config.provides(*part)) {
        let before = was.map(|was| things(config, new, was, part)).unwrap_or_default();
        let after = things(config, new, is, part);
        let kind = match part {
            Part::Identity => "Organization",
            Part::Storage => "Bucket",
            _ => "Database",
        };
        for (name, settings) in &after {
            let (exists, had) =
                (old.is_some_and(|old| is_recorded(old, part, name)), before.get(name));
            let changes = diff::between("", had.unwrap_or(&Value::Null), settings);
            effects.extend(match (exists, had) {
                (true, Some(_)) if changes.is_empty() => None,
                (true, Some(_)) => Some(Action::Change.on(kind, name).with(changes)),
                (true, None) => {
                    Some(Action::Change.on(kind, name).noting("access returns, with its data"))
                }
                // An export carries its records, and what they name is never silently made again.
                _ if old.is_none() && is_recorded(new, part, name) => {
                    Some(Action::Adopt.on(kind, name).noting("as recorded; it must still exist"))
                }
                _ if is.adopts(part) => {
                    Some(Action::Adopt.on(kind, name).noting("or create, if there is none"))
                }
                _ => Some(Action::Create.on(kind, name)),
            });
        }
        let left = before.keys().filter(|name| !after.contains_key(*name));
        let left = left.filter(|name| old.is_some_and(|old| is_recorded(old, part, name)));
        effects.extend(left.map(|name| Action::Retain.on(kind, name).noting(KEPT)));

        let keyless =
            config.storage.as_ref().is_some_and(|it| it.credentials == StorageCredentials::None);
        let (secret, has_keys) = match part {
            Part::Storage => (names::STORAGE_SECRET, !keyless),
            Part::Database => (names::DATABASE_SECRET, true),
            _ => continue,
        };
        let rotates =
            has_keys && was.is_some_and(|was| was.credentials_revision != is.credentials_revision);
        effects.extend(match (before.is_empty(), after.is_empty()) {
            (true, false) => Some(Action::Create.on("Secret", secret)),
            (false, true) => Some(Action::Remove.on("Secret", secret)),
            (false, false) if rotates => {
                Some(Action::Change.on("Secret", secret).noting("new credentials"))
            }
            _ => None,
        });
    }
    effects
}

/// What `spec` asks of one provider: each thing's name, and its settings.
fn things(
    config: &Config,
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    part: Part,
) -> BTreeMap<String, Value> {
    let slug = &tenant.slug;
    let recorded = tenant.record::<StorageRecord>(Part::Storage).ok().flatten().unwrap_or_default();
    match part {
        Part::Identity => {
            let description = spec.display_name.as_ref().unwrap_or(slug);
            [(slug.clone(), json!({"description": description, "domains": spec.domains()}))].into()
        }
        Part::Storage => (spec.buckets().iter())
            .map(|bucket| {
                let name = recorded.full_name(config.bucket_prefix(), slug, &bucket.name);
                (name, json!({"versioning": bucket.versioning}))
            })
            .collect(),
        _ => (spec.enabled_database().into_iter())
            .map(|it| {
                (
                    names::database(slug),
                    json!({"connectionLimit": it.connection_limit.unwrap_or(-1)}),
                )
            })
            .collect(),
    }
}

fn is_recorded(tenant: &Tenant, part: Part, name: &str) -> bool {
    match (part, tenant.record::<StorageRecord>(part)) {
        (Part::Storage, Ok(record)) => {
            record.is_some_and(|it| it.buckets.iter().any(|it| it == name))
        }
        _ => tenant.has_record(part),
    }
}
