//! The reconcile loop. It does what the plan says, and plans again, until the plan asks for nothing.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tenure_shared::{
    plan::{
        Area, Failure, Goal, Mode, NamespacePlan, Observed, ObservedNamespace, Task, TenantEdit,
        TenantPlan, plan, plan_orphan,
    },
    reason::Reason,
    tenant::{Tenant, TenantKey},
};

use super::{bindings, census::Census, edit, observe, records, requests, stale, status};
use crate::{
    namespace::{self, locks::NamespaceLocks},
    providers::ProviderQueues,
    runtime::{
        context::{Context, WorkKey},
        metrics,
        queue::{Next, Priority},
    },
};

/// A lost race, a lagging cache or a new quota passes within a few retries, and is worth no status or warning.
const QUIET_RETRIES: u32 = 4;
/// Likewise for a relist of workloads, which every tenant meets at once after an outage.
const QUIET_RELIST_RETRIES: u32 = 6;
/// A timer does not follow the wall clock, and a `suspendAt` may be years away.
const MAX_SLEEP: Duration = Duration::from_secs(3600);

/// The time that a reconcile has spent in each area.
type Timings = BTreeMap<Area, Duration>;

pub struct Reconciler {
    pub ctx: Arc<Context>,
    pub providers: ProviderQueues,
    /// The operators whose Secrets wait at the gate, for the gauge.
    pub shut_gates: Mutex<HashMap<TenantKey, Vec<String>>>,
    locks: NamespaceLocks,
    census: Census,
}

impl Reconciler {
    pub fn new(ctx: Arc<Context>, providers: ProviderQueues) -> Self {
        let (shut_gates, locks, census) = Default::default();
        Self { ctx, providers, shut_gates, locks, census }
    }

    pub async fn work(self: Arc<Self>) -> anyhow::Result<()> {
        let ctx = &self.ctx;
        loop {
            ctx.election.leading().await;
            let work = ctx.queue.take().await;
            ctx.election.leading().await;
            let next = match &work {
                WorkKey::Tenant(key) => self.reconcile(key).await.unwrap_or_else(|failure| {
                    if ctx.queue.failures(&work) >= QUIET_RETRIES {
                        tracing::warn!(tenant = %key, error = %failure, "cannot reconcile");
                    }
                    Next::Backoff
                }),
                WorkKey::Orphan(name) => self.reconcile_orphan(name).await,
                WorkKey::StrayRequests(name) if ctx.has_stray_requests(name) => {
                    requests::turn_away(ctx, name).await
                }
                WorkKey::StrayRequests(_) => Next::OnChange,
            };
            ctx.queue.done(work, next);
        }
    }

    async fn reconcile(&self, key: &TenantKey) -> Result<Next, Failure> {
        let Self { ctx, providers, .. } = self;
        let cached = ctx.tenants[&key.kind].get(&key.namespace, &key.name);
        let Some(cached) = cached.filter(|it| it.deleted.is_none() || it.is_finalized_by_us())
        else {
            self.dispatch(key, None);
            return Ok(Next::OnChange);
        };
        let _lock = self.locks.lock(observe::namespaces(ctx, &cached)).await;
        if let Some(resource) = stale::unknown_resource(ctx, key.kind) {
            let observed = observe::from_caches(ctx, providers, &cached);
            let planned = stale::revoke(ctx, &cached, observed).await;
            // A routine relist is over too soon to be worth a change of the providers' plans.
            let is_lasting = ctx.queue.failures(&key.into()) >= QUIET_RETRIES;
            if is_lasting && cached.deleted.is_none() && ctx.tenants[&key.kind].is_synced() {
                self.dispatch(key, Some(&planned));
            }
            let why = format!("cannot watch {resource}, so access is only taken away");
            return Err(Failure::transient(Reason::KubernetesError, why));
        }
        let (mut tenant, mut observed) = match cached.deleted {
            None => (cached.clone(), observe::from_caches(ctx, providers, &cached)),
            Some(_) => match observe::for_deletion(ctx, providers, &cached).await {
                Ok(Some(live)) => live,
                Ok(None) => return Ok(Next::OnChange),
                Err(error) => return Err(Failure::kubernetes("read the tenant", &error)),
            },
        };

        let planned = self.settle(&mut tenant, &mut observed).await?;
        let mut failures = planned.namespaces.values().flat_map(|it| it.failures.values());
        // A team's own status can wait for no quota: its requests and its grants depend on it.
        let awaits_quota = planned.namespaces.len() == 1
            && planned.status.conditions.iter().any(|it| it.reason == Reason::WaitingForQuota);
        let retries = ctx.queue.failures(&key.into());
        if (awaits_quota && retries < QUIET_RETRIES)
            || failures.any(|it| {
                (it.reason == Reason::KubernetesError && retries < QUIET_RETRIES)
                    || (it.reason == Reason::WorkloadsUnknown && retries < QUIET_RELIST_RETRIES)
            })
        {
            return Ok(Next::Backoff);
        }
        // The statuses come last, so that whoever waits for Ready finds the summary there.
        let summarised = status::write_summaries(ctx, &tenant, &observed, &planned).await;
        let written = metrics::step("status", status::write(ctx, &tenant, &planned.status)).await;
        for write in &planned.requests.statuses {
            requests::write(ctx, &mut observed.requests, write).await;
        }
        written.and(summarised)?;
        let left = |until: Timestamp| until.duration_since(Timestamp::now()).try_into();
        Ok(match planned.wake_at {
            _ if planned.retry || observed.requests.failure().is_some() => Next::Backoff,
            Some(until) => Next::After(left(until).unwrap_or(Duration::ZERO).min(MAX_SLEEP)),
            None => Next::OnChange,
        })
    }

