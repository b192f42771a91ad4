//! Carries out a plan's steps in one namespace. Nothing is decided here.

mod claim;
pub mod locks;
mod objects;
mod pods;
mod profile_objects;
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
    let secrets = ctx.secrets.iter().filter_map(|(secret, cache)| {
        Some((secret.clone(), ObservedSecret::clone(&*cache.get(name, secret)?)))
    });
    ObservedNamespace {
        state: ctx.namespace(name),
        objects: ctx.children.values().flat_map(|cache| cache.in_namespace(name)).collect(),
        secrets: secrets.collect(),
        profile_objects: ctx
            .profile_objects
            .iter()
            .flat_map(|cache| cache.in_namespace(name))
            .collect(),
        account: ctx.accounts.as_ref().and_then(|cache| cache.get(name, "default")),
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
    let owner = || {
        tenant
            .ok_or_else(|| Failure::transient(Reason::Retaining, "no tenant asks for this removal"))
    };
    let removal = || owner().map(|tenant| Removal::of(ctx, tenant).in_namespace(&state));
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
        NamespaceAction::CopySecret { name: secret, mark, source, over } => {
            let copy = secrets::copy(ctx, source, (name, secret), mark, over.as_deref()).await?;
            observed.secrets.insert(secret.clone(), copy);
        }
        NamespaceAction::DeleteSecret(copy) => {
            secrets::delete(ctx, copy).await?;
            observed.secrets.remove(&copy.name);
        }
        NamespaceAction::SetPullSecrets(account, names) => {
            let written = ctx.writer().set_pull_secrets(account, names).await;
            let written = written
                .map_err(|error| Failure::kubernetes("edit ServiceAccount default", &error))?;
            observed.account = ctx.accounts.as_ref().map(|cache| cache.remember(&written));
        }
        NamespaceAction::PutObject { kind, manifest } => {
            let written = profile_objects::put(ctx, name, *kind, manifest).await?;
            observed.set_profile_object(*kind, &written.name, Some(written.clone()));
        }
        NamespaceAction::DeleteObject(object) => {
            profile_objects::delete(ctx, object).await?;
            observed.set_profile_object(object.kind, &object.name, None);
        }
        NamespaceAction::ListWorkloads(resources) => {
            observed.live_workloads = workloads::list(ctx, name, resources).await?
        }
        NamespaceAction::DeleteWorkloads(live) => {
            workloads::delete(ctx, &removal()?, name, live).await?
        }
        NamespaceAction::ProbeBan => {
            observed.pods.is_banned = pods::is_banned(ctx, owner()?, name).await?
        }
        NamespaceAction::ListPods => pods::list(ctx, name, &mut observed.pods).await?,
        NamespaceAction::DeletePods(doomed) => {
            pods::delete(ctx, owner()?, name, doomed, &mut observed.pods).await?
        }
        NamespaceAction::WakeWorkloads(at) => pods::wake_workloads(ctx, name, *at).await?,
    }
    Ok(())
}
