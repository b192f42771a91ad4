//! A tenant's people, whom its admins manage without being able to edit the tenant.

use axum::{Json, extract::Path};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_lifecycle::RequestKind;
use tenure_shared::{names, violation::shorten};

use super::wire::Named;
use crate::{
    auth::Person,
    backend::NO_REGISTRY,
    fleet::Entry,
    keycloak::{Member, Role, TenantGroups},
    problem::{Code, Result},
    rbac::{self, Caller, on_tenant},
};

const BINDINGS: &str = "rolebindings.rbac.authorization.k8s.io";

#[derive(Serialize, JsonSchema)]
pub struct People {
    items: Vec<Member>,
    /// There are more than the 500 of each role that are listed.
    truncated: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPerson {
    /// An existing account's whole user name, or its verified e-mail address.
    account: String,
    role: Role,
}

#[derive(Deserialize, JsonSchema)]
pub struct PersonPath {
    name: String,
    id: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Removal {
    message: String,
}

/// Whether the caller may see the tenant's people, and whether she may change them.
///
/// A group's members get its role in every namespace. So this takes the right to name the tenant's
/// owners, or else that of an owner who could bind people in each of those namespaces herself.
pub async fn rights(caller: &Caller, entry: &Entry) -> Result<(bool, bool)> {
    let in_each = |verb| {
        Vec::from_iter(entry.served_namespaces().map(|it| rbac::on(verb, BINDINGS, Some(it))))
    };
    let (to_bind, to_list) = (in_each("create"), in_each("list").into_iter().next());
    let is_owner = entry.is_owned_by(caller.name(), caller.person.groups()) && !to_bind.is_empty();
    let may_change = caller.may(on_tenant("patch", &entry.tenant.key.name)).await?
        || is_owner && caller.may_all(to_bind).await?;
    let may_see = match to_list {
        Some(to_list) if !may_change => caller.may(to_list).await?,
        _ => may_change,
    };
    Ok((may_see, may_change))
}

/// The tenant's groups, for a caller who may see or change them.
async fn groups<'a>(caller: &'a Caller, name: &str, to_change: bool) -> Result<TenantGroups<'a>> {
    let (portal, verb) = (&caller.portal, if to_change { "change" } else { "see" });
    let refusal = || {
        Code::Forbidden.because(format!(
            "Kubernetes RBAC does not let {} {verb} the people of {name}",
            caller.name()
        ))
    };
    let Some(entry) = portal.fleet.get(name)? else {
        let absent =
            Code::NotFound.because(format!("the cluster has no tenant {name}, or not yet"));
        return Err(if caller.may(on_tenant("get", name)).await? { absent } else { refusal() });
    };
    let (may_see, may_change) = rights(caller, &entry).await?;
    if !(if to_change { may_change } else { may_see }) {
        return Err(refusal());
    }
    if to_change && !portal.backend.has_registry() {
        return Err(Code::ReadOnly.because(NO_REGISTRY));
    }
    let organization = entry.tenant.tenant_id();
    let organization = organization
        .ok_or_else(|| Code::Conflict.because(format!("{name} has no Organization yet")))?;
    let groups = TenantGroups::find(&portal.keycloak, &entry.tenant.slug, organization).await?;

    // A token outlives a removal, and must not be enough to undo it.
    let admins = portal.keycloak.groups_prefix.clone() + &names::admins_group(&entry.tenant.slug);
    let id = caller.person.id.as_deref().unwrap_or("unknown");
    if to_change && caller.person.groups().contains(&admins) && !groups.has_admin(id).await? {
        let mut person = Person::clone(&caller.person);
        person.user.groups.iter_mut().for_each(|groups| groups.retain(|it| *it != admins));
        let as_she_is = Caller { portal: portal.clone(), person: person.into() };
        if !rights(&as_she_is, &entry).await?.1 {
            return Err(Code::Forbidden.because(format!("you are no longer an admin of {name}")));
        }
    }
    Ok(groups)
}

pub async fn list(caller: Caller, Named { name }: Named) -> Result<Json<People>> {
    let groups = groups(&caller, &name, false).await?;
    let (items, truncated) = groups.list().await?;
    Ok(Json(People { items, truncated }))
}

pub async fn add(
    caller: Caller,
    Named { name }: Named,
    Json(NewPerson { account, role }): Json<NewPerson>,
) -> Result<Json<Member>> {
    let groups = groups(&caller, &name, true).await?;
    // Keycloak allows neither a name nor an address of more than 255 characters.
    let member = groups.add(&shorten(account.trim(), 256), role).await?;
    note(&caller, &name, RequestKind::AddPerson, &format!("{} as {role:?}", member.username)).await;
    Ok(Json(member))
}

pub async fn remove(
    caller: Caller,
    Path(PersonPath { name, id }): Path<PersonPath>,
) -> Result<Json<Removal>> {
    let groups = groups(&caller, &name, true).await?;
    let (username, has_left) = groups.remove(&id).await?;
    note(&caller, &name, RequestKind::RemovePerson, &username).await;
    let mut message =
        format!("{username} is removed, and loses access to Kubernetes when their token expires.");
    if !has_left {
        message += " They stay in the Organization, since Keycloak would delete their account if they left it.";
    }
    Ok(Json(Removal { message }))
}

/// Taking access away never waits for the registry, so the log has it too.
async fn note(caller: &Caller, name: &str, kind: RequestKind, detail: &str) {
    let by = caller.name();
    let noted =
        caller.portal.backend.read(|it| async move { it.note(name, kind, by, detail).await }).await;
    tracing::info!(
        tenant = name,
        ?kind,
        by,
        detail,
        in_history = noted.is_ok(),
        "changed a tenant's people"
    );
}
