//! Making the plan's buckets exist, and the tenant's keys reach those alone.

use jiff::Timestamp;
use tenure_shared::{
    api::{Services, StorageService},
    config::StorageCredentials,
    names,
    plan::Failure,
    providers::{Resource, Settings, storage::prefix_of},
    reason::Reason,
    record::{self, StorageRecord},
};

use super::{
    Storage,
    decision::{self, BucketAction, Found, Tags},
    settling, size_limit,
    store::or_endpoint,
    tenant_store::TenantStore,
};
use crate::providers::{job::Job, ownership::PartOwner, provider::Ensured, record::Record};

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
    /// For a plan with buckets.
    pub(super) async fn provide(&self, job: &Job) -> Result<Ensured, Failure> {
        let (store, mut record) = self.open(job).await?;
        let Buckets { ours, unknown, mut problems } =
            self.ensure_buckets(&store, job, &mut record).await?;
        let buckets = [&ours[..], &unknown].concat();
        // Before any key can write. A failure here must not hold up a rotation.
        let mut max_size = None;
        if !is_unavailable(&problems) {
            let limited = size_limit::ensure(&store, &mut record, job.plan.max_size.as_ref()).await;
            max_size = limited.map_err(|problem| problems.push(problem)).unwrap_or_default();
        }
        let keys = self.ensure_keys(&store, job, &mut record, &ours, &buckets).await;
        if keys.is_ok() {
            record.now.settle(&buckets, job.plan.credentials_revision);
        }
        record.save().await?;
        let renew_in = keys.map_err(|problem| problems.insert(0, problem)).unwrap_or_default();
        for bucket in job.plan.resources.iter().filter(|it| ours.contains(&it.name)) {
            if !is_unavailable(&problems) {
                let problem = self.configure(&store, &record.now, bucket).await.err();
                problems.extend(problem.map(|it| self.excuse(job, &bucket.name, it)));
            }
        }
        if !is_unavailable(&problems) {
            problems.extend(take_back_unlisted(&store, job, &mut record).await.err());
        }
        decision::report(problems)?;
        let storage = (!buckets.is_empty()).then(|| StorageService {
            endpoint: or_endpoint(&self.config.tenant_endpoint, &self.config).into(),
            region: self.config.region.clone(),
            buckets,
            secret_name: names::STORAGE_SECRET.into(),
            max_size,
        });
        Ok(Ensured { services: Services { storage, ..Services::default() }, renew_in })
    }

    /// For a plan with none. The keys go before anything that could fail.
    pub(super) async fn close(&self, job: &Job) -> Result<Ensured, Failure> {
        let own = job.record::<StorageRecord>().ok().flatten();
        let own = own.filter(|_| record::is_sound(&job.tenant, job.part));
        let is_unknown = own.is_none();
        self.withdraw(job, &own.unwrap_or_default(), is_unknown).await?;
        let (store, mut record) = self.open(job).await?;
        record.now.forget_iam_user();
        record.now.rgw_user = false;
        if self.config.credentials == StorageCredentials::Sts && record.now.granted().count() > 0 {
            let end = Timestamp::now().as_second() + i64::from(self.config.sts_duration_seconds);
            record.now.sessions_end = Timestamp::from_second(end + 1).ok();
        }
        record.now.settle(&[], job.plan.credentials_revision);
        record.save().await?;
        take_back_unlisted(&store, job, &mut record).await.map(|()| Ensured::default())
    }

    async fn open<'a>(
        &self,
        job: &'a Job,
    ) -> Result<(TenantStore, Record<'a, StorageRecord>), Failure> {
        let (mut record, slug) = (Record::<StorageRecord>::read(job)?, &job.tenant.slug);
        let store = self.open_store(job, &record.now).await?;
        record.now.rgw_owner |= store.has_rgw_owner();
        // Without it, a backup could not be told from a copy once the prefix has changed.
        if record.now.names().any(|bucket| prefix_of(bucket, slug) != Some("")) {
            record.now.slug = Some(slug.clone());
        }
        Ok((store, record))
    }

    /// An adopted bucket is left as it was found, but for what the spec states.
    async fn configure(
        &self,
        store: &TenantStore,
        record: &StorageRecord,
        bucket: &Resource,
    ) -> Result<(), Failure> {
        let is_as_found = record.as_found.contains(&bucket.name) && !store.has_rgw_owner();
        if !is_as_found && self.config.credentials != StorageCredentials::None {
            store.ignore_public_acls(&bucket.name).await?;
        }
        match record.versioning(&bucket.name, stated_versioning(bucket)) {
            Some(versioning) => store.set_versioning(&bucket.name, versioning).await,
            None => Ok(()),
        }
    }

    async fn ensure_buckets(
        &self,
        store: &TenantStore,
        job: &Job,
        record: &mut Record<'_, StorageRecord>,
    ) -> Result<Buckets, Failure> {
        let (owner, mut actions) = (PartOwner::of(job), Vec::new());
        let Buckets { mut ours, mut unknown, mut problems } = Buckets::default();
        let tried_before = record.now.creating.clone();
        for resource in &job.plan.resources {
            let bucket = resource.name.clone();
            let found = match is_unavailable(&problems) {
                true => None,
                false => {
                    let found = self.find_settled(store, job, &bucket, &record.now).await;
                    found.map_err(|it| problems.push(it)).ok()
                }
            };
            let Some(found) = found else {
                unknown.extend(record.now.granted().find(|granted| **granted == bucket).cloned());
                continue;
            };
            let forbidden = store.explain_forbidden(&bucket).filter(|_| found == Found::Forbidden);
            match forbidden
                .map_or_else(|| decision::decide(&owner, &record.now, &bucket, found), Err)
            {
                Ok(action) => {
                    let is_stated = stated_versioning(resource).is_some();
                    note_action(&mut record.now, &job.tenant.slug, &bucket, &action, is_stated);
                    actions.push((bucket, action));
                }
                Err(problem) => {
                    set(&mut record.now.creating, &bucket, false);
                    problems.push(problem);
                }
            }
        }
        record.save().await?;

        for (bucket, action) in actions {
            let is_kept = action == BucketAction::Keep;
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
                Err(problem) => {
                    problems.push(self.excuse(job, &bucket, problem));
                    unknown
                        .extend(record.now.granted().find(|it| is_kept && **it == bucket).cloned());
                }
            }
        }
        Ok(Buckets { ours, unknown, problems })
    }

    /// False if the bucket was to be created, and exists.
    async fn carry_out(
        &self,
        store: &TenantStore,
        job: &Job,
        bucket: &str,
        action: BucketAction,
    ) -> Result<bool, Failure> {
        store.take_over(bucket).await?;
        let tags = match action {
            BucketAction::Keep => return Ok(true),
            BucketAction::Mark(tags) => tags,
            BucketAction::Create => {
                job.note_creation(&format!("bucket {bucket}")).await?;
                if !store.create(bucket, &self.config).await? {
                    return Ok(false);
                }
                self.settling.begin(&settling::bucket(job, bucket), settling::BUCKET);
                Tags::new()
            }
        };
        store.mark(bucket, tags, &job.mark).await?;
        self.settling.begin(&settling::bucket(job, bucket), settling::BUCKET);
        Ok(true)
    }

    fn excuse(&self, job: &Job, bucket: &str, failure: Failure) -> Failure {
        self.settling.excuse(&settling::bucket(job, bucket), failure)
    }
}

