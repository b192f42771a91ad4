//! One run for one tenant: what it has seen, and the moves that set-up and teardown share.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tenure_shared::{
    config::DatabaseConfig, names, plan::Failure, providers::database::NO_LIMIT, reason::Reason,
};

use super::{
    catalog::Catalog,
    cnpg::{Object, PasswordSecret, SHORT_WAIT},
    halt::Halt,
    postgres::{Login, Server, Session},
    specs::{self, DatabaseState, Kind, RoleState},
};
use crate::providers::{job::Job, ownership::PartOwner};

pub struct Run<'a> {
    pub job: &'a Job,
    pub config: &'a DatabaseConfig,
    pub server: Arc<Server>,
    pub owner: PartOwner,
    /// Of both the role and the database.
    pub name: String,
    pub catalog: Catalog,
    pub role: Object<'a>,
    pub database: Object<'a>,
    pub password_secret: PasswordSecret<'a>,
    reader: Session,
}

impl<'a> Run<'a> {
    pub async fn begin(
        job: &'a Job,
        config: &'a DatabaseConfig,
        server: Arc<Server>,
    ) -> Result<Self, Failure> {
        let (reader, name) = (server.catalog_session().await?, names::database(&job.tenant.slug));
        // Objects first: the catalog is then at least as new as what their status says.
        let role = Object::read(job, config, Kind::Role).await?;
        let database = Object::read(job, config, Kind::Database).await?;
        let catalog = Catalog::read(&reader, &name).await?;
        let (owner, password_secret) = (PartOwner::of(job), PasswordSecret::of(job, config));
        Ok(Self {
            job,
            config,
            server,
            owner,
            name,
            catalog,
            role,
            database,
            password_secret,
            reader,
        })
    }

    pub async fn reread_catalog(&mut self) -> Result<(), Failure> {
        self.catalog = Catalog::read(&self.reader, &self.name).await?;
        Ok(())
    }

    /// For a wait that a later run could not take up, since it would have to undo it first.
    pub fn long_wait(&self) -> Duration {
        Duration::from_secs(self.config.pace.timeout_seconds) * 4
    }

    pub fn role_spec(&self, state: RoleState) -> Value {
        specs::role(&self.config.cluster, &self.job.mark, state)
    }

    pub fn database_spec(&self, state: DatabaseState) -> Value {
        specs::database(&self.config.cluster, &self.job.mark, state)
    }

    pub async fn set_role(&mut self, state: RoleState, patience: Duration) -> Result<(), Halt> {
        self.role.put(self.role_spec(state)).await?;
        self.role.wait_applied(None, patience).await
    }

    pub async fn set_database(&mut self, state: DatabaseState) -> Result<(), Halt> {
        self.database.put(self.database_spec(state)).await?;
        self.database.wait_applied(None, SHORT_WAIT).await
    }

    /// Makes the role one that logs in with `password`, and proves it by logging in. Gives no
    /// session if the role has all the connections that it may.
    pub async fn open_role(
        &mut self,
        connection_limit: i32,
        password: &str,
        patience: Duration,
    ) -> Result<Option<Session>, Halt> {
        let spec = self.role_spec(RoleState::Open { connection_limit });
        // The password goes first, so that a locked role never reopens under an old one.
        let mut apply = !self.role.matches(&spec)
            || self.role.ours().is_some_and(|ours| specs::error(ours).is_some());
        loop {
            let was_applied = self.role.ours().is_some_and(|ours| specs::is_applied(ours, None));
            let version = match apply {
                true => {
                    Some(self.password_secret.write(password, self.role.ours().is_some()).await?)
                }
                false => None,
            };
            self.role.put(spec.clone()).await?;
            self.role.wait_applied(version.as_deref(), patience).await?;
            if apply || !was_applied {
                self.reread_catalog().await?;
            }
            let is_as_wanted = self.catalog.our_role(&self.owner).is_some_and(|role| {
                role.login && role.connection_limit == connection_limit && !role.altered
            });
            let fault = match is_as_wanted {
                true => match self.server.log_in(&self.name, password).await? {
                    Login::Open(session) => return Ok(Some(session)),
                    Login::Full => return Ok(None),
                    Login::Refused(why) => format!("it cannot log in: {why}"),
                },
                false => "the catalog does not show it so; check database.host".into(),
            };
            if apply {
                let message = format!("CloudNativePG has applied role {}, but {fault}", self.name);
                return Err(Failure::transient(Reason::ProviderError, message).into());
            }
            // CloudNativePG repairs nothing that was changed in SQL, unless it is prompted.
            apply = true;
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
}
