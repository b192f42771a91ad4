//! A tenant's namespaces beside its home, and who may work in each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Owner, Part, Quota, is_default, stored_names};

/// What `spec.namespace` is called in `access` and in the status.
pub const HOME: &str = "home";
/// In `access`: every namespace of the tenant, those of its requests too.
pub const EVERY_NAMESPACE: &str = "*";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", expecting = "a namespace like {name: dev}")]
pub struct AdditionalNamespace {
    /// Its short name, which `access` refers to. The namespace is called PREFIX + SLUG--NAME.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// An existing namespace to take instead. It needs `adopt: [Namespace]`. Immutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
    /// Its share of every key of the budget. Default: the profile's `defaultQuotaPercent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub quota_percent: Option<i32>,
    /// Amounts that replace the percentage, key by key. The budget must have each key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,
    /// Which of the tenant's Secrets it gets. Default: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2))]
    pub credentials: Vec<Credential>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Credential {
    Storage,
    Database,
}

impl Credential {
    pub fn part(self) -> Part {
        match self {
            Self::Storage => Part::Storage,
            Self::Database => Part::Database,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RoleGrant {
    /// Who gets the role.
    pub subject: Owner,
    /// A ClusterRole: one of the chart's `ownerClusterRoles`.
    #[schemars(length(min = 1, max = 200))]
    pub role: String,
    /// Where: names from `additionalNamespaces`, `home`, or `*` for all, requested ones too.
    #[schemars(length(min = 1, max = 65), inner(length(max = 63)))]
    pub namespaces: Vec<String>,
}

impl RoleGrant {
    /// Whether it applies in the namespace that the spec calls `name`. A request's has no such name.
    pub fn covers(&self, name: Option<&str>) -> bool {
        self.namespaces.iter().any(|it| it == EVERY_NAMESPACE || Some(it.as_str()) == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Origin {
    Home,
    Spec,
    Request,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceStatus {
    /// `home`, or the name of its entry or its request.
    pub name: String,
    /// The Namespace.
    pub namespace: String,
    /// What made it.
    pub origin: Origin,
    /// Its ResourceQuota, as last written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quota: Quota,
    /// The profile's `defaultQuotaPercent` that it took, if it states no percentage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_quota_percent: Option<i32>,
    /// True once its entry or its request is gone. It keeps its contents, and nobody is let in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left: bool,
    /// Why it is not ready. Absent if it is, or is about to be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QuotaGrant {
    /// Whose quota is growing.
    pub namespace: String,
    /// What it grows to.
    pub quota: Quota,
    /// The version of the ResourceQuota that the write replaces. Absent if there is none yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
}

stored_names!(Credential { Storage = "Storage", Database = "Database" });
stored_names!(Origin { Home = "Home", Spec = "Spec", Request = "Request" });
