//! What the controller's client of Keycloak and the portal's have in common.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use url::Url;

use crate::config::IdentityConfig;

/// The addresses of one realm. Each part of a path is escaped.
pub struct RealmUrls {
    base: Url,
    realm: String,
}

impl RealmUrls {
    pub fn new(config: &IdentityConfig) -> Result<Self, url::ParseError> {
        Ok(Self { base: Url::parse(&config.url)?, realm: config.realm.clone() })
    }

    pub fn discovery(&self) -> Url {
        self.join(&["realms", &self.realm, ".well-known", "openid-configuration"])
    }

    pub fn oidc(&self, endpoint: &str) -> Url {
        self.join(&["realms", &self.realm, "protocol", "openid-connect", endpoint])
    }

    pub fn admin(&self, path: &[&str]) -> Url {
        self.join(&[&["admin", "realms", &self.realm], path].concat())
    }

    fn join(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }
}

#[derive(serde::Deserialize)]
pub struct AccessToken {
    access_token: String,
    expires_in: u32,
}

/// A service account's token, with the time to renew it.
#[derive(Default)]
pub struct TokenCache(Mutex<Option<(String, Instant)>>);

impl TokenCache {
    /// Awaits `grant` only once three quarters of the token's life are over.
    pub async fn get<E>(
        &self,
        grant: impl Future<Output = Result<AccessToken, E>>,
    ) -> Result<String, E> {
        let (mut cached, now) = (self.0.lock().await, Instant::now());
        if let Some((token, _)) = cached.as_ref().filter(|(_, renew_at)| now < *renew_at) {
            return Ok(token.clone());
        }
        let granted = grant.await?;
        let renew_at = now + Duration::from_secs(granted.expires_in.into()) * 3 / 4;
        Ok(cached.insert((granted.access_token, renew_at)).0.clone())
    }

    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}
