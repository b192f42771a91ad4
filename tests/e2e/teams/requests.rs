//! What an owner can do with a NamespaceRequest, and what she cannot.

use serde_json::json;
use tenure_tests::plugin::Plugin;
use tenure_tests::{shared, text};

use super::{Team, request, run_pods};
use crate::install::monitoring::argo_health;
use crate::objects::expect_can;

#[test]
fn an_owner_gets_a_namespace_out_of_the_budget_and_a_refusal_says_what_is_left() {
    let team = Team::ready(&shared().kubectl, "preview", json!({}), json!({}));
    let (admin, owner) = (&team.admin, &team.owner);
    let first = team.request("first", json!({"quotaPercent": 30}));
    assert_eq!(first["status"]["namespace"], team.namespace("first"));
    assert_eq!(argo_health(&first), "Healthy");
    run_pods(&owner.in_namespace(&team.namespace("first")), 1);
    team.expect_pods("first", 6);
    team.expect_pods("home", 14);

    let refused = team.try_request("second", json!({"quotaPercent": 30}));
    refused.denied("OverBudget").denied("pods 4 of 20").denied("together may take 50%");
    team.request("second", json!({"quotaPercent": 20, "deletionPolicy": "Retain"}));
    let resize =
        |percent| owner.patch("namespacerequest first", json!({"spec": {"quotaPercent": percent}}));
    resize(40).denied("pods 6 of 20");
    resize(10).allowed();
    team.expect_pods("first", 2);

    // It does not take what the home is using.
    team.expect_pods("home", 14);
    run_pods(owner, 12);
    let pods = |count| json!({"quotaPercent": 0, "quota": {"hard": {"pods": count}}});
    team.try_request("third", pods(3)).denied("pods 2 of 20");
    team.request("third", pods(2));
    team.try_request("fourth", json!({"quotaPercent": 0})).denied("RequestLimitReached");

    team.furnish("second");
    owner.run("delete namespacerequest second");
    team.expect_left("second");
    team.try_request("fourth", json!({"quotaPercent": 0})).denied("retained ones included");
    team.request("second", json!({"quotaPercent": 10}));
    expect_can(&owner.in_namespace(&team.namespace("second")), "get configmaps", true);
    team.assert_intact("second");

    owner.run("delete namespacerequest first");
    assert!(!admin.exists(["namespace", &team.namespace("first")]));
    team.expect_pods("home", 16);

    // The oldest is served first when the budget drops.
    team.request("young", pods(2));
    team.edit(json!({"quota": {"hard": {"pods": 6}}}));
    let short = owner.wait_condition("namespacerequest young", "Ready", "False", "OverBudget");
    assert!(text(&short["message"]).contains("pods 1 of 6"), "{short:#}");
    assert_eq!(argo_health(&owner.get("namespacerequest young")), "Degraded");
    team.expect_pods("third", 2);
    team.expect_pods("young", 1);
}

#[test]
fn a_request_reaches_only_its_own_tenant_and_never_a_namespace_of_the_spec() {
    let admin = &shared().kubectl;
    let entries = json!({"additionalNamespaces": [{"name": "prod"}]});
    let team = Team::ready(admin, "mine", json!({}), entries);
    let closed = Team::ready(admin, "theirs", json!({"namespaceRequests": null}), json!({}));
    let (owner, any) = (&team.owner, || request("preview", json!({})));

    closed.try_request("preview", json!({})).denied("RequestsNotAllowed");
    owner.in_namespace(&closed.home).feed("create", any()).denied("cannot create resource");
    let in_prod = owner.in_namespace(&team.namespace("prod"));
    expect_can(&in_prod, "create namespacerequests", true);
    in_prod.feed("create", any()).denied(&format!("create the request in {}", team.home));
    team.try_request("prod", json!({})).denied("belongs to the tenant's spec");
    team.try_request("a.b", json!({})).denied("is not a DNS label");
    admin.run(["create", "namespace", &team.namespace("taken")]);
    team.try_request("taken", json!({})).denied("exists already");

    team.request("preview", json!({}));
    let parent = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": "1"}]);
    let owned = json!({"metadata": {"ownerReferences": parent}});
    owner.patch("namespacerequest preview", owned).denied("OwnerReferenceForbidden");
    let forged = json!({"status": {"namespace": team.namespace("prod"), "deletion": "Purging"}});
    owner.patch("namespacerequest preview --subresource=status", forged).denied("cannot");
    let relabel = format!(
        "annotate namespace {} tenure.dev/origin=Request/prod --overwrite",
        team.namespace("prod")
    );
    in_prod.attempt(relabel).denied("cannot patch resource");

    // Once the spec lists it, it is the spec's, and deleting the request destroys nothing.
    team.furnish("preview");
    team.edit(json!({"additionalNamespaces": [{"name": "prod"}, {"name": "preview"}]}));
    owner.wait_condition("namespacerequest preview", "Ready", "False", "NamespaceTaken");
    owner.run("delete namespacerequest preview");
    team.assert_intact("preview");
    expect_can(&owner.in_namespace(&team.namespace("preview")), "create pods", true);
}

#[test]
fn a_deleted_request_is_served_through_the_grace_period_and_can_be_kept() {
    let grace = json!({"deletionGracePeriod": "72h"});
    let team = Team::ready(&shared().kubectl, "graced", grace, json!({}));
    let owner = &team.owner;
    for name in ["kept", "hurried"] {
        team.request(name, json!({}));
        team.furnish(name);
        owner.run(format!("delete namespacerequest {name} --wait=false"));
        owner.wait_condition(&format!("namespacerequest {name}"), "Ready", "False", "GracePeriod");
        assert!(owner.in_namespace(&team.namespace(name)).can("create pods"));
    }
    let mut again = request("kept", json!({}));
    again["metadata"]["namespace"] = team.home.clone().into();
    Plugin::of(shared()).feed("plan", again).says("an apply does not undo that");
    owner.patch("namespacerequest kept", json!({"spec": {"deletionPolicy": "Retain"}})).allowed();
    owner.wait_gone("namespacerequest kept");
    team.expect_left("kept");

    team.assert_intact("hurried");
    let uid = owner.get("namespacerequest hurried")["metadata"]["uid"].clone();
    owner.run(format!("annotate namespacerequest hurried tenure.dev/purge-now={}", text(&uid)));
    owner.wait_gone("namespacerequest hurried");
    assert!(!team.admin.exists(["namespace", &team.namespace("hurried")]));

    team.admin.run(format!("delete {} --wait=false", team.object));
    assert!(team.expect_event("GracePeriod").contains("is not destroyed before"));
    team.try_request("late", json!({})).denied("TenantTerminating");
}

#[test]
fn an_idle_home_makes_room_while_a_shrunken_namespace_still_uses_more_than_its_share() {
    let team = Team::ready(&shared().kubectl, "overused", json!({}), json!({}));
    team.request("busy", json!({"quotaPercent": 20}));
    run_pods(&team.inside("busy"), 4);
    team.owner.patch("namespacerequest busy", json!({"spec": {"quotaPercent": 5}})).allowed();
    team.expect_pods("busy", 1);
    team.request("next", json!({"quotaPercent": 15}));
    team.expect_pods("next", 3);
    team.expect_pods("home", 13);
    team.inside("busy").run("delete pods --all");
    team.expect_pods("home", 16);
}
