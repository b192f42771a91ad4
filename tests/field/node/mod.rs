//! The chart and the image of `make image`, from install to uninstall under a real kubelet.

mod guest;
mod portal;
mod suspension;
mod traffic;

use std::time::Instant;

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::kubectl::is_ready;
use tenure_tests::{
    Cluster, Kubectl, Program, Site, eventually, in_repository, items, text, tools,
};

use crate::network_namespace::isolated;
use crate::objects::{owned_by, pod, profile, ready_tenant, tenant, workload_of};
use guest::Node;
use traffic::assert_admitted_through;

const NAMESPACE: &str = "tenure-system";

type Step = fn(&Cluster);

#[test]
fn the_image_runs_from_install_to_uninstall_under_a_real_kubelet() {
    isolated(guest::prepare, || {
        let (site, start) = (Site::temporary("node").unwrap(), Instant::now());
        eprintln!("Logs are in {}", site.dir().display());
        let node = Node::start(&site).unwrap();
        let _report = ReportOnFailure(node.cluster.kubectl());
        eprintln!("The node is Ready after {:.0?}", start.elapsed());
        let steps: [(&str, Step); 8] = [
            ("Install", four_pods_become_ready),
            ("Missing Secret", a_missing_secret_degrades_only_its_provider),
            ("Quota", a_deployment_runs_up_to_its_quota),
            ("Fleet policy", a_pod_gets_the_shared_pull_secret_and_the_profiles_config_map),
            ("Upgrade", a_rolling_upgrade_fails_no_request),
            ("Killed leader", a_killed_leader_fails_no_request),
            ("Uninstall", uninstall_leaves_only_what_the_docs_list),
            ("Portal", portal::two_replicas_serve_the_pages_and_ask_for_a_login),
        ];
        for (name, step) in steps {
            let start = Instant::now();
            step(&node.cluster);
            eprintln!("{name}: passed in {:.0?}", start.elapsed());
        }
    });
}

/// The pods' state goes with the guest, so a failure prints it first.
struct ReportOnFailure<'a>(&'a Kubectl);

impl Drop for ReportOnFailure<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for command in ["get pods -A -o wide", "events -A --types=Warning"] {
                eprintln!("{}", self.0.attempt(command).stdout);
            }
        }
    }
}

fn helm(cluster: &Cluster) -> Program {
    Program::new(tools::HELM.bin("helm").unwrap())
        .env("KUBECONFIG", cluster.kubeconfig())
        .env("HOME", cluster.site().dir().join("home"))
        .env("HELM_NAMESPACE", NAMESPACE)
}

/// The chart's defaults, something for profiles to share, and a store whose Secret does not exist and whose port is closed.
fn deploy(cluster: &Cluster, verb: &str, changes: &[&str]) {
    let endpoint = format!("http://{}:9000", guest::HOST);
    let values = json!({
        "image": {"repository": guest::TENURE},
        "storage": {"enabled": true, "endpoint": endpoint, "existingSecret": "s3"},
        "objectKinds": [{"apiVersion": "v1", "kind": "ConfigMap"}],
        "sharedSecrets": [{"name": "registry-login", "imagePull": true}],
    });
    deploy_values(cluster, verb, &values, changes);
}

fn deploy_values(cluster: &Cluster, verb: &str, values: &Value, changes: &[&str]) {
    let helm = helm(cluster).args([verb, "tenure"]).arg(in_repository("manifests/chart"));
    helm.args(["--wait", "--timeout=10m", "--set-json", &values.to_string()])
        .args(changes)
        .run()
        .unwrap();
}

