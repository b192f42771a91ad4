//! A tenant as a team: which namespaces it has, and each one's share of its budget.
//!
//! All of them bear the tenant's one mark. Each but the home also says what made it, so a namespace
//! stays the tenant's, and keeps counting, after its entry or its request is gone.

pub mod amounts;
mod members;
mod shares;
pub mod summary;

pub use members::{Ask, Asker, Member, MemberState, Team, namespaces_of};

#[cfg(test)]
mod tests;
