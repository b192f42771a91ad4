//! The routes together, and what holds for every answer.

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{MatchedPath, Request},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use http::{HeaderValue, StatusCode, header};
use prometheus::HistogramVec;
use tenure_shared::{process::Connection, violation::shorten};
use tokio::time::timeout;

use crate::{
    Portal, api, auth, pages,
    problem::{self, Code, Result},
};

/// Above the largest spec that the CRD allows.
const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// Long enough for a plan of a large fleet.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; \
         form-action 'self'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

static DURATIONS: LazyLock<HistogramVec> = LazyLock::new(|| {
    prometheus::register_histogram_vec!(
        "tenure_portal_request_duration_seconds",
        "How long the portal took to answer.",
        &["route", "code"],
        vec![0.005, 0.025, 0.1, 0.5, 2.5, 10.0]
    )
    .expect("metric names are unique")
});

pub fn router(portal: Arc<Portal>) -> Router {
    let (routes, document) = api::routes();
    let unknown =
        async || Code::NotFound.because("there is no such route; see /api/v1/openapi.json");
    routes
        .route_layer(from_fn(bound))
        .route_layer(from_fn_with_state(portal.clone(), auth::authenticate))
        .route("/api/v1/openapi.json", get(axum::Json(Arc::new(document))))
        .route("/api/{*rest}", any(unknown))
        .merge(auth::routes().route_layer(from_fn(bound)))
        .fallback(get(pages::serve))
        .layer(from_fn_with_state(portal.clone(), auth::refuse_cross_site))
        .layer(from_fn(finish))
        .with_state(portal)
}

/// Limits a request's size and time. Until its body is here, its connection may have to give way.
async fn bound(request: Request, next: Next) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let body = timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY_BYTES)).await;
    let body = body.map_err(|_| Code::BadRequest.because("the body did not arrive in time"))?;
    let body = body.map_err(|_| {
        Code::TooLarge.because(format!("the body is incomplete, or over {MAX_BODY_BYTES} bytes"))
    })?;
    let _busy = parts.extensions.get::<Connection>().cloned().map(Connection::busy);
    let answer = timeout(ANSWER_TIMEOUT, next.run(Request::from_parts(parts, Body::from(body))));
    answer.await.map_err(|_| {
        Code::Unavailable
            .because("there was no answer in time; the history shows whether a change was stored")
    })
}

async fn finish(request: Request, next: Next) -> Response {
    let (route, started) = (request.extensions().get::<MatchedPath>().cloned(), Instant::now());
    let mut response = as_problem(next.run(request).await).await;
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    let route = route.as_ref().map_or("pages", MatchedPath::as_str);
    let durations = DURATIONS.with_label_values(&[route, response.status().as_str()]);
    durations.observe(started.elapsed().as_secs_f64());
    response
}

/// axum's own refusals, such as of a body that does not parse, are plain text.
async fn as_problem(response: Response) -> Response {
    let (status, kind) = (response.status(), response.headers().get(header::CONTENT_TYPE));
    if !status.is_client_error() || kind.is_some_and(|it| it == problem::MEDIA_TYPE) {
        return response;
    }
    let (parts, body) = response.into_parts();
    let text = to_bytes(body, MAX_BODY_BYTES).await.unwrap_or_default();
    let detail = match status {
        StatusCode::METHOD_NOT_ALLOWED => "this route does not take that method".into(),
        _ => shorten(&String::from_utf8_lossy(&text), 500),
    };
    let status =
        if status == StatusCode::UNPROCESSABLE_ENTITY { StatusCode::BAD_REQUEST } else { status };
    let mut response = Code::BadRequest.because(detail).with_status(status).into_response();
    response
        .headers_mut()
        .extend(parts.headers.get(header::ALLOW).map(|it| (header::ALLOW, it.clone())));
    response
}
