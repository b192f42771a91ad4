//! Purging and retaining. Both take the keys away first, whatever else is wrong.

use std::{collections::BTreeSet, time::Duration};

use tenure_shared::{
    api::{Kept, Part},
    plan::Failure,
    reason::Reason,
    record::StorageRecord,
};

use super::{
    Storage,
    access::unless_accepted,
    decision::{self, Found, Tags},
    purge::{self, Purge},
    settling, size_limit,
    tenant_store::{TenantStore, rgw_owner},
};
use crate::{
    providers::{job::Job, ownership::PartOwner, provider::Progress},
    runtime::removal::Removal,
};

struct Inventory {
    /// Every bucket that is the tenant's.
    ours: Vec<(String, Tags)>,
    /// One for each that the record names, and that no longer is.
    problems: Vec<Failure>,
}

impl Storage {
    pub(super) async fn purge_buckets(
        &self,
        job: &Job,
        removal: &Removal<'_>,
    ) -> Result<Progress<()>, Failure> {
        // It is put back only by a turn that went well, so after any fault the keys are looked for again.
        let earlier = self.purging.lock().remove(&job.tenant.uid);
        if earlier.is_none() {
            self.withdraw_whatever_may_exist(job).await?;
        }
        // While any bucket is in doubt none goes, since the answer may be to retain them all.
        let (store, Inventory { ours, problems }) = self.inventory(job).await?;
        decision::report(problems)?;
        // An RGW owner has no right to any other tenant's bucket.
        let sends_any_key = store.has_rgw_owner() || self.isolation.lock().takes_keys_literally;
        for (bucket, _) in ours {
            store.take_over(&bucket).await?;
            let progress =
                Purge { store: &store, removal, bucket: &bucket, sends_any_key }.advance().await?;
            if let purge::Progress::Deleted(count) = progress {
                let so_far = earlier.filter(|(it, _)| *it == bucket).map_or(0, |(_, count)| count);
                let count = so_far + count;
                let message = format!("emptying bucket {bucket}: {count} objects deleted so far");
                self.purging.lock().insert(job.tenant.uid.clone(), (bucket, count));
                // One page a turn, so that a large bucket holds up no other tenant.
                let (reason, retry) = (Reason::Purging, Duration::ZERO);
                return Ok(Progress::Waiting { reason, message, retry });
            }
        }
        self.delete_rgw_owner(job).await.map(Progress::Done)
    }

    pub(super) async fn retain_buckets(&self, job: &Job) -> Result<Vec<Kept>, Failure> {
        self.purging.lock().remove(&job.tenant.uid);
        self.withdraw_whatever_may_exist(job).await?;
        let retained = job.mark.as_retained();
        let (store, Inventory { ours, problems }) = self.inventory(job).await?;
        let mut kept = Vec::new();
        for (bucket, tags) in ours {
            store.take_over(&bucket).await?;
            // A user that is made again under the same name would get in by the old policy.
            store.admit_tenant(&bucket, false).await?;
            if decision::mark(&tags) != Some(&retained.to_string()) {
                store.mark(&bucket, tags, &retained).await?;
            }
            kept.push(Kept::new(Part::Storage, bucket));
        }
        decision::report(problems)?;
        size_limit::lift(&store, &job.record()?.unwrap_or_default()).await?;
        if kept.is_empty() {
            self.delete_rgw_owner(job).await?;
        }
        Ok(kept)
    }

    /// Not even a record that cannot be read holds this up.
    async fn withdraw_whatever_may_exist(&self, job: &Job) -> Result<(), Failure> {
        let record = job.record().ok().flatten().unwrap_or_default();
        self.withdraw(job, &record, true).await
    }

    /// It stays if it holds a bucket, such as one whose loss was accepted.
    async fn delete_rgw_owner(&self, job: &Job) -> Result<(), Failure> {
        match self.has_rgw_owner(&job.record()?.unwrap_or_default()) {
            true => self.rgw()?.delete_user(&rgw_owner(&job.mark)).await,
            false => Ok(()),
        }
    }

    async fn inventory(&self, job: &Job) -> Result<(TenantStore, Inventory), Failure> {
        let owner = PartOwner::of(job);
        let record: StorageRecord = job.record()?.unwrap_or_default();
        let store = self.open_store(job, &record).await?;
        let listed = job.plan.resources.iter().map(|bucket| &bucket.name);
        let (mut ours, mut problems) = (Vec::new(), Vec::new());
        for bucket in listed.chain(record.names()).collect::<BTreeSet<_>>() {
            let found = self.find_settled(&store, job, bucket, &record).await;
            let found = found.or_else(|it| unless_accepted(job, it).map(|()| Found::Forbidden))?;
            // From here on, its mark or the bucket itself is expected to go.
            self.settling.end(&settling::bucket(job, bucket));
            match decision::at_teardown(&owner, job.plan.goal, &record, bucket, found) {
                Ok(tags) => ours.extend(tags.map(|tags| (bucket.clone(), tags))),
                Err(problem) => problems.push(problem),
            }
        }
        Ok((store, Inventory { ours, problems }))
    }
}
