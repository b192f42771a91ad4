//! Carries out a plan's steps in one namespace. Nothing is decided here.

mod claim;
pub mod locks;
mod objects;
mod secrets;
mod workloads;

use tenure_shared::{
    plan::{Failure, NamespaceAction, ObservedNamespace, credentials::ObservedSecret},
    process,
    reason::Reason,
    tenant::Tenant,
};

use crate::runtime::{context::Context, removal::Removal};

/// What the caches hold of a namespace. Take its lock first.
pub fn observe(ctx: &Context, name: &str) -> ObservedNamespace {
    let workloads = ctx.workloads.iter().map(|(operator, caches)| {
        let listed = match caches.iter().find(|cache| !cache.is_synced()) {
            Some(unknown) => Err(unknown.resource.plural.clone()),
            None => Ok(caches.iter().flat_map(|cache| cache.in_namespace(name)).collect()),
        };
        (operator.clone(), listed)
    });
    let secrets = ctx.secrets.iter().filter_map(|(part, cache)| {
        Some((*part, ObservedSecret::clone(cache.in_namespace(name).first()?)))
    });
    ObservedNamespace {
        state: ctx.namespace(name),
        objects: ctx.children.values().flat_map(|cache| cache.in_namespace(name)).collect(),
        secrets: secrets.collect(),
        workloads: workloads.collect(),
        ..ObservedNamespace::default()
    }
}

/// Does it, and brings `observed` up to date with what the API server answered. An orphaned
/// namespace has no tenant.
pub async fn carry_out(
    ctx: &Context,
    tenant: Option<&Tenant>,
    name: &str,
    observed: &mut ObservedNamespace,
    action: &NamespaceAction,
) -> Result<(), Failure> {
    // A plan edits only a namespace that it has observed.
    let state = observed.state.clone().unwrap_or_default();
    let removal = || {
        let unowned = || Failure::transient(Reason::Retaining, "no tenant asks for this removal");
        tenant.map(|tenant| Removal::of(ctx, tenant).in_namespace(&state)).ok_or_else(unowned)
    };
    match action {
        NamespaceAction::Create(edit) => {
            observed.state = Some(claim::create(ctx, tenant, name, edit).await?)
        }
        NamespaceAction::Adopt(edit) => {
            observed.state = Some(claim::adopt(ctx, tenant, &state, edit).await?)
        }
        NamespaceAction::Edit(edit) => {
            observed.state = Some(claim::edit(ctx, tenant, &state, edit).await?)
        }
        NamespaceAction::Delete => claim::delete(ctx, &removal()?, &state).await?,
        NamespaceAction::Write(writes) => {
            objects::write(ctx, tenant, name, observed, writes).await?
        }
        NamespaceAction::ProveGuards { operator, mark } => {
            let proof = process::prove_guards(&ctx.client, &ctx.config, mark, name, operator).await;
            let faults =
                proof.map_err(|error| Failure::kubernetes("prove that the guards deny", &error))?;
            if !faults.is_empty() {
                return Err(Failure::transient(Reason::GateClosed, faults.join(", and ")));
            }
        }
        NamespaceAction::CopySecret { part, source, over } => {
            let copy = secrets::copy(ctx, *part, source, name, over.as_deref()).await?;
            observed.secrets.insert(*part, copy);
        }
        NamespaceAction::DeleteSecret(part, copy) => {
            secrets::delete(ctx, *part, copy).await?;
            observed.secrets.remove(part);
        }
        NamespaceAction::ListWorkloads(resources) => {
            observed.live_workloads = workloads::list(ctx, name, resources).await?
        }
        NamespaceAction::DeleteWorkloads(live) => {
            workloads::delete(ctx, &removal()?, name, live).await?
        }
    }
    Ok(())
}
