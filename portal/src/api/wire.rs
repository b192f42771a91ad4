//! The parts of a request and of an answer that several routes share.

use aide::{OperationInput, OperationOutput, generate::GenContext, openapi};
use axum::{
    Json,
    extract::{FromRequestParts, Path},
    response::{IntoResponse, Response},
};
use http::{StatusCode, header, request::Parts};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tenure_lifecycle::HistoryEntry;
use tenure_shared::names;

use crate::problem::{Code, Problem, Result, Violation};

pub fn etag(state: &Value) -> String {
    let digest = Sha256::digest(state.to_string());
    format!("\"{}\"", String::from_iter(digest[..12].iter().map(|byte| format!("{byte:02x}"))))
}

pub fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}"))
}

/// What destroys data takes the tenant's name a second time.
pub fn check_confirmation(typed: &str, name: &str) -> Result<()> {
    let why = format!("{typed:?} is not the tenant's name; to go ahead, give {name}");
    (typed == name)
        .then_some(())
        .ok_or_else(|| Problem::invalid([Violation::new("confirm", "NotConfirmed", why)]))
}

/// A path's tenant. Text that is not a name never reaches a URL.
#[derive(Deserialize, JsonSchema)]
pub struct Named {
    pub name: String,
}

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let named = Path::<Self>::from_request_parts(parts, state).await.ok().map(|it| it.0);
        let named = named.filter(|it| names::is_dns_subdomain(&it.name));
        named.ok_or_else(|| Code::NotFound.because("that is not the name of a tenant"))
    }
}

impl OperationInput for Named {
    fn operation_input(context: &mut GenContext, operation: &mut openapi::Operation) {
        Path::<Self>::operation_input(context, operation);
    }
}

/// Judged only after the caller's rights, so that it tells a stranger nothing.
pub struct IfMatch(Option<String>);

impl IfMatch {
    pub fn check(&self, etag: &str) -> Result<()> {
        match &self.0 {
            None => {
                Err(Code::PreconditionRequired.because("send the ETag that you read as If-Match"))
            }
            // A proxy that compresses an answer makes its ETag weak.
            Some(sent)
                if sent
                    .split(',')
                    .any(|it| [etag, "*"].contains(&it.trim().trim_start_matches("W/"))) =>
            {
                Ok(())
            }
            Some(_) => {
                Err(Code::PreconditionFailed
                    .because("it has changed since you read it; read it again"))
            }
        }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self(
            parts.headers.get(header::IF_MATCH).and_then(|it| it.to_str().ok()).map(String::from),
        ))
    }
}

impl OperationInput for IfMatch {
    fn operation_input(context: &mut GenContext, operation: &mut openapi::Operation) {
        #[derive(JsonSchema)]
        #[expect(dead_code, reason = "only its schema is used")]
        struct Headers {
            /// The `etag` that you read, with its quotes.
            #[serde(rename = "If-Match")]
            if_match: String,
        }
        let schema = context.schema.subschema_for::<Headers>();
        let parameters = aide::operation::parameters_from_schema(
            context,
            schema,
            aide::operation::ParamLocation::Header,
        );
        aide::operation::add_parameters(context, operation, parameters);
    }
}

/// A request that is stored, and will be carried out.
pub struct Accepted(pub HistoryEntry);

impl IntoResponse for Accepted {
    fn into_response(self) -> Response {
        let location = [(header::LOCATION, format!("/api/v1/tenants/{}", self.0.name))];
        (StatusCode::ACCEPTED, location, Json(self.0)).into_response()
    }
}

impl OperationOutput for Accepted {
    type Inner = HistoryEntry;

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut openapi::Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        let response = Json::<HistoryEntry>::operation_response(context, operation);
        response.into_iter().map(|it| (Some(openapi::StatusCode::Code(202)), it)).collect()
    }
}
