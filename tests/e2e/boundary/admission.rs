//! What a person with kubectl hears from the schema and the webhook.

use serde_json::{Value, json};
use tenure_tests::{in_repository, shared, unique};

use crate::objects::*;

const TRY: &str = "apply --dry-run=server";

#[test]
fn a_name_is_enough() {
    let (admin, name) = (&shared().kubectl, unique("bare"));
    let bare = format!(
        "apiVersion: tenure.dev/v1alpha1\nkind: PlatformTenant\nmetadata: {{name: {name}}}"
    );
    admin.feed(TRY, &bare).allowed();
    assert!(
        !admin.exists(format!("pt {name}")) && !admin.exists(format!("namespace tenant-{name}"))
    );

    admin.apply(&bare);
    admin.run(format!("wait --for=condition=Ready pt/{name} --timeout=240s"));
    let defaults = json!({"slug": name, "namespace": format!("tenant-{name}"), "displayName": name,
        "profile": "default", "podSecurity": "restricted", "deletionPolicy": "Delete"});
    assert_eq!(admin.get(format!("pt {name}"))["spec"], defaults);
    assert!(admin.run(format!("get pt {name}")).contains(&format!("Ready   tenant-{name}")));
    assert!(admin.run("explain platformtenant.spec.slug").contains("Immutable"));

    // A replace sends neither the defaults nor the finalizer.
    admin.replace(&bare).allowed();
    let replaced = admin.get(format!("pt {name}"));
    assert_eq!(replaced["spec"], defaults);
    assert_eq!(replaced["metadata"]["finalizers"], json!(["tenure.dev/cleanup"]));
}

#[test]
fn a_slug_is_fixed_and_unique_and_protected_namespaces_are_refused() {
    let admin = &shared().kubectl;
    let name = ready_tenant(admin, "slug", json!({}));
    let object = format!("pt {name}");
    admin.patch(&object, json!({"spec": {"slug": "other"}})).denied("the slug cannot change");
    admin.patch(&object, json!({"spec": {"namespace": "other"}})).denied("namespace cannot change");
    admin.patch(&object, json!({"spec": null})).allowed();
    admin.patch(&object, json!({"spec": {"slug": "other"}})).denied("the slug cannot change");
    admin.patch(&object, json!({"spec": {"displayName": "Other"}})).allowed();

    let twin = |spec| admin.feed(TRY, tenant(&unique("twin"), spec));
    twin(json!({"slug": name}))
        .denied(&format!("is taken by PlatformTenant {name}; choose another slug"));
    twin(json!({"slug": format!("{name}-2")})).allowed();
    for protected in
        ["kube-system", "default", "tenure-system", "openshift-x", "openbao-operator-system"]
    {
        twin(json!({"namespace": protected, "adopt": ["Namespace"]}))
            .denied("is a protected namespace");
    }
    twin(json!({"namespace": unique("free"), "adopt": ["Namespace"]})).allowed();
    twin(json!({"namespace": format!("tenant-{name}"), "adopt": ["Namespace"]}))
        .denied(&format!("is held by PlatformTenant {name}"));
}

