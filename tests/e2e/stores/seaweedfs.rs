//! SeaweedFS 4.18, which passes the suite and still does not isolate tenants.

use anyhow::ensure;
use serde_json::json;
use tenure_tests::plugin::Plugin;
use tenure_tests::providers::StoreKind;
use tenure_tests::{Options, eventually, harness, private};

use super::{buckets, reconfigure, store_alone, suite};
use crate::providers::tenant::{Tenant, assert_refused};

#[test]
fn it_fails_the_isolation_check_and_then_gets_no_new_keys_where_isolation_is_required() {
    let providers = harness::providers().with_store(StoreKind::SeaweedFs).unwrap();
    let options = store_alone(&providers, json!({"isolationCheckSeconds": 86400}));
    let sandbox = private(Options { prometheus: true, ..options });
    (Plugin::of(&sandbox).awaits("doctor", "PROBLEM isolation").exits(1))
        .says("reach another's objects (copy, copy in parts)")
        .says("by a key with `..` (read, copy, copy in parts, overwrite, delete, batch delete)");
    let first = suite::assert_checked(&sandbox, "failed");
    eventually("the alert", || {
        let firing = r#"ALERTS{alertname="TenureStoreNotIsolated",alertstate="firing"}"#;
        ensure!(sandbox.prometheus().query(firing)?.len() == 1);
        Ok(())
    });
    suite::run(&sandbox, providers.store().admin());

    let [old, new] = ["old", "new"].map(|prefix| Tenant::new(&sandbox, prefix));
    old.apply(buckets(&["data"])).wait_ready();
    let keys = old.s3();
    let unchecked = json!({"storage": {"requireIsolation": true, "isolationCheckSeconds": 0}});
    sandbox.release().upgrade(unchecked).denied("no keys would ever be issued");
    reconfigure(&sandbox, json!({"requireIsolation": true, "omitGenericEndpoint": true}));
    new.apply(buckets(&["data"]));
    new.wait_false("StorageReady", "StoreNotIsolated", "reach another's objects");
    assert!(!new.has_secret("tenure-storage"));
    eventually("the generic endpoint to go", || {
        ensure!(!old.secret("tenure-storage").contains_key("AWS_ENDPOINT_URL"));
        Ok(())
    });
    old.wait_ready();
    keys.put(&old.bucket, "works", "").unwrap();
    old.edit(json!({"credentialsRevision": 1})).wait_false("StorageReady", "StoreNotIsolated", "");
    assert_refused(keys.get(&old.bucket, "works"), "InvalidAccessKeyId");
    assert_eq!(suite::assert_checked(&sandbox, "failed"), first);

    // Another setting may mean another store.
    reconfigure(&sandbox, json!({"iamEndpoint": providers.store().endpoint()}));
    eventually("another check", || {
        let stored =
            sandbox.kubectl.try_get("-n tenure-system configmap tenure-store-isolation")?;
        ensure!(stored["data"]["result.json"] != first.as_str());
        Ok(())
    });
}
