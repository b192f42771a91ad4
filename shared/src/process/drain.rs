//! Serving HTTP so that a stop fails no request.

use std::{future, io, time::Duration};

use axum::{Router, http::HeaderValue, middleware::map_response, response::Response};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::Listener;

const LAST_REQUESTS_TIMEOUT: Duration = Duration::from_secs(10);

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

    /// Serves each connection on the stream that `handshake` makes of it.
    pub async fn serve<S, F>(
        self,
        mut listener: Listener,
        router: Router,
        handshake: impl Fn(TcpStream) -> F,
    ) -> anyhow::Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        F: Future<Output = io::Result<S>> + Send + 'static,
    {
        let draining = self.begun.clone();
        let router = router.layer(map_response(move |mut response: Response| {
            if draining.is_cancelled() {
                response.headers_mut().insert("connection", HeaderValue::from_static("close"));
            }
            future::ready(response)
        }));
        loop {
            let (stream, slot) = listener.accept().await;
            let closing = self.closing.clone().cancelled_owned();
            self.connections.spawn(slot.serve(handshake(stream), router.clone(), closing));
        }
    }
}
