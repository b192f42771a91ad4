//! Withdrawing a tenant's access, and dropping its database and role.
//!
//! CloudNativePG neither ends sessions nor forces a drop. Only the role itself may end them, so we
//! log in under a password that the tenant does not have, lock the role, and end the rest.

use tenure_shared::{names, plan::Failure, reason::Reason, record::DatabaseRecord};

use super::{
    cnpg::SHORT_WAIT,
    halt::Halt,
    postgres::Session,
    run::Run,
    specs::{DatabaseState, RoleState},
};
use crate::providers::{record::Record, secret::TenantSecret};

impl Run<'_> {
    /// For a tenant that stays. The record comes last, so that it cannot hold up the lock-out.
    pub async fn turn_off(&mut self, password: &str) -> Result<(), Halt> {
        self.withdraw(password, false).await?;
        let mut record = Record::<DatabaseRecord>::read(self.job)?;
        record.now.name = self.name.clone();
        (record.now.withdrawn, record.now.revision) = (true, self.job.plan.credentials_revision);
        Ok(record.save().await?)
    }

    /// Leaves the data behind a role that cannot log in, and nothing in Kubernetes.
    pub async fn withdraw(&mut self, password: &str, retain: bool) -> Result<(), Halt> {
        TenantSecret::withdraw(self.job, names::DATABASE_SECRET).await?;
        // First, since it may be about to drop the database.
        self.database.release().await?;
        if let Some(role) = self.catalog.our_role(&self.owner) {
            if role.login && !role.has_sessions {
                self.lock_role().await?;
            }
            if self.catalog.our_role(&self.owner).is_some_and(|role| role.has_sessions) {
                self.lock_out(password).await?;
            }
            // Last: a retained role is no longer ours to lock.
            if retain {
                self.set_role(RoleState::Retained, SHORT_WAIT).await?;
            }
        }
        if retain || self.role.ours().is_some() {
            self.delete_password().await?;
        }
        self.role.release().await?;
        self.reread_catalog().await?;
        match self.catalog.our_role(&self.owner) {
            Some(role) if retain || role.login => Err(self.again()),
            _ => Ok(()),
        }
    }

    pub async fn drop_all(&mut self, password: &str) -> Result<(), Halt> {
        TenantSecret::withdraw(self.job, names::DATABASE_SECRET).await?;
        let role = self.catalog.our_role(&self.owner).cloned();
        // A doomed role is the note, to a later run, that its sessions and leavings are dealt with.
        let is_doomed = self.role.matches(&self.role_spec(RoleState::Doomed));
        if role.as_ref().is_some_and(|role| !is_doomed || role.has_sessions) {
            self.lock_out(password).await?.drop_owned().await?;
            self.role.put(self.role_spec(RoleState::Doomed)).await?;
        }
        if self.catalog.our_database(&self.owner).is_some() {
            self.drop_database().await?;
        }
        self.database.release().await?;
        self.delete_password().await?;
        if role.is_none() {
            self.role.release().await?;
        } else {
            if !self.role.is_terminating() {
                self.role.wait_applied(None, SHORT_WAIT).await?;
            }
            self.role.delete().await.map_err(|halt| match halt {
                Halt::Failed(failure) if failure.message.contains("depend") => blocked(format!(
                    "{}; as a superuser, run DROP OWNED BY {} in each database that has them",
                    failure.message, self.name
                )),
                other => other,
            })?;
        }
        // An object may have been applied since the catalog was read, or let go without a drop.
        self.reread_catalog().await?;
        match (self.catalog.our_role(&self.owner), self.catalog.our_database(&self.owner)) {
            (None, None) => Ok(()),
            _ => Err(self.again()),
        }
    }

    /// The Secret cannot be read, so the object that uses it tells whether it is a duplicate's.
    async fn delete_password(&self) -> Result<(), Failure> {
        match self.role.check() {
            Ok(()) => self.password_secret.delete().await,
            Err(_) => Ok(()),
        }
    }

    async fn drop_database(&mut self) -> Result<(), Halt> {
        let doomed = self.database_spec(DatabaseState::Doomed);
        if !(self.database.is_terminating() && self.database.matches(&doomed)) {
            // An object that was never applied drops nothing.
            self.set_database(DatabaseState::Doomed).await?;
        }
        let Err(halt) = self.database.delete().await else { return Ok(()) };
        self.reread_catalog().await?;
        match self.catalog.database.as_ref().and_then(|database| database.blocker()) {
            Some(why) => Err(blocked(format!("database {} cannot be dropped: {why}", self.name))),
            None => Err(halt),
        }
    }

    async fn lock_role(&mut self) -> Result<(), Halt> {
        // If it says so already, login was turned on in SQL, which only a new object would undo.
        let locked = self.role_spec(RoleState::Locked);
        if self.role.matches(&locked) {
            self.role.wait_applied(None, SHORT_WAIT).await?;
            self.role.release().await?;
        }
        self.set_role(RoleState::Locked, SHORT_WAIT).await?;
        Ok(self.reread_catalog().await?)
    }

    /// Gives the role's only session; there can be no new one.
    async fn lock_out(&mut self, password: &str) -> Result<Session, Halt> {
        let session = self.force_session(password, SHORT_WAIT).await?;
        self.set_role(RoleState::Locked, self.long_wait()).await?;
        session.end_others().await?;
        Ok(session)
    }

    fn again(&self) -> Halt {
        Halt::Waiting(format!("waiting for PostgreSQL to show the change to {}", self.name))
    }
}

fn blocked(message: String) -> Halt {
    let message = format!("{message}, or set deletionPolicy to Retain");
    Failure::needs_admin(Reason::DeletionBlocked, message).into()
}
