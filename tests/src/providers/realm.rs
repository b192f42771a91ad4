//! A Keycloak realm, as its administrator and its users reach it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::password;
use crate::block_on;
use crate::ca::{self, Ca};

pub const ADMIN: &str = "admin";
/// The client that users log in to, and the audience that the API server accepts.
pub const LOGIN_CLIENT: &str = "kubernetes";
pub(super) const DEFINITION: &str = include_str!("realm.json");

pub struct Realm {
    http: reqwest::Client,
    url: String,
    name: String,
    admin_password: String,
    client_secret: String,
    token: Mutex<Option<(String, Instant)>>,
}

pub struct User {
    pub id: String,
    name: String,
    password: String,
}

/// An ID token, which kube-apiserver takes as a bearer token.
pub struct IdToken {
    pub text: String,
    pub claims: Value,
}

impl Realm {
    pub(super) fn at(url: &str, name: &str, password: &str, client_secret: &str) -> Result<Self> {
        Ok(Self {
            http: ca::http_client(&Ca::sandbox().pem())?.build()?,
            url: url.into(),
            name: name.into(),
            admin_password: password.into(),
            client_secret: client_secret.into(),
            token: Mutex::default(),
        })
    }

    /// Another realm of the same definition, for a test that changes realm-wide settings.
    pub fn import(&self, name: &str) -> Result<Self> {
        let realm = Self::at(&self.url, name, &self.admin_password, &password())?;
        let mut definition: Value = serde_json::from_str(DEFINITION)?;
        definition["realm"] = name.into();
        definition["clients"][0]["secret"] = realm.client_secret().into();
        // Finding RSA keys can take Keycloak minutes. Only the API server's realm needs them.
        if name != super::keycloak::REALM {
            let keys = ["ecdsa-generated", "hmac-generated", "aes-generated"]
                .map(|id| json!({"name": id, "providerId": id, "config": {"priority": ["100"]}}));
            definition["components"] = json!({"org.keycloak.keys.KeyProvider": keys});
            definition["defaultSignatureAlgorithm"] = "ES256".into();
        }
        let url = format!("{}/admin/realms", self.url);
        self.send(Method::POST, &url, Some(&definition))?;
        Ok(realm)
    }

    pub(super) fn put_ids_in_organization_claim(&self) -> Result<()> {
        let scopes = self.get("/client-scopes")?;
        let mut scopes = scopes.as_array().into_iter().flatten();
        let scope = scopes
            .find(|scope| scope["name"] == "organization")
            .context("the realm has no organization scope")?;
        let mut mapper = scope["protocolMappers"][0].clone();
        mapper["config"]["addOrganizationId"] = "true".into();
        let (scope, id) = (text(&scope["id"])?, text(&mapper["id"])?);
        let path = format!("/client-scopes/{scope}/protocol-mappers/models/{id}");
        self.put(&path, &mapper)
    }

