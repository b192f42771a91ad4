//! The workloads that a teardown waits for, read live.

use kube::{ResourceExt, api::ApiResource};
use tenure_shared::{
    plan::{Failure, LiveWorkload},
    process::{self, Collection},
};

use crate::runtime::{context::Context, removal::Removal};

pub async fn list(
    ctx: &Context,
    namespace: &str,
    resources: &[ApiResource],
) -> Result<Vec<LiveWorkload>, Failure> {
    let mut workloads = Vec::new();
    for resource in resources {
        let collection = Collection::new(resource, namespace).metadata_only();
        let listed = collection.list(&ctx.client, |workload| LiveWorkload {
            resource: resource.clone(),
            name: workload.name_any(),
            uid: workload.uid().unwrap_or_default(),
            terminating: workload.metadata.deletion_timestamp.is_some(),
            finalizers: workload.finalizers().into(),
        });
        let listed = match listed.await {
            Err(error)
                if process::answered(&error, 404)
                    && process::is_absent(&ctx.client, resource).await =>
            {
                continue;
            }
            listed => listed.map_err(|error| cannot_end(resource, &error))?,
        };
        workloads.extend(listed);
    }
    Ok(workloads)
}

pub async fn delete(
    ctx: &Context,
    removal: &Removal<'_>,
    namespace: &str,
    workloads: &[LiveWorkload],
) -> Result<(), Failure> {
    for LiveWorkload { resource, name, uid, .. } in workloads {
        let (only, workloads) =
            (process::only(Some(uid.clone())), Collection::new(resource, namespace));
        let deleted = removal.send(workloads.delete(&ctx.client, name, &only)).await?;
        deleted.map_err(|error| cannot_end(resource, &error))?;
    }
    Ok(())
}

fn cannot_end(resource: &ApiResource, error: &kube::Error) -> Failure {
    Failure::kubernetes(format_args!("end the {}", resource.plural), error)
}
