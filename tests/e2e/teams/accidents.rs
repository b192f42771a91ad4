//! Deletions that must destroy nothing else, and hold up nobody else.

use serde_json::json;
use tenure_tests::{Options, eventually, private, shared, text};

use super::Team;
use crate::objects::expect_can;

#[test]
fn deleting_the_home_namespace_destroys_no_other() {
    let entries = json!({"additionalNamespaces": [{"name": "prod"}]});
    let team = Team::ready(&shared().kubectl, "homeless", json!({}), entries);
    team.request("preview", json!({"deletionPolicy": "Delete"}));
    ["prod", "preview"].iter().for_each(|name| team.furnish(name));

    let home = format!("namespace {}", team.home);
    let was = team.admin.get(&home);
    team.admin.run(format!("delete {home} --wait=false"));
    team.admin.wait_until(&home, "a new one", |it| it["metadata"]["uid"] != was["metadata"]["uid"]);
    expect_can(&team.owner, "create namespacerequests", true);
    team.expect_left("preview");
    team.assert_intact("prod");
    assert!(team.owner.in_namespace(&team.namespace("prod")).can("create pods"));
    assert!(team.expect_event("NamespaceRecreated").contains(&team.home));

    team.request("preview", json!({}));
    team.assert_intact("preview");
}

#[test]
fn many_deleted_requests_hold_up_no_other_tenant_and_deleting_their_crd_retains_them_all() {
    let sandbox =
        private(Options { values: json!({"maxConcurrentDeletions": 1}), ..Options::default() });
    let admin = &sandbox.kubectl;
    let [team, other, leaving] =
        ["busy", "other", "leaving"].map(|it| Team::ready(admin, it, json!({}), json!({})));
    for (team, name) in [(&team, "a"), (&team, "b"), (&team, "c"), (&other, "a")] {
        team.request(name, json!({}));
        team.furnish(name);
    }

    sandbox.controller().stop().unwrap();
    team.owner.run("delete namespacerequest a b --wait=false");
    sandbox.controller().start().unwrap();
    let held = team.owner.wait_condition("namespacerequest a", "Ready", "False", "DeletionHeld");
    other.owner.run("delete namespacerequest a");
    assert!(!admin.exists(["namespace", &other.namespace("a")]));
    admin.run(format!("delete {}", leaving.object));
    assert!(!admin.exists(["namespace", &leaving.home]));
    let metrics = sandbox.controller_metrics();
    assert_eq!(metrics.get(r#"tenure_namespace_requests{phase="Terminating"}"#), Some(2.0));
    let held_back = r#"tenure_additional_namespaces{origin="Request",state="held"}"#;
    eventually("both to be held", || {
        anyhow::ensure!(sandbox.controller_metrics().get(held_back) == Some(2.0), "they are not");
        Ok(())
    });
    assert_eq!(metrics.get("tenure_held_deletions"), Some(0.0));

    team.assert_intact("a");
    team.owner.run(text(&held["message"]).split_once("kubectl ").unwrap().1);
    team.owner.wait_gone("namespacerequest a");
    assert!(!admin.exists(["namespace", &team.namespace("a")]));

    admin.run("delete crd namespacerequests.tenure.dev");
    team.expect_left("b");
    team.expect_left("c");
    admin.wait_ready(&team.object);
    team.expect_pods("home", 20);
}
