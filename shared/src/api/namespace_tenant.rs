use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LimitRange, Phase, PodSecurity, Quota};

/// Which namespace to onboard, and how. Every field is optional.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tenure.dev",
    version = "v1alpha1",
    kind = "NamespaceTenant",
    namespaced,
    status = "NamespaceTenantStatus",
    shortname = "nt",
    category = "tenure",
    doc = "Onboards a namespace that exists. It never creates or deletes the namespace."
)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceTenantSpec {
    /// The namespace to onboard. Immutable. Default: this object's own, which is the only one
    /// allowed outside a trusted namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub target_namespace: Option<String>,

    /// The TenantProfile. For self-service it must be open to the namespace. Default: `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub profile: Option<String>,

    /// The Pod Security level. The stricter of this and the profile's applies, and self-service
    /// never loosens what the namespace has. Default: the loosest that is allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_security: Option<PodSecurity>,

    /// The ResourceQuota, merged key by key over the profile's. Only in a trusted namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,

    /// The LimitRange. It replaces the profile's. Only in a trusted namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_range: Option<LimitRange>,
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceTenantStatus {
    /// `Pending`, `Provisioning`, `Ready`, `Degraded` or `Terminating`. It is never `Suspended`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, `NamespaceReady`, `SecretAccessReady` and perhaps `ObjectsReady`; `Reconciling` or `Stalled` while true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
