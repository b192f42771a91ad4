//! A fleet of boundary-only tenants: making it, and living with it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tenure_shared::names::INSTALLATION_LABEL;
use tenure_tests::{Process, block_on, items};

use crate::api::{RBAC, TENANTS, for_each};
use crate::arrivals::Arrivals;
use crate::figures::{Figures, quantile};
use crate::floor::Floor;
use crate::install::{Install, names};
use crate::{Flags, alternate, usage};

const SINGLES: usize = 50;
const IDLE: Duration = Duration::from_secs(10);

pub fn measure(flags: &Flags, figures: &mut Figures) -> Result<()> {
    figures.record("fleet.tenants", flags.tenants as f64)?;
    for round in 0..flags.rounds {
        for side in alternate(round, [floor, tenure]) {
            side(flags, figures, &Install::start(None)?)?;
        }
    }
    Ok(())
}

fn floor(flags: &Flags, figures: &mut Figures, install: &Install) -> Result<()> {
    let floor = Floor::take_over(install)?;
    fill(flags, figures, install, "floor", |names| floor.provision(names))
}

fn tenure(flags: &Flags, figures: &mut Figures, install: &Install) -> Result<()> {
    let ready = install.watch_ready();
    // As the floor has its model.
    install.provision(&ready, &names("first", 0..1))?;
    fill(flags, figures, install, "tenure", |names| install.provision(&ready, names))?;
    roll_out(figures, install, &ready)?;
    let peaks = || install.processes().map(usage::peak_mib);
    let before = peaks();
    restart(figures, install, &ready)?;
    for ((process, before), after) in install.processes().into_iter().zip(before).zip(peaks()) {
        figures.record(&format!("fleet.{}.peak_mib", process.name()), before?.max(after?))?;
    }
    idle(figures, install)?;
    add_unrelated(flags.unrelated, figures, install)
}

/// The whole fleet, and then new tenants one at a time.
fn fill(
    flags: &Flags,
    figures: &mut Figures,
    install: &Install,
    side: &str,
    provision: impl Fn(&[String]) -> Result<f64>,
) -> Result<()> {
    let writes = install.sandbox.tenure_writes().len();
    let (seconds, cpu) = install.cpu_during(|| provision(&names("fleet", 0..flags.tenants)))?;
    figures.record(&format!("fleet.{side}_s"), seconds)?;
    for (process, seconds) in cpu {
        figures.record(&format!("fleet.cpu.{side}.{process}_s"), seconds)?;
    }
    let bindings = install.admin.read(&format!("{RBAC}/rolebindings?{}", ours()))?;
    ensure!(items(&bindings["items"]).len() > flags.tenants, "some tenants have no RoleBinding");
    let writes = (install.sandbox.tenure_writes().len() - writes) as f64;
    figures.record(&format!("fleet.{side}_writes_per_tenant"), writes / flags.tenants as f64)?;

    let singles: Result<Vec<_>> = names("single", 0..SINGLES).chunks(1).map(provision).collect();
    figures.record(&format!("single.{side}_ms"), quantile(&singles?, 0.5) * 1e3)
}

fn ours() -> String {
    format!("labelSelector={INSTALLATION_LABEL}")
}

/// Changes every tenant's quota, and adds tenants while that goes on.
fn roll_out(figures: &mut Figures, install: &Install, ready: &Arrivals) -> Result<()> {
    install.wait_quiet()?;
    let fleet: Vec<_> = ready.now().into_keys().collect();
    let quotas = tenure_shared::plan::children::ChildKind::ResourceQuota.api_resource();
    let changed = Arrivals::watch(&install.admin, &quotas, |quota| {
        let tenant = quota.metadata.namespace?.strip_prefix("tenant-")?.into();
        (quota.data["spec"]["hard"]["pods"] == "101").then_some(tenant)
    });
    let started = Instant::now();
    let edit = json!({"spec": {"quota": {"hard": {"pods": "101"}}}});
    let profile = "/apis/tenure.dev/v1alpha1/tenantprofiles/default";
    block_on(install.admin.merge(profile, edit))?;
    block_on(changed.of(fleet.iter().min().context("the fleet is empty")?))?;
    let add = |name| install.provision(ready, name);
    let newcomers = names("newcomer", 0..5);
    let waits = newcomers.chunks(1).map(add).collect::<Result<Vec<_>>>()?;
    let ended = block_on(changed.of_all(&fleet))?;
    figures.record("rollout.slowest_new_tenant_ms", quantile(&waits, 1.0) * 1e3)?;
    figures.record("rollout.time_ms", (ended - started).as_secs_f64() * 1e3)?;
    install.wait_quiet()
}

