//! A real control plane with no nodes: etcd, kube-apiserver and kube-controller-manager.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;

use crate::ca::{Ca, http_get};
use crate::kubectl::condition;
use crate::tools::Tool;
use crate::{Kubectl, Process, Program, Site, audit, block_on, in_repository, tools};

/// Without these, namespaces never finish deleting, quotas never bind and `admin` is empty.
const CONTROLLERS: &str =
    "namespace,garbagecollector,serviceaccount,resourcequota,clusterrole-aggregation";

pub struct Cluster {
    pub controller_manager: Process,
    pub apiserver: Process,
    pub etcd: Process,
    site: Arc<Site>,
    url: String,
    kubeconfig: PathBuf,
    kubectl: Kubectl,
}

impl Cluster {
    pub fn start(site: &Arc<Site>, apiserver_flags: &[String]) -> Result<Self> {
        Self::start_version(site, tools::kubernetes(), apiserver_flags)
    }

    pub fn start_version(
        site: &Arc<Site>,
        kubernetes: Tool,
        apiserver_flags: &[String],
    ) -> Result<Self> {
        let (etcd, etcd_url) = start_etcd(site)?;
        let port = site.port()?;
        let url = format!("https://127.0.0.1:{port}");
        let [admin, manager] = [(); 2].map(|()| format!("{:032x}", rand::random::<u128>()));
        let tokens = format!(
            "{admin},sandbox-admin,1,system:masters\n{manager},system:kube-controller-manager,2\n"
        );
        let apiserver = apiserver(site, kubernetes)?
            .flag("--etcd-servers", etcd_url)
            .flag("--secure-port", port.to_string())
            .flag("--token-auth-file", site.write("tokens.csv", tokens)?)
            .args(apiserver_flags);
        let manager = write_kubeconfig(site, "kube-controller-manager.kubeconfig", &url, &manager)?;
        let manager = Program::new(kubernetes.bin("kube-controller-manager")?)
            .flag("--kubeconfig", manager)
            .flag("--controllers", CONTROLLERS)
            // So that the guard policies meet the identities of a real cluster.
            .arg("--use-service-account-credentials")
            .args(["--leader-elect=false", "--secure-port=0"])
            .args(["--kube-api-qps=2000", "--kube-api-burst=4000"])
            .env("GOGC", "200");
        let kubeconfig = write_kubeconfig(site, "kubeconfig", &url, &admin)?;
        let cluster = Self {
            controller_manager: Process::new(site, "kube-controller-manager", manager),
            apiserver: Process::new(site, "kube-apiserver", apiserver),
            etcd,
            site: site.clone(),
            url,
            kubectl: Kubectl::new(&kubeconfig)?,
            kubeconfig,
        };
        cluster.resume()?;
        Ok(cluster)
    }

    /// Starts whatever is not running, and waits until it works.
    pub fn resume(&self) -> Result<()> {
        self.etcd.start()?;
        self.apiserver.start()?;
        let readyz = format!("{}/readyz", self.url);
        self.apiserver.wait_until(|| http_get(&readyz))?;
        self.controller_manager.start()?;
        self.controller_manager.wait_until(|| {
            let admin = self.kubectl.try_get("clusterrole admin")?;
            ensure!(admin["rules"].is_array(), "roles are not aggregated yet");
            Ok(())
        })
    }

    /// Crashes the API server, which breaks every watch, and waits until it is back.
    pub fn restart_apiserver(&self) -> Result<()> {
        self.apiserver.kill();
        self.resume()
    }

