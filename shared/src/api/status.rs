use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DatabaseService, IdentityService, Part, StorageService, is_default, stored_names};

pub const READY: &str = "Ready";
pub const SECRET_ACCESS_READY: &str = "SecretAccessReady";

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TenantStatus {
    /// `Pending`, `Provisioning`, `Ready`, `Degraded` or `Terminating`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The Keycloak Organization's UUID: the tenant's canonical id at run time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant_id: Option<String>,
    /// The namespace, once the tenant holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// `Ready`, and one for each part; `Reconciling` or `Stalled` while true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Names, endpoints and Secret names of what the tenant has. Never a credential.
    #[serde(default, skip_serializing_if = "is_default")]
    pub services: Services,
    /// The profile's `deletionGracePeriod` as last seen. It applies if the profile is gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_grace_period: Option<String>,
    /// Once deleted: nothing is destroyed before this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purge_after: Option<Time>,
    /// Once deleted: `Waiting`, `Held` (until confirmed or retained), `Purging` or `Retaining`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion: Option<DeletionStage>,
}

impl TenantStatus {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == name)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Phase {
    Pending,
    Provisioning,
    Ready,
    Degraded,
    Terminating,
}

impl Phase {
    pub const ALL: [Phase; 5] =
        [Self::Pending, Self::Provisioning, Self::Ready, Self::Degraded, Self::Terminating];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionStage {
    Waiting,
    Held,
    Purging,
    Retaining,
}

stored_names!(Phase {
    Pending = "Pending",
    Provisioning = "Provisioning",
    Ready = "Ready",
    Degraded = "Degraded",
    Terminating = "Terminating",
});
stored_names!(DeletionStage {
    Waiting = "Waiting",
    Held = "Held",
    Purging = "Purging",
    Retaining = "Retaining",
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Services {
    /// The Keycloak Organization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<IdentityService>,
    /// The buckets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<StorageService>,
    /// The database.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<DatabaseService>,
}

impl Services {
    /// Takes one part's entry from `other`.
    pub fn replace(&mut self, part: Part, other: &Services) {
        part.provider().inspect(|provider| provider.copy_service(other, self));
    }
}
