//! The size of a tenant's buckets, at a cost that does not grow with what they hold.

use aws_sdk_s3::types::EncodingType;
use serde::Deserialize;
use tenure_shared::{plan::Failure, record::StorageRecord, tenant::Tenant};

use super::{
    Storage,
    calls::call,
    decision::{self, Found},
    interceptors::LegalXml,
    rgw_user::RgwKey,
    store::Store,
    tenant_store::rgw_owner,
};
use crate::providers::{meter::Measurable, ownership::PartOwner};

/// One page. The size of a bucket with more versions and delete markers than this is unknown.
const MAX_LISTED: i32 = 1000;

#[derive(Deserialize)]
struct OwnerUsage {
    keys: Vec<RgwKey>,
    stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    /// With each object rounded up to 4 KiB, which is what RGW holds against a quota.
    size_actual: i64,
}

impl Measurable for Storage {
    async fn size(&self, tenant: &Tenant, owner: &PartOwner) -> Result<Option<i64>, Failure> {
        let Ok(Some(record)) = tenant.record::<StorageRecord>(owner.part) else { return Ok(None) };
        let store = self.store()?;
        if !self.has_rgw_owner(&record) {
            return store.listed_size(&store.own_buckets(&record, owner).await?).await;
        }
        // Not through `TenantStore::open`, which would make an owner that a purge has just removed.
        let found = self.rgw()?.user_with_stats(&rgw_owner(&owner.mark)).await?;
        let Some(OwnerUsage { keys, stats }) = found else { return Ok(None) };
        let Some(key) = keys.into_iter().next() else { return Ok(None) };
        let store = store.with_keys(&key.into());
        let (own, mut held) =
            (store.own_buckets(&record, owner).await?, store.bucket_names().await?);
        held.retain(|name| own.contains(name) || !record.creating.contains(name));
        // The owner also holds what an earlier tenant of this slug has retained.
        let is_all_its_own = held.len() == own.len() && held.iter().all(|it| own.contains(it));
        match is_all_its_own && !own.is_empty() {
            true => Ok(Some(stats.size_actual)),
            false => store.listed_size(&own).await,
        }
    }
}

impl Store {
    async fn own_buckets(
        &self,
        record: &StorageRecord,
        owner: &PartOwner,
    ) -> Result<Vec<String>, Failure> {
        let mut own = Vec::new();
        for bucket in &record.buckets {
            if let Found::Present(tags) = self.find(bucket, record).await?
                && owner.owns_recorded(decision::mark(&tags))
            {
                own.push(bucket.clone());
            }
        }
        Ok(own)
    }

    /// With no bucket, all that the record names is lost, and that is not the same as empty.
    async fn listed_size(&self, buckets: &[String]) -> Result<Option<i64>, Failure> {
        let mut total = 0i64;
        for bucket in buckets {
            let request = self.s3.list_object_versions().encoding_type(EncodingType::Url);
            let request = request.bucket(bucket).max_keys(MAX_LISTED).customize();
            let page =
                call("ListObjectVersions", bucket, request.interceptor(LegalXml).send()).await?;
            if page.is_truncated == Some(true) {
                return Ok(None);
            }
            let sizes = page.versions().iter().filter_map(|version| version.size);
            total = sizes.fold(total, i64::saturating_add);
        }
        Ok((!buckets.is_empty()).then_some(total))
    }
}
