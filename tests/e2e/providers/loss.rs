//! What has vanished, or been replaced, is never silently made again.

use serde_json::json;
use tenure_tests::providers::s3::call;
use tenure_tests::{Sandbox, resyncing, text};

use super::tenant::{Tenant, everything};

fn accept_loss(sandbox: &Sandbox, tenant: &Tenant, parts: &str) {
    sandbox.kubectl.run(format!("annotate {} tenure.dev/accept-loss={parts}", tenant.object));
}

#[test]
fn a_vanished_bucket_or_database_degrades_the_tenant_until_each_loss_is_accepted() {
    let sandbox = &resyncing();
    let (providers, tenant) = (sandbox.providers(), Tenant::new(sandbox, "lost"));
    let (s3, sql) = (providers.store().admin(), providers.postgres().admin().unwrap());
    tenant.apply(everything()).wait_ready();
    let drop_database = format!("DROP DATABASE {} WITH (FORCE)", tenant.database);
    call(s3.s3.delete_bucket().bucket(&tenant.bucket).send()).unwrap();
    sql.query(&drop_database).unwrap();

    tenant.wait_false("StorageReady", "ResourceLost", "tenure.dev/accept-loss=storage");
    let seen = tenant.wait_false("DatabaseReady", "ResourceLost", "has vanished");
    assert_eq!(seen["status"]["phase"], "Degraded");
    assert!(!tenant.traces().iter().any(|trace| ["bucket", "database"].contains(trace)));

    accept_loss(sandbox, &tenant, "storage");
    tenant.wait_true("StorageReady");
    assert!(!tenant.traces().contains(&"database"));
    let is_spent = |seen: &serde_json::Value| {
        seen["metadata"]["annotations"]["tenure.dev/accept-loss"].is_null()
    };
    sandbox.kubectl.wait_until(&tenant.object, "the consent to be spent", is_spent);
    accept_loss(sandbox, &tenant, "database");
    tenant.wait_ready();
    tenant.write_data();

    // A second loss needs a second consent, even when a namesake has taken the place.
    sandbox.kubectl.wait_until(&tenant.object, "the consent to be spent", is_spent);
    sql.query(&drop_database).unwrap();
    sql.query(&format!("CREATE DATABASE {0} OWNER {0}", tenant.database)).unwrap();
    tenant.wait_false("DatabaseReady", "ResourceLost", "has been replaced");
}

#[test]
fn an_organization_that_an_import_gave_a_new_id_degrades_the_tenant_which_keeps_its_id() {
    let sandbox = &resyncing();
    let Some(keycloak) = sandbox.providers().keycloak_or_skip() else { return };
    let (realm, tenant) = (keycloak.realm(), Tenant::new(sandbox, "imported"));
    let id = tenant.apply(json!({})).wait_ready()["status"]["tenantId"].clone();
    let exported = realm.organization(&tenant.slug).unwrap();
    realm.delete(&format!("/organizations/{}", text(&id))).unwrap();
    tenant.wait_false("IdentityReady", "ResourceLost", "has vanished");

    let new_id = realm.post("/organizations", &exported).unwrap();
    let changed = format!("has changed its id from {} to {new_id}", text(&id));
    let status = tenant.wait_false("IdentityReady", "ResourceLost", &changed)["status"].clone();
    assert_eq!((&status["phase"], &status["tenantId"]), (&json!("Degraded"), &id));

    accept_loss(sandbox, &tenant, "identity");
    assert_eq!(tenant.wait_ready()["status"]["tenantId"], new_id);
    let group = realm.group(&format!("/tenants/{}", tenant.slug)).unwrap();
    assert_eq!(group["attributes"]["tenure.dev/tenant-id"], json!([new_id]));
}
