//! What somebody with only the ClusterRole `tenure-platform-admin` can do.

use serde_json::json;
use tenure_tests::{items, shared};

use super::{team::Team, *};
use crate::objects::*;
use crate::operators::cluster;

#[test]
fn the_role_alone_serves_and_what_is_beyond_it_is_unknown() {
    let team = Team::new(shared(), "role", "72h");
    let Team { admin, plugin, slug, home } = &team;
    let furnished = |note: &str| {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "notes"}, "data": {"note": note}});
        let spec = json!({"deletionGracePeriod": "72h", "objects": [map],
            "workloadOperators": ["openbao-operator"]});
        profile(slug, spec)
    };
    admin.apply(furnished("a"));
    let spec = |pods: u32| {
        json!({"storage": null, "quota": {"hard": {"pods": pods}},
            "additionalNamespaces": [{"name": "dev", "quotaPercent": 50}]})
    };
    team.apply(spec(20));
    admin.in_namespace(home).apply(cluster("vault", json!({})));
    plugin.awaits(&format!("secrets {home}"), "vault-root-token Write Allowed");

    let user = format!("{slug}-admin");
    admin.run(format!(
        "create clusterrolebinding {user} --clusterrole=tenure-platform-admin --user={user}"
    ));
    let limited = admin.as_user(&user);
    expect_can(&limited, "list platformtenants", true);
    for request in [
        "get secrets -n tenure-system",
        "list configmaps -n tenure-system",
        "get configmap/notes -A",
        "get pods --subresource=log -A",
        "delete pods -A",
        "list deployments -n tenure-system",
        "impersonate serviceaccounts -n tenure-system",
        "patch namespaces",
    ] {
        assert!(!limited.can(request), "{request}");
    }
    let run = |command: &str| plugin.run(format!("{command} --as {user}"));
    let plan = |manifest| plugin.feed(format!("plan --as {user}"), manifest);

    plan(team.manifest(spec(20))).exits(0).says("No changes.");
    (plan(team.manifest(spec(30))).exits(1))
        .says(format!("~ change ResourceQuota tenure-quota in {home}\npods: 10 -> 15"))
        .says("unknown: what becomes of its workloads and their operators' access")
        .omits("Role ")
        .omits("warning");
    (plan(furnished("b")).exits(1))
        .says(format!("~ change ConfigMap notes in {home}"))
        .says(format!("unknown: in {home}, whether ConfigMap notes is valid"))
        .says("whether the profile's objects and Secrets can be written");
    (run(&format!("plan --delete {slug}")).exits(1))
        .says(format!("! DESTROY Namespace {home}"))
        .says("which volume claims go with it");
    admin.in_namespace(home).apply(pod("bare"));
    run(&format!("suspend {slug} --dry-run")).says("! DESTROY Pod bare");
    run(&format!("secrets {home}")).exits(2).says("cannot list openbao");

    plugin.awaits(&format!("get {slug} --as {user}"), "pods 1/20").exits(0);
    run("get").exits(0).says(slug).omits("unknown: ");
    (run(&format!("describe {slug}")).exits(0))
        .says(format!("RoleBinding tenure-owners: admin for User {slug}"))
        .says("unknown: the Events in");
    run(&format!("access {slug}")).exits(0).says(format!("User {slug} admin {home}"));
    run("retained").exits(0);

    // Other tests' tenants may be in trouble, so the findings are compared and not the exit code.
    let unknown = |run: Run| {
        let findings = run.json()["findings"].take();
        let unknown = items(&findings).iter().filter(|it| it["level"] == "Unknown");
        let unknown = unknown.filter(|it| !it["message"].to_string().contains("object store"));
        Value::from_iter(unknown.map(|it| json!([it["check"], it["expected"]])))
    };
    assert_eq!(unknown(run("doctor -o json")), json!([["guards", true]]));
    run("doctor")
        .says("ok webhook")
        .says("ok certificate")
        .says("ok controller")
        .omits("ok guards");

    admin.run(format!("-n {home} delete openbaocluster vault"));
    limited.run(format!("delete platformtenant {slug} --wait=false"));
    run(&format!("confirm-delete {slug}"))
        .exits(0)
        .says(format!("namespace {home}, namespace {home}--dev"));
    run(&format!("retain {slug}")).exits(0).says("its data is kept");
    admin.wait_gone(&format!("platformtenant {slug}"));
    run(&format!("retained {slug}")).exits(0).says(home).omits("warning");
}
