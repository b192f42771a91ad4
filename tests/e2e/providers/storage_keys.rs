//! No name that a tenant gives an object keeps its bucket from being purged.

use anyhow::ensure;
use aws_sdk_s3::config::http::HttpRequest;
use serde_json::json;
use tenure_tests::providers::S3;
use tenure_tests::providers::s3::call;
use tenure_tests::{eventually, shared};

use super::tenant::Tenant;

/// Writes an object and begins an upload under each awkward name that the store takes.
pub fn write_awkward_keys(client: &S3, bucket: &str) {
    let long = "long/".repeat(200) + "x";
    let everywhere = [
        "a-scan%10.jpg",
        "%zz",
        "a b+c",
        " ",
        "a-scan\u{10}.jpg",
        "\t\u{b}",
        "\u{ffff}",
        "é/ü",
        "<&>",
        "dir/",
    ];
    // The SDK refuses a key of white space alone, so each is put in the URL behind its back.
    let unpad = |request: &mut HttpRequest| {
        request.set_uri(request.uri().replacen("_?", "?", 1)).unwrap();
    };
    for key in everywhere.into_iter().chain([&*long]).map(|key| format!("{key}_")) {
        let put = client.s3.put_object().bucket(bucket).key(&key).customize();
        call(put.mutate_request(unpad).send()).unwrap_or_else(|error| panic!("{key:?}: {error}"));
        let upload = client.s3.create_multipart_upload().bucket(bucket).key(key).customize();
        let _ = call(upload.mutate_request(unpad).send());
    }
    for key in ["a//b", "/lead", "a\\b", "x/../y", "./z", "dot/.", "..", "nul\0", "cr\r\nlf"] {
        let _ = client.put(bucket, key, "");
    }
}

fn deny(admin: &S3, bucket: &str, action: &str, objects: &str) {
    let resources = [format!("arn:aws:s3:::{bucket}{objects}")];
    let policy = json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Deny", "Principal": "*", "Action": [action], "Resource": resources},
    ]});
    call(admin.s3.put_bucket_policy().bucket(bucket).policy(policy.to_string()).send()).unwrap();
}

#[test]
fn buckets_with_awkward_keys_are_purged() {
    let tenant = Tenant::new(shared(), "awkward");
    let buckets = json!([{"name": "data"}, {"name": "versioned", "versioning": true}]);
    tenant.apply(json!({"storage": {"buckets": buckets}})).wait_ready();
    write_awkward_keys(&tenant.s3(), &tenant.bucket);
    write_awkward_keys(&tenant.s3(), &format!("{}--versioned", tenant.slug));
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}

#[test]
fn a_refusal_is_not_called_a_lock_and_a_garbled_key_is_deleted_by_its_true_name() {
    let (admin, tenant) = (shared().providers().store().admin(), Tenant::new(shared(), "deny"));
    tenant.apply(json!({"storage": {"buckets": [{"name": "data"}]}})).wait_ready();
    let bucket = &tenant.bucket;
    for key in ["a-scan%10.jpg", "c\u{1} +d"] {
        tenant.s3().put(bucket, key, "").unwrap();
    }
    deny(admin, bucket, "s3:DeleteObject*", "/c*");
    let seen = tenant.delete().wait_false("StorageReady", "DeletionBlocked", "bucket's policy");
    assert!(!seen["status"].to_string().contains("legal hold"), "{seen}");

    // SeaweedFS can be set to delete only an empty bucket.
    deny(admin, bucket, "s3:DeleteBucket", "");
    eventually("the bucket to be empty", || {
        let left = call(admin.s3.list_object_versions().bucket(bucket).send())?.versions;
        ensure!(left.iter().flatten().next().is_none(), "{left:?}");
        Ok(())
    });
    call(admin.s3.delete_bucket_policy().bucket(bucket).send()).unwrap();
    tenant.wait_gone();
}
