//! With a service down, the page says so and no accepted request is lost.

use serde_json::{Value, json};
use tenure_tests::{text, unique};

use super::client::column;
use super::{Turn, world_alone};

fn the_page_says_so(world: &Turn, service: &str, tenant: &str) {
    let env = [("TENURE_PORTAL_OUTAGE", service), ("TENURE_PORTAL_TENANT", tenant)];
    world.browser_tests(&env).unwrap_or_else(|error| panic!("{error:#}"));
}

#[test]
fn without_temporal_requests_are_stored_and_outlive_the_portal() {
    let Some(world) = world_alone() else { return };
    let (admin, created) = (world.admin(), unique("patient"));
    let [edited, spared] = ["edited", "spared"].map(|it| world.new_tenant(it, json!({})));
    let uid = || world.sandbox.kubectl.get(["platformtenant", &spared])["metadata"]["uid"].take();
    let before = uid();
    world.to_temporal.close();
    admin.wait_at("/status", "/temporal", "Down");
    the_page_says_so(&world, "temporal", &created);

    // Each starts from the one before, though the cluster has seen neither.
    admin.edit(&edited, json!({"displayName": "First"})).expect(202);
    admin.write("POST", &edited, "/rotate", json!({})).expect(202);
    admin.delete(&edited).refused("Conflict", "has not reached the cluster yet");
    admin.delete(&spared).expect(202);
    admin.write("POST", &spared, "/restore", json!({})).expect(202);
    let open = admin.get("/requests").expect(200);
    assert_eq!(column(&open["items"], "name")[..3], [&spared, &edited, &created]);
    let waiting = admin.view(&created);
    assert_eq!(waiting["tenant"], Value::Null);
    let again = admin.post("/tenants", json!({"name": created, "spec": waiting["spec"]}));
    again.refused("Conflict", "has not reached the cluster yet");

    world.portal.kill();
    world.to_temporal.open().unwrap();
    world.sandbox.kubectl.wait_ready(&format!("platformtenant {created}"));
    world.portal.start().unwrap();
    let spec = admin.wait_done(&edited)["spec"].take();
    assert_eq!((&spec["displayName"], &spec["credentialsRevision"]), (&json!("First"), &json!(1)));
    assert_eq!(admin.wait_done(&created)["etag"], waiting["etag"]);
    admin.wait_done(&spared);
    assert_eq!(uid(), before);
    admin.wait_all_up();
}

#[test]
fn without_the_registry_reads_and_removals_work_and_no_change_is_accepted() {
    let Some(world) = world_alone() else { return };
    let (admin, name, person) =
        (world.admin(), world.new_tenant("stored", json!({})), world.new_person());
    person.join(world.realm(), &name, "members").unwrap();
    world.worker.stop().unwrap();
    admin.edit(&name, json!({"displayName": "Accepted"})).expect(202);
    let etag = admin.view(&name)["etag"].take();

    world.to_registry.close();
    // It starts without the registry too.
    world.portal.restart().unwrap();
    admin.wait_at("/status", "/registry", "Down");
    the_page_says_so(&world, "registry", &name);
    let (path, refused) = (format!("/tenants/{name}"), unique("refused"));
    assert!(text(&admin.view(&name)["readOnly"]).contains("the registry is not answering"));
    for answer in [
        admin.call("POST", &format!("{path}/rotate"), text(&etag), &Value::Null),
        admin.post("/tenants", json!({"name": refused, "spec": {}})),
        admin.get(&format!("{path}/history")),
    ] {
        assert_eq!(answer.refused("Unavailable", "registry")["service"], "registry");
    }
    admin.call("DELETE", &format!("{path}/people/{}", person.id), "", &Value::Null).expect(200);
    assert_eq!(world.realm().get(&format!("/users/{}/groups", person.id)).unwrap(), json!([]));

    world.to_registry.open().unwrap();
    world.worker.start().unwrap();
    admin.wait_all_up();
    assert_eq!(admin.wait_done(&name)["tenant"]["displayName"], "Accepted");
    admin.get(&format!("/tenants/{refused}")).refused("NotFound", "no tenant");
}

#[test]
fn without_the_api_server_nothing_is_allowed_and_what_was_accepted_is_kept() {
    let Some(world) = world_alone() else { return };
    let (admin, name) = (world.admin(), unique("waiting"));
    world.worker.stop().unwrap();
    admin.post("/tenants", json!({"name": name, "spec": {}})).expect(202);
    world.to_apiserver.close();
    let through_the_outage = format!("https://127.0.0.1:{}", world.to_apiserver.port());
    world.worker.set_apiserver_url(&through_the_outage);
    world.worker.start().unwrap();

    admin.wait_at("/status", "/apiServer", "Down");
    the_page_says_so(&world, "apiserver", &name);
    assert_eq!(admin.get("/me").expect(200)["can"], Value::Null);
    for answer in [admin.get("/tenants"), admin.post("/tenants", json!({"name": "a", "spec": {}}))]
    {
        assert_eq!(
            answer.refused("Unavailable", "cannot check your rights")["service"],
            "apiServer"
        );
    }
    world.portal.probe("/readyz").unwrap();
    tenure_tests::eventually("the worker to meet the outage", || {
        anyhow::ensure!(
            text(&world.registry.row(&name)?["retrying"]).contains("cannot reach the API server")
        );
        Ok(())
    });

    world.to_apiserver.open().unwrap();
    admin.wait_all_up();
    assert_eq!(admin.wait_done(&name)["tenant"]["phase"], "Ready");
}
