//! Credentials that work, and that reach nothing of another tenant's.

use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart, Delete, ObjectIdentifier};
use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::providers::s3::call;
use tenure_tests::{eventually, shared, text};

use super::tenant::{OWNER, Tenant, assert_refused, everything, everything_and};

pub fn assert_confined(acme: &Tenant, other: &Tenant) {
    acme.write_data();
    other.write_data();
    acme.assert_has_data();
    assert_keys_confined(acme, other);

    let mut next_door = Session::config(&acme.database_url()).unwrap();
    assert_refused(Session::open(next_door.dbname(&other.database)), "permission denied");
    let unmark = format!("COMMENT ON ROLE {} IS NULL", acme.database);
    assert_refused(acme.sql().query(&unmark), "permission denied");
}

/// What holds on every store. `other` has the object `kept`.
pub fn assert_keys_confined(acme: &Tenant, other: &Tenant) {
    let (client, bucket) = (acme.s3(), &acme.bucket);
    let s3 = &client.s3;
    let upload = call(s3.create_multipart_upload().bucket(bucket).key("big").send()).unwrap();
    let id = upload.upload_id().unwrap();
    let part = s3.upload_part().bucket(bucket).key("big").upload_id(id).part_number(1);
    let tag = call(part.body(b"part".to_vec().into()).send()).unwrap().e_tag;
    call(s3.list_parts().bucket(bucket).key("big").upload_id(id).send()).unwrap();
    let part = CompletedPart::builder().part_number(1).set_e_tag(tag).build();
    let parts = CompletedMultipartUpload::builder().parts(part).build();
    let complete = s3.complete_multipart_upload().bucket(bucket).key("big").upload_id(id);
    call(complete.multipart_upload(parts).send()).unwrap();
    assert_eq!(client.get(bucket, "big").unwrap(), "part");
    let big = Delete::builder().objects(ObjectIdentifier::builder().key("big").build().unwrap());
    call(s3.delete_objects().bucket(bucket).delete(big.build().unwrap()).send()).unwrap();
    assert_refused(client.get(bucket, "big"), "NoSuchKey");

    assert_refused(client.get(&other.bucket, "kept"), "AccessDenied");
    assert_refused(client.put(&other.bucket, "planted", ""), "AccessDenied");
    assert_refused(call(s3.list_objects_v2().bucket(&other.bucket).send()), "AccessDenied");
    assert_refused(client.create_bucket(&format!("{bucket}-more")), "AccessDenied");
    // The bucket itself, and so its mark, is not the tenant's to change.
    assert_refused(call(s3.delete_bucket_tagging().bucket(bucket).send()), "AccessDenied");
    assert_refused(call(s3.delete_bucket().bucket(bucket).send()), "AccessDenied");
    let public = json!({"Version": "2012-10-17", "Statement": [{
        "Effect": "Allow", "Principal": "*", "Action": "s3:*",
        "Resource": format!("arn:aws:s3:::{bucket}"),
    }]});
    let share = s3.put_bucket_policy().bucket(bucket).policy(public.to_string());
    assert_refused(call(share.send()), "AccessDenied");
}

#[test]
fn with_its_two_secrets_a_tenant_reaches_its_own_data_and_no_other() {
    let sandbox = shared();
    let [acme, other] = ["acme", "other"].map(|prefix| Tenant::new(sandbox, prefix));
    acme.apply(everything_and(json!({"database": {"connectionLimit": 7}})));
    other.apply(everything());
    let status = acme.wait_ready()["status"].clone();
    other.wait_ready();
    assert_confined(&acme, &other);

    let providers = sandbox.providers();
    assert_eq!(providers.store().admin().tags(&acme.bucket).unwrap()[OWNER], acme.mark());
    let limit = "SELECT rolconnlimit FROM pg_roles WHERE rolname = current_user";
    assert_eq!(acme.sql().query(limit).unwrap(), ["7"]);
    assert_eq!(status["services"]["storage"]["buckets"], json!([acme.bucket]));
    assert_eq!(status["services"]["database"]["name"], acme.database);

    let (storage, database) = (acme.secret("tenure-storage"), acme.secret("tenure-database"));
    let handed_over = format!("{storage:?}{database:?}");
    for (name, value) in providers.env() {
        let is_credential = name.contains("PASSWORD") || name.contains("ACCESS_KEY");
        assert!(!(is_credential && handed_over.contains(&value)), "the tenant has {name}");
    }
    let events = sandbox.kubectl.run("get events --all-namespaces -o json");
    let shown = [acme.get().to_string(), events, sandbox.controller().log()].concat();
    for credential in [&storage["AWS_SECRET_ACCESS_KEY"], &database["PGPASSWORD"]] {
        assert!(!shown.contains(credential), "a credential is in status, an Event or the log");
    }
}

#[test]
fn a_keycloak_login_works_in_its_tenants_namespace_alone_and_carries_the_tenant_id() {
    let sandbox = shared();
    let Some(keycloak) = sandbox.providers().keycloak_or_skip() else { return };
    let realm = keycloak.realm();
    let [acme, other] = ["acme", "other"].map(|prefix| Tenant::new(sandbox, prefix));
    // A display name need not be unique, though an Organization's name must be.
    let domain = format!("{}.example", acme.slug);
    acme.apply(json!({"displayName": "Acme & \"Sons\"", "identity": {"domains": [domain]}}));
    other.apply(json!({"displayName": "Acme & \"Sons\""}));
    let id = acme.wait_ready()["status"]["tenantId"].clone();
    other.wait_ready();
    let organization = realm.organization(&acme.slug).unwrap();
    assert_eq!(organization["id"], id);
    assert_eq!(organization["description"], "Acme & \"Sons\"");
    assert_eq!(organization["domains"][0]["name"], domain);

    let [admin, member] = ["admins", "members"].map(|group| {
        let path = format!("/tenants/{}/{group}", acme.slug);
        let user = realm.add_user(&format!("{}-{group}", acme.slug), &[&path]).unwrap();
        realm.post(&format!("/organizations/{}/members", text(&id)), &json!(user.id)).unwrap();
        realm.log_in(&user).unwrap()
    });
    assert_eq!(member.claims["organization"][&acme.slug]["id"], id);
    assert_eq!(member.claims["tenantId"], json!([id]));

    let [admin, member] = [admin, member].map(|token| sandbox.kubectl.with_token(&token.text));
    let create = |namespace: &str| format!("-n {namespace} create configmap work");
    eventually("the API server to know Keycloak's keys", || admin.try_run(create(&acme.namespace)));
    for elsewhere in [&other.namespace, "default"] {
        admin.attempt(create(elsewhere)).denied("forbidden");
        member.attempt(format!("-n {elsewhere} get configmaps")).denied("forbidden");
    }
    member.attempt(format!("-n {} get configmap work", acme.namespace)).allowed();
    member.attempt(format!("-n {} delete configmap work", acme.namespace)).denied("forbidden");

    let listing = |domain: String| {
        let spec = json!({"spec": {"identity": {"domains": [domain]}}});
        sandbox.kubectl.patch(["platformtenant", &other.slug], spec)
    };
    listing(domain).denied(&format!("belongs to PlatformTenant {}", acme.slug));
    let wildcard = format!("*.{}.example", other.slug);
    listing(wildcard.clone()).allowed();
    other.wait_ready();
    assert_eq!(realm.organization(&other.slug).unwrap()["domains"][0]["name"], wildcard);
}
