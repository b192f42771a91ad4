//! One tenant at a time: observe, plan, dispatch, and write the status.

mod edit;
pub mod gauges;
mod observe;
pub mod reconcile;
mod stale;
mod status;
