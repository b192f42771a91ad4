//! Taking over a namespace that exists, and letting it go.

use serde_json::json;
use tenure_tests::{eventually, shared, text, unique};

use crate::objects::*;

#[test]
fn adopting_takes_a_verb_reports_what_it_finds_and_retains_by_default() {
    let (admin, name) = (&shared().kubectl, unique("legacy"));
    let (namespace, object) = (format!("tenant-{name}"), format!("pt {name}"));
    let inside = admin.in_namespace(&namespace);
    admin.run(format!("create namespace {namespace}"));
    inside.run("create quota old-quota --hard=secrets=50");
    eventually("a pod", || inside.feed("create", privileged_pod("old-root")).result());

    admin.run(format!(
        "create clusterrolebinding {name} --clusterrole=tenure-platform-admin --user={name}"
    ));
    let author = admin.as_user(&name);
    expect_can(&author, "create platformtenants", true);
    author
        .feed("apply", tenant(&name, json!({})))
        .denied("exists already; add Namespace to spec.adopt");
    let adopting = tenant(
        &name,
        json!({"adopt": ["Namespace"], "owners": [{"kind": "User", "name": "alice"}]}),
    );
    author.feed("apply", &adopting).denied("needs the verb adopt");
    admin.run(format!(
        "create clusterrolebinding {name}-adopt --clusterrole=tenure-adopt --user={name}"
    ));
    eventually("the verb to count", || author.try_apply(&adopting));

    let found = admin.wait_condition(&object, "NamespaceReady", "True", "Adopted");
    let found = text(&found["message"]);
    assert!(
        found.contains("ResourceQuota old-quota") && found.contains("old-root: privileged"),
        "{found}"
    );
    assert_eq!(admin.wait_ready(&object)["spec"]["deletionPolicy"], "Retain");

    admin.run(format!("delete {object} --wait=false"));
    admin.wait_gone(&object);
    assert!(inside.exists("pod old-root") && inside.exists("resourcequota tenure-quota"));
    assert_eq!(inside.run("get roles,rolebindings -o name"), "");
    admin
        .feed("apply", tenant(&name, json!({})))
        .denied(&format!("was retained by PlatformTenant {name}"));
    admin.feed("apply --dry-run=server", &adopting).allowed();
}

#[test]
fn a_strangers_namesake_is_reported_and_nobody_is_let_in() {
    let admin = &shared().kubectl;
    let (namespace, _) = team(admin, "namesake");
    let inside = admin.in_namespace(&namespace);
    inside.run("create quota tenure-quota --hard=pods=77");
    admin.apply(tenant(&namespace, json!({"namespace": namespace, "adopt": ["Namespace"]})));

    let object = format!("pt {namespace}");
    let conflict = admin.wait_condition(&object, "NamespaceReady", "False", "NameTaken");
    assert!(text(&conflict["message"]).contains("ResourceQuota tenure-quota exists"), "{conflict}");
    assert_eq!(inside.get("resourcequota tenure-quota")["spec"]["hard"]["pods"], "77");
    assert!(!inside.exists("rolebinding tenure-owners"));

    inside.run("delete quota tenure-quota --wait=false");
    admin.wait_ready(&object);
}
