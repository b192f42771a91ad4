//! An allowlist widens only behind enforced policies, and narrows regardless.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::kubectl::condition;
use tenure_tests::{Options, Sandbox, eventually, private, text};

use super::*;
use crate::objects::*;

const REQUIRED: &str = "tenure-openbao-secrets";
const POLICY: &str = "validatingadmissionpolicy";
const BINDING: &str = "validatingadmissionpolicybinding";

#[test]
fn the_gate_shuts_on_each_weakness_and_opens_by_itself() {
    let sandbox =
        private(Options { webhook_args: vec!["--drain-seconds=0".into()], ..Options::default() });
    let (home, _) = onboarded(&sandbox.kubectl, "gate");
    let mut gate =
        Gate { sandbox: &sandbox, inside: sandbox.kubectl.in_namespace(&home), home, round: 0 };
    gate.inside.apply(list([reading("steady", "kept"), reading("moving", "secret-0")]));
    expect_allowlist(&gate.inside, READER, &["kept", "secret-0"]);
    // The last write of the grant.
    gate.inside.wait_until(&format!("rolebinding {WRITER}-rolebinding"), "to exist", |_| true);

    let elsewhere =
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "elsewhere"}}});
    for (kind, change, fault) in [
        (POLICY, Value::Null, "is missing"),
        (BINDING, Value::Null, "has no binding"),
        (BINDING, json!({"validationActions": ["Warn"]}), "is not bound with Deny"),
        (BINDING, json!({"validationActions": ["Audit"]}), "is not bound with Deny"),
        (POLICY, json!({"failurePolicy": "Ignore"}), "has failurePolicy Ignore"),
        (BINDING, json!({"matchResources": elsewhere}), "is not bound for this namespace"),
    ] {
        gate.while_weakened(kind, REQUIRED, change, |gate| {
            gate.await_webhook(Some(fault));
            gate.holds_back(&format!("{REQUIRED} {fault}"));
        });
    }
    for guard in
        ["objects", "namespaces", "controller"].map(|guard| format!("tenure-guard-{guard}"))
    {
        gate.while_weakened(
            POLICY,
            &guard,
            json!({"validations": [{"expression": "true"}]}),
            |gate| {
                gate.await_toothless(&guard);
                gate.holds_back(&format!("{guard} did not deny a dry run"));
            },
        );
    }
    gate.drops_an_operator_while_a_guard_is_missing();
    gate.narrows_while_the_webhook_is_down();
}

struct Gate<'a> {
    sandbox: &'a Sandbox,
    home: String,
    inside: Kubectl,
    round: u32,
}

impl Gate<'_> {
    /// A null change deletes the object.
    fn while_weakened(&mut self, kind: &str, name: &str, change: Value, check: impl FnOnce(&Self)) {
        let (admin, object) = (&self.sandbox.kubectl, format!("{kind} {name}"));
        let mut sound = admin.get(&object);
        sound["metadata"] = json!({"name": name});
        match change {
            Value::Null => drop(admin.run(format!("delete {object}"))),
            change => drop(admin.patch(&object, json!({"spec": change})).allowed()),
        }
        self.round += 1;
        check(self);

        let mended =
            if admin.exists(&object) { admin.replace(sound) } else { admin.feed("create", sound) };
        mended.allowed();
        expect_allowlist(&self.inside, READER, &["kept", &format!("secret-{}", self.round)]);
        self.inside.wait_ready("nt home");
        self.await_gauge(1.0);
        self.await_webhook(None);
    }

    /// One change both adds and removes a name.
    fn holds_back(&self, fault: &str) {
        let wanted = format!("secret-{}", self.round);
        self.inside.apply(reading("moving", &wanted));
        self.inside.wait_until("nt home", fault, |tenant| {
            let shut = condition(tenant, "SecretAccessReady");
            shut["reason"] == "GateClosed"
                && [fault, &wanted].iter().all(|part| text(&shut["message"]).contains(part))
        });
        expect_allowlist(&self.inside, READER, &["kept"]);
        self.await_gauge(0.0);
    }

    fn await_gauge(&self, expected: f64) {
        eventually("the gauge", || {
            let gauge = self
                .sandbox
                .controller_metrics()
                .get(r#"tenure_gate_open{operator="openbao-operator"}"#);
            ensure!(gauge == Some(expected), "it is {gauge:?}");
            Ok(())
        });
    }

    /// A widened Role, sent directly by an admin whom the guards exempt.
    fn await_webhook(&self, fault: Option<&str>) {
        let widen = json!([{"op": "add", "path": "/rules/0/resourceNames/-", "value": "smuggled"}])
            .to_string();
        let sent = self.inside.attempt([
            "patch",
            "role",
            READER,
            "--dry-run=server",
            "--type=json",
            "-p",
            &widen,
        ]);
        match fault {
            Some(fault) => sent.denied("would widen Secret access").denied(fault),
            None => sent.allowed(),
        };
    }

    /// The API server takes a moment to load a changed policy.
    fn await_toothless(&self, guard: &str) {
        let controller = self.sandbox.kubectl_as("controller").in_namespace(&self.home);
        let attempt = match guard {
            "tenure-guard-objects" => {
                "annotate role openbao-operator-tenant-role tenure.dev/canary=true".into()
            }
            "tenure-guard-namespaces" => {
                format!("annotate namespace {} tenure.dev/canary=true", self.home)
            }
            _ => "label namespace kube-system probe=true".into(),
        };
        eventually("the guard to stop denying", || {
            controller.try_run(format!("{attempt} --dry-run=server"))
        });
    }

    fn drops_an_operator_while_a_guard_is_missing(&self) {
        let (admin, guard) = (&self.sandbox.kubectl, format!("{BINDING} tenure-guard-namespaces"));
        let name = ready_tenant(admin, "moved", json!({}));
        let (object, inside) =
            (format!("pt {name}"), admin.in_namespace(&format!("tenant-{name}")));
        assert!(inside.exists("role openbao-operator-tenant-role"));
        admin.apply(profile("plain", json!({})));
        admin.run(format!("delete {guard}"));
        self.await_gauge(0.0);
        admin.patch(&object, json!({"spec": {"profile": "plain"}})).allowed();
        admin.wait_condition(&object, "NamespaceReady", "False", "GuardsMissing");
        inside.wait_gone("role openbao-operator-tenant-role");
    }

    fn narrows_while_the_webhook_is_down(&self) {
        self.sandbox.webhook().stop().unwrap();
        self.inside.run("delete openbaocluster moving");
        expect_allowlist(&self.inside, READER, &["kept"]);
        self.inside.run("delete openbaocluster steady");
        expect_allowlist(&self.inside, READER, &[]);
        expect_allowlist(&self.inside, WRITER, &[]);
        self.inside.feed("create", reading("new", "unreviewed")).denied("failed calling webhook");
    }
}
