//! A tenant's S3 buckets, and keys that reach those alone.
//!
//! A bucket that is a stranger's, or lost, is reported and left out of the keys' reach; the
//! tenant's other buckets go on working.

mod buckets;
mod iam;
mod keys;
mod plan;
mod policy;
mod purge;
mod store;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tenure_shared::{
    api::{Services, StorageService},
    config::{StorageConfig, StorageCredentials},
    names,
    plan::reasons,
    record::StorageRecord,
};

use self::{
    iam::User,
    keys::Issuer,
    plan::{Action, Tags},
    purge::Purge,
    store::{KEY_ID, SECRET_KEY, Store, or_endpoint},
};
use crate::{
    provisioning::{Record, claim::Claim, mounted::Mounted, secret::TenantSecret},
    step::{Failure, Job, Progress, Provided, Step},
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

    /// Each bucket of the spec, by its full name, and whether it is versioned.
    fn wanted(&self, job: &Job, record: &StorageRecord) -> BTreeMap<String, bool> {
        let name = |short| record.full_name(&self.config.bucket_prefix, &job.tenant.slug, short);
        job.spec.buckets().iter().map(|bucket| (name(&bucket.name), bucket.versioning)).collect()
    }

    fn uses_iam(&self) -> bool {
        self.config.credentials == StorageCredentials::Iam
    }

    /// Gives the buckets of the spec that are now the tenant's, and why any other is not.
    async fn ensure_buckets(
        &self,
        store: &Store,
        job: &Job,
        record: &mut Record<'_, StorageRecord>,
    ) -> Result<(Vec<String>, Vec<Failure>), Failure> {
        let (claim, mut actions, mut problems) = (Claim::of(job), Vec::new(), Vec::new());
        let tried_before = record.now.creating.clone();
        for bucket in self.wanted(job, &record.now).into_keys() {
            let found = store.find(&bucket, &record.now).await?;
            let decided = plan::decide(&claim, &record.now, &bucket, found);
            let StorageRecord { buckets, creating, .. } = &mut record.now;
            match decided {
                Ok(Action::Create) => {
                    set(buckets, &bucket, false);
                    set(creating, &bucket, true);
                    actions.push((bucket, Action::Create));
                }
                Ok(action) => actions.push((bucket, action)),
                Err(problem) => {
                    set(creating, &bucket, false);
                    problems.push(problem);
                }
            }
        }
        record.save().await?;

        let mut ours = Vec::new();
        for (bucket, action) in actions {
            // Whatever is wrong with one bucket, the keys of the others must be kept up.
            match self.carry_out(store, job, &bucket, action).await {
                Ok(true) => {
                    set(&mut record.now.creating, &bucket, false);
                    set(&mut record.now.buckets, &bucket, true);
                    ours.push(bucket);
                }
                // An earlier request, whose answer we did not wait for, may have just finished.
                Ok(false) if tried_before.contains(&bucket) => {
                    let message = format!("bucket {bucket} is still being created");
                    problems.push(Failure::transient(reasons::PROVIDER_ERROR, message));
                }
                Ok(false) => {
                    set(&mut record.now.creating, &bucket, false);
                    record.save().await?;
                    problems.push(plan::taken(&bucket));
                }
                Err(problem) => problems.push(problem),
            }
        }
        Ok((ours, problems))
    }

    /// False if the bucket was to be created, and exists.
    async fn carry_out(
        &self,
        store: &Store,
        job: &Job,
        bucket: &str,
        action: Action,
    ) -> Result<bool, Failure> {
        let tags = match action {
            Action::Keep => return Ok(true),
            Action::Mark(tags) => tags,
            Action::Create if store.create(bucket, &self.config).await? => Tags::new(),
            Action::Create => return Ok(false),
        };
        store.mark(bucket, tags, &job.mark).await.map(|()| true)
    }

    /// Makes `tenure-storage` reach `buckets` and nothing else. Gives the time until renewal.
    async fn ensure_keys(
        &self,
        store: &Store,
        job: &Job,
        record: &mut Record<'_, StorageRecord>,
        buckets: &[String],
    ) -> Result<Option<Duration>, Failure> {
        let user = User::of(store, &job.mark, self.config.iam_policy);
        let needs_user = self.uses_iam() && !buckets.is_empty();
        if record.now.iam_user && !needs_user {
            user.delete().await?;
            record.now.iam_policy = None;
        }
        record.now.iam_user = needs_user;
        record.save().await?;
        if buckets.is_empty() {
            return TenantSecret::withdraw(job, names::STORAGE_SECRET).await.map(|()| None);
        }
        if needs_user {
            let settled = record.now.iam_policy.as_deref();
            record.now.iam_policy = user.grant(&policy::for_buckets(buckets), settled).await?;
            record.save().await?;
        }
        let secret = TenantSecret::claim(job, names::STORAGE_SECRET).await?;
        let issuer = Issuer { store, config: &self.config, secret, buckets };
        match self.config.credentials {
            StorageCredentials::Iam => issuer.user_key(&user).await.map(|()| None),
            StorageCredentials::Sts => issuer.session(&job.tenant.slug).await.map(Some),
            StorageCredentials::None => issuer.without_keys().await.map(|()| None),
        }
    }

    /// Takes the tenant's keys away, and gives every bucket that is the tenant's.
    async fn withdraw(&self, store: &Store, job: &Job) -> Result<Vec<(String, Tags)>, Failure> {
        let record: StorageRecord = job.record()?.unwrap_or_default();
        if self.uses_iam() || record.iam_user {
            User::of(store, &job.mark, self.config.iam_policy).delete().await?;
        }
        TenantSecret::withdraw(job, names::STORAGE_SECRET).await?;
        let mut known: BTreeSet<_> = self.wanted(job, &record).into_keys().collect();
        known.extend(record.names().cloned());
        let mut ours = Vec::new();
        for bucket in known {
            let tags = store.find(&bucket, &record).await?.owned(&Claim::of(job));
            ours.extend(tags.map(|tags| (bucket, tags)));
        }
        Ok(ours)
    }
}

