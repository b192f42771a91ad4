//! What is on its way out or has been left behind, and the two ends of that: restore and purge.

use axum::{Json, extract::Path};
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use kubectl_tenure::RetentionSummary;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tenure_lifecycle::{Action, HistoryEntry, MANAGED_BY, Request, RequestKind};
use tenure_shared::{process, retained::Retention};

use super::{
    current::{managed_elsewhere, order},
    deletion::Confirmation,
    dry_run,
    wire::{self, Accepted, IfMatch, check_confirmation},
};
use crate::{
    Portal,
    backend::NO_REGISTRY,
    fleet::TenantRow,
    problem::{Code, Result},
    rbac::{self, Caller},
};

#[derive(Serialize, JsonSchema)]
pub struct Leftovers {
    /// The tenants that have been deleted, and are not gone yet.
    deleting: Vec<TenantRow>,
    items: Vec<Retained>,
}

/// What a tenant has left behind.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Retained {
    #[serde(flatten)]
    summary: RetentionSummary,
    /// Why only kubectl can restore or purge it.
    read_only: Option<String>,
    /// The latest.
    request: Option<HistoryEntry>,
    /// Send it as If-Match.
    etag: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Slug {
    slug: String,
}

/// What `kubectl tenure retained` needs.
pub fn rights_to_list() -> Vec<ResourceAttributes> {
    let list = |resource| rbac::on("list", resource, None);
    vec![process::on_tenant("list", None), list("retainedtenants.tenure.dev"), list("namespaces")]
}

async fn must_list(caller: &Caller) -> Result<()> {
    for right in rights_to_list() {
        caller.must(right).await?;
    }
    Ok(())
}

pub async fn list(caller: Caller) -> Result<Json<Leftovers>> {
    must_list(&caller).await?;
    let portal = &caller.portal;
    let deleting = portal.fleet.listing()?.deleting().map(|it| it.row()).collect();
    let retentions = portal.fleet.retentions()?;
    let names = Vec::from_iter(retentions.values().map(|it| it.mark.tenant.name.clone()));
    // The list is of use without the registry, and the status says when that is down.
    let requests = portal
        .backend
        .read(|it| async move { it.latest_requests(&names).await })
        .await
        .unwrap_or_default();
    let items = retentions.into_values().map(|retention| {
        let (holder, read_only) =
            (portal.fleet.with_slug(&retention.mark.slug), read_only(portal, &retention));
        let holder = holder.as_ref().map(|it| &it.tenant);
        let summary = RetentionSummary::new(&portal.config, &retention, holder);
        Retained {
            request: requests
                .iter()
                .find(|it| it.name == summary.name && read_only.is_none())
                .cloned(),
            etag: read_only.is_none().then(|| etag(&retention)),
            summary,
            read_only,
        }
    });
    Ok(Json(Leftovers { deleting, items: items.collect() }))
}

pub async fn restore(
    caller: Caller,
    Path(Slug { slug }): Path<Slug>,
    if_match: IfMatch,
) -> Result<Accepted> {
    let retention = find(&caller, &slug, &if_match, &["create", "patch", "adopt"]).await?;
    // A purge that is under way holds the name, and the restore stops it.
    if caller.portal.fleet.with_slug(&slug).is_none() {
        dry_run::create(&caller, &retention.revival(&caller.portal.config)).await?;
    }
    store(&caller, &retention, RequestKind::Restore, Action::Restore { slug, may_adopt: true })
        .await
}

pub async fn purge(
    caller: Caller,
    Path(Slug { slug }): Path<Slug>,
    if_match: IfMatch,
    Json(body): Json<Confirmation>,
) -> Result<Accepted> {
    let retention =
        find(&caller, &slug, &if_match, &["create", "patch", "delete", "adopt"]).await?;
    check_confirmation(&body.confirm, &retention.mark.tenant.name)?;
    if caller.portal.fleet.with_slug(&slug).is_some() {
        return Err(Code::Conflict.because(format!("{slug} is being purged already")));
    }
    dry_run::create(&caller, &retention.purger(&caller.portal.config)).await?;
    store(&caller, &retention, RequestKind::Purge, Action::Purge { slug }).await
}

async fn find(
    caller: &Caller,
    slug: &str,
    if_match: &IfMatch,
    verbs: &[&str],
) -> Result<Retention> {
    must_list(caller).await?;
    let retention = caller.portal.fleet.retentions()?.remove(slug);
    let retention = retention
        .ok_or_else(|| Code::NotFound.because(format!("nothing of {slug:?} is retained")))?;
    caller.must_on(&retention.mark.tenant.name, verbs).await?;
    if let Some(why) = read_only(&caller.portal, &retention) {
        return Err(Code::ReadOnly.because(why));
    }
    if_match.check(&etag(&retention)).map(|()| retention)
}

async fn store(
    caller: &Caller,
    retention: &Retention,
    kind: RequestKind,
    action: Action,
) -> Result<Accepted> {
    let order = order(caller, kind, Request::Act(action));
    caller.portal.backend.store(&retention.mark.tenant.name, order).await.map(Accepted)
}

fn read_only(portal: &Portal, Retention { mark, manifest, .. }: &Retention) -> Option<String> {
    let manager = manifest.as_ref().and_then(|it| it.labels.get(MANAGED_BY));
    // The registry has one row for each name, and that is the other tenant's now.
    let rivals =
        [portal.fleet.get(&mark.tenant.name).ok().flatten(), portal.fleet.with_slug(&mark.slug)];
    let rival = rivals.into_iter().flatten().find(|it| !(it.tenant.is_purge_only() && it.managed));
    match rival {
        _ if !portal.backend.has_registry() => Some(NO_REGISTRY.into()),
        _ if manager != Some(&portal.flags.registry_name) => Some(managed_elsewhere(manager)),
        Some(rival) => Some(format!("{} has its name or its slug now", rival.tenant.key)),
        None => None,
    }
}

/// So that a purge destroys no more than its author saw.
fn etag(retention: &Retention) -> String {
    wire::etag(&json!([retention.since, retention.kept]))
}
