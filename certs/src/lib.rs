//! The webhook's serving certificate: issued from a CA that the replicas share, or read from files.
//!
//! Either way it changes with no restart, and a failure leaves the last good one in service.

mod authority;
mod files;
mod keyring;
mod leaf;
mod managed;
#[cfg(test)]
mod released;
mod serving;
mod store;

use std::{path::PathBuf, time::Duration};

pub use serving::ServingCertificate;

/// Where the serving certificate comes from.
pub enum Source {
    /// `tls.crt` and `tls.key` in a directory that someone else keeps current.
    Files { dir: PathBuf },
    /// A CA kept in `secret`, whose trust is published on both webhook configurations.
    Managed {
        client: kube::Client,
        namespace: String,
        secret: String,
        webhook_configuration: String,
        dns_names: Vec<String>,
        certificate_lifetime: Duration,
        ca_lifetime: Duration,
    },
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("unusable {what}: {problem}")]
    Unusable { what: &'static str, problem: String },
    #[error("cannot issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("cannot {action}: {source}")]
    Api { action: String, source: Box<kube::Error> },
    #[error("the API server did not answer in time")]
    Timeout,
}

impl Error {
    fn unusable(what: &'static str, problem: impl ToString) -> Self {
        let problem = problem.to_string();
        Self::Unusable { what, problem }
    }

    /// Another replica wrote first.
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Api { source, .. }
            if matches!(&**source, kube::Error::Api(status) if status.code == 409))
    }
}
