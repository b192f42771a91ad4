//! The reasons of conditions that more than one component acts on. Users script against them.

/// A target namespace does not exist yet.
pub const NAMESPACE_MISSING: &str = "NamespaceMissing";
/// A call to the API server failed.
pub const KUBERNETES_ERROR: &str = "KubernetesError";

/// An allowlist waits for a policy to be enforced.
pub const GATE_CLOSED: &str = "GateClosed";
/// A workload's Secrets cannot be computed.
pub const WORKLOAD_FAILED: &str = "WorkloadFailed";

/// A deletion waits for `purgeAfter`.
pub const GRACE_PERIOD: &str = "GracePeriod";
/// The brake holds a deletion.
pub const DELETION_HELD: &str = "DeletionHeld";
/// A deletion waits for workloads.
pub const WORKLOADS_REMAIN: &str = "WorkloadsRemain";

/// The provider gave no answer.
pub const PROVIDER_UNAVAILABLE: &str = "ProviderUnavailable";
/// The provider does not accept Tenure's own credentials, or they lack a right.
pub const PROVIDER_ACCESS_DENIED: &str = "ProviderAccessDenied";
/// The provider answered with any other error.
pub const PROVIDER_ERROR: &str = "ProviderError";
/// The provider's mounted Secret lacks a key, or cannot be read.
pub const PROVIDER_SECRET_UNUSABLE: &str = "ProviderSecretUnusable";
/// Something of the wanted name exists in a provider, and is not the tenant's.
pub const NOT_OWNED: &str = "NotOwned";
/// The store does not accept the keys that it issued.
pub const KEYS_NOT_WORKING: &str = "KeysNotWorking";
pub const WAITING_FOR_CLOUDNATIVE_PG: &str = "WaitingForCloudNativePG";
pub const CLOUDNATIVE_PG_ERROR: &str = "CloudNativePGError";
