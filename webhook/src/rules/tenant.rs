//! Creating and changing a tenant of any kind.

use std::sync::Arc;

use futures::future::try_join_all;
use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde_json::json;
use tenure_shared::{
    api::Part,
    namespace::NamespaceState,
    process::NamedProfile,
    rules::{self, Facts, Findings},
    suspension,
    tenant::{Tenant, TenantKey, TenantKind},
};

use super::{adoption, loosening};
use crate::{
    cluster::{Cluster, Read},
    review::Request,
    verdict::Verdict,
};

pub async fn default(
    cluster: &Cluster,
    kind: TenantKind,
    object: &DynamicObject,
    old: Option<&DynamicObject>,
) -> kube::Result<Verdict> {
    let tenant = Tenant::read(&cluster.config, kind, object);
    if let (Err(unreadable), None) = (&tenant.spec, old) {
        return Ok(Verdict::Deny(vec![unreadable.clone()]));
    }
    let gathered = Gathered::about(cluster, &tenant, first_read(&tenant)).await?;
    let (config, facts) = (&cluster.config, gathered.facts());
    let (object, old) = (json!(object), old.map(|old| json!(old)));
    let patch = rules::defaults(config, &tenant, &object, old.as_ref(), facts);
    let kept = old.map(|old| rules::kept_values(config, &tenant, &object, &old, facts));
    Ok(match kept.filter(|warnings| !warnings.is_empty()) {
        _ if patch.0.is_empty() => Verdict::ALLOW,
        Some(warnings) => Verdict::PatchAndWarn(patch, warnings),
        None => Verdict::Patch(patch),
    })
}

pub async fn validate(
    cluster: &Cluster,
    kind: TenantKind,
    object: &DynamicObject,
    request: &Request,
) -> kube::Result<Verdict> {
    let tenant = Tenant::read(&cluster.config, kind, object);
    let old = request.old_object.as_ref().map(|old| Tenant::read(&cluster.config, kind, old));
    let read = first_read(&tenant);
    let mut found = check(cluster, &tenant, old.as_ref(), read).await?;
    // A cache may lag. The controller catches what that lets in; nothing would undo a wrong denial.
    if read == Read::Cached && !found.violations.is_empty() {
        found = check(cluster, &tenant, old.as_ref(), Read::Live).await?;
    }
    found.warnings.extend(suspension::warning(old.as_ref(), &tenant, Timestamp::now()));
    let user = &request.user_info;
    let now = match tenant.adopts(Part::Namespace) && !tenant.others.is_empty() {
        true => Some(Gathered::about(cluster, &tenant, Read::Live).await?),
        false => None,
    };
    let facts = now.as_ref().map(Gathered::facts).unwrap_or_default();
    found.violations.extend(adoption::check(cluster, user, &tenant, old.as_ref(), facts).await?);
    found.violations.extend(loosening::check(cluster, user, &tenant, old.as_ref()).await?);
    Ok(found.into())
}

/// Self-service and adoption depend on a namespace's labels, which are not cached.
fn first_read(tenant: &Tenant) -> Read {
    if tenant.key.is_platform() && !tenant.adopts(Part::Namespace) {
        Read::Cached
    } else {
        Read::Live
    }
}

async fn check(
    cluster: &Cluster,
    tenant: &Tenant,
    old: Option<&Tenant>,
    read: Read,
) -> kube::Result<Findings> {
    let now = Gathered::about(cluster, tenant, read).await?;
    let Some(old) = old else {
        return Ok(rules::check_create(&cluster.config, tenant, now.facts()));
    };
    let before = Gathered::about(cluster, old, read).await?;
    Ok(rules::check_update(&cluster.config, (old, before.facts()), (tenant, now.facts())))
}

struct Gathered {
    profile: Option<Arc<NamedProfile>>,
    namespace: Option<Arc<NamespaceState>>,
    rivals: [Option<TenantKey>; 2],
    others: Vec<Arc<NamespaceState>>,
    other_rivals: Vec<(String, TenantKey)>,
    taken_domains: Vec<(String, TenantKey)>,
}

impl Gathered {
    async fn about(cluster: &Cluster, tenant: &Tenant, read: Read) -> kube::Result<Self> {
        let others = tenant.listed_namespaces().map(|name| cluster.namespace(name, read));
        let others = try_join_all(Vec::from_iter(others)).await?;
        let mut other_rivals = Vec::new();
        for name in tenant.listed_namespaces() {
            other_rivals
                .extend(cluster.rival(tenant, name, read).await?.map(|it| (name.clone(), it)));
        }
        Ok(Self {
            others: others.into_iter().flatten().collect(),
            other_rivals,
            taken_domains: cluster.taken_domains(tenant, read).await?,
            profile: cluster.profile(tenant.profile_name(), read).await?,
            namespace: cluster.namespace(&tenant.target, read).await?,
            rivals: cluster.rivals(tenant, read).await?,
        })
    }

    fn facts(&self) -> Facts<'_> {
        Facts {
            profile: self.profile.as_ref().map(|profile| &profile.spec),
            namespace: self.namespace.as_deref(),
            same_slug: self.rivals[0].as_ref(),
            same_namespace: self.rivals[1].as_ref(),
            others: &self.others,
            rivals: &self.other_rivals,
            taken_domains: &self.taken_domains,
        }
    }
}
