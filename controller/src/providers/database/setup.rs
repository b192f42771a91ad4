//! The role, then shutting out earlier passwords, then the database, then shutting out PUBLIC,
//! and last its extensions.

use jiff::Timestamp;
use tenure_shared::{
    api::DatabaseService,
    names,
    plan::Failure,
    providers::database::{NO_LIMIT, ca_expiry_message},
    reason::Reason,
    record::DatabaseRecord,
};

use super::{
    adoption, ca_expiry,
    catalog::Database,
    cnpg::SHORT_WAIT,
    credentials::{self, Drafts},
    halt::Halt,
    postgres::Session,
    run::Run,
    specs::{self, DatabaseState, RoleState, Wanted},
};
use crate::providers::{record::Record, secret::TenantSecret};

impl<'a> Run<'a> {
    pub async fn provide(
        &mut self,
        wanted: Wanted<'_>,
        drafts: &Drafts,
    ) -> Result<DatabaseService, Halt> {
        let mut record = Record::<DatabaseRecord>::read(self.job)?;
        let secret = self.check_or_revoke(&record.now).await?;
        self.announce().await?;
        self.adopted.connection_limit.take_if(|_| wanted.connection_limit.is_some());
        self.update(&mut record.now);
        let limit = record.now.settle_connections(wanted.connection_limit, wanted.profile);
        let connection_limit = limit.unwrap_or(NO_LIMIT);
        let held = credentials::held(&secret);
        // The run that drew a draft has decided this, perhaps before there was a role.
        let is_new = held.is_none() && drafts.get(self.job).is_none();
        record.now.rotating |= is_new && self.catalog.role.is_some();
        (record.now.withdrawn, record.now.role_remains) = (false, false);
        // Past the check, a loss has been accepted. One that is being adopted is not yet ours.
        let still_there =
            self.catalog.database.as_ref().filter(|it| record.now.oid == Some(it.oid));
        identify(&mut record.now, self.our_database().or(still_there));
        self.note_ca_expiry(&mut record.now).await;
        record.save().await?;

        let password = match held {
            Some(held) => self.keep_password(&secret, held, &record.now, drafts).await?,
            None => drafts.get_or_draw(self.job).password,
        };
        let session = match record.now.rotating {
            true => self.rotate(connection_limit, &password).await?,
            false => self.open_role(connection_limit, &password, SHORT_WAIT).await?,
        };
        if held.is_none() {
            credentials::hand_over_draft(drafts, &self.cnpg, &self.server, &password).await?;
        }
        (record.now.rotating, record.now.revision) = (false, self.job.plan.credentials_revision);
        record.save().await?;

        // That may have taken long, and read the catalog again.
        self.holder.check(&self.catalog, &record.now)?;
        let database = self.create_database().await?;
        if self.is_open_to_public() {
            let session = match session {
                Some(session) => session,
                None => self.force_session(&password, self.long_wait()).await?,
            };
            self.shut_out_public(&session).await?;
        }
        identify(&mut record.now, Some(&database));
        record.save().await?;
        self.set_role(RoleState::Open { connection_limit }, SHORT_WAIT).await?;
        self.install_extensions(wanted.extensions, &mut record).await?;
        if let Some(end) = self.server.ca_end.filter(|end| *end < Timestamp::now()) {
            return Err(Failure::needs_admin(Reason::CaExpired, ca_expiry_message(end)).into());
        }
        Ok(DatabaseService {
            host: self.config.host.clone(),
            port: self.config.port.into(),
            name: self.name.clone(),
            secret_name: names::DATABASE_SECRET.into(),
        })
    }

    /// Goes on with the password that the Secret holds, and brings the rest of that up to date.
    async fn keep_password(
        &self,
        secret: &TenantSecret<'_>,
        held: &str,
        record: &DatabaseRecord,
        drafts: &Drafts,
    ) -> Result<String, Failure> {
        drafts.forget(self.job);
        credentials::hand_over(secret, &self.cnpg, &self.server, held).await?;
        // If a rotation was called off, CloudNativePG still has its draft, and would apply it later.
        if record.rotating && self.cnpg.role.allows_login() {
            self.cnpg.password_secret.write(held, true).await?;
        }
        Ok(held.into())
    }

    async fn note_ca_expiry(&self, record: &mut DatabaseRecord) {
        let near = self.server.ca_end.filter(|end| ca_expiry::is_near(*end, Timestamp::now()));
        if let Some(end) = near.filter(|_| near != record.ca_expires) {
            self.job.warn(Reason::CaExpiring, &ca_expiry_message(end)).await;
        }
        record.ca_expires = near;
    }

