//! Finding a tenant, for an admin who may read it and for a member who may not.
//!
//! A member has no cluster-wide right. She may read the Namespaces that she is bound in, and those
//! carry the tenant's summary.

mod summary;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, stream};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{Api, api::DynamicObject};
use tenure_shared::{
    config::Config,
    mark::Mark,
    names,
    namespace::NamespaceState,
    team::summary::Summary,
    tenant::{Tenant, TenantKey},
    violation::some_of,
};

use crate::{
    cluster::{CONCURRENCY, Cluster, OrCannot, is_forbidden},
    reference::{Kind, Reference},
};

const NAME_A_NAMESPACE: &str = "as a member, give one of the tenant's namespaces with -n";

pub struct Found {
    pub tenant: Tenant,
    /// The user may not read the tenant, so this holds only what its summary tells.
    pub is_summary: bool,
}

impl From<Tenant> for Found {
    fn from(tenant: Tenant) -> Self {
        Self { tenant, is_summary: false }
    }
}

/// The tenant that `name` stands for or, with no name, the one that holds the current namespace.
pub async fn one(cluster: &Cluster, name: Option<&str>) -> Result<Found> {
    let Some(text) = name else { return current(cluster).await };
    let key = Reference::given(cluster, text)?.tenant()?;
    let error = match cluster.tenant(&Config::default(), &key).await {
        Ok(tenant) => return Ok(tenant.into()),
        Err(error) => error,
    };
    let is_it = |found: &Found| found.tenant.key.is_platform() && found.tenant.key.name == key.name;
    if key.is_platform() && is_forbidden(&error) {
        let Search { tenants, unknown, .. } = Search::run(cluster, Some(&key.name)).await;
        let why = some_of(unknown.iter().map(String::as_str).chain([NAME_A_NAMESPACE]), "; ");
        return tenants.into_values().find(is_it).ok_or_else(|| anyhow!("{error:#}; {why}"));
    }
    // With -n a bare name is a NamespaceTenant first, but a member means the namespace's tenant.
    if !key.is_platform() && !text.contains('/') {
        return holder(cluster, &key.namespace).await.ok().flatten().filter(is_it).ok_or(error);
    }
    Err(error)
}

async fn current(cluster: &Cluster) -> Result<Found> {
    let namespace = cluster.namespace();
    match holder(cluster, namespace).await {
        // A context that names no namespace means `default`, which no member may read.
        Err(error) if is_forbidden(&error) && cluster.chosen_namespace.is_none() => {
            let mut tenants = Search::run(cluster, None).await.tenants;
            let only = tenants.pop_first().filter(|_| tenants.is_empty());
            only.map(|(_, found)| found).ok_or_else(|| anyhow!("{error:#}; {NAME_A_NAMESPACE}"))
        }
        found => found?.with_context(|| {
            format!("no tenant holds namespace {namespace}; name a tenant, or give one of its namespaces with -n")
        }),
    }
}

/// The tenant whose mark a namespace bears.
pub async fn holder(cluster: &Cluster, namespace: &str) -> Result<Option<Found>> {
    let Some((object, mark)) = claimed(cluster, namespace).await? else { return Ok(None) };
    match cluster.find_tenant(&Config::default(), &mark.tenant).await {
        Err(error) if is_forbidden(&error) && mark.tenant.is_platform() => {
            let summary = summary_for(cluster, &object, &mark).await?;
            Ok(Some(Found { tenant: summary::as_tenant(mark, summary), is_summary: true }))
        }
        found => Ok(found?.map(Found::from)),
    }
}

async fn claimed(cluster: &Cluster, name: &str) -> Result<Option<(DynamicObject, Mark)>> {
    if !names::is_dns_label(name) {
        return Ok(None);
    }
    let found = cluster.api(&Kind::Namespace.api_resource(), "").get_opt(name).await;
    Ok(found.or_cannot(format_args!("read namespace {name}"))?.and_then(|object| {
        let mark = NamespaceState::read(&object).mark().filter(|mark| !mark.retained)?;
        Some((object, mark))
    }))
}

