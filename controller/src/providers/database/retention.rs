//! Leaving the data behind a role that cannot log in, and nothing in Kubernetes.

use tenure_shared::{api::Kept, record::DatabaseRecord};

use super::{cnpg::SHORT_WAIT, halt::Halt, run::Run, specs::RoleState};
use crate::providers::record::Record;

impl Run<'_> {
    /// For a tenant that stays. The lock-out comes first, so that nothing can hold it up.
    pub async fn turn_off(&mut self) -> Result<(), Halt> {
        self.withdraw().await?;
        self.cnpg.database.release().await?;
        let mut record = Record::<DatabaseRecord>::read(self.job)?;
        self.update(&mut record.now);
        if self.our_role().is_some_and(|role| !self.holder.has_marked(&role.mark)) {
            // Once the role is marked, only the record knows its settings.
            record.save().await?;
            self.change_role(RoleState::Locked, SHORT_WAIT).await?;
        }
        if self.cnpg.role.ours().is_some() {
            self.cnpg.delete_password().await?;
        }
        self.cnpg.role.release().await?;
        self.reread_catalog().await?;
        if self.catalog.role.as_ref().is_some_and(|role| role.has_access()) {
            if self.our_role().is_some() {
                return Err(self.again());
            }
            self.holder.check_disowned(&self.catalog, true)?;
            // The consent is used once, so the record must stop saying that it was ours.
            record.now.oid.take_if(|_| self.holder.owner.accepts_loss);
        }
        // With `adopt`, a record would make the tenant the owner of what its slug has retained.
        if self.holder.record.is_none() && self.our_role().is_none() {
            return Ok(());
        }
        (record.now.withdrawn, record.now.revision) = (true, self.job.plan.credentials_revision);
        Ok(record.save().await?)
    }

    pub async fn retain(&mut self) -> Result<Vec<Kept>, Halt> {
        self.withdraw().await?;
        // A drop that had begun before it was called off is over once its object has gone.
        self.cnpg.database.release().await?;
        if self.cnpg.role.is_terminating() {
            self.cnpg.role.release().await?;
        }
        self.reread_catalog().await?;
        self.let_go_of_disowned_role().await?;
        self.holder.check_disowned(&self.catalog, true)?;
        // Last: a retained role is no longer ours to lock.
        if self.has_role_to_retain() {
            self.change_role(RoleState::Retained, SHORT_WAIT).await?;
        }
        self.cnpg.delete_password().await?;
        self.cnpg.role.release().await?;
        self.reread_catalog().await?;
        match self.has_role_to_retain() {
            true => Err(self.again()),
            false => Ok(self.holder.kept(&self.catalog)),
        }
    }

    pub fn has_role_to_retain(&self) -> bool {
        self.our_role().is_some_and(|role| role.login || !self.holder.has_retained(&role.mark))
    }

    /// CloudNativePG would put the mark back whenever it next applied the role's object.
    pub async fn let_go_of_disowned_role(&mut self) -> Result<(), Halt> {
        match self.catalog.role.is_some() && self.our_role().is_none() {
            true => self.cnpg.role.release().await,
            false => Ok(()),
        }
    }
}
