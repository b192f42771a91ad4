use serde_json::json;
use tenure_tests::{in_repository, shared, text, unique};

use super::*;
use crate::objects::*;

#[test]
fn an_owner_onboards_their_own_namespace_and_nothing_more() {
    let admin = &shared().kubectl;
    let ((home, owner), (other, _)) = (team(admin, "self"), team(admin, "neighbour"));
    let [closed, gold, loose] = ["closed", "gold", "loose"].map(unique);
    admin.apply(list([
        profile(&closed, json!({})),
        profile(
            &gold,
            json!({"selfService": {"namespaceSelector": {"matchLabels": {"tier": "gold"}}}}),
        ),
        profile(
            &loose,
            json!({"podSecurity": "privileged", "selfService": {}, "quota": {"hard": {"pods": 3}}}),
        ),
    ]));
    admin.run(format!("label namespace {home} pod-security.kubernetes.io/enforce=baseline"));
    let asking = |spec| owner.feed("create --dry-run=server", namespace_tenant("home", spec));

    asking(json!({"targetNamespace": other})).denied("is not this object's own namespace");
    asking(json!({"targetNamespace": home})).allowed();
    asking(json!({"profile": closed})).denied("is not open to self-service");
    asking(json!({"profile": gold})).denied("is not open to self-service");
    admin.run(format!("label namespace {home} tier=gold"));
    asking(json!({"profile": gold})).allowed();
    asking(json!({"quota": {"hard": {"pods": 1}}})).denied("cannot be set in self-service");
    asking(json!({"limitRange": {"limits": []}})).denied("cannot be set in self-service");
    asking(json!({"podSecurity": "baseline"})).denied("is looser than profile");
    asking(json!({"profile": loose, "podSecurity": "privileged"}))
        .denied("is looser than the level that namespace");
    let example =
        std::fs::read_to_string(in_repository("manifests/examples/namespace-tenant.yaml"));
    owner.feed("create --dry-run=server", example.unwrap()).allowed();

    owner.apply(namespace_tenant("home", json!({"profile": loose})));
    let spec = &owner.wait_ready("nt home")["spec"];
    assert_eq!(
        *spec,
        json!({"targetNamespace": home, "profile": loose, "podSecurity": "baseline"})
    );
    owner
        .patch("nt home", json!({"spec": {"targetNamespace": other}}))
        .denied("targetNamespace cannot change");
    owner
        .feed("create", namespace_tenant("second", json!({})))
        .denied(&format!("is held by NamespaceTenant {home}/home"));

    admin.run(format!("-n {home} create rolebinding viewer --clusterrole=view --user=viewer"));
    let viewer = admin.as_user("viewer").in_namespace(&home);
    expect_can(&viewer, "list namespacetenants", true);
    assert!(!viewer.can("delete namespacetenants"));

    // Deleting the tenant is no way out of the boundary.
    owner.run("delete nt home --timeout=240s");
    assert_eq!(owner.get("resourcequota tenure-quota")["spec"]["hard"]["pods"], "3");
    let labels = &admin.get(format!("namespace {home}"))["metadata"]["labels"];
    assert_eq!(labels["pod-security.kubernetes.io/enforce"], "baseline");
    owner.apply(namespace_tenant("again", json!({"profile": loose})));
    owner.wait_ready("nt again");
}

#[test]
fn a_trusted_tenant_waits_for_its_namespace() {
    let (admin, name) = (&shared().kubectl, unique("later"));
    let trusted = admin.in_namespace("tenure-system");
    trusted.feed("create", namespace_tenant(&name, json!({}))).denied("is a protected namespace");
    trusted.apply(namespace_tenant(
        &name,
        json!({"targetNamespace": name, "quota": {"hard": {"pods": 4}}}),
    ));
    let object = format!("nt {name}");
    trusted.wait_condition(&object, "Ready", "False", "NamespaceMissing");
    assert_eq!(trusted.get(&object)["status"]["phase"], "Pending");

    admin.run(format!("create namespace {name}"));
    trusted.wait_ready(&object);
    assert_eq!(
        admin.get(format!("-n {name} resourcequota tenure-quota"))["spec"]["hard"]["pods"],
        "4"
    );
}

#[test]
fn a_trusted_claim_displaces_self_service_with_no_gap_in_access() {
    let sandbox = shared();
    let admin = &sandbox.kubectl;
    let (home, owner) = onboarded(admin, "displaced");
    owner.apply(reading("vault", "kms"));
    expect_allowlist(&owner, READER, &["kms"]);
    owner.wait_until(&format!("rolebinding {WRITER}-rolebinding"), "to exist", |_| true);

    let trusted = admin.in_namespace("tenure-system");
    trusted.apply(namespace_tenant(
        &home,
        json!({"targetNamespace": home, "quota": {"hard": {"pods": 2}}}),
    ));
    trusted.wait_ready(&format!("nt {home}"));
    let lost = owner.wait_condition("nt home", "Ready", "False", "NamespaceClaimed");
    assert!(
        text(&lost["message"]).contains(&format!("NamespaceTenant tenure-system/{home}")),
        "{lost}"
    );

    owner.run("delete nt home --timeout=240s");
    assert_eq!(owner.get("resourcequota tenure-quota")["spec"]["hard"]["pods"], "2");
    assert!(operator(admin, &home).can("get secret/kms"));
    let mut deletions = settled_writes(sandbox);
    deletions.retain(|write| write.namespace == home && write.verb == "delete");
    assert_eq!(deletions, []);
}
