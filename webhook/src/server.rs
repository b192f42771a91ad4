//! HTTPS, with a bound on each thing that a client can hold open.

use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustls::{ServerConfig, server::ResolvesServerCert};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

const MAX_CONNECTIONS: usize = 1024;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// For an idle connection or slow headers. The API server closes idle ones after 90 s, and a
/// request that it sent just as we closed would fail.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const LAST_REQUESTS_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Server {
    listener: TcpListener,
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
            listener: TcpListener::bind(address).await?,
            tls: Arc::new(tls).into(),
            drain: Drain::default(),
        })
    }

    pub fn drain(&self) -> Drain {
        self.drain.clone()
    }

    pub async fn serve(self, router: Router) -> anyhow::Result<()> {
        let draining = self.drain.begun.clone();
        let router = router.layer(axum::middleware::map_response(
            move |mut response: axum::response::Response| {
                if draining.is_cancelled() {
                    response
                        .headers_mut()
                        .insert("connection", hyper::header::HeaderValue::from_static("close"));
                }
                std::future::ready(response)
            },
        ));
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let slot = slots.clone().acquire_owned().await?;
            match self.listener.accept().await {
                Ok((stream, _)) => {
                    let served = connection(
                        stream,
                        self.tls.clone(),
                        router.clone(),
                        self.drain.closing.clone(),
                    );
                    self.drain.connections.spawn(async move {
                        if let Err(error) = served.await {
                            tracing::debug!(%error, "connection ended");
                        }
                        drop(slot);
                    });
                }
                Err(error) => {
                    // Most likely out of file descriptors, which spinning would not fix.
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

async fn connection(
    stream: TcpStream,
    tls: TlsAcceptor,
    router: Router,
    closing: CancellationToken,
) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let stream = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await??;
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(32 * 1024);
    let mut served =
        pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    tokio::select! {
        ended = &mut served => return Ok(ended?),
        () = closing.cancelled() => served.as_mut().graceful_shutdown(),
    }
    Ok(served.await?)
}
