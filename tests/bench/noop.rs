//! The no-op webhook: Tenure's own server and parsing, in a process of its own, allowing everything.

use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;

use anyhow::Result;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tenure_shared::process::crypto;
use tenure_tests::ca::Ca;
use tenure_tests::{Process, Program, Sandbox, block_on};
use tenure_webhook::{review, server::Server, verdict::Verdict};

pub struct Noop {
    pub process: Process,
    pub port: u16,
}

impl Noop {
    /// Its certificate is for the name of the sandbox's webhook, from [`Ca::sandbox`].
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let site = sandbox.cluster().site();
        site.write_identity("noop", &Ca::sandbox().server(&[&sandbox.webhook_host()])?)?;
        let port = site.port()?;
        let program = Program::new(std::env::current_exe()?).flag("--serve-noop", port.to_string());
        let process = site.spawn("noop", program.current_dir(site.dir()))?;
        process.wait_until(|| Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port))?))?;
        Ok(Self { process, port })
    }
}

pub fn serve(port: u16) -> Result<()> {
    let chain = vec![CertificateDer::from_pem_file("noop.crt")?];
    let key = CertifiedKey::from_der(chain, PrivateKeyDer::from_pem_file("noop.key")?, &crypto())?;
    let certificate = Arc::new(SingleCertAndKey::from(key));
    block_on(async {
        let server = Server::bind((Ipv4Addr::LOCALHOST, port).into(), certificate).await?;
        server.serve(review::router(|_, _| ("none", async { Verdict::ALLOW }))).await
    })
}
