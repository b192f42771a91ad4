//! What is still done when PostgreSQL does not let Tenure in, as when a tenant holds every
//! connection. CloudNativePG has slots reserved.
//!
//! Nothing can be read from the catalog, so these only amend or release the tenant's objects.
//! Tenure keeps the role's only for a role that it last saw with the tenant's mark.

use serde_json::json;
use tenure_shared::{names, plan::Failure, record::DatabaseRecord};

use super::{
    cnpg::{Objects, SHORT_WAIT},
    credentials::{self, Drafts},
    halt::progress,
    postgres::Server,
    specs::{self, Wanted},
};
use crate::providers::{record::Record, secret::TenantSecret};

pub async fn limit(cnpg: &mut Objects<'_>, wanted: Wanted<'_>) -> Result<(), Failure> {
    let stored: Option<DatabaseRecord> = cnpg.job.record().ok().flatten();
    let mut record = stored.clone().unwrap_or_default();
    let limit = record.settle_connections(wanted.connection_limit, wanted.profile);
    let Some(limit) = limit.filter(|_| cnpg.role.allows_login()) else { return Ok(()) };
    cnpg.role.amend(json!({"connectionLimit": limit})).await?;
    // Or the earlier limit would come back if the profile went missing.
    match stored.is_some_and(|stored| stored != record) {
        true => cnpg.job.write_record(&record).await,
        false => Ok(()),
    }
}

/// Replaces the password. The record has a later run end the earlier password's sessions.
pub async fn rotate(
    cnpg: &mut Objects<'_>,
    server: &Server,
    drafts: &Drafts,
) -> Result<(), Failure> {
    let job = cnpg.job;
    let mut record = Record::<DatabaseRecord>::read(job)?;
    let is_due =
        !record.now.name.is_empty() && record.now.revision != job.plan.credentials_revision;
    if !(is_due || record.now.rotating) || !cnpg.role.allows_login() {
        return Ok(());
    }
    let secret = TenantSecret::claim(job, names::DATABASE_SECRET).await?;
    if let Some(held) = credentials::held(&secret) {
        // As in set-up: CloudNativePG may hold the draft of a rotation that was called off.
        if record.now.rotating {
            cnpg.password_secret.write(held, true).await?;
        }
        drafts.forget(job);
        return Ok(());
    }
    record.now.rotating = true;
    record.save().await?;
    // No login can prove the password, so CloudNativePG's word for it has to do.
    let mut draft = drafts.get_or_draw(job);
    if draft.version.is_none() || !cnpg.role.has_applied(draft.version.as_deref()) {
        draft.version = Some(cnpg.password_secret.write(&draft.password, true).await?);
        drafts.keep(job, draft.clone());
    }
    match cnpg.role.wait_applied(draft.version.as_deref(), SHORT_WAIT).await {
        Ok(()) => credentials::hand_over_draft(drafts, cnpg, server, &draft.password).await,
        // The caller reports that PostgreSQL does not let Tenure in, and tries again.
        Err(_) => Ok(()),
    }
}

/// Lets the Database object go with its Cluster, so that a new Cluster does not make the database
/// again, empty. Set-up writes the object again if the database comes back.
pub async fn forestall_remaking(cnpg: &mut Objects<'_>) -> Result<(), Failure> {
    match cnpg.database.ours().is_some_and(specs::has_lost_its_cluster) {
        true => progress(cnpg.database.release().await).map(drop),
        false => Ok(()),
    }
}

/// Turns the login off, and deletes the tenant's Secret. Neither waits for the other to succeed.
pub async fn withdraw(cnpg: &mut Objects<'_>) -> Result<(), Failure> {
    let locked = cnpg.role.amend(specs::no_login()).await;
    locked.and(TenantSecret::withdraw(cnpg.job, names::DATABASE_SECRET).await)
}
