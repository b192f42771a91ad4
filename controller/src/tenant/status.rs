//! The only writer of a tenant's status. It writes only on a difference.

use std::sync::Arc;

use jiff::Timestamp;
use kube::api::PatchParams;
use serde_json::json;
use tenure_shared::{
    api::{Phase, TenantStatus},
    plan::{Failure, status},
    process::{self, setting},
    tenant::Tenant,
};

use crate::runtime::{context::Context, events, metrics};

/// Gives the tenant as it then is.
pub async fn write(
    ctx: &Context,
    tenant: &Arc<Tenant>,
    new: &TenantStatus,
) -> Result<Arc<Tenant>, Failure> {
    if *new == tenant.status {
        return Ok(tenant.clone());
    }
    let kind = tenant.key.kind;
    // With the version, the status lands only on the very object that it describes.
    let patch = setting([
        ("/metadata/resourceVersion".into(), json!(tenant.resource_version)),
        ("/status".into(), status::to_json(kind, new)),
    ]);
    let api = process::api(&ctx.client, &kind.api_resource(), &tenant.key.namespace);
    let written = api.patch_status(&tenant.key.name, &PatchParams::default(), &patch).await;
    let written = written.map_err(|error| Failure::kubernetes("write the status", &error))?;
    let written = ctx.remember_tenant(kind, &written);
    announce(ctx, tenant, new).await;
    Ok(written)
}

/// One Event for each change of reason, so an outage makes one however long it lasts.
async fn announce(ctx: &Context, old: &Tenant, new: &TenantStatus) {
    let (Some(summary), before) = (status::summary(new), status::summary(&old.status)) else {
        return;
    };
    let phase = status::phase(new, old.deleted.is_some());
    if before.is_some_and(|before| before.reason == summary.reason) || phase == Phase::Provisioning
    {
        return;
    }
    tracing::info!(tenant = %old.key, %phase, reason = summary.reason, detail = summary.message, "status changed");
    if let (Some(Phase::Ready), Some(created)) = (new.phase, old.created) {
        // Ready has been false since the first status, unless the tenant has been Ready before.
        let first_status =
            old.status.conditions.iter().map(|condition| condition.last_transition_time.0).min();
        if old.generation == 1 && before.map(|before| before.last_transition_time.0) == first_status
        {
            metrics::TIME_TO_READY.observe(Timestamp::now().duration_since(created).as_secs_f64());
        }
    }
    let is_warning = phase == Phase::Degraded || new.condition("Stalled").is_some();
    events::publish(ctx, old, is_warning, &summary.reason, &summary.message).await;
}
