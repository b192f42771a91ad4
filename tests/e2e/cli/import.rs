//! The steps of docs/capsule.md, there and back. The test makes the objects that Capsule would, and
//! the real garbage collector acts on them.

use serde_json::json;
use tenure_tests::{Kubectl, items, shared, unique};

use super::*;
use crate::objects::{expect_can, list, privileged_pod, settled_writes};

const LABEL: &str = "capsule.clastix.io/tenant";

/// Gives the ownerReferences that name it.
fn create_capsule_tenant(admin: &Kubectl, name: &str, namespaces: &[String]) -> Value {
    let tenant = json!({
        "apiVersion": "capsule.clastix.io/v1beta2",
        "kind": "Tenant",
        "metadata": {"name": name, "finalizers": ["controller.projectcapsule.dev/finalize"]},
        "spec": {
            "owners": [{"kind": "User", "name": name}],
            "additionalRoleBindings": [{"clusterRoleName": "view", "subjects": [{"kind": "User", "name": format!("{name}-guest")}]}],
            "resourceQuotas": {"scope": "Tenant", "items": [{"hard": {"pods": "8"}}]},
            "containerRegistries": {"allowed": ["registry.example"]},
            "networkPolicies": {"items": [{"podSelector": {}, "ingress": [{"from": [{"namespaceSelector": {"matchLabels": {LABEL: name}}}]}]}]},
            "imagePullPolicies": ["Always"],
        },
    });
    let created = admin.feed("create -o json", tenant).allowed().stdout.clone();
    let created: Value = serde_json::from_str(&created).unwrap();
    let status = json!({"namespaces": namespaces, "size": namespaces.len(), "state": "Active", "conditions": []});
    let object = format!("tenants.capsule.clastix.io {name} --subresource=status");
    admin.patch(object, json!({"status": status})).allowed();
    json!([{"apiVersion": created["apiVersion"], "kind": "Tenant", "name": name, "uid": created["metadata"]["uid"]}])
}

/// One of the Tenant's namespaces, with what Capsule keeps there and a Deployment.
fn capsule_namespace(tenant: &str, namespace: &str, owners: &Value) -> [Value; 4] {
    let owned = json!({"name": "capsule", "namespace": namespace, "ownerReferences": owners});
    let labels = json!({"app": "web"});
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {LABEL: tenant}, "ownerReferences": owners}}),
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": owned, "spec": {"hard": {"pods": "8"}}}),
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": owned,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "admin"},
            "subjects": [{"kind": "User", "name": tenant}],
        }),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": namespace},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": workload("web")["spec"]}},
        }),
    ]
}

/// Capsule admits it, and Tenure's default profile would not.
fn workload(name: &str) -> Value {
    let mut pod = privileged_pod(name);
    pod["spec"]["containers"][0]["image"] = "registry.example/app".into();
    pod
}

/// The UIDs of the namespaces and their workloads. None may be on its way out.
fn survivors(admin: &Kubectl, namespaces: &[String]) -> Vec<Value> {
    let mut objects = Vec::new();
    for namespace in namespaces {
        objects.push(admin.get(format!("namespace {namespace}")));
        objects.extend_from_slice(items(
            &admin.get(format!("-n {namespace} pods,deployments"))["items"],
        ));
    }
    assert!(objects.iter().all(|it| it["metadata"]["deletionTimestamp"].is_null()));
    objects.iter().map(|it| it["metadata"]["uid"].clone()).collect()
}

