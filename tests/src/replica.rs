//! One of our binaries, run as its installed Deployment says.
//!
//! There is no kubelet, so this does the little of its work that we need: it reads the pod
//! template, writes the volumes, gets a token for the ServiceAccount, and moves paths and listen
//! addresses to where they can be.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::ca::http_get;
use crate::cluster::write_kubeconfig;
use crate::kubectl::secret_value;
use crate::metrics::Metrics;
use crate::{Cluster, Kubectl, Process, Program, Site, items, text, tools, volumes};

/// Dereferences to its [`Process`], for `stop`, `kill`, `signal` and `log`.
pub struct Replica {
    process: Process,
    site: Arc<Site>,
    kubectl: Kubectl,
    deployment: String,
    component: &'static str,
    root: PathBuf,
    listen_port: u16,
    metrics_port: u16,
    apiserver_url: Mutex<String>,
    extra_args: Mutex<Vec<String>>,
    binaries: Mutex<Option<PathBuf>>,
}

impl Replica {
    /// The first replica's files are named after the component; the second's end in `-2`.
    pub(crate) fn new(
        cluster: &Cluster,
        namespace: &str,
        full_name: &str,
        component: &'static str,
        index: usize,
    ) -> Result<Self> {
        let site = cluster.site();
        let name = match index {
            0 => component.into(),
            _ => format!("{component}-{}", index + 1),
        };
        Ok(Self {
            process: Process::new(site, &name, Program::new(component)),
            site: site.clone(),
            kubectl: cluster.kubectl().in_namespace(namespace),
            deployment: format!("{full_name}-{component}"),
            component,
            root: site.data_dir(&name)?,
            listen_port: site.port()?,
            metrics_port: site.port()?,
            apiserver_url: Mutex::new(cluster.url().into()),
            extra_args: Mutex::default(),
            binaries: Mutex::default(),
        })
    }

    /// Arguments for later starts. Each `--flag=value` replaces the Deployment's own.
    pub fn set_args(&self, args: &[impl AsRef<str>]) {
        *self.extra_args.lock() = args.iter().map(|arg| arg.as_ref().into()).collect();
    }

    /// Makes later starts take the binary from `folder`; with `None`, from the checkout's build.
    pub fn set_binaries(&self, folder: Option<&Path>) {
        *self.binaries.lock() = folder.map(Into::into);
    }

    /// Makes later starts reach the API server at `url`, such as a proxy's.
    pub fn set_apiserver_url(&self, url: &str) {
        *self.apiserver_url.lock() = url.into();
    }

    /// Starts it from the Deployment as it now is, unless it runs. Does not wait.
    pub fn launch(&self) -> Result<()> {
        if !self.is_running() {
            self.process.set_program(self.program()?);
        }
        self.process.start()
    }

    /// [`Self::launch`], then waits until it is ready.
    pub fn start(&self) -> Result<()> {
        self.launch()?;
        self.wait_ready()
    }

    /// A graceful stop, then [`Self::start`].
    pub fn restart(&self) -> Result<()> {
        self.stop()?;
        self.start()
    }

    pub fn wait_ready(&self) -> Result<()> {
        self.wait_until(|| self.probe("/readyz")).map(drop)
    }

    /// GETs `/healthz`, `/readyz` or `/metrics`.
    pub fn probe(&self, path: &str) -> Result<String> {
        http_get(&self.probe_url(path))
    }

    pub fn probe_url(&self, path: &str) -> String {
        format!("http://{}{path}", self.metrics_address())
    }

    pub fn metrics(&self) -> Result<Metrics> {
        self.probe("/metrics").map(Metrics)
    }

    pub fn metrics_address(&self) -> String {
        format!("127.0.0.1:{}", self.metrics_port)
    }

    /// Where a webhook or a portal serves.
    pub fn listen_port(&self) -> u16 {
        self.listen_port
    }

