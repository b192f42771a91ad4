//! Writes to a profile's `objects`. The namespace and the kind are in the URL, so nothing in a
//! manifest can send it elsewhere.

use std::sync::Arc;

use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use tenure_shared::{
    names,
    plan::Failure,
    policy::objects::{ObservedObject, reseal},
    process::{self, ONLY_IF_ABSENT},
    reason::Reason,
};

use crate::runtime::context::Context;

pub async fn put(
    ctx: &Context,
    namespace: &str,
    kind: usize,
    manifest: &Value,
) -> Result<Arc<ObservedObject>, Failure> {
    let cache = &ctx.profile_objects[kind];
    let (kind, name) =
        (&cache.resource.kind, manifest["metadata"]["name"].as_str().unwrap_or_default());
    let failed = |error| match invalidity(&error) {
        Some(why) => Failure::needs_admin(
            Reason::InvalidObject,
            format!(
                "cannot write {kind} {name}: {why}; correct it under the profile's spec.objects"
            ),
        ),
        None => Failure::kubernetes(format_args!("write {kind} {name}"), &error),
    };
    let api = process::api(&ctx.client, &cache.resource, namespace);
    // Strictly, so that a misspelt field is reported and not dropped.
    let params = PatchParams::apply(names::FIELD_MANAGER).validation_strict();

    // The cache holds only labelled objects, so one may exist that it does not show.
    let mut written = match api.get_opt(name).await.map_err(failed)? {
        None => {
            let mut object = manifest.clone();
            object["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into();
            match api.patch(name, &params, &Patch::Apply(object)).await {
                Err(error) if process::answered(&error, 404) => {
                    let version = &cache.resource.api_version;
                    let message = format!(
                        "cannot write {kind} {name}: the cluster has no namespaced kind {kind} in {version}; install its CRD"
                    );
                    return Err(Failure::needs_admin(Reason::KubernetesError, message));
                }
                created => created,
            }
        }
        Some(live) if !live.labels().contains_key(names::INSTALLATION_LABEL) => {
            return Err(Failure::name_taken(kind, name, namespace));
        }
        Some(live) => {
            // Whole, since an apply would leave what another manager has added.
            let (live, mut wanted) = (json!(live), manifest.clone());
            wanted["metadata"] = live["metadata"].clone();
            for map in ["labels", "annotations"] {
                wanted["metadata"][map] = manifest["metadata"][map].clone();
            }
            if let Some(status) = live.get("status") {
                wanted["status"] = status.clone();
            }
            let mut patch = json_patch::diff(&live, &wanted);
            patch.0.push(PatchOperation::Add(AddOperation {
                path: PointerBuf::from_tokens(["metadata", "resourceVersion"]),
                value: live["metadata"]["resourceVersion"].clone(),
            }));
            api.patch(name, &params, &Patch::<()>::Json(patch)).await
        }
    }
    .map_err(failed)?;

    if let Some(seal) = reseal(&written) {
        let metadata = json!({"resourceVersion": written.resource_version(), "annotations": {names::APPLIED: seal}});
        cache.remember(&written);
        written = api
            .patch(name, &params, &Patch::Merge(json!({"metadata": metadata})))
            .await
            .map_err(failed)?;
    }
    Ok(cache.remember(&written))
}

/// What is wrong with the object itself, if that is why it was refused.
fn invalidity(error: &kube::Error) -> Option<&str> {
    let kube::Error::Api(status) = error else { return None };
    // The API server reports an unknown field in an apply as its own fault, and a policy's denial as 422.
    let is_invalid = match status.code {
        400 | 422 => !status.message.contains("denied"),
        _ => status.message.contains("failed to create typed patch object"),
    };
    // It quotes the whole result of a patch before the cause.
    is_invalid.then(|| status.message.rsplit("}\": ").next().unwrap_or_default())
}

pub async fn delete(ctx: &Context, object: &ObservedObject) -> Result<(), Failure> {
    let (resource, name) = (&ctx.profile_objects[object.kind].resource, &object.name);
    let only = process::only(Some(object.uid.clone()));
    let deleted = process::Collection::new(resource, &object.namespace)
        .delete(&ctx.client, name, &only)
        .await;
    process::unless_gone(deleted).map_err(|error| {
        Failure::kubernetes(format_args!("delete {} {name}", resource.kind), &error)
    })
}
