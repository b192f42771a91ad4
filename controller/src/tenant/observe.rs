//! Gathers what the plan needs to know.

use std::sync::Arc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, api::ApiResource};
use tenure_shared::{
    plan::{Observed, ObservedDeletion, ObservedRetention},
    process,
    tenant::Tenant,
};

use crate::{namespace, providers::ProviderQueues, runtime::context::Context};

pub fn from_caches(ctx: &Context, providers: &ProviderQueues, tenant: &Tenant) -> Observed {
    let namespaces = tenant.namespaces().map(|name| {
        let mut observed = namespace::observe(ctx, name);
        let rivals = ctx.claimants(name).filter(|other| other.key != tenant.key);
        observed.rivals = rivals.map(|rival| (rival.clone(), ctx.profile_of(&rival))).collect();
        (name.clone(), observed)
    });
    let asked = providers.iter().filter(|_| tenant.key.is_platform());
    Observed {
        profile: ctx.profile_of(tenant),
        namespaces: namespaces.collect(),
        policies: ctx.policies(),
        providers: asked
            .filter_map(|(part, queue)| Some((*part, queue.result(&tenant.key.name)?)))
            .collect(),
        deletion: ObservedDeletion::default(),
        retention: retention(ctx, tenant),
    }
}

fn retention(ctx: &Context, tenant: &Tenant) -> ObservedRetention {
    let keys = tenant.namespaces().cloned().chain([format!("/{}", tenant.slug)]);
    let mut records: Vec<_> = keys.flat_map(|key| ctx.retained.indexed(&key)).collect();
    records.sort_by(|a, b| a.name.cmp(&b.name));
    records.dedup();
    ObservedRetention { records, is_unknown: !ctx.retained.is_synced(), ..Default::default() }
}

/// A deletion starts from live reads: a cache may not have seen `Retain` yet, or may still show an
/// earlier object of the same name. `None` if the tenant is gone.
pub async fn for_deletion(
    ctx: &Context,
    providers: &ProviderQueues,
    cached: &Tenant,
) -> kube::Result<Option<(Arc<Tenant>, Observed)>> {
    let namespaces: Vec<_> =
        cached.namespaces().map(|name| process::read_namespace(&ctx.client, name)).collect();
    let resource = cached.key.kind.api_resource();
    let (live, namespaces, crd_is_deleted) = futures::try_join!(
        process::read_tenant(&ctx.client, &ctx.config, &cached.key),
        futures::future::try_join_all(namespaces),
        crd_is_deleted(ctx, &resource),
    )?;
    let Some(live) = live.filter(|live| live.uid == cached.uid) else { return Ok(None) };
    let mut observed = from_caches(ctx, providers, &live);
    for (name, state) in cached.namespaces().zip(namespaces) {
        observed.namespaces.entry(name.clone()).or_default().state = state.map(Arc::new);
    }
    observed.deletion =
        ObservedDeletion { crd_is_deleted, destroying: ctx.destroying(), latest_other: None };
    Ok(Some((Arc::new(live), observed)))
}

pub async fn crd_is_deleted(ctx: &Context, resource: &ApiResource) -> kube::Result<bool> {
    let crds = Api::<CustomResourceDefinition>::all(ctx.client.clone());
    let crd = crds.get_metadata_opt(&format!("{}.{}", resource.plural, resource.group)).await?;
    Ok(crd.is_none_or(|crd| crd.metadata.deletion_timestamp.is_some()))
}
