//! Tenure's memory does not follow the size of what tenants write.

use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use tenure_tests::{Options, Process, block_on, private};

use super::*;

/// Decoded whole, one workload below takes more than this in the webhook, and two in the controller.
const MARGIN_MIB: u64 = 24;

#[test]
fn large_workloads_cost_neither_binary_memory() {
    let sandbox = private(Options::default());
    let (home, _) = onboarded(&sandbox.kubectl, "large");
    let inside = sandbox.kubectl.in_namespace(&home);
    inside.apply(reading("small", "small"));
    expect_allowlist(&inside, READER, &["small"]);
    let (webhook, controller) = (sandbox.webhook(), sandbox.controller());
    let before = [peak_mib(webhook), peak_mib(controller)];

    let kind = GroupVersionKind::gvk("openbao.org", "v1alpha1", "OpenBaoCluster");
    let clusters = Api::<DynamicObject>::namespaced_with(
        sandbox.client(),
        &home,
        &ApiResource::from_gvk(&kind),
    );
    let create = |workload: Value| {
        let workload = serde_json::from_value(workload).unwrap();
        block_on(clusters.create(&Default::default(), &workload)).unwrap();
    };
    // The upstream schema keeps whatever the data of a self-init request holds.
    let data = json!({"padding": vec![json!({"a": 0}); 20_000]});
    let request = json!({"name": "pad", "operation": "update", "path": "sys/pad", "data": data});
    for i in 0..8 {
        let mut workload = reading(&format!("large-{i}"), "large");
        workload["spec"]["selfInit"] = json!({"enabled": false, "requests": [request]});
        create(workload);
    }
    // This one is large in a field that an expression reads.
    let secrets = vec![json!({"name": "large"}); 1_300];
    let verification =
        json!({"enabled": true, "failurePolicy": "Block", "imagePullSecrets": secrets});
    create(cluster("long", json!({"imageVerification": verification})));
    expect_allowlist(&inside, READER, &["large", "small"]);
    let watching = peak_mib(controller);

    controller.restart().unwrap();
    inside.apply(reading("small", "again"));
    expect_allowlist(&inside, READER, &["again", "large"]);
    let after = [peak_mib(webhook), watching.max(peak_mib(controller))];
    println!("peak MiB of the webhook and the controller: {before:?} before, {after:?} after");
    assert!(
        before.iter().zip(after).all(|(before, after)| after < before + MARGIN_MIB),
        "the peaks of the webhook and the controller grew from {before:?} to {after:?} MiB"
    );
    let failed = inside.wait_condition("nt home", "SecretAccessReady", "False", "WorkloadFailed");
    assert_eq!(
        failed["message"],
        "OpenBaoCluster/long: the fields that name its Secrets hold over 2500 values"
    );
}

fn peak_mib(process: &Process) -> u64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", process.pid().unwrap())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
}
