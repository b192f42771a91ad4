//! A tenant that stalls its own purge gains nothing by it, and holds up nobody else.

use anyhow::ensure;
use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::{eventually, shared, unique};

use super::tenant::{Tenant, assert_refused, everything, everything_and};
use crate::objects::{self, expect_can, owned_by, profile};
use crate::operators::cluster;

#[test]
fn an_owners_finalizer_is_named_and_keeps_no_access_open() {
    let (sandbox, tier) = (shared(), unique("quick"));
    let (admin, tenant) = (&sandbox.kubectl, Tenant::new(sandbox, "stalling"));
    admin.apply(profile(
        &tier,
        json!({"workloadOperators": ["openbao-operator"], "deletionGracePeriod": "0s"}),
    ));
    let spec = everything_and(json!({"profile": tier, "owners": owned_by("eve")}));
    admin.apply(objects::tenant(&tenant.slug, spec));
    tenant.wait_ready();
    let (keys, url, session) = (tenant.s3(), tenant.database_url(), tenant.sql());
    let eve = admin.as_user("eve").in_namespace(&tenant.namespace);
    let mut workload = cluster("vault", json!({}));
    workload["metadata"]["finalizers"] = json!(["eve.example/never"]);
    eventually("her rights", || eve.try_apply(&workload));

    tenant.delete().wait_false("Ready", "WorkloadsRemain", "OpenBaoCluster/vault");
    eventually("her credentials to end", || {
        ensure!(session.query("SELECT").is_err(), "her session is open");
        ensure!(keys.put(&tenant.bucket, "late", "").is_err(), "her keys work");
        Ok(())
    });
    assert_refused(Session::from_url(&url), "password authentication failed");
    assert_refused(keys.get(&tenant.bucket, "late"), "InvalidAccessKeyId");
    expect_can(&eve, "get secrets", false);
    tenant.wait_false("Ready", "WorkloadsRemain", "finalizers: eve.example/never");

    let neighbour = Tenant::new(sandbox, "neighbour");
    neighbour.apply(everything()).wait_ready();
    neighbour.delete().wait_gone();

    let unblock = json!({"metadata": {"finalizers": null}});
    admin.in_namespace(&tenant.namespace).patch("openbaocluster vault", unblock).allowed();
    tenant.wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}
