//! Why something could not be done.

use super::status::{State, TenantCondition};
use crate::{api::Part, reason::Reason, record};

/// It is tried again with backoff.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub reason: Reason,
    /// Goes to status: the same fault must give the same text, and never a credential.
    pub message: String,
    /// Waiting will not fix it: a resource is somebody else's, say, or has vanished.
    pub needs_admin: bool,
}

impl Failure {
    pub fn transient(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), needs_admin: false }
    }

    pub fn needs_admin(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), needs_admin: true }
    }

    pub fn name_taken(kind: impl std::fmt::Display, name: &str, namespace: &str) -> Self {
        let message = format!(
            "{kind} {name} exists in namespace {namespace} and is not Tenure's; delete or rename it"
        );
        Self::needs_admin(Reason::NameTaken, message)
    }

    pub fn unreadable_record(part: Part, error: &serde_json::Error) -> Self {
        let annotation = record::annotation(part);
        let message =
            format!("annotation {annotation} cannot be read ({error}); restore or remove it");
        Self::needs_admin(Reason::RecordUnreadable, message)
    }

    pub fn condition(&self) -> TenantCondition {
        let state = if self.needs_admin { State::Stalled } else { State::Failing };
        TenantCondition::new(state, self.reason, &self.message)
    }
}
