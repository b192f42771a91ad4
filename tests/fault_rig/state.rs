//! All that exists for one tenant in Kubernetes, Keycloak, S3 and PostgreSQL, read as an admin.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::{Value, json};
use tenure_shared::names;
use tenure_tests::kubectl::{is_ready, secret_value};
use tenure_tests::providers::s3::call;
use tenure_tests::providers::{CLUSTER_NAMESPACE, Providers, Realm, S3, Session};
use tenure_tests::{Sandbox, block_on, items, text, wait_for};

pub const TENANTS: &str = "/apis/tenure.dev/v1alpha1/platformtenants";

/// Each value by its path. Empty once nothing is left of the tenant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State(BTreeMap<String, String>);

impl State {
    /// With the slug, ids, times and credentials masked, so that two tenants can be compared.
    pub fn masked(&self, slug: &str) -> Self {
        let is_version = |it: &str| it.contains("/databaseroles/") && it.ends_with("/0/message");
        let varies = |path: &str| is_version(path) || VARYING.iter().any(|end| path.ends_with(end));
        let masked = self.0.iter().map(|(path, value)| match varies(path) {
            true => (mask(path, slug), "*".into()),
            false => (mask(path, slug), mask(value, slug)),
        });
        Self(masked.collect())
    }

    /// Less the paths that start with `prefix`.
    pub fn without(mut self, prefix: &str) -> Self {
        self.0.retain(|path, _| !path.starts_with(prefix));
        self
    }

    pub fn has(&self, prefix: &str) -> bool {
        self.0.keys().any(|path| path.starts_with(prefix))
    }

    pub fn must_equal(&self, expected: &Self) -> Result<()> {
        let paths = BTreeSet::from_iter(self.0.keys().chain(expected.0.keys()));
        let differences: Vec<_> = paths
            .into_iter()
            .map(|path| (path, self.0.get(path), expected.0.get(path)))
            .filter(|(_, found, expected)| found != expected)
            .map(|(path, found, expected)| format!("  {path}: {found:?}, not {expected:?}"))
            .collect();
        ensure!(differences.is_empty(), "the state differs:\n{}", differences.join("\n"));
        Ok(())
    }

    fn add(&mut self, path: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(map) => map.iter().for_each(|(k, v)| self.add(&format!("{path}/{k}"), v)),
            Value::Array(list) => {
                list.iter().enumerate().for_each(|(n, v)| self.add(&format!("{path}/{n}"), v));
            }
            Value::String(text) => match serde_json::from_str(text) {
                Ok(record @ Value::Object(_)) => self.add(path, &record),
                _ => drop(self.0.insert(path.into(), text.clone())),
            },
            other => drop(self.0.insert(path.into(), other.to_string())),
        }
    }
}

/// The endings of paths whose values differ between two tenants that are alike.
const VARYING: &[&str] = &[
    "/AWS_ACCESS_KEY_ID",
    "/AWS_SECRET_ACCESS_KEY",
    "/PGPASSWORD",
    "/DATABASE_URL",
    "/password",
    "/lastTransitionTime",
    "/summary/created",
    "/observedGeneration",
    "/secretResourceVersion",
    "/oid",
    "/id",
    "/since",
    "/tenure.dev/written",
    "/tenure.dev/suspension-time",
    "/tenure.dev/resumed-at",
];

/// Hides the slug, and the UUIDs and digests that follow from it.
pub fn mask(text: &str, slug: &str) -> String {
    static IDS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("([0-9a-f]{8}(-[0-9a-f]{4}){3}-)?[0-9a-f]{12,}").unwrap());
    static RECORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"SLUG\.[0-9a-f]{8}").unwrap());
    let text = IDS.replace_all(text, "ID").replace(slug, "SLUG");
    RECORD.replace_all(&text, "SLUG.ID").replace(&slug.replace('-', "_"), "SLUG")
}

/// Reads straight from each system, never through the proxy.
pub struct Observer<'a> {
    client: kube::Client,
    providers: &'a Providers,
}

