//! Objects for unit tests.

use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use serde_json::{Value, json};
use tenure_shared::{
    api::API_VERSION,
    config::Config,
    tenant::{Tenant, TenantKind},
};

use crate::files::{Input, Placement};

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

pub fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn placed(namespace: &str, mut manifest: Value) -> Value {
    manifest["metadata"]["namespace"] = namespace.into();
    manifest
}

pub fn input(bytes: impl AsRef<[u8]>) -> Input {
    let mut input = Input::default();
    input.add("t.yaml", bytes.as_ref(), Placement::default());
    input
}

/// The PlatformTenant `acme`, with `changes` merged over it.
pub fn acme(changes: Value) -> Tenant {
    let mut object = manifest("PlatformTenant", "acme", json!({}));
    json_patch::merge(&mut object, &changes);
    let object = serde_json::from_value(object).unwrap();
    Tenant::read(&Config::default(), TenantKind::PlatformTenant, &object)
}

/// `acme` with a budget of 20 pods, as its status lists its home, an entry and one that has left.
pub fn team() -> Tenant {
    let listed = |name: &str, namespace: &str, origin: &str, left: bool| json!({"name": name, "namespace": namespace, "origin": origin, "left": left});
    acme(
        json!({"status": {"namespace": "tenant-acme", "budget": {"hard": {"pods": 20}}, "namespaces": [
            listed("home", "tenant-acme", "Home", false),
            listed("dev", "tenant-acme--dev", "Spec", false),
            listed("old", "tenant-acme--old", "Spec", true),
        ]}}),
    )
}

pub fn request(name: &str, spec: Value) -> Value {
    placed("tenant-acme", manifest("NamespaceRequest", name, spec))
}