    pub fn site(&self) -> &Arc<Site> {
        &self.site
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The admin's.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// As the admin.
    pub fn kubectl(&self) -> &Kubectl {
        &self.kubectl
    }

    /// As the admin.
    pub fn client(&self) -> Result<kube::Client> {
        client(&self.kubeconfig)
    }

    /// Installs our small CRDs for another project, from `tests/crds/PROJECT`, or that project's
    /// own if there is a `$TENURE_UPSTREAM/PROJECT`.
    pub fn install_crds(&self, project: &str) -> Result<()> {
        let upstream =
            std::env::var_os("TENURE_UPSTREAM").map(|it| PathBuf::from(it).join(project));
        let folder = upstream.filter(|it| it.is_dir());
        let folder = folder.unwrap_or_else(|| in_repository("tests/crds").join(project));
        let mut crds = String::new();
        for entry in folder.read_dir()? {
            let path = entry?.path();
            if path.to_string_lossy().ends_with(".crd.yaml") {
                crds += &format!("---\n{}\n", std::fs::read_to_string(path)?);
            }
        }
        ensure!(!crds.is_empty(), "no *.crd.yaml in {}", folder.display());
        // The server refuses an unknown field itself.
        let applied = self.kubectl.feed("apply --server-side --validate=false -o name", crds);
        for name in applied.result()?.lines().filter_map(|line| line.rsplit('/').next()) {
            crate::wait_for(name, || {
                let crd = self.kubectl.try_get(["crd", name])?;
                ensure!(condition(&crd, "Established")["status"] == "True", "not established");
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// A client that reads nothing but `kubeconfig`. It may be made inside or outside the runtime.
pub fn client(kubeconfig: &Path) -> Result<kube::Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let connect = || {
        block_on(async {
            let options = KubeConfigOptions::default();
            let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await?;
            config.proxy_url = None;
            Ok(kube::Client::try_from(config)?)
        })
    };
    std::thread::scope(|scope| scope.spawn(connect).join().expect("build a client"))
}

/// Writes a kubeconfig for a bearer token.
pub fn write_kubeconfig(site: &Site, name: &str, url: &str, token: &str) -> Result<PathBuf> {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        "clusters": [{
            "name": "sandbox",
            "cluster": {"server": url, "certificate-authority": site.ca_file()},
        }],
        "users": [{"name": "sandbox", "user": {"token": token}}],
    });
    site.write(name, format!("{config:#}\n"))
}

fn start_etcd(site: &Arc<Site>) -> Result<(Process, String)> {
    let url = format!("http://127.0.0.1:{}", site.port()?);
    let peer = format!("http://127.0.0.1:{}", site.port()?);
    let program = Program::new(tools::ETCD.bin("etcd")?)
        .flag("--data-dir", site.data_dir("etcd")?)
        .flag("--listen-client-urls", &url)
        .flag("--advertise-client-urls", &url)
        .flag("--listen-peer-urls", &peer)
        .flag("--initial-advertise-peer-urls", &peer)
        .flag("--initial-cluster", format!("default={peer}"))
        .args(["--logger=zap", "--log-level=warn", "--unsafe-no-fsync"]);
    Ok((site.spawn("etcd", program)?, url))
}

fn apiserver(site: &Site, kubernetes: Tool) -> Result<Program> {
    let (certificate, key) = site.write_identity("kube-apiserver", &Ca::sandbox().server(&[])?)?;
    let signer = rcgen::KeyPair::generate()?;
    let signing_key = site.write("service-accounts.key", signer.serialize_pem())?;
    let public_key = site.write("service-accounts.pub", signer.public_key_pem())?;
    let audit_policy = site.write("audit-policy.yaml", audit::POLICY)?;
    Ok(Program::new(kubernetes.bin("kube-apiserver")?)
        .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"])
        .arg("--endpoint-reconciler-type=none")
        .arg("--service-cluster-ip-range=10.96.0.0/16")
        .flag("--tls-cert-file", certificate)
        .flag("--tls-private-key-file", key)
        .flag("--client-ca-file", site.ca_file())
        .args(["--authorization-mode=RBAC", "--allow-privileged"])
        .arg("--service-account-issuer=https://kubernetes.default.svc")
        .flag("--service-account-signing-key-file", signing_key)
        .flag("--service-account-key-file", public_key)
        .flag("--audit-policy-file", audit_policy)
        .flag("--audit-log-path", site.dir().join(audit::FILE))
        .arg("--audit-log-maxsize=4096")
        .arg("--shutdown-watch-termination-grace-period=1s")
        .env("GOGC", "200"))
}
