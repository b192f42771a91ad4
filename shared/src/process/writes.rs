//! The writes that both the controller and the plugin make for a plan.

use std::fmt::Display;

use k8s_openapi::api::core::v1::Secret;
use kube::{
    Client,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{api, namespace_resource, only, unless_gone};
use crate::{
    api::Part,
    namespace::NamespaceState,
    plan::{
        Failure, NamespaceEdit,
        children::ObservedChild,
        credentials::{ObservedSecret, secret_name},
        requests::{RequestEdit, RequestWrite},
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

    /// Deletes a copy of a tenant's Secret.
    pub async fn delete_secret(self, part: Part, copy: &ObservedSecret) -> kube::Result<()> {
        let secrets = kube::Api::<Secret>::namespaced(self.client.clone(), &copy.namespace);
        let name = secret_name(part).unwrap_or_default();
        unless_gone(secrets.delete(name, &only(Some(copy.uid.clone()))).await)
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
        Self::transient(Reason::KubernetesError, format!("cannot {action}: {why}"))
    }
}
