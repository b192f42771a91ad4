//! What can go wrong. No message holds a credential.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("use 1 to 63 lower-case letters, digits and inner dashes")]
    InvalidName,
    #[error("{0} holds the character U+0000, which the registry cannot store; remove it")]
    Unstorable(String),
    #[error("the registry has no tenant {0}: check the name, or create it")]
    UnknownTenant(String),
    #[error("{0} exists with another spec: update it")]
    AlreadyExists(String),
    #[error(
        "{0} is still being deleted: wait until it is gone, then create it; \
         or keep its data with an update to deletionPolicy: Retain"
    )]
    BeingDeleted(String),
    /// This request would take the place of one that must not be skipped.
    #[error("an earlier request for {0} has not reached the cluster yet: try again once it has")]
    Busy(String),
    /// [`Order::if_revision`](crate::Order::if_revision) did not hold.
    #[error("somebody else has changed {0} since you read it: read it again")]
    Stale(String),

    #[error("cannot use the registry: {0}")]
    Registry(String),
    #[error("cannot use Temporal: {0}")]
    Temporal(String),
    /// Worth a retry. What the API server will never take is a request's `failure`.
    #[error("{0}")]
    Cluster(String),
}

impl Error {
    pub(crate) fn temporal(error: impl Display) -> Self {
        Self::Temporal(format!("{error:#}"))
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Registry(match error {
            sqlx::Error::PoolTimedOut => "PostgreSQL did not answer".into(),
            error => error.to_string(),
        })
    }
}
