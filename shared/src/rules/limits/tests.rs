use serde_json::{Value, json};

use crate::{
    fixtures::{platform_tenant, profile, with_providers},
    rules::{Facts, Findings, check, check_create, check_profile, check_update},
    violation::Reason::{self, *},
};

fn reasons(found: &Findings) -> Vec<Reason> {
    found.violations.iter().map(|violation| violation.reason).collect()
}

fn judge(credentials: &str, spec: Value, profile_spec: Value) -> Findings {
    let profile = profile(profile_spec);
    let facts = Facts { profile: Some(&profile), ..Facts::default() };
    check(&with_providers(credentials), &platform_tenant("acme", spec), facts)
}

fn bounded() -> Value {
    json!({
        "storage": {"maxBuckets": 2, "maxSize": "1Gi", "maxSizeCeiling": "2Gi"},
        "database": {"connectionLimit": 5, "connectionLimitCeiling": 10},
    })
}

fn buckets(names: &str) -> Value {
    json!({"storage": {"buckets": Vec::from_iter(names.split(' ').map(|it| json!({"name": it})))}})
}

fn size(amount: impl Into<Value>) -> Value {
    json!({"storage": {"buckets": [{"name": "a"}], "maxSize": amount.into()}})
}

fn connections(limit: i32) -> Value {
    json!({"database": {"enabled": true, "connectionLimit": limit}})
}

fn extension(name: &str) -> Value {
    json!({"database": {"enabled": true, "extensions": [name]}})
}

#[test]
fn each_denial_stands_beside_its_nearest_allowed_case_and_only_a_bad_size_blocks() {
    for (reason, refused, allowed) in [
        (LimitAboveCeiling, size("2049Mi"), size("2048Mi")),
        (LimitAboveCeiling, connections(11), connections(10)),
        (LimitAboveCeiling, connections(-1), connections(1)),
        (TooManyBuckets, buckets("a b c"), buckets("a b")),
        (ExtensionNotAllowed, extension("plpython3u"), extension("vector")),
        (InvalidQuantity, size("500m"), size("500M")),
        (InvalidQuantity, size("8192000m"), size(8192)),
        (InvalidQuantity, size(0.5), size("0.5Gi")),
        (InvalidQuantity, size("1GB"), size("1.1Gi")),
        (InvalidQuantity, size(-1), size("4Ki")),
    ] {
        let found = judge("rgw", refused.clone(), bounded());
        assert_eq!(reasons(&found), [reason], "{refused}");
        assert_eq!(found.blocking().count(), usize::from(reason == InvalidQuantity), "{refused}");
        assert_eq!(judge("rgw", allowed.clone(), bounded()), Findings::default(), "{allowed}");
    }
    for (huge, is_refused) in [("7Ei", false), ("9223372036854775807", true), ("1e99", true)] {
        let found = judge("rgw", size(huge), json!({}));
        assert_eq!(reasons(&found), Vec::from_iter(is_refused.then_some(InvalidQuantity)));
    }
}

#[test]
fn a_store_without_quotas_refuses_a_tenants_size_and_warns_of_a_profiles() {
    for credentials in ["iam", "sts", "none"] {
        assert_eq!(reasons(&judge(credentials, size("1Gi"), json!({}))), [SizeNotEnforced]);
        let found = judge(credentials, buckets("a"), bounded());
        assert!(found.violations.is_empty() && found.warnings[0].contains("no size limit"));
        let found = check_profile(Some(&with_providers(credentials)), &profile(bounded()).unwrap());
        assert_eq!((found.violations.len(), found.warnings.len()), (0, 2));
    }
}

#[test]
fn a_limit_that_does_nothing_or_allows_nothing_draws_a_warning() {
    for (spec, says) in [
        (json!({"storage": {"maxSize": "1Gi"}}), "has no buckets"),
        (size(0), "allows no data"),
        (size(500), "add a unit"),
        (json!({"database": {"extensions": ["vector"]}}), "gets no database"),
    ] {
        let found = judge("rgw", spec, json!({}));
        assert!(found.violations.is_empty() && found.warnings.concat().contains(says), "{found:?}");
    }
}

