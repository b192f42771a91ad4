//! Each release, with tenants in every state, is upgraded to the checkout.

mod fleet;
mod snapshot;

use std::path::Path;

use anyhow::ensure;
use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::sandbox::Stage;
use tenure_tests::{
    Options, Program, Sandbox, eventually, in_repository, items, private, text, tools,
};

use crate::fixtures::RELEASES;
use crate::objects::settled_writes;
use crate::released::Released;
use crate::tenant::{Tenant, assert_refused, everything, with_providers};
use fleet::{Fleet, expect_operator_reads, workload};
use snapshot::Snapshot;

const STALE: &str = "not reconciled since the upgrade";

#[test]
fn every_release_upgrades_to_the_checkout_with_its_tenants_whole() {
    for commit in RELEASES {
        eprintln!("Upgrading from {commit}");
        upgrade_from(&Released::at(commit).unwrap());
    }
}

fn upgrade_from(released: &Released) {
    let values = json!({
        "maxConcurrentDeletions": 0, "webhook": {"drainSeconds": 0},
        "storage": {"isolationCheckSeconds": null}, "database": {"allowedExtensions": null},
    });
    let sandbox = private(Options { stage: Stage::Cluster, ..with_providers(values) });
    let release = sandbox.release();
    release.set_chart(&released.chart);
    release.replicas().for_each(|replica| replica.set_binaries(Some(&released.binaries)));
    release.install().allowed();
    release.start().unwrap();
    assert_runs_from(&sandbox, &released.binaries);
    let fleet = Fleet::create(&sandbox);

    sandbox.controller().stop().unwrap();
    let before = Snapshot::take(&sandbox, &fleet);
    mark_every_part_stale(&sandbox, &fleet);
    release.set_chart(&in_repository("manifests/chart"));
    release.replicas().for_each(|replica| replica.set_binaries(None));
    release.upgrade(json!({})).allowed();
    release.roll().unwrap();
    assert_runs_from(&sandbox, tools::built("tenure-controller").unwrap().parent().unwrap());

    every_part_is_reconciled(&sandbox, &fleet);
    the_retained_one_is_found(&sandbox, &fleet);
    the_store_is_checked_and_each_policy_is_replaced(&sandbox, &fleet);
    the_controller_falls_silent(&sandbox, &fleet);
    before.assert_kept_in(&Snapshot::take(&sandbox, &fleet));
    old_credentials_reach_the_old_data(&fleet);
    withdrawn_access_stays_withdrawn(&fleet);
    allowlists_hold_and_still_follow_workloads(&sandbox, &fleet);
    what_was_set_aside_comes_back(&sandbox, &fleet);
    confirming_the_held_one_removes_it(&sandbox, &fleet);
}

fn assert_runs_from(sandbox: &Sandbox, folder: &Path) {
    for replica in sandbox.release().replicas() {
        let running = std::fs::read_link(format!("/proc/{}/exe", replica.pid().unwrap())).unwrap();
        assert_eq!(running.parent().unwrap(), folder.canonicalize().unwrap());
    }
}

/// No metric names a tenant. But a part's condition stays as stored until its provider has
/// reported, so a planted message shows which have yet to.
fn mark_every_part_stale(sandbox: &Sandbox, fleet: &Fleet) {
    for object in fleet.objects() {
        let mut conditions = sandbox.kubectl.get(&object)["status"]["conditions"].take();
        for condition in conditions.as_array_mut().unwrap() {
            condition["message"] = STALE.into();
        }
        let patch = json!({"status": {"conditions": conditions}});
        sandbox.kubectl.patch(format!("{object} --subresource=status"), patch).allowed();
    }
}

fn every_part_is_reconciled(sandbox: &Sandbox, fleet: &Fleet) {
    for object in fleet.objects() {
        sandbox.kubectl.wait_until(&object, "every part to be reconciled", |tenant| {
            items(&tenant["status"]["conditions"]).iter().all(|it| it["message"] != STALE)
        });
    }
    wait_for_a_resync(sandbox, fleet);
}

/// Waits until each provider's step has run once more for each tenant, at the least.
fn wait_for_a_resync(sandbox: &Sandbox, fleet: &Fleet) {
    let identity = sandbox.providers().keycloak().map(|_| "identity");
    let runs = |step| {
        sandbox.controller_metrics().count(&format!("tenure_reconcile_total{{step=\"{step}\"}}"))
    };
    // Twice as many, since the tenants' turns are not in step.
    let due = |step| (step, runs(step) + 2.0 * fleet.served().len() as f64);
    let steps: Vec<_> = ["storage", "database"].into_iter().chain(identity).map(due).collect();
    eventually("a resync of every tenant", || {
        ensure!(steps.iter().all(|&(step, due)| runs(step) >= due), "due: {steps:?}");
        Ok(())
    });
}

