//! Tenants with an Organization, a bucket and a database.

use std::sync::Arc;

use anyhow::{Result, ensure};
use tenure_tests::providers::Providers;
use tenure_tests::{Site, wait_for};

use crate::figures::Figures;
use crate::floor::Floor;
use crate::install::{Install, names};
use crate::{Flags, alternate, full_floor, usage};

const PROVIDERS: [&str; 3] = ["identity", "storage", "database"];

/// Keycloak is several times slower until its JIT has run.
const WARM_UP: usize = 20;

/// Each side has fresh providers, since SeaweedFS slows with every IAM user that it holds.
pub fn measure(flags: &Flags, figures: &mut Figures) -> Result<()> {
    figures.record("full.tenants", flags.full_tenants as f64)?;
    let (warm, fleet) = (names("warm", 0..WARM_UP), names("fleet", 0..flags.full_tenants));
    for round in 0..flags.rounds {
        for side in alternate(round, [floor, tenure]) {
            let providers = Arc::new(Providers::start(&Site::temporary("bench-providers")?)?);
            ensure!(providers.keycloak().is_some(), "this measure needs Keycloak");
            side(figures, &Install::start(Some(providers))?, &warm, &fleet)?;
        }
    }
    Ok(())
}

fn floor(
    figures: &mut Figures,
    install: &Install,
    warm: &[String],
    fleet: &[String],
) -> Result<()> {
    let floor = Floor::take_over(install)?;
    full_floor::provision(&floor, warm)?;
    timed(figures, install, "floor", || full_floor::provision(&floor, fleet))
}

/// Records the seconds that `provision` gives, and how many the object store worked meanwhile.
fn timed(
    figures: &mut Figures,
    install: &Install,
    side: &str,
    provision: impl FnOnce() -> Result<f64>,
) -> Result<()> {
    let store = install.sandbox.providers().store().process();
    let before = usage::cpu_seconds(store)?;
    figures.record(&format!("full.{side}_s"), provision()?)?;
    figures.record(&format!("full.cpu.{side}.seaweedfs_s"), usage::cpu_seconds(store)? - before)
}

fn tenure(
    figures: &mut Figures,
    install: &Install,
    warm: &[String],
    fleet: &[String],
) -> Result<()> {
    let (sandbox, tenants) = (&install.sandbox, (warm.len() + fleet.len()) as f64);
    let ready = install.watch_ready();
    install.provision(&ready, warm)?;
    timed(figures, install, "tenure", || install.provision(&ready, fleet))?;
    install.wait_quiet()?;
    figures.record("full.controller.peak_mib", usage::peak_mib(sandbox.controller())?)?;
    figures.record("full.controller.cpu_s", usage::cpu_seconds(sandbox.controller())?)?;
    let writes = sandbox.tenure_writes().len();
    figures.record("full.writes_per_tenant", writes as f64 / tenants)?;
    record_calls(figures, install, "full", tenants)?;

    // A new leader checks each part of each tenant once, just as a resync does.
    sandbox.controller().restart()?;
    wait_for("a resync", || {
        let metrics = sandbox.controller().metrics()?;
        let runs = |step| metrics.count(&format!(r#"tenure_reconcile_total{{step="{step}"}}"#));
        ensure!(PROVIDERS.into_iter().all(|step| runs(step) >= tenants), "it goes on");
        Ok(())
    })?;
    install.wait_quiet()?;
    figures.record("full.resync.writes", (sandbox.tenure_writes().len() - writes) as f64)?;
    record_calls(figures, install, "full.resync", tenants)
}

fn record_calls(figures: &mut Figures, install: &Install, stem: &str, tenants: f64) -> Result<()> {
    let metrics = install.sandbox.controller().metrics()?;
    let series = metrics.0.lines().filter(|line| line.starts_with("tenure_provider_calls_total"));
    series.for_each(|line| eprintln!("   {line}"));
    PROVIDERS.into_iter().try_for_each(|provider| {
        let calls =
            metrics.count(&format!(r#"tenure_provider_calls_total{{provider="{provider}"}}"#));
        figures.record(&format!("{stem}.{provider}_calls_per_tenant"), calls / tenants)
    })
}
