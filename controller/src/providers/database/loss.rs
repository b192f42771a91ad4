//! Keeping a lost database from being used.
//!
//! A Cluster that is made again applies every Database object again. That makes an empty database
//! which any role may enter, and which the tenant's applications would take for their own.

use tenure_shared::{plan::Failure, record::DatabaseRecord};

use super::{catalog, halt::Halt, run::Run, specs::DatabaseState};
use crate::providers::provider::Progress;

impl Run<'_> {
    /// Fails while the recorded database is lost, and no admin has accepted that.
    pub async fn contain_loss(&mut self, record: &DatabaseRecord) -> Result<(), Failure> {
        let happened = self.holder.loss(&self.catalog, record);
        let Some(happened) = happened.filter(|_| !self.holder.owner.accepts_loss) else {
            return Ok(());
        };
        let closed = self.close_replacement().await;
        let meanwhile = match self.conclude(closed).await {
            Ok(Progress::Done(true)) => ", so it takes no connections".into(),
            Ok(Progress::Done(false)) => String::new(),
            Ok(Progress::Waiting { message, .. }) | Err(Failure { message, .. }) => {
                format!(", and is not safely closed yet ({message})")
            }
        };
        self.holder.owner.check_loss(&format!("{happened}{meanwhile}"))
    }

    /// Gives whether there is one, which is now closed.
    async fn close_replacement(&mut self) -> Result<bool, Halt> {
        match self.our_database() {
            // Without its object, CloudNativePG neither makes one nor takes over another's.
            None => return self.cnpg.database.release().await.map(|()| false),
            // Not CloudNativePG's work: an admin is restoring it, or pg_upgrade has carried it over.
            Some(found) if !found.open_to_public => return Ok(false),
            Some(found) if found.allows_connections => {
                self.change_database(DatabaseState::Closed).await?
            }
            Some(_) => self.set_database(DatabaseState::Closed).await?,
        }
        if self.our_database().is_none_or(|found| found.allows_connections) {
            return Err(self.again());
        }
        let tenants = catalog::installation_prefix(&self.job.mark);
        self.session.end(&self.session.guests(&self.name, &tenants).await?).await?;
        Ok(true)
    }
}
