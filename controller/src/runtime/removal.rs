//! The only way to destroy a tenant's data: each call follows a live read of the tenant.

use tenure_shared::{
    plan::{Failure, deletion},
    process,
    reason::Reason,
    tenant::Tenant,
};

use super::context::Context;

/// Every function that destroys data takes one of these, and only a purge is given one.
pub struct Removal<'a> {
    ctx: &'a Context,
    tenant: &'a Tenant,
}

impl<'a> Removal<'a> {
    pub fn of(ctx: &'a Context, tenant: &'a Tenant) -> Self {
        Self { ctx, tenant }
    }

    /// Begins `request` only if the tenant, as it is stored now, is still to be purged.
    ///
    /// It must be one request with nothing before it: while it waited for a token or a listing,
    /// `Retain` could arrive unseen.
    pub async fn send<T>(&self, request: impl Future<Output = T>) -> Result<T, Failure> {
        let Self { ctx, tenant } = self;
        let live = process::read_tenant(&ctx.client, &ctx.config, &tenant.key).await;
        let live = live.map_err(|error| Failure::kubernetes("read the tenant", &error))?;
        match live.is_some_and(|live| live.uid == tenant.uid && deletion::is_purging(&live)) {
            true => Ok(request.await),
            false => Err(Failure::transient(Reason::Retaining, "the removal has been called off")),
        }
    }
}
