//! What has been provisioned, kept in annotations on the tenant because backups drop status.
//!
//! Each part has its own annotation, so that providers that work side by side never overwrite each other.
//! These are stored formats: a field may be added, never renamed or removed.

pub use crate::providers::{
    database::DatabaseRecord, identity::IdentityRecord, storage::StorageRecord,
};
use crate::{api::Part, tenant::Tenant};

/// The annotation that holds a part's record, as JSON.
pub fn annotation(part: Part) -> String {
    format!("tenure.dev/provisioned-{}", part.key())
}

/// Whether the tenant's record of a part can be read, and is its own. It is another's if the
/// manifest was copied from that tenant. Having none is sound.
pub fn is_sound(tenant: &Tenant, part: Part) -> bool {
    part.provider().is_none_or(|provider| provider.is_own_record(tenant).unwrap_or(false))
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
    fn a_new_prefix_reaches_only_new_buckets() {
        let record = StorageRecord { buckets: vec!["old-acme--a".into()], ..Default::default() };
        assert_eq!(record.full_name("new-", "acme", "a"), "old-acme--a");
        assert_eq!(record.full_name("new-", "acme", "b"), "new-acme--b");
    }
}
