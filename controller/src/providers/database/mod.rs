//! A tenant's PostgreSQL role and database, through CloudNativePG.
//!
//! CloudNativePG's objects are only the means. Whose a database is, and whether it is as it should
//! be, is always read from PostgreSQL, so a tenant finds its own in an empty control plane.

mod adoption;
mod ca_expiry;
mod catalog;
mod cnpg;
mod credentials;
mod extensions;
mod halt;
mod holder;
mod lock_out;
mod loss;
mod password_secret;
mod postgres;
mod purge;
mod retention;
mod run;
mod sessions;
mod setup;
mod specs;
mod unverified_tls;
mod usage;
mod without_login;

use std::{path::PathBuf, sync::Arc};

use tenure_shared::{
    api::{Kept, Services},
    config::DatabaseConfig,
    digest::digest,
    mark::Mark,
    plan::{Failure, Goal},
    process::Process,
    providers::Settings,
};

use self::{
    cnpg::Objects,
    credentials::Drafts,
    postgres::Server,
    run::{Connection, Run},
    specs::Wanted,
};
use crate::{
    providers::{
        job::Job,
        mounted::Mounted,
        provider::{Ensured, IsKnown, Progress, Provider},
    },
    runtime::removal::Removal,
};

pub struct Database {
    config: DatabaseConfig,
    secret: Mounted<Server>,
    seed: u128,
    drafts: Drafts,
}

/// What a job asks of the tenant's login.
#[derive(Clone, Copy)]
enum Access<'a> {
    Open(Wanted<'a>),
    Closed,
}

impl Database {
    pub fn new(config: DatabaseConfig, secret_dir: PathBuf) -> Self {
        let secret = Mounted::new(secret_dir, &["username", "password"]);
        Self { config, secret, seed: rand::random(), drafts: Drafts::default() }
    }

    fn server(&self) -> Result<Arc<Server>, Failure> {
        self.secret.client(|credentials| Server::new(&self.config, credentials))
    }

    /// What protects data or takes access away is done even if PostgreSQL does not let Tenure in.
    async fn begin<'a>(&'a self, job: &'a Job, access: Access<'_>) -> Result<Run<'a>, Failure> {
        if matches!(access, Access::Closed) {
            self.drafts.forget(job);
        }
        // Objects first: the catalog is then at least as new as what their status says.
        let mut objects = Objects::read(job, &self.config).await?;
        let called_off = match job.plan.goal {
            Goal::Purge => Ok(()),
            Goal::Ensure | Goal::Retain => objects.call_off_drops().await,
        };
        let connection = async { Connection::open(self.server()?, job).await };
        let failure = match called_off.and(connection.await) {
            Ok(connection) => {
                return Ok(Run::new(objects, connection, self.teardown_password(job)));
            }
            Err(failure) => failure,
        };
        match access {
            Access::Open(wanted) => {
                without_login::limit(&mut objects, wanted).await?;
                let server = self.server()?;
                without_login::rotate(&mut objects, &server, &self.drafts).await?;
                without_login::forestall_remaking(&mut objects).await?;
            }
            Access::Closed => without_login::withdraw(&mut objects).await?,
        }
        Err(failure)
    }

    /// One that the tenant is never given. It is the same from run to run, so that a slow
    /// CloudNativePG is not forever applying the one before.
    fn teardown_password(&self, job: &Job) -> String {
        digest(&format!("{}/{}", self.seed, job.tenant.uid), 32)
    }
}

impl Provider for Database {
    async fn ensure(&self, job: &Job) -> Result<Progress<Ensured>, Failure> {
        let access = match job.plan.resources.first().map(|it| &it.settings) {
            Some(&Settings::Database { connection_limit, profile, ref extensions }) => {
                Access::Open(Wanted { connection_limit, profile, extensions })
            }
            _ => Access::Closed,
        };
        let mut run = self.begin(job, access).await?;
        let database = match access {
            Access::Open(wanted) => run.provide(wanted, &self.drafts).await.map(Some),
            Access::Closed => run.turn_off().await.map(|()| None),
        };
        let ensured = database.map(|database| Ensured {
            services: Services { database, ..Services::default() },
            renew_in: None,
        });
        run.conclude(ensured).await
    }

    async fn purge(&self, job: &Job, removal: &Removal<'_>) -> Result<Progress<()>, Failure> {
        let mut run = self.begin(job, Access::Closed).await?;
        let purged = run.purge(removal).await;
        run.conclude(purged).await
    }

    async fn retain(&self, job: &Job) -> Result<Progress<Vec<Kept>>, Failure> {
        let mut run = self.begin(job, Access::Closed).await?;
        let kept = run.retain().await;
        run.conclude(kept).await
    }

    async fn survey(&self, is_known: &IsKnown<'_>) -> Result<Vec<(Mark, Kept)>, Failure> {
        let session = self.server()?.catalog_session().await?;
        let mut marked = catalog::marked_databases(&session).await?;
        marked.retain(|(_, database)| !is_known(&database.name));
        Ok(marked)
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
