//! What only the API server can tell, asked by dry runs.

use kube::{
    Client,
    api::{Patch, PatchParams},
    core::Request,
};
use serde_json::json;

use super::{answered, api, namespace_resource};
use crate::{
    allowlist::Access,
    config::Config,
    gate::Guard,
    mark::Mark,
    names,
    plan::{
        NamespaceEdit,
        children::{Child, ChildKind},
    },
};

/// A policy can exist and not bite, so each guard is sent a write that it must deny. Gives the
/// guards that did not. Only the controller's account, or one that impersonates it, can prove this.
pub async fn prove_guards(
    client: &Client,
    config: &Config,
    mark: &Mark,
    namespace: &str,
    operator: &str,
) -> kube::Result<Vec<String>> {
    let roles = api(client, &ChildKind::Role.api_resource(), namespace);
    let namespaces = api(client, &namespace_resource(), "");
    let (merge, apply) = (
        PatchParams::default().dry_run(),
        PatchParams::apply(names::FIELD_MANAGER).force().dry_run(),
    );

    let as_a_stranger = Patch::Merge(json!({"metadata": {"annotations": {names::CANARY: "true"}}}));
    let (tenant_role, reader) = (names::tenant_role(operator), Access::Read.role(operator));
    let rules =
        json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]});
    let every_secret =
        Patch::Apply(Child::new(ChildKind::Role, reader.clone(), mark, rules).manifest(namespace));
    let answers = futures::join!(
        roles.patch(&tenant_role, &merge, &as_a_stranger),
        namespaces.patch(namespace, &merge, &as_a_stranger),
        roles.patch(&reader, &apply, &every_secret),
    );

    let mut faults = Vec::new();
    for (guard, answer) in [
        (Guard::Objects, answers.0),
        (Guard::Namespaces, answers.1),
        (Guard::Controller, answers.2),
    ] {
        faults.extend(guard_fault(config, guard, answer)?);
    }
    Ok(faults)
}

/// Judges the answer to a dry run that `guard` must deny. Another's refusal proves nothing.
pub fn guard_fault<T>(
    config: &Config,
    guard: Guard,
    answer: kube::Result<T>,
) -> kube::Result<Option<String>> {
    let policy = guard.policy(config);
    match answer {
        Err(kube::Error::Api(denial))
            if denial.message.contains(&format!("ValidatingAdmissionPolicy '{policy}'")) =>
        {
            Ok(None)
        }
        Err(error) if !answered(&error, 403) && !answered(&error, 422) => Err(error),
        _ => Ok(Some(format!(
            "ValidatingAdmissionPolicy {policy} did not deny a dry run that it must"
        ))),
    }
}

/// The API server's warnings for an edit: they name the pods that a stricter level would refuse.
pub async fn pod_security_warnings(
    client: &Client,
    namespace: &str,
    edit: &NamespaceEdit,
) -> kube::Result<Vec<String>> {
    let patch = Patch::Merge(json!({"metadata": edit}));
    let request = Request::new("/api/v1/namespaces").patch(
        namespace,
        &PatchParams::default().dry_run(),
        &patch,
    );
    let response = client.send(request.map_err(kube::Error::BuildRequest)?.map(Into::into)).await?;
    if !response.status().is_success() {
        let status = kube::core::Status::failure("the dry run was refused", "DryRunRefused");
        return Err(kube::Error::Api(status.with_code(response.status().as_u16()).boxed()));
    }
    // A header reads: 299 - "text".
    let headers =
        response.headers().get_all("warning").into_iter().filter_map(|header| header.to_str().ok());
    Ok(headers
        .filter_map(|header| serde_json::from_str(header.splitn(3, ' ').nth(2)?).ok())
        .collect())
}
