//! MinIO, over TLS, with keys from STS.

use aws_sdk_s3::types::{ObjectLockLegalHold, ObjectLockLegalHoldStatus};
use serde_json::json;
use tenure_tests::providers::StoreKind;
use tenure_tests::providers::s3::call;
use tenure_tests::{Options, Sandbox, eventually, harness, private};

use super::suite;
use crate::providers::access::assert_confined;
use crate::providers::storage_keys::write_awkward_keys;
use crate::providers::tenant::{
    Tenant, assert_refused, everything, everything_and, with_providers,
};

fn session_token(tenant: &Tenant) -> String {
    tenant.secret("tenure-storage")["AWS_SESSION_TOKEN"].clone()
}

/// Makes it look as if seven of the session's twelve hours had passed, and gives the next token.
fn renewed(sandbox: &Sandbox, tenant: &Tenant) -> String {
    let first = session_token(tenant);
    let expires = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(5);
    let aged = json!({"metadata": {"annotations": {"tenure.dev/expires": expires}}});
    sandbox.kubectl.patch(format!("-n {} secret tenure-storage", tenant.namespace), aged).allowed();
    eventually("renewal", || {
        let renewed = session_token(tenant);
        anyhow::ensure!(renewed != first);
        Ok(renewed)
    })
}

#[test]
fn sessions_are_confined_and_renewed_and_a_locked_object_is_named_as_the_blocker() {
    let providers = harness::providers().with_store(StoreKind::MinIo).unwrap();
    let minio = providers.store();
    let values = json!({
        "database": {"sslMode": "verify-full"}, "storage": {"isolationCheckSeconds": 86400},
        "suspension": {"enabled": true},
    });
    let sandbox = private(Options { providers: Some(providers.clone()), ..with_providers(values) });
    suite::passes_the_isolation_check(&sandbox);
    suite::run(&sandbox, minio.admin());

    let [acme, locked] = ["acme", "locked"].map(|prefix| Tenant::new(&sandbox, prefix));
    let admin = &minio.admin().s3;
    call(admin.create_bucket().bucket(&locked.bucket).object_lock_enabled_for_bucket(true).send())
        .unwrap();
    acme.apply(everything());
    locked.apply(everything_and(json!({
        "storage": {"buckets": [{"name": "data", "versioning": true}]},
        "adopt": ["Storage"], "deletionPolicy": "Delete",
    })));
    acme.wait_ready();
    locked.wait_ready();
    assert_confined(&acme, &locked);
    assert!(acme.secret("tenure-database")["ca.crt"].contains("CERTIFICATE"));

    let token = || session_token(&acme);
    let second = renewed(&sandbox, &acme);
    acme.assert_has_data();
    acme.edit(json!({"credentialsRevision": 1})).wait_ready();
    assert_ne!(token(), second);
    acme.edit(json!({"storage": {"buckets": [{"name": "more"}]}})).wait_ready();
    acme.s3().put(&format!("{}--more", acme.slug), "a b+c/\u{1}é%20", "").unwrap();
    write_awkward_keys(&acme.s3(), &format!("{}--more", acme.slug));
    assert_refused(acme.s3().get(&acme.bucket, "kept"), "AccessDenied");

    // Nothing can end a session, so the status must not say that the keys are refused.
    let (session, more) = (acme.s3(), format!("{}--more", acme.slug));
    acme.edit(json!({"suspended": true}));
    acme.wait_false("Suspended", "Suspending", "the storage keys may work until");
    assert!(!acme.has_secret("tenure-storage"));
    session.put(&more, "still", "").unwrap();

    let hold = |status| {
        let hold = ObjectLockLegalHold::builder().status(status).build();
        let request = admin.put_object_legal_hold().bucket(&locked.bucket).key("kept");
        call(request.legal_hold(hold).send()).unwrap();
    };
    hold(ObjectLockLegalHoldStatus::On);
    locked.delete();
    let blocker = format!("bucket {} cannot be emptied: object \"kept\"", locked.bucket);
    locked.wait_false("StorageReady", "DeletionBlocked", &blocker);
    locked.wait_false("Ready", "DeletionBlocked", "lift any lock or legal hold");
    acme.delete().wait_gone();
    hold(ObjectLockLegalHoldStatus::Off);
    locked.wait_gone();
    let left = minio.admin().buckets().unwrap();
    assert!(!left.iter().any(|b| b.starts_with(&acme.slug) || *b == locked.bucket), "{left:?}");

    // A prune takes the profile too, and the session is renewed for as long as the deletion waits.
    let (kubectl, pruned) = (&sandbox.kubectl, Tenant::new(&sandbox, "pruned"));
    pruned.apply(json!({"storage": {"buckets": [{"name": "data"}]}})).wait_ready();
    kubectl
        .patch("tenantprofile no-grace", json!({"spec": {"deletionGracePeriod": "1h"}}))
        .allowed();
    kubectl.wait_until(&pruned.object, "the grace period to be noted", |it| {
        it["status"]["deletionGracePeriod"] == "1h"
    });
    kubectl.run("delete tenantprofile no-grace");
    pruned.delete().wait_false("Ready", "GracePeriod", "");
    pruned.wait_false("NamespaceReady", "ProfileNotFound", "");
    renewed(&sandbox, &pruned);
    pruned.s3().put(&pruned.bucket, "served", "").unwrap();
}
