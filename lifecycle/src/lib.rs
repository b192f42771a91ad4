//! Drives PlatformTenants from Temporal, with a tenant registry in PostgreSQL.
//!
//! A client stores a [`Request`] in the [`Registry`], and wakes the tenant's workflow through
//! [`Workflows`]. Once it is stored nothing is lost: a [`Worker`] finds what was never delivered.

mod activities;
mod cluster;
mod error;
mod history;
mod registry;
mod request;
mod status;
mod worker;
mod workflow;

pub use cluster::{MANAGED_BY, manifest};
pub use error::Error;
pub use history::{HistoryEntry, RequestKind};
pub use registry::{Order, Registry};
pub use request::{Action, Desired, Outcome, Request, Row, check_storable, parse_name};
pub use worker::Worker;
pub use workflow::Workflows;

/// The name of a registry that is given none.
pub const DEFAULT_REGISTRY: &str = "tenure-lifecycle";
