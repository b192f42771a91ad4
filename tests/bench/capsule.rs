//! Capsule doing equal work: a tenant, its namespace, quota, limits and an owner's binding.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenure_shared::plan::children::ChildKind;
use tenure_tests::ca::Ca;
use tenure_tests::cluster::write_kubeconfig;
use tenure_tests::{Cluster, Process, Program, Site, block_on, tools, wait_for};

use crate::api::{Api, for_each};
use crate::arrivals::Arrivals;
use crate::figures::Figures;
use crate::install::{limit_range, names, quota};
use crate::{Flags, usage};

const NAMESPACE: &str = "capsule-system";
const TENANTS: &str = "/apis/capsule.clastix.io/v1beta2/tenants";
const TUNED: &[&str] =
    &["--workers=4", "--client-connection-qps=400", "--client-connection-burst=600"];

/// Capsule listens on every interface, so it runs where loopback is the only one.
pub fn measure_in_own_network(flags: &Flags, figures: &mut Figures) -> Result<()> {
    ensure!(flags.capsule_binary.is_some(), "give --capsule-binary and --capsule-chart");
    // Nothing can be installed from in there.
    for tool in [tools::ETCD, tools::KUBERNETES, tools::HELM] {
        tool.prefix()?;
    }
    let status = Command::new("unshare")
        .args(["--net", "--map-root-user", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"])
        .arg(std::env::current_exe()?)
        .args(std::env::args_os().skip(1).filter(|arg| arg != "--keep"))
        .args(["--in-own-network", "--keep"])
        .env("TENURE_TOOLS", tools::cache()?)
        .status()
        .context("run unshare")?;
    figures.reload()?;
    ensure!(status.success(), "the run in a network namespace ended with {status}");
    Ok(())
}

/// One round of each, since either takes minutes.
pub fn measure(flags: &Flags, figures: &mut Figures) -> Result<()> {
    let paths = flags.capsule_binary.as_ref().zip(flags.capsule_chart.as_ref());
    let (binary, chart) = paths.context("Capsule's binary and chart are not given")?;
    for (side, args) in [("tuned", TUNED), ("default", &[])] {
        let cluster = Cluster::start(&Site::temporary("bench-capsule")?, &[])?;
        let capsule = start(&cluster, binary, chart, args)?;
        let client = Client::new(&cluster)?;
        capsule.wait_until(|| block_on(client.create_tenant("first")))?;
        capsule.wait_until(|| block_on(client.create_namespace("first")))?;

        let processes = [&capsule, &cluster.apiserver];
        let cpu = processes.map(usage::cpu_seconds);
        let limit = Duration::from_secs(flags.capsule_seconds);
        let (finished, time) =
            block_on(client.provision(&names("fleet", 0..flags.tenants), limit))?;
        let mut record = |name: &str, n| figures.record(&format!("capsule.{side}.{name}"), n);
        record("finished", finished as f64)?;
        record("time_s", time.as_secs_f64())?;
        record("peak_mib", usage::peak_mib(&capsule)?)?;
        for (process, before) in processes.into_iter().zip(cpu) {
            record(&format!("cpu.{}_s", process.name()), usage::cpu_seconds(process)? - before?)?;
        }
    }
    Ok(())
}

/// Installs what the chart renders, and runs the binary as the chart's ServiceAccount.
fn start(cluster: &Cluster, binary: &Path, chart: &Path, args: &[&str]) -> Result<Process> {
    let (site, kubectl) = (cluster.site(), cluster.kubectl().in_namespace(NAMESPACE));
    kubectl.try_run(["create", "namespace", NAMESPACE])?;
    let crds = chart.join("crds").display().to_string();
    kubectl.try_run(["apply", "--server-side", "-f", &crds])?;
    wait_for("CRDs", || kubectl.try_run(["wait", "--for=condition=Established", "-f", &crds]))?;

    let port = site.port()?;
    let ca = BASE64_STANDARD.encode(Ca::sandbox().pem());
    let values = json!({
        "certManager": {"generateCertificates": false},
        "webhooks": {"service": {"url": format!("https://127.0.0.1:{port}"), "caBundle": ca}},
    });
    let helm = Program::new(tools::HELM.bin("helm")?)
        .env("HOME", site.dir())
        .args(["template", "capsule", "--no-hooks", "--namespace", NAMESPACE])
        .flag("--values", site.write("values.json", values.to_string())?)
        .arg(chart);
    kubectl.feed("apply --server-side", helm.run()?).result()?;

    site.write_identity("tls", &Ca::sandbox().server(&[])?)?;
    let token = kubectl.try_run("create token capsule --duration=24h")?;
    let kubeconfig = write_kubeconfig(site, "capsule.kubeconfig", cluster.url(), token.trim())?;
    let program = Program::new(binary)
        .env("KUBECONFIG", kubeconfig)
        .env("NAMESPACE", NAMESPACE)
        .env("SERVICE_ACCOUNT", "capsule")
        .flag("--webhook-port", port.to_string())
        .flag("--webhook-cert-path", site.dir())
        .args(["--zap-log-level=info", "--enable-leader-election"])
        .args(args);
    let capsule = site.spawn("capsule", program)?;
    for kind in ["validating", "mutating"] {
        let webhooks = format!("{kind}webhookconfiguration capsule-dynamic-webhook");
        capsule.wait_until(|| kubectl.try_get(&*webhooks))?;
    }
    Ok(capsule)
}

struct Client {
    admin: Api,
    /// One for each of a tenant's quota, limits and binding.
    children: [Arrivals; 3],
}

impl Client {
    fn new(cluster: &Cluster) -> Result<Self> {
        let admin = Api::admin(cluster)?;
        let kinds = [ChildKind::ResourceQuota, ChildKind::LimitRange, ChildKind::RoleBinding];
        let children = kinds.map(|kind| {
            Arrivals::watch(&admin, &kind.api_resource(), |child| {
                child.metadata.labels?.remove("projectcapsule.dev/tenant")
            })
        });
        Ok(Self { admin, children })
    }

    /// Gives how many tenants were finished within `limit`, and the time taken.
    async fn provision(&self, names: &[String], limit: Duration) -> Result<(usize, Duration)> {
        let started = Instant::now();
        // Capsule admits a namespace only once it has reconciled the tenant, so those come second.
        let namespace = async |name: &String| {
            while self.create_namespace(name).await.is_err() {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            Ok(())
        };
        let work = async {
            for_each(names, async |name: &String| self.create_tenant(name).await).await?;
            for_each(names, namespace).await?;
            for children in &self.children {
                // It may stall for longer than Arrivals waits. Only `limit` ends its turn.
                while children.of_all(names).await.is_err() {}
            }
            anyhow::Ok(())
        };
        tokio::time::timeout(limit, work).await.unwrap_or(Ok(()))?;
        let (time, seen) = (started.elapsed(), self.children.each_ref().map(Arrivals::now));
        let is_finished = |name: &&String| seen.iter().all(|seen| seen.contains_key(*name));
        Ok((names.iter().filter(is_finished).count(), time))
    }

    async fn create_tenant(&self, name: &str) -> Result<String> {
        let spec = json!({
            "owners": [{"kind": "User", "name": name, "clusterRoles": ["admin"]}],
            "resourceQuotas": {"scope": "Namespace", "items": [quota()]},
            "limitRanges": {"items": [limit_range()]},
        });
        let tenant = json!({
            "apiVersion": "capsule.clastix.io/v1beta2",
            "kind": "Tenant",
            "metadata": {"name": name},
            "spec": spec,
        });
        self.admin.create(TENANTS, tenant).await
    }

    /// As the tenant's owner, which is how a namespace joins a tenant.
    async fn create_namespace(&self, owner: &str) -> Result<()> {
        let namespace = json!({"metadata": {"name": format!("tenant-{owner}")}});
        let request = http::Request::post("/api/v1/namespaces")
            .header("content-type", "application/json")
            .header("impersonate-user", owner)
            .header("impersonate-group", "projectcapsule.dev")
            .body(namespace.to_string().into_bytes())?;
        let created: Value = self.admin.0.request(request).await?;
        ensure!(created["metadata"]["ownerReferences"].is_array(), "it joined no tenant");
        Ok(())
    }
}
