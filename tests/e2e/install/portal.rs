//! The portal and the worker in the chart: what turns them on, and what their accounts may do.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::release::merge;
use tenure_tests::{
    Kubectl, Options, Program, Sandbox, chart, eventually, in_repository, items, private, text,
};

use super::chart::{every_component, every_option, objects, of_kind};
use super::{parse, tenant};
use crate::fixtures::{self, RELEASES};

fn with(changes: Value) -> Value {
    let mut values = every_component();
    merge(&mut values, &changes);
    values
}

fn container(objects: &[Value], name: &str) -> Value {
    let found =
        of_kind(objects, "Deployment").into_iter().find(|it| it["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {name}"))["spec"]["template"]["spec"]["containers"][0]
        .clone()
}

#[test]
fn turning_them_on_adds_only_their_own_objects_and_changes_no_other() {
    let without = objects("tenure", &every_option("managed"));
    let mut rest = objects("tenure", &every_component());
    rest.retain(|it| {
        !["-portal", "-worker"].iter().any(|end| text(&it["metadata"]["name"]).ends_with(end))
    });
    assert!(rest == without);
    assert!(!without.iter().any(|it| text(&it["metadata"]["name"]).ends_with("-portal")));
}

#[test]
fn the_portal_gets_the_registry_only_beside_a_worker_and_credentials_only_from_secrets() {
    let from_secrets = |values: &Value, name| {
        let container = container(&objects("tenure", values), name);
        let env = items(&container["env"]).iter();
        let env = env.filter(|it| it["valueFrom"]["secretKeyRef"].is_object());
        Vec::from_iter(env.map(|it| text(&it["name"]).to_owned()))
    };
    for name in ["tenure-portal", "tenure-worker"] {
        assert_eq!(
            from_secrets(&every_component(), name)[..2],
            ["REGISTRY_URL", "TEMPORAL_API_KEY"]
        );
    }
    assert!(from_secrets(&with(json!({"worker": {"enabled": false}})), "tenure-portal").is_empty());
    let alone = objects("tenure", &with(json!({"portal": {"enabled": false}})));
    assert_eq!(
        container(&alone, "tenure-worker")["command"],
        json!(["tenure-lifecycle", "worker"])
    );
}

#[test]
fn the_metrics_service_reaches_each_and_the_portals_service_only_the_portal() {
    let objects = objects("tenure", &every_component());
    let reached = |name: &str| {
        let services = of_kind(&objects, "Service");
        let service = &services.iter().find(|it| it["metadata"]["name"] == name).unwrap()["spec"];
        let (selector, port) = (service["selector"].as_object().unwrap(), &service["ports"][0]);
        let pods = of_kind(&objects, "Deployment").into_iter().map(|it| &it["spec"]["template"]);
        let pods = pods.filter(|pod| {
            let ports = items(&pod["spec"]["containers"][0]["ports"]);
            selector.iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value)
                && ports.iter().any(|it| it["name"] == port["targetPort"])
        });
        let mut names = Vec::from_iter(pods.map(|pod| text(&pod["spec"]["containers"][0]["name"])));
        names.sort();
        names
    };
    assert_eq!(reached("tenure-metrics"), ["controller", "portal", "webhook", "worker"]);
    assert_eq!(reached("tenure-portal"), ["portal"]);
}

#[test]
fn a_combination_that_cannot_work_is_named() {
    let render = |changes| chart::render("tenure", "ops", &with(changes)).unwrap();
    let url = |url: &str| json!({"portal": {"url": url}});
    for allowed in ["https://tenure.example:8443/", "http://localhost:8000", "http://[::1]:8000"] {
        render(url(allowed)).allowed();
    }
    for (changes, complaint) in [
        (json!({"identity": {"enabled": false}}), "set identity.enabled"),
        (url(""), "set it to where browsers reach the portal"),
        (url("http://tenure.example"), "http is only for localhost"),
        (url("http://localhost.example"), "http is only for localhost"),
        (url("https://example.com/tenure"), "with no path"),
        (json!({"portal": {"oidc": {"existingSecret": ""}}}), "set portal.oidc.existingSecret"),
        (json!({"portal": {"port": 8080}}), "give each its own"),
        (json!({"registry": {"existingSecret": ""}}), "set registry.existingSecret"),
        (json!({"registry": {"url": "postgres://a:b@c/d"}}), "'url' not allowed"),
        (json!({"registry": {"existingSecret": "tenure-database"}}), "give it another name"),
        (json!({"sharedSecrets": [{"name": "oidc"}]}), "must never reach a tenant"),
        (json!({"temporal": {"address": ""}}), "set temporal.address"),
        (json!({"temporal": {"address": "https://temporal:7233"}}), "/temporal/address"),
        (json!({"temporal": {"tls": false}}), "would be sent in the clear"),
    ] {
        render(changes).denied(complaint);
    }
}

