//! Keycloak's admin API, as a service account.

use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder, StatusCode, header::LOCATION};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tenure_shared::{
    api::Part,
    config::IdentityConfig,
    plan::Failure,
    process::keycloak::{RealmUrls, TokenCache},
    reason::Reason,
};
use tokio::sync::Mutex;

use super::model::{Group, Organization};
use crate::{
    providers::{mounted::Credentials, provider::unavailable},
    runtime::{metrics::provider_call, removal::Removal},
};

// A 404 also comes from an unknown realm, from one with Organizations off, and from a proxy.
// Only these texts mean that the thing asked for does not exist.
const NO_ORGANIZATION: &str = "Organization not found";
const NO_GROUP_PATH: &str = "Group path does not exist";
const NO_GROUP: &str = "Could not find group by id";

const PAGE: usize = 200;

pub struct Keycloak {
    http: reqwest::Client,
    urls: RealmUrls,
    client_id: String,
    client_secret: String,
    token: TokenCache,
    /// With the time when it was read. It serves all tenants for one `resync`.
    issuer: Mutex<Option<(String, Instant)>>,
    resync: Duration,
}

struct Reply {
    status: StatusCode,
    location: String,
    body: Value,
}

impl Reply {
    fn error(&self) -> &str {
        let texts = ["errorMessage", "error_description", "error"].map(|k| self.body[k].as_str());
        texts.into_iter().flatten().next().unwrap_or_default()
    }

    fn parse<T: DeserializeOwned>(self) -> Result<T, Failure> {
        serde_json::from_value(self.body).map_err(|_| unexpected())
    }

    fn created_id(&self) -> Result<String, Failure> {
        let id = self.location.rsplit('/').next().filter(|id| !id.is_empty());
        id.map(String::from).ok_or_else(unexpected)
    }
}

fn unexpected() -> Failure {
    Failure::transient(Reason::ProviderError, "the answer is not Keycloak's; check identity.url")
}

impl Keycloak {
    pub fn new(config: &IdentityConfig, credentials: &Credentials) -> Result<Self, Failure> {
        let urls = RealmUrls::new(config).map_err(|error| {
            Failure::needs_admin(
                Reason::ProviderError,
                format!("identity.url {:?}: {error}", config.url),
            )
        })?;
        Ok(Self {
            http: credentials.http(Duration::from_secs(config.pace.timeout_seconds))?,
            urls,
            client_id: config.client_id.clone(),
            client_secret: credentials.value("clientSecret").into(),
            token: TokenCache::default(),
            issuer: Mutex::default(),
            resync: Duration::from_secs(config.pace.resync_seconds),
        })
    }

