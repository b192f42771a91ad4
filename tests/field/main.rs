//! Slow checks of what happens in the field: `make field`.

// The end-to-end tests' helpers, of which these use a part.
#[allow(dead_code)]
#[path = "../fault_rig/mod.rs"]
mod fault_rig;
#[allow(dead_code)]
#[path = "../e2e/objects.rs"]
mod objects;
#[allow(dead_code)]
#[path = "../e2e/providers/tenant.rs"]
mod tenant;

#[path = "../fixtures/mod.rs"]
mod fixtures;
mod helm_3;
mod ip_families;
mod missing_secret;
mod network_namespace;
mod node;
mod node_selector;
mod recovery;
mod released;
mod upgrade;
