//! More idle connections than a listener holds shut nobody out.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tenure_tests::{block_on, ca, shared, unique};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

/// Well under the two minutes after which an idle connection is closed anyway.
const PATIENCE: Duration = Duration::from_secs(45);

#[test]
fn idle_connections_give_way_to_the_api_server() -> Result<()> {
    let sandbox = shared();
    let connector = TlsConnector::from(Arc::new(ca::trusting(&sandbox.webhook_ca()?)?));
    let _held = flood(1100, async |i| {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, sandbox.addresses.webhook_port));
        let mut stream =
            connector.connect(sandbox.webhook_host().try_into()?, socket.await?).await?;
        if i % 2 == 1 {
            stream.write_all(b"POST /validate HTTP/1.1\r\n").await?;
        }
        Ok(stream)
    })?;
    // The API server may have a connection already, so a new one is tried too.
    let (status, answer) = sandbox.post_to_webhook("/validate", "{}")?;
    assert!(status == 400 && answer.contains("request.uid is missing"), "{status} {answer}");
    sandbox.kubectl.feed("create --dry-run=server", super::tenant(&unique("idle"))).allowed();
    Ok(())
}

#[test]
fn idle_connections_give_way_to_probes_and_scrapes() -> Result<()> {
    let addresses = &shared().addresses;
    for url in [&addresses.webhook_metrics, &addresses.controller_metrics] {
        let port = url::Url::parse(url)?.port().context("no port")?;
        let _held =
            flood(200, async |_| Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?))?;
        assert_eq!(ca::http_get(&url.replace("/metrics", "/healthz"))?, "ok\n");
    }
    Ok(())
}

/// Opens `count` connections, and sees the first of them closed to make room.
fn flood<S: AsyncRead + Unpin>(
    count: usize,
    connect: impl AsyncFn(usize) -> Result<S>,
) -> Result<Vec<S>> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
    block_on(async {
        let mut held = Vec::new();
        for i in 0..count {
            let stream = tokio::time::timeout(PATIENCE, connect(i)).await;
            held.push(stream.with_context(|| format!("shut out by {i} idle connections"))??);
        }
        let closed = tokio::time::timeout(PATIENCE, held[0].read_u8()).await;
        closed.context("the oldest idle connection did not give way")?.expect_err("it is closed");
        Ok(held)
    })
}
