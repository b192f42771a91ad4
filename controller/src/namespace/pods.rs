//! The calls of a suspension: to the ban on pods, to the pods, and to the workloads that make them.

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::{
    Api, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::json;
use tenure_shared::{
    names,
    plan::{Failure, ObservedPods},
    process::{self, Collection},
    reason::Reason,
    suspension::{self, RunningPod},
    tenant::Tenant,
};

use crate::runtime::{context::Context, events};

const CALLS_AT_ONCE: usize = 8;

/// The controller may create no pod, so the policy also refuses an Event of this one name.
pub async fn is_banned(ctx: &Context, tenant: &Tenant, namespace: &str) -> Result<bool, Failure> {
    let probe = Event {
        metadata: ObjectMeta { name: Some(names::SUSPENSION_PROBE.into()), ..Default::default() },
        involved_object: events::about(tenant, namespace),
        ..Event::default()
    };
    let (events, dry_run) = (
        Api::<Event>::namespaced(ctx.client.clone(), namespace),
        PostParams { dry_run: true, ..PostParams::default() },
    );
    match events.create(&dry_run, &probe).await {
        Ok(_) => Ok(false),
        Err(error) if process::is_denied_by(&error, &suspension::ban_policy(&ctx.config)) => {
            Ok(true)
        }
        // Policies come before a quota or a clash of names.
        Err(error) if [403, 409].into_iter().any(|code| process::answered(&error, code)) => {
            Ok(false)
        }
        Err(error) => Err(cannot("try the ban on pods", namespace, &error)),
    }
}

pub async fn list(ctx: &Context, namespace: &str, seen: &mut ObservedPods) -> Result<(), Failure> {
    let listed = futures::try_join!(
        process::running_pods(&ctx.client, namespace),
        process::foreign_bindings(&ctx.client, namespace),
    );
    (seen.running, seen.foreign_bindings) =
        listed.map_err(|error| cannot("list the pods and the bindings", namespace, &error))?;
    Ok(())
}

pub async fn delete(
    ctx: &Context,
    tenant: &Tenant,
    namespace: &str,
    doomed: &[RunningPod],
    seen: &mut ObservedPods,
) -> Result<(), Failure> {
    // A bare pod cannot be brought back, and a cache may not show that a trial was extended.
    let live = process::read_tenant(&ctx.client, &ctx.config, &tenant.key).await;
    let live = live.map_err(|error| Failure::kubernetes("read the tenant", &error))?;
    if !live.is_some_and(|live| live.uid == tenant.uid && live.is_suspended(Timestamp::now())) {
        return Err(Failure::transient(Reason::KubernetesError, "the tenant has changed"));
    }
    let pods = &process::pods(namespace);
    let deletions = doomed.iter().map(|pod| async move {
        let mut only = process::only(Some(pod.uid.clone()));
        only.grace_period_seconds = pod.deletion_grace();
        let deleted = unless_gone(pods.delete(&ctx.client, &pod.name, &only).await);
        deleted.map_err(|error| cannot(&format!("delete pod {}", pod.name), namespace, &error))
    });
    let deleted = try_all(deletions.collect()).await;
    let running = process::running_pods(&ctx.client, namespace).await;
    seen.running = running.map_err(|error| cannot("list the pods", namespace, &error))?;
    deleted
}

/// Any change makes a workload's controller try at once. Through `status`, it cannot reach the spec.
pub async fn wake_workloads(ctx: &Context, namespace: &str, at: Timestamp) -> Result<(), Failure> {
    let (time, mut result) = (at.to_string(), Ok(()));
    let patch = &Patch::Merge(json!({"metadata": {"annotations": {names::RESUMED_AT: time}}}));
    for resource in suspension::kinds_to_wake() {
        let failed = |error| cannot(&format!("wake the {}", resource.plural), namespace, &error);
        let asleep = |it: &_| suspension::needs_waking(it, &time).then(|| it.name_any());
        let workloads = Collection::new(&resource, namespace);
        let names = workloads.list(&ctx.client, asleep).await.map_err(failed)?;
        let api = &process::api(&ctx.client, &resource, namespace);
        let patches = names.into_iter().flatten().map(|name| async move {
            let patched = api.patch_status(&name, &PatchParams::default(), patch).await;
            unless_gone(patched.map(drop)).map_err(failed)
        });
        result = result.and(try_all(patches.collect()).await);
    }
    result
}

/// Makes every call, and gives the first failure.
async fn try_all(calls: Vec<impl Future<Output = Result<(), Failure>>>) -> Result<(), Failure> {
    stream::iter(calls).buffered(CALLS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
}

fn unless_gone(result: kube::Result<()>) -> kube::Result<()> {
    result.or_else(|error| if process::answered(&error, 404) { Ok(()) } else { Err(error) })
}

fn cannot(action: &str, namespace: &str, error: &kube::Error) -> Failure {
    Failure::kubernetes(format_args!("{action} in namespace {namespace}"), error)
}