    /// Gives the first plan that asks for nothing more.
    async fn settle(
        &self,
        tenant: &mut Arc<Tenant>,
        observed: &mut Observed,
    ) -> Result<TenantPlan, Failure> {
        let (ctx, mut edits, mut created) = (&self.ctx, Vec::new(), None);
        loop {
            let (started, mut timings) = (Timestamp::now(), Timings::new());
            let mut planned = plan(&ctx.config, tenant, observed, started);
            if planned.begins_purge(tenant) {
                let counted = self.census.update(ctx, tenant, &mut observed.deletion).await;
                counted.map_err(|error| Failure::kubernetes("count the deletions", &error))?;
                planned = plan(&ctx.config, tenant, observed, started);
            }
            while planned.has_steps() {
                for (name, namespace) in &mut observed.namespaces {
                    if let Some(steps) = planned.namespaces.get(name) {
                        self.carry_out(Some(tenant), name, namespace, steps, &mut timings).await;
                        created = created.or_else(|| observe::created_version(steps, namespace));
                    }
                }
                for write in &planned.records {
                    records::write(ctx, tenant, &mut observed.retention, write).await;
                }
                for write in &planned.requests.writes {
                    requests::write(ctx, &mut observed.requests, write).await;
                }
                planned = plan(&ctx.config, tenant, observed, started);
            }
            count(&planned, &timings);
            self.dispatch(&tenant.key, Some(&planned));
            // An edit that comes up again was undone by somebody else's webhook.
            match planned.edit.take() {
                Some(next) if !edits.contains(&next) => {
                    *tenant = edit::apply(ctx, tenant, &next, &planned).await?;
                    observed.budget.has_noted_grants |= matches!(next, TenantEdit::NoteGrants(_));
                    edits.push(next);
                }
                _ if planned.needs_live_reads => {
                    let read = observe::team_live(ctx, tenant, observed, created.as_deref()).await;
                    read.map_err(|error| {
                        Failure::kubernetes("read the tenant's namespaces", &error)
                    })?;
                }
                undone => {
                    return Ok(TenantPlan { retry: planned.retry || undone.is_some(), ..planned });
                }
            }
        }
    }

    async fn carry_out(
        &self,
        tenant: Option<&Tenant>,
        name: &str,
        observed: &mut ObservedNamespace,
        planned: &NamespacePlan,
        timings: &mut Timings,
    ) {
        let mut people_lost_access = false;
        for step in &planned.steps {
            let started = Instant::now();
            let result =
                namespace::carry_out(&self.ctx, tenant, name, observed, &step.action).await;
            people_lost_access |= result.is_ok()
                && matches!(step.task, Task::Revoke(..))
                && step.task.area() == Area::Boundary;
            observed.attempts.insert(step.task.clone(), result);
            *timings.entry(step.task.area()).or_default() += started.elapsed();
        }
        if let Some(tenant) = tenant.filter(|it| people_lost_access && it.key.is_platform()) {
            bindings::name_foreign(&self.ctx, tenant, name).await;
        }
    }

