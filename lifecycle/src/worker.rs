//! Runs the workflows, and wakes them. Any number of workers may serve one registry.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use crate::activities::Activities;
use crate::cluster::Cluster;
use crate::registry::Registry;
use crate::workflow::{TenantLifecycle, Workflows};

const SWEEP: Duration = Duration::from_secs(2);

pub async fn run(registry: Registry, name: &str) -> Result<()> {
    let (workflows, cluster) = (Workflows::connect(name).await?, Cluster::connect(name).await?);
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let options = WorkerOptions::new(name)
        .register_workflow::<TenantLifecycle>()?
        .register_activities(Activities { registry: registry.clone(), cluster: cluster.clone() })
        .build();
    let mut worker = Worker::new(&runtime, workflows.client.clone(), options)?;

    let (mut terminate, shut_down) = (signal(SignalKind::terminate())?, worker.shutdown_handle());
    let stop_on_signal = async {
        terminate.recv().await;
        shut_down();
        std::future::pending::<()>().await;
    };
    tracing::info!(registry = name, "the worker has started");
    tokio::select! {
        ended = worker.run() => Ok(ended?),
        () = stop_on_signal => Ok(()),
        () = sweep(&registry, &workflows) => Ok(()),
        () = relay(&cluster, &registry, &workflows) => bail!("the watch of tenants has ended"),
    }
}

/// Delivers the requests whose command died, or lost Temporal, after storing them.
async fn sweep(registry: &Registry, workflows: &Workflows) {
    loop {
        let delivered = async {
            for (name, revision) in registry.unsignalled().await? {
                workflows.wake(&name).await?;
                registry.mark_signalled(&name, revision).await?;
            }
            anyhow::Ok(())
        };
        if let Err(error) = delivered.await {
            tracing::warn!("cannot deliver requests: {error:#}");
        }
        sleep(SWEEP).await;
    }
}

/// One watch serves the fleet, so a quiet tenant takes no activity slot and is not polled.
async fn relay(cluster: &Cluster, registry: &Registry, workflows: &Workflows) {
    let mut changes = pin!(cluster.changes());
    while let Some(name) = changes.next().await {
        if let Some(name) = &name
            && workflows.wake(name).await.is_ok()
        {
            continue;
        }
        // Left to the sweep. After a fresh list that is every tenant, since a list cannot show who
        // has gone; this also restarts any workflow that Temporal has lost.
        while let Err(error) = registry.mark_unsignalled(name.as_deref()).await {
            tracing::warn!("cannot note a change: {error:#}");
            sleep(SWEEP).await;
        }
    }
}
