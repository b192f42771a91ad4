//! Setting a tenant up and keeping it so: the boundary first, then access and the providers.

use std::sync::Arc;

use tenure_shared::{
    api::{Part, SECRET_ACCESS_READY, Services},
    plan::{
        Boundary,
        status::{State, TenantCondition},
    },
    rules::{self, Facts},
    tenant::Tenant,
    violation::Reason,
};

use crate::{
    allowlist::{self, Entitlement},
    boundary,
    context::Context,
    lanes::{Goal, Order},
    metrics,
    queue::Urgency,
    reconcile::Outcome,
    report,
    step::Failure,
};

pub async fn converge(ctx: &Context, tenant: &mut Arc<Tenant>) -> Outcome {
    let mut outcome = Outcome::new(tenant);
    let (profile, namespace) =
        (ctx.profiles.get("", tenant.profile_name()), ctx.namespace(&tenant.target));
    let profile = profile.as_ref().map(|profile| &profile.spec);
    // Rivals are not looked up: the claim on the namespace decides between them.
    let found = rules::check(
        &ctx.config,
        tenant,
        Facts { profile, namespace: namespace.as_deref(), ..Facts::default() },
    );

    let boundary = match (&tenant.spec, profile, found.blocking().next()) {
        (Ok(spec), Some(Ok(profile)), None) => {
            Some(Boundary::of(&ctx.config, tenant, spec, profile, namespace.as_deref()))
        }
        _ => None,
    };
    let mut standing = match &boundary {
        Some(boundary) => {
            outcome.settle(metrics::step("boundary", boundary::ensure(ctx, tenant, boundary)).await)
        }
        None => TenantCondition::violated(found.blocking()),
    };
    let stands = boundary.is_some() && standing.state == State::Ready;
    let clamped: Vec<_> = found
        .violations
        .iter()
        .filter(|violation| violation.reason == Reason::QuotaAboveCeiling)
        .collect();
    if stands && !clamped.is_empty() {
        standing = TenantCondition::violated(clamped);
        standing.message.push_str("\nThe ceiling applies meanwhile.");
    }
    outcome.parts.push((Part::Namespace.condition(), standing));

    let held = ctx.held_namespace(tenant);
    if tenant.key.is_platform() {
        if let Some(Ok(profile)) = profile {
            outcome.status.deletion_grace_period = Some(profile.deletion_grace_period.clone());
        }
        if held.is_some() {
            outcome.status.namespace = Some(tenant.target.clone());
        }
        for part in Part::PROVIDED {
            let standing = provide(ctx, tenant, part, stands, &mut outcome.status.services);
            outcome.parts.push((part.condition(), standing));
        }
        outcome.status.tenant_id = tenant.tenant_id().or(outcome.status.tenant_id.take());
        if let Err(failure) = spend_consent(ctx, tenant).await {
            outcome.settle(Err(failure));
        }
    }

    let mut access = waiting_for_namespace();
    if let Some(namespace) = held {
        let entitlement = match &boundary {
            Some(boundary) if stands => Entitlement::Of(&boundary.operators),
            Some(boundary) => Entitlement::AtMost(&boundary.operators),
            None => Entitlement::Frozen,
        };
        let synced = metrics::step(
            "allowlist",
            allowlist::sync(ctx, &namespace, &tenant.mark(&ctx.config), entitlement),
        )
        .await;
        access = outcome.settle(synced);
    }
    outcome.parts.push((SECRET_ACCESS_READY, access));
    outcome
}

pub fn waiting_for_namespace() -> TenantCondition {
    TenantCondition::progressing("WaitingForNamespace", "this waits for NamespaceReady")
}

/// Hands one part to its provider's lane, and reads the lane's last word on it.
fn provide(
    ctx: &Context,
    tenant: &Tenant,
    part: Part,
    boundary_stands: bool,
    services: &mut Services,
) -> TenantCondition {
    let lane = ctx.lanes.get(&part);
    let lane = match (lane, tenant.involves(&ctx.config, part)) {
        (Some(lane), true) => lane,
        (None, true) => return not_configured(part),
        (None, false) if part == Part::Identity => {
            return TenantCondition::ready("NotConfigured", "this install has no Keycloak");
        }
        (_, false) => {
            lane.inspect(|lane| lane.forget(tenant));
            services.replace(part, &Services::default());
            return not_requested();
        }
    };
    let is_current = tenant.has_current_status();
    let stored = TenantCondition::stored(tenant, part.condition()).filter(|_| is_current);
    let stored = stored.filter(|stored| stored.reason != waiting_for_namespace().reason);
    let order = Order::new(ctx, tenant, Goal::Ensure);
    // What this spec was granted is kept up whatever befalls the boundary, or keys would expire.
    let may_run = boundary_stands || (stored.is_some() && tenant.spec.is_ok());
    if may_run {
        lane.request(&order, stored.as_ref().is_some_and(|stored| stored.state == State::Ready));
    }
    match lane.report(&order) {
        Some(report) => {
            report.services.inspect(|provided| services.replace(part, provided));
            report.standing
        }
        None if may_run => stored.unwrap_or_else(|| {
            TenantCondition::progressing("Provisioning", format!("setting up the {}", part.key()))
        }),
        None => waiting_for_namespace(),
    }
}

pub fn not_requested() -> TenantCondition {
    TenantCondition::ready("NotRequested", "the tenant does not ask for this")
}

pub fn not_configured(part: Part) -> TenantCondition {
    let key = part.key();
    TenantCondition::stalled(
        "ProviderNotConfigured",
        format!("this install has no {key} provider; set the chart value {key}.enabled"),
    )
}

/// Consent to a loss is for the loss at hand: left in place, it would hide the next one.
async fn spend_consent(ctx: &Context, tenant: &mut Arc<Tenant>) -> Result<(), Failure> {
    let accepted = tenant.accepted_losses();
    let is_pending = |part: &Part| {
        let report = ctx
            .lanes
            .get(part)
            .and_then(|lane| lane.report(&Order::new(ctx, tenant, Goal::Ensure)));
        tenant.involves(&ctx.config, *part)
            && report.is_none_or(|report| report.standing.state != State::Ready)
    };
    let pending: Vec<_> = accepted.iter().copied().filter(is_pending).collect();
    if pending != accepted {
        report::set_accepted_losses(ctx, tenant, &pending).await?;
        // The lanes' orders are outdated now, and our own write wakes nothing.
        ctx.queue.push(&tenant.target, Urgency::News);
    }
    Ok(())
}
