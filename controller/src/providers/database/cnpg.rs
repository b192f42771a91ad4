//! A tenant's objects in the Cluster's namespace: writing them, and waiting on CloudNativePG.

use std::time::Duration;

use kube::{
    Api, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};
use tenure_shared::{
    config::DatabaseConfig,
    mark::Mark,
    names,
    plan::Failure,
    process::{Cache, Cacheable, answered, only, unless_gone},
    reason::Reason,
};
use tokio::time::{Instant, sleep};

use super::{
    halt::Halt,
    password_secret::PasswordSecret,
    specs::{self, Kind},
};
use crate::{
    providers::{
        job::Job,
        ownership::PartOwner,
        secret::{has_metadata, mark_of, marked_metadata},
    },
    runtime::removal::Removal,
};

/// How long to wait on CloudNativePG before giving the worker to another tenant.
pub const SHORT_WAIT: Duration = Duration::from_secs(2);

pub struct Objects<'a> {
    pub job: &'a Job,
    pub config: &'a DatabaseConfig,
    pub role: Object<'a>,
    pub database: Object<'a>,
    pub password_secret: PasswordSecret<'a>,
}

impl<'a> Objects<'a> {
    pub async fn read(job: &'a Job, config: &'a DatabaseConfig) -> Result<Self, Failure> {
        let role = Object::read(job, config, Kind::Role).await?;
        let database = Object::read(job, config, Kind::Database).await?;
        Ok(Self { job, config, role, database, password_secret: PasswordSecret::of(job, config) })
    }

    /// CloudNativePG keeps trying a drop for as long as the reclaim policy says `delete`.
    pub async fn call_off_drops(&mut self) -> Result<(), Failure> {
        let database = self.database.call_off_drop().await;
        database.and(self.role.call_off_drop().await)
    }

    /// The Secret cannot be read, so the object that uses it tells whether it is a duplicate's.
    pub async fn delete_password(&self) -> Result<(), Failure> {
        match self.role.check() {
            Ok(()) => self.password_secret.delete().await,
            Err(_) => Ok(()),
        }
    }
}

/// A `DatabaseRole` or `Database`, as last seen.
pub struct Object<'a> {
    job: &'a Job,
    config: &'a DatabaseConfig,
    kind: Kind,
    name: String,
    api: Api<DynamicObject>,
    found: Option<DynamicObject>,
}

impl<'a> Object<'a> {
    async fn read(job: &'a Job, config: &'a DatabaseConfig, kind: Kind) -> Result<Self, Failure> {
        let api = Api::namespaced_with(job.client.clone(), &config.namespace, &kind.resource());
        let name = names::cnpg_object(&job.tenant.slug);
        let mut object = Self { job, config, kind, name, api, found: None };
        object.refresh().await?;
        Ok(object)
    }

    async fn refresh(&mut self) -> Result<(), Failure> {
        self.found = match self.api.get(&self.name).await {
            Ok(found) => Some(found),
            Err(error) if answered(&error, 404) => None,
            Err(error) => return Err(self.cannot("read", &error)),
        };
        Ok(())
    }

    /// Absent unless it bears the tenant's mark.
    pub fn ours(&self) -> Option<&DynamicObject> {
        self.found.as_ref().filter(|found| PartOwner::of(self.job).owns(mark_of(*found)))
    }

    pub fn matches(&self, spec: &Value) -> bool {
        self.ours().is_some_and(|ours| specs::matches(ours, spec))
    }

    pub fn is_terminating(&self) -> bool {
        self.ours().is_some_and(|ours| ours.metadata.deletion_timestamp.is_some())
    }

    pub fn is_applied(&self) -> bool {
        self.has_applied(None)
    }

    pub fn has_applied(&self, secret_version: Option<&str>) -> bool {
        self.ours().is_some_and(|ours| specs::is_applied(ours, secret_version))
    }

    pub fn allows_login(&self) -> bool {
        self.matches(&json!({"login": true}))
    }

    pub fn is_being_destroyed(&self) -> bool {
        self.is_terminating() && self.matches(&self.reclaim("delete"))
    }

    fn reclaim(&self, policy: &str) -> Value {
        json!({self.kind.reclaim_policy(): policy})
    }

    /// Fails if another's object has our name. Those are never adopted: only what they describe is.
    pub fn check(&self) -> Result<(), Failure> {
        if self.found.is_none() || self.ours().is_some() {
            return Ok(());
        }
        let message =
            format!("{} is not this tenant's; remove it, or use another slug", self.title());
        Err(Failure::needs_admin(Reason::NotOwned, message))
    }