/// The steps share a control plane, since each would cost one.
#[test]
fn a_release_with_older_defaults_turns_them_on_and_each_account_is_confined() {
    let sandbox = private(Options::default());
    reused_values_work_and_say_how_to_turn_them_on(&sandbox);
    sandbox.cluster().install_crds("cloudnative-pg").unwrap();
    sandbox.kubectl.run("create namespace pg");
    let mut values = every_component();
    values["monitoring"] = json!({});
    sandbox.release().upgrade(values).allowed();

    the_pods_pass_restricted(&sandbox.kubectl);
    let (portal, worker) = (sandbox.kubectl_as("portal"), sandbox.kubectl_as("worker"));
    the_portal_makes_only_dry_runs(&portal, &worker);
    the_worker_only_keeps_a_database(&sandbox.kubectl, &worker);
    for account in [&portal, &worker] {
        for request in [
            "get secrets -n tenure-system",
            "list secrets -A",
            "create namespaces",
            "create rolebindings -n default",
            "patch tenantprofiles",
            "delete retainedtenants",
            "impersonate users",
        ] {
            assert!(!account.can(request), "one of them can {request}");
        }
    }
    assert!(portal.can("list openbaoclusters -A") && !portal.can("delete openbaoclusters -A"));
    assert!(!portal.can("create retainedtenants") && worker.can("create retainedtenants"));
}

/// `--reuse-values` renders the new templates with the defaults of the chart that was installed.
fn reused_values_work_and_say_how_to_turn_them_on(sandbox: &Sandbox) {
    let (release, today) = (sandbox.release(), in_repository("manifests/chart"));
    let older = sandbox.cluster().site().data_dir("older").unwrap();
    Program::new("cp").arg("-R").arg(today.join(".")).arg(&older).run().unwrap();
    let defaults: Value = fixtures::parse(RELEASES[0], "chart/defaults.yaml");
    assert!(
        defaults["portal"].is_null() && !parse("manifests/chart/values.yaml")["portal"].is_null()
    );
    std::fs::write(older.join("values.yaml"), defaults.to_string()).unwrap();
    release.set_chart(&older);
    release.upgrade(json!({})).allowed();
    release.set_chart(&today);

    let upgrade =
        |flags: &str| release.helm(format!("upgrade tenure '{}' {flags}", today.display()));
    upgrade("--reuse-values").allowed();
    let worker = "--set worker.enabled=true,registry.existingSecret=r,temporal.address=t:7233";
    upgrade(&format!("--reuse-values {worker}")).denied("use --reset-then-reuse-values");
    upgrade(&format!("--reset-then-reuse-values {worker}")).allowed();
}

fn the_pods_pass_restricted(admin: &Kubectl) {
    let admin = admin.in_namespace("tenure-system");
    admin.run("label namespace tenure-system pod-security.kubernetes.io/enforce=restricted");
    for name in ["tenure-portal", "tenure-worker"] {
        let spec = admin.get(["deployment", name])["spec"]["template"]["spec"].take();
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
        let mut as_root = pod.clone();
        as_root["spec"]["securityContext"]["runAsNonRoot"] = false.into();
        eventually("Pod Security to be enforced", || {
            let refusal = admin.feed("create --dry-run=server", &as_root).stderr;
            ensure!(refusal.contains("runAsNonRoot != true"), "{refusal}");
            Ok(())
        });
        admin.feed("create --dry-run=server", pod).allowed();
    }
}

fn the_portal_makes_only_dry_runs(portal: &Kubectl, worker: &Kubectl) {
    const REFUSAL: &str = "the portal makes only dry runs";
    eventually("the worker's role", || worker.feed("create", tenant("acme")).result());
    eventually("the guard to be enforced", || {
        // Until then this is refused for its name.
        let refusal = portal.feed("create", tenant("acme")).stderr;
        ensure!(refusal.contains(REFUSAL), "{refusal}");
        Ok(())
    });
    portal.feed("create", tenant("other")).denied(REFUSAL);
    portal.feed("create --dry-run=server", tenant("other")).allowed();
    for write in ["label platformtenant acme a=b", "delete platformtenant acme"] {
        portal.attempt(write).denied(REFUSAL);
        portal.attempt(format!("{write} --dry-run=server")).allowed();
    }
}

fn the_worker_only_keeps_a_database(admin: &Kubectl, worker: &Kubectl) {
    const REFUSAL: &str = "the worker only sets the reclaim policy";
    let worker = worker.in_namespace("pg");
    for (kind, policy, spec) in [
        ("Database", "databaseReclaimPolicy", json!({"owner": "tenant_acme"})),
        ("DatabaseRole", "databaseRoleReclaimPolicy", json!({"login": true})),
    ] {
        let mark = json!({"tenure.dev/owner": "v1/default/PlatformTenant//acme/acme"});
        for (name, annotations) in [("tenure-tenant-acme", mark), ("other", json!({}))] {
            let mut object = json!({
                "apiVersion": "postgresql.cnpg.io/v1", "kind": kind,
                "metadata": {"namespace": "pg", "name": name, "annotations": annotations},
                "spec": {"cluster": {"name": "pg"}, "name": "tenant_acme", policy: "delete"},
            });
            merge(&mut object["spec"], &spec);
            admin.apply(object);
        }
        let (ours, keep) =
            (format!("{kind} tenure-tenant-acme"), json!({"spec": {policy: "retain"}}));
        eventually("the guard to be enforced", || {
            let refusal = worker.attempt(format!("label {ours} a=b --dry-run=server")).stderr;
            ensure!(refusal.contains(REFUSAL), "{refusal}");
            Ok(())
        });
        let more = if kind == "Database" {
            json!({"owner": "postgres"})
        } else {
            json!({"superuser": true})
        };
        let mut widened = keep.clone();
        merge(&mut widened["spec"], &more);
        worker.patch(&ours, widened).denied(REFUSAL);
        worker.patch(format!("{kind} other"), keep.clone()).denied(REFUSAL);
        worker.patch(&ours, keep).allowed();
        worker.patch(&ours, json!({"spec": {policy: "delete"}})).denied(REFUSAL);
    }
}
