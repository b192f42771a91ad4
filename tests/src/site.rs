//! The folders and ports that a group of processes lives in.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::net::TcpSocket;

use crate::ca::{Ca, Identity};
use crate::process::{self, Process, Program};

/// Below the ephemeral range, so that no client socket takes the port of a restarting server,
/// even one that derives a second port by adding 10000, as SeaweedFS does.
const PORTS: std::ops::Range<u16> = 10_304..20_000;
const BLOCK: u16 = 16;

/// Wakes when its input closes, which happens however we end, SIGKILL included.
const JANITOR: &str = r#"read -r _
groups=$(cat "$1"/*.pid)
for group in $groups; do kill -s INT -- "-$group"; done
[ -z "$groups" ] || sleep 1
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf "$2" "$1"/*.pid"#;

/// Holds pid files, logs, data and ports. No process outlives its site's owner.
pub struct Site {
    dir: PathBuf,
    scratch: PathBuf,
    janitor: Mutex<Child>,
    ports: Mutex<Ports>,
}

/// A block of ports is reserved, against other programs too, by listening on its first one.
#[derive(Default)]
struct Ports {
    reservations: Vec<TcpListener>,
    unused: Vec<u16>,
}

impl Site {
    /// A site under `target/sandboxes`. Its logs stay until the next `make test`.
    pub fn temporary(label: &str) -> Result<Arc<Self>> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        let name = format!("target/sandboxes/{label}-{}-{count}", std::process::id());
        let dir = crate::in_repository(&name);
        let _ = fs::remove_dir_all(&dir);
        Self::at(&dir)
    }

    /// A site whose logs stay in `dir`.
    pub fn at(dir: &Path) -> Result<Arc<Self>> {
        let dir = dir.to_owned();
        fs::create_dir_all(&dir).with_context(|| format!("create {}", dir.display()))?;
        let scratch = tempfile::Builder::new().prefix("tenure-").tempdir()?.keep();
        fs::set_permissions(&scratch, fs::Permissions::from_mode(0o711))?;
        let janitor = Command::new("sh")
            .args(["-c", JANITOR, "tenure-janitor"])
            .args([&dir, &scratch])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let site = Self { dir, scratch, janitor: Mutex::new(janitor), ports: Mutex::default() };
        site.write("ca.crt", Ca::sandbox().pem())?;
        Ok(Arc::new(site))
    }

    /// Where `NAME.pid`, `NAME.log` and configuration files go.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The certificate of [`Ca::sandbox`].
    pub fn ca_file(&self) -> PathBuf {
        self.dir.join("ca.crt")
    }

    /// Writes a file in [`Self::dir`] that only we can read.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        std::io::Write::write_all(&mut file, content.as_ref())?;
        let path = self.dir.join(name);
        file.persist(&path)?;
        Ok(path)
    }

    /// Writes `NAME.crt` and `NAME.key`.
    pub fn write_identity(&self, name: &str, identity: &Identity) -> Result<(PathBuf, PathBuf)> {
        Ok((
            self.write(&format!("{name}.crt"), &identity.certificate)?,
            self.write(&format!("{name}.key"), &identity.key)?,
        ))
    }

    /// A private folder for a service's data, removed with the site.
    pub fn data_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.scratch.join(name);
        fs::create_dir_all(&dir)?;
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o700))?;
        Ok(dir)
    }

    /// A [`Self::data_dir`] for a [`Program::unprivileged`], which cannot count on reading
    /// [`Self::dir`]. Give it the files that you put there with [`process::hand_over`].
    pub fn unprivileged_data_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.data_dir(name)?;
        process::hand_over(&dir)?;
        Ok(dir)
    }

    /// A free loopback port, which no other site gets while this one lives.
    pub fn port(&self) -> Result<u16> {
        let listen = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
        let mut ports = self.ports.lock();
        loop {
            match ports.unused.pop() {
                Some(port) if probe(port).is_ok() => return Ok(port),
                Some(_) => {}
                None => {
                    // From a random block, so that a port just given up is seldom reused at once.
                    let mut blocks: Vec<_> = PORTS.step_by(BLOCK.into()).collect();
                    let start = rand::random_range(0..blocks.len());
                    blocks.rotate_left(start);
                    let (first, reservation) = blocks
                        .into_iter()
                        .find_map(|first| Some((first, listen(first)?)))
                        .with_context(|| format!("no free port in {PORTS:?}"))?;
                    ports.reservations.push(reservation);
                    ports.unused = (first + 1..first + BLOCK).rev().collect();
                }
            }
        }
    }

    /// Starts `program`, with its output in `NAME.log` and its id in `NAME.pid`.
    pub fn spawn(self: &Arc<Self>, name: &str, program: Program) -> Result<Process> {
        let process = Process::new(self, name, program);
        process.start()?;
        Ok(process)
    }
}

/// Fails if the port has a listener. It does not listen itself: a child that another thread
/// forks meanwhile keeps the socket until its exec, and would keep the port from its server.
fn probe(port: u16) -> std::io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())
}

impl Drop for Site {
    fn drop(&mut self) {
        // Waiting closes the janitor's input first.
        let _ = self.janitor.get_mut().wait();
    }
}
