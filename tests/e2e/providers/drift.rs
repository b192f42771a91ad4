//! Hand edits are repaired at resync.

use anyhow::ensure;
use aws_sdk_s3::types::{BucketVersioningStatus, VersioningConfiguration};
use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::providers::s3::call;
use tenure_tests::{eventually, items, resyncing, text};

use super::tenant::Tenant;

#[test]
fn edits_in_keycloak_are_undone_and_what_the_spec_does_not_name_is_kept() {
    let sandbox = &resyncing();
    let Some(keycloak) = sandbox.providers().keycloak_or_skip() else { return };
    let (realm, tenant) = (keycloak.realm(), Tenant::new(sandbox, "edited"));
    let domain = format!("{}.example", tenant.slug);
    tenant.apply(json!({"displayName": "Edited", "identity": {"domains": [domain]}})).wait_ready();

    let mut edited = realm.organization(&tenant.slug).unwrap();
    edited["redirectUrl"] = "https://app.example/".into();
    edited["attributes"]["plan"] = json!(["gold"]);
    let expected = edited.clone();
    (edited["enabled"], edited["description"]) = (false.into(), "By hand".into());
    edited["domains"] = json!([{"name": format!("other.{domain}")}]);
    realm.put(&format!("/organizations/{}", text(&edited["id"])), &edited).unwrap();
    let admins = format!("/tenants/{}/admins", tenant.slug);
    realm.delete(&format!("/groups/{}", text(&realm.group(&admins).unwrap()["id"]))).unwrap();
    eventually("the repair", || {
        let found = realm.organization(&tenant.slug)?;
        ensure!(found == expected && !realm.group(&admins)?.is_null(), "{found}");
        Ok(())
    });
}

#[test]
fn edits_to_versioning_policy_and_keys_are_undone() {
    let sandbox = &resyncing();
    let (admin, tenant) = (sandbox.providers().store().admin(), Tenant::new(sandbox, "edited"));
    tenant.apply(json!({"storage": {"buckets": [{"name": "data", "versioning": true}]}}));
    tenant.wait_ready();
    let (names, secret) = (admin.iam_names(&tenant.slug).unwrap(), tenant.secret("tenure-storage"));
    let (iam, user, bucket) = (&admin.iam, &names[0], &tenant.bucket);
    let attached = || {
        let listed = call(iam.list_attached_user_policies().user_name(user).send())?;
        anyhow::Ok(listed.attached_policies.unwrap_or_default())
    };
    let ours = attached().unwrap();

    let wider = json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::elsewhere/*"},
    ]});
    let create = iam.create_policy().policy_name(tenure_tests::unique("wider"));
    let wider = call(create.policy_document(wider.to_string()).send()).unwrap().policy.unwrap().arn;
    call(iam.attach_user_policy().user_name(user).set_policy_arn(wider).send()).unwrap();
    let detach = iam.detach_user_policy().user_name(user);
    call(detach.set_policy_arn(ours[0].policy_arn.clone()).send()).unwrap();
    call(iam.create_access_key().user_name(user).send()).unwrap();
    let suspended = VersioningConfiguration::builder().status(BucketVersioningStatus::Suspended);
    let suspend = admin.s3.put_bucket_versioning().versioning_configuration(suspended.build());
    call(suspend.bucket(bucket).send()).unwrap();
    eventually("the repair", || {
        let versioning = call(admin.s3.get_bucket_versioning().bucket(bucket).send())?.status;
        ensure!(versioning == Some(BucketVersioningStatus::Enabled));
        ensure!(attached()? == ours);
        ensure!(admin.access_keys(user)? == [&*secret["AWS_ACCESS_KEY_ID"]]);
        Ok(())
    });
    assert_eq!(tenant.secret("tenure-storage"), secret);

    let delete = iam.delete_access_key().access_key_id(&secret["AWS_ACCESS_KEY_ID"]);
    call(delete.user_name(user).send()).unwrap();
    eventually("a new key", || tenant.s3().put(bucket, "works", ""));
    assert_eq!(admin.iam_names(&tenant.slug).unwrap(), names);
}

#[test]
fn edits_in_sql_and_to_cloudnative_pgs_objects_are_undone_under_the_same_password() {
    let sandbox = &resyncing();
    let (kubectl, tenant) = (&sandbox.kubectl, Tenant::new(sandbox, "edited"));
    tenant.apply(json!({"database": {"enabled": true, "connectionLimit": 9}})).wait_ready();
    let (url, name) = (tenant.database_url(), &tenant.database);
    tenant.sql().query("CREATE TABLE kept ()").unwrap();
    let admin = sandbox.providers().postgres().admin().unwrap();
    let state = format!(
        "SELECT rolcanlogin, rolconnlimit, rolcreatedb, pg_has_role(rolname, 'pg_monitor', 'MEMBER'), \
                datallowconn, has_database_privilege('public', datname, 'CONNECT, TEMP') \
         FROM pg_roles, pg_database WHERE rolname = '{name}' AND datname = '{name}'"
    );
    let repaired = || {
        eventually("the repair", || {
            let found = admin.query(&state)?;
            ensure!(found == ["t|9|f|f|t|f"], "{found:?}");
            Session::from_url(&url)?.query("SELECT FROM kept")
        })
    };
    repaired();

    let edits = format!(
        "ALTER ROLE {name} NOLOGIN CREATEDB CONNECTION LIMIT 1; GRANT pg_monitor TO {name}; \
         ALTER DATABASE {name} ALLOW_CONNECTIONS false; GRANT CONNECT ON DATABASE {name} TO PUBLIC"
    );
    admin.query(&edits).unwrap();
    repaired();
    admin.query(&format!("ALTER ROLE {name} PASSWORD 'by hand'")).unwrap();
    repaired();

    kubectl.patch(tenant.cnpg("databaserole"), json!({"spec": {"createdb": true}})).allowed();
    kubectl.wait_until(&tenant.cnpg("databaserole"), "repaired", |r| r["spec"]["createdb"] != true);
    kubectl.run(format!("delete {} --wait=false", tenant.cnpg("secret,database,databaserole")));
    eventually("the objects to return", || {
        let objects = kubectl.try_get(tenant.cnpg("secret,database,databaserole"))?;
        ensure!(
            items(&objects["items"]).iter().all(|o| o["metadata"]["deletionTimestamp"].is_null())
        );
        Ok(())
    });
    repaired();
    assert_eq!(tenant.database_url(), url);
}
