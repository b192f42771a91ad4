//! Measures Tenure against baselines from the same run. `docs/performance.md` gives the method.

mod admission;
mod api;
mod arrivals;
mod capsule;
mod figures;
mod fleet;
mod floor;
mod full;
mod full_floor;
mod install;
mod noop;
mod portal;
mod reviews;
mod scale;
mod targets;
mod usage;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::figures::Figures;

/// The controller's default, which every baseline keeps to.
const CONCURRENCY: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Measure {
    /// A fleet against the floor; then one new tenant, a roll-out, a restart, idling and noise.
    Fleet,
    /// Creating a tenant through the API server, against the no-op webhook.
    Admission,
    /// A small fleet against a large one, and reviews a second in each.
    Scale,
    /// Tenants with identity, storage and a database, against a bare client.
    Full,
    /// The portal's list and search, with 100 tenants and with a large fleet.
    Portal,
    /// Capsule at its defaults and tuned. Needs --capsule-binary and --capsule-chart.
    Capsule,
}

/// Measures Tenure in the sandbox.
#[derive(Parser)]
#[command(name = "make bench ARGS=")]
struct Flags {
    /// Default: all, with Capsule if its binary is given.
    measures: Vec<Measure>,
    /// How often each side runs.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The size of `fleet`, `admission` and `capsule`.
    #[arg(long, default_value_t = 2000)]
    tenants: usize,
    /// The large fleet of `scale` and `portal`. The small one of `scale` is a tenth of it.
    #[arg(long, default_value_t = 10_000)]
    large: usize,
    /// The size of `full`.
    #[arg(long, default_value_t = 200)]
    full_tenants: usize,
    /// How many unrelated objects of each kind `fleet` adds.
    #[arg(long, default_value_t = 5000)]
    unrelated: usize,
    /// Capsule's controller.
    #[arg(long, requires = "capsule_chart")]
    capsule_binary: Option<PathBuf>,
    /// The folder of Capsule's unpacked Helm chart, of the same version.
    #[arg(long, requires = "capsule_binary")]
    capsule_chart: Option<PathBuf>,
    /// How long Capsule may take, before what it has finished is counted.
    #[arg(long, default_value_t = 600)]
    capsule_seconds: u64,
    /// Where each figure is saved as it is measured.
    #[arg(long, default_value_os_t = tenure_tests::in_repository("target/bench.json"))]
    output: PathBuf,
    /// Keeps those figures in the output that this run does not measure.
    #[arg(long)]
    keep: bool,
    /// Measures nothing, and prints the output's tables.
    #[arg(long)]
    show: bool,
    #[arg(long, hide = true)]
    in_own_network: bool,
    #[arg(long, hide = true)]
    serve_noop: Option<u16>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    if let Some(port) = flags.serve_noop {
        return noop::serve(port);
    }
    let mut figures = Figures::open(&flags.output, flags.keep || flags.show)?;
    if flags.in_own_network {
        return capsule::measure(&flags, &mut figures);
    }
    let mut measures = flags.measures.clone();
    if measures.is_empty() && !flags.show {
        measures = Measure::value_variants().to_vec();
        measures.retain(|measure| *measure != Measure::Capsule || flags.capsule_binary.is_some());
    }
    let mut failed = Vec::new();
    for measure in measures {
        let started = Instant::now();
        eprintln!("== {measure:?}");
        let outcome = match measure {
            Measure::Fleet => fleet::measure(&flags, &mut figures),
            Measure::Admission => admission::measure(&flags, &mut figures),
            Measure::Scale => scale::measure(&flags, &mut figures),
            Measure::Full => full::measure(&flags, &mut figures),
            Measure::Portal => portal::measure(&flags, &mut figures),
            Measure::Capsule => capsule::measure_in_own_network(&flags, &mut figures),
        };
        eprintln!("== {measure:?} took {:.0?}", started.elapsed());
        if let Err(error) = outcome {
            eprintln!("== {measure:?} failed: {error:#}");
            failed.push(measure);
        }
    }
    println!("{figures}\n{}\nSaved in {}", targets::table(&figures), flags.output.display());
    anyhow::ensure!(failed.is_empty(), "these measures did not finish: {failed:?}");
    Ok(())
}

/// Both sides of one round. They swap places each round, so that a drift favours neither.
fn alternate<T>(round: impl Into<usize>, mut sides: [T; 2]) -> [T; 2] {
    sides.rotate_left(round.into() % 2);
    sides
}
