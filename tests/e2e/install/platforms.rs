//! What other clusters than the sandbox's ask of the chart.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::{Kubectl, Options, eventually, items, private, shared, text, tools};

use super::{CONFIGURATIONS, parse};
use crate::objects::{profile, ready_tenant};

#[test]
fn the_oldest_kubernetes_that_the_chart_allows_installs_it_and_provisions_a_tenant() {
    let sandbox = private(Options { kubernetes: tools::OLDEST_KUBERNETES, ..Options::default() });
    let admin = &sandbox.kubectl;
    let server: Value = serde_json::from_str(&admin.run("get --raw /version")).unwrap();
    let (minor, _) = text(&server["gitVersion"])[1..].rsplit_once('.').unwrap();
    assert_eq!(parse("manifests/chart/Chart.yaml")["kubeVersion"], format!(">={minor}.0-0"));

    // It would answer before the policy that is tested here.
    let unhooked = json!({"webhooks": [{"name": "profiles.tenure.dev", "$patch": "delete"}]});
    admin.run(["patch", "mutatingwebhookconfiguration", "tenure", "-p", &unhooked.to_string()]);
    await_refusal_above_the_ceiling(admin);
    admin.apply(small(3));
    eventually("the webhook to know the profile", || {
        let tenant = crate::objects::tenant("probe", json!({"profile": "small"}));
        admin.feed("create --dry-run=server", tenant).result()
    });
    let name = ready_tenant(admin, "acme", json!({"profile": "small"}));
    let quota = admin.get(format!("-n tenant-{name} resourcequota tenure-quota"));
    assert_eq!(quota["status"]["hard"]["pods"], "3");

    a_profile_that_was_stored_without_the_policy_is_judged_on_what_changes(admin);
}

const ABOVE: &str = "spec.quota.hard: a quota is above its quotaCeiling";

fn small(pods: u8) -> Value {
    profile("small", json!({"quota": {"hard": {"pods": pods}}, "quotaCeiling": {"pods": 3}}))
}

fn await_refusal_above_the_ceiling(admin: &Kubectl) {
    eventually("the policy for profiles to be enforced", || {
        let answer = admin.feed("apply --dry-run=server", small(9));
        ensure!(!answer.success && answer.stderr.contains(ABOVE), "{answer:?}");
        Ok(())
    });
}

fn a_profile_that_was_stored_without_the_policy_is_judged_on_what_changes(admin: &Kubectl) {
    let binding = "validatingadmissionpolicybinding tenure-profiles";
    admin.patch(binding, json!({"spec": {"validationActions": ["Audit"]}})).allowed();
    eventually("the policy to be lifted", || admin.feed("apply", small(4)).result());
    admin.patch(binding, json!({"spec": {"validationActions": ["Deny"]}})).allowed();
    await_refusal_above_the_ceiling(admin);
    admin.attempt("label tenantprofile small team=a").allowed();
}

/// No Rancher runs here. Its webhook is documented to admit a change of Pod Security labels only
/// if this review allows its author, so the test asks the API server the same.
#[test]
fn as_documented_by_rancher_the_controller_may_set_pod_security_labels() {
    let sandbox = shared();
    let may = |component, verb| {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
            "spec": {"user": sandbox.account(component), "resourceAttributes": {
                "verb": verb, "group": "management.cattle.io", "version": "v3", "resource": "projects",
            }},
        });
        let answer = sandbox.kubectl.feed("create -o jsonpath={.status.allowed}", review);
        answer.result().unwrap() == "true"
    };
    assert!(may("controller", "updatepsa"));
    assert!(!may("controller", "update") && !may("webhook", "updatepsa"));
}

/// No AKS runs here. Its admissions enforcer is documented to edit the `namespaceSelector` of each
/// webhook whose configuration lacks this annotation, and Helm 4 then meets a conflict.
#[test]
fn as_documented_by_aks_both_webhook_configurations_opt_out_of_its_enforcer() {
    let pem = "-----BEGIN CERTIFICATE-----";
    for tls in [
        json!({"mode": "managed"}),
        json!({"mode": "certManager"}),
        json!({"mode": "secret", "secretName": "serving", "caBundle": pem}),
    ] {
        let mut objects = super::chart::objects("tenure", &json!({"webhook": {"tls": tls}}));
        objects.retain(|it| CONFIGURATIONS.contains(&&*text(&it["kind"]).to_lowercase()));
        let opt_out =
            |it: &Value| it["metadata"]["annotations"]["admissions.enforcer/disabled"].clone();
        assert_eq!(objects.iter().map(opt_out).collect::<Vec<_>>(), ["true"; 2], "{tls}");
    }
}

/// `make field` shows what the binaries and a kubelet make of these.
#[test]
fn the_pods_listen_on_both_families_and_wait_for_no_providers_secret() {
    let objects = super::chart::objects("tenure", &super::chart::every_option("managed"));
    let pods = objects.iter().filter(|it| it["kind"] == "Deployment");
    let pods: Vec<_> = pods.map(|it| &it["spec"]["template"]["spec"]).collect();
    let args = pods.iter().flat_map(|pod| items(&pod["containers"][0]["args"]));
    let addresses = args.filter_map(|arg| Some(text(arg).split_once("-addr=")?.1));
    assert_eq!(addresses.collect::<Vec<_>>(), ["[::]:8080", "[::]:8080", "[::]:8443"]);
    let secrets =
        pods.iter().flat_map(|pod| items(&pod["volumes"])).filter_map(|it| it.get("secret"));
    assert_eq!(secrets.map(|it| it["optional"] == true).collect::<Vec<_>>(), [true; 3]);
}
