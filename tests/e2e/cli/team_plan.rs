//! What `plan` says of a team is what then happens, in each of its namespaces.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tenure_tests::{items, shared, text};

use super::{team::Team, *};
use crate::objects::*;

/// By namespace, kind and name: the settings of each of Tenure's objects.
type World = BTreeMap<String, Value>;

fn observe(team: &Team) -> World {
    let labelled = team.admin.get(format!("namespaces -l tenure.dev/tenant={}", team.slug));
    let mut world = World::new();
    for namespace in items(&labelled["items"]).iter().map(|it| text(&it["metadata"]["name"])) {
        world.insert(format!("{namespace} Namespace"), Value::Null);
        let kinds = "quota,limitrange,rolebinding,secret -l tenure.dev/installation";
        for it in items(&team.admin.get(format!("-n {namespace} {kinds}"))["items"]) {
            let name =
                format!("{namespace} {} {}", text(&it["kind"]), text(&it["metadata"]["name"]));
            world.insert(name, json!(["spec", "subjects", "data"].map(|field| &it[field])));
        }
    }
    world
}

/// An action and its object, with a quota's pods before and after if they differ.
fn happened(before: &World, after: &World) -> BTreeSet<String> {
    let effect = |name: &String| {
        let (was, is) = (before.get(name), after.get(name));
        let namespace = format!("{} Namespace", name.split(' ').next()?);
        let action = match (was, is) {
            (None, _) => "Create",
            (_, None) if *name == namespace => "Destroy",
            (_, None) if after.contains_key(&namespace) => "Remove",
            (_, Some(_)) if was != is => "Change",
            _ => return None,
        };
        let [from, to] = [was, is].map(|it| it.map_or("", |it| text(&it[0]["hard"]["pods"])));
        let pods = if from == to { ">".into() } else { format!("{from}>{to}") };
        Some(format!("{action} {name} {pods}"))
    };
    before.keys().chain(after.keys()).filter_map(effect).collect()
}

fn foreseen(plan: &Value) -> BTreeSet<String> {
    let effect = |it: &Value| {
        let [action, kind, name] = ["action", "kind", "name"].map(|field| text(&it[field]));
        let pods = items(&it["changes"]).iter().find(|change| change["field"] == "pods");
        let [from, to] = ["from", "to"].map(|end| pods.map_or("", |it| text(&it[end])));
        match (action, kind) {
            ("Create" | "Destroy", "Namespace") => Some(format!("{action} {name} Namespace >")),
            (_, "Namespace" | "Bucket" | "Organization") => None,
            _ => Some(format!("{action} {} {kind} {name} {from}>{to}", text(&it["namespace"]))),
        }
    };
    items(&plan["objects"]).iter().flat_map(|it| items(&it["effects"])).filter_map(effect).collect()
}

/// Plans, does it, and holds what happened against the plan. Gives the plan as text.
#[track_caller]
fn then(team: &Team, verb: &str, objects: impl IntoIterator<Item = Value>) -> Run {
    let (files, before) = (list(objects), observe(team));
    let plan = if verb == "delete" { "plan --delete" } else { "plan" };
    let foreseen = foreseen(&team.plugin.feed(format!("{plan} -o json"), &files).exits(1).json());
    let told = team.plugin.feed(plan, &files);
    team.admin.feed(verb, &files).allowed();
    eventually("the plan to come true", || {
        let happened = happened(&before, &observe(team));
        let differences: Vec<_> = happened.symmetric_difference(&foreseen).collect();
        ensure!(differences.is_empty(), "{differences:?} differ from:\n{}", told.text());
        Ok(())
    });
    if let Some(tenant) = team.admin.find(["platformtenant", &team.slug]).unwrap() {
        team.admin.wait_ready(&format!("platformtenant {}", text(&tenant["metadata"]["name"])));
    }
    told
}

