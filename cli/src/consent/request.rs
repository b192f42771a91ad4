//! The two answers to the deletion of a NamespaceRequest. Its owner may give them.

use anyhow::{Context, Result, ensure};
use kube::api::Patch;
use serde_json::{Value, json};
use tenure_shared::{
    api::{DeletionPolicy, DeletionStage},
    request::{self, StoredRequest},
    tenant::TenantKind,
};

use super::{consent, params};
use crate::{
    cluster::{Cluster, OrCannot},
    reference::{Kind, Reference},
};

/// `None` if `text` names something else.
pub fn named(cluster: &Cluster, text: &str) -> Option<Reference> {
    let parsed = Reference::parse(text, TenantKind::PlatformTenant, cluster.namespace());
    parsed.ok().filter(|it| it.kind == Kind::Request)
}

pub async fn retain(cluster: &Cluster, reference: &Reference) -> Result<String> {
    let request = read(cluster, reference).await?;
    edit(cluster, &request, json!({"spec": {"deletionPolicy": DeletionPolicy::Retain}})).await?;
    Ok(match (request.deleted, request.status.deletion) {
        (None, _) => "deleting it will keep its namespace",
        (_, Some(DeletionStage::Purging)) => {
            "its purge had begun; a namespace that Kubernetes is already emptying is not kept"
        }
        _ => "its namespace is kept; to use it, create the request again once this one is gone",
    }
    .into())
}

pub async fn confirm_delete(cluster: &Cluster, reference: &Reference, now: bool) -> Result<String> {
    let request = read(cluster, reference).await?;
    check_confirmable(&request)?;
    edit(cluster, &request, consent(&request.uid, now)).await?;
    let namespace = request.status.namespace.unwrap_or_default();
    let when = if now { "now" } else { "once its grace period has ended" };
    Ok(format!("confirmed; this destroys namespace {namespace} {when}"))
}

/// The controller's stage is what tells: the policy may be the tenant's, which an owner cannot read.
fn check_confirmable(request: &StoredRequest) -> Result<()> {
    ensure!(request.deleted.is_some(), "it has not been deleted, so there is nothing to confirm");
    let stage = request.status.deletion.context("the controller has not seen its deletion yet")?;
    let retains =
        request.spec.as_ref().is_ok_and(|it| it.deletion_policy == Some(DeletionPolicy::Retain));
    ensure!(
        stage != DeletionStage::Retaining && !retains,
        "it is being retained, so nothing is to be destroyed"
    );
    Ok(())
}

async fn read(cluster: &Cluster, reference: &Reference) -> Result<StoredRequest> {
    let api = cluster.api(&request::api_resource(), &reference.namespace);
    let found = api.get_opt(&reference.name).await.or_cannot(format_args!("read {reference}"))?;
    let found =
        found.with_context(|| format!("{reference} is not found; give its home with -n"))?;
    Ok(StoredRequest::read(&found))
}

/// The UID keeps the patch off a newer request of the same name.
async fn edit(cluster: &Cluster, request: &StoredRequest, mut patch: Value) -> Result<()> {
    patch["metadata"]["uid"] = request.uid.clone().into();
    let api = cluster.api(&request::api_resource(), &request.home);
    let written = api.patch(&request.name, &params(), &Patch::Merge(patch)).await;
    written.map(drop).or_cannot(format_args!("change {}", Reference::from(request)))
}
