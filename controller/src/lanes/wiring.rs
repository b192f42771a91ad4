//! Starts a lane for each provider that is configured.

use std::{path::Path, sync::Arc};

use k8s_openapi::api::core::v1::Secret;
use kube::{ResourceExt, api::ApiResource};
use tenure_shared::{
    api::Part,
    mark::Mark,
    names,
    process::{Cache, Cacheable, Process},
};

use crate::{
    context::Context,
    database::{self, Database},
    identity::Identity,
    step::Step,
    storage::Storage,
};

pub fn start(process: &mut Process, ctx: &Arc<Context>, secrets: &Path) {
    let folder = |part: Part| secrets.join(part.key());
    if let Some(config) = ctx.config.identity.clone() {
        staff(process, ctx, Part::Identity, Identity::new(config, folder(Part::Identity)));
    }
    if let Some(config) = ctx.config.storage.clone() {
        staff(process, ctx, Part::Storage, Storage::new(config, folder(Part::Storage)));
        repair_credentials(process, ctx, Part::Storage, names::STORAGE_SECRET);
    }
    if let Some(config) = ctx.config.database.clone() {
        for outcomes in database::outcomes(&config) {
            let ctx = ctx.clone();
            process.follow(&Arc::new(outcomes), move |old, new| {
                if let Some(mark) = old.filter(|_| old != new).and_then(|old| old.mark.as_ref()) {
                    ctx.lanes[&Part::Database].wake(&mark.tenant.name);
                }
            });
        }
        staff(process, ctx, Part::Database, Database::new(config, folder(Part::Database)));
        repair_credentials(process, ctx, Part::Database, names::DATABASE_SECRET);
    }
}

fn staff(process: &mut Process, ctx: &Arc<Context>, part: Part, step: impl Step) {
    let step = Arc::new(step);
    for _ in 0..ctx.lanes[&part].pace.concurrency.max(1) {
        let (ctx, step) = (ctx.clone(), step.clone());
        process.spawn(format!("the {} lane", part.key()), async move {
            ctx.lanes[&part].work(&ctx, &*step).await
        });
    }
}

/// Of a tenant's credentials, only whose they are is kept.
struct Credentials(Option<Mark>);

impl Cacheable for Credentials {}

/// Wakes the step when somebody changes or deletes the Secret that it wrote.
fn repair_credentials(process: &mut Process, ctx: &Arc<Context>, part: Part, name: &str) {
    let secrets = Cache::new(ApiResource::erase::<Secret>(&()), |secret| {
        Credentials(secret.annotations().get(names::OWNER).and_then(|mark| Mark::parse(mark)))
    });
    let ctx = ctx.clone();
    process.follow(&Arc::new(secrets.with_name(name)), move |old, _| {
        if let Some(Credentials(Some(mark))) = old {
            ctx.lanes[&part].wake(&mark.tenant.name);
        }
    });
}
