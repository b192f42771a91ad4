//! Adopting a role and its database changes only what the spec states.

use serde_json::json;
use tenure_tests::shared;

use super::database_teardown::{awaits_warning, sql};
use super::tenant::Tenant;

/// A role and database of the tenant's names, with settings of their own. Gives a way to read them.
fn occupy(tenant: &Tenant, attributes: &str) -> impl Fn() -> String + use<> {
    let name = &tenant.database;
    sql(&format!("CREATE ROLE {name} LOGIN {attributes}; ALTER ROLE {name} SET work_mem = '9MB'"));
    sql(&format!("CREATE DATABASE {name} OWNER {name} CONNECTION LIMIT 30 IS_TEMPLATE true"));
    sql(&format!("ALTER DATABASE {name} SET timezone = 'Asia/Tokyo'"));
    let settings = format!(
        "SELECT rolconnlimit, rolinherit, rolcreatedb, pg_has_role(rolname, 'pg_monitor', 'MEMBER'), \
                rolconfig, datconnlimit, datistemplate, setconfig \
         FROM pg_roles, pg_database d JOIN pg_db_role_setting ON setdatabase = d.oid \
         WHERE rolname = '{name}' AND datname = '{name}'"
    );
    move || sql(&settings)
}

#[test]
fn an_adopted_role_and_database_keep_what_the_spec_does_not_mention() {
    let tenant = Tenant::new(shared(), "settled");
    let (settings, name) = (occupy(&tenant, "NOINHERIT CONNECTION LIMIT 7"), &tenant.database);
    sql(&format!("CREATE ROLE {name}_analyst IN ROLE {name}"));
    let before = settings();
    tenant.apply(json!({"database": {"enabled": true}, "adopt": ["Database"]})).wait_ready();
    assert_eq!(settings(), before);
    let message = awaits_warning(shared(), &tenant, "OtherRolesHaveAccess");
    assert!(message.contains(&format!("{name}_analyst")), "{message}");
    assert!(!tenant.get().to_string().contains("NothingAdopted"));

    for enabled in [false, true] {
        tenant.edit(json!({"database": {"enabled": enabled}})).wait_ready();
        assert_eq!(settings(), before);
    }
    // Once the spec has stated a limit, the limit is the spec's.
    for (limit, expected) in [(json!(9), "9|"), (json!(null), "-1|")] {
        tenant.edit(json!({"database": {"connectionLimit": limit}})).wait_ready();
        assert_eq!(settings(), before.replacen("7|", expected, 1));
    }
}

#[test]
fn a_role_with_privileges_is_neither_adopted_nor_stripped_of_them() {
    let tenant = Tenant::new(shared(), "mighty");
    let (settings, name) = (occupy(&tenant, "CREATEDB IN ROLE pg_monitor"), &tenant.database);
    let before = settings();
    tenant.apply(json!({"database": {"enabled": true}, "adopt": ["Database"]}));
    tenant.wait_false("DatabaseReady", "NotAdoptable", "CREATEDB, membership in pg_monitor");
    assert_eq!(settings(), before);

    sql(&format!("ALTER ROLE {name} NOCREATEDB; REVOKE pg_monitor FROM {name}"));
    tenant.wait_ready();
}

#[test]
fn an_adopt_that_finds_no_database_says_so() {
    let tenant = Tenant::new(shared(), "hopeful");
    tenant.apply(json!({"database": {"enabled": true}, "adopt": ["Database"]})).wait_ready();
    let message = awaits_warning(shared(), &tenant, "NothingAdopted");
    assert!(message.contains(&format!("database {}", tenant.database)), "{message}");
}
