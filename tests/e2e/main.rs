//! End-to-end tests: our real binaries, installed by the real chart, against real services.
//!
//! They are one binary, so that they link once and share one sandbox.

mod boundary;
mod cli;
mod docs;
mod dry_run;
// The slow checks use the rest.
#[allow(dead_code)]
#[path = "../fault_rig/mod.rs"]
mod fault_rig;
#[path = "../fixtures/mod.rs"]
mod fixtures;
mod install;
mod lifecycle;
mod objects;
mod operators;
mod policy;
mod portal;
mod providers;
mod recovery;
mod released;
mod safety;
mod sandbox;
mod stores;
mod suspension;
mod teams;
