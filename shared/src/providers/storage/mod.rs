//! A tenant's S3 buckets and its keys.

mod config;
pub mod isolation;
pub mod limits;
mod record;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::config::{IamPolicy, StorageConfig, StorageCredentials};
pub use self::record::{StorageRecord, prefix_of};
use self::{
    limits::{Size, enforces_size_for},
    record::record,
};
use super::{
    Holdings, KEPT, ProviderLimits, ProviderModel, ProviderNames, Resource, Settings,
    out_of_service,
};
use crate::{
    amount::Amount,
    api::{Kept, PlatformTenantSpec, Services, TenantProfileSpec},
    config::Config,
    names,
    plan::ProviderPlan,
    reason::Reason,
    rules::Findings,
    tenant::Tenant,
    usage,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// The buckets. One that is taken out of this list keeps its data until the tenant is deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub buckets: Vec<Bucket>,
    /// The most that all the buckets may hold together, such as `500Gi`. Only Ceph RGW enforces it,
    /// and it is refused elsewhere. Lowering it deletes nothing. Default: the profile's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size: Option<Amount>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "WrittenBucket", into = "WrittenBucket")]
pub struct Bucket {
    pub name: String,
    pub versioning: bool,
    /// Whether `versioning: false` is written out, and is not merely the default.
    pub suspends_versioning: bool,
}

// A bucket as a manifest has it, where `false` and nothing differ.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "a bucket like {name: models}")]
struct WrittenBucket {
    /// A DNS label with no `--`. The bucket is called by the configured prefix and `SLUG--NAME`,
    /// which must fit in 63 characters.
    #[schemars(length(max = 253))]
    name: String,
    /// Keep earlier versions of objects. Default: false, but an adopted bucket stays as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    versioning: Option<bool>,
}

impl Bucket {
    /// One that states no setting.
    pub fn named(name: impl Into<String>) -> Self {
        WrittenBucket { name: name.into(), versioning: None }.into()
    }

    pub fn stated_versioning(&self) -> Option<bool> {
        (self.versioning || self.suspends_versioning).then_some(self.versioning)
    }
}

impl From<WrittenBucket> for Bucket {
    fn from(WrittenBucket { name, versioning }: WrittenBucket) -> Self {
        let [versioning, suspends_versioning] = [true, false].map(|it| versioning == Some(it));
        Self { name, versioning, suspends_versioning }
    }
}

impl From<Bucket> for WrittenBucket {
    fn from(bucket: Bucket) -> Self {
        Self { versioning: bucket.stated_versioning(), name: bucket.name }
    }
}

impl PlatformTenantSpec {
    pub fn buckets(&self) -> &[Bucket] {
        self.storage.as_ref().map_or(&[], |storage| &storage.buckets)
    }

    pub fn max_size(&self) -> Option<&Amount> {
        self.storage.as_ref()?.max_size.as_ref()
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
    /// The size limit that the store enforces on all the buckets together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size: Option<Amount>,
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
            settings: Settings::Bucket { versioning: bucket.stated_versioning() },
        };
        let mut resources: Vec<_> = spec.buckets().iter().map(resource).collect();
        resources.sort_by(|a, b| a.name.cmp(&b.name));
        resources
    }

    fn apply_limits(
        &self,
        config: &Config,
        tenant: &Tenant,
        profile: &TenantProfileSpec,
        plan: &mut ProviderPlan,
    ) {
        let record = record(tenant).unwrap_or_default();
        profile.storage.admit_buckets(&record, &mut plan.resources);
        let stated = tenant.spec.as_ref().ok().and_then(PlatformTenantSpec::max_size);
        let applies = !plan.resources.is_empty() && enforces_size_for(config, &record);
        plan.max_size = profile.storage.size(stated).filter(|_| applies);
    }

    fn keep_limits(&self, tenant: &Tenant, plan: &mut ProviderPlan) {
        let kept = record(tenant).unwrap_or_default().max_size;
        let least = Size::least([plan.max_size.as_ref().map(|it| &it.amount), kept.as_ref()]);
        plan.max_size = least.filter(|_| !plan.resources.is_empty());
    }

    fn settings_in_force(&self, tenant: &Tenant, resource: &Resource) -> Settings {
        let Settings::Bucket { versioning } = resource.settings else {
            return resource.settings.clone();
        };
        let record = record(tenant).unwrap_or_default();
        Settings::Bucket { versioning: record.versioning(&resource.name, versioning) }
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
        if record.names().next().is_none() {
            record.slug = Some(tenant.slug.clone());
        }
        for Kept { name, .. } in kept {
            if !record.buckets.contains(name) {
                record.buckets.push(name.clone());
                record.as_found.push(name.clone());
                record.withdrawn.extend(withdrawn.then(|| name.clone()));
            } else if !withdrawn {
                record.withdrawn.retain(|other| other != name);
            }
        }
        for list in [&mut record.buckets, &mut record.as_found, &mut record.withdrawn] {
            list.sort();
        }
        let issued = config.storage.as_ref().filter(|_| !withdrawn).map(|it| it.credentials);
        record.iam_user |= issued == Some(StorageCredentials::Iam);
        record.rgw_user |= issued == Some(StorageCredentials::Rgw);
        json!(record)
    }

    fn ask_for(&self, spec: &mut PlatformTenantSpec, kept: &[Kept]) {
        let short: BTreeSet<_> = kept.iter().filter_map(|it| it.name.rsplit("--").next()).collect();
        spec.storage.get_or_insert_default().buckets =
            short.into_iter().map(Bucket::named).collect();
    }

    fn is_own_record(&self, tenant: &Tenant) -> serde_json::Result<bool> {
        let (record, slug) = (record(tenant)?, &tenant.slug);
        Ok(record.stated_slug().is_none_or(|stated| stated == slug)
            && record.names().all(|bucket| prefix_of(bucket, slug).is_some()))
    }

    fn admits_record(&self, config: &Config, tenant: &Tenant) -> serde_json::Result<bool> {
        let record = record(tenant)?;
        let is_plain = record.doubtful(config.bucket_prefix(), &tenant.slug).next().is_none();
        Ok(self.is_own_record(tenant)? && (is_plain || record.stated_slug().is_some()))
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
        let record = record(tenant).unwrap_or_default();
        for bucket in &record.buckets {
            let state = match is_asked(bucket) {
                false => KEPT,
                true if service.is_none() && tenant.deleted.is_none() => {
                    out_of_service(record.withdrawn.contains(bucket))
                }
                true => continue,
            };
            lines.push(format!("Bucket {bucket}: {state}"));
        }
        let full = usage::is_full(tenant, usage::storage_limit_bytes(tenant));
        let full = if full { ", which was reached when last measured" } else { "" };
        lines.extend(usage::storage_limit(tenant).map(|size| format!("Size limit {size}{full}")));
        lines.extend(service.map(|it| format!("Secret {}", it.secret_name)));
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Part;
    use crate::fixtures::platform_tenant;

    #[test]
    fn versioning_is_written_back_as_it_was_stated() {
        for stated in [None, Some(false), Some(true)] {
            let mut written = json!({"name": "a"});
            written
                .as_object_mut()
                .unwrap()
                .extend(stated.map(|it| ("versioning".into(), it.into())));
            let bucket = Bucket::deserialize(&written).unwrap();
            assert_eq!((bucket.stated_versioning(), json!(bucket)), (stated, written));
        }
    }

    #[test]
    fn a_rebuilt_record_is_the_tenants_own_and_is_not_changed_by_rebuilding_it() {
        let (config, mut tenant) = (Config::default(), platform_tenant("acme", json!({})));
        let kept = [Kept::new(Part::Storage, "old-acme--a")];
        let rebuilt = StorageModel.record_with(&config, &tenant, &kept, true);
        tenant.annotations.insert(crate::record::annotation(Part::Storage), rebuilt.to_string());
        assert_eq!(StorageModel.record_with(&config, &tenant, &kept, true), rebuilt);
        assert!(StorageModel.admits_record(&config, &tenant).unwrap());
        let record = record(&tenant).unwrap();
        assert_eq!((record.granted().count(), record.versioning("old-acme--a", None)), (0, None));
    }
}
