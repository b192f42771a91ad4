//! An operator's access outlives its workloads.

use serde_json::json;
use tenure_tests::{shared, text, unique};

use super::*;
use crate::objects::*;

/// Only an operator that still has its access can do this.
fn finalize(admin: &Kubectl, namespace: &str, workload: &str) {
    let operator = operator(admin, namespace);
    assert!(operator.can("get secret/kms"));
    operator
        .patch(format!("openbaocluster {workload}"), json!({"metadata": {"finalizers": null}}))
        .allowed();
}

#[test]
fn a_namespace_tenant_waits_for_its_workloads_and_names_them() {
    let admin = &shared().kubectl;
    let (home, owner) = onboarded(admin, "waits");
    owner.apply(reading("vault", "kms"));
    expect_can(&operator(admin, &home), "get secret/kms", true);

    owner.run("delete nt home --wait=false");
    let waiting = owner.wait_condition("nt home", "Ready", "False", "WorkloadsRemain");
    assert!(text(&waiting["message"]).contains("OpenBaoCluster/vault"), "{waiting}");
    owner.feed("create", cluster("late", json!({}))).denied("which is being deleted");
    assert!(owner.get("openbaocluster vault")["metadata"]["deletionTimestamp"].is_null());
    assert!(operator(admin, &home).can("get secret/kms"));

    owner.run("delete openbaocluster vault");
    owner.wait_gone("nt home");
    assert_eq!(
        owner.run("get roles,rolebindings -o name").trim(),
        "rolebinding.rbac.authorization.k8s.io/team"
    );
    owner.feed("create", cluster("late", json!({}))).allowed();
}

#[test]
fn a_platform_tenant_deletes_its_workloads_and_awaits_them() {
    let (admin, tier) = (&shared().kubectl, unique("quick"));
    admin.apply(profile(
        &tier,
        json!({"workloadOperators": ["openbao-operator"], "deletionGracePeriod": "0s"}),
    ));
    let name = ready_tenant(admin, "awaits", json!({"profile": tier}));
    let (namespace, object) = (format!("tenant-{name}"), format!("pt {name}"));
    let inside = admin.in_namespace(&namespace);
    inside.apply(finalized(reading("vault", "kms")));
    expect_can(&operator(admin, &namespace), "get secret/kms", true);

    admin.run(format!("delete {object} --wait=false"));
    let waiting = admin.wait_condition(&object, "Ready", "False", "WorkloadsRemain");
    assert!(text(&waiting["message"]).contains("OpenBaoCluster/vault"), "{waiting}");
    assert!(inside.get("openbaocluster vault")["metadata"]["deletionTimestamp"].is_string());
    assert_eq!(admin.get(format!("namespace {namespace}"))["status"]["phase"], "Active");

    finalize(admin, &namespace, "vault");
    admin.wait_gone(&object);
    assert!(!admin.exists(format!("namespace {namespace}")));
}

#[test]
fn deleting_the_namespace_first_does_not_deadlock() {
    let admin = &shared().kubectl;
    let (home, owner) = onboarded(admin, "first");
    owner.apply(finalized(reading("vault", "kms")));
    let inside = admin.in_namespace(&home);
    inside.wait_until(&format!("rolebinding {WRITER}-rolebinding"), "to exist", |_| true);

    admin.run(format!("delete namespace {home} --wait=false"));
    inside.wait_until(&format!("role {READER}"), "to be deleted", |role| {
        role["metadata"]["deletionTimestamp"].is_string()
    });
    inside.wait_gone("resourcequota tenure-quota");
    inside.wait_gone("rolebinding team");
    inside.wait_condition("nt home", "Ready", "False", "WorkloadsRemain");

    finalize(admin, &home, "vault");
    admin.wait_gone(&format!("namespace {home}"));
}

#[test]
fn a_tenant_finishes_after_its_namespace_and_all_access_there_are_gone() {
    let (admin, name) = (&shared().kubectl, unique("vanished"));
    let (trusted, object) = (admin.in_namespace("tenure-system"), format!("nt {name}"));
    admin.run(format!("create namespace {name}"));
    trusted.apply(namespace_tenant(&name, json!({"targetNamespace": name})));
    trusted.wait_ready(&object);
    admin.in_namespace(&name).apply(reading("vault", "kms"));
    expect_allowlist(&admin.in_namespace(&name), READER, &["kms"]);

    admin.run(format!("delete namespace {name} --wait=false"));
    trusted.wait_condition(&object, "Ready", "False", "NamespaceMissing");
    trusted.run(format!("delete {object} --wait=false"));
    trusted.wait_gone(&object);
}