    /// What the realm's tokens say, which differs from `identity.url` if that is an inner address.
    pub async fn issuer(&self) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
        }
        let mut cached = self.issuer.lock().await;
        if let Some((issuer, _)) = cached.as_ref().filter(|(_, read)| read.elapsed() < self.resync)
        {
            return Ok(issuer.clone());
        }
        let url = self.urls.discovery();
        let found: Discovery = send("GetIssuer", self.http.get(url), None).await?.parse()?;
        Ok(cached.insert((found.issuer, Instant::now())).0.clone())
    }

    pub async fn organization(&self, id: &str) -> Result<Option<Organization>, Failure> {
        let request = self.admin(Method::GET, &["organizations", id]);
        let reply = self.call("GetOrganization", request, Some(NO_ORGANIZATION)).await?;
        reply.status.is_success().then(|| reply.parse()).transpose()
    }

    pub async fn find_organization(&self, alias: &str) -> Result<Option<Organization>, Failure> {
        let query = [("q", &*format!("alias:{alias}")), ("briefRepresentation", "false")];
        let request = self.admin(Method::GET, &["organizations"]).query(&query);
        let found: Vec<Organization> =
            self.call("FindOrganization", request, None).await?.parse()?;
        Ok(found.into_iter().find(|organization| organization.alias == alias))
    }

    /// All that are disabled, without their attributes.
    pub async fn disabled_organizations(&self) -> Result<Vec<Organization>, Failure> {
        let (mut disabled, mut first) = (Vec::new(), 0);
        loop {
            let query = json!({"briefRepresentation": true, "first": first, "max": PAGE});
            let request = self.admin(Method::GET, &["organizations"]).query(&query);
            let page: Vec<Organization> =
                self.call("ListOrganizations", request, None).await?.parse()?;
            let is_last = page.len() < PAGE;
            first += page.len();
            disabled.extend(page.into_iter().filter(|organization| !organization.enabled));
            if is_last {
                return Ok(disabled);
            }
        }
    }

    /// Gives its id.
    pub async fn create_organization(&self, wanted: &Organization) -> Result<String, Failure> {
        let request = self.admin(Method::POST, &["organizations"]).json(wanted);
        self.call("CreateOrganization", request, None).await?.created_id()
    }

    pub async fn update_organization(&self, wanted: &Organization) -> Result<(), Failure> {
        let request = self.admin(Method::PUT, &["organizations", &wanted.id]).json(wanted);
        self.call("UpdateOrganization", request, None).await.map(drop)
    }

    pub async fn delete_organization(
        &self,
        removal: &Removal<'_>,
        id: &str,
    ) -> Result<(), Failure> {
        self.destroy(removal, "DeleteOrganization", &["organizations", id], NO_ORGANIZATION).await
    }

    pub async fn group(&self, path: &[&str]) -> Result<Option<Group>, Failure> {
        let request = self.admin(Method::GET, &[&["group-by-path"], path].concat());
        let reply = self.call("GetGroup", request, Some(NO_GROUP_PATH)).await?;
        reply.status.is_success().then(|| reply.parse()).transpose()
    }

    /// Gives its id.
    pub async fn create_group(&self, parent: Option<&str>, new: &Group) -> Result<String, Failure> {
        let request = match parent {
            Some(id) => self.admin(Method::POST, &["groups", id, "children"]),
            None => self.admin(Method::POST, &["groups"]),
        };
        self.call("CreateGroup", request.json(new), None).await?.created_id()
    }

    pub async fn update_group(&self, wanted: &Group) -> Result<(), Failure> {
        let request = self.admin(Method::PUT, &["groups", &wanted.id]).json(wanted);
        self.call("UpdateGroup", request, None).await.map(drop)
    }

    pub async fn delete_group(&self, removal: &Removal<'_>, id: &str) -> Result<(), Failure> {
        self.destroy(removal, "DeleteGroup", &["groups", id], NO_GROUP).await
    }

    fn admin(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http.request(method, self.urls.admin(path))
    }

    async fn call(
        &self,
        operation: &'static str,
        request: RequestBuilder,
        absent: Option<&str>,
    ) -> Result<Reply, Failure> {
        self.with_token(request, |request| send(operation, request, absent)).await
    }

    /// The only way to a DELETE. The check follows the wait for a token, on each try.
    async fn destroy(
        &self,
        removal: &Removal<'_>,
        operation: &'static str,
        path: &[&str],
        absent: &str,
    ) -> Result<(), Failure> {
        let checked =
            |request| async { removal.send(send(operation, request, Some(absent))).await? };
        self.with_token(self.admin(Method::DELETE, path), checked).await.map(drop)
    }

    async fn with_token<F: Future<Output = Result<Reply, Failure>>>(
        &self,
        request: RequestBuilder,
        send: impl Fn(RequestBuilder) -> F,
    ) -> Result<Reply, Failure> {
        let again = request.try_clone();
        let request = request.bearer_auth(self.token().await?);
        match (send(request).await, again) {
            // The token may predate a change of keys or roles. A refused call changed nothing.
            (Err(failure), Some(request)) if failure.reason == Reason::ProviderAccessDenied => {
                self.token.forget().await;
                let request = request.bearer_auth(self.token().await?);
                send(request).await
            }
            (reply, _) => reply,
        }
    }

    async fn token(&self) -> Result<String, Failure> {
        let grant = async {
            let request = self.http.post(self.urls.oidc("token")).form(&json!({
                "grant_type": "client_credentials",
                "client_id": self.client_id,
                "client_secret": self.client_secret,
            }));
            send("GetToken", request, None).await?.parse()
        };
        self.token.get(grant).await
    }
}

/// Succeeds on a 2xx, and on a 404 that says `absent`.
async fn send(
    operation: &'static str,
    request: RequestBuilder,
    absent: Option<&str>,
) -> Result<Reply, Failure> {
    let no_answer = |error: reqwest::Error| unavailable("Keycloak", &error.without_url());
    provider_call(Part::Identity, operation, async {
        let response = request.send().await.map_err(no_answer)?;
        let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
        let (status, location) = (response.status(), location.unwrap_or_default().into());
        let body = response.bytes().await.map_err(no_answer)?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let reply = Reply { status, location, body };
        let is_absent = absent.is_some_and(|text| reply.error().starts_with(text));
        match status.is_success() || (status == StatusCode::NOT_FOUND && is_absent) {
            true => Ok(reply),
            false => Err(refusal(operation, &reply)),
        }
    })
    .await
}

fn refusal(operation: &str, reply: &Reply) -> Failure {
    let answered = format!("Keycloak answered {operation} with {}", reply.status.as_u16());
    let error = reply.error().trim_end_matches('.');
    match reply.status.as_u16() {
        401 => Failure::needs_admin(
            Reason::ProviderAccessDenied,
            format!(
                "{answered}; check identity.clientId and clientSecret in the provider's Secret"
            ),
        ),
        403 => Failure::needs_admin(
            Reason::ProviderAccessDenied,
            format!("{answered}; give the service account manage-organizations and manage-users"),
        ),
        400 if error.contains("at least one domain") => Failure::needs_admin(
            Reason::ProviderError,
            format!("{answered}: {error}; Tenure needs Keycloak 26.4 or later"),
        ),
        400 if !error.is_empty() => {
            Failure::needs_admin(Reason::ProviderError, format!("{answered}: {error}"))
        }
        404 | 409 if !error.is_empty() => {
            Failure::transient(Reason::ProviderError, format!("{answered}: {error}"))
        }
        _ => Failure::transient(Reason::ProviderError, answered),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keycloak_that_demands_a_domain_is_named_as_too_old() {
        let is_too_old = |error: &str| {
            let (status, body) = (StatusCode::BAD_REQUEST, json!({"errorMessage": error}));
            let reply = Reply { status, location: String::new(), body };
            refusal("CreateOrganization", &reply).message.ends_with("Keycloak 26.4 or later")
        };
        assert!(is_too_old("You must provide at least one domain"));
        assert!(!is_too_old("Domain acme.example is already linked to another organization"));
    }
}