impl Step for Storage {
    async fn ensure(&self, job: &Job) -> Result<Progress<Provided>, Failure> {
        let (store, mut record) = (self.store()?, Record::read(job)?);
        let (buckets, problems) = self.ensure_buckets(&store, job, &mut record).await?;
        let renew_in = self.ensure_keys(&store, job, &mut record, &buckets).await?;
        for (bucket, versioning) in self.wanted(job, &record.now) {
            if buckets.contains(&bucket) {
                store.set_versioning(&bucket, versioning).await?;
            }
        }
        if let Some(first) = problems.first() {
            let messages: Vec<_> = problems.iter().map(|problem| &*problem.message).collect();
            return Err(Failure { message: messages.join(". Also, "), ..first.clone() });
        }
        let storage = (!buckets.is_empty()).then(|| StorageService {
            endpoint: or_endpoint(&self.config.tenant_endpoint, &self.config).into(),
            region: self.config.region.clone(),
            buckets,
            secret_name: names::STORAGE_SECRET.into(),
        });
        let services = Services { storage, ..Services::default() };
        Ok(Progress::Done(Provided { services, renew_in }))
    }

    async fn remove(&self, job: &Job) -> Result<Progress<()>, Failure> {
        let store = self.store()?;
        for (bucket, _) in self.withdraw(&store, job).await? {
            let purge = store.purge(&bucket).await?;
            let mut purged = self.purged.lock();
            let so_far = purged.remove(&bucket).unwrap_or_default();
            if let Purge::Deleted(count) = purge {
                let count = so_far + count;
                let message = format!("emptying bucket {bucket}: {count} objects deleted so far");
                purged.insert(bucket, count);
                // One page a turn, so that a large bucket holds up no other tenant.
                return Ok(Progress::Waiting { reason: "Purging", message, retry: Duration::ZERO });
            }
        }
        Ok(Progress::Done(()))
    }

    async fn retain(&self, job: &Job) -> Result<Progress<()>, Failure> {
        let store = self.store()?;
        for (bucket, tags) in self.withdraw(&store, job).await? {
            store.mark(&bucket, tags, &job.mark.as_retained()).await?;
            self.purged.lock().remove(&bucket);
        }
        Ok(Progress::Done(()))
    }
}

/// Puts `name` in or out of a sorted list.
fn set(list: &mut Vec<String>, name: &str, listed: bool) {
    list.retain(|other| other != name);
    list.extend(listed.then(|| name.into()));
    list.sort();
}
