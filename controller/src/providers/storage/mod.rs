//! A tenant's S3 buckets, and keys that reach those alone.
//!
//! A bucket that is somebody else's, or lost, is reported and left out of the keys' reach; the
//! tenant's other buckets go on working. One that cannot be read stays as it is.

mod buckets;
mod decision;
mod iam;
mod keys;
mod listing;
mod object_key;
mod policy;
mod purge;
mod setup;
mod store;
mod survey;
mod teardown;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use tenure_shared::{
    api::Kept,
    config::{StorageConfig, StorageCredentials},
    mark::Mark,
    plan::Failure,
    record::{self, StorageRecord},
};

use self::store::{KEY_ID, SECRET_KEY, Store};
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
    secret: Mounted<Store>,
    /// How much of each bucket that is being purged has gone, for status alone.
    purged: Mutex<BTreeMap<String, usize>>,
}

impl Storage {
    pub fn new(config: StorageConfig, secret_dir: PathBuf) -> Self {
        let secret = Mounted::new(secret_dir, &[KEY_ID, SECRET_KEY]);
        Self { config, secret, purged: Mutex::default() }
    }

    fn store(&self) -> Result<Arc<Store>, Failure> {
        self.secret.client(|credentials| Store::new(&self.config, credentials))
    }

    fn uses_iam(&self) -> bool {
        self.config.credentials == StorageCredentials::Iam
    }

    /// Fails if the record is another tenant's. Where a name leaves that open, the mark decides.
    async fn check_record(
        &self,
        store: &Store,
        job: &Job,
        record: &StorageRecord,
    ) -> Result<(), Failure> {
        record::check_own(&job.tenant, job.part)?;
        let (prefix, slug) = (&self.config.bucket_prefix, &job.tenant.slug);
        for bucket in record.doubtful(prefix, slug).collect::<Vec<_>>() {
            match store.find(bucket, record).await {
                Ok(found) => decision::check_slug(slug, bucket, &found)?,
                // Whatever would touch this bucket reads it again, and the keys must not wait.
                Err(_) => break,
            }
        }
        Ok(())
    }
}

impl Provider for Storage {
    async fn ensure(&self, job: &Job) -> Result<Progress<Ensured>, Failure> {
        Ok(Progress::Done(match job.plan.resources.is_empty() {
            true => self.close(job).await?,
            false => self.provide(job).await?,
        }))
    }

    async fn purge(&self, job: &Job, removal: &Removal<'_>) -> Result<Progress<()>, Failure> {
        self.purge_buckets(job, removal).await
    }

    async fn retain(&self, job: &Job) -> Result<Progress<Vec<Kept>>, Failure> {
        self.retain_buckets(job).await.map(Progress::Done)
    }

    async fn survey(&self, is_known: &IsKnown<'_>) -> Result<Vec<(Mark, Kept)>, Failure> {
        self.store()?.survey(&self.config.bucket_prefix, is_known).await
    }
}
