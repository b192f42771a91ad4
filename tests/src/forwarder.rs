//! What a Service does for several webhook replicas: each new connection goes to a ready one.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use crate::ca::{Ca, http_client};
use crate::replica::Replica;
use crate::{block_on, runtime};

/// Stops accepting when dropped.
pub struct Forwarder {
    _task: AbortOnDropHandle<()>,
}

impl Forwarder {
    pub fn start(port: u16, replicas: &[Replica]) -> Result<Self> {
        let listener = block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)))?;
        let prober = http_client(&Ca::sandbox().pem())?;
        let prober = prober.timeout(Duration::from_secs(5)).build()?;
        let endpoint = |replica: &Replica| (replica.probe_url("/readyz"), replica.listen_port());
        let mut endpoints: Vec<_> = replicas.iter().map(endpoint).collect();
        let task = runtime().spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                endpoints.rotate_left(1);
                tokio::spawn(forward(client, endpoints.clone(), prober.clone()));
            }
        });
        Ok(Self { _task: AbortOnDropHandle::new(task) })
    }
}

async fn forward(
    mut client: TcpStream,
    endpoints: Vec<(String, u16)>,
    prober: reqwest::Client,
) -> Result<()> {
    for (readyz, port) in endpoints {
        let answer = prober.get(readyz).send().await;
        if answer.is_ok_and(|answer| answer.status().is_success()) {
            let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await?;
            break;
        }
    }
    Ok(())
}
