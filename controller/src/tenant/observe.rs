//! Gathers what the plan needs to know.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, api::ApiResource};
use tenure_shared::{
    names,
    namespace::NamespaceState,
    plan::{
        NamespaceAction, NamespacePlan, Observed, ObservedDeletion, ObservedNamespace,
        ObservedRequests, ObservedRetention,
    },
    process::{self, Collection},
    request::StoredRequest,
    rules, team,
    tenant::{Tenant, read_profile},
};

use crate::{namespace, providers::ProviderQueues, runtime::context::Context};

/// How many of one tenant's namespaces are read at once.
const READS_AT_ONCE: usize = 16;

fn cached_requests(ctx: &Context, tenant: &Tenant) -> Vec<Arc<StoredRequest>> {
    if tenant.key.is_platform() { ctx.requests.in_namespace(&tenant.target) } else { Vec::new() }
}

/// Every namespace that the caches show the tenant to have, or to ask for.
pub fn namespaces(ctx: &Context, tenant: &Tenant) -> BTreeSet<String> {
    names_with(ctx, tenant, &cached_requests(ctx, tenant))
}

fn names_with(ctx: &Context, tenant: &Tenant, requests: &[Arc<StoredRequest>]) -> BTreeSet<String> {
    let marked = ctx.marked_namespaces(tenant);
    team::namespaces_of(&ctx.config, tenant, marked.iter().map(|it| &**it), requests)
}

pub fn from_caches(ctx: &Context, providers: &ProviderQueues, tenant: &Tenant) -> Observed {
    let requests = ObservedRequests {
        // Read first, so that a list that fails just now does not pass for a complete one.
        is_unknown: !ctx.requests.is_synced(),
        all: cached_requests(ctx, tenant),
        crd_is_deleted: ctx.request_crd.all().iter().any(|crd| crd.is_deleted),
        ..ObservedRequests::default()
    };
    let kinds = ctx.profile_objects.iter().enumerate();
    let unknown_kinds = kinds.filter(|(_, cache)| !cache.is_synced()).map(|(i, _)| i).collect();
    let namespaces = names_with(ctx, tenant, &requests.all).into_iter().map(|name| {
        let mut observed = namespace::observe(ctx, &name);
        let rivals = ctx.claimants(&name).filter(|it| it.key != tenant.key && it.target == name);
        observed.rivals = rivals.map(|rival| (rival.clone(), ctx.profile_of(&rival))).collect();
        (name, observed)
    });
    let asked = providers.iter().filter(|_| tenant.key.is_platform());
    let sources = ctx.shared_secrets.iter().flat_map(|cache| cache.all());
    Observed {
        shared_secrets: sources.map(|it| (it.name.clone(), Arc::unwrap_or_clone(it))).collect(),
        unknown_kinds,
        profile: ctx.profile_of(tenant),
        namespaces: namespaces.collect(),
        policies: ctx.policies(),
        sizes: asked
            .clone()
            .filter_map(|(part, it)| Some((*part, it.measurement(tenant)?)))
            .collect(),
        providers: asked
            .filter_map(|(part, queue)| Some((*part, queue.result(&tenant.key.name)?)))
            .collect(),
        retention: retention(ctx, tenant),
        requests,
        ..Observed::default()
    }
}

/// Reads all that a tenant's budget and its requests' deletions rest on. `created` is the version
/// of a namespace that this reconcile has created.
pub async fn team_live(
    ctx: &Context,
    tenant: &Tenant,
    observed: &mut Observed,
    created: Option<&str>,
) -> kube::Result<()> {
    // A grant that is noted already is carried out with no write that would show an edit.
    if !tenant.status.grants.is_empty() {
        let live = process::read_tenant(&ctx.client, &ctx.config, &tenant.key).await?;
        if live.is_none_or(|live| (&live.uid, live.generation) != (&tenant.uid, tenant.generation))
        {
            let changed = kube::core::Status::failure("the tenant has changed", "Conflict");
            return Err(kube::Error::Api(changed.with_code(409).boxed()));
        }
    }
    // The controller may list profiles, and not get one.
    let mut profiles = Collection::new(&ctx.profiles.resource, "");
    let name = Some(tenant.profile_name()).filter(|name| names::is_dns_subdomain(name));
    profiles.fields = Some(format!("metadata.name={}", name.unwrap_or_default()));
    let (mut profiles, requests) = futures::try_join!(
        profiles.list(&ctx.client, read_profile),
        process::read_requests(&ctx.client, &tenant.target),
    )?;
    (observed.profile, observed.requests.is_unknown) = (profiles.pop(), false);
    // A cache that has seen that creation has seen every namespace that is older. That spares a new
    // team a list by label, which an older API server answers by reading every namespace from etcd.
    let is_cache_live = created.is_some_and(|version| ctx.namespaces.has_watched(version));
    for name in names_with(ctx, tenant, &requests) {
        observed.namespaces.entry(name).or_insert_with_key(|name| namespace::observe(ctx, name));
    }
    observed.requests.all = requests;
    // After the requests: what has deleted them is then seen to have been deleted itself.
    let is_any_deleted = observed.requests.all.iter().any(|request| request.deleted.is_some());
    if is_any_deleted {
        observed.requests.crd_is_deleted = crd_is_deleted(ctx, &ctx.requests.resource).await?;
    }
    if is_cache_live && !is_any_deleted {
        observed.namespaces.iter_mut().for_each(|(name, it)| it.state = ctx.namespace(name));
    } else {
        namespaces_live(ctx, tenant, observed).await?;
    }

    let is_held = |it: &ObservedNamespace| {
        it.state.as_ref().is_some_and(|it| rules::holds(&ctx.config, tenant, it))
    };
    let held = observed.namespaces.iter_mut().filter(|(_, it)| is_held(it));
    let reads: Vec<_> = held.map(|(name, it)| process::read_quota(&ctx.client, name, it)).collect();
    stream::iter(reads).buffer_unordered(READS_AT_ONCE).try_collect::<()>().await?;
    observed.budget.is_live = true;
    Ok(())
}

