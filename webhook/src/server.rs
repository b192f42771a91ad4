//! HTTPS, with a bound on each thing that a client can hold open.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::Router;
use rustls::{ServerConfig, server::ResolvesServerCert};
pub use tenure_shared::process::Drain;
use tenure_shared::process::Listener;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

/// With the probes' connections and our own calls, this fits the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 512;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Server {
    listener: Listener,
    tls: TlsAcceptor,
    drain: Drain,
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

    pub async fn serve(self, router: Router) -> anyhow::Result<()> {
        let Self { listener, tls, drain } = self;
        let handshake = move |stream| {
            let handshake = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream));
            async { handshake.await? }
        };
        drain.serve(listener, router, handshake).await
    }
}
