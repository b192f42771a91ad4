//! What has been provisioned, kept in annotations on the tenant because backups drop status.
//!
//! Each part has its own annotation, so that providers that work side by side never overwrite each other.
//! These are stored formats: a field may be added, never renamed or removed.

pub use crate::providers::{
    database::DatabaseRecord, identity::IdentityRecord, storage::StorageRecord,
};
use crate::{api::Part, config::Config, plan::Failure, reason::Reason, tenant::Tenant};

/// The annotation that holds a part's record, as JSON.
pub fn annotation(part: Part) -> String {
    format!("tenure.dev/provisioned-{}", part.key())
}

/// Whether the tenant's record of a part can be read, and is its own. It is another's if the
/// manifest was copied from that tenant. Having none is sound.
pub fn is_sound(tenant: &Tenant, part: Part) -> bool {
    part.provider().is_none_or(|provider| provider.is_own_record(tenant).unwrap_or(false))
}

/// [`is_sound`], for a record that a manifest brings. One that does not say whose it is must fit
/// the install's settings.
pub fn is_admitted(config: &Config, tenant: &Tenant, part: Part) -> bool {
    part.provider().is_none_or(|provider| provider.admits_record(config, tenant).unwrap_or(false))
}

/// Fails if the record can be read, and is another tenant's. A provider acts on no such record.
pub fn check_own(tenant: &Tenant, part: Part) -> Result<(), Failure> {
    match part.provider().map(|provider| provider.is_own_record(tenant)) {
        Some(Ok(false)) => {
            let message =
                format!("annotation {} is another tenant's record; remove it", annotation(part));
            Err(Failure::needs_admin(Reason::InvalidRecord, message))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::platform_tenant;

    #[test]
    fn a_record_is_sound_only_on_its_own_tenant() {
        for (part, record) in [
            (Part::Identity, json!({"tenantId": "6f1c", "slug": "ac-me"})),
            (Part::Storage, json!({"buckets": ["eu-ac-me--models"]})),
            (Part::Database, json!({"name": "tenant_ac_me"})),
        ] {
            let sound = |slug, text: String| {
                let mut tenant = platform_tenant(slug, json!({}));
                tenant.annotations.insert(annotation(part), text);
                is_sound(&tenant, part)
            };
            assert!(sound("ac-me", record.to_string()), "{part}");
            assert!(!sound("copy", record.to_string()) && !sound("ac-me", "{".into()), "{part}");
        }
    }

    #[test]
    fn a_slug_that_ends_anothers_does_not_make_the_record_its_own() {
        let policy = |slug| format!("tenure-{slug}-ca5eb5467d19d75a-18b7ed36e392");
        let judged = |bucket: &str, mut record: serde_json::Value| {
            record["buckets"] = json!([bucket]);
            let mut tenant = platform_tenant("prod", json!({}));
            tenant.annotations.insert(annotation(Part::Storage), record.to_string());
            let sound = is_sound(&tenant, Part::Storage);
            assert_eq!(check_own(&tenant, Part::Storage).is_ok(), sound);
            (sound, is_admitted(&Config::default(), &tenant, Part::Storage))
        };
        for (slug, is_own) in [("acme-prod", false), ("prod", true)] {
            for record in [json!({"slug": slug}), json!({"iamPolicy": policy(slug)})] {
                assert_eq!(judged("acme-prod--data", record), (is_own, is_own));
            }
        }
        // A tenant that exists may have it from an earlier prefix.
        assert_eq!(judged("acme-prod--data", json!({})), (true, false));
        assert_eq!(judged("prod--data", json!({})), (true, true));
        assert_eq!(judged("prod--acme--data", json!({})), (false, false));
    }

    #[test]
    fn a_new_prefix_reaches_only_new_buckets() {
        let record = StorageRecord { buckets: vec!["old-acme--a".into()], ..Default::default() };
        assert_eq!(record.full_name("new-", "acme", "a"), "old-acme--a");
        assert_eq!(record.full_name("new-", "acme", "b"), "new-acme--b");
    }
}
