//! A tenant's namespaces as its status lists them, and what they use of its budget together.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_shared::{
    api::{Amounts, HOME, NamespaceStatus, Origin},
    mark::Mark,
    names,
    plan::children::ChildKind,
    team::amounts::spell,
    tenant::{Tenant, TenantKey},
    violation::some_of,
};

use crate::{
    cluster::{CONCURRENCY, Cluster, OrCannot, is_forbidden},
    get::target,
    output::Gaps,
    quota::Use,
};

/// One namespace of a tenant.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Share {
    /// `home`, or the name of its entry or its request.
    pub name: String,
    pub namespace: String,
    pub origin: Origin,
    pub left: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Its quota as the tenant's status has it.
    pub hard: Amounts,
    /// `None` if it could not be read.
    pub quota: Option<Vec<Use>>,
}

/// Whether the tenant has more than its home.
pub fn is_team(tenant: &Tenant) -> bool {
    !tenant.status.namespaces.is_empty()
}

impl Share {
    /// Home first, and with no use read yet.
    pub fn all(tenant: &Tenant) -> Vec<Self> {
        let listed = &tenant.status.namespaces;
        let home = listed.iter().all(|it| it.origin != Origin::Home).then(|| NamespaceStatus {
            name: HOME.into(),
            namespace: target(tenant).into(),
            origin: Origin::Home,
            quota: Default::default(),
            default_quota_percent: None,
            left: false,
            reason: None,
        });
        let share = |NamespaceStatus { name, namespace, origin, quota, left, reason, .. }| Self {
            name,
            namespace,
            origin,
            left,
            reason,
            hard: quota.hard,
            quota: None,
        };
        // Text that is not a name never reaches a URL.
        let named = listed.iter().filter(|it| names::is_dns_label(&it.namespace));
        home.into_iter().chain(named.cloned()).map(share).collect()
    }

    /// Reads each quota by its name, which is all that a member may do.
    pub(crate) async fn read_each(
        cluster: &Cluster,
        tenant: &Tenant,
        gaps: &mut Gaps,
    ) -> Vec<Self> {
        let (mut shares, resource) = (Self::all(tenant), &ChildKind::ResourceQuota.api_resource());
        let reads = shares.iter().map(|Self { namespace, .. }| async move {
            let found = cluster.api(resource, namespace).get_opt(names::QUOTA).await;
            found.or_cannot(format_args!("read the quota of namespace {namespace}"))
        });
        let quotas: Vec<_> =
            stream::iter(Vec::from_iter(reads)).buffered(CONCURRENCY).collect().await;
        let mut closed = Vec::new();
        for (share, quota) in shares.iter_mut().zip(quotas) {
            match quota {
                Ok(found) => {
                    share.quota = Some(found.map(|it| Use::of(&it.data)).unwrap_or_default())
                }
                Err(error) if is_forbidden(&error) => closed.push(share.namespace.clone()),
                Err(error) => gaps.failed(&error),
            }
        }
        if !closed.is_empty() {
            gaps.expected(format!(
                "what is in use in {}, where you have no role",
                some_of(closed, ", ")
            ));
        }
        shares
    }
}

/// Tenure's quotas by their marks, so that the loser of a claim is not shown the winner's use.
#[derive(Default)]
pub struct Quotas(BTreeMap<(TenantKey, String), Vec<Use>>);

impl Quotas {
    /// An empty namespace means all.
    pub async fn list(cluster: &Cluster, namespace: &str) -> Result<Self> {
        let resource = ChildKind::ResourceQuota.api_resource();
        let quotas = cluster.list(&resource, namespace, names::INSTALLATION_LABEL).await?;
        let owned = quotas.iter().filter_map(|quota| {
            let mark = Mark::parse(quota.metadata.annotations.as_ref()?.get(names::OWNER)?)?;
            Some(((mark.tenant, quota.metadata.namespace.clone()?), Use::of(&quota.data)))
        });
        Ok(Self(owned.collect()))
    }

    pub fn shares_of(&self, tenant: &Tenant) -> Vec<Share> {
        let read = |share: Share| {
            let uses = self.0.get(&(tenant.key.clone(), share.namespace.clone()));
            Share { quota: Some(uses.cloned().unwrap_or_default()), ..share }
        };
        Share::all(tenant).into_iter().map(read).collect()
    }
}

/// The use of each key of the budget. It is unknown unless every namespace's is known.
pub fn total(tenant: &Tenant, shares: &[Share]) -> Option<Vec<Use>> {
    if !is_team(tenant) {
        return shares.first()?.quota.clone();
    }
    let sum = |(key, budget): (&String, &_)| {
        let used = |share: &Share| {
            let of_key = share.quota.as_ref()?.iter().find(|it| it.resource == *key)?;
            of_key.used.as_ref()?.millis().ok()
        };
        let known: Vec<_> = shares.iter().filter_map(used).collect();
        let (millis, budget) = (known.iter().sum(), Clone::clone(budget));
        match known.len() == shares.len() {
            true => Use::new(key, Some(spell(key, millis)), budget),
            false => Use {
                at_least: (millis > 0).then(|| spell(key, millis)),
                ..Use::new(key, None, budget)
            },
        }
    };
    Some(tenant.status.budget.as_ref()?.hard.iter().map(sum).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::team;

    fn told(used: [Option<&str>; 3]) -> String {
        let tenant = team();
        let mut shares = Share::all(&tenant);
        for (share, used) in shares.iter_mut().zip(used) {
            let quota =
                |used| json!({"spec": {"hard": {"pods": 1}}, "status": {"used": {"pods": used}}});
            share.quota = used.map(|used| Use::of(&quota(used)));
        }
        total(&tenant, &shares).unwrap()[0].to_string()
    }

    #[test]
    fn use_is_summed_against_the_budget_and_a_gap_is_never_zero() {
        assert_eq!(told([Some("1"), Some("3"), Some("1")]), "pods 5/20 (25%)");
        assert_eq!(told([None, Some("3"), Some("1")]), "pods ?/20 (at least 4)");
        assert_eq!(told([None, Some("0"), Some("0")]), "pods ?/20");
    }
}
