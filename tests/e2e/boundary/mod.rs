//! A PlatformTenant's admission, and its namespace.

pub mod admission;
mod adoption;
mod defaults;
mod differential;
mod fleet;
mod namespace;
pub mod profile_rules;
