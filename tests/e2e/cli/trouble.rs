//! `doctor`, `retain`, `confirm-delete` and `release`, on an install that goes wrong step by step.

use serde_json::json;
use tenure_tests::{Kubectl, Options, private, text};

use super::*;
use crate::objects::*;
use crate::operators::cluster;

const POLICY: &str = "validatingadmissionpolicy";

#[test]
fn an_install_is_diagnosed_answered_and_released() {
    let sandbox = private(Options {
        values: json!({"maxConcurrentDeletions": 1}),
        webhook_args: vec!["--drain-seconds=0".into()],
        lease_seconds: Some(30),
        ..Options::default()
    });
    let scene = Scene { admin: &sandbox.kubectl, plugin: Plugin::of(&sandbox), sandbox: &sandbox };
    scene.plugin.run("doctor").exits(0).says("can be tried only in a tenant's namespace");
    let slow = profile("slow", json!({"deletionGracePeriod": "1h"}));
    let tenants = ["meant", "mistake"].map(|name| tenant(name, json!({"profile": "slow"})));
    let owned = tenant("owned", json!({"owners": [{"kind": "User", "name": "alice"}]}));
    scene.admin.apply(list([slow, owned, tenant("forced", json!({}))].into_iter().chain(tenants)));
    scene
        .plugin
        .awaits("doctor", "4 tenants Ready")
        .exits(0)
        .says("each is bound, and denied a dry run");

    scene.held_deletions_are_answered();
    scene.weak_policies_are_found();
    scene.release_waits_for_a_running_controller();
    scene.release_does_without_a_controller();
}

struct Scene<'a> {
    sandbox: &'a Sandbox,
    admin: &'a Kubectl,
    plugin: Plugin,
}

