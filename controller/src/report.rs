//! The controller's writes to a tenant object, and its Events. It writes only on a difference.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use tenure_shared::{
    api::{Part, Phase, TenantStatus},
    names,
    plan::status,
    process,
    tenant::Tenant,
    violation::shorten,
};

use crate::{children::setting, context::Context, metrics, reconcile::Outcome, step::Failure};

pub async fn write(
    ctx: &Context,
    tenant: &mut Arc<Tenant>,
    outcome: &Outcome,
) -> Result<(), Failure> {
    let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
    let TenantStatus { phase, observed_generation, conditions, .. } =
        status::derive(tenant, &outcome.parts, outcome.deletion.as_ref(), now);
    let new = TenantStatus { phase, observed_generation, conditions, ..outcome.status.clone() };
    if new == tenant.status {
        return Ok(());
    }
    let kind = tenant.key.kind;
    // With the version, the status lands only on the very object that it describes.
    let patch = setting([
        ("/metadata/resourceVersion".into(), json!(tenant.resource_version)),
        ("/status".into(), status::to_json(kind, &new)),
    ]);
    let api = process::api(&ctx.client, &kind.api_resource(), &tenant.key.namespace);
    let written = api.patch_status(&tenant.key.name, &PatchParams::default(), &patch).await;
    let written = written.map_err(|error| Failure::kubernetes("write the status", &error))?;
    let old = std::mem::replace(tenant, ctx.remember_tenant(kind, &written));
    announce(ctx, &old, &new).await;
    Ok(())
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
    event(ctx, old, is_warning, &summary.reason, &summary.message).await;
}

/// An Event that cannot be written is only logged: it must never hold up the work.
pub async fn event(ctx: &Context, tenant: &Tenant, is_warning: bool, reason: &str, message: &str) {
    let (resource, now) = (tenant.key.kind.api_resource(), Time(Timestamp::now()));
    let home = Some(tenant.key.namespace.clone()).filter(|namespace| !namespace.is_empty());
    let events = Api::namespaced(ctx.client.clone(), home.as_deref().unwrap_or("default"));
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", tenant.key.name)),
            ..ObjectMeta::default()
        },
        involved_object: ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: home,
            name: Some(tenant.key.name.clone()),
            uid: Some(tenant.uid.clone()),
            ..ObjectReference::default()
        },
        type_: Some(if is_warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason.into()),
        message: Some(shorten(message, 1000)),
        source: Some(EventSource { component: Some("tenure-controller".into()), host: None }),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        count: Some(1),
        ..Event::default()
    };
    if let Err(error) = events.create(&PostParams::default(), &event).await {
        tracing::debug!(tenant = %tenant.key, %error, "cannot write an Event");
    }
}

pub fn is_finalized_by_us(tenant: &Tenant) -> bool {
    tenant.foreign_finalizers() != tenant.finalizers
}

/// The webhook adds it to most. It must be there before anything is claimed.
pub async fn add_finalizer(ctx: &Context, tenant: &mut Arc<Tenant>) -> Result<(), Failure> {
    if tenant.has_finalizer() {
        return Ok(());
    }
    let finalizers = [&tenant.finalizers[..], &[names::CLEANUP_FINALIZER.into()]].concat();
    edit(ctx, tenant, "add the finalizer", json!({"finalizers": finalizers})).await
}

pub async fn release(ctx: &Context, tenant: &mut Arc<Tenant>) -> Result<(), Failure> {
    let finalizers = tenant.foreign_finalizers();
    edit(ctx, tenant, "release the finalizer", json!({"finalizers": finalizers})).await?;
    tracing::info!(tenant = %tenant.key, "released");
    Ok(())
}

pub async fn set_accepted_losses(
    ctx: &Context,
    tenant: &mut Arc<Tenant>,
    parts: &[Part],
) -> Result<(), Failure> {
    let listed = parts.iter().map(Part::to_string).reduce(|list, part| format!("{list},{part}"));
    edit(
        ctx,
        tenant,
        "clear an accepted loss",
        json!({"annotations": {names::ACCEPT_LOSS: listed}}),
    )
    .await
}

async fn edit(
    ctx: &Context,
    tenant: &mut Arc<Tenant>,
    action: &str,
    mut metadata: Value,
) -> Result<(), Failure> {
    metadata["resourceVersion"] = tenant.resource_version.clone().into();
    let api = process::api(&ctx.client, &tenant.key.kind.api_resource(), &tenant.key.namespace);
    let written = api
        .patch(
            &tenant.key.name,
            &PatchParams::default(),
            &Patch::Merge(json!({"metadata": metadata})),
        )
        .await;
    *tenant = ctx.remember_tenant(
        tenant.key.kind,
        &written.map_err(|error| Failure::kubernetes(action, &error))?,
    );
    Ok(())
}
