//! The OpenBao preset.

use serde_json::{Value, json};
use tenure_tests::{shared, unique};

use super::*;
use crate::objects::*;

pub fn openbao(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "openbao.org/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

#[test]
fn an_unchanged_openbao_tenant_is_checked_and_provisioned() {
    let admin = &shared().kubectl;
    let ((home, owner), (other, _)) = (team(admin, "bao"), team(admin, "bao-other"));
    let bao_tenant = |spec| openbao("OpenBaoTenant", "bao", spec);
    owner
        .feed("create", bao_tenant(json!({"targetNamespace": other})))
        .denied("is not this object's own namespace");
    owner
        .feed(
            "create",
            bao_tenant(json!({"targetNamespace": home, "quota": {"hard": {"pods": "99"}}})),
        )
        .denied("cannot be set in self-service");

    owner.apply(bao_tenant(json!({"targetNamespace": home})));
    owner.wait_condition("openbaotenant bao", "Provisioned", "True", "*");
    let stored = owner.get("openbaotenant bao");
    assert_eq!(
        (&stored["spec"], &stored["status"]["provisioned"]),
        (&json!({"targetNamespace": home}), &json!(true))
    );
    assert_eq!(
        owner.get("resourcequota openbao-operator-tenant-quota")["spec"]["hard"],
        json!({"pods": "50", "requests.cpu": "20", "requests.memory": "64Gi", "limits.cpu": "40", "limits.memory": "128Gi"})
    );
    let limits = &owner.get("limitrange openbao-operator-tenant-limits")["spec"]["limits"][0];
    assert_eq!(limits["defaultRequest"], json!({"cpu": "100m", "memory": "128Mi"}));
    assert!(owner.exists("rolebinding openbao-operator-tenant-rolebinding"));
    owner
        .patch("openbaotenant bao", json!({"spec": {"targetNamespace": other}}))
        .denied("immutable field");
    owner.run("delete openbaotenant bao --timeout=240s");
    assert!(!owner.exists("role openbao-operator-tenant-role"));

    // From the trusted namespace it may target another, and its quota replaces the default whole.
    let (trusted, later) = (admin.in_namespace("tenure-system"), unique("bao-later"));
    let object = format!("openbaotenant {later}");
    trusted.apply(openbao(
        "OpenBaoTenant",
        &later,
        json!({"targetNamespace": later, "quota": {"hard": {"pods": "7"}}}),
    ));
    trusted.wait_until(&object, "the error", |tenant| {
        text(&tenant["status"]["lastError"]).contains("does not exist")
    });
    admin.run(format!("create namespace {later}"));
    trusted.wait_condition(&object, "Provisioned", "True", "*");
    assert_eq!(
        admin.get(format!("-n {later} resourcequota openbao-operator-tenant-quota"))["spec"]["hard"],
        json!({"pods": "7"})
    );
}

#[test]
fn every_secret_reference_is_mapped() {
    let admin = &shared().kubectl;
    let inside = admin.in_namespace(&onboarded(admin, "mapped").0);
    let named = |name| json!({"name": name});
    let target = |secret| json!({"endpoint": "https://s3.example", "bucket": "b", "credentialsSecretRef": named(secret)});
    let verification = |enabled, secret| json!({"enabled": enabled, "failurePolicy": "Block", "imagePullSecrets": [named(secret)]});
    let restore = |name, secret, role| {
        let source = json!({"target": target("restore-s3"), "key": "k"});
        openbao(
            "OpenBaoRestore",
            name,
            json!({"cluster": "all", "source": source, "tokenSecretRef": named(secret), "jwtAuthRole": role}),
        )
    };
    let references = json!({
        "tls": {"mode": "External"},
        "unseal": {"type": "static", "credentialsSecretRef": named("unseal")},
        "backup": {"schedule": "0 3 * * *", "target": target("backup-s3"), "tokenSecretRef": named("backup-token")},
        "upgrade": {"tokenSecretRef": named("upgrade-token")},
        "imageVerification": verification(true, "pull"),
        "operatorImageVerification": verification(false, "unused-pull"),
        "imagePullSecrets": [named("kubelet-only")],
    });
    inside.apply(list([
        cluster("all", references),
        restore("by-token", "restore-token", ""),
        restore("by-jwt", "unused-token", "role"),
    ]));
    let read = [
        "all-tls-ca",
        "all-tls-server",
        "backup-s3",
        "backup-token",
        "pull",
        "restore-s3",
        "restore-token",
        "unseal",
        "upgrade-token",
    ];
    expect_allowlist(&inside, READER, &read);
    expect_allowlist(&inside, WRITER, &["all-root-token", "all-unseal-key"]);
}

/// The operator's own samples where `TENURE_UPSTREAM` has them; otherwise ours, which name the same.
#[test]
fn sample_workloads_get_what_they_name() {
    let admin = &shared().kubectl;
    let inside = admin.in_namespace(&onboarded(admin, "samples").0);
    if let Some(upstream) = std::env::var_os("TENURE_UPSTREAM") {
        let samples = std::path::Path::new(&upstream).join("openbao-operator/samples");
        for sample in
            ["openbaocluster", "openbaocluster_awskms", "openbaocluster_backup", "openbaorestore"]
        {
            let manifest =
                std::fs::read_to_string(samples.join(format!("openbao_v1alpha1_{sample}.yaml")));
            inside.feed("create --validate=false", manifest.unwrap()).allowed();
        }
    } else {
        let external = cluster("openbaocluster-awskms", json!({"tls": {"mode": "External"}}));
        inside.apply(list([
            external,
            reading("backup", "s3-backup-credentials"),
            reading("restore", "s3-credentials"),
        ]));
    }
    let read = [
        "openbaocluster-awskms-tls-ca",
        "openbaocluster-awskms-tls-server",
        "s3-backup-credentials",
        "s3-credentials",
    ];
    expect_allowlist(&inside, READER, &read);
    inside.wait_ready("nt home");
}
