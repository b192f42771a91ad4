//! Confirming, retaining, restoring and purging, by the plugin's own code.

use std::time::Duration;

use anyhow::{bail, ensure};
use jiff::SignedDuration;
use kubectl_tenure::{
    ApiFailure, Estate, StillWaiting, begin_purge, begin_restore, confirm_deletion, retain_now,
};
use tenure_shared::api::Kept;
use tenure_shared::config::Config;
use tenure_shared::tenant::{Tenant, TenantKind};
use tenure_shared::violation::some_of;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::{Cluster, MANAGED_BY, Refusal, is_final};
use crate::error::{Error, Result};
use crate::request::{Action, Row};

/// Short, since the row is locked meanwhile. Temporal's retry goes on with the wait.
const TEARDOWN_WAIT: SignedDuration = SignedDuration::from_secs(3);
/// Short, so that an action which gets its turn still has the time to finish.
const TURN_WAIT: Duration = Duration::from_secs(5);

impl Cluster {
    /// As [`Cluster::submit`]. Gives what the history is to say beside the outcome.
    pub async fn act(&self, name: &str, action: &Action, row: &mut Row) -> Result<Option<String>> {
        let object = self.get(name).await?;
        if object.as_ref().is_some_and(|object| !self.owns(object)) {
            row.failure = Some(self.not_ours(name));
            return Ok(None);
        }
        let tenant =
            object.map(|it| Tenant::read(&Config::default(), TenantKind::PlatformTenant, &it));
        let reads_fleet = matches!(
            (action, &tenant),
            (Action::Restore { .. } | Action::Purge { .. }, _) | (Action::Retain { .. }, None)
        );
        let _turn = if reads_fleet { Some(turn_to_read_fleet().await?) } else { None };
        let detail = match self.carry_out(action, tenant).await {
            Ok(detail) => detail,
            Err(error) => {
                row.failure = Some(verdict(&error)?);
                return Ok(None);
            }
        };
        if matches!(action, Action::Restore { .. })
            && let Some(mut restored) = self.get(name).await?
        {
            row.spec = restored.data["spec"].take();
            row.applied_spec = Some(row.spec.clone());
        }
        Ok(detail)
    }

    async fn carry_out(
        &self,
        action: &Action,
        tenant: Option<Tenant>,
    ) -> anyhow::Result<Option<String>> {
        match (action, tenant) {
            (Action::ConfirmDelete { .. }, None) => Ok(None),
            (Action::ConfirmDelete { uid, .. } | Action::Retain { uid, .. }, Some(tenant))
                if tenant.uid != *uid =>
            {
                bail!("it has been restored since, so nothing was changed")
            }
            (Action::ConfirmDelete { now, .. }, Some(tenant)) => {
                confirm_deletion(&self.plugin, &tenant, *now).await.map(|_| None)
            }
            (Action::Retain { .. }, Some(tenant)) => {
                retain_now(&self.plugin, &tenant).await.map(|()| None)
            }
            (Action::Retain { slug, .. }, None) => {
                ensure!(
                    !self.kept(slug).await?.is_empty(),
                    "it was destroyed before this request reached the cluster"
                );
                Ok(None)
            }
            (Action::Restore { slug, may_adopt }, tenant) => {
                ensure!(
                    *may_adopt || tenant.is_some_and(|it| !it.has_teardown_begun()),
                    "its teardown has begun, so a restore needs the verb adopt on platformtenants"
                );
                begin_restore(&self.plugin, slug, TEARDOWN_WAIT).await.map(Some)
            }
            (Action::Purge { slug }, _) => {
                // The label lets the workflow follow the tenant whose deletion is the purge.
                let labels = [(MANAGED_BY.into(), self.registry.clone())].into();
                begin_purge(&self.plugin, slug, &labels).await.map(Some)
            }
        }
    }

    /// Why a purge whose tenant has gone is not complete. It may have been called off.
    pub async fn unpurged(&self, slug: &str) -> Result<Refusal> {
        let _turn = turn_to_read_fleet().await?;
        let left = self.kept(slug).await.map_err(|error| Error::Cluster(format!("{error:#}")))?;
        let left = Some(some_of(left, ", ")).filter(|left| !left.is_empty());
        Ok(left.map(|left| format!("the purge has ended, and {left} is still retained")))
    }

    async fn kept(&self, slug: &str) -> anyhow::Result<Vec<Kept>> {
        let mut estate = Estate::read(&self.plugin, &self.plugin.config().await?).await?;
        Ok(estate.retentions.remove(slug).map(|it| it.kept).unwrap_or_default())
    }
}

/// Only so many copies of a large fleet fit in the worker's memory.
async fn turn_to_read_fleet() -> Result<SemaphorePermit<'static>> {
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = timeout(TURN_WAIT, TURNS.acquire()).await.ok().and_then(Result::ok);
    turn.ok_or_else(|| Error::Cluster("it waits for other restores and purges".into()))
}

/// The refusal that the error is, or else the trouble that is worth a retry.
fn verdict(error: &anyhow::Error) -> Result<String> {
    if let Some(StillWaiting { state, why, .. }) = error.downcast_ref() {
        return Err(Error::Cluster(format!("{state}: {why}")));
    }
    match ApiFailure::of(error) {
        Some(failure) if !failure.status.as_deref().is_some_and(is_final) => {
            Err(Error::Cluster(format!("{error:#}")))
        }
        _ => Ok(format!("{error:#}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_third_read_of_the_fleet_is_retried_until_one_of_two_has_ended() {
        let (first, _second) =
            (turn_to_read_fleet().await.unwrap(), turn_to_read_fleet().await.unwrap());
        let third = turn_to_read_fleet().await;
        assert!(matches!(&third, Err(Error::Cluster(why)) if why.contains("waits")), "{third:?}");
        drop(first);
        assert!(turn_to_read_fleet().await.is_ok());
    }
}
