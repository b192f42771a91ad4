//! From an HTTP request to a verdict and back, with the limits on what is read.

use std::{
    future::Future,
    sync::LazyLock,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::{Body, HttpBody, to_bytes},
    http::StatusCode,
    routing::post,
};
use k8s_openapi::api::authentication::v1::UserInfo;
use kube::{api::DynamicObject, core::GroupVersionKind};
use prometheus::{
    HistogramVec, IntCounterVec, exponential_buckets, register_histogram_vec,
    register_int_counter_vec,
};
use serde::Deserialize;
use serde_json::Value;
use tenure_shared::violation;
use tokio::{sync::Semaphore, time::timeout};

use crate::verdict::Verdict;

/// An update carries two objects, and etcd stores none over 1.5 MiB.
pub const MAX_BODY: usize = 4 << 20;
/// A parsed value takes far more memory than its text.
pub const MAX_VALUES: usize = 50_000;
const BODY_TIMEOUT: Duration = Duration::from_secs(5);
const VERDICT_TIMEOUT: Duration = Duration::from_secs(8);
/// Bodies above this take turns, which bounds memory and keeps ordinary reviews out of the queue.
const LARGE_BODY: u64 = 32 << 10;
static LARGE_REVIEWS: Semaphore = Semaphore::const_new(2);

static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!(
        "tenure_admission_requests_total",
        "Admission reviews.",
        &["rule", "verdict"]
    )
    .expect("metric names are unique")
});
static DURATION: LazyLock<HistogramVec> = LazyLock::new(|| {
    let buckets = exponential_buckets(0.000_25, 2.0, 16).expect("the start is positive");
    register_histogram_vec!(
        "tenure_admission_duration_seconds",
        "Time of one review.",
        &["rule", "verdict"],
        buckets
    )
    .expect("metric names are unique")
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Mutate,
    Validate,
}

/// Nothing here has a side effect, so a dry run is judged like any other request.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub kind: GroupVersionKind,
    #[serde(default)]
    pub user_info: UserInfo,
    /// Absent on DELETE.
    pub object: Option<DynamicObject>,
    /// Absent on CREATE.
    pub old_object: Option<DynamicObject>,
}

type Refusal = (StatusCode, String);

/// `judge` gives the name of the rule that applies, and its verdict to await.
pub fn router<J, F>(judge: J) -> Router
where
    J: Fn(Stage, Request) -> (&'static str, F) + Clone + Send + Sync + 'static,
    F: Future<Output = Verdict> + Send + 'static,
{
    let endpoint = |stage| {
        let judge = judge.clone();
        post(move |body: Body| async move {
            let started = Instant::now();
            let reviewed = review(body, |request| judge(stage, request)).await;
            let labels = reviewed
                .as_ref()
                .map_or(["request", "error"], |(_, rule, verdict)| [rule, verdict.label()]);
            REQUESTS.with_label_values(&labels).inc();
            DURATION.with_label_values(&labels).observe(started.elapsed().as_secs_f64());
            reviewed.map(|(uid, _, verdict)| Json(verdict.into_review(&uid)))
        })
    };
    Router::new()
        .route("/mutate", endpoint(Stage::Mutate))
        .route("/validate", endpoint(Stage::Validate))
}

async fn review<F: Future<Output = Verdict>>(
    body: Body,
    judge: impl FnOnce(Request) -> (&'static str, F),
) -> Result<(String, &'static str, Verdict), Refusal> {
    let too_large = || {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over {MAX_BODY} bytes, or was cut off\n"),
        )
    };
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    let read = async {
        let is_small = body.size_hint().upper().is_some_and(|size| size <= LARGE_BODY);
        let turn = if is_small { None } else { LARGE_REVIEWS.acquire().await.ok() };
        Ok((turn, to_bytes(body, MAX_BODY).await.map_err(|_| too_large())?))
    };
    let slow = |_| {
        (StatusCode::REQUEST_TIMEOUT, format!("the body was not read within {BODY_TIMEOUT:?}\n"))
    };
    let (_turn, bytes) = timeout(BODY_TIMEOUT, read).await.map_err(slow)??;

    let (uid, request) = parse(&bytes)?;
    drop(bytes);
    let (rule, verdict) = match request {
        Err(unreadable) => ("request", Verdict::Deny(vec![unreadable])),
        Ok(request) => {
            let (rule, verdict) = judge(request);
            let late =
                |_| Verdict::Undecided("the API server was slow to answer the webhook".into());
            (rule, timeout(VERDICT_TIMEOUT, verdict).await.unwrap_or_else(late))
        }
    };
    match &verdict {
        Verdict::Deny(violations) => {
            let reasons: Vec<_> =
                violations.iter().take(5).map(|violation| violation.reason).collect();
            tracing::info!(uid, rule, ?reasons, "denied");
        }
        Verdict::Undecided(why) => tracing::warn!(uid, rule, why, "cannot decide"),
        _ => {}
    }
    Ok((uid, rule, verdict))
}

/// The UID comes first: an answer without it counts as a failed call, not as a denial.
fn parse(bytes: &[u8]) -> Result<(String, Result<Request, violation::Violation>), Refusal> {
    if bytes.len() > MAX_VALUES && count_values(bytes) > MAX_VALUES {
        return Err((
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body holds over {MAX_VALUES} JSON values\n"),
        ));
    }
    let bad = |why: String| {
        (StatusCode::BAD_REQUEST, format!("the body is not an AdmissionReview: {why}\n"))
    };
    let review: Value = serde_json::from_slice(bytes).map_err(|error| bad(error.to_string()))?;
    let request = &review["request"];
    let uid = request["uid"].as_str().filter(|uid| (1..=128).contains(&uid.len()));
    let uid = uid.ok_or_else(|| bad("request.uid is missing".into()))?;
    Ok((uid.into(), violation::decode("request", request)))
}

/// Counts without building anything: each value but the first follows a bracket or a comma.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut escaped) = (1, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' | b',' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_in_strings_is_not_counted() {
        assert_eq!(count_values(br#"{"a": [1, 2], "b": "[,\",{\\"}"#), 5);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_body_is_refused() {
        let never =
            Body::from_stream(futures::stream::pending::<Result<Vec<u8>, std::io::Error>>());
        let (status, why) =
            review(never, |_| ("none", async { Verdict::ALLOW })).await.unwrap_err();
        assert_eq!(status, StatusCode::REQUEST_TIMEOUT);
        assert!(why.contains("within 5s"), "{why}");
    }
}
