//! Deleting a tenant, and the three answers to a deletion: restore, retain and confirm.

use axum::{Json, extract::Query};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tenure_lifecycle::{Action, Request, RequestKind};
use tenure_shared::{api::DeletionPolicy, tenant::Tenant};

use super::{
    current::Current,
    dry_run,
    wire::{Accepted, IfMatch, Named, check_confirmation},
};
use crate::{
    problem::{Code, Problem, Result},
    rbac::{Caller, on_tenant},
};

/// A restore takes the finalizer off, and creates the tenant again.
pub const TO_RESTORE: [&str; 2] = ["patch", "create"];

#[derive(Deserialize, JsonSchema)]
pub struct Confirmation {
    /// The tenant's name.
    pub confirm: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Consent {
    /// The tenant's name.
    confirm: String,
    /// Also ends the grace period.
    #[serde(default)]
    now: bool,
}

pub async fn delete(
    caller: Caller,
    Named { name }: Named,
    if_match: IfMatch,
    Query(query): Query<Confirmation>,
) -> Result<Accepted> {
    let current = Current::to_change(&caller, &name, &["delete"]).await?;
    if_match.check(&current.etag(&caller.portal.config))?;
    check_confirmation(&query.confirm, &name)?;
    check_deletable(&current)?;
    dry_run::of_deletion(&caller, &name).await?;
    let seen = current.spec().cloned().unwrap_or_default();
    current.store(&caller, RequestKind::Delete, Request::DeleteAsSeen(seen)).await
}

/// A plan is made from the cluster, so it would not show what a request on its way changes.
pub fn check_deletable(current: &Current) -> Result<()> {
    match current.unsent() {
        _ if current.is_being_deleted() => Err(conflict(current, "is being deleted already")),
        Some(_) => Err(tenure_lifecycle::Error::Busy(current.name.clone()).into()),
        None => Ok(()),
    }
}

pub async fn retain(caller: Caller, Named { name }: Named, if_match: IfMatch) -> Result<Accepted> {
    let current = Current::to_change(&caller, &name, &["patch"]).await?;
    if_match.check(&current.etag(&caller.portal.config))?;
    let (Some(tenant), Some(mut spec)) = (current.tenant(), current.spec().cloned()) else {
        return Err(conflict(&current, "does not exist yet"));
    };
    if tenant.is_purge_only() {
        return Err(conflict(&current, "is being purged; a restore stops that"));
    }
    if !current.is_being_deleted() {
        dry_run::of_deletion(&caller, &name).await?;
    }
    spec["deletionPolicy"] = Value::from(DeletionPolicy::Retain.as_str());
    dry_run::of_update(&caller, &current, &spec).await?;
    let request = match tenant.deleted {
        Some(_) => {
            Request::Act(Action::Retain { uid: tenant.uid.clone(), slug: tenant.slug.clone() })
        }
        None => Request::Retain(spec),
    };
    current.store(&caller, RequestKind::Retain, request).await
}

pub async fn restore(caller: Caller, Named { name }: Named, if_match: IfMatch) -> Result<Accepted> {
    let current = Current::to_change(&caller, &name, &TO_RESTORE).await?;
    if_match.check(&current.etag(&caller.portal.config))?;
    let live = current.live.as_ref().filter(|_| current.is_being_deleted());
    let live = live.ok_or_else(|| conflict(&current, "is not being deleted"))?;
    let request = match &live.entry.tenant {
        tenant if tenant.deleted.is_none() => Request::CallOff(live.spec.clone()),
        tenant => {
            let may_adopt = match restore_adopts(tenant) {
                true => caller.must_on(&name, &["adopt"]).await.map(|()| true)?,
                // The teardown may begin before the request is carried out.
                false => caller.may(on_tenant("adopt", &name)).await?,
            };
            Request::Act(Action::Restore { slug: tenant.slug.clone(), may_adopt })
        }
    };
    current.store(&caller, RequestKind::Restore, request).await
}

/// Whether the tenant that a restore creates has `spec.adopt`.
pub fn restore_adopts(tenant: &Tenant) -> bool {
    tenant.has_teardown_begun() || tenant.spec.as_ref().is_ok_and(|spec| !spec.adopt.is_empty())
}

pub async fn confirm(
    caller: Caller,
    Named { name }: Named,
    if_match: IfMatch,
    Json(body): Json<Consent>,
) -> Result<Accepted> {
    let current = Current::to_change(&caller, &name, &["patch"]).await?;
    if_match.check(&current.etag(&caller.portal.config))?;
    check_confirmation(&body.confirm, &name)?;
    let tenant = current.tenant().ok_or_else(|| conflict(&current, "does not exist yet"))?;
    kubectl_tenure::check_confirmable(tenant)?;
    let action = Action::ConfirmDelete { uid: tenant.uid.clone(), now: body.now };
    current.store(&caller, RequestKind::ConfirmDelete, Request::Act(action)).await
}

fn conflict(current: &Current, state: &str) -> Problem {
    Code::Conflict.because(format!("{} {state}", current.name))
}
