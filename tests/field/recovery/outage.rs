//! A long outage of every provider must not become a load on the control plane.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;
use tenure_tests::kubectl::condition;
use tenure_tests::proxy::{Before, Call, Faults, NoFaults, System};
use tenure_tests::{harness, items, text, unique, wait_for};

use crate::fault_rig::rig::{Lease, Rig};
use crate::fault_rig::state::{Observer, TENANTS};
use crate::fault_rig::{exhaustive, full_tenant};
use crate::objects::list;

struct ProvidersDown;

impl Faults for ProvidersDown {
    fn before(&self, call: &Call) -> Before {
        match call.system {
            System::Kubernetes => Before::Pass,
            _ => Before::Refuse(503),
        }
    }
}

#[test]
fn events_retries_and_memory_stay_bounded_through_a_provider_outage() -> Result<()> {
    let providers = harness::providers();
    if providers.keycloak_or_skip().is_none() {
        return Ok(());
    }
    let (tenants, rounds) = if exhaustive() { (100, 11) } else { (12, 8) };
    // As shipped, so that only the backoff sets the pace.
    let rig = Rig::start(providers, harness::resync_every(600), Lease::Long)?;
    let (observer, controller) = (Observer::new(&rig.sandbox), rig.sandbox.controller());
    let pid = controller.pid();
    rig.proxy.inject(Arc::new(ProvidersDown));
    let slugs: Vec<_> = (0..tenants).map(|_| unique("outage")).collect();
    let began = Instant::now();
    rig.sandbox.kubectl.apply(list(slugs.iter().map(|slug| full_tenant(slug))));

    let events = || observer.get("/api/v1/events?fieldSelector=involvedObject.kind=PlatformTenant");
    wait_for("every tenant to report the outage", || {
        let events = events()?;
        for tenant in items(&observer.get(TENANTS)?["items"]) {
            ensure!(condition(tenant, "NamespaceReady")["status"] == "True", "{tenant:#}");
            for part in ["IdentityReady", "StorageReady", "DatabaseReady"] {
                let reason = &condition(tenant, part)["reason"];
                ensure!(text(reason).starts_with("Provider"), "{part} is {reason}");
            }
            // The Event follows the status.
            let announces = |event: &Value| {
                event["involvedObject"]["uid"] == tenant["metadata"]["uid"]
                    && event["reason"] == condition(tenant, "Ready")["reason"]
            };
            ensure!(items(&events["items"]).iter().any(announces), "no Event for {tenant:#}");
        }
        Ok(())
    })?;
    // The most failures that a step has had for each tenant, once every step has had `rounds`.
    let failures_after = |rounds: f64| {
        wait_for("retries", || {
            let metrics = controller.metrics()?;
            let failures = ["identity", "storage", "database"].map(|step| {
                let series = format!(r#"tenure_reconcile_errors_total{{step="{step}"}}"#);
                metrics.count(&series) / f64::from(tenants)
            });
            ensure!(failures.iter().all(|n| *n >= rounds), "{failures:?} for each tenant");
            Ok((failures.into_iter().fold(0.0, f64::max), metrics))
        })
    };
    let (failures, early) = failures_after(6.0)?;
    let writes = rig.proxy.write_count();
    let (failures, late) = failures_after(f64::from(rounds).max(failures.floor() + 1.0))?;

    // A slow machine only makes this easier to meet.
    let seconds = began.elapsed().as_secs_f64();
    let allowed = 9.0 + seconds.log2();
    assert!(failures <= allowed, "{failures} tries in {seconds} s is no exponential backoff");
    let writes = rig.proxy.writes_since(writes);
    assert!(writes.is_empty(), "a retry that fails as before wrote {writes:#?}");
    let events = items(&events()?["items"]).len();
    assert!((slugs.len()..=8 * slugs.len()).contains(&events), "{events} Events");
    // There are more tenants than workers, so a queue empties only if retries wait outside it.
    for step in ["identity", "storage", "database"] {
        wait_for(&format!("the {step} queue to empty between retries"), || {
            let series = format!(r#"tenure_queue_depth{{queue="{step}"}}"#);
            let depth = controller.metrics()?.get(&series);
            ensure!(depth == Some(0.0), "{depth:?} are queued");
            Ok(())
        })?;
    }
    let [before, after] = [early, late].map(|m| m.count("process_resident_memory_bytes") / 1e6);
    assert!(before > 0.0 && after < before * 1.1, "memory grew from {before} to {after} MB");
    println!("{failures} tries in {seconds:.0} s; {events} Events; {before:.1} to {after:.1} MB");

    rig.proxy.inject(Arc::new(NoFaults));
    for slug in &slugs {
        observer.wait_ready(slug)?;
    }
    assert_eq!(controller.pid(), pid, "the controller was restarted");
    Ok(())
}
