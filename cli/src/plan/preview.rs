//! The plan for one PlatformTenant, as a page shows it.

use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tenure_shared::{api::DeletionPolicy, tenant::TenantKey};

use super::{
    Effect, Entry, FieldChange, Method, ObjectOutcome, Plan, apply::apply_input, delete::Deletion,
};
use crate::{
    cluster::Cluster,
    files::{Input, Placement},
    fleet::Fleet,
};

/// What a change would do to a tenant, and to all that it owns.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Plan")]
pub struct Preview {
    outcome: ObjectOutcome,
    refusals: Vec<String>,
    /// To the tenant itself.
    changes: Vec<FieldChange>,
    effects: Vec<Effect>,
    warnings: Vec<String>,
    /// What could not be read, and so is not in the plan.
    unknown: Vec<String>,
}

impl Preview {
    pub async fn of_creation(cluster: &Cluster, manifest: &Value) -> Result<Self> {
        let mut input = Input::default();
        input.add("the request", manifest.to_string().as_bytes(), Placement::default());
        Self::of_only(apply_input(cluster, input, &Method::ClientSide).await?)
    }

    pub async fn of_merge_patch(cluster: &Cluster, key: &TenantKey, patch: Value) -> Result<Self> {
        Self::of_only(super::patch(cluster, &[(key.clone(), patch)]).await?)
    }

    /// With `retain`, as if its `deletionPolicy` were set to `Retain` first.
    pub async fn of_deletion(cluster: &Cluster, key: &TenantKey, retain: bool) -> Result<Self> {
        let mut fleet = Fleet::read(cluster, cluster.config().await?).await?;
        let spec = fleet.tenants.get_mut(key).and_then(|it| Arc::make_mut(it).spec.as_mut().ok());
        if let Some(spec) = spec.filter(|_| retain) {
            spec.deletion_policy = Some(DeletionPolicy::Retain);
        }
        let doomed = [key.into()];
        Ok(Deletion::of(&fleet, &doomed).foresee(cluster, &doomed[0]).await?.into())
    }

    fn of_only(plan: Plan) -> Result<Self> {
        let why = || plan.problems.first().map_or("there is no plan", |it| &it.message).to_owned();
        plan.objects.into_iter().next().map(Self::from).with_context(why)
    }
}

impl From<Entry> for Preview {
    fn from(Entry { outcome, refusals, changes, effects, warnings, unknown, .. }: Entry) -> Self {
        Self { outcome, refusals, changes, effects, warnings, unknown }
    }
}
