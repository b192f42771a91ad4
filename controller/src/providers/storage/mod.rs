//! A tenant's S3 buckets, and keys that reach those alone.
//!
//! A bucket that is somebody else's, or lost, is reported and left out of the keys' reach; the
//! tenant's other buckets go on working. One that cannot be read stays as it is.

mod buckets;
mod decision;
mod iam;
mod keys;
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
    plan::Failure,
    providers::{Resource, Settings},
    reason::Reason,
    record::StorageRecord,
};

use self::{
    decision::{BucketAction, Tags},
    iam::User,
    keys::Issuer,
    purge::Purge,
    store::{KEY_ID, SECRET_KEY, Store, or_endpoint},
};
use crate::providers::{
    job::Job,
    mounted::Mounted,
    ownership::PartOwner,
    provider::{Ensured, IsKnown, Progress, Provider},
    record::Record,
    secret::TenantSecret,
};
use crate::runtime::removal::Removal;
use tenure_shared::{api::Kept, mark::Mark};

pub struct Storage {
    config: StorageConfig,
    secret: Mounted<Store>,
    /// How much of each bucket that is being purged has gone, for status alone.
    purged: Mutex<BTreeMap<String, usize>>,
}

/// How the plan's buckets were found.
#[derive(Default)]
struct Buckets {
    /// Seen to be the tenant's.
    ours: Vec<String>,
    /// The keys reach these, and whether they still should could not be told.
    unknown: Vec<String>,
    problems: Vec<Failure>,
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

    async fn ensure_buckets(
        &self,
        store: &Store,
        job: &Job,
        record: &mut Record<'_, StorageRecord>,
    ) -> Result<Buckets, Failure> {
        let (owner, mut actions) = (PartOwner::of(job), Vec::new());
        let Buckets { mut ours, mut unknown, mut problems } = Buckets::default();
        let tried_before = record.now.creating.clone();
        for bucket in job.plan.resources.iter().map(|bucket| bucket.name.clone()) {
            let found = match is_unavailable(&problems) {
                true => None,
                false => {
                    store.find(&bucket, &record.now).await.map_err(|it| problems.push(it)).ok()
                }
            };
            let Some(found) = found else {
                unknown.extend(record.now.granted().find(|granted| **granted == bucket).cloned());
                continue;
            };
            let decided = decision::decide(&owner, &record.now, &bucket, found);
            let StorageRecord { buckets, creating, .. } = &mut record.now;
            match decided {
                Ok(BucketAction::Create) => {
                    set(buckets, &bucket, false);
                    set(creating, &bucket, true);
                    actions.push((bucket, BucketAction::Create));
                }
                Ok(action) => actions.push((bucket, action)),
                Err(problem) => {
                    set(creating, &bucket, false);
                    problems.push(problem);
                }
            }
        }
        record.save().await?;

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
                    problems.push(Failure::transient(Reason::ProviderError, message));
                }
                Ok(false) => {
                    set(&mut record.now.creating, &bucket, false);
                    record.save().await?;
                    problems.push(decision::taken(&bucket));
                }
                Err(problem) => problems.push(problem),
            }
        }
        Ok(Buckets { ours, unknown, problems })
    }

    /// False if the bucket was to be created, and exists.
    async fn carry_out(
        &self,
        store: &Store,
        job: &Job,
        bucket: &str,
        action: BucketAction,
    ) -> Result<bool, Failure> {
        let tags = match action {
            BucketAction::Keep => return Ok(true),
            BucketAction::Mark(tags) => tags,
            BucketAction::Create if store.create(bucket, &self.config).await? => Tags::new(),
            BucketAction::Create => return Ok(false),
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
        trial_bucket: Option<&str>,
    ) -> Result<Option<Duration>, Failure> {
        let user = User::of(store, &job.mark, self.config.iam_policy);
        let needs_user = self.uses_iam() && !buckets.is_empty();
        if record.now.iam_user && !needs_user {
            user.delete().await?;
            record.now.iam_policy = None;
        }
        record.now.iam_user = needs_user;
        record.now.withdrawn.retain(|bucket| !buckets.contains(bucket));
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
        let issuer = Issuer { store, config: &self.config, secret, buckets, trial_bucket };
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
        let mut known: BTreeSet<_> =
            job.plan.resources.iter().map(|bucket| bucket.name.clone()).collect();
        known.extend(record.names().cloned());
        let mut ours = Vec::new();
        for bucket in known {
            let tags = store.find(&bucket, &record).await?.owned(&PartOwner::of(job));
            ours.extend(tags.map(|tags| (bucket, tags)));
        }
        Ok(ours)
    }
}

impl Provider for Storage {
    async fn ensure(&self, job: &Job) -> Result<Progress<Ensured>, Failure> {
        let (store, mut record) = (self.store()?, Record::read(job)?);
        let Buckets { ours, unknown, mut problems } =
            self.ensure_buckets(&store, job, &mut record).await?;
        let (buckets, trial) = ([&ours[..], &unknown].concat(), ours.first().map(String::as_str));
        let renew_in = self.ensure_keys(&store, job, &mut record, &buckets, trial).await?;
        record.now.settle(&buckets, job.plan.credentials_revision);
        record.save().await?;
        for Resource { name, settings } in
            job.plan.resources.iter().filter(|it| ours.contains(&it.name))
        {
            let versioning = *settings == Settings::Bucket { versioning: true };
            if !is_unavailable(&problems) {
                problems.extend(store.set_versioning(name, versioning).await.err());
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
        Ok(Progress::Done(Ensured { services, renew_in }))
    }

    async fn purge(&self, job: &Job, _removal: &Removal<'_>) -> Result<Progress<()>, Failure> {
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
                return Ok(Progress::Waiting {
                    reason: Reason::Purging,
                    message,
                    retry: Duration::ZERO,
                });
            }
        }
        Ok(Progress::Done(()))
    }

    async fn retain(&self, job: &Job) -> Result<Progress<Vec<Kept>>, Failure> {
        let store = self.store()?;
        for (bucket, tags) in self.withdraw(&store, job).await? {
            store.mark(&bucket, tags, &job.mark.as_retained()).await?;
            self.purged.lock().remove(&bucket);
        }
        Ok(Progress::Done(job.tenant.holdings(job.part)))
    }

    async fn survey(&self, _: &IsKnown<'_>) -> Result<Vec<(Mark, Kept)>, Failure> {
        Ok(Vec::new())
    }
}

/// A store that gives no answer would cost a timeout for each further bucket.
fn is_unavailable(problems: &[Failure]) -> bool {
    problems.iter().any(|problem| problem.reason == Reason::ProviderUnavailable)
}

/// Puts `name` in or out of a sorted list.
fn set(list: &mut Vec<String>, name: &str, listed: bool) {
    list.retain(|other| other != name);
    list.extend(listed.then(|| name.into()));
    list.sort();
}
