//! What the pods, and a stolen token of the webhook's, may do. Every write here is a dry run.

use serde_json::{Value, json};
use tenure_tests::{eventually, shared, text, unique};

use super::CONFIGURATIONS;

#[test]
fn the_pods_pass_restricted() {
    let k = &shared().kubectl;
    let namespace = unique("restricted");
    k.run(["create", "namespace", &namespace]);
    k.run(["label", "namespace", &namespace, "pod-security.kubernetes.io/enforce=restricted"]);
    let create = |spec: &Value| {
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
        k.in_namespace(&namespace).feed("create --dry-run=server", pod)
    };
    for name in ["tenure-webhook", "tenure-controller"] {
        k.run(["-n", &namespace, "create", "serviceaccount", name]);
        let deployment = k.get(["-n", "tenure-system", "deployment", name]);
        let spec = &deployment["spec"]["template"]["spec"];
        let mut as_root = spec.clone();
        as_root["securityContext"]["runAsNonRoot"] = false.into();
        eventually("Pod Security to be enforced", || {
            let refusal = create(&as_root).stderr;
            anyhow::ensure!(refusal.contains("runAsNonRoot != true"), "{refusal}");
            Ok(())
        });
        create(spec).allowed();
    }
}

#[test]
fn the_webhook_account_changes_only_ca_bundle() {
    let sandbox = shared();
    let webhook = sandbox.kubectl_as("webhook");
    for kind in CONFIGURATIONS {
        let configuration = webhook.get([kind, "tenure"]);
        let name = text(&configuration["webhooks"][0]["name"]);
        let patch = |patch: Value| {
            webhook.attempt(["patch", kind, "tenure", "--dry-run=server", "-p", &patch.to_string()])
        };
        let edit = |mut fields: Value| {
            fields["name"] = name.into();
            patch(json!({"webhooks": [fields]}))
        };
        edit(json!({"clientConfig": {"caBundle": "Cg=="}})).allowed();
        let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
        for fields in [
            json!({"failurePolicy": "Ignore"}),
            json!({"rules": [pods]}),
            json!({"clientConfig": {"service": {"name": "other"}}}),
            json!({"objectSelector": {"matchLabels": {"no": "thing"}}}),
            json!({"namespaceSelector": {"matchLabels": {"no": "thing"}}}),
            json!({"matchConditions": [{"name": "never", "expression": "false"}]}),
            json!({"timeoutSeconds": 29}),
            json!({"$patch": "delete"}),
        ] {
            edit(fields).denied("may change only caBundle");
        }
        let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "none", "uid": "0"});
        patch(json!({"metadata": {"ownerReferences": [owner]}})).denied("or ownerReferences");
        patch(json!({"metadata": {"annotations": {"a": "b"}}})).denied("annotations");
        for request in [
            format!("delete {kind}/tenure"),
            format!("create {kind}"),
            format!("patch {kind}/other"),
        ] {
            assert!(!webhook.can(&request), "the webhook can {request}");
        }
    }
}

#[test]
fn the_webhook_account_reaches_no_secret_but_its_ca() {
    let webhook = shared().kubectl_as("webhook");
    let apply = |namespace: &str, name: &str, kind: &str, annotations: Value| {
        let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind});
        webhook.feed("apply --server-side --force-conflicts --dry-run=server", secret)
    };
    webhook.attempt("-n tenure-system get secret tenure-ca").allowed();
    apply("tenure-system", "tenure-ca", "Opaque", json!(null)).allowed();
    apply("tenure-system", "tenure-ca", "Opaque", json!({"a": "b"})).denied("annotations");
    apply("tenure-system", "other", "Opaque", json!(null)).denied("forbidden");
    apply("kube-system", "tenure-ca", "Opaque", json!(null)).denied("forbidden");
    for read in
        ["-n kube-system get secret tenure-ca", "-n tenure-system get secrets", "get secrets -A"]
    {
        webhook.attempt(read).denied("forbidden");
    }
    for request in
        ["create secrets", "create rolebindings", "create serviceaccounts --subresource=token"]
    {
        for namespace in ["tenure-system", "kube-system"] {
            assert!(!webhook.can(format!("{request} -n {namespace}")), "it can {request}");
        }
    }
}
