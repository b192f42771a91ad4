//! An S3 and IAM client with explicit keys. It never consults the environment.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use aws_sdk_s3::config::{BehaviorVersion, Credentials, Region, RequestChecksumCalculation};
use aws_sdk_s3::error::{DisplayErrorContext, ProvideErrorMetadata};
use aws_sdk_s3::types::{Tag, Tagging};
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};

use crate::block_on;
use crate::ca::Ca;

#[derive(Clone)]
pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

pub struct S3 {
    pub s3: aws_sdk_s3::Client,
    pub iam: aws_sdk_iam::Client,
}

/// Runs an SDK call. An error's text starts with the service's error code, such as `AccessDenied`.
pub fn call<T, E>(request: impl Future<Output = Result<T, E>>) -> Result<T>
where
    E: ProvideErrorMetadata + std::error::Error,
{
    block_on(request).map_err(|error| match error.code() {
        Some(code) => anyhow!("{code}: {}", error.message().unwrap_or_default()),
        None => anyhow!("{}", DisplayErrorContext(error)),
    })
}

impl S3 {
    pub fn new(endpoint: &str, keys: &Keys) -> Result<Self> {
        let trust = TrustStore::empty().with_pem_certificate(Ca::sandbox().pem());
        let http = aws_smithy_http_client::Builder::new()
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .tls_context(TlsContext::builder().with_trust_store(trust).build()?)
            .build_https();
        let keys = Credentials::new(&keys.id, &keys.secret, keys.token.clone(), None, "sandbox");
        let s3 = aws_sdk_s3::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .http_client(http.clone())
            .endpoint_url(endpoint)
            .region(Region::from_static("us-east-1"))
            .credentials_provider(keys.clone())
            .force_path_style(true)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired);
        let iam = aws_sdk_iam::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .http_client(http)
            .endpoint_url(endpoint)
            .region(Region::from_static("us-east-1"))
            .credentials_provider(keys);
        Ok(Self {
            s3: aws_sdk_s3::Client::from_conf(s3.build()),
            iam: aws_sdk_iam::Client::from_conf(iam.build()),
        })
    }

    /// A client that knows only what a tenant's `tenure-storage` Secret holds.
    pub fn from_secret(secret: &BTreeMap<String, String>) -> Result<Self> {
        let value = |key| secret.get(key).cloned().with_context(|| format!("no {key}"));
        let keys = Keys {
            id: value("AWS_ACCESS_KEY_ID")?,
            secret: value("AWS_SECRET_ACCESS_KEY")?,
            token: value("AWS_SESSION_TOKEN").ok(),
        };
        Self::new(&value("AWS_ENDPOINT_URL").or(value("AWS_ENDPOINT_URL_S3"))?, &keys)
    }

    pub fn buckets(&self) -> Result<Vec<String>> {
        let listed = call(self.s3.list_buckets().send())?.buckets;
        Ok(listed.into_iter().flatten().flat_map(|b| b.name).collect())
    }

    pub fn create_bucket(&self, bucket: &str) -> Result<()> {
        call(self.s3.create_bucket().bucket(bucket).send()).map(drop)
    }

    pub fn tags(&self, bucket: &str) -> Result<BTreeMap<String, String>> {
        match call(self.s3.get_bucket_tagging().bucket(bucket).send()) {
            Ok(tags) => Ok(tags.tag_set.into_iter().map(|t| (t.key, t.value)).collect()),
            Err(error) if error.to_string().starts_with("NoSuchTagSet") => Ok(BTreeMap::new()),
            Err(error) => Err(error),
        }
    }

    /// Replaces all of a bucket's tags with this one.
    pub fn set_tag(&self, bucket: &str, key: &str, value: &str) -> Result<()> {
        let tags = Tagging::builder().tag_set(Tag::builder().key(key).value(value).build()?);
        call(self.s3.put_bucket_tagging().bucket(bucket).tagging(tags.build()?).send()).map(drop)
    }

    pub fn put(&self, bucket: &str, key: &str, text: &str) -> Result<()> {
        let request = self.s3.put_object().bucket(bucket).key(key);
        call(request.body(text.as_bytes().to_vec().into()).send()).map(drop)
    }

    pub fn get(&self, bucket: &str, key: &str) -> Result<String> {
        let object = call(self.s3.get_object().bucket(bucket).key(key).send())?;
        Ok(String::from_utf8(block_on(object.body.collect())?.to_vec())?)
    }

    /// The names of all IAM users and managed policies that contain `text`.
    pub fn iam_names(&self, text: &str) -> Result<Vec<String>> {
        let users = call(self.iam.list_users().send())?.users;
        let policies = call(self.iam.list_policies().send())?.policies;
        let users = users.into_iter().map(|user| user.user_name);
        let policies = policies.into_iter().flatten().flat_map(|p| p.policy_name);
        Ok(users.chain(policies).filter(|n| n.contains(text)).collect())
    }

    pub fn access_keys(&self, user: &str) -> Result<Vec<String>> {
        let keys = call(self.iam.list_access_keys().user_name(user).send())?;
        let keys = keys.access_key_metadata.into_iter();
        Ok(keys.flat_map(|key| key.access_key_id).collect())
    }
}
