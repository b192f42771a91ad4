//! A tenant's people: the members of its two realm groups, and of its Organization.
//!
//! The service account may manage every user of the realm. So accounts are found only by their whole
//! name or address, and nothing is changed but their place in the one tenant.

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenure_shared::names;

use super::{Keycloak, parse, send, succeeded};
use crate::problem::{Code, Problem, Result, Violation};

/// How many of each role are listed.
const MAX_LISTED: usize = 500;
/// How Keycloak names a client's own user, which is no person.
const SERVICE_ACCOUNT: &str = "service-account-";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Role {
    Admin,
    Member,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Person")]
pub struct Member {
    id: String,
    pub username: String,
    name: Option<String>,
    email: Option<String>,
    role: Role,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct User {
    id: String,
    username: String,
    first_name: Option<String>,
    last_name: Option<String>,
    email: Option<String>,
    #[serde(default)]
    email_verified: bool,
}

impl User {
    fn with(self, role: Role) -> Member {
        let name = Vec::from_iter(self.first_name.into_iter().chain(self.last_name)).join(" ");
        let name = Some(name).filter(|name| !name.is_empty());
        Member { id: self.id, username: self.username, name, email: self.email, role }
    }

    /// Anybody can type somebody else's address into their account, or take it as a user name.
    fn is_known_as(&self, account: &str) -> bool {
        let is = |text: &str| text.to_lowercase() == account.to_lowercase();
        match account.contains('@') {
            true => self.email_verified && self.email.as_deref().is_some_and(is),
            false => is(&self.username) && !self.username.starts_with(SERVICE_ACCOUNT),
        }
    }
}

pub struct TenantGroups<'a> {
    keycloak: &'a Keycloak,
    organization: String,
    admins: String,
    members: String,
}

impl<'a> TenantGroups<'a> {
    pub async fn find(keycloak: &'a Keycloak, slug: &str, organization: String) -> Result<Self> {
        let id = async |path: String| {
            let segments = ["group-by-path"].into_iter().chain(path.split('/').skip(1));
            let response = keycloak.call(Method::GET, &Vec::from_iter(segments), |it| it).await?;
            if response.status() == StatusCode::NOT_FOUND {
                return Err(Code::Conflict.because(format!("Keycloak has no group {path}")));
            }
            Ok(parse::<Value>(response).await?["id"].as_str().unwrap_or_default().to_owned())
        };
        let (admins, members) =
            (id(names::admins_group(slug)).await?, id(names::members_group(slug)).await?);
        Ok(Self { keycloak, organization, admins, members })
    }

    /// Admins first, and whether there are more than these.
    pub async fn list(&self) -> Result<(Vec<Member>, bool)> {
        let (mut all, mut has_more) = (Vec::<Member>::new(), false);
        for (group, role) in [(&self.admins, Role::Admin), (&self.members, Role::Member)] {
            let page = |it: RequestBuilder| {
                it.query(&[("max", MAX_LISTED + 1)]).query(&[("briefRepresentation", true)])
            };
            let listed =
                self.keycloak.call(Method::GET, &["groups", group, "members"], page).await?;
            let mut users: Vec<User> = parse(listed).await?;
            has_more |= users.len() > MAX_LISTED;
            users.truncate(MAX_LISTED);
            users.retain(|user| all.iter().all(|admin| admin.id != user.id));
            all.extend(users.into_iter().map(|user| user.with(role)));
        }
        Ok((all, has_more))
    }

    /// Also changes the role of somebody who is there already.
    pub async fn add(&self, account: &str, role: Role) -> Result<Member> {
        let user = self.user(account).await?;
        let members = ["organizations", &self.organization, "members"];
        let joined = self.keycloak.call(Method::POST, &members, |it| it.json(&user.id)).await?;
        if joined.status() != StatusCode::CONFLICT {
            succeeded(joined)?;
        }
        let (joins, leaves) = match role {
            Role::Admin => (&self.admins, &self.members),
            Role::Member => (&self.members, &self.admins),
        };
        self.change(Method::PUT, &["users", &user.id, "groups", joins]).await?;
        self.change(Method::DELETE, &["users", &user.id, "groups", leaves]).await?;
        Ok(user.with(role))
    }

    /// Gives their user name, and whether they have left the Organization too.
    pub async fn remove(&self, id: &str) -> Result<(String, bool)> {
        let stranger = || Code::NotFound.because("this tenant has no such person");
        // A URL has no way to say these.
        if id.trim_matches('.').is_empty() {
            return Err(stranger());
        }
        let user: User = self.find_at(&["users", id]).await?.ok_or_else(stranger)?;
        let membership = ["organizations", &self.organization, "members", id];
        let member: Option<Value> = self.find_at(&membership).await?;
        let groups = self.groups_of(id).await?;
        if member.is_none() && !groups.contains(&self.admins) && !groups.contains(&self.members) {
            return Err(stranger());
        }
        // The groups are what Kubernetes goes by, and leaving the Organization does not drop them.
        for group in [&self.admins, &self.members] {
            self.change(Method::DELETE, &["users", id, "groups", group]).await?;
        }
        // Keycloak deletes the account of a managed member who is removed.
        let may_leave = member.as_ref().is_none_or(|it| it["membershipType"] == "UNMANAGED");
        if may_leave && member.is_some() {
            self.change(Method::DELETE, &membership).await?;
        }
        Ok((user.username, may_leave))
    }

    pub async fn has_admin(&self, id: &str) -> Result<bool> {
        Ok(self.groups_of(id).await?.contains(&self.admins))
    }

    /// Their ids. An account that is gone has none.
    async fn groups_of(&self, id: &str) -> Result<Vec<String>> {
        let every = |it: RequestBuilder| it.query(&[("max", i32::MAX)]);
        let listed = self.keycloak.call(Method::GET, &["users", id, "groups"], every).await?;
        let groups: Vec<Value> = match listed.status() {
            StatusCode::NOT_FOUND => Vec::new(),
            _ => parse(listed).await?,
        };
        Ok(groups.iter().filter_map(|it| it["id"].as_str().map(String::from)).collect())
    }

    async fn user(&self, account: &str) -> Result<User> {
        let field = if account.contains('@') { "email" } else { "username" };
        let exactly =
            |it: RequestBuilder| it.query(&[(field, account), ("exact", "true"), ("max", "10")]);
        let mut found: Vec<User> =
            parse(self.keycloak.call(Method::GET, &["users"], exactly).await?).await?;
        found.retain(|user| user.is_known_as(account));
        found.pop().filter(|_| found.is_empty()).ok_or_else(|| {
            let why = format!(
                "{account:?} is not the user name or the verified address of exactly one account; \
                 check it, or have them sign in once first"
            );
            Problem::invalid([Violation::new("account", "UnknownAccount", why)])
        })
    }

    async fn find_at<T: serde::de::DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        let response = self.keycloak.call(Method::GET, path, |it| it).await?;
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            _ => parse(response).await.map(Some),
        }
    }

    async fn change(&self, method: Method, path: &[&str]) -> Result<()> {
        succeeded(self.keycloak.call(method, path, |it| it).await?).map(drop)
    }
}

impl Keycloak {
    async fn call(
        &self,
        method: Method,
        path: &[&str],
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let url = self.urls.admin(path);
        let grant =
            async { self.grant(&[("grant_type", "client_credentials")]).await.map(|it| it.access) };
        let token = self.admin_token.get(grant).await?;
        let response = send(complete(self.http.request(method, url).bearer_auth(token))).await?;
        // The token may predate a change of keys or roles.
        if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            self.admin_token.forget().await;
        }
        Ok(response)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_counts_only_if_it_is_whole_and_verified() {
        let user = |verified| -> User {
            let user = json!({"id": "1", "username": "ann@a.example", "email": "ann@a.example", "emailVerified": verified});
            serde_json::from_value(user).unwrap()
        };
        assert!(user(true).is_known_as("Ann@A.example"));
        assert!(!user(false).is_known_as("ann@a.example"));
        assert!(["ann", "", "@a.example"].iter().all(|part| !user(true).is_known_as(part)));
    }
}
