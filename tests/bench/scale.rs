//! How time, memory and the webhook's speed change with the size of the fleet.

use anyhow::Result;

use crate::figures::Figures;
use crate::install::{Install, names};
use crate::{Flags, reviews, usage};

/// The large fleet takes minutes, so it is made once, between the rounds of the small one.
pub fn measure(flags: &Flags, figures: &mut Figures) -> Result<()> {
    figures.record("scale.large.tenants", flags.large as f64)?;
    for round in 0..flags.rounds {
        grow(figures, "small", flags.large / 10)?;
        if round == 0 {
            let few = Install::start(None)?;
            few.provision(&few.watch_ready(), &names("fleet", 0..flags.large / 50))?;
            few.wait_quiet()?;
            reviews::measure(figures, &few, "few")?;
            drop(few);
            let many = grow(figures, "large", flags.large)?;
            reviews::measure(figures, &many, "many")?;
            restart(figures, &many)?;
        }
    }
    Ok(())
}

fn grow(figures: &mut Figures, size: &str, tenants: usize) -> Result<Install> {
    let install = Install::start(None)?;
    let ready = install.watch_ready();
    install.provision(&ready, &names("first", 0..1))?;
    let empty = install.total(usage::peak_mib)?;
    let provision = || install.provision(&ready, &names("fleet", 0..tenants));
    let (seconds, cpu) = install.cpu_during(provision)?;
    install.wait_quiet()?;
    let mut record = |name: &str, value| figures.record(&format!("scale.{size}.{name}"), value);
    let tenants = tenants as f64;
    record("per_tenant_ms", seconds * 1e3 / tenants)?;
    record("per_tenant_kib", (install.total(usage::peak_mib)? - empty) * 1024.0 / tenants)?;
    for (process, seconds) in cpu {
        record(&format!("cpu.{process}_ms"), seconds * 1e3 / tenants)?;
    }
    for process in install.processes() {
        record(&format!("{}.peak_mib", process.name()), usage::peak_mib(process)?)?;
    }
    Ok(install)
}

/// A memory limit must also hold while a replica lists the whole fleet.
fn restart(figures: &mut Figures, install: &Install) -> Result<()> {
    install.sandbox.release().roll()?;
    install.wait_quiet()?;
    install.processes().into_iter().try_for_each(|process| {
        let name = format!("scale.large.{}.restart_peak_mib", process.name());
        figures.record(&name, usage::peak_mib(process)?)
    })
}
