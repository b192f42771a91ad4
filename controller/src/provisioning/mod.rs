//! What the identity, storage and database steps share.

pub mod claim;
pub mod mounted;
pub mod secret;

use std::{error::Error, iter::successors};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use tenure_shared::plan::reasons;

use crate::step::{Failure, Job};

/// Something that Tenure cannot clear keeps a resource from being deleted.
pub const DELETION_BLOCKED: &str = "DeletionBlocked";

/// A call that got no answer. The details, which vary from try to try, go only to the log.
pub fn unavailable(provider: &str, error: &(dyn Error + 'static)) -> Failure {
    let causes = successors(Some(error), |&error| error.source());
    let causes = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    tracing::debug!(provider, causes, "no answer from a provider");
    let says = |words| causes.to_lowercase().contains(words);
    let why = if says("certificate") {
        "its certificate is not trusted; put its CA in ca.crt of the provider's Secret"
    } else if says("lookup") {
        "its name does not resolve"
    } else if says("timed out") || says("timeout") || says("deadline") {
        "it did not answer in time"
    } else {
        "the connection failed"
    };
    Failure::transient(reasons::PROVIDER_UNAVAILABLE, format!("cannot reach {provider}: {why}"))
}

/// SHA-256 in hex, cut to `length` digits.
pub fn digest(text: &str, length: usize) -> String {
    Sha256::digest(text).iter().take(length / 2).map(|byte| format!("{byte:02x}")).collect()
}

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
