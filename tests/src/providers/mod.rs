//! The services behind a tenant: real Keycloak, S3 and PostgreSQL, and a stand-in for
//! CloudNativePG. Any number of control planes may share one set.

mod ceph;
mod cnpg_stand_in;
mod forwarder;
mod keycloak;
mod object_store;
mod postgres;
mod realm;
pub mod s3;

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use parking_lot::Mutex;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};

pub use ceph::Ceph;
pub use cnpg_stand_in::CnpgStandIn;
pub use forwarder::Forwarder;
pub use keycloak::Keycloak;
pub use object_store::{ObjectStore, StoreKind};
pub use postgres::{Postgres, Session};
pub use realm::{IdToken, Realm, User};
pub use s3::{Keys, S3};

use crate::ca::Ca;
use crate::cluster::Cluster;
use crate::{Process, Site, tools};

/// The CloudNativePG Cluster that the stand-in answers for.
pub const CLUSTER: &str = "tenants";
pub const CLUSTER_NAMESPACE: &str = "databases";
/// The login with which the controller reads PostgreSQL's catalog and ends sessions.
pub const CATALOG_USER: &str = "tenure_catalog";

#[derive(Clone)]
pub struct Providers {
    site: Arc<Site>,
    keycloak: Option<Arc<Keycloak>>,
    /// The store that an install is pointed at.
    kind: StoreKind,
    /// By kind. Each is started on first use, and all take the same keys.
    stores: Arc<[OnceLock<ObjectStore>; 3]>,
    postgres: Arc<Postgres>,
    storage_keys: Keys,
    catalog_password: String,
    /// Held while something that all control planes share is set up.
    setup: Arc<Mutex<()>>,
}

/// What the providers run for one control plane.
pub struct Attachment {
    pub cnpg_stand_in: CnpgStandIn,
}

impl Providers {
    /// Starts the services, without waiting for them. Outside CI, a Keycloak that cannot be
    /// installed is done without.
    pub fn start(site: &Arc<Site>) -> Result<Self> {
        let keycloak = match Keycloak::install() {
            Err(error) if std::env::var_os("CI").is_none() => {
                announce(&format!("Running without identity: {error:#}"));
                None
            }
            installed => Some(installed.and_then(|_| Keycloak::start(site))?.into()),
        };
        let (id, secret) = ("sandbox-admin".into(), password());
        let storage_keys = Keys { id, secret, token: None };
        let providers = Self {
            site: site.clone(),
            keycloak,
            kind: StoreKind::chosen()?,
            stores: Arc::default(),
            postgres: Postgres::start(site)?.into(),
            storage_keys,
            catalog_password: password(),
            setup: Arc::default(),
        };
        providers.start_store(providers.kind)?;
        Ok(providers)
    }

    fn start_store(&self, kind: StoreKind) -> Result<&ObjectStore> {
        static STARTING: [Mutex<()>; 3] = [const { Mutex::new(()) }; 3];
        let (_starting, slot) = (STARTING[kind as usize].lock(), &self.stores[kind as usize]);
        match slot.get() {
            Some(store) => Ok(store),
            None => ObjectStore::start(kind, &self.site, &self.storage_keys)
                .map(|store| slot.get_or_init(|| store)),
        }
    }

    /// The same providers, with another store.
    pub fn with_store(&self, kind: StoreKind) -> Result<Arc<Self>> {
        self.start_store(kind)?.wait_ready()?;
        Ok(Arc::new(Self { kind, ..self.clone() }))
    }

    /// For a test that needs Ceph. Outside CI, a machine that cannot run it reports the test as
    /// skipped, by name.
    pub fn with_ceph_or_skip(&self) -> Option<Arc<Self>> {
        match Ceph::check_machine() {
            Err(why) if std::env::var_os("CI").is_none() => {
                announce_skip(&why.to_string());
                None
            }
            _ => Some(self.with_store(StoreKind::Ceph).expect("start Ceph")),
        }
    }

    /// Makes kube-apiserver accept the realm's ID tokens.
    pub fn apiserver_flags(&self) -> Vec<String> {
        let Some(keycloak) = &self.keycloak else {
            return Vec::new();
        };
        vec![
            format!("--oidc-issuer-url={}", keycloak.realm().issuer()),
            format!("--oidc-ca-file={}", self.site.ca_file().display()),
            format!("--oidc-client-id={}", realm::LOGIN_CLIENT),
            "--oidc-username-claim=preferred_username".into(),
            "--oidc-username-prefix=oidc:".into(),
            "--oidc-groups-claim=groups".into(),
            "--oidc-groups-prefix=oidc:".into(),
        ]
    }

    pub fn wait_ready(&self) -> Result<()> {
        self.postgres.wait_ready()?;
        self.store().wait_ready()?;
        self.keycloak().into_iter().try_for_each(Keycloak::wait_ready)
    }