#[test]
fn an_imported_tenant_keeps_its_workloads_and_access_when_capsules_object_is_deleted() {
    let sandbox = shared();
    let admin = &sandbox.kubectl;
    sandbox.cluster().install_crds("capsule").unwrap();
    let name = unique("oil");
    let namespaces = ["dev", "prod", "test"].map(|it| format!("{name}-{it}"));
    let [dev, prod, _] = &namespaces;
    let owners = create_capsule_tenant(admin, &name, &namespaces);
    admin.apply(list(namespaces.iter().flat_map(|it| capsule_namespace(&name, it, &owners))));
    // An equal split would leave prod with less than it runs.
    for (namespace, pods) in namespaces.iter().zip([1, 3, 1]) {
        (0..pods).for_each(|i| create_pod(sandbox, namespace, workload(&format!("app-{i}"))));
        admin.wait_until(&format!("-n {namespace} resourcequota capsule"), "counted", |it| {
            it["status"]["used"]["pods"] == json!(pods.to_string())
        });
    }
    let before = survivors(admin, &namespaces);

    // A login of its own, so that the audit log tells its writes from those of other tests.
    admin.run(format!("-n {dev} create serviceaccount importer"));
    admin.run(format!("create clusterrolebinding {name} --clusterrole=cluster-admin --serviceaccount={dev}:importer"));
    expect_can(&admin.as_service_account(dev, "importer"), "list namespaces", true);
    let token = admin.run(format!("-n {dev} create token importer"));
    let (site, url) = (sandbox.cluster().site(), sandbox.cluster().url());
    let kubeconfig =
        tenure_tests::cluster::write_kubeconfig(site, &name, url, token.trim()).unwrap();
    let imported = Plugin::with(&kubeconfig).run(format!("import capsule {name}"));
    admin.run(format!("delete clusterrolebinding {name}"));
    imported.exits(0).says("# not carried over: spec.imagePullPolicies").says("0 problems");
    assert!(imported.stderr.contains("spec.imagePullPolicies"), "{imported:?}");
    settled_writes(sandbox);
    let importer = format!("system:serviceaccount:{dev}:importer");
    assert_eq!(sandbox.audit().into_iter().find(|it| it.user == importer), None);

    Plugin::offline().feed("validate", &imported.stdout).exits(0);
    admin.feed("apply", &imported.stdout).allowed();
    let tenant = format!("platformtenant {name}");
    admin.wait_ready(&tenant);
    for namespace in &namespaces {
        assert_eq!(
            admin.get(format!("namespace {namespace}"))["metadata"]["ownerReferences"],
            Value::Null
        );
    }
    // As Capsule's controller would, if it ran while its Tenant was being deleted.
    admin.attempt(format!("delete namespace {prod} --dry-run=server")).denied("deletionProtection");

    let capsule = format!("tenants.capsule.clastix.io {name}");
    admin.patch(&capsule, json!({"metadata": {"finalizers": null}})).allowed();
    admin.run(format!("delete {capsule}"));
    admin.run(format!("label namespaces -l {LABEL}={name} {LABEL}-"));
    let (owner, guest) = (admin.as_user(&name), admin.as_user(&format!("{name}-guest")));
    for namespace in &namespaces {
        admin.wait_gone(&format!("-n {namespace} rolebinding capsule"));
        admin.wait_gone(&format!("-n {namespace} resourcequota capsule"));
        assert!(admin.exists(format!("-n {namespace} networkpolicy imported-0")));
        assert!(guest.can(format!("list pods -n {namespace}")));
        assert!(!guest.can(format!("create pods -n {namespace}")));
        owner.in_namespace(namespace).feed("create --dry-run=server", workload("more")).allowed();
    }
    assert_eq!(survivors(admin, &namespaces), before);
    let foreign =
        owner.in_namespace(prod).feed("create --dry-run=server", privileged_pod("foreign"));
    foreign.denied("registry.example/");

    // The way back, without waiting for the grace period.
    let uid = admin.get(&tenant)["metadata"]["uid"].clone();
    let release = json!({"metadata": {"annotations": {"tenure.dev/retain-now": uid}}, "spec": {"deletionProtection": false}});
    admin.patch(&tenant, release).allowed();
    admin.run(format!("delete {tenant}"));
    let records = admin.run("get retainedtenants -o name");
    admin.run(["delete", records.lines().find(|it| it.contains(&format!("/{name}."))).unwrap()]);
    admin.run(format!(
        "-n {prod} delete resourcequota,limitrange,networkpolicy -l tenure.dev/installation"
    ));
    let owners = create_capsule_tenant(admin, &name, &namespaces);
    let rejoin = json!({"metadata": {
        "ownerReferences": owners,
        "labels": {LABEL: name, "tenure.dev/installation": null, "tenure.dev/tenant": null, "tenure.dev/rules": null},
        "annotations": {"tenure.dev/owner": null},
    }});
    admin.patch(format!("namespace {prod}"), rejoin).allowed();
    eventually("Tenure's rules to be lifted", || {
        admin.in_namespace(prod).feed("create --dry-run=server", privileged_pod("foreign")).result()
    });
    assert_eq!(survivors(admin, &namespaces), before);
}
