//! One provider's work for the whole fleet: the latest plan for each tenant, and its result.
//!
//! A reconcile leaves a plan here and does not wait. A new result triggers the next reconcile.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tenure_shared::{
    api::{Kept, Part, Services},
    config::ProviderLimits,
    plan::{Failure, Goal, ProviderPlan, ProviderResult, status::TenantCondition},
    reason::Reason,
    tenant::Tenant,
    usage::Measurement,
};

use super::{
    job::Job,
    meter::Meter,
    provider::{Ensured, Progress, Provider},
};
use crate::runtime::{
    context::Context,
    metrics,
    queue::{Next, Priority, Queue, jittered},
    removal::Removal,
};

const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// As in a reconcile: a lost race at the API server is not worth a status write.
const QUIET_RETRIES: u32 = 3;

/// The `outcome` and `kept` of a [`ProviderResult`].
type Answer = (Result<Arc<Services>, TenantCondition>, Vec<Kept>);

struct Request {
    plan: Arc<ProviderPlan>,
    answer: Option<Answer>,
}

pub struct ProviderQueue {
    part: Part,
    resync: Duration,
    /// Keyed, like `requests`, by the PlatformTenant's name.
    queue: Queue<String>,
    requests: Mutex<HashMap<String, Request>>,
    /// `None` while usage is off, and for a part that has no size.
    meter: Option<Arc<Meter>>,
}

impl ProviderQueue {
    pub fn new(part: Part, limits: ProviderLimits, meter: Option<Arc<Meter>>) -> Self {
        let resync = Duration::from_secs(limits.resync_seconds.max(1));
        Self {
            part,
            resync,
            queue: Queue::new(MAX_BACKOFF.min(resync)),
            requests: Mutex::default(),
            meter,
        }
    }

    /// Does nothing if this is the tenant's plan already. `None` drops the tenant's work.
    pub fn request(&self, name: &str, plan: Option<&ProviderPlan>, priority: Priority) {
        // A tenant that has no plan, such as one whose namespace is blocked, may still hold data.
        self.meter.iter().for_each(|meter| meter.include(name));
        let mut requests = self.requests.lock();
        match plan {
            None => drop(requests.remove(name)),
            Some(plan) if requests.get(name).is_some_and(|request| *request.plan == *plan) => {}
            Some(plan) => {
                requests.insert(name.into(), Request { plan: plan.clone().into(), answer: None });
                self.queue.push(name.into(), priority);
            }
        }
    }

    pub fn result(&self, name: &str) -> Option<ProviderResult> {
        let requests = self.requests.lock();
        let Request { plan, answer } = requests.get(name)?;
        let (outcome, kept) = answer.clone()?;
        Some(ProviderResult { plan: plan.clone(), outcome, kept })
    }

    pub fn measurement(&self, tenant: &Tenant) -> Option<Measurement> {
        self.meter.as_ref()?.result(tenant)
    }

    /// Runs the tenant's plan again, because something that it made has changed.
    pub fn wake(&self, name: &str) {
        if self.requests.lock().contains_key(name) {
            self.queue.push(name.into(), Priority::High);
        }
    }

    pub fn depth(&self) -> usize {
        self.queue.depth()
    }

    pub async fn work(&self, ctx: &Arc<Context>, provider: &impl Provider) -> anyhow::Result<()> {
        loop {
            let name = self.queue.take().await;
            ctx.election.leading().await;
            let plan = self.requests.lock().get(&name).map(|request| request.plan.clone());
            let next = match plan {
                Some(plan) => match Job::begin(ctx, self.part, &name, plan).await {
                    Ok(Some(job)) => self.carry_out(ctx, provider, &job).await,
                    // The next reconcile replaces or drops an outdated plan.
                    Ok(None) | Err(_) => Next::Backoff,
                },
                None => Next::OnChange,
            };
            self.queue.done(name, next);
        }
    }

    async fn carry_out(&self, ctx: &Context, provider: &impl Provider, job: &Job) -> Next {
        let (key, step) = (&job.tenant.key, self.part.key());
        let (answer, next) = match metrics::step(step, self.run(ctx, provider, job)).await {
            Ok(answered) => answered,
            Err(failure) => {
                let failures = self.queue.failures(&key.name);
                if failures.is_power_of_two() {
                    tracing::warn!(tenant = %key, step, error = %failure, "step failed");
                }
                if failure.reason == Reason::KubernetesError && failures < QUIET_RETRIES {
                    return Next::Backoff;
                }
                ((Err(failure.condition()), Vec::new()), Next::Backoff)
            }
        };
        if let Some(request) = self.requests.lock().get_mut(&key.name)
            && request.plan == job.plan
            && request.answer.as_ref() != Some(&answer)
        {
            self.meter.iter().filter(|_| answer.0.is_ok()).for_each(|it| it.wake(&key.name));
            request.answer = Some(answer);
            ctx.enqueue(key, Priority::High);
        }
        next
    }

    async fn run(
        &self,
        ctx: &Context,
        provider: &impl Provider,
        job: &Job,
    ) -> Result<(Answer, Next), Failure> {
        let ended = |kept| ((Ok(Arc::default()), kept), Next::OnChange);
        let progress = match job.plan.goal {
            Goal::Ensure => provider.ensure(job).await?.map(|Ensured { services, renew_in }| {
                let resync = jittered(self.resync);
                let next = Next::After(resync.min(renew_in.unwrap_or(resync)));
                ((Ok(services.into()), Vec::new()), next)
            }),
            Goal::Purge => {
                let removal = Removal::of(ctx, &job.tenant);
                provider.purge(job, &removal).await?.map(|()| ended(Vec::new()))
            }
            Goal::Retain => provider.retain(job).await?.map(ended),
        };
        Ok(match progress {
            Progress::Done(answered) => answered,
            Progress::Waiting { reason, message, retry } => {
                ((Err(reason.progressing(message)), Vec::new()), Next::After(retry))
            }
        })
    }
}
