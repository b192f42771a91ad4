//! Usage on Ceph RGW, which keeps a total for each user.

use anyhow::ensure;
use serde_json::json;
use tenure_tests::plugin::Plugin;
use tenure_tests::prometheus::Prometheus;
use tenure_tests::providers::S3;
use tenure_tests::{Sandbox, eventually, unique};

use crate::install::monitoring::impatient_alerts;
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
    a_tenant_near_its_limit_raises_an_alert(sandbox, &tenant);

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

/// The tenant holds a little over 3 MiB.
fn a_tenant_near_its_limit_raises_an_alert(sandbox: &Sandbox, tenant: &Tenant) {
    let site = sandbox.cluster().site();
    let rules = site.write("impatient.yaml", impatient_alerts().to_string()).unwrap();
    let prometheus = Prometheus::start(site, sandbox.release(), &rules).unwrap();
    let firing = format!(
        r#"ALERTS{{alertname="TenureTenantNearSizeLimit",alertstate="firing",tenant="{}"}}"#,
        tenant.slug
    );
    for (limit, alerts) in [("3379Ki", 1), ("3584Ki", 0)] {
        tenant.edit(json!({"storage": {"maxSize": limit}})).wait_ready();
        eventually(&format!("{alerts} alerts under {limit}"), || {
            ensure!(prometheus.query(&firing)?.len() == alerts);
            Ok(())
        });
    }
    Plugin::of(sandbox).run(["usage", &tenant.slug]).exits(0).says(" 3Mi 3.5Mi ");
    tenant.edit(json!({"storage": {"maxSize": null}})).wait_ready();
}
