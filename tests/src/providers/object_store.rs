//! Real S3 servers: SeaweedFS with IAM, MinIO with STS and TLS, and Ceph with its admin API.

use std::fs;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::ceph::Ceph;
use super::s3::{Keys, S3};
use crate::ca::Ca;
use crate::process::Signal;
use crate::{Process, Program, Site, items, tools};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoreKind {
    SeaweedFs,
    MinIo,
    Ceph,
}

impl StoreKind {
    /// The one that `TENURE_STORE` names.
    pub fn chosen() -> Result<Self> {
        Ok(match &*std::env::var("TENURE_STORE").unwrap_or_default() {
            "" | "seaweedfs" => Self::SeaweedFs,
            "minio" => Self::MinIo,
            "ceph" => Self::Ceph,
            other => bail!("TENURE_STORE is {other:?}: set it to seaweedfs, minio or ceph"),
        })
    }
}

pub struct ObjectStore {
    /// The last one serves S3.
    processes: Vec<Process>,
    port: u16,
    endpoint: String,
    credentials: &'static str,
    admin: S3,
    ceph: Option<Ceph>,
}

impl ObjectStore {
    /// `keys` are Tenure's.
    pub fn start(kind: StoreKind, site: &Arc<Site>, keys: &Keys) -> Result<Self> {
        match kind {
            StoreKind::SeaweedFs => Self::start_seaweedfs(site, keys),
            StoreKind::MinIo => Self::start_minio(site, keys),
            StoreKind::Ceph => Self::start_ceph(site, keys),
        }
    }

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
        Self::new(vec![site.spawn("seaweedfs", program)?], "http", port, "iam", keys)
    }

    fn start_minio(site: &Arc<Site>, keys: &Keys) -> Result<Self> {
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
        Self::new(vec![site.spawn("minio", program)?], "https", port, "sts", keys)
    }

    fn start_ceph(site: &Arc<Site>, keys: &Keys) -> Result<Self> {
        let port = site.port()?;
        let (ceph, processes) = Ceph::start(site, port)?;
        let admin = Keys { id: format!("{}-tests", keys.id), ..keys.clone() };
        let store = Self::new(processes, "http", port, "rgw", &admin)?;
        // The gateway makes its pools first, and then listens.
        store.process().wait_until(|| Ok(std::net::TcpStream::connect(("127.0.0.1", port))?))?;
        ceph.add_users(keys, &admin)?;
        Ok(Self { ceph: Some(ceph), ..store })
    }

    fn new(
        processes: Vec<Process>,
        scheme: &str,
        port: u16,
        credentials: &'static str,
        keys: &Keys,
    ) -> Result<Self> {
        let endpoint = format!("{scheme}://127.0.0.1:{port}");
        let admin = S3::new(&endpoint, keys)?;
        Ok(Self { processes, port, endpoint, credentials, admin, ceph: None })
    }

    pub fn wait_ready(&self) -> Result<()> {
        self.process().wait_until(|| self.admin.buckets().map(drop))
    }

    pub fn process(&self) -> &Process {
        self.processes.last().expect("a store has a process")
    }

    pub fn processes(&self) -> &[Process] {
        &self.processes
    }

    pub fn ceph(&self) -> Option<&Ceph> {
        self.ceph.as_ref()
    }

    /// Whoever owns them.
    pub fn buckets(&self, containing: &str) -> Result<Vec<String>> {
        let mut all = self.ceph().map_or_else(|| self.admin.buckets(), |it| it.names("bucket"))?;
        all.retain(|name| name.contains(containing));
        Ok(all)
    }

    /// Users and managed policies, and how many keys each of the users has.
    pub fn identities(&self, containing: &str) -> Result<Vec<(String, Option<usize>)>> {
        let Some(ceph) = self.ceph() else {
            let has_iam = self.credentials == "iam";
            let names = if has_iam { self.admin.iam_names(containing)? } else { Vec::new() };
            let keys = |name: &str| self.admin.access_keys(name).ok().map(|keys| keys.len());
            return Ok(names.into_iter().map(|name| (name.clone(), keys(&name))).collect());
        };
        let with_keys = |uid: String| {
            let keys = items(&ceph.admin(&["user", "info", "--uid", &uid])?["keys"]).len();
            Ok((uid, Some(keys)))
        };
        ceph.names("user")?
            .into_iter()
            .filter(|it| it.contains(containing))
            .map(with_keys)
            .collect()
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
