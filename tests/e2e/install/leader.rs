//! Two controllers and their Lease.

use anyhow::ensure;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tenure_tests::kubectl::is_ready;
use tenure_tests::replica::Replica;
use tenure_tests::{Options, eventually, items, private};

use super::tenant;
use crate::objects::settled_writes;

const FLEET: usize = 30;

fn leads(replica: &Replica) -> anyhow::Result<bool> {
    Ok(replica.metrics()?.get("tenure_leader") == Some(1.0))
}

#[test]
fn killing_the_leader_mid_fleet_hands_over_and_a_deposed_leader_stops() {
    let values = json!({"controller": {"concurrency": 1}});
    let sandbox =
        private(Options { controllers: 2, lease_seconds: Some(25), values, ..Options::default() });
    let (k, replicas) = (&sandbox.kubectl, &sandbox.release().controllers);
    let (first, second) =
        eventually("one leader", || match (leads(&replicas[0])?, leads(&replicas[1])?) {
            (true, false) => Ok((&replicas[0], &replicas[1])),
            (false, true) => Ok((&replicas[1], &replicas[0])),
            both => anyhow::bail!("who leads: {both:?}"),
        });
    let holder =
        || k.get("-n tenure-system lease tenure-controller")["spec"]["holderIdentity"].take();
    assert!(tenure_tests::text(&holder()).starts_with(&first.pod_name()));
    assert_eq!(second.metrics().unwrap().count("tenure_reconcile_total"), 0.0);

    let create = |range: std::ops::Range<usize>| {
        let tenants: Vec<_> = range.map(|n| tenant(&format!("fleet-{n}"))).collect();
        k.apply(json!({"apiVersion": "v1", "kind": "List", "items": tenants}));
    };
    create(0..FLEET - 10);
    eventually("the leader to be at work", || k.try_get("namespace tenant-fleet-0"));
    first.kill();
    create(FLEET - 10..FLEET);
    eventually("the fleet to be Ready", || {
        let tenants = k.try_get("platformtenants")?;
        let ready = items(&tenants["items"]).iter().filter(|tenant| is_ready(tenant)).count();
        ensure!(ready == FLEET, "{ready} are");
        Ok(())
    });
    assert!(leads(second).unwrap());
    let quotas = k.get("resourcequotas -A --field-selector=metadata.name=tenure-quota");
    assert_eq!(items(&quotas["items"]).len(), FLEET);

    // A write that is under way may still land, so it is frozen only once it has none.
    first.start().unwrap();
    eventually("each tenant's Event, which is its last write", || {
        let events = k.try_get("-n default events")?;
        for n in FLEET - 10..FLEET {
            let is_last = |event: &Value| {
                event["involvedObject"]["name"] == format!("fleet-{n}")
                    && event["reason"] == "Provisioned"
            };
            ensure!(items(&events["items"]).iter().any(is_last), "fleet-{n} has none");
        }
        ensure!(second.metrics()?.get("tenure_queue_depth") == Some(0.0), "more is queued");
        Ok(())
    });
    let mut writes = settled_writes(&sandbox).into_iter();
    let deposed = writes.rfind(|write| write.resource == "namespaces").unwrap().credential;

    // Frozen past its Lease, as on a node that stalls.
    second.signal(Signal::SIGSTOP);
    k.apply(tenant("meanwhile"));
    k.wait_ready("platformtenant meanwhile");
    assert!(leads(first).unwrap());
    let successors = settled_writes(&sandbox).into_iter().rfind(|w| w.name == "tenant-meanwhile");
    assert_ne!(successors.unwrap().credential, deposed, "the replicas cannot be told apart");

    // It wakes to work that nobody else is there to do first.
    first.kill();
    create(FLEET..FLEET + 5);
    let before = settled_writes(&sandbox).len();
    second.signal(Signal::SIGCONT);
    eventually("the deposed leader to exit", || {
        ensure!(!second.is_running(), "it runs");
        Ok(())
    });
    let mut late = settled_writes(&sandbox).split_off(before);
    late.retain(|write| write.credential == deposed);
    assert_eq!(late, [], "the deposed leader wrote");
    assert!(tenure_tests::text(&holder()).starts_with(&first.pod_name()));
    assert!(!k.exists(format!("namespace tenant-fleet-{FLEET}")));
}
