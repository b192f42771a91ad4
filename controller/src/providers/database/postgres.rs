//! Sessions with PostgreSQL: as the catalog login, or as a tenant's own role.
//! Everything that needs a superuser is left to CloudNativePG.

use std::time::Duration;

use jiff::Timestamp;
use tenure_shared::{
    api::Part,
    config::{DatabaseConfig, SslMode},
    plan::Failure,
    reason::Reason,
};
use tokio::time::timeout;
use tokio_postgres::{
    Client, Config, Error, Row, config,
    error::SqlState,
    types::{ToSql, Type},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{ca_expiry, unverified_tls};
use crate::{
    providers::{mounted::Credentials, provider::unavailable},
    runtime::metrics::{CA_EXPIRY, provider_call},
};

/// Not the tenant's database, which the tenant can close and we must be able to drop.
pub const MAINTENANCE_DATABASE: &str = "postgres";

/// A tenant may set defaults for its role, which must not steer or stop our statements.
const OPTIONS: &str = "-c search_path=pg_catalog -c default_transaction_read_only=off \
                       -c statement_timeout=0 -c lock_timeout=0 -c idle_session_timeout=0 \
                       -c idle_in_transaction_session_timeout=0 -c local_preload_libraries=";

const FULL: &str = "PostgreSQL has no connection free; give tenants a database.connectionLimit, \
                    and keep some for Tenure: set reserved_connections, and grant its login \
                    pg_use_reserved_connections";

/// What the catalog login and the server can do.
#[derive(Clone, Debug, Default)]
pub struct Abilities {
    pub login: String,
    /// The login has `pg_signal_backend`, and so can end a tenant's sessions.
    pub can_signal: bool,
    /// A server that does not know this setting refuses a login that names it.
    pub has_transaction_timeout: bool,
}

pub struct Server {
    config: Config,
    tls: MakeRustlsConnect,
    deadline: Duration,
    catalog_login: (String, String),
    /// What a tenant needs in order to verify the server.
    pub ca: Option<String>,
    pub ca_end: Option<Timestamp>,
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
        config.host(&settings.host).port(settings.port);
        config.application_name("tenure").ssl_mode(match settings.ssl_mode {
            SslMode::Disable => config::SslMode::Disable,
            SslMode::Require | SslMode::VerifyFull => config::SslMode::Require,
        });
        let verifies = settings.ssl_mode == SslMode::VerifyFull;
        let tls = match verifies {
            true => credentials.tls()?,
            false => unverified_tls::config(),
        };
        let ca = credentials.ca().filter(|_| verifies);
        let (ca_end, label) = (ca.and_then(ca_expiry::end_of), [Part::Database.key()]);
        match ca_end {
            Some(end) => CA_EXPIRY.with_label_values(&label).set(end.as_second()),
            None => drop(CA_EXPIRY.remove_label_values(&label)),
        }
        let value = |key| credentials.value(key).to_owned();
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls),
            deadline: Duration::from_secs(settings.pace.timeout_seconds),
            catalog_login: (value("username"), value("password")),
            ca: ca.map(String::from),
            ca_end,
        })
    }

    pub async fn catalog_session(&self) -> Result<Session, Failure> {
        let (user, password) = &self.catalog_login;
        let unknown = Abilities::default();
        let (why, needs_admin) =
            match self.log_in(user, password, MAINTENANCE_DATABASE, &unknown).await? {
                Login::Open(session) => return Ok(session),
                Login::Full => ("too many connections".into(), false),
                Login::Refused(why) => (why, true),
            };
        let message = format!("PostgreSQL refuses the login in the provider's Secret: {why}");
        Err(Failure { reason: Reason::ProviderAccessDenied, message, needs_admin })
    }

    pub async fn log_in(
        &self,
        user: &str,
        password: &str,
        database: &str,
        abilities: &Abilities,
    ) -> Result<Login, Failure> {
        let mut config = self.config.clone();
        let more = if abilities.has_transaction_timeout { " -c transaction_timeout=0" } else { "" };
        config.user(user).password(password).dbname(database).options(format!("{OPTIONS}{more}"));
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
    /// Runs a query whose parameters are all text, and reads each row.
    pub async fn select<T>(
        &self,
        query: &str,
        parameters: &[&str],
        read: impl Fn(&Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Failure> {
        let parameters: Vec<(&(dyn ToSql + Sync), Type)> =
            parameters.iter().map(|text| (text as _, Type::TEXT)).collect();
        let rows = call("ReadCatalog", self.deadline, self.client.query_typed(query, &parameters));
        rows.await?.iter().map(read).collect::<Result<_, _>>().map_err(|error| {
            let message = format!("cannot read PostgreSQL's catalog: {error}");
            Failure::transient(Reason::ProviderError, message)
        })
    }

    pub async fn abilities(&self) -> Result<Abilities, Failure> {
        const QUERY: &str = "SELECT current_user::text, pg_has_role('pg_signal_backend', 'USAGE'), \
                             current_setting('transaction_timeout', true) IS NOT NULL";
        let read = |row: &Row| {
            Ok(Abilities {
                login: row.try_get(0)?,
                can_signal: row.try_get(1)?,
                has_transaction_timeout: row.try_get(2)?,
            })
        };
        Ok(self.select(QUERY, &[], read).await?.pop().unwrap_or_default())
    }

    pub async fn pid(&self) -> Result<i32, Failure> {
        let pids = self.select("SELECT pg_backend_pid()", &[], |row| row.try_get(0)).await?;
        Ok(pids.into_iter().next().unwrap_or_default())
    }

    /// Only warns unless this role owns the database, so read the catalog afterwards.
    pub async fn revoke_public(&self, database: &str) -> Result<(), Failure> {
        let database = database.replace('"', "\"\"");
        let revoke = format!("REVOKE ALL ON DATABASE \"{database}\" FROM PUBLIC");
        call("RevokePublic", self.deadline, self.client.batch_execute(&revoke)).await
    }

    /// Asks a process to end, unless it is seen to be another role's. Gives whether it did ask.
    pub async fn signal(&self, pid: i32, role: &str) -> Result<bool, Failure> {
        const SIGNAL: &str = "SELECT pg_terminate_backend($1) WHERE NOT EXISTS \
                              (SELECT FROM pg_stat_activity WHERE pid = $1 AND usename <> $2)";
        call("EndSessions", self.deadline, async {
            match self.client.query_typed(SIGNAL, &[(&pid, Type::INT4), (&role, Type::TEXT)]).await
            {
                Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => Ok(false),
                rows => Ok(!rows?.is_empty()),
            }
        })
        .await
    }

    pub async fn wait_ended(&self, pids: &[i32]) -> Result<(), Failure> {
        const LEFT: &str = "SELECT FROM pg_stat_activity WHERE pid = ANY($1)";
        if pids.is_empty() {
            return Ok(());
        }
        call("EndSessions", self.deadline, async {
            while !self.client.query_typed(LEFT, &[(&pids, Type::INT4_ARRAY)]).await?.is_empty() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            Ok(())
        })
        .await
    }

    /// Clears what the role has left in this database, which would keep it from being dropped.
    pub async fn drop_owned(&self) -> Result<(), Failure> {
        let statement = self.client.batch_execute("DROP OWNED BY CURRENT_USER");
        call("DropOwned", self.deadline, statement).await
    }
}

async fn call<T>(
    operation: &'static str,
    deadline: Duration,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T, Failure> {
    provider_call(Part::Database, operation, async {
        let answer = timeout(deadline, request).await;
        answer.map_err(|late| unavailable("PostgreSQL", &late))?.map_err(|error| {
            let Some(refusal) = error.as_db_error() else {
                return unavailable("PostgreSQL", &error);
            };
            let message = match refusal.code() {
                &SqlState::TOO_MANY_CONNECTIONS => FULL.into(),
                _ => format!("PostgreSQL answered {operation} with: {}", refusal.message()),
            };
            let needs_admin = *refusal.code() == SqlState::INSUFFICIENT_PRIVILEGE;
            Failure { reason: Reason::ProviderError, message, needs_admin }
        })
    })
    .await
}
