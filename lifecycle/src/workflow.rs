//! One workflow for each tenant, which lives as long as the tenant does.
//!
//! Its signal carries nothing and means "look again", so signals may be repeated, merged or
//! reordered. Running workflows replay this code: put a change to its steps behind `ctx.patched`.

use std::pin::pin;
use std::time::Duration;

use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::tonic::IntoRequest;
use temporalio_client::{Client, ClientOptions, Connection, WorkflowStartOptions};
use temporalio_common::RetryPolicy;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, CancellableFuture, ContinueAsNewOptions,
    SyncWorkflowContext, WorkflowContext, WorkflowResult,
};

use crate::activities::{self, Activities};
use crate::error::{Error, Result};
use crate::registry::Registry;
use crate::status;

/// The worker's watch reports each change. This only bounds the harm of a lost signal.
const RESYNC: Duration = Duration::from_secs(600);
/// About ten passes. A run holds no state, so starting another costs less than replaying it.
const MAX_HISTORY_EVENTS: u32 = 250;

#[workflow]
#[derive(Default)]
pub struct TenantLifecycle {
    woken: bool,
}

#[workflow_methods]
impl TenantLifecycle {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, name: String) -> WorkflowResult<()> {
        loop {
            ctx.state_mut(|state| state.woken = false);
            let submitted = ctx.execute_activity(Activities::submit, name.clone(), retried());
            let Some(submission) = submitted.await? else {
                if ctx.state(|state| state.woken) {
                    continue;
                }
                return Ok(());
            };
            let seen = ctx.execute_activity(Activities::observe, name.clone(), retried()).await?;
            let exists = seen.is_some();
            let report = status::report(submission, seen);
            let failure = report.failure.clone();
            ctx.execute_activity(Activities::record, (name.clone(), report), retried()).await?;

            // Temporal lets no run end past a signal that it has not seen.
            if !exists && !ctx.state(|state| state.woken) {
                return match failure {
                    Some(failure) => Err(ApplicationFailure::non_retryable(failure).into()),
                    None => Ok(()),
                };
            }
            if !ctx.state(|state| state.woken) {
                let mut resync = pin!(ctx.timer(RESYNC));
                temporalio_sdk::workflows::select! {
                    _ = resync => {}
                    woken = ctx.wait_condition(|state: &Self| state.woken) => {
                        woken?;
                        resync.cancel();
                    }
                }
            }
            if ctx.history_length() > MAX_HISTORY_EVENTS {
                ctx.continue_as_new(name.clone(), ContinueAsNewOptions::default())?;
            }
        }
    }

    #[signal]
    pub fn wake(&mut self, _ctx: &mut SyncWorkflowContext<Self>, _input: ()) {
        self.woken = true;
    }
}

/// Without end: an outage of any length is waited out, and retries add nothing to the history.
fn retried() -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(activities::TIMEOUT)
        .retry_policy(RetryPolicy::builder().maximum_interval(Duration::from_secs(15)).build())
        .build()
}

/// The workflows of one registry, whose name is their task queue.
#[derive(Clone)]
pub struct Workflows {
    pub(crate) client: Client,
    pub(crate) queue: String,
}

impl Workflows {
    /// By Temporal's own settings: `TEMPORAL_ADDRESS` and the rest, or `temporal.toml`.
    pub async fn connect(registry: &str) -> Result<Self> {
        let (connection, client) =
            ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
                .map_err(|error| Error::Temporal(format!("its settings: {error}")))?;
        let connection = Connection::connect(connection).await.map_err(Error::temporal)?;
        let client = Client::new(connection, client).map_err(Error::temporal)?;
        Ok(Self { client, queue: registry.into() })
    }

    /// Whether Temporal answers for its namespace, by a read that costs the same at any size.
    pub async fn ping(&self) -> Result<()> {
        let namespace = self.client.options().namespace.clone();
        let request = DescribeNamespaceRequest { namespace, ..Default::default() };
        let mut service = self.client.connection().workflow_service();
        service.describe_namespace(request.into_request()).await.map(drop).map_err(Error::temporal)
    }

    /// Wakes the workflow of a stored request, and notes that it need not be woken again.
    pub async fn deliver(&self, registry: &Registry, name: &str, revision: i64) -> Result<()> {
        self.wake(name).await?;
        registry.mark_signalled(name, revision).await
    }

    /// Signals the tenant's workflow, starting it if it is not running.
    pub(crate) async fn wake(&self, name: &str) -> Result<()> {
        let id = format!("{}/{name}", self.queue);
        self.client
            .signal_with_start_workflow(
                TenantLifecycle::run,
                name.to_owned(),
                TenantLifecycle::wake,
                (),
                WorkflowStartOptions::new(self.queue.clone(), id).build(),
            )
            .await
            .map_err(Error::temporal)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use temporalio_common::protos::temporal::api::history::v1::History;
    use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
    use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

    use super::*;

    async fn replay(history: History) -> Result<(), String> {
        let options = WorkflowReplayerOptions::new().register_workflow::<TenantLifecycle>();
        let replayer = WorkflowReplayer::new(options.unwrap().build()).unwrap();
        replayer.replay_workflow(history.into()).await.map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn a_workflow_that_a_release_began_replays() {
        let recorded = include_bytes!("../../tests/fixtures/51367e6/registry/workflow.binpb");
        let mut history = History::decode(&recorded[..]).unwrap();
        assert_eq!(replay(history.clone()).await, Ok(()));

        for event in &mut history.events {
            if let Some(Attributes::ActivityTaskScheduledEventAttributes(step)) =
                &mut event.attributes
            {
                step.activity_type.get_or_insert_default().name = "Activities::record".into();
            }
        }
        let other_steps = replay(history).await.unwrap_err();
        assert!(other_steps.to_lowercase().contains("nondetermin"), "{other_steps}");
    }
}
