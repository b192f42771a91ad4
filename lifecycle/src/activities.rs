//! The workflow's I/O. Each activity is safe to repeat, and is retried until it succeeds.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus::IntCounter;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::registry::Registry;
use crate::request::{Action, Outcome};
use crate::status::{Report, Seen, Submission};

/// After this Temporal tries again, so it is also how long a dead worker delays a tenant.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// Shorter, so that an attempt has given up, and said why, before the next begins.
const PATIENCE: Duration = Duration::from_secs(25);

pub static RETRIES: LazyLock<IntCounter> = LazyLock::new(|| {
    prometheus::register_int_counter!(
        "tenure_lifecycle_retries_total",
        "Steps of a workflow that failed, and will be tried again."
    )
    .expect("metric names are unique")
});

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
            if locked.row.is_submitted() {
                return Ok(Some(locked.row.into()));
            }
            let detail = match locked.row.action.clone() {
                Some(action) => self.cluster.act(&name, &action, &mut locked.row).await?,
                None => self.cluster.submit(&name, &mut locked.row).await.map(|()| None)?,
            };
            Ok(Some(locked.save_submission(detail).await?.into()))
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
        let (name, mut report) = input;
        let work = async {
            // A tenant that is gone does not show that its purge destroyed everything.
            if report.outcome == Outcome::Succeeded
                && let Some(row) = self.registry.row(&name).await?
                && let (Some(Action::Purge { slug }), Outcome::Pending | Outcome::Stalled) =
                    (&row.action, row.outcome)
                && let Some(failure) = self.cluster.unpurged(slug).await?
            {
                (report.outcome, report.failure) = (Outcome::Failed, Some(failure));
            }
            self.registry.record(&name, &report).await
        };
        Ok(self.attempt(&name, work).await?)
    }
}

impl Activities {
    /// Bounds `work`, and shows its error in the registry.
    async fn attempt<T>(&self, name: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let silence = |_| Error::Cluster("the API server or the registry did not answer".into());
        let done = timeout(PATIENCE, work).await.map_err(silence).flatten();
        if let Err(error) = &done {
            let why = error.to_string();
            RETRIES.inc();
            tracing::warn!(tenant = name, why, "will retry");
            self.registry.note_retry(name, &why).await?;
        }
        done
    }
}
