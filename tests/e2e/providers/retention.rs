//! Access goes and data stays.

use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::{private, shared};

use super::tenant::{OWNER, Tenant, assert_refused, everything, everything_and, with_providers};

#[test]
fn a_retained_tenant_loses_access_and_is_revived_with_its_id_objects_and_rows() {
    let sandbox = shared();
    let (providers, tenant) = (sandbox.providers(), Tenant::new(sandbox, "revived"));
    let id = tenant.apply(everything()).wait_ready()["status"]["tenantId"].clone();
    tenant.write_data();
    let (old_keys, old_url, old_session) = (tenant.s3(), tenant.database_url(), tenant.sql());

    // A change of mind at the last moment: CloudNativePG has been told to drop the database.
    let visitor = Session::open(&providers.postgres().admin_config(&tenant.database)).unwrap();
    tenant.delete().wait_false("DatabaseReady", "DeletionBlocked", "in use by postgres");
    tenant.edit(json!({"deletionPolicy": "Retain"})).wait_gone();
    drop(visitor);
    assert_refused(old_keys.get(&tenant.bucket, "kept"), "InvalidAccessKeyId");
    assert_refused(Session::from_url(&old_url), "password authentication failed");
    assert_refused(old_session.query("SELECT"), "connection");
    assert!(!tenant.has_secret("tenure-storage") && !tenant.has_secret("tenure-database"));
    assert!(!tenant.traces().iter().any(|trace| ["cnpg", "iam"].contains(trace)));
    let retained = tenant.mark() + "/retained";
    assert_eq!(providers.store().admin().tags(&tenant.bucket).unwrap()[OWNER], retained);
    if let Some(keycloak) = providers.keycloak_or_skip() {
        let organization = keycloak.realm().organization(&tenant.slug).unwrap();
        assert_eq!(organization["attributes"][OWNER], json!([retained]));
        assert_eq!(organization["enabled"], false);
    }

    tenant.apply(everything_and(json!({"adopt": ["Namespace"]})));
    tenant.wait_false("StorageReady", "NotOwned", "was retained");
    tenant.wait_false("DatabaseReady", "NotOwned", "was retained");
    tenant.edit(json!({"adopt": ["Namespace", "Identity", "Storage", "Database"]}));
    assert_eq!(tenant.wait_ready()["status"]["tenantId"], id);
    tenant.assert_has_data();
    assert_refused(Session::from_url(&old_url), "password authentication failed");

    let session = tenant.sql();
    tenant.delete().wait_gone();
    assert_refused(session.query("SELECT"), "connection");
    assert!(tenant.traces().starts_with(&["database", "role", "bucket"]));
}

#[test]
fn what_leaves_the_spec_loses_access_and_keeps_its_data_until_the_tenant_is_deleted() {
    let tenant = Tenant::new(shared(), "shrunk");
    tenant.apply(everything()).wait_ready();
    tenant.write_data();
    let (keys, url, session) = (tenant.s3(), tenant.database_url(), tenant.sql());

    let other = json!({"buckets": [{"name": "other"}]});
    tenant.edit(json!({"storage": other, "database": {"enabled": false}})).wait_ready();
    keys.put(&format!("{}--other", tenant.slug), "works", "").unwrap();
    assert_refused(keys.get(&tenant.bucket, "kept"), "AccessDenied");
    assert_refused(Session::from_url(&url), "password authentication failed");
    assert_refused(session.query("SELECT"), "connection");
    assert!(!tenant.has_secret("tenure-database"));

    tenant.edit(everything()).wait_ready();
    tenant.assert_has_data();

    let status =
        tenant.edit(json!({"storage": null, "database": null})).wait_ready()["status"].clone();
    assert!(status["services"]["storage"].is_null() && status["services"]["database"].is_null());
    assert_refused(keys.get(&tenant.bucket, "kept"), "InvalidAccessKeyId");
    assert!(tenant.traces().starts_with(&["database", "role", "bucket"]));
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}

/// Also a restart that forgot everything: its own Organization is found, not met as a 409.
#[test]
fn applied_to_an_empty_control_plane_a_tenant_finds_its_own_by_their_marks() {
    let (slug, id, old_keys) = {
        let lost = private(with_providers(json!({"installationId": "default"})));
        let tenant = Tenant::new(&lost, "moved");
        let id = tenant.apply(everything()).wait_ready()["status"]["tenantId"].clone();
        tenant.write_data();
        (tenant.slug.clone(), id, tenant.s3())
    };
    let tenant = Tenant::named(shared(), &slug);
    assert_eq!(tenant.apply(everything()).wait_ready()["status"]["tenantId"], id);
    tenant.assert_has_data();
    assert_refused(old_keys.get(&tenant.bucket, "kept"), "InvalidAccessKeyId");
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}
