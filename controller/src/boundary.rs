//! The first step: claim the namespace, put up its boundary, and only then let people in.

use std::sync::Arc;

use kube::{
    ResourceExt,
    api::{DynamicObject, Patch, PatchParams, PostParams},
};
use serde_json::json;
use tenure_shared::{
    api::Part,
    names,
    namespace::NamespaceState,
    plan::{
        Boundary, NamespaceEdit,
        children::{self, Child, ChildKind, ObservedChild},
        reasons,
        status::{State, TenantCondition},
    },
    process,
    rules::{self, Claim},
    tenant::Tenant,
    violation::{shorten, some_of},
};

use crate::{children::apply, context::Context, report, step::Failure};

pub async fn ensure(
    ctx: &Context,
    tenant: &Tenant,
    boundary: &Boundary,
) -> Result<TenantCondition, Failure> {
    let namespace = match claim(ctx, tenant, boundary).await? {
        Ok(namespace) => namespace,
        Err(standing) => return Ok(standing),
    };
    let seen = ctx.children_in(&namespace.name);
    let own = seen.iter().map(Arc::as_ref).filter(|seen| seen.operator().is_none());
    let (bindings, limits): (Vec<&ObservedChild>, Vec<&ObservedChild>) =
        own.partition(|seen| seen.kind.grants_access());

    let wanted = boundary.children();
    let stands = apply(ctx, &namespace.name, children::changes(&wanted, &limits, false)).await;

    // Whatever else is wrong, an owner who was taken off the list loses access.
    let already_bound =
        |child: &Child| child.narrowed_to(bindings.iter().copied().find(|seen| child.is(seen)));
    let narrowed: Vec<_> = boundary.bindings.iter().filter_map(already_bound).collect();
    let faults = ctx.policies().guard_faults(&ctx.config, Some(&namespace));
    let granted = if stands.is_ok() && faults.is_empty() { &boundary.bindings } else { &narrowed };
    apply(ctx, &namespace.name, children::changes(granted, &bindings, false)).await?;
    stands?;

    // Credentials are grants too, so a tenant that is new or changed waits even with no binding to add.
    let settled = tenant.has_current_status()
        && TenantCondition::stored(tenant, Part::Namespace.condition())
            .is_some_and(|stored| stored.state == State::Ready);
    if !faults.is_empty()
        && (narrowed != boundary.bindings || (tenant.key.is_platform() && !settled))
    {
        let message = format!(
            "nothing is granted while {}; run helm upgrade to restore it",
            faults.join(", and ")
        );
        return Ok(TenantCondition::new(State::Failing, "GuardsMissing", message));
    }
    Ok(match namespace.annotations.get(names::FOUND_WHEN_CLAIMED) {
        Some(found) => TenantCondition::ready(
            "Adopted",
            format!("when namespace {} was claimed: {found}", namespace.name),
        ),
        None => TenantCondition::ready(
            "Provisioned",
            format!("namespace {} has its boundary", namespace.name),
        ),
    })
}

/// The namespace, held and labelled; or else why the tenant has to wait.
///
/// The claim is one write that fails if the Namespace has changed, or appeared, since it was read.
async fn claim(
    ctx: &Context,
    tenant: &Tenant,
    boundary: &Boundary,
) -> Result<Result<Arc<NamespaceState>, TenantCondition>, Failure> {
    let name = &tenant.target;
    let seen = ctx.namespace(name);
    let mut edit = boundary.edit(seen.as_deref());
    let api = process::api(&ctx.client, &ctx.namespaces.resource, "");
    let failed = |error| Failure::kubernetes(format_args!("claim namespace {name}"), &error);

    let (seen, found) = match (rules::claim(&ctx.config, tenant, seen.as_deref()), seen) {
        (Claim::Refused(violation), _) => return Ok(Err(TenantCondition::violated([&violation]))),
        (_, Some(seen)) if seen.terminating => {
            return Ok(Err(TenantCondition::pending(
                "NamespaceTerminating",
                format!("namespace {name} is being deleted"),
            )));
        }
        (Claim::Held, Some(seen)) if edit.is_empty() => return Ok(Ok(seen)),
        (Claim::Held, Some(seen)) => (seen, None),
        // A tenant that is being deleted claims nothing new.
        (Claim::Take | Claim::Create, _) if tenant.deleted.is_some() => {
            let message = format!("the tenant no longer holds namespace {name}");
            return Ok(Err(TenantCondition::pending(reasons::NAMESPACE_MISSING, message)));
        }
        (Claim::Take, Some(seen)) => {
            let found = survey(ctx, &seen, &edit).await.map_err(failed)?;
            edit.annotations.insert(names::FOUND_WHEN_CLAIMED.into(), found.clone());
            (seen, found)
        }
        (Claim::Create, _) => {
            let mut object = DynamicObject::new(name, &ctx.namespaces.resource);
            *object.labels_mut() =
                edit.labels.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
            *object.annotations_mut() = edit
                .annotations
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .collect();
            let params =
                PostParams { field_manager: Some(names::FIELD_MANAGER.into()), dry_run: false };
            return Ok(Ok(ctx
                .namespaces
                .remember(&api.create(&params, &object).await.map_err(failed)?)));
        }
        _ => {
            let message = format!("namespace {name} does not exist; this goes on once it does");
            return Ok(Err(TenantCondition::pending(reasons::NAMESPACE_MISSING, message)));
        }
    };
    let claimed = edit_namespace(ctx, &seen, &edit).await?;
    if let Some(found) = found {
        report::event(ctx, tenant, true, "Adopted", &found).await;
    }
    Ok(Ok(claimed))
}

pub async fn edit_namespace(
    ctx: &Context,
    seen: &NamespaceState,
    edit: &NamespaceEdit,
) -> Result<Arc<NamespaceState>, Failure> {
    let mut metadata = json!(edit);
    metadata["resourceVersion"] = seen.resource_version.clone().into();
    let params =
        PatchParams { field_manager: Some(names::FIELD_MANAGER.into()), ..PatchParams::default() };
    let api = process::api(&ctx.client, &ctx.namespaces.resource, "");
    let written =
        api.patch(&seen.name, &params, &Patch::Merge(json!({"metadata": metadata}))).await;
    let written = written.map_err(|error| {
        Failure::kubernetes(format_args!("label namespace {}", seen.name), &error)
    })?;
    Ok(ctx.namespaces.remember(&written))
}

/// What a namespace that is about to be claimed already holds, that its new tenant should know of.
async fn survey(
    ctx: &Context,
    namespace: &NamespaceState,
    edit: &NamespaceEdit,
) -> kube::Result<Option<String>> {
    let kind = ChildKind::ResourceQuota;
    let quotas = process::api(&ctx.client, &kind.api_resource(), &namespace.name)
        .list(&Default::default())
        .await?;
    let others =
        quotas.iter().map(|quota| ObservedChild::read(kind, quota)).filter(|quota| !quota.marked);
    let mut found: Vec<_> =
        others.map(|quota| format!("ResourceQuota {} also binds there", quota.name)).collect();
    found.extend(process::pod_security_warnings(&ctx.client, &namespace.name, edit).await?);
    Ok((!found.is_empty()).then(|| shorten(&some_of(found, "; "), 2000)))
}
