//! The two ways in which a cluster fills in a profile's node selector.

use serde_json::{Value, json};
use tenure_tests::{Options, eventually, private};

use crate::objects::{pod, profile, ready_tenant};

fn assert_filled_in(flags: &[&str], values: Value) {
    let apiserver_flags = flags.iter().map(|flag| flag.to_string()).collect();
    let sandbox = private(Options { apiserver_flags, values, ..Options::default() });
    let required = json!({"pool": "shared", "example.com/zone": "a"});
    sandbox.kubectl.apply(profile("pooled", json!({"rules": {"requiredNodeSelector": required}})));
    let slug = ready_tenant(&sandbox.kubectl, "pooled", json!({"profile": "pooled"}));
    let inside = sandbox.kubectl.in_namespace(&format!("tenant-{slug}"));
    let create = |object: &Value| {
        inside.feed("create --dry-run=server -o jsonpath={.spec.nodeSelector}", object)
    };
    let selecting = |selector: Value| {
        let mut pod = pod("app");
        pod["spec"]["nodeSelector"] = selector;
        pod
    };
    let selected = |pod: &Value| anyhow::Ok(serde_json::from_str::<Value>(&create(pod).result()?)?);
    assert_eq!(eventually("a pod to be admitted", || selected(&pod("app"))), required);
    let mut more = required.clone();
    more["disk"] = "ssd".into();
    assert_eq!(selected(&selecting(json!({"disk": "ssd"}))).unwrap(), more);
    let conflict = create(&selecting(json!({"pool": "gpu"})));
    assert!(!conflict.success && conflict.stderr.contains("elector"), "{conflict:?}");

    let workload = |kind| {
        let labels = json!({"app": "app"});
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "app"}, "spec": {
            "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod("app")["spec"]},
        }})
    };
    create(&workload("Deployment")).allowed();
    create(&workload("DaemonSet")).denied("nodeSelector[pool] is not set");
}

#[test]
fn a_mutating_admission_policy_fills_it_in_where_the_cluster_has_those() {
    let flags = [
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ];
    assert_filled_in(&flags, json!({}));
}

#[test]
fn the_plugin_fills_it_in_where_the_chart_is_told_of_it() {
    assert_filled_in(
        &["--enable-admission-plugins=PodNodeSelector"],
        json!({"fillNodeSelector": "PodNodeSelector"}),
    );
}
