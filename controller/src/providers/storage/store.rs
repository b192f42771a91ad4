//! The S3, IAM and STS clients. They take explicit keys, and never consult the environment.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use aws_sdk_s3::config::{
    BehaviorVersion, Credentials as SdkKeys, Region, RequestChecksumCalculation,
    ResponseChecksumValidation, StalledStreamProtectionConfig, retry::RetryConfig,
    timeout::TimeoutConfig,
};
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode};
use tenure_shared::{config::StorageConfig, plan::Failure};

use crate::providers::mounted::{Credentials, unusable};

pub const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
pub const SECRET_KEY: &str = "AWS_SECRET_ACCESS_KEY";

#[derive(Clone)]
pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

impl Keys {
    pub fn of(credentials: &Credentials) -> Self {
        let [id, secret] = [KEY_ID, SECRET_KEY].map(|key| credentials.value(key).into());
        Self { id, secret, token: None }
    }

    pub fn for_sdk(&self) -> SdkKeys {
        SdkKeys::new(&self.id, &self.secret, self.token.clone(), None, "tenure")
    }
}

#[derive(Clone)]
pub struct Store {
    pub s3: aws_sdk_s3::Client,
    pub iam: aws_sdk_iam::Client,
    pub sts: aws_sdk_sts::Client,
    keyless: Arc<aws_sdk_s3::config::Builder>,
    /// The provider Secret's `ca.crt`.
    pub ca: Option<Arc<str>>,
    /// Set once the store has said so, to spare a call for each bucket at each resync.
    pub lacks_public_access_block: Arc<AtomicBool>,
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
        let deadline = Duration::from_secs(config.pace.timeout_seconds);
        // The three builders have the same methods and no trait in common.
        macro_rules! configure {
            ($sdk:ident, $endpoint:expr) => {
                $sdk::Config::builder()
                    .behavior_version(BehaviorVersion::latest())
                    .http_client(http.clone())
                    .endpoint_url(or_endpoint($endpoint, config))
                    .region(Region::new(config.region.clone()))
                    .timeout_config(TimeoutConfig::builder().operation_timeout(deadline).build())
                    // It would end a slow answer after 5 seconds, whatever the deadline.
                    .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
                    // A hidden retry would create a second key, take our bucket for somebody else's,
                    // or delete after `Retain`.
                    .retry_config(RetryConfig::disabled())
            };
        }
        let keys = Keys::of(credentials).for_sdk();
        let keyless = configure!(aws_sdk_s3, "")
            .force_path_style(config.path_style)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        let iam = configure!(aws_sdk_iam, &config.iam_endpoint)
            .region(Region::new(config.iam_region().to_owned()));
        let sts = configure!(aws_sdk_sts, &config.sts_endpoint);
        Ok(Self {
            s3: aws_sdk_s3::Client::from_conf(
                keyless.clone().credentials_provider(keys.clone()).build(),
            ),
            iam: aws_sdk_iam::Client::from_conf(iam.credentials_provider(keys.clone()).build()),
            sts: aws_sdk_sts::Client::from_conf(sts.credentials_provider(keys).build()),
            keyless: Arc::new(keyless),
            ca: credentials.ca().map(Into::into),
            lacks_public_access_block: Arc::default(),
        })
    }

    /// The same store, whose S3 calls are signed with other keys.
    pub fn with_keys(&self, keys: &Keys) -> Self {
        let config = (*self.keyless).clone().credentials_provider(keys.for_sdk());
        Self { s3: aws_sdk_s3::Client::from_conf(config.build()), ..self.clone() }
    }

    /// A client that signs nothing.
    pub fn anonymous(&self) -> aws_sdk_s3::Client {
        aws_sdk_s3::Client::from_conf((*self.keyless).clone().allow_no_auth().build())
    }
}

pub fn or_endpoint<'a>(specific: &'a str, config: &'a StorageConfig) -> &'a str {
    if specific.is_empty() { &config.endpoint } else { specific }
}
