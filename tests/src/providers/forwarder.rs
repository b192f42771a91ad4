//! An outage for one client of a service that others go on using.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use crate::{Site, block_on, runtime, wait_for};

/// Passes TCP connections on to another loopback port, while it is open.
pub struct Forwarder {
    port: u16,
    target: u16,
    task: Mutex<Option<JoinHandle<()>>>,
}

impl Forwarder {
    /// An open one.
    pub fn new(site: &Site, target: u16) -> Result<Self> {
        let (port, task) = (site.port()?, Mutex::default());
        let forwarder = Self { port, target, task };
        forwarder.open()?;
        Ok(forwarder)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Breaks its connections and refuses new ones.
    pub fn close(&self) {
        if let Some(task) = self.task.lock().take() {
            task.abort();
            let _ = block_on(task);
        }
    }

    /// Does nothing to an open one.
    pub fn open(&self) -> Result<()> {
        let mut task = self.task.lock();
        if task.is_some() {
            return Ok(());
        }
        // A child that another thread has forked holds the last listener until its exec.
        let bind = || Ok(block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)))?);
        let listener = wait_for("the forwarder's port", bind)?;
        let target = SocketAddr::from((Ipv4Addr::LOCALHOST, self.target));
        *task = Some(runtime().spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(forward(client, target));
            }
        }));
        Ok(())
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        self.close();
    }
}

async fn forward(mut client: TcpStream, target: SocketAddr) -> std::io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}
