//! Creating and editing: the dry run, two people at once, and kubectl beside the portal.

use serde_json::{Value, json};
use tenure_tests::{text, unique};

use super::client::{column, send};
use super::world;
use crate::objects::buckets;

#[test]
fn a_request_is_tried_before_it_is_stored_and_each_violation_names_its_field() {
    let Some(world) = world() else { return };
    let (admin, name) = (world.admin(), unique("tried"));
    let create = |name: &str, spec| admin.post("/tenants", json!({"name": name, "spec": spec}));
    let over = json!({"profile": "careful", "quota": {"hard": {"pods": 201}}, "storage": buckets(&["ok", "Not OK"])["storage"]});
    for (name, spec, fields) in [
        (&*name, over, &["spec.storage.buckets[1].name", "spec.quota.hard[pods]"][..]),
        (&name, json!({"dispalyName": "A"}), &["spec.dispalyName"]),
        (&name, json!({"owners": [{"kind": "Robot", "name": "a"}]}), &["spec.owners[0].kind"]),
        (&name, json!({"displayName": "a\0"}), &["spec.displayName"]),
        (&name, json!([]), &["spec"]),
        ("Not/A Name", json!({}), &["name"]),
        (&world.tenants.gitops, json!({}), &["name"]),
    ] {
        let problem = create(name, spec).refused("Invalid", fields[0]);
        let mut found = column(&problem["violations"], "field");
        found.sort_by_key(|it| fields.iter().position(|field| field == it));
        assert_eq!(found, fields, "{problem:#}");
    }
    assert!(world.registry.row(&name).is_err());

    let bearer = format!("Bearer {}", world.access_token(&world.people.admin).unwrap());
    let raw = |kind, body| {
        let headers = [("authorization", &*bearer), ("content-type", kind)];
        send("POST", &format!("{}/api/v1/tenants", world.url), &headers, body)
    };
    raw("application/json", "{".into()).refused("BadRequest", "EOF");
    raw("application/json", r#"{"spec": {}}"#.into()).refused("BadRequest", "missing field `name`");
    raw("text/plain", "{}".into()).refused("BadRequest", "application/json");
    raw("application/json", " ".repeat((1 << 20) + 1)).refused("TooLarge", "1048576 bytes");
    admin.get("/tenants?limit=201").refused("BadRequest", "give 1 to 200");
    admin.get("/tenants?phase=Sleepy").refused("BadRequest", "phase");
    admin.get("/tenants/..%2Fsecrets").refused("NotFound", "not the name of a tenant");
    admin.get("/nothing").refused("NotFound", "no such route");

    let spec = json!({"displayName": "<b>Ünï</b> & 'co'", "profile": "careful", "quota": {"hard": {"pods": 200}}});
    let plan = admin
        .post(&format!("/tenants/{name}/plan"), json!({"action": "Create", "spec": spec}))
        .expect(200);
    assert!(column(&plan["effects"], "name").contains(&&*format!("tenant-{name}")), "{plan:#}");
    assert_eq!(serde_saphyr::from_str::<Value>(text(&plan["yaml"])).unwrap()["spec"], spec);
    let accepted = create(&name, spec.clone());
    assert_eq!(accepted.header("location"), format!("/api/v1/tenants/{name}"));
    assert_eq!(accepted.expect(202)["requestedBy"], world.people.admin.user());
    let tenant = admin.wait_done(&name)["tenant"].take();
    assert_eq!((&tenant["displayName"], &tenant["phase"]), (&spec["displayName"], &json!("Ready")));
    assert_eq!(tenant["tenantId"], world.realm().organization(&name).unwrap()["id"]);
    admin.wait_at("/tenants?search=%3CB%3E%C3%9CN%C3%8F", "/items/0/name", &*name);
}

#[test]
fn two_people_who_edit_at_once_do_not_overwrite_each_other() {
    let Some(world) = world() else { return };
    let (name, people) = (world.new_tenant("shared", json!({})), &world.people);
    let (admin, path) = (world.admin(), format!("/tenants/{name}"));
    let (seen, edits) =
        (admin.view(&name), [json!({"displayName": "Hers"}), json!({"deletionProtection": true})]);
    let edited = |patch: &Value| {
        let mut spec = seen["spec"].clone();
        json_patch::merge(&mut spec, patch);
        json!({"spec": spec})
    };
    admin.call("PUT", &path, "", &edited(&edits[0])).refused("PreconditionRequired", "If-Match");

    let (clients, etag) =
        ([&people.admin, &people.operator].map(|it| world.client(it)), text(&seen["etag"]));
    let statuses = std::thread::scope(|scope| {
        let racing = [0, 1].map(|n| {
            let (client, body, path) = (&clients[n], edited(&edits[n]), &path);
            scope.spawn(move || client.call("PUT", path, etag, &body).status)
        });
        racing.map(|it| it.join().unwrap())
    });
    assert!(statuses == [202, 412] || statuses == [412, 202], "{statuses:?}");
    admin.wait_done(&name);
    let loser = usize::from(statuses[1] == 412);
    clients[loser].edit(&name, edits[loser].clone()).expect(202);
    let spec = admin.wait_done(&name)["spec"].take();
    assert_eq!((&spec["displayName"], &spec["deletionProtection"]), (&json!("Hers"), &json!(true)));

    let history = admin.get(&format!("{path}/history?limit=2")).expect(200);
    let authors = [&people.admin, &people.operator].map(|it| it.user());
    assert_eq!(column(&history["items"], "requestedBy"), [&authors[loser], &authors[1 - loser]]);
    assert_eq!(
        column(&history["items"][0]["changes"], "field"),
        [["spec.displayName", "spec.deletionProtection"][loser]]
    );
    let older = admin.get(&format!("{path}/history?before={}", history["next"])).expect(200);
    assert_eq!((column(&older["items"], "kind"), &older["next"]), (vec!["Create"], &Value::Null));
}

#[test]
fn a_change_by_kubectl_is_neither_overwritten_nor_in_the_way() {
    let Some(world) = world() else { return };
    let (name, admin, kubectl) =
        (world.new_tenant("drift", json!({})), world.admin(), &world.sandbox.kubectl);
    let (object, seen) = (format!("platformtenant {name}"), admin.view(&name));
    kubectl.patch(&object, json!({"spec": {"suspended": true}})).allowed();
    let stale = admin.call(
        "PUT",
        &format!("/tenants/{name}"),
        text(&seen["etag"]),
        &json!({"spec": seen["spec"]}),
    );
    stale.refused("PreconditionFailed", "has changed since");

    admin.write("POST", &name, "/resume", json!({})).expect(202);
    assert_eq!(admin.wait_done(&name)["tenant"]["phase"], "Ready");
    let tenant = kubectl.get(&object);
    assert_eq!(tenant["spec"]["suspended"], Value::Null);
    // An edit leaves the level that the webhook wrote following the profile.
    assert_eq!(tenant["metadata"]["annotations"]["tenure.dev/default-pod-security"], "restricted");

    let gitops = &world.tenants.gitops;
    assert!(text(&admin.view(gitops)["readOnly"]).contains("managed by kubectl or GitOps"));
    admin
        .write("POST", gitops, "/rotate", json!({}))
        .refused("ReadOnly", "managed by kubectl or GitOps");
    admin.delete(gitops).refused("ReadOnly", "managed by kubectl or GitOps");
}
