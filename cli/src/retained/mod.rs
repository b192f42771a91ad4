//! `retained`, `restore` and `purge`: what tenants have left behind, and its two ways out.
//!
//! The plugin has no credentials for the providers. It writes a PlatformTenant and the controller
//! does the rest, so a command that is run again finds its place from what the cluster holds.

mod estate;
mod list;
mod purge;
mod restore;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
pub use estate::Estate;
use jiff::SignedDuration;
use kube::api::{DynamicObject, PostParams};
pub use list::{RetentionSummary, list};
pub use purge::{begin_purge, purge};
pub use restore::{RestoreOptions, begin_restore, restore};
use tenure_shared::{
    api::{Kept, Part, Phase},
    config::Config,
    plan::{retention, status},
    process,
    retained::{self, RetentionRecord},
    tenant::{Tenant, TenantKind},
};

use crate::{
    cluster::{Cluster, OrCannot},
    consent,
};

const POLL: Duration = Duration::from_millis(300);

pub async fn read_records(cluster: &Cluster) -> Result<Vec<RetentionRecord>> {
    let read = |object| RetentionRecord::read(&object);
    let listed = cluster.list_if_served_as(&retained::api_resource(), "", "", read).await?;
    Ok(listed.unwrap_or_default())
}

async fn create(
    cluster: &Cluster,
    tenant: &DynamicObject,
    dry_run: bool,
) -> kube::Result<DynamicObject> {
    let params = PostParams { dry_run, field_manager: consent::params().field_manager };
    cluster.api(&TenantKind::PlatformTenant.api_resource(), "").create(&params, tenant).await
}

/// The record of a tenant whose finalizer the plugin is about to take off.
pub async fn record_by_hand(cluster: &Cluster, config: &Config, tenant: &Tenant) -> Result<()> {
    if !tenant.key.is_platform() || tenant.is_purge_only() {
        return Ok(());
    }
    let mut kept: Vec<_> = Part::PROVIDED.into_iter().flat_map(|it| tenant.holdings(it)).collect();
    // Only the controller can withdraw access at a provider.
    let live = tenant.mark(config);
    let mark = if kept.is_empty() { live.as_retained() } else { live };
    let namespaces = cluster.marked_namespaces(config, tenant).await?;
    kept.extend(namespaces.into_iter().map(|name| Kept::new(Part::Namespace, name)));
    if kept.is_empty() {
        return Ok(());
    }
    let record = retention::record_of(tenant, &mark, kept);
    // Without its CRD, as in an uninstall, only the marks remain.
    process::unless_gone(consent::writer(cluster).put_record_of(tenant, &record).await)
        .or_cannot(format_args!("write RetainedTenant {}", record.name))
}

/// What the tenant needs a person for.
pub fn stall(tenant: &Tenant) -> Option<&str> {
    let is_stalled = tenant.has_current_status() && tenant.status.condition("Stalled").is_some();
    status::summary(&tenant.status).filter(|_| is_stalled).map(|it| &*it.message)
}

/// The controller has not finished yet. The same call, made again, goes on from there.
#[derive(Debug, thiserror::Error)]
#[error("{state} after {after:?}: {why}; run this again to go on waiting")]
pub struct StillWaiting {
    pub state: String,
    pub why: String,
    after: Duration,
}

/// How long a command goes on waiting for the controller.
pub struct Patience {
    started: Instant,
    timeout: Duration,
}

impl Patience {
    pub fn of(timeout: SignedDuration) -> Self {
        Self { started: Instant::now(), timeout: timeout.unsigned_abs() }
    }

    /// Passes some time, or fails with what `tenant` waits for.
    pub async fn wait(&self, tenant: &Tenant, state: &str) -> Result<()> {
        if self.started.elapsed() > self.timeout {
            let why = status::summary(&tenant.status).filter(|_| tenant.has_current_status());
            let why = why.map_or("the controller has not seen it", |it| &it.message);
            bail!(StillWaiting { state: state.into(), why: why.into(), after: self.timeout });
        }
        tokio::time::sleep(POLL).await;
        Ok(())
    }

    /// `done` says what has been achieved, even if this fails.
    pub async fn until_ready(
        &self,
        cluster: &Cluster,
        mut tenant: Tenant,
        done: &str,
    ) -> Result<Tenant> {
        while !(tenant.has_current_status() && tenant.status.phase.is_some_and(Phase::is_ready)) {
            if let Some(why) = stall(&tenant) {
                bail!("{done}, and needs you before it is Ready: {why}");
            }
            self.wait(&tenant, &format!("{done}, and is not Ready")).await?;
            tenant = cluster.tenant(&Config::default(), &tenant.key).await?;
        }
        Ok(tenant)
    }

    /// Gives the tenant as it was last seen. `check` may end the wait.
    async fn until_gone(
        &self,
        cluster: &Cluster,
        config: &Config,
        tenant: &Tenant,
        check: impl Fn(&Tenant) -> Result<()>,
    ) -> Result<Tenant> {
        let (mut last, is_same) = (tenant.clone(), |live: &Tenant| live.uid == tenant.uid);
        while let Some(live) = cluster.find_tenant(config, &tenant.key).await?.filter(is_same) {
            check(&live)?;
            self.wait(&live, "its deletion is still under way").await?;
            last = live;
        }
        Ok(last)
    }
}
