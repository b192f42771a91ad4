//! What has been provisioned, kept in annotations on the tenant because backups drop status.
//!
//! Each part has its own annotation, so that steps running side by side never overwrite each other.
//! These are stored formats: a field may be added, never renamed or removed.

use serde::{Deserialize, Serialize};

use crate::{api::Part, names, tenant::Tenant};

/// The annotation that holds a part's record, as JSON.
pub fn annotation(part: Part) -> String {
    format!("tenure.dev/provisioned-{}", part.key())
}

/// Whether the tenant's record of a part can be read, and is its own. It is another's if the
/// manifest was copied from that tenant. Having none is sound.
pub fn is_sound(tenant: &Tenant, part: Part) -> bool {
    let slug = &tenant.slug;
    match part {
        Part::Namespace => Ok(true),
        Part::Identity => tenant
            .record(part)
            .map(|record| record.is_none_or(|record: IdentityRecord| record.slug == *slug)),
        Part::Storage => tenant.record(part).map(|record: Option<StorageRecord>| {
            let own = names::bucket("", slug, "");
            record.iter().flat_map(StorageRecord::names).all(|bucket| bucket.contains(&own))
        }),
        Part::Database => tenant.record(part).map(|record| {
            record.is_none_or(|record: DatabaseRecord| record.name == names::database(slug))
        }),
    }
    .unwrap_or(false)
}

/// Written once the Organization and its groups exist; the groups are bound only after that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IdentityRecord {
    pub tenant_id: String,
    pub slug: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StorageRecord {
    /// Full names, including those that have left the spec.
    #[serde(default)]
    pub buckets: Vec<String>,
    /// Buckets that were absent and are about to be created. A bucket cannot be created with its
    /// mark, so after a crash only this tells an unmarked one from a stranger's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub creating: Vec<String>,
    /// Whether an IAM user may exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub iam_user: bool,
    /// The user's managed policy, once every earlier one is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iam_policy: Option<String>,
}

impl StorageRecord {
    /// Every bucket that may exist.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.buckets.iter().chain(&self.creating)
    }

    /// The full name of a bucket in the spec. One that is recorded keeps the prefix that it was made
    /// under, or a new prefix would swap its data for an empty bucket.
    pub fn full_name(&self, prefix: &str, slug: &str, name: &str) -> String {
        let ending = names::bucket("", slug, name);
        let recorded = self.names().find(|bucket| bucket.ends_with(&ending));
        recorded.cloned().unwrap_or_else(|| names::bucket(prefix, slug, name))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseRecord {
    pub name: String,
    /// PostgreSQL's id of the database, once it exists. A re-created namesake has another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oid: Option<u32>,
    /// Whether sessions that began under an earlier password may still be open.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rotating: bool,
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
