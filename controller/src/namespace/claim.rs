//! Writes to the Namespace itself. Each fails if it has changed, or appeared, since it was observed.

use std::sync::Arc;

use kube::api::{DeleteParams, DynamicObject, PostParams, Preconditions};
use tenure_shared::{
    api::Part,
    names,
    namespace::NamespaceState,
    plan::{
        Failure, NamespaceEdit, adoption,
        children::{ChildKind, ObservedChild},
    },
    process,
    reason::Reason,
    tenant::Tenant,
    violation::{shorten, some_of},
};

use crate::runtime::{context::Context, events, removal::Removal};

type Written = Result<Arc<NamespaceState>, Failure>;

pub async fn create(
    ctx: &Context,
    tenant: Option<&Tenant>,
    name: &str,
    edit: &NamespaceEdit,
) -> Written {
    let mut wanted = NamespaceState::default();
    edit.apply_to(&mut wanted);
    let mut object = DynamicObject::new(name, &ctx.namespaces.resource);
    (object.metadata.labels, object.metadata.annotations) =
        (Some(wanted.labels), Some(wanted.annotations));
    let params = PostParams { field_manager: Some(names::FIELD_MANAGER.into()), dry_run: false };
    let created =
        process::api(&ctx.client, &ctx.namespaces.resource, "").create(&params, &object).await;
    let created = ctx.namespaces.remember(&created.map_err(|error| cannot("claim", name, &error))?);
    if let Some(tenant) = tenant {
        // A restored tenant has no status yet, but no provider ran before it had a namespace.
        let had_one = match name == tenant.target {
            true => {
                tenant.status.namespace.is_some()
                    || Part::PROVIDED.into_iter().any(|part| tenant.has_record(part))
            }
            false => tenant.status.namespaces.iter().any(|it| {
                it.namespace == name
                    && !it.left
                    && it.reason.as_deref() != Some(Reason::RemovingNamespace.as_str())
            }),
        };
        let (reason, message) = match created
            .annotations
            .get(&adoption::annotation(Part::Namespace))
        {
            Some(what) => (Reason::NothingAdopted, adoption::nothing_found(what)),
            None if !had_one => return Ok(created),
            None => (
                Reason::NamespaceRecreated,
                format!("namespace {name} had vanished, and was made again without its contents"),
            ),
        };
        tracing::warn!(tenant = %tenant.key, %reason, detail = message, "made an empty namespace");
        events::publish(ctx, tenant, true, reason.as_str(), &message).await;
        events::tell_members(ctx, tenant, &tenant.target, true, reason.as_str(), &message).await;
    }
    Ok(created)
}

pub async fn adopt(
    ctx: &Context,
    tenant: Option<&Tenant>,
    namespace: &NamespaceState,
    claim: &NamespaceEdit,
) -> Written {
    let found = survey(ctx, tenant, namespace, claim)
        .await
        .map_err(|error| cannot("claim", &namespace.name, &error))?;
    let mut claim = claim.clone();
    claim.annotations.insert(names::FOUND_WHEN_CLAIMED.into(), found.clone());
    let claimed = edit(ctx, tenant, namespace, &claim).await?;
    if let Some((tenant, found)) = tenant.zip(found) {
        events::publish(ctx, tenant, true, Reason::Adopted.as_str(), &found).await;
    }
    Ok(claimed)
}

pub async fn edit(
    ctx: &Context,
    tenant: Option<&Tenant>,
    namespace: &NamespaceState,
    edit: &NamespaceEdit,
) -> Written {
    let written = ctx.writer().edit_namespace(namespace, edit).await;
    let written = written.map_err(|error| cannot("label", &namespace.name, &error))?;
    let written = ctx.namespaces.remember(&written);
    if let Some(tenant) = tenant.filter(|_| edit.drops_owners) {
        let message = format!(
            "deleting {} would have deleted namespace {}, so its ownerReference was removed",
            some_of(&namespace.owners, " and "),
            namespace.name
        );
        events::publish_once(ctx, tenant, true, Reason::OwnerReferenceRemoved, &message).await;
    }
    Ok(written)
}

pub async fn delete(
    ctx: &Context,
    removal: &Removal<'_>,
    namespace: &NamespaceState,
) -> Result<(), Failure> {
    let NamespaceState { name, uid, resource_version, .. } = namespace;
    // The version too: the mark that was read must be the mark that it has now.
    let as_observed =
        Preconditions { uid: Some(uid.clone()), resource_version: Some(resource_version.clone()) };
    let api = process::api(&ctx.client, &ctx.namespaces.resource, "");
    let deleted =
        removal.send(api.delete(name, &DeleteParams::default().preconditions(as_observed))).await?;
    deleted.map(drop).map_err(|error| cannot("delete", name, &error))
}

fn cannot(verb: &str, name: &str, error: &kube::Error) -> Failure {
    Failure::kubernetes(format_args!("{verb} namespace {name}"), error)
}

/// What a namespace that is about to be claimed already holds, that its new tenant should know of.
async fn survey(
    ctx: &Context,
    tenant: Option<&Tenant>,
    namespace: &NamespaceState,
    edit: &NamespaceEdit,
) -> kube::Result<Option<String>> {
    let kind = ChildKind::ResourceQuota;
    let quotas = process::Collection::new(&kind.api_resource(), &namespace.name);
    let quotas = quotas.list(&ctx.client, |quota| ObservedChild::read(kind, quota)).await?;
    let others = quotas.iter().filter(|quota| !quota.marked);
    let mut found: Vec<_> =
        others.map(|quota| format!("ResourceQuota {} also binds there", quota.name)).collect();
    // A team that onboards its own namespace has its own bindings and manager, and knows them.
    if tenant.is_some_and(|tenant| tenant.key.is_platform()) {
        found.extend(adoption::other_managers(namespace));
        found.extend(process::foreign_bindings(&ctx.client, &namespace.name).await?);
    }
    found.extend(process::pod_security_warnings(&ctx.client, &namespace.name, edit).await?);
    Ok((!found.is_empty()).then(|| shorten(&some_of(found, "; "), 2000)))
}
