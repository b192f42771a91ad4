//! A tenant that stalls its own purge gains nothing by it, and holds up nobody else.

use anyhow::ensure;
use serde_json::json;
use tenure_tests::{eventually, shared, unique};

use super::database_resistance::{Resistance, awaits_lock_out};
use super::tenant::{OWNER, Tenant, assert_refused, everything};
use crate::objects::{self, await_event, expect_can, owned_by, profile};
use crate::operators::cluster;

#[test]
fn a_tenant_that_stalls_its_purge_by_every_means_is_locked_out_while_a_neighbour_comes_and_goes() {
    let (sandbox, tier) = (shared(), unique("quick"));
    let (admin, tenant) = (&sandbox.kubectl, Tenant::new(sandbox, "stalling"));
    let quick = json!({"workloadOperators": ["openbao-operator"], "deletionGracePeriod": "0s"});
    admin.apply(profile(&tier, quick));
    admin.apply(objects::tenant(&tenant.slug, json!({"profile": tier, "owners": owned_by("eve")})));
    tenant.wait_ready();
    let eve = admin.as_user("eve").in_namespace(&tenant.namespace);
    let mut workload = cluster("vault", json!({}));
    workload["metadata"]["finalizers"] = json!(["eve.example/never"]);
    eventually("her rights", || eve.try_apply(&workload));
    eve.run("create rolebinding friend --clusterrole=admin --user=mallory");
    eve.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "immutable": true, "stringData": {"PGPASSWORD": "hers"},
        "metadata": {"name": "tenure-database", "annotations": {OWNER: tenant.mark()}},
    }));
    tenant.edit(everything()).wait_ready();
    let keys = tenant.s3();
    keys.put(&tenant.bucket, "a-scan%10.jpg", "").unwrap();
    eve.apply(json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
        "metadata": {"name": "tenure-isolation"}, "spec": {"podSelector": {}},
    }));
    admin
        .patch(["tenantprofile", &tier], json!({"spec": {"networkIsolation": {"enabled": true}}}))
        .allowed();
    tenant.wait_false("NamespaceReady", "NameTaken", "tenure-isolation");
    let postgres = sandbox.providers().postgres().admin().unwrap();
    let resistance = Resistance::begin(&tenant, &postgres);

    tenant.delete().wait_false("Ready", "WorkloadsRemain", "OpenBaoCluster/vault");
    awaits_lock_out(&postgres, &tenant.database);
    resistance.assert_defeated();
    eventually("her keys to end", || {
        ensure!(keys.put(&tenant.bucket, "late", "").is_err(), "they work");
        Ok(())
    });
    assert_refused(keys.get(&tenant.bucket, "late"), "InvalidAccessKeyId");
    expect_can(&eve, "get secrets", false);
    tenant.wait_false("Ready", "WorkloadsRemain", "finalizers: eve.example/never");
    // Tenure may delete no binding but its own, so it names this one to whoever may.
    assert!(await_event(admin, &tenant.slug, "BindingsRemain").contains("admin to User mallory"));

    let neighbour = Tenant::new(sandbox, "neighbour");
    neighbour.apply(everything()).wait_ready();
    neighbour.delete().wait_gone();

    let unblock = json!({"metadata": {"finalizers": null}});
    admin.in_namespace(&tenant.namespace).patch("openbaocluster vault", unblock).allowed();
    tenant.wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}
