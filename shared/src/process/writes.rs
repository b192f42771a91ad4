//! The writes that both the controller and the plugin make for a plan.

use std::fmt::Display;

use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::{
    Client,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{api, namespace_resource, only, unless_gone};
use crate::{
    namespace::NamespaceState,
    plan::{
        Failure, NamespaceEdit,
        children::ObservedChild,
        credentials::ObservedSecret,
        requests::{RequestEdit, RequestWrite},
        shared_secrets::ObservedAccount,
    },
    reason::Reason,
    request::{self, StoredRequest},
    tenant::Tenant,
};

/// Each write lands only on the version of the object that it is given.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub client: &'a Client,
    pub field_manager: &'a str,
}

impl Writer<'_> {
    pub async fn edit_namespace(
        self,
        namespace: &NamespaceState,
        edit: &NamespaceEdit,
    ) -> kube::Result<DynamicObject> {
        let patch = at_version(&namespace.resource_version, json!(edit));
        api(self.client, &namespace_resource(), "")
            .patch(&namespace.name, &self.params(), &patch)
            .await
    }

    /// Merges `metadata` into the tenant's.
    pub async fn edit_tenant(
        self,
        tenant: &Tenant,
        metadata: Value,
    ) -> kube::Result<DynamicObject> {
        let (key, patch) = (&tenant.key, at_version(&tenant.resource_version, metadata));
        api(self.client, &key.kind.api_resource(), &key.namespace)
            .patch(&key.name, &self.params(), &patch)
            .await
    }

    pub async fn remove_finalizer(self, tenant: &Tenant) -> kube::Result<DynamicObject> {
        self.edit_tenant(tenant, json!({"finalizers": tenant.foreign_finalizers()})).await
    }

    pub async fn edit_request(self, write: &RequestWrite) -> kube::Result<DynamicObject> {
        let StoredRequest { home, name, resource_version, finalizers, status, .. } =
            write.applied();
        let api = api(self.client, &request::api_resource(), &home);
        if !matches!(write.edit, RequestEdit::SetStatus(_)) {
            let patch = at_version(&resource_version, json!({"finalizers": finalizers}));
            return api.patch(&name, &self.params(), &patch).await;
        }
        let version = ("/metadata/resourceVersion".into(), json!(resource_version));
        api.patch_status(
            &name,
            &self.params(),
            &setting([version, ("/status".into(), json!(status))]),
        )
        .await
    }

    /// Deletes a copy of a Secret.
    pub async fn delete_secret(self, copy: &ObservedSecret) -> kube::Result<()> {
        let secrets = kube::Api::<Secret>::namespaced(self.client.clone(), &copy.namespace);
        unless_gone(secrets.delete(&copy.name, &only(Some(copy.uid.clone()))).await)
    }

    pub async fn set_pull_secrets(
        self,
        account: &ObservedAccount,
        names: &[String],
    ) -> kube::Result<DynamicObject> {
        let listed: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
        let patch = json!({"metadata": {"resourceVersion": account.resource_version}, "imagePullSecrets": listed});
        api(self.client, &ApiResource::erase::<ServiceAccount>(&()), &account.namespace)
            .patch("default", &self.params(), &Patch::Merge(patch))
            .await
    }

    /// The pin comes off last, since a controller would put it back on an object that is live.
    pub async fn delete_child(self, object: &ObservedChild) -> kube::Result<()> {
        let api = api(self.client, &object.kind.api_resource(), &object.namespace);
        let deleted = async {
            let left = match object.terminating {
                true => Some(object.clone()),
                false => {
                    let answer = api.delete(&object.name, &only(Some(object.uid.clone()))).await?;
                    answer.left().map(|left| ObservedChild::read(object.kind, &left))
                }
            };
            if let Some(left) = left.filter(ObservedChild::is_pinned) {
                let unpin = at_version(
                    &left.resource_version,
                    json!({"finalizers": left.unpinned_finalizers()}),
                );
                api.patch(&object.name, &self.params(), &unpin).await?;
            }
            Ok(())
        };
        unless_gone(deleted.await)
    }

    fn params(self) -> PatchParams {
        PatchParams { field_manager: Some(self.field_manager.into()), ..PatchParams::default() }
    }
}

fn at_version(version: &str, mut metadata: Value) -> Patch<Value> {
    metadata["resourceVersion"] = version.into();
    Patch::Merge(json!({"metadata": metadata}))
}

/// A JSON Patch that sets each pointer to its value, whole.
pub fn setting(fields: impl IntoIterator<Item = (String, Value)>) -> Patch<()> {
    let operation = |(path, value): (String, Value)| {
        let path = path.parse().expect("the pointers are our own");
        json_patch::PatchOperation::Add(json_patch::AddOperation { path, value })
    };
    Patch::Json(json_patch::Patch(fields.into_iter().map(operation).collect()))
}

impl Failure {
    /// A failed call to the API server; `action` completes "cannot ...".
    pub fn kubernetes(action: impl Display, error: &kube::Error) -> Self {
        let why = match error {
            kube::Error::Api(status) => status.message.as_str(),
            _ => {
                tracing::debug!(%error, %action, "no answer from the API server");
                "the API server did not answer"
            }
        };
        let message = format!("cannot {action}: {why}");
        Self { reason: Reason::KubernetesError, message, needs_admin: is_permanent(error) }
    }
}

/// Whether the API server would refuse the same call again, until a person changes something.
fn is_permanent(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else { return false };
    // These pass by themselves: the namespace goes, or the quota is counted.
    let passes = ["because it is being terminated", "status unknown for quota"];
    matches!(status.code, 400 | 403 | 405 | 413 | 422)
        && !passes.iter().any(|words| status.message.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_that_waiting_cannot_end_needs_a_person() {
        let needs_admin = |code, message| {
            let status = kube::core::Status::failure(message, "").with_code(code);
            Failure::kubernetes("write", &kube::Error::Api(status.boxed())).needs_admin
        };
        assert!([400, 403, 422].into_iter().all(|code| needs_admin(code, "no")));
        assert!([401, 404, 409, 429, 500, 503].into_iter().all(|code| !needs_admin(code, "no")));
        assert!(!needs_admin(
            403,
            "unable to create new content in namespace a because it is being terminated"
        ));
    }
}
