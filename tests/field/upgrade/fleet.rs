//! Tenants in every state that an upgrade may meet, made by the release.

use serde_json::{Value, json};
use tenure_tests::providers::S3;
use tenure_tests::{Sandbox, eventually};

use crate::objects::{self, expect_can, namespace_tenant, profile, team};
use crate::tenant::{Tenant, everything, everything_and};

/// What an application was once handed.
pub struct Credentials {
    pub keys: S3,
    pub url: String,
}

impl Credentials {
    fn of(tenant: &Tenant) -> Self {
        Self { keys: tenant.s3(), url: tenant.database_url() }
    }
}

pub struct Fleet<'a> {
    pub full: Tenant<'a>,
    /// Took its bucket out, and turned its database off.
    pub shrunk: Tenant<'a>,
    pub retained: Tenant<'a>,
    pub waiting: Tenant<'a>,
    pub held: Tenant<'a>,
    /// The namespace of the self-service NamespaceTenant `home`.
    pub team: String,
    pub retained_id: Value,
    /// Of `full`, `waiting` and `held`.
    pub current: [Credentials; 3],
    pub before_rotation: Credentials,
    pub before_shrinking: Credentials,
    pub before_retention: Credentials,
}

impl<'a> Fleet<'a> {
    /// Expects `maxConcurrentDeletions: 0`, and raises it.
    pub fn create(sandbox: &'a Sandbox) -> Self {
        let k = &sandbox.kubectl;
        let [full, shrunk, retained, waiting, held] =
            ["full", "shrunk", "retained", "waiting", "held"].map(|it| Tenant::new(sandbox, it));
        k.apply(profile(
            "patient",
            json!({
                "deletionGracePeriod": "72h",
                "workloadOperators": ["openbao-operator"],
                "quota": {"hard": {"pods": 20}},
                "limitRange": {"limits": [{"type": "Container", "default": {"memory": "2048Mi"}}]},
                "networkIsolation": {"enabled": true},
            }),
        ));
        let spec = everything_and(json!({
            "profile": "patient",
            "owners": [{"kind": "Group", "name": "owners"}],
            "quota": {"hard": {"requests.storage": "10Gi"}},
        }));
        for tenant in [&full, &waiting] {
            eventually("the profile", || k.try_apply(objects::tenant(&tenant.slug, spec.clone())));
        }
        shrunk.apply(everything());
        held.apply(everything());
        retained.apply(everything_and(json!({"deletionPolicy": "Retain"})));
        let (team, owner) = team(k, "team");
        owner.apply(namespace_tenant("home", json!({})));
        for tenant in [&full, &shrunk, &retained, &waiting, &held] {
            tenant.wait_ready();
            tenant.write_data();
        }
        owner.wait_ready("namespacetenant home");
        for namespace in [&full.namespace, &team] {
            k.in_namespace(namespace).apply(workload("vault", "kms"));
            expect_operator_reads(sandbox, namespace, "kms", true);
        }

        let [before_rotation, before_shrinking, before_retention] =
            [&full, &shrunk, &retained].map(Credentials::of);
        let retained_id = retained.get()["status"]["tenantId"].take();
        full.edit(json!({"credentialsRevision": 1}));
        shrunk.edit(
            json!({"storage": {"buckets": [{"name": "other"}]}, "database": {"enabled": false}}),
        );
        retained.delete();
        held.delete().wait_false("Ready", "DeletionHeld", "");
        full.wait_ready();
        shrunk.wait_ready();
        retained.wait_gone();

        // With the brake off, only the stored stage keeps the held one held.
        sandbox.release().upgrade(json!({"maxConcurrentDeletions": 10})).allowed();
        sandbox.controller().restart().unwrap();
        waiting.delete().wait_false("Ready", "GracePeriod", "");
        // A deletion is a new generation, of which each provider reports afresh.
        for tenant in [&waiting, &held] {
            for part in ["IdentityReady", "StorageReady", "DatabaseReady"] {
                tenant.wait_true(part);
            }
        }
        let current = [&full, &waiting, &held].map(Credentials::of);
        Self {
            full,
            shrunk,
            retained,
            waiting,
            held,
            team,
            retained_id,
            current,
            before_rotation,
            before_shrinking,
            before_retention,
        }
    }

    /// The PlatformTenants whose objects exist.
    pub fn served(&self) -> [&Tenant<'a>; 4] {
        [&self.full, &self.shrunk, &self.waiting, &self.held]
    }

    /// Every tenant object, for kubectl.
    pub fn objects(&self) -> Vec<String> {
        let platform = self.served().map(|tenant| tenant.object.clone());
        platform.into_iter().chain([format!("-n {} namespacetenant home", self.team)]).collect()
    }

    pub fn namespaces(&self) -> Vec<&str> {
        let platform = self.served().map(|tenant| &*tenant.namespace);
        platform.into_iter().chain([&*self.retained.namespace, &*self.team]).collect()
    }
}

/// One that reads `secret`.
pub fn workload(name: &str, secret: &str) -> Value {
    json!({
        "apiVersion": "openbao.org/v1alpha1", "kind": "OpenBaoCluster", "metadata": {"name": name},
        "spec": {
            "version": "2.4.4", "replicas": 3, "profile": "Development",
            "tls": {"enabled": true, "rotationPeriod": "720h"}, "storage": {"size": "1Gi"},
            "unseal": {"type": "static", "credentialsSecretRef": {"name": secret}},
        },
    })
}

#[track_caller]
pub fn expect_operator_reads(sandbox: &Sandbox, namespace: &str, secret: &str, expected: bool) {
    let operator = sandbox
        .kubectl
        .as_service_account("openbao-operator-system", "openbao-operator-controller");
    expect_can(&operator, &format!("-n {namespace} get secret/{secret}"), expected);
}
