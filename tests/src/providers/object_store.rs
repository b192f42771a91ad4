//! Real S3 servers: SeaweedFS, which has IAM, and MinIO, which has STS and here serves TLS.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::s3::{Keys, S3};
use crate::ca::Ca;
use crate::process::Signal;
use crate::{Process, Program, Site, tools};

pub struct ObjectStore {
    process: Process,
    port: u16,
    endpoint: String,
    credentials: &'static str,
    admin: S3,
}

impl ObjectStore {
    pub fn start_seaweedfs(site: &Arc<Site>, keys: &Keys) -> Result<Self> {
        let identities = json!({"identities": [{
            "name": "admin",
            "credentials": [{"accessKey": keys.id, "secretKey": keys.secret}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }]});
        let identities = site.write("seaweedfs.json", identities.to_string())?;
        let (dir, port) = (site.data_dir("seaweedfs")?, site.port()?);
        let mut program = Program::new(tools::SEAWEEDFS.bin("weed")?)
            .args(["-logtostderr=true", "server", "-filer", "-s3"])
            .args(["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"])
            .args(["-s3.iam.readOnly=false", "-s3.port.iceberg=0"])
            .args(["-master.electionTimeout=1s", "-master.resumeState"])
            .args(["-volume.preStopSeconds=0", "-volume.minFreeSpace=64MiB"])
            // Each bucket that is written to takes volumes of its own: seven, unless told.
            .args(["-master.volumeSizeLimitMB=64", "-volume.max=10000"])
            .env("WEED_MASTER_VOLUME_GROWTH_COPY_1", "1")
            .flag("-dir", &dir)
            .flag("-s3.config", identities)
            .flag("-s3.port", port.to_string())
            .flag("-s3.localSocket", dir.join("s3.sock"))
            .flag("-filer.localSocket", dir.join("filer.sock"))
            // It takes half a minute over SIGTERM, and loses nothing to SIGKILL.
            .stop_signal(Signal::SIGKILL)
            .current_dir(&dir);
        for flag in ["-master.port", "-volume.port", "-filer.port"] {
            program = program.flag(flag, site.port()?.to_string());
        }
        for server in ["master", "volume", "filer", "s3"] {
            program = program.flag(&format!("-{server}.port.grpc"), site.port()?.to_string());
        }
        Self::new(site.spawn("seaweedfs", program)?, "http", port, "iam", keys)
    }

    pub fn start_minio(site: &Arc<Site>, keys: &Keys) -> Result<Self> {
        let (certificates, port) = (site.data_dir("minio-tls")?, site.port()?);
        let identity = Ca::sandbox().server(&[])?;
        fs::write(certificates.join("public.crt"), identity.certificate)?;
        fs::write(certificates.join("private.key"), identity.key)?;
        let program = Program::new(tools::MINIO.bin("minio")?)
            .arg("server")
            .flag("--address", format!("127.0.0.1:{port}"))
            .flag("--certs-dir", &certificates)
            .arg(site.data_dir("minio")?)
            .env("HOME", &certificates)
            .env("MINIO_UPDATE", "off")
            .env("MINIO_BROWSER", "off")
            .env("MINIO_ROOT_USER", &keys.id)
            .env("MINIO_ROOT_PASSWORD", &keys.secret);
        Self::new(site.spawn("minio", program)?, "https", port, "sts", keys)
    }

    fn new(
        process: Process,
        scheme: &str,
        port: u16,
        credentials: &'static str,
        keys: &Keys,
    ) -> Result<Self> {
        let endpoint = format!("{scheme}://127.0.0.1:{port}");
        Ok(Self { admin: S3::new(&endpoint, keys)?, process, port, endpoint, credentials })
    }

    pub fn wait_ready(&self) -> Result<()> {
        self.process.wait_until(|| self.admin.buckets().map(drop))
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    pub fn admin(&self) -> &S3 {
        &self.admin
    }

    /// The chart values that point at this store.
    pub fn values(&self) -> Value {
        json!({"storage": {"endpoint": self.endpoint, "credentials": self.credentials}})
    }
}