/// Marks as the tenant's own each retained bucket that its record names and its plan does not.
/// The keys do not reach those.
async fn take_back_unlisted(
    store: &TenantStore,
    job: &Job,
    record: &mut Record<'_, StorageRecord>,
) -> Result<(), Failure> {
    let mut unlisted = record.now.buckets.clone();
    unlisted
        .retain(|name| job.plan.adopts && !job.plan.resources.iter().any(|it| it.name == *name));
    for bucket in unlisted {
        if let Found::Present(tags) = store.find(&bucket, &record.now).await?
            && job.mark.was_retained_as(decision::mark(&tags))
        {
            set(&mut record.now.as_found, &bucket, true);
            record.save().await?;
            store.take_over(&bucket).await?;
            store.mark(&bucket, tags, &job.mark).await?;
        }
    }
    Ok(())
}

/// Notes what a run after a crash could no longer tell from the bucket.
fn note_action(
    record: &mut StorageRecord,
    slug: &str,
    bucket: &str,
    action: &BucketAction,
    states_versioning: bool,
) {
    let has = |list: &[String]| list.iter().any(|name| name == bucket);
    let (is_recorded, is_being_created) = (has(&record.buckets), has(&record.creating));
    let is_taken_over = match action {
        BucketAction::Create => false,
        BucketAction::Mark(_) => !is_being_created,
        BucketAction::Keep => has(&record.as_found) || !(is_recorded || is_being_created),
    };
    set(&mut record.as_found, bucket, is_taken_over && !states_versioning);
    if *action == BucketAction::Create {
        set(&mut record.buckets, bucket, false);
        set(&mut record.creating, bucket, true);
    }
    if !is_recorded {
        record.slug = Some(slug.into());
    }
}

fn stated_versioning(bucket: &Resource) -> Option<bool> {
    match bucket.settings {
        Settings::Bucket { versioning } => versioning,
        _ => None,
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
