//! Manifests and small steps that the tests of the Kubernetes side share.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::kubectl::Kubectl;
use tenure_tests::{Sandbox, eventually, unique};

pub fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "tenure.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn tenant(name: &str, spec: Value) -> Value {
    manifest("PlatformTenant", name, spec)
}

pub fn profile(name: &str, spec: Value) -> Value {
    manifest("TenantProfile", name, spec)
}

pub fn namespace_tenant(name: &str, spec: Value) -> Value {
    manifest("NamespaceTenant", name, spec)
}

/// The spec of a tenant with these buckets and no other service.
pub fn buckets(names: &[&str]) -> Value {
    json!({"storage": {"buckets": Value::from_iter(names.iter().map(|it| json!({"name": it})))}})
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items.into_iter().collect::<Vec<_>>()})
}

/// A pod that passes `restricted`.
pub fn pod(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {
        "containers": [{"name": "app", "image": "app", "securityContext": {
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        }}],
    }})
}

/// A workload of this kind whose pods are `pod`, which is the spec of one.
pub fn workload_of(kind: &str, name: &str, pod: &Value) -> Value {
    let labels = json!({"app": name});
    let mut template = json!({"metadata": {"labels": labels}, "spec": pod});
    if kind.ends_with("Job") {
        template["spec"]["restartPolicy"] = "Never".into();
    }
    let (version, mut spec) = match kind {
        "ReplicationController" => ("v1", json!({"selector": labels, "template": template})),
        "Job" => ("batch/v1", json!({"template": template})),
        "CronJob" => {
            let job = json!({"spec": {"template": template}});
            ("batch/v1", json!({"schedule": "* * * * *", "jobTemplate": job}))
        }
        _ => ("apps/v1", json!({"selector": {"matchLabels": labels}, "template": template})),
    };
    // Kubernetes 1.30 requires it.
    if kind == "StatefulSet" {
        spec["serviceName"] = name.into();
    }
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn privileged_pod(name: &str) -> Value {
    let mut pod = pod(name);
    pod["spec"]["containers"][0]["securityContext"] = json!({"privileged": true});
    pod
}

/// Creates a tenant and waits until it is Ready. Gives its name, which is also its slug.
pub fn ready_tenant(admin: &Kubectl, prefix: &str, spec: Value) -> String {
    let name = unique(prefix);
    admin.apply(tenant(&name, spec));
    admin.wait_ready(&format!("platformtenant {name}"));
    name
}

/// A namespace that Tenure has not touched, and its admin, who has the namespace's name.
pub fn team(admin: &Kubectl, prefix: &str) -> (String, Kubectl) {
    let name = unique(prefix);
    admin.run(format!("create namespace {name}"));
    admin.run(format!("-n {name} create rolebinding team --clusterrole=admin --user={name}"));
    let owner = admin.as_user(&name).in_namespace(&name);
    expect_can(&owner, "create namespacetenants", true);
    (name, owner)
}

/// RBAC reaches the authorizer through a cache, so an answer is awaited.
#[track_caller]
pub fn expect_can(who: &Kubectl, request: &str, expected: bool) {
    eventually(&format!("can-i {request} to be {expected}"), || {
        ensure!(who.can(request) == expected, "it is not");
        Ok(())
    });
}

/// Waits until the audit log has caught up, and counts Tenure's writes in it.
pub fn settled_writes(sandbox: &Sandbox) -> Vec<tenure_tests::audit::Write> {
    let marker = unique("marker");
    sandbox.kubectl.run(format!("-n default create configmap {marker}"));
    eventually("the audit log", || {
        ensure!(sandbox.audit().iter().any(|write| write.name == marker), "it lags");
        Ok(sandbox.tenure_writes())
    })
}

/// Waits for an Event about a PlatformTenant, and gives its type and message.
#[track_caller]
pub fn await_event(admin: &Kubectl, tenant: &str, reason: &str) -> String {
    let selector = format!("--field-selector=involvedObject.name={tenant},reason={reason}");
    eventually(&format!("an Event {reason}"), || {
        let format = "-o=jsonpath={range .items[*]}{.type}: {.message}{end}";
        let told = admin.try_run(["-n", "default", "get", "events", &selector, format])?;
        ensure!(!told.is_empty(), "there is none");
        Ok(told)
    })
}

/// A tenant's `spec.owners`.
pub fn owned_by(user: &str) -> Value {
    json!([{"kind": "User", "name": user}])
}
