//! NamespaceRequests, as the commands show them.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use tenure_shared::{
    api::{Credential, Phase},
    plan::status,
    request::{self, StoredRequest},
};

use crate::{cluster::Cluster, remedy};

/// An empty namespace means all. There are none without their CRD.
pub async fn list(cluster: &Cluster, home: &str) -> Result<Vec<Arc<StoredRequest>>> {
    let read = |object| StoredRequest::read(&object).into();
    let listed = cluster.list_if_served_as(&request::api_resource(), home, "", read).await?;
    Ok(listed.unwrap_or_default())
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestState {
    pub name: String,
    /// The namespace that it has got.
    pub namespace: Option<String>,
    pub phase: Phase,
    pub reason: String,
    pub message: String,
    pub credentials: Vec<Credential>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purge_after: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl RequestState {
    pub fn of(request: &StoredRequest) -> Self {
        let StoredRequest { status, generation, .. } = request;
        let current =
            status::summary(status).filter(|it| it.observed_generation == Some(*generation));
        let (reason, message) = match current {
            Some(it) => (it.reason.clone(), it.message.clone()),
            None => (
                remedy::NOT_OBSERVED.into(),
                format!("the controller has not seen generation {generation}"),
            ),
        };
        Self {
            name: request.name.clone(),
            namespace: status.namespace.clone(),
            phase: match (request.deleted, current) {
                (None, None) => Phase::Pending,
                (deleted, _) => status::phase(status, deleted.is_some()),
            },
            credentials: request.spec.iter().flat_map(|it| it.credentials.clone()).collect(),
            purge_after: status.purge_after.as_ref().map(|time| time.0),
            remedy: remedy::of_request(request, &reason),
            reason,
            message,
        }
    }
}
