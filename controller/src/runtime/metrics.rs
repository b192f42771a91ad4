//! The controller's metrics. Every label comes from a fixed set or from the configuration.

use std::{
    future::Future,
    sync::LazyLock,
    time::{Duration, Instant},
};

use prometheus::{
    Histogram, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, exponential_buckets,
};
use tenure_shared::{api::Part, plan::Failure};

macro_rules! metric {
    ($name:ident: $kind:ty = $register:ident!($($argument:tt)+)) => {
        pub static $name: LazyLock<$kind> =
            LazyLock::new(|| prometheus::$register!($($argument)+).expect("metric names are unique"));
    };
}

fn doubling_from(seconds: f64) -> Vec<f64> {
    exponential_buckets(seconds, 2.0, 15).expect("the start is positive")
}

metric!(RECONCILES: IntCounterVec = register_int_counter_vec!(
    "tenure_reconcile_total", "Runs of a step.", &["step"]));
metric!(ERRORS: IntCounterVec = register_int_counter_vec!(
    "tenure_reconcile_errors_total", "Failed runs of a step.", &["step", "reason"]));
metric!(DURATION: HistogramVec = register_histogram_vec!(
    "tenure_reconcile_duration_seconds", "Time of one run of a step.", &["step"], doubling_from(0.002)));
metric!(PROVIDER_CALLS: IntCounterVec = register_int_counter_vec!(
    "tenure_provider_calls_total", "Calls to a provider.", &["provider", "operation", "outcome"]));
metric!(PROVIDER_DURATION: HistogramVec = register_histogram_vec!(
    "tenure_provider_call_duration_seconds", "Time of one call to a provider.",
    &["provider", "operation"], doubling_from(0.002)));
metric!(TENANTS: IntGaugeVec = register_int_gauge_vec!(
    "tenure_tenants", "Tenants by kind and phase.", &["kind", "phase"]));
metric!(REQUESTS: IntGaugeVec = register_int_gauge_vec!(
    "tenure_namespace_requests", "NamespaceRequests by phase.", &["phase"]));
metric!(ADDITIONAL_NAMESPACES: IntGaugeVec = register_int_gauge_vec!(
    "tenure_additional_namespaces", "Tenants' namespaces beside their homes, by what made them and how they stand.",
    &["origin", "state"]));
metric!(TIME_TO_READY: Histogram = register_histogram!(
    "tenure_time_to_ready_seconds", "Time from a tenant's creation until it is first Ready.", doubling_from(0.25)));
metric!(STUCK_DELETIONS: IntGauge = register_int_gauge!(
    "tenure_stuck_deletions", "Terminating tenants that are overdue and not held."));
metric!(HELD_DELETIONS: IntGauge = register_int_gauge!(
    "tenure_held_deletions", "Terminating tenants that wait to be confirmed or retained."));
metric!(GATE_OPEN: IntGaugeVec = register_int_gauge_vec!(
    "tenure_gate_open", "1 while an operator's allowlists may widen; `tenure` is the guards alone.", &["operator"]));
metric!(STORE_ISOLATION: IntGaugeVec = register_int_gauge_vec!(
    "tenure_store_isolation", "1 for the result of the object store's isolation check.", &["result"]));
metric!(CA_EXPIRY: IntGaugeVec = register_int_gauge_vec!(
    "tenure_provider_ca_expiry_timestamp_seconds", "When the CA that tenants are handed expires.", &["provider"]));
metric!(LEADER: IntGauge = register_int_gauge!(
    "tenure_leader", "1 while this replica holds the Lease."));
metric!(QUEUE_DEPTH: IntGaugeVec = register_int_gauge_vec!(
    "tenure_queue_depth", "Work that is due and waits for a worker.", &["queue"]));

/// Counts and times one run of a step.
pub async fn step<T>(
    step: &str,
    run: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let started = Instant::now();
    let result = run.await;
    count_step(step, started.elapsed(), result.as_ref().err());
    result
}

pub fn count_step(step: &str, took: Duration, failure: Option<&Failure>) {
    RECONCILES.with_label_values(&[step]).inc();
    DURATION.with_label_values(&[step]).observe(took.as_secs_f64());
    if let Some(failure) = failure {
        ERRORS.with_label_values(&[step, failure.reason.as_str()]).inc();
    }
}

/// Counts and times one call to a provider.
pub async fn provider_call<T, E>(
    provider: Part,
    operation: &'static str,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let started = Instant::now();
    let result = call.await;
    let outcome = if result.is_ok() { "ok" } else { "error" };
    PROVIDER_CALLS.with_label_values(&[provider.key(), operation, outcome]).inc();
    let duration = PROVIDER_DURATION.with_label_values(&[provider.key(), operation]);
    duration.observe(started.elapsed().as_secs_f64());
    result
}
