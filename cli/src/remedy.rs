//! What to do about a tenant that is not Ready, by the reason of its condition.

use tenure_shared::{
    providers::database::CA_REMEDY, reason::Reason, request::StoredRequest, tenant::Tenant,
};

/// The plugin's own reason, for a generation that the controller has not seen.
pub const NOT_OBSERVED: &str = "NotObserved";

pub const OVER_BUDGET: &str = "lower a share, delete workloads or a namespace that has left, or raise the tenant's spec.quota";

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
            let mut listed = tenant.status.namespaces.iter();
            let shut = listed.find(|it| it.reason.as_deref() == Some(reason));
            let namespace = shut.map_or(&tenant.target, |it| &it.namespace);
            format!("enforce that policy; kubectl tenure secrets {namespace} shows what waits")
        }
        Reason::Suspending => "if a pod does not stop, check the node that it is on".into(),
        Reason::OverBudget => OVER_BUDGET.into(),
        known => return of_namespace(known).or(of_provider(reason)).map(String::from),
    })
}

/// As [`of`]. The message of a request that breaks a rule ends with what its owner can do.
pub fn of_request(request: &StoredRequest, reason: &str) -> Option<String> {
    let it = format!("-n {} nsreq/{}", request.home, request.name);
    Some(match Reason::parse(reason)? {
        Reason::GracePeriod => format!("to keep its namespace: kubectl tenure retain {it}"),
        Reason::DeletionHeld => {
            format!("kubectl tenure retain {it}, or kubectl tenure confirm-delete {it}")
        }
        known => return of_namespace(known).map(String::from),
    })
}

/// The reasons that any of a tenant's namespaces may have.
fn of_namespace(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::WorkloadFailed => "correct that workload's references to Secrets",
        Reason::KubernetesError => "fix what refuses the write, such as another admission policy",
        Reason::WaitingForQuota | Reason::WaitingForServiceAccount => {
            "if this lasts, check that kube-controller-manager runs"
        }
        Reason::WaitingForSecret => {
            "if this lasts, fix what keeps the tenant's storage or database from being ready"
        }
        _ => return None,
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
