//! How much a tenant may store, and in how many buckets.

use super::{StorageCredentials, StorageRecord};
use crate::{
    amount::{Amount, AmountError},
    api::StorageLimits,
    config::Config,
    providers::Resource,
};

/// RGW counts each object in whole blocks of this many bytes.
pub const BLOCK: u64 = 4096;
/// RGW's own sums overflow near the end of a signed 64-bit number.
const LARGEST: u64 = 7 << 60;

/// A size limit that a store can be given.
#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    pub bytes: u64,
    /// As its author wrote it, unless that has a fraction of a byte.
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SizeError {
    #[error(transparent)]
    Amount(#[from] AmountError),
    /// Whoever writes `500m` means megabytes.
    #[error("counts fractions of a byte")]
    Fractional,
}

impl Size {
    /// Rounds down, so that `1.1Gi` never allows more than it says.
    pub fn parse(amount: &Amount) -> Result<Self, SizeError> {
        let millis = amount.millis()?;
        if amount.as_str().ends_with(['m', 'u', 'n']) || (1..1000).contains(&millis) {
            return Err(SizeError::Fractional);
        }
        let bytes = u64::try_from(millis / 1000).ok().filter(|bytes| *bytes <= LARGEST);
        let bytes = bytes.ok_or(AmountError::TooLarge)?;
        Ok(match millis.is_multiple_of(1000) {
            true => Self { bytes, amount: amount.clone() },
            false => Self::from_bytes(bytes),
        })
    }

    pub fn from_bytes(bytes: u64) -> Self {
        Self { bytes, amount: crate::team::amounts::spell("storage", u128::from(bytes) * 1000) }
    }

    /// The smallest of those that are sizes. The rules report the others.
    pub fn least<'a>(amounts: impl IntoIterator<Item = Option<&'a Amount>>) -> Option<Self> {
        let sizes = amounts.into_iter().flatten().filter_map(|it| Self::parse(it).ok());
        sizes.min_by_key(|size| size.bytes)
    }
}

impl StorageLimits {
    /// The limit of a tenant that states `stated`.
    pub fn size(&self, stated: Option<&Amount>) -> Option<Size> {
        Size::least([stated.or(self.max_size.as_ref()), self.max_size_ceiling.as_ref()])
    }

    pub fn bucket_count(&self) -> usize {
        self.max_buckets.map_or(usize::MAX, |most| usize::try_from(most).unwrap_or(0))
    }

    /// Leaves all of `wanted` that exist, however many, and then others for as long as there is room.
    pub fn admit_buckets(&self, record: &StorageRecord, wanted: &mut Vec<Resource>) {
        let exists = |bucket: &Resource| record.names().any(|name| *name == bucket.name);
        let mut room =
            self.bucket_count().saturating_sub(wanted.iter().filter(|it| exists(it)).count());
        wanted.retain(|bucket| {
            exists(bucket) || room.checked_sub(1).inspect(|left| room = *left).is_some()
        });
    }
}

/// Whether the install's store has a quota over all of a tenant's buckets.
pub fn enforces_size(config: &Config) -> bool {
    config.storage.as_ref().is_some_and(|it| it.credentials == StorageCredentials::Rgw)
}

/// [`enforces_size`] for one tenant. Buckets stay with their RGW owner if the install leaves `rgw`.
pub fn enforces_size_for(config: &Config, record: &StorageRecord) -> bool {
    enforces_size(config) || record.rgw_owner
}

/// Why a size limit does nothing here, as the end of a sentence.
pub const UNENFORCEABLE: &str =
    "cannot be enforced by this install's store; only Ceph RGW with storage.credentials rgw can";
