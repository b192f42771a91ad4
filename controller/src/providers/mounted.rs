//! A provider's mounted Secret. It is read on each run, so it can rotate without a restart.

use std::{collections::BTreeMap, io::ErrorKind, path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier,
    pki_types::{CertificateDer, pem::PemObject},
};
use tenure_shared::{plan::Failure, reason::Reason};

const CA: &str = "ca.crt";

/// Keeps a client for as long as the Secret that it was built from is unchanged.
pub struct Mounted<T> {
    dir: PathBuf,
    keys: &'static [&'static str],
    built: Mutex<Option<(Credentials, Arc<T>)>>,
}

#[derive(PartialEq)]
pub struct Credentials(BTreeMap<&'static str, String>);

impl<T> Mounted<T> {
    /// Each of `keys` is required; `ca.crt` is optional.
    pub fn new(dir: PathBuf, keys: &'static [&'static str]) -> Self {
        Self { dir, keys, built: Mutex::default() }
    }

    pub fn client(
        &self,
        build: impl FnOnce(&Credentials) -> Result<T, Failure>,
    ) -> Result<Arc<T>, Failure> {
        let credentials = self.read()?;
        let mut built = self.built.lock();
        if let Some((_, client)) = built.as_ref().filter(|(from, _)| *from == credentials) {
            return Ok(client.clone());
        }
        let client = Arc::new(build(&credentials)?);
        *built = Some((credentials, client.clone()));
        Ok(client)
    }

    fn read(&self) -> Result<Credentials, Failure> {
        let mut values = BTreeMap::new();
        for &key in self.keys.iter().chain([&CA]) {
            match std::fs::read_to_string(self.dir.join(key)) {
                Ok(text) => drop(values.insert(key, text.trim_end_matches(['\r', '\n']).into())),
                Err(error) if key == CA && error.kind() == ErrorKind::NotFound => {}
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Err(unusable(format!("it does not exist, or has no key {key}")));
                }
                Err(error) => return Err(unusable(format!("{key}: {}", error.kind()))),
            }
        }
        Ok(Credentials(values))
    }
}

impl Credentials {
    pub fn value(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn ca(&self) -> Option<&str> {
        Some(self.value(CA)).filter(|pem| !pem.is_empty())
    }

    /// The certificates in `ca.crt`, or without one, the system's.
    pub fn roots(&self) -> Result<RootCertStore, Failure> {
        let mut roots = RootCertStore::empty();
        let Some(pem) = self.ca() else {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            return Ok(roots);
        };
        let mut certificates = CertificateDer::pem_slice_iter(pem.as_bytes());
        if certificates.all(|found| found.is_ok_and(|c| roots.add(c).is_ok())) && !roots.is_empty()
        {
            return Ok(roots);
        }
        Err(unusable(format!("{CA}: not a list of PEM certificates")))
    }

    pub fn tls(&self) -> Result<ClientConfig, Failure> {
        Ok(tls_builder().with_root_certificates(self.roots()?).with_no_client_auth())
    }

    pub fn http(&self, timeout: Duration) -> Result<reqwest::Client, Failure> {
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(self.tls()?)
            .timeout(timeout)
            .redirect(reqwest::redirect::Policy::none())
            // A hidden retry could delete after `Retain`.
            .retry(reqwest::retry::never())
            .no_proxy();
        http.build().map_err(unusable)
    }
}

pub fn tls_builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    let builder = ClientConfig::builder_with_provider(tenure_shared::process::crypto());
    builder.with_safe_default_protocol_versions().expect("ring supports TLS 1.2 and 1.3")
}

pub fn unusable(why: impl std::fmt::Display) -> Failure {
    let message = format!("cannot use the provider's existingSecret: {why}");
    Failure::transient(Reason::ProviderSecretUnusable, message)
}
