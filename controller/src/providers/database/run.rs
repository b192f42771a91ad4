//! One run for one tenant: what it has seen, and the moves that set-up and teardown share.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tenure_shared::{
    config::DatabaseConfig,
    names,
    plan::Failure,
    providers::database::{AdoptedSettings, NO_LIMIT},
    reason::Reason,
};

use super::{
    adoption,
    catalog::{self, Catalog, Role},
    cnpg::{Objects, SHORT_WAIT},
    halt::{Halt, progress},
    holder::Holder,
    postgres::{Abilities, Login, MAINTENANCE_DATABASE, Server, Session},
    sessions,
    specs::{self, DatabaseState, RoleState},
};
use crate::providers::{job::Job, provider::Progress};

/// The catalog login's session, and what it saw first.
pub struct Connection {
    server: Arc<Server>,
    session: Session,
    abilities: Abilities,
    catalog: Catalog,
}

impl Connection {
    pub async fn open(server: Arc<Server>, job: &Job) -> Result<Self, Failure> {
        let session = server.catalog_session().await?;
        let abilities = session.abilities().await?;
        let catalog = Catalog::read(&session, &names::database(&job.tenant.slug)).await?;
        Ok(Self { server, session, abilities, catalog })
    }
}

pub struct Run<'a> {
    pub job: &'a Job,
    pub config: &'a DatabaseConfig,
    pub cnpg: Objects<'a>,
    pub server: Arc<Server>,
    /// The catalog login's session.
    pub session: Arc<Session>,
    pub abilities: Abilities,
    pub holder: Holder,
    /// Of both the role and the database.
    pub name: String,
    pub catalog: Catalog,
    pub adopted: AdoptedSettings,
    /// For logging in as the role when the tenant is not to.
    pub teardown_password: String,
}

impl<'a> Run<'a> {
    pub fn new(cnpg: Objects<'a>, connection: Connection, teardown_password: String) -> Self {
        let Connection { server, session, abilities, catalog } = connection;
        let holder = Holder::of(cnpg.job);
        Self {
            job: cnpg.job,
            config: cnpg.config,
            name: names::database(&cnpg.job.tenant.slug),
            adopted: adoption::settings(&holder, &catalog),
            session: session.into(),
            cnpg,
            server,
            abilities,
            holder,
            catalog,
            teardown_password,
        }
    }

    /// Ends the run. CloudNativePG serves one object at a time, so if it is late, a lock of any
    /// tenant's may be the cause.
    pub async fn conclude<T>(&self, outcome: Result<T, Halt>) -> Result<Progress<T>, Failure> {
        if outcome.as_ref().is_err_and(Halt::awaits_cloudnative_pg) {
            let mut blockers = self.blockers().await?;
            let beyond_us = sessions::blocked_by(&blockers, &self.abilities);
            blockers.retain(|it| self.abilities.can_signal && !it.is_prepared_transaction());
            self.session.end(&blockers).await?;
            beyond_us.map_or(Ok(()), Err)?;
        }
        progress(outcome)
    }

    pub async fn blockers(&self) -> Result<Vec<sessions::Backend>, Failure> {
        self.session.blockers(&catalog::installation_prefix(&self.job.mark)).await
    }

    pub async fn reread_catalog(&mut self) -> Result<(), Failure> {
        self.catalog = Catalog::read(&self.session, &self.name).await?;
        Ok(())
    }

    pub fn our_role(&self) -> Option<&Role> {
        self.holder.role(&self.catalog)
    }

    pub fn our_database(&self) -> Option<&catalog::Database> {
        self.holder.database(&self.catalog)
    }

    /// For a wait that a later run could not take up, since it would have to undo it first.
    pub fn long_wait(&self) -> Duration {
        Duration::from_secs(self.config.pace.timeout_seconds) * 4
    }

    pub fn again(&self) -> Halt {
        Halt::Waiting(format!("waiting for PostgreSQL to show the change to {}", self.name))
    }

    pub fn unmet(&self, why: &str) -> Halt {
        Failure::transient(Reason::ProviderError, format!("database {}: {why}", self.name)).into()
    }

    fn role_spec(&self, state: RoleState) -> Value {
        specs::role(&self.config.cluster, &self.job.mark, self.adopted, state)
    }

    pub async fn set_role(&mut self, state: RoleState, patience: Duration) -> Result<(), Halt> {
        self.cnpg.role.put(self.role_spec(state)).await?;
        self.cnpg.role.wait_applied(None, patience).await
    }

    /// [`set_role`](Self::set_role), for when the catalog shows the role to be otherwise.
    pub async fn change_role(&mut self, state: RoleState, patience: Duration) -> Result<(), Halt> {
        self.cnpg.role.release_if_spent(&self.role_spec(state)).await?;
        self.set_role(state, patience).await?;
        Ok(self.reread_catalog().await?)
    }

