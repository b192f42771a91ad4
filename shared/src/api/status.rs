use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    DatabaseService, IdentityService, NamespaceStatus, Part, PodSecurity, Quota, QuotaGrant,
    StorageService, is_default, stored_names,
};

pub const READY: &str = "Ready";
pub const SECRET_ACCESS_READY: &str = "SecretAccessReady";
/// Present only while the profile has `objects` or `sharedSecrets`, or some are still to be pruned.
pub const OBJECTS_READY: &str = "ObjectsReady";
/// Present only while a suspension is due, under way, in force or being lifted.
pub const SUSPENDED: &str = "Suspended";

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TenantStatus {
    /// `Pending`, `Provisioning`, `Ready`, `Suspended`, `Degraded` or `Terminating`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The Keycloak Organization's UUID: the tenant's canonical id at run time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant_id: Option<String>,
    /// The home namespace, once the tenant holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Every namespace that it holds, or is making again. Absent while the home is the only one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<NamespaceStatus>,
    /// What those share: its quota after the profile and its ceiling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Quota>,
    /// Quotas that are about to grow. Each is noted here first, so that nothing is spent twice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<QuotaGrant>,
    /// The Pod Security level that applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_security: Option<PodSecurity>,
    /// `Ready`, and one for each part; `Reconciling` or `Stalled` while true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Names, endpoints and Secret names of what the tenant has. Never a credential.
    #[serde(default, skip_serializing_if = "is_default")]
    pub services: Services,
    /// The sizes of its data, while the chart's `usage.enabled` is set. Rewritten only on a large change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The profile's `deletionGracePeriod` as last seen. It applies if the profile is gone, or is replaced by one with a shorter period as the tenant is deleted.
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
    /// Reads each field by itself, since a later release may have written one. A deletion whose
    /// stage or time cannot be read is held.
    pub fn read(status: &Value) -> Self {
        fn field<T: DeserializeOwned>(value: &Value) -> Option<T> {
            T::deserialize(value).ok()
        }
        fn items<T: DeserializeOwned>(value: &Value) -> Vec<T> {
            value.as_array().into_iter().flatten().filter_map(field).collect()
        }
        let services = &status["services"];
        let (stage, purge_after) = (field(&status["deletion"]), field(&status["purgeAfter"]));
        let is_unclear = match stage {
            None if !status["deletion"].is_null() => true,
            None | Some(DeletionStage::Waiting) => {
                purge_after.is_none() && !status["purgeAfter"].is_null()
            }
            Some(_) => false,
        };
        Self {
            phase: field(&status["phase"]),
            observed_generation: field(&status["observedGeneration"]),
            tenant_id: field(&status["tenantId"]),
            namespace: field(&status["namespace"]),
            namespaces: items(&status["namespaces"]),
            budget: field(&status["budget"]),
            grants: items(&status["grants"]),
            pod_security: field(&status["podSecurity"]),
            conditions: items(&status["conditions"]),
            services: Services {
                identity: field(&services["identity"]),
                storage: field(&services["storage"]),
                database: field(&services["database"]),
            },
            usage: field(&status["usage"]),
            deletion_grace_period: field(&status["deletionGracePeriod"]),
            purge_after,
            deletion: if is_unclear { Some(DeletionStage::Held) } else { stage },
        }
    }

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
    Suspended,
}

impl Phase {
    /// Whether everything is as the spec asks, so that `Ready` is true.
    pub fn is_ready(self) -> bool {
        matches!(self, Self::Ready | Self::Suspended)
    }

    pub const ALL: [Phase; 6] = [
        Self::Pending,
        Self::Provisioning,
        Self::Ready,
        Self::Degraded,
        Self::Terminating,
        Self::Suspended,
    ];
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
    Suspended = "Suspended",
});
stored_names!(DeletionStage {
    Waiting = "Waiting",
    Held = "Held",
    Purging = "Purging",
    Retaining = "Retaining",
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// The size of all its buckets, with earlier versions. Absent if it is unknown, or there is no bucket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_bytes: Option<i64>,
    /// The size of its database on disk. Absent if it is unknown, or there is no database.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database_bytes: Option<i64>,
    /// When the older of these sizes was measured. A later measurement that is close to it is not written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_at: Option<Time>,
}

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
