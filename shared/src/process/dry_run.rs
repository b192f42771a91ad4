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

/// A claimed namespace, and one of Tenure's objects there, to try the guards on.
pub struct ProbeSite<'a> {
    pub namespace: &'a str,
    pub object: (ChildKind, &'a str),
    /// An operator whose allowlist is about to widen, with the tenant's mark.
    pub operator: Option<(&'a str, &'a Mark)>,
}

/// A policy can exist and not be enforced, so each guard is sent a write that it must deny. Gives
/// the guards that did not. With no site, only the controller's guard can be tried. The client
/// must be the controller's account, or impersonate it.
pub async fn probe_guards(
    client: &Client,
    config: &Config,
    site: Option<&ProbeSite<'_>>,
) -> kube::Result<Vec<String>> {
    let namespaces = || api(client, &namespace_resource(), "");
    let canary = || Patch::Merge(json!({"metadata": {"annotations": {names::CANARY: "true"}}}));
    let mut probes = Vec::new();
    if let Some(&ProbeSite { namespace, object: (kind, name), .. }) = site {
        probes.push((
            Guard::Objects,
            api(client, &kind.api_resource(), namespace),
            name.into(),
            canary(),
        ));
        probes.push((Guard::Namespaces, namespaces(), namespace.into(), canary()));
    }
    probes.push(match site.and_then(|site| Some((site.namespace, site.operator?))) {
        Some((namespace, (operator, mark))) => {
            let rules = json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]});
            let every_secret = Child::new(ChildKind::Role, Access::Read.role(operator), mark, rules);
            let patch = Patch::Apply(every_secret.manifest(namespace));
            (Guard::Controller, api(client, &ChildKind::Role.api_resource(), namespace), every_secret.name, patch)
        }
        // The install's own namespace is always protected.
        None => {
            let label = Patch::Merge(json!({"metadata": {"labels": {"probe": "true"}}}));
            (Guard::Controller, namespaces(), config.namespace.clone(), label)
        }
    });

    let faults =
        probes.into_iter().map(|(guard, api, name, patch): (_, _, String, _)| async move {
            let params = match patch {
                Patch::Apply(_) => PatchParams::apply(names::FIELD_MANAGER).force(),
                _ => PatchParams::default(),
            };
            guard_fault(config, guard, api.patch(&name, &params.dry_run(), &patch).await)
        });
    let faults: Vec<_> = faults.collect();
    Ok(futures::future::try_join_all(faults).await?.into_iter().flatten().collect())
}

/// [`probe_guards`] on an operator's own Roles, before its allowlist widens.
pub async fn prove_guards(
    client: &Client,
    config: &Config,
    mark: &Mark,
    namespace: &str,
    operator: &str,
) -> kube::Result<Vec<String>> {
    let role = names::tenant_role(operator);
    let site =
        ProbeSite { namespace, object: (ChildKind::Role, &role), operator: Some((operator, mark)) };
    probe_guards(client, config, Some(&site)).await
}

/// The API server names the policy only in its message.
pub fn is_denied_by(error: &kube::Error, policy: &str) -> bool {
    matches!(error, kube::Error::Api(denial) if denial.message.contains(&format!("ValidatingAdmissionPolicy '{policy}'")))
}

/// Judges the answer to a dry run that `guard` must deny. Another's refusal proves nothing.
pub fn guard_fault<T>(
    config: &Config,
    guard: Guard,
    answer: kube::Result<T>,
) -> kube::Result<Option<String>> {
    let policy = guard.policy(config);
    match answer {
        Err(error) if is_denied_by(&error, &policy) => Ok(None),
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