    /// Keycloak's base URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn issuer(&self) -> String {
        format!("{}/realms/{}", self.url, self.name)
    }

    pub fn admin_password(&self) -> &str {
        &self.admin_password
    }

    /// The secret that the client `tenure` was imported with.
    pub fn client_secret(&self) -> &str {
        &self.client_secret
    }

    /// Reads `path` under `/admin/realms/NAME`. A 404 gives `null`.
    pub fn get(&self, path: &str) -> Result<Value> {
        let response = self.send(Method::GET, &self.admin_url(path), None)?;
        match response.status() {
            StatusCode::NOT_FOUND => Ok(Value::Null),
            _ => Ok(block_on(response.json())?),
        }
    }

    /// Gives the id of what was created, or nothing for a call that creates nothing.
    pub fn post(&self, path: &str, body: &Value) -> Result<String> {
        let response = self.send(Method::POST, &self.admin_url(path), Some(body))?;
        let location = response.headers().get("location").map(|l| l.to_str());
        let location = location.transpose()?.unwrap_or_default();
        Ok(location.rsplit('/').next().unwrap_or_default().into())
    }

    pub fn put(&self, path: &str, body: &Value) -> Result<()> {
        self.send(Method::PUT, &self.admin_url(path), Some(body))?;
        Ok(())
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        self.send(Method::DELETE, &self.admin_url(path), None)?;
        Ok(())
    }

    /// The Organization with this alias, or `null`.
    pub fn organization(&self, alias: &str) -> Result<Value> {
        let path = format!("/organizations?q=alias:{alias}&briefRepresentation=false");
        Ok(self.get(&path)?[0].clone())
    }

    /// The group at a path such as `/tenants/acme/admins`, or `null`.
    pub fn group(&self, path: &str) -> Result<Value> {
        self.get(&format!("/group-by-path{path}"))
    }

    pub fn add_user(&self, name: &str, groups: &[&str]) -> Result<User> {
        let password = password();
        let user = json!({
            "username": name, "enabled": true, "groups": groups,
            "email": format!("{name}@users.example"), "emailVerified": true,
            "firstName": name, "lastName": "Example",
            "credentials": [{"type": "password", "value": password}],
        });
        let (id, name) = (self.post("/users", &user)?, name.into());
        Ok(User { id, name, password })
    }

    pub fn log_in(&self, user: &User) -> Result<IdToken> {
        let tokens = self.log_in_to(&self.name, LOGIN_CLIENT, &user.name, &user.password)?;
        let text = text(&tokens["id_token"])?.to_owned();
        let claims = text.split('.').nth(1).context("not a JWT")?;
        let claims = base64::prelude::BASE64_URL_SAFE_NO_PAD.decode(claims)?;
        let claims = serde_json::from_slice(&claims)?;
        Ok(IdToken { text, claims })
    }

    /// The token endpoint's answer to a password grant at `client`.
    pub fn tokens(&self, client: &str, user: &str, password: &str) -> Result<Value> {
        self.log_in_to(&self.name, client, user, password)
    }

    fn log_in_to(&self, realm: &str, client: &str, user: &str, password: &str) -> Result<Value> {
        let scope = match client {
            LOGIN_CLIENT => "openid organization:*",
            _ => "openid",
        };
        let url = format!("{}/realms/{realm}/protocol/openid-connect/token", self.url);
        let request = self.http.post(url).form(&[
            ("grant_type", "password"),
            ("client_id", client),
            ("username", user),
            ("password", password),
            ("scope", scope),
        ]);
        block_on(async {
            let response = request.send().await?;
            let status = response.status();
            let body = response.text().await?;
            ensure!(status.is_success(), "log in as {user}: {status}: {body}");
            Ok(serde_json::from_str(&body)?)
        })
    }

    fn admin_token(&self) -> Result<String> {
        let mut cached = self.token.lock();
        if let Some((token, _)) = cached.as_ref().filter(|(_, until)| *until > Instant::now()) {
            return Ok(token.clone());
        }
        // Half of what the master realm gives.
        let until = Instant::now() + Duration::from_secs(30);
        let tokens = self.log_in_to("master", "admin-cli", ADMIN, &self.admin_password)?;
        let token = text(&tokens["access_token"])?.to_owned();
        Ok(cached.insert((token, until)).0.clone())
    }

    fn admin_url(&self, path: &str) -> String {
        format!("{}/admin/realms/{}{path}", self.url, self.name)
    }

    fn send(&self, method: Method, url: &str, body: Option<&Value>) -> Result<reqwest::Response> {
        let request = self.http.request(method.clone(), url);
        let mut request = request.bearer_auth(self.admin_token()?);
        if let Some(body) = body {
            request = request.json(body);
        }
        block_on(async {
            let response = request.send().await?;
            let status = response.status();
            ensure!(
                status.is_success() || (method == Method::GET && status == StatusCode::NOT_FOUND),
                "{method} {url}: {status}: {}",
                response.text().await?
            );
            Ok(response)
        })
    }
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("{value} is not text"))
}
