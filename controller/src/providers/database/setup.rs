//! The role, then the database, then shutting out PUBLIC and earlier passwords.

use rand::distr::{Alphanumeric, SampleString};
use tenure_shared::{
    api::DatabaseService,
    config::{DatabaseConfig, SslMode},
    names,
    plan::Failure,
    reason::Reason,
    record::DatabaseRecord,
};

use super::{
    cnpg::SHORT_WAIT,
    halt::Halt,
    postgres::{Login, Session},
    run::Run,
    specs::{self, DatabaseState, RoleState},
};
use crate::providers::{
    record::Record,
    secret::{Data, TenantSecret},
};

const PASSWORD: &str = "PGPASSWORD";

impl Run<'_> {
    pub async fn provide(&mut self, connection_limit: i32) -> Result<DatabaseService, Halt> {
        let mut record = Record::<DatabaseRecord>::read(self.job)?;
        self.check(&record.now)?;
        let secret = TenantSecret::claim(self.job, names::DATABASE_SECRET).await?;
        let held = secret.value(PASSWORD).filter(|_| secret.is_current());
        record.now.name = self.name.clone();
        record.now.rotating |= held.is_none() && self.catalog.role.is_some();
        record.now.withdrawn = false;
        // Past the check, a loss has been accepted.
        record.now.oid = self.catalog.database.as_ref().map(|database| database.oid);
        record.save().await?;

        // Stored before it is used, so that every later run sets the same one.
        let password =
            held.map_or_else(|| Alphanumeric.sample_string(&mut rand::rng(), 32), String::from);
        let mut data = login(self.config, &self.name, &password);
        data.extend(self.server.ca.clone().map(|pem| ("ca.crt", pem)));
        secret.write(data, Data::new()).await?;

        let session = self.open_role(connection_limit, &password, SHORT_WAIT).await?;
        // That may have taken long, and read the catalog again.
        self.catalog.check(&self.owner, &self.name, &record.now)?;
        let oid = self.create_database().await?;
        if record.now.rotating || self.is_open_to_public() {
            let session = match session {
                Some(session) => session,
                None => self.force_session(&password, self.long_wait()).await?,
            };
            self.shut_out_public(&session).await?;
            if record.now.rotating {
                self.end_earlier_sessions(&session, &password).await?;
            }
        }
        (record.now.oid, record.now.rotating) = (Some(oid), false);
        record.now.revision = self.job.plan.credentials_revision;
        record.save().await?;
        self.set_role(RoleState::Open { connection_limit }, SHORT_WAIT).await?;
        self.set_database(DatabaseState::Open).await?;
        Ok(DatabaseService {
            host: self.config.host.clone(),
            port: self.config.port.into(),
            name: self.name.clone(),
            secret_name: names::DATABASE_SECRET.into(),
        })
    }

    fn check(&self, record: &DatabaseRecord) -> Result<(), Halt> {
        self.role.check()?;
        self.database.check()?;
        let checked = self.catalog.check(&self.owner, &self.name, record);
        // CloudNativePG creates a role and sets its comment in two statements.
        let being_created = self.role.ours().is_some_and(|ours| !specs::was_ever_applied(ours))
            && self.catalog.role.as_ref().is_some_and(|role| role.mark.is_none())
            && self.catalog.database.is_none()
            && record.oid.is_none();
        match checked {
            Err(_) if being_created => Err(self.role.overdue("apply")),
            checked => Ok(checked?),
        }
    }

    /// Gives its OID. A new one takes no connection until PUBLIC has been shut out.
    async fn create_database(&mut self) -> Result<u32, Halt> {
        let found = self.catalog.database.as_ref();
        let state = match found {
            Some(found) if found.allows_connections || !found.open_to_public => DatabaseState::Open,
            _ => DatabaseState::Closed,
        };
        let is_as_wanted = found.is_some_and(|found| {
            found.owner == self.name && found.allows_connections == (state == DatabaseState::Open)
        });
        if !is_as_wanted
            && self.database.matches(&self.database_spec(state))
            && self.database.ours().is_some_and(|ours| specs::is_applied(ours, None))
        {
            // CloudNativePG looks at PostgreSQL only when an object is new or has changed.
            self.database.release().await?;
        }
        self.set_database(state).await?;
        if !is_as_wanted {
            self.reread_catalog().await?;
        }
        let oid = self.catalog.our_database(&self.owner).map(|database| database.oid);
        oid.ok_or_else(|| self.unmet("CloudNativePG has applied it, but the catalog lacks it"))
    }

    fn is_open_to_public(&self) -> bool {
        self.catalog.database.as_ref().is_none_or(|database| database.open_to_public)
    }

    async fn shut_out_public(&mut self, session: &Session) -> Result<(), Halt> {
        if self.is_open_to_public() {
            session.revoke_public(&self.name).await?;
            self.reread_catalog().await?;
        }
        match self.is_open_to_public() {
            true => Err(self.unmet("PUBLIC has a grant from another role, which must revoke it")),
            false => Ok(()),
        }
    }

    /// A session outlives its password, and can set that password again. None of them knows the
    /// new one, so if it still works once they have ended, none did.
    async fn end_earlier_sessions(&self, session: &Session, password: &str) -> Result<(), Halt> {
        session.end_others().await?;
        match self.server.log_in(&self.name, password).await? {
            Login::Refused(_) => Err(self.unmet("a session changed the password during rotation")),
            Login::Open(_) | Login::Full => Ok(()),
        }
    }

    fn unmet(&self, why: &str) -> Halt {
        Failure::transient(Reason::ProviderError, format!("database {}: {why}", self.name)).into()
    }
}

/// The name and password hold nothing that a URL would need escaped.
fn login(config: &DatabaseConfig, name: &str, password: &str) -> Data {
    let DatabaseConfig { host, port, .. } = config;
    let ssl_mode = match config.ssl_mode {
        SslMode::Disable => "disable",
        SslMode::Require => "require",
        SslMode::VerifyFull => "verify-full",
    };
    let address = if host.contains(':') { format!("[{host}]") } else { host.clone() };
    let url = format!("postgresql://{name}:{password}@{address}:{port}/{name}?sslmode={ssl_mode}");
    Data::from([
        ("PGHOST", host.clone()),
        ("PGPORT", port.to_string()),
        ("PGDATABASE", name.into()),
        ("PGUSER", name.into()),
        (PASSWORD, password.into()),
        ("PGSSLMODE", ssl_mode.into()),
        ("DATABASE_URL", url),
    ])
}
