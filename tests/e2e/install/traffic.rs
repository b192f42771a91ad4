//! Steady admission traffic, for showing that a change fails no request.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::api::{Api, PostParams};
use parking_lot::Mutex;
use tenure_shared::api::PlatformTenant;
use tenure_tests::{Sandbox, block_on, ca, eventually, runtime};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

const PACE: Duration = Duration::from_millis(100);

pub struct Traffic {
    rounds: Arc<AtomicUsize>,
    failures: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl Traffic {
    /// Each round has the API server admit a tenant. That reuses a connection, which would hide a
    /// bad certificate, so the round also makes a new one and verifies it by the published bundle.
    pub fn start(sandbox: &Sandbox) -> Self {
        let (client, name) = (sandbox.client(), sandbox.addresses.full_name.clone());
        let (host, port) = (sandbox.webhook_host(), sandbox.addresses.webhook_port);
        let round = async move || {
            let dry_run = PostParams { dry_run: true, ..PostParams::default() };
            let probe = PlatformTenant::new("traffic", Default::default());
            Api::all(client.clone()).create(&dry_run, &probe).await?;

            let configurations = Api::<ValidatingWebhookConfiguration>::all(client.clone());
            let webhook = configurations.get(&name).await?.webhooks.and_then(|mut all| all.pop());
            let bundle = webhook.and_then(|w| w.client_config.ca_bundle).context("no caBundle")?;
            handshake(&String::from_utf8(bundle.0)?, &host, port).await
        };
        let (rounds, failures) = (Arc::<AtomicUsize>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (counter, log) = (rounds.clone(), failures.clone());
        let task = runtime().spawn(async move {
            loop {
                if let Err(error) = round().await {
                    log.lock().push(format!("{}: {error:#}", jiff::Timestamp::now()));
                }
                counter.fetch_add(1, Ordering::Relaxed);
                tokio::time::sleep(PACE).await;
            }
        });
        let traffic = Self { rounds, failures, _task: AbortOnDropHandle::new(task) };
        traffic.survived("the start");
        traffic
    }

    /// Waits for a few more rounds, then asserts that none has ever failed.
    #[track_caller]
    pub fn survived(&self, what: &str) {
        let enough = self.rounds.load(Ordering::Relaxed) + 6;
        eventually("more traffic", || {
            ensure!(self.rounds.load(Ordering::Relaxed) >= enough, "the traffic has stalled");
            Ok(())
        });
        let failures = self.failures.lock().clone();
        assert!(failures.is_empty(), "requests failed through {what}: {failures:#?}");
    }
}

/// The certificate that a replica presents, if `trusted` verifies it.
pub fn served(sandbox: &Sandbox, port: u16, trusted: &str) -> Result<Vec<u8>> {
    block_on(handshake(trusted, &sandbox.webhook_host(), port))
}

async fn handshake(trusted: &str, host: &str, port: u16) -> Result<Vec<u8>> {
    let connector = TlsConnector::from(Arc::new(ca::trusting(trusted)?));
    let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    let stream = connector.connect(host.to_owned().try_into()?, socket).await?;
    let chain = stream.get_ref().1.peer_certificates();
    Ok(chain.and_then(<[_]>::first).context("no certificate")?.to_vec())
}
