//! A PlatformTenant, as its admin and its applications see it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tenure_tests::kubectl::{condition, secret_value};
use tenure_tests::providers::{CLUSTER_NAMESPACE, S3, Session};
use tenure_tests::release::merge;
use tenure_tests::{Options, Sandbox, eventually, harness, text, unique};

pub const OWNER: &str = "tenure.dev/owner";

pub struct Tenant<'a> {
    sandbox: &'a Sandbox,
    pub slug: String,
    pub object: String,
    pub namespace: String,
    /// The one that [`everything`] asks for.
    pub bucket: String,
    pub database: String,
}

pub fn everything() -> Value {
    json!({"storage": {"buckets": [{"name": "data"}]}, "database": {"enabled": true}})
}

/// [`everything`], with changes.
pub fn everything_and(changes: Value) -> Value {
    let mut spec = everything();
    merge(&mut spec, &changes);
    spec
}

/// A private sandbox's options, for the shared providers.
pub fn with_providers(changes: Value) -> Options {
    let mut values = harness::for_each_provider(json!({"resyncSeconds": 5, "timeoutSeconds": 60}));
    merge(&mut values, &changes);
    Options { values, providers: Some(harness::providers()), ..Options::default() }
}

/// Asserts that a call failed with `reason`.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, reason: &str) {
    match outcome {
        Ok(_) => panic!("should be refused with {reason:?}"),
        Err(error) => assert!(format!("{error:#}").contains(reason), "{error:#}"),
    }
}

impl<'a> Tenant<'a> {
    /// One that has not been applied yet.
    pub fn new(sandbox: &'a Sandbox, prefix: &str) -> Self {
        Self::named(sandbox, &unique(prefix))
    }

    pub fn named(sandbox: &'a Sandbox, slug: &str) -> Self {
        Self {
            sandbox,
            slug: slug.into(),
            object: format!("platformtenant {slug}"),
            namespace: format!("tenant-{slug}"),
            bucket: format!("{slug}--data"),
            database: format!("tenant_{}", slug.replace('-', "_")),
        }
    }

    pub fn mark(&self) -> String {
        format!("v1/{1}/PlatformTenant//{0}/{0}", self.slug, self.sandbox.addresses.installation)
    }

    /// Applies it, with a profile that has no grace period.
    pub fn apply(&self, mut spec: Value) -> &Self {
        spec["profile"] = "no-grace".into();
        let object = |kind, name: &str, spec| {
            json!({"apiVersion": "tenure.dev/v1alpha1", "kind": kind,
                   "metadata": {"name": name}, "spec": spec})
        };
        let profile = object("TenantProfile", "no-grace", json!({"deletionGracePeriod": "0s"}));
        let items = [profile, object("PlatformTenant", &self.slug, spec)];
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        eventually("the webhook to know the profile", || self.sandbox.kubectl.try_apply(&list));
        self
    }

    pub fn edit(&self, spec: Value) -> &Self {
        self.sandbox.kubectl.patch(&self.object, json!({"spec": spec})).allowed();
        self
    }

    pub fn delete(&self) -> &Self {
        self.sandbox.kubectl.run(format!("delete {} --wait=false", self.object));
        self
    }

    pub fn get(&self) -> Value {
        self.sandbox.kubectl.get(&self.object)
    }

    #[track_caller]
    pub fn wait_ready(&self) -> Value {
        self.sandbox.kubectl.wait_ready(&self.object)
    }

    #[track_caller]
    pub fn wait_gone(&self) {
        self.sandbox.kubectl.wait_gone(&self.object);
    }

    #[track_caller]
    pub fn wait_true(&self, kind: &str) {
        self.sandbox.kubectl.wait_condition(&self.object, kind, "True", "*");
    }

