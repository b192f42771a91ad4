//! A network of a test's own, for what has to listen beyond loopback.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::unistd::Uid;
use tenure_tests::{Program, tools};

/// Holds the network namespace that the test was started in.
const OUTER: &str = "TENURE_OUTER_NETWORK";

/// Runs `prepare`, which may download, and then runs the calling test again in a new network
/// namespace, where it does `test`. The namespace has no name, so it ends with its last process.
pub fn isolated(prepare: impl FnOnce() -> Result<()>, test: impl FnOnce()) {
    let network = std::fs::read_link("/proc/self/ns/net").unwrap();
    if std::env::var_os(OUTER).is_some_and(|outer| network != outer) {
        ip("link set lo up").unwrap();
        return test();
    }
    assert!(Uid::effective().is_root(), "this test makes a network namespace: run it as root");
    require(&[("unshare", "util-linux"), ("ip", "iproute2")]).unwrap();
    for tool in [tools::ETCD, tools::kubernetes(), tools::KUBECTL, tools::HELM] {
        tool.prefix().unwrap();
    }
    prepare().unwrap();
    let status = Command::new("unshare")
        .arg("--net")
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
        .env(OUTER, network)
        .status();
    assert!(status.unwrap().success(), "it failed in its network namespace, as printed above");
}

pub fn ip(command: &str) -> Result<()> {
    Program::new("ip").args(command.split(' ')).run().map(drop)
}

/// Fails unless each program is on `PATH`, and names the Debian packages of those that are not.
pub fn require(programs: &[(&str, &str)]) -> Result<()> {
    let path = std::env::var_os("PATH").context("PATH is not set")?;
    let is_found = |name| std::env::split_paths(&path).any(|folder| folder.join(name).is_file());
    let (missing, packages): (Vec<_>, Vec<_>) =
        programs.iter().copied().filter(|(name, _)| !is_found(*name)).unzip();
    ensure!(
        missing.is_empty(),
        "not on PATH: {}. On Debian, run `apt-get install {}`",
        missing.join(", "),
        packages.join(" ")
    );
    Ok(())
}