/// Waits until the install has four pods and each is ready, and gives them.
fn ready_pods(cluster: &Cluster) -> Vec<Value> {
    eventually("four ready pods", || {
        let list = cluster.kubectl().in_namespace(NAMESPACE).try_get("pods")?;
        let pods = items(&list["items"]);
        let ready = pods.iter().filter(|pod| is_ready(pod)).count();
        ensure!((ready, pods.len()) == (4, 4), "{ready} of {} are", pods.len());
        Ok(pods.to_vec())
    })
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn restarts(pods: &[Value]) -> Vec<&Value> {
    pods.iter().map(|pod| &pod["status"]["containerStatuses"][0]["restartCount"]).collect()
}

fn four_pods_become_ready(cluster: &Cluster) {
    let admin = cluster.kubectl();
    admin.run(["create", "namespace", NAMESPACE]);
    admin.run(["label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted"]);
    deploy(cluster, "install", &[]);
    assert_eq!(restarts(&ready_pods(cluster)), [0; 4]);
    eventually("a tenant to be admitted", || {
        admin.feed("create --dry-run=server", tenant("probe", json!({}))).result()
    });
}

fn a_missing_secret_degrades_only_its_provider(cluster: &Cluster) {
    let (admin, object) = (cluster.kubectl(), "platformtenant stored");
    let spec = json!({"storage": {"buckets": [{"name": "data"}]}});
    admin.apply(tenant("stored", spec));
    admin.wait_condition(object, "StorageReady", "False", "ProviderSecretUnusable");
    admin.wait_condition(object, "NamespaceReady", "True", "*");

    // The kubelet fills the volume, and the controller gets as far as the closed port.
    let keys = "--from-literal=AWS_ACCESS_KEY_ID=id --from-literal=AWS_SECRET_ACCESS_KEY=key";
    admin.run(format!("-n {NAMESPACE} create secret generic s3 {keys}"));
    admin.wait_condition(object, "StorageReady", "False", "ProviderUnavailable");
    assert_eq!(restarts(&ready_pods(cluster)), [0; 4]);
    admin.run(format!("-n {NAMESPACE} delete secret s3"));
}

/// The spec of a pod that sleeps, and is quick to stop.
fn idle_pod() -> Value {
    let mut pod = pod("app")["spec"].take();
    pod["containers"][0]["image"] = guest::IDLE.into();
    pod["terminationGracePeriodSeconds"] = 1.into();
    pod
}

fn a_deployment_runs_up_to_its_quota(cluster: &Cluster) {
    let admin = cluster.kubectl();
    let spec = json!({"quota": {"hard": {"pods": 2}}, "owners": owned_by("alice")});
    let slug = ready_tenant(admin, "acme", spec);
    let alice = admin.as_user("alice").in_namespace(&format!("tenant-{slug}"));
    let mut deployment = workload_of("Deployment", "app", &idle_pod());
    deployment["spec"]["replicas"] = 3.into();
    eventually("the owner to be let in", || alice.feed("create", &deployment).result());

    let await_pods = |count: usize| {
        alice.wait_until("deployment app", "ready pods", |it| {
            it["status"]["readyReplicas"] == count
        });
        assert_eq!(items(&alice.get("pods")["items"]).len(), count);
    };
    await_pods(2);
    let refusal = alice.wait_condition("deployment app", "ReplicaFailure", "True", "FailedCreate");
    assert!(text(&refusal["message"]).contains("exceeded quota: tenure-quota"), "{refusal}");

    let raise = json!({"spec": {"quota": {"hard": {"pods": 3}}}});
    admin.patch(format!("platformtenant {slug}"), raise).allowed();
    await_pods(3);
    // An emulated node cannot end these and roll four pods at once.
    alice.run("delete deployment app --cascade=foreground --timeout=240s");
}

fn a_pod_gets_the_shared_pull_secret_and_the_profiles_config_map(cluster: &Cluster) {
    let admin = cluster.kubectl();
    let login = "docker-registry registry-login --docker-server=registry.example --docker-username=fleet --docker-password=p";
    admin.run(format!("-n {NAMESPACE} create secret {login}"));
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"tenant": "$(tenure.slug)"}});
    let rules = json!({"registries": {"allow": ["localhost/"]}});
    admin.apply(profile(
        "furnished",
        json!({"rules": rules, "objects": [settings], "sharedSecrets": ["registry-login"]}),
    ));
    let slug =
        ready_tenant(admin, "fleet", json!({"profile": "furnished", "owners": owned_by("alice")}));
    let alice = admin.as_user("alice").in_namespace(&format!("tenant-{slug}"));

    // It succeeds only if the kubelet has mounted both.
    let script =
        format!("[ $(cat /settings/tenant) = {slug} ] && grep -q fleet /login/.dockerconfigjson");
    let mut reader = pod("reader");
    let copy = "tenure-shared-registry-login";
    tenure_tests::release::merge(
        &mut reader["spec"],
        &json!({"restartPolicy": "Never", "volumes": [
            {"name": "settings", "configMap": {"name": "settings"}}, {"name": "login", "secret": {"secretName": copy}},
        ]}),
    );
    tenure_tests::release::merge(
        &mut reader["spec"]["containers"][0],
        &json!({
            "image": guest::IDLE, "command": ["/bin/busybox", "sh", "-c", script],
            "volumeMounts": [{"name": "settings", "mountPath": "/settings"}, {"name": "login", "mountPath": "/login"}],
        }),
    );
    eventually("the owner to be let in", || alice.feed("create", &reader).result());
    alice.feed("create", pod("outsider")).denied("NotAllowedByProfile");
    let ended = alice.wait_until("pod reader", "to end", |it| {
        ["Succeeded", "Failed"].contains(&text(&it["status"]["phase"]))
    });
    assert_eq!(ended["status"]["phase"], "Succeeded", "{:#}", ended["status"]);
    assert_eq!(ended["spec"]["imagePullSecrets"], json!([{"name": copy}]));
    // The type checker of a real kube-controller-manager has nothing to say of the policy.
    let policy = admin.wait_until("validatingadmissionpolicy tenure-rules", "checked", |it| {
        it["status"]["typeChecking"].is_object()
    });
    assert_eq!(policy["status"]["typeChecking"], json!({}));
    admin.run(format!("-n {NAMESPACE} delete secret registry-login"));
}

