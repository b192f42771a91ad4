//! What to do about a tenant that is not Ready, by the reason of its condition.

use tenure_shared::{plan::reasons, tenant::Tenant};

/// The plugin's own reason, for a generation that the controller has not seen.
pub const NOT_OBSERVED: &str = "NotObserved";

/// `None` where the condition's own message ends with the remedy, or where there is only waiting.
pub fn of(tenant: &Tenant, reason: &str) -> Option<String> {
    let name = &tenant.key.name;
    Some(match reason {
        NOT_OBSERVED => {
            "if this lasts, see whether the controller runs: kubectl tenure doctor".into()
        }
        reasons::GRACE_PERIOD => format!("to keep its data: kubectl tenure retain {name}"),
        reasons::DELETION_HELD => {
            format!("kubectl tenure retain {name}, or kubectl tenure confirm-delete {name}")
        }
        reasons::NAMESPACE_MISSING => format!("kubectl create namespace {}", tenant.target),
        reasons::GATE_CLOSED => {
            format!(
                "enforce that policy; kubectl tenure secrets {} shows what waits",
                tenant.target
            )
        }
        reasons::WORKLOAD_FAILED => "correct that workload's references to Secrets".into(),
        reasons::KUBERNETES_ERROR => {
            "mend what refuses the write, such as another admission policy".into()
        }
        other => return of_provider(other).map(String::from),
    })
}

/// The reasons that are the provider's fault, and not one tenant's.
pub fn of_provider(reason: &str) -> Option<&'static str> {
    Some(match reason {
        reasons::PROVIDER_UNAVAILABLE => {
            "check the provider, its address, its ca.crt, and network policy on the way"
        }
        reasons::PROVIDER_ACCESS_DENIED => {
            "restore the rights of Tenure's credential at the provider"
        }
        reasons::PROVIDER_SECRET_UNUSABLE => "mend the keys of the provider's existingSecret",
        reasons::PROVIDER_ERROR => "mend what the provider's answer names; Tenure keeps trying",
        reasons::KEYS_NOT_WORKING => {
            "wait a moment for new keys; then check the store's IAM or STS set-up"
        }
        reasons::WAITING_FOR_CLOUDNATIVE_PG | reasons::CLOUDNATIVE_PG_ERROR => {
            "if this lasts, check the CloudNativePG Cluster and its operator's log"
        }
        _ => return None,
    })
}