/// A platform admin who may read all that a plan needs, but no Secret.
fn planner(Team { admin, slug, .. }: &Team) -> String {
    let name = format!("{slug}-planner");
    let groups = ["rbac.authorization.k8s.io", "admissionregistration.k8s.io", "openbao.org"];
    admin.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": name}, "rules": [{"apiGroups": groups, "resources": ["*"], "verbs": ["list"]}]}));
    for role in ["view", "tenure-platform-admin", &name] {
        admin.run(format!(
            "create clusterrolebinding {name}-{role} --clusterrole={role} --user={name}"
        ));
    }
    expect_can(&admin.as_user(&name), "list roles -A", true);
    expect_can(&admin.as_user(&name), "get secrets -A", false);
    name
}

#[test]
fn a_teams_life_goes_as_planned() {
    let team = Team::new(shared(), "foreseen", "0s");
    let Team { plugin, home, .. } = &team;
    let [dev, prod, preview] = ["dev", "prod", "pr"].map(|name| team.namespace(name));
    let entry =
        |name, percent| json!({"name": name, "quotaPercent": percent, "credentials": ["Storage"]});
    let asking = |name, percent: i32| team.request(name, json!({"quotaPercent": percent}));

    let first =
        team.manifest(json!({"additionalNamespaces": [entry("dev", 20), entry("prod", 40)]}));
    (plugin.feed("plan", list([first.clone(), asking("pr", 10)])).exits(1))
        .says(format!("+ create Namespace {preview}"))
        .says(format!("holds namespace {home}; apply again then"));
    then(&team, "apply", [first])
        .says(format!("+ create ResourceQuota tenure-quota in {prod}\npods: + 8"))
        .says(format!("+ create Secret tenure-storage in {dev} (a copy of the home's)"));

    // Each would pass a dry run alone.
    (plugin.feed("plan", list([asking("pr", 20), asking("other", 15)])).exits(2))
        .says(format!("NamespaceRequest {home}/other would be refused"))
        .says("is pods 2 of 20");
    plugin.feed("plan", list([asking("pr", 20), asking("other", 10)])).exits(1);
    then(&team, "apply", [asking("pr", 10)])
        .says("is reached by its requests")
        .says(format!("ResourceQuota tenure-quota in {home}\npods: 8 -> 6"));
    team.wait_request("pr");

    let mut second = buckets(&["data", "more"]);
    second["additionalNamespaces"] = json!([entry("prod", 50)]);
    second["access"] =
        json!([{"subject": {"kind": "User", "name": "a"}, "role": "view", "namespaces": ["*"]}]);
    let second = team.manifest(second);
    let [assumed, read] = [format!("--as {}", planner(&team)), String::new()].map(|user| {
        foreseen(&plugin.feed(format!("plan -o json {user}"), &second).exits(1).json())
    });
    assert_eq!(assumed, read);
    then(&team, "apply", [second])
        .says(format!("= retain Namespace {dev} (access is withdrawn"))
        .says(format!("- remove Secret tenure-storage in {dev}"))
        .says(format!("~ change Secret tenure-storage in {prod}"));

    let closed = profile(&team.slug, json!({"deletionGracePeriod": "0s"}));
    plugin.feed("plan", closed).exits(1).says("NamespaceRequest pr would be Degraded");
    let ceiling = json!({"quotaCeiling": {"services": 10}, "deletionGracePeriod": "0s",
        "namespaceRequests": {"max": 3, "maxQuotaPercent": 30}});
    then(&team, "apply", [profile(&team.slug, ceiling)])
        .says(format!("ResourceQuota tenure-quota in {prod}\nservices: + 5"));

    team.ask("kept", json!({}));
    plugin.run(format!("retain -n {home} nsreq/kept")).exits(0).says("will keep its namespace");
    then(&team, "delete", [asking("kept", 10)])
        .says(format!("= retain Namespace {}", team.namespace("kept")))
        .omits("DESTROY");
    then(&team, "delete", [asking("pr", 10)]).says(format!("! DESTROY Namespace {preview}"));
    then(&team, "delete", [team.manifest(json!({}))]).says(format!("! DESTROY Namespace {dev}"));
}
