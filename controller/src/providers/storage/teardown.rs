//! Purging and retaining. Both take the keys away first, whatever else is wrong.

use std::{collections::BTreeSet, time::Duration};

use tenure_shared::{
    api::{Kept, Part},
    names,
    plan::Failure,
    reason::Reason,
    record::StorageRecord,
};

use super::{
    Storage,
    decision::{self, Tags},
    iam::User,
    purge::{self, Purge},
    store::Store,
};
use crate::{
    providers::{job::Job, ownership::PartOwner, provider::Progress, secret::TenantSecret},
    runtime::removal::Removal,
};

struct Inventory {
    /// Every bucket that is the tenant's.
    ours: Vec<(String, Tags)>,
    /// One for each that the record names, and that no longer is.
    problems: Vec<Failure>,
}

impl Storage {
    /// Ends the tenant's keys and deletes its Secret. Neither waits for the other.
    pub(super) async fn withdraw(&self, job: &Job, has_user: bool) -> Result<(), Failure> {
        let keys = async {
            match has_user {
                true => User::of(&*self.store()?, job, self.config.iam_policy).delete().await,
                false => Ok(()),
            }
        };
        let keys = keys.await;
        keys.and(TenantSecret::withdraw(job, names::STORAGE_SECRET).await)
    }

    pub(super) async fn purge_buckets(
        &self,
        job: &Job,
        removal: &Removal<'_>,
    ) -> Result<Progress<()>, Failure> {
        self.withdraw(job, self.may_have_user(job)).await?;
        let store = &*self.store()?;
        // While any bucket is in doubt none goes, since the answer may be to retain them all.
        let Inventory { ours, problems } = self.inventory(store, job).await?;
        decision::report(problems)?;
        for (bucket, _) in ours {
            let progress = Purge { store, removal, bucket: &bucket }.advance().await?;
            let mut purged = self.purged.lock();
            let so_far = purged.remove(&bucket).unwrap_or_default();
            if let purge::Progress::Deleted(count) = progress {
                let count = so_far + count;
                let message = format!("emptying bucket {bucket}: {count} objects deleted so far");
                purged.insert(bucket, count);
                // One page a turn, so that a large bucket holds up no other tenant.
                let (reason, retry) = (Reason::Purging, Duration::ZERO);
                return Ok(Progress::Waiting { reason, message, retry });
            }
        }
        Ok(Progress::Done(()))
    }

    pub(super) async fn retain_buckets(&self, job: &Job) -> Result<Vec<Kept>, Failure> {
        self.withdraw(job, self.may_have_user(job)).await?;
        let (store, retained) = (self.store()?, job.mark.as_retained());
        let Inventory { ours, problems } = self.inventory(&store, job).await?;
        let mut kept = Vec::new();
        for (bucket, tags) in ours {
            if decision::mark(&tags) != Some(&retained.to_string()) {
                store.mark(&bucket, tags, &retained).await?;
            }
            self.purged.lock().remove(&bucket);
            kept.push(Kept::new(Part::Storage, bucket));
        }
        decision::report(problems).map(|()| kept)
    }

    fn may_have_user(&self, job: &Job) -> bool {
        let record = job.record::<StorageRecord>().ok().flatten();
        self.uses_iam() || record.is_some_and(|record| record.iam_user)
    }

    async fn inventory(&self, store: &Store, job: &Job) -> Result<Inventory, Failure> {
        let (owner, record) = (PartOwner::of(job), job.record()?.unwrap_or_default());
        self.check_record(store, job, &record).await?;
        let listed = job.plan.resources.iter().map(|bucket| &bucket.name);
        let (mut ours, mut problems) = (Vec::new(), Vec::new());
        for bucket in listed.chain(record.names()).collect::<BTreeSet<_>>() {
            let found = store.find(bucket, &record).await?;
            match decision::at_teardown(&owner, job.plan.goal, &record, bucket, found) {
                Ok(tags) => ours.extend(tags.map(|tags| (bucket.clone(), tags))),
                Err(problem) => problems.push(problem),
            }
        }
        Ok(Inventory { ours, problems })
    }
}
