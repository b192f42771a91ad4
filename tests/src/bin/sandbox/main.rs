//! `make up`, `make down`, `make portal`, `make lifecycle`, and what else needs a pinned program.

mod supervisor;
mod walk;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tenure_tests::kubectl::is_ready;
use tenure_tests::portal::{self, WORLD_FILE};
use tenure_tests::{Sandbox, chart, in_repository, items, text, wait_for};

const LOG: &str = "sandbox.log";

/// Runs Tenure on this machine, against a real Kubernetes API server and real providers.
#[derive(Parser)]
enum Action {
    /// Start the sandbox in the background, or bring a running one up to date.
    Up,
    /// Stop the sandbox and delete its data.
    Down,
    /// Add Temporal, the worker and the portal to the running sandbox, or restart the last two.
    Portal,
    /// Walk a tenant through its life with tenure-lifecycle.
    Lifecycle,
    /// Run npm in portal/web, with the pinned Node.
    #[command(disable_help_flag = true)]
    Npm {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Render the chart into manifests/install.
    Render,
    /// What `up` runs in the background.
    #[command(hide = true)]
    Supervise,
}

fn main() -> Result<()> {
    let dir = in_repository(".sandbox");
    match Action::parse() {
        Action::Up => up(&dir),
        Action::Down => down(&dir),
        Action::Portal => serve_portal(&dir),
        Action::Npm { args } => Err(portal::npm()?.args(args).exec()).context("run npm"),
        Action::Lifecycle => walk::run(&dir),
        Action::Render => Ok(fs::write(in_repository(chart::INSTALL), chart::install()?)?),
        Action::Supervise => supervisor::run(&dir),
    }
}

fn up(dir: &Path) -> Result<()> {
    let path = dir.join(LOG);
    if let Some(pid) = supervisor::find(dir)? {
        if dir.join("env").exists() {
            ask(dir, pid, supervisor::UPDATE)?;
        } else {
            follow(BufReader::new(File::open(&path)?), || Ok(supervisor::find(dir)?.is_some()))?;
        }
    } else {
        clear(dir)?;
        fs::create_dir_all(dir)?;
        let log = File::create(&path)?;
        let mut child = Command::new(std::env::current_exe()?)
            .arg("supervise")
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        let log = BufReader::new(File::open(&path)?);
        follow(log, || Ok(child.try_wait()?.is_none()))?;
    }
    show_examples(&Sandbox::join(dir)?)?;
    println!("\nTo use kubectl, helm and the rest with the sandbox, paste:\n");
    println!("    source {}\n", dir.join("env").display());
    Ok(())
}

fn serve_portal(dir: &Path) -> Result<()> {
    let pid = supervisor::find(dir)?.filter(|_| dir.join("env").exists());
    ask(dir, pid.context("no sandbox is running: run `make up`")?, supervisor::PORTAL)?;
    let world: Value = serde_json::from_slice(&fs::read(dir.join(WORLD_FILE))?)?;
    let (people, tenants) = (&world["people"], &world["tenants"]);
    let (team, other) = (text(&tenants["team"]), text(&tenants["other"]));
    println!("\nThe portal is at {}\n", text(&world["url"]));
    println!("Sign in with the password {} as:\n", text(&people["admin"]["password"]));
    for (person, role) in [
        ("admin", "a platform admin".into()),
        ("operator", "a platform admin who may not adopt".into()),
        ("acmeAdmin", format!("an admin of the tenant {team}")),
        ("acmeMember", format!("a member of {team}")),
        ("otherAdmin", format!("an admin of {other}")),
        ("newcomer", "in no tenant, for an admin to add".into()),
    ] {
        println!("    {:8} {role}", text(&people[person]["username"]));
    }
    println!(
        "\nYour browser will warn of Keycloak's certificate, which the sandbox's own CA signed."
    );
    Ok(())
}

/// Signals the supervisor, and follows what it logs from then on.
fn ask(dir: &Path, supervisor: Pid, request: Signal) -> Result<()> {
    let mut log = BufReader::new(File::open(dir.join(LOG))?);
    std::io::copy(&mut log, &mut std::io::sink())?;
    kill(supervisor, request)?;
    follow(log, || Ok(supervisor::find(dir)?.is_some()))
}

/// Shows the supervisor's progress until it has finished or failed.
fn follow(mut log: impl BufRead, mut alive: impl FnMut() -> Result<bool>) -> Result<()> {
    let mut line = String::new();
    loop {
        let was_alive = alive()?;
        log.read_line(&mut line)?;
        match line.strip_suffix('\n') {
            Some(supervisor::READY) => return Ok(()),
            Some(supervisor::FAILED) => bail!("the sandbox is not up to date; see .sandbox/*.log"),
            Some(_) => print!("{}", std::mem::take(&mut line)),
            None if was_alive => std::thread::sleep(Duration::from_millis(100)),
            None => bail!("the sandbox did not start; see .sandbox/*.log"),
        }
    }
}

fn show_examples(sandbox: &Sandbox) -> Result<()> {
    println!("Applying the example tenants");
    let kubectl = &sandbox.kubectl;
    let with_providers = sandbox.addresses.has_providers.then_some(["full", "team"]);
    for folder in ["tenants"].into_iter().chain(with_providers.into_iter().flatten()) {
        let folder = in_repository("manifests/examples").join(folder);
        let folder = folder.to_string_lossy();
        // A tenant is refused until the webhook has seen the profile applied just before it.
        let apply = || kubectl.try_run(["apply", "-f", &folder]);
        tenure_tests::wait::wait_within(Duration::from_secs(20), "the examples to apply", apply)?;
        wait_for("the example tenants to be Ready", || {
            let applied = kubectl.try_get(["-f", &folder])?;
            let applied = match &applied["items"] {
                list if list.is_array() => items(list),
                _ => std::slice::from_ref(&applied),
            };
            for object in applied {
                let kind = &object["kind"];
                let tenant = kind == "PlatformTenant" || kind == "NamespaceTenant";
                let (name, status) = (&object["metadata"]["name"], &object["status"]);
                ensure!(!tenant || is_ready(object), "{name} has {status:#}");
            }
            Ok(())
        })?;
    }
    for list in ["platformtenants", "namespacetenants --all-namespaces"] {
        let table = kubectl.try_run(format!("get {list}"))?;
        if !table.is_empty() {
            print!("\n$ kubectl get {list}\n{table}");
        }
    }
    Ok(())
}

fn down(dir: &Path) -> Result<()> {
    if let Some(pid) = supervisor::find(dir)? {
        // Its janitor does the rest, and removes the pid files last.
        kill(pid, Signal::SIGTERM)?;
        wait_for("the sandbox to stop", || {
            for entry in dir.read_dir()? {
                let path = entry?.path();
                let running = path.extension().is_some_and(|extension| extension == "pid");
                ensure!(!running, "{} is still there", path.display());
            }
            Ok(())
        })?;
    }
    clear(dir)?;
    println!("The sandbox is down.");
    Ok(())
}

fn clear(dir: &Path) -> Result<()> {
    if dir.exists() {
        fs::remove_dir_all(dir).with_context(|| format!("remove {}", dir.display()))?;
    }
    Ok(())
}
