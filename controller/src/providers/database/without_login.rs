//! What is still done when PostgreSQL does not let Tenure in, as when a tenant holds every
//! connection. CloudNativePG has slots reserved.
//!
//! Nothing can be read from the catalog, so these only amend the role's object, which Tenure keeps
//! only for a role that it last saw with the tenant's mark.

use serde_json::json;
use tenure_shared::{names, plan::Failure, record::DatabaseRecord};

use super::{cnpg::Objects, credentials, postgres::Server, specs};
use crate::providers::{record::Record, secret::TenantSecret};

pub async fn limit(cnpg: &mut Objects<'_>, stated: Option<i32>) -> Result<(), Failure> {
    match stated.filter(|_| cnpg.role.allows_login()) {
        Some(limit) => cnpg.role.amend(json!({"connectionLimit": limit})).await,
        None => Ok(()),
    }
}

/// Replaces the password. The record has a later run end the earlier password's sessions.
pub async fn rotate(cnpg: &Objects<'_>, server: &Server) -> Result<(), Failure> {
    let job = cnpg.job;
    let mut record = Record::<DatabaseRecord>::read(job)?;
    let is_due =
        !record.now.name.is_empty() && record.now.revision != job.plan.credentials_revision;
    if !is_due || !cnpg.role.allows_login() {
        return Ok(());
    }
    let secret = TenantSecret::claim(job, names::DATABASE_SECRET).await?;
    record.now.rotating |= credentials::held(&secret).is_none();
    if record.now.rotating {
        record.save().await?;
        let password = credentials::issue(&secret, cnpg.config, server, &record.now.name).await?;
        cnpg.password_secret.write(&password, true).await?;
    }
    Ok(())
}

/// Turns the login off, and deletes the tenant's Secret. Neither waits for the other to succeed.
pub async fn withdraw(cnpg: &mut Objects<'_>) -> Result<(), Failure> {
    let locked = cnpg.role.amend(specs::no_login()).await;
    locked.and(TenantSecret::withdraw(cnpg.job, names::DATABASE_SECRET).await)
}