    pub fn pod_name(&self) -> String {
        self.deployment.clone() + &self.name()[self.component.len()..]
    }

    /// Where a path in the container lies on this machine.
    pub fn host_path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    /// Brings the mounted ConfigMaps and Secrets up to date, by a symlink swap.
    pub fn refresh_volumes(&self) -> Result<()> {
        volumes::materialise(&self.kubectl, &self.pod()?, &self.root)
    }

    fn pod(&self) -> Result<Value> {
        let mut deployment = self.kubectl.try_get(["deployment", &self.deployment])?;
        let mut pod = deployment["spec"]["template"]["spec"].take();
        pod["namespace"] = deployment["metadata"]["namespace"].take();
        Ok(pod)
    }

    /// The command that a start would run now, with its volumes and token in place.
    pub fn program(&self) -> Result<Program> {
        let pod = self.pod()?;
        volumes::materialise(&self.kubectl, &pod, &self.root)?;
        let container = &pod["containers"][0];
        let (executable, leading) = items(&container["command"])
            .split_first()
            .with_context(|| format!("the Deployment {} has no command", self.deployment))?;
        let executable = Path::new(text(executable)).file_name().unwrap_or_default();
        let executable = match &*self.binaries.lock() {
            Some(folder) => folder.join(executable),
            None => tools::built(&executable.to_string_lossy())?,
        };

        let extra = self.extra_args.lock().clone();
        let flag = |arg: &str| arg.split('=').next().map(String::from);
        let args = leading.iter().chain(items(&container["args"])).map(text);
        let args = args.filter(|arg| !extra.iter().any(|other| flag(other) == flag(arg)));
        let mut program = Program::new(executable)
            .args(args.map(|arg| self.relocate(arg)))
            .args(&extra)
            .env("KUBECONFIG", self.kubeconfig(&pod)?);
        for variable in items(&container["env"]) {
            if let Some(value) = self.value_of(variable, &pod)? {
                program = program.env(text(&variable["name"]), value);
            }
        }
        if let Some(filter) = std::env::var_os("RUST_LOG") {
            program = program.env("RUST_LOG", filter);
        }
        Ok(program)
    }

    /// `None` for an optional key that its Secret lacks.
    fn value_of(&self, variable: &Value, pod: &Value) -> Result<Option<String>> {
        let source = &variable["valueFrom"];
        if let Some(reference) = source.get("secretKeyRef") {
            let name = text(&reference["name"]);
            let secret = self.kubectl.find(["secret", name])?.unwrap_or_default();
            return match secret_value(&secret, text(&reference["key"])) {
                Err(_) if reference["optional"] == true => Ok(None),
                value => value.map(Some).with_context(|| format!("read the Secret {name}")),
            };
        }
        Ok(Some(match text(&source["fieldRef"]["fieldPath"]) {
            "metadata.name" => self.pod_name(),
            "metadata.namespace" => text(&pod["namespace"]).into(),
            _ => text(&variable["value"]).into(),
        }))
    }

    fn relocate(&self, arg: &str) -> String {
        match arg.split_once('=') {
            Some((flag @ "--listen-addr", _)) => format!("{flag}=127.0.0.1:{}", self.listen_port),
            Some((flag @ "--metrics-addr", _)) => format!("{flag}={}", self.metrics_address()),
            Some((flag, path)) if path.starts_with('/') => {
                format!("{flag}={}", self.host_path(path).display())
            }
            _ => arg.into(),
        }
    }

    fn kubeconfig(&self, pod: &Value) -> Result<PathBuf> {
        let account = text(&pod["serviceAccountName"]);
        let request = ["create", "token", account, "--duration=8760h"];
        let token = self.kubectl.try_run(request)?;
        let name = format!("{}.kubeconfig", self.name());
        write_kubeconfig(&self.site, &name, &self.apiserver_url.lock(), token.trim())
    }
}

impl Deref for Replica {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
