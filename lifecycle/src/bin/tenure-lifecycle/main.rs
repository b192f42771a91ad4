//! Drives PlatformTenants from Temporal, with a tenant registry in PostgreSQL.

mod commands;
mod worker;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, Parser, Subcommand};
use serde_json::{Value, json};
use tenure_lifecycle::{DEFAULT_REGISTRY, Order, Registry, Request, RequestKind, parse_name};
use tenure_shared::process;
use tracing_subscriber::EnvFilter;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Above what the API server would store.
const MAX_SPEC_BYTES: u64 = 2 << 20;

/// Drives PlatformTenants from Temporal, with a tenant registry in PostgreSQL.
///
/// Temporal is found by TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and its other usual settings.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The registry's PostgreSQL database.
    #[arg(long, env = "REGISTRY_URL", hide_env_values = true)]
    registry_url: String,
    /// Names the task queue, starts each workflow id, and labels the registry's tenants.
    #[arg(long, env = "REGISTRY_NAME", default_value = DEFAULT_REGISTRY, value_parser = parse_name)]
    registry_name: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the workflows. Only this command talks to Kubernetes.
    Worker(worker::Flags),
    /// Create a tenant, and wait until it is Ready.
    Create {
        #[command(flatten)]
        target: Target,
        /// A file with the PlatformTenant's spec, as YAML or JSON. Default: an empty spec.
        #[arg(long)]
        spec: Option<PathBuf>,
    },
    /// Replace a tenant's spec, and wait until it is Ready with it.
    Update {
        #[command(flatten)]
        target: Target,
        /// A file with the whole new spec, as YAML or JSON.
        #[arg(long)]
        spec: PathBuf,
    },
    /// Delete a tenant, and wait until it is gone from every system.
    Delete(Target),
    /// Print a tenant's row, as JSON.
    Get { name: String },
    /// Print who asked for what, when, and what came of it, as JSON and newest first.
    History {
        name: String,
        /// The most requests to print.
        #[arg(long, default_value_t = 100)]
        limit: u32,
    },
    /// Print every tenant.
    List {
        /// Print whole rows, as JSON.
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
struct Target {
    /// The PlatformTenant's name.
    #[arg(value_parser = parse_name)]
    name: String,
    /// Return once the request is stored.
    #[arg(long)]
    no_wait: bool,
    /// Stop waiting after this many seconds. The request stands.
    #[arg(long, default_value_t = 900)]
    timeout: u32,
    /// Who is asking, for the history. Nothing checks it.
    #[arg(long, env = "USER", default_value = "unknown")]
    by: String,
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    if let Command::Worker(worker::Flags { log_format: Some(format), .. }) = cli.command {
        process::start_logs(format);
    } else {
        let filter = EnvFilter::try_from_default_env();
        let filter = filter.unwrap_or_else(|_| EnvFilter::new("warn,tenure_lifecycle=info"));
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
    }
    process::crypto();
    match run(cli).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(cli: Cli) -> Result<()> {
    let registry = Registry::open(&cli.registry_url, CONNECT_TIMEOUT).await?;
    let (target, request) = match cli.command {
        Command::Worker(flags) => return worker::run(registry, &cli.registry_name, flags).await,
        Command::History { name, limit } => {
            return commands::history(&registry, &name, limit).await;
        }
        Command::Get { name } => return commands::get(&registry, &name).await,
        Command::List { json } => return commands::list(&registry, json).await,
        Command::Create { target, spec: None } => (target, Request::Create(json!({}))),
        Command::Create { target, spec: Some(path) } => (target, Request::Create(spec(&path)?)),
        Command::Update { target, spec: path } => (target, Request::Update(spec(&path)?)),
        Command::Delete(target) => (target, Request::Delete),
    };
    let wait = (!target.no_wait).then(|| Duration::from_secs(target.timeout.into()));
    let kind = match request {
        Request::Create(_) => RequestKind::Create,
        Request::Update(_) => RequestKind::Update,
        _ => RequestKind::Delete,
    };
    let by = format!("{} (tenure-lifecycle)", target.by);
    let order = Order { request, kind, by, if_revision: None, based_on: None };
    commands::request(&registry, &cli.registry_name, &target.name, order, wait).await
}

fn spec(path: &Path) -> Result<Value> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_SPEC_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_SPEC_BYTES, "it is over {MAX_SPEC_BYTES} bytes");
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            anyhow!(
                "line {line} is not valid UTF-8, so the file may be in another encoding, such as \
                 Windows-1252 or UTF-16; save it as UTF-8"
            )
        })?;
        let spec: Value = serde_saphyr::from_str(text)?;
        ensure!(
            spec.is_object() && spec.get("apiVersion").is_none(),
            "give the fields under a PlatformTenant's `spec`, or {{}} for none"
        );
        Ok(spec)
    };
    read().with_context(|| format!("read the spec {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_in_another_encoding_is_refused_with_its_line() {
        let file = std::env::temp_dir().join(format!("tenure-spec-{}.yaml", std::process::id()));
        let files = [&b"slug: a\n# caf\xe9"[..], "\u{feff}slug: a\n# café".as_bytes()];
        let [bad, good] = files.map(|bytes| {
            std::fs::write(&file, bytes).unwrap();
            spec(&file).map_err(|error| format!("{error:#}"))
        });
        std::fs::remove_file(&file).unwrap();
        assert!(bad.unwrap_err().contains("line 2 is not valid UTF-8"));
        assert_eq!(good, Ok(json!({"slug": "a"})));
    }
}
