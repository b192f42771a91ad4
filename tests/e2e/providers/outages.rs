//! One provider's outage stalls nothing else, and deletion waits for it in its turn.

use serde_json::json;
use tenure_tests::providers::Forwarder;
use tenure_tests::{Site, eventually, harness, private, unique};

use super::tenant::{Tenant, everything, with_providers};

#[test]
fn set_up_goes_round_an_outage_and_deletion_runs_in_reverse_through_each() {
    let (providers, site) = (harness::providers(), Site::temporary("forwarders").unwrap());
    let Some(keycloak) = providers.keycloak_or_skip() else { return };
    let ports = [keycloak.port(), providers.store().port(), providers.postgres().port()];
    let [keycloak, s3, postgres] = ports.map(|port| Forwarder::new(&site, port).unwrap());
    let sandbox = private(with_providers(json!({
        "identity": {"url": format!("https://127.0.0.1:{}", keycloak.port())},
        "storage": {"endpoint": format!("http://127.0.0.1:{}", s3.port())},
        "database": {"port": postgres.port()},
    })));
    let [earlier, tenant] = ["earlier", "outage"].map(|prefix| Tenant::new(&sandbox, prefix));
    earlier.apply(everything()).wait_ready();
    earlier.write_data();

    keycloak.close();
    sandbox.attachment().cnpg_stand_in.stop();
    tenant.apply(everything());
    tenant.wait_false("IdentityReady", "ProviderUnavailable", "cannot reach Keycloak");
    tenant.wait_true("StorageReady");
    tenant.wait_false("DatabaseReady", "WaitingForCloudNativePG", "to apply DatabaseRole");
    sandbox.attachment().cnpg_stand_in.start();
    tenant.wait_true("DatabaseReady");
    tenant.write_data();
    earlier.edit(json!({"credentialsRevision": 1}));
    for part in ["NamespaceReady", "StorageReady", "DatabaseReady"] {
        earlier.wait_true(part);
    }
    earlier.assert_has_data();
    keycloak.open().unwrap();
    let issuer = &tenant.wait_ready()["status"]["services"]["identity"]["issuer"];
    assert_eq!(*issuer, providers.keycloak().unwrap().realm().issuer(), "not the forwarder's");

    // Each provider fails just before its turn, and what comes after must still be whole.
    let whole = ["database", "role", "cnpg", "bucket", "group", "organization", "namespace"];
    let is_held = |says: &str, left: &[&str]| {
        tenant.wait_false("Ready", "ProviderUnavailable", says);
        assert_eq!(tenant.traces(), left);
        let namespace = sandbox.kubectl.get(["namespace", &tenant.namespace]);
        assert_eq!(namespace["status"]["phase"], "Active");
    };
    postgres.close();
    tenant.delete();
    eventually("its keys to go, which do not wait their turn", || {
        anyhow::ensure!(!tenant.traces().contains(&"iam"));
        Ok(())
    });
    is_held("cannot reach PostgreSQL", &whole);
    s3.close();
    postgres.open().unwrap();
    is_held("cannot reach the object store", &whole[3..]);
    keycloak.close();
    s3.open().unwrap();
    is_held("cannot reach Keycloak", &whole[4..]);
    keycloak.open().unwrap();
    tenant.wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);

    // Retaining keeps no order: an outage leaves no other provider's access open.
    postgres.close();
    earlier.edit(json!({"deletionPolicy": "Retain"})).delete();
    earlier.wait_false("Ready", "ProviderUnavailable", "cannot reach PostgreSQL");
    earlier.wait_false("StorageReady", "Retained", "being deleted");
    assert!(!earlier.traces().contains(&"iam"));
    postgres.open().unwrap();
    earlier.wait_gone();
}

#[test]
fn a_realm_with_organizations_off_is_neither_a_loss_nor_a_finished_deletion() {
    let providers = harness::providers();
    let Some(keycloak) = providers.keycloak_or_skip() else { return };
    keycloak.wait_ready().unwrap();
    let realm = keycloak.realm().import(&unique("realm")).unwrap();
    let values = json!({"identity": {"realm": realm.name()}, "storage": {"credentials": "none"}});
    let sandbox = private(with_providers(values));
    let secret = json!({"stringData": {"clientSecret": realm.client_secret()}});
    sandbox.kubectl.patch("-n tenure-system secret keycloak", secret).allowed();
    sandbox.controller().refresh_volumes().unwrap();
    let tenant = Tenant::new(&sandbox, "switched");
    tenant.apply(json!({"storage": {"buckets": [{"name": "data"}]}})).wait_ready();
    let keyless = tenant.secret("tenure-storage").into_keys().collect::<Vec<_>>();
    assert_eq!(
        keyless,
        [
            "AWS_DEFAULT_REGION",
            "AWS_ENDPOINT_URL",
            "AWS_ENDPOINT_URL_S3",
            "AWS_REGION",
            "BUCKET_NAMES",
            "S3_BUCKET_DATA",
            "ca.crt"
        ]
    );
    assert_eq!(tenant.traces(), ["bucket", "namespace"]);

    let switch = |on: bool| realm.put("", &json!({"organizationsEnabled": on})).unwrap();
    switch(false);
    tenant.wait_false("IdentityReady", "ProviderError", "Organizations not enabled");
    tenant.delete().wait_false("Ready", "ProviderError", "Organizations not enabled");
    switch(true);
    tenant.wait_gone();
    assert!(realm.organization(&tenant.slug).unwrap().is_null());
}
