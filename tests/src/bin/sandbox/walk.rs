//! `make lifecycle`: one tenant's life, driven by `tenure-lifecycle`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tenure_tests::lifecycle::{self, NAME, Registry, Temporal};
use tenure_tests::{Sandbox, Site, in_repository};

/// Expects the variables of `.sandbox/env`. Temporal and the worker end with it.
pub fn run(dir: &Path) -> Result<()> {
    let sandbox = Sandbox::join(dir)?;
    ensure!(
        sandbox.addresses.has_providers,
        "the registry needs PostgreSQL: run `make down`, and unset TENURE_NO_PROVIDERS"
    );
    let variable = |name| std::env::var(name).context("source .sandbox/env first");
    let mut superuser = tokio_postgres::Config::new();
    superuser.host("127.0.0.1").port(variable("PGPORT")?.parse()?).dbname("postgres");
    superuser.user(variable("PGUSER")?).password(variable("PGPASSWORD")?);
    // On loopback. The CA that this process trusts is its own, and not the running sandbox's.
    superuser.ssl_mode(tokio_postgres::config::SslMode::Disable);

    let site = Site::at(&dir.join("lifecycle"))?;
    // For the worker's kubeconfig.
    site.write("ca.crt", std::fs::read(dir.join("ca.crt"))?)?;
    println!("Starting Temporal and the worker. Their logs are in {}", site.dir().display());
    let temporal = Temporal::start(&site)?;
    let kubeconfig = lifecycle::install_account(&site, &sandbox.kubectl)?;
    let registry = Registry::new(NAME, &temporal, &superuser, &kubeconfig)?;
    temporal.wait_ready()?;
    registry.start_worker()?;

    let example = |line: &str| {
        println!("\n$ {NAME} {line}");
        let program = registry.program.clone().current_dir(in_repository(""));
        let status = program.args(line.split(' ')).command().status()?;
        ensure!(status.success(), "`{NAME} {line}` failed");
        Ok(())
    };
    let inspect = || {
        example("list")?;
        let kubectl = "get platformtenants";
        print!("\n$ kubectl {kubectl}\n{}", sandbox.kubectl.try_run(kubectl)?);
        print!("\n$ temporal workflow list\n{}", temporal.cli("workflow list")?);
        anyhow::Ok(())
    };
    example("create umbrella --spec lifecycle/tenant.yaml")?;
    inspect()?;
    example("delete umbrella")?;
    inspect()
}
