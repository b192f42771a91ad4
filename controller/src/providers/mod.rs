//! Keycloak, S3 and CloudNativePG: the half of each provider that makes calls, and its workers.

mod database;
mod identity;
mod job;
mod meter;
mod mounted;
mod ownership;
mod provider;
mod queue;
mod record;
mod secret;
mod storage;
mod survey;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use tenure_shared::{api::Part, plan::credentials::secret_name, process::Process};
use tokio::sync::Notify;

use self::{
    database::Database,
    identity::Identity,
    meter::{Measurable, Meter},
    provider::Provider,
    queue::ProviderQueue,
    storage::Storage,
};
use crate::runtime::{context::Context, queue::Priority};

/// One for each provider that is configured.
pub type ProviderQueues = BTreeMap<Part, Arc<ProviderQueue>>;

/// `secrets` holds a folder for each provider, with its mounted Secret.
pub fn start(process: &mut Process, ctx: &Arc<Context>, secrets: &Path) -> ProviderQueues {
    let config = &ctx.config;
    let mut surveys = Vec::new();
    let start = |part: Part| {
        let secret = secrets.join(part.key());
        let queue = match part {
            Part::Namespace => None,
            Part::Identity => spawn(
                process,
                ctx,
                part,
                Identity::new(config.identity.clone()?, secret).into(),
                None,
            ),
            Part::Storage => {
                let storage = Arc::new(Storage::new(config.storage.clone()?, secret));
                process.spawn("the isolation check", storage.clone().keep_checking(ctx.clone()));
                let meter = spawn_meter(process, ctx, part, storage.clone());
                spawn(process, ctx, part, storage, meter)
            }
            Part::Database => {
                let database = Arc::new(Database::new(config.database.clone()?, secret));
                let meter = spawn_meter(process, ctx, part, database.clone());
                spawn(process, ctx, part, database, meter)
            }
        };
        let (queue, survey) = queue?;
        surveys.push(survey);
        Some((part, queue))
    };
    let queues = Part::PROVIDED.into_iter().filter_map(start).collect();
    process.spawn("the survey", survey::relay(ctx.clone(), surveys));
    queues
}

fn spawn(
    process: &mut Process,
    ctx: &Arc<Context>,
    part: Part,
    provider: Arc<impl Provider>,
    meter: Option<Arc<Meter>>,
) -> Option<(Arc<ProviderQueue>, Arc<Notify>)> {
    let limits = ctx.config.provider_limits(part)?;
    let queue = Arc::new(ProviderQueue::new(part, limits, meter));
    for _ in 0..limits.concurrency.max(1) {
        let (ctx, queue, provider) = (ctx.clone(), queue.clone(), provider.clone());
        process.spawn(format!("a worker for {}", part.key()), async move {
            queue.work(&ctx, &*provider).await
        });
    }
    let woken = queue.clone();
    provider.watch(process, move |name| woken.wake(name));
    repair_credentials(process, ctx, part, queue.clone());
    let wanted = Arc::new(Notify::new());
    let survey = survey::keep(ctx.clone(), part, provider, wanted.clone());
    process.spawn(format!("the survey of {}", part.key()), survey);
    Some((queue, wanted))
}

/// One worker, so that measuring adds at most one call at a time to a provider's load.
fn spawn_meter(
    process: &mut Process,
    ctx: &Arc<Context>,
    part: Part,
    provider: Arc<impl Measurable>,
) -> Option<Arc<Meter>> {
    let meter = Arc::new(Meter::new(part, ctx.config.usage.as_ref()?));
    let (ctx, worker) = (ctx.clone(), meter.clone());
    process.spawn(format!("the meter of {}", part.key()), async move {
        worker.work(&ctx, &*provider).await
    });
    Some(meter)
}

/// Wakes the provider when somebody changes or deletes the Secret that it wrote, and a team for its copies.
fn repair_credentials(
    process: &mut Process,
    ctx: &Arc<Context>,
    part: Part,
    queue: Arc<ProviderQueue>,
) {
    let Some(secrets) = secret_name(part).and_then(|name| ctx.secrets.get(name)) else { return };
    let ctx = ctx.clone();
    process.follow(secrets, move |old, new| {
        let Some(secret) = new.or(old) else { return };
        let holder = ctx.holder(&secret.namespace);
        let is_copy = holder.as_ref().is_some_and(|tenant| tenant.target != secret.namespace);
        if let Some(mark) = old.and_then(|old| old.mark.as_ref()).filter(|_| !is_copy) {
            queue.wake(&mark.tenant.name);
        }
        if let Some(team) = holder.filter(|tenant| !ctx.marked_namespaces(tenant).is_empty()) {
            ctx.enqueue(&team.key, Priority::High);
        }
    });
}
