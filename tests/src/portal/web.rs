//! The workspace's npm scripts, run with the pinned Node.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{in_repository, tools};

/// npm in `portal/web`. It keeps the user's environment, where mirrors and browsers are set.
pub fn npm() -> Result<Command> {
    let node = tools::NODE.prefix()?.join("bin");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path =
        std::env::join_paths([node.clone()].into_iter().chain(std::env::split_paths(&path)))?;
    let mut npm = Command::new(node.join("npm"));
    npm.current_dir(in_repository("portal/web"))
        .env("PATH", path)
        .env("npm_config_update_notifier", "false");
    Ok(npm)
}

pub(super) fn browser_tests(world: &Path, env: &[(&str, &str)]) -> Result<()> {
    let mut npm = npm()?;
    npm.args(["run", "e2e"]).env("TENURE_PORTAL_WORLD", world).envs(env.iter().copied());
    let output = npm.stdin(Stdio::null()).output().context("run npm")?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(output.status.success(), "the browser tests failed:\n{stdout}{stderr}");
    Ok(())
}
