//! What holds for a whole fleet: one holder for each namespace, silence, and no grant without guards.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::kubectl::{condition, is_ready};
use tenure_tests::{Options, Sandbox, eventually, items, private, text};

use crate::objects::*;

#[test]
fn a_fleet_settles_its_claims_and_falls_silent() {
    let sandbox =
        private(Options { webhook_args: vec!["--drain-seconds=0".into()], ..Options::default() });
    twenty_tenants_with_one_slug_yield_one_holder(&sandbox);
    nothing_is_written_once_converged(&sandbox);
    nothing_is_granted_without_the_guards(&sandbox);
    an_undecodable_tenant_is_reported_and_the_rest_are_served(&sandbox);
}

/// Runs `create` while the API server does not call the webhook, as for objects that predate it.
fn unreviewed(sandbox: &Sandbox, create: impl FnOnce()) {
    let admin = &sandbox.kubectl;
    let select = |labels: Value| {
        for kind in ["mutating", "validating"] {
            let patch = json!([{"op": "add", "path": "/webhooks/0/objectSelector", "value": {"matchLabels": labels}}]);
            admin.run([
                "patch",
                &format!("{kind}webhookconfiguration"),
                "tenure",
                "--type=json",
                "-p",
                &patch.to_string(),
            ]);
        }
    };
    let is_reviewed = |expected: bool| {
        eventually("the webhook configuration to apply", || {
            let refused = admin.feed("create --dry-run=server", tenant("a--probe", json!({})));
            let defaulted =
                admin.feed("create --dry-run=server -o json", tenant("probe", json!({})));
            ensure!(
                refused.success != expected && defaulted.stdout.contains("displayName") == expected,
                "not yet"
            );
            Ok(())
        })
    };
    select(json!({"no": "object"}));
    is_reviewed(false);
    create();
    select(json!({}));
    is_reviewed(true);
}

fn twenty_tenants_with_one_slug_yield_one_holder(sandbox: &Sandbox) {
    let admin = &sandbox.kubectl;
    // The worst case of the race: admission sees none of the others.
    unreviewed(sandbox, || {
        std::thread::scope(|scope| {
            for i in 0..20 {
                let spec = json!({"slug": "contested", "owners": [{"kind": "User", "name": format!("user-{i}")}]});
                scope.spawn(move || {
                    admin.feed("create", tenant(&format!("rival-{i}"), spec)).result().unwrap()
                });
            }
        });
    });
    let holder = eventually("one holder, and nineteen who name it", || {
        let all = admin.get("platformtenants");
        let (holders, losers): (Vec<_>, Vec<_>) =
            items(&all["items"]).iter().partition(|tenant| is_ready(tenant));
        ensure!(holders.len() == 1, "{} are Ready", holders.len());
        let holder = text(&holders[0]["metadata"]["name"]).to_owned();
        let names_it = |loser: &&Value| {
            text(&condition(loser, "Ready")["message"])
                .contains(&format!("held by PlatformTenant {holder};"))
        };
        ensure!(losers.len() == 19 && losers.iter().all(names_it), "{losers:?}");
        Ok(holder)
    });
    let owners = admin.get("-n tenant-contested rolebinding tenure-owners");
    assert_eq!(owners["subjects"][0]["name"], holder.replace("rival", "user"));

    eventually("each rival's Event, which follows its status", || {
        let events = admin.try_get("-n default events")?;
        let is_verdict = |event: &&Value| {
            text(&event["involvedObject"]["name"]).starts_with("rival-")
                && ["Provisioned", "NamespaceClaimed"].contains(&text(&event["reason"]))
        };
        let told = items(&events["items"]).iter().filter(is_verdict).count();
        ensure!(told >= 20, "{told} have one");
        Ok(())
    });
    let before = settled_writes(sandbox).len();
    admin.run(format!(
        "delete platformtenants --field-selector=metadata.name!={holder} --timeout=240s"
    ));
    let writes = &settled_writes(sandbox)[before..];
    assert!(
        writes.iter().all(|write| write.resource == "platformtenants" && write.name != holder),
        "{writes:?}"
    );
    assert!(is_ready(&admin.get(format!("pt {holder}"))));
}

