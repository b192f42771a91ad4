//! Tenure as real Helm installs it, with its Deployments' replicas running on this machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::forwarder::Forwarder;
use crate::kubectl::{Args, CommandResult};
use crate::replica::Replica;
use crate::{Cluster, Kubectl, Options, Program, Site, in_repository, wait_for};

pub struct Release {
    pub name: String,
    pub namespace: String,
    /// What the chart's objects are named after.
    pub full_name: String,
    pub controllers: Vec<Replica>,
    pub webhooks: Vec<Replica>,
    /// Where the API server calls the webhook.
    pub service_port: u16,
    values: Mutex<Value>,
    chart: Mutex<PathBuf>,
    helm: Program,
    kubectl: Kubectl,
    site: Arc<Site>,
    _forwarder: Option<Forwarder>,
}

impl Release {
    /// Plans a release. Nothing is installed or started yet.
    pub(crate) fn new(cluster: &Cluster, options: &Options) -> Result<Self> {
        let (name, namespace) = (options.release.clone(), options.namespace.clone());
        let full_name = match name.contains("tenure") {
            true => name.clone(),
            false => format!("{name}-tenure"),
        };
        let replicas = |component, count, args: &[String]| -> Result<Vec<Replica>> {
            let replica = |index| {
                Replica::new(cluster, &namespace, &full_name, component, index)
                    .inspect(|replica| replica.set_args(args))
            };
            (0..count).map(replica).collect()
        };
        let webhooks = replicas("webhook", options.webhooks, &options.webhook_args)?;
        let lease = options.lease_seconds.map(|seconds| format!("--lease-seconds={seconds}"));
        let controllers = replicas("controller", options.controllers, lease.as_slice())?;
        let site = cluster.site().clone();
        let (service_port, forwarder) = match &webhooks[..] {
            [only] => (only.listen_port(), None),
            several => {
                let port = site.port()?;
                (port, Some(Forwarder::start(port, several)?))
            }
        };

        let mut values = json!({
            "openbao": {"enabled": true},
            "webhook": {"service": {"externalName": "localhost", "port": service_port}},
        });
        if let Some(providers) = &options.providers {
            merge(&mut values, &providers.values());
        }
        merge(&mut values, &options.values);
        let helm = Program::new(options.helm.bin("helm")?)
            .env("KUBECONFIG", cluster.kubeconfig())
            .env("HOME", site.dir().join("home"))
            .env("HELM_NAMESPACE", &namespace)
            .env("GOGC", "400");
        Ok(Self {
            name,
            namespace,
            full_name,
            controllers,
            webhooks,
            service_port,
            values: Mutex::new(values),
            chart: Mutex::new(in_repository("manifests/chart")),
            helm,
            kubectl: cluster.kubectl().clone(),
            site,
            _forwarder: forwarder,
        })
    }

    /// Runs Helm in the release's namespace: `helm("rollback tenure 1")`.
    pub fn helm(&self, args: impl Args) -> CommandResult {
        CommandResult::of(&self.helm, args.words(), "")
    }

    /// Makes later installs and upgrades use the chart in `folder`.
    pub fn set_chart(&self, folder: &Path) {
        *self.chart.lock() = folder.into();
    }

    /// `helm install`. Starts no replica.
    pub fn install(&self) -> CommandResult {
        self.deploy("install", &json!({}))
    }

    /// `helm upgrade`, with `changes` merged over the values so far. Restarts no replica.
    pub fn upgrade(&self, changes: Value) -> CommandResult {
        self.deploy("upgrade", &changes)
    }

    fn deploy(&self, verb: &str, changes: &Value) -> CommandResult {
        let mut values = self.values();
        merge(&mut values, changes);
        // A null stands for the chart's default, even in a chart that lacks the value.
        let mut stated = json!({});
        json_patch::merge(&mut stated, &values);
        let file = self.site.write("values.json", format!("{stated:#}\n"));
        let (file, chart) = (file.expect("write values"), self.chart.lock().clone());
        let (file, chart) = (file.to_string_lossy(), chart.to_string_lossy());
        // Helm applies on the server, which refuses an unknown field at a fraction of the cost.
        let unchecked = "--disable-openapi-validation";
        let outcome = self.helm([verb, &self.name, &chart, "--values", &file, unchecked]);
        if outcome.success {
            *self.values.lock() = values;
        }
        outcome
    }

    /// What Helm is given: the sandbox's own values, then the providers', then the test's.
    pub fn values(&self) -> Value {
        self.values.lock().clone()
    }

    pub fn replicas(&self) -> impl Iterator<Item = &Replica> {
        self.webhooks.iter().chain(&self.controllers)
    }

    /// Starts every replica that is not running, together, and waits until tenants are admitted.
    pub fn start(&self) -> Result<()> {
        let programs: Result<Vec<_>> = self.replicas().map(Replica::program).collect();
        for (replica, program) in self.replicas().zip(programs?) {
            replica.set_program(program);
            crate::Process::start(replica)?;
        }
        self.replicas().try_for_each(Replica::wait_ready)?;
        self.wait_guarding()?;
        self.wait_admitting()
    }

    /// The API server loads policies a moment after they are stored.
    fn wait_guarding(&self) -> Result<()> {
        let Self { namespace, full_name, .. } = self;
        let controller =
            self.kubectl.as_service_account(namespace, &format!("{full_name}-controller"));
        wait_for("the guards to be enforced", || {
            let probe = format!("label namespace {namespace} probe=true --dry-run=server");
            let refusal = controller.attempt(probe).stderr;
            ensure!(refusal.contains(&format!("{full_name}-guard-controller")), "{refusal:?}");
            Ok(())
        })
    }

    /// Restarts the replicas one at a time, as a Deployment rolls.
    pub fn roll(&self) -> Result<()> {
        self.replicas().try_for_each(Replica::restart)?;
        self.wait_admitting()
    }

    /// Waits until the API server can call the webhook, and the webhook knows the default profile.
    pub fn wait_admitting(&self) -> Result<()> {
        let probe = json!({
            "apiVersion": "tenure.dev/v1alpha1",
            "kind": "PlatformTenant",
            "metadata": {"name": "probe"},
        });
        let expects_profile = self.values()["defaultProfile"]["enabled"] != false
            && self.controllers.iter().any(|replica| replica.is_running());
        wait_for("the webhook to admit a tenant", || {
            let outcome = self.kubectl.feed("create --dry-run=server", &probe);
            let refusal = outcome.stderr;
            let judged = refusal.contains("denied the request")
                && !(expects_profile && refusal.contains("spec.profile"));
            ensure!(outcome.success || judged, "{refusal}");
            Ok(())
        })
    }
}

/// Merges maps key by key, as Helm merges values.
pub fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}
