//! Making one call to the store, and saying what its failure means.

use aws_sdk_s3::{
    config::http::HttpResponse,
    error::{ProvideErrorMetadata, SdkError},
};
use tenure_shared::{api::Part, plan::Failure, reason::Reason};

use crate::{providers::provider::unavailable, runtime::metrics::provider_call};

/// One call about `subject`, which is named in a failure. Nothing is sent until it is awaited.
pub fn call<T, E>(
    operation: &'static str,
    subject: &str,
    request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
) -> impl Future<Output = Result<T, Failure>>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    // Boxed at once: the SDK's futures are so large that a few layers of them overflow the stack.
    let request = Box::pin(request);
    let request = async move { request.await.map_err(|error| failure(operation, subject, &error)) };
    provider_call(Part::Storage, operation, request)
}

/// A [`call`] to which the error codes `expected` are answers, not failures.
pub fn ask<T, E>(
    operation: &'static str,
    subject: &str,
    expected: &[&'static str],
    request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
) -> impl Future<Output = Result<Result<T, &'static str>, Failure>>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    let request = Box::pin(request);
    call(operation, subject, async move {
        let error = match request.await {
            Ok(answer) => return Ok(Ok(answer)),
            Err(error) => error,
        };
        let code = expected.iter().find(|code| error.code() == Some(code));
        code.map(|code| Err(*code)).ok_or(error)
    })
}

fn failure<E>(operation: &str, subject: &str, error: &SdkError<E, HttpResponse>) -> Failure
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    match error.raw_response() {
        Some(response) => {
            refusal(operation, subject, response.status().as_u16(), error.code(), error.message())
        }
        None => unavailable("the object store", error),
    }
}

pub fn refusal(
    operation: &str,
    subject: &str,
    status: u16,
    code: Option<&str>,
    message: Option<&str>,
) -> Failure {
    let code = code.map_or_else(|| status.to_string(), String::from);
    let answered = format!("the object store answered {operation} of {subject} with {code}");
    if let Some(lack) = lack(operation, status, &code) {
        return Failure::needs_admin(Reason::StoreUnsupported, format!("{answered}: {lack}"));
    }
    if matches!(status, 401 | 403) {
        let message =
            format!("{answered}; check the keys in the provider's Secret, and their rights");
        return Failure::needs_admin(Reason::ProviderAccessDenied, message);
    }
    // Other messages can quote the signed request, with its key and its time.
    let explains = ["MalformedPolicyDocument", "InvalidParameterValue", "LimitExceeded"];
    let message = match message.filter(|_| explains.contains(&&*code)) {
        Some(message) => format!("{answered}: {message}"),
        None if operation == "AssumeRole" && status == 400 => format!(
            "{answered}; check that storage.stsDurationSeconds is at most the role's maximum \
             session duration, which is 3600 unless it was raised"
        ),
        None => answered,
    };
    // Stores answer 400 when they throttle too, so the code decides.
    let lasts = [
        "InvalidBucketName",
        "TooManyBuckets",
        "IllegalLocationConstraintException",
        "InvalidLocationConstraint",
        "ValidationError",
    ];
    let needs_admin = explains.contains(&&*code) || lasts.contains(&&*code);
    Failure { reason: Reason::ProviderError, message, needs_admin }
}

/// What the store lacks, if that is what its answer means.
fn lack(operation: &str, status: u16, code: &str) -> Option<&'static str> {
    let is_unknown_call = matches!(status, 405 | 501);
    Some(match operation {
        // MinIO takes it for a call to STS.
        "GetUser" if is_unknown_call || code == "MissingParameter" => {
            "it has no IAM API for these keys; set storage.credentials to rgw for Ceph, or to sts \
             for MinIO"
        }
        // Ceph answers the first in a form that the SDK cannot read.
        "ListAttachedUserPolicies" | "GetPolicy" | "CreatePolicy"
            if is_unknown_call || status == 200 =>
        {
            "it has no managed policies; set storage.iamPolicy to inline"
        }
        _ if !is_unknown_call => return None,
        "PutUserPermissionsBoundary" => {
            "it has no permissions boundaries; remove storage.permissionsBoundary"
        }
        "GetBucketTagging" | "PutBucketTagging" => {
            "it has no bucket tags, by which Tenure knows whose a bucket is; use a store that has"
        }
        "ListObjectVersions" => {
            "it cannot list versions, which Tenure needs to empty a bucket; use a store that can"
        }
        _ => "it does not implement that call",
    })
}

#[cfg(test)]
mod tests {
    use super::{Reason::*, *};

    #[test]
    fn a_missing_api_is_told_from_a_refusal_and_from_an_outage() {
        for (operation, status, code, reason, says) in [
            ("GetUser", 405, "MethodNotAllowed", StoreUnsupported, "to rgw for Ceph"),
            ("GetUser", 400, "MissingParameter", StoreUnsupported, "to sts for MinIO"),
            ("GetUser", 403, "AccessDenied", ProviderAccessDenied, "check the keys"),
            ("GetUser", 503, "ServiceUnavailable", ProviderError, "ServiceUnavailable"),
            ("GetPolicy", 405, "MethodNotAllowed", StoreUnsupported, "iamPolicy to inline"),
            ("ListObjectVersions", 501, "NotImplemented", StoreUnsupported, "cannot list versions"),
            ("AssumeRole", 400, "ValidationError", ProviderError, "stsDurationSeconds"),
        ] {
            let failure = refusal(operation, "it", status, Some(code), Some("a signed request"));
            assert_eq!(failure.reason, reason, "{failure}");
            assert!(failure.message.contains(says) && !failure.message.contains("signed"));
        }
    }
}
