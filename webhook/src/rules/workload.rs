//! Writing a workload: its author must hold the Secret access that it asks for.
//!
//! This holds in every namespace, since one that is onboarded later inherits its workloads.

use futures::future::try_join_all;
use k8s_openapi::api::{authentication::v1::UserInfo, authorization::v1::ResourceAttributes};
use kube::api::DynamicObject;
use tenure_shared::{
    allowlist::{Access, Workload},
    config::{Config, WorkloadKind},
    process,
    rules::Findings,
    violation::{Reason, Violation},
};

use crate::{cluster::Cluster, review::Request, verdict::Verdict};

/// The configured kinds that the request is about: one for each operator that serves it.
pub fn kinds<'a>(
    config: &'a Config,
    request: &'a Request,
) -> impl Iterator<Item = &'a WorkloadKind> {
    let all = config.workload_operators.values().flat_map(|operator| &operator.workloads);
    all.filter(|kind| {
        kind.kind == request.kind.kind && kind.api_version == request.kind.api_version()
    })
}

pub async fn validate(
    cluster: &Cluster,
    object: &DynamicObject,
    request: &Request,
) -> kube::Result<Verdict> {
    let namespace = object.metadata.namespace.as_deref().unwrap_or_default();
    let mut found = Findings::default();
    if request.old_object.is_none() {
        found.violations.extend(terminating_tenant(cluster, namespace).await?);
    }
    for kind in kinds(&cluster.config, request).collect::<Vec<_>>() {
        let new = Workload::read(kind, object);
        let old = request.old_object.as_ref().map(|old| Workload::read(kind, old));
        // It then gets nothing, so there is nothing to refuse.
        found
            .warnings
            .extend(new.failure.iter().map(|why| format!("{new} gets no Secret access: {why}")));
        let was_refused =
            |violation| old.as_ref().is_some_and(|old| old.refused.contains(violation));
        found
            .violations
            .extend(new.refused.iter().filter(|violation| !was_refused(violation)).cloned());

        for access in Access::ALL {
            let asked = new.newly_asks(old.as_ref()).filter(|need| need.access == access);
            let secrets: Vec<_> = asked.map(|need| need.secret.as_str()).collect();
            let author = Author { cluster, user: &request.user_info, namespace };
            found.violations.extend(author.lacks(access, &secrets).await?);
        }
    }
    Ok(found.into())
}

async fn terminating_tenant(cluster: &Cluster, namespace: &str) -> kube::Result<Option<Violation>> {
    let claim = process::read_namespace(&cluster.client, namespace)
        .await?
        .and_then(|namespace| namespace.mark());
    let Some(claim) = claim.filter(|mark| !mark.retained) else { return Ok(None) };
    let tenant = process::read_tenant(&cluster.client, &cluster.config, &claim.tenant).await?;
    Ok(tenant.filter(|tenant| tenant.deleted.is_some()).map(|tenant| {
        let rule = format!("belongs to {}, which is being deleted", tenant.key);
        Violation::new(
            Reason::TenantTerminating,
            "metadata.namespace",
            namespace,
            rule,
            "use another namespace",
        )
    }))
}

struct Author<'a> {
    cluster: &'a Cluster,
    user: &'a UserInfo,
    namespace: &'a str,
}

impl Author<'_> {
    async fn lacks(&self, access: Access, secrets: &[&str]) -> kube::Result<Vec<Violation>> {
        // Most authors may reach every Secret of their namespace, which one question settles.
        if secrets.is_empty() || self.missing_verb(access, None).await?.is_none() {
            return Ok(Vec::new());
        }
        let missing =
            try_join_all(secrets.iter().map(|secret| self.missing_verb(access, Some(secret))))
                .await?;
        let name = self.user.username.as_deref().unwrap_or("the author");
        let refuse = |(secret, verb): (_, Option<&str>)| {
            let rule = format!("would be opened to the operator, but {name} may not {} it", verb?);
            let remedy = "name a Secret that you can reach, or ask for that right";
            Some(Violation::new(Reason::SecretAccessForbidden, "Secret", secret, rule, remedy))
        };
        Ok(secrets.iter().zip(missing).filter_map(refuse).collect())
    }

    async fn missing_verb(
        &self,
        access: Access,
        secret: Option<&str>,
    ) -> kube::Result<Option<&'static str>> {
        for verb in access.verbs() {
            let action = ResourceAttributes {
                namespace: Some(self.namespace.into()),
                resource: Some("secrets".into()),
                name: secret.map(String::from),
                verb: Some(verb.to_string()),
                ..Default::default()
            };
            if !self.cluster.may(self.user, action).await? {
                return Ok(Some(verb));
            }
        }
        Ok(None)
    }
}
