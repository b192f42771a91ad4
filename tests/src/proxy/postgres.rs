//! The proxy's PostgreSQL side. It knows just enough of the wire protocol to pair each statement
//! with its answer.

use std::collections::{HashMap, VecDeque};
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use super::{Before, Call, Entry, State, System};

/// One for each ReadyForQuery that the server owes, with the write that it will conclude.
type Owed = Mutex<VecDeque<Option<Call>>>;

pub async fn serve(state: Arc<State>, mut client: TcpStream, upstream: u16) -> Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream)).await?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let owed = Owed::new([None].into());
    tokio::select! {
        end = requests(&state, &owed, from_client, to_server) => end,
        end = answers(&state, &owed, from_server, to_client) => end,
    }
}

async fn requests(
    state: &State,
    owed: &Owed,
    mut client: ReadHalf<'_>,
    mut server: WriteHalf<'_>,
) -> Result<()> {
    let startup = read(&mut client, 0).await?;
    let session = String::from_utf8_lossy(&startup).into_owned();
    let connect = describe("CONNECT", &session);
    ensure!(state.admit(&Call { write: false, ..connect }).await == Before::Pass, "refused");
    server.write_all(&startup).await?;

    let mut prepared = HashMap::new();
    let mut bound = None;
    loop {
        let message = read(&mut client, 1).await?;
        let body = String::from_utf8_lossy(&message[5..]);
        let field = |n| body.split('\0').nth(n).unwrap_or_default();
        match message[0] {
            b'P' => drop(prepared.insert(field(0).to_owned(), field(1).to_owned())),
            b'B' => {
                let detail = format!("{session}{body}");
                bound = prepared.get(field(1)).map(|sql| describe(sql, &detail));
            }
            b'Q' => bound = Some(describe(field(0), &session)),
            _ => {}
        }
        if let (b'B' | b'Q', Some(call)) = (message[0], &bound) {
            ensure!(state.admit(call).await == Before::Pass, "refused");
        }
        if matches!(message[0], b'Q' | b'S') {
            owed.lock().push_back(bound.take().filter(|call| call.write));
        }
        server.write_all(&message).await?;
    }
}

async fn answers(
    state: &State,
    owed: &Owed,
    mut server: ReadHalf<'_>,
    mut client: WriteHalf<'_>,
) -> Result<()> {
    let (mut held, mut succeeded) = (Vec::new(), true);
    loop {
        let message = read(&mut server, 1).await?;
        succeeded &= message[0] != b'E';
        if message[0] == b'Z' {
            let concluded = owed.lock().pop_front().flatten();
            if let Some(call) = concluded {
                state.settle(Entry { call, succeeded, created: None })?;
            }
            succeeded = true;
        }
        let in_write = message[0] != b'Z' && matches!(owed.lock().front(), Some(Some(_)));
        held.extend(message);
        if !in_write {
            client.write_all(&std::mem::take(&mut held)).await?;
        }
    }
}

/// A whole message: a tag of `tag_size` bytes, a length that counts itself, and a body.
async fn read(stream: &mut ReadHalf<'_>, tag_size: usize) -> Result<Vec<u8>> {
    let head = tag_size + 4;
    let mut message = vec![0; head];
    stream.read_exact(&mut message).await?;
    let length = u32::from_be_bytes(message[tag_size..].try_into()?) as usize;
    ensure!(length >= 4, "a message of length {length}");
    message.resize(tag_size + length, 0);
    stream.read_exact(&mut message[head..]).await?;
    Ok(message)
}

fn describe(sql: &str, detail: &str) -> Call {
    let verb = sql.split_whitespace().next().unwrap_or_default().to_uppercase();
    let reads = ["SELECT", "SET", "SHOW", ""].contains(&verb.as_str());
    Call {
        system: System::Postgres,
        operation: sql.split_whitespace().collect::<Vec<_>>().join(" "),
        detail: detail.into(),
        write: !reads || sql.contains("pg_terminate_backend"),
    }
}
