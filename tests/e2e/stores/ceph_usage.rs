//! Usage on Ceph RGW, which keeps a total for each user.

use serde_json::json;
use tenure_tests::providers::S3;
use tenure_tests::{Sandbox, unique};

use crate::providers::tenant::Tenant;

const MI: usize = 1 << 20;

/// It leaves usage on.
pub fn reported_usage_matches_what_was_written(sandbox: &Sandbox, outsider: &S3) {
    sandbox.release().upgrade(json!({"usage": {"enabled": true, "intervalSeconds": 2}})).allowed();
    sandbox.controller().restart().unwrap();
    let (store, tenant) = (sandbox.providers().store(), Tenant::new(sandbox, "metered"));
    let await_size = |bytes: usize| {
        sandbox.kubectl.wait_until(&tenant.object, &format!("{bytes} bytes"), |it| {
            it["status"]["usage"]["storageBytes"] == bytes
        })
    };
    let listings = || {
        let listing = r#"tenure_provider_calls_total{operation="ListObjectVersions"}"#;
        sandbox.controller_metrics().count(listing)
    };
    let versioned = json!({"name": "data", "versioning": true});
    tenant.apply(json!({"storage": {"buckets": [versioned, {"name": "old"}]}})).wait_ready();
    await_size(0);

    let (keys, listed, mebibyte) = (tenant.s3(), listings(), "x".repeat(MI));
    let old = format!("{}--old", tenant.slug);
    // RGW rounds each object up to 4 KiB.
    keys.put(&old, "small", "x").unwrap();
    await_size(4096);
    for bucket in [&old, &tenant.bucket] {
        keys.put(bucket, "object", &mebibyte).unwrap();
    }
    await_size(2 * MI + 4096);
    // An earlier version counts, and so does a bucket that has left the spec.
    tenant.edit(json!({"storage": {"buckets": [versioned]}})).wait_ready();
    keys.put(&tenant.bucket, "object", &mebibyte).unwrap();
    await_size(3 * MI + 4096);
    assert_eq!(listings(), listed, "the owner's total needs no listing");

    // As an earlier tenant of this slug would have left it. Only a listing can leave it out.
    let users = store.identities(&tenant.slug).unwrap();
    let (owner, _) = users.iter().find(|(uid, _)| uid.ends_with("-owner")).unwrap();
    let (ceph, other) = (store.ceph().unwrap(), unique("other"));
    outsider.create_bucket(&other).unwrap();
    outsider.put(&other, "object", &mebibyte.repeat(3)).unwrap();
    ceph.admin(&["bucket", "link", "--bucket", &other, "--uid", owner]).unwrap();
    keys.put(&tenant.bucket, "more", &mebibyte.repeat(2)).unwrap();
    await_size(5 * MI + 1);
}
