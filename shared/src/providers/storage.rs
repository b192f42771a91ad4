//! A tenant's S3 buckets and its keys.

use std::collections::BTreeSet;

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Storage {
    /// The buckets. One that is taken out of this list keeps its data until the tenant is deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub buckets: Vec<Bucket>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bucket {
    /// A DNS label with no `--`. The bucket is called by the configured prefix and `SLUG--NAME`,
    /// which must fit in 63 characters.
    #[schemars(length(max = 253))]
    pub name: String,
    /// Keep earlier versions of objects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub versioning: bool,
}

impl PlatformTenantSpec {
    pub fn buckets(&self) -> &[Bucket] {
        self.storage.as_ref().map_or(&[], |storage| &storage.buckets)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StorageService {
    /// The S3 endpoint.
    pub endpoint: String,
    /// The S3 region.
    pub region: String,
    /// The buckets' full names.
    pub buckets: Vec<String>,
    /// The Secret in the tenant's namespace that says how to reach them.
    pub secret_name: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StorageConfig {
    pub endpoint: String,
    /// Empty: the same as `endpoint`, as for the next two.
    pub tenant_endpoint: String,
    pub iam_endpoint: String,
    pub sts_endpoint: String,
    pub region: String,
    pub path_style: bool,
    pub bucket_prefix: String,
    pub credentials: StorageCredentials,
    #[serde(default)]
    pub iam_policy: IamPolicy,
    pub sts_role_arn: String,
    pub sts_duration_seconds: u32,
    #[serde(flatten)]
    pub pace: ProviderLimits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StorageCredentials {
    Iam,
    Sts,
    None,
}

/// How an IAM user is given its policy. SeaweedFS widens inline policies; Ceph RGW has no others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IamPolicy {
    #[default]
    Managed,
    Inline,
}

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
    /// The user's managed policy, once every earlier one is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iam_policy: Option<String>,
    /// Those of `buckets` that the tenant's keys are known not to reach.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<String>,
    /// The `credentialsRevision` of the last rotation that was finished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: i64,
}

impl StorageRecord {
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

    /// The full name of a bucket in the spec. One that is recorded keeps the prefix that it was made
    /// under, or a new prefix would swap its data for an empty bucket.
    pub fn full_name(&self, prefix: &str, slug: &str, name: &str) -> String {
        let ending = names::bucket("", slug, name);
        let recorded = self.names().find(|bucket| bucket.ends_with(&ending));
        recorded.cloned().unwrap_or_else(|| names::bucket(prefix, slug, name))
    }
}

fn record(tenant: &Tenant) -> serde_json::Result<StorageRecord> {
    tenant.record(Part::Storage).map(Option::unwrap_or_default)
}

pub struct StorageModel;

impl ProviderModel for StorageModel {
    fn names(&self) -> &'static ProviderNames {
        &ProviderNames {
            key: "storage",
            condition: "StorageReady",
            product: "object store",
            kind: "Bucket",
            noun: "bucket",
            secret: Some(names::STORAGE_SECRET),
            removing: Reason::RemovingStorage,
            retaining: Reason::RetainingStorage,
        }
    }

    fn limits(&self, config: &Config) -> Option<ProviderLimits> {
        config.storage.as_ref().map(|provider| provider.pace)
    }

    fn copy_service(&self, from: &Services, to: &mut Services) {
        to.storage.clone_from(&from.storage);
    }

    fn asks_for(&self, spec: &PlatformTenantSpec) -> bool {
        !spec.buckets().is_empty()
    }

    fn issues_credentials(&self, config: &Config) -> bool {
        config.storage.as_ref().is_some_and(|it| it.credentials != StorageCredentials::None)
    }

    fn check(
        &self,
        config: &Config,
        tenant: &Tenant,
        spec: &PlatformTenantSpec,
        found: &mut Findings,
    ) {
        let mut seen = BTreeSet::new();
        for (i, name) in spec.buckets().iter().map(|bucket| &bucket.name).enumerate() {
            let field = format!("spec.storage.buckets[{i}].name");
            let full = names::bucket(config.bucket_prefix(), &tenant.slug, name);
            if !names::is_dns_label(name) || name.contains("--") {
                found.refuse(
                    Reason::InvalidBucket,
                    field,
                    name,
                    "is not a bucket name",
                    "use a-z, 0-9 and single hyphens",
                );
            } else if names::is_slug(&tenant.slug) && !names::is_bucket(&full) {
                let rule = format!(
                    "gives the bucket {full:?}, which S3 refuses: over 63 characters, or a reserved prefix or suffix"
                );
                found.refuse(
                    Reason::InvalidBucket,
                    field,
                    name,
                    rule,
                    "choose a shorter or different name",
                );
            } else if !seen.insert(name) {
                found.refuse(Reason::InvalidBucket, field, name, "is listed twice", "remove one");
            }
        }
    }

    fn resources(
        &self,
        config: &Config,
        tenant: &Tenant,
        spec: &PlatformTenantSpec,
    ) -> Vec<Resource> {
        let record = record(tenant).unwrap_or_default();
        let resource = |bucket: &Bucket| Resource {
            name: record.full_name(config.bucket_prefix(), &tenant.slug, &bucket.name),
            settings: Settings::Bucket { versioning: bucket.versioning },
        };
        let mut resources: Vec<_> = spec.buckets().iter().map(resource).collect();
        resources.sort_by(|a, b| a.name.cmp(&b.name));
        resources
    }

    fn holdings(&self, tenant: &Tenant) -> serde_json::Result<Holdings> {
        let record = record(tenant)?;
        let granted = record.granted().cloned().collect();
        Ok(Holdings { existing: record.buckets, granted, revision: record.revision })
    }

    fn record_with(
        &self,
        config: &Config,
        tenant: &Tenant,
        kept: &[Kept],
        withdrawn: bool,
    ) -> Value {
        let mut record = record(tenant).unwrap_or_default();
        let added = kept.iter().map(|it| it.name.clone());
        record.buckets.extend(added.clone());
        record.buckets.sort();
        record.buckets.dedup();
        record.withdrawn.extend(added.filter(|_| withdrawn));
        record.iam_user |= !withdrawn
            && config.storage.as_ref().is_some_and(|it| it.credentials == StorageCredentials::Iam);
        json!(record)
    }

    fn ask_for(&self, spec: &mut PlatformTenantSpec, kept: &[Kept]) {
        let short: BTreeSet<_> = kept.iter().filter_map(|it| it.name.rsplit("--").next()).collect();
        let bucket = |name: &str| Bucket { name: name.into(), versioning: false };
        spec.storage = Some(Storage { buckets: short.into_iter().map(bucket).collect() });
    }

    fn is_own_record(&self, tenant: &Tenant) -> serde_json::Result<bool> {
        let own = names::bucket("", &tenant.slug, "");
        Ok(record(tenant)?.names().all(|bucket| bucket.contains(&own)))
    }

    fn record_after(&self, tenant: &Tenant, resources: &[Resource], revision: i64) -> Value {
        let mut record = record(tenant).unwrap_or_default();
        let buckets: Vec<_> = resources.iter().map(|bucket| bucket.name.clone()).collect();
        let all: BTreeSet<_> = record.buckets.iter().chain(&buckets).cloned().collect();
        record.buckets = all.into_iter().collect();
        record.settle(&buckets, revision);
        json!(record)
    }

    fn describe(&self, tenant: &Tenant) -> Vec<String> {
        let service = tenant.status.services.storage.as_ref();
        let served =
            service.iter().flat_map(|it| it.buckets.iter().map(|name| (name, &it.endpoint)));
        let mut lines: Vec<_> = served.map(|(name, at)| format!("Bucket {name} at {at}")).collect();
        let is_asked = |bucket: &str| {
            let mut asked = tenant.spec.iter().flat_map(|spec| spec.buckets());
            asked.any(|asked| bucket.ends_with(&names::bucket("", &tenant.slug, &asked.name)))
        };
        let recorded = record(tenant).unwrap_or_default().buckets;
        let kept = recorded.iter().filter(|bucket| !is_asked(bucket));
        lines.extend(kept.map(|bucket| format!("Bucket {bucket}: {KEPT}")));
        lines.extend(service.map(|it| format!("Secret {}", it.secret_name)));
        lines
    }
}
