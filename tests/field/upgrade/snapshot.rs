//! What an upgrade must leave as it is in Kubernetes.

use serde_json::{Map, Value, json};
use tenure_tests::{Sandbox, items, text};

use super::fleet::Fleet;
use crate::fixtures::assert_kept;

pub struct Snapshot {
    /// Records, Secrets, labels and status may gain keys.
    growing: Value,
    /// One more binding, rule or quota key would change what a tenant may do.
    exact: Map<String, Value>,
}

impl Snapshot {
    pub fn take(sandbox: &Sandbox, fleet: &Fleet) -> Self {
        let k = &sandbox.kubectl;
        let ca = k.get("-n tenure-system secret tenure-ca");
        let mut growing = json!({"ca": ca["data"], "caBundle": sandbox.webhook_ca().unwrap()});
        for object in fleet.objects() {
            growing[&object] = tenant(k.get(&object));
        }
        let mut exact = Map::new();
        for namespace in fleet.namespaces() {
            let metadata = &k.get(["namespace", namespace])["metadata"];
            growing[namespace] = pick(metadata, &["uid", "labels", "annotations"]);
            let kinds =
                "resourcequota,limitrange,networkpolicy,role,rolebinding,secret,openbaocluster";
            for child in items(&k.get(["-n", namespace, kinds])["items"]) {
                let (kind, metadata) = (text(&child["kind"]), &child["metadata"]);
                let name = format!("{namespace}/{kind}/{}", text(&metadata["name"]));
                growing[&name] = json!([child["data"], pick(metadata, &["uid", "finalizers"])]);
                exact.insert(name, pick(child, &["spec", "rules", "roleRef", "subjects"]));
            }
        }
        Self { growing, exact }
    }

    pub fn assert_kept_in(&self, today: &Self) {
        assert_kept(&self.growing, &today.growing, "");
        assert_eq!(Vec::from_iter(self.exact.keys()), Vec::from_iter(today.exact.keys()));
        for (name, content) in &self.exact {
            assert_eq!(*content, today.exact[name], "{name} has changed");
        }
    }
}

fn tenant(object: Value) -> Value {
    let (metadata, status) = (&object["metadata"], &object["status"]);
    let mut kept = json!({
        "metadata": pick(metadata, &["uid", "generation", "finalizers", "deletionTimestamp"]),
        "spec": object["spec"],
        "status": pick(status, &["phase", "tenantId", "namespace", "services", "deletion", "purgeAfter"]),
    });
    for condition in items(&status["conditions"]) {
        kept["conditions"][text(&condition["type"])] = pick(condition, &["status", "reason"]);
    }
    for (key, record) in metadata["annotations"].as_object().into_iter().flatten() {
        if key.starts_with("tenure.dev/provisioned-") {
            kept[key] = serde_json::from_str(text(record)).unwrap();
            // A policy's name is its user's, which must stay, and a digest of its text.
            if let Some((user, _)) = text(&kept[key]["iamPolicy"]).rsplit_once('-') {
                kept[key]["iamPolicy"] = user.into();
            }
        }
    }
    kept
}

fn pick(object: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| (*key, object[key].clone())).collect()
}
