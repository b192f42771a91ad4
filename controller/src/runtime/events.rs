//! Events about a tenant or a NamespaceRequest.

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api,
    api::{ApiResource, ObjectMeta, PostParams},
};
use tenure_shared::{
    namespace::NamespaceState, reason::Reason, request::StoredRequest, rules, tenant::Tenant,
    violation::shorten,
};

use super::context::Context;

/// An Event that cannot be written is only logged: it must never hold up the work.
pub async fn publish(
    ctx: &Context,
    tenant: &Tenant,
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    let generated = generated(&tenant.key.name);
    write(ctx, about(tenant, &tenant.key.namespace), generated, is_warning, reason, message).await
}

/// In one of a PlatformTenant's namespaces. Its own Events are in `default`, which members cannot read.
pub async fn tell_members(
    ctx: &Context,
    tenant: &Tenant,
    namespace: &str,
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    let is_its_own = |it: &NamespaceState| !it.terminating && rules::holds(&ctx.config, tenant, it);
    if tenant.key.is_platform() && ctx.namespace(namespace).is_some_and(|it| is_its_own(&it)) {
        let metadata = generated(&tenant.key.name);
        write(ctx, about(tenant, namespace), metadata, is_warning, reason, message).await
    }
}

pub async fn publish_for_request(
    ctx: &Context,
    request: &StoredRequest,
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    let StoredRequest { home, name, uid, .. } = request;
    let object = reference(ctx.requests.resource.clone(), home, name, uid);
    write(ctx, object, generated(name), is_warning, reason, message).await
}

fn generated(name: &str) -> ObjectMeta {
    ObjectMeta { generate_name: Some(format!("{name}-")), ..ObjectMeta::default() }
}

/// An Event must be in the namespace that its object is said to be in.
pub fn about(tenant: &Tenant, namespace: &str) -> ObjectReference {
    reference(tenant.key.kind.api_resource(), namespace, &tenant.key.name, &tenant.uid)
}

fn reference(resource: ApiResource, namespace: &str, name: &str, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(resource.api_version),
        kind: Some(resource.kind),
        namespace: (!namespace.is_empty()).then(|| namespace.into()),
        name: Some(name.into()),
        uid: Some(uid.into()),
        ..ObjectReference::default()
    }
}

/// For what may be noticed again and again: there is one such Event, until it expires.
pub async fn publish_once(
    ctx: &Context,
    tenant: &Tenant,
    is_warning: bool,
    reason: Reason,
    message: &str,
) {
    let name = format!("{}.{}", tenant.uid, reason.as_str().to_lowercase());
    let named = ObjectMeta { name: Some(name), ..ObjectMeta::default() };
    write(ctx, about(tenant, &tenant.key.namespace), named, is_warning, reason.as_str(), message)
        .await
}

async fn write(
    ctx: &Context,
    involved_object: ObjectReference,
    metadata: ObjectMeta,
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    let (home, now) = (involved_object.namespace.as_deref(), Time(Timestamp::now()));
    let events = Api::namespaced(ctx.client.clone(), home.unwrap_or("default"));
    let event = Event {
        metadata,
        involved_object,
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
        tracing::debug!(object = event.involved_object.name, %error, "cannot write an Event");
    }
}
