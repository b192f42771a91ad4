//! Who is signed in, and what works. Both answer while everything else is down.

use std::time::Duration;

use axum::Json;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_shared::process::on_tenant;
use tokio::time::timeout;

use super::retained;
use crate::{
    backend::{Health, ServiceStatus},
    problem::Result,
    rbac::Caller,
};

const REVIEW_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Me {
    name: String,
    display_name: Option<String>,
    email: Option<String>,
    /// As the API server would have them.
    groups: Vec<String>,
    /// Absent while the API server is down.
    can: Option<FleetRights>,
    install: Install,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FleetRights {
    list_tenants: bool,
    create_tenants: bool,
    adopt: bool,
    list_retained: bool,
}

/// What a tenant can ask for here.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Install {
    /// There is no registry.
    read_only: bool,
    namespace_prefix: String,
    identity: bool,
    storage: bool,
    database: bool,
    suspension: bool,
    usage: bool,
    extensions: Vec<String>,
    roles: Vec<String>,
    username_prefix: String,
    groups_prefix: String,
}

pub async fn me(caller: Caller) -> Json<Me> {
    let (portal, person, config) = (&caller.portal, &caller.person, &caller.portal.config);
    let can = match portal.backend.status().api_server {
        Health::Down => None,
        _ => timeout(REVIEW_TIMEOUT, rights(&caller)).await.ok().and_then(Result::ok),
    };
    let install = Install {
        read_only: !portal.backend.has_registry(),
        namespace_prefix: config.namespace_prefix.clone(),
        identity: config.identity.is_some(),
        storage: config.storage.is_some(),
        database: config.database.is_some(),
        suspension: config.can_suspend,
        usage: config.usage.is_some(),
        extensions: config.database.iter().flat_map(|it| it.allowed_extensions.clone()).collect(),
        roles: config.owner_cluster_roles.clone(),
        username_prefix: portal.flags.oidc_username_prefix.clone(),
        groups_prefix: portal.keycloak.groups_prefix.clone(),
    };
    let (name, display_name, email) =
        (person.name.clone(), person.display_name.clone(), person.email.clone());
    Json(Me { name, display_name, email, groups: person.groups().into(), can, install })
}

async fn rights(caller: &Caller) -> Result<FleetRights> {
    let may = |verb| caller.may(on_tenant(verb, None));
    let (list_tenants, create_tenants, adopt, list_retained) = tokio::try_join!(
        may("list"),
        may("create"),
        may("adopt"),
        caller.may_all(retained::rights_to_list())
    )?;
    Ok(FleetRights { list_tenants, create_tenants, adopt, list_retained })
}

pub async fn status(caller: Caller) -> Json<ServiceStatus> {
    Json(caller.portal.backend.status())
}
