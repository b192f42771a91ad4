//! One pass over a namespace: each tenant that claims it is served, or taken down, in turn.

use std::sync::Arc;

use tenure_shared::{
    api::TenantStatus,
    plan::{reasons, status::TenantCondition},
    tenant::Tenant,
};

use crate::{
    allowlist::{self, Entitlement},
    context::Context,
    converge, metrics,
    queue::Next,
    report,
    step::Failure,
    teardown,
};

/// A lost race or a lagging cache mends within a few retries, and is not worth a status write.
const QUIET_RETRIES: u32 = 4;

/// How a pass over one tenant went.
pub struct Outcome {
    /// By condition type.
    pub parts: Vec<(&'static str, TenantCondition)>,
    /// How its deletion stands, once it is deleted.
    pub deletion: Option<TenantCondition>,
    /// Only the fields beside phase and conditions count.
    pub status: TenantStatus,
    pub next: Next,
    /// Whether a call to the API server failed.
    pub stumbled: bool,
}

impl Outcome {
    pub fn new(tenant: &Tenant) -> Self {
        Self {
            parts: Vec::new(),
            deletion: None,
            status: tenant.status.clone(),
            next: Next::OnChange,
            stumbled: false,
        }
    }

    /// A step's result as a standing. What a cache cannot see the end of is tried again.
    pub fn settle(&mut self, result: Result<TenantCondition, Failure>) -> TenantCondition {
        result.unwrap_or_else(|failure| {
            self.next = Next::Backoff;
            self.stumbled |= failure.reason == reasons::KUBERNETES_ERROR;
            failure.standing()
        })
    }
}

pub async fn work(ctx: Arc<Context>) -> anyhow::Result<()> {
    loop {
        ctx.election.leading().await;
        let namespace = ctx.queue.take().await;
        ctx.election.leading().await;
        let next = reconcile(&ctx, &namespace).await;
        ctx.queue.done(namespace, next);
    }
}

async fn reconcile(ctx: &Context, namespace: &str) -> Next {
    let mut tenants: Vec<_> =
        ctx.tenants.values().flat_map(|cache| cache.indexed(namespace)).collect();
    // Whoever may displace goes first, then whoever held the namespace before, then the oldest.
    tenants.sort_by_key(|tenant| {
        (tenant.key.is_self_service(&ctx.config), tenant.status.namespace.is_none(), tenant.created)
    });

    let mut next = Next::OnChange;
    for tenant in &tenants {
        let served = serve(ctx, tenant.clone()).await.unwrap_or_else(|failure| {
            tracing::warn!(tenant = %tenant.key, error = %failure, "cannot reconcile");
            Next::Backoff
        });
        next = next.min(served);
    }
    if !tenants.iter().any(|tenant| ctx.held_namespace(tenant).is_some()) {
        next = next.min(tend_orphan(ctx, namespace).await);
    }
    next
}

async fn serve(ctx: &Context, mut tenant: Arc<Tenant>) -> Result<Next, Failure> {
    let outcome = if tenant.deleted.is_some() {
        match teardown::advance(ctx, &mut tenant).await? {
            Some(outcome) => outcome,
            None => return Ok(Next::OnChange),
        }
    } else {
        report::add_finalizer(ctx, &mut tenant).await?;
        converge::converge(ctx, &mut tenant).await
    };
    if outcome.stumbled && ctx.queue.failures(&tenant.target) < QUIET_RETRIES {
        return Ok(Next::Backoff);
    }
    metrics::step("status", report::write(ctx, &mut tenant, &outcome)).await?;
    Ok(outcome.next)
}

/// A claim with no tenant: its finalizer was forced off, or a restore has yet to bring it. Access
/// there may still narrow, and must not block the namespace's deletion.
async fn tend_orphan(ctx: &Context, name: &str) -> Next {
    ctx.shut_gates.lock().remove(name);
    let Some(namespace) = ctx.namespace(name) else { return Next::OnChange };
    let Some(mark) =
        namespace.mark().filter(|mark| mark.installation == ctx.config.installation_id)
    else {
        return Next::OnChange;
    };
    match allowlist::sync(ctx, &namespace, &mark, Entitlement::Frozen).await {
        Ok(_) => Next::OnChange,
        Err(failure) => {
            tracing::warn!(namespace = name, error = %failure, "cannot narrow an orphaned namespace's access");
            Next::Backoff
        }
    }
}
