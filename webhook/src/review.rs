//! From an HTTP request to a verdict and back, with the limits on what is read.

use std::{
    collections::HashMap,
    future::Future,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use axum::{
    Extension, Json, Router,
    body::{Body, HttpBody},
    http::StatusCode,
    routing::post,
};
use futures::TryStreamExt;
use k8s_openapi::api::authentication::v1::UserInfo;
use kube::{api::DynamicObject, core::GroupVersionKind};
use prometheus::{
    HistogramVec, IntCounterVec, exponential_buckets, register_histogram_vec,
    register_int_counter_vec,
};
use serde::Deserialize;
use serde_json::Value;
use tenure_shared::{
    allowlist, config::Config, field_mask::FieldMask, process::Connection, violation,
};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use crate::verdict::Verdict;

/// An update carries two objects, and etcd stores none over 1.5 MiB.
pub const MAX_BODY: usize = 4 << 20;
/// A parsed value takes far more memory than its text.
pub const MAX_VALUES: usize = 50_000;
const BODY_TIMEOUT: Duration = Duration::from_secs(5);
const VERDICT_TIMEOUT: Duration = Duration::from_secs(8);
/// Bodies above this take turns, which bounds memory and keeps ordinary reviews out of the queue.
const LARGE_BODY: usize = 32 << 10;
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

/// What to decode of a review, for each kind whose objects are not needed whole.
type Masks = HashMap<GroupVersionKind, FieldMask>;

/// `judge` gives the name of the rule that applies, and its verdict to await.
pub fn router<J, F>(judge: J) -> Router
where
    J: Fn(Stage, Request) -> (&'static str, F) + Clone + Send + Sync + 'static,
    F: Future<Output = Verdict> + Send + 'static,
{
    router_for(&Config::default(), judge)
}

/// Like [`router`], but of a workload `judge` gets only the metadata and the fields that name
/// Secrets. A request is held for as long as its verdict takes, and tenants choose its size.
pub fn router_for<J, F>(config: &Config, judge: J) -> Router
where
    J: Fn(Stage, Request) -> (&'static str, F) + Clone + Send + Sync + 'static,
    F: Future<Output = Verdict> + Send + 'static,
{
    let masks = Arc::new(workload_masks(config));
    let endpoint = |stage| {
        let (judge, masks) = (judge.clone(), masks.clone());
        post(move |connection: Option<Extension<Connection>>, body: Body| async move {
            let started = Instant::now();
            let connection = connection.map(|Extension(connection)| connection);
            let reviewed = review(body, connection, &masks, |request| judge(stage, request)).await;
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

fn workload_masks(config: &Config) -> Masks {
    let kinds = || config.workload_operators.values().flat_map(|operator| &operator.workloads);
    let masks = kinds().map(|kind| {
        let resource = kind.api_resource();
        // Several operators may serve one kind.
        let served =
            kinds().filter(|it| (&it.api_version, &it.kind) == (&kind.api_version, &kind.kind));
        let mut object = allowlist::fields_read(served)
            .with("metadata", FieldMask::whole().without(&["managedFields"]));
        object.keep(&["apiVersion"]);
        object.keep(&["kind"]);
        let request = FieldMask::whole().with("object", object.clone()).with("oldObject", object);
        (
            GroupVersionKind::gvk(&resource.group, &resource.version, &resource.kind),
            FieldMask::default().with("request", request),
        )
    });
    masks.collect()
}

/// Gives the body, and its turn if it is large.
async fn read(body: Body) -> Result<(Option<SemaphorePermit<'static>>, Vec<u8>), Refusal> {
    let too_large = || {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over {MAX_BODY} bytes, or was cut off\n"),
        )
    };
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    let (mut pieces, mut turn, mut bytes) = (body.into_data_stream(), None, Vec::new());
    while let Some(piece) = pieces.try_next().await.map_err(|_| too_large())? {
        let length = bytes.len() + piece.len();
        if length > MAX_BODY {
            return Err(too_large());
        }
        // Not before, or a client could hold a turn by announcing a body that it never sends.
        if length > LARGE_BODY && turn.is_none() {
            turn = LARGE_REVIEWS.acquire().await.ok();
        }
        bytes.extend_from_slice(&piece);
    }
    Ok((turn, bytes))
}

async fn review<F: Future<Output = Verdict>>(
    body: Body,
    connection: Option<Connection>,
    masks: &Masks,
    judge: impl FnOnce(Request) -> (&'static str, F),
) -> Result<(String, &'static str, Verdict), Refusal> {
    let slow = |_| {
        (StatusCode::REQUEST_TIMEOUT, format!("the body was not read within {BODY_TIMEOUT:?}\n"))
    };
    let (_turn, bytes) = timeout(BODY_TIMEOUT, read(body)).await.map_err(slow)??;
    let _busy = connection.map(Connection::busy);

    let (uid, request) = parse(&bytes, masks)?;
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
fn parse(
    bytes: &[u8],
    masks: &Masks,
) -> Result<(String, Result<Request, violation::Violation>), Refusal> {
    if bytes.len() > MAX_VALUES && count_values(bytes) > MAX_VALUES {
        return Err((
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body holds over {MAX_VALUES} JSON values\n"),
        ));
    }
    let bad = |why: String| {
        (StatusCode::BAD_REQUEST, format!("the body is not an AdmissionReview: {why}\n"))
    };
    let review: serde_json::Result<Value> = match kind_of(bytes).and_then(|kind| masks.get(&kind)) {
        Some(mask) => mask.parse(bytes, usize::MAX).map(|masked| masked.value),
        None => serde_json::from_slice(bytes),
    };
    let mut review = review.map_err(|error| bad(error.to_string()))?;
    let request = review.get_mut("request").map(Value::take).unwrap_or_default();
    let uid = request["uid"].as_str().filter(|uid| (1..=128).contains(&uid.len()));
    let uid = uid.ok_or_else(|| bad("request.uid is missing".into()))?;
    Ok((uid.to_owned(), decode(request)))
}

/// The bulk of each object is moved into the request, since decoding it would copy it.
fn decode(mut request: Value) -> Result<Request, violation::Violation> {
    let [new, old] = ["object", "oldObject"].map(|field| {
        let object = request.get_mut(field)?.as_object_mut()?;
        let mut data = std::mem::take(object);
        object.extend(
            ["apiVersion", "kind", "metadata"].iter().filter_map(|it| data.remove_entry(*it)),
        );
        Some(data)
    });
    let mut request: Request = violation::decode("request", &request)?;
    for (object, data) in [(&mut request.object, new), (&mut request.old_object, old)] {
        if let Some((object, data)) = object.as_mut().zip(data) {
            object.data = data.into();
        }
    }
    Ok(request)
}

fn kind_of(review: &[u8]) -> Option<GroupVersionKind> {
    #[derive(Deserialize)]
    struct Review {
        request: Head,
    }
    #[derive(Deserialize)]
    struct Head {
        kind: GroupVersionKind,
    }
    serde_json::from_slice(review).ok().map(|review: Review| review.request.kind)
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
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    #[test]
    fn punctuation_in_strings_is_not_counted() {
        assert_eq!(count_values(br#"{"a": [1, 2], "b": "[,\",{\\"}"#), 5);
    }

    #[test]
    fn of_a_workload_only_what_some_operator_reads_is_decoded() {
        let operator = |names| {
            let secrets = json!([{"access": "Read", "names": names}]);
            let kind = json!({"apiVersion": "a.example/v1", "kind": "A", "resource": "as", "secrets": secrets});
            json!({"serviceAccount": {"namespace": "ops", "name": "op"}, "workloads": [kind]})
        };
        let operators = json!({"a": operator("[object.spec.a]"), "b": operator("[object.spec.b]")});
        let config = Config::parse(&json!({"workloadOperators": operators}).to_string()).unwrap();
        let decoded = |kind: &str| {
            let metadata = json!({"name": "n", "managedFields": [{}]});
            let object = json!({"metadata": metadata, "spec": {"a": "x", "b": "y", "c": [{}]}});
            let kind = json!({"group": "a.example", "version": "v1", "kind": kind});
            let review = json!({"request": {"uid": "u", "kind": kind, "object": object, "oldObject": object}});
            let (_, request) =
                parse(review.to_string().as_bytes(), &workload_masks(&config)).unwrap();
            let Request { object, old_object, .. } = request.unwrap();
            assert_eq!(object, old_object);
            json!(object)
        };
        assert_eq!(decoded("A"), json!({"metadata": {"name": "n"}, "spec": {"a": "x", "b": "y"}}));
        assert_eq!(decoded("Other")["spec"]["c"], json!([{}]));
    }

    #[test]
    fn bodies_that_never_arrive_hold_no_turn() {
        let never = || Body::from_stream(futures::stream::pending::<std::io::Result<Vec<u8>>>());
        let mut waiting = [(); 4].map(|()| Box::pin(read(never())));
        assert!(waiting.iter_mut().all(|read| read.now_or_never().is_none()));
        let (turn, _) = read(vec![0; LARGE_BODY + 1].into()).now_or_never().unwrap().unwrap();
        assert!(turn.is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_body_is_refused() {
        let never =
            Body::from_stream(futures::stream::pending::<Result<Vec<u8>, std::io::Error>>());
        let (status, why) =
            review(never, None, &Masks::new(), |_| ("none", async { Verdict::ALLOW }))
                .await
                .unwrap_err();
        assert_eq!(status, StatusCode::REQUEST_TIMEOUT);
        assert!(why.contains("within 5s"), "{why}");
    }
}
