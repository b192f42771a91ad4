//! What a tenant's record names: it is purged, kept or reported, and never forgotten.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::providers::s3::call;
use tenure_tests::{eventually, shared};

use super::tenant::{OWNER, Tenant, assert_refused};
use crate::objects::{self, buckets};

const RECORD: &str = "tenure.dev/provisioned-storage";

/// A manifest that carries a storage record, as one from a backup or from `restore` does.
fn recorded(tenant: &Tenant, mut spec: Value, record: &Value) -> Value {
    spec["profile"] = "no-grace".into();
    let mut manifest = objects::tenant(&tenant.slug, spec);
    manifest["metadata"]["annotations"] = json!({RECORD: record.to_string()});
    manifest
}

#[test]
fn a_bucket_that_lost_its_mark_holds_up_deletion_and_retention_with_the_keys_withdrawn() {
    let (kubectl, admin) = (&shared().kubectl, shared().providers().store().admin());
    for policy in ["Delete", "Retain"] {
        let tenant = Tenant::new(shared(), "untagged");
        let mut spec = buckets(&["data", "other"]);
        spec["deletionPolicy"] = policy.into();
        tenant.apply(spec).wait_ready();
        let (keys, other) = (tenant.s3(), format!("{}--other", tenant.slug));
        keys.put(&tenant.bucket, "kept", "text").unwrap();
        admin.set_tag(&tenant.bucket, "team", "billing").unwrap();

        tenant.delete().wait_false("StorageReady", "OwnershipLost", &tenant.bucket);
        assert_refused(keys.get(&tenant.bucket, "kept"), "InvalidAccessKeyId");
        assert!(admin.buckets().unwrap().contains(&other));
        kubectl.run(format!("annotate {} tenure.dev/accept-loss=storage", tenant.object));
        tenant.wait_gone();
        assert_eq!(admin.get(&tenant.bucket, "kept").unwrap(), "text");
        assert_eq!(json!(admin.tags(&tenant.bucket).unwrap()), json!({"team": "billing"}));
        assert_eq!(admin.buckets().unwrap().contains(&other), policy == "Retain");
    }
}

#[test]
fn an_iam_user_that_was_renamed_holds_up_deletion_until_its_loss_is_accepted() {
    let (admin, tenant) = (shared().providers().store().admin(), Tenant::new(shared(), "user"));
    tenant.apply(buckets(&["data"])).wait_ready();
    let user = admin.iam_names(&tenant.slug).unwrap().remove(0);
    let rename = admin.iam.update_user().user_name(&user);
    call(rename.new_user_name(tenure_tests::unique("renamed")).send()).unwrap();
    tenant.delete().wait_false("StorageReady", "OwnershipLost", &format!("IAM user {user}"));
    shared().kubectl.run(format!("annotate {} tenure.dev/accept-loss=storage", tenant.object));
    tenant.wait_gone();
    assert!(!tenant.traces().contains(&"bucket"));
}

#[test]
fn the_record_of_a_tenant_whose_slug_ends_in_anothers_is_refused() {
    let (kubectl, admin) = (&shared().kubectl, shared().providers().store().admin());
    let copy = Tenant::new(shared(), "prod");
    let original = Tenant::named(shared(), &format!("acme-{}", copy.slug));
    let mut spec = buckets(&["data"]);
    spec["deletionPolicy"] = "Retain".into();
    let written = original.apply(spec.clone()).wait_ready()["metadata"]["annotations"].clone();
    let written = serde_json::from_str(tenure_tests::text(&written[RECORD])).unwrap();
    original.delete().wait_gone();

    spec["adopt"] = json!(["Storage"]);
    let attempt =
        |record| kubectl.feed("create --dry-run=server", recorded(&copy, spec.clone(), &record));
    attempt(written).denied("is not a record of this tenant");
    attempt(json!({"buckets": [original.bucket]})).denied("is not a record of this tenant");
    attempt(json!({"buckets": [copy.bucket]})).allowed();

    // Only the bucket's mark can tell this one from a record made under the prefix `acme-`.
    let forged = json!({"slug": copy.slug, "buckets": [original.bucket]});
    kubectl.apply(recorded(&copy, spec, &forged));
    copy.wait_false("StorageReady", "InvalidRecord", &original.bucket);
    assert_eq!(admin.tags(&original.bucket).unwrap()[OWNER], original.mark() + "/retained");
    assert!(!copy.has_secret("tenure-storage"));

    let apply_over = |bucket: &str| {
        let record = json!({"buckets": [bucket]}).to_string();
        let edit = json!({"metadata": {"annotations": {RECORD: record}}, "spec": {"adopt": null}});
        kubectl.patch(&copy.object, edit)
    };
    apply_over(&original.bucket).denied("is not a record of this tenant");
    apply_over(&copy.bucket).allowed();
}

