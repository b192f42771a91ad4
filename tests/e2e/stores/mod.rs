//! One suite of storage tests on each real store, and what is particular to each.

mod ceph;
mod ceph_usage;
mod documented;
mod minio;
mod seaweedfs;
mod suite;

use std::sync::Arc;

use serde_json::{Value, json};
use tenure_tests::providers::Providers;
use tenure_tests::{Options, Sandbox};

use crate::objects::buckets;

/// A private sandbox's options, with no provider but the store, which has these settings.
fn store_alone(providers: &Arc<Providers>, mut storage: Value) -> Options {
    storage["timeoutSeconds"] = 60.into();
    storage["resyncSeconds"] = 5.into();
    let off = json!({"enabled": false});
    let values = json!({"identity": off, "database": off, "storage": storage});
    Options { values, providers: Some(providers.clone()), ..Options::default() }
}

fn reconfigure(sandbox: &Sandbox, storage: Value) {
    sandbox.release().upgrade(json!({"storage": storage})).allowed();
    sandbox.controller().restart().unwrap();
}
