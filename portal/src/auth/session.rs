//! A browser's session: Keycloak's refresh token in an encrypted cookie, so any replica can serve it.
//!
//! No token reaches JavaScript. Keycloak is asked again every half minute, which is how long a logout
//! or a change of groups takes to show.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum_extra::extract::{
    PrivateCookieJar,
    cookie::{Cookie, Key, SameSite},
};
use http::HeaderMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha512};

use super::{Person, token};
use crate::{
    Portal,
    problem::{Code, Result},
};

pub const COOKIE: &str = "session";
const LIFETIME: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub refresh_token: String,
}

/// Locked during a refresh, since a realm may allow each refresh token only one use.
type Slot = Arc<tokio::sync::Mutex<Option<(Arc<Person>, Instant)>>>;

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Slot>>);

impl Sessions {
    fn slot(&self, id: &str) -> Slot {
        let mut slots = self.0.lock();
        if !slots.contains_key(id) {
            let is_fresh = |slot: &Slot| slot.try_lock().is_ok_and(|it| fresh(&it).is_some());
            slots.retain(|_, slot| Arc::strong_count(slot) > 1 || is_fresh(slot));
        }
        slots.entry(id.into()).or_default().clone()
    }

    pub fn forget(&self, id: &str) {
        self.0.lock().remove(id);
    }
}

fn fresh(known: &Option<(Arc<Person>, Instant)>) -> Option<Arc<Person>> {
    known.as_ref().filter(|(_, since)| since.elapsed() < LIFETIME).map(|(person, _)| person.clone())
}

/// The person of the request's session, and its cookie if that has been renewed.
pub async fn resume(
    portal: &Portal,
    headers: &HeaderMap,
) -> Result<(Arc<Person>, Option<PrivateCookieJar>)> {
    let cookies = Cookies::of(portal, headers)?;
    let session = cookies.get::<Session>(COOKIE);
    let session =
        session.ok_or_else(|| Code::Unauthenticated.because("sign in, or send a bearer token"))?;
    let slot = portal.authenticator.sessions.slot(&session.id);
    let mut known = slot.lock().await;
    if let Some(person) = fresh(&known) {
        return Ok((person, None));
    }
    let refresh = [("grant_type", "refresh_token"), ("refresh_token", &session.refresh_token)];
    let grant = portal.keycloak.grant(&refresh).await?;
    let person = Arc::new(Person::of(portal, &token::verify(portal, &grant.id_token, &[]).await?)?);
    *known = Some((person.clone(), Instant::now()));
    let renewed = Session { refresh_token: grant.refresh_token, ..session };
    Ok((person, Some(cookies.set(COOKIE, &renewed, None).jar)))
}

/// The portal's cookies. Each is encrypted, and bound to its name.
pub struct Cookies {
    pub jar: PrivateCookieJar,
    is_https: bool,
}

impl Cookies {
    pub fn of(portal: &Portal, headers: &HeaderMap) -> Result<Self> {
        // Every replica has the client secret, so there is no second Secret to keep.
        let key =
            Sha512::digest(format!("tenure-portal cookies\n{}", portal.keycloak.client_secret()?));
        let jar = PrivateCookieJar::from_headers(headers, Key::from(&key[..]));
        Ok(Self { jar, is_https: portal.flags.url.scheme() == "https" })
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.jar.get(self.bare(name).name())?.value()).ok()
    }

    /// Without a `lifetime`, it lasts until the browser is closed.
    pub fn set(self, name: &str, value: &impl Serialize, lifetime: Option<Duration>) -> Self {
        let mut cookie = self.bare(name);
        cookie.set_value(serde_json::json!(value).to_string());
        cookie.set_max_age(lifetime.and_then(|it| it.try_into().ok()));
        Self { jar: self.jar.add(cookie), ..self }
    }

    pub fn remove(self, name: &str) -> Self {
        let cookie = self.bare(name);
        Self { jar: self.jar.remove(cookie), ..self }
    }

    /// `__Host-` keeps a tenant's site in the same domain from setting it.
    fn bare(&self, name: &str) -> Cookie<'static> {
        let prefix = if self.is_https { "__Host-" } else { "" };
        let cookie = Cookie::build(format!("{prefix}tenure-{name}")).path("/").http_only(true);
        cookie.secure(self.is_https).same_site(SameSite::Lax).build()
    }
}
