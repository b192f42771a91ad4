//! The plan's writes to RetainedTenants.

use tenure_shared::{
    plan::{Failure, ObservedRetention, retention::RecordWrite},
    retained::{self, RetentionRecord},
    tenant::Tenant,
};

use super::observe::crd_is_deleted;
use crate::runtime::context::Context;

/// Does it, and brings `observed` up to date.
pub async fn write(
    ctx: &Context,
    tenant: &Tenant,
    observed: &mut ObservedRetention,
    write: &RecordWrite,
) {
    let name = &write.record().name;
    let written = match write {
        RecordWrite::Put(record) => ctx.writer().put_record_of(tenant, record).await.map(Some),
        RecordWrite::Trim(record) => ctx.writer().trim_record(record).await,
    };
    let written = match written {
        Ok(written) => Ok(written.map(|it| RetentionRecord::clone(&ctx.retained.remember(&it)))),
        // The marks remain, and the survey records them once the CRD is back.
        Err(_) if crd_is_deleted(ctx, &retained::api_resource()).await.unwrap_or(false) => Ok(None),
        Err(error) => Err(Failure::kubernetes(format_args!("write RetainedTenant {name}"), &error)),
    };
    observed.note(name, written);
}
