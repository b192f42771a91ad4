//! A suspended tenant's keys and login, with a provider that is slow to follow.

use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::shared;

use super::{BANNED, await_suspended, await_unfinished, create, set_suspended, try_pod};
use crate::objects::pod;
use crate::providers::tenant::{Tenant, assert_refused, everything_and};

#[test]
fn credentials_end_with_their_copies_and_are_back_before_any_pod() {
    let (admin, tenant) = (&shared().kubectl, Tenant::new(shared(), "closed"));
    let prod = json!({"name": "prod", "credentials": ["Storage", "Database"]});
    let id = tenant.apply(everything_and(json!({"additionalNamespaces": [prod]}))).wait_ready()
        ["status"]["tenantId"]
        .take();
    tenant.write_data();
    let (home, prod) = (
        admin.in_namespace(&tenant.namespace),
        admin.in_namespace(&format!("{}--prod", tenant.namespace)),
    );
    let (keys, url, session) = (tenant.s3(), tenant.database_url(), tenant.sql());
    create(&home, pod("app"));

    set_suspended(admin, &tenant.slug, true);
    await_suspended(admin, &tenant.slug);
    assert_refused(keys.get(&tenant.bucket, "kept"), "InvalidAccessKeyId");
    assert!(Session::from_url(&url).is_err() && session.query("TABLE kept").is_err());
    for place in [&home, &prod] {
        assert!(!place.exists("secret tenure-storage tenure-database") && !place.exists("pod app"));
    }
    if let Some(keycloak) = shared().providers().keycloak() {
        assert_eq!(keycloak.realm().organization(&tenant.slug).unwrap()["enabled"], true);
    }

    // CloudNativePG's operator is down, so the login cannot come back yet.
    let (cnpg, role) =
        (&shared().attachment().cnpg_stand_in, format!("tenure-tenant-{}", tenant.slug));
    cnpg.set_operator_down(&role, true);
    set_suspended(admin, &tenant.slug, false);
    await_unfinished(admin, &tenant.slug, "Resuming", &["wait for Secret tenure-database"]);
    try_pod(&home).denied(BANNED);
    cnpg.set_operator_down(&role, false);

    assert_eq!(tenant.wait_ready()["status"]["tenantId"], id);
    try_pod(&home).allowed();
    tenant.assert_has_data();
    assert!(prod.exists("secret tenure-storage") && prod.exists("secret tenure-database"));
    assert_refused(keys.get(&tenant.bucket, "kept"), "InvalidAccessKeyId");
    assert_refused(Session::from_url(&url), "password authentication failed");
    tenant.delete().wait_gone();
}
