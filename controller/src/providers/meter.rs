//! Measures one part of each tenant again and again, and keeps the last result.
//!
//! It has a queue and a worker of its own, and only reads. A slow measurement therefore delays
//! nothing but other measurements, and a failed one reaches no condition.

use std::{collections::HashMap, future::Future, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tenure_shared::{
    api::Part,
    config::UsageConfig,
    plan::Failure,
    record,
    tenant::Tenant,
    usage::{self, Measurement},
};

use super::ownership::PartOwner;
use crate::runtime::{
    context::Context,
    metrics,
    queue::{Next, Priority, Queue, jittered},
};

/// How soon a failed measurement is tried again, unless the interval is shorter.
const RETRY: Duration = Duration::from_secs(60);

/// A provider whose part has a size.
pub trait Measurable: Send + Sync + 'static {
    /// The bytes of all that the tenant's record names and `owner` owns. `None` if that cannot be
    /// had cheaply. It may run beside any other call for the tenant, so it writes nothing.
    fn size(
        &self,
        tenant: &Tenant,
        owner: &PartOwner,
    ) -> impl Future<Output = Result<Option<i64>, Failure>> + Send;
}

pub struct Meter {
    part: Part,
    interval: Duration,
    /// Keyed, like `results`, by the PlatformTenant's name.
    queue: Queue<String>,
    /// Each with the UID of the tenant that was measured.
    results: Mutex<HashMap<String, (String, Measurement)>>,
}

impl Meter {
    pub fn new(part: Part, config: &UsageConfig) -> Self {
        let interval = Duration::from_secs(config.interval_seconds.max(1));
        Self { part, interval, queue: Queue::new(RETRY), results: Mutex::default() }
    }

    /// Begins to measure the tenant, unless it has begun already.
    pub fn include(&self, name: &str) {
        if !self.results.lock().contains_key(name) {
            self.queue.push(name.into(), Priority::Low);
        }
    }

    /// Measures the tenant now, because what it has may have changed.
    pub fn wake(&self, name: &str) {
        self.queue.push(name.into(), Priority::Low);
    }

    pub fn result(&self, tenant: &Tenant) -> Option<Measurement> {
        let results = self.results.lock();
        results.get(&tenant.key.name).filter(|(uid, _)| *uid == tenant.uid).map(|(_, it)| *it)
    }

    pub async fn work(&self, ctx: &Context, provider: &impl Measurable) -> anyhow::Result<()> {
        loop {
            let name = self.queue.take().await;
            ctx.election.leading().await;
            let next = match ctx.platform_tenant(&name).filter(|it| self.applies_to(it)) {
                Some(tenant) => self.measure(ctx, provider, &tenant).await,
                None => {
                    self.results.lock().remove(&name);
                    Next::OnChange
                }
            };
            self.queue.done(name, next);
        }
    }

    fn applies_to(&self, tenant: &Tenant) -> bool {
        !tenant.has_teardown_begun() && usage::holds_data(tenant, self.part)
    }

    async fn measure(&self, ctx: &Context, provider: &impl Measurable, tenant: &Tenant) -> Next {
        let (part, before) = (self.part, self.result(tenant));
        let (mark, adopts) = (tenant.mark(&ctx.config), tenant.adopts(part));
        let owner = PartOwner { mark, part, adopts, accepts_loss: false };
        let step = format!("{}_usage", part.key());
        let size = match record::is_sound(tenant, part) {
            true => metrics::step(&step, provider.size(tenant, &owner)).await,
            false => Ok(None),
        };
        let (result, pause) = match size {
            Ok(Some(bytes)) => (Measurement::Known { bytes, at: Timestamp::now() }, self.interval),
            Ok(None) => (Measurement::Unknown, self.interval),
            Err(failure) => {
                if before != Some(Measurement::Failed) {
                    tracing::warn!(tenant = %tenant.key, step, error = %failure, "cannot measure");
                }
                (Measurement::Failed, self.interval.min(RETRY))
            }
        };
        self.results.lock().insert(tenant.key.name.clone(), (tenant.uid.clone(), result));
        // The other part's new size may have waited for this one's first.
        let latest = ctx.platform_tenant(&tenant.key.name);
        let stored = latest.and_then(|latest| usage::stored_bytes(&latest, part));
        if before.is_none() || result.outdates(stored) {
            ctx.enqueue(&tenant.key, Priority::Low);
        }
        Next::After(jittered(pause))
    }
}
