//! Planning the merge patches that the plugin's own commands would send.

use anyhow::Result;
use kube::api::Patch;
use serde_json::{Value, json};
use tenure_shared::tenant::{Tenant, TenantKey};

use super::{Entry, ObjectOutcome, Plan, diff, transition::Transition};
use crate::{
    cluster::{Cluster, OrCannot},
    consent,
    fleet::Fleet,
};

pub async fn patch(cluster: &Cluster, patches: &[(TenantKey, Value)]) -> Result<Plan> {
    let config = cluster.config().await?;
    let (stored, policies) = futures::try_join!(Fleet::read(cluster, config), cluster.policies())?;
    let mut objects = Vec::new();
    for (key, patch) in patches {
        let (api, dry_run) = (cluster.api_of(key), consent::params().dry_run());
        let patched = api.patch(&key.name, &dry_run, &Patch::Merge(patch)).await;
        let patched = patched.or_cannot(format_args!("change {key}"))?;
        let (old, new) = (stored.tenant(key), Tenant::read(&stored.config, key.kind, &patched));
        let spec = |tenant: &Tenant| json!({"spec": tenant.spec.as_ref().ok()});
        let changes = diff::between("", &old.map(spec).unwrap_or_default(), &spec(&new));
        let outcome =
            if changes.is_empty() { ObjectOutcome::Unchanged } else { ObjectOutcome::Changed };
        let mut entry = Entry { changes, ..Entry::new(&key.into(), None, outcome) };
        let mut fleet = stored.clone();
        fleet.admit(new);
        let new = &fleet.tenants[key];
        let change = Transition { stored: &stored, fleet: &fleet, policies: &policies, old, new };
        change.foresee(cluster, &mut entry).await?;
        objects.push(entry);
    }
    Ok(Plan { objects, ..Plan::default() })
}
