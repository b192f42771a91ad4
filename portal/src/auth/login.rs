//! Signing in and out: OIDC's authorization code flow, with PKCE.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Query, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::{
    Person,
    session::{self, Cookies, Session},
    token,
};
use crate::{
    Portal,
    problem::{Code, Result, Service},
};

const CALLBACK: &str = "/auth/callback";
const ATTEMPT_LIFETIME: Duration = Duration::from_secs(900);
/// It goes into a cookie, which holds 4 KB.
const MAX_NEXT_BYTES: usize = 2000;

pub fn routes() -> Router<Arc<Portal>> {
    Router::new()
        .route("/auth/login", get(login))
        .route(CALLBACK, get(callback))
        .route("/auth/logout", post(logout))
}

/// Kept in a cookie named after its `state`, so that each tab can have its own.
#[derive(Serialize, Deserialize)]
struct Attempt {
    nonce: String,
    verifier: String,
    next: String,
}

#[derive(Deserialize)]
struct Login {
    next: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Callback {
    state: String,
    code: String,
}

async fn login(
    State(portal): State<Arc<Portal>>,
    headers: HeaderMap,
    Query(Login { next }): Query<Login>,
) -> Result<Response> {
    let next = own_page(&portal.flags.url, next.as_deref().unwrap_or("/"));
    let next = next.ok_or_else(|| {
        Code::BadRequest.because("next must be a path of this portal, such as /tenants/acme")
    })?;
    let discovery = match portal.keycloak.discovery().await {
        Ok(discovery) => discovery,
        Err(problem) => return Ok(failed("unavailable", &problem.detail).into_response()),
    };
    let (state, attempt) =
        (random(), Attempt { nonce: random(), verifier: random(), next: next.into() });
    let fields = [
        ("response_type", "code"),
        ("scope", "openid profile email"),
        ("client_id", &portal.flags.oidc_client_id),
        ("redirect_uri", &redirect_uri(&portal)),
        ("state", &state),
        ("nonce", &attempt.nonce),
        ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&attempt.verifier))),
        ("code_challenge_method", "S256"),
    ];
    let url = Url::parse_with_params(&discovery.authorization_endpoint, fields);
    let url = url.map_err(|_| {
        Service::Keycloak.unavailable("Keycloak's authorization endpoint is not a URL")
    })?;
    let cookies = Cookies::of(&portal, &headers)?.set(
        &format!("login-{state}"),
        &attempt,
        Some(ATTEMPT_LIFETIME),
    );
    Ok((cookies.jar, Redirect::to(url.as_str())).into_response())
}

async fn callback(
    State(portal): State<Arc<Portal>>,
    headers: HeaderMap,
    Query(Callback { state, code }): Query<Callback>,
) -> Result<Response> {
    let (cookies, name) = (Cookies::of(&portal, &headers)?, format!("login-{state}"));
    let Some(attempt) = cookies.get::<Attempt>(&name) else {
        return Ok(failed("expired", "this browser began no such login").into_response());
    };
    let cookies = cookies.remove(&name);
    Ok(match redeem(&portal, &attempt, &code).await {
        Ok(session) => {
            (cookies.set(session::COOKIE, &session, None).jar, Redirect::to(&attempt.next))
        }
        Err(problem) if problem.code == Code::Unavailable => {
            (cookies.jar, failed("unavailable", &problem.detail))
        }
        Err(problem) => (cookies.jar, failed("refused", &problem.detail)),
    }
    .into_response())
}

async fn redeem(portal: &Portal, attempt: &Attempt, code: &str) -> Result<Session> {
    if code.is_empty() {
        return Err(Code::Unauthenticated.because("Keycloak gave no code"));
    }
    let fields = [
        ("grant_type", "authorization_code"),
        ("code", code),
        ("code_verifier", &attempt.verifier),
        ("redirect_uri", &redirect_uri(portal)),
    ];
    let grant = portal.keycloak.grant(&fields).await?;
    let claims = token::verify(portal, &grant.id_token, &[]).await?;
    if claims["nonce"] != attempt.nonce {
        return Err(Code::Unauthenticated.because("the token is from another login"));
    }
    tracing::info!(user = Person::of(portal, &claims)?.user.username, "signed in");
    Ok(Session { id: random(), refresh_token: grant.refresh_token })
}

/// The cookie goes even if Keycloak cannot be told.
async fn logout(State(portal): State<Arc<Portal>>, headers: HeaderMap) -> Result<Response> {
    let cookies = Cookies::of(&portal, &headers)?;
    let mut ended = Ok(());
    if let Some(session) = cookies.get::<Session>(session::COOKIE) {
        ended = portal.keycloak.end_session(&session.refresh_token).await;
        portal.authenticator.sessions.forget(&session.id);
    }
    Ok((cookies.remove(session::COOKIE).jar, ended.map(|()| StatusCode::NO_CONTENT))
        .into_response())
}

fn failed(word: &str, why: &str) -> Redirect {
    tracing::warn!(why, "a login failed");
    Redirect::to(&format!("/signed-out?error={word}"))
}

fn redirect_uri(portal: &Portal) -> String {
    portal.flags.url.origin().ascii_serialization() + CALLBACK
}

/// The whole URL that a browser would make of `path`, if that is the portal's.
fn own_page(own: &Url, path: &str) -> Option<Url> {
    let url = own.join(path).ok().filter(|_| path.starts_with('/'))?;
    (url.as_str().starts_with(own.as_str()) && url.as_str().len() <= MAX_NEXT_BYTES).then_some(url)
}

fn random() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn page(path: &str) -> Option<Url> {
        own_page(&"https://tenure.example".parse().unwrap(), path)
    }

    #[test]
    fn a_login_returns_only_to_the_portal() {
        assert_eq!(
            page("/tenants?search=a").unwrap().as_str(),
            "https://tenure.example/tenants?search=a"
        );
        for foreign in [
            "https://evil.example",
            "//evil.example",
            "/\\evil.example",
            "/\t/evil.example",
            "javascript:x",
        ] {
            assert_eq!(page(foreign), None, "{foreign}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_path_leads_to_another_host(path in r"/[/\\.@:\t\n a%2f]{0,8}(evil|tenure)\.example") {
            let host = page(&path).map(|url| Url::parse(url.as_str()).unwrap().origin().ascii_serialization());
            prop_assert!(host.is_none_or(|host| host == "https://tenure.example"));
        }
    }
}