    /// Creates or patches it, unless it says `spec` already.
    pub async fn put(&mut self, spec: Value) -> Result<(), Halt> {
        self.check()?;
        if self.is_terminating() {
            self.release().await?;
        }
        let mut metadata = marked_metadata(self.job, &self.name);
        let patch = match self.ours() {
            Some(ours) if specs::matches(ours, &spec) && has_metadata(ours, &metadata) => {
                return Ok(());
            }
            Some(ours) => {
                metadata["uid"] = json!(ours.uid());
                Patch::Merge(json!({"metadata": metadata, "spec": spec}))
            }
            None => {
                let mut spec = spec;
                specs::extend(&mut spec, self.kind.at_creation());
                spec.as_object_mut().into_iter().for_each(|s| s.retain(|_, v| !v.is_null()));
                let (version, kind) = (self.kind.resource().api_version, self.kind.name());
                Patch::Apply(
                    json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}),
                )
            }
        };
        Ok(self.patch(patch).await?)
    }

    /// Patches these fields, if the object exists and does not say so already.
    pub async fn amend(&mut self, fields: Value) -> Result<(), Failure> {
        let Some(ours) = self.ours().filter(|ours| !specs::matches(ours, &fields)) else {
            return Ok(());
        };
        let patch = json!({"metadata": {"uid": ours.uid()}, "spec": fields});
        self.patch(Patch::Merge(patch)).await
    }

    async fn patch(&mut self, patch: Patch<Value>) -> Result<(), Failure> {
        let parameters = PatchParams::apply(names::FIELD_MANAGER).validation_strict();
        let written = self.api.patch(&self.name, &parameters, &patch).await;
        self.found = Some(written.map_err(|error| self.cannot("write", &error))?);
        Ok(())
    }

    pub async fn wait_applied(
        &mut self,
        secret_version: Option<&str>,
        patience: Duration,
    ) -> Result<(), Halt> {
        self.wait("apply", patience, |object| object.has_applied(secret_version)).await
    }

    async fn call_off_drop(&mut self) -> Result<(), Failure> {
        self.amend(self.reclaim("retain")).await
    }

    /// Deletes the object and waits until it is gone. What it describes stays.
    pub async fn release(&mut self) -> Result<(), Halt> {
        self.call_off_drop().await?;
        self.delete().await?;
        self.wait_gone().await
    }

    /// Releases an object that says `spec` and that CloudNativePG would not soon apply again. It
    /// looks at PostgreSQL only when an object is new or has changed, or long after a failure.
    pub async fn release_if_spent(&mut self, spec: &Value) -> Result<(), Halt> {
        let is_spent = self.is_applied() || self.ours().is_some_and(specs::has_lost_a_race);
        if is_spent && self.matches(spec) { self.release().await } else { Ok(()) }
    }

    /// Has CloudNativePG drop what the object describes, and waits until the object is gone.
    /// Nothing else sets a reclaim policy to `delete`, or deletes an object under it.
    pub async fn destroy(&mut self, removal: &Removal<'_>) -> Result<(), Halt> {
        if !self.is_being_destroyed() {
            removal.send(self.amend(self.reclaim("delete"))).await??;
            removal.send(self.delete()).await??;
        }
        self.wait_gone().await
    }

    async fn delete(&self) -> Result<(), Failure> {
        let Some(ours) = self.ours().filter(|_| !self.is_terminating()) else { return Ok(()) };
        let deleted = self.api.delete(&self.name, &only(ours.uid())).await;
        unless_gone(deleted).map_err(|error| self.cannot("delete", &error))
    }

    async fn wait_gone(&mut self) -> Result<(), Halt> {
        self.wait("finalize", SHORT_WAIT, |object| object.ours().is_none()).await
    }

    async fn wait(
        &mut self,
        action: &str,
        patience: Duration,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<(), Halt> {
        let started = Instant::now();
        while !is_done(self) {
            if started.elapsed() > patience {
                return Err(self.overdue(action));
            }
            sleep((started.elapsed() / 4).clamp(Duration::from_millis(20), SHORT_WAIT)).await;
            self.refresh().await?;
        }
        Ok(())
    }

    pub fn overdue(&self, action: &str) -> Halt {
        let (title, cluster) = (self.title(), &self.config.cluster);
        let waiting = format!("waiting for CloudNativePG to {action} {title}");
        match self.ours().and_then(|ours| Some((ours, specs::error(ours)?))) {
            Some((ours, _)) if specs::awaits_secret(ours) => Halt::Waiting(format!(
                "{waiting}, once the instance may read its password Secret; if this lasts, check \
                 that CloudNativePG's operator is running"
            )),
            Some((ours, error)) => {
                let cause =
                    specs::inner_error(ours).map(|it| format!(": {it}")).unwrap_or_default();
                let message = format!("CloudNativePG cannot {action} {title}: {error}{cause}");
                Failure::transient(Reason::CloudNativePGError, message).into()
            }
            None => Halt::Waiting(format!(
                "{waiting}; if this lasts, check that its operator and Cluster {cluster} are running"
            )),
        }
    }

    fn title(&self) -> String {
        format!("{} {}/{}", self.kind.name(), self.config.namespace, self.name)
    }

    fn cannot(&self, verb: &str, error: &kube::Error) -> Failure {
        if verb == "write" && self.found.is_none() && answered(error, 404) {
            let message = format!(
                "cannot create {}; it needs that namespace, and CloudNativePG 1.30 or later",
                self.title()
            );
            return Failure::needs_admin(Reason::CloudNativePGError, message);
        }
        Failure::kubernetes(format!("{verb} {}", self.title()), error)
    }
}

/// How one of our objects stands. Not the password's version: a run that rewrites it in vain
/// would wake itself.
#[derive(PartialEq)]
pub struct CnpgState {
    pub mark: Option<Mark>,
    generation: Option<i64>,
    applied: bool,
    failed: bool,
}

impl Cacheable for CnpgState {}

/// One cache for each kind.
pub fn caches(config: &DatabaseConfig) -> [Cache<CnpgState>; 2] {
    [Kind::Role, Kind::Database].map(|kind| {
        let cache = Cache::new(kind.resource(), |object| CnpgState {
            mark: mark_of(object).and_then(Mark::parse),
            generation: object.metadata.generation,
            applied: specs::is_applied(object, None),
            failed: specs::error(object).is_some(),
        });
        cache.within(&config.namespace).with_label(names::INSTALLATION_LABEL).optional(true)
    })
}
