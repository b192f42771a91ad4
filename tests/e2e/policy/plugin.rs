//! Fleet policy in `plan` and `describe`.

use serde_json::json;
use tenure_tests::plugin::Plugin;
use tenure_tests::shared;

use super::cases::{IMAGE, image, workload};
use super::{Fleet, config_map, egress_policy, ensure_registry_login, object};
use crate::objects::{list, profile, tenant};

#[test]
fn plan_lists_what_a_profile_would_refuse_and_write_and_describe_shows_it() {
    let (sandbox, plugin) = (shared(), Plugin::of(shared()));
    ensure_registry_login(&sandbox.kubectl);
    let fleet = Fleet::ready(&sandbox.kubectl, "foreseen", json!({}), json!({}));
    let Fleet { admin, slug, .. } = &fleet;
    let deployment = workload("Deployment", image("old.example/app"));
    fleet.owner.apply(list([deployment, workload("CronJob", json!({}))]));
    // As its ReplicaSet would make it, with a sidecar injected, on the scheduler's node.
    let containers = json!([{"name": "app", "image": "old.example/app"}, {"name": "mesh", "image": "mesh.example/proxy"}]);
    let mut pod = workload("Pod", json!({"containers": containers, "nodeName": "node-1"}));
    let uid = admin.get("deployment app")["metadata"]["uid"].take();
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "app", "uid": uid}]);
    admin.apply(pod);

    let policy = |port, objects: &[serde_json::Value]| {
        let objects = [&[egress_policy(port)], objects].concat();
        profile(
            slug,
            json!({
                "podSecurity": "privileged", "deletionGracePeriod": "0s",
                "rules": {"registries": {"allow": [IMAGE.split('/').next()]}, "tolerations": {}, "hostnames": {}},
                "objects": objects,
                "sharedSecrets": ["registry-login"],
            }),
        )
    };
    let settings = [config_map("settings", json!({}))];
    let planned = plugin.feed("plan", policy(53, &settings));
    planned
        .exits(1)
        .says(r#"the rules would refuse Deployment app: spec.template.spec.containers[app].image: "old.example/app""#)
        .says(r#"the rules would refuse Pod app: spec.containers[mesh].image"#)
        .omits("Pod app: spec.containers[app]")
        .omits("CronJob")
        .omits("nodeName")
        .omits("unknown:")
        .says("annotations[tenure.dev/rule-registries]: + registry.example/")
        .says("+ create NetworkPolicy egress")
        .says("+ create Secret tenure-shared-registry-login (a copy of tenure-system/registry-login)")
        .says("imagePullSecrets: + tenure-shared-registry-login");
    assert!(!admin.exists("networkpolicy egress"));

    admin.feed("apply", policy(53, &settings)).allowed();
    fleet.expect_objects("Provisioned", "in place");
    plugin.feed("plan", policy(53, &settings)).exits(0);
    plugin
        .feed("plan", policy(443, &[config_map("invalid", json!({"a b": ""}))]))
        .says("~ change NetworkPolicy egress")
        .says("- remove ConfigMap settings")
        .says("the API server would refuse ConfigMap invalid")
        .omits("the rules would")
        .omits("Secret");
    // A first rollout has no namespace to try its objects in.
    let (new, typo) =
        (format!("{slug}-new"), object("v1", "ConfigMap", "typo", json!({"dtaa": {}})));
    let rollout =
        [profile(&new, json!({"objects": [typo]})), tenant(&new, json!({"profile": new}))];
    plugin.feed("plan", list(rollout)).says("the API server would refuse ConfigMap typo");
    plugin
        .run(["describe", slug])
        .says("Rules: Deny")
        .says("registries: registry.example/")
        .says("tolerations: none")
        .says("From the profile (Provisioned)")
        .says("NetworkPolicy egress")
        .says("Secret tenure-shared-registry-login");
    plugin.run(["describe", "--as", slug, "-n", &fleet.home]).says("registries: registry.example/");
}
