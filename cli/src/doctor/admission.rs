//! Whether the webhook and the guards really refuse, tried with dry runs that they must deny.

use anyhow::Result;
use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration,
    authorization::v1::{ResourceAttributes, SelfSubjectAccessReview},
};
use kube::{
    Api,
    api::{DynamicObject, PostParams},
};
use serde_json::json;
use tenure_shared::{
    config::Config,
    names,
    plan::children::ChildKind,
    process::{self, ProbeSite},
    reason::Reason,
    request,
    tenant::TenantKind,
};

use super::{Finding, Level, logs};
use crate::{
    cluster::{Cluster, OrCannot},
    fleet::Fleet,
    reference::Kind,
};

pub const RESTORE: &str = "restore it with helm rollback to the current revision";

pub async fn webhook(cluster: &Cluster, config: &Config) -> Result<Vec<Finding>> {
    let resource = TenantKind::PlatformTenant.api_resource();
    // The schema lets this slug through, so only the webhook can refuse it.
    let probe = DynamicObject::new("tenure-doctor", &resource).data(json!({"spec": {"slug": "0"}}));
    let dry_run = PostParams { dry_run: true, field_manager: None };
    let mut found = vec![match cluster.api(&resource, "").create(&dry_run, &probe).await {
        Err(error) if process::denial_reasons(&error).contains(&Reason::InvalidSlug) => {
            Finding::ok("the API server reaches it, and it refuses a bad tenant")
        }
        Err(kube::Error::Api(it)) if it.message.contains("x509") => Finding::problem(
            format!("the API server does not trust its certificate: {}", it.message),
            format!("make caBundle hold its CA; {}", logs(config, "webhook")),
        ),
        Err(kube::Error::Api(it)) if it.code >= 500 && it.message.contains("tenure.dev") => {
            Finding::problem(
                format!("tenants cannot be changed: {}", it.message),
                logs(config, "webhook"),
            )
        }
        answer => {
            answer.or_cannot("make a dry run of a tenant")?;
            Finding::problem(
                "a bad tenant was admitted, so the validating webhook is not in force",
                RESTORE,
            )
        }
    }];
    if found[0].level == Level::Ok {
        found.extend(requests(cluster, config, &dry_run).await?);
    }
    let mutating = Api::<MutatingWebhookConfiguration>::all(cluster.client.clone());
    let mutating = mutating.get_metadata_opt(&config.name).await;
    if mutating.or_cannot("read the MutatingWebhookConfiguration")?.is_none() {
        let message = format!("MutatingWebhookConfiguration {} is missing", config.name);
        found.push(Finding::problem(message, RESTORE));
    }
    Ok(found)
}

/// The install's namespace is no tenant's home, so the webhook must refuse a request there.
async fn requests(
    cluster: &Cluster,
    config: &Config,
    dry_run: &PostParams,
) -> Result<Option<Finding>> {
    let resource = request::api_resource();
    let probe = DynamicObject::new("tenure-doctor", &resource).data(json!({"spec": {}}));
    let message = match cluster.api(&resource, &config.namespace).create(dry_run, &probe).await {
        Err(error) if process::denial_reasons(&error).contains(&Reason::NotInHomeNamespace) => {
            return Ok(None);
        }
        Err(_) if process::is_absent(&cluster.client, &resource).await => {
            format!("the CRD {} is missing, so nobody can request a namespace", request::CRD_NAME)
        }
        // Creating is not allowed while a CRD terminates.
        Err(error) if process::answered(&error, 405) => {
            format!("the CRD {} is being deleted", request::CRD_NAME)
        }
        answer => {
            answer.or_cannot("make a dry run of a NamespaceRequest")?;
            "a bad NamespaceRequest was admitted, so the webhook does not see that kind".into()
        }
    };
    Ok(Some(Finding::problem(message, "run helm upgrade with the chart of this release")))
}

