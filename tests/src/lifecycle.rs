//! The lifecycle: a real Temporal dev server, and registries with their workers.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio_postgres::Config;

use crate::cluster::write_kubeconfig;
use crate::kubectl::{Args, CommandResult};
use crate::providers::Session;
use crate::{Kubectl, Process, Program, Site, in_repository, tools};

/// The binary, and the ServiceAccount and namespace of `lifecycle/rbac.yaml`.
pub const NAME: &str = "tenure-lifecycle";

/// Keeps its state in memory.
pub struct Temporal {
    site: Arc<Site>,
    port: u16,
    home: PathBuf,
    process: Process,
}

impl Temporal {
    /// Does not wait for it.
    pub fn start(site: &Arc<Site>) -> Result<Self> {
        let (port, home) = (site.port()?, site.data_dir("temporal")?);
        let program = Program::new(tools::TEMPORAL.bin("temporal")?)
            .args(["server", "start-dev", "--headless", "--ip=127.0.0.1"])
            .flag("--port", port.to_string())
            .flag("--http-port", site.port()?.to_string())
            .flag("--metrics-port", site.port()?.to_string())
            .env("HOME", &home)
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "true");
        let process = site.spawn("temporal", program)?;
        Ok(Self { site: site.clone(), port, home, process })
    }

    pub fn wait_ready(&self) -> Result<()> {
        self.process.wait_until(|| self.cli("workflow count").map(drop))
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Runs the `temporal` command.
    pub fn cli(&self, args: impl Args) -> Result<String> {
        self.aim(Program::new(tools::TEMPORAL.bin("temporal")?)).args(args.words()).run()
    }

    fn aim(&self, program: Program) -> Program {
        program.env("TEMPORAL_ADDRESS", format!("127.0.0.1:{}", self.port)).env("HOME", &self.home)
    }
}

/// Applies `lifecycle/rbac.yaml`, and writes a kubeconfig for its ServiceAccount.
pub fn install_account(site: &Site, kubectl: &Kubectl) -> Result<PathBuf> {
    kubectl.try_apply(std::fs::read_to_string(in_repository("lifecycle/rbac.yaml"))?)?;
    let token = kubectl.try_run(["-n", NAME, "create", "token", NAME, "--duration=24h"])?;
    let url = kubectl.try_run("config view --minify -o jsonpath={.clusters[0].cluster.server}")?;
    write_kubeconfig(site, "lifecycle.kubeconfig", url.trim(), token.trim())
}

/// A database, and a worker that has not been started.
pub struct Registry {
    pub name: String,
    pub worker: Process,
    /// `tenure-lifecycle`, with no way to reach Kubernetes.
    pub program: Program,
    url: String,
}

impl Registry {
    /// `superuser` creates a login and a database, both called `name`, unless they exist.
    pub fn new(
        name: &str,
        temporal: &Temporal,
        superuser: &Config,
        kubeconfig: &std::path::Path,
    ) -> Result<Self> {
        let (admin, password) = (Session::open(superuser)?, crate::unique("password"));
        if admin.query(&format!("SELECT FROM pg_database WHERE datname = '{name}'"))?.is_empty() {
            admin.query(&format!(r#"CREATE ROLE "{name}" LOGIN"#))?;
            admin.query(&format!(r#"CREATE DATABASE "{name}" OWNER "{name}""#))?;
            admin.query(&format!(r#"REVOKE ALL ON DATABASE "{name}" FROM PUBLIC"#))?;
        }
        admin.query(&format!(r#"ALTER ROLE "{name}" PASSWORD '{password}'"#))?;
        let port = superuser.get_ports().first().context("PostgreSQL's port is not set")?;
        let url = format!("postgres://{name}:{password}@127.0.0.1:{port}/{name}");

        let binary = tools::built(NAME)?;
        let program =
            temporal.aim(Program::new(binary)).env("REGISTRY_URL", &url).env("REGISTRY_NAME", name);
        let worker = program.clone().arg("worker").env("KUBECONFIG", kubeconfig);
        let worker = Process::new(&temporal.site, &format!("worker-{name}"), worker);
        Ok(Self { name: name.into(), worker, program, url })
    }

    /// Starts the worker, and waits until it has connected to everything.
    pub fn start_worker(&self) -> Result<()> {
        let starts = || self.worker.log().matches("the worker has started").count();
        let before = starts();
        self.worker.start()?;
        self.worker.wait_until(|| {
            ensure!(starts() > before, "not yet");
            Ok(())
        })
    }

    /// Runs a command, with `input` as its `/dev/stdin`.
    pub fn run(&self, args: impl Args, input: &str) -> CommandResult {
        CommandResult::of(&self.program, args.words(), input)
    }

    /// The registry's URL, for a client that reaches PostgreSQL at another port.
    pub fn url_at(&self, port: u16) -> Result<String> {
        let mut url = url::Url::parse(&self.url)?;
        url.set_port(Some(port)).ok().context("the registry's URL has no host")?;
        Ok(url.into())
    }

    /// A session as the registry's own login.
    pub fn sql(&self) -> Result<Session> {
        Session::from_url(&self.url)
    }

    /// A tenant's row, straight from PostgreSQL.
    pub fn row(&self, tenant: &str) -> Result<Value> {
        let select = format!("SELECT to_jsonb(tenants) FROM tenants WHERE name = '{tenant}'");
        Ok(serde_json::from_str(self.sql()?.query(&select)?.first().context("no such row")?)?)
    }
}
