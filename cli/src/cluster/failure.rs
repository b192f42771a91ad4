//! Why a call to the API server failed, in words that hold no credential.

use std::fmt::Display;

use anyhow::{Result, anyhow};
use kube::{client::AuthError, core::Status};

pub trait OrCannot<T> {
    /// `action` completes "cannot ...".
    fn or_cannot(self, action: impl Display) -> Result<T>;
}

impl<T> OrCannot<T> for kube::Result<T> {
    fn or_cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|error| anyhow!(explain(error)).context(format!("cannot {action}")))
    }
}

/// A call that the API server refused or did not answer, somewhere in an error's chain.
#[derive(Debug)]
pub struct ApiFailure {
    /// Absent if there was no answer.
    pub status: Option<Box<Status>>,
    message: String,
}

impl ApiFailure {
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref()
    }

    pub fn code(&self) -> Option<u16> {
        self.status.as_ref().map(|status| status.code)
    }
}

impl Display for ApiFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ApiFailure {}

impl From<kube::Error> for ApiFailure {
    fn from(error: kube::Error) -> Self {
        explain(error)
    }
}

pub fn is_forbidden(error: &anyhow::Error) -> bool {
    ApiFailure::of(error).is_some_and(|failure| failure.code() == Some(403))
}

fn explain(error: kube::Error) -> ApiFailure {
    let error = match error {
        kube::Error::Api(status) => {
            return ApiFailure { message: status.message.clone(), status: Some(status) };
        }
        error => anyhow::Error::from(error),
    };
    // These quote what a credential plugin printed.
    let quotes_credentials = error.chain().any(|cause| {
        matches!(
            cause.downcast_ref(),
            Some(AuthError::AuthExecRun { .. } | AuthError::AuthExecParse(_))
        )
    });
    let message = match error.downcast_ref() {
        _ if quotes_credentials => {
            "the kubeconfig's credential plugin failed; kubectl get namespaces shows why".into()
        }
        Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => {
            format!("the API server did not answer: {}", error.root_cause())
        }
        _ => error.to_string(),
    };
    ApiFailure { status: None, message }
}
