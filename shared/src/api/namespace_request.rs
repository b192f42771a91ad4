use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Credential, DeletionPolicy, DeletionStage, Phase, Quota};

/// What the namespace gets. Every field is optional.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tenure.dev",
    version = "v1alpha1",
    kind = "NamespaceRequest",
    namespaced,
    status = "NamespaceRequestStatus",
    shortname = "nsreq",
    category = "tenure",
    doc = "One more namespace for a PlatformTenant, out of its budget. An owner creates it in the tenant's home namespace."
)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceRequestSpec {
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

    /// What deleting this object does: `Delete` destroys the namespace after the profile's grace
    /// period; `Retain` withdraws access and keeps its contents. Default: the tenant's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceRequestStatus {
    /// `Pending`, `Provisioning`, `Ready`, `Suspended`, `Degraded` or `Terminating`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The namespace, while the request has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// `Ready`; `Reconciling` or `Stalled` while true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Once deleted: nothing is destroyed before this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purge_after: Option<Time>,
    /// Once deleted: `Waiting`, `Held` (until confirmed or retained), `Purging` or `Retaining`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion: Option<DeletionStage>,
}
