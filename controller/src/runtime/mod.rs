//! What every reconcile stands on: caches, the work queue, leader election, Events and metrics.

pub mod context;
pub mod default_profile;
pub mod events;
pub mod leader;
pub mod metrics;
pub mod queue;
pub mod removal;
pub mod watches;
