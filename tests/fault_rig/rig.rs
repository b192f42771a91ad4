//! A sandbox whose controller reaches everything through the fault proxy, and is restarted
//! whenever it ends, as a kubelet would.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenure_tests::harness::Private;
use tenure_tests::plugin::Plugin;
use tenure_tests::providers::Providers;
use tenure_tests::proxy::{NoFaults, Proxy, System};
use tenure_tests::release::merge;
use tenure_tests::sandbox::Stage;
use tenure_tests::{Options, Process, Sandbox, Site, private, text, wait_for};

pub enum Lease {
    /// As shipped, so that faults can cost the controller its Lease.
    Default,
    /// For a test that needs one process throughout.
    Long,
}

pub struct Rig {
    pub proxy: Proxy,
    pub sandbox: Arc<Private>,
    /// The admin's plugin, through the proxy as well.
    pub plugin: Plugin,
    /// While it is held, the controller is not restarted.
    restarts: Arc<Mutex<()>>,
    keeper: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Rig {
    pub fn start(providers: Arc<Providers>, changes: Value, lease: Lease) -> Result<Self> {
        let proxy = Proxy::new(&Site::temporary("proxy")?);
        let direct = providers.values();
        let s3 = text(&direct["storage"]["endpoint"]);
        let mut values = json!({
            "identity": {"url": proxy.http(System::Keycloak, text(&direct["identity"]["url"]))?},
            "storage": {"endpoint": proxy.http(System::S3, s3)?, "tenantEndpoint": s3},
            "database": {
                "port": proxy.postgres(providers.postgres().port())?,
                "sslMode": "disable",
            },
        });
        merge(&mut values, &super::brisk());
        merge(&mut values, &changes);
        let providers = Some(providers);
        let lease_seconds = matches!(lease, Lease::Default).then_some(15);
        let options = Options {
            providers,
            values,
            lease_seconds,
            stage: Stage::Installed,
            ..Options::default()
        };
        let sandbox = Arc::new(private(options));
        let apiserver = proxy.http(System::Kubernetes, sandbox.cluster().url())?;
        sandbox.controller().set_apiserver_url(&apiserver);
        sandbox.release().start()?;
        let direct = std::fs::read_to_string(sandbox.cluster().kubeconfig())?;
        let proxied = direct.replace(sandbox.cluster().url(), &apiserver);
        let plugin = Plugin::with(&sandbox.cluster().site().write("proxied.kubeconfig", proxied)?);

        let restarts = Arc::new(Mutex::new(()));
        let (stop, stopped) = channel();
        let (kept, permission) = (sandbox.clone(), restarts.clone());
        let keeper = std::thread::spawn(move || {
            let pause = Duration::from_millis(100);
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let _permission = permission.lock();
                Process::start(kept.controller()).expect("restart the controller");
            }
        });
        Ok(Self { proxy, sandbox, plugin, restarts, keeper: Some((stop, keeper)) })
    }

    /// For a fault that kills the controller.
    pub fn handle(&self) -> Weak<Private> {
        Arc::downgrade(&self.sandbox)
    }

    /// Kills the controller, and keeps it down while `action` runs.
    pub fn while_down<T>(&self, action: impl FnOnce() -> T) -> T {
        let _down = self.restarts.lock();
        self.sandbox.controller().kill();
        action()
    }

    /// Waits for a spell with no write to any system.
    pub fn wait_for_silence(&self, tenants: usize) -> Result<()> {
        let describe = || {
            let last = self.proxy.writes_since(self.proxy.write_count().saturating_sub(5));
            format!("{:#?}", last.iter().map(|entry| &entry.call.operation).collect::<Vec<_>>())
        };
        wait_for_silence(&self.sandbox, tenants, || self.proxy.write_count())
            .map_err(|error| error.context(format!("the last writes were {}", describe())))?;
        let log = self.sandbox.controller().log();
        match log.lines().find(|line| line.contains("panicked")) {
            Some(line) => bail!("the controller {line}"),
            None => Ok(()),
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.proxy.inject(Arc::new(NoFaults));
        if let Some((stop, keeper)) = self.keeper.take() {
            drop(stop);
            let _ = keeper.join();
        }
    }
}

/// Waits for a spell in which `writes` stands still, while one controller process runs each
/// provider's step twice for each of the `tenants`. Its own work is the clock, so a slow machine
/// cannot make the spell too short.
pub fn wait_for_silence(
    sandbox: &Sandbox,
    tenants: usize,
    writes: impl Fn() -> usize,
) -> Result<()> {
    let controller = sandbox.controller();
    let mut spell = None;
    wait_for("the controller to fall silent", || {
        let metrics = controller.metrics()?;
        let runs = ["identity", "storage", "database"]
            .map(|step| metrics.count(&format!(r#"tenure_reconcile_total{{step="{step}"}}"#)));
        let now = (writes(), controller.pid());
        spell = spell.filter(|(then, _)| *then == now).or(Some((now, runs)));
        let before = spell.map_or(runs, |(_, before)| before);
        let enough = runs.iter().zip(before).all(|(n, m)| n - m >= 2.0 * tenants as f64);
        ensure!(enough, "{} writes so far; steps run: {before:?} then, {runs:?} now", now.0);
        Ok(())
    })
}
