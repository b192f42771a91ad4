//! The chart as `helm template` renders it, with no cluster.

use anyhow::Result;
use serde_json::{Value, json};

use crate::kubectl::CommandResult;
use crate::{Program, in_repository, tools};

/// The committed rendering, for users of kubectl and Kustomize.
pub const INSTALL: &str = "manifests/install/tenure.yaml";

/// Leaves out the uninstall hook, which kubectl would apply like any other object.
pub fn render(release: &str, namespace: &str, values: &Value) -> Result<CommandResult> {
    let home = tempfile::tempdir()?;
    let helm = Program::new(tools::HELM.bin("helm")?)
        .env("HOME", home.path())
        .args(["template", release])
        .arg(in_repository("manifests/chart"))
        .args(["--namespace", namespace, "--no-hooks", "--values=-"]);
    Ok(CommandResult::of(&helm, Vec::new(), &values.to_string()))
}

/// What [`INSTALL`] must hold.
pub fn install() -> Result<String> {
    let rendered = render("tenure", "tenure-system", &json!({}))?.result()?;
    // Helm does not manage these objects, and must not take them for its own.
    let lines = rendered.lines().filter(|line| line.trim() != "app.kubernetes.io/managed-by: Helm");
    let header = "# Generated from manifests/chart by `make generate`. Do not edit.";
    Ok([header].into_iter().chain(lines).flat_map(|line| [line, "\n"]).collect())
}
