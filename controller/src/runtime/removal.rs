//! The only way to destroy a tenant's data: each call follows a live read of the tenant.

use tenure_shared::{
    api::Origin,
    namespace::NamespaceState,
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
    /// Where it destroys something, if that is in one namespace.
    namespace: Option<&'a NamespaceState>,
}

impl<'a> Removal<'a> {
    pub fn of(ctx: &'a Context, tenant: &'a Tenant) -> Self {
        Self { ctx, tenant, namespace: None }
    }

    /// For what is in one namespace, which the deletion of its request may destroy too.
    pub fn in_namespace(self, namespace: &'a NamespaceState) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    /// Begins `request` only if the tenant or the NamespaceRequest, as it is stored now, is still to be purged.
    ///
    /// It must be one request with nothing before it: while it waited for a token or a listing,
    /// `Retain` could arrive unseen.
    pub async fn send<T>(&self, request: impl Future<Output = T>) -> Result<T, Failure> {
        let is_due = self.is_due().await;
        match is_due.map_err(|error| Failure::kubernetes("read the tenant", &error))? {
            true => Ok(request.await),
            false => Err(Failure::transient(Reason::Retaining, "the removal has been called off")),
        }
    }

    async fn is_due(&self) -> kube::Result<bool> {
        let Self { ctx, tenant, namespace } = self;
        let live = process::read_tenant(&ctx.client, &ctx.config, &tenant.key).await?;
        let Some(live) = live.filter(|live| live.uid == tenant.uid) else { return Ok(false) };
        if deletion::is_purging(&live) {
            return Ok(true);
        }
        let unlisted = namespace.filter(|it| live.listed_namespaces().all(|name| *name != it.name));
        let Some((Origin::Request, name)) = unlisted.and_then(|it| it.origin()) else {
            return Ok(false);
        };
        let found =
            process::api(&ctx.client, &ctx.requests.resource, &live.target).get_opt(name).await?;
        Ok(found.is_some_and(|it| ctx.requests.project(&it).is_purging(&live)))
    }
}
