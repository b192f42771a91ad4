//! A tenant's PostgreSQL role and database, through CloudNativePG.
//!
//! CloudNativePG's objects are only the means. Whose a database is, and whether it is as it should
//! be, is always read from PostgreSQL, so a tenant finds its own in an empty control plane.

mod catalog;
mod cnpg;
mod halt;
mod postgres;
mod run;
mod setup;
mod specs;
mod teardown;
mod unverified_tls;

use std::{path::PathBuf, sync::Arc};

use tenure_shared::{
    api::Services, config::DatabaseConfig, plan::Failure, process::Process, providers::Settings,
};

use self::{halt::progress, postgres::Server, run::Run};
use crate::providers::{
    digest::digest,
    job::Job,
    mounted::Mounted,
    provider::{Ensured, IsKnown, Progress, Provider},
};
use crate::runtime::removal::Removal;
use tenure_shared::{api::Kept, mark::Mark};

pub struct Database {
    config: DatabaseConfig,
    secret: Mounted<Server>,
    seed: u128,
}

impl Database {
    pub fn new(config: DatabaseConfig, secret_dir: PathBuf) -> Self {
        let secret = Mounted::new(secret_dir, &["username", "password"]);
        Self { config, secret, seed: rand::random() }
    }

    async fn begin<'a>(&'a self, job: &'a Job) -> Result<Run<'a>, Failure> {
        let server = self.secret.client(|credentials| Server::new(&self.config, credentials))?;
        Run::begin(job, &self.config, server).await
    }

    /// One that the tenant is never given. It is the same from run to run, so that a slow
    /// CloudNativePG is not forever applying the one before.
    fn teardown_password(&self, job: &Job) -> String {
        digest(&format!("{}/{}", self.seed, job.tenant.uid), 32)
    }
}

impl Provider for Database {
    async fn ensure(&self, job: &Job) -> Result<Progress<Ensured>, Failure> {
        let mut run = self.begin(job).await?;
        let database = match job.plan.resources.first().map(|it| &it.settings) {
            Some(&Settings::Database { connection_limit }) => {
                run.provide(connection_limit).await.map(Some)
            }
            _ => run.turn_off(&self.teardown_password(job)).await.map(|()| None),
        };
        progress(database.map(|database| Ensured {
            services: Services { database, ..Services::default() },
            renew_in: None,
        }))
    }

    async fn purge(&self, job: &Job, _removal: &Removal<'_>) -> Result<Progress<()>, Failure> {
        progress(self.begin(job).await?.drop_all(&self.teardown_password(job)).await)
    }

    async fn retain(&self, job: &Job) -> Result<Progress<Vec<Kept>>, Failure> {
        progress(
            self.begin(job)
                .await?
                .withdraw(&self.teardown_password(job), true)
                .await
                .map(|()| job.tenant.holdings(job.part)),
        )
    }

    async fn survey(&self, _: &IsKnown<'_>) -> Result<Vec<(Mark, Kept)>, Failure> {
        Ok(Vec::new())
    }

    fn watch(&self, process: &mut Process, wake: impl Fn(&str) + Clone + Send + Sync + 'static) {
        for cache in cnpg::caches(&self.config) {
            let wake = wake.clone();
            process.follow(&Arc::new(cache), move |old, new| {
                if let Some(mark) = old.filter(|_| old != new).and_then(|old| old.mark.as_ref()) {
                    wake(&mark.tenant.name);
                }
            });
        }
    }
}
