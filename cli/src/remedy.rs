//! What to do about a tenant that is not Ready, by the reason of its condition.

use tenure_shared::{providers::database::CA_REMEDY, reason::Reason, tenant::Tenant};

/// The plugin's own reason, for a generation that the controller has not seen.
pub const NOT_OBSERVED: &str = "NotObserved";

/// `None` where the condition's own message ends with the remedy, or where there is only waiting.
pub fn of(tenant: &Tenant, reason: &str) -> Option<String> {
    let name = &tenant.key.name;
    if reason == NOT_OBSERVED {
        return Some(
            "if this lasts, see whether the controller runs: kubectl tenure doctor".into(),
        );
    }
    Some(match Reason::parse(reason)? {
        Reason::GracePeriod => format!(
            "to undo it: kubectl tenure restore {name}; to keep only its data: kubectl tenure retain {name}"
        ),
        Reason::DeletionHeld => {
            format!(
                "kubectl tenure restore {name}, kubectl tenure retain {name}, or kubectl tenure confirm-delete {name}"
            )
        }
        Reason::NamespaceMissing => format!("kubectl create namespace {}", tenant.target),
        Reason::GateClosed => {
            format!(
                "enforce that policy; kubectl tenure secrets {} shows what waits",
                tenant.target
            )
        }
        Reason::WorkloadFailed => "correct that workload's references to Secrets".into(),
        Reason::KubernetesError => {
            "fix what refuses the write, such as another admission policy".into()
        }
        _ => return of_provider(reason).map(String::from),
    })
}

/// The reasons that are the provider's fault, and not one tenant's.
pub fn of_provider(reason: &str) -> Option<&'static str> {
    Some(match Reason::parse(reason)? {
        Reason::ProviderUnavailable => {
            "check the provider, its address, its ca.crt, and network policy on the way"
        }
        Reason::ProviderAccessDenied => "restore the rights of Tenure's credential at the provider",
        Reason::ProviderSecretUnusable => "create the provider's existingSecret, or fix its keys",
        Reason::ProviderError => "fix what the provider's answer names; Tenure keeps trying",
        Reason::KeysNotWorking => {
            "wait a moment for new keys; then check the store's IAM or STS set-up"
        }
        Reason::StoreUnsupported => "change the storage value that the message names, or the store",
        Reason::StoreNotIsolated => {
            "upgrade or replace the store, or fix what keeps it from being checked"
        }
        Reason::WaitingForCloudNativePG | Reason::CloudNativePGError => {
            "if this lasts, check the CloudNativePG Cluster and its operator's log"
        }
        Reason::CaExpiring | Reason::CaExpired => CA_REMEDY,
        _ => return None,
    })
}
