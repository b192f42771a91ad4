//! The S3, IAM and STS clients. They take explicit keys, and never consult the environment.

use std::time::Duration;

use aws_sdk_s3::{
    config::{
        BehaviorVersion, Credentials as SdkKeys, Region, RequestChecksumCalculation,
        ResponseChecksumValidation, http::HttpResponse, retry::RetryConfig, timeout::TimeoutConfig,
    },
    error::{ProvideErrorMetadata, SdkError},
};
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode};
use tenure_shared::{api::Part, config::StorageConfig, plan::Failure, reason::Reason};

use crate::{
    providers::{
        mounted::{Credentials, unusable},
        provider::unavailable,
    },
    runtime::metrics::provider_call,
};

pub const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
pub const SECRET_KEY: &str = "AWS_SECRET_ACCESS_KEY";

pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

pub struct Store {
    pub s3: aws_sdk_s3::Client,
    pub iam: aws_sdk_iam::Client,
    pub sts: aws_sdk_sts::Client,
}

impl Store {
    pub fn new(config: &StorageConfig, credentials: &Credentials) -> Result<Self, Failure> {
        let trust = match credentials.ca() {
            // The SDK panics on a certificate that does not parse.
            Some(pem) => {
                credentials.roots().map(|_| TrustStore::empty().with_pem_certificate(pem))?
            }
            None => TrustStore::default(),
        };
        let http = aws_smithy_http_client::Builder::new()
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .tls_context(TlsContext::builder().with_trust_store(trust).build().map_err(unusable)?)
            .build_https();
        let (id, secret) = (credentials.value(KEY_ID), credentials.value(SECRET_KEY));
        let deadline = Duration::from_secs(config.pace.timeout_seconds);
        // The three builders have the same methods and no trait in common.
        macro_rules! configure {
            ($sdk:ident, $endpoint:expr) => {
                $sdk::Config::builder()
                    .behavior_version(BehaviorVersion::latest())
                    .http_client(http.clone())
                    .endpoint_url(or_endpoint($endpoint, config))
                    .region(Region::new(config.region.clone()))
                    .credentials_provider(SdkKeys::new(id, secret, None, None, "tenure"))
                    .timeout_config(TimeoutConfig::builder().operation_timeout(deadline).build())
                    // A hidden retry would create a second key, take our bucket for somebody else's,
                    // or delete after `Retain`.
                    .retry_config(RetryConfig::disabled())
            };
        }
        let s3 = configure!(aws_sdk_s3, "")
            .force_path_style(config.path_style)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        let mut iam = configure!(aws_sdk_iam, &config.iam_endpoint);
        if config.iam_endpoint.trim_end_matches('/').ends_with("//iam.amazonaws.com") {
            // AWS's IAM is global, and takes signatures for this region alone.
            iam = iam.region(Region::from_static("us-east-1"));
        }
        let sts = configure!(aws_sdk_sts, &config.sts_endpoint);
        Ok(Self {
            s3: aws_sdk_s3::Client::from_conf(s3.build()),
            iam: aws_sdk_iam::Client::from_conf(iam.build()),
            sts: aws_sdk_sts::Client::from_conf(sts.build()),
        })
    }
}

pub fn or_endpoint<'a>(specific: &'a str, config: &'a StorageConfig) -> &'a str {
    if specific.is_empty() { &config.endpoint } else { specific }
}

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
    let Some(response) = error.raw_response() else {
        return unavailable("the object store", error);
    };
    let status = response.status().as_u16();
    let code = error.code().map_or_else(|| status.to_string(), String::from);
    let answered = format!("the object store answered {operation} of {subject} with {code}");
    // Other messages can quote the signed request, with its key and its time.
    let explains = ["MalformedPolicyDocument", "InvalidParameterValue", "LimitExceeded"];
    match (status, error.message()) {
        (401 | 403, _) => Failure::transient(
            Reason::ProviderAccessDenied,
            format!("{answered}; check the keys in the provider's Secret, and their rights"),
        ),
        (_, Some(message)) if explains.contains(&&*code) => {
            Failure::transient(Reason::ProviderError, format!("{answered}: {message}"))
        }
        _ => Failure::transient(Reason::ProviderError, answered),
    }
}
