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
