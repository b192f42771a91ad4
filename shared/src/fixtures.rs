//! Objects for unit tests.

use kube::core::DynamicObject;
use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use serde_json::{Value, json};

use crate::{
    config::{Config, StorageConfig},
    names,
    namespace::NamespaceState,
    tenant::{Profile, Tenant, TenantKind, read_profile},
};

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

pub fn object(namespace: &str, name: &str, spec: Value) -> DynamicObject {
    let metadata = json!({"namespace": namespace, "name": name, "uid": "uid-1", "generation": 1});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

pub fn platform_tenant(name: &str, spec: Value) -> Tenant {
    Tenant::read(&Config::default(), TenantKind::PlatformTenant, &object("", name, spec))
}

pub fn namespace_tenant(namespace: &str, spec: Value) -> Tenant {
    Tenant::read(&Config::default(), TenantKind::NamespaceTenant, &object(namespace, "home", spec))
}

pub fn profile(spec: Value) -> Profile {
    read_profile(&object("", "default", spec))
}

pub fn namespace(name: &str, holder: Option<&Tenant>) -> NamespaceState {
    let claim =
        holder.map(|tenant| (names::OWNER.into(), tenant.mark(&Config::default()).to_string()));
    NamespaceState { annotations: claim.into_iter().collect(), ..NamespaceState::bare(name) }
}

/// An install with a store whose keys are of the kind `credentials`, and a database.
pub fn with_providers(credentials: &str) -> Config {
    let mut storage = storage_config("https://s3.example", "us-east-1");
    storage.credentials = serde_json::from_value(credentials.into()).unwrap();
    let database = json!({
        "cluster": "pg", "namespace": "pg", "host": "pg", "port": 5432, "sslMode": "require",
        "allowedExtensions": ["vector", "cube"],
        "timeoutSeconds": 10, "concurrency": 4, "resyncSeconds": 600,
    });
    let database = serde_json::from_value(database).unwrap();
    Config { storage: Some(storage), database, ..Config::default() }
}

/// With only the values that release 51367e6 had.
pub fn storage_config(endpoint: &str, region: &str) -> StorageConfig {
    let values = json!({
        "endpoint": endpoint, "tenantEndpoint": "", "iamEndpoint": "", "stsEndpoint": "",
        "region": region, "pathStyle": true, "bucketPrefix": "", "credentials": "iam",
        "stsRoleArn": "", "stsDurationSeconds": 900,
        "timeoutSeconds": 10, "concurrency": 4, "resyncSeconds": 600,
    });
    serde_json::from_value(values).unwrap()
}
