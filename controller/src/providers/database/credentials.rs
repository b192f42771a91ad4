//! The tenant's password, and the Secret that hands it over.

use std::collections::HashMap;

use parking_lot::Mutex;
use rand::distr::{Alphanumeric, SampleString};
use tenure_shared::{
    config::{DatabaseConfig, SslMode},
    names,
    plan::Failure,
};

use super::{cnpg::Objects, postgres::Server};
use crate::providers::{
    job::Job,
    secret::{Data, TenantSecret},
};

const PASSWORD: &str = "PGPASSWORD";

/// The password in the Secret, unless it is due to be replaced.
pub fn held<'s>(secret: &'s TenantSecret) -> Option<&'s str> {
    secret.value(PASSWORD).filter(|_| secret.is_current())
}

/// A new password, on its way to PostgreSQL.
#[derive(Clone)]
pub struct Draft {
    revision: i64,
    pub password: String,
    /// The version of CloudNativePG's Secret that it was written to, where no login can prove it.
    pub version: Option<String>,
}

/// By tenant UID. A tenant's Secret gets a password only once it works, so until then it is kept
/// here, and each run sets the same one. After a restart another is drawn.
#[derive(Default)]
pub struct Drafts(Mutex<HashMap<String, Draft>>);

impl Drafts {
    pub fn get(&self, job: &Job) -> Option<Draft> {
        let draft = self.0.lock().get(&job.tenant.uid).cloned();
        draft.filter(|draft| draft.revision == job.plan.credentials_revision)
    }

    pub fn get_or_draw(&self, job: &Job) -> Draft {
        let draft = self.get(job).unwrap_or_else(|| Draft {
            revision: job.plan.credentials_revision,
            password: Alphanumeric.sample_string(&mut rand::rng(), 32),
            version: None,
        });
        self.keep(job, draft.clone());
        draft
    }

    pub fn keep(&self, job: &Job, draft: Draft) {
        self.0.lock().insert(job.tenant.uid.clone(), draft);
    }

    pub fn forget(&self, job: &Job) {
        self.0.lock().remove(&job.tenant.uid);
    }
}

/// Makes the Secret hold `password`, with all else that a client needs.
pub async fn hand_over(
    secret: &TenantSecret<'_>,
    cnpg: &Objects<'_>,
    server: &Server,
    password: &str,
) -> Result<(), Failure> {
    let mut data = login(cnpg.config, &names::database(&cnpg.job.tenant.slug), password);
    data.extend(server.ca.clone().map(|pem| ("ca.crt", pem)));
    secret.write(data, Data::new()).await
}

/// [`hand_over`], for a draft that now works.
pub async fn hand_over_draft(
    drafts: &Drafts,
    cnpg: &Objects<'_>,
    server: &Server,
    password: &str,
) -> Result<(), Failure> {
    // Claimed again, since an owner may have taken the name while CloudNativePG was waited for.
    let secret = TenantSecret::claim(cnpg.job, names::DATABASE_SECRET).await?;
    hand_over(&secret, cnpg, server, password).await?;
    drafts.forget(cnpg.job);
    Ok(())
}

/// The name and password hold nothing that a URL would need escaped.
fn login(config: &DatabaseConfig, name: &str, password: &str) -> Data {
    let DatabaseConfig { host, port, .. } = config;
    let ssl_mode = match config.ssl_mode {
        SslMode::Disable => "disable",
        SslMode::Require => "require",
        SslMode::VerifyFull => "verify-full",
    };
    let address = if host.contains(':') { format!("[{host}]") } else { host.clone() };
    let url = format!("postgresql://{name}:{password}@{address}:{port}/{name}?sslmode={ssl_mode}");
    Data::from([
        ("PGHOST", host.clone()),
        ("PGPORT", port.to_string()),
        ("PGDATABASE", name.into()),
        ("PGUSER", name.into()),
        (PASSWORD, password.into()),
        ("PGSSLMODE", ssl_mode.into()),
        ("DATABASE_URL", url),
    ])
}
