//! What must hold on every store.

use anyhow::ensure;
use aws_sdk_s3::types::{ObjectCannedAcl, Tag, Tagging};
use serde_json::json;
use tenure_tests::ca::{self, Ca};
use tenure_tests::plugin::Plugin;
use tenure_tests::providers::S3;
use tenure_tests::providers::s3::call;
use tenure_tests::{Sandbox, block_on, eventually, text};

use super::buckets;
use crate::providers::access::assert_keys_confined;
use crate::providers::storage_keys::write_awkward_keys;
use crate::providers::tenant::{OWNER, Tenant, assert_refused};

/// `outsider` makes the bucket that is adopted, as somebody other than Tenure would have.
pub fn run(sandbox: &Sandbox, outsider: &S3) {
    let [acme, other] = ["acme", "other"].map(|prefix| Tenant::new(sandbox, prefix));
    let (admin, spare) = (sandbox.providers().store().admin(), format!("{}--spare", acme.slug));
    // A session lasts until it expires.
    let is_revocable = sandbox.release().values()["storage"]["credentials"] != "sts";
    let assert_dead = |keys: &S3| match is_revocable {
        true => assert_refused(keys.get(&acme.bucket, "kept"), "InvalidAccessKeyId"),
        false => assert_eq!(keys.get(&acme.bucket, "kept").unwrap(), "acme's"),
    };

    let both = json!({"buckets": [{"name": "data", "versioning": true}, {"name": "spare"}]});
    acme.apply(json!({"storage": both, "deletionPolicy": "Retain"}));
    other.apply(buckets(&["data"])).wait_ready();
    acme.wait_ready();
    the_secret_says_where_the_buckets_are(sandbox, &acme, &spare);
    let first = acme.s3();
    for bucket in [&acme.bucket, &spare] {
        first.put(bucket, "kept", "acme's").unwrap();
    }
    other.s3().put(&other.bucket, "kept", "other's").unwrap();
    assert_keys_confined(&acme, &other);
    a_version_can_be_tagged(&acme);
    no_acl_opens_an_object(&acme, &other);

    acme.edit(json!({"credentialsRevision": 1})).wait_ready();
    assert_dead(&first);
    assert_eq!(acme.s3().get(&acme.bucket, "kept").unwrap(), "acme's");

    acme.edit(buckets(&["data"])).wait_ready();
    let second = acme.s3();
    assert_refused(second.get(&spare, "kept"), "AccessDenied");
    acme.edit(json!({"storage": both})).wait_ready();
    assert_eq!(acme.s3().get(&spare, "kept").unwrap(), "acme's");

    acme.delete().wait_gone();
    assert_dead(&second);
    assert_eq!(admin.tags(&acme.bucket).unwrap()[OWNER], acme.mark() + "/retained");

    let found = format!("{}--found", acme.slug);
    outsider.create_bucket(&found).unwrap();
    outsider.set_tag(&found, "team", "billing").unwrap();
    outsider.put(&found, "kept", "found").unwrap();
    let mut revived = buckets(&["data", "found"]);
    revived["adopt"] = json!(["Namespace", "Identity"]);
    revived["deletionPolicy"] = "Delete".into();
    acme.apply(revived).wait_false("StorageReady", "NotOwned", "exists without this tenant's mark");
    acme.edit(json!({"adopt": ["Namespace", "Identity", "Storage"]})).wait_ready();
    let third = acme.s3();
    assert_eq!(third.get(&acme.bucket, "kept").unwrap(), "acme's");
    assert_eq!(third.get(&found, "kept").unwrap(), "found");
    assert_eq!(json!(admin.tags(&found).unwrap()), json!({OWNER: acme.mark(), "team": "billing"}));
    assert_refused(third.get(&spare, "kept"), "AccessDenied");
    assert_dead(&second);

    acme.edit(buckets(&["data", "found", "spare"])).wait_ready();
    write_awkward_keys(&acme.s3(), &spare);
    acme.delete().wait_gone();
    assert_eq!(acme.traces(), [""; 0]);
    assert_eq!(other.s3().get(&other.bucket, "kept").unwrap(), "other's");
    other.delete().wait_gone();
}

fn the_secret_says_where_the_buckets_are(sandbox: &Sandbox, tenant: &Tenant, spare: &str) {
    let (secret, endpoint) =
        (tenant.secret("tenure-storage"), sandbox.providers().store().endpoint());
    assert_eq!([&secret["AWS_ENDPOINT_URL_S3"], &secret["AWS_ENDPOINT_URL"]], [endpoint; 2]);
    assert_eq!(secret["BUCKET_NAMES"], format!("{},{spare}", tenant.bucket));
    assert_eq!([&secret["S3_BUCKET_DATA"], &secret["S3_BUCKET_SPARE"]], [&tenant.bucket, spare]);
    assert_eq!(secret["ca.crt"], Ca::sandbox().pem());
}

fn a_version_can_be_tagged(tenant: &Tenant) {
    let (client, bucket) = (tenant.s3(), &tenant.bucket);
    let version =
        call(client.s3.put_object().bucket(bucket).key("tagged").send()).unwrap().version_id;
    assert!(version.is_some());
    let tags = Tagging::builder().tag_set(Tag::builder().key("a").value("b").build().unwrap());
    let put = client.s3.put_object_tagging().bucket(bucket).key("tagged");
    call(put.set_version_id(version.clone()).tagging(tags.build().unwrap()).send()).unwrap();
    let get = client.s3.get_object_tagging().bucket(bucket).key("tagged").set_version_id(version);
    assert_eq!(call(get.send()).unwrap().tag_set[0].value, "b");
}

fn no_acl_opens_an_object(tenant: &Tenant, other: &Tenant) {
    let (client, bucket) = (tenant.s3(), &tenant.bucket);
    client.put(bucket, "open", "").unwrap();
    // A store may refuse the ACL, or ignore it.
    let _ = call(
        client.s3.put_object().bucket(bucket).key("open").acl(ObjectCannedAcl::PublicRead).send(),
    );
    assert_eq!(client.get(bucket, "open").unwrap(), "");
    assert_refused(other.s3().get(bucket, "open"), "AccessDenied");
    let url = format!("{}/{bucket}/open", tenant.secret("tenure-storage")["AWS_ENDPOINT_URL_S3"]);
    let anybody = ca::http_client(&Ca::sandbox().pem()).unwrap().build().unwrap();
    assert_eq!(block_on(async { anybody.get(url).send().await }).unwrap().status(), 403);
}

pub fn passes_the_isolation_check(sandbox: &Sandbox) {
    Plugin::of(sandbox).awaits("doctor", "ok isolation the object store isolated tenants");
    assert_checked(sandbox, "passed");
}

/// Gives the stored result, after a check that has left nothing behind.
pub fn assert_checked(sandbox: &Sandbox, result: &str) -> String {
    let metrics = sandbox.controller_metrics();
    for label in ["passed", "failed", "unknown"] {
        let value = metrics.get(&format!("tenure_store_isolation{{result=\"{label}\"}}"));
        assert_eq!(value, Some(f64::from(label == result)), "{label}");
    }
    let store = sandbox.providers().store();
    eventually("any other install's check to end too", || {
        let left = (store.buckets("tenure-check")?, store.identities("tenure-check")?);
        ensure!(left.0.is_empty() && left.1.is_empty(), "{left:?}");
        Ok(())
    });
    let stored = sandbox.kubectl.get("-n tenure-system configmap tenure-store-isolation");
    text(&stored["data"]["result.json"]).into()
}
