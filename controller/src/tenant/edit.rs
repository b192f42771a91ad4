//! The plan's writes to the tenant object.

use std::sync::Arc;

use kube::api::DynamicObject;
use serde_json::{Value, json};
use tenure_shared::{
    api::Part,
    names,
    plan::{Failure, TenantEdit, TenantPlan},
    record,
    tenant::Tenant,
};

use super::{bindings, status};
use crate::runtime::{context::Context, events};

/// Gives the tenant as it then is.
pub async fn apply(
    ctx: &Context,
    tenant: &Arc<Tenant>,
    edit: &TenantEdit,
    planned: &TenantPlan,
) -> Result<Arc<Tenant>, Failure> {
    let writer = ctx.writer();
    let (action, written) = match edit {
        TenantEdit::RecordStage => {
            let written = status::write(ctx, tenant, &planned.status).await?;
            for namespace in tenant.held_namespaces() {
                bindings::name_foreign(ctx, tenant, namespace).await;
            }
            return Ok(written);
        }
        TenantEdit::NoteGrants(grants) => return status::note_grants(ctx, tenant, grants).await,
        TenantEdit::Inherit(records) => {
            let records = records.iter().map(|(part, text)| (record::annotation(*part), &**text));
            let metadata = json!({"annotations": Value::from_iter(records)});
            ("record what bears the tenant's mark", writer.edit_tenant(tenant, metadata).await)
        }
        TenantEdit::AddFinalizer => {
            let finalizers = [&tenant.finalizers[..], &[names::CLEANUP_FINALIZER.into()]].concat();
            (
                "add the finalizer",
                writer.edit_tenant(tenant, json!({"finalizers": finalizers})).await,
            )
        }
        TenantEdit::SetAcceptedLosses(parts) => {
            let listed =
                parts.iter().map(Part::to_string).reduce(|list, part| format!("{list},{part}"));
            let metadata = json!({"annotations": {names::ACCEPT_LOSS: listed}});
            ("clear an accepted loss", writer.edit_tenant(tenant, metadata).await)
        }
        TenantEdit::RemoveFinalizer => {
            ("release the finalizer", release(ctx, tenant, planned).await)
        }
    };
    let written = written.map_err(|error| Failure::kubernetes(action, &error))?;
    Ok(ctx.remember_tenant(tenant.key.kind, &written))
}

/// The outcome is told first: after a crash, there would be no tenant left to tell it of.
async fn release(
    ctx: &Context,
    tenant: &Tenant,
    planned: &TenantPlan,
) -> kube::Result<DynamicObject> {
    if let Some((reason, message)) = &planned.outcome {
        tracing::info!(tenant = %tenant.key, %reason, detail = message, "the teardown has ended");
        events::publish_once(ctx, tenant, false, *reason, message).await;
    }
    ctx.released.lock().insert(tenant.uid.clone());
    let written = ctx.writer().remove_finalizer(tenant).await;
    match &written {
        Ok(_) => tracing::info!(tenant = %tenant.key, "released"),
        Err(_) => drop(ctx.released.lock().remove(&tenant.uid)),
    }
    written
}
