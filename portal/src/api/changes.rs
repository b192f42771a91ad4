//! Creating a tenant, and the requests that change its spec.

use axum::Json;
use jiff::Timestamp;
use kubectl_tenure::SuspensionChange;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tenure_lifecycle::{Request, RequestKind};
use tenure_shared::{api::PlatformTenantSpec, config::Config};

use super::{
    current::{Current, no_tenant, tenant_of},
    dry_run,
    wire::{Accepted, IfMatch, Named},
};
use crate::{
    problem::{Code, Problem, Result, Violation},
    rbac::Caller,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenant {
    name: String,
    #[schemars(with = "PlatformTenantSpec")]
    spec: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSpec {
    /// The whole spec. What it leaves out is removed.
    #[schemars(with = "PlatformTenantSpec")]
    spec: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suspension {
    /// Default: now.
    at: Option<Timestamp>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resumption {
    /// When to suspend it again.
    until: Option<Timestamp>,
}

pub enum Edit {
    Replace(Value),
    Rotate,
    Suspension(SuspensionChange),
}

impl Edit {
    fn kind(&self) -> RequestKind {
        match self {
            Self::Replace(_) => RequestKind::Update,
            Self::Rotate => RequestKind::Rotate,
            Self::Suspension(SuspensionChange::Suspend(_)) => RequestKind::Suspend,
            Self::Suspension(SuspensionChange::Resume(_)) => RequestKind::Resume,
        }
    }

    /// The spec after this edit, once a dry run has passed.
    pub async fn checked(self, caller: &Caller, current: &Current) -> Result<Value> {
        let name = &current.name;
        if current.is_being_deleted() {
            return Err(
                Code::Conflict.because(format!("{name} is being deleted; restore it first"))
            );
        }
        let spec = self.applied_to(
            name,
            current.spec().ok_or_else(|| no_tenant(name))?,
            Timestamp::now(),
        )?;
        dry_run::of_update(caller, current, &spec).await.map(|()| spec)
    }

    fn applied_to(self, name: &str, spec: &Value, now: Timestamp) -> Result<Value> {
        let patch = match self {
            Self::Replace(spec) => return Ok(spec),
            Self::Rotate => {
                json!({"credentialsRevision": spec["credentialsRevision"].as_i64().unwrap_or(0).saturating_add(1)})
            }
            Self::Suspension(SuspensionChange::Suspend(Some(at))) if at <= now => {
                return Err(has_passed("at", at));
            }
            Self::Suspension(SuspensionChange::Resume(Some(at))) if at <= now => {
                return Err(has_passed("until", at));
            }
            Self::Suspension(change) => {
                change.patch(&tenant_of(&Config::default(), name, spec), now)?["spec"].take()
            }
        };
        let mut spec = spec.clone();
        json_patch::merge(&mut spec, &patch);
        Ok(spec)
    }
}

fn has_passed(field: &str, time: Timestamp) -> Problem {
    Problem::invalid([Violation::new(
        field,
        "TimePassed",
        format!("{time} has passed; give a later time, or none"),
    )])
}

pub async fn create(
    caller: Caller,
    Json(NewTenant { name, spec }): Json<NewTenant>,
) -> Result<Accepted> {
    let name = &name;
    dry_run::of_creation(&caller, name, &spec).await?;
    let row = caller.portal.backend.read(|it| async move { it.row(name).await }).await?;
    let current = Current { name: name.clone(), row, live: None };
    if current.unsent().is_some() {
        return Err(tenure_lifecycle::Error::Busy(current.name).into());
    }
    current.store(&caller, RequestKind::Create, Request::Create(spec)).await
}

pub async fn update(
    caller: Caller,
    named: Named,
    if_match: IfMatch,
    Json(body): Json<NewSpec>,
) -> Result<Accepted> {
    edit(caller, named, if_match, Edit::Replace(body.spec)).await
}

pub async fn rotate(caller: Caller, named: Named, if_match: IfMatch) -> Result<Accepted> {
    edit(caller, named, if_match, Edit::Rotate).await
}

pub async fn suspend(
    caller: Caller,
    named: Named,
    if_match: IfMatch,
    Json(body): Json<Suspension>,
) -> Result<Accepted> {
    edit(caller, named, if_match, Edit::Suspension(SuspensionChange::Suspend(body.at))).await
}

pub async fn resume(
    caller: Caller,
    named: Named,
    if_match: IfMatch,
    Json(body): Json<Resumption>,
) -> Result<Accepted> {
    edit(caller, named, if_match, Edit::Suspension(SuspensionChange::Resume(body.until))).await
}

async fn edit(
    caller: Caller,
    Named { name }: Named,
    if_match: IfMatch,
    edit: Edit,
) -> Result<Accepted> {
    let current = Current::to_change(&caller, &name, &["patch"]).await?;
    if_match.check(&current.etag(&caller.portal.config))?;
    let kind = edit.kind();
    let spec = edit.checked(&caller, &current).await?;
    current.store(&caller, kind, Request::Update(spec)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_changes_its_own_fields_and_refuses_a_time_that_has_passed() {
        let now: Timestamp = "2027-01-01T00:00:00Z".parse().unwrap();
        let spec =
            json!({"displayName": "A", "suspended": true, "suspendAt": "2026-01-01T00:00:00Z"});
        let resume = |until| {
            Edit::Suspension(SuspensionChange::Resume(until)).applied_to("acme", &spec, now)
        };
        assert_eq!(resume(None).unwrap(), json!({"displayName": "A"}));
        assert_eq!(resume(Some(now)).unwrap_err().violations[0].field, "until");
        let later = Edit::Suspension(SuspensionChange::Suspend(Some(Timestamp::MAX)));
        let refusal = later.applied_to("acme", &spec, now).unwrap_err().detail;
        assert!(refusal.contains("kubectl tenure resume acme --until"), "{refusal}");
        let rotated =
            Edit::Rotate.applied_to("acme", &json!({"credentialsRevision": 2, "a": 1}), now);
        assert_eq!(rotated.unwrap(), json!({"credentialsRevision": 3, "a": 1}));
    }
}
