//! Dry runs by the hundred, with no kubectl to start.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use serde_json::Value;
use tenure_shared::process;
use tenure_tests::{block_on, text};

pub fn resource_of(object: &Value) -> ApiResource {
    let version = text(&object["apiVersion"]);
    let (group, version) = version.split_once('/').unwrap_or(("", version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, text(&object["kind"])))
}

/// The API server's message, if it would not create `object`. The namespace may be empty.
pub fn refusal(client: &kube::Client, namespace: &str, object: &Value) -> Option<String> {
    let sent: DynamicObject = serde_json::from_value(object.clone()).unwrap();
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    match block_on(process::api(client, &resource_of(object), namespace).create(&dry_run, &sent)) {
        Ok(_) => None,
        Err(kube::Error::Api(status)) => Some(status.message),
        Err(error) => panic!("{error}"),
    }
}
