//! The example profile and tenants. A step that was done is skipped, so a failed run can be repeated.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use super::Stack;
use crate::{Kubectl, Sandbox, in_repository, wait_for};

/// The names of the tenants that every world has. Each is also the slug.
#[derive(Serialize)]
pub struct Tenants {
    /// The registry's, with three namespaces, buckets and a database. Its profile is `careful`.
    pub team: String,
    /// The registry's, with the profile `default`.
    pub other: String,
    /// Applied with kubectl.
    pub gitops: String,
}

impl Tenants {
    pub(super) fn ending_in(ending: &str) -> Self {
        let [team, other, gitops] =
            ["aperture", "wonka", "globex"].map(|it| format!("{it}{ending}"));
        Self { team, other, gitops }
    }
}

impl Stack {
    /// Creates the profile `careful` and [`Tenants`], and puts the people in them.
    pub fn populate(&self, sandbox: &Sandbox) -> Result<()> {
        let (kubectl, Tenants { team, other, gitops }) = (&sandbox.kubectl, &self.tenants);
        kubectl.try_apply(careful_profile())?;
        let globex = std::fs::read_to_string(in_repository("manifests/examples/full/globex.yaml"))?;
        let mut globex: Value = serde_saphyr::from_str(&globex)?;
        globex["metadata"]["name"] = gitops.as_str().into();
        kubectl.feed("apply", globex).result()?;
        wait_for("the webhook to know the profile", || {
            let probe = json!({
                "apiVersion": "tenure.dev/v1alpha1", "kind": "PlatformTenant",
                "metadata": {"name": "probe"}, "spec": {"profile": "careful"},
            });
            kubectl.feed("create --dry-run=server", probe).result()
        })?;

        let small = json!({"displayName": "Wonka Industries", "storage": {"buckets": [{"name": "recipes"}]}});
        self.create_all(kubectl, &[(team, team_spec()), (other, small)])?;
        wait_ready(kubectl, gitops)?;
        let (people, realm) = (&self.people, self.realm());
        people.acme_admin.join(realm, team, "admins")?;
        people.acme_member.join(realm, team, "members")?;
        people.other_admin.join(realm, other, "admins")?;
        // So that the budget's charts have something to show.
        add_pod(kubectl, &format!("tenant-{team}--prod"), "5", "12Gi")?;
        add_pod(kubectl, &format!("tenant-{team}--dev"), "500m", "2Gi")
    }

    /// For `make portal`: a suspended tenant, a trial that ends soon, one in its grace period, and
    /// one that is retained.
    pub fn add_showcase(&self, sandbox: &Sandbox) -> Result<()> {
        let soon =
            Timestamp::from_second(Timestamp::now().as_second())? + SignedDuration::from_hours(48);
        let with_data = |name: &str, key: &str, value: &str| {
            json!({
                "displayName": name, key: value,
                "storage": {"buckets": [{"name": "archive"}]}, "database": {"enabled": true},
            })
        };
        let tenants = [
            ("tyrell", json!({"displayName": "Tyrell Corporation", "suspended": true})),
            (
                "soylent",
                json!({"displayName": "Soylent (trial)", "profile": "careful", "suspendAt": soon}),
            ),
            ("cyberdyne", with_data("Cyberdyne Systems", "profile", "careful")),
            ("vandelay", with_data("Vandelay Industries", "deletionPolicy", "Retain")),
        ];
        self.create_all(&sandbox.kubectl, &tenants)?;
        for name in ["cyberdyne", "vandelay"] {
            self.registry.run(["delete", name, "--no-wait"], "").result()?;
        }
        Ok(())
    }

    /// Stores every request before it waits for any.
    fn create_all(&self, kubectl: &Kubectl, tenants: &[(&str, Value)]) -> Result<()> {
        for (name, spec) in tenants.iter().filter(|(name, _)| self.registry.row(name).is_err()) {
            let create = ["create", name, "--spec=/dev/stdin", "--no-wait"];
            self.registry.run(create, &spec.to_string()).result()?;
        }
        tenants.iter().try_for_each(|(name, _)| self.wait_created(kubectl, name))
    }

    fn wait_created(&self, kubectl: &Kubectl, name: &str) -> Result<()> {
        let waited = wait_ready(kubectl, name);
        waited.map_err(|error| {
            error.context(format!("the worker's log:\n{}", self.worker.log_tail(10)))
        })
    }
}

fn wait_ready(kubectl: &Kubectl, name: &str) -> Result<()> {
    wait_for(&format!("the tenant {name}"), || {
        let status = &kubectl.try_get(["platformtenant", name])?["status"];
        anyhow::ensure!(status["phase"] == "Ready" || status["phase"] == "Suspended", "{status:#}");
        Ok(())
    })
}

fn careful_profile() -> Value {
    json!({
        "apiVersion": "tenure.dev/v1alpha1", "kind": "TenantProfile",
        "metadata": {"name": "careful"},
        "spec": {
            "deletionGracePeriod": "72h",
            "quota": {"hard": {"requests.cpu": "8", "requests.memory": "16Gi", "pods": "50"}},
            "quotaCeiling": {"requests.cpu": "32", "requests.memory": "128Gi", "pods": "200"},
            "limitRange": {"limits": [
                {"type": "Container", "defaultRequest": {"cpu": "100m", "memory": "128Mi"}},
            ]},
            "storage": {"maxBuckets": 5},
            "database": {"connectionLimit": 20, "connectionLimitCeiling": 100},
            "networkIsolation": {"enabled": true},
        },
    })
}

fn team_spec() -> Value {
    json!({
        "displayName": "Aperture Science",
        "profile": "careful",
        "quota": {"hard": {"requests.cpu": "16", "requests.memory": "32Gi"}},
        "additionalNamespaces": [
            {"name": "dev", "quotaPercent": 20},
            {"name": "prod", "quotaPercent": 50, "credentials": ["Storage", "Database"]},
        ],
        "storage": {"buckets": [{"name": "models", "versioning": true}, {"name": "uploads"}]},
        "database": {"enabled": true},
    })
}

/// With no node it stays Pending, and counts against the quota all the same.
fn add_pod(kubectl: &Kubectl, namespace: &str, cpu: &str, memory: &str) -> Result<()> {
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": namespace},
        "spec": {
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "web", "image": "registry.example/web:1",
                "resources": {"requests": {"cpu": cpu, "memory": memory}},
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    });
    // It is refused until the namespace has its ServiceAccount, and its quota has been counted.
    wait_for(&format!("a pod in {namespace}"), || kubectl.try_apply(&pod)).map(drop)
}