fn a_rolling_upgrade_fails_no_request(cluster: &Cluster) {
    let old = ready_pods(cluster);
    assert_admitted_through(cluster.client().unwrap(), "a rolling upgrade", || {
        // Any change of configuration rolls every pod. This one lets the store's tenant leave.
        deploy(cluster, "upgrade", &["--set=storage.enabled=false"]);
        let new = ready_pods(cluster);
        assert!(new.iter().all(|new| old.iter().all(|old| name(old) != name(new))), "a pod stayed");
        assert_eq!(restarts(&new), [0; 4]);
        let admin = cluster.kubectl();
        admin.wait_condition(
            "platformtenant stored",
            "StorageReady",
            "False",
            "ProviderNotConfigured",
        );
    });
}

fn a_killed_leader_fails_no_request(cluster: &Cluster) {
    let (admin, pods) = (cluster.kubectl().in_namespace(NAMESPACE), ready_pods(cluster));
    let lease = || admin.get("lease tenure-controller")["spec"].take();
    let holder = |lease: &Value| {
        let found = pods.iter().map(name).find(|pod| lease["holderIdentity"] == *pod);
        found.unwrap_or_else(|| panic!("none of the pods holds {lease}"))
    };
    let time = |value: &Value| text(value).parse::<jiff::Timestamp>().unwrap();
    let leader = holder(&lease());
    assert_admitted_through(cluster.client().unwrap(), "the leader's death", || {
        admin.in_namespace("default").apply(killer_of(leader));
        let end =
            |pod: &Value| pod["status"]["containerStatuses"][0]["lastState"]["terminated"].clone();
        let killed = admin.wait_until(&format!("pod {leader}"), "to die of SIGKILL", |pod| {
            end(pod)["exitCode"] == 137
        });
        ready_tenant(cluster.kubectl(), "after", json!({}));
        // Either pod may lead now: one that is restarted before its Lease ends resumes it.
        let lease = lease();
        assert!(time(&lease["renewTime"]) > time(&end(&killed)["finishedAt"]), "{lease}");
        eprintln!("{leader} was killed, and {} leads", holder(&lease));
        ready_pods(cluster);
    });
}

/// Deleting a pod would send SIGTERM, on which the leader hands its Lease over.
fn killer_of(pod: &str) -> Value {
    let script = format!("kill -9 $(grep -l POD_NAME={pod} /proc/[0-9]*/environ | cut -d / -f 3)");
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "killer"}, "spec": {
        "hostPID": true,
        "restartPolicy": "Never",
        "containers": [{
            "name": "killer", "image": guest::IDLE, "command": ["/bin/busybox", "sh", "-c", script],
            "securityContext": {"privileged": true, "runAsUser": 0},
        }],
    }})
}

fn uninstall_leaves_only_what_the_docs_list(cluster: &Cluster) {
    let admin = cluster.kubectl();
    let uninstall = || helm(cluster).args(["uninstall", "tenure", "--wait"]).run();
    crate::tenant::assert_refused(uninstall(), "still has tenants");
    let tenants = admin.get("platformtenants");
    // As the runbook says for a provider that is gone for good.
    admin.patch("platformtenant stored", json!({"spec": {"deletionPolicy": "Retain"}})).allowed();
    admin.run("delete platformtenants --all --wait=false");
    for tenant in items(&tenants["items"]) {
        admin.wait_gone(&format!("platformtenant {}", name(tenant)));
        let is_kept = admin.exists(["namespace", text(&tenant["spec"]["namespace"])]);
        assert_eq!(is_kept, name(tenant) == "stored", "the namespace of {}", name(tenant));
    }
    eventually("the uninstall to pass", uninstall);

    let listed = |scope: &str| {
        let kinds = admin.try_run(format!("api-resources --verbs=list -o name {scope}"))?;
        let kinds: Vec<_> = kinds.lines().filter(|kind| !kind.starts_with("events")).collect();
        admin.try_run(format!("-n {NAMESPACE} get {} -o name", kinds.join(",")))
    };
    eventually("the pods to end", || {
        let left = listed("--namespaced=true")?;
        let expected = [
            "configmap/kube-root-ca.crt",
            "secret/tenure-ca",
            "serviceaccount/default",
            "lease.coordination.k8s.io/tenure-controller",
        ];
        ensure!(left.lines().eq(expected), "{left}");
        Ok(())
    });
    let everything = listed("--namespaced=false").unwrap();
    let kept = [
        "customresourcedefinition.",
        "apiservice.",
        "tenantprofile.",
        "retainedtenant.",
        "namespace/",
    ];
    let ours = everything.lines().filter(|object| object.contains("tenure"));
    let left: Vec<_> = ours.filter(|it| !kept.iter().any(|kind| it.starts_with(kind))).collect();
    assert_eq!(left, [""; 0]);
    assert!(admin.exists("crd platformtenants.tenure.dev"));
}
