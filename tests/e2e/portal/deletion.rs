//! Deleting, and every way back, through the registry and the workflow.

use anyhow::Context;
use serde_json::{Value, json};
use tenure_tests::{eventually, items, text};

use super::client::{Client, column};
use super::{Turn, world, world_alone};
use crate::objects::buckets;

fn with_data() -> Value {
    json!({"profile": "careful", "storage": buckets(&["data"])["storage"], "database": {"enabled": true}})
}

fn has_bucket(world: &Turn, name: &str) -> bool {
    world.sandbox.providers().store().admin().buckets().unwrap().contains(&format!("{name}--data"))
}

fn wait_retained(admin: &Client, name: &str) -> Value {
    eventually("the tenant to be listed as retained", || {
        let list = admin.get("/retained").json;
        let is_whole = |it: &&Value| {
            it["name"] == name && items(&it["kept"]).len() == 4 && it["etag"].is_string()
        };
        items(&list["items"]).iter().find(is_whole).cloned().with_context(|| list.to_string())
    })
}

#[test]
fn a_deletion_is_undone_with_the_same_credentials_and_then_confirmed() {
    let Some(world) = world() else { return };
    let (name, admin) = (world.new_tenant("undo", with_data()), world.admin());
    let (path, kubectl) = (format!("/tenants/{name}"), &world.sandbox.kubectl);
    let keys = || kubectl.get(format!("-n tenant-{name} secret tenure-storage"))["data"].take();
    let (before, id) = (keys(), admin.view(&name)["tenant"]["tenantId"].take());

    let plan = |action| admin.post(&format!("{path}/plan"), json!({"action": action})).expect(200);
    let (destroying, retaining) = (plan("Delete"), plan("Retain"));
    assert_eq!(column(&destroying["effects"], "action"), ["Destroy"; 4], "{destroying:#}");
    assert!(!column(&retaining["effects"], "action").contains(&"Destroy"), "{retaining:#}");
    assert_eq!(destroying["gracePeriodSeconds"], 72 * 3600);
    admin
        .write("DELETE", &name, "?confirm=yes", Value::Null)
        .refused("Invalid", "is not the tenant's name");
    admin.write("POST", &name, "/restore", json!({})).refused("Conflict", "is not being deleted");
    let confirm =
        |now| admin.write("POST", &name, "/confirm-delete", json!({"confirm": name, "now": now}));
    confirm(true).refused("Conflict", "has not been deleted");

    admin.delete(&name).expect(202);
    admin.wait_at(&path, "/tenant/deletion", "Waiting");
    admin.edit(&name, json!({"displayName": "Late"})).refused("Conflict", "restore it first");
    // It takes back nothing that had left the tenant, so it needs no right to adopt.
    world.client(&world.people.operator).write("POST", &name, "/restore", json!({})).expect(202);
    let restored = admin.wait_done(&name);
    assert_eq!(
        (&restored["tenant"]["phase"], &restored["tenant"]["tenantId"], keys()),
        (&json!("Ready"), &id, before)
    );
    admin.edit(&name, json!({"database": null})).expect(202);
    assert_eq!(admin.wait_done(&name)["spec"]["database"], Value::Null);

    admin.delete(&name).expect(202);
    admin.wait_at(&path, "/tenant/deletion", "Waiting");
    assert!(has_bucket(&world, &name));
    confirm(true).expect(202);
    assert_eq!(admin.wait_done(&name)["tenant"], Value::Null);
    assert!(!has_bucket(&world, &name));
    let ended = [
        "Create Succeeded",
        "Delete Replaced",
        "Restore Succeeded",
        "Update Succeeded",
        "Delete Replaced",
        "ConfirmDelete Succeeded",
    ];
    assert_eq!(admin.history(&name), ended);
}

#[test]
fn a_deletion_goes_by_the_policy_that_its_plan_showed_and_not_by_the_registrys() {
    let Some(world) = world() else { return };
    for (stored, live, action) in [("Retain", "Delete", "Destroy"), ("Delete", "Retain", "Retain")]
    {
        let name =
            world.new_tenant("policy", json!({"profile": "careful", "deletionPolicy": stored}));
        let (admin, path) = (world.admin(), format!("/tenants/{name}"));
        let patch = json!({"spec": {"deletionPolicy": live}});
        world.sandbox.kubectl.patch(["platformtenant", &name], patch).allowed();
        let plan = admin.post(&format!("{path}/plan"), json!({"action": "Delete"})).expect(200);
        assert_eq!(column(&plan["effects"], "action").last(), Some(&action), "{plan:#}");
        admin.delete(&name).expect(202);
        assert_eq!(
            admin.wait_at(&path, "/tenant/deletion", "Waiting")["tenant"]["deletionPolicy"],
            live
        );
    }
}

