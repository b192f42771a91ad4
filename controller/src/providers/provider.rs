//! What a provider is to the controller.
//!
//! Each has its own queue and workers, so its outage stalls nothing else. It is never run twice at
//! once for one tenant. It may be stopped after any write, and a reply may be lost, so each call
//! must find its place again from the marks and the record.

use std::{error::Error, future::Future, iter::successors, time::Duration};

use tenure_shared::{
    api::{Kept, Services},
    mark::Mark,
    plan::Failure,
    process::Process,
    reason::Reason,
};

use super::job::Job;
use crate::runtime::removal::Removal;

/// Whether a tenant or a retention record names the resource of this name.
pub type IsKnown<'a> = dyn Fn(&str) -> bool + Sync + 'a;

/// One method for each [`Goal`](tenure_shared::plan::Goal).
pub trait Provider: Send + Sync + 'static {
    /// Makes the tenant's credentials reach exactly the plan's resources. It runs again at each
    /// resync.
    fn ensure(&self, job: &Job) -> impl Future<Output = Result<Progress<Ensured>, Failure>> + Send;

    /// Destroys all that bears the tenant's mark. `Done` means that it is really gone.
    fn purge(
        &self,
        job: &Job,
        removal: &Removal<'_>,
    ) -> impl Future<Output = Result<Progress<()>, Failure>> + Send;

    /// Withdraws access, and marks the rest as retained. It gives all of the tenant's that is then
    /// kept, with what an earlier run has marked and without what has been purged.
    fn retain(
        &self,
        job: &Job,
    ) -> impl Future<Output = Result<Progress<Vec<Kept>>, Failure>> + Send;

    /// Reads the marks of what `is_known` does not account for. It writes nothing.
    fn survey(
        &self,
        is_known: &IsKnown<'_>,
    ) -> impl Future<Output = Result<Vec<(Mark, Kept)>, Failure>> + Send;

    /// Starts any watches of its own. `wake` runs the named PlatformTenant's plan again.
    fn watch(&self, _: &mut Process, _wake: impl Fn(&str) + Clone + Send + Sync + 'static) {}
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress<T> {
    Done(T),
    /// Under way. It runs again after `retry`, behind the tenants that are queued.
    Waiting {
        reason: Reason,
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
pub struct Ensured {
    /// With only this provider's entry filled in; empty if the plan has no resources.
    pub services: Services,
    /// Run again within this time, even if the resync is later.
    pub renew_in: Option<Duration>,
}

/// A call that got no answer. The details, which vary from try to try, go only to the log.
pub fn unavailable(provider: &str, error: &(dyn Error + 'static)) -> Failure {
    let causes = successors(Some(error), |&error| error.source());
    let causes = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    tracing::debug!(provider, causes, "no answer from a provider");
    let mentions = |words| causes.to_lowercase().contains(words);
    let why = if mentions("certificate") {
        "its certificate is not trusted; put its CA in ca.crt of the provider's Secret"
    } else if mentions("lookup") {
        "its name does not resolve"
    } else if mentions("timed out") || mentions("timeout") || mentions("deadline") {
        "it did not answer in time"
    } else {
        "the connection failed"
    };
    Failure::transient(Reason::ProviderUnavailable, format!("cannot reach {provider}: {why}"))
}
