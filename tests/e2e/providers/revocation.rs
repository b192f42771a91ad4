//! Taking access away never waits: not for a profile, a boundary, or another bucket.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::providers::{S3, Session, s3::call};
use tenure_tests::{eventually, shared};

use super::tenant::{Tenant, everything, everything_and};
use crate::objects::{self, expect_can, list, profile};

/// A Ready tenant with data, and a profile of the same name that no other uses.
fn with_own_profile(prefix: &str, mut spec: Value) -> Tenant<'static> {
    let (admin, tenant) = (&shared().kubectl, Tenant::new(shared(), prefix));
    spec["profile"] = tenant.slug.as_str().into();
    let objects = list([
        profile(&tenant.slug, json!({"deletionGracePeriod": "1h"})),
        objects::tenant(&tenant.slug, spec),
    ]);
    eventually("the webhook to know the profile", || admin.try_apply(&objects));
    tenant.wait_ready();
    tenant.write_data();
    tenant
}

fn delete_profile(tenant: &Tenant) {
    shared().kubectl.run(format!("delete tenantprofile {}", tenant.slug));
    tenant.wait_false("NamespaceReady", "ProfileNotFound", &tenant.slug);
}

#[track_caller]
fn awaits_refusal<T>(what: &str, reason: &str, attempt: impl Fn() -> anyhow::Result<T>) {
    eventually(&format!("{what} to be refused"), || match attempt() {
        Ok(_) => anyhow::bail!("it still works"),
        Err(error) if format!("{error:#}").contains(reason) => Ok(()),
        Err(error) => Err(error),
    });
}

#[track_caller]
fn awaits_new_keys(tenant: &Tenant, old: &S3) {
    awaits_refusal("the old key", "InvalidAccessKeyId", || old.get(&tenant.bucket, "kept"));
    eventually("the new key to work", || tenant.s3().get(&tenant.bucket, "kept"));
}

#[track_caller]
fn rotates(tenant: &Tenant, revision: i64) {
    let (old_keys, old_url) = (tenant.s3(), tenant.database_url());
    tenant.edit(json!({"credentialsRevision": revision}));
    awaits_new_keys(tenant, &old_keys);
    awaits_refusal("the old password", "password authentication", || Session::from_url(&old_url));
    eventually("the new password to work", || Session::from_url(&tenant.database_url()));
}

#[test]
fn without_its_profile_a_tenant_still_loses_an_owner_and_its_old_credentials() {
    let user = |name| json!({"kind": "User", "name": name});
    let owners = json!({"owners": [user("stays"), user("leaves")]});
    let tenant = with_own_profile("bereft", everything_and(owners));
    let [stays, leaves, joins] = ["stays", "leaves", "joins"]
        .map(|name| shared().kubectl.as_user(name).in_namespace(&tenant.namespace));
    expect_can(&leaves, "get secrets", true);
    delete_profile(&tenant);

    let buckets = json!({"buckets": [{"name": "data"}, {"name": "more"}]});
    tenant.edit(json!({"owners": [user("stays"), user("joins")], "storage": buckets}));
    expect_can(&leaves, "get secrets", false);
    rotates(&tenant, 1);

    // What it had goes on working, and it gets nothing new.
    tenant.assert_has_data();
    assert!(stays.can("get secrets") && !joins.can("get secrets"));
    tenant.wait_false("StorageReady", "WaitingForNamespace", "");
    let buckets = shared().providers().store().admin().buckets().unwrap();
    assert!(!buckets.contains(&format!("{}--more", tenant.slug)), "{buckets:?}");

    shared().kubectl.apply(profile(&tenant.slug, json!({})));
    tenant.wait_ready();
    expect_can(&joins, "get secrets", true);
    tenant.s3().put(&format!("{}--more", tenant.slug), "new", "").unwrap();
}

