//! Sessions with PostgreSQL: as the unprivileged catalog login, or as a tenant's own role.
//! Everything that needs a superuser is left to CloudNativePG.

use std::time::Duration;

use tenure_shared::{
    api::Part,
    config::{DatabaseConfig, SslMode},
    plan::Failure,
    reason::Reason,
};
use tokio::time::timeout;
use tokio_postgres::{Client, Config, Row, config, error::SqlState, types::Type};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::unverified_tls;
use crate::{
    providers::{mounted::Credentials, provider::unavailable},
    runtime::metrics::provider_call,
};

/// A tenant may set defaults for its role, which must not steer or stop our statements.
const OPTIONS: &str = "-c search_path=pg_catalog -c default_transaction_read_only=off \
                       -c statement_timeout=0 -c lock_timeout=0 -c idle_session_timeout=0";

pub struct Server {
    config: Config,
    tls: MakeRustlsConnect,
    deadline: Duration,
    catalog_login: (String, String),
    /// What a tenant needs in order to verify the server.
    pub ca: Option<String>,
}

pub enum Login {
    Open(Session),
    /// The password is right, and the role has all the connections that it may.
    Full,
    Refused(String),
}

impl Server {
    pub fn new(settings: &DatabaseConfig, credentials: &Credentials) -> Result<Self, Failure> {
        let mut config = Config::new();
        // Not the tenant's database, which the tenant can close and we must be able to drop.
        config.host(&settings.host).port(settings.port).dbname("postgres");
        config.application_name("tenure").options(OPTIONS).ssl_mode(match settings.ssl_mode {
            SslMode::Disable => config::SslMode::Disable,
            SslMode::Require | SslMode::VerifyFull => config::SslMode::Require,
        });
        let verifies = settings.ssl_mode == SslMode::VerifyFull;
        let tls = match verifies {
            true => credentials.tls()?,
            false => unverified_tls::config(),
        };
        let value = |key| credentials.value(key).to_owned();
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls),
            deadline: Duration::from_secs(settings.pace.timeout_seconds),
            catalog_login: (value("username"), value("password")),
            ca: credentials.ca().filter(|_| verifies).map(String::from),
        })
    }

    pub async fn catalog_session(&self) -> Result<Session, Failure> {
        let (user, password) = &self.catalog_login;
        let why = match self.log_in(user, password).await? {
            Login::Open(session) => return Ok(session),
            Login::Full => "too many connections".into(),
            Login::Refused(why) => why,
        };
        let message = format!("PostgreSQL refuses the login in the provider's Secret: {why}");
        Err(Failure::transient(Reason::ProviderAccessDenied, message))
    }

    pub async fn log_in(&self, user: &str, password: &str) -> Result<Login, Failure> {
        let mut config = self.config.clone();
        config.user(user).password(password);
        call("Connect", self.deadline, async {
            let error = match config.connect(self.tls.clone()).await {
                Ok((client, connection)) => {
                    // It ends when the client is dropped.
                    tokio::spawn(connection);
                    return Ok(Login::Open(Session { client, deadline: self.deadline }));
                }
                Err(error) => error,
            };
            match error.as_db_error().map(|error| (error.code(), error.message())) {
                // The server's own limit is met before the password is checked, and names no role.
                Some((&SqlState::TOO_MANY_CONNECTIONS, why)) if why.contains(user) => {
                    Ok(Login::Full)
                }
                Some((code, why)) if code.code().starts_with("28") => {
                    Ok(Login::Refused(why.into()))
                }
                _ => Err(error),
            }
        })
        .await
    }
}

pub struct Session {
    client: Client,
    deadline: Duration,
}

impl Session {
    /// At most one row, of a query whose `$1` is `name`.
    pub async fn lookup(&self, query: &str, name: &str) -> Result<Option<Row>, Failure> {
        let parameters = [(&name as _, Type::TEXT)];
        let rows = self.client.query_typed(query, &parameters);
        Ok(call("ReadCatalog", self.deadline, rows).await?.pop())
    }

    /// Only warns unless this role owns the database, so read the catalog afterwards.
    pub async fn revoke_public(&self, database: &str) -> Result<(), Failure> {
        let database = database.replace('"', "\"\"");
        let revoke = format!("REVOKE ALL ON DATABASE \"{database}\" FROM PUBLIC");
        call("RevokePublic", self.deadline, self.client.batch_execute(&revoke)).await
    }

    /// Returns once the role's other sessions, as they are now, have ended.
    pub async fn end_others(&self) -> Result<(), Failure> {
        const SIGNAL: &str = "SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity \
                              WHERE usename = session_user AND pid <> pg_backend_pid()";
        const LEFT: &str = "SELECT FROM pg_stat_activity WHERE pid = ANY($1)";
        call("EndSessions", self.deadline, async {
            let signalled = self.client.query_typed(SIGNAL, &[]).await?;
            let pids = signalled.iter().map(|row| row.try_get(0));
            let pids = pids.collect::<Result<Vec<i32>, _>>()?;
            while !self.client.query_typed(LEFT, &[(&pids, Type::INT4_ARRAY)]).await?.is_empty() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            Ok(())
        })
        .await
    }

    /// Clears what the role has left in `postgres`, which would keep it from being dropped.
    pub async fn drop_owned(&self) -> Result<(), Failure> {
        let statement = self.client.batch_execute("DROP OWNED BY CURRENT_USER");
        call("DropOwned", self.deadline, statement).await
    }
}

async fn call<T>(
    operation: &'static str,
    deadline: Duration,
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Failure> {
    provider_call(Part::Database, operation, async {
        let answer = timeout(deadline, request).await;
        answer.map_err(|late| unavailable("PostgreSQL", &late))?.map_err(|error| {
            let Some(refusal) = error.as_db_error() else {
                return unavailable("PostgreSQL", &error);
            };
            let message = format!("PostgreSQL answered {operation} with: {}", refusal.message());
            Failure::transient(Reason::ProviderError, message)
        })
    })
    .await
}
