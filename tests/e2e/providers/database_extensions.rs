//! `spec.database.extensions`, with pgvector.

use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::shared;

use super::database_teardown::sql;
use super::tenant::{Tenant, assert_refused};
use crate::objects;

#[test]
fn a_tenant_builds_a_vector_index_and_its_database_is_turned_off_on_and_deleted() {
    let (admin, tenant) = (&shared().kubectl, Tenant::new(shared(), "vectors"));
    tenant.apply(json!({"database": {"enabled": true, "extensions": ["vector"]}})).wait_ready();
    let build = "CREATE TABLE items (id int, it vector(2)); \
                 INSERT INTO items VALUES (1, '[0,0]'), (2, '[5,5]'); \
                 CREATE INDEX nearest ON items USING hnsw (it vector_l2_ops)";
    tenant.sql().query(build).unwrap();
    let assert_finds_by_index = || {
        let (session, find) =
            (tenant.sql(), "SELECT id FROM items ORDER BY it <-> '[4,4]' LIMIT 1");
        session.query("SET enable_seqscan = off").unwrap();
        assert!(session.query(&format!("EXPLAIN {find}")).unwrap().concat().contains("nearest"));
        assert_eq!(session.query(find).unwrap(), ["2"]);
    };
    assert_finds_by_index();

    let listing = |names: &[&str]| json!({"database": {"extensions": names}});
    let denial = admin.patch(&tenant.object, json!({"spec": listing(&["vector", "file_fdw"])}));
    denial.denied("\"file_fdw\" is not in the chart value database.allowedExtensions");

    let url = tenant.database_url();
    tenant.edit(json!({"database": {"enabled": false}})).wait_ready();
    assert!(Session::from_url(&url).is_err());
    tenant.edit(json!({"database": {"enabled": true}})).wait_ready();
    assert_finds_by_index();

    // Leaving the list drops nothing.
    tenant.edit(listing(&["pg_trgm"])).wait_ready();
    let listed = admin.get(tenant.cnpg("database"))["spec"]["extensions"].take();
    assert_eq!(listed, json!([{"name": "pg_trgm", "ensure": "present"}]));
    assert_finds_by_index();

    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}

#[test]
fn an_extension_that_the_server_lacks_is_named_and_holds_up_nothing() {
    let tenant = Tenant::new(shared(), "maps");
    let listing = |names: &[&str]| json!({"database": {"enabled": true, "extensions": names}});
    let fails =
        || tenant.wait_false("DatabaseReady", "CloudNativePGError", "\"postgis\" is not available");
    tenant.apply(listing(&["postgis"]));
    fails();
    let (url, session) = (tenant.database_url(), tenant.sql());

    // What is repaired after the database is made must not wait for the list either.
    let public =
        format!("SELECT has_database_privilege('public', '{}', 'CONNECT')", tenant.database);
    session.query(&format!("GRANT CONNECT ON DATABASE {} TO PUBLIC", tenant.database)).unwrap();
    tenant.edit(json!({"credentialsRevision": 1}));
    fails();
    assert_refused(Session::from_url(&url), "password authentication failed");
    assert_refused(session.query("SELECT"), "connection");
    assert_eq!(sql(&public), "f");

    tenant.edit(listing(&[])).wait_ready();
    tenant.edit(listing(&["postgis"]));
    fails();
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}

#[test]
fn an_extension_that_is_no_longer_allowed_is_not_sent_and_holds_up_nothing() {
    let (admin, tenant) = (&shared().kubectl, Tenant::new(shared(), "lapsed"));
    // As from a backup that was made while the chart listed it.
    let database = json!({"enabled": true, "extensions": ["file_fdw", "vector"]});
    let mut manifest = objects::tenant(&tenant.slug, json!({"database": database}));
    let record = json!({"name": tenant.database, "extensions": ["file_fdw"]}).to_string();
    manifest["metadata"]["annotations"] = json!({"tenure.dev/provisioned-database": record});
    admin.feed("create", manifest).warned("ExtensionNotAllowed");
    let is_named = || tenant.wait_false("DatabaseReady", "ExtensionNotAllowed", "file_fdw");
    is_named();
    let (url, session) = (tenant.database_url(), tenant.sql());
    let installed = session.query("SELECT extname FROM pg_extension ORDER BY 1").unwrap();
    assert_eq!(installed, ["plpgsql", "vector"]);

    tenant.edit(json!({"credentialsRevision": 1}));
    is_named();
    assert_refused(Session::from_url(&url), "password authentication failed");
    let session = tenant.sql();
    tenant.edit(json!({"database": {"enabled": false}})).wait_ready();
    assert_refused(session.query("SELECT"), "connection");
}