#[test]
fn an_owner_who_blocks_the_boundary_does_not_keep_the_old_password() {
    let (admin, owners) = (&shared().kubectl, json!([{"kind": "User", "name": "mallory"}]));
    let tenant = with_own_profile("blocked", everything_and(json!({"owners": owners})));
    let owner = admin.as_user("mallory").in_namespace(&tenant.namespace);
    expect_can(&owner, "create networkpolicies", true);
    let policy = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
        "metadata": {"name": "tenure-isolation"}, "spec": {"podSelector": {}}});
    owner.feed("create", policy).allowed();
    admin.apply(profile(&tenant.slug, json!({"networkIsolation": {"enabled": true}})));
    tenant.wait_false("NamespaceReady", "NameTaken", "NetworkPolicy tenure-isolation");

    rotates(&tenant, 1);
    let url = tenant.database_url();
    tenant.edit(json!({"database": {"enabled": false}}));
    awaits_refusal("the login", "password authentication", || Session::from_url(&url));
    eventually("the Secret to go", || {
        ensure!(!tenant.has_secret("tenure-database"));
        Ok(())
    });
    assert_eq!(tenant.s3().get(&tenant.bucket, "kept").unwrap(), tenant.slug);
}

#[test]
fn a_deleted_tenant_is_served_through_its_grace_period_though_its_profile_is_gone() {
    let tenant = with_own_profile("pruned", everything());
    tenant.delete().wait_false("Ready", "GracePeriod", "nothing is destroyed before");
    delete_profile(&tenant);

    rotates(&tenant, 1);
    tenant.assert_has_data();
    assert_eq!(tenant.get()["status"]["deletion"], "Waiting");
    tenant.edit(json!({"deletionPolicy": "Retain"})).wait_gone();
}

#[test]
fn a_bucket_that_denies_tenure_does_not_hold_up_the_keys_of_the_others() {
    let (admin, tenant) = (shared().providers().store().admin(), Tenant::new(shared(), "shut"));
    let shut = format!("{}--closed", tenant.slug);
    tenant.apply(json!({"storage": {"buckets": [{"name": "closed"}, {"name": "data"}]}}));
    tenant.wait_ready();
    let old_keys = tenant.s3();
    old_keys.put(&tenant.bucket, "kept", "").unwrap();
    let deny = json!({"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Principal": "*",
        "Action": ["s3:GetBucketTagging"], "Resource": [format!("arn:aws:s3:::{shut}")]}]});
    call(admin.s3.put_bucket_policy().bucket(&shut).policy(deny.to_string()).send()).unwrap();
    awaits_refusal("reading its tags", "AccessDenied", || admin.tags(&shut));

    tenant.edit(json!({"credentialsRevision": 1}));
    awaits_new_keys(&tenant, &old_keys);
    tenant.wait_false("StorageReady", "ProviderAccessDenied", &shut);
    // Unknown is not absent, so the tenant does not lose that bucket either.
    tenant.s3().put(&shut, "still", "").unwrap();

    call(admin.s3.delete_bucket_policy().bucket(&shut).send()).unwrap();
    tenant.wait_ready();
}

#[test]
fn a_purge_that_is_stuck_on_the_database_does_not_keep_the_old_keys_working() {
    let tenant = Tenant::new(shared(), "stuck");
    tenant.apply(everything()).wait_ready();
    tenant.write_data();
    let (providers, keys) = (shared().providers(), tenant.s3());
    let visitor = Session::open(&providers.postgres().admin_config(&tenant.database)).unwrap();
    keys.get(&tenant.bucket, "kept").unwrap();
    tenant.delete().wait_false("DatabaseReady", "DeletionBlocked", "in use by postgres");

    awaits_refusal("the old key", "InvalidAccessKeyId", || keys.get(&tenant.bucket, "kept"));
    tenant.wait_false("StorageReady", "Purging", "its turn has not come");
    assert_eq!(providers.store().admin().get(&tenant.bucket, "kept").unwrap(), tenant.slug);

    drop(visitor);
    tenant.wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}
