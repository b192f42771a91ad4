//! Kubernetes RBAC is the only policy.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenure_tests::{eventually, items, text, unique};

use super::client::{call, column};
use super::world;
use crate::objects::tenant;

/// What an outsider, another tenant's admin, a member, the tenant's admin and a platform admin get.
type Statuses = [u16; 5];

const ALL: Statuses = [200; 5];
const ITS_PEOPLE: Statuses = [403, 403, 200, 200, 200];

const fn admins(status: u16) -> Statuses {
    [403, 403, 403, status, status]
}

const fn platform(status: u16) -> Statuses {
    [403, 403, 403, 403, status]
}

/// Rights are judged first, so a write that gets past them ends at its stale ETag or unknown person.
#[test]
fn every_route_answers_each_kind_of_person_as_rbac_says() {
    let Some(world) = world() else { return };
    let (team, people, none) = (&world.tenants.team, &world.people, &Value::Null);
    let (empty, confirm) = (&json!({}), &json!({"confirm": team}));
    let table = [
        ("GET", "/me", none, ALL),
        ("GET", "/status", none, ALL),
        ("GET", "/tenants", none, ALL),
        ("GET", "/profiles", none, platform(200)),
        ("GET", "/requests", none, platform(200)),
        ("POST", "/tenants", &json!({"name": unique("table"), "spec": {}}), platform(202)),
        ("GET", "/tenants/{name}", none, ITS_PEOPLE),
        ("GET", "/tenants/{name}/kubeconfig", none, ITS_PEOPLE),
        ("GET", "/tenants/{name}/history", none, platform(200)),
        ("POST", "/tenants/{name}/check", &json!({"spec": {}}), platform(200)),
        ("POST", "/tenants/{name}/check", &json!({"spec": {}, "create": true}), platform(200)),
        ("POST", "/tenants/{name}/plan", &json!({"action": "Rotate"}), platform(200)),
        ("POST", "/tenants/{name}/plan", &json!({"action": "Delete"}), platform(200)),
        ("POST", "/tenants/{name}/plan", &json!({"action": "Create", "spec": {}}), platform(422)),
        ("PUT", "/tenants/{name}", &json!({"spec": {}}), platform(412)),
        ("DELETE", "/tenants/{name}", none, platform(412)),
        ("POST", "/tenants/{name}/rotate", empty, platform(412)),
        ("POST", "/tenants/{name}/suspend", empty, platform(412)),
        ("POST", "/tenants/{name}/resume", empty, platform(412)),
        ("POST", "/tenants/{name}/retain", empty, platform(412)),
        ("POST", "/tenants/{name}/restore", empty, platform(412)),
        ("POST", "/tenants/{name}/confirm-delete", confirm, platform(412)),
        ("GET", "/tenants/{name}/people", none, admins(200)),
        (
            "POST",
            "/tenants/{name}/people",
            &json!({"account": "nobody", "role": "Admin"}),
            admins(422),
        ),
        ("DELETE", "/tenants/{name}/people/{id}", none, admins(404)),
        ("GET", "/retained", none, platform(200)),
        ("POST", "/retained/{slug}/restore", empty, platform(404)),
        ("POST", "/retained/{slug}/purge", confirm, platform(404)),
    ];

    let document =
        call("GET", &format!("{}/api/v1/openapi.json", world.url), &[], none).expect(200);
    let documented = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let tried = table.iter().map(|(method, route, ..)| format!("{method} /api/v1{route}"));
    assert_eq!(BTreeSet::from_iter(tried), BTreeSet::from_iter(documented));

    let persons = [
        &people.outsider,
        &people.other_admin,
        &people.acme_member,
        &people.acme_admin,
        &people.admin,
    ];
    let clients = persons.map(|person| world.client(person));
    for (method, route, body, statuses) in table {
        let path = route
            .replace("{name}", team)
            .replace("{slug}", team)
            .replace("{id}", &people.outsider.id);
        let path =
            path + if (method, route) == ("DELETE", "/tenants/{name}") { "?confirm=x" } else { "" };
        call(method, &format!("{}/api/v1{path}", world.url), &[], body)
            .refused("Unauthenticated", "sign in");
        for ((client, person), status) in clients.iter().zip(persons).zip(statuses) {
            let answer = client.call(method, &path, "\"stale\"", body);
            assert_eq!(
                answer.status, status,
                "{method} {route} as {}: {}",
                person.username, answer.text
            );
            if status == 403 {
                answer.refused("Forbidden", &format!("RBAC does not let {}", person.user()));
            }
        }
    }

    let seen = clients.each_ref().map(|client| client.get("/tenants?limit=200").expect(200));
    let (names, other) =
        (seen.each_ref().map(|page| column(&page["items"], "name")), &*world.tenants.other);
    assert_eq!(names[..4], [vec![], vec![other], vec![&**team], vec![&**team]]);
    assert_eq!(seen[2]["counts"]["all"], 1);
    assert!(
        [team, other, &world.tenants.gitops].iter().all(|it| names[4].contains(it)),
        "{names:?}"
    );

    // A member gets what the summary on her namespace has, and a stranger learns nothing.
    let view = clients[2].view(team);
    assert_eq!(view["tenant"]["displayName"], "Aperture Science");
    assert!(["spec", "yaml", "etag", "request"].iter().all(|it| view[it].is_null()), "{view:#}");
    let [real, absent] = [team, "no-such-tenant"]
        .map(|it| clients[0].get(&format!("/tenants/{it}")).text.replace(it, ""));
    assert_eq!(real, absent);
}

