//! What the kernel says that a process has used.

use anyhow::{Context, Result};
use tenure_tests::Process;

/// Linux's USER_HZ.
const TICKS_PER_SECOND: f64 = 100.0;

pub fn peak_mib(process: &Process) -> Result<f64> {
    status_mib(process, "VmHWM:")
}

pub fn resident_mib(process: &Process) -> Result<f64> {
    status_mib(process, "VmRSS:")
}

/// User and system time together.
pub fn cpu_seconds(process: &Process) -> Result<f64> {
    let stat = read(process, "stat")?;
    let (_, fields) = stat.rsplit_once(')').context("no command in /proc/PID/stat")?;
    let ticks = fields.split_whitespace().skip(11).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

fn status_mib(process: &Process, key: &str) -> Result<f64> {
    let status = read(process, "status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_suffix("kB"));
    Ok(line.with_context(|| format!("no {key}"))?.trim().parse::<f64>()? / 1024.0)
}

fn read(process: &Process, file: &str) -> Result<String> {
    let ended = || format!("{} has ended:\n{}", process.name(), process.log_tail(10));
    let pid = process.pid().with_context(ended)?;
    Ok(std::fs::read_to_string(format!("/proc/{pid}/{file}"))?)
}
