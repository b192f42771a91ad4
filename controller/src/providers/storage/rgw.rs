//! Ceph RGW's admin API, through which an ordinary user with capabilities makes other users.

use std::time::{Duration, SystemTime};

use aws_sigv4::{
    http_request::{PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use reqwest::{Method, Request};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tenure_shared::{api::Part, config::StorageConfig, plan::Failure, reason::Reason};

use super::{
    calls::refusal,
    decision::{Found, Tags},
    rgw_user::{RgwKey, RgwQuota, RgwUser},
    store::Keys,
};
use crate::{
    providers::{
        mounted::{Credentials, unusable},
        provider::unavailable,
    },
    runtime::metrics::provider_call,
};

const NO_USER: &str = "NoSuchUser";
const HOLDS_BUCKET: &str = "BucketAlreadyExists";
const DENIED: &str = "AccessDenied";

pub struct RgwAdmin {
    http: reqwest::Client,
    base: String,
    region: String,
    keys: Keys,
}

#[derive(Deserialize)]
struct BucketInfo {
    #[serde(default)]
    tagset: Tags,
}

/// Its name in metrics and messages, its method, and its resource.
struct Operation(&'static str, Method, &'static str);

const GET_USER: Operation = Operation("GetRgwUser", Method::GET, "user");
const GET_USAGE: Operation = Operation("GetRgwUsage", Method::GET, "user");
const CREATE_USER: Operation = Operation("CreateRgwUser", Method::PUT, "user");
const DELETE_USER: Operation = Operation("DeleteRgwUser", Method::DELETE, "user");
const SET_QUOTA: Operation = Operation("SetRgwQuota", Method::PUT, "user");
const CREATE_KEY: Operation = Operation("CreateRgwKey", Method::PUT, "user");
const DELETE_KEY: Operation = Operation("DeleteRgwKey", Method::DELETE, "user");
const GET_BUCKET: Operation = Operation("GetRgwBucket", Method::GET, "bucket");
const LIST_BUCKETS: Operation = Operation("ListRgwBuckets", Method::GET, "bucket");
const LINK_BUCKET: Operation = Operation("LinkRgwBucket", Method::PUT, "bucket");

impl RgwAdmin {
    pub fn new(config: &StorageConfig, credentials: &Credentials) -> Result<Self, Failure> {
        let http = credentials.http(Duration::from_secs(config.pace.timeout_seconds))?;
        let base = format!("{}/admin", config.endpoint.trim_end_matches('/'));
        Ok(Self { http, base, region: config.region.clone(), keys: Keys::of(credentials) })
    }

    pub async fn user(&self, uid: &str) -> Result<Option<RgwUser>, Failure> {
        Ok(self.ask(GET_USER, &[("uid", uid)], &[NO_USER]).await?.ok())
    }

    /// `sync` adds up the totals that each bucket's index keeps. Without it they lag by minutes.
    pub async fn user_with_stats<T: DeserializeOwned>(
        &self,
        uid: &str,
    ) -> Result<Option<T>, Failure> {
        let query = [("uid", uid), ("stats", "true"), ("sync", "true")];
        Ok(self.ask(GET_USAGE, &query, &[NO_USER]).await?.ok())
    }

    /// Makes a user with no key. Only an owner may create buckets.
    pub async fn create_user(&self, uid: &str, title: &str, is_owner: bool) -> Result<(), Failure> {
        // To RGW, 0 means any number, and -1 none.
        let buckets = if is_owner { "0" } else { "-1" };
        let query = [
            ("uid", uid),
            ("display-name", title),
            ("max-buckets", buckets),
            ("generate-key", "false"),
        ];
        self.ask::<Value>(CREATE_USER, &query, &["UserAlreadyExists"]).await.map(drop)
    }

    /// Its keys stop working at once. RGW keeps a user that holds a bucket, so that one only loses them.
    pub async fn delete_user(&self, uid: &str) -> Result<(), Failure> {
        let Some(user) = self.user(uid).await? else { return Ok(()) };
        let answer =
            self.ask::<Value>(DELETE_USER, &[("uid", uid)], &[NO_USER, HOLDS_BUCKET]).await?;
        if answer.is_err_and(|code| code == HOLDS_BUCKET) {
            for key in user.keys {
                self.delete_key(uid, &key.access_key).await?;
                tracing::warn!(uid, "an RGW user holds a bucket, so it stays, and loses its key");
            }
        }
        Ok(())
    }

    /// Limits the size of all the user's buckets, or stops doing so. A limit on their objects,
    /// which is an admin's, stays as it `was`.
    pub async fn set_quota(
        &self,
        uid: &str,
        was: RgwQuota,
        bytes: Option<u64>,
    ) -> Result<(), Failure> {
        if was.max_bytes().is_none() {
            // RGW adds up a user's buckets only every few minutes, and would start from an old sum.
            self.user_with_stats::<Value>(uid).await?;
        }
        let size = bytes.map_or("-1".into(), |bytes| bytes.to_string());
        let enabled = (bytes.is_some() || was.limits_objects()).to_string();
        let mut query = vec![("uid", uid), ("quota", ""), ("quota-type", "user")];
        query.extend([("max-size", &*size), ("enabled", &*enabled)]);
        query.extend((!was.limits_objects()).then_some(("max-objects", "-1")));
        self.ask::<Value>(SET_QUOTA, &query, &[]).await.map(drop)
    }

    /// RGW makes the key up, since one that Tenure chose would be in the URL, and so in its log.
    /// It answers with all of the user's keys, so it must be told which are `known`.
    pub async fn create_key(&self, uid: &str, known: &[&str]) -> Result<Keys, Failure> {
        let query = [("uid", uid), ("key", ""), ("key-type", "s3"), ("generate-key", "true")];
        let keys = self.ask::<Vec<RgwKey>>(CREATE_KEY, &query, &[]).await?;
        let new = keys.into_iter().flatten().find(|key| !known.contains(&&*key.access_key));
        new.map(Keys::from).ok_or_else(not_rgw)
    }

    pub async fn delete_key(&self, uid: &str, id: &str) -> Result<(), Failure> {
        let query = [("uid", uid), ("key", ""), ("key-type", "s3"), ("access-key", id)];
        // An absent key gives the code that Tenure's own would if it were wrong, so it is a failure.
        self.ask::<Value>(DELETE_KEY, &query, &[]).await.map(drop)
    }

    /// Any user's bucket. Without the `buckets` capability, it is forbidden.
    pub async fn find(&self, name: &str) -> Result<Found, Failure> {
        let (query, expected) = ([("bucket", name)], ["NoSuchBucket", DENIED]);
        Ok(match self.ask::<BucketInfo>(GET_BUCKET, &query, &expected).await? {
            Ok(bucket) => Found::Present(bucket.tagset),
            Err(code) if code == DENIED => Found::Forbidden,
            Err(_) => Found::Absent,
        })
    }

    pub async fn bucket_names(&self) -> Result<Vec<String>, Failure> {
        let names = self.ask(LIST_BUCKETS, &[], &[DENIED]).await?;
        Ok(names.unwrap_or_else(|_| {
            tracing::info!("retained buckets are not looked for without the buckets capability");
            Vec::new()
        }))
    }

    /// Gives the bucket to the user `uid`, with its objects and tags.
    pub async fn link(&self, name: &str, uid: &str) -> Result<(), Failure> {
        let query = [("bucket", name), ("uid", uid)];
        self.ask::<Value>(LINK_BUCKET, &query, &[]).await.map(drop)
    }

    /// `query` begins with the call's subject. The error codes `expected` are answers, not failures.
    async fn ask<T: DeserializeOwned>(
        &self,
        Operation(operation, method, resource): Operation,
        query: &[(&str, &str)],
        expected: &[&str],
    ) -> Result<Result<T, String>, Failure> {
        let request = self.http.request(method, format!("{}/{resource}", self.base)).query(query);
        let request = self.signed(request.build().map_err(|_| not_rgw())?)?;
        provider_call(Part::Storage, operation, async {
            let unanswered = |error| unavailable("the object store", &error);
            let response = self.http.execute(request).await.map_err(unanswered)?;
            let status = response.status();
            let body = response.bytes().await.map_err(unanswered)?;
            // Some calls are answered with nothing.
            let body: Value = serde_json::from_slice(&body).unwrap_or_default();
            let code = match body["Code"].as_str() {
                _ if status.is_success() => {
                    return T::deserialize(body).map(Ok).map_err(|_| not_rgw());
                }
                Some(code) if expected.contains(&code) => return Ok(Err(code.into())),
                None if status.is_client_error() => return Err(not_rgw()),
                code => code,
            };
            let subject = query.first().map_or("the store", |(_, name)| name);
            let mut failure = refusal(operation, subject, status.as_u16(), code, None);
            if code == Some(DENIED) {
                failure.message +=
                    &format!(": Tenure's user needs the capability {resource}s=read,write");
            }
            Err(failure)
        })
        .await
    }

    fn signed(&self, mut request: Request) -> Result<Request, Failure> {
        let (identity, mut settings) = (self.keys.for_sdk().into(), SigningSettings::default());
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let params = SigningParams::builder().identity(&identity).region(&self.region).name("s3");
        let params = params.time(SystemTime::now()).settings(settings).build().map_err(unusable)?;
        let (method, url) = (request.method().as_str(), request.url().as_str());
        let signable =
            SignableRequest::new(method, url, std::iter::empty(), SignableBody::Bytes(&[]));
        let signed = signable.and_then(|it| sign(it, &params.into())).map_err(unusable)?;
        for header in signed.into_parts().0.into_parts().0 {
            let value =
                header.value().parse().map_err(|_| unusable("the keys are not plain text"))?;
            request.headers_mut().insert(header.name(), value);
        }
        Ok(request)
    }
}

fn not_rgw() -> Failure {
    let message = "the object store does not serve Ceph RGW's admin API under /admin; check \
                   storage.endpoint and storage.credentials";
    Failure::needs_admin(Reason::StoreUnsupported, message)
}
