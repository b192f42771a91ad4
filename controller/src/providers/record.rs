//! A provider's record on the tenant, as a job edits it.

use serde::{Serialize, de::DeserializeOwned};
use tenure_shared::plan::Failure;

use super::job::Job;

/// A part's record, to edit and then [`save`](Self::save).
pub struct Record<'a, T> {
    job: &'a Job,
    stored: T,
    pub now: T,
}

impl<'a, T: Clone + Default + PartialEq + Serialize + DeserializeOwned> Record<'a, T> {
    pub fn read(job: &'a Job) -> Result<Self, Failure> {
        let stored: T = job.record()?.unwrap_or_default();
        Ok(Self { job, now: stored.clone(), stored })
    }

    /// Writes only if it has changed.
    pub async fn save(&mut self) -> Result<(), Failure> {
        if self.now != self.stored {
            self.job.write_record(&self.now).await?;
            self.stored = self.now.clone();
        }
        Ok(())
    }
}