#[test]
fn a_tenant_with_a_rebuilt_record_owns_the_retained_buckets_that_it_names_and_no_others() {
    let (kubectl, admin) = (&shared().kubectl, shared().providers().store().admin());
    let tenant = Tenant::new(shared(), "rebuilt");
    let [data, old, stray] = ["data", "old", "stray"].map(|it| format!("{}--{it}", tenant.slug));
    let mut spec = buckets(&["data", "old", "stray"]);
    spec["deletionPolicy"] = "Retain".into();
    tenant.apply(spec).wait_ready();
    tenant.delete().wait_gone();
    let marks = || [&data, &old, &stray].map(|it| admin.tags(it).unwrap()[OWNER].clone());
    let (live, retained) = (tenant.mark(), tenant.mark() + "/retained");
    let revive = |mut spec: Value, policy: &str| {
        spec["adopt"] = json!(["Namespace", "Identity", "Storage"]);
        spec["deletionPolicy"] = policy.into();
        let record = json!({"buckets": [data, old], "withdrawn": [data, old]});
        kubectl.apply(recorded(&tenant, spec, &record));
    };

    revive(buckets(&["data"]), "Retain");
    tenant.wait_ready();
    assert_eq!(marks().each_ref(), [&live, &live, &retained]);
    assert_refused(tenant.s3().put(&old, "closed", ""), "AccessDenied");
    tenant.delete().wait_gone();
    assert_eq!(marks().each_ref(), [&retained; 3]);

    revive(json!({}), "Delete");
    tenant.delete().wait_gone();
    let mut left = admin.buckets().unwrap();
    left.retain(|bucket| bucket.starts_with(&tenant.slug));
    assert_eq!(left, [stray]);
}

#[test]
fn a_record_of_what_a_forced_deletion_left_cuts_its_keys_and_purges_it() {
    let (kubectl, tenant) = (&shared().kubectl, Tenant::new(shared(), "forced"));
    let mut spec = buckets(&["data"]);
    spec["profile"] = tenant.slug.as_str().into();
    let profile = objects::profile(&tenant.slug, json!({"deletionGracePeriod": "1h"}));
    let purging = objects::profile("no-grace", json!({"deletionGracePeriod": "0s"}));
    let all = objects::list([profile, purging, objects::tenant(&tenant.slug, spec)]);
    eventually("the webhook to know the profile", || kubectl.try_apply(&all));
    tenant.wait_ready();
    let keys = tenant.s3();
    tenant.delete().wait_false("Ready", "GracePeriod", "");
    kubectl.patch(&tenant.object, json!({"metadata": {"finalizers": null}})).allowed();
    tenant.wait_gone();
    keys.put(&tenant.bucket, "kept", "").unwrap();

    let record = json!({"buckets": [tenant.bucket], "iamUser": true});
    kubectl.apply(recorded(&tenant, json!({}), &record));
    eventually("the old keys and their Secret to go", || {
        ensure!(keys.get(&tenant.bucket, "kept").is_err() && !tenant.has_secret("tenure-storage"));
        Ok(())
    });
    tenant.wait_ready();
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}
