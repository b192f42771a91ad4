//! A tenant's admins manage its people, and reach nobody else.

use serde_json::{Value, json};
use tenure_tests::{Kubectl, items, text};

use super::client::{call, column};
use super::invitation::register_managed_member;
use super::world;

#[test]
fn a_tenants_admin_lets_a_person_in_and_out_and_deletes_no_account() {
    let Some(world) = world() else { return };
    let (name, realm) = (world.new_tenant("people", json!({})), world.realm());
    let (owner, guest, people) =
        (world.new_person(), world.new_person(), format!("/tenants/{name}/people"));
    world.admin().wait_at(&people, "/items", json!([]));
    world.admin().post(&people, json!({"account": owner.username, "role": "Admin"})).expect(200);
    let admin = world.client(&owner);
    admin.wait_at(&format!("/tenants/{name}"), "/can/managePeople", true);
    admin
        .post(&format!("/tenants/{name}/rotate"), json!({}))
        .refused("Forbidden", "patch platformtenants");

    // With the kubeconfig that the portal gives, and the token that its login would get.
    let file = admin.get(&format!("/tenants/{name}/kubeconfig")).text;
    let config: Value = serde_saphyr::from_str(&file).unwrap();
    let login = config["users"][0]["user"].to_string();
    assert!(login.contains(&realm.issuer()) && !login.contains("token\":"), "{login}");
    let path = world.sandbox.cluster().site().write(&format!("{name}.kubeconfig"), file).unwrap();
    let can = |request: &str| {
        let token = realm.tokens("kubernetes", &guest.username, &guest.password).unwrap();
        Kubectl::new(&path).unwrap().with_token(text(&token["id_token"])).can(request)
    };
    assert!(!can("list pods"));

    let add =
        |account: &str, role: &str| admin.post(&people, json!({"account": account, "role": role}));
    for part in ["sam", "@users.example", "*", "", "service-account-tenure"] {
        add(part, "Member").refused("Invalid", "exactly one account");
    }
    assert_eq!(add(&guest.email.to_uppercase(), "Admin").expect(200)["id"], guest.id);
    assert!(can("create pods"));
    add(&guest.username, "Member").expect(200);
    assert!(can("list pods") && !can("create pods"));
    assert_eq!(column(&admin.get(&people).expect(200)["items"], "role"), ["Admin", "Member"]);

    guest.join(realm, &world.tenants.gitops, "members").unwrap();
    let remove = |id: &str| admin.call("DELETE", &format!("{people}/{id}"), "", &Value::Null);
    remove(&world.people.other_admin.id).refused("NotFound", "no such person");
    remove(&guest.id).expect(200);
    assert!(!can("list pods"));
    let left = realm.get(&format!("/organizations/members/{}/organizations", guest.id)).unwrap();
    assert_eq!(column(&left, "alias"), [&world.tenants.gitops]);
    assert_eq!(items(&realm.get(&format!("/users/{}/groups", guest.id)).unwrap()).len(), 1);

    let history = world.admin().get(&format!("/tenants/{name}/history")).expect(200);
    let last = &history["items"][0];
    assert_eq!(
        [&last["kind"], &last["requestedBy"], &last["detail"]].map(text),
        ["RemovePerson", &owner.user(), &guest.username]
    );

    // Her token still has the group.
    let stale = world.access_token(&owner).unwrap();
    remove(&owner.id).expect(200);
    let own_return = json!({"account": owner.username, "role": "Admin"});
    let bearer = format!("Bearer {stale}");
    call(
        "POST",
        &format!("{}/api/v1{people}", world.url),
        &[("authorization", &bearer)],
        &own_return,
    )
    .refused("Forbidden", "no longer an admin");
}

#[test]
fn a_role_in_some_namespaces_shows_the_tenant_and_does_not_manage_its_people() {
    let Some(world) = world() else { return };
    let person = world.new_person();
    let grant = json!({"subject": {"kind": "User", "name": person.user()}, "role": "admin", "namespaces": ["dev"]});
    let name = world.new_tenant(
        "partial",
        json!({"additionalNamespaces": [{"name": "dev"}], "access": [grant]}),
    );
    let client = world.client(&person);
    client.wait_at("/tenants", "/items/0/name", &*name);
    let view = client.wait_at(&format!("/tenants/{name}"), "/tenant/phase", "Ready");
    assert!(view["unknown"].to_string().contains("where you have no role"), "{view:#}");
    let promotion = json!({"account": person.username, "role": "Admin"});
    client
        .post(&format!("/tenants/{name}/people"), promotion)
        .refused("Forbidden", "change the people");
}

#[test]
fn a_managed_member_loses_her_groups_and_keeps_her_account() {
    let Some(world) = world() else { return };
    let (name, realm, admin) =
        (world.new_tenant("managed", json!({})), world.realm(), world.admin());
    let (id, people) = (register_managed_member(&world, &name), format!("/tenants/{name}/people"));
    let account = realm.get(&format!("/users/{id}")).unwrap()["username"].take();
    admin.wait_at(&people, "/items", json!([]));
    admin.post(&people, json!({"account": account, "role": "Admin"})).expect(200);

    let removal = admin.call("DELETE", &format!("{people}/{id}"), "", &Value::Null).expect(200);
    assert!(text(&removal["message"]).contains("stay in the Organization"), "{removal}");
    assert_eq!(realm.get(&format!("/users/{id}/groups")).unwrap(), json!([]));
    assert_eq!(realm.get(&format!("/users/{id}")).unwrap()["username"], account);
}
