//! One sandbox and one Temporal server for all tests, and a registry and a worker for each.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use serde_json::{Value, json};
use tenure_tests::kubectl::CommandResult;
use tenure_tests::lifecycle::{self, Registry, Temporal};
use tenure_tests::providers::Forwarder;
use tenure_tests::{Options, Sandbox, Site, eventually, harness, text, unique};

pub struct World {
    pub sandbox: Sandbox,
    pub temporal: Temporal,
    /// The controller's way to S3.
    pub storage: Forwarder,
    kubeconfig: PathBuf,
    site: Arc<Site>,
}

pub fn world() -> &'static World {
    static WORLD: LazyLock<Result<World>> = LazyLock::new(|| {
        let (site, providers) = (Site::temporary("lifecycle")?, harness::providers());
        let temporal = Temporal::start(&site)?;
        let storage = Forwarder::new(&site, providers.store().port())?;
        let endpoint = format!("http://127.0.0.1:{}", storage.port());
        let options = Options {
            values: json!({
                "storage": {"endpoint": endpoint, "resyncSeconds": 2},
                "defaultProfile": {"spec": {"deletionGracePeriod": "1s"}},
            }),
            providers: Some(providers),
            ..Options::default()
        };
        let sandbox = harness::start(&site, options)?;
        let kubeconfig = lifecycle::install_account(&site, &sandbox.kubectl)?;
        temporal.wait_ready()?;
        Ok(World { sandbox, temporal, storage, kubeconfig, site })
    });
    harness::take_turn();
    let world = WORLD.as_ref().unwrap_or_else(|error| panic!("no sandbox: {error:#}"));
    harness::show_logs_on_failure(world.site.dir());
    world
}

/// Held by a test whose tenant has a bucket, since it may cut S3 off.
static STORAGE: Mutex<()> = Mutex::new(());
/// Held by every test, and for writing by one that stops the webhook or the controller.
static TENURE: RwLock<()> = RwLock::new(());

pub fn needs_tenure() -> RwLockReadGuard<'static, ()> {
    TENURE.read()
}

pub fn disrupts_tenure() -> RwLockWriteGuard<'static, ()> {
    TENURE.write()
}

/// S3 works from now on, whatever a failed test has left.
pub fn takes_storage() -> MutexGuard<'static, ()> {
    let turn = STORAGE.lock();
    world().storage.open().unwrap();
    turn
}

/// A tenant in a registry of its own.
pub struct Case {
    pub tenant: String,
    /// For kubectl.
    pub object: String,
    registry: Registry,
}

impl Case {
    /// With its worker running.
    pub fn new(label: &str) -> Self {
        let (world, tenant) = (world(), unique(label));
        let superuser = world.sandbox.providers().postgres().admin_config("postgres");
        let name = format!("registry-{tenant}");
        let registry =
            Registry::new(&name, &world.temporal, &superuser, &world.kubeconfig).unwrap();
        registry.start_worker().unwrap();
        Self { object: format!("platformtenant {tenant}"), tenant, registry }
    }

    /// `create` or `update`, with any flags.
    pub fn ask(&self, command: &str, spec: &Value) -> CommandResult {
        let line = format!("{command} {} --spec /dev/stdin --timeout 240", self.tenant);
        self.run(line, &spec.to_string())
    }

    pub fn delete(&self, flags: &str) -> CommandResult {
        self.run(format!("delete {} --timeout 240 {flags}", self.tenant), "")
    }

    pub fn row(&self) -> Value {
        self.registry.row(&self.tenant).unwrap()
    }

    /// Waits until the row has these columns.
    #[track_caller]
    pub fn wait_row(&self, columns: Value) -> Value {
        eventually(&format!("a row with {columns}"), || {
            let row = self.registry.row(&self.tenant)?;
            let matches =
                columns.as_object().unwrap().iter().all(|(name, value)| row[name] == *value);
            ensure!(matches, "it is {row:#}\n{}", self.worker.log_tail(10));
            Ok(row)
        })
    }

    /// Waits until the row's `retrying` holds `why`.
    #[track_caller]
    pub fn wait_retrying(&self, why: &str) -> Value {
        eventually("the row to show a retry", || {
            let row = self.registry.row(&self.tenant)?;
            ensure!(text(&row["retrying"]).contains(why), "it is {row:#}");
            Ok(row)
        })
    }

    /// `temporal workflow COMMAND` on the tenant's workflow.
    pub fn workflow(&self, command: &str) -> Result<Value> {
        let line = format!("workflow {command} -w {}/{} -o json", self.name, self.tenant);
        Ok(serde_json::from_str(&world().temporal.cli(line)?)?)
    }

    /// Waits until the workflow's latest run has this status, and gives its history.
    #[track_caller]
    pub fn wait_workflow(&self, status: &str) -> Value {
        eventually(&format!("the workflow to be {status}"), || {
            let described = self.workflow("describe")?;
            let actual = text(&described["workflowExecutionInfo"]["status"]);
            ensure!(actual.ends_with(status), "it is {actual}");
            // Another run may have begun since.
            let run = text(&described["workflowExecutionInfo"]["execution"]["runId"]);
            self.workflow(&format!("show --run-id {run}"))
        })
    }

    /// The systems that hold something of the tenant's, by their own word.
    pub fn remains(&self) -> Vec<&'static str> {
        let (sandbox, slug) = (&world().sandbox, &self.tenant);
        let providers = sandbox.providers();
        let (s3, sql) = (providers.store().admin(), providers.postgres().admin().unwrap());
        let database = format!("tenant_{}", slug.replace('-', "_"));
        let any = |query: String| !sql.query(&query).unwrap().is_empty();
        let found = [
            ("object", sandbox.kubectl.exists(&self.object)),
            ("namespace", sandbox.kubectl.exists(format!("namespace tenant-{slug}"))),
            ("bucket", s3.buckets().unwrap().iter().any(|bucket| bucket.starts_with(slug))),
            ("IAM", !s3.iam_names(slug).unwrap().is_empty()),
            ("database", any(format!("SELECT FROM pg_database WHERE datname = '{database}'"))),
            ("role", any(format!("SELECT FROM pg_roles WHERE rolname = '{database}'"))),
            ("Organization", !self.organization().is_null()),
        ];
        found.into_iter().filter_map(|(system, found)| found.then_some(system)).collect()
    }

    /// The UUID of the tenant's Organization, or null.
    pub fn organization(&self) -> Value {
        let keycloak = world().sandbox.providers().keycloak();
        keycloak.map_or(Value::Null, |k| k.realm().organization(&self.tenant).unwrap()["id"].take())
    }
}

impl Deref for Case {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.registry
    }
}

pub fn with_bucket() -> Value {
    json!({"storage": {"buckets": [{"name": "models"}]}})
}

/// The row that a successful command printed.
#[track_caller]
pub fn printed(outcome: CommandResult) -> Value {
    serde_json::from_str(&outcome.allowed().stdout).unwrap()
}

pub const NOTHING: [&str; 0] = [];
