//! Taking a deleted tenant down: workloads, then the providers in reverse, then the namespace.
//!
//! Each pass starts from live reads. A cache may not have seen `Retain` yet, or may still show a
//! namesake that is gone.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, Preconditions},
};
use tenure_shared::{
    api::{DeletionStage, Part, SECRET_ACCESS_READY},
    names,
    namespace::NamespaceState,
    plan::{
        NamespaceEdit,
        deletion::{self, Circumstances, DeletionDecision},
        reasons,
        status::{State, TenantCondition},
    },
    process, rules,
    tenant::{Tenant, TenantKind},
    violation::some_of,
};

use crate::{
    allowlist::{self, Entitlement},
    boundary,
    context::Context,
    converge,
    lanes::{Goal, Order},
    metrics,
    queue::Next,
    reconcile::Outcome,
    report,
    step::Failure,
};

/// `None` once the finalizer is off, or the tenant is gone.
pub async fn advance(ctx: &Context, tenant: &mut Arc<Tenant>) -> Result<Option<Outcome>, Failure> {
    if !report::is_finalized_by_us(tenant) {
        return Ok(None);
    }
    let read = futures::try_join!(
        process::read_tenant(&ctx.client, &ctx.config, &tenant.key),
        process::read_namespace(&ctx.client, &tenant.target),
        crd_is_deleted(ctx, tenant.key.kind),
    );
    let (live, namespace, crd_is_deleted) =
        read.map_err(|error| Failure::kubernetes("read the tenant", &error))?;
    let Some(live) = live.filter(|live| live.uid == tenant.uid && report::is_finalized_by_us(live))
    else {
        return Ok(None);
    };
    *tenant = Arc::new(live);

    let now = Timestamp::now();
    let profile = ctx.profiles.get("", tenant.profile_name());
    let grace = profile.and_then(|profile| profile.spec.as_ref().ok()?.grace_period());
    let purge_after = deletion::purge_after(tenant, tenant.deleted.unwrap_or(now), grace);
    let owns_anything = deletion::owns_anything(&ctx.config, tenant, namespace.as_ref());
    let circumstances = Circumstances {
        owns_anything,
        crd_is_deleted,
        destroying: ctx.destroying(),
        purge_after,
        now,
    };
    let held = namespace.filter(|namespace| rules::holds(&ctx.config, tenant, namespace));

    let (stage, mut outcome) = match deletion::decide(&ctx.config, tenant, circumstances) {
        DeletionDecision::Release => return report::release(ctx, tenant).await.map(|()| None),
        DeletionDecision::Hold(standing) => (
            DeletionStage::Held,
            Outcome { deletion: Some(standing), ..converge::converge(ctx, tenant).await },
        ),
        DeletionDecision::Wait(until) => {
            let mut outcome = converge::converge(ctx, tenant).await;
            let message = format!(
                "nothing is destroyed before {until}; to keep it all, set spec.deletionPolicy to Retain"
            );
            outcome.deletion = Some(TenantCondition::progressing(reasons::GRACE_PERIOD, message));
            outcome.next = outcome.next.min(Next::After(
                Duration::try_from(until.duration_since(now)).unwrap_or_default(),
            ));
            (DeletionStage::Waiting, outcome)
        }
        decision => {
            let (stage, goal) = match decision {
                DeletionDecision::Retain => (DeletionStage::Retaining, Goal::Retain),
                _ => (DeletionStage::Purging, Goal::Remove),
            };
            let mut teardown = Teardown { ctx, goal, held, outcome: unchanged(tenant) };
            if !teardown.run(tenant, stage, purge_after).await? {
                return report::release(ctx, tenant).await.map(|()| None);
            }
            (stage, teardown.outcome)
        }
    };
    record_stage(tenant, &mut outcome, stage, purge_after);
    Ok(Some(outcome))
}

fn record_stage(
    tenant: &Tenant,
    outcome: &mut Outcome,
    stage: DeletionStage,
    purge_after: Timestamp,
) {
    if tenant.key.is_platform() {
        outcome.status.deletion = Some(stage);
        outcome.status.purge_after =
            (stage != DeletionStage::Retaining).then_some(Time(purge_after));
    }
}

