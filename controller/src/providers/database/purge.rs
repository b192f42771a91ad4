//! Dropping a tenant's database, and then its role.
//!
//! Until [`Object::destroy`](super::cnpg::Object::destroy), every step is one that `Retain` and a
//! restore can go on from.

use tenure_shared::{plan::Failure, reason::Reason, record::DatabaseRecord, violation::some_of};

use super::{
    catalog::{self, Dependent},
    cnpg::SHORT_WAIT,
    halt::Halt,
    postgres::{Login, MAINTENANCE_DATABASE},
    run::Run,
    specs::{DatabaseState, RoleState},
};
use crate::{providers::record::Record, runtime::removal::Removal};

/// Every role can connect to these. What a role owns anywhere else may be somebody's data.
const COMMON_DATABASES: [&str; 2] = [MAINTENANCE_DATABASE, "template1"];

impl Run<'_> {
    pub async fn purge(&mut self, removal: &Removal<'_>) -> Result<(), Halt> {
        self.withdraw().await?;
        if self.our_database().is_none() {
            self.cnpg.database.release().await?;
        }
        self.let_go_of_disowned_role().await?;
        let mut role_remains = self.holder.record.as_ref().is_some_and(|it| it.role_remains);
        self.holder.check_disowned(&self.catalog, role_remains)?;
        if self.our_database().is_some() {
            self.drop_database(removal).await?;
        }
        // An object may have been applied since the catalog was read, or let go without a drop.
        self.reread_catalog().await?;
        if self.our_database().is_some() || self.our_role().is_some_and(|role| role.has_access()) {
            return Err(self.again());
        }
        if self.has_role_to_drop(role_remains) {
            role_remains = !self.drop_role(removal).await?;
        }
        self.cnpg.delete_password().await?;
        self.cnpg.role.release().await?;
        self.reread_catalog().await?;
        match self.has_role_to_drop(role_remains) {
            true => Err(self.again()),
            false => Ok(()),
        }
    }

    fn has_role_to_drop(&self, role_remains: bool) -> bool {
        if role_remains { self.has_role_to_retain() } else { self.our_role().is_some() }
    }

    async fn drop_database(&mut self, removal: &Removal<'_>) -> Result<(), Halt> {
        if self.our_database().is_some_and(|found| found.is_template) {
            self.change_database(DatabaseState::Droppable).await?;
        } else if !self.cnpg.database.is_being_destroyed() {
            // An object that was never applied drops nothing.
            self.set_database(DatabaseState::Droppable).await?;
        }
        if self.abilities.can_signal {
            // Other tenants whom it let in. A drop that is waiting goes ahead once they have gone.
            let tenants = catalog::installation_prefix(&self.job.mark);
            for guest in self.session.guests(&self.name, &tenants).await? {
                removal.send(self.session.end(&[guest])).await??;
            }
        }
        let halt = match self.cnpg.database.destroy(removal).await {
            Err(halt) if halt.awaits_cloudnative_pg() => halt,
            outcome => return outcome,
        };
        self.reread_catalog().await?;
        let Some(why) = self.catalog.database.as_ref().and_then(|found| found.blocker()) else {
            return Err(halt);
        };
        let message = format!(
            "database {} cannot be dropped: {why}, or set deletionPolicy to Retain",
            self.name
        );
        Err(Failure::needs_admin(Reason::DeletionBlocked, message).into())
    }

    /// Gives false if the role has to stay. Any tenant can cause that with a `GRANT` in its own
    /// database, so it must not hold up the deletion.
    async fn drop_role(&mut self, removal: &Removal<'_>) -> Result<bool, Halt> {
        let mut dependents = catalog::dependents(&self.session, &self.name).await?;
        let littered = littered(&dependents);
        if !littered.is_empty() {
            match self.drop_owned(&littered, removal).await {
                // PostgreSQL refuses, so what the role owns there is reported with it.
                Err(Halt::Failed(failure)) if failure.reason == Reason::ProviderError => {}
                outcome => outcome?,
            }
            self.set_role(RoleState::Locked, self.long_wait()).await?;
            self.reread_catalog().await?;
            dependents = catalog::dependents(&self.session, &self.name).await?;
        }
        if !dependents.is_empty() {
            return self.leave_role(&dependents).await.map(|()| false);
        }
        if !self.cnpg.role.is_being_destroyed() {
            self.set_role(RoleState::Locked, SHORT_WAIT).await?;
        }
        self.cnpg.role.destroy(removal).await.map(|()| true)
    }

    /// The role has no session left, so the tenant cannot interfere.
    async fn drop_owned(&mut self, databases: &[&str], removal: &Removal<'_>) -> Result<(), Halt> {
        let password = self.teardown_password.clone();
        self.force_session(&password, self.long_wait()).await?;
        for database in databases {
            let login = self.server.log_in(&self.name, &password, database, &self.abilities);
            if let Login::Open(session) = login.await? {
                removal.send(session.drop_owned()).await??;
            }
        }
        Ok(())
    }

    /// Marked as retained, it and its grants pass to no later tenant unasked.
    async fn leave_role(&mut self, dependents: &[Dependent]) -> Result<(), Halt> {
        let mut record = Record::<DatabaseRecord>::read(self.job)?;
        if !record.now.role_remains {
            self.job.warn(Reason::RoleRemains, &remaining(&self.name, dependents)).await;
            (record.now.name, record.now.role_remains) = (self.name.clone(), true);
            record.save().await?;
        }
        if self.has_role_to_retain() {
            self.change_role(RoleState::Retained, self.long_wait()).await?;
        }
        Ok(())
    }
}

/// The common databases in which the role owns something, such as a large object.
fn littered(dependents: &[Dependent]) -> Vec<&'static str> {
    let owns_in = |name: &&str| {
        dependents.iter().any(|it| it.is_owned && it.database.as_deref() == Some(name))
    };
    COMMON_DATABASES.into_iter().filter(owns_in).collect()
}

fn remaining(role: &str, dependents: &[Dependent]) -> String {
    let places = dependents.iter().map(|it| match &it.database {
        Some(database) => format!("database {database}"),
        None => "the server's tablespaces or parameters".into(),
    });
    format!(
        "role {role} remains, with its login off, because it has privileges or objects in {}; as a \
         superuser, run DROP OWNED BY {role} there (after REASSIGN OWNED, to keep its objects), \
         and then DROP ROLE {role}",
        some_of(places, ", ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_role_owns_in_a_common_database_is_cleared() {
        let found = [("postgres", false), ("template1", true), ("tenant_other", true)]
            .map(|(name, is_owned)| Dependent { database: Some(name.into()), is_owned });
        assert_eq!(littered(&found), ["template1"]);
        assert!(remaining("x", &found[2..]).contains("objects in database tenant_other;"));
    }
}