/// A requested namespace has no summary of its own, and names the home that has.
async fn summary_for(cluster: &Cluster, object: &DynamicObject, mark: &Mark) -> Result<Summary> {
    let NamespaceState { name, annotations, .. } = NamespaceState::read(object);
    let mut summary = Summary::read(object);
    if let (None, Some(home)) = (&summary, annotations.get(names::HOME_NAMESPACE)) {
        let home = claimed(cluster, home).await?.filter(|(_, found)| found == mark);
        summary = home.and_then(|(home, _)| Summary::read(&home));
    }
    let tenant = &mark.tenant;
    let summary = summary.with_context(|| {
        format!("namespace {name} belongs to {tenant}, which has no summary for its members yet; try again once it is set up")
    })?;
    summary.with_context(|| format!("cannot read the summary of {tenant}; upgrade this plugin"))
}

/// The tenants of a user who may not list any.
#[derive(Default)]
pub struct Search {
    pub tenants: BTreeMap<TenantKey, Found>,
    pub unknown: Vec<String>,
    tried: BTreeSet<String>,
}

impl Search {
    /// Looks in the kubeconfig's namespaces, and then where the homes of `wanted` and of the tenants
    /// that the user's groups name are likely to be.
    pub async fn run(cluster: &Cluster, wanted: Option<&str>) -> Self {
        let mut search = Self::default();
        search.look_in(cluster, cluster.known_namespaces()).await;
        let groups = groups(cluster).await;
        let groups = groups.map_err(|error| search.unknown.push(format!("{error:#}")));
        let slugs: BTreeSet<_> =
            groups.iter().flatten().filter_map(|group| slug_of_group(group)).collect();

        // A member cannot read the install's prefix, but a home that was found shows it.
        let found = search.tenants.values().map(|it| &it.tenant).filter(|it| it.key.is_platform());
        let shown = found.filter_map(|it| it.target.strip_suffix(&it.slug).map(String::from));
        let prefixes: BTreeSet<_> =
            shown.chain([Config::default().namespace_prefix, String::new()]).collect();
        let missing = slugs.iter().copied().chain(wanted).filter(|slug| !search.has(slug));
        let homes = missing.flat_map(|slug| prefixes.iter().map(move |it| format!("{it}{slug}")));
        let homes = Vec::from_iter(homes);
        search.look_in(cluster, homes).await;

        let lost = some_of(slugs.iter().filter(|slug| !search.has(slug)), ", ");
        if !lost.is_empty() && wanted.is_none() {
            search.unknown.push(format!(
                "your groups name {lost}, but no namespace of that tenant was found; give one with -n"
            ));
        }
        search
    }

    fn has(&self, slug: &str) -> bool {
        self.tenants.values().any(|found| found.tenant.slug == slug)
    }

    async fn look_in(&mut self, cluster: &Cluster, mut namespaces: Vec<String>) {
        namespaces.retain(|name| self.tried.insert(name.clone()));
        let holders = stream::iter(&namespaces).map(|name| holder(cluster, name));
        for found in holders.buffered(CONCURRENCY).collect::<Vec<_>>().await {
            match found {
                Ok(found) => self.tenants.extend(found.map(|it| (it.tenant.key.clone(), it))),
                // Each is a guess, and the user is simply not bound there.
                Err(error) if is_forbidden(&error) => {}
                Err(error) => self.unknown.push(format!("{error:#}")),
            }
        }
    }
}

async fn groups(cluster: &Cluster) -> Result<Vec<String>> {
    let reviews = Api::<SelfSubjectReview>::all(cluster.client.clone());
    let review = reviews.create(&Default::default(), &SelfSubjectReview::default()).await;
    let status = review.or_cannot("ask which groups you are in")?.status;
    Ok(status.and_then(|it| it.user_info?.groups).unwrap_or_default())
}

/// The API server puts a prefix of the admin's choice before a Keycloak group's path.
fn slug_of_group(group: &str) -> Option<&str> {
    let slug = group.rsplit('/').nth(1).filter(|slug| names::is_slug(slug))?;
    let paths = [names::admins_group(slug), names::members_group(slug)];
    paths.iter().any(|path| group.ends_with(path)).then_some(slug)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tenants_two_groups_name_it() {
        for group in
            ["/tenants/acme/admins", "oidc:/tenants/acme/members", "a/b#/tenants/acme/admins"]
        {
            assert_eq!(slug_of_group(group), Some("acme"), "{group}");
        }
        for group in
            ["/tenants/acme", "/teams/acme/admins", "/tenants/acme/x", "/tenants/../admins"]
        {
            assert_eq!(slug_of_group(group), None, "{group}");
        }
    }
}
