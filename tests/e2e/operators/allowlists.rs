use serde_json::json;
use tenure_tests::{shared, unique};

use super::*;
use crate::objects::*;

#[test]
fn the_operator_reaches_exactly_the_secrets_that_its_workloads_name() {
    let admin = &shared().kubectl;
    let (home, owner) = onboarded(admin, "exact");
    let operator = operator(admin, &home);
    expect_can(&operator, "create statefulsets", true);
    assert!(!operator.can("get secret/kms-a") && !operator.can("create secrets"));

    owner.apply(list([reading("a", "kms-a"), reading("b", "kms-b")]));
    for request in [
        "get secret/kms-a",
        "get secret/kms-b",
        "update secret/a-root-token",
        "delete secret/b-tls-ca",
    ] {
        expect_can(&operator, request, true);
    }
    for request in [
        "get secret/other",
        "update secret/kms-a",
        "get secrets",
        "list secrets",
        "watch secrets",
        "get secret/kms-a -n default",
    ] {
        assert!(!operator.can(request), "{request}");
    }
    operator.run("create secret generic a-root-token");
    operator
        .attempt("create secret generic other")
        .denied("only the Secrets on its writer allowlist");
    let token = json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
        "metadata": {"name": "a-unseal-key", "annotations": {"kubernetes.io/service-account.name": "default"}}});
    operator.feed("create", token).denied("may not create a ServiceAccount's token");
    operator
        .attempt(format!("delete rolebinding {READER}-rolebinding"))
        .denied("managed by Tenure");

    owner.apply(reading("b", "kms-c"));
    expect_allowlist(&owner, READER, &["kms-a", "kms-c"]);
    owner.run("delete openbaocluster a");
    expect_allowlist(&owner, READER, &["kms-c"]);
    expect_allowlist(&owner, WRITER, &["b-root-token", "b-tls-ca", "b-tls-server", "b-unseal-key"]);
    expect_can(&operator, "get secret/kms-a", false);
    assert!(operator.can("get secret/kms-c"));

    // An admin's emergency deletion is not held up by the finalizer, and is then repaired.
    let uid = owner.get(format!("role {READER}"))["metadata"]["uid"].clone();
    admin.run(format!("-n {home} delete role {READER} --wait=false"));
    owner.wait_until(&format!("role {READER}"), "to be made anew", |role| {
        role["metadata"]["uid"] != uid
    });

    owner.run("delete openbaocluster b");
    for role in [READER, WRITER] {
        expect_allowlist(&owner, role, &[]);
        owner.wait_gone(&format!("rolebinding {role}-rolebinding"));
    }
    assert!(operator.can("create statefulsets"));
}

#[test]
fn an_author_must_hold_the_access_that_a_workload_asks_for() {
    let admin = &shared().kubectl;
    // Not onboarded: it could be later.
    let (namespace, _) = team(admin, "author");
    let inside = admin.in_namespace(&namespace);
    inside.run("create role dev --verb=get,create,patch --resource=openbaoclusters.openbao.org");
    inside.run("create role mine --verb=get --resource=secrets --resource-name=mine");
    for role in ["dev", "mine"] {
        inside.run(format!("create rolebinding {role} --role={role} --user=dev"));
    }
    let dev = admin.as_user("dev").in_namespace(&namespace);
    expect_can(&dev, "get secret/mine", true);

    dev.feed("apply", reading("a", "theirs"))
        .denied(r#""theirs" would be opened to the operator, but dev may not get it"#);
    dev.feed("apply", reading("a", "mine")).allowed();
    dev.feed("apply", reading("a", "theirs")).denied("SecretAccessForbidden");
    inside.apply(reading("a", "theirs"));
    dev.patch("openbaocluster a", json!({"spec": {"replicas": 5}})).allowed();
    inside
        .feed("apply", cluster("tenure", json!({})))
        .denied("starts with tenure-, and those are never writable");
}

#[test]
fn a_tenant_and_its_workload_converge_in_either_order() {
    let admin = &shared().kubectl;
    for workload_first in [true, false] {
        let (namespace, _) = team(admin, "gitops");
        let inside = admin.in_namespace(&namespace);
        let mut objects = [namespace_tenant("home", json!({})), reading("vault", "kms")];
        objects.rotate_left(workload_first.into());
        inside.apply(list(objects));
        expect_can(&operator(admin, &namespace), "get secret/kms", true);
        inside.wait_ready("nt home");
    }
}

#[test]
fn an_operator_works_only_where_the_profile_lists_it() {
    let (admin, tier) = (&shared().kubectl, unique("listed"));
    admin.apply(profile(&tier, json!({"workloadOperators": ["openbao-operator"]})));
    let name = ready_tenant(admin, "listed", json!({"profile": tier}));
    let namespace = format!("tenant-{name}");
    let inside = admin.in_namespace(&namespace);
    inside.apply(reading("vault", "kms"));
    expect_can(&operator(admin, &namespace), "get secret/kms", true);

    admin.apply(profile(&tier, json!({})));
    admin.wait_condition(&format!("pt {name}"), "SecretAccessReady", "True", "NotRequested");
    assert!(!inside.run("get roles,rolebindings -o name").contains("openbao"));
}
