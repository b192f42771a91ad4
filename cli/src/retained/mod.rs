//! `retained`, `restore` and `purge`: what tenants have left behind, and its two ways out.
//!
//! The plugin has no credentials for the providers. It writes a PlatformTenant and the controller
//! does the rest, so a command that is run again finds its place from what the cluster holds.

mod list;
mod purge;
mod restore;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use jiff::SignedDuration;
use kube::api::{DynamicObject, PostParams};
pub use list::list;
pub use purge::purge;
pub use restore::restore;
use tenure_shared::{
    api::{Kept, Part},
    config::Config,
    names,
    namespace::NamespaceState,
    plan::{retention, status},
    process,
    retained::{self, Retention, RetentionRecord},
    tenant::{Tenant, TenantKind},
    violation::some_of,
};

use crate::{
    cluster::{Cluster, OrCannot},
    consent,
    reference::Reference,
};

const POLL: Duration = Duration::from_millis(300);

pub async fn read_records(cluster: &Cluster) -> Result<Vec<RetentionRecord>> {
    let listed = cluster.list_if_served(&retained::api_resource(), "", "").await?;
    Ok(listed.iter().flatten().map(RetentionRecord::read).collect())
}

/// The PlatformTenants, and what slugs have left behind.
struct Estate {
    tenants: Vec<Tenant>,
    retentions: BTreeMap<String, Retention>,
}

impl Estate {
    async fn read(cluster: &Cluster, config: &Config) -> Result<Self> {
        // A tenant writes its record before it goes, so in this order one of the two is seen.
        let tenants = cluster.tenants_of(config, TenantKind::PlatformTenant, "", "").await?;
        let records = read_records(cluster).await?;
        let marked =
            cluster.list(&process::namespace_resource(), "", names::INSTALLATION_LABEL).await?;
        let namespaces: Vec<_> = marked.iter().map(NamespaceState::read).collect();
        let retentions = retained::gather(config, &records, &namespaces, &Vec::from_iter(&tenants));
        Ok(Self { tenants, retentions })
    }

    /// The slug that `text` stands for: a slug, or else a tenant's name.
    fn slug(&self, text: &str) -> Result<Option<String>> {
        let name = Reference::parse(text, TenantKind::PlatformTenant, "")?.tenant()?.name;
        let live = self.tenants.iter().map(|it| (&it.key.name, &it.slug));
        let known =
            live.chain(self.retentions.values().map(|it| (&it.mark.tenant.name, &it.mark.slug)));
        if known.clone().any(|(_, slug)| *slug == name) {
            return Ok(Some(name));
        }
        let mut slugs: Vec<_> =
            known.filter(|(of, _)| **of == name).map(|(_, slug)| slug).collect();
        slugs.sort();
        slugs.dedup();
        ensure!(
            slugs.len() < 2,
            "several tenants have had this name; give one of their slugs: {}",
            some_of(slugs, ", ")
        );
        Ok(slugs.pop().cloned())
    }

    fn tenant(&self, slug: &str) -> Option<&Tenant> {
        self.tenants.iter().find(|tenant| tenant.slug == slug)
    }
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
    let mark = if kept.is_empty() { live.as_retained() } else { live.clone() };
    let home = cluster.find_namespace(&tenant.target).await?.and_then(|it| it.mark());
    if home.is_some_and(|found| found.as_retained() == live.as_retained()) {
        kept.push(Kept::new(Part::Namespace, &tenant.target));
    }
    if kept.is_empty() {
        return Ok(());
    }
    let record = retention::record_of(tenant, &mark, kept);
    // Without its CRD, as in an uninstall, only the marks remain.
    process::unless_gone(consent::writer(cluster).put_record_of(tenant, &record).await)
        .or_cannot(format_args!("write RetainedTenant {}", record.name))
}

/// How long a command goes on waiting for the controller.
struct Patience {
    started: Instant,
    timeout: Duration,
}

impl Patience {
    fn of(timeout: SignedDuration) -> Self {
        Self { started: Instant::now(), timeout: timeout.unsigned_abs() }
    }

    /// Passes some time, or fails with what `tenant` waits for.
    async fn wait(&self, tenant: &Tenant, state: &str) -> Result<()> {
        if self.started.elapsed() > self.timeout {
            let why = status::summary(&tenant.status).filter(|_| tenant.has_current_status());
            let why = why.map_or("the controller has not seen it", |it| &it.message);
            bail!("{state} after {:?}: {why}; run this again to go on waiting", self.timeout);
        }
        tokio::time::sleep(POLL).await;
        Ok(())
    }

    async fn until_gone(&self, cluster: &Cluster, config: &Config, tenant: &Tenant) -> Result<()> {
        let is_same = |live: &Tenant| live.uid == tenant.uid;
        while let Some(live) = cluster.find_tenant(config, &tenant.key).await?.filter(is_same) {
            self.wait(&live, "its deletion is still under way").await?;
        }
        Ok(())
    }
}
