//! Issuing, renewing and rotating the keys in `tenure-storage`.

use std::time::Duration;

use aws_sdk_s3::config::Credentials;
use jiff::Timestamp;
use tenure_shared::{config::StorageConfig, plan::Failure, reason::Reason};

use super::{
    iam::User,
    policy,
    store::{KEY_ID, Keys, SECRET_KEY, Store, ask, call, or_endpoint},
};
use crate::providers::{
    digest::digest,
    secret::{Data, TenantSecret},
};

const TOKEN: &str = "AWS_SESSION_TOKEN";
const EXPIRES: &str = "tenure.dev/expires";
/// A digest of the session's policy, which cannot be changed or read back.
const POLICY: &str = "tenure.dev/policy";
const WRONG_SECRET: &str = "SignatureDoesNotMatch";
/// MinIO takes any role, but the request must name one.
const NO_ROLE: &str = "arn:aws:iam::000000000000:role/tenure";

/// One tenant's Secret, and the buckets, at least one, that its keys are to reach.
pub struct Issuer<'a> {
    pub store: &'a Store,
    pub config: &'a StorageConfig,
    pub secret: TenantSecret<'a>,
    pub buckets: &'a [String],
    /// One of them that is known to work, to try the keys on.
    pub trial_bucket: Option<&'a str>,
}

