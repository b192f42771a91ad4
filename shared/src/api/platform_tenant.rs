use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AdditionalNamespace, Database, Identity, LimitRange, PodSecurity, Quota, RoleGrant, Storage,
    TenantStatus, is_default, stored_names,
};

/// What the tenant gets. Every field is optional.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tenure.dev",
    version = "v1alpha1",
    kind = "PlatformTenant",
    status = "TenantStatus",
    shortname = "pt",
    category = "tenure",
    doc = "A whole tenant: namespaces with their boundary, an identity, buckets and a database."
)]
#[serde(rename_all = "camelCase")]
pub struct PlatformTenantSpec {
    /// The short name that all other names derive from: a DNS label of 2 to 40 characters that
    /// starts with a letter and has no `--`. Immutable. Default: the object's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub slug: Option<String>,

    /// The tenant's home namespace. Immutable. Default: the configured prefix and the slug; another
    /// name needs `adopt: [Namespace]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 320))]
    pub namespace: Option<String>,

    /// The name that people see. Default: the slug.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub display_name: Option<String>,

    /// The TenantProfile that gives defaults and bounds. Default: `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub profile: Option<String>,

    /// Who is bound, in each of the tenant's namespaces, to the profile's owner role.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub owners: Vec<Owner>,

    /// More namespaces, each with the whole boundary and a share of the budget. One that is taken
    /// out keeps its contents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub additional_namespaces: Vec<AdditionalNamespace>,

    /// Roles for people other than the owners, each in the namespaces that it lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub access: Vec<RoleGrant>,

    /// The Pod Security level. The stricter of this and the profile's applies. Default: the profile's, which is written here and goes on following the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_security: Option<PodSecurity>,

    /// The budget of all the tenant's namespaces, merged key by key over the profile's quota.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,

    /// The LimitRange. It replaces the profile's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_range: Option<LimitRange>,

    /// Labels and annotations for each namespace, merged over the profile's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace_metadata: NamespaceMetadata,

    /// Settings of the Keycloak Organization. Where Keycloak is configured, every tenant has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,

    /// S3 buckets, with keys in the Secret `tenure-storage`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,

    /// A PostgreSQL database, with its login in the Secret `tenure-database`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<Database>,

    /// Raise this to rotate the storage and database credentials.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub credentials_revision: i64,

    /// While true, the tenant runs no pods, its people can only look, and its keys and its login do
    /// not work. It keeps its objects and its data. Needs the chart value `suspension.enabled`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspended: bool,

    /// Suspends the tenant from this time on, such as `2027-03-01T00:00:00Z` for the end of a trial.
    /// Remove it, or move it, to resume.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspend_at: Option<Time>,

    /// What deleting this object does: `Delete` destroys its namespaces and all data; `Retain`
    /// withdraws access and keeps the rest. Default: `Delete`, or `Retain` when adopting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,

    /// While true, neither this object nor the namespaces in its spec can be deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_protection: bool,

    /// Which existing, unmarked or retained resources the tenant may take over. Whoever adds an
    /// entry needs the verb `adopt` on platformtenants.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Part::VARIANTS.len()))]
    pub adopt: Vec<Part>,
}

impl PlatformTenantSpec {
    pub fn adopts(&self, part: Part) -> bool {
        self.adopt.contains(&part)
    }

    pub fn deletion_policy(&self) -> DeletionPolicy {
        self.deletion_policy.unwrap_or(match self.adopt.is_empty() {
            true => DeletionPolicy::Delete,
            false => DeletionPolicy::Retain,
        })
    }

    /// Whether the spec names the part, and so needs its provider.
    pub fn asks_for(&self, part: Part) -> bool {
        part.provider().is_none_or(|provider| provider.asks_for(self))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "a subject like {kind: User, name: alice}")]
pub struct Owner {
    /// `User`, `Group` or `ServiceAccount`.
    pub kind: OwnerKind,
    /// The name as the API server knows it, with any OIDC prefix.
    #[schemars(length(min = 1, max = 512))]
    pub name: String,
    /// A ServiceAccount's namespace. Default: the tenant's home.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OwnerKind {
    User,
    Group,
    ServiceAccount,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceMetadata {
    /// Labels. Keys under `tenure.dev` are refused, as are those that Kubernetes keeps for itself.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64, "additionalProperties" = {"type": "string", "maxLength": 253}))]
    pub labels: BTreeMap<String, String>,
    /// Annotations. The same keys are refused.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 48, "additionalProperties" = {"type": "string", "maxLength": 4096}))]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Delete,
    Retain,
}

// In the order of set-up; teardown is the reverse.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Part {
    Namespace,
    Identity,
    Storage,
    Database,
}

impl Part {
    /// The parts that live outside Kubernetes, in the order of set-up.
    pub const PROVIDED: [Part; 3] = [Part::Identity, Part::Storage, Part::Database];

    /// The name in the spec, chart values, annotations and metrics.
    pub fn key(self) -> &'static str {
        self.provider().map_or("namespace", |provider| provider.names().key)
    }

    /// The type of the part's condition.
    pub fn condition(self) -> &'static str {
        self.provider().map_or("NamespaceReady", |provider| provider.names().condition)
    }
}

const _: () = assert!(Part::PROVIDED.len() + 1 == Part::VARIANTS.len(), "add it to PROVIDED");

stored_names!(OwnerKind { User = "User", Group = "Group", ServiceAccount = "ServiceAccount" });
stored_names!(DeletionPolicy { Delete = "Delete", Retain = "Retain" });
stored_names!(Part {
    Namespace = "Namespace",
    Identity = "Identity",
    Storage = "Storage",
    Database = "Database",
});