pub async fn guards(
    cluster: &Cluster,
    config: &Config,
    fleet: Option<&Fleet>,
) -> Result<Vec<Finding>> {
    let policies = cluster.policies().await?;
    let held: Vec<_> = fleet
        .iter()
        .flat_map(|fleet| fleet.tenants().flat_map(|tenant| fleet.held_namespaces(tenant)))
        .collect();
    // A selector can leave out some namespaces and not others, so each fault names the first.
    let mut found = Vec::new();
    let mut told = Vec::new();
    for namespace in [None].into_iter().chain(held.iter().copied().map(Some)) {
        let guards =
            policies.guard_faults(config, namespace).into_iter().map(|fault| (fault, None));
        let gates = config.workload_operators.keys().flat_map(|operator| {
            let faults = policies.gate_faults(config, operator, namespace);
            faults.into_iter().map(move |fault| (fault, Some(operator)))
        });
        for (fault, operator) in guards.chain(gates) {
            if told.contains(&fault) {
                continue;
            }
            let place = namespace.map(|it| format!(" ({})", it.name)).unwrap_or_default();
            found.push(match operator {
                None => Finding::problem(format!("{fault}{place}, so nothing is granted"), RESTORE),
                Some(operator) => Finding::problem(
                    format!("{fault}{place}, so the gate is shut for {operator}"),
                    "install that policy with failurePolicy Fail, bound with Deny",
                ),
            });
            told.push(fault);
        }
    }

    let faults = policies.suspension_faults(config).into_iter();
    found.extend(
        faults.map(|it| Finding::problem(format!("{it}, and suspension needs it"), RESTORE)),
    );

    let serving = held.iter().filter(|namespace| !namespace.terminating);
    match prove(cluster, config, &serving.map(|it| &*it.name).collect::<Vec<_>>()).await {
        Ok(proofs) => found.extend(proofs),
        Err(error) => found.push(Finding::new(
            Level::Unknown,
            format!("whether they deny: {error:#}"),
            "run it as a cluster admin",
        )),
    }
    if found.iter().any(|finding| finding.level == Level::Problem) {
        found.retain(|finding| finding.level != Level::Ok);
    }
    Ok(found)
}

/// Asked first, because a 403 afterwards may be the controller's own, and because impersonating
/// the controller would replace `--as`.
async fn may_impersonate(cluster: &Cluster, config: &Config) -> Result<bool> {
    let mut review = SelfSubjectAccessReview::default();
    review.spec.resource_attributes = Some(ResourceAttributes {
        verb: Some("impersonate".into()),
        resource: Some("serviceaccounts".into()),
        namespace: Some(config.namespace.clone()),
        name: Some(format!("{}-controller", config.name)),
        ..ResourceAttributes::default()
    });
    let reviews = Api::<SelfSubjectAccessReview>::all(cluster.client.clone());
    let review = reviews.create(&PostParams::default(), &review).await;
    Ok(review
        .or_cannot("ask whether you may act as the controller")?
        .status
        .is_some_and(|it| it.allowed))
}

/// An admin is exempt from the guards, so the dry runs are sent as the controller, marked so
/// that the guards take them for somebody else's.
async fn prove(cluster: &Cluster, config: &Config, held: &[&str]) -> Result<Vec<Finding>> {
    if !may_impersonate(cluster, config).await? {
        let message = "whether they deny was not tried, as you may not impersonate the controller";
        return Ok(vec![Finding::beyond_role(message)]);
    }
    let account = format!("system:serviceaccount:{}:{}-controller", config.namespace, config.name);
    let client = cluster.client_as(&account)?;
    let namespaces = process::api(&client, &Kind::Namespace.api_resource(), "");
    // Or else a refused impersonation would read as a guard that is silent.
    namespaces.get_metadata(&config.namespace).await.or_cannot("act as the controller")?;

    let resource = ChildKind::ResourceQuota.api_resource();
    let quotas = cluster.list(&resource, "", names::INSTALLATION_LABEL).await?;
    let places = quotas
        .iter()
        .filter_map(|it| it.metadata.namespace.as_deref().zip(it.metadata.name.as_deref()));
    let site = places.into_iter().find(|(namespace, _)| held.contains(namespace));
    let site = site.map(|(namespace, quota)| ProbeSite {
        namespace,
        object: (ChildKind::ResourceQuota, quota),
        operator: None,
    });
    let faults = process::probe_guards(&client, config, site.as_ref()).await;
    let faults = faults.or_cannot("make a dry run")?.into_iter();
    let mut found: Vec<_> = faults.map(|fault| Finding::problem(fault, RESTORE)).collect();
    match (site.is_some(), found.is_empty()) {
        (true, true) => found.push(Finding::ok("each is bound, and denied a dry run")),
        (true, false) => {}
        (false, _) => found.push(Finding::note(
            "two of the three can be tried only in a tenant's namespace, and none was found",
        )),
    }
    Ok(found)
}