impl Scene<'_> {
    fn mark(&self, namespace: &str) -> String {
        let namespace = self.admin.get(["namespace", namespace]);
        text(&namespace["metadata"]["annotations"]["tenure.dev/owner"]).into()
    }

    fn held_deletions_are_answered(&self) {
        let Self { admin, plugin, .. } = self;
        plugin.run("confirm-delete meant").exits(2).says("it has not been deleted");
        plugin.run("plan --delete meant").exits(1).says("this begins after 1h").omits("held");
        plugin.run("plan --delete meant mistake").exits(1).says("it would be held");
        admin.run("delete pt meant mistake --wait=false");
        plugin
            .awaits("doctor", "PlatformTenant mistake is held")
            .exits(1)
            .says("kubectl tenure retain mistake");
        plugin
            .awaits("describe meant", "Blocked by DeletionHeld")
            .says("kubectl tenure confirm-delete meant");

        let kept = tenant("mistake", json!({"profile": "slow", "deletionPolicy": "Retain"}));
        plugin.feed("plan", kept).exits(1).says("= retain Namespace tenant-mistake");
        plugin
            .run("retain absent mistake")
            .exits(2)
            .says("absent is not found")
            .says("mistake: its data is kept");
        plugin.run("confirm-delete meant").exits(0).says("this destroys namespace tenant-meant");
        admin.wait_gone("pt mistake");
        plugin.awaits("describe meant", "Blocked by GracePeriod");
        (plugin.run("doctor").exits(0))
            .says("note leftovers retained from PlatformTenant mistake: namespace tenant-mistake");
    }

    fn weak_policies_are_found(&self) {
        let Self { admin, plugin, .. } = self;
        let binding = format!("{POLICY}binding tenure-openbao-secrets");
        let act = |action| {
            admin
                .patch(&binding, json!({"spec": {"validationActions": [action]}}))
                .allowed()
                .success
        };
        act("Warn");
        (plugin.run("doctor").exits(1))
            .says("tenure-openbao-secrets is not bound with Deny, so the gate is shut for openbao-operator");
        admin.in_namespace("tenant-owned").apply(cluster("vault", json!({})));
        (plugin.run("secrets -n tenant-owned").exits(0))
            .says("vault-root-token Write Waiting OpenBaoCluster/vault")
            .says("the gate is shut for openbao-operator");
        act("Deny");
        plugin.awaits("secrets tenant-owned", "vault-root-token Write Allowed");

        let guards =
            ["objects", "namespaces", "controller"].map(|it| format!("{POLICY} tenure-guard-{it}"));
        let set = |guard: &String, validations: &Value| {
            admin.patch(guard, json!({"spec": {"validations": validations}})).allowed();
        };
        let sound = guards.each_ref().map(|guard| admin.get(guard)["spec"]["validations"].clone());
        guards.iter().for_each(|guard| set(guard, &json!([{"expression": "true"}])));
        for guard in &guards {
            plugin
                .awaits("doctor", &format!("{} did not deny a dry run", &guard[POLICY.len()..]))
                .exits(1);
        }
        guards.iter().zip(&sound).for_each(|(guard, validations)| set(guard, validations));
        plugin.awaits("doctor", "No problems.");

        admin.run("-n tenure-system create rolebinding auditor --clusterrole=view --user=auditor");
        plugin.awaits("doctor --as auditor", "UNKNOWN guards").exits(2).omits("ok guards");
    }

    fn release_waits_for_a_running_controller(&self) {
        let Self { admin, plugin, .. } = self;
        let (home, _) = team(admin, "team");
        let inside = admin.in_namespace(&home);
        inside.apply(list([namespace_tenant("home", json!({})), cluster("vault", json!({}))]));
        inside.wait_ready("nt home");
        inside.run("delete nt home --wait=false");
        plugin
            .awaits("doctor --stuck-after 0", "home is stuck: waiting for OpenBaoCluster/vault")
            .exits(1);
        plugin.run("doctor").exits(0).says("home is being deleted");
        // The controller narrows their access while the plugin withdraws it, so the two conflict.
        let busy: Vec<_> = (0..8).map(|_| team(admin, "busy").0).collect();
        for inside in busy.iter().map(|namespace| admin.in_namespace(namespace)) {
            inside.apply(list([cluster("vault", json!({})), namespace_tenant("busy", json!({}))]));
            inside.wait_ready("nt busy");
        }
        admin.patch("pt forced", json!({"spec": {"deletionProtection": true}})).allowed();
        plugin
            .run("release --yes")
            .exits(2)
            .says("deletionProtection is set on PlatformTenant forced");
        admin.patch("pt forced", json!({"spec": {"deletionProtection": false}})).allowed();
        plugin.run("release").exits(1).says("PlatformTenant owned: would be deleted");
        assert_eq!(admin.get("pt owned")["spec"]["deletionPolicy"], "Delete");

        plugin
            .run("release --yes")
            .exits(0)
            .says("PlatformTenant meant: released")
            .says("home: released");
        for namespace in ["tenant-meant", "tenant-owned"] {
            assert!(self.mark(namespace).ends_with("/retained"), "{namespace}");
        }
        for namespace in busy.iter().chain([&home]) {
            assert!(self.mark(namespace).ends_with("/retained"), "{namespace}");
            let inside = admin.in_namespace(namespace);
            assert!(inside.exists("openbaocluster vault"));
            assert_eq!(inside.run("get role,rolebinding -l tenure.dev/installation -o name"), "");
        }
        plugin.run("get").exits(0).says("No tenants found.");
    }

    fn release_does_without_a_controller(&self) {
        let Self { admin, plugin, sandbox } = self;
        let again = json!({"adopt": ["Namespace"], "deletionPolicy": "Delete", "owners": [{"kind": "User", "name": "alice"}]});
        admin.apply(list(["owned", "forced"].map(|name| tenant(name, again.clone()))));
        plugin.awaits("doctor", "2 tenants Ready");
        let alice = admin.as_user("alice").in_namespace("tenant-owned");
        expect_can(&alice, "get pods", true);

        sandbox.controller().stop().unwrap();
        admin.run("delete pt forced --wait=false");
        admin.patch("pt forced", json!({"metadata": {"finalizers": null}})).allowed();
        sandbox.webhook().stop().unwrap();
        (plugin.run("doctor").exits(1))
            .says("PROBLEM webhook tenants cannot be changed")
            .says("PROBLEM controller no replica holds the Lease")
            .says("orphaned, as PlatformTenant forced is gone");
        plugin.run("release --yes").exits(2).says("no tenant was deleted");

        sandbox.webhook().start().unwrap();
        sandbox.release().wait_admitting().unwrap();
        plugin.run("release --yes").exits(0).says("PlatformTenant owned: released");
        assert!(!admin.exists("pt owned") && admin.exists("-n tenant-owned openbaocluster vault"));
        assert!(self.mark("tenant-owned").ends_with("/retained"));
        assert_eq!(admin.run("-n tenant-owned get role,rolebinding -o name"), "");
        expect_can(&alice, "get pods", false);

        let unhook = json!({"webhooks": [{"name": "requests.tenure.dev", "$patch": "delete"}]});
        admin.run(["patch", "validatingwebhookconfiguration/tenure", "-p", &unhook.to_string()]);
        plugin.awaits("doctor", "a bad NamespaceRequest was admitted").exits(1);
        admin.run("delete crd namespacerequests.tenure.dev");
        plugin.awaits("doctor", "the CRD namespacerequests.tenure.dev is missing").exits(1);

        admin.run("delete mutatingwebhookconfiguration,validatingwebhookconfiguration tenure");
        (plugin.awaits("doctor", "a bad tenant was admitted").exits(1))
            .says("MutatingWebhookConfiguration tenure is missing");
        sandbox.release().helm("uninstall tenure").allowed();
    }
}
