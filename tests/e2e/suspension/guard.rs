//! The rights that `suspension.enabled` gives the controller, tried with its real token.

use serde_json::json;
use tenure_tests::{eventually, shared};

use super::{await_suspended, create, set_suspended};
use crate::objects::{pod, ready_tenant, team, workload_of};

#[test]
fn the_controller_deletes_pods_only_when_suspended_and_edits_no_workload() {
    let (admin, stolen) = (&shared().kubectl, shared().kubectl_as("controller"));
    let (slug, (unclaimed, _)) = (ready_tenant(admin, "guarded", json!({})), team(admin, "other"));
    let home = format!("tenant-{slug}");
    let ended = json!({"status": {"phase": "Succeeded"}});
    for namespace in [&home, &unclaimed] {
        let inside = admin.in_namespace(namespace);
        create(&inside, pod("app"));
        // So that the suspension itself leaves it.
        inside.patch("pod app --subresource=status", ended.clone()).allowed();
        inside.apply(workload_of("ReplicaSet", "app", &pod("app")["spec"]));
    }
    let delete = |namespace: &str| {
        stolen.attempt(format!("delete --raw /api/v1/namespaces/{namespace}/pods/app?dryRun=All"))
    };
    let confined = "only in the namespaces of a suspended tenant";
    delete(&home).denied(confined);
    // The label alone is not enough.
    admin.run(format!("label namespace {unclaimed} tenure.dev/suspension=suspended"));
    set_suspended(admin, &slug, true);
    await_suspended(admin, &slug);
    delete(&home).allowed();
    delete(&unclaimed).denied(confined);
    for request in
        ["create pods", "patch replicasets", "create pods --subresource=exec", "get pods"]
    {
        assert!(!stolen.in_namespace(&home).can(request), "it may {request}");
    }

    // No tenant has this claim, so nothing takes the label off again.
    let client = shared().client();
    let patch = |patch: serde_json::Value| {
        let path =
            format!("/apis/apps/v1/namespaces/{unclaimed}/replicasets/app/status?dryRun=All");
        let request = http::Request::patch(path)
            .header("Content-Type", "application/merge-patch+json")
            .header("Impersonate-User", shared().account("controller"));
        let request = request.body(patch.to_string().into_bytes()).unwrap();
        tenure_tests::block_on(client.request_text(request)).map(drop).map_err(anyhow::Error::from)
    };
    let woken = json!({"metadata": {"annotations": {"tenure.dev/resumed-at": "now"}}});
    let refusal = "sets only the annotation tenure.dev/resumed-at";
    crate::providers::tenant::assert_refused(patch(woken.clone()), refusal);
    let resuming = json!({"metadata": {"labels": {"tenure.dev/suspension": "resuming"},
        "annotations": {"tenure.dev/owner": "v1/elsewhere/PlatformTenant//gone/gone"}}});
    admin.patch(["namespace", &unclaimed], resuming).allowed();
    eventually("the annotation to be allowed", || patch(woken.clone()));
    for other in [
        json!({"metadata": {"annotations": {"other": "x"}}}),
        json!({"metadata": {"labels": {"other": "x"}}}),
        json!({"metadata": {"finalizers": ["example.com/x"]}}),
        json!({"status": {"replicas": 5}}),
    ] {
        crate::providers::tenant::assert_refused(patch(other), refusal);
    }
    admin.run(["delete", "namespace", &unclaimed, "--wait=false"]);
}