/// The version of the namespace, if these steps have created it. An edit's version would prove
/// nothing: one that somebody's webhook undoes returns the old version.
pub fn created_version(done: &NamespacePlan, namespace: &ObservedNamespace) -> Option<String> {
    let step = done.steps.iter().find(|it| matches!(it.action, NamespaceAction::Create(_)))?;
    namespace.attempts.get(&step.task)?.as_ref().ok()?;
    Some(namespace.state.as_ref()?.resource_version.clone())
}

/// Finds the tenant's namespaces by their label, since a cache may not show the newest.
async fn namespaces_live(
    ctx: &Context,
    tenant: &Tenant,
    observed: &mut Observed,
) -> kube::Result<()> {
    let mut labelled = Collection::new(&ctx.namespaces.resource, "");
    labelled.labels = Some(format!("{}={}", names::TENANT_LABEL, tenant.slug));
    let mut unlisted = BTreeSet::from_iter(observed.namespaces.keys().cloned());
    for state in labelled.list(&ctx.client, NamespaceState::read).await? {
        let is_its_own = state.origin().is_some() && rules::holds(&ctx.config, tenant, &state);
        if unlisted.remove(&state.name) || is_its_own {
            let entry = observed.namespaces.entry(state.name.clone());
            entry.or_insert_with_key(|name| namespace::observe(ctx, name)).state =
                Some(state.into());
        }
    }
    for (name, namespace) in &mut observed.namespaces {
        if unlisted.contains(name) && namespace.state.is_some() {
            namespace.state = process::read_namespace(&ctx.client, name).await?.map(Arc::new);
        }
    }
    Ok(())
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
    let resource = cached.key.kind.api_resource();
    let (live, home, crd_is_deleted) = futures::try_join!(
        process::read_tenant(&ctx.client, &ctx.config, &cached.key),
        process::read_namespace(&ctx.client, &cached.target),
        crd_is_deleted(ctx, &resource),
    )?;
    let Some(live) = live.filter(|live| live.uid == cached.uid) else { return Ok(None) };
    let mut observed = from_caches(ctx, providers, &live);
    observed.namespaces.entry(cached.target.clone()).or_default().state = home.map(Arc::new);
    if observed.namespaces.len() > 1 && names::is_slug(&live.slug) {
        namespaces_live(ctx, &live, &mut observed).await?;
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

#[cfg(test)]
mod tests {
    use tenure_shared::{
        plan::{Failure, NamespaceEdit, Step, Task},
        reason::Reason,
    };

    use super::*;

    #[test]
    fn only_a_creation_that_succeeded_dates_the_cache() {
        let version = |action: fn(NamespaceEdit) -> NamespaceAction, result| {
            let step = Step { task: Task::Claim, action: action(NamespaceEdit::default()) };
            let state = NamespaceState { resource_version: "7".into(), ..Default::default() };
            let namespace = ObservedNamespace {
                state: Some(state.into()),
                attempts: [(Task::Claim, result)].into(),
                ..Default::default()
            };
            created_version(&NamespacePlan { steps: vec![step], ..Default::default() }, &namespace)
        };
        let refused = Err(Failure::transient(Reason::KubernetesError, "refused"));

        assert_eq!(version(NamespaceAction::Create, Ok(())).as_deref(), Some("7"));
        assert_eq!(version(NamespaceAction::Create, refused), None);
        assert_eq!(version(NamespaceAction::Edit, Ok(())), None);
        assert_eq!(version(NamespaceAction::Adopt, Ok(())), None);
    }
}