/// The release's policy did not let a tenant tag a version. The snapshot shows that keys stay.
fn the_store_is_checked_and_each_policy_is_replaced(sandbox: &Sandbox, fleet: &Fleet) {
    let result = "-n tenure-system configmap tenure-store-isolation";
    sandbox
        .kubectl
        .wait_until(result, "a result", |it| it["data"].to_string().contains("checkedAt"));
    let tenant = &fleet.full;
    let record = tenant.get()["metadata"]["annotations"]["tenure.dev/provisioned-storage"].take();
    let record: serde_json::Value = serde_json::from_str(text(&record)).unwrap();
    let made = sandbox.providers().store().identities(&tenant.slug).unwrap();
    let policies: Vec<_> = made[1..].iter().map(|(name, _)| name).collect();
    assert_eq!(policies, [text(&record["iamPolicy"])], "{made:?}");
    assert_eq!(record["iamAccount"], "arn:aws:iam::");
}

/// By now it has made the writes that bring older records up to date.
fn the_controller_falls_silent(sandbox: &Sandbox, fleet: &Fleet) {
    let written = settled_writes(sandbox).len();
    wait_for_a_resync(sandbox, fleet);
    assert_eq!(settled_writes(sandbox)[written..], []);
}

fn old_credentials_reach_the_old_data(fleet: &Fleet) {
    for (tenant, old) in [&fleet.full, &fleet.waiting, &fleet.held].into_iter().zip(&fleet.current)
    {
        assert_eq!(old.keys.get(&tenant.bucket, "kept").unwrap(), tenant.slug);
        let session = Session::from_url(&old.url).unwrap();
        assert_eq!(session.query("SELECT it FROM kept").unwrap(), [&*tenant.slug]);
    }
    let other = format!("{}--other", fleet.shrunk.slug);
    fleet.before_shrinking.keys.put(&other, "works", "").unwrap();
    assert_eq!(fleet.waiting.get()["status"]["deletion"], "Waiting");
    assert_eq!(fleet.held.get()["status"]["deletion"], "Held");
}

fn withdrawn_access_stays_withdrawn(fleet: &Fleet) {
    for (tenant, old, refusal) in [
        (&fleet.full, &fleet.before_rotation, "InvalidAccessKeyId"),
        (&fleet.shrunk, &fleet.before_shrinking, "AccessDenied"),
        (&fleet.retained, &fleet.before_retention, "InvalidAccessKeyId"),
    ] {
        assert_refused(old.keys.get(&tenant.bucket, "kept"), refusal);
        assert_refused(Session::from_url(&old.url), "password authentication failed");
    }
}

fn allowlists_hold_and_still_follow_workloads(sandbox: &Sandbox, fleet: &Fleet) {
    for namespace in [&fleet.full.namespace, &fleet.team] {
        expect_operator_reads(sandbox, namespace, "kms", true);
        expect_operator_reads(sandbox, namespace, "later", false);
        sandbox.kubectl.in_namespace(namespace).apply(workload("second", "later"));
        expect_operator_reads(sandbox, namespace, "later", true);
    }
}

fn plugin(sandbox: &Sandbox, command: &str, tenant: &Tenant) -> anyhow::Result<String> {
    let plugin = Program::new(tools::built("kubectl-tenure")?).args([command, &tenant.slug]);
    plugin.env("KUBECONFIG", sandbox.cluster().kubeconfig()).run()
}

/// The release wrote no record of it.
fn the_retained_one_is_found(sandbox: &Sandbox, fleet: &Fleet) {
    let tenant = &fleet.retained;
    let identity = fleet.retained_id.as_str().map(|_| format!("Organization {}", tenant.slug));
    eventually("all that it kept to be listed", || {
        let listed = plugin(sandbox, "retained", tenant)?;
        let mut kept =
            [&tenant.namespace, &tenant.bucket, &tenant.database].into_iter().chain(&identity);
        ensure!(kept.all(|name| listed.contains(name)), "{listed}");
        Ok(())
    });
}

fn what_was_set_aside_comes_back(sandbox: &Sandbox, fleet: &Fleet) {
    plugin(sandbox, "restore", &fleet.retained).unwrap();
    fleet.shrunk.edit(everything()).wait_ready();
    fleet.shrunk.assert_has_data();
    assert_eq!(fleet.retained.wait_ready()["status"]["tenantId"], fleet.retained_id);
    fleet.retained.assert_has_data();
}

fn confirming_the_held_one_removes_it(sandbox: &Sandbox, fleet: &Fleet) {
    let held = &fleet.held;
    let uid = held.get()["metadata"]["uid"].take();
    sandbox.kubectl.run(format!(
        "annotate {} tenure.dev/confirm-delete={}",
        held.object,
        text(&uid)
    ));
    held.wait_gone();
    assert_eq!(held.traces(), [""; 0]);
    fleet.waiting.assert_has_data();
}
