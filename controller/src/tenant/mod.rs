//! One tenant at a time: observe, plan, dispatch, and write the status.

mod bindings;
mod census;
mod edit;
pub mod gauges;
mod observe;
pub mod reconcile;
mod records;
mod requests;
mod stale;
mod status;
pub mod usage_gauges;
