//! HTTPS, with a bound on each thing that a client can hold open.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, http::HeaderValue};
use rustls::{ServerConfig, server::ResolvesServerCert};
use tenure_shared::process::Listener;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// With the probes' connections and our own calls, this fits the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 512;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const LAST_REQUESTS_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Server {
    listener: Listener,
    tls: TlsAcceptor,
    drain: Drain,
}

/// Stops a server without failing a request.
#[derive(Clone, Default)]
pub struct Drain {
    begun: CancellationToken,
    closing: CancellationToken,
    connections: TaskTracker,
}

impl Drain {
    /// For `period`, every answer closes its connection, which moves clients to other replicas.
    pub async fn after(self, period: Duration) {
        self.begun.cancel();
        sleep(period).await;
        self.closing.cancel();
        self.connections.close();
        let _ = timeout(LAST_REQUESTS_TIMEOUT, self.connections.wait()).await;
    }
}

impl Server {
    pub async fn bind(
        address: SocketAddr,
        certificate: Arc<dyn ResolvesServerCert>,
    ) -> anyhow::Result<Self> {
        let tls = ServerConfig::builder_with_provider(tenure_shared::process::crypto())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(certificate);
        Ok(Self {
            listener: Listener::bind(address, MAX_CONNECTIONS).await?,
            tls: Arc::new(tls).into(),
            drain: Drain::default(),
        })
    }

    pub fn drain(&self) -> Drain {
        self.drain.clone()
    }

    pub async fn serve(mut self, router: Router) -> anyhow::Result<()> {
        let draining = self.drain.begun.clone();
        let router = router.layer(axum::middleware::map_response(
            move |mut response: axum::response::Response| {
                if draining.is_cancelled() {
                    response.headers_mut().insert("connection", HeaderValue::from_static("close"));
                }
                std::future::ready(response)
            },
        ));
        loop {
            let (stream, slot) = self.listener.accept().await;
            let handshake = timeout(HANDSHAKE_TIMEOUT, self.tls.accept(stream));
            let closing = self.drain.closing.clone().cancelled_owned();
            let served = slot.serve(async { handshake.await? }, router.clone(), closing);
            self.drain.connections.spawn(served);
        }
    }
}
