//! A tenant's PostgreSQL role and database, through CloudNativePG.
//!
//! CloudNativePG's objects are only the means. Whose a database is, and whether it is as it should
//! be, is always read from PostgreSQL, so a tenant finds its own in an empty control plane.

mod catalog;
mod cnpg;
mod postgres;
mod run;
mod setup;
mod specs;
mod teardown;
mod unverified_tls;

use std::{path::PathBuf, time::Duration};

use tenure_shared::{api::Services, config::DatabaseConfig, plan::reasons};

pub use self::cnpg::outcomes;
use self::{postgres::Server, run::Run, specs::NO_LIMIT};
use crate::{
    provisioning::{digest, mounted::Mounted},
    step::{Failure, Job, Progress, Provided, Step},
};

pub struct Database {
    config: DatabaseConfig,
    secret: Mounted<Server>,
    seed: u128,
}

/// Why a run ends early.
enum Halt {
    Waiting(String),
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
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

impl Step for Database {
    async fn ensure(&self, job: &Job) -> Result<Progress<Provided>, Failure> {
        let mut run = self.begin(job).await?;
        let database = match job.spec.enabled_database() {
            Some(wanted) => {
                run.provide(wanted.connection_limit.unwrap_or(NO_LIMIT)).await.map(Some)
            }
            None => run.withdraw(&self.teardown_password(job), false).await.map(|()| None),
        };
        progress(database.map(|database| Provided {
            services: Services { database, ..Services::default() },
            renew_in: None,
        }))
    }

    async fn remove(&self, job: &Job) -> Result<Progress<()>, Failure> {
        progress(self.begin(job).await?.drop_all(&self.teardown_password(job)).await)
    }

    async fn retain(&self, job: &Job) -> Result<Progress<()>, Failure> {
        progress(self.begin(job).await?.withdraw(&self.teardown_password(job), true).await)
    }
}

fn progress<T>(outcome: Result<T, Halt>) -> Result<Progress<T>, Failure> {
    match outcome {
        Ok(value) => Ok(Progress::Done(value)),
        Err(Halt::Failed(failure)) => Err(failure),
        Err(Halt::Waiting(message)) => Ok(Progress::Waiting {
            reason: reasons::WAITING_FOR_CLOUDNATIVE_PG,
            message,
            retry: Duration::from_secs(3),
        }),
    }
}