impl<'a> Observer<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self { client: sandbox.client(), providers: sandbox.providers() }
    }

    /// Null for a 404.
    pub fn get(&self, path: &str) -> Result<Value> {
        match block_on(self.client.request(http::Request::get(path).body(Vec::new())?)) {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Value::Null),
            answer => Ok(answer?),
        }
    }

    pub fn wait_ready(&self, slug: &str) -> Result<Value> {
        wait_for(&format!("{slug} to be Ready"), || {
            let tenant = self.get(&format!("{TENANTS}/{slug}"))?;
            ensure!(is_ready(&tenant), "its status is {:#}", tenant["status"]);
            Ok(tenant)
        })
    }

    /// Waits until the tenant's operator may read the Secret that a [`super::workload`] names.
    pub fn wait_allowed(&self, slug: &str, workload: &Value) -> Result<()> {
        let secret = &workload["spec"]["unseal"]["credentialsSecretRef"]["name"];
        wait_for(&format!("the allowlist of {slug} to name {secret}"), || {
            let roles =
                format!("/apis/rbac.authorization.k8s.io/v1/namespaces/tenant-{slug}/roles");
            let role = self.get(&format!("{roles}/openbao-operator-tenant-secrets-reader"))?;
            let mut named = items(&role["rules"]).iter().flat_map(|it| items(&it["resourceNames"]));
            ensure!(named.any(|name| name == secret), "{role:#}");
            Ok(())
        })
    }

    pub fn wait_gone(&self, slug: &str) -> Result<()> {
        wait_for(&format!("{slug} to be gone"), || {
            let tenant = self.get(&format!("{TENANTS}/{slug}"))?;
            ensure!(tenant.is_null(), "its status is {:#}", tenant["status"]);
            Ok(())
        })
    }

    pub fn realm(&self) -> &'a Realm {
        self.providers.keycloak().expect("Keycloak").realm()
    }

    pub fn s3(&self) -> &'a S3 {
        self.providers.store().admin()
    }

    /// Everything with `slug` in its name, so that a duplicate or an orphan shows.
    pub fn state(&self, slug: &str) -> Result<State> {
        let mut state = State::default();
        self.read_kubernetes(slug, &mut state)?;
        self.read_keycloak(slug, &mut state)?;
        self.read_s3(slug, &mut state)?;
        self.read_postgres(slug, &mut state)?;
        Ok(state)
    }

    fn read_kubernetes(&self, slug: &str, state: &mut State) -> Result<()> {
        let own = format!("namespaces/tenant-{slug}");
        let shared = format!("namespaces/{CLUSTER_NAMESPACE}");
        let mut add = |object: &Value, kind: &str| {
            let name = text(&object["metadata"]["name"]);
            state.add(&format!("kubernetes/{kind}/{name}"), &essence(object));
        };
        add(&self.get(&format!("{TENANTS}/{slug}"))?, "tenant");
        add(&self.get(&format!("/api/v1/{own}"))?, "namespace");
        for record in items(&self.get("/apis/tenure.dev/v1alpha1/retainedtenants")?["items"]) {
            if text(&record["metadata"]["name"]).contains(slug) {
                add(record, "retained");
            }
        }
        for (group, namespace, kind) in [
            ("api/v1", &own, "resourcequotas"),
            ("api/v1", &own, "limitranges"),
            ("api/v1", &own, "secrets"),
            ("api/v1", &own, "pods"),
            ("apis/apps/v1", &own, "replicasets"),
            ("apis/networking.k8s.io/v1", &own, "networkpolicies"),
            ("apis/rbac.authorization.k8s.io/v1", &own, "roles"),
            ("apis/rbac.authorization.k8s.io/v1", &own, "rolebindings"),
            ("api/v1", &shared, "secrets"),
            ("apis/postgresql.cnpg.io/v1", &shared, "databases"),
            ("apis/postgresql.cnpg.io/v1", &shared, "databaseroles"),
        ] {
            for object in items(&self.get(&format!("/{group}/{namespace}/{kind}"))?["items"]) {
                if *namespace == own || text(&object["metadata"]["name"]).contains(slug) {
                    add(object, kind);
                }
            }
        }
        Ok(())
    }

    fn read_keycloak(&self, slug: &str, state: &mut State) -> Result<()> {
        let realm = self.realm();
        let search = format!("search={slug}&briefRepresentation=false");
        let mut organizations = realm.get(&format!("/organizations?{search}"))?;
        if items(&organizations).is_empty() {
            organizations = json!([realm.organization(slug)?]);
        }
        state.add("keycloak/organizations", &organizations);
        let mut group = realm.group(&format!("/tenants/{slug}"))?;
        if let Some(id) = group["id"].as_str() {
            group["subGroups"] = realm.get(&format!("/groups/{id}/children"))?;
        }
        state.add("keycloak/group", &group);
        Ok(())
    }

    fn read_s3(&self, slug: &str, state: &mut State) -> Result<()> {
        let (store, admin) = (self.providers.store(), self.s3());
        for bucket in &store.buckets(slug)? {
            let versioning = call(admin.s3.get_bucket_versioning().bucket(bucket).send())?.status;
            let versioning = versioning.as_ref().map_or("off", |status| status.as_str());
            let mut found = json!({"tags": admin.tags(bucket)?, "versioning": versioning});
            if store.ceph().is_some() {
                found["policy"] =
                    call(admin.s3.get_bucket_policy().bucket(bucket).send())?.policy.into();
                let block = call(admin.s3.get_public_access_block().bucket(bucket).send())?;
                found["block"] = format!("{:?}", block.public_access_block_configuration).into();
            }
            state.add(&format!("s3/buckets/{bucket}"), &found);
        }
        for (name, keys) in store.identities(slug)? {
            state.add(&format!("s3/iam/{name}"), &json!({"exists": true, "keys": keys}));
        }
        Ok(())
    }

    fn read_postgres(&self, slug: &str, state: &mut State) -> Result<()> {
        let name = names::database(slug);
        let roles = format!(
            "SELECT rolname, to_jsonb(r) || jsonb_build_object('comment', \
             shobj_description(oid, 'pg_authid')) FROM pg_roles r WHERE rolname ~ '{name}'"
        );
        let databases = format!(
            "SELECT datname, to_jsonb(d) FROM (SELECT oid, datname, datdba::regrole, datacl, \
             datallowconn, datconnlimit, datistemplate FROM pg_database) d WHERE datname ~ '{name}'"
        );
        let admin = self.providers.postgres().admin()?;
        for (kind, query) in [("roles", roles), ("databases", databases)] {
            for row in admin.query(&query)? {
                let (name, found) = row.split_once('|').context("two columns")?;
                state.add(&format!("postgres/{kind}/{name}"), &serde_json::from_str(found)?);
            }
        }
        Ok(())
    }

    /// What the tenant's two Secrets hold now.
    pub fn credentials(&self, slug: &str) -> Result<Credentials> {
        let secret = |name| -> Result<BTreeMap<String, String>> {
            let secret = self.get(&format!("/api/v1/namespaces/tenant-{slug}/secrets/{name}"))?;
            Ok(serde_json::from_value(essence(&secret)["data"].take())?)
        };
        let (storage, database) = (secret(names::STORAGE_SECRET)?, secret(names::DATABASE_SECRET)?);
        // The Secret names the proxy's port, where a tenant's writes would count as Tenure's.
        let mut login = tokio_postgres::Config::new();
        login.host("127.0.0.1").port(self.providers.postgres().port());
        login.user(&database["PGUSER"]).password(&database["PGPASSWORD"]);
        login.dbname(&database["PGDATABASE"]);
        let bucket = names::bucket("", slug, "data");
        Ok(Credentials { s3: S3::from_secret(&storage)?, bucket, login })
    }
}