/// `kubectl tenure restore` takes the finalizer off and creates a twin, and the worker may look between.
#[test]
fn a_deletion_that_kubectl_undoes_is_not_left_as_done() {
    let Some(world) = world() else { return };
    let (name, admin) = (world.new_tenant("twin", json!({"profile": "careful"})), world.admin());
    let (path, object, kubectl) =
        (format!("/tenants/{name}"), ["platformtenant", &name], &world.sandbox.kubectl);
    let mut twin = kubectl.get(object);
    json_patch::merge(
        &mut twin,
        &json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}}),
    );
    admin.delete(&name).expect(202);
    admin.wait_at(&path, "/tenant/deletion", "Waiting");
    kubectl.patch(object, json!({"metadata": {"finalizers": null}})).allowed();
    admin.wait_done(&name);
    kubectl.feed("create", twin).allowed();
    let request = admin.wait_at(&path, "/request/outcome", "Replaced")["request"].take();
    assert!(text(&request["detail"]).contains("restored outside the registry"), "{request:#}");
    admin.edit(&name, json!({"displayName": "Back"})).expect(202);
    admin.wait_done(&name);
}

#[test]
fn a_retained_tenant_is_restored_and_purged_by_those_who_may_adopt() {
    let Some(world) = world() else { return };
    let (name, admin) = (world.new_tenant("kept", with_data()), world.admin());
    let (path, operator) = (format!("/tenants/{name}"), world.client(&world.people.operator));
    let id = admin.view(&name)["tenant"]["tenantId"].take();
    admin.delete(&name).expect(202);
    admin.wait_at(&path, "/tenant/deletion", "Waiting");
    admin.write("POST", &name, "/retain", json!({})).expect(202);
    admin.wait_done(&name);

    let act = |client: &Client, action: &str, confirm: &str| {
        let etag = wait_retained(&admin, &name)["etag"].take();
        client.call(
            "POST",
            &format!("/retained/{name}/{action}"),
            text(&etag),
            &json!({"confirm": confirm}),
        )
    };
    for action in ["restore", "purge"] {
        act(&operator, action, &name).refused("Forbidden", "adopt platformtenants");
    }
    act(&admin, "restore", "").expect(202);
    let restored = admin.wait_done(&name);
    assert_eq!(
        (&restored["tenant"]["tenantId"], &restored["tenant"]["managed"]),
        (&id, &json!(true))
    );
    assert!(
        text(&restored["request"]["detail"]).contains(&format!("bucket {name}--data")),
        "{restored:#}"
    );

    // It keeps the policy Retain, and is served through its grace period unless that is ended.
    admin.delete(&name).expect(202);
    admin.wait_at(&path, "/tenant/deletion", "Waiting");
    admin.write("POST", &name, "/retain", json!({})).expect(202);
    admin.wait_done(&name);
    act(&admin, "purge", "yes").refused("Invalid", "is not the tenant's name");
    assert!(has_bucket(&world, &name));
    act(&admin, "purge", &name).expect(202);
    assert_eq!(admin.wait_done(&name)["request"]["kind"], "Purge");
    assert!(!has_bucket(&world, &name));
    assert!(world.realm().organization(&name).unwrap().is_null());

    admin.post("/tenants", json!({"name": name, "spec": {}})).expect(202);
    assert_ne!(admin.wait_done(&name)["tenant"]["tenantId"], id);
}

#[test]
fn a_purge_that_is_stopped_is_never_reported_as_done_nor_begun_again() {
    let Some(world) = world_alone() else { return };
    let mut spec = with_data();
    spec["profile"] = "default".into();
    let (name, admin, controller) =
        (world.new_tenant("saved", spec), world.admin(), world.sandbox.controller());
    let (path, object) = (format!("/tenants/{name}"), format!("platformtenant {name}"));
    admin.write("POST", &name, "/retain", json!({})).expect(202);
    admin.wait_done(&name);
    let begin_purge = || {
        let etag = wait_retained(&admin, &name)["etag"].take();
        controller.stop().unwrap();
        admin
            .call(
                "POST",
                &format!("/retained/{name}/purge"),
                text(&etag),
                &json!({"confirm": name}),
            )
            .expect(202);
        eventually("the purge to reach the cluster", || {
            admin.view(&name)["request"]["submittedAt"].as_str().map(drop).context("not yet")
        });
    };

    begin_purge();
    world.sandbox.kubectl.patch(&object, json!({"spec": {"deletionPolicy": "Retain"}})).allowed();
    controller.start().unwrap();
    let failure = admin.wait_at(&path, "/request/outcome", "Failed")["request"]["failure"].take();
    assert!(text(&failure).contains(&format!("bucket {name}--data")), "{failure}");

    begin_purge();
    admin.write("POST", &name, "/restore", json!({})).expect(202);
    world
        .sandbox
        .kubectl
        .wait_until(&object, "to be retaining", |it| it["spec"]["deletionPolicy"] == "Retain");
    controller.start().unwrap();
    assert_eq!(admin.wait_done(&name)["tenant"]["phase"], "Ready");
    assert!(has_bucket(&world, &name));
}
