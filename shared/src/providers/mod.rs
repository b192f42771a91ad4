//! The pure half of each provider: its API types, settings, record, and what a spec asks of it.
//!
//! To add a provider, add a variant to [`Part`] and follow the compiler.

pub mod database;
pub mod identity;
pub mod storage;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    api::{
        DatabaseLimits, Kept, Part, PlatformTenantSpec, Services, TenantProfileSpec, is_default,
    },
    config::Config,
    plan::ProviderPlan,
    reason::Reason,
    rules::Findings,
    tenant::Tenant,
};

impl Part {
    /// `None` for the namespace, which is Kubernetes' own.
    pub fn provider(self) -> Option<&'static dyn ProviderModel> {
        match self {
            Self::Namespace => None,
            Self::Identity => Some(&identity::IdentityModel),
            Self::Storage => Some(&storage::StorageModel),
            Self::Database => Some(&database::DatabaseModel),
        }
    }
}

/// Every provider, in the order of set-up.
pub fn all() -> impl DoubleEndedIterator<Item = (Part, &'static dyn ProviderModel)> {
    Part::PROVIDED.into_iter().filter_map(|part| Some((part, part.provider()?)))
}

/// All that the rules, the plan and the plugin know of a provider.
pub trait ProviderModel: Sync {
    fn names(&self) -> &'static ProviderNames;

    /// `None` unless the install has this provider.
    fn limits(&self, config: &Config) -> Option<ProviderLimits>;

    fn asks_for(&self, spec: &PlatformTenantSpec) -> bool;

    /// Whether every tenant gets it unasked, where the install has it.
    fn is_implied(&self) -> bool {
        false
    }

    /// Whether its Secret holds something that `credentialsRevision` rotates.
    fn issues_credentials(&self, _: &Config) -> bool {
        self.names().secret.is_some()
    }

    /// The rules for its fields of the spec.
    fn check(&self, _: &Config, _: &Tenant, _: &PlatformTenantSpec, _: &mut Findings) {}

    /// What `spec` asks for.
    fn resources(
        &self,
        config: &Config,
        tenant: &Tenant,
        spec: &PlatformTenantSpec,
    ) -> Vec<Resource>;

    /// Holds `plan`, which has what the spec asks for, to the spec's limits and the profile's.
    fn apply_limits(&self, _: &Config, _: &Tenant, _: &TenantProfileSpec, _: &mut ProviderPlan) {}

    /// Keeps `plan` from lifting or raising a limit that is on record, for a tenant that is to gain
    /// nothing. Its profile may be unknown, and with it the ceilings.
    fn keep_limits(&self, _: &Tenant, _: &mut ProviderPlan) {}

    /// A resource's settings, with the defaults that apply to it. What is left as found has none.
    fn settings_in_force(&self, _: &Tenant, resource: &Resource) -> Settings {
        resource.settings.clone()
    }

    /// What its record says will soon stop a part that is ready.
    fn caution(&self, _: &Tenant) -> Option<(Reason, String)> {
        None
    }

    /// What the tenant's record says that it has.
    fn holdings(&self, tenant: &Tenant) -> serde_json::Result<Holdings>;

    /// The id in the tenant's record, where its one resource has an id.
    fn recorded_id(&self, _: &Tenant) -> Option<String> {
        None
    }

    /// The tenant's record once it also names `kept`. Unless `withdrawn`, credentials that nobody
    /// has on record may still reach those.
    fn record_with(
        &self,
        config: &Config,
        tenant: &Tenant,
        kept: &[Kept],
        withdrawn: bool,
    ) -> Value;

    /// Makes `spec` ask for `kept`.
    fn ask_for(&self, _: &mut PlatformTenantSpec, _kept: &[Kept]) {}

    /// False if the record was copied from another tenant. Having none is sound.
    fn is_own_record(&self, tenant: &Tenant) -> serde_json::Result<bool>;

    /// [`is_own_record`](Self::is_own_record) for a record that somebody brings, with what the
    /// install's settings tell.
    fn admits_record(&self, _: &Config, tenant: &Tenant) -> serde_json::Result<bool> {
        self.is_own_record(tenant)
    }

    /// The record once the tenant has exactly `resources`, for a forecast. Ids are made up.
    fn record_after(&self, tenant: &Tenant, resources: &[Resource], revision: i64) -> Value;

    /// Copies its entry of `status.services`.
    fn copy_service(&self, from: &Services, to: &mut Services);

    /// What the tenant has, as lines for people.
    fn describe(&self, tenant: &Tenant) -> Vec<String>;
}

pub struct ProviderNames {
    /// In the spec, chart values, annotations and metrics.
    pub key: &'static str,
    pub condition: &'static str,
    /// What stands behind it.
    pub product: &'static str,
    /// What it makes, as a plan lists it, and as a sentence calls it.
    pub kind: &'static str,
    pub noun: &'static str,
    /// The Secret that it writes in the tenant's namespace.
    pub secret: Option<&'static str>,
    pub removing: Reason,
    pub retaining: Reason,
}

/// How hard the controller may press a provider.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderLimits {
    /// The deadline of one call.
    pub timeout_seconds: u64,
    /// How many tenants are worked on at once.
    pub concurrency: usize,
    /// The mean time between two checks of a converged tenant.
    pub resync_seconds: u64,
}

/// One thing that a provider keeps for a tenant.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub name: String,
    pub settings: Settings,
}

/// `None` is a setting that the spec does not state.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Settings {
    Organization {
        description: Option<String>,
        domains: Vec<String>,
    },
    Bucket {
        versioning: Option<bool>,
    },
    Database {
        connection_limit: Option<i32>,
        /// Only the provider knows what an adopted role has, so it applies these itself.
        #[serde(skip_serializing_if = "is_default")]
        profile: DatabaseLimits,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        extensions: Vec<String>,
    },
}

/// What a tenant has at one provider, by the names of its [`Resource`]s.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holdings {
    /// With what has left the spec, and keeps its data.
    pub existing: Vec<String>,
    /// What the tenant's credentials may reach.
    pub granted: Vec<String>,
    /// The `credentialsRevision` of the only credentials that work.
    pub revision: i64,
}

const KEPT: &str = "out of the spec, kept until the tenant is deleted";

/// For what the spec asks for and the record has, while `status.services` does not list it.
fn out_of_service(is_withdrawn: bool) -> &'static str {
    if is_withdrawn { "kept, with access withdrawn" } else { "on record, and not yet confirmed" }
}
