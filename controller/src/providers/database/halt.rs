//! Ending a run early, because CloudNativePG is slow or something failed.

use std::time::Duration;

use tenure_shared::{plan::Failure, reason::Reason};

use crate::providers::provider::Progress;

pub enum Halt {
    Waiting(String),
    Failed(Failure),
}

impl Halt {
    pub fn awaits_cloudnative_pg(&self) -> bool {
        match self {
            Self::Waiting(_) => true,
            Self::Failed(failure) => failure.reason == Reason::CloudNativePGError,
        }
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub fn progress<T>(outcome: Result<T, Halt>) -> Result<Progress<T>, Failure> {
    match outcome {
        Ok(value) => Ok(Progress::Done(value)),
        Err(Halt::Failed(failure)) => Err(failure),
        Err(Halt::Waiting(message)) => Ok(Progress::Waiting {
            reason: Reason::WaitingForCloudNativePG,
            message,
            retry: Duration::from_secs(3),
        }),
    }
}
