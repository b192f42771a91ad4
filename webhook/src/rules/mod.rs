//! One module a rule. Each gathers facts and hands them to the pure rules in `tenure_shared`.

mod adoption;
mod deletion;
mod gate;
mod loosening;
mod profile;
mod request;
mod tenant;
mod uninstall;
mod workload;

use std::{future::Future, sync::Arc};

use tenure_shared::{api::GROUP, config::Config, request::KIND, tenant::TenantKind};

use crate::{
    cluster::Cluster,
    review::{Request, Stage},
    verdict::Verdict,
};

#[derive(Clone, Copy)]
enum Rule {
    Defaults(TenantKind),
    Tenant(TenantKind),
    Deletion(TenantKind),
    Profile,
    Request,
    Workload,
    Gate,
    Uninstall,
    None,
}

impl Rule {
    fn select(config: &Config, stage: Stage, request: &Request) -> Self {
        let (group, kind) = (request.kind.group.as_str(), request.kind.kind.as_str());
        let tenant =
            TenantKind::from_name(kind).filter(|tenant| tenant.api_resource().group == group);
        match (stage, tenant, request.object.is_some()) {
            (Stage::Mutate, Some(kind), true) => Self::Defaults(kind),
            (Stage::Mutate, None, true) if (group, kind) == (GROUP, "TenantProfile") => {
                Self::Profile
            }
            (Stage::Validate, Some(kind), true) => Self::Tenant(kind),
            (Stage::Validate, Some(kind), false) => Self::Deletion(kind),
            (Stage::Validate, None, true) => match (group, kind) {
                ("rbac.authorization.k8s.io", "Role" | "RoleBinding") => Self::Gate,
                (GROUP, KIND) => Self::Request,
                ("", "ConfigMap") => Self::Uninstall,
                _ if workload::kinds(config, request).next().is_some() => Self::Workload,
                _ => Self::None,
            },
            _ => Self::None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Defaults(_) => "defaults",
            Self::Tenant(_) => "tenant",
            Self::Deletion(_) => "deletion",
            Self::Profile => "profile",
            Self::Request => "namespace_request",
            Self::Workload => "workload",
            Self::Gate => "gate",
            Self::Uninstall => "uninstall",
            Self::None => "none",
        }
    }

    async fn apply(self, cluster: &Cluster, request: &Request) -> kube::Result<Verdict> {
        match (self, &request.object, &request.old_object) {
            (Self::Defaults(kind), Some(object), old) => {
                tenant::default(cluster, kind, object, old.as_ref()).await
            }
            (Self::Tenant(kind), Some(object), _) => {
                tenant::validate(cluster, kind, object, request).await
            }
            (Self::Deletion(kind), _, Some(old)) => deletion::validate(cluster, kind, old).await,
            (Self::Profile, Some(object), old) => {
                Ok(profile::validate(&cluster.config, object, old.as_ref()))
            }
            (Self::Request, Some(object), old) => {
                request::validate(cluster, object, old.as_ref()).await
            }
            (Self::Workload, Some(object), _) => workload::validate(cluster, object, request).await,
            (Self::Gate, Some(object), old) => gate::validate(cluster, object, old.as_ref()).await,
            (Self::Uninstall, Some(object), _) => uninstall::validate(cluster, object).await,
            _ => Ok(Verdict::ALLOW),
        }
    }
}

/// The name of the rule that applies to a request, and its verdict.
pub fn judge(
    cluster: Arc<Cluster>,
    stage: Stage,
    request: Request,
) -> (&'static str, impl Future<Output = Verdict> + Send) {
    let rule = Rule::select(&cluster.config, stage, &request);
    (rule.name(), async move {
        rule.apply(&cluster, &request)
            .await
            .unwrap_or_else(|error| Verdict::Undecided(error.to_string()))
    })
}
