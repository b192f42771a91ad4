//! The fleet, from watches, so that a page or a search costs the API server nothing.

mod listing;
mod row;

use std::{collections::BTreeMap, sync::Arc};

use kube::ResourceExt;
pub use listing::{Filter, Listing, TenantPage};
use parking_lot::Mutex;
pub use row::{Entry, TenantRow};
use tenure_lifecycle::MANAGED_BY;
use tenure_shared::{
    config::Config,
    names,
    namespace::NamespaceState,
    process::{self, Cache, Process},
    retained::{self, Retention, RetentionRecord},
    tenant::{Tenant, TenantKind},
};

use crate::problem::{Result, Service};

pub struct Fleet {
    config: Arc<Config>,
    tenants: Arc<Cache<Entry>>,
    records: Arc<Cache<RetentionRecord>>,
    namespaces: Arc<Cache<NamespaceState>>,
    /// Made when it is asked for, and dropped at each change.
    listing: Arc<Mutex<Option<Arc<Listing>>>>,
}

impl Fleet {
    pub fn follow(process: &mut Process, registry: &str) -> Self {
        let (config, registry) = (process.config.clone(), registry.to_owned());
        let tenants = Cache::new(TenantKind::PlatformTenant.api_resource(), move |object| {
            let tenant = Tenant::read(&config, TenantKind::PlatformTenant, object);
            Entry::new(&config, tenant, object.labels().get(MANAGED_BY), &registry)
        });
        let records = Cache::new(retained::api_resource(), RetentionRecord::read);
        let namespaces = Cache::new(process::namespace_resource(), NamespaceState::read);
        // As optional ones they leave the probes alone: a portal that is up can say what is down.
        let fleet = Self {
            config: process.config.clone(),
            tenants: tenants.optional(true).into(),
            records: records.optional(true).into(),
            namespaces: namespaces.with_label(names::INSTALLATION_LABEL).optional(true).into(),
            listing: Arc::default(),
        };
        let listing = fleet.listing.clone();
        process.follow(&fleet.tenants, move |_, _| *listing.lock() = None);
        process.follow(&fleet.records, |_, _| {});
        process.follow(&fleet.namespaces, |_, _| {});
        fleet
    }

    pub async fn synced(&self) {
        tokio::join!(self.tenants.synced(), self.records.synced(), self.namespaces.synced());
    }

    pub fn listing(&self) -> Result<Arc<Listing>> {
        current(self.tenants.is_synced())?;
        Ok(self
            .listing
            .lock()
            .get_or_insert_with(|| Listing::new(self.tenants.all()).into())
            .clone())
    }

    pub fn get(&self, name: &str) -> Result<Option<Arc<Entry>>> {
        current(self.tenants.is_synced())?;
        Ok(self.tenants.get("", name))
    }

    pub fn with_slug(&self, slug: &str) -> Option<Arc<Entry>> {
        self.tenants.indexed(&row::slug_key(slug)).pop()
    }

    /// The tenants that name this user, or one of these groups, among their people.
    pub fn naming(&self, user: &str, groups: &[String]) -> Result<Vec<Arc<Entry>>> {
        current(self.tenants.is_synced())?;
        let named = row::subject_keys(user, groups).flat_map(|key| self.tenants.indexed(&key));
        Ok(BTreeMap::from_iter(named.map(|it| (it.tenant.key.name.clone(), it)))
            .into_values()
            .collect())
    }

    /// By slug.
    pub fn retentions(&self) -> Result<BTreeMap<String, Retention>> {
        current(
            self.tenants.is_synced() && self.records.is_synced() && self.namespaces.is_synced(),
        )?;
        let (entries, records, namespaces) =
            (self.tenants.all(), self.records.all(), self.namespaces.all());
        let tenants: Vec<_> = entries.iter().map(|it| &it.tenant).collect();
        let mut all = retained::gather(
            &self.config,
            records.iter().map(Arc::as_ref),
            namespaces.iter().map(Arc::as_ref),
            &tenants,
        );
        all.retain(|_, it| !it.kept.is_empty());
        Ok(all)
    }
}

/// What was last seen must not be shown as what is.
fn current(is_synced: bool) -> Result<()> {
    is_synced.then_some(()).ok_or_else(|| {
        Service::ApiServer
            .unavailable("the portal has lost its watch of the cluster, and is reading it again")
    })
}