    /// Waits until a condition is false for `reason`, with `says` in its message.
    #[track_caller]
    pub fn wait_false(&self, kind: &str, reason: &str, says: &str) -> Value {
        let what = format!("{kind} to be False/{reason}, saying {says:?}");
        self.sandbox.kubectl.wait_until(&self.object, &what, |tenant| {
            let seen = condition(tenant, kind);
            seen["status"] == "False"
                && seen["reason"] == reason
                && text(&seen["message"]).contains(says)
        })
    }

    pub fn has_secret(&self, name: &str) -> bool {
        self.sandbox.kubectl.exists(["-n", &self.namespace, "secret", name])
    }

    pub fn secret(&self, name: &str) -> BTreeMap<String, String> {
        let secret = self.sandbox.kubectl.get(["-n", &self.namespace, "secret", name]);
        let keys = secret["data"].as_object().unwrap().keys();
        keys.map(|key| (key.clone(), secret_value(&secret, key).unwrap())).collect()
    }

    pub fn s3(&self) -> S3 {
        S3::from_secret(&self.secret("tenure-storage")).unwrap()
    }

    pub fn database_url(&self) -> String {
        self.secret("tenure-database")["DATABASE_URL"].clone()
    }

    pub fn sql(&self) -> Session {
        Session::from_url(&self.database_url()).unwrap()
    }

    /// Writes an object and a row, with only the two Secrets.
    pub fn write_data(&self) {
        self.s3().put(&self.bucket, "kept", &self.slug).unwrap();
        self.sql().query(&format!("CREATE TABLE kept AS SELECT '{}' AS it", self.slug)).unwrap();
    }

    #[track_caller]
    pub fn assert_has_data(&self) {
        assert_eq!(self.s3().get(&self.bucket, "kept").unwrap(), self.slug);
        assert_eq!(self.sql().query("SELECT it FROM kept").unwrap(), [&*self.slug]);
    }

    /// Its CloudNativePG object, or its `secret`, in the Cluster's namespace.
    pub fn cnpg(&self, kind: &str) -> String {
        format!("-n {CLUSTER_NAMESPACE} {kind} tenure-tenant-{}", self.slug)
    }

    /// The kinds of thing that exist under its names, in any system, in the order of teardown.
    pub fn traces(&self) -> Vec<&'static str> {
        let (kubectl, providers) = (&self.sandbox.kubectl, self.sandbox.providers());
        let (sql, store) = (providers.postgres().admin().unwrap(), providers.store());
        let in_catalog = |from: &str| {
            !sql.query(&format!("SELECT FROM {from} = '{}'", self.database)).unwrap().is_empty()
        };
        let realm = providers.keycloak().map(|keycloak| keycloak.realm());
        let group = format!("/tenants/{}", self.slug);
        let traces = [
            ("database", in_catalog("pg_database WHERE datname")),
            ("role", in_catalog("pg_roles WHERE rolname")),
            ("cnpg", kubectl.exists(self.cnpg("database,databaserole,secret"))),
            ("iam", !store.identities(&self.slug).unwrap().is_empty()),
            (
                "bucket",
                store.buckets(&self.slug).unwrap().iter().any(|name| name.starts_with(&self.slug)),
            ),
            ("group", realm.is_some_and(|realm| !realm.group(&group).unwrap().is_null())),
            ("organization", realm.is_some_and(|r| !r.organization(&self.slug).unwrap().is_null())),
            ("namespace", kubectl.exists(["namespace", &self.namespace])),
        ];
        traces.into_iter().filter_map(|(kind, exists)| exists.then_some(kind)).collect()
    }

    /// Waits for two more runs of each step. It must be the only tenant of its sandbox.
    pub fn wait_for_resyncs(&self) {
        let runs = || {
            let metrics = self.sandbox.controller_metrics();
            let count = |step| metrics.count(&format!("tenure_reconcile_total{{step=\"{step}\"}}"));
            ["identity", "storage", "database"].map(count)
        };
        let before = runs();
        eventually("two resyncs", || {
            let mut steps = before.into_iter().zip(runs());
            ensure!(steps.all(|(was, is)| was == 0.0 || is >= was + 2.0));
            Ok(())
        });
    }
}
