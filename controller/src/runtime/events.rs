//! Events about a tenant.

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use tenure_shared::{reason::Reason, tenant::Tenant, violation::shorten};

use super::context::Context;

/// An Event that cannot be written is only logged: it must never hold up the work.
pub async fn publish(
    ctx: &Context,
    tenant: &Tenant,
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    let generated =
        ObjectMeta { generate_name: Some(format!("{}-", tenant.key.name)), ..Default::default() };
    write(ctx, tenant, generated, is_warning, reason, message).await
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
    write(ctx, tenant, named, is_warning, reason.as_str(), message).await
}

async fn write(
    ctx: &Context,
    tenant: &Tenant,
    metadata: ObjectMeta,
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    let (resource, now) = (tenant.key.kind.api_resource(), Time(Timestamp::now()));
    let home = Some(tenant.key.namespace.clone()).filter(|namespace| !namespace.is_empty());
    let events = Api::namespaced(ctx.client.clone(), home.as_deref().unwrap_or("default"));
    let event = Event {
        metadata,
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
