//! The Keycloak clients of one portal.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::providers::{Realm, password};
use crate::{items, text};

/// Finding users and changing their groups takes the first; an Organization's members, both.
const ROLES: [&str; 2] = ["manage-users", "manage-organizations"];

pub struct Clients {
    /// The id of the confidential client, through which browsers sign in.
    pub portal: String,
    pub secret: String,
    /// The id of the public client, from which programs get tokens for the portal.
    pub api: String,
}

impl Clients {
    pub(super) fn create(realm: &Realm, ending: &str, url: &str) -> Result<Self> {
        let (portal, api) = (format!("tenure-portal{ending}"), format!("tenure-api{ending}"));
        let secret = password();
        let groups = mapper(
            "oidc-group-membership-mapper",
            json!({"claim.name": "groups", "full.path": "true", "id.token.claim": "true"}),
        );
        let audience = mapper("oidc-audience-mapper", json!({"included.client.audience": portal}));
        let for_browsers = json!({
            "clientId": portal, "secret": secret, "publicClient": false,
            "standardFlowEnabled": true, "directAccessGrantsEnabled": false,
            "serviceAccountsEnabled": true,
            "redirectUris": [format!("{url}/auth/callback")],
            "attributes": {"pkce.code.challenge.method": "S256"},
            "protocolMappers": [groups],
        });
        let for_programs = json!({
            "clientId": api, "publicClient": true,
            "standardFlowEnabled": false, "directAccessGrantsEnabled": true,
            "protocolMappers": [groups, audience],
        });
        grant_roles(realm, &replace(realm, &for_browsers)?)?;
        replace(realm, &for_programs)?;
        Ok(Self { portal, secret, api })
    }
}

fn mapper(kind: &str, mut config: Value) -> Value {
    config["access.token.claim"] = "true".into();
    json!({"name": kind, "protocol": "openid-connect", "protocolMapper": kind, "config": config})
}

fn find(realm: &Realm, client_id: &str) -> Result<Option<String>> {
    let found = realm.get(&format!("/clients?clientId={client_id}"))?;
    Ok(found[0]["id"].as_str().map(String::from))
}

/// Gives the new client's UUID. An install that failed may have left one of that name.
fn replace(realm: &Realm, client: &Value) -> Result<String> {
    if let Some(old) = find(realm, text(&client["clientId"]))? {
        realm.delete(&format!("/clients/{old}"))?;
    }
    realm.post("/clients", client)
}

fn grant_roles(realm: &Realm, client: &str) -> Result<()> {
    let account = realm.get(&format!("/clients/{client}/service-account-user"))?;
    let management = find(realm, "realm-management")?.context("no client realm-management")?;
    let offered = realm.get(&format!("/clients/{management}/roles"))?;
    let roles = items(&offered).iter().filter(|role| ROLES.contains(&text(&role["name"])));
    let path = format!("/users/{}/role-mappings/clients/{management}", text(&account["id"]));
    realm.post(&path, &roles.cloned().collect()).map(drop)
}
