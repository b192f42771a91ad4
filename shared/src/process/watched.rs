//! An object as a cache decodes it: without `managedFields`, which no rule reads. They are about
//! half of an object's text, and as a tree of maps far more of its memory.

use std::{borrow::Cow, collections::BTreeMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};
use kube::{
    Resource,
    api::{ApiResource, DynamicObject, ObjectMeta, TypeMeta},
    core::DynamicResourceScope,
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Wire")]
pub struct Watched(pub DynamicObject);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(with = "Meta")]
    metadata: ObjectMeta,
    #[serde(flatten)]
    data: Value,
}

#[derive(Deserialize)]
#[serde(remote = "ObjectMeta", rename_all = "camelCase")]
struct Meta {
    annotations: Option<BTreeMap<String, String>>,
    creation_timestamp: Option<Time>,
    deletion_grace_period_seconds: Option<i64>,
    deletion_timestamp: Option<Time>,
    finalizers: Option<Vec<String>>,
    generate_name: Option<String>,
    generation: Option<i64>,
    labels: Option<BTreeMap<String, String>>,
    #[serde(skip)]
    managed_fields: Option<Vec<ManagedFieldsEntry>>,
    name: Option<String>,
    namespace: Option<String>,
    owner_references: Option<Vec<OwnerReference>>,
    resource_version: Option<String>,
    self_link: Option<String>,
    uid: Option<String>,
}

impl From<Wire> for Watched {
    fn from(Wire { api_version, kind, metadata, data }: Wire) -> Self {
        let types = api_version.zip(kind).map(|(api_version, kind)| TypeMeta { api_version, kind });
        Self(DynamicObject { types, metadata, data })
    }
}

impl Resource for Watched {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.metadata
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_managed_fields_are_left_out() {
        let object = json!({
            "apiVersion": "v1", "kind": "Namespace", "spec": {"a": 1}, "status": {"b": [2]},
            "metadata": {
                "name": "a", "uid": "u", "resourceVersion": "3", "generation": 2,
                "deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["f"],
                "labels": {"l": "1"}, "annotations": {"n": "2"},
                "managedFields": [{"manager": "m", "fieldsV1": {"f:spec": {}}}],
            },
        });
        let mut whole = DynamicObject::deserialize(&object).unwrap();
        assert!(whole.metadata.managed_fields.take().is_some());
        assert_eq!(Watched::deserialize(&object).unwrap().0, whole);
    }
}
