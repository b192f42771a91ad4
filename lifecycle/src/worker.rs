//! Runs the workflows, and wakes them. Any number of workers may serve one registry.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::StreamExt;
use temporalio_sdk::{Runtime, WorkerOptions};
use tenure_shared::config::Config;
use tokio::time::sleep;

use crate::activities::{Activities, RETRIES};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::registry::Registry;
use crate::workflow::{TenantLifecycle, Workflows};

const SWEEP: Duration = Duration::from_secs(2);

pub struct Worker {
    registry: Registry,
    workflows: Workflows,
    cluster: Cluster,
}

impl Worker {
    /// Only a restore or a purge needs the install's `config`. Without it, those look for it in
    /// `install_namespace`.
    pub async fn connect(
        registry: Registry,
        name: &str,
        install_namespace: &str,
        config: Option<Arc<Config>>,
    ) -> Result<Self> {
        LazyLock::force(&RETRIES);
        let workflows = Workflows::connect(name).await?;
        let cluster = Cluster::connect(name, install_namespace, config).await?;
        Ok(Self { registry, workflows, cluster })
    }

    /// Once `stop` is done, it finishes the steps that it has begun, and returns.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { registry, workflows, cluster } = self;
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(Error::temporal)?;
        let options = WorkerOptions::new(&workflows.queue)
            .register_workflow::<TenantLifecycle>()
            .map_err(Error::temporal)?
            .register_activities(Activities {
                registry: registry.clone(),
                cluster: cluster.clone(),
            })
            .build();
        let worker = temporalio_sdk::Worker::new(&runtime, workflows.client.clone(), options);
        let mut worker = worker.map_err(Error::temporal)?;

        let shut_down = worker.shutdown_handle();
        let stop = async {
            stop.await;
            shut_down();
            std::future::pending::<()>().await;
        };
        tracing::info!(registry = workflows.queue, "the worker has started");
        tokio::select! {
            ended = worker.run() => ended.map_err(Error::temporal),
            () = stop => Ok(()),
            () = sweep(&registry, &workflows) => Ok(()),
            () = relay(&cluster, &registry, &workflows) => {
                Err(Error::Cluster("the watch of tenants has ended".into()))
            }
        }
    }
}

/// Delivers the requests whose command died, or lost Temporal, after storing them.
async fn sweep(registry: &Registry, workflows: &Workflows) {
    loop {
        let delivered = async {
            for (name, revision) in registry.unsignalled().await? {
                workflows.deliver(registry, &name, revision).await?;
            }
            Ok::<_, Error>(())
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
