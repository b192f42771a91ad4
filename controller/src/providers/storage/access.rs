//! Giving a tenant keys that reach its buckets, and taking them away.

use std::time::Duration;

use tenure_shared::{
    config::StorageCredentials, names, plan::Failure, reason::Reason, record::StorageRecord,
};

use super::{
    Storage,
    iam::IamUser,
    isolation,
    keys::Issuer,
    settling,
    tenant_store::TenantStore,
    user::{self, User},
};
use crate::providers::{job::Job, ownership::PartOwner, record::Record, secret::TenantSecret};

impl Storage {
    /// Makes `tenure-storage` reach `buckets` and nothing else, of which `ours` have just been seen
    /// to be the tenant's. Gives the time until renewal.
    pub(super) async fn ensure_keys(
        &self,
        store: &TenantStore,
        job: &Job,
        record: &mut Record<'_, StorageRecord>,
        ours: &[String],
        buckets: &[String],
    ) -> Result<Option<Duration>, Failure> {
        let kind = Some(self.config.credentials).filter(|_| !buckets.is_empty());
        let name = user::name(&job.mark);
        if record.now.iam_user && kind != Some(StorageCredentials::Iam) {
            self.delete_iam_user(job, &record.now).await?;
            record.now.forget_iam_user();
        }
        if record.now.rgw_user && kind != Some(StorageCredentials::Rgw) {
            self.rgw()?.delete_user(&name).await?;
        }
        record.now.rgw_user = kind == Some(StorageCredentials::Rgw);
        record.now.withdrawn.retain(|bucket| !buckets.contains(bucket));
        let iam = IamUser::new(store, &self.config, name.clone());
        if kind == Some(StorageCredentials::Iam) {
            iam.prepare(buckets, &mut record.now).await?;
        }
        record.save().await?;

        let (admin, mut admitted) = (self.rgw_if(record.now.rgw_user)?, Ok(()));
        let user = match (kind, &admin) {
            (None, _) => {
                return TenantSecret::withdraw(job, names::STORAGE_SECRET).await.map(|()| None);
            }
            (Some(StorageCredentials::Iam), _) => {
                if iam.grant(buckets, &mut record.now).await? {
                    self.settling.begin(&name, settling::KEY);
                }
                record.save().await?;
                Some(User::Iam(iam))
            }
            (_, Some(admin)) => {
                // One bucket's policy must hold up neither another's nor a rotation.
                for bucket in &record.now.buckets {
                    if ours.contains(bucket) || !buckets.contains(bucket) {
                        admitted =
                            admitted.and(store.admit_tenant(bucket, ours.contains(bucket)).await);
                    }
                }
                match admin.user(&name).await? {
                    Some(user) => admitted = user.check_unchanged().and(admitted),
                    None => {
                        // A user of this name may have had other buckets, whose policies still name it.
                        admitted.clone()?;
                        admin.create_user(&name, &job.mark.to_string(), false).await?;
                    }
                }
                Some(User::Rgw { admin, uid: name })
            }
            _ => None,
        };
        let is_rotation = record.now.revision != job.plan.credentials_revision;
        let issued = self.issue(store, job, user.as_ref(), is_rotation, ours, buckets).await;
        admitted.and(issued)
    }

    async fn issue(
        &self,
        store: &TenantStore,
        job: &Job,
        user: Option<&User<'_>>,
        is_rotation: bool,
        ours: &[String],
        buckets: &[String],
    ) -> Result<Option<Duration>, Failure> {
        let secret = TenantSecret::claim(job, names::STORAGE_SECRET).await;
        if let Some(user) = user.filter(|_| secret.is_err() && is_rotation) {
            // The new key has nowhere to go, which is no reason for the old one to go on working.
            user.delete_all_keys().await?;
        }
        let issuer = Issuer {
            store,
            config: &self.config,
            secret: secret?,
            buckets,
            trial_bucket: ours.first().map(String::as_str),
            settling: &self.settling,
            permit: isolation::permit(&self.config, &self.isolation.lock()),
        };
        match (user, self.config.credentials) {
            (Some(user), _) => issuer.user_key(user).await.map(|()| None),
            (None, StorageCredentials::Sts) => issuer.session(&job.tenant.slug).await.map(Some),
            (None, _) => issuer.without_keys().await.map(|()| None),
        }
    }

    /// Ends the keys that `record` knows of, and deletes the Secret. Neither waits for the other.
    /// If the record `may_be_incomplete`, the kind of user that the install makes is looked for too.
    pub(super) async fn withdraw(
        &self,
        job: &Job,
        record: &StorageRecord,
        may_be_incomplete: bool,
    ) -> Result<(), Failure> {
        let may_have = |kind| may_be_incomplete && self.config.credentials == kind;
        let (name, mut keys) = (user::name(&job.mark), Ok(()));
        self.settling.end(&name);
        if record.rgw_user || may_have(StorageCredentials::Rgw) {
            keys = async { self.rgw()?.delete_user(&name).await }.await;
        }
        if record.iam_user || may_have(StorageCredentials::Iam) {
            keys = keys.and(self.delete_iam_user(job, record).await);
        }
        keys.and(TenantSecret::withdraw(job, names::STORAGE_SECRET).await)
    }

    async fn delete_iam_user(&self, job: &Job, record: &StorageRecord) -> Result<(), Failure> {
        let store = self.store()?;
        match IamUser::new(&store, &self.config, user::name(&job.mark)).delete(record).await {
            // No user was ever made, and none could have been.
            Err(failure) if failure.reason == Reason::StoreUnsupported && !record.iam_user => {
                Ok(())
            }
            deleted => deleted.or_else(|failure| unless_accepted(job, failure)),
        }
    }
}

/// Lets an admin go past something that no retry will reach. Any other failure stands.
pub fn unless_accepted(job: &Job, failure: Failure) -> Result<(), Failure> {
    let owner = PartOwner::of(job);
    if ![Reason::OwnershipLost, Reason::StoreUnsupported].contains(&failure.reason) {
        return Err(failure);
    }
    let message = format!("{failure}, or leave it as it is with: {}", owner.consent());
    owner.accepts_loss.then_some(()).ok_or(Failure { message, ..failure })
}
