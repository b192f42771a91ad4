//! Some of [`Reason`] as text, under the paths of the first release.

use crate::reason::Reason;

pub const NAMESPACE_MISSING: &str = Reason::NamespaceMissing.as_str();
pub const KUBERNETES_ERROR: &str = Reason::KubernetesError.as_str();
pub const GATE_CLOSED: &str = Reason::GateClosed.as_str();
pub const WORKLOAD_FAILED: &str = Reason::WorkloadFailed.as_str();
pub const GRACE_PERIOD: &str = Reason::GracePeriod.as_str();
pub const DELETION_HELD: &str = Reason::DeletionHeld.as_str();
pub const WORKLOADS_REMAIN: &str = Reason::WorkloadsRemain.as_str();
pub const PROVIDER_UNAVAILABLE: &str = Reason::ProviderUnavailable.as_str();
pub const PROVIDER_ACCESS_DENIED: &str = Reason::ProviderAccessDenied.as_str();
pub const PROVIDER_ERROR: &str = Reason::ProviderError.as_str();
pub const PROVIDER_SECRET_UNUSABLE: &str = Reason::ProviderSecretUnusable.as_str();
pub const NOT_OWNED: &str = Reason::NotOwned.as_str();
pub const KEYS_NOT_WORKING: &str = Reason::KeysNotWorking.as_str();
pub const WAITING_FOR_CLOUDNATIVE_PG: &str = Reason::WaitingForCloudNativePG.as_str();
pub const CLOUDNATIVE_PG_ERROR: &str = Reason::CloudNativePGError.as_str();
