//! A lane runs one provider's [`Step`] for the whole fleet, with its own queue and workers.
//!
//! The namespace's pass leaves an order and reads the report, so it never waits for a provider.

pub mod wiring;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tenure_shared::{
    api::{Part, Services},
    config::ProviderLimits,
    plan::{deletion, reasons, status::TenantCondition},
    process,
    tenant::Tenant,
};

use crate::{
    context::Context,
    converge, metrics,
    queue::{Next, Queue, Urgency, jittered},
    step::{Failure, Job, Progress, Step},
};

const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// As in the namespace's pass: a lost race at the API server is not worth a status write.
const QUIET_RETRIES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Ensure,
    Remove,
    Retain,
}

/// What is asked of a lane. A report counts only for the very order that it answers.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    name: String,
    uid: String,
    goal: Goal,
    generation: i64,
    /// A namespace that was made anew needs its Secrets again.
    namespace_uid: Option<String>,
    accepted_losses: Vec<Part>,
}

impl Order {
    pub fn new(ctx: &Context, tenant: &Tenant, goal: Goal) -> Self {
        let namespace = ctx.held_namespace(tenant).filter(|_| goal == Goal::Ensure);
        Self {
            name: tenant.key.name.clone(),
            uid: tenant.uid.clone(),
            goal,
            generation: tenant.generation,
            namespace_uid: namespace.map(|namespace| namespace.uid.clone()),
            accepted_losses: tenant.accepted_losses(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// Ready means done, for a removal too.
    pub standing: TenantCondition,
    /// Only when the part has been ensured.
    pub services: Option<Box<Services>>,
}

pub struct Lane {
    part: Part,
    pace: ProviderLimits,
    /// Keyed, like `orders`, by the PlatformTenant's name.
    queue: Queue,
    orders: Mutex<HashMap<String, (Order, Option<Report>)>>,
}

impl Lane {
    pub fn new(part: Part, pace: ProviderLimits) -> Self {
        let max_backoff = MAX_BACKOFF.min(Duration::from_secs(pace.resync_seconds.max(1)));
        Self { part, pace, queue: Queue::new(max_backoff), orders: Mutex::default() }
    }

    /// Does nothing if the same order stands already. A routine check yields to new tenants.
    pub fn request(&self, order: &Order, is_routine: bool) {
        let mut orders = self.orders.lock();
        if orders.get(&order.name).is_none_or(|(standing, _)| standing != order) {
            orders.insert(order.name.clone(), (order.clone(), None));
            self.queue.push(&order.name, if is_routine { Urgency::Bulk } else { Urgency::News });
        }
    }

    pub fn report(&self, order: &Order) -> Option<Report> {
        self.orders.lock().get(&order.name).filter(|(answered, _)| answered == order)?.1.clone()
    }

    /// Runs the tenant's standing order again, because something that it made has changed.
    pub fn wake(&self, name: &str) {
        if self.orders.lock().contains_key(name) {
            self.queue.push(name, Urgency::News);
        }
    }

    pub fn forget(&self, tenant: &Tenant) {
        self.cancel(tenant, |_| true);
    }

    pub fn cancel_unless(&self, tenant: &Tenant, goal: Goal) {
        self.cancel(tenant, |order| order.goal != goal);
    }

    fn cancel(&self, tenant: &Tenant, applies: impl Fn(&Order) -> bool) {
        let mut orders = self.orders.lock();
        if orders
            .get(&tenant.key.name)
            .is_some_and(|(order, _)| order.uid == tenant.uid && applies(order))
        {
            orders.remove(&tenant.key.name);
        }
    }

    pub fn depth(&self) -> usize {
        self.queue.depth()
    }

    async fn work(&self, ctx: &Arc<Context>, step: &impl Step) -> anyhow::Result<()> {
        loop {
            let name = self.queue.take().await;
            ctx.election.leading().await;
            let order = self.orders.lock().get(&name).map(|(order, _)| order.clone());
            let next = match order {
                Some(order) => self.carry_out(ctx, step, &order).await,
                None => Next::OnChange,
            };
            self.queue.done(name, next);
        }
    }

    async fn carry_out(&self, ctx: &Arc<Context>, step: &impl Step, order: &Order) -> Next {
        let job = match self.job(ctx, order).await {
            Ok(Some(job)) => job,
            // The namespace's pass replaces or cancels an outdated order.
            Ok(None) | Err(_) => return Next::Backoff,
        };
        let (standing, services, next) = match metrics::step(
            self.part.key(),
            self.run(step, &job, order.goal),
        )
        .await
        {
            Ok(result) => result,
            Err(failure) => {
                let failures = self.queue.failures(&order.name);
                if failures.is_power_of_two() {
                    tracing::warn!(tenant = %job.tenant.key, step = self.part.key(), error = %failure, "step failed");
                }
                if failure.reason == reasons::KUBERNETES_ERROR && failures < QUIET_RETRIES {
                    return Next::Backoff;
                }
                (failure.standing(), None, Next::Backoff)
            }
        };
        let report = Some(Report { standing, services: services.map(Box::new) });
        if let Some((_, last)) =
            self.orders.lock().get_mut(&order.name).filter(|(standing, _)| standing == order)
            && *last != report
        {
            *last = report;
            ctx.queue.push(&job.tenant.target, Urgency::News);
        }
        next
    }

    async fn run(
        &self,
        step: &impl Step,
        job: &Job,
        goal: Goal,
    ) -> Result<(TenantCondition, Option<Services>, Next), Failure> {
        let progress = match goal {
            Goal::Ensure => step.ensure(job).await?.map(Some),
            Goal::Remove => step.remove(job).await?.map(|()| None),
            Goal::Retain => step.retain(job).await?.map(|()| None),
        };
        Ok(match progress {
            Progress::Waiting { reason, message, retry } => {
                (TenantCondition::progressing(reason, message), None, Next::After(retry))
            }
            Progress::Done(None) => (TenantCondition::ready("Done", ""), None, Next::OnChange),
            Progress::Done(Some(provided)) => {
                let resync = jittered(Duration::from_secs(self.pace.resync_seconds.max(1)));
                let standing = match self.part == Part::Identity || job.spec.asks_for(self.part) {
                    true => TenantCondition::ready(
                        "Provisioned",
                        format!("the {} is ready", self.part.key()),
                    ),
                    false => converge::not_requested(),
                };
                (
                    standing,
                    Some(provided.services),
                    Next::After(resync.min(provided.renew_in.unwrap_or(resync))),
                )
            }
        })
    }

    /// `None` if the tenant has moved on since the order.
    async fn job(&self, ctx: &Arc<Context>, order: &Order) -> kube::Result<Option<Job>> {
        let Some(mut tenant) = ctx.platform_tenant(&order.name) else { return Ok(None) };
        if order.goal != Goal::Ensure {
            // The order may have waited, and `Retain` must stop a removal at any time.
            match process::read_tenant(&ctx.client, &ctx.config, &tenant.key).await? {
                Some(live)
                    if live.deleted.is_some()
                        && (order.goal == Goal::Retain || deletion::destroys(&live)) =>
                {
                    tenant = Arc::new(live);
                }
                _ => return Ok(None),
            }
        }
        let holds_namespace =
            ctx.held_namespace(&tenant).is_some_and(|namespace| !namespace.terminating);
        if Order::new(ctx, &tenant, order.goal) != *order
            || (order.goal == Goal::Ensure && !holds_namespace)
        {
            return Ok(None);
        }
        let (kind, cache) = (tenant.key.kind, ctx.clone());
        Ok(Some(Job {
            part: self.part,
            client: ctx.client.clone(),
            config: ctx.config.clone(),
            // Only a retention runs on a spec that cannot be read, and it goes by the record.
            spec: tenant.spec.clone().unwrap_or_default(),
            mark: tenant.mark(&ctx.config),
            holds_namespace,
            remember: Box::new(move |object| {
                // The write may have brought another's edit along, whose own event is now an echo.
                let tenant = cache.remember_tenant(kind, object);
                cache.queue.push(&tenant.target, Urgency::News);
            }),
            tenant,
        }))
    }
}
