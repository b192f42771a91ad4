use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use clap::Parser;
use tenure_certs::{ServingCertificate, Source};
use tenure_shared::process::{self, Process};
use tenure_webhook::{cluster::Cluster, review, rules, server::Server};

/// Tenure's admission webhook.
#[derive(Parser)]
#[command(version)]
struct Flags {
    #[command(flatten)]
    process: process::Flags,
    /// Where to serve /mutate and /validate over TLS.
    #[arg(long, default_value = "0.0.0.0:8443")]
    listen_addr: SocketAddr,
    /// How long to keep serving, unready, after SIGTERM, while traffic moves to other replicas.
    #[arg(long, default_value_t = 5)]
    drain_seconds: u64,
    /// A folder with tls.crt and tls.key. Without it, the replicas share a CA of their own.
    #[arg(long)]
    tls_dir: Option<PathBuf>,
    /// The lifetime of a managed serving certificate, in seconds.
    #[arg(long, default_value_t = 30 * 86_400)]
    certificate_lifetime: u64,
    /// The lifetime of a managed CA, in seconds.
    #[arg(long, default_value_t = 365 * 86_400)]
    ca_lifetime: u64,
}

// Each thread has an allocator arena, so a thread a core would make memory grow with the node.
#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    let mut process = Process::start("webhook", &flags.process).await?;
    let cluster = Cluster::follow(&mut process);

    let certificate = ServingCertificate::new();
    let maintained = certificate.clone().maintain(certificate_source(&flags, &process));
    process.spawn("the certificate", async {
        maintained.await;
        Ok(())
    });

    let server = Server::bind(flags.listen_addr, Arc::new(certificate.clone())).await;
    let server = server.with_context(|| format!("cannot listen on {}", flags.listen_addr))?;
    let drain = server.drain();
    let probes = process.probes.clone();
    process.spawn("the server", async move {
        tokio::join!(cluster.synced(), certificate.ready());
        probes.set_ready(true);
        tracing::info!("ready");
        let config = cluster.config.clone();
        let judge = move |stage, request| rules::judge(cluster.clone(), stage, request);
        server.serve(review::router_for(&config, judge)).await
    });

    process.run().await?;
    drain.after(Duration::from_secs(flags.drain_seconds)).await;
    Ok(())
}

fn certificate_source(flags: &Flags, process: &Process) -> Source {
    if let Some(dir) = flags.tls_dir.clone() {
        return Source::Files { dir };
    }
    let config = &process.config;
    let service = format!("{}-webhook.{}.svc", config.name, config.namespace);
    Source::Managed {
        client: process.watch_client.clone(),
        namespace: config.namespace.clone(),
        secret: format!("{}-ca", config.name),
        webhook_configuration: config.name.clone(),
        dns_names: [service].into_iter().chain(config.webhook_external_name.clone()).collect(),
        certificate_lifetime: Duration::from_secs(flags.certificate_lifetime),
        ca_lifetime: Duration::from_secs(flags.ca_lifetime),
    }
}
