use std::collections::BTreeMap;

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Amounts, LimitRange, NamespaceMetadata, Quota, Rules, is_default, stored_names};
use crate::amount::Amount;

pub const DEFAULT_PROFILE: &str = "default";
pub const GRACE_PERIOD_PATTERN: &str = r"^([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,7}s)?$";
pub const DEFAULT_GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(10);

/// Defaults and bounds. An edit reaches every tenant that uses the profile.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tenure.dev",
    version = "v1alpha1",
    kind = "TenantProfile",
    shortname = "tprof",
    category = "tenure",
    doc = "Policy defaults and bounds for the tenants that name it."
)]
#[serde(rename_all = "camelCase", default)]
pub struct TenantProfileSpec {
    /// The default Pod Security level, and the loosest allowed. `unmanaged` leaves the labels to
    /// the platform.
    pub pod_security: PodSecurity,

    /// The quota that tenants inherit, key by key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,

    /// The LimitRange of tenants that give none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_range: Option<LimitRange>,

    /// The most that a tenant may ask for, by quota key. A key that the quota lacks gets its ceiling.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64))]
    pub quota_ceiling: Amounts,

    /// Defaults and ceilings for a PlatformTenant's buckets. Lowering one deletes nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub storage: StorageLimits,

    /// The default and the ceiling for a PlatformTenant's database connections.
    #[serde(skip_serializing_if = "is_default")]
    pub database: DatabaseLimits,

    /// The share of the budget for an additional namespace that states none. Editing it resizes
    /// nothing that exists. Default: 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub default_quota_percent: Option<i32>,

    /// Lets owners create NamespaceRequests. Absent: none are allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_requests: Option<RequestLimits>,

    /// A NetworkPolicy that refuses traffic from other namespaces. Owners can widen it with their own.
    #[serde(skip_serializing_if = "is_default")]
    pub network_isolation: NetworkIsolation,

    /// What may run in the tenants' namespaces. A rule that is absent allows everything.
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Rules,

    /// Labels and annotations for each namespace. A tenant's own are merged over these.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_metadata: NamespaceMetadata,

    /// Whole manifests that are kept in each namespace, of the kinds in the chart's `objectKinds`.
    /// `$(tenure.slug)` and `$(tenure.namespace)` are replaced here, in `rules` and in
    /// `namespaceMetadata`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("items" = {"type": "object", "x-kubernetes-preserve-unknown-fields": true}))]
    pub objects: Vec<Value>,

    /// Which of the chart's `sharedSecrets` each namespace gets, as `tenure-shared-NAME`.
    /// Self-service tenants get none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 253)))]
    pub shared_secrets: Vec<String>,

    /// The ClusterRole that owners hold in the namespace: one of the chart's `ownerClusterRoles`.
    #[schemars(length(min = 1, max = 253))]
    pub owner_cluster_role: String,

    /// Opens the profile to self-service NamespaceTenants. Absent: closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub self_service: Option<SelfService>,

    /// Which of the chart's `workloadOperators` may work in the tenants' namespaces.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 63)))]
    pub workload_operators: Vec<String>,

    /// How long a deleted PlatformTenant or NamespaceRequest is served as before, such as `10s`, `15m` or `72h`.
    #[schemars(length(max = 24), regex(pattern = GRACE_PERIOD_PATTERN))]
    #[schemars(extend("minLength" = 2))]
    pub deletion_grace_period: String,
}

impl Default for TenantProfileSpec {
    fn default() -> Self {
        Self {
            pod_security: PodSecurity::Restricted,
            quota: None,
            limit_range: None,
            quota_ceiling: Amounts::new(),
            storage: StorageLimits::default(),
            database: DatabaseLimits::default(),
            default_quota_percent: None,
            namespace_requests: None,
            network_isolation: NetworkIsolation::default(),
            rules: Rules::default(),
            namespace_metadata: NamespaceMetadata::default(),
            objects: Vec::new(),
            shared_secrets: Vec::new(),
            owner_cluster_role: "admin".into(),
            self_service: None,
            workload_operators: Vec::new(),
            deletion_grace_period: format!("{DEFAULT_GRACE_PERIOD:#}"),
        }
    }
}

impl TenantProfileSpec {
    pub fn grace_period(&self) -> Option<SignedDuration> {
        self.deletion_grace_period.parse().ok()
    }

    pub fn default_quota_percent(&self) -> i32 {
        self.default_quota_percent.unwrap_or(10)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RequestLimits {
    /// How many requested namespaces one tenant may have, retained ones included.
    #[schemars(range(min = 0, max = 200))]
    pub max: i32,
    /// How much of each key of its budget they may take together.
    #[schemars(range(min = 0, max = 100))]
    pub max_quota_percent: i32,
}

impl Default for RequestLimits {
    fn default() -> Self {
        Self { max: 10, max_quota_percent: 50 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StorageLimits {
    /// The most buckets that a tenant may list. One that has more keeps them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_buckets: Option<i32>,
    /// The size limit of tenants that state none, such as `100Gi`. Only Ceph RGW enforces it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size: Option<Amount>,
    /// The largest size limit that a tenant may ask for. Without `maxSize`, it is the default too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size_ceiling: Option<Amount>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseLimits {
    /// The connection limit of tenants that state none; -1 is no limit. An adopted role that has
    /// a limit keeps its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = -1, max = 100_000))]
    pub connection_limit: Option<i32>,
    /// The most connections that a tenant may ask for, which -1 exceeds. Without
    /// `connectionLimit`, it is the default too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub connection_limit_ceiling: Option<i32>,
}

// Ordered from loosest to strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum PodSecurity {
    Unmanaged,
    Privileged,
    Baseline,
    Restricted,
}

stored_names!(PodSecurity {
    Unmanaged = "unmanaged",
    Privileged = "privileged",
    Baseline = "baseline",
    Restricted = "restricted",
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkIsolation {
    /// Whether the NetworkPolicy `tenure-isolation` exists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enabled: bool,
    /// Whether a PlatformTenant's namespaces may reach each other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub within_tenant: bool,
    /// Selectors of the other namespaces that may connect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub allow_from: Vec<LabelSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SelfService {
    /// The namespaces that may use the profile. Empty: all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace_selector: LabelSelector,
}