fn nothing_is_written_once_converged(sandbox: &Sandbox) {
    let admin = &sandbox.kubectl;
    let isolated = json!({"enabled": true, "allowFrom": [{}, {"matchLabels": {}}]});
    admin.apply(profile(
        "isolated",
        json!({"networkIsolation": isolated, "workloadOperators": ["openbao-operator"]}),
    ));
    let respelt = json!({
        "profile": "isolated",
        "owners": [{"kind": "Group", "name": "devs"}, {"kind": "ServiceAccount", "name": "deployer"}],
        "quota": {"hard": {"requests.memory": "2048Mi", "requests.cpu": "1000m", "limits.cpu": 0.5, "pods": 40}},
        "limitRange": {"limits": [{"type": "Container", "max": {"memory": "1024Mi"}, "min": {"cpu": "0.0001"}}]},
    });
    let tenants =
        [ready_tenant(admin, "respelt", respelt), ready_tenant(admin, "empty", json!({}))];
    let inside = admin.in_namespace(&format!("tenant-{}", tenants[0]));
    inside.apply(crate::operators::cluster("vault", json!({})));
    inside.wait_until(
        "rolebinding openbao-operator-tenant-secrets-writer-rolebinding",
        "to exist",
        |_| true,
    );

    // Touching a namespace forces a pass over it, as a restart does over all of them.
    let passes = |count: f64| {
        eventually("the passes", || {
            let metrics = sandbox.controller_metrics();
            ensure!(metrics.count(r#"tenure_reconcile_total{step="status"}"#) >= count, "too few");
            ensure!(metrics.get("tenure_queue_depth") == Some(0.0), "more are queued");
            Ok(())
        });
    };
    let before = settled_writes(sandbox).len();
    for name in &tenants {
        let so_far = sandbox.controller_metrics().count(r#"tenure_reconcile_total{step="status"}"#);
        admin.run(format!("label namespace tenant-{name} touched=yes"));
        passes(so_far + 1.0);
    }
    sandbox.webhook().restart().unwrap();
    sandbox.controller().restart().unwrap();
    passes(3.0);
    assert_eq!(settled_writes(sandbox)[before..], []);
}

fn nothing_is_granted_without_the_guards(sandbox: &Sandbox) {
    let admin = &sandbox.kubectl;
    let owners = |names: &[&str]| json!({"owners": names.iter().map(|name| json!({"kind": "User", "name": name})).collect::<Vec<_>>()});
    let old = ready_tenant(admin, "old", owners(&["stays", "leaves"]));
    let binding = "validatingadmissionpolicybinding tenure-guard-objects";
    admin.patch(binding, json!({"spec": {"validationActions": ["Audit"]}})).allowed();
    eventually("the gauge", || {
        ensure!(
            sandbox.controller_metrics().get(r#"tenure_gate_open{operator="tenure"}"#) == Some(0.0),
            "open"
        );
        Ok(())
    });

    admin.apply(list([
        tenant("unguarded", owners(&["alice"])),
        tenant(&old, owners(&["stays", "joins"])),
    ]));
    for name in ["unguarded", &old] {
        let waiting =
            admin.wait_condition(&format!("pt {name}"), "NamespaceReady", "False", "GuardsMissing");
        assert!(
            text(&waiting["message"]).contains("tenure-guard-objects is not bound with Deny"),
            "{waiting}"
        );
    }
    assert!(admin.exists("-n tenant-unguarded resourcequota tenure-quota"));
    assert_eq!(admin.run("-n tenant-unguarded get roles,rolebindings -o name"), "");
    assert_eq!(
        admin.run(format!(
            "-n tenant-{old} get rolebinding tenure-owners -o jsonpath={{.subjects[*].name}}"
        )),
        "stays"
    );

    admin.patch(binding, json!({"spec": {"validationActions": ["Deny"]}})).allowed();
    admin.wait_ready("pt unguarded");
    admin.wait_ready(&format!("pt {old}"));
}

fn an_undecodable_tenant_is_reported_and_the_rest_are_served(sandbox: &Sandbox) {
    let admin = &sandbox.kubectl;
    // As a later release's CRD might allow.
    let path =
        "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/podSecurity/enum/-";
    let loosen = json!([{"op": "add", "path": path, "value": "future"}]).to_string();
    admin.run(["patch", "crd", "platformtenants.tenure.dev", "--type=json", "-p", &loosen]);
    let odd = tenant("odd", json!({"podSecurity": "future"}));
    admin.feed("create", &odd).denied(r#"spec.podSecurity: "future" cannot be read"#);
    unreviewed(sandbox, || drop(eventually("the schema", || admin.feed("create", &odd).result())));

    sandbox.webhook().restart().unwrap();
    sandbox.controller().restart().unwrap();
    admin.wait_condition("pt odd", "Ready", "False", "Unreadable");
    ready_tenant(admin, "after-odd", json!({}));
    admin.patch("pt odd", json!({"spec": {"podSecurity": "restricted"}})).allowed();
    admin.wait_ready("pt odd");
}
