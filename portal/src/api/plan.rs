//! What a change would do, as `kubectl tenure plan` tells it. Nothing is stored.

use axum::Json;
use jiff::Timestamp;
use kubectl_tenure::{Cluster, Preview, SuspensionChange};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenure_lifecycle::manifest;
use tenure_shared::{api::PlatformTenantSpec, plan::deletion::purge_after};
use tokio::{runtime::Handle, task::spawn_blocking};

use super::{
    changes::Edit,
    current::{Current, Live, key},
    deletion, dry_run,
    wire::{Named, yaml},
};
use crate::{
    problem::{Code, Result},
    rbac::Caller,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    action: PlannedAction,
    /// For `Create` and `Update`.
    #[schemars(with = "Option<PlatformTenantSpec>")]
    spec: Option<Value>,
    /// For `Suspend`, from when; for `Resume`, until when.
    at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
enum PlannedAction {
    Create,
    Update,
    Rotate,
    Suspend,
    Resume,
    Delete,
    Retain,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Preview")]
pub struct Planned {
    #[serde(flatten)]
    preview: Preview,
    /// The PlatformTenant that would be applied.
    yaml: Option<String>,
    /// Send this as If-Match, so that what is done is what was planned.
    etag: Option<String>,
    /// For a deletion: how long it can be undone with nothing lost.
    grace_period_seconds: Option<i64>,
}

pub async fn plan(
    caller: Caller,
    Named { name }: Named,
    Json(Proposal { action, spec, at }): Json<Proposal>,
) -> Result<Json<Planned>> {
    let stated = || spec.ok_or_else(|| Code::BadRequest.because("this action needs a spec"));
    let edit = match action {
        PlannedAction::Create => {
            let spec = stated()?;
            dry_run::of_creation(&caller, &name, &spec).await?;
            return of_spec(&caller, &name, None, &spec).await.map(Json);
        }
        PlannedAction::Delete | PlannedAction::Retain => {
            return of_deletion(&caller, &name, action == PlannedAction::Retain).await.map(Json);
        }
        PlannedAction::Update => Edit::Replace(stated()?),
        PlannedAction::Rotate => Edit::Rotate,
        PlannedAction::Suspend => Edit::Suspension(SuspensionChange::Suspend(at)),
        PlannedAction::Resume => Edit::Suspension(SuspensionChange::Resume(at)),
    };
    let current = Current::to_change(&caller, &name, &["patch"]).await?;
    let spec = edit.checked(&caller, &current).await?;
    let planned = of_spec(&caller, &name, current.live.as_ref(), &spec).await?;
    Ok(Json(Planned { etag: Some(current.etag(&caller.portal.config)), ..planned }))
}

async fn of_spec(
    caller: &Caller,
    name: &str,
    live: Option<&Live>,
    spec: &Value,
) -> Result<Planned> {
    let manifest = manifest(&caller.portal.flags.registry_name, name, spec);
    let (key, patch, yaml) = (key(name), live.map(|it| dry_run::patch(it, spec)), yaml(&manifest));
    let preview = in_turn(caller, async move |cluster| match patch {
        Some(patch) => Preview::of_merge_patch(&cluster, &key, patch).await,
        None => Preview::of_creation(&cluster, &manifest).await,
    });
    Ok(Planned {
        preview: preview.await?,
        yaml: Some(yaml),
        etag: None,
        grace_period_seconds: None,
    })
}

/// A plan reads the whole fleet, so few run at once, each on a thread of its own.
async fn in_turn(
    caller: &Caller,
    plan: impl AsyncFnOnce(Cluster) -> anyhow::Result<Preview> + Send + 'static,
) -> Result<Preview> {
    let turn = caller.portal.plans.clone().acquire_owned().await;
    let (cluster, runtime) = (caller.cluster(), Handle::current());
    let planned = spawn_blocking(move || {
        let _turn = turn;
        runtime.block_on(plan(cluster))
    });
    Ok(planned
        .await
        .map_err(|_| Code::Unavailable.because("the plan was cut short; try again"))??)
}

async fn of_deletion(caller: &Caller, name: &str, retain: bool) -> Result<Planned> {
    let current = Current::to_change(caller, name, &["delete"]).await?;
    // What a deletion that is under way destroys is still worth showing.
    if current.tenant().is_none_or(|it| it.deleted.is_none()) {
        deletion::check_deletable(&current)?;
    }
    let key = key(name);
    let preview =
        in_turn(caller, async move |cluster| Preview::of_deletion(&cluster, &key, retain).await)
            .await?;
    let now = Timestamp::now();
    let grace =
        current.tenant().map(|it| purge_after(it, now, None).duration_since(now).as_secs().max(0));
    Ok(Planned {
        preview,
        yaml: None,
        etag: Some(current.etag(&caller.portal.config)),
        grace_period_seconds: grace,
    })
}
