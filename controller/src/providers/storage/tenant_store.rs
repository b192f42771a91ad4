//! The store, as Tenure uses it for one tenant's buckets.
//!
//! In Ceph RGW those belong to an owner: a user of the tenant's own, whose key only Tenure uses. The
//! tenant's key is another user's, since a bucket's owner can always rewrite its policy.

use std::{collections::BTreeSet, ops::Deref, sync::Arc};

use parking_lot::Mutex;
use tenure_shared::{mark::Mark, plan::Failure, reason::Reason, record::StorageRecord};

use super::{
    calls::{ask, call},
    decision::Found,
    policy,
    rgw::RgwAdmin,
    rgw_user::RgwQuota,
    store::Store,
    user,
};
use tenure_shared::digest::digest;

/// It follows from the slug, as the buckets' names do, so that a later tenant finds what was retained.
pub fn rgw_owner(mark: &Mark) -> String {
    let Mark { installation, slug, .. } = mark;
    format!("tenure-{slug}-{}-owner", digest(&format!("{installation}/{slug}"), 16))
}

pub struct TenantStore {
    store: Store,
    rgw: Option<RgwOwner>,
}

struct RgwOwner {
    admin: Arc<RgwAdmin>,
    uid: String,
    /// A suspended owner reads no bucket, which must not keep the tenant's key from being rotated.
    is_enabled: Result<(), Failure>,
    user: String,
    /// As it was when the store was opened.
    quota: RgwQuota,
    /// The buckets that were found, and that this owner does not hold or cannot read.
    out_of_reach: Mutex<BTreeSet<String>>,
}

impl Deref for TenantStore {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl TenantStore {
    /// With `rgw`, this makes the owner if need be.
    pub async fn open(
        store: &Store,
        rgw: Option<Arc<RgwAdmin>>,
        mark: &Mark,
    ) -> Result<Self, Failure> {
        let Some(admin) = rgw else { return Ok(Self { store: store.clone(), rgw: None }) };
        let uid = rgw_owner(mark);
        let found = admin.user(&uid).await?;
        if found.is_none() {
            admin.create_user(&uid, &mark.to_string(), true).await?;
        }
        let found = found.unwrap_or_default();
        let is_enabled = found.check_enabled();
        let keys = match found.keys.into_iter().next() {
            Some(key) => key.into(),
            None => admin.create_key(&uid, &[]).await?,
        };
        let owner = RgwOwner {
            admin,
            uid,
            is_enabled,
            user: user::name(mark),
            quota: found.user_quota,
            out_of_reach: Mutex::default(),
        };
        Ok(Self { store: store.with_keys(&keys), rgw: Some(owner) })
    }

    pub fn has_rgw_owner(&self) -> bool {
        self.rgw.is_some()
    }

    /// The size limit that the buckets had when the store was opened.
    pub fn max_bytes(&self) -> Option<u64> {
        self.rgw.as_ref()?.quota.max_bytes()
    }

    /// Writes only if the limit is another.
    pub async fn set_max_bytes(&self, bytes: Option<u64>) -> Result<(), Failure> {
        match self.rgw.as_ref().filter(|owner| owner.quota.max_bytes() != bytes) {
            Some(owner) => owner.admin.set_quota(&owner.uid, owner.quota, bytes).await,
            None => Ok(()),
        }
    }

    pub async fn find(&self, bucket: &str, record: &StorageRecord) -> Result<Found, Failure> {
        let Some(owner) = &self.rgw else { return self.store.find(bucket, record).await };
        owner.is_enabled.clone()?;
        let found = self.store.find(bucket, record).await;
        let is_refused = match &found {
            Ok(found) => *found == Found::Forbidden,
            Err(failure) => failure.reason == Reason::ProviderAccessDenied,
        };
        if !is_refused {
            // A policy can let the owner into a bucket that another user holds, and can open again.
            if matches!(found, Ok(Found::Present(_))) && self.holder(bucket).await? != owner.uid {
                owner.out_of_reach.lock().insert(bucket.into());
            }
            return found;
        }
        match owner.admin.find(bucket).await? {
            Found::Forbidden if found.is_err() => Err(out_of_reach(bucket)),
            Found::Present(tags) => {
                owner.out_of_reach.lock().insert(bucket.into());
                Ok(Found::Present(tags))
            }
            other => Ok(other),
        }
    }

    /// Empty if the bucket does not say.
    async fn holder(&self, bucket: &str) -> Result<String, Failure> {
        let request = self.s3.get_bucket_acl().bucket(bucket).send();
        let acl = ask("GetBucketAcl", bucket, &["AccessDenied"], request).await?;
        Ok(acl.ok().and_then(|it| it.owner?.id).unwrap_or_default())
    }

    /// Why a bucket that was found to be forbidden cannot be had, if there is more to say.
    pub fn explain_forbidden(&self, bucket: &str) -> Option<Failure> {
        self.rgw.as_ref().map(|_| out_of_reach(bucket))
    }

    /// Brings a bucket that was found, and that is the tenant's or is adopted, under the owner.
    pub async fn take_over(&self, bucket: &str) -> Result<(), Failure> {
        let Some(owner) = self.rgw.as_ref().filter(|it| it.out_of_reach.lock().contains(bucket))
        else {
            return Ok(());
        };
        owner.admin.link(bucket, &owner.uid).await?;
        // The policy that it has may shut its new owner out of all else.
        self.put_policy(bucket, &policy::for_rgw_bucket(bucket, &owner.uid, None)).await
    }

    /// In RGW, lets the tenant's user into the bucket or shuts it out. Elsewhere, the user's own
    /// policy does that.
    pub async fn admit_tenant(&self, bucket: &str, is_admitted: bool) -> Result<(), Failure> {
        let Some(RgwOwner { uid, user, is_enabled, .. }) = &self.rgw else { return Ok(()) };
        is_enabled.clone()?;
        let wanted = policy::for_rgw_bucket(bucket, uid, is_admitted.then_some(user));
        // Tenure's policy lets the owner in, so a bucket that refuses it has none to undo.
        let expected = ["NoSuchBucketPolicy", "NoSuchBucket", "AccessDenied"];
        let expected = &expected[..if is_admitted { 1 } else { 3 }];
        let request = self.s3.get_bucket_policy().bucket(bucket).send();
        match ask("GetBucketPolicy", bucket, expected, request).await? {
            Ok(found) if policy::is_stored_as(&wanted, found.policy().unwrap_or_default()) => {
                Ok(())
            }
            Ok(_) | Err("NoSuchBucketPolicy") => self.put_policy(bucket, &wanted).await,
            Err(_) => Ok(()),
        }
    }

    async fn put_policy(&self, bucket: &str, document: &serde_json::Value) -> Result<(), Failure> {
        let request = self.s3.put_bucket_policy().bucket(bucket).policy(document.to_string());
        call("PutBucketPolicy", bucket, request.send()).await.map(drop)
    }
}

fn out_of_reach(bucket: &str) -> Failure {
    let message = format!(
        "bucket {bucket} is another RGW user's, and Tenure's user needs the capability \
         buckets=read,write to read its mark or adopt it; add that, or choose another name"
    );
    Failure::needs_admin(Reason::NotOwned, message)
}