#[test]
fn an_update_is_judged_on_what_it_changes() {
    let (config, profile) = (with_providers("rgw"), profile(bounded()));
    let facts = Facts { profile: Some(&profile), ..Facts::default() };
    let off = json!({"database": {"connectionLimit": 50, "extensions": ["gone"]}});
    let on = json!({"database": {"enabled": true, "connectionLimit": 50, "extensions": ["gone"]}});
    for (old, new, expected) in [
        (size("5Gi"), size("5Gi"), None),
        (size("5Gi"), size("6Gi"), Some(LimitAboveCeiling)),
        (off, on, None),
        (buckets("a b c d"), buckets("d c b a"), None),
        (buckets("a b c d"), buckets("a b c"), None),
        (buckets("a b c"), buckets("a b d"), Some(TooManyBuckets)),
        (buckets("a b"), buckets("a b c"), Some(TooManyBuckets)),
    ] {
        let [was, is] = [old, new.clone()].map(|spec| platform_tenant("acme", spec));
        let found = check_update(&config, (&was, facts), (&is, facts));
        assert_eq!(reasons(&found), Vec::from_iter(expected), "{new}");
    }
}

#[test]
fn a_lowered_limit_does_not_refuse_a_restore() {
    let (config, profile) = (with_providers("rgw"), profile(bounded()));
    let facts = Facts { profile: Some(&profile), ..Facts::default() };
    let mut tenant = platform_tenant("acme", buckets("a b c"));
    assert_eq!(reasons(&check_create(&config, &tenant, facts)), [TooManyBuckets]);
    let record = json!({"buckets": ["acme--a", "acme--b", "acme--c"]}).to_string();
    tenant.annotations.insert("tenure.dev/provisioned-storage".into(), record);
    let found = check_create(&config, &tenant, facts);
    assert!(found.violations.is_empty() && found.warnings[0].contains("TooManyBuckets"));
}

#[test]
fn a_profiles_defaults_are_within_its_ceilings_and_its_sizes_are_sizes() {
    let sizes = |default| json!({"storage": {"maxSize": default, "maxSizeCeiling": "1Ti"}});
    let pool = |most| json!({"database": {"connectionLimit": most, "connectionLimitCeiling": 9}});
    let judged = |spec| reasons(&check_profile(None, &profile(spec).unwrap()));
    for (reason, refused, allowed) in [
        (LimitAboveCeiling, sizes("1025Gi"), sizes("1024Gi")),
        (InvalidQuantity, sizes("500m"), sizes("500M")),
        (LimitAboveCeiling, pool(10), pool(9)),
        (LimitAboveCeiling, pool(-1), json!({"database": {"connectionLimit": -1}})),
    ] {
        assert_eq!((judged(refused), judged(allowed)), (vec![reason], vec![]));
    }
    // One that was stored while the webhook was down.
    assert_eq!(reasons(&judge("rgw", buckets("a"), sizes("500m"))), [InvalidProfile]);
}

#[test]
fn a_limit_that_leaves_no_room_for_what_is_stored_draws_a_warning() {
    let warnings = |spec| {
        let (mut tenant, profile) = (platform_tenant("acme", spec), profile(bounded()));
        tenant.status.usage = serde_json::from_value(json!({"storageBytes": 1 << 30})).unwrap();
        let facts = Facts { profile: Some(&profile), ..Facts::default() };
        check(&with_providers("rgw"), &tenant, facts).warnings.concat()
    };
    assert!(warnings(size("8Mi")).contains("held 1Gi when last measured, and their limit is 8Mi"));
    assert!(warnings(buckets("a")).contains("their limit is 1Gi"));
    assert_eq!(warnings(size("1025Mi")), "");
}
