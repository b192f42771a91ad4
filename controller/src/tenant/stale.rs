//! What is done for a tenant while a cache that its plan rests on is not current.
//!
//! Old facts may no longer justify a grant, a deletion or a status. Taking access away goes on.

use jiff::Timestamp;
use tenure_shared::{
    gate::Policies,
    plan::{Observed, TenantPlan, plan},
    process::{Cache, Cacheable},
    tenant::{Tenant, TenantKind},
};

use crate::{namespace, runtime::context::Context};

/// The resource of the first such cache. The plan is told of workloads and of profiles' objects.
pub fn unknown_resource(ctx: &Context, kind: TenantKind) -> Option<&str> {
    unknown(&ctx.tenants[&kind])
        .or(unknown(&ctx.tenants[&TenantKind::PlatformTenant]))
        .or(unknown(&ctx.profiles))
        .or(unknown(&ctx.namespaces))
        .or(ctx.children.values().find_map(|cache| unknown(cache)))
        .or(ctx.secrets.values().chain(&ctx.shared_secrets).find_map(|cache| unknown(cache)))
        .or(ctx.accounts.as_deref().and_then(unknown))
        .or(unknown(&ctx.policies))
        .or(unknown(&ctx.bindings))
}

fn unknown<V: Cacheable>(cache: &Cache<V>) -> Option<&str> {
    (!cache.is_synced()).then_some(&cache.resource.plural)
}

/// Carries out the steps that take access away, and gives a plan in which nothing is granted.
pub async fn revoke(ctx: &Context, tenant: &Tenant, mut observed: Observed) -> TenantPlan {
    // With no guard in sight, a plan asks the providers for nothing new either.
    observed.policies = Policies::default();
    loop {
        let (planned, mut is_done) = (plan(&ctx.config, tenant, &observed, Timestamp::now()), true);
        for (name, observed) in &mut observed.namespaces {
            let steps = planned.namespaces.get(name).into_iter().flat_map(|it| &it.steps);
            let revocations: Vec<_> = steps.filter(|it| it.task.is_revocation()).collect();
            for step in revocations {
                let done =
                    namespace::carry_out(ctx, Some(tenant), name, observed, &step.action).await;
                if let Err(error) = &done {
                    tracing::warn!(tenant = %tenant.key, %error, "cannot take access away");
                }
                observed.attempts.insert(step.task.clone(), done);
                is_done = false;
            }
        }
        if is_done {
            return planned;
        }
    }
}