#[test]
fn adopting_takes_the_persons_own_verb_and_not_the_workers() {
    let Some(world) = world() else { return };
    let (admin, operator) = (world.admin(), world.client(&world.people.operator));
    let (kubectl, name, legacy) = (&world.sandbox.kubectl, unique("adopter"), unique("legacy"));
    let forbidden = format!(
        "needs the verb adopt on platformtenants, which {} lacks",
        world.people.operator.user()
    );
    let second = format!("{legacy}-2");
    for namespace in [&legacy, &second] {
        kubectl.run(["create", "namespace", namespace]);
    }

    let spec = json!({"namespace": legacy, "adopt": ["Namespace"]});
    let problem = operator
        .post("/tenants", json!({"name": name, "spec": spec}))
        .refused("Forbidden", &forbidden);
    assert_eq!(column(&problem["violations"], "field"), ["spec.adopt"]);
    // A plan would show what is in the namespace.
    operator
        .post(&format!("/tenants/{name}/plan"), json!({"action": "Create", "spec": spec}))
        .refused("Forbidden", &forbidden);
    assert!(world.registry.row(&name).is_err());
    admin.post("/tenants", json!({"name": name, "spec": spec})).expect(202);
    assert_eq!(admin.wait_done(&name)["tenant"]["namespace"], legacy);

    let takes_another = json!({"additionalNamespaces": [{"name": "old", "namespace": second}]});
    for patch in [&takes_another, &json!({"adopt": ["Namespace", "Storage"]})] {
        operator.edit(&name, patch.clone()).refused("Forbidden", &forbidden);
    }
    operator.edit(&name, json!({"displayName": "Adopter"})).expect(202);
    admin.wait_done(&name);
    admin.edit(&name, takes_another).expect(202);
}

#[test]
fn a_role_for_one_verb_on_one_tenant_gives_that_and_ends_with_its_binding() {
    let Some(world) = world() else { return };
    let (kubectl, person, name) =
        (&world.sandbox.kubectl, world.new_person(), world.new_tenant("narrow", json!({})));
    kubectl.run(format!("create clusterrole {name} --verb=get,patch --resource=platformtenants.tenure.dev --resource-name={name}"));
    kubectl.run(format!(
        "create clusterrolebinding {name} --clusterrole={name} --user={}",
        person.user()
    ));
    let editor = world.client(&person);
    let can = editor.wait_at(&format!("/tenants/{name}"), "/can/edit", true)["can"].take();
    assert_eq!((&can["delete"], &can["restore"]), (&json!(false), &json!(false)));

    editor.delete(&name).refused("Forbidden", "delete platformtenants");
    editor
        .write("POST", &name, "/retain", json!({}))
        .refused("Forbidden", "delete platformtenants");
    editor
        .write("POST", &name, "/restore", json!({}))
        .refused("Forbidden", "create platformtenants");
    let other = format!("/tenants/{}/rotate", world.tenants.other);
    editor.post(&other, json!({})).refused("Forbidden", "patch platformtenants");
    // A plan reads the fleet.
    editor
        .post(&format!("/tenants/{name}/plan"), json!({"action": "Rotate"}))
        .refused("Forbidden", "list");
    editor.write("POST", &name, "/rotate", json!({})).expect(202);

    kubectl.run(format!("delete clusterrolebinding {name}"));
    eventually("RBAC to refuse it", || {
        anyhow::ensure!(
            !kubectl.as_user(&person.user()).can(format!("get platformtenants/{name}"))
        );
        Ok(())
    });
    editor.get(&format!("/tenants/{name}")).refused("Forbidden", "see a tenant");
}

#[test]
fn a_plan_shows_each_person_only_what_she_may_list() {
    let Some(world) = world() else { return };
    let name = world.new_tenant("claims", json!({}));
    world.sandbox.kubectl.apply(json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"name": "payroll", "namespace": format!("tenant-{name}")},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }));
    let [whole, partial] = [&world.people.admin, &world.people.operator].map(|person| {
        world
            .client(person)
            .post(&format!("/tenants/{name}/plan"), json!({"action": "Delete"}))
            .expect(200)
    });
    assert!(column(&whole["effects"], "name").contains(&"payroll"), "{whole:#}");
    assert!(!partial.to_string().contains("payroll"), "{partial:#}");
    assert!(
        items(&partial["unknown"]).iter().any(|it| text(it).contains("volume claims")),
        "{partial:#}"
    );
}

#[test]
fn the_portals_account_only_tries_and_neither_account_reads_a_secret() {
    let Some(world) = world() else { return };
    let (portal, other) = (world.sandbox.kubectl_as("portal"), &world.tenants.other);
    let new = tenant(&unique("stolen"), json!({}));
    portal.feed("create --dry-run=server", &new).allowed();
    portal.feed("create", &new).denied("guard-portal");
    portal
        .patch(["platformtenant", other], json!({"spec": {"suspended": true}}))
        .denied("guard-portal");
    portal.attempt(["delete", "platformtenant", other, "--wait=false"]).denied("guard-portal");
    for account in [portal, world.sandbox.kubectl_as("worker")] {
        for request in [
            "get secrets -A",
            "get secrets -n tenure-system",
            "delete namespaces",
            "create rolebindings -A",
            "patch tenantprofiles",
            "impersonate users",
        ] {
            assert!(!account.can(request), "{request}");
        }
    }
}
