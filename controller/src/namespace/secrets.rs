//! Copies of Secrets. Each write lands only on the copy that was observed, or on none.

use kube::api::{Patch, PatchParams};
use serde_json::json;
use tenure_shared::{
    mark::Mark,
    names,
    plan::{Failure, credentials::ObservedSecret},
    process::{self, ONLY_IF_ABSENT, setting},
    reason::Reason,
};

use crate::runtime::context::Context;

pub async fn copy(
    ctx: &Context,
    source: &ObservedSecret,
    (namespace, name): (&str, &str),
    mark: &Mark,
    over: Option<&ObservedSecret>,
) -> Result<ObservedSecret, Failure> {
    let cache = &ctx.secrets[name];
    let action = format!("copy Secret {} to namespace {namespace}", source.name);
    let failed = |error| Failure::kubernetes(&action, &error);
    let api = |namespace| process::api(&ctx.client, &cache.resource, namespace);
    let original = api(&source.namespace).get(&source.name).await.map_err(failed)?;
    // The plan judged that version alone. An owner may have put her own Secret there since.
    if original.metadata.resource_version.as_ref() != Some(&source.resource_version) {
        return Err(Failure::transient(
            Reason::KubernetesError,
            format!("cannot {action}: it has changed"),
        ));
    }
    let mut annotations = json!({names::OWNER: mark.to_string()});
    if let Some(revision) = source.revision {
        annotations[names::CREDENTIALS_REVISION] = revision.to_string().into();
    }
    let (labels, data) =
        (json!({names::INSTALLATION_LABEL: mark.installation}), &original.data["data"]);
    let mut metadata = json!({"name": name, "labels": labels, "annotations": annotations});
    let (copies, params) = (api(namespace), PatchParams::apply(names::FIELD_MANAGER));
    let written = match over {
        Some(old) => {
            // Merged, so that an owner's annotation for Reloader stays.
            let live = copies.get_metadata(name).await.map_err(failed)?;
            let mut merged = json!({"annotations": live.metadata.annotations});
            json_patch::merge(
                &mut merged,
                &json!({"annotations": {names::CREDENTIALS_REVISION: null}}),
            );
            json_patch::merge(&mut merged, &metadata);
            let fields = [
                ("/metadata/resourceVersion", json!(old.resource_version)),
                ("/metadata/annotations", merged["annotations"].take()),
                ("/metadata/labels", labels),
                ("/data", data.clone()),
            ];
            copies.patch(name, &params, &setting(fields.map(|(path, it)| (path.into(), it)))).await
        }
        None => {
            metadata["resourceVersion"] = ONLY_IF_ABSENT.into();
            let secret = json!({
                "apiVersion": "v1", "kind": "Secret", "type": original.data["type"], "metadata": metadata, "data": data,
            });
            copies.patch(name, &params, &Patch::Apply(secret)).await
        }
    };
    Ok(ObservedSecret::clone(&cache.remember(&written.map_err(failed)?)))
}

pub async fn delete(ctx: &Context, copy: &ObservedSecret) -> Result<(), Failure> {
    let deleted = ctx.writer().delete_secret(copy).await;
    deleted
        .map_err(|error| Failure::kubernetes(format_args!("delete Secret {}", copy.name), &error))
}
