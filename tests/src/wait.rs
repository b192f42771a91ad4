//! Waiting on conditions. Nothing in the tests waits for a fixed time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Generous, since it only costs time when something is broken.
pub const DEADLINE: Duration = Duration::from_secs(240);

/// Retries `probe` until it succeeds. After [`DEADLINE`], fails with its last error.
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Result<T>) -> Result<T> {
    wait_within(DEADLINE, what, probe)
}

/// [`wait_for`] with another deadline.
pub fn wait_within<T>(
    deadline: Duration,
    what: &str,
    mut probe: impl FnMut() -> Result<T>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        match probe() {
            Ok(value) => return Ok(value),
            Err(error) if start.elapsed() > deadline => {
                return Err(error).with_context(|| format!("waited {deadline:?} for {what}"));
            }
            // Probes often start a process; many eager ones would starve what they wait for.
            Err(_) => std::thread::sleep(
                (start.elapsed() / 4).clamp(Duration::from_millis(50), Duration::from_secs(2)),
            ),
        }
    }
}

/// [`wait_for`] as an assertion. Write the probe with `anyhow::ensure!`, so that a failure shows
/// what was last seen.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Result<T>) -> T {
    match wait_for(what, probe) {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
