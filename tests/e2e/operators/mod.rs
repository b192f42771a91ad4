//! Self-service namespaces, workload operators, their allowlists and the gate.

mod allowlists;
mod deletion;
mod gate;
mod large_workloads;
mod openbao;
mod openbao_policies;
mod second_operator;
mod self_service;
mod stale_caches;

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::kubectl::Kubectl;
use tenure_tests::release::merge;
use tenure_tests::{eventually, items, text};

use crate::objects::{namespace_tenant, team};

const READER: &str = "openbao-operator-tenant-secrets-reader";
const WRITER: &str = "openbao-operator-tenant-secrets-writer";

/// An OpenBaoCluster that the upstream schema accepts.
pub fn cluster(name: &str, changes: Value) -> Value {
    let mut spec = json!({
        "version": "2.4.4", "replicas": 3, "profile": "Development",
        "tls": {"enabled": true, "rotationPeriod": "720h"}, "storage": {"size": "1Gi"},
    });
    merge(&mut spec, &changes);
    json!({"apiVersion": "openbao.org/v1alpha1", "kind": "OpenBaoCluster", "metadata": {"name": name}, "spec": spec})
}

/// A cluster that reads one Secret.
fn reading(name: &str, secret: &str) -> Value {
    cluster(name, json!({"unseal": {"type": "static", "credentialsSecretRef": {"name": secret}}}))
}

/// As its operator would hold it, until it has cleaned up.
fn finalized(mut workload: Value) -> Value {
    workload["metadata"]["finalizers"] = json!(["openbao.org/test"]);
    workload
}

fn operator(admin: &Kubectl, namespace: &str) -> Kubectl {
    admin
        .as_service_account("openbao-operator-system", "openbao-operator-controller")
        .in_namespace(namespace)
}

/// A team's namespace, onboarded by the NamespaceTenant `home`.
fn onboarded(admin: &Kubectl, prefix: &str) -> (String, Kubectl) {
    let (namespace, owner) = team(admin, prefix);
    owner.apply(namespace_tenant("home", json!({})));
    owner.wait_ready("namespacetenant home");
    (namespace, owner)
}

/// Waits until a Role names exactly these Secrets. With none, it must not exist.
#[track_caller]
fn expect_allowlist(inside: &Kubectl, role: &str, expected: &[&str]) {
    eventually(&format!("{role} to name {expected:?}"), || {
        let role = inside.find(format!("role {role}"))?;
        let rules = role.iter().flat_map(|role| items(&role["rules"]));
        let names: Vec<_> =
            rules.flat_map(|rule| items(&rule["resourceNames"])).map(text).collect();
        ensure!(names == expected && role.is_some() != expected.is_empty(), "{role:?}");
        Ok(())
    });
}
