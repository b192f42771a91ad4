//! The samples of each figure, saved as they come.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub struct Figures {
    path: PathBuf,
    /// By name, which ends in the unit.
    samples: BTreeMap<String, Vec<f64>>,
    /// Those that this process has measured. Its first sample replaces an earlier run's.
    measured: BTreeSet<String>,
}

impl Figures {
    pub fn open(path: &Path, keep: bool) -> Result<Self> {
        let mut figures =
            Self { path: path.into(), samples: BTreeMap::new(), measured: BTreeSet::new() };
        match keep && path.exists() {
            true => figures.reload()?,
            false => figures.save()?,
        }
        Ok(figures)
    }

    pub fn reload(&mut self) -> Result<()> {
        let samples = serde_json::from_slice(&std::fs::read(&self.path)?);
        self.samples = samples.with_context(|| format!("read {}", self.path.display()))?;
        Ok(())
    }

    pub fn record(&mut self, name: &str, value: f64) -> Result<()> {
        anyhow::ensure!(value.is_finite(), "{name} is {value}");
        eprintln!("   {name} = {}", rounded(value));
        if self.measured.insert(name.into()) {
            self.samples.remove(name);
        }
        self.samples.entry(name.into()).or_default().push(value);
        self.save()
    }

    fn save(&self) -> Result<()> {
        let saved = std::fs::write(&self.path, serde_json::to_vec_pretty(&self.samples)?);
        saved.with_context(|| format!("write {}", self.path.display()))
    }

    pub fn median(&self, name: &str) -> Option<f64> {
        self.samples.get(name).map(|samples| quantile(samples, 0.5))
    }

    pub fn max(&self, name: &str) -> Option<f64> {
        self.samples.get(name).map(|samples| quantile(samples, 1.0))
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<44}{:>10}{:>10}{:>10}{:>8}", "Figure", "median", "min", "max", "rounds")?;
        for (name, samples) in &self.samples {
            let [median, min, max] = [0.5, 0.0, 1.0].map(|q| rounded(quantile(samples, q)));
            writeln!(f, "{name:<44}{median:>10}{min:>10}{max:>10}{:>8}", samples.len())?;
        }
        Ok(())
    }
}

/// Interpolates between neighbours. Not a number if there are no samples.
pub fn quantile(samples: &[f64], q: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let at = last as f64 * q;
    let (below, above) = (sorted[at.floor() as usize], sorted[at.ceil() as usize]);
    below + (above - below) * at.fract()
}

pub fn rounded(value: f64) -> String {
    let decimals = match value.abs() {
        _ if value.fract() == 0.0 => 0,
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}
