//! From a tenant and what was seen, to what should be written. The controller carries these plans
//! out, and the CLI shows them.

pub mod access;
mod boundary;
pub mod children;
pub mod deletion;
pub mod reasons;
pub mod status;

pub use boundary::{Boundary, NamespaceEdit};

#[cfg(test)]
mod tests;