/// Each part as its condition last had it.
fn unchanged(tenant: &Tenant) -> Outcome {
    let conditions = [Part::Namespace]
        .into_iter()
        .chain(Part::PROVIDED)
        .map(Part::condition)
        .chain([SECRET_ACCESS_READY]);
    let parts = conditions.filter_map(|name| Some((name, TenantCondition::stored(tenant, name)?)));
    Outcome { parts: parts.collect(), ..Outcome::new(tenant) }
}

async fn crd_is_deleted(ctx: &Context, kind: TenantKind) -> kube::Result<bool> {
    let crds = Api::<CustomResourceDefinition>::all(ctx.client.clone());
    let crd = crds.get_metadata_opt(&kind.crd_name()).await?;
    Ok(crd.is_none_or(|crd| crd.metadata.deletion_timestamp.is_some()))
}

struct Teardown<'a> {
    ctx: &'a Context,
    goal: Goal,
    held: Option<NamespaceState>,
    outcome: Outcome,
}

impl Teardown<'_> {
    /// Whether anything is left to wait for.
    async fn run(
        &mut self,
        tenant: &mut Arc<Tenant>,
        stage: DeletionStage,
        purge_after: Timestamp,
    ) -> Result<bool, Failure> {
        self.ctx.lanes.values().for_each(|lane| lane.cancel_unless(tenant, self.goal));
        // The stage is stored before anything goes. After a crash, a half-removed tenant must not be
        // taken for one that is still served.
        if tenant.key.is_platform() && tenant.status.deletion != Some(stage) {
            record_stage(tenant, &mut self.outcome, stage, purge_after);
            self.outcome.deletion =
                Some(TenantCondition::progressing(&stage.to_string(), "the teardown has begun"));
            report::write(self.ctx, tenant, &self.outcome).await?;
        }
        let blocker = metrics::step("teardown", self.first_blocker(tenant)).await;
        self.outcome.deletion = blocker.transpose().map(|blocker| self.outcome.settle(blocker));
        Ok(self.outcome.deletion.is_some())
    }

    async fn first_blocker(&mut self, tenant: &Tenant) -> Result<Option<TenantCondition>, Failure> {
        let (ctx, mark) = (self.ctx, tenant.mark(&self.ctx.config));
        if let Some(namespace) = &self.held {
            if self.goal == Goal::Remove
                && let Some(waiting) = end_workloads(ctx, tenant).await?
            {
                allowlist::sync(ctx, namespace, &mark, Entitlement::Frozen).await?;
                return Ok(Some(waiting));
            }
            // Owners keep their access while data is removed, in case the teardown stalls.
            if self.goal == Goal::Retain {
                allowlist::withdraw(ctx, &namespace.name).await?;
            }
        }
        let (goal, parts) = (self.goal, Part::PROVIDED.into_iter().rev());
        let parts = parts.filter(|part| tenant.involves(&ctx.config, *part));
        let mut blockers = parts.filter_map(|part| self.end_part(tenant, part));
        if let Some(first) = blockers.next() {
            // Only destruction keeps an order. One provider's outage leaves no other's access open.
            if goal == Goal::Retain {
                blockers.for_each(drop);
            }
            return Ok(Some(first));
        }
        let Some(namespace) = &self.held else { return Ok(None) };
        allowlist::withdraw(ctx, &namespace.name).await?;
        if self.goal == Goal::Remove && deletion::clears_namespace(&ctx.config, tenant) {
            return delete_namespace(ctx, namespace).await.map(Some);
        }
        let mut edit = NamespaceEdit::default();
        edit.annotations.insert(names::OWNER.into(), Some(mark.as_retained().to_string()));
        boundary::edit_namespace(ctx, namespace, &edit).await.map(|_| None)
    }

    fn end_part(&mut self, tenant: &Tenant, part: Part) -> Option<TenantCondition> {
        let Some(lane) = self.ctx.lanes.get(&part) else {
            let mut blocker = converge::not_configured(part);
            blocker.message.push_str(", or set spec.deletionPolicy to Retain to leave it behind");
            return (self.goal == Goal::Remove && tenant.has_record(part)).then_some(blocker);
        };
        let order = Order::new(self.ctx, tenant, self.goal);
        lane.request(&order, false);
        let (doing, done) = if self.goal == Goal::Remove {
            ("Removing", "Removed")
        } else {
            ("Retaining", "Retained")
        };
        let blocker = match lane.report(&order).map(|report| report.standing) {
            Some(standing) if standing.state == State::Ready => None,
            Some(standing) => Some(standing),
            None => Some(TenantCondition::progressing(
                &format!("{doing}{part}"),
                format!("waiting for the {} provider", part.key()),
            )),
        };
        let standing = blocker
            .clone()
            .unwrap_or_else(|| TenantCondition::progressing(done, "the tenant is being deleted"));
        let conditions =
            self.outcome.parts.iter_mut().filter(|(name, _)| *name == part.condition());
        conditions.for_each(|(_, stored)| *stored = standing.clone());
        blocker
    }
}

