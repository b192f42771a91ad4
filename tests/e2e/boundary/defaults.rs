//! What the webhook writes when a field is left out, and what it says of a profile.

use serde_json::{Value, json};
use tenure_tests::{shared, unique};

use crate::objects::*;

#[test]
fn a_default_level_follows_the_profile_and_a_stated_one_stays() {
    let admin = &shared().kubectl;
    for apply in ["apply", "apply --server-side"] {
        let (name, lax, strict) = (unique("follows"), unique("lax"), unique("strict"));
        let level = |level| json!({"podSecurity": level});
        admin
            .apply(list([profile(&lax, level("baseline")), profile(&strict, level("restricted"))]));
        let object = format!("pt {name}");
        let expect = |level: &str| {
            admin.wait_until(&format!("namespace tenant-{name}"), level, |it| {
                it["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == level
            });
            admin.wait_until(&object, level, |it| it["status"]["podSecurity"] == level)["spec"]["podSecurity"].take()
        };
        let write = |spec: Value| admin.feed(apply, tenant(&name, spec));
        let set = |to| {
            admin.patch(["tenantprofile", &strict], json!({"spec": level(to)})).allowed().clone()
        };

        write(json!({"profile": lax})).allowed();
        assert_eq!(expect("baseline"), "baseline");
        assert_eq!(write(json!({"profile": strict})).allowed().stderr, "");
        assert_eq!(expect("restricted"), "restricted");
        let _ = set("baseline");
        expect("baseline");

        // Stated, though it is the very level that the webhook wrote.
        let _ = set("restricted");
        expect("restricted");
        write(json!({"profile": strict, "podSecurity": "restricted"})).allowed();
        assert!(
            admin.get(&object)["metadata"]["annotations"]["tenure.dev/default-pod-security"]
                .is_null()
        );
        write(json!({"profile": lax, "podSecurity": "restricted"})).allowed();
        assert_eq!(admin.wait_ready(&object)["status"]["podSecurity"], "restricted");

        write(json!({}))
            .warned(&format!("spec.profile is left out, and stays {lax:?}; to get the default, write profile: default"))
            .warned("spec.podSecurity is left out, and stays \"restricted\"");
        admin.run(format!("annotate {object} tenure.dev/default-pod-security=restricted"));
        expect("baseline");
    }
}

#[test]
fn a_profile_hears_what_a_tenant_hears() {
    let admin = &shared().kubectl;
    let both = |spec: Value| {
        let [of_profile, of_tenant] = [profile, tenant]
            .map(|kind| admin.feed("create --dry-run=server", kind("heard", spec.clone())));
        let sentence =
            |said: &str| said.split_once("spec.").map(|(_, rest)| rest.trim().to_owned());
        assert_eq!(sentence(&of_profile.stderr), sentence(&of_tenant.stderr));
        of_profile
    };
    let storage = |amount| json!({"quota": {"hard": {"requests.storage": amount}}});
    let ratio = |most| {
        json!({"limitRange": {"limits": [{"type": "Container", "min": {"cpu": "250m"}, "max": {"cpu": 1},
            "default": {"cpu": 1}, "maxLimitRequestRatio": {"cpu": most}}]}})
    };
    both(storage("8GB"))
        .denied(r#""8GB" is not a quantity; write zero or more, like 4, 500m or 8Gi"#);
    both(storage("512m")).warned("512m is less than a byte");
    both(ratio(10)).denied("is above max 1 divided by min 250m");
    both(json!({"quota": {"hard": {"count/deployments": 5}}}))
        .warned("write count/deployments.apps");
    assert_eq!(both(ratio(4)).allowed().stderr, "");
    let grace = |period| {
        admin.feed(
            "create --dry-run=server",
            profile("heard", json!({"deletionGracePeriod": period})),
        )
    };
    grace("7d").denied("is not a duration; write hours, minutes and seconds, like 168h");
    grace("168h").allowed();
}
