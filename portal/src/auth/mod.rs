//! Who is asking: a program with a bearer token, or a browser with a session cookie.

mod login;
mod session;
mod signatures;
mod token;

use std::{num::NonZeroU32, sync::Arc};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use http::{HeaderMap, Method, header};
pub use login::routes;
pub use token::Person;

use crate::{
    Portal,
    problem::{Code, Result},
};

/// Above this many, the limiter forgets those who have been quiet.
const LIMITER_KEYS: usize = 10_000;

pub struct Authenticator {
    keys: token::Keys,
    sessions: session::Sessions,
    limiter: DefaultKeyedRateLimiter<String>,
}

impl Authenticator {
    pub fn new(requests_per_minute: NonZeroU32) -> Self {
        signatures::install();
        let limiter = RateLimiter::keyed(Quota::per_minute(requests_per_minute));
        Self { keys: Default::default(), sessions: Default::default(), limiter }
    }
}

pub async fn authenticate(
    State(portal): State<Arc<Portal>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let (person, renewed) = match request.headers().get(header::AUTHORIZATION) {
        Some(value) => {
            let words = value.to_str().ok().and_then(|it| it.split_once(' '));
            let (_, token) = words
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
                .ok_or_else(|| {
                    Code::Unauthenticated.because("the Authorization header must be: Bearer TOKEN")
                })?;
            let claims = token::verify(&portal, token.trim(), &portal.flags.oidc_audience).await?;
            (Arc::new(Person::of(&portal, &claims)?), None)
        }
        None => session::resume(&portal, request.headers()).await?,
    };
    let limiter = &portal.authenticator.limiter;
    if limiter.len() > LIMITER_KEYS {
        limiter.retain_recent();
    }
    if limiter.check_key(&person.name).is_err() {
        let limit = portal.flags.requests_per_minute;
        let problem = Code::TooManyRequests
            .because(format!("you may make {limit} requests a minute; slow down"));
        return Ok((renewed, problem).into_response());
    }
    request.extensions_mut().insert(person);
    Ok((renewed, next.run(request).await).into_response())
}

pub async fn refuse_cross_site(
    State(portal): State<Arc<Portal>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let own = portal.flags.url.origin().ascii_serialization();
    match is_cross_site(request.method(), request.headers(), &own) {
        true => Err(Code::CrossSite.because(format!(
            "a browser may write only from {own}; a program sends a bearer token"
        ))),
        false => Ok(next.run(request).await),
    }
}

/// A tenant's own site may share the portal's domain, so `SameSite` on the cookie is not enough.
fn is_cross_site(method: &Method, headers: &HeaderMap, own: &str) -> bool {
    let is_foreign = match headers.get(header::ORIGIN) {
        Some(origin) => origin != own,
        None => {
            headers.contains_key(header::COOKIE) && !headers.contains_key(header::AUTHORIZATION)
        }
    };
    is_foreign && !method.is_safe()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_writes_only_from_the_portals_own_origin() {
        let own = "https://tenure.example";
        let refused = |method, headers: &[(&str, &str)]| {
            let headers =
                headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            is_cross_site(&method, &headers.collect(), own)
        };
        let cookie = ("cookie", "a=b");
        assert!(!refused(Method::POST, &[cookie, ("origin", own)]));
        assert!(!refused(Method::GET, &[cookie, ("origin", "null")]));
        assert!(!refused(Method::PUT, &[cookie, ("authorization", "Bearer x")]));
        assert!(refused(Method::DELETE, &[cookie]));
        for origin in [
            "null",
            "http://tenure.example",
            "https://a.tenure.example",
            "https://tenure.example.evil",
        ] {
            assert!(refused(Method::POST, &[cookie, ("origin", origin)]), "{origin}");
        }
    }
}