#[test]
fn three_mistakes_are_told_at_once() {
    let spec = json!({"slug": "Not--a-slug", "podSecurity": "privileged", "quota": {"hard": {"nvidia.com/gpu": 1}}});
    shared()
        .kubectl
        .feed(TRY, tenant(&unique("three"), spec))
        .denied("3 problems")
        .denied(r#"spec.slug: "Not--a-slug" is not a slug"#)
        .denied(r#"spec.podSecurity: "privileged" is looser than profile "default" allows; use restricted"#)
        .denied("use requests.nvidia.com/gpu");
}

#[test]
fn quota_and_limit_mistakes_are_refused_or_warned_of() {
    let (admin, bounded) = (&shared().kubectl, unique("bounded"));
    admin.apply(profile(&bounded, json!({"quotaCeiling": {"pods": 10}})));
    let with = |spec| admin.feed(TRY, tenant(&unique("quota"), spec));
    let quota = |hard: Value| with(json!({"profile": bounded, "quota": {"hard": hard}}));
    let limit = |limit: Value| with(json!({"limitRange": {"limits": [limit]}}));

    quota(json!({"pods": 10})).allowed();
    quota(json!({"pods": 11})).denied("ask for at most 10");
    quota(json!({"pods": -1})).denied("is negative");
    quota(json!({"requests.memory": "8GB"})).denied(r#""8GB" is not a quantity"#);
    quota(json!({"requests.memory": "8G"})).warned("refuses every pod that does not set it");
    limit(json!({"type": "Container", "max": {"nvidia.com/gpu": 8}})).denied("add a default of 0");
    limit(json!({"type": "Container", "max": {"nvidia.com/gpu": 8}, "default": {"nvidia.com/gpu": 0}})).allowed();
    limit(json!({"type": "Container", "max": {"cpu": 8}})).warned("has no default");
    with(json!({"profile": "no-such"})).denied("is not a TenantProfile");
}

#[test]
fn a_derived_name_that_is_too_long_is_refused() {
    let slug = format!("{}-{}", unique("long"), "a".repeat(28));
    let with = |slug: &str, bucket: usize| {
        let spec = json!({"slug": slug, "storage": {"buckets": [{"name": "b".repeat(bucket)}]}});
        shared().kubectl.feed(TRY, tenant(&unique("long"), spec))
    };
    with(&slug, 21).allowed();
    with(&slug, 22).denied("over 63 characters");
    with(&format!("{slug}a"), 1).denied("2 to 40 characters");
}

/// The webhook, which would answer first, must be down.
pub fn assert_a_profile_is_judged_without_the_webhook(admin: &tenure_tests::Kubectl) {
    let with = |spec| admin.feed(TRY, profile(&unique("profile"), spec));
    let limit = |limit: Value| json!({"limitRange": {"limits": [limit]}});
    let under = |quota: &str| json!({"quota": {"hard": {"memory": quota}}, "quotaCeiling": {"memory": "2Gi"}});
    let range = |default: i32| {
        limit(json!({"type": "Container", "default": {"cpu": default}, "max": {"cpu": "2"}}))
    };
    let pods = |count: &str| json!({"quota": {"hard": {"pods": count}}});
    let ratio = "maxLimitRequestRatio";
    let bound = |field: &str, key: &str, amount: &str| {
        limit(json!({"type": "Container", field: {key: amount}}))
    };
    let gpus = |request: i32| {
        let [default, request] = [2, request].map(|count| json!({"nvidia.com/gpu": count}));
        limit(json!({"type": "Container", "default": default, "defaultRequest": request}))
    };
    let selector = |values: Value| json!({"selfService": {"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In", "values": values}]}}});
    for (refused, reason, allowed) in [
        (under("2049Mi"), "above its quotaCeiling", under("2048Mi")),
        (under("2GB"), "should match", under("2G")),
        (range(3), "default is above max", range(2)),
        (pods("0.5"), "not a whole number", pods("5")),
        (bound("min", "memroy", "1"), "unknown resource", bound("min", "memory", "1")),
        (bound(ratio, "cpu", "0.5"), "below 1", bound(ratio, "cpu", "1")),
        (gpus(1), "cannot be overcommitted", gpus(2)),
        (selector(json!([])), "need values", selector(json!(["b"]))),
        (
            json!({"quotaCeiling": {"nvidia.com/gpu": 1}}),
            "would enforce nothing",
            json!({"quotaCeiling": {"requests.nvidia.com/gpu": 1}}),
        ),
        (
            json!({"ownerClusterRole": "cluster-admin"}),
            "use one of admin",
            json!({"ownerClusterRole": "edit"}),
        ),
        (
            json!({"workloadOperators": ["x"]}),
            "add it there first",
            json!({"workloadOperators": ["openbao-operator"]}),
        ),
        (
            json!({"deletionGracePeriod": "3d"}),
            "should match",
            json!({"deletionGracePeriod": "72h"}),
        ),
    ] {
        with(refused).denied(reason);
        with(allowed).allowed();
    }
    let example = in_repository("manifests/examples/production-profile.yaml");
    admin.feed(TRY, std::fs::read_to_string(example).unwrap()).allowed();
}
