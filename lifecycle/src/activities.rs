//! The workflow's I/O. Each activity is safe to repeat, and is retried until it succeeds.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::registry::Registry;
use crate::status::{Report, Seen, Submission};

/// After this Temporal tries again, so it is also how long a dead worker delays a tenant.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// Shorter, so that an attempt has given up, and said why, before the next begins.
const PATIENCE: Duration = Duration::from_secs(25);

pub struct Activities {
    pub registry: Registry,
    pub cluster: Cluster,
}

#[activities]
impl Activities {
    /// Puts the latest request to the API server, unless it has been answered. `None` for a name
    /// that the registry does not know.
    #[activity]
    pub async fn submit(
        self: Arc<Self>,
        _ctx: ActivityContext,
        name: String,
    ) -> Result<Option<Submission>, ActivityError> {
        let work = async {
            // Under the lock, a late attempt cannot undo a newer request.
            let Some(mut locked) = self.registry.lock(&name).await? else { return Ok(None) };
            if locked.row.submitted_revision == locked.row.revision {
                return Ok(Some(locked.row.into()));
            }
            self.cluster.submit(&name, &mut locked.row).await?;
            Ok(Some(locked.save_submission().await?.into()))
        };
        Ok(self.attempt(&name, work).await?)
    }

    #[activity]
    pub async fn observe(
        self: Arc<Self>,
        _ctx: ActivityContext,
        name: String,
    ) -> Result<Option<Seen>, ActivityError> {
        Ok(self.attempt(&name, self.cluster.observe(&name)).await?)
    }

    #[activity]
    pub async fn record(
        self: Arc<Self>,
        _ctx: ActivityContext,
        input: (String, Report),
    ) -> Result<(), ActivityError> {
        let (name, report) = input;
        Ok(self.attempt(&name, self.registry.record(&name, &report)).await?)
    }
}

impl Activities {
    /// Bounds `work`, and shows its error in the registry.
    async fn attempt<T>(&self, name: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let done = timeout(PATIENCE, work).await;
        let done = done.context("the API server or the registry did not answer").flatten();
        if let Err(error) = &done {
            let why = format!("{error:#}");
            tracing::warn!(tenant = name, why, "will retry");
            self.registry.note_retry(name, &why).await?;
        }
        done
    }
}
