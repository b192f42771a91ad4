//! From a tenant and what was observed, to what should be done. [`plan`] is the one place that
//! decides; it has no client and no clock.

pub mod access;
pub mod adoption;
mod boundary;
pub mod children;
mod claim;
pub mod credentials;
pub mod deletion;
mod failure;
pub mod forecast;
mod limits;
mod namespace;
mod objects;
mod observed;
mod operators;
pub mod outcome;
mod planner;
mod pods;
mod providers;
mod quotas;
#[doc(hidden)]
pub mod reasons;
pub mod requests;
mod reserved_names;
pub mod retention;
mod safeguard;
pub mod shared_secrets;
pub mod status;
mod step;
mod suspension;
mod team;
mod teardown;
mod tenant;

pub use boundary::{Boundary, NamespaceEdit};
pub use failure::Failure;
pub use observed::{
    LiveWorkload, Observed, ObservedBudget, ObservedDeletion, ObservedNamespace, ObservedPods,
    ObservedRequests, ObservedRetention,
};
pub use planner::NamespacePlan;
pub use providers::{Goal, ProviderPlan, ProviderResult};
pub use step::{Area, NamespaceAction, ObjectWrite, Step, Task};
pub use teardown::{plan_orphan, plan_retention};
pub use tenant::{Mode, TenantEdit, TenantPlan, plan};

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
