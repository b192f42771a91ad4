//! Planning `kubectl apply`: each object is admitted in the files' order, then each tenant is planned.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::{
    ObjectOutcome, Plan,
    admission::Admission,
    transition::Transition,
    trial::{Method, Trial},
};
use crate::{
    args::Files,
    cluster::{CONCURRENCY, Cluster},
    files::{Input, Placement},
    fleet::Fleet,
};

pub async fn apply(cluster: &Cluster, files: &Files, method: &Method) -> Result<Plan> {
    let placement =
        Placement { chosen: cluster.chosen_namespace.as_deref(), default: cluster.namespace() };
    apply_input(cluster, Input::read(files, placement)?, method).await
}

pub async fn apply_input(cluster: &Cluster, input: Input, method: &Method) -> Result<Plan> {
    let Input { mut manifests, problems, others, skipped_files, .. } = input;
    manifests.retain(|manifest| manifest.fits_schema);
    let config = cluster.config().await?;
    let (before, policies) = futures::try_join!(Fleet::read(cluster, config), cluster.policies())?;
    let trials = stream::iter(&manifests).map(|manifest| Trial::run(cluster, manifest, method));
    let trials: Vec<_> = trials.buffered(CONCURRENCY).try_collect().await?;

    let mut admission = Admission::new(&before);
    manifests.iter().zip(trials).for_each(|(manifest, trial)| admission.admit(manifest, trial));
    let (after, entries) = admission.finish();

    let (before, after, policies) = (&before, &after, &policies);
    let entries = stream::iter(entries).map(|(mut entry, key)| async move {
        if let Some(key) = key {
            let (old, new) = (before.tenant(&key), &after.tenants[&key]);
            let change = Transition { stored: before, fleet: after, policies, old, new };
            change.foresee(cluster, &mut entry).await?;
        }
        anyhow::Ok(entry)
    });
    let mut objects: Vec<_> = entries.buffered(CONCURRENCY).try_collect().await?;
    // Its profile or its request names it already, so a tenant with nothing to tell needs no entry.
    objects.retain(|it| {
        it.outcome != ObjectOutcome::Reached
            || it.effects.len() + it.warnings.len() + it.unknown.len() > 0
    });
    Ok(Plan { problems, objects, skipped: others, skipped_files })
}
