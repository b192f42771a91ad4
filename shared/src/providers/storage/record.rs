//! What a tenant has in the store, as its annotation records it. A stored format.

use serde::{Deserialize, Serialize};

use crate::{
    amount::Amount,
    api::{Part, is_default},
    names,
    tenant::Tenant,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StorageRecord {
    /// Full names, including those that have left the spec.
    #[serde(default)]
    pub buckets: Vec<String>,
    /// Buckets that were absent and are about to be created. A bucket cannot be created with its
    /// mark, so after a crash only this tells an unmarked one from somebody else's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub creating: Vec<String>,
    /// Whether an IAM user may exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub iam_user: bool,
    /// The user's managed policy, as of the last change that was finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iam_policy: Option<String>,
    /// Other managed policies that may exist. Only a listing of the whole account would find them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub iam_policies: Vec<String>,
    /// How the policies' ARNs begin, such as `arn:aws:iam::123456789012`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iam_account: Option<String>,
    /// Whether the RGW user that holds the tenant's key may exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rgw_user: bool,
    /// Whether an RGW user of the tenant's own may hold the buckets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rgw_owner: bool,
    /// The quota that Tenure may have given that owner. Without this, a quota there is an admin's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size: Option<Amount>,
    /// Those of `buckets` that the tenant's keys are known not to reach.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<String>,
    /// The `credentialsRevision` of the last rotation that was finished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: i64,
    /// Whose record this is. A bucket's name does not tell, since `acme-prod--data` could be
    /// `prod`'s under the prefix `acme-`. Older records lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slug: Option<String>,
    /// The buckets that were taken over, and whose versioning no spec has stated since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub as_found: Vec<String>,
    /// When the STS sessions will have expired that were open as the keys were last withdrawn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sessions_end: Option<jiff::Timestamp>,
}

impl StorageRecord {
    /// The versioning to give `bucket`. `None` leaves it as it is.
    pub fn versioning(&self, bucket: &str, stated: Option<bool>) -> Option<bool> {
        stated.or((!self.as_found.iter().any(|name| name == bucket)).then_some(false))
    }

    /// The buckets that are not `slug`'s under `prefix`, nor under none. They were made under an
    /// earlier prefix, or are another tenant's.
    pub fn doubtful(&self, prefix: &str, slug: &str) -> impl Iterator<Item = &String> {
        self.names()
            .filter(move |it| prefix_of(it, slug).is_none_or(|it| !["", prefix].contains(&it)))
    }

    /// The slug that the record gives, by itself or in its policy's name, `tenure-SLUG-USER-POLICY`.
    pub(super) fn stated_slug(&self) -> Option<&str> {
        let in_policy =
            || self.iam_policy.as_ref()?.strip_prefix("tenure-")?.rsplitn(3, '-').nth(2);
        self.slug.as_deref().or_else(in_policy)
    }

    /// Every bucket that may exist.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.buckets.iter().chain(&self.creating)
    }

    /// The buckets that the tenant's keys may reach.
    pub fn granted(&self) -> impl Iterator<Item = &String> {
        self.buckets.iter().filter(|bucket| !self.withdrawn.contains(bucket))
    }

    /// Notes that keys of this revision reach `buckets`, and that no others work.
    pub fn settle(&mut self, buckets: &[String], revision: i64) {
        self.withdrawn = self.buckets.iter().filter(|it| !buckets.contains(it)).cloned().collect();
        self.revision = revision;
    }

    /// Notes that the IAM user and its policies are gone.
    pub fn forget_iam_user(&mut self) {
        (self.iam_user, self.iam_policy, self.iam_account) = (false, None, None);
        self.iam_policies.clear();
    }

    /// The full name of a bucket in the spec. One that is recorded keeps the prefix that it was made
    /// under, or a new prefix would swap its data for an empty bucket.
    pub fn full_name(&self, prefix: &str, slug: &str, name: &str) -> String {
        let ending = names::bucket("", slug, name);
        let recorded = self.names().find(|bucket| bucket.ends_with(&ending));
        recorded.cloned().unwrap_or_else(|| names::bucket(prefix, slug, name))
    }
}

/// The prefix under which `bucket` would be one of `slug`'s.
pub fn prefix_of<'a>(bucket: &'a str, slug: &str) -> Option<&'a str> {
    bucket.rsplit_once("--")?.0.strip_suffix(slug)
}

pub(super) fn record(tenant: &Tenant) -> serde_json::Result<StorageRecord> {
    tenant.record(Part::Storage).map(Option::unwrap_or_default)
}
