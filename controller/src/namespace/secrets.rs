//! Copies of the home's Secrets. Each write lands only on the copy that was observed, or on none.

use kube::api::{Patch, PatchParams};
use serde_json::json;
use tenure_shared::{
    api::Part,
    names,
    plan::{
        Failure,
        credentials::{ObservedSecret, secret_name},
    },
    process::{self, ONLY_IF_ABSENT, setting},
    reason::Reason,
};

use crate::runtime::context::Context;

pub async fn copy(
    ctx: &Context,
    part: Part,
    source: &ObservedSecret,
    namespace: &str,
    over: Option<&ObservedSecret>,
) -> Result<ObservedSecret, Failure> {
    let (name, cache) = (secret_name(part).unwrap_or_default(), &ctx.secrets[&part]);
    let action = format!("copy Secret {name} to namespace {namespace}");
    let failed = |error| Failure::kubernetes(&action, &error);
    let api = |namespace| process::api(&ctx.client, &cache.resource, namespace);
    let original = api(&source.namespace).get(name).await.map_err(failed)?;
    // The plan judged that version alone. An owner may have put her own Secret there since.
    if original.metadata.resource_version.as_ref() != Some(&source.resource_version) {
        return Err(Failure::transient(
            Reason::KubernetesError,
            format!("cannot {action}: it has changed"),
        ));
    }
    let mark = source.mark.as_ref();
    let annotations = json!({
        names::OWNER: mark.map(ToString::to_string),
        names::CREDENTIALS_REVISION: source.revision.map(|revision| revision.to_string()),
    });
    let (labels, data) = (
        json!({names::INSTALLATION_LABEL: mark.map(|it| &it.installation)}),
        &original.data["data"],
    );
    let (copies, params) = (api(namespace), PatchParams::apply(names::FIELD_MANAGER));
    let written = match over {
        Some(old) => {
            let fields = [
                ("/metadata/resourceVersion", json!(old.resource_version)),
                ("/metadata/annotations", annotations),
                ("/metadata/labels", labels),
                ("/data", data.clone()),
            ];
            copies.patch(name, &params, &setting(fields.map(|(path, it)| (path.into(), it)))).await
        }
        None => {
            let metadata = json!({
                "name": name, "resourceVersion": ONLY_IF_ABSENT, "labels": labels, "annotations": annotations,
            });
            let secret = json!({
                "apiVersion": "v1", "kind": "Secret", "type": "Opaque", "metadata": metadata, "data": data,
            });
            copies.patch(name, &params, &Patch::Apply(secret)).await
        }
    };
    Ok(ObservedSecret::clone(&cache.remember(&written.map_err(failed)?)))
}

pub async fn delete(ctx: &Context, part: Part, copy: &ObservedSecret) -> Result<(), Failure> {
    let name = secret_name(part).unwrap_or_default();
    let deleted = ctx.writer().delete_secret(part, copy).await;
    deleted.map_err(|error| Failure::kubernetes(format_args!("delete Secret {name}"), &error))
}
