//! The only writer of a tenant's status. It writes only on a difference.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::PatchParams;
use serde_json::json;
use tenure_shared::{
    api::{DeletionStage, NamespaceStatus, Phase, QuotaGrant, TenantStatus},
    plan::{
        Failure, Observed, TenantPlan,
        status::{self, News},
    },
    process::{self, setting},
    reason::Reason,
    team::summary,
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
    let written = store(ctx, tenant, new).await?;
    announce(ctx, tenant, new).await;
    Ok(written)
}

/// Fails if the tenant has changed, even where the grants have not.
pub async fn note_grants(
    ctx: &Context,
    tenant: &Tenant,
    grants: &[QuotaGrant],
) -> Result<Arc<Tenant>, Failure> {
    store(ctx, tenant, &TenantStatus { grants: grants.into(), ..tenant.status.clone() }).await
}

async fn store(ctx: &Context, tenant: &Tenant, new: &TenantStatus) -> Result<Arc<Tenant>, Failure> {
    let kind = tenant.key.kind;
    // With the version, the status lands only on the very object that it describes.
    let patch = setting([
        ("/metadata/resourceVersion".into(), json!(tenant.resource_version)),
        ("/status".into(), status::to_json(kind, new)),
    ]);
    let api = process::api(&ctx.client, &kind.api_resource(), &tenant.key.namespace);
    let written = api.patch_status(&tenant.key.name, &PatchParams::default(), &patch).await;
    let written = written.map_err(|error| Failure::kubernetes("write the status", &error))?;
    Ok(ctx.remember_tenant(kind, &written))
}

/// Brings what members read up to the plan's status. A failure keeps no other namespace's from them.
pub async fn write_summaries(
    ctx: &Context,
    tenant: &Tenant,
    observed: &Observed,
    planned: &TenantPlan,
) -> Result<(), Failure> {
    let mut result = Ok(());
    for (name, edit) in summary::edits(&ctx.config, tenant, observed, planned) {
        let Some(state) = &observed.namespaces[name].state else { continue };
        let written = ctx.writer().edit_namespace(state, &edit).await;
        let written = written.map(|written| drop(ctx.namespaces.remember(&written)));
        result = result.and(written.map_err(|error| {
            Failure::kubernetes(format_args!("write the summary on namespace {name}"), &error)
        }));
    }
    result
}

async fn announce(ctx: &Context, old: &Tenant, new: &TenantStatus) {
    let before = status::summary(&old.status);
    let listed = |it: &&NamespaceStatus| {
        old.status.namespaces.iter().any(|was| was.namespace == it.namespace && !was.left)
    };
    for NamespaceStatus { namespace, .. } in
        new.namespaces.iter().filter(|it| it.left).filter(listed)
    {
        let (reason, message) = (
            Reason::NamespaceLeft.as_str(),
            format!(
                "namespace {namespace} is no longer asked for. It keeps its contents, and counts toward \
             the budget until an admin deletes it"
            ),
        );
        events::publish(ctx, old, false, reason, &message).await;
        events::tell_members(ctx, old, &old.target, false, reason, &message).await;
    }
    if let Some(Condition { reason, message, .. }) = status::suspension_news(&old.status, new) {
        // The tenant's own Events tell of the suspension itself when `Ready` does.
        if *reason == Reason::SuspensionSoon {
            events::publish(ctx, old, true, reason, message).await;
        }
        let others = new.namespaces.iter().filter(|it| !it.left && it.namespace != old.target);
        for namespace in [&old.target].into_iter().chain(others.map(|it| &it.namespace)) {
            events::tell_members(ctx, old, namespace, true, reason, message).await;
        }
    }
    let Some(News { phase, is_warning, reason, message }) =
        status::news(&old.status, new, old.deleted.is_some())
    else {
        return;
    };
    tracing::info!(tenant = %old.key, %phase, reason, detail = message, "status changed");
    if let (Some(Phase::Ready), Some(created)) = (new.phase, old.created) {
        // Ready has been false since the first status, unless the tenant has been Ready before.
        let first_status =
            old.status.conditions.iter().map(|condition| condition.last_transition_time.0).min();
        if old.generation == 1 && before.map(|before| before.last_transition_time.0) == first_status
        {
            metrics::TIME_TO_READY.observe(Timestamp::now().duration_since(created).as_secs_f64());
        }
    }
    events::publish(ctx, old, is_warning, reason, message).await;
    // Trouble, its end and a pending deletion concern the members. In a teardown none is left to read it.
    let concerns_members = match new.deletion {
        Some(stage) => matches!(stage, DeletionStage::Waiting | DeletionStage::Held),
        None => is_warning || old.status.phase == Some(Phase::Degraded),
    };
    if concerns_members {
        events::tell_members(ctx, old, &old.target, is_warning, reason, message).await;
    }
}
