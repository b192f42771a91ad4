//! Issuing, renewing and rotating the keys in `tenure-storage`.

use std::time::Duration;

use jiff::Timestamp;
use tenure_shared::{config::StorageConfig, digest::digest, plan::Failure, reason::Reason};

use super::{
    calls::{ask, call},
    contents::{self, TOKEN},
    policy,
    settling::{self, Settling, is_waiting},
    store::{KEY_ID, Keys, SECRET_KEY, Store},
    user::User,
};
use crate::providers::secret::{Data, TenantSecret};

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
    pub settling: &'a Settling,
    /// Whether new keys may be issued.
    pub permit: Result<(), Failure>,
}

impl Issuer<'_> {
    pub async fn without_keys(&self) -> Result<(), Failure> {
        self.write(None, Data::new()).await
    }

    /// Leaves the user with exactly one key: the one in the Secret. While a rotation waits for the
    /// store to accept the next key, it has both.
    pub async fn user_key(&self, user: &User<'_>) -> Result<(), Failure> {
        let (name, listed) = (user.name(), user.keys().await?);
        let is_listed = |keys: &Keys| listed.iter().any(|(id, _)| *id == keys.id);
        let old = self.held().filter(is_listed);
        let is_current =
            |keys: &&Keys| self.secret.is_current() && listed.contains(&(keys.id.clone(), true));
        let current = old.as_ref().filter(is_current);
        let next = self.settling.take_next_key(name).filter(is_listed);
        let kept: Vec<_> = old.iter().chain(&next).map(|keys| &*keys.id).collect();
        // These include a key whose creation was never answered. AWS allows only two.
        for (id, _) in listed.iter().filter(|(id, _)| !kept.contains(&&**id)) {
            user.delete_key(id).await?;
        }
        if let Some(keys) = current.filter(|_| next.is_none()) {
            if listed.len() > 1 {
                user.confirm_only_key(Some(&keys.id)).await?;
            }
            match self.refusal(keys).await? {
                Some(WRONG_SECRET) => {}
                Some(code) => return Err(self.settling.excuse(name, not_working(code))),
                None => return self.write(Some(keys), Data::new()).await,
            }
        }

        let keys = match (next.clone(), &self.permit) {
            (Some(next), _) => next,
            (None, Ok(())) => {
                let keys = user.create_key(&kept).await?;
                self.settling.begin(name, settling::KEY);
                keys
            }
            // Taking access away does not wait for what would replace it.
            (None, Err(refusal)) => return user.delete_all_keys().await.and(Err(refusal.clone())),
        };
        let trial = self.try_out(&keys).await.map_err(|it| self.settling.excuse(name, it));
        if old.is_some() && trial.as_ref().is_err_and(is_waiting) {
            self.settling.keep_next_key(name, keys);
            return trial;
        }
        self.write(Some(&keys), Data::new()).await?;
        if let Some(old) = old {
            user.delete_key(&old.id).await?;
        }
        if !listed.is_empty() {
            user.confirm_only_key(Some(&keys.id)).await?;
        }
        trial
    }

    /// Gives the time until the session is to be renewed.
    pub async fn session(&self, name: &str) -> Result<Duration, Failure> {
        let document = session_policy(self.config, self.buckets);
        let lifetime = self.config.sts_duration_seconds;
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
            _ => self.new_session(name, &document).await?,
        };
        let annotations = Data::from([(EXPIRES, expires.to_string()), (POLICY, policy)]);
        self.write(Some(&keys), annotations).await?;
        Ok(renew_in(expires, lifetime, Timestamp::now()))
    }

    async fn new_session(&self, name: &str, policy: &str) -> Result<(Keys, Timestamp), Failure> {
        self.permit.clone()?;
        let (keys, expires) = assume_role(self.store, self.config, name, policy).await?;
        // Writing the Secret wakes this provider, so keys that would be replaced at once must stay out.
        if renew_in(expires, self.config.sts_duration_seconds, Timestamp::now()).is_zero() {
            let message = "STS gives under half of storage.stsDurationSeconds; lower it, \
                           or check the clocks";
            return Err(Failure::transient(Reason::ProviderError, message));
        }
        self.try_out(&keys).await.map(|()| (keys, expires))
    }

    fn held(&self) -> Option<Keys> {
        let value = |key| self.secret.value(key).map(String::from);
        Some(Keys { id: value(KEY_ID)?, secret: value(SECRET_KEY)?, token: value(TOKEN) })
    }

    async fn try_out(&self, keys: &Keys) -> Result<(), Failure> {
        self.refusal(keys).await?.map_or(Ok(()), |code| Err(not_working(code)))
    }

    async fn refusal(&self, keys: &Keys) -> Result<Option<&'static str>, Failure> {
        match self.trial_bucket {
            Some(bucket) => refusal(&self.store.with_keys(keys), bucket).await,
            None => Ok(None),
        }
    }

    async fn write(&self, keys: Option<&Keys>, annotations: Data) -> Result<(), Failure> {
        let data = contents::of(self.config, self.store.ca.as_deref(), self.buckets, keys);
        self.secret.write(data, annotations).await
    }
}

pub fn session_policy(config: &StorageConfig, buckets: &[String]) -> String {
    let mut document = policy::for_buckets(config.partition(), buckets);
    if config.sts_role_arn.is_empty() {
        policy::deny_minio_admin(&mut document);
    }
    document.to_string()
}

/// Gives a session's keys, and when they expire.
pub async fn assume_role(
    store: &Store,
    config: &StorageConfig,
    name: &str,
    policy: &str,
) -> Result<(Keys, Timestamp), Failure> {
    let role = &*config.sts_role_arn;
    let request = (store.sts.assume_role())
        .role_arn(if role.is_empty() { NO_ROLE } else { role })
        .role_session_name(name)
        .duration_seconds(config.sts_duration_seconds.try_into().unwrap_or(i32::MAX))
        .policy(policy);
    let issued = call("AssumeRole", name, request.send()).await?.credentials;
    let issued =
        issued.ok_or_else(|| Failure::transient(Reason::ProviderError, "STS gave no keys"))?;
    let expires = Timestamp::from_second(issued.expiration.secs()).unwrap_or_default();
    let (id, secret) = (issued.access_key_id, issued.secret_access_key);
    Ok((Keys { id, secret, token: Some(issued.session_token) }, expires))
}

/// Tries a tenant's keys as the tenant would.
pub async fn refusal(as_tenant: &Store, bucket: &str) -> Result<Option<&'static str>, Failure> {
    let request = as_tenant.s3.list_objects_v2().bucket(bucket).max_keys(1);
    let refusals = [
        WRONG_SECRET,
        "AccessDenied",
        "InvalidAccessKeyId",
        "InvalidToken",
        "InvalidTokenId",
        "ExpiredToken",
    ];
    Ok(ask("ListObjects", bucket, &refusals, request.encoding_type("url".into()).send())
        .await?
        .err())
}

pub fn not_working(code: &str) -> Failure {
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
