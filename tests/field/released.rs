//! A release's chart and binaries, from this repository's history.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tenure_tests::{Program, in_repository};

pub struct Released {
    pub chart: PathBuf,
    pub binaries: PathBuf,
}

impl Released {
    /// Builds it, unless an earlier run has.
    pub fn at(commit: &str) -> Result<Self> {
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let folder = scratch.join("released").join(commit);
        let (source, output) = (folder.join("source"), folder.join("target"));
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        let released =
            Self { chart: source.join("manifests/chart"), binaries: output.join("debug") };
        // A CI cache prunes the target folder file by file, so the marker alone proves nothing.
        let done = folder.join("done");
        let binaries = BINARIES.map(|name| released.binaries.join(name));
        if ![&done, &released.chart.join("Chart.yaml")]
            .into_iter()
            .chain(&binaries)
            .all(|path| path.exists())
        {
            extract(commit, &source)?;
            set_apart(commit, &source)?;
            build(&source, &output, scratch.parent().context("no target folder")?)?;
            File::create(done)?;
        }
        Ok(released)
    }
}

const BINARIES: [&str; 2] = ["tenure-controller", "tenure-webhook"];

fn extract(commit: &str, source: &Path) -> Result<()> {
    let archive = source.with_extension("tar");
    let git = Program::new("git").current_dir(in_repository(""));
    git.args(["archive", commit]).flag("--output", &archive).run().with_context(|| {
        format!(
            "cannot take the release {commit} from git's history. In a shallow clone, run \
             `git fetch --unshallow`"
        )
    })?;
    let _ = fs::remove_dir_all(source);
    fs::create_dir(source)?;
    Program::new("tar").arg("-xf").arg(&archive).current_dir(source).run()?;
    Ok(fs::remove_file(archive)?)
}

/// Cargo tells workspace members apart by name and version, not by where the workspace lies. Under
/// the checkout's version, the release's crates would take the place of the checkout's.
fn set_apart(commit: &str, source: &Path) -> Result<()> {
    let path = source.join("Cargo.toml");
    let manifest = fs::read_to_string(&path)?;
    let line = manifest.lines().find(|line| line.starts_with("version = \""));
    let line = line.context("the release's workspace has no version")?;
    let marked = format!("{}-at-{commit}\"", line.trim_end_matches('"'));
    Ok(fs::write(path, manifest.replacen(line, &marked, 1))?)
}

/// Compiled dependencies are shared through `build_dir`. Only the binaries go to `output`.
fn build(source: &Path, output: &Path, build_dir: &Path) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    // Not --locked: the lock file has to follow the new version. Its other entries stay.
    cargo.arg("build").args(BINARIES.map(|name| format!("--bin={name}"))).current_dir(source);
    cargo.env("CARGO_TARGET_DIR", output).env("CARGO_BUILD_BUILD_DIR", build_dir);
    // Cargo set these for the test. ring's build script watches them, and would run again.
    for (name, _) in std::env::vars_os() {
        let ours = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        if ours.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    ensure!(cargo.status()?.success(), "the release in {} does not build", source.display());
    Ok(())
}
