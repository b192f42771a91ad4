//! The plan's writes to the tenant object.

use std::sync::Arc;

use serde_json::json;
use tenure_shared::{
    api::{Part, TenantStatus},
    names,
    plan::{Failure, TenantEdit},
    tenant::Tenant,
};

use super::status;
use crate::runtime::context::Context;

/// Gives the tenant as it then is.
pub async fn apply(
    ctx: &Context,
    tenant: &Arc<Tenant>,
    edit: &TenantEdit,
    planned: &TenantStatus,
) -> Result<Arc<Tenant>, Failure> {
    let writer = ctx.writer();
    let (action, written) = match edit {
        TenantEdit::RecordStage => return status::write(ctx, tenant, planned).await,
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
            let written = writer.remove_finalizer(tenant).await;
            (
                "release the finalizer",
                written.inspect(|_| tracing::info!(tenant = %tenant.key, "released")),
            )
        }
    };
    let written = written.map_err(|error| Failure::kubernetes(action, &error))?;
    Ok(ctx.remember_tenant(tenant.key.kind, &written))
}