/// Deletes a PlatformTenant's workloads, and names those that remain. Other kinds only wait.
async fn end_workloads(ctx: &Context, tenant: &Tenant) -> Result<Option<TenantCondition>, Failure> {
    let (children, clears) =
        (ctx.children_in(&tenant.target), deletion::clears_namespace(&ctx.config, tenant));
    let has_access = |name: &str| children.iter().any(|child| child.operator() == Some(name));
    let operators = ctx.config.workload_operators.iter().filter(|(name, _)| has_access(name));
    let mut remaining = std::collections::BTreeSet::new();
    for kind in operators.flat_map(|(_, operator)| &operator.workloads).collect::<Vec<_>>() {
        let api = process::api(&ctx.client, &kind.api_resource(), &tenant.target);
        let failed = |error| Failure::kubernetes(format_args!("end the {}", kind.resource), &error);
        let workloads = match api.list_metadata(&ListParams::default()).await {
            Err(error)
                if process::answered(&error, 404)
                    && process::is_absent(&ctx.client, &kind.api_resource()).await =>
            {
                continue;
            }
            listed => listed.map_err(failed)?,
        };
        for workload in workloads {
            if clears && workload.metadata.deletion_timestamp.is_none() {
                let only_this = process::only(workload.uid());
                api.delete(&workload.name_any(), &only_this).await.map_err(failed)?;
            }
            remaining.insert(format!("{}/{}", kind.kind, workload.name_any()));
        }
    }
    let remedy = match clears {
        true => "they are deleted, and their operator has yet to finalize them",
        false => "delete them first, since their operator would lose its access",
    };
    let message = format!(
        "waiting for {} in namespace {}; {remedy}",
        some_of(&remaining, ", "),
        tenant.target
    );
    Ok((!remaining.is_empty())
        .then(|| TenantCondition::progressing(reasons::WORKLOADS_REMAIN, message)))
}

async fn delete_namespace(
    ctx: &Context,
    namespace: &NamespaceState,
) -> Result<TenantCondition, Failure> {
    let NamespaceState { name, uid, resource_version, remaining, .. } = namespace;
    if !namespace.terminating {
        // The version too: the mark that was read must be the mark that it has now.
        let as_seen = Preconditions {
            uid: Some(uid.clone()),
            resource_version: Some(resource_version.clone()),
        };
        let api = process::api(&ctx.client, &ctx.namespaces.resource, "");
        let deleted = api.delete(name, &DeleteParams::default().preconditions(as_seen)).await;
        deleted.map_err(|error| {
            Failure::kubernetes(format_args!("delete namespace {name}"), &error)
        })?;
    }
    let message = match remaining.is_empty() {
        true => format!("waiting for Kubernetes to empty namespace {name}"),
        false => format!(
            "namespace {name} is not empty yet: {}; mend whatever finalizes those",
            remaining.join("; ")
        ),
    };
    Ok(TenantCondition::progressing("RemovingNamespace", message))
}
