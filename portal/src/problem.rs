//! Every error, as a problem response (RFC 9457).

use aide::{OperationOutput, generate::GenContext, openapi};
use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header};
use kube::core::Status;
use kubectl_tenure::ApiFailure;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_shared::{process, reason::Reason, violation};

pub const MEDIA_TYPE: &str = "application/problem+json";

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why a request was not carried out.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    type_: &'static str,
    title: &'static str,
    status: u16,
    /// For people. It may change.
    pub detail: String,
    pub code: Code,
    /// What is unavailable.
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<Service>,
    pub violations: Vec<Violation>,
}

/// A fixed word, to match on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub enum Code {
    BadRequest,
    Unauthenticated,
    Forbidden,
    CrossSite,
    NotFound,
    Conflict,
    ReadOnly,
    PreconditionFailed,
    TooLarge,
    Invalid,
    PreconditionRequired,
    TooManyRequests,
    Unavailable,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Service {
    ApiServer,
    Registry,
    Temporal,
    Keycloak,
}

/// One broken rule.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Violation {
    /// Such as `name` or `spec.storage.buckets[0].name`. Empty if the rule names none.
    pub field: String,
    pub reason: String,
    pub message: String,
}

impl Code {
    fn status(self) -> StatusCode {
        match self {
            Self::BadRequest => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden | Self::CrossSite => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Conflict | Self::ReadOnly => StatusCode::CONFLICT,
            Self::PreconditionFailed => StatusCode::PRECONDITION_FAILED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            Self::PreconditionRequired => StatusCode::PRECONDITION_REQUIRED,
            Self::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Problem {
        let (detail, violations) = (detail.into(), Vec::new());
        let problem = Problem {
            type_: "about:blank",
            title: "",
            status: 0,
            detail,
            code: self,
            service: None,
            violations,
        };
        problem.with_status(self.status())
    }
}

impl Service {
    pub fn unavailable(self, detail: impl Into<String>) -> Problem {
        Problem { service: Some(self), ..Code::Unavailable.because(detail) }
    }
}

impl Violation {
    pub fn new(field: &str, reason: impl ToString, message: impl Into<String>) -> Self {
        // A request has the name beside the spec.
        let field = if field == "metadata.name" { "name" } else { field };
        Self { field: field.into(), reason: reason.to_string(), message: message.into() }
    }
}

impl From<violation::Violation> for Violation {
    fn from(it: violation::Violation) -> Self {
        Self::new(&it.field, it.reason, format!("{:?} {}; {}", it.value, it.rule, it.remedy))
    }
}

impl Problem {
    pub fn with_status(self, status: StatusCode) -> Self {
        Self {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default(),
            ..self
        }
    }

    pub fn invalid(violations: impl IntoIterator<Item = impl Into<Violation>>) -> Self {
        let violations: Vec<Violation> = violations.into_iter().map(Into::into).collect();
        let is_about_rights = violations.iter().any(|it| it.reason == Reason::AdoptionForbidden);
        let code = if is_about_rights { Code::Forbidden } else { Code::Invalid };
        let told = violations.iter().map(|it| match &*it.field {
            "" => it.message.clone(),
            field => format!("{field}: {}", it.message),
        });
        let detail = violation::some_of(told, "\n");
        Self { violations, ..code.because(detail) }
    }

    fn of_status(status: &Status, detail: String) -> Self {
        match status.code {
            403 if !process::is_denial(status) => Code::Forbidden.because(detail),
            400 | 403 | 422 => Self::invalid(violations_of(status)),
            404 => Code::NotFound.because(detail),
            409 => Code::Conflict.because(detail),
            413 => Code::TooLarge.because(detail),
            _ => Service::ApiServer.unavailable(detail),
        }
    }
}

fn violations_of(status: &Status) -> Vec<Violation> {
    let causes = status.details.iter().flat_map(|it| &it.causes);
    let told = causes.filter(|cause| !cause.message.is_empty()).map(|cause| {
        let message = cause.message.trim_start_matches(&format!("{}: ", cause.field));
        let message = message.trim_end_matches(&format!(" ({})", cause.reason));
        Violation::new(&cause.field, &cause.reason, message)
    });
    match Vec::from_iter(told) {
        none if none.is_empty() => vec![Violation::new("", "Denied", &status.message)],
        all => all,
    }
}

/// From the plugin's code, which fails either at the API server or on the state that it finds.
impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let detail = format!("{error:#}");
        match ApiFailure::of(&error).map(|failure| &failure.status) {
            Some(Some(status)) => Self::of_status(status, detail),
            Some(None) => Service::ApiServer.unavailable(detail),
            None => Code::Conflict.because(detail),
        }
    }
}

impl From<kube::Error> for Problem {
    fn from(error: kube::Error) -> Self {
        anyhow::Error::from(ApiFailure::from(error)).into()
    }
}

impl From<tenure_lifecycle::Error> for Problem {
    fn from(error: tenure_lifecycle::Error) -> Self {
        use tenure_lifecycle::Error::*;
        let detail = error.to_string();
        match error {
            InvalidName => Self::invalid([Violation::new("name", Reason::InvalidName, detail)]),
            Unstorable(field) => {
                Self::invalid([Violation::new(&field, Reason::Unreadable, detail)])
            }
            Stale(_) => Code::PreconditionFailed.because(detail),
            Registry(_) => Service::Registry.unavailable(detail),
            Temporal(_) => Service::Temporal.unavailable(detail),
            Cluster(_) => Service::ApiServer.unavailable(detail),
            _ => Code::Conflict.because(detail),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(self.code.status());
        let mut response =
            (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(&self)).into_response();
        let hint = match self.code {
            Code::Unauthenticated => Some((header::WWW_AUTHENTICATE, "Bearer")),
            Code::TooManyRequests | Code::Unavailable => Some((header::RETRY_AFTER, "5")),
            _ => None,
        };
        response.headers_mut().extend(hint.map(|(name, it)| (name, HeaderValue::from_static(it))));
        response
    }
}

impl OperationOutput for Problem {
    type Inner = Self;

    fn operation_response(
        context: &mut GenContext,
        operation: &mut openapi::Operation,
    ) -> Option<openapi::Response> {
        let mut response = Json::<Self>::operation_response(context, operation)?;
        response.content =
            response.content.into_values().map(|it| (MEDIA_TYPE.into(), it)).collect();
        Some(response)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn problem(status: Value) -> Problem {
        kube::Error::Api(serde_json::from_value(status).unwrap()).into()
    }

    #[test]
    fn a_denial_keeps_each_field_and_an_outage_is_no_verdict() {
        let cause = json!({"field": "spec.slug", "reason": "InvalidSlug", "message": "spec.slug: \"A\" is bad; fix it (InvalidSlug)"});
        let denied = problem(
            json!({"code": 403, "message": "denied the request", "details": {"causes": [cause]}}),
        );
        assert_eq!(denied.code, Code::Invalid);
        assert_eq!(
            denied.violations,
            [Violation::new("spec.slug", "InvalidSlug", "\"A\" is bad; fix it")]
        );
        assert_eq!(
            problem(json!({"code": 403, "message": "User x cannot get"})).code,
            Code::Forbidden
        );
        let outage = problem(json!({"code": 500, "message": "failed calling webhook"}));
        assert_eq!((outage.code, outage.service), (Code::Unavailable, Some(Service::ApiServer)));
    }
}