impl Issuer<'_> {
    pub async fn without_keys(&self) -> Result<(), Failure> {
        self.secret.write(self.data(None), Data::new()).await
    }

    /// Leaves the user with exactly one key: the one in the Secret.
    pub async fn user_key(&self, user: &User<'_>) -> Result<(), Failure> {
        let (listed, held) = (user.keys().await?, self.held());
        // These include a key whose creation was never answered. AWS allows only two.
        user.delete_keys_but(&listed, held.as_ref().map(|keys| &*keys.id)).await?;
        let old = listed.iter().find(|(id, _)| held.as_ref().is_some_and(|keys| keys.id == *id));
        if let Some(keys) = held.filter(|_| self.secret.is_current())
            && old.is_some_and(|(_, active)| *active)
        {
            if listed.len() > 1 {
                user.confirm_only_key(Some(&keys.id)).await?;
            }
            // Any other refusal passes: a new key or policy takes seconds to spread through AWS.
            match self.refusal(&keys).await? {
                Some(WRONG_SECRET) => {}
                Some(code) => return Err(not_working(code)),
                None => return self.secret.write(self.data(Some(&keys)), Data::new()).await,
            }
        }
        let keys = user.create_key().await?;
        self.secret.write(self.data(Some(&keys)), Data::new()).await?;
        user.delete_keys_but(old.cloned().as_slice(), None).await?;
        if !listed.is_empty() {
            user.confirm_only_key(Some(&keys.id)).await?;
        }
        self.refusal(&keys).await?.map_or(Ok(()), |code| Err(not_working(code)))
    }

    /// Gives the time until the session is to be renewed.
    pub async fn session(&self, name: &str) -> Result<Duration, Failure> {
        let mut document = policy::for_buckets(self.buckets);
        if self.config.sts_role_arn.is_empty() {
            policy::deny_minio_admin(&mut document);
        }
        let (document, lifetime) = (document.to_string(), self.config.sts_duration_seconds);
        let policy = digest(&document, 16);
        let expires = self.secret.annotation(EXPIRES).and_then(|text| text.parse().ok());
        let (keys, expires) = match self.held().zip(expires) {
            Some((keys, expires))
                if self.secret.is_current()
                    && self.secret.annotation(POLICY) == Some(&policy)
                    && !renew_in(expires, lifetime, Timestamp::now()).is_zero()
                    && self.refusal(&keys).await?.is_none() =>
            {
                (keys, expires)
            }
            _ => self.assume_role(name, &document).await?,
        };
        let annotations = Data::from([(EXPIRES, expires.to_string()), (POLICY, policy)]);
        self.secret.write(self.data(Some(&keys)), annotations).await?;
        Ok(renew_in(expires, lifetime, Timestamp::now()))
    }

    async fn assume_role(&self, name: &str, policy: &str) -> Result<(Keys, Timestamp), Failure> {
        let (role, lifetime) = (&*self.config.sts_role_arn, self.config.sts_duration_seconds);
        let request = (self.store.sts.assume_role())
            .role_arn(if role.is_empty() { NO_ROLE } else { role })
            .role_session_name(name)
            .duration_seconds(lifetime.try_into().unwrap_or(i32::MAX))
            .policy(policy);
        let issued = call("AssumeRole", name, request.send()).await?.credentials;
        let issued =
            issued.ok_or_else(|| Failure::transient(Reason::ProviderError, "STS gave no keys"))?;
        let expires = Timestamp::from_second(issued.expiration.secs()).unwrap_or_default();
        let (id, secret) = (issued.access_key_id, issued.secret_access_key);
        let keys = Keys { id, secret, token: Some(issued.session_token) };
        // Writing the Secret wakes this provider, so keys that would be replaced at once must stay out.
        if renew_in(expires, lifetime, Timestamp::now()).is_zero() {
            let message = "STS gives under half of storage.stsDurationSeconds; lower it, \
                           or check the clocks";
            return Err(Failure::transient(Reason::ProviderError, message));
        }
        self.refusal(&keys).await?.map_or(Ok((keys, expires)), |code| Err(not_working(code)))
    }

    fn held(&self) -> Option<Keys> {
        let value = |key| self.secret.value(key).map(String::from);
        Some(Keys { id: value(KEY_ID)?, secret: value(SECRET_KEY)?, token: value(TOKEN) })
    }

    /// Tries the keys as the tenant would.
    async fn refusal(&self, keys: &Keys) -> Result<Option<&'static str>, Failure> {
        let Some(bucket) = self.trial_bucket else { return Ok(None) };
        let keys = Credentials::new(&keys.id, &keys.secret, keys.token.clone(), None, "tenant");
        let as_tenant = aws_sdk_s3::Config::builder().credentials_provider(keys);
        let request = self.store.s3.list_objects_v2().bucket(bucket).max_keys(1);
        let request = request.encoding_type("url".into()).customize().config_override(as_tenant);
        let refusals = [
            WRONG_SECRET,
            "AccessDenied",
            "InvalidAccessKeyId",
            "InvalidToken",
            "InvalidTokenId",
            "ExpiredToken",
        ];
        Ok(ask("ListObjects", bucket, &refusals, request.send()).await?.err())
    }

    fn data(&self, keys: Option<&Keys>) -> Data {
        let config = self.config;
        let mut data = Data::from([
            ("AWS_ENDPOINT_URL", or_endpoint(&config.tenant_endpoint, config).into()),
            ("AWS_REGION", config.region.clone()),
            ("AWS_DEFAULT_REGION", config.region.clone()),
        ]);
        if let Some(Keys { id, secret, token }) = keys {
            data.extend([(KEY_ID, id.clone()), (SECRET_KEY, secret.clone())]);
            data.extend(token.clone().map(|token| (TOKEN, token)));
        }
        data
    }
}

fn not_working(code: &str) -> Failure {
    let message = format!("the object store does not yet accept the tenant's keys ({code})");
    Failure::transient(Reason::KeysNotWorking, message)
}

/// A session is renewed when half of its lifetime is left.
fn renew_in(expires: Timestamp, lifetime: u32, now: Timestamp) -> Duration {
    let left = Duration::try_from(expires.duration_since(now)).unwrap_or_default();
    left.saturating_sub(Duration::from_secs(lifetime.into()) / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_renewed_at_half_its_life() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let waits = [0, 449, 450, 2000].map(|now| renew_in(at(900), 900, at(now)).as_secs());
        assert_eq!(waits, [450, 1, 0, 0]);
    }
}
