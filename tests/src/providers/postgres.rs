//! A real PostgreSQL, which takes connections with and without TLS.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::password;
use crate::ca::{self, Ca};
use crate::process::{Signal, hand_over};
use crate::{Process, Program, Site, block_on, runtime, tools};

pub const SUPERUSER: &str = "postgres";

pub struct Postgres {
    process: Process,
    dir: PathBuf,
    port: u16,
    password: String,
}

impl Postgres {
    pub fn start(site: &Arc<Site>) -> Result<Self> {
        Self::start_with(site, &[])
    }

    /// With `settings` such as `--max_connections=20`, which replace the usual ones.
    pub fn start_with(site: &Arc<Site>, settings: &[&str]) -> Result<Self> {
        let (dir, port) = (site.unprivileged_data_dir("postgres")?, site.port()?);
        let (identity, password) = (Ca::sandbox().server(&[])?, password());
        for (name, content) in [
            ("password", &password),
            ("tls.crt", &identity.certificate),
            ("tls.key", &identity.key),
        ] {
            fs::write(dir.join(name), content)?;
            fs::set_permissions(dir.join(name), fs::Permissions::from_mode(0o600))?;
            hand_over(&dir.join(name))?;
        }
        initialize(&dir)?;
        let program = Program::new(tools::POSTGRESQL.bin("postgres")?)
            .arg("-D")
            .arg(dir.join("data"))
            .args(["--listen_addresses=127.0.0.1", "--unix_socket_directories="])
            .args(["--fsync=off", "--max_connections=300", "--ssl=on"])
            .args(settings)
            .flag("--port", port.to_string())
            .flag("--ssl_cert_file", dir.join("tls.crt"))
            .flag("--ssl_key_file", dir.join("tls.key"))
            // SIGTERM would wait for every client to leave.
            .stop_signal(Signal::SIGINT)
            .unprivileged();
        Ok(Self { process: site.spawn("postgres", program)?, dir, port, password })
    }

    /// Replaces it with a new and empty server, at the same address.
    pub fn recreate(&self) -> Result<()> {
        self.process.stop()?;
        fs::remove_dir_all(self.dir.join("data"))?;
        initialize(&self.dir)?;
        self.process.start()?;
        self.wait_ready()
    }

    pub fn wait_ready(&self) -> Result<()> {
        self.process.wait_until(|| self.admin().map(drop))
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The superuser's.
    pub fn password(&self) -> &str {
        &self.password
    }

    /// How the superuser connects to `database`.
    pub fn admin_config(&self, database: &str) -> Config {
        let mut config = Config::new();
        config.host("127.0.0.1").port(self.port).dbname(database);
        config.user(SUPERUSER).password(&self.password);
        config
    }

    /// A superuser's session in the database `postgres`.
    pub fn admin(&self) -> Result<Session> {
        Session::open(&self.admin_config("postgres"))
    }
}

fn initialize(dir: &Path) -> Result<()> {
    Program::new(tools::POSTGRESQL.bin("initdb")?)
        .args(["--no-sync", "--no-locale", "--encoding=UTF8"])
        // Unoptimized builds take a tenth of a second over the usual 4,096 rounds.
        .args(["--auth=scram-sha-256", "--set=scram_iterations=16"])
        .flag("--username", SUPERUSER)
        .flag("--pwfile", dir.join("password"))
        .arg(dir.join("data"))
        .unprivileged()
        .run()?;
    Ok(())
}

/// One connection. Errors carry PostgreSQL's own message.
pub struct Session(Client);

impl Session {
    pub fn open(config: &Config) -> Result<Self> {
        block_on(connect(config)).map(Self)
    }

    /// Connects by a tenant's `DATABASE_URL`.
    pub fn from_url(url: &str) -> Result<Self> {
        Self::open(&Self::config(url)?)
    }

    /// A tenant's `DATABASE_URL`, as settings for [`Self::open`].
    pub fn config(url: &str) -> Result<Config> {
        // The driver does not know this mode, and `connect` verifies in any case.
        Ok(url.replace("sslmode=verify-full", "sslmode=require").parse()?)
    }

    /// Runs statements, and gives each row as `psql -At` prints it.
    pub fn query(&self, sql: &str) -> Result<Vec<String>> {
        let messages = block_on(self.0.simple_query(sql)).map_err(explain)?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => {
                let columns = (0..row.len()).map(|n| row.get(n).unwrap_or_default());
                Some(columns.collect::<Vec<_>>().join("|"))
            }
            _ => None,
        });
        Ok(rows.collect())
    }
}

pub(super) async fn connect(config: &Config) -> Result<Client> {
    let tls = MakeRustlsConnect::new(ca::trusting(&Ca::sandbox().pem())?);
    let (client, connection) = config.connect(tls).await.map_err(explain)?;
    runtime().spawn(connection);
    Ok(client)
}

pub(super) fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    match error.as_db_error() {
        Some(error) => anyhow!("{}: {}", error.severity(), error.message()),
        None => error.into(),
    }
}
