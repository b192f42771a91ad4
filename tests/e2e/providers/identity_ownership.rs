//! An Organization that is adopted, that has lost its mark, or that a rebuilt record names.

use serde_json::{Value, json};
use tenure_tests::providers::Realm;
use tenure_tests::{items, shared, text};

use super::tenant::{OWNER, Tenant};
use crate::objects;

fn realm() -> Option<&'static Realm> {
    shared().providers().keycloak_or_skip().map(|keycloak| keycloak.realm())
}

#[test]
fn adoption_keeps_what_the_spec_does_not_state() {
    let Some(realm) = realm() else { return };
    let [tenant, empty] = ["found", "empty"].map(|prefix| Tenant::new(shared(), prefix));
    let slug = &tenant.slug;
    let [old, new] = ["old", "new"].map(|name| format!("{name}.{slug}.example"));
    let organization = json!({
        "name": format!("{slug} Ltd"), "alias": slug, "description": "Since 1901",
        "redirectUrl": "https://app.example/", "attributes": {"plan": ["gold"]},
        "domains": [{"name": old, "verified": true}],
    });
    let id = realm.post("/organizations", &organization).unwrap();
    // A conflict only means that a tenant has made it.
    let _ = realm.post("/groups", &json!({"name": "tenants"}));
    let parent = realm.group("/tenants").unwrap();
    let group = json!({"name": slug, "description": "Staff", "attributes": {"floor": ["2"]}});
    realm.post(&format!("/groups/{}/children", text(&parent["id"])), &group).unwrap();
    let user = realm.add_user(slug, &[&format!("/tenants/{slug}")]).unwrap();
    realm.post(&format!("/organizations/{id}/members"), &json!(user.id)).unwrap();
    let mut expected = realm.organization(slug).unwrap();
    expected["attributes"][OWNER] = json!([tenant.mark()]);

    let adopt = json!({"adopt": ["Identity"]});
    let noted = |seen: Value| {
        seen["metadata"]["annotations"]["tenure.dev/nothing-adopted-identity"].clone()
    };
    assert!(noted(tenant.apply(adopt.clone()).wait_ready()).is_null());
    assert_eq!(realm.organization(slug).unwrap(), expected);
    let group = realm.group(&format!("/tenants/{slug}")).unwrap();
    assert_eq!(group["description"], "Staff");
    assert_eq!(group["attributes"]["floor"], json!(["2"]));
    for members in [format!("/groups/{}", text(&group["id"])), format!("/organizations/{id}")] {
        assert_eq!(realm.get(&format!("{members}/members")).unwrap()[0]["id"], user.id);
    }
    assert_eq!(noted(empty.apply(adopt).wait_ready()), format!("Organization {}", empty.slug));

    // What the spec has once stated is Tenure's from then on.
    let after = |spec: Value| {
        tenant.edit(spec).wait_ready();
        let found = realm.organization(slug).unwrap();
        let mut domains = Vec::from_iter(items(&found["domains"]).iter().map(|it| &it["name"]));
        domains.sort_by_key(|name| text(name));
        json!([found["description"], domains])
    };
    let listing = |domain: &str| json!({"adopt": null, "identity": {"domains": [domain]}});
    assert_eq!(after(listing(&new)), json!(["Since 1901", [new, old]]));
    assert_eq!(after(listing(&old)), json!(["Since 1901", [old]]));
    assert_eq!(after(json!({"displayName": "Acme", "identity": null})), json!(["Acme", []]));
    assert_eq!(after(json!({"displayName": slug})), json!([slug, []]));
}

#[test]
fn an_organization_or_group_that_lost_its_mark_holds_up_deletion_and_retention() {
    let Some(realm) = realm() else { return };
    for (policy, kind) in [("Delete", "Organization"), ("Retain", "group")] {
        let tenant = Tenant::new(shared(), "unmarked");
        tenant.apply(json!({"deletionPolicy": policy})).wait_ready();
        let read = || match kind {
            "group" => ("groups", realm.group(&format!("/tenants/{}", tenant.slug)).unwrap()),
            _ => ("organizations", realm.organization(&tenant.slug).unwrap()),
        };
        let (collection, mut edited) = read();
        edited["attributes"] = json!({"team": ["billing"]});
        realm.put(&format!("/{collection}/{}", text(&edited["id"])), &edited).unwrap();

        tenant.delete().wait_false("IdentityReady", "OwnershipLost", kind);
        assert!(tenant.traces().starts_with(&["group", "organization"]));
        assert_eq!(realm.organization(&tenant.slug).unwrap()["enabled"], policy == "Delete");
        shared().kubectl.run(format!("annotate {} tenure.dev/accept-loss=identity", tenant.object));
        tenant.wait_gone();
        assert_eq!(read().1, edited);
        assert_eq!(tenant.traces().contains(&"group"), policy == "Retain");
    }
}

#[test]
fn a_tenant_with_a_rebuilt_record_purges_the_retained_organization() {
    let Some(realm) = realm() else { return };
    let tenant = Tenant::new(shared(), "rebuilt");
    let seen = tenant.apply(json!({"deletionPolicy": "Retain"})).wait_ready();
    tenant.delete().wait_gone();

    // Keycloak refuses a domain that is another Organization's, so set-up cannot mark it.
    let (holder, domain) = (tenure_tests::unique("holder"), format!("{}.example", tenant.slug));
    realm.post("/organizations", &json!({"name": holder, "domains": [{"name": domain}]})).unwrap();
    let spec = json!({
        "profile": "no-grace", "adopt": ["Namespace", "Identity"], "deletionPolicy": "Delete",
        "identity": {"domains": [domain]},
    });
    let mut manifest = objects::tenant(&tenant.slug, spec);
    let record = json!({"slug": tenant.slug, "tenantId": seen["status"]["tenantId"]}).to_string();
    manifest["metadata"]["annotations"] = json!({"tenure.dev/provisioned-identity": record});
    shared().kubectl.apply(manifest);
    tenant.wait_false("IdentityReady", "ProviderError", "already linked");
    let object = format!("platformtenant {}", tenant.slug);
    shared().kubectl.wait_condition(&object, "Stalled", "True", "ProviderError");
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}
