//! Keycloak, as the portal's confidential client: logins here, and its admin API in `people`.

mod people;

use std::{io::ErrorKind, path::PathBuf, time::Duration};

use anyhow::Context;
pub use people::{Member, Role, TenantGroups};
use reqwest::{Certificate, RequestBuilder, Response, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tenure_shared::{
    config::Config,
    process::keycloak::{AccessToken, RealmUrls, TokenCache},
};
use tokio::sync::OnceCell;

use crate::{
    flags::Flags,
    problem::{Code, Problem, Result, Service},
};

pub struct Keycloak {
    http: reqwest::Client,
    urls: RealmUrls,
    client_id: String,
    secret_file: PathBuf,
    pub ca_file: Option<PathBuf>,
    pub groups_prefix: String,
    discovery: OnceCell<Discovery>,
    admin_token: TokenCache,
}

/// Keycloak's public addresses, which differ from `identity.url` if that is an inner one.
#[derive(Deserialize)]
pub struct Discovery {
    pub issuer: String,
    pub authorization_endpoint: String,
}

#[derive(Deserialize)]
pub struct Grant {
    #[serde(flatten)]
    access: AccessToken,
    #[serde(default)]
    pub id_token: String,
    #[serde(default)]
    pub refresh_token: String,
}

impl Keycloak {
    pub fn new(config: &Config, flags: &Flags) -> anyhow::Result<Self> {
        let identity = config.identity.as_ref();
        let identity =
            identity.context("people sign in with Keycloak; set the chart's identity.enabled")?;
        let mut http = reqwest::Client::builder()
            .timeout(Duration::from_secs(identity.pace.timeout_seconds))
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy();
        let ca_file = flags.oidc_dir.join("ca.crt");
        let ca_file = match std::fs::read(&ca_file) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            pem => {
                let read = || anyhow::Ok(Certificate::from_pem_bundle(&pem?)?);
                http = http.tls_certs_only(
                    read().with_context(|| format!("cannot read {}", ca_file.display()))?,
                );
                Some(ca_file)
            }
        };
        let keycloak = Self {
            http: http.build()?,
            urls: RealmUrls::new(identity).context("identity.url is not a URL")?,
            client_id: flags.oidc_client_id.clone(),
            secret_file: flags.oidc_dir.join("clientSecret"),
            ca_file,
            groups_prefix: identity.groups_prefix.clone(),
            discovery: OnceCell::new(),
            admin_token: TokenCache::default(),
        };
        keycloak.client_secret().map_err(|problem| anyhow::anyhow!(problem.detail))?;
        Ok(keycloak)
    }

    /// Read each time, so that it can rotate without a restart.
    pub fn client_secret(&self) -> Result<String> {
        let secret = std::fs::read_to_string(&self.secret_file).unwrap_or_default();
        let secret = Some(secret.trim_end_matches(['\r', '\n'])).filter(|it| !it.is_empty());
        secret.map(String::from).ok_or_else(|| {
            Service::Keycloak.unavailable(
                "the portal's Secret has no clientSecret; see portal.oidc.existingSecret",
            )
        })
    }

    pub async fn discovery(&self) -> Result<&Discovery> {
        let url = self.urls.discovery();
        self.discovery.get_or_try_init(async || parse(send(self.http.get(url)).await?).await).await
    }

    /// The realm's public keys, as a JWK set.
    pub async fn keys(&self) -> Result<Value> {
        parse(send(self.http.get(self.urls.oidc("certs"))).await?).await
    }

    /// Fails as `Unauthenticated` if Keycloak says that the code or the session is no good.
    pub async fn grant(&self, fields: &[(&str, &str)]) -> Result<Grant> {
        let response = send(self.as_client("token", fields)?).await?;
        if response.status() != StatusCode::BAD_REQUEST {
            return parse(response).await;
        }
        let refusal: Value = response.json().await.unwrap_or_default();
        Err(match refusal["error"].as_str() {
            Some("invalid_grant") => {
                Code::Unauthenticated.because("your session has ended; sign in again")
            }
            error => Service::Keycloak.unavailable(format!(
                "Keycloak refused the portal's client: {}",
                error.unwrap_or("400")
            )),
        })
    }

    pub async fn end_session(&self, refresh_token: &str) -> Result<()> {
        let response = send(self.as_client("logout", &[("refresh_token", refresh_token)])?).await?;
        // It has ended already.
        if response.status() == StatusCode::BAD_REQUEST {
            Ok(())
        } else {
            succeeded(response).map(drop)
        }
    }

    fn as_client(&self, endpoint: &str, fields: &[(&str, &str)]) -> Result<RequestBuilder> {
        let secret = self.client_secret()?;
        let client = [("client_id", &*self.client_id), ("client_secret", &secret)];
        Ok(self.http.post(self.urls.oidc(endpoint)).form(&[fields, &client].concat()))
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(|error| {
        let why = anyhow::Error::from(error.without_url());
        Service::Keycloak.unavailable(format!("Keycloak did not answer: {}", why.root_cause()))
    })
}

fn succeeded(response: Response) -> Result<Response> {
    let remedy = match response.status().as_u16() {
        200..300 => return Ok(response),
        401 => "; check portal.oidc.clientId and the clientSecret",
        403 => "; give the portal's service account manage-users and manage-organizations",
        _ => "",
    };
    Err(Service::Keycloak
        .unavailable(format!("Keycloak answered with {}{remedy}", response.status())))
}

async fn parse<T: DeserializeOwned>(response: Response) -> Result<T, Problem> {
    let parsed = succeeded(response)?.json().await;
    parsed.map_err(|_| {
        Service::Keycloak.unavailable("the answer is not Keycloak's; check identity.url")
    })
}
