//! The chart's `default` TenantProfile.
//!
//! Helm cannot install a CRD and an object of that kind in one release, so the controller writes
//! the profile: when it is absent, and when the chart's values for it change. As with any object of
//! a release, an edit by hand stands until then.

use std::{sync::Arc, time::Duration};

use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use tenure_shared::{
    api::{API_VERSION, DEFAULT_PROFILE},
    names,
    plan::Failure,
    process,
};

use super::{context::Context, metrics};

/// The spec as the chart last gave it.
const RENDERED_FROM: &str = "tenure.dev/chart-spec";
const RETRY: Duration = Duration::from_secs(5);

pub async fn keep(ctx: Arc<Context>) -> anyhow::Result<()> {
    loop {
        ctx.election.leading().await;
        match write_if_outdated(&ctx).await {
            true => ctx.default_profile_changed.notified().await,
            false => tokio::time::sleep(RETRY).await,
        }
    }
}

/// Whether the profile is now as it should be.
pub async fn write_if_outdated(ctx: &Context) -> bool {
    let Some(spec) = &ctx.config.default_profile else { return true };
    let written = async {
        write(ctx, spec)
            .await
            .map_err(|error| Failure::kubernetes("write defaultProfile.spec", &error))
    };
    let written = metrics::step("profile", written).await;
    written
        .inspect_err(
            |failure| tracing::error!(error = %failure, "the default profile is not in place"),
        )
        .is_ok()
}

async fn write(ctx: &Context, spec: &Value) -> kube::Result<()> {
    let api = process::api(&ctx.client, &ctx.profiles.resource, "");
    let rendered = spec.to_string();
    // One without the annotation is the admin's own.
    let is_outdated = |from: Option<&String>| from.is_some_and(|from| *from != rendered);
    if api
        .get_metadata_opt(DEFAULT_PROFILE)
        .await?
        .is_some_and(|found| !is_outdated(found.annotations().get(RENDERED_FROM)))
    {
        return Ok(());
    }
    let profile = json!({
        "apiVersion": API_VERSION, "kind": "TenantProfile",
        "metadata": {"name": DEFAULT_PROFILE, "annotations": {RENDERED_FROM: rendered}},
        "spec": spec,
    });
    let params = PatchParams::apply(names::FIELD_MANAGER).force().validation_strict();
    api.patch(DEFAULT_PROFILE, &params, &Patch::Apply(profile)).await.map(drop)
}
