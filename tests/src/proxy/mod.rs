//! A fault-injecting proxy between the controller and everything that it calls.
//!
//! It passes calls on unchanged, keeps a journal of the writes, and asks a [`Faults`] what to do
//! before and after each call. The controller knows nothing of it.

mod http;
mod postgres;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Mutex, RwLock};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::{Site, block_on, runtime};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum System {
    Kubernetes,
    Keycloak,
    S3,
    Postgres,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub system: System,
    /// Method and path, an IAM action, or an SQL statement.
    pub operation: String,
    /// All else that tells what the call is about: its body, or its session and parameters.
    pub detail: String,
    /// Whether it is meant to change something. Leases, dry runs and logins are not counted.
    pub write: bool,
}

impl Call {
    pub fn is_watch(&self) -> bool {
        self.system == System::Kubernetes && self.detail.contains("watch=true")
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.operation.contains(text) || self.detail.contains(text)
    }
}

/// A write that reached its service.
#[derive(Clone, Debug)]
pub struct Entry {
    pub call: Call,
    pub succeeded: bool,
    /// The id that the service gave to what was created, if it gave one.
    pub created: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum Before {
    Pass,
    /// Passes it on after a delay, unless the caller has hung up by then.
    Stall(Duration),
    /// Answers with this HTTP status. PostgreSQL's connection is closed instead.
    Refuse(u16),
    /// Answers with this HTTP status and XML, as another service would.
    Answer(u16, String),
    /// Passes it on, and delays the body of its HTTP reply.
    DelayBody(Duration),
}

pub enum After {
    Reply,
    /// Closes the connection in place of the reply.
    LoseReply,
}

pub trait Faults: Send + Sync {
    fn before(&self, _call: &Call) -> Before {
        Before::Pass
    }

    /// Asked once a write has been answered, and before the caller can know it.
    fn after(&self, _entry: &Entry) -> After {
        After::Reply
    }
}

pub struct NoFaults;

impl Faults for NoFaults {}

/// Stops listening when dropped.
pub struct Proxy {
    site: Arc<Site>,
    state: Arc<State>,
    listening: CancellationToken,
}

struct State {
    faults: RwLock<Arc<dyn Faults>>,
    journal: Mutex<Vec<Entry>>,
    connections: Mutex<CancellationToken>,
}

impl State {
    /// What is left to do once any stall is over.
    async fn admit(&self, call: &Call) -> Before {
        let decision = self.faults.read().before(call);
        let Before::Stall(delay) = decision else { return decision };
        tokio::time::sleep(delay).await;
        Before::Pass
    }

    /// Records an answered write. An error means that its reply is to be lost.
    fn settle(&self, entry: Entry) -> Result<()> {
        self.journal.lock().push(entry.clone());
        match self.faults.read().after(&entry) {
            After::Reply => Ok(()),
            After::LoseReply => anyhow::bail!("the reply is lost"),
        }
    }
}

impl Proxy {
    pub fn new(site: &Arc<Site>) -> Self {
        let state = State {
            faults: RwLock::new(Arc::new(NoFaults)),
            journal: Mutex::default(),
            connections: Mutex::default(),
        };
        Self { site: site.clone(), state: Arc::new(state), listening: CancellationToken::new() }
    }

    /// Stands in front of an HTTP or HTTPS service of the sandbox. Gives the URL to use instead.
    pub fn http(&self, system: System, upstream: &str) -> Result<String> {
        let route = Arc::new(http::Route::new(self.state.clone(), system, upstream)?);
        let scheme = route.scheme();
        let port = self.listen(move |client| route.clone().serve(client))?;
        Ok(format!("{scheme}://127.0.0.1:{port}"))
    }

    /// Stands in front of PostgreSQL, for clients without TLS. Gives the port to use instead.
    pub fn postgres(&self, upstream: u16) -> Result<u16> {
        let state = self.state.clone();
        self.listen(move |client| postgres::serve(state.clone(), client, upstream))
    }

    pub fn inject(&self, faults: Arc<dyn Faults>) {
        *self.state.faults.write() = faults;
    }

    /// Closes every open connection, watches included.
    pub fn break_connections(&self) {
        std::mem::take(&mut *self.state.connections.lock()).cancel();
    }

    pub fn write_count(&self) -> usize {
        self.state.journal.lock().len()
    }

    /// The writes after the first `count`.
    pub fn writes_since(&self, count: usize) -> Vec<Entry> {
        self.state.journal.lock()[count..].to_vec()
    }

    fn listen<F>(&self, serve: impl Fn(TcpStream) -> F + Send + 'static) -> Result<u16>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let port = self.site.port()?;
        let listener = block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)))?;
        let state = self.state.clone();
        runtime().spawn(self.listening.clone().run_until_cancelled_owned(async move {
            while let Ok((client, _)) = listener.accept().await {
                let _ = client.set_nodelay(true);
                let broken = state.connections.lock().clone();
                tokio::spawn(broken.run_until_cancelled_owned(serve(client)));
            }
        }));
        Ok(port)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listening.cancel();
        self.break_connections();
    }
}
