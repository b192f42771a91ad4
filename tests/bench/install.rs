//! A fresh sandbox with Tenure, and the tenants that the measures put in it.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tenure_shared::tenant::TenantKind;
use tenure_tests::providers::Providers;
use tenure_tests::{Options, Process, Sandbox, Site, block_on};

use crate::api::{Api, TENANTS, for_each};
use crate::arrivals::Arrivals;
use crate::usage;

pub fn quota() -> Value {
    json!({"hard": {"requests.cpu": "8", "requests.memory": "32Gi", "pods": "100"}})
}

pub fn limit_range() -> Value {
    json!({"limits": [{
        "type": "Container",
        "default": {"memory": "512Mi"},
        "defaultRequest": {"cpu": "100m", "memory": "128Mi"},
    }]})
}

pub fn names(prefix: &str, numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("{prefix}-{number:05}")).collect()
}

pub struct Install {
    pub admin: Api,
    pub sandbox: Sandbox,
    has_providers: bool,
}

impl Install {
    /// The chart's defaults, and a profile with a quota and limits.
    pub fn start(providers: Option<Arc<Providers>>) -> Result<Self> {
        Self::start_as("default", providers)
    }

    /// Installs that share providers each need an `installation` of their own.
    pub fn start_as(installation: &str, providers: Option<Arc<Providers>>) -> Result<Self> {
        let has_providers = providers.is_some();
        let values = json!({
            "installationId": installation,
            "openbao": {"enabled": false},
            "defaultProfile": {"spec": {"quota": quota(), "limitRange": limit_range()}},
        });
        let webhook_args = vec!["--drain-seconds=0".into()];
        let options = Options { values, providers, webhook_args, ..Options::default() };
        let sandbox = Sandbox::start(&Site::temporary("bench")?, options)?;
        Ok(Self { admin: Api::admin(sandbox.cluster())?, sandbox, has_providers })
    }

    /// It has an owner, and asks for every part that the install can provide.
    pub fn tenant(&self, name: &str) -> Value {
        let mut spec = json!({"owners": [{"kind": "Group", "name": format!("{name}-admins")}]});
        if self.has_providers {
            spec["storage"] = json!({"buckets": [{"name": "data"}]});
            spec["database"] = json!({"enabled": true});
        }
        json!({
            "apiVersion": "tenure.dev/v1alpha1",
            "kind": "PlatformTenant",
            "metadata": {"name": name},
            "spec": spec,
        })
    }

    pub fn watch_ready(&self) -> Arrivals {
        Arrivals::watch(&self.admin, &TenantKind::PlatformTenant.api_resource(), |tenant| {
            tenant.metadata.name.filter(|_| tenant.data["status"]["phase"] == "Ready")
        })
    }

    /// Gives the seconds from the first create to the last Ready.
    pub fn provision(&self, ready: &Arrivals, names: &[String]) -> Result<f64> {
        let started = Instant::now();
        let create = async |name: &String| self.admin.create(TENANTS, self.tenant(name)).await;
        let all = async { tokio::try_join!(for_each(names, create), ready.of_all(names)) };
        let ((), last) = block_on(all)?;
        Ok((last - started).as_secs_f64())
    }

    /// Waits until no work is due, and none has finished since the last look.
    pub fn wait_quiet(&self) -> Result<()> {
        let (started, mut runs) = (Instant::now(), f64::NAN);
        loop {
            let metrics = self.sandbox.controller().metrics()?;
            let before = std::mem::replace(&mut runs, metrics.count("tenure_reconcile_total"));
            if metrics.get("tenure_queue_depth") == Some(0.0) && runs == before {
                return Ok(());
            }
            ensure!(started.elapsed().as_secs() < 600, "the controller does not come to rest");
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    /// Waits for a second in which all processes together use a fifth of a core at most. After a
    /// large fleet is made, the control plane has work of its own for some time.
    pub fn wait_idle(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            let ((), cpu) = self.cpu_during(|| {
                std::thread::sleep(Duration::from_secs(1));
                Ok(())
            })?;
            if cpu.iter().map(|(_, seconds)| seconds).sum::<f64>() <= 0.2 {
                return Ok(());
            }
            eprintln!("   ... still busy: {cpu:.2?}");
            ensure!(started.elapsed().as_secs() < 600, "the sandbox does not come to rest");
        }
    }

    /// Tenure's two processes.
    pub fn processes(&self) -> [&Process; 2] {
        [self.sandbox.controller(), self.sandbox.webhook()]
    }

    /// The sum of a figure over Tenure's processes.
    pub fn total(&self, figure: fn(&Process) -> Result<f64>) -> Result<f64> {
        self.processes().into_iter().map(figure).sum()
    }

    /// The CPU seconds so far of each process that runs, the control plane's included.
    pub fn cpu_seconds(&self) -> Result<Vec<(String, f64)>> {
        let cluster = self.sandbox.cluster();
        let all = [&cluster.apiserver, &cluster.etcd, &cluster.controller_manager];
        let running = all.into_iter().chain(self.processes()).filter(|p| p.is_running());
        running.map(|process| Ok((process.name().into(), usage::cpu_seconds(process)?))).collect()
    }

    /// Runs `work`, and gives the CPU seconds of each process meanwhile.
    pub fn cpu_during<T>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Vec<(String, f64)>)> {
        let before = self.cpu_seconds()?;
        let result = work()?;
        let both = self.cpu_seconds()?.into_iter().zip(before);
        Ok((result, both.map(|((name, after), (_, before))| (name, after - before)).collect()))
    }
}
