//! An object as a cache decodes it: under a mask, and without `managedFields`, which no rule reads.
//! They are about half of an object's text, and as a tree of maps far more of its memory.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};
use kube::api::{DynamicObject, ObjectMeta, TypeMeta};
use serde::Deserialize;

use crate::field_mask::FieldMask;

pub struct Decoder {
    data: FieldMask,
    limit: usize,
}

impl Decoder {
    /// The mask and its limit apply to all but the object's type and metadata.
    pub fn new(mask: FieldMask, limit: usize) -> Self {
        let data = mask.without(&["apiVersion"]).without(&["kind"]).without(&["metadata"]);
        Self { data, limit }
    }

    pub fn decode(&self, json: &[u8]) -> serde_json::Result<DynamicObject> {
        let Head { api_version, kind, metadata } = serde_json::from_slice(json)?;
        let types = api_version.zip(kind).map(|(api_version, kind)| TypeMeta { api_version, kind });
        Ok(DynamicObject { types, metadata, data: self.data.parse(json, self.limit)?.value })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(with = "Meta")]
    metadata: ObjectMeta,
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
        let decoder = Decoder::new(FieldMask::whole(), usize::MAX);
        assert_eq!(decoder.decode(object.to_string().as_bytes()).unwrap(), whole);
    }
}