    /// Hands each provider its plan, and does not wait. With no plan, the tenant is forgotten.
    fn dispatch(&self, key: &TenantKey, planned: Option<&TenantPlan>) {
        for (part, queue) in self.providers.iter().filter(|_| key.is_platform()) {
            let asked = planned.and_then(|planned| planned.providers.get(part));
            // After a restart the whole fleet is checked again, and a new tenant should not wait for that.
            let is_routine = asked.is_some_and(|asked| asked.goal == Goal::Ensure)
                && planned
                    .and_then(|it| it.status.condition(part.condition()))
                    .is_some_and(|it| it.status == "True");
            queue.request(
                &key.name,
                asked,
                if is_routine { Priority::Low } else { Priority::High },
            );
        }
        if !planned.is_some_and(|planned| planned.follows_use) {
            self.ctx.following_use.lock().remove(key);
        } else if self.ctx.following_use.lock().insert(key.clone()) {
            // Use may have fallen since it was observed.
            self.ctx.enqueue(key, Priority::Low);
        }
        let namespaces = planned.iter().flat_map(|planned| planned.namespaces.values());
        let shut: Vec<_> = namespaces.flat_map(|it| it.shut_gates.iter().cloned()).collect();
        match shut.is_empty() {
            true => self.shut_gates.lock().remove(key),
            false => self.shut_gates.lock().insert(key.clone(), shut),
        };
    }

    async fn reconcile_orphan(&self, name: &str) -> Next {
        let _lock = self.locks.lock([name.into()].into()).await;
        if !self.ctx.is_orphan(name) {
            return Next::OnChange;
        }
        let mut observed = namespace::observe(&self.ctx, name);
        loop {
            let planned = plan_orphan(&self.ctx.config, &observed);
            if planned.steps.is_empty() {
                let Some(failure) = planned.failures.values().next() else { return Next::OnChange };
                tracing::warn!(namespace = name, error = %failure, "cannot narrow an orphaned namespace's access");
                return Next::Backoff;
            }
            self.carry_out(None, name, &mut observed, &planned, &mut Timings::new()).await;
        }
    }
}

fn count(planned: &TenantPlan, timings: &Timings) {
    let areas: &[Area] = match planned.mode {
        Mode::Purge | Mode::Retain => &[Area::Teardown],
        _ => &[Area::Boundary, Area::Allowlist, Area::Objects, Area::Suspension],
    };
    for namespace in planned.namespaces.values() {
        let failed = namespace.failures.keys().filter(|area| !areas.contains(area));
        for area in areas.iter().chain(failed) {
            let took = timings.get(area).copied().unwrap_or_default();
            metrics::count_step(area.as_str(), took, namespace.failures.get(area));
        }
    }
    // A request's namespace is torn down while its tenant is served.
    let has_failed = |area| planned.namespaces.values().any(|it| it.failures.contains_key(area));
    for (area, took) in timings.iter().filter(|(it, _)| !areas.contains(it) && !has_failed(it)) {
        metrics::count_step(area.as_str(), *took, None);
    }
}

#[cfg(test)]
mod tests {
    use kube::api::DynamicObject;
    use tenure_shared::{config::Config, tenant::TenantKind};

    use super::*;

    #[test]
    fn a_step_that_fails_in_one_namespace_of_three_has_one_error_in_three_runs() {
        let (config, kind) = (Config::default(), TenantKind::PlatformTenant);
        let tenant = Tenant::read(&config, kind, &DynamicObject::new("acme", &kind.api_resource()));
        let mut planned = plan(&config, &tenant, &Observed::default(), Timestamp::UNIX_EPOCH);
        let (areas, reason) = ([Area::Objects, Area::Suspension], Reason::KubernetesError);
        let failures = areas.map(|area| (area, Failure::transient(reason, "refused")));
        let failing = NamespacePlan { failures: failures.into(), ..NamespacePlan::default() };
        planned.namespaces.insert("failing".into(), failing);
        for name in ["dev", "prod"] {
            planned.namespaces.insert(name.into(), NamespacePlan::default());
        }

        count(&planned, &[(Area::Teardown, Duration::from_millis(1))].into());

        for step in areas.map(Area::as_str) {
            let runs = metrics::RECONCILES.with_label_values(&[step]).get();
            let errors = metrics::ERRORS.with_label_values(&[step, reason.as_str()]).get();
            assert_eq!((errors, runs), (1, 3), "{step}");
        }
        let teardowns = metrics::RECONCILES.with_label_values(&[Area::Teardown.as_str()]).get();
        assert_eq!(teardowns, 1, "a step outside the tenant's mode counts when it succeeds too");
    }
}