/// An object less what the API server assigns, with a Secret's data decoded.
fn essence(object: &Value) -> Value {
    let Some(mut fields) = object.as_object().cloned() else {
        return Value::Null;
    };
    let metadata = &object["metadata"];
    let mut annotations = metadata["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    fields["metadata"] = json!({
        "labels": metadata["labels"],
        "annotations": annotations,
        "finalizers": metadata["finalizers"],
        "ownerReferences": metadata["ownerReferences"],
        "deletionTimestamp": metadata["deletionTimestamp"],
    });
    if let Some(Value::Object(data)) = fields.get_mut("data") {
        for (key, value) in data {
            *value = json!(secret_value(object, key).ok());
        }
    }
    if object["spec"]["hard"].is_object() {
        // Usage, which the quota controller fills in at its own pace.
        fields.remove("status");
    }
    fields.into()
}

/// A tenant's application.
pub struct Credentials {
    s3: S3,
    bucket: String,
    login: tokio_postgres::Config,
}

impl Credentials {
    /// Leaves two versions of an object, an unfinished upload and a row.
    pub fn write_data(&self) -> Result<()> {
        self.s3.put(&self.bucket, "ledger", "draft")?;
        self.s3.put(&self.bucket, "ledger", &self.bucket)?;
        call(self.s3.s3.create_multipart_upload().bucket(&self.bucket).key("large").send())?;
        let create = format!("CREATE TABLE ledger AS SELECT '{}' AS entry", self.bucket);
        Session::open(&self.login)?.query(&create).map(drop)
    }

    pub fn must_read_data(&self) -> Result<()> {
        let object = self.s3.get(&self.bucket, "ledger").context("read the tenant's object")?;
        ensure!(object == self.bucket, "the object holds {object:?}");
        let session = Session::open(&self.login).context("log in as the tenant")?;
        let rows = session.query("TABLE ledger")?;
        ensure!(rows == [self.bucket.as_str()], "the table holds {rows:?}");
        Ok(())
    }

    pub fn must_be_refused(&self) -> Result<()> {
        let refusal = self.s3.get(&self.bucket, "ledger").err().context("the old keys work")?;
        ensure!(refusal.to_string().contains("InvalidAccessKeyId"), "{refusal}");
        let refusal = Session::open(&self.login).err().context("the old password works")?;
        ensure!(refusal.to_string().contains("password authentication failed"), "{refusal}");
        Ok(())
    }
}
