//! Real local services for trying and testing Tenure.
//!
//! The API is synchronous, so that a test reads like a shell session. Async clients go through
//! [`block_on`].

pub mod audit;
pub mod ca;
pub mod chart;
pub mod cluster;
mod direct;
mod forwarder;
pub mod harness;
pub mod kubectl;
pub mod lifecycle;
pub mod metrics;
pub mod plugin;
pub mod portal;
pub mod process;
pub mod prometheus;
pub mod providers;
pub mod proxy;
pub mod release;
pub mod replica;
pub mod sandbox;
pub mod site;
pub mod statistics;
pub mod tools;
mod turns;
mod volumes;
pub mod wait;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

pub use cluster::Cluster;
pub use harness::{private, resyncing, shared, unique};
pub use kubectl::Kubectl;
pub use process::{Process, Program};
pub use sandbox::{Options, Sandbox};
pub use site::Site;
pub use wait::{eventually, wait_for};

/// A path in the checkout.
pub fn in_repository(path: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().unwrap_or(tests).join(path)
}

/// The runtime that carries every async client and background task of this process.
pub fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        crypto();
        tokio::runtime::Runtime::new().expect("start a tokio runtime")
    });
    &RUNTIME
}

/// Runs async code from a test or other synchronous code.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().block_on(future)
}

/// Also makes it the default, which reqwest and kube look for.
#[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    let provider = rustls::crypto::ring::default_provider();
    // Fails only when a provider is installed already.
    let _ = provider.clone().install_default();
    Arc::new(provider)
}

/// The items of a JSON array; none if `value` is anything else.
pub fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a JSON string; empty if `value` is anything else.
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
