//! Adopting a bucket changes only what the spec states.

use aws_sdk_s3::types::{BucketVersioningStatus, VersioningConfiguration};
use serde_json::{Value, json};
use tenure_tests::providers::s3::call;
use tenure_tests::{shared, text};

use super::storage_races::plugin;
use super::tenant::Tenant;
use crate::objects;

#[test]
fn versioning_is_left_as_found_until_the_spec_states_it_and_the_plan_says_so() {
    let (sandbox, tenant) = (shared(), Tenant::new(shared(), "versioned"));
    let admin = sandbox.providers().store().admin();
    let full = |name: &str| format!("{}--{name}", tenant.slug);
    for bucket in ["found", "off"].map(full) {
        admin.create_bucket(&bucket).unwrap();
        let on = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled);
        let request = admin.s3.put_bucket_versioning().versioning_configuration(on.build());
        call(request.bucket(bucket).send()).unwrap();
    }
    let are_versioned = || {
        ["found", "off", "own"].map(|name| {
            let found = call(admin.s3.get_bucket_versioning().bucket(full(name)).send()).unwrap();
            found.status == Some(BucketVersioningStatus::Enabled)
        })
    };
    let spec = |versioning: [Option<bool>; 3]| {
        let buckets = ["found", "off", "own"].into_iter().zip(versioning).map(|it| match it {
            (name, Some(versioning)) => json!({"name": name, "versioning": versioning}),
            (name, None) => json!({"name": name}),
        });
        json!({"profile": "no-grace", "storage": {"buckets": Value::from_iter(buckets)}})
    };
    // The buckets whose versioning the plan names, and what it would become.
    let planned = |spec: &Value| {
        let file = sandbox.dir().join(format!("{}.json", tenant.slug));
        std::fs::write(&file, objects::tenant(&tenant.slug, spec.clone()).to_string()).unwrap();
        let said = plugin(sandbox, &["plan", "-o", "json", "-f", file.to_str().unwrap()]);
        let plan: Value = serde_json::from_str(&said).expect(&said);
        let effects = tenure_tests::items(&plan["objects"][0]["effects"]).iter();
        let effects = effects.filter(|effect| effect["kind"] == "Bucket");
        Vec::from_iter(effects.map(|it| (text(&it["name"]).into(), it["changes"][0]["to"].clone())))
    };

    let mut adopting = spec([None, Some(false), Some(true)]);
    adopting["adopt"] = json!(["Storage"]);
    sandbox.kubectl.apply(objects::profile("no-grace", json!({"deletionGracePeriod": "0s"})));
    let foreseen: Vec<(String, Value)> = planned(&adopting);
    let seen = tenant.apply(adopting).wait_ready();
    assert_eq!(are_versioned(), [true, false, true]);
    let stated = [("found", Value::Null), ("off", json!(false)), ("own", json!(true))];
    assert_eq!(foreseen, stated.map(|(name, to)| (full(name), to)));
    let made = &seen["metadata"]["annotations"]["tenure.dev/nothing-adopted-storage"];
    assert_eq!(text(made), format!("bucket {}", full("own")));

    // It stays so once `adopt` is gone. A bucket that Tenure has set follows the default.
    let unstated = spec([None, None, None]);
    assert_eq!(planned(&unstated), [(full("own"), json!(false))]);
    tenant.apply(unstated).wait_ready();
    assert_eq!(are_versioned(), [true, false, false]);

    let stated = spec([Some(false), Some(false), None]);
    assert_eq!(planned(&stated), [(full("found"), json!(false))]);
    tenant.apply(stated).wait_ready();
    assert_eq!(are_versioned(), [false, false, false]);
}
