//! Tenure as a platform engineer runs it: the chart, certificates, replicas and monitoring.

mod certificates;
pub mod chart;
mod confinement;
mod idle_connections;
mod image;
mod leader;
mod lifecycle;
pub mod monitoring;
mod platforms;
mod portal;
mod traffic;
mod usage;

use serde_json::{Value, json};
use tenure_tests::in_repository;

const CONFIGURATIONS: [&str; 2] =
    ["mutatingwebhookconfiguration", "validatingwebhookconfiguration"];

fn tenant(name: &str) -> Value {
    json!({"apiVersion": "tenure.dev/v1alpha1", "kind": "PlatformTenant", "metadata": {"name": name}})
}

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// A YAML or JSON file of the repository.
fn parse(path: &str) -> Value {
    serde_saphyr::from_str(&read(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}
