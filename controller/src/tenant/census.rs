//! The deletions that are under way, read live before a purge begins. In a mass deletion the cache
//! lags just when the count matters.

use std::sync::Arc;

use jiff::Timestamp;
use kube::{ResourceExt, api::ListParams};
use tenure_shared::{
    names,
    plan::{ObservedDeletion, deletion},
    process,
    tenant::{Tenant, TenantKind},
};
use tokio::{sync::Mutex, time::Instant};

use crate::runtime::context::Context;

const PAGE_SIZE: u32 = 250;

/// A terminating tenant that would destroy something.
struct Arrival {
    uid: String,
    deleted: Timestamp,
    is_confirmed: bool,
}

/// The latest count, and when it was begun.
#[derive(Default)]
pub struct Census(Mutex<Option<(Instant, Arc<[Arrival]>)>>);

impl Census {
    /// Brings `observed` up to date. Those who ask together share one listing.
    pub async fn update(
        &self,
        ctx: &Context,
        tenant: &Tenant,
        observed: &mut ObservedDeletion,
    ) -> kube::Result<()> {
        if ctx.platform_tenants().len() <= ctx.config.max_concurrent_deletions {
            return Ok(());
        }
        let asked = Instant::now();
        let mut latest = self.0.lock().await;
        let arrivals = match latest.as_ref().filter(|(begun, _)| *begun > asked) {
            Some((_, arrivals)) => arrivals.clone(),
            None => latest.insert((Instant::now(), list(ctx).await?.into())).1.clone(),
        };
        let others = arrivals.iter().filter(|it| it.uid != tenant.uid && !it.is_confirmed);
        observed.latest_other = others.map(|it| it.deleted).max();
        observed.destroying = observed.destroying.max(arrivals.len());
        Ok(())
    }
}

async fn list(ctx: &Context) -> kube::Result<Vec<Arrival>> {
    let api = process::api(&ctx.client, &TenantKind::PlatformTenant.api_resource(), "");
    let (mut params, mut arrivals) = (ListParams::default().limit(PAGE_SIZE), Vec::new());
    loop {
        let page = api.list_metadata(&params).await?;
        for object in &page.items {
            let Some(deleted) = &object.metadata.deletion_timestamp else { continue };
            let uid = object.uid().unwrap_or_default();
            // One that the cache does not know yet might destroy something.
            let cached = ctx.platform_tenant(&object.name_any()).filter(|it| it.uid == uid);
            let destroys = cached.is_none_or(|it| {
                deletion::destroys_anything(&ctx.config, &it, ctx.namespace(&it.target).as_deref())
            });
            if destroys && object.finalizers().iter().any(|it| it == names::CLEANUP_FINALIZER) {
                let is_confirmed = object.annotations().get(names::CONFIRM_DELETE) == Some(&uid);
                arrivals.push(Arrival { uid, deleted: deleted.0, is_confirmed });
            }
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(arrivals);
        }
    }
}
