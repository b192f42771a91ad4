//! A listener that idle connections cannot fill: when it is full, one of them gives way.
//!
//! A connection is idle whenever the next move is the client's: before and during the handshake,
//! between requests, and while a request arrives or its answer is read.

use std::{
    collections::BTreeMap, future::Future, io, net::SocketAddr, pin::pin, sync::Arc, time::Duration,
};

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::sockets::Sockets;

/// For an idle connection or slow headers. The API server closes idle ones after 90 s, and a
/// request that it sent just as we closed would fail.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// Under a real overload, newcomers would otherwise close each other before any could ask.
const MIN_IDLE: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_millis(10);

type Table = Arc<Mutex<BTreeMap<u64, Entry>>>;

struct Entry {
    /// `None` while a request is being worked on.
    idle_since: Option<Instant>,
    was_answered: bool,
    evicted: CancellationToken,
}

pub struct Listener {
    sockets: Sockets,
    capacity: usize,
    table: Table,
    accepted: u64,
}

/// One connection's place, which is free again once this is dropped.
pub struct Slot {
    connection: Connection,
    evicted: CancellationToken,
}

/// In the extensions of each request.
#[derive(Clone)]
pub struct Connection {
    id: u64,
    table: Table,
}

/// While this lives, its connection does not give way.
pub struct Busy(Connection);

impl Listener {
    /// `[::]` stands for every address, of IPv4 and IPv6 or of the one that the host has.
    pub async fn bind(address: SocketAddr, capacity: usize) -> io::Result<Self> {
        let sockets = Sockets::bind(address).await?;
        Ok(Self { sockets, capacity, table: Table::default(), accepted: 0 })
    }

    /// Waits while every connection is busy.
    pub async fn accept(&mut self) -> (TcpStream, Slot) {
        let stream = loop {
            match self.sockets.accept().await {
                Ok(stream) => break stream,
                Err(error) => {
                    // Most likely out of file descriptors, which spinning would not fix.
                    tracing::warn!(%error, "cannot accept a connection");
                    self.evict_one();
                    sleep(RETRY * 10).await;
                }
            }
        };
        while self.is_full() && !self.evict_one() {
            sleep(RETRY).await;
        }
        let _ = stream.set_nodelay(true);
        self.accepted += 1;
        let (id, evicted) = (self.accepted, CancellationToken::new());
        let idle_since = Some(Instant::now());
        let entry = Entry { idle_since, was_answered: false, evicted: evicted.clone() };
        self.table.lock().insert(id, entry);
        (stream, Slot { connection: Connection { id, table: self.table.clone() }, evicted })
    }

    fn is_full(&self) -> bool {
        self.table.lock().len() >= self.capacity
    }

    fn evict_one(&self) -> bool {
        let mut table = self.table.lock();
        let entry = gives_way(&table, Instant::now()).and_then(|id| table.remove(&id));
        entry.inspect(|entry| entry.evicted.cancel()).is_some()
    }
}

/// The one that has been idle longest. While most have never been answered it is one of those, so
/// that a flood of them does not close the connections that the API server reuses.
fn gives_way(table: &BTreeMap<u64, Entry>, now: Instant) -> Option<u64> {
    let unanswered = table.values().filter(|entry| !entry.was_answered).count();
    let is_flooded = unanswered * 2 > table.len();
    let candidates = table.iter().filter(|(_, entry)| !(is_flooded && entry.was_answered));
    let (since, id) = candidates.filter_map(|(id, entry)| Some((entry.idle_since?, *id))).min()?;
    (now - since >= MIN_IDLE).then_some(id)
}

impl Slot {
    /// Serves HTTP on the stream that `handshake` gives, until the client leaves or the connection
    /// has to give way. Once `closing` is done, it ends after the request in flight.
    pub async fn serve<S: AsyncRead + AsyncWrite + Unpin>(
        self,
        handshake: impl Future<Output = io::Result<S>>,
        router: Router,
        closing: impl Future<Output = ()>,
    ) {
        let service = TowerToHyperService::new(router.layer(Extension(self.connection.clone())));
        let served = async {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(32 * 1024);
            let mut served = pin!(http.serve_connection(TokioIo::new(handshake.await?), service));
            tokio::select! {
                ended = &mut served => return Ok(ended?),
                () = closing => served.as_mut().graceful_shutdown(),
            }
            anyhow::Ok(served.await?)
        };
        match self.evicted.run_until_cancelled(served).await {
            Some(Ok(())) => {}
            Some(Err(error)) => tracing::debug!(%error, "connection ended"),
            None => tracing::debug!("an idle connection gave way"),
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.connection.table.lock().remove(&self.connection.id);
    }
}

impl Connection {
    /// For a handler that has the whole request, and has to wait for something of its own.
    pub fn busy(self) -> Busy {
        self.set_idle_since(None);
        Busy(self)
    }

    fn set_idle_since(&self, since: Option<Instant>) {
        if let Some(entry) = self.table.lock().get_mut(&self.id) {
            (entry.idle_since, entry.was_answered) = (since, true);
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.set_idle_since(Some(Instant::now()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is whether it was answered, and for how many milliseconds it has been idle.
    fn choice(connections: &[(bool, Option<u64>)]) -> Option<u64> {
        let now = Instant::now() + Duration::from_secs(60);
        let entry = |&(was_answered, idle): &(bool, Option<u64>)| Entry {
            idle_since: idle.map(|idle| now - Duration::from_millis(idle)),
            was_answered,
            evicted: CancellationToken::new(),
        };
        gives_way(&(0..).zip(connections.iter().map(entry)).collect(), now)
    }

    #[test]
    fn the_longest_idle_gives_way_and_never_one_that_is_busy_or_new() {
        assert_eq!(choice(&[(true, None), (false, Some(500)), (true, Some(900))]), Some(2));
        assert_eq!(choice(&[(true, None), (false, Some(250))]), Some(1));
        assert_eq!(choice(&[(true, None), (false, Some(249))]), None);
    }

    #[test]
    fn a_flood_of_silent_connections_spares_those_in_use() {
        assert_eq!(choice(&[(true, Some(9000)), (false, Some(500)), (false, Some(600))]), Some(2));
        assert_eq!(choice(&[(true, Some(9000)), (false, Some(5)), (false, Some(6))]), None);
    }

    #[tokio::test]
    async fn a_newcomer_takes_the_place_of_an_idle_connection_and_not_of_a_busy_one() {
        let mut listener = Listener::bind(([127, 0, 0, 1], 0).into(), 2).await.unwrap();
        let address = listener.sockets.first.local_addr().unwrap();
        let mut connect = async || {
            let _client = TcpStream::connect(address).await.unwrap();
            listener.accept().await.1
        };
        let working = connect().await;
        let _busy = working.connection.clone().busy();
        let idle = connect().await;
        let newcomer = connect().await;
        let evicted = [&working, &idle, &newcomer].map(|slot| slot.evicted.is_cancelled());
        assert_eq!(evicted, [false, true, false]);
    }
}