    /// Gives a control plane CloudNativePG's CRDs, the stand-in, and the providers' Secrets in
    /// the install's `namespace`.
    pub fn attach(&self, cluster: &Cluster, namespace: &str) -> Result<Attachment> {
        self.create_catalog_login()?;
        cluster.install_crds("cloudnative-pg")?;
        let secret = |name: &str, mut data: Value| {
            data["ca.crt"] = Ca::sandbox().pem().into();
            let metadata = json!({"name": name, "namespace": namespace});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
        };
        let keys = &self.storage_keys;
        let client_secret = self.keycloak().map_or("", |k| k.realm().client_secret());
        let objects = json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": CLUSTER_NAMESPACE}},
            secret("keycloak", json!({"clientSecret": client_secret})),
            secret("s3", json!({"AWS_ACCESS_KEY_ID": keys.id, "AWS_SECRET_ACCESS_KEY": keys.secret})),
            secret("postgres", json!({"username": CATALOG_USER, "password": self.catalog_password})),
        ]});
        cluster.kubectl().try_apply(objects)?;
        let superuser = self.postgres.admin_config("postgres");
        let cnpg_stand_in = CnpgStandIn::new(cluster.client()?, superuser);
        Ok(Attachment { cnpg_stand_in })
    }

    fn create_catalog_login(&self) -> Result<()> {
        let _setup = self.setup.lock();
        let (admin, password) = (self.postgres.admin()?, &self.catalog_password);
        if admin.query(&format!("SELECT to_regrole('{CATALOG_USER}')"))? == [""] {
            let options = format!("LOGIN PASSWORD '{password}' IN ROLE pg_signal_backend");
            admin.query(&format!("CREATE ROLE {CATALOG_USER} {options}"))?;
        }
        Ok(())
    }

    /// The chart values that point at these services.
    pub fn values(&self) -> Value {
        let mut values = self.store().values();
        // Installs that share a store would each check it, and most tests have no use for that.
        values["storage"]["isolationCheckSeconds"] = 0.into();
        values["storage"]["enabled"] = true.into();
        values["storage"]["existingSecret"] = "s3".into();
        values["database"] = json!({
            "enabled": true, "cluster": CLUSTER, "namespace": CLUSTER_NAMESPACE,
            "host": "127.0.0.1", "port": self.postgres.port(), "existingSecret": "postgres",
            // The server lacks the files of the last.
            "allowedExtensions": ["vector", "pg_trgm", "postgis"],
        });
        if let Some(realm) = self.keycloak().map(Keycloak::realm) {
            values["identity"] = json!({
                "enabled": true, "url": realm.url(), "realm": realm.name(),
                "existingSecret": "keycloak",
            });
        }
        values
    }

    /// The administrators' credentials, for `.sandbox/env`.
    pub fn env(&self) -> Vec<(String, String)> {
        let port = self.postgres.port().to_string();
        let mut env = vec![
            ("AWS_ENDPOINT_URL", self.store().endpoint()),
            ("AWS_ACCESS_KEY_ID", &self.storage_keys.id),
            ("AWS_SECRET_ACCESS_KEY", &self.storage_keys.secret),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", &port),
            ("PGUSER", postgres::SUPERUSER),
            ("PGPASSWORD", self.postgres.password()),
        ];
        if let Some(realm) = self.keycloak().map(Keycloak::realm) {
            env.extend([
                ("KEYCLOAK_URL", realm.url()),
                ("KEYCLOAK_REALM", realm.name()),
                ("KEYCLOAK_ADMIN", realm::ADMIN),
                ("KEYCLOAK_ADMIN_PASSWORD", realm.admin_password()),
            ]);
        }
        let env = env.into_iter().map(|(k, v)| (k.into(), v.into()));
        env.chain(self.store().ceph().map(Ceph::env)).collect()
    }

    /// The folders that hold `psql` and `radosgw-admin`.
    pub fn path(&self) -> Result<Vec<PathBuf>> {
        let postgres = tools::POSTGRESQL.prefix()?.join("bin");
        Ok([postgres].into_iter().chain(self.store().ceph().map(Ceph::path)).collect())
    }

    pub fn processes(&self) -> Vec<&Process> {
        let mut processes = vec![self.postgres.process()];
        processes.extend(self.keycloak().map(Keycloak::process));
        processes
            .extend(self.stores.iter().filter_map(OnceLock::get).flat_map(ObjectStore::processes));
        processes
    }

    pub fn keycloak(&self) -> Option<&Keycloak> {
        self.keycloak.as_deref()
    }

    /// For a test that needs Keycloak. Without it, the test is reported as skipped, by name.
    pub fn keycloak_or_skip(&self) -> Option<&Keycloak> {
        if self.keycloak.is_none() {
            announce_skip("Keycloak is not installed");
        }
        self.keycloak()
    }

    pub fn store(&self) -> &ObjectStore {
        self.stores[self.kind as usize].get().expect("it is started before it is chosen")
    }

    /// The keys that Tenure is given for every store.
    pub fn storage_keys(&self) -> &Keys {
        &self.storage_keys
    }

    pub fn postgres(&self) -> &Postgres {
        &self.postgres
    }
}

pub(crate) fn password() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 24)
}

fn announce_skip(why: &str) {
    announce(&format!("SKIPPED {}: {why}", std::thread::current().name().unwrap_or_default()));
}

/// Writes past the test harness, which hides what a passing test prints.
fn announce(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
