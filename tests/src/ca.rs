//! The sandbox's certificate authority. Its key never leaves memory.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub struct Ca(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its PKCS#8 key, as PEM.
#[derive(Clone)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Ca {
    /// The CA of every service that this process starts, so that any two can trust each other.
    pub fn sandbox() -> &'static Self {
        static CA: LazyLock<Ca> =
            LazyLock::new(|| Ca::new("Tenure sandbox CA").expect("generate a CA"));
        &CA
    }

    pub fn new(name: &str) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok(Self(CertifiedIssuer::self_signed(params, key)?))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A serving certificate for `localhost`, `127.0.0.1` and `names`.
    pub fn server(&self, names: &[&str]) -> Result<Identity> {
        let names = ["localhost", "127.0.0.1"].iter().chain(names);
        let mut params = CertificateParams::new(names.map(|n| n.to_string()).collect::<Vec<_>>())?;
        let subject = &mut params.distinguished_name;
        subject.push(DnType::CommonName, "localhost");
        self.sign(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// A client certificate, as kube-apiserver reads one.
    pub fn client(&self, user: &str, group: Option<&str>) -> Result<Identity> {
        let mut params = CertificateParams::default();
        let subject = &mut params.distinguished_name;
        subject.push(DnType::CommonName, user);
        if let Some(group) = group {
            subject.push(DnType::OrganizationName, group);
        }
        self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<Identity> {
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(Identity {
            certificate: params.signed_by(&key, &self.0)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

impl Identity {
    /// Accepts TLS connections with this certificate.
    pub fn acceptor(&self) -> Result<tokio_rustls::TlsAcceptor> {
        let certificate = CertificateDer::from_pem_slice(self.certificate.as_bytes())?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())?;
        let config = rustls::ServerConfig::builder_with_provider(crate::crypto())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)?;
        Ok(Arc::new(config).into())
    }
}

/// Client TLS settings that trust only the certificates in `pem`.
pub fn trusting(pem: &str) -> Result<rustls::ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
        roots.add(certificate?)?;
    }
    Ok(rustls::ClientConfig::builder_with_provider(crate::crypto())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// An HTTP client that trusts only the certificates in `pem`, and ignores proxy settings.
pub fn http_client(pem: &str) -> Result<reqwest::ClientBuilder> {
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(trusting(pem)?)
        .no_proxy()
        .timeout(std::time::Duration::from_secs(60)))
}

/// The body of a successful GET of a sandbox service, over HTTP or HTTPS.
pub fn http_get(url: &str) -> Result<String> {
    let client = http_client(&Ca::sandbox().pem())?.build()?;
    crate::block_on(async {
        let response = client.get(url).send().await?;
        let (status, body) = (response.status(), response.text().await?);
        anyhow::ensure!(status.is_success(), "GET {url}: {status}: {body}");
        Ok(body)
    })
}
