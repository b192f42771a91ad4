//! A tenant's size limit: in Ceph RGW, a quota on the user that owns its buckets.
//!
//! The record tells Tenure's quota from one that an admin has set, which is left alone.

use tenure_shared::{
    amount::Amount, plan::Failure, providers::storage::limits::Size, record::StorageRecord,
};

use super::tenant_store::TenantStore;
use crate::providers::record::Record;

/// Gives the limit that the store then enforces, whoever has set it.
pub async fn ensure(
    store: &TenantStore,
    record: &mut Record<'_, StorageRecord>,
    wanted: Option<&Size>,
) -> Result<Option<Amount>, Failure> {
    if !store.has_rgw_owner() || (wanted.is_none() && record.now.max_size.is_none()) {
        return Ok(store.max_bytes().map(|bytes| Size::from_bytes(bytes).amount));
    }
    let amount = wanted.map(|size| size.amount.clone());
    // On record before it is set and until it is lifted, so that no crash makes it an admin's.
    if amount.is_some() {
        record.now.max_size.clone_from(&amount);
        record.save().await?;
    }
    store.set_max_bytes(wanted.map(|size| size.bytes)).await?;
    record.now.max_size.clone_from(&amount);
    record.save().await.map(|()| amount)
}

/// For buckets that are retained. Their next tenant starts a new record, and sets its own limit.
pub async fn lift(store: &TenantStore, record: &StorageRecord) -> Result<(), Failure> {
    match record.max_size {
        Some(_) => store.set_max_bytes(None).await,
        None => Ok(()),
    }
}
