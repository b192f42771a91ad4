//! The Events that Tenure leaves in a tenant's home for its members.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::{Api, api::ListParams};
use serde::Serialize;
use tenure_shared::{
    reason::Reason,
    request,
    tenant::{Tenant, TenantKind},
    violation::shorten,
};

use crate::cluster::{Cluster, OrCannot};

const SHOWN: usize = 10;

#[derive(Debug, Serialize)]
pub struct Notice {
    pub time: Option<Timestamp>,
    #[serde(rename = "type")]
    pub type_: String,
    pub reason: String,
    pub object: String,
    pub message: String,
}

/// The latest few, oldest first.
pub async fn recent(cluster: &Cluster, tenant: &Tenant, home: &str) -> Result<Vec<Notice>> {
    let api = Api::<Event>::namespaced(cluster.client.clone(), home);
    let mut events = Vec::new();
    for kind in [TenantKind::PlatformTenant.as_str(), request::KIND] {
        let about = ListParams::default().fields(&format!("involvedObject.kind={kind}"));
        let listed = api.list(&about).await;
        events.extend(listed.or_cannot(format_args!("list the Events in namespace {home}"))?);
    }
    // A restored tenant is a new object, and would otherwise still announce the old one's deletion.
    events.retain(|it| tenant.deleted.is_some() || !announces_tenants_deletion(it));
    let mut notices: Vec<_> = events.into_iter().map(notice).collect();
    notices.sort_by_key(|it| it.time);
    Ok(notices.split_off(notices.len().saturating_sub(SHOWN)))
}

fn announces_tenants_deletion(event: &Event) -> bool {
    let reasons = [Reason::GracePeriod, Reason::DeletionHeld].map(Reason::as_str);
    event.involved_object.kind.as_deref() == Some(TenantKind::PlatformTenant.as_str())
        && event.reason.as_deref().is_some_and(|it| reasons.contains(&it))
}

fn notice(event: Event) -> Notice {
    let about = event.involved_object;
    Notice {
        time: event.last_timestamp.or(event.metadata.creation_timestamp).map(|time| time.0),
        type_: event.type_.unwrap_or_default(),
        reason: event.reason.unwrap_or_default(),
        object: format!("{} {}", about.kind.unwrap_or_default(), about.name.unwrap_or_default()),
        message: shorten(&event.message.unwrap_or_default(), 1000),
    }
}
