//! What the recovery tests of `e2e` and `field` share. `docs/recovery-tests.md` has the method.

pub mod phase;
pub mod rig;
pub mod state;
pub mod sweep;

use serde_json::{Value, json};

/// Whether this is `make chaos`, which runs everything. Otherwise a test takes a sample.
pub fn exhaustive() -> bool {
    std::env::var_os("TENURE_EXHAUSTIVE").is_some()
}

/// Fixed for a sample, so that it does the same each time. A failing test shows it.
pub fn seed() -> u64 {
    let seed = match std::env::var("TENURE_SEED") {
        Ok(seed) => seed.parse().expect("TENURE_SEED must be a whole number"),
        Err(_) if exhaustive() => rand::random::<u32>().into(),
        Err(_) => 1,
    };
    println!("TENURE_SEED={seed}");
    seed
}

/// A tenant with every part.
pub fn full_tenant(slug: &str) -> Value {
    json!({
        "apiVersion": "tenure.dev/v1alpha1",
        "kind": "PlatformTenant",
        "metadata": {"name": slug},
        "spec": {
            "owners": [{"kind": "Group", "name": "developers"}],
            "quota": {"hard": {"pods": 10}},
            "identity": {"domains": [format!("{slug}.example")]},
            "storage": {"buckets": [{"name": "data", "versioning": true}]},
            "database": {"enabled": true},
        },
    })
}

/// A workload that makes the tenant's operator need the Secret `secret`, and some derived ones.
pub fn workload(slug: &str, name: &str, secret: &str) -> Value {
    json!({
        "apiVersion": "openbao.org/v1alpha1",
        "kind": "OpenBaoCluster",
        "metadata": {"name": name, "namespace": format!("tenant-{slug}")},
        "spec": {
            "version": "2.4.0",
            "replicas": 1,
            "profile": "Development",
            "tls": {"enabled": true, "rotationPeriod": "720h"},
            "storage": {"size": "1Gi"},
            "unseal": {"credentialsSecretRef": {"name": secret}},
        },
    })
}

/// Chart values under which resync and deletion come soon.
pub fn brisk() -> Value {
    // A call that a busy machine times out would change a status, and look like a stray write.
    let pace = json!({"resyncSeconds": 5, "timeoutSeconds": 60});
    let mut values = tenure_tests::harness::for_each_provider(pace);
    values["maxConcurrentDeletions"] = 1000.into();
    values["suspension"] = json!({"enabled": true});
    values["defaultProfile"] =
        json!({"spec": {"deletionGracePeriod": "1s", "networkIsolation": {"enabled": true}}});
    values
}
