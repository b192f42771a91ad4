//! Checking a token against the realm's keys, and reading from it who the API server would see.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use jsonwebtoken::{DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use k8s_openapi::api::authentication::v1::UserInfo;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Portal,
    keycloak::Keycloak,
    problem::{Code, Result},
};

/// How long a key that Keycloak has withdrawn may still be trusted.
const KEYS_LIFETIME: Duration = Duration::from_secs(300);
/// Tokens that name unknown keys cannot make the portal ask more often than this.
const KEYS_MIN_AGE: Duration = Duration::from_secs(5);
const CLOCK_SKEW_SECONDS: u64 = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Person {
    /// Keycloak's.
    pub id: Option<String>,
    /// Without the API server's prefix.
    pub name: String,
    pub display_name: Option<String>,
    pub email: Option<String>,
    pub user: UserInfo,
}

/// The API server's OIDC settings.
struct Mapping<'a> {
    username_claim: &'a str,
    username_prefix: &'a str,
    groups_claim: &'a str,
    groups_prefix: &'a str,
}

impl Person {
    pub fn of(Portal { flags, keycloak, .. }: &Portal, claims: &Value) -> Result<Self> {
        let mapping = Mapping {
            username_claim: &flags.oidc_username_claim,
            username_prefix: &flags.oidc_username_prefix,
            groups_claim: &flags.oidc_groups_claim,
            groups_prefix: &keycloak.groups_prefix,
        };
        mapping.person(claims)
    }

    pub fn groups(&self) -> &[String] {
        self.user.groups.as_deref().unwrap_or_default()
    }
}

impl Mapping<'_> {
    fn person(&self, claims: &Value) -> Result<Person> {
        let Self { username_claim, username_prefix, groups_claim, groups_prefix } = *self;
        let text =
            |claim: &str| claims[claim].as_str().filter(|it| !it.is_empty()).map(String::from);
        let refusal = |why: String| Code::Unauthenticated.because(why);
        let name = text(username_claim)
            .ok_or_else(|| refusal(format!("the token has no claim {username_claim}")))?;
        if username_claim == "email" && claims.get("email_verified").is_some_and(|it| it != true) {
            return Err(refusal("the token's e-mail address is not verified".into()));
        }
        let groups = match &claims[groups_claim] {
            Value::Array(groups) => groups,
            one => std::slice::from_ref(one),
        };
        let groups =
            groups.iter().filter_map(Value::as_str).map(|it| format!("{groups_prefix}{it}"));
        let user = UserInfo {
            username: Some(format!("{username_prefix}{name}")),
            groups: Some(groups.chain(["system:authenticated".into()]).collect()),
            ..UserInfo::default()
        };
        Ok(Person { id: text("sub"), name, display_name: text("name"), email: text("email"), user })
    }
}

/// Gives the claims of a token for the portal's client, or for one of `audiences`.
pub async fn verify(portal: &Portal, token: &str, audiences: &[String]) -> Result<Value> {
    let refusal = |why: &str| Code::Unauthenticated.because(format!("the token {why}"));
    let header = jsonwebtoken::decode_header(token).map_err(|_| refusal("is not a signed JWT"))?;
    let key =
        portal.authenticator.keys.find(&portal.keycloak, &header.kid.unwrap_or_default()).await?;
    let key = key.ok_or_else(|| refusal("is not signed by a key of the realm"))?;

    let client_id = &portal.flags.oidc_client_id;
    let mut validation = Validation::new(header.alg);
    validation.set_required_spec_claims(&["exp", "iss", "aud"]);
    validation.set_issuer(&[&portal.keycloak.discovery().await?.issuer]);
    validation.set_audience(&Vec::from_iter(audiences.iter().chain([client_id])));
    (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
    let decoded = jsonwebtoken::decode::<Value>(token, &key, &validation);
    let claims = decoded.map(|it| it.claims).map_err(|error| match error.kind() {
        ErrorKind::ExpiredSignature => refusal("has expired"),
        ErrorKind::InvalidIssuer => refusal("is from another issuer"),
        ErrorKind::InvalidAudience => refusal(&format!("lacks the audience {client_id}")),
        ErrorKind::MissingRequiredClaim(claim) if claim == "aud" => {
            refusal(&format!("lacks the audience {client_id}"))
        }
        ErrorKind::InvalidSignature => refusal("is not signed by a key of the realm"),
        _ => refusal("is not valid"),
    })?;
    // The realm's key signs other things too, such as notices of a logout.
    match claims["typ"].as_str() {
        None | Some("Bearer" | "ID") => Ok(claims),
        Some(_) => Err(refusal("is neither an access token nor an ID token")),
    }
}

#[derive(Default)]
pub struct Keys {
    /// By id, with the time when they were read.
    known: Mutex<Option<(BTreeMap<String, DecodingKey>, Instant)>>,
    /// When Keycloak was last asked, and how that ended.
    asked: tokio::sync::Mutex<Option<(Instant, Result<()>)>>,
}

impl Keys {
    async fn find(&self, keycloak: &Keycloak, id: &str) -> Result<Option<DecodingKey>> {
        let known = |max_age| {
            let known = self.known.lock();
            known.as_ref().filter(|(_, read)| read.elapsed() < max_age)?.0.get(id).cloned()
        };
        if let Some(key) = known(KEYS_LIFETIME) {
            return Ok(Some(key));
        }
        let mut asked = self.asked.lock().await;
        let outcome = match asked.as_ref().filter(|(at, _)| at.elapsed() < KEYS_MIN_AGE) {
            Some((_, outcome)) => outcome.clone(),
            None => {
                let read = keycloak.keys().await;
                let outcome =
                    read.map(|set| *self.known.lock() = Some((signing_keys(&set), Instant::now())));
                asked.insert((Instant::now(), outcome)).1.clone()
            }
        };
        // While Keycloak is down its tokens hold until they expire, as at the API server.
        known(Duration::MAX).map_or(outcome.map(|()| None), |key| Ok(Some(key)))
    }
}

/// One key of a kind that is not known must not spoil the others.
fn signing_keys(set: &Value) -> BTreeMap<String, DecodingKey> {
    let keys = set["keys"].as_array().into_iter().flatten().filter(|key| key["use"] != "enc");
    let read = |key: &Value| {
        let key = Jwk::deserialize(key).ok()?;
        Some((key.common.key_id.clone()?, DecodingKey::from_jwk(&key).ok()?))
    };
    keys.filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn user(username_claim: &str, claims: Value) -> Result<(String, Vec<String>), String> {
        let mapping = Mapping {
            username_claim,
            username_prefix: "u:",
            groups_claim: "groups",
            groups_prefix: "g:",
        };
        let user = mapping.person(&claims).map_err(|problem| problem.detail)?.user;
        Ok((user.username.unwrap(), user.groups.unwrap()))
    }

    #[test]
    fn names_get_the_api_servers_prefixes_so_no_claim_names_a_system_group() {
        for groups in [json!(["system:masters"]), json!("system:masters")] {
            let (name, groups) = user("sub", json!({"sub": "ann", "groups": groups})).unwrap();
            assert_eq!(name, "u:ann");
            assert_eq!(groups, ["g:system:masters", "system:authenticated"]);
        }
        assert_eq!(user("sub", json!({"sub": ""})).unwrap_err(), "the token has no claim sub");
    }

    #[test]
    fn an_address_is_a_name_only_if_it_is_verified() {
        let with =
            |verified| user("email", json!({"email": "a@b.example", "email_verified": verified}));
        assert_eq!(with(true).unwrap().0, "u:a@b.example");
        assert!(with(false).unwrap_err().contains("not verified"));
    }
}
