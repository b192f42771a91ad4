//! The certificate in service, which every handshake reads and a background task replaces.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use jiff::Timestamp;
use prometheus::{IntGaugeVec, register_int_gauge_vec};
use rustls::{
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::sync::watch;

use crate::{Error, Source, files, managed::Replica, store::Store};

static EXPIRY: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    register_int_gauge_vec!(
        "tenure_certificate_expiry_timestamp_seconds",
        "When the serving certificate, and the managed CA that signed it, expire.",
        &["certificate"]
    )
    .expect("the metric is valid and registered once")
});

pub fn report_expiry(certificate: &str, expires: Timestamp) {
    EXPIRY.with_label_values(&[certificate]).set(expires.as_second());
}

pub fn later(at: Timestamp, by: Duration) -> Timestamp {
    at.checked_add(by).unwrap_or(Timestamp::MAX)
}

/// A certificate chain with the key that belongs to it.
pub struct Pair {
    key: CertifiedKey,
    pub not_before: Timestamp,
    pub expires: Timestamp,
}

impl Pair {
    pub fn parse(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let bad_certificate =
            |problem: &dyn ToString| Error::unusable("certificate", problem.to_string());
        let chain = CertificateDer::pem_slice_iter(chain)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| bad_certificate(&error))?;
        let first = chain.first().ok_or_else(|| bad_certificate(&"it holds no PEM certificate"))?;
        let (_, parsed) =
            x509_parser::parse_x509_certificate(first).map_err(|error| bad_certificate(&error))?;
        let [not_before, expires] = [parsed.validity().not_before, parsed.validity().not_after]
            .map(|at| Timestamp::from_second(at.timestamp()).unwrap_or(Timestamp::MAX));
        // The parser's own error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| Error::unusable("key", "it holds no PEM private key"))?;
        let key = any_supported_type(&key)
            .map(|key| CertifiedKey::new(chain, key))
            .and_then(|key| key.keys_match().map(|()| key))
            .map_err(|error| Error::unusable("key", error))?;
        Ok(Self { key, not_before, expires })
    }
}

/// A rustls certificate resolver. Handshakes fail until [`ready`](Self::ready).
#[derive(Clone, Debug, Default)]
pub struct ServingCertificate(watch::Sender<Option<Arc<CertifiedKey>>>);

impl ServingCertificate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until there is a certificate to serve. With a managed CA, its trust is published by then.
    pub async fn ready(&self) {
        // `self` is a sender, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    /// Keeps the certificate current. Never returns: failures are logged and retried.
    pub async fn maintain(self, source: Source) {
        match source {
            Source::Files { dir } => files::follow(&dir, &self).await,
            Source::Managed {
                client,
                namespace,
                secret,
                webhook_configuration,
                dns_names,
                certificate_lifetime,
                ca_lifetime,
            } => {
                let store = Store::new(client, &namespace, secret, webhook_configuration);
                Replica::new(store, self, dns_names, certificate_lifetime, ca_lifetime).run().await
            }
        }
    }

    pub(crate) fn serve(&self, pair: Pair) {
        tracing::info!(expires = %pair.expires, "serving a new certificate");
        report_expiry("serving", pair.expires);
        self.0.send_replace(Some(Arc::new(pair.key)));
    }

    pub(crate) fn current(&self) -> Option<Arc<CertifiedKey>> {
        self.0.borrow().clone()
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current()
    }
}
