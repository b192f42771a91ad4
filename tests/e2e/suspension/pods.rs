//! What a suspension does in a team's namespaces, as its admin and its people see it.

use serde_json::{Value, json};
use tenure_tests::kubectl::condition;
use tenure_tests::plugin::Plugin;
use tenure_tests::{items, shared, text, unique};

use super::{BANNED, await_suspended, await_unfinished, create, set_suspended, try_pod};
use crate::objects::{
    expect_can, list, manifest, owned_by, pod, profile, ready_tenant, tenant, workload_of,
};

const KINDS: [&str; 6] =
    ["ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController", "Job", "CronJob"];

fn pod_with(name: &str, changes: Value) -> Value {
    let mut pod = pod(name);
    tenure_tests::release::merge(&mut pod, &changes);
    pod
}

#[test]
fn a_team_that_resists_is_stopped_in_every_namespace_and_its_workloads_are_woken() {
    let (admin, plugin, slug) = (&shared().kubectl, Plugin::of(shared()), unique("stopped"));
    let object = format!("platformtenant {slug}");
    let dev =
        json!({"subject": {"kind": "User", "name": "dev"}, "role": "edit", "namespaces": ["prod"]});
    let spec = json!({"profile": slug, "owners": owned_by(&slug), "access": [dev],
        "additionalNamespaces": [{"name": "prod"}]});
    admin.apply(list([profile(&slug, json!({"namespaceRequests": {}})), tenant(&slug, spec)]));
    admin.wait_ready(&object);
    let names = ["", "--prod", "--preview"].map(|suffix| format!("tenant-{slug}{suffix}"));
    let [home, prod, preview] = names.each_ref().map(|name| admin.in_namespace(name));
    let (owner, dev) = (home.as_user(&slug), prod.as_user("dev"));
    create(&owner, manifest("NamespaceRequest", "preview", json!({})));
    owner.wait_ready("namespacerequest preview");

    let workloads = list(KINDS.map(|kind| workload_of(kind, "app", &pod("app")["spec"])));
    create(&home, workloads.clone());
    create(
        &prod,
        pod_with("bare", json!({"spec": {"volumes": [{"name": "cache", "emptyDir": {}}]}})),
    );
    create(
        &preview,
        pod_with(
            "stubborn",
            json!({"metadata": {"finalizers": ["example.com/never"]},
        "spec": {"nodeName": "far", "terminationGracePeriodSeconds": 1_000_000_000}}),
        ),
    );
    create(&home, pod("finished"));
    let ended = json!({"status": {"phase": "Succeeded"}});
    home.patch("pod finished --subresource=status", ended.clone()).allowed();
    owner.run("create rolebinding back-door --clusterrole=admin --user=friend");
    let friend = home.as_user("friend");
    expect_can(&friend, "create pods", true);

    plugin
        .run(format!("suspend {slug} --dry-run"))
        .exits(1)
        .says(format!("! DESTROY Pod bare in {} (it is lost, since no controller", names[1]))
        .says("loses the contents of volume cache")
        .says("role: admin -> view")
        .says("RoleBinding back-door")
        .omits("Pod finished")
        .omits("it would be");
    assert!(prod.exists("pod bare"));

    // One pod that does not stop holds up no other namespace, and is named until it has.
    plugin.run(format!("suspend {slug}")).exits(0).says("it is being suspended");
    let unfinished =
        [&format!("in namespace {}: pod stubborn (stopping on node far)", names[2])[..]];
    let told = await_unfinished(admin, &slug, "Suspending", &unfinished);
    assert_eq!(condition(&told, "Ready")["status"], "False");
    prod.wait_gone("pod bare");
    assert_eq!(preview.get("pod stubborn")["metadata"]["deletionGracePeriodSeconds"], 120);
    plugin.run(format!("suspend {slug} --wait --timeout 1s")).exits(2).says("pod stubborn");
    preview
        .patch("pod stubborn --subresource=status", json!({"status": {"phase": "Failed"}}))
        .allowed();
    plugin.run(format!("suspend {slug} --wait")).exits(0).says("it runs nothing");
    assert!(await_suspended(admin, &slug).contains("RoleBinding back-door"));
    assert!(home.exists("pod finished"));

    for who in [&home, &prod, &preview, &friend] {
        try_pod(who).denied(BANNED);
    }
    friend.feed("create", workload_of("Job", "more", &pod("app")["spec"])).denied(BANNED);
    let unlabel = format!("label namespace {} tenure.dev/suspension-", names[0]);
    friend.attempt(unlabel).denied("orbidden");
    let deployment = workload_of("Deployment", "more", &pod("app")["spec"]);
    friend.feed("create", deployment).allowed().warned("runs nothing until it is resumed");
    for who in [&owner, &dev] {
        expect_can(who, "create deployments", false);
        expect_can(who, "list deployments", true);
    }
    assert_eq!(owner.get("namespacerequest preview")["status"]["phase"], "Suspended");
    let as_owner = format!("describe -n {} --as {slug}", names[0]);
    plugin.run(&*as_owner).exits(0).says(": Suspended").says("it runs nothing").omits("Blocked");

    // Letting it run again is a grant, and waits for its boundary.
    let kept = admin.get(["tenantprofile", &slug])["spec"].take();
    admin.run(["delete", "tenantprofile", &slug]);
    admin.wait_condition(&object, "NamespaceReady", "False", "ProfileNotFound");
    set_suspended(admin, &slug, false);
    await_unfinished(admin, &slug, "Resuming", &["wait for its boundary"]);
    try_pod(&home).denied(BANNED);
    admin.apply(profile(&slug, kept));
    plugin.run(format!("resume {slug} --wait")).exits(0).says("it is resumed");
    plugin.run(format!("resume {slug}")).exits(0).says("it was not suspended");

    let resumed = admin.wait_ready(&object);
    assert_eq!(
        (text(&resumed["status"]["phase"]), condition(&resumed, "Suspended")),
        ("Ready", &Value::Null)
    );
    expect_can(&owner, "create rolebindings", true);
    expect_can(&dev, "create deployments", true);
    try_pod(&owner).allowed();
    let woken = home.get(KINDS.join(","));
    assert_eq!(items(&woken["items"]).len(), KINDS.len());
    for workload in items(&woken["items"]) {
        let (metadata, kind) = (&workload["metadata"], &workload["kind"]);
        assert!(metadata["annotations"]["tenure.dev/resumed-at"].is_string(), "{kind} slept on");
        assert_eq!(metadata["generation"], 1, "the spec of the {kind} was edited");
    }
}

#[test]
fn a_tenant_without_its_profile_is_suspended_all_the_same() {
    let (admin, name) = (&shared().kubectl, unique("bereft"));
    admin.apply(profile(&name, json!({})));
    let slug = ready_tenant(admin, "bereft", json!({"profile": name, "owners": owned_by("ann")}));
    let (object, home) =
        (format!("platformtenant {slug}"), admin.in_namespace(&format!("tenant-{slug}")));
    create(&home, pod("app"));
    admin.run(["delete", "tenantprofile", &name]);
    admin.wait_condition(&object, "NamespaceReady", "False", "ProfileNotFound");

    set_suspended(admin, &slug, true);
    admin.wait_condition(&object, "Suspended", "True", "Suspended");
    assert!(!home.exists("pod app"));
    try_pod(&home).denied(BANNED);
    expect_can(&home.as_user("ann"), "create deployments", false);
}