/// From starting the controller until a tenant that was created meanwhile is Ready.
fn restart(figures: &mut Figures, install: &Install, ready: &Arrivals) -> Result<()> {
    let (sandbox, latecomer) = (&install.sandbox, "latecomer");
    sandbox.controller().stop()?;
    let writes = sandbox.tenure_writes().len();
    sandbox.webhook().restart()?;
    sandbox.release().wait_admitting()?;
    block_on(install.admin.create(TENANTS, install.tenant(latecomer)))?;

    let labelled =
        ["/api/v1/resourcequotas", "/api/v1/limitranges", &format!("{RBAC}/rolebindings")]
            .map(|path| format!("{path}?{}", ours()));
    let lists = [TENANTS, "/api/v1/namespaces"].into_iter().chain(labelled.iter().map(|p| &**p));
    let started = Instant::now();
    block_on(try_join_all(lists.map(|path| install.admin.get(path))))?;
    figures.record("restart.list_ms", started.elapsed().as_secs_f64() * 1e3)?;

    let started = Instant::now();
    Process::start(sandbox.controller())?;
    let working = block_on(ready.of(latecomer))?;
    figures.record("restart.tenure_ms", (working - started).as_secs_f64() * 1e3)?;
    install.wait_quiet()?;
    let others = sandbox.tenure_writes().into_iter().skip(writes).filter(|write| {
        // An Event has no name until the API server gives it one. The latecomer is due one.
        ![&write.name, &write.namespace].iter().any(|name| name.contains(latecomer))
            && write.resource != "events"
    });
    let events = sandbox.tenure_writes().into_iter().skip(writes);
    let events = events.filter(|write| write.resource == "events").skip(1);
    figures.record("restart.writes", others.chain(events).count() as f64)
}

fn idle(figures: &mut Figures, install: &Install) -> Result<()> {
    let writes = install.sandbox.tenure_writes().len();
    let cpu = install.total(usage::cpu_seconds)?;
    std::thread::sleep(IDLE);
    let cpu = install.total(usage::cpu_seconds)? - cpu;
    figures.record("idle.millicores", cpu / IDLE.as_secs_f64() * 1e3)?;
    figures.record("idle.writes", (install.sandbox.tenure_writes().len() - writes) as f64)
}

/// Other people's objects, of the kinds that Tenure also writes, in the tenants' namespaces.
fn add_unrelated(count: usize, figures: &mut Figures, install: &Install) -> Result<()> {
    let before = install.total(usage::resident_mib)?;
    let add = async |number: usize| {
        let (admin, name) = (&install.admin, format!("unrelated-{number}"));
        let place = format!("namespaces/tenant-single-{:05}", number % SINGLES);
        let metadata = json!({"name": name});
        let secret = json!({"metadata": metadata, "stringData": {"key": "x".repeat(1024)}});
        admin.create(&format!("/api/v1/{place}/secrets"), secret).await?;
        let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
        let role = json!({"metadata": metadata, "rules": rules});
        admin.create(&format!("{RBAC}/{place}/roles"), role).await?;
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"kind": "Role", "name": name},
            "subjects": [{"kind": "User", "name": name}],
        });
        admin.create(&format!("{RBAC}/{place}/rolebindings"), binding).await
    };
    block_on(for_each(0..count, add))?;
    install.wait_quiet()?;
    figures.record("unrelated.growth", install.total(usage::resident_mib)? / before)
}
