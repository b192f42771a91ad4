//! Tenure withdraws only its own bindings, so an admin has to hear of the others.

use tenure_shared::{process, reason::Reason, tenant::Tenant};

use crate::runtime::{context::Context, events};

/// Call it when people have lost access to the namespace, or are about to.
pub async fn name_foreign(ctx: &Context, tenant: &Tenant, namespace: &str) {
    if ctx.holder(namespace).is_none_or(|holder| holder.key != tenant.key) {
        return;
    }
    match process::foreign_bindings(&ctx.client, namespace).await {
        Ok(bindings) if bindings.is_empty() => {}
        Ok(bindings) => {
            let reason = Reason::BindingsRemain;
            let message = format!(
                "these are not Tenure's, and let people into namespace {namespace} until it or they are deleted: {}",
                bindings.join("; ")
            );
            match tenant.deleted {
                Some(_) if namespace == tenant.target => {
                    events::publish_once(ctx, tenant, true, reason, &message).await
                }
                _ => events::publish(ctx, tenant, true, reason.as_str(), &message).await,
            }
        }
        Err(error) => tracing::warn!(tenant = %tenant.key, %error, "cannot list the RoleBindings"),
    }
}
