//! What a tenant's keys may do: work with objects, and nothing to the bucket or its mark.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

const ON_BUCKETS: [&str; 5] = [
    "s3:ListBucket",
    "s3:ListBucketVersions",
    "s3:ListBucketMultipartUploads",
    "s3:GetBucketLocation",
    // SeaweedFS checks DeleteObjects against the bucket.
    "s3:DeleteObject",
];

const ON_OBJECTS: [&str; 8] = [
    "s3:GetObject",
    "s3:GetObjectVersion",
    "s3:PutObject",
    "s3:DeleteObject",
    "s3:DeleteObjectVersion",
    // Of objects and of versions, in as few characters as can be.
    "s3:*Object*Tagging",
    // SeaweedFS has names of its own for the steps of an upload, which other stores refuse.
    "s3:*MultipartUpload",
    "s3:*UploadPart*",
];

/// Buckets are named one by one: a pattern would cover somebody else's, and those that left the spec.
pub fn for_buckets(partition: &str, buckets: &[String]) -> Value {
    let arns = |suffix| {
        let mut arns: Vec<_> =
            buckets.iter().map(|b| format!("arn:{partition}:s3:::{b}{suffix}")).collect();
        arns.sort();
        arns
    };
    json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": ON_BUCKETS, "Resource": arns("")},
        {"Effect": "Allow", "Action": ON_OBJECTS, "Resource": arns("/*")},
    ]})
}

/// The policy of an RGW bucket, which lets in its owner, any `user`, and nobody else.
///
/// In RGW an object belongs to its writer, who could read and share it unless that is denied.
pub fn for_rgw_bucket(bucket: &str, owner: &str, user: Option<&str>) -> Value {
    let [whole, objects] = ["", "/*"].map(|suffix| format!("arn:aws:s3:::{bucket}{suffix}"));
    let named = |uids: &[&str]| json!({"AWS": Value::from_iter(uids.iter().map(|uid| format!("arn:aws:iam:::user/{uid}")))});
    let (both, admitted) = ([&whole, &objects], Vec::from_iter([owner].into_iter().chain(user)));
    let mut statements = vec![
        json!({"Effect": "Allow", "Principal": named(&[owner]), "Action": "s3:*", "Resource": both}),
        json!({"Effect": "Deny", "NotPrincipal": named(&admitted), "Action": "s3:*", "Resource": both}),
    ];
    if let Some(user) = user.map(|uid| named(&[uid])) {
        let acls = ["s3:PutObjectAcl", "s3:PutObjectVersionAcl"];
        statements.extend([
            json!({"Effect": "Allow", "Principal": user, "Action": ON_BUCKETS, "Resource": whole}),
            json!({"Effect": "Allow", "Principal": user, "Action": ON_OBJECTS, "Resource": objects}),
            json!({"Effect": "Deny", "Principal": user, "Action": acls, "Resource": objects}),
        ]);
    }
    json!({"Version": "2012-10-17", "Statement": statements})
}

/// MinIO lets a session manage its own account unless that is denied outright.
pub fn deny_minio_admin(policy: &mut Value) {
    if let Some(statements) = policy["Statement"].as_array_mut() {
        statements.push(json!({"Effect": "Deny", "Action": ["admin:*"]}));
    }
}

/// Whether a document as IAM returns it says the same as `wanted`.
pub fn is_stored_as(wanted: &Value, stored: &str) -> bool {
    let stored = serde_json::from_slice(&percent_decode_str(stored).collect::<Vec<_>>());
    stored.is_ok_and(|stored| canonical(stored) == canonical(wanted.clone()))
}

/// A list of one is the same as its item, order does not count, and an empty field is absent.
fn canonical(value: Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items.into_iter().map(canonical).collect();
            items.sort_by_key(Value::to_string);
            if items.len() == 1 { items.remove(0) } else { items.into() }
        }
        Value::Object(mut fields) => {
            fields.retain(|_, value| !value.is_null() && value != "");
            fields.sort_keys();
            fields.into_iter().map(|(key, value)| (key, canonical(value))).collect()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::*;

    #[test]
    fn a_respelled_policy_is_the_same_and_a_wider_one_is_not() {
        let wanted = for_buckets("aws", &["acme--a".into()]);
        let mut stored = wanted.clone();
        stored["Statement"][0]["Resource"] = "arn:aws:s3:::acme--a".into();
        stored["Statement"][0]["Sid"] = "".into();
        stored["Statement"].as_array_mut().unwrap().reverse();
        let encoded = utf8_percent_encode(&stored.to_string(), NON_ALPHANUMERIC).to_string();
        assert!(is_stored_as(&wanted, &encoded));
        assert!(!is_stored_as(&wanted, &stored.to_string().replace("acme--a/*", "*")));
        assert!(!is_stored_as(&wanted, "not JSON"));
    }

    #[test]
    fn the_documented_number_of_buckets_fits_in_a_session_policy() {
        let length = |count, name_length| {
            let mut document = for_buckets("aws", &vec!["b".repeat(name_length); count]);
            deny_minio_admin(&mut document);
            document.to_string().len()
        };
        assert!(length(10, 63) <= 2048 && length(21, 20) <= 2048 && length(11, 63) > 2048);
    }
}
