//! Nothing takes a tenant's namespace, or lets people into it, without a word.

use anyhow::ensure;
use serde_json::json;
use tenure_tests::plugin::Plugin;
use tenure_tests::{eventually, shared, text, unique};

use crate::objects::*;

#[test]
fn a_protected_tenants_namespace_cannot_be_deleted_and_anothers_comes_back_with_a_warning() {
    let admin = &shared().kubectl;
    let name = ready_tenant(admin, "protected", json!({"deletionProtection": true}));
    let (object, namespace) = (format!("pt {name}"), format!("namespace tenant-{name}"));
    let delete = format!("delete {namespace} --wait=false");
    admin.attempt(&delete).denied(&format!("PlatformTenant {name} has spec.deletionProtection"));

    admin.patch(&object, json!({"spec": {"deletionProtection": false}})).allowed();
    admin.wait_ready(&object);
    admin.attempt(&delete).allowed();
    let warning = await_event(admin, &name, "NamespaceRecreated");
    assert!(
        warning.starts_with("Warning") && warning.contains("without its contents"),
        "{warning}"
    );
}

#[test]
fn an_adopted_namespace_outlives_its_old_manager() {
    let (admin, plugin, name) = (&shared().kubectl, Plugin::of(shared()), unique("migrated"));
    admin.run(format!("create clusterrole {name} --verb=get --resource=pods"));
    let uid = admin.get(["clusterrole", &name])["metadata"]["uid"].take();
    admin.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {
        "name": name,
        "labels": {"kustomize.toolkit.fluxcd.io/name": "apps"},
        "ownerReferences": [{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "name": name, "uid": uid}],
    }}));
    let adopting = tenant(&name, json!({"namespace": name, "adopt": ["Namespace"]}));
    let planned = plugin.feed("plan", &adopting);
    let applied = admin.feed("apply", &adopting);
    admin.wait_ready(&format!("pt {name}"));
    assert!(admin.get(["namespace", &name])["metadata"]["ownerReferences"].is_null());
    planned.says(format!("ownerReferences: - ClusterRole {name}")).says("warning: Flux tracks");
    applied.warned("kustomize.toolkit.fluxcd.io/prune: disabled");
    assert!(await_event(admin, &name, "OwnerReferenceRemoved").contains("ClusterRole"));

    // This returns once the garbage collector has deleted all that the role owns.
    admin.run(format!("delete clusterrole {name} --cascade=foreground"));
    assert_eq!(admin.get(["namespace", &name])["status"]["phase"], "Active");
}

#[test]
fn a_binding_that_is_not_tenures_is_named_when_an_owner_goes_at_retention_and_at_adoption() {
    let (admin, plugin, quick) = (&shared().kubectl, Plugin::of(shared()), unique("quick"));
    admin.apply(profile(&quick, json!({"deletionGracePeriod": "0s"})));
    let spec = json!({"profile": quick, "deletionPolicy": "Retain", "owners": owned_by("eve")});
    let name = ready_tenant(admin, "backdoor", spec);
    let (object, eve) =
        (format!("pt {name}"), admin.as_user("eve").in_namespace(&format!("tenant-{name}")));
    eventually("her rights", || {
        eve.try_run("create rolebinding mine --clusterrole=admin --user=eve")
    });
    let told = "RoleBinding mine gives admin to User eve";
    plugin.run(["plan", "--delete", &name]).says(told);

    admin.patch(&object, json!({"spec": {"owners": []}})).allowed();
    assert!(await_event(admin, &name, "BindingsRemain").contains(told));
    plugin.run(["describe", &name]).says(format!("Not Tenure's: {told}"));

    admin.run(format!("delete {object}"));
    eve.run("create rolebinding later --clusterrole=view --user=eve");
    plugin
        .run(["retained", &name])
        .says(format!("not withdrawn: {told}"))
        .says("RoleBinding later");

    let adopting =
        tenant(&name, json!({"adopt": ["Namespace", "Identity"], "owners": owned_by("bob")}));
    plugin.feed("plan", &adopting).says(told);
    admin.apply(adopting);
    let found = admin.wait_condition(&object, "NamespaceReady", "True", "Adopted");
    assert!(text(&found["message"]).contains(told), "{found}");
}

