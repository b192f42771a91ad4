//! The gauges that are read off the caches at each scrape.

use std::time::Duration;

use jiff::Timestamp;
use tenure_shared::{
    api::{DeletionStage, Phase},
    plan::{deletion, status},
};

use super::reconcile::Reconciler;
use crate::runtime::metrics::*;

pub fn measure(reconciler: &Reconciler, stuck_after: Duration) {
    let Reconciler { ctx, providers, shut_gates, .. } = reconciler;
    // A standby would report the same fleet a second time, and its caches may be filling.
    if !ctx.election.is_leader() {
        return;
    }
    let overdue = Timestamp::now().saturating_sub(stuck_after).unwrap_or(Timestamp::MIN);
    let (mut held, mut stuck) = (0, 0);
    for (kind, cache) in &ctx.tenants {
        let tenants = cache.all();
        for phase in Phase::ALL {
            let count = tenants
                .iter()
                .filter(|tenant| status::phase(&tenant.status, tenant.deleted.is_some()) == phase)
                .count();
            TENANTS.with_label_values(&[kind.to_string(), phase.to_string()]).set(count as i64);
        }
        for tenant in tenants {
            held += i64::from(tenant.status.deletion == Some(DeletionStage::Held));
            stuck += i64::from(deletion::is_stuck(&tenant, overdue));
        }
    }
    HELD_DELETIONS.set(held);
    STUCK_DELETIONS.set(stuck);

    let policies = ctx.policies();
    GATE_OPEN
        .with_label_values(&["tenure"])
        .set(policies.guard_faults(&ctx.config, None).is_empty().into());
    for name in ctx.config.workload_operators.keys() {
        let shut_somewhere = shut_gates.lock().values().flatten().any(|shut| shut == name);
        let open = !shut_somewhere && policies.gate_faults(&ctx.config, name, None).is_empty();
        GATE_OPEN.with_label_values(&[name]).set(open.into());
    }

    // The queue holds tenants. Its label is a released name.
    QUEUE_DEPTH.with_label_values(&["namespace"]).set(ctx.queue.depth() as i64);
    for (part, queue) in providers {
        QUEUE_DEPTH.with_label_values(&[part.key()]).set(queue.depth() as i64);
    }
}
