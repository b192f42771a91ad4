//! A tenant's S3 buckets, and keys that reach those alone.
//!
//! A bucket that is somebody else's, or lost, is reported and left out of the keys' reach; the
//! tenant's other buckets go on working. One that cannot be read stays as it is.

mod access;
mod buckets;
mod calls;
mod contents;
mod decision;
mod iam;
mod interceptors;
mod isolation;
mod keys;
mod listing;
mod object_key;
mod policy;
mod purge;
mod rgw;
mod rgw_user;
mod settling;
mod setup;
mod size_limit;
mod store;
mod survey;
mod teardown;
mod tenant_store;
mod usage;
mod user;

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use tenure_shared::{
    api::Kept,
    config::{StorageConfig, StorageCredentials},
    mark::Mark,
    plan::Failure,
    providers::storage::isolation::IsolationResult,
    reason::Reason,
    record::{self, StorageRecord},
};

use self::{
    decision::Found,
    rgw::RgwAdmin,
    settling::Settling,
    store::{KEY_ID, SECRET_KEY, Store},
    tenant_store::TenantStore,
};
use crate::{
    providers::{
        job::Job,
        mounted::Mounted,
        provider::{Ensured, IsKnown, Progress, Provider},
    },
    runtime::removal::Removal,
};

pub struct Storage {
    config: StorageConfig,
    store: Mounted<Store>,
    rgw: Mounted<RgwAdmin>,
    settling: Settling,
    isolation: Mutex<IsolationResult>,
    /// By the UID of a tenant between two pages of its purge: the bucket, and how much of it has gone.
    purging: Mutex<HashMap<String, (String, usize)>>,
}

impl Storage {
    pub fn new(config: StorageConfig, secret_dir: PathBuf) -> Self {
        Self {
            config,
            store: Mounted::new(secret_dir.clone(), &[KEY_ID, SECRET_KEY]),
            rgw: Mounted::new(secret_dir, &[KEY_ID, SECRET_KEY]),
            settling: Settling::default(),
            isolation: Mutex::default(),
            purging: Mutex::default(),
        }
    }

    fn store(&self) -> Result<Arc<Store>, Failure> {
        self.store.client(|credentials| Store::new(&self.config, credentials))
    }

    fn rgw(&self) -> Result<Arc<RgwAdmin>, Failure> {
        self.rgw.client(|credentials| RgwAdmin::new(&self.config, credentials))
    }

    fn rgw_if(&self, is_used: bool) -> Result<Option<Arc<RgwAdmin>>, Failure> {
        is_used.then(|| self.rgw()).transpose()
    }

    /// Buckets stay with their owner even if the install stops using `rgw`.
    fn has_rgw_owner(&self, record: &StorageRecord) -> bool {
        self.config.credentials == StorageCredentials::Rgw || record.rgw_owner
    }

    /// Fails if the record is another tenant's. Where a name leaves that open, the mark decides.
    async fn open_store(&self, job: &Job, record: &StorageRecord) -> Result<TenantStore, Failure> {
        record::check_own(&job.tenant, job.part)?;
        let has_buckets = !job.plan.resources.is_empty() || record.names().next().is_some();
        let rgw = self.rgw_if(has_buckets && self.has_rgw_owner(record))?;
        let store = TenantStore::open(&*self.store()?, rgw, &job.mark).await?;
        let (prefix, slug) = (&self.config.bucket_prefix, &job.tenant.slug);
        for bucket in record.doubtful(prefix, slug).collect::<Vec<_>>() {
            match store.find(bucket, record).await {
                Ok(found) => decision::check_slug(slug, bucket, &found)?,
                // Whatever would touch this bucket reads it again, and the keys must not wait.
                Err(_) => break,
            }
        }
        Ok(store)
    }

    /// Does not believe, just after it has made or marked a bucket, that the store lacks that.
    async fn find_settled(
        &self,
        store: &TenantStore,
        job: &Job,
        bucket: &str,
        record: &StorageRecord,
    ) -> Result<Found, Failure> {
        let found = store.find(bucket, record).await?;
        let is_expected = found == Found::Unfinished || found.mark().as_ref() == Some(&job.mark);
        if !is_expected && self.settling.covers(&settling::bucket(job, bucket)) {
            let message =
                format!("the object store does not yet show bucket {bucket} with its mark");
            return Err(settling::waiting(message));
        }
        Ok(found)
    }
}

impl Provider for Storage {
    async fn ensure(&self, job: &Job) -> Result<Progress<Ensured>, Failure> {
        let ensured = match job.plan.resources.is_empty() {
            true => self.close(job).await,
            false => self.provide(job).await,
        };
        or_wait(ensured.map(Progress::Done), Reason::Provisioning)
    }

    async fn purge(&self, job: &Job, removal: &Removal<'_>) -> Result<Progress<()>, Failure> {
        or_wait(self.purge_buckets(job, removal).await, Reason::RemovingStorage)
    }

    async fn retain(&self, job: &Job) -> Result<Progress<Vec<Kept>>, Failure> {
        or_wait(self.retain_buckets(job).await.map(Progress::Done), Reason::RetainingStorage)
    }

    async fn survey(&self, is_known: &IsKnown<'_>) -> Result<Vec<(Mark, Kept)>, Failure> {
        let rgw = self.rgw_if(self.config.credentials == StorageCredentials::Rgw)?;
        self.store()?.survey(rgw.as_deref(), &self.config.bucket_prefix, is_known).await
    }
}

fn or_wait<T>(run: Result<Progress<T>, Failure>, reason: Reason) -> Result<Progress<T>, Failure> {
    run.or_else(|failure| match settling::is_waiting(&failure) {
        true => Ok(Progress::Waiting { reason, message: failure.message, retry: settling::RETRY }),
        false => Err(failure),
    })
}
