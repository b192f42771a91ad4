//! A PlatformTenant's admission, and its namespace.

mod admission;
mod adoption;
mod fleet;
mod namespace;
mod profile_rules;
