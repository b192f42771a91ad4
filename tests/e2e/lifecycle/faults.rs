//! Outages, crashes and requests that overtake each other.

use std::net::TcpListener;
use std::process::Stdio;

use anyhow::ensure;
use serde_json::json;
use tenure_tests::{eventually, items, text};

use super::world::{
    Case, NOTHING, disrupts_tenure, needs_tenure, printed, takes_storage, with_bucket, world,
};

#[test]
fn a_provider_outage_shows_in_the_registry_with_its_reason_and_clears() {
    let (_turn, case, _storage) = (needs_tenure(), Case::new("outage"), takes_storage());
    case.ask("create", &with_bucket()).allowed();

    world().storage.close();
    let row = case.wait_row(json!({"phase": "Degraded", "reason": "ProviderUnavailable"}));
    let failing = items(&row["conditions"]).iter().filter(|found| found["status"] == "False");
    let failing: Vec<_> = failing.map(|found| text(&found["type"])).collect();
    assert_eq!(failing, ["Ready", "StorageReady"]);
    assert_eq!(row["tenant_id"], case.organization());

    world().storage.open().unwrap();
    case.wait_row(json!({"phase": "Ready", "reason": "Provisioned", "revision": 1}));
}

#[test]
fn a_deletion_during_provisioning_ends_the_create_and_leaves_nothing() {
    let (_turn, case, _storage) = (needs_tenure(), Case::new("midway"), takes_storage());
    // Without S3 the provisioning cannot finish first.
    world().storage.close();
    std::thread::scope(|scope| {
        let create = scope.spawn(|| case.ask("create", &with_bucket()));
        case.wait_row(json!({"outcome": "Pending", "reason": "ProviderUnavailable"}));
        case.delete("--no-wait").allowed();
        create.join().unwrap().denied("a later request");
    });
    case.wait_row(json!({"outcome": "Pending", "phase": "Terminating"}));
    world().storage.open().unwrap();
    assert_eq!(printed(case.delete(""))["phase"], "Deleted");
    assert_eq!(case.remains(), NOTHING);
}

#[test]
fn a_webhook_outage_is_retried() {
    let (_turn, case) = (disrupts_tenure(), Case::new("retry"));
    let webhook = world().sandbox.webhook();
    webhook.kill();
    case.ask("create --no-wait", &json!({})).allowed();
    let row = case.wait_retrying("failed calling webhook");
    webhook.start().unwrap();
    world().sandbox.release().wait_admitting().unwrap();
    assert_eq!(row["outcome"], "Pending");
    case.wait_row(json!({"phase": "Ready", "outcome": "Succeeded", "retrying": null}));
}

#[test]
fn a_worker_that_is_killed_in_an_activity_or_in_a_deletion_loses_nothing() {
    let (_turn, case) = (needs_tenure(), Case::new("killed"));
    let kubectl = &world().sandbox.kubectl;
    case.worker.stop().unwrap();
    assert!(case.worker.exit_status().unwrap().success());
    case.ask("create --no-wait", &json!({"database": {"enabled": true}})).allowed();

    // Holds the worker between its write to Kubernetes and its note of that.
    let blocker = case.sql().unwrap();
    blocker.query("BEGIN; SELECT FROM tenants FOR UPDATE").unwrap();
    case.start_worker().unwrap();
    let uid = kubectl.wait_until(&case.object, "to exist", |_| true)["metadata"]["uid"].take();
    case.worker.kill();
    blocker.query("COMMIT").unwrap();
    assert_eq!(case.row()["submitted_revision"], 0);

    case.start_worker().unwrap();
    let row = case.wait_row(json!({"phase": "Ready", "outcome": "Succeeded"}));
    assert_eq!(row["tenant_id"], case.organization());
    assert_eq!(kubectl.get(&case.object)["metadata"]["uid"], uid);

    // No watch sees this one go.
    let hold = format!("-n tenant-{} configmap hold", case.tenant);
    kubectl.run(format!("-n tenant-{} create configmap hold", case.tenant));
    kubectl.patch(&hold, json!({"metadata": {"finalizers": ["example.com/hold"]}})).allowed();
    case.delete("--no-wait").allowed();
    case.wait_row(json!({"phase": "Terminating"}));
    case.worker.kill();
    kubectl.patch(&hold, json!({"metadata": {"finalizers": null}})).allowed();
    kubectl.wait_gone(&case.object);
    case.start_worker().unwrap();
    case.wait_row(json!({"phase": "Deleted", "outcome": "Succeeded"}));
    assert_eq!(case.remains(), NOTHING);
}

#[test]
fn a_command_that_dies_between_storing_and_signalling_is_recovered() {
    let (_turn, case) = (needs_tenure(), Case::new("orphan"));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let program = case.program.clone().args(["create", &case.tenant]);
    let program = program.env("TEMPORAL_ADDRESS", silent.local_addr().unwrap().to_string());
    let mut command = program.command().stderr(Stdio::null()).spawn().unwrap();
    eventually("the request to be stored", || {
        ensure!(case.sql()?.query("SELECT name FROM tenants")?.len() == 1);
        Ok(())
    });
    command.kill().unwrap();
    command.wait().unwrap();
    case.wait_row(json!({"phase": "Ready", "outcome": "Succeeded"}));
}

#[test]
fn a_deletion_that_overtakes_an_update_to_retain_keeps_the_data() {
    let (_turn, case) = (needs_tenure(), Case::new("retain"));
    let mut spec = json!({"database": {"enabled": true}});
    case.ask("create", &spec).allowed();
    case.worker.stop().unwrap();
    spec["deletionPolicy"] = "Retain".into();
    case.ask("update --no-wait", &spec).allowed();
    case.delete("--no-wait").allowed();
    case.start_worker().unwrap();
    case.wait_row(json!({"phase": "Deleted", "outcome": "Succeeded"}));
    let remains = case.remains();
    assert!(remains.starts_with(&["namespace", "database", "role"]), "{remains:?}");
}

#[test]
fn a_deletion_in_its_grace_period_can_be_turned_into_a_retention() {
    let (_turn, case) = (needs_tenure(), Case::new("regret"));
    world().sandbox.kubectl.apply(json!({
        "apiVersion": "tenure.dev/v1alpha1", "kind": "TenantProfile",
        "metadata": {"name": "slow"}, "spec": {"deletionGracePeriod": "1h"},
    }));
    eventually("the webhook to know the profile", || {
        case.ask("create", &json!({"profile": "slow"})).result()
    });
    case.delete("--no-wait").allowed();
    case.wait_row(json!({"phase": "Terminating", "reason": "GracePeriod"}));
    let retained = printed(case.ask("update", &json!({"deletionPolicy": "Retain"})));
    assert_eq!(retained["phase"], "Deleted");
    assert!(case.remains().starts_with(&["namespace"]));
}