    /// Puts in the record what holds whether or not the database is enabled.
    pub fn update(&self, record: &mut DatabaseRecord) {
        record.name = self.name.clone();
        record.adopted = self.adopted;
        record.lacks_signal_backend = !self.abilities.can_signal;
    }

    /// If set-up is refused, no new password can be issued, so a rotation turns the login off.
    async fn check_or_revoke(&mut self, record: &DatabaseRecord) -> Result<TenantSecret<'a>, Halt> {
        let secret = TenantSecret::claim(self.job, names::DATABASE_SECRET).await;
        let is_current = secret.as_ref().is_ok_and(TenantSecret::is_current);
        // A call that was refused tells nothing of the Secret or the role.
        let is_finding = |failure: &Failure| {
            failure.needs_admin
                && ![Reason::KubernetesError, Reason::ProviderError].contains(&failure.reason)
        };
        let is_known = secret.as_ref().err().is_none_or(is_finding);
        let contained = self.contain_loss(record).await.map_err(Halt::from);
        let checked = contained.and_then(|()| self.check(record)).and(secret.map_err(Halt::from));
        if matches!(&checked, Err(Halt::Failed(failure)) if is_finding(failure)) {
            if is_known && !is_current && record.revision != self.job.plan.credentials_revision {
                self.lock_out().await?;
            }
            self.let_go_of_disowned_role().await?;
        }
        checked
    }

    fn check(&self, record: &DatabaseRecord) -> Result<(), Halt> {
        self.cnpg.role.check()?;
        self.cnpg.database.check()?;
        let checked = self.holder.check(&self.catalog, record);
        // CloudNativePG creates a role and sets its comment in two statements.
        let being_created = self.cnpg.role.ours().is_some_and(|it| !specs::was_ever_applied(it))
            && self.catalog.role.as_ref().is_some_and(|role| role.mark.is_none())
            && self.catalog.database.is_none()
            && record.oid.is_none();
        match checked {
            Err(_) if being_created => Err(self.cnpg.role.overdue("apply")),
            Err(failure) => Err(failure.into()),
            Ok(()) => Ok(adoption::check(&self.holder, &self.catalog, &self.name)?),
        }
    }

    /// Tells of what an adoption has found, before anything is changed.
    async fn announce(&self) -> Result<(), Failure> {
        if self.catalog.database.is_none() {
            self.job.note_creation(&format!("database {}", self.name)).await?;
        }
        // Once the role has its object, an earlier run has told.
        if self.cnpg.role.ours().is_none()
            && let Some(message) = adoption::other_access(&self.holder, &self.catalog, &self.name)
        {
            self.job.warn(Reason::OtherRolesHaveAccess, &message).await;
        }
        Ok(())
    }

    /// A new one takes no connection until PUBLIC has been shut out.
    async fn create_database(&mut self) -> Result<Database, Halt> {
        let found = self.catalog.database.as_ref();
        let state = match found {
            Some(found) if found.allows_connections || !found.open_to_public => DatabaseState::Open,
            _ => DatabaseState::Closed,
        };
        let is_as_wanted = found.is_some_and(|found| {
            found.owner == self.name && found.allows_connections == (state == DatabaseState::Open)
        });
        // An object of an earlier release would copy template1, and its template cannot change.
        if found.is_none() && !self.cnpg.database.matches(&specs::Kind::Database.at_creation()) {
            self.cnpg.database.release().await?;
        }
        match is_as_wanted {
            true if state == DatabaseState::Open => self.keep_database_open().await?,
            true => self.set_database(state).await?,
            false => self.change_database(state).await?,
        }
        let made = self.our_database().cloned();
        made.ok_or_else(|| self.unmet("CloudNativePG has applied it, but the catalog lacks it"))
    }

    fn is_open_to_public(&self) -> bool {
        self.catalog.database.as_ref().is_none_or(|database| database.open_to_public)
    }

    async fn shut_out_public(&mut self, session: &Session) -> Result<(), Halt> {
        session.revoke_public(&self.name).await?;
        self.reread_catalog().await?;
        match self.is_open_to_public() {
            true => Err(self.unmet("PUBLIC has a grant from another role, which must revoke it")),
            false => Ok(()),
        }
    }
}

fn identify(record: &mut DatabaseRecord, database: Option<&Database>) {
    record.oid = database.map(|it| it.oid);
    record.system_identifier = database.map(|it| it.system_identifier.clone());
}
