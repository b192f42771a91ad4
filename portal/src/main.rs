//! Tenure's HTTP API and administration workspace.
//!
//! It reads from the cluster, as far as RBAC lets the person who asks. It writes only to the
//! registry, whose workflows change the cluster, and to Keycloak's groups.

mod api;
mod auth;
mod backend;
mod flags;
mod fleet;
mod keycloak;
mod pages;
mod paging;
mod problem;
mod rbac;
mod server;

use std::{future, sync::Arc, time::Duration};

use anyhow::Context;
use clap::Parser;
use tenure_shared::{
    config::Config,
    process::{Drain, Listener, Process},
};
use tokio::{sync::Semaphore, time::timeout};

use crate::{
    auth::Authenticator, backend::Backend, flags::Flags, fleet::Fleet, keycloak::Keycloak,
};

/// With the probes' connections and our own calls, this fits the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 512;
/// A plan reads the whole fleet.
const PLANS_AT_ONCE: usize = 2;
/// After this it serves all the same, so that a page can say what is down.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(30);

/// What every request can reach.
pub struct Portal {
    flags: Flags,
    config: Arc<Config>,
    /// The portal's own account. A person's calls go through [`rbac::Caller`].
    client: kube::Client,
    /// The API server as people reach it.
    public_cluster: kube::Config,
    keycloak: Keycloak,
    authenticator: Authenticator,
    fleet: Fleet,
    backend: Backend,
    plans: Arc<Semaphore>,
}

// Each thread has an allocator arena, so a thread a core would make memory grow with the node.
#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    if flags.print_openapi {
        println!("{:#}", api::document());
        return Ok(());
    }
    let mut process = Process::start("portal", &flags.process).await?;
    let mut public_cluster = kube::Config::infer().await?;
    if let Some(server) = &flags.kubeconfig_server {
        public_cluster.cluster_url = server.clone();
    }
    let listener = Listener::bind(flags.listen_addr, MAX_CONNECTIONS).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", flags.listen_addr))?;
    let portal = Arc::new(Portal {
        keycloak: Keycloak::new(&process.config, &flags)?,
        authenticator: Authenticator::new(flags.requests_per_minute),
        fleet: Fleet::follow(&mut process, &flags.registry_name),
        backend: Backend::new(flags.registry_url.clone(), flags.registry_name.clone()),
        plans: Semaphore::new(PLANS_AT_ONCE).into(),
        config: process.config.clone(),
        client: process.client.clone(),
        public_cluster,
        flags,
    });
    pages::warn_if_missing();

    let watched = portal.clone();
    process.spawn("the checks of other services", async move {
        watched.backend.watch(&watched.client).await
    });
    let (drain, probes) = (Drain::default(), process.probes.clone());
    let period = Duration::from_secs(portal.flags.drain_seconds);
    let serving = drain.clone();
    process.spawn("the server", async move {
        let _ = timeout(FIRST_LIST_TIMEOUT, portal.fleet.synced()).await;
        probes.set_ready(true);
        tracing::info!("ready");
        serving.serve(listener, server::router(portal), |stream| future::ready(Ok(stream))).await
    });

    process.run().await?;
    drain.after(period).await;
    Ok(())
}
