//! An owner writes a Secret under the name of Tenure's, and gives it the tenant's mark.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::kubectl::Kubectl;
use tenure_tests::providers::Session;
use tenure_tests::{eventually, shared};

use super::tenant::{OWNER, Tenant, assert_refused, everything};
use crate::objects::expect_can;

fn with_owner(prefix: &str, mut spec: Value) -> (Tenant<'static>, Kubectl) {
    let tenant = Tenant::new(shared(), prefix);
    spec["owners"] = json!([{"kind": "User", "name": "mallory"}]);
    tenant.apply(spec).wait_ready();
    let owner = shared().kubectl.as_user("mallory").in_namespace(&tenant.namespace);
    expect_can(&owner, "create secrets", true);
    (tenant, owner)
}

#[test]
fn a_forged_secret_is_replaced_and_then_rotated_and_withdrawn() {
    let (tenant, owner) = with_owner("forger", json!({}));
    let anchor = owner.run("create configmap anchor -o jsonpath={.metadata.uid}");
    for (name, kind) in [("tenure-database", "Opaque"), ("tenure-storage", "example.com/mine")] {
        let mut forged = json!({
            "apiVersion": "v1", "kind": "Secret", "type": kind, "immutable": true,
            "metadata": {
                "name": name,
                "annotations": {OWNER: tenant.mark(), "tenure.dev/credentials-revision": "0"},
                "finalizers": ["example.com/mine"],
                "ownerReferences":
                    [{"apiVersion": "v1", "kind": "ConfigMap", "name": "anchor", "uid": anchor}],
            },
            "stringData":
                {"PGPASSWORD": "hers", "AWS_ACCESS_KEY_ID": "hers", "AWS_SECRET_ACCESS_KEY": "hers"},
        });
        owner.feed("create", &forged).allowed();
        forged["metadata"]["labels"] = json!({"tenure.dev/installation": "default"});
        owner.replace(&forged).denied("managed by Tenure");
    }

    tenant.edit(everything()).wait_ready();
    for name in ["tenure-database", "tenure-storage"] {
        assert!(!tenant.secret(name).values().any(|value| value == "hers"), "{name}");
    }
    tenant.write_data();
    let (keys, url) = (tenant.s3(), tenant.database_url());
    tenant.edit(json!({"credentialsRevision": 1})).wait_ready();
    assert_refused(keys.get(&tenant.bucket, "kept"), "InvalidAccessKeyId");
    assert_refused(Session::from_url(&url), "password authentication failed");
    tenant.assert_has_data();
    tenant.edit(json!({"storage": null, "database": null})).wait_ready();
    assert!(!tenant.has_secret("tenure-storage") && !tenant.has_secret("tenure-database"));
}

#[test]
fn an_unmarked_secret_in_the_way_is_named_and_does_not_keep_the_old_keys_working() {
    let (tenant, _) = with_owner("squat", json!({"storage": {"buckets": [{"name": "data"}]}}));
    let (admin, keys) = (shared().kubectl.in_namespace(&tenant.namespace), tenant.s3());
    // As if an admin had deleted the Secret, and the owner were quicker than Tenure.
    let unmarked = json!({"metadata": {"labels": null, "annotations": null}});
    admin.patch("secret tenure-storage", unmarked).allowed();
    tenant.edit(json!({"credentialsRevision": 1}));
    eventually("the old keys to be refused", || {
        ensure!(keys.put(&tenant.bucket, "late", "").is_err(), "they work");
        Ok(())
    });
    tenant.wait_false("StorageReady", "NotOwned", "was not written by Tenure; delete it");
    admin.run("delete secret tenure-storage");
    tenant.wait_ready();
    tenant.s3().put(&tenant.bucket, "works", "").unwrap();
}

#[test]
fn an_owner_may_annotate_a_secret_for_reloader_and_neither_export_nor_forge_it() {
    let (tenant, owner) = with_owner("reload", json!({"database": {"enabled": true}}));
    let (secret, reloader) = ("secret tenure-database", "reloader.stakater.com/match");
    let remedy = format!(
        "you may set only the annotations in the chart value ownerSecretAnnotations: {reloader}"
    );
    for smuggled in [
        json!({"metadata": {"annotations": {"replicator.v1.mittwald.de/replicate-to": "other"}}}),
        json!({"metadata": {"annotations": {"tenure.dev/credentials-revision": "9"}}}),
        json!({"metadata": {"labels": {"sync": "true"}}}),
        json!({"metadata": {"finalizers": ["example.com/mine"]}}),
        json!({"stringData": {"PGPASSWORD": "hers"}}),
        json!({"immutable": true}),
    ] {
        let mut patch = smuggled;
        patch["metadata"]["annotations"][reloader] = "true".into();
        owner.patch(secret, patch).denied(&remedy);
    }
    owner.run(format!("annotate {secret} {reloader}=true"));
    let url = tenant.database_url();
    tenant.edit(json!({"credentialsRevision": 1})).wait_ready();
    assert_ne!(tenant.database_url(), url);
    assert_eq!(owner.get(secret)["metadata"]["annotations"][reloader], "true");
}
