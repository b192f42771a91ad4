//! Rotating a tenant's credentials, and the providers'.

use serde_json::json;
use tenure_tests::ca::Ca;
use tenure_tests::providers::Session;
use tenure_tests::{eventually, private, shared};

use super::tenant::{Tenant, assert_refused, everything, everything_and, with_providers};

#[test]
fn raising_the_revision_ends_the_old_keys_password_and_sessions() {
    let sandbox = shared();
    let tenant = Tenant::new(sandbox, "rotated");
    tenant.apply(everything_and(json!({"database": {"connectionLimit": 2}}))).wait_ready();
    tenant.write_data();
    let (old_keys, old_url) = (tenant.s3(), tenant.database_url());
    // They take every slot, so that the controller has to make room for itself.
    let old_sessions = [(); 2].map(|()| eventually("a slot", || Session::from_url(&old_url)));

    tenant.edit(json!({"credentialsRevision": 1})).wait_ready();
    assert_refused(old_keys.get(&tenant.bucket, "kept"), "InvalidAccessKeyId");
    assert_refused(Session::from_url(&old_url), "password authentication failed");
    for session in old_sessions {
        assert_refused(session.query("SELECT"), "connection");
    }
    assert_eq!(tenant.s3().get(&tenant.bucket, "kept").unwrap(), tenant.slug);
    let session = eventually("a slot", || Session::from_url(&tenant.database_url()));
    let limit = "SELECT it, rolconnlimit FROM kept, pg_roles WHERE rolname = current_user";
    assert_eq!(session.query(limit).unwrap(), [format!("{}|2", tenant.slug)]);
    let admin = sandbox.providers().store().admin();
    let user = &admin.iam_names(&tenant.slug).unwrap()[0];
    assert_eq!(admin.access_keys(user).unwrap().len(), 1);
}

#[test]
fn provider_secrets_are_reread_without_a_restart_and_a_converged_tenant_causes_no_write() {
    let sandbox = private(with_providers(json!({"database": {"sslMode": "verify-full"}})));
    let has_keycloak = sandbox.providers().keycloak_or_skip().is_some();
    let (kubectl, controller) =
        (sandbox.kubectl.in_namespace("tenure-system"), sandbox.controller());
    let tenant = Tenant::new(&sandbox, "steady");
    tenant.apply(everything()).wait_ready();
    let secrets = ["keycloak", "s3", "postgres"].map(|name| format!("secret {name}"));
    let originals = secrets.each_ref().map(|secret| json!({"data": kubectl.get(secret)["data"]}));
    let mount = |changes: [serde_json::Value; 3]| {
        for ((secret, original), change) in secrets.iter().zip(&originals).zip(changes) {
            let patch = json!({"data": original["data"], "stringData": change});
            kubectl.patch(secret, patch).allowed();
        }
        controller.refresh_volumes().unwrap();
    };

    let wrong = "a-wrong-credential";
    mount([
        json!({"clientSecret": wrong}),
        json!({"AWS_SECRET_ACCESS_KEY": wrong}),
        json!({"password": wrong}),
    ]);
    let identity = has_keycloak.then_some("IdentityReady");
    for part in ["StorageReady", "DatabaseReady"].into_iter().chain(identity) {
        let seen = tenant.wait_false(part, "ProviderAccessDenied", "the provider's Secret");
        assert!(!(seen.to_string() + &controller.log()).contains(wrong));
    }
    let another_ca = json!({"ca.crt": Ca::new("another").unwrap().pem()});
    mount([another_ca.clone(), json!({"ca.crt": "not PEM"}), another_ca]);
    tenant.wait_false("StorageReady", "ProviderSecretUnusable", "ca.crt");
    for part in ["DatabaseReady"].into_iter().chain(identity) {
        tenant.wait_false(part, "ProviderUnavailable", "certificate is not trusted");
    }
    mount([json!({}), json!({}), json!({})]);
    tenant.wait_ready();
    tenant.wait_for_resyncs();

    let written = sandbox.tenure_writes().len();
    controller.restart().unwrap();
    eventually("the first pass", || {
        let runs = controller.metrics()?.count(r#"tenure_reconcile_total{step="database"}"#);
        anyhow::ensure!(runs > 0.0);
        Ok(())
    });
    tenant.wait_for_resyncs();
    assert_eq!(sandbox.tenure_writes()[written..], []);
    let metrics = sandbox.controller_metrics();
    let calls: Vec<_> =
        metrics.0.lines().filter(|line| line.starts_with("tenure_provider_calls_total")).collect();
    assert!(calls.iter().any(|line| line.contains("GetBucketTagging")), "{calls:?}");
    for line in calls {
        let reads = ["\"Get", "\"Head", "\"Find", "\"List", "\"Connect", "\"ReadCatalog"];
        assert!(reads.iter().any(|read| line.contains(read)) && line.contains("\"ok\""), "{line}");
        assert!(!line.contains("GetToken") || line.ends_with(" 1"), "not cached: {line}");
    }
}
