//! The workloads that a teardown waits for, read live.

use kube::{
    ResourceExt,
    api::{ApiResource, ListParams},
};
use tenure_shared::{
    plan::{Failure, LiveWorkload},
    process,
};

use crate::runtime::{context::Context, removal::Removal};

pub async fn list(
    ctx: &Context,
    namespace: &str,
    resources: &[ApiResource],
) -> Result<Vec<LiveWorkload>, Failure> {
    let mut workloads = Vec::new();
    for resource in resources {
        let api = process::api(&ctx.client, resource, namespace);
        let listed = match api.list_metadata(&ListParams::default()).await {
            Err(error)
                if process::answered(&error, 404)
                    && process::is_absent(&ctx.client, resource).await =>
            {
                continue;
            }
            listed => listed.map_err(|error| cannot_end(resource, &error))?,
        };
        workloads.extend(listed.iter().map(|workload| LiveWorkload {
            resource: resource.clone(),
            name: workload.name_any(),
            uid: workload.uid().unwrap_or_default(),
            terminating: workload.metadata.deletion_timestamp.is_some(),
            finalizers: workload.finalizers().into(),
        }));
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
        let api = process::api(&ctx.client, resource, namespace);
        let deleted = removal.send(api.delete(name, &process::only(Some(uid.clone())))).await?;
        deleted.map_err(|error| cannot_end(resource, &error))?;
    }
    Ok(())
}

fn cannot_end(resource: &ApiResource, error: &kube::Error) -> Failure {
    Failure::kubernetes(format_args!("end the {}", resource.plural), error)
}
