//! The worker as a process: its flags, probes and graceful stop.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tenure_lifecycle::{Registry, Worker};
use tenure_shared::config::Config;
use tenure_shared::process::{LogFormat, Probes};
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
pub struct Flags {
    /// The configuration that the chart renders, for restores and purges. Default: the install's
    /// ConfigMap.
    #[arg(long)]
    config: Option<PathBuf>,
    /// Where Tenure is installed.
    #[arg(long, env = "TENURE_NAMESPACE", default_value = "tenure-system")]
    tenure_namespace: String,
    /// Where to serve /healthz, /readyz and /metrics. Default: nowhere.
    #[arg(long)]
    metrics_addr: Option<SocketAddr>,
    /// The level comes from RUST_LOG. Default: text, and of libraries only warnings.
    #[arg(long, value_enum)]
    pub log_format: Option<LogFormat>,
}

pub async fn run(registry: Registry, name: &str, flags: Flags) -> Result<()> {
    let config = flags.config.as_deref().map(Config::load).transpose()?.map(Arc::new);
    let mut probes = Arc::<Probes>::default();
    if let Some(address) = flags.metrics_addr {
        let served;
        (probes, served) = Probes::listen("worker", address).await?;
        tokio::spawn(served);
    }
    let worker = Worker::connect(registry, name, &flags.tenure_namespace, config).await?;
    let mut terminate = signal(SignalKind::terminate())?;
    probes.set_ready(true);
    let stop = async {
        terminate.recv().await;
        probes.set_ready(false);
    };
    Ok(worker.run(stop).await?)
}
