//! One tenant whole. Its own people get the summary that Kubernetes lets them read.

use aide::{OperationOutput, generate::GenContext, openapi};
use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::header;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kubectl_tenure::{Blocker, Found, Overview, Share, Use, holder};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tenure_lifecycle::{HistoryEntry, manifest};
use tenure_shared::api::{Phase, PlatformTenantSpec, PodSecurity, Services};

use super::{
    current::{Current, Live, no_tenant},
    deletion, people, tenants,
    wire::{Named, yaml},
};
use crate::{
    fleet::{Entry, TenantRow},
    problem::{Code, Result},
    rbac::{Caller, on_tenant},
};

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TenantView {
    name: String,
    /// Send it as If-Match. Absent unless the caller may change the tenant here.
    etag: Option<String>,
    /// Absent before it is created, if it was refused, and once it is gone.
    tenant: Option<TenantDetail>,
    /// What an edit starts from. Only for those who may read the PlatformTenant.
    #[schemars(with = "Option<PlatformTenantSpec>")]
    spec: Option<Value>,
    yaml: Option<String>,
    /// The latest.
    request: Option<HistoryEntry>,
    /// Why the portal cannot change it.
    read_only: Option<String>,
    can: TenantRights,
    /// What could not be read.
    unknown: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Tenant")]
struct TenantDetail {
    #[serde(flatten)]
    row: TenantRow,
    tenant_id: Option<String>,
    pod_security: Option<PodSecurity>,
    deletion_protection: bool,
    suspended: bool,
    conditions: Vec<Condition>,
    blockers: Vec<Blocker>,
    services: Services,
    /// Of all its namespaces together. Absent if it is unknown.
    budget: Option<Vec<Use>>,
    shares: Vec<Share>,
    storage_limit_bytes: Option<u64>,
}

/// What RBAC lets the caller do. The portal may still be read-only for the tenant.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TenantRights {
    edit: bool,
    delete: bool,
    restore: bool,
    view_history: bool,
    view_people: bool,
    manage_people: bool,
}

pub async fn view(caller: Caller, Named { name }: Named) -> Result<TenantView> {
    let mut view = TenantView { name: name.clone(), ..TenantView::default() };
    let (entry, is_summary) = match caller.may(on_tenant("get", &name)).await? {
        true => (as_admin(&caller, &mut view).await?, false),
        false => (Some(as_member(&caller, &name).await?), true),
    };
    let Some(entry) = entry else { return Ok(view) };
    let found = Found { tenant: entry.tenant.clone(), is_summary };
    let Overview { shares, budget, blockers, unknown } =
        Overview::read(&caller.cluster(), &found).await;
    view.unknown.extend(unknown);
    if let Some(known) = caller.portal.fleet.get(&name).ok().flatten() {
        (view.can.view_people, view.can.manage_people) = people::rights(&caller, &known).await?;
    }
    let (row, tenant) = (entry.row(), entry.tenant);
    let spec = tenant.spec.as_ref().ok();
    let limit =
        tenant.status.services.storage.as_ref().and_then(|it| it.max_size.as_ref()?.millis().ok());
    view.tenant = Some(TenantDetail {
        tenant_id: tenant.tenant_id(),
        pod_security: tenant.status.pod_security,
        deletion_protection: spec.is_some_and(|it| it.deletion_protection),
        suspended: tenant.is_suspended(Timestamp::now())
            || entry.phase == Phase::Suspended && is_summary,
        storage_limit_bytes: limit.and_then(|millis| (millis / 1000).try_into().ok()),
        conditions: tenant.status.conditions,
        services: tenant.status.services,
        row,
        blockers,
        budget,
        shares,
    });
    Ok(view)
}

async fn as_admin(caller: &Caller, view: &mut TenantView) -> Result<Option<Entry>> {
    let (portal, name) = (&caller.portal, &view.name.clone());
    let stored = portal.backend.read(|it| async move {
        Ok((it.row(name).await?, it.latest_requests(std::slice::from_ref(name)).await?.pop()))
    });
    let ((row, request), outage) = match stored.await {
        Ok(stored) => (stored, None),
        Err(problem) => ((None, None), Some(problem).filter(|it| it.code == Code::Unavailable)),
    };
    let current = Current { name: name.clone(), row, live: Live::read(caller, name).await? };
    if current.row.is_none() && current.live.is_none() {
        return Err(outage.unwrap_or_else(|| no_tenant(name)));
    }
    view.read_only = match (outage, &current.live) {
        (Some(outage), Some(live)) if live.entry.managed => Some(outage.detail),
        _ => current.read_only(portal),
    };
    view.etag = view.read_only.is_none().then(|| current.etag(&caller.portal.config));
    // With nothing in the cluster, the spec that was last asked for is what to try again from.
    view.spec = current.spec().or(current.row.as_ref().map(|row| &row.spec)).cloned();
    let mut shown =
        view.spec.as_ref().map(|spec| manifest(&portal.flags.registry_name, name, spec));
    if let Some(shown) =
        shown.as_mut().filter(|_| current.live.as_ref().is_some_and(|it| !it.entry.managed))
    {
        shown["metadata"] = serde_json::json!({"name": name});
    }
    view.yaml = shown.as_ref().map(yaml);
    // A row of this name may be that of an earlier tenant.
    view.request = request.filter(|_| current.live.as_ref().is_none_or(|it| it.entry.managed));

    let adopt = current.tenant().is_some_and(deletion::restore_adopts).then_some("adopt");
    let to_restore =
        deletion::TO_RESTORE.into_iter().chain(adopt).map(|verb| on_tenant(verb, name)).collect();
    let may = |verb| caller.may(on_tenant(verb, name));
    let (edit, delete, restore) =
        tokio::try_join!(may("patch"), may("delete"), caller.may_all(to_restore))?;
    view.can =
        TenantRights { edit, delete, restore, view_history: true, ..TenantRights::default() };
    Ok(current.live.map(|it| it.entry))
}

/// A stranger gets the same answer whether the tenant exists or not.
pub async fn as_member(caller: &Caller, name: &str) -> Result<Entry> {
    let portal = &caller.portal;
    let refusal = || {
        Code::Forbidden
            .because(format!("Kubernetes RBAC does not let {} see a tenant {name}", caller.name()))
    };
    let known = portal.fleet.get(name)?.ok_or_else(refusal)?;
    let namespace = tenants::way_in(caller, &known).await?.ok_or_else(refusal)?;
    let found =
        holder(&caller.cluster(), &namespace).await?.filter(|it| it.tenant.key == known.tenant.key);
    let tenant = found.ok_or_else(refusal)?.tenant;
    Ok(Entry::new(&portal.config, tenant, known.managed_by.as_ref(), &portal.flags.registry_name))
}

impl IntoResponse for TenantView {
    fn into_response(self) -> Response {
        (self.etag.clone().map(|etag| [(header::ETAG, etag)]), Json(self)).into_response()
    }
}

impl OperationOutput for TenantView {
    type Inner = Self;

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut openapi::Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        Json::<Self>::inferred_responses(context, operation)
    }
}
