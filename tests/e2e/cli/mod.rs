//! `kubectl tenure`, run through the real kubectl.

mod files;
mod habits;
mod import;
mod members;
mod names;
mod plan;
mod platform_admin;
mod retained;
mod team;
mod team_plan;
mod trouble;
mod validate;
mod views;

use std::path::Path;

use anyhow::ensure;
use serde_json::Value;
use tenure_tests::kubectl::Args;
use tenure_tests::plugin::{Plugin, Run, kubectl, path};
use tenure_tests::{Program, Sandbox, eventually, tools};

/// A pod is refused until its namespace has its ServiceAccount, and its quota has been counted.
#[track_caller]
fn create_pod(sandbox: &Sandbox, namespace: &str, pod: Value) {
    eventually("the pod to be admitted", || {
        sandbox.kubectl.in_namespace(namespace).try_apply(&pod)
    });
}
