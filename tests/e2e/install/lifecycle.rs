//! One release from install to uninstall, under a name and namespace of its own.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::ca::{Ca, Identity};
use tenure_tests::kubectl::secret_value;
use tenure_tests::{Options, Sandbox, eventually, in_repository, private};

use super::traffic::{Traffic, served};
use super::{CONFIGURATIONS, tenant};

const FULL: &str = "platform-tenure";

#[test]
fn a_release_is_installed_upgraded_rolled_back_and_uninstalled() {
    let sandbox = private(Options {
        release: "platform".into(),
        namespace: "ops".into(),
        values: json!({
            "webhook": {"drainSeconds": 0},
            "defaultProfile": {"spec": {"deletionGracePeriod": "0s"}},
        }),
        ..Options::default()
    });
    sandbox.kubectl.apply(tenant("acme"));
    sandbox.kubectl.wait_ready("platformtenant acme");

    upgrade_and_rollback_keep_admitting(&sandbox);
    a_replaced_configuration_gets_its_ca_back(&sandbox);
    a_cluster_restarts_with_tenure_down(&sandbox);
    the_way_out_and_back(&sandbox);
    a_swapped_certificate_is_served_with_no_failed_request(&sandbox);
    uninstall_waits_for_the_tenants_and_keeps_the_crds(&sandbox);
    the_rendered_install_applies(&sandbox);
}

fn upgrade_and_rollback_keep_admitting(sandbox: &Sandbox) {
    let (k, release) = (&sandbox.kubectl, sandbox.release());
    let ca = sandbox.webhook_ca().unwrap();
    let namespace_of_a_new_tenant = || {
        let created =
            k.feed("create --dry-run=server -o jsonpath={.spec.namespace}", tenant("new"));
        created.result().unwrap()
    };
    let pod = |component: &str| {
        k.get(format!("-n ops deployment {FULL}-{component}"))["spec"]["template"]["metadata"]
            .take()
    };
    let pods = ["webhook", "controller"].map(pod);
    // As if an older chart had installed it.
    let crd = "crd platformtenants.tenure.dev";
    let names = k.get(crd)["spec"]["names"].take();
    k.run(format!(
        r#"patch {crd} --type=json -p '[{{"op":"remove","path":"/spec/names/shortNames"}}]'"#
    ));

    let traffic = Traffic::start(sandbox);
    release
        .upgrade(json!({"namespacePrefix": "team-", "webhook": {"timeoutSeconds": 20}}))
        .allowed();
    traffic.survived("helm upgrade");
    drop(traffic);
    assert_eq!(k.get(crd)["spec"]["names"], names, "the CRDs are upgraded too");
    assert!(
        pod("webhook") != pods[0] && pod("controller") != pods[1],
        "new configuration rolls the pods"
    );
    release.roll().unwrap();
    assert_eq!(namespace_of_a_new_tenant(), "team-new");

    let traffic = Traffic::start(sandbox);
    release.helm("rollback platform 1").allowed();
    traffic.survived("helm rollback");
    drop(traffic);
    release.roll().unwrap();
    assert_eq!(namespace_of_a_new_tenant(), "tenant-new");
    assert_eq!(sandbox.webhook_ca().unwrap(), ca);
    k.wait_ready("platformtenant acme");
}

fn a_replaced_configuration_gets_its_ca_back(sandbox: &Sandbox) {
    let ca = sandbox.webhook_ca().unwrap();
    let generation =
        || sandbox.kubectl.get([CONFIGURATIONS[1], FULL])["metadata"]["generation"].as_u64();
    let before = generation();
    sandbox.release().helm("rollback platform 1 --force-replace --server-side=false").allowed();
    sandbox.release().wait_admitting().unwrap();
    assert!(generation() > before, "the replace dropped nothing");
    assert_eq!(sandbox.webhook_ca().unwrap(), ca);
}

fn a_cluster_restarts_with_tenure_down(sandbox: &Sandbox) {
    let k = &sandbox.kubectl;
    sandbox.release().replicas().for_each(|replica| replica.stop().unwrap());
    sandbox.cluster().restart_apiserver().unwrap();

    k.feed("create", tenant("late")).denied("failed calling webhook");
    k.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}}));
    k.run("create namespace addons");
    k.run("create clusterrole addon --verb=get --resource=nodes");
    k.run("create clusterrolebinding addon --clusterrole=addon --user=addon");
    let locked_down = json!({"spec": {
        "serviceAccountName": "addon",
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "addon", "image": "addon", "securityContext":
            {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}],
    }});
    for namespace in ["kube-system", "ops", "tenant-acme"] {
        let k = k.in_namespace(namespace);
        k.run("create serviceaccount addon");
        k.run("create configmap addon");
        k.run("create secret generic addon");
        k.run("create role addon --verb=get --resource=pods");
        k.run("create rolebinding addon --role=addon --user=addon");
        k.run(["run", "addon", "--image=addon", "--overrides", &locked_down.to_string()]);
        k.run("delete rolebinding,role,pod addon");
    }
}

