//! What a provider is to the controller: one more step, set up in order and torn down in reverse.
//!
//! Each provider has its own queue and workers, so its outage stalls nothing else. A step is never
//! run twice at once for one tenant. It may be stopped after any write, and a reply may be lost, so
//! each call must find its place again from the marks and the record.

use std::{future::Future, sync::Arc, time::Duration};

use kube::{
    Api, Client,
    api::{DynamicObject, Patch, PatchParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tenure_shared::{
    api::{Part, PlatformTenantSpec, Services},
    config::Config,
    mark::Mark,
    plan::{
        deletion, reasons,
        status::{State, TenantCondition},
    },
    process, record,
    tenant::Tenant,
};

pub trait Step: Send + Sync + 'static {
    /// Makes the provider match the spec. Runs once the boundary stands, and then at each resync,
    /// for as long as the part is asked for or has a record.
    fn ensure(&self, job: &Job)
    -> impl Future<Output = Result<Progress<Provided>, Failure>> + Send;

    /// Destroys all that bears the tenant's mark. `Done` means that it is really gone.
    fn remove(&self, job: &Job) -> impl Future<Output = Result<Progress<()>, Failure>> + Send;

    /// Withdraws access, and marks the rest as retained.
    fn retain(&self, job: &Job) -> impl Future<Output = Result<Progress<()>, Failure>> + Send;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress<T> {
    Done(T),
    /// Under way. The step runs again after `retry`, behind the tenants that are queued.
    Waiting {
        reason: &'static str,
        message: String,
        retry: Duration,
    },
}

impl<T> Progress<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Progress<U> {
        match self {
            Self::Done(value) => Progress::Done(convert(value)),
            Self::Waiting { reason, message, retry } => {
                Progress::Waiting { reason, message, retry }
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provided {
    /// With only this step's part filled in; empty once the part has left the spec.
    pub services: Services,
    /// Run again within this time, even if the resync is later.
    pub renew_in: Option<Duration>,
}

/// Why a step cannot go on. It is retried with backoff.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// One of a fixed set, for the condition, Events and metrics.
    pub reason: &'static str,
    /// Goes to status: the same fault must give the same text, and never a credential.
    pub message: String,
    /// Waiting will not mend it: a stranger's resource, say, or a vanished one.
    pub needs_admin: bool,
}

impl Failure {
    pub fn standing(&self) -> TenantCondition {
        let state = if self.needs_admin { State::Stalled } else { State::Failing };
        TenantCondition::new(state, self.reason, &self.message)
    }

    pub fn transient(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), needs_admin: false }
    }

    pub fn needs_admin(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), needs_admin: true }
    }

    /// A failed call to the API server; `action` completes "cannot ...".
    pub fn kubernetes(action: impl std::fmt::Display, error: &kube::Error) -> Self {
        let why = match error {
            kube::Error::Api(status) => status.message.as_str(),
            _ => {
                tracing::debug!(%error, %action, "no answer from the API server");
                "the API server did not answer"
            }
        };
        Self::transient(reasons::KUBERNETES_ERROR, format!("cannot {action}: {why}"))
    }
}

/// One run of one step for one PlatformTenant.
pub struct Job {
    pub part: Part,
    pub client: Client,
    pub config: Arc<Config>,
    /// As it was when the run began: `slug`, and `target` for its namespace.
    pub tenant: Arc<Tenant>,
    pub spec: PlatformTenantSpec,
    pub mark: Mark,
    /// Whether the namespace exists, bears this mark and is not terminating. Always so in `ensure`;
    /// in teardown, a step touches the Secrets there only if it is.
    pub holds_namespace: bool,
    /// Hands the tenant, as a write returned it, to the cache that the next job reads.
    pub remember: Box<dyn Fn(&DynamicObject) + Send + Sync>,
}

impl Job {
    pub fn adopts(&self) -> bool {
        self.spec.adopts(self.part)
    }

    /// Whether an admin has agreed to replace what vanished. The consent is spent by the next
    /// `ensure` that is `Done`.
    pub fn accepts_loss(&self) -> bool {
        self.tenant.accepted_losses().contains(&self.part)
    }

    /// Fails if `Retain` has been set since the run began.
    pub async fn confirm_removal(&self) -> Result<(), Failure> {
        let live = process::read_tenant(&self.client, &self.config, &self.tenant.key).await;
        match live.map_err(|error| Failure::kubernetes("read the tenant", &error))? {
            Some(live) if live.uid == self.tenant.uid && deletion::destroys(&live) => Ok(()),
            _ => Err(Failure::transient("Retaining", "the removal has been called off")),
        }
    }

    /// The record as it was when the run began.
    pub fn record<T: DeserializeOwned>(&self) -> Result<Option<T>, Failure> {
        self.tenant.record(self.part).map_err(|error| {
            let annotation = record::annotation(self.part);
            let message =
                format!("annotation {annotation} cannot be read ({error}); restore or remove it");
            Failure::needs_admin("RecordUnreadable", message)
        })
    }

    /// Stores the record on the tenant. Call it only when the record has changed.
    pub async fn write_record<T: Serialize>(&self, record: &T) -> Result<(), Failure> {
        let annotations = json!({record::annotation(self.part): json!(record).to_string()});
        // The UID keeps this off a namesake that was created since.
        let patch = json!({"metadata": {"uid": self.tenant.uid, "annotations": annotations}});
        let api = Api::<DynamicObject>::all_with(
            self.client.clone(),
            &self.tenant.key.kind.api_resource(),
        );
        let written =
            api.patch(&self.tenant.key.name, &PatchParams::default(), &Patch::Merge(patch)).await;
        (self.remember)(
            &written.map_err(|error| Failure::kubernetes("record what was provisioned", &error))?,
        );
        Ok(())
    }
}
