//! What a suspension does to the pods that run now.

use jiff::Timestamp;
use tenure_shared::{
    namespace::NamespaceState,
    process,
    suspension::{RunningPod, SuspensionStage},
    tenant::Tenant,
};

use super::{Action, Effect, Entry, warnings};
use crate::{
    cluster::{Cluster, OrCannot},
    contents::Contents,
};

/// The date of a suspension that this change sets or moves.
pub fn newly_due(old: Option<&Tenant>, new: &Tenant, now: Timestamp) -> Option<Timestamp> {
    let due = |tenant: &Tenant| tenant.spec.as_ref().ok()?.suspension_due(now);
    due(new).filter(|time| old.and_then(due) != Some(*time))
}

/// Tells of a namespace that is suspended now, or will be at `due`.
pub async fn tell(
    cluster: &Cluster,
    (before, after): (&NamespaceState, &NamespaceState),
    contents: &Contents,
    due: Option<Timestamp>,
    entry: &mut Entry,
) {
    let is_suspended = |it: &NamespaceState| it.suspension() == Some(SuspensionStage::Suspended);
    let begins = is_suspended(after) && !is_suspended(before);
    if !begins && due.is_none() {
        return;
    }
    let pods = process::running_pods(&cluster.client, &before.name).await;
    let pods = pods.or_cannot("list the pods").unwrap_or_else(|error| {
        entry.unknown.push(format!("what the suspension would lose: {error:#}"));
        Vec::new()
    });
    match due {
        None => {
            entry.effects.extend(pods.iter().map(effect));
            entry.warnings.extend(warnings::foreign_bindings(contents));
        }
        Some(due) => entry.warnings.extend(pods.iter().flat_map(|pod| {
            let tell = move |loss| format!("if it still runs at {due}, Pod {} {loss}", pod.name);
            pod.losses().into_iter().map(tell)
        })),
    }
}

fn effect(pod: &RunningPod) -> Effect {
    match (pod.losses(), &pod.controller) {
        (losses, Some(kind)) if losses.is_empty() => Action::Remove
            .on("Pod", &pod.name)
            .noting(format!("its {kind} makes it again on resume")),
        (losses, _) => {
            Action::Destroy.on("Pod", &pod.name).noting(format!("it {}", losses.join(", and ")))
        }
    }
}