    pub async fn set_database(&mut self, state: DatabaseState) -> Result<(), Halt> {
        if self.cnpg.database.ours().is_some_and(|ours| specs::is_dead_end(ours, state)) {
            self.cnpg.database.release().await?;
        }
        self.cnpg
            .database
            .put(specs::database(&self.config.cluster, &self.job.mark, state))
            .await?;
        self.cnpg.database.wait_applied(None, SHORT_WAIT).await
    }

    /// [`set_database`](Self::set_database), for when the catalog shows it to be otherwise.
    pub async fn change_database(&mut self, state: DatabaseState) -> Result<(), Halt> {
        let spec = specs::database(&self.config.cluster, &self.job.mark, state);
        self.cnpg.database.release_if_spent(&spec).await?;
        self.set_database(state).await?;
        Ok(self.reread_catalog().await?)
    }

    /// Logs in as the tenant's role.
    pub async fn log_in(&self, password: &str) -> Result<Login, Failure> {
        self.server.log_in(&self.name, password, MAINTENANCE_DATABASE, &self.abilities).await
    }

    /// Has CloudNativePG apply the whole role again, as one that logs in with `password`.
    pub async fn set_password(
        &mut self,
        connection_limit: i32,
        password: &str,
        patience: Duration,
    ) -> Result<(), Halt> {
        // The password goes first, so that a locked role never reopens under an old one.
        let exists = self.cnpg.role.ours().is_some();
        let version = self.cnpg.password_secret.write(password, exists).await?;
        self.cnpg.role.put(self.role_spec(RoleState::Open { connection_limit })).await?;
        self.cnpg.role.wait_applied(Some(&version), patience).await?;
        Ok(self.reread_catalog().await?)
    }

    /// Makes the role one that logs in with `password`, and proves it by logging in. Gives no
    /// session if the role has all the connections that it may.
    pub async fn open_role(
        &mut self,
        connection_limit: i32,
        password: &str,
        patience: Duration,
    ) -> Result<Option<Session>, Halt> {
        let state = RoleState::Open { connection_limit };
        let has_failed = self.cnpg.role.ours().is_some_and(|ours| specs::error(ours).is_some());
        if self.cnpg.role.matches(&self.role_spec(state)) && !has_failed {
            let was_applied = self.cnpg.role.is_applied();
            self.set_role(state, patience).await?;
            if !was_applied {
                self.reread_catalog().await?;
            }
            if self.is_open(connection_limit) {
                match self.log_in(password).await? {
                    Login::Open(session) => return Ok(Some(session)),
                    Login::Full => return Ok(None),
                    Login::Refused(_) => {}
                }
            }
        }
        // CloudNativePG repairs nothing that was changed in SQL, unless it is prompted.
        self.set_password(connection_limit, password, patience).await?;
        if !self.is_open(connection_limit) {
            return Err(self.not_applied("the catalog does not show it so; check database.host"));
        }
        match self.log_in(password).await? {
            Login::Open(session) => Ok(Some(session)),
            Login::Full => Ok(None),
            Login::Refused(why) => Err(self.refused(&why)),
        }
    }

    /// A session as the role, whatever its pool holds. The caller sets the limit again.
    pub async fn force_session(
        &mut self,
        password: &str,
        patience: Duration,
    ) -> Result<Session, Halt> {
        let session = self.open_role(NO_LIMIT, password, patience).await?;
        let message = format!("role {} has too many connections", self.name);
        Ok(session.ok_or(Failure::transient(Reason::ProviderError, message))?)
    }

    fn is_open(&self, connection_limit: i32) -> bool {
        self.catalog.role.as_ref().is_some_and(|role| {
            self.holder.has_marked(&role.mark)
                && role.login
                && role.connection_limit == connection_limit
                && role.inherit != self.adopted.no_inherit
                && role.extras.is_empty()
        })
    }

    /// For a password that was applied a moment ago, and does not work.
    pub fn refused(&self, why: &str) -> Halt {
        if self.abilities.can_signal || !self.our_role().is_some_and(|role| role.has_sessions) {
            return self.not_applied(&format!("it cannot log in: {why}"));
        }
        let message = format!(
            "Tenure cannot log in as role {} ({why}), as happens when one of its open sessions \
             changes its password; {}",
            self.name,
            sessions::remedy(&self.name, &self.abilities)
        );
        Failure::needs_admin(Reason::BlockedBySession, message).into()
    }

    fn not_applied(&self, fault: &str) -> Halt {
        let message = format!("CloudNativePG has applied role {}, but {fault}", self.name);
        Failure::transient(Reason::ProviderError, message).into()
    }
}
