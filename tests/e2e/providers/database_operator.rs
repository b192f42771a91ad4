//! CloudNativePG's habits: its operator may be down, and it cannot apply every Database.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_shared::names;
use tenure_tests::kubectl::{condition, is_ready};
use tenure_tests::plugin::Plugin;
use tenure_tests::providers::Session;
use tenure_tests::{eventually, shared, text};

use super::database_teardown::sql;
use super::tenant::{Tenant, assert_refused};
use crate::objects;

fn with_database() -> Value {
    json!({"database": {"enabled": true}})
}

fn set_operator_down(tenant: &Tenant, is_down: bool) {
    let role = names::cnpg_object(&tenant.slug);
    shared().attachment().cnpg_stand_in.set_operator_down(&role, is_down);
}

#[track_caller]
fn awaits_without_degrading(tenant: &Tenant, what: &str, test: impl Fn(&Value) -> bool) {
    shared().kubectl.wait_until(&tenant.object, what, |seen| {
        assert_ne!(seen["status"]["phase"], "Degraded", "{}", condition(seen, "Ready"));
        test(seen)
    });
}

#[test]
fn a_new_tenant_waits_until_the_instance_may_read_its_password() {
    let tenant = Tenant::new(shared(), "early");
    set_operator_down(&tenant, true);
    tenant.apply(with_database());
    awaits_without_degrading(&tenant, "to wait for the operator", |seen| {
        let seen = condition(seen, "DatabaseReady");
        seen["reason"] == "WaitingForCloudNativePG" && text(&seen["message"]).contains("may read")
    });
    let role = shared().kubectl.get(tenant.cnpg("databaserole"));
    assert!(text(&role["status"]["message"]).contains("is forbidden"), "{role:#}");
    assert!(!tenant.has_secret("tenure-database"), "its password does not work yet");

    set_operator_down(&tenant, false);
    awaits_without_degrading(&tenant, "to be Ready", is_ready);
    tenant.sql().query("SELECT").unwrap();
}

#[test]
fn with_the_operator_down_a_rotation_leaves_a_working_password_in_the_secret() {
    let tenant = Tenant::new(shared(), "patient");
    tenant.apply(with_database()).wait_ready();
    let (old, url) = (tenant.secret("tenure-database"), tenant.database_url());
    let rotate_in_vain = |revision: i64| {
        set_operator_down(&tenant, true);
        tenant.edit(json!({"credentialsRevision": revision}));
        tenant.wait_false("DatabaseReady", "WaitingForCloudNativePG", "to apply DatabaseRole");
        tenant.sql()
    };

    // A rotation that is called off must leave no password for the operator to apply later.
    rotate_in_vain(1);
    assert_eq!(tenant.secret("tenure-database"), old);
    tenant.edit(json!({"credentialsRevision": 0})).wait_ready();
    set_operator_down(&tenant, false);
    eventually("the operator to catch up", || {
        let [role, secret] =
            ["databaserole", "secret"].map(|it| shared().kubectl.get(tenant.cnpg(it)));
        ensure!(role["status"]["secretResourceVersion"] == secret["metadata"]["resourceVersion"]);
        Ok(())
    });
    Session::from_url(&url).unwrap();

    let session = rotate_in_vain(2);
    set_operator_down(&tenant, false);
    tenant.wait_ready();
    assert_refused(Session::from_url(&url), "password authentication failed");
    assert_refused(session.query("SELECT"), "connection");

    // Turning the login off takes only the instance.
    let session = tenant.sql();
    set_operator_down(&tenant, true);
    tenant.edit(json!({"database": {"enabled": false}})).wait_ready();
    assert_refused(session.query("SELECT"), "connection");
}

/// Edits the tenant's Database as an admin would, and waits for CloudNativePG's verdict.
fn edit_database(tenant: &Tenant, spec: Value, applies: bool) -> Value {
    let (kubectl, object) = (&shared().kubectl, tenant.cnpg("database"));
    kubectl.patch(&object, json!({"spec": spec})).allowed();
    kubectl.wait_until(&object, "a verdict", |seen| {
        let is_current = seen["status"]["observedGeneration"] == seen["metadata"]["generation"];
        seen["status"]["applied"] == applies && is_current == applies
    })
}

#[test]
fn a_database_with_extensions_or_schemas_is_dropped() {
    let tenants = ["extended", "schemed"].map(|prefix| Tenant::new(shared(), prefix));
    for tenant in &tenants {
        tenant.apply(with_database());
    }
    let lists = [("extensions", "amcheck"), ("schemas", "app")];
    for (tenant, (list, name)) in tenants.iter().zip(lists) {
        tenant.wait_ready();
        edit_database(tenant, json!({list: [{"name": name}]}), true);
        let made = "SELECT extname FROM pg_extension UNION SELECT nspname FROM pg_namespace";
        assert!(tenant.sql().query(made).unwrap().contains(&name.into()));
        // While the database is open, the list is the admin's.
        tenant.edit(json!({"displayName": "Edited"})).wait_ready();
        assert_eq!(shared().kubectl.get(tenant.cnpg("database"))["spec"][list][0]["name"], name);
        tenant.delete();
    }
    for tenant in &tenants {
        tenant.wait_gone();
        assert_eq!(tenant.traces(), [""; 0]);
    }
}

#[test]
fn a_failed_extension_is_named_and_does_not_outlast_its_list() {
    let tenant = Tenant::new(shared(), "mistyped");
    tenant.apply(with_database()).wait_ready();
    tenant.sql().query("CREATE TABLE kept ()").unwrap();
    edit_database(&tenant, json!({"extensions": [{"name": "vectro"}]}), false);
    tenant.wait_false("DatabaseReady", "CloudNativePGError", "\"vectro\" is not available");

    shared()
        .kubectl
        .patch(tenant.cnpg("database"), json!({"spec": {"extensions": null}}))
        .allowed();
    tenant.wait_ready();
    tenant.sql().query("TABLE kept").unwrap();
}

#[test]
fn a_drop_that_keeps_failing_does_not_keep_the_one_worker_from_a_new_tenant() {
    let [busy, new] = ["busy", "newcomer"].map(|prefix| Tenant::new(shared(), prefix));
    busy.apply(with_database()).wait_ready();
    let visitor = Session::open(&shared().providers().postgres().admin_config(&busy.database));
    busy.delete().wait_false("DatabaseReady", "DeletionBlocked", "in use by postgres");
    new.apply(with_database());
    awaits_without_degrading(&new, "to be Ready", is_ready);

    drop(visitor);
    busy.wait_gone();
    assert_eq!(sql(&format!("SELECT 1 FROM pg_database WHERE datname = '{}'", busy.database)), "");
}

#[test]
fn the_webhook_and_validate_warn_of_a_connection_limit_of_zero() {
    for (limit, warns) in [(0, true), (1, false), (-1, false)] {
        let database = json!({"enabled": true, "connectionLimit": limit});
        let tenant = objects::tenant("limited", json!({"database": database}));
        let server = shared().kubectl.feed("create --dry-run=server", &tenant);
        let ours = Plugin::of(shared()).feed("validate -o json", &tenant).exits(0).json();
        for said in [&server.allowed().stderr, &ours["warnings"].to_string()] {
            assert_eq!(said.contains("spec.database.connectionLimit: 0"), warns, "{said}");
        }
    }
}
