//! Replays the API server's audit log, and holds each growth of a quota against the budget.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;
use tenure_shared::amount::Amount;
use tenure_tests::{items, text};

pub const AUDIT_POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
- level: RequestResponse
  verbs: [create, update, patch]
  resources:
  - {group: '', resources: [resourcequotas, resourcequotas/status, namespaces/finalize]}
  - {group: tenure.dev, resources: [platformtenants]}
";

/// Each object as a write left it, in the order in which etcd took them.
pub fn stored_objects(sandbox: &Path) -> Result<Vec<Value>> {
    let log = std::fs::read(sandbox.join("audit.jsonl"))?;
    let events = log.split(|&byte| byte == b'\n').filter_map(|it| serde_json::from_slice(it).ok());
    let mut objects: Vec<_> = events.map(|mut it: Value| it["responseObject"].take()).collect();
    let version = |it: &Value| text(&it["metadata"]["resourceVersion"]).parse::<u64>().ok();
    objects.retain(|object| version(object).is_some());
    objects.sort_by_key(version);
    Ok(objects)
}

/// For a cluster with one tenant. Gives how many writes made a quota grow.
pub fn check(objects: &[Value]) -> Result<usize> {
    let millis = |amount: &Value| Amount::from(amount).millis().unwrap_or(0);
    let (mut budget, mut quotas, mut growths) = (&Value::Null, BTreeMap::new(), 0);
    for object in objects {
        let meta = &object["metadata"];
        match text(&object["kind"]) {
            "PlatformTenant" => budget = &object["spec"]["quota"]["hard"],
            // A namespace counts until it is gone, though its quota goes sooner.
            "Namespace" if items(&object["spec"]["finalizers"]).is_empty() => {
                quotas.remove(text(&meta["name"]));
            }
            "ResourceQuota" => {
                let namespace = text(&meta["namespace"]);
                let was = quotas.insert(namespace, object).unwrap_or(&Value::Null);
                let mut grew = false;
                for (key, whole) in budget.as_object().into_iter().flatten() {
                    if millis(&object["spec"]["hard"][key]) <= millis(&was["spec"]["hard"][key]) {
                        continue;
                    }
                    let charge = |it: &&Value| {
                        let all =
                            [&it["spec"]["hard"], &it["status"]["hard"], &it["status"]["used"]];
                        all.map(|amounts| millis(&amounts[key])).into_iter().max().unwrap_or(0)
                    };
                    let (sum, version) =
                        (quotas.values().map(charge).sum::<u128>(), &meta["resourceVersion"]);
                    ensure!(
                        sum <= millis(whole),
                        "at version {version}, {key} grew in {namespace} to a sum of {sum}m, over {whole}"
                    );
                    grew = true;
                }
                growths += usize::from(grew);
            }
            _ => {}
        }
    }
    Ok(growths)
}

#[test]
fn growth_into_room_that_is_not_yet_free_is_caught() {
    use serde_json::json;
    let quota = |namespace, hard, enforced| {
        json!({"kind": "ResourceQuota", "metadata": {"namespace": namespace},
               "spec": {"hard": {"pods": hard}}, "status": {"hard": {"pods": enforced}}})
    };
    let history = |enforced| {
        let tenant = json!({"kind": "PlatformTenant", "spec": {"quota": {"hard": {"pods": 10}}}});
        [tenant, quota("home", 10, 10), quota("home", 6, enforced), quota("dev", 4, 0)]
    };
    assert_eq!(check(&history(6)).unwrap(), 2);
    assert!(check(&history(10)).unwrap_err().to_string().contains("pods grew in dev"));
}
