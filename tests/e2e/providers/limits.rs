//! A profile's defaults and ceilings for buckets and connections. Sizes are enforced only on Ceph.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::kubectl::condition;
use tenure_tests::plugin::Plugin;
use tenure_tests::providers::Session;
use tenure_tests::{eventually, shared};

use super::database_teardown::sql;
use super::tenant::{Tenant, assert_refused, everything_and};
use crate::objects::{self, buckets, list, profile};

const TRY: &str = "create --dry-run=server";

#[track_caller]
fn awaits_connections(tenant: &Tenant, limit: &str) {
    let query = format!("SELECT rolconnlimit FROM pg_roles WHERE rolname = '{}'", tenant.database);
    eventually(&format!("a limit of {limit}"), || {
        let seen = sql(&query);
        ensure!(seen == limit, "it is {seen}");
        Ok(())
    });
}

#[test]
fn a_size_limit_is_refused_on_a_store_that_cannot_enforce_it() {
    let (admin, plugin) = (&shared().kubectl, Plugin::of(shared()));
    let mut tenant = objects::tenant("sized", buckets(&["data"]));
    admin.feed(TRY, &tenant).allowed();
    tenant["spec"]["storage"]["maxSize"] = "1Gi".into();
    let why = "spec.storage.maxSize: \"1Gi\" cannot be enforced by this install's store; only Ceph \
               RGW with storage.credentials rgw can; remove it (SizeNotEnforced)";
    admin.feed(TRY, &tenant).denied(why);
    plugin.feed("plan", &tenant).says(why);

    let installed = admin.get("-n tenure-system configmap tenure-config");
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, tenure_tests::text(&installed["data"]["config.json"])).unwrap();
    plugin
        .feed(format!("validate --config {}", config.path().display()), &tenant)
        .exits(1)
        .says(why);
    plugin.feed("validate", &tenant).exits(0).says("whether the store can enforce a size limit");
}

#[test]
fn a_profiles_limits_reach_its_tenant_take_no_bucket_and_outlast_the_profile() {
    let (admin, tenant) = (&shared().kubectl, Tenant::new(shared(), "bounded"));
    let limits = |most: i32, default: i32, ceiling: i32| {
        let storage = json!({"maxBuckets": most, "maxSize": "1Gi"});
        let database = json!({"connectionLimit": default, "connectionLimitCeiling": ceiling});
        profile(&tenant.slug, json!({"storage": storage, "database": database}))
    };
    let mut spec = everything_and(buckets(&["data", "more"]));
    spec["profile"] = tenant.slug.as_str().into();
    let both = list([limits(2, 8, 10), objects::tenant(&tenant.slug, spec)]);
    Plugin::of(shared()).feed("plan", &both).says("connectionLimit: + 8");
    eventually("the webhook to know the profile", || admin.try_apply(&both));
    let ready = tenant.wait_ready();
    tenant.write_data();
    awaits_connections(&tenant, "8");
    assert_eq!(condition(&ready, "StorageReady")["reason"], "SizeNotEnforced");
    assert_eq!(ready["status"]["services"]["storage"]["maxSize"], Value::Null);

    let edit = |spec: Value| admin.patch(&tenant.object, json!({"spec": spec}));
    let pool = |limit: i32| json!({"database": {"connectionLimit": limit}});
    edit(buckets(&["data", "more", "third"])).denied("list at most 2");
    edit(pool(-1)).denied("ask for at most 10");
    edit(pool(10)).allowed();
    awaits_connections(&tenant, "10");

    admin.feed("apply", limits(1, 7, 6)).denied("is above its ceiling of 6");
    Plugin::of(shared()).feed("plan", limits(1, 5, 6)).says("connectionLimit: 10 -> 6");
    admin.feed("apply", limits(1, 5, 6)).warned("cannot be enforced by this install's store");
    tenant.wait_false("DatabaseReady", "LimitAboveCeiling", "The ceiling applies meanwhile");
    tenant.wait_false("StorageReady", "TooManyBuckets", "keeps the buckets that it has");
    awaits_connections(&tenant, "6");
    tenant.assert_has_data();
    tenant.s3().put(&format!("{}--more", tenant.slug), "works", "").unwrap();

    // Without the profile, the tenant's own 10 is not let through, and a rotation still happens.
    admin.run(format!("delete tenantprofile {}", tenant.slug));
    tenant.wait_false("NamespaceReady", "ProfileNotFound", &tenant.slug);
    let url = tenant.database_url();
    tenant.edit(json!({"credentialsRevision": 1})).wait_true("DatabaseReady");
    eventually("a new password", || {
        ensure!(tenant.database_url() != url);
        Ok(())
    });
    assert_refused(Session::from_url(&url), "password authentication failed");
    awaits_connections(&tenant, "6");
}

#[test]
fn an_adopted_role_keeps_its_own_limit_as_far_as_the_ceiling_allows() {
    let (admin, tenant) = (&shared().kubectl, Tenant::new(shared(), "frugal"));
    sql(&format!("CREATE ROLE {} LOGIN CONNECTION LIMIT 7", tenant.database));
    let limits = |default: i32, ceiling: i32| {
        let database = json!({"connectionLimit": default, "connectionLimitCeiling": ceiling});
        profile(&tenant.slug, json!({"database": database}))
    };
    let spec =
        json!({"profile": tenant.slug, "adopt": ["Database"], "database": {"enabled": true}});
    let both = list([limits(20, 30), objects::tenant(&tenant.slug, spec)]);
    Plugin::of(shared()).feed("plan", &both).says("profile.connectionLimitCeiling: + 30");
    eventually("the webhook to know the profile", || admin.try_apply(&both));
    tenant.wait_ready();
    awaits_connections(&tenant, "7");
    admin.feed("apply", limits(4, 5)).allowed();
    awaits_connections(&tenant, "5");
}
