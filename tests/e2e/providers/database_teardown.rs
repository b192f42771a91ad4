//! A teardown touches what is the tenant's, all of it, and nothing else.

use serde_json::{Value, json};
use tenure_tests::providers::Session;
use tenure_tests::{Sandbox, eventually, shared};

use super::tenant::{OWNER, Tenant, assert_refused};
use crate::objects;

/// Waits for a Warning Event about the tenant, and gives its message.
#[track_caller]
pub fn awaits_warning(sandbox: &Sandbox, tenant: &Tenant, reason: &str) -> String {
    let told = objects::await_event(&sandbox.kubectl, &tenant.slug, reason);
    told.strip_prefix("Warning: ").expect("a Warning").into()
}

/// Runs statements as the shared PostgreSQL's superuser.
pub fn sql(statements: &str) -> String {
    shared().providers().postgres().admin().unwrap().query(statements).unwrap().concat()
}

/// Whether the role can log in, and its comment.
fn role(tenant: &Tenant) -> String {
    sql(&format!(
        "SELECT rolcanlogin, shobj_description(oid, 'pg_authid') FROM pg_roles \
         WHERE rolname = '{}'",
        tenant.database
    ))
}

fn set_comment(tenant: &Tenant, comment: &str) {
    sql(&format!("COMMENT ON ROLE {} IS '{comment}'", tenant.database));
}

/// Applies the tenant with a record of its database, as a restore does.
fn apply_with_record(tenant: &Tenant, withdrawn: bool, mut spec: Value) {
    let oid = sql(&format!("SELECT oid FROM pg_database WHERE datname = '{}'", tenant.database));
    let oid: u32 = oid.parse().unwrap();
    let record = json!({"name": tenant.database, "oid": oid, "withdrawn": withdrawn});
    spec["profile"] = "no-grace".into();
    let mut object = objects::tenant(&tenant.slug, spec);
    object["metadata"]["annotations"] =
        json!({"tenure.dev/provisioned-database": record.to_string()});
    let profile = objects::profile("no-grace", json!({"deletionGracePeriod": "0s"}));
    let both = objects::list([profile, object]);
    eventually("the webhook to know the profile", || shared().kubectl.try_apply(&both));
}

#[test]
fn a_deletion_waits_for_a_decision_on_a_database_that_no_longer_bears_the_mark() {
    let tenants = ["purged", "retained", "moved"].map(|prefix| Tenant::new(shared(), prefix));
    let [purged, retained, moved] = &tenants;
    for (tenant, policy) in tenants.iter().zip(["Delete", "Retain", "Delete"]) {
        tenant.apply(json!({"database": {"enabled": true}, "deletionPolicy": policy}));
    }
    for tenant in &tenants {
        tenant.wait_ready();
    }
    let url = moved.database_url();
    set_comment(purged, "the billing service");
    set_comment(retained, "the billing service");
    sql(&format!("ALTER DATABASE {} OWNER TO postgres", moved.database));
    for tenant in &tenants {
        tenant.delete();
    }

    for tenant in &tenants {
        tenant.wait_false("DatabaseReady", "OwnershipLost", &tenant.database);
    }
    // The role is still the tenant's, so its login does not wait for the decision.
    assert_refused(Session::from_url(&url), "password authentication failed");
    for tenant in &tenants {
        shared().kubectl.run(format!("annotate {} tenure.dev/accept-loss=database", tenant.object));
    }
    for tenant in [purged, retained] {
        tenant.wait_gone();
        assert_eq!(role(tenant), "t|the billing service");
        assert!(tenant.traces().starts_with(&["database", "role"]));
        assert!(!tenant.traces().contains(&"cnpg"));
    }
    moved.wait_gone();
    assert_eq!(moved.traces(), ["database"]);
}

#[test]
fn a_retained_database_is_taken_back_only_by_a_tenant_that_has_it_on_record() {
    let tenant = Tenant::new(shared(), "revived");
    let (name, ours) = (&tenant.database, format!("{OWNER}={}", tenant.mark()));
    let left = format!("{OWNER}=v1/default/PlatformTenant//earlier/{}/retained", tenant.slug);
    sql(&format!("CREATE ROLE {name}"));
    sql(&format!("CREATE DATABASE {name} OWNER {name}"));
    set_comment(&tenant, &left);
    let adopting =
        |policy| json!({"adopt": ["Namespace", "Identity", "Database"], "deletionPolicy": policy});

    tenant.apply(adopting("Delete")).wait_ready();
    tenant.delete().wait_gone();
    assert_eq!(role(&tenant), format!("f|{left}"));

    for (policy, expected) in [("Retain", format!("f|{ours}/retained")), ("Delete", String::new())]
    {
        apply_with_record(&tenant, true, adopting(policy));
        tenant.wait_ready();
        assert_eq!(role(&tenant), format!("f|{ours}"));
        // As if it were deleted before it had been reconciled.
        set_comment(&tenant, &left);
        tenant.delete().wait_gone();
        assert_eq!(role(&tenant), expected);
    }
    assert_eq!(tenant.traces(), [""; 0]);
}

#[test]
fn a_namesake_of_a_tenant_whose_finalizer_was_forced_off_cuts_its_login_and_drops_its_data() {
    let (kubectl, tenant) = (&shared().kubectl, Tenant::new(shared(), "forced"));
    let profile = objects::profile(&tenant.slug, json!({"deletionGracePeriod": "1h"}));
    let spec = json!({"profile": tenant.slug, "database": {"enabled": true}});
    let both = objects::list([profile, objects::tenant(&tenant.slug, spec)]);
    eventually("the webhook to know the profile", || kubectl.try_apply(&both));
    tenant.wait_ready();
    let (url, session) = (tenant.database_url(), tenant.sql());
    tenant.delete().wait_false("Ready", "GracePeriod", "");
    kubectl.patch(&tenant.object, json!({"metadata": {"finalizers": null}})).allowed();
    tenant.wait_gone();

    apply_with_record(&tenant, false, json!({}));
    tenant.wait_ready();
    assert_refused(session.query("SELECT"), "connection");
    assert_refused(Session::from_url(&url), "password authentication failed");
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}