#[test]
fn a_copy_of_another_tenants_binding_is_removed_with_an_event() {
    let admin = &shared().kubectl;
    let parent = ready_tenant(admin, "parent", json!({"owners": owned_by("alice")}));
    let child = ready_tenant(admin, "child", json!({"owners": owned_by("bob")}));
    let mut copy = admin.get(format!("-n tenant-{parent} rolebinding tenure-owners"));
    let metadata = copy["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
    let inside = admin.in_namespace(&format!("tenant-{child}"));
    inside.replace(copy).allowed();
    assert!(
        await_event(admin, &child, "ForeignObjectRemoved").contains("RoleBinding tenure-owners")
    );
    eventually("its own owner to be back", || {
        let bound =
            inside.try_run("get rolebinding tenure-owners -o jsonpath={.subjects[*].name}")?;
        ensure!(bound == "bob", "{bound}");
        Ok(())
    });
}

#[test]
fn an_owners_forgery_of_one_of_tenures_objects_keeps_nothing_of_hers() {
    let (admin, tier) = (&shared().kubectl, unique("tier"));
    admin.apply(profile(&tier, json!({})));
    let name = ready_tenant(admin, "forger", json!({"profile": tier, "owners": owned_by("eve")}));
    let eve = admin.as_user("eve").in_namespace(&format!("tenant-{name}"));
    let forgery = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
        "metadata": {"name": "tenure-isolation", "finalizers": ["eve.example/never"],
            "annotations": {"tenure.dev/owner": format!("v1/default/PlatformTenant//{name}/{name}")}},
        "spec": {"podSelector": {}, "ingress": [{}]},
    });
    eventually("her rights", || eve.try_apply(&forgery));
    let isolate = json!({"spec": {"networkIsolation": {"enabled": true}}});
    admin.patch(["tenantprofile", &tier], isolate).allowed();
    let taken = eve.wait_until("networkpolicy tenure-isolation", "to be Tenure's", |it| {
        it["spec"]["ingress"] == json!([{"from": [{"podSelector": {}}]}])
    });
    assert!(taken["metadata"]["finalizers"].is_null(), "{taken}");
}

#[test]
fn a_deletion_waits_for_a_decision_on_a_namespace_that_has_lost_its_claim() {
    let (admin, quick) = (&shared().kubectl, unique("quick"));
    admin.apply(profile(&quick, json!({"deletionGracePeriod": "0s"})));
    let name = ready_tenant(admin, "disowned", json!({"profile": quick}));
    let object = format!("pt {name}");
    admin.run(format!("annotate namespace tenant-{name} tenure.dev/owner-"));
    admin.run(format!("delete {object} --wait=false"));
    let waiting = admin.wait_condition(&object, "Ready", "False", "OwnershipLost");
    admin.run(text(&waiting["message"]).split_once("with: kubectl ").unwrap().1);
    admin.wait_gone(&object);
    assert_eq!(admin.get(format!("namespace tenant-{name}"))["status"]["phase"], "Active");
}

#[test]
fn self_service_cannot_shed_its_quota_and_isolation_by_a_change_of_profile() {
    let (admin, strict, stricter) = (&shared().kubectl, unique("strict"), unique("stricter"));
    for (name, pods) in [(&strict, 5), (&stricter, 4)] {
        let spec = json!({"selfService": {}, "quota": {"hard": {"pods": pods}}, "networkIsolation": {"enabled": true}});
        admin.apply(profile(name, spec));
    }
    let (home, owner) = team(admin, "shedding");
    owner.apply(namespace_tenant("home", json!({"profile": strict})));
    owner.wait_ready("nt home");
    let choose = |profile: &str| json!({"spec": {"profile": profile}});
    owner.patch("nt home", choose("default")).denied("quota pods 5, network isolation");
    owner.patch("nt home", choose(&stricter)).allowed();
    owner.wait_ready("nt home");

    owner.run("delete nt home");
    let open = namespace_tenant("again", json!({}));
    owner.feed("create", &open).denied("BoundaryLoosened");
    admin.in_namespace(&home).feed("create", &open).allowed();
}