/// As docs/operations.md gives it. Tenure is down.
fn the_way_out_and_back(sandbox: &Sandbox) {
    let (k, release) = (&sandbox.kubectl, sandbox.release());
    k.run(["delete", &CONFIGURATIONS.join(","), FULL]);
    let rename = json!({"spec": {"displayName": "Acme Corp"}});
    eventually("a tenant to be editable", || {
        k.patch("platformtenant acme", rename.clone()).result()
    });

    // While the Secret is absent its type can still be chosen, and one type yields a token.
    k.run(format!("-n ops delete secret {FULL}-ca"));
    let token = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
        "metadata": {"namespace": "ops", "name": format!("{FULL}-ca"),
            "annotations": {"kubernetes.io/service-account.name": format!("{FULL}-controller")}},
    });
    sandbox
        .kubectl_as("webhook")
        .feed("apply --server-side", token)
        .denied("but the Opaque Secret");

    release.start().unwrap();
    release.helm("rollback platform 1").allowed();
    eventually("the webhook to judge again", || {
        let refusal = k.feed("create --dry-run=server", tenant("a--b")).stderr;
        ensure!(refusal.contains("denied the request"), "{refusal}");
        Ok(())
    });
    let secret = k.get(format!("-n ops secret {FULL}-ca"));
    assert_eq!(sandbox.webhook_ca().unwrap(), secret_value(&secret, "ca.crt").unwrap());
}

fn a_swapped_certificate_is_served_with_no_failed_request(sandbox: &Sandbox) {
    let (release, replica, ca) = (sandbox.release(), sandbox.webhook(), Ca::sandbox());
    let issue = || ca.server(&[&sandbox.webhook_host()]).unwrap();
    let store = |identity: &Identity| {
        sandbox.kubectl.apply(json!({
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
            "metadata": {"namespace": "ops", "name": "serving"},
            "stringData": {"tls.crt": identity.certificate, "tls.key": identity.key},
        }));
    };
    let leaf = || served(sandbox, replica.listen_port(), &ca.pem());
    store(&issue());
    let tls = json!({"webhook": {"tls": {"mode": "secret", "secretName": "serving", "caBundle": ca.pem()}}});
    let chart = in_repository("manifests/chart");
    let (chart, tls) = (chart.to_string_lossy(), tls.to_string());
    release
        .helm([
            "upgrade",
            "platform",
            &chart,
            "--reuse-values",
            "--server-side=true",
            "--force-conflicts",
            "--set-json",
            &tls,
        ])
        .allowed();
    replica.restart().unwrap();
    release.wait_admitting().unwrap();

    let (traffic, first, pid) = (Traffic::start(sandbox), leaf().unwrap(), replica.pid());
    store(&Identity { key: issue().key, ..issue() });
    replica.refresh_volumes().unwrap();
    eventually("the broken pair to be noticed", || {
        ensure!(replica.log().contains("ignoring the certificate files"), "no warning");
        Ok(())
    });
    assert_eq!(leaf().unwrap(), first);

    store(&issue());
    replica.refresh_volumes().unwrap();
    eventually("the renewed certificate", || {
        ensure!(leaf()? != first, "the first is served");
        Ok(())
    });
    traffic.survived("the swaps");
    assert_eq!(replica.pid(), pid);
}

fn uninstall_waits_for_the_tenants_and_keeps_the_crds(sandbox: &Sandbox) {
    let (k, release) = (&sandbox.kubectl, sandbox.release());
    let status = || {
        let status = release.helm("status platform -o json").result().unwrap();
        serde_json::from_str::<Value>(&status).unwrap()
    };
    release.helm("uninstall platform").denied("still has tenants").denied("acme");
    assert!(k.exists(format!("-n ops deployment {FULL}-controller")));
    let refused = status();
    assert_eq!(refused["info"]["status"], "uninstalling");
    release.upgrade(json!({})).denied("has no deployed releases");
    release.helm(format!("rollback platform {}", refused["version"])).allowed();
    assert_eq!(status()["info"]["status"], "deployed");

    k.run("delete platformtenant acme --wait=false");
    k.wait_gone("platformtenant acme");
    eventually("the uninstall to pass", || release.helm("uninstall platform").result());
    release.replicas().for_each(|replica| replica.stop().unwrap());
    let kinds = "deployments,services,configmaps,serviceaccounts,roles,rolebindings,clusterroles,\
        clusterrolebindings,mutatingwebhookconfigurations,validatingwebhookconfigurations,\
        validatingadmissionpolicies,validatingadmissionpolicybindings";
    assert_eq!(k.run(format!("get {kinds} -A -l app.kubernetes.io/instance=platform -o name")), "");
    assert!(k.exists("crd platformtenants.tenure.dev") && k.exists("tenantprofile default"));
}

fn the_rendered_install_applies(sandbox: &Sandbox) {
    let folder = in_repository("manifests/install");
    let applied = sandbox.kubectl.attempt([
        "apply",
        "--server-side",
        "--force-conflicts",
        "-k",
        &folder.to_string_lossy(),
    ]);
    applied.allowed();
    assert!(sandbox.kubectl.exists("-n tenure-system poddisruptionbudget tenure-webhook"));
}
