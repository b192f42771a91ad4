//! `access`: everybody who can get into a tenant's namespaces, and why.
//!
//! It goes by the bindings that exist and not by the spec, since those are what lets people in.

mod cluster_wide;
mod grants;

use anyhow::Result;
use futures::{StreamExt, stream};
use serde::Serialize;
use tenure_shared::{names, plan::children::ChildKind, tenant::Tenant, violation::some_of};

use self::{cluster_wide::ClusterGrant, grants::Grant};
use crate::{
    cluster::{CONCURRENCY, Cluster, is_forbidden},
    find::{self, Found},
    output::{BOLD, Exit, Gaps, PLAIN, Page, Report, WARY, count},
    shares::Share,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    tenant: String,
    /// The namespaces whose bindings were read.
    namespaces: Vec<String>,
    /// Those of the tenant's namespaces that have left.
    left: Vec<String>,
    grants: Vec<Grant>,
    /// `None` if the ClusterRoleBindings could not be listed.
    cluster_wide: Option<Vec<ClusterGrant>>,
    unknown: Gaps,
}

pub async fn run(cluster: &Cluster, name: Option<&str>) -> Result<Access> {
    let Found { tenant, is_summary } = find::one(cluster, name).await?;
    let shares = Share::all(&tenant);
    let reads = stream::iter(&shares).map(|share| bindings_in(cluster, &tenant, &share.namespace));
    let listed: Vec<_> = reads.buffered(CONCURRENCY).collect().await;
    let (mut namespaces, mut bindings, mut unknown) = (Vec::new(), Vec::new(), Gaps::default());
    for (Share { namespace, left, .. }, listed) in shares.iter().zip(listed) {
        match listed {
            Ok(None) => {}
            Ok(Some(listed)) => {
                namespaces.push(namespace.clone());
                bindings.extend(listed);
            }
            Err(error) if is_summary && *left && is_forbidden(&error) => unknown.expected(format!(
                "who is bound in {namespace}, which has left and where you have no role"
            )),
            Err(error) => unknown.failed(&error.context(format!("who is bound in {namespace}"))),
        }
    }
    Ok(Access {
        tenant: tenant.key.to_string(),
        namespaces,
        left: shares.into_iter().filter(|it| it.left).map(|it| it.namespace).collect(),
        grants: grants::of(&bindings),
        cluster_wide: cluster_wide::read(cluster, &mut unknown).await,
        unknown,
    })
}

/// `None` if the namespace is known not to be the tenant's.
async fn bindings_in(
    cluster: &Cluster,
    tenant: &Tenant,
    namespace: &str,
) -> Result<Option<Vec<kube::api::DynamicObject>>> {
    let is_anothers = cluster.find_namespace(namespace).await.is_ok_and(|state| {
        state.and_then(|it| it.mark()).is_none_or(|mark| mark.tenant != tenant.key)
    });
    if is_anothers || !names::is_dns_label(namespace) {
        return Ok(None);
    }
    cluster.list(&ChildKind::RoleBinding.api_resource(), namespace, "").await.map(Some)
}

impl Access {
    fn write_cluster_wide(&self, page: &mut Page) {
        let Some(all) = self.cluster_wide.as_ref().filter(|all| !all.is_empty()) else { return };
        page.line("");
        page.styled("", BOLD, "These ClusterRoleBindings apply in every namespace:", "");
        let (built_in, others): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.control_plane);
        for ClusterGrant { binding, role, subjects, .. } in others {
            page.line(format!("  {binding}: {role} for {}", some_of(subjects, ", ")));
        }
        if !built_in.is_empty() {
            let number = count(built_in.len(), "binding");
            page.line(format!("  and {number} of Kubernetes' own components, which -o yaml lists"));
        }
    }
}

impl Report for Access {
    fn write(&self, page: &mut Page) {
        match (self.grants.is_empty(), self.namespaces.is_empty()) {
            (false, _) => page.header(["SUBJECT", "ROLE", "NAMESPACES", "WHY"]),
            (true, false) => {
                page.line(format!("Nobody is bound in {}.", self.namespaces.join(", ")))
            }
            (true, true) if self.unknown.exit() == Exit::Clean => {
                page.line(format!("{} holds no namespace.", self.tenant))
            }
            (true, true) => {}
        }
        for grant in &self.grants {
            let place = |namespace: &String| match self.left.contains(namespace) {
                true => format!("{namespace} (left)"),
                false => namespace.clone(),
            };
            page.row([
                (PLAIN, grant.subject.to_string()),
                (PLAIN, grant.role.to_string()),
                (PLAIN, some_of(grant.namespaces.iter().map(place), ", ")),
                (if grant.is_tenures() { PLAIN } else { WARY }, grant.explanation()),
            ]);
        }
        self.write_cluster_wide(page);
        self.unknown.write(page);
    }

    fn exit(&self) -> Exit {
        self.unknown.exit()
    }
}
