//! An accident loses no data.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::{Options, Sandbox, eventually, items, private, shared, text, unique};

use crate::objects::*;

#[test]
fn a_deletion_warns_waits_and_can_be_turned_into_a_retention() {
    let (admin, patient) = (&shared().kubectl, unique("patient"));
    admin.apply(profile(&patient, json!({"deletionGracePeriod": "72h"})));
    let spec = json!({"profile": patient, "deletionProtection": true, "owners": [{"kind": "User", "name": "alice"}]});
    let name = ready_tenant(admin, "grace", spec);
    let (object, inside) = (format!("pt {name}"), admin.in_namespace(&format!("tenant-{name}")));
    inside.run("create configmap data");

    admin.attempt(format!("delete {object} --wait=false")).denied("set it to false first");
    admin.patch(&object, json!({"spec": {"deletionProtection": false}})).allowed();
    let warning =
        format!("namespace tenant-{name}; to keep them, set spec.deletionPolicy to Retain");
    admin.attempt(format!("delete {object} --dry-run=server")).warned(&warning);
    admin.attempt(format!("delete {object} --wait=false")).warned(&warning);

    admin.wait_condition(&object, "Ready", "False", "GracePeriod");
    let waiting = admin.get(&object);
    let time = |value: &Value| text(value).parse::<jiff::Timestamp>().unwrap();
    let grace = time(&waiting["status"]["purgeAfter"])
        .duration_since(time(&waiting["metadata"]["deletionTimestamp"]));
    assert_eq!((grace.as_hours(), text(&waiting["status"]["phase"])), (72, "Terminating"));
    assert!(inside.exists("rolebinding tenure-owners"));
    admin.feed("create", tenant(&name, json!({}))).denied("object is being deleted");

    admin.patch(&object, json!({"spec": {"deletionPolicy": "Retain"}})).allowed();
    admin.wait_gone(&object);
    assert!(inside.exists("configmap data") && !inside.exists("rolebinding tenure-owners"));

    admin.apply(tenant(&name, json!({"adopt": ["Namespace", "Identity"]})));
    assert_eq!(admin.wait_ready(&object)["status"]["tenantId"], waiting["status"]["tenantId"]);
    assert!(inside.exists("configmap data"));
}

#[test]
fn neither_pruning_its_profile_nor_replacing_it_cuts_a_grace_period_short() {
    let (admin, patient) = (&shared().kubectl, unique("pruned"));
    admin.apply(profile(&patient, json!({"deletionGracePeriod": "72h"})));
    let name = ready_tenant(admin, "pruned", json!({"profile": patient}));
    let object = format!("pt {name}");
    admin.run(format!("delete tenantprofile {patient}"));
    admin.wait_condition(&object, "Ready", "False", "ProfileNotFound");
    admin.run(format!("delete {object} --wait=false"));
    let waiting = admin.wait_condition(&object, "Ready", "False", "GracePeriod");
    let in_two_days = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(48);
    let purge_after = text(&admin.get(&object)["status"]["purgeAfter"]).parse::<jiff::Timestamp>();
    assert!(purge_after.unwrap() > in_two_days, "{waiting}");

    admin.replace(tenant(&name, json!({"displayName": "Replaced"}))).allowed();
    assert_eq!(admin.get(&object)["metadata"]["finalizers"], json!(["tenure.dev/cleanup"]));
    // Forcing it off is still possible.
    admin.patch(&object, json!({"metadata": {"finalizers": null}})).allowed();
    assert!(!admin.exists(&object));
}

#[test]
fn a_tenant_can_leave_a_namespace_that_has_become_protected() {
    let values = json!({"defaultProfile": {"spec": {"deletionGracePeriod": "0s"}}});
    let webhook_args = vec!["--drain-seconds=0".into()];
    let sandbox = private(Options { values, webhook_args, ..Options::default() });
    let admin = &sandbox.kubectl;
    let name = ready_tenant(admin, "late", json!({"owners": [{"kind": "User", "name": "alice"}]}));
    let namespace = format!("tenant-{name}");
    sandbox.release().upgrade(json!({"protectedNamespaces": [namespace]})).allowed();
    sandbox.release().roll().unwrap();
    admin.wait_condition(&format!("pt {name}"), "Ready", "False", "ProtectedNamespace");
    eventually("the guard to protect it", || {
        let relabel = format!("label namespace {namespace} a=b --dry-run=server");
        let refusal = sandbox.kubectl_as("controller").attempt(relabel).stderr;
        ensure!(refusal.contains("writes nothing in a protected namespace"), "{refusal}");
        Ok(())
    });

    admin.run(format!("delete pt {name} --wait=false"));
    admin.wait_gone(&format!("pt {name}"));
    let kept = admin.get(["namespace", &namespace]);
    assert!(text(&kept["metadata"]["annotations"]["tenure.dev/owner"]).ends_with("/retained"));
    assert_eq!(admin.in_namespace(&namespace).run("get roles,rolebindings -o name"), "");
}

#[test]
fn a_name_that_is_reused_at_once_starts_empty() {
    let (admin, quick) = (&shared().kubectl, unique("quick"));
    admin.apply(profile(&quick, json!({"deletionGracePeriod": "0s"})));
    let name = ready_tenant(
        admin,
        "reused",
        json!({"profile": quick, "owners": [{"kind": "User", "name": "first"}]}),
    );
    let (object, inside) = (format!("pt {name}"), admin.in_namespace(&format!("tenant-{name}")));
    let first = admin.get(&object);
    inside.run("create configmap first");

    admin.run(format!("delete {object} --wait=false"));
    let successor = tenant(&name, json!({"owners": [{"kind": "User", "name": "second"}]}));
    eventually("the name to be free", || admin.feed("create", &successor).result());
    let second = admin.wait_ready(&object);
    assert!(!inside.exists("configmap first"));
    assert_eq!(
        inside.run("get rolebinding tenure-owners -o jsonpath={.subjects[*].name}"),
        "second"
    );
    assert!(
        first["status"]["tenantId"].is_null()
            || first["status"]["tenantId"] != second["status"]["tenantId"]
    );
}

#[test]
fn neither_a_mass_deletion_nor_deleting_the_crd_destroys_anything() {
    // A grace period that outlasts the `kubectl delete` on any machine; confirming waits for it.
    let values = json!({"defaultProfile": {"spec": {"deletionGracePeriod": "30s", "workloadOperators": []}}});
    let sandbox = private(Options { values, ..Options::default() });
    let admin = &sandbox.kubectl;
    let name = |i: usize| format!("mass-{i}");
    admin.feed("create", list((0..50).map(|i| tenant(&name(i), json!({}))))).allowed();
    await_all(&sandbox, 50, "/status/phase", "Ready");

    admin.run("delete platformtenants --all --wait=false");
    await_all(&sandbox, 50, "/status/deletion", "Held");
    eventually("the controller to count them", || {
        let held = sandbox.controller_metrics().get("tenure_held_deletions");
        ensure!(held == Some(50.0), "{held:?}");
        Ok(())
    });

    // Those that remain stay held when they are few, after their grace period, and across a restart.
    let retain = json!({"spec": {"deletionPolicy": "Retain"}});
    admin
        .patch(format!("pt {}", (3..50).map(name).collect::<Vec<_>>().join(" ")), retain)
        .allowed();
    await_all(&sandbox, 3, "/status/deletion", "Held");
    sandbox.controller().restart().unwrap();
    admin.run("annotate pt mass-1 tenure.dev/confirm-delete=true");
    let held = admin.wait_condition("pt mass-2", "Ready", "False", "DeletionHeld");
    assert_eq!(namespace_deletions(&sandbox), [""; 0]);
    admin.run(text(&held["message"]).split_once("To destroy it: kubectl ").unwrap().1);
    admin.wait_gone("pt mass-2");
    await_all(&sandbox, 2, "/status/deletion", "Held");
    assert_eq!(namespace_deletions(&sandbox), ["tenant-mass-2"]);

    admin.apply(profile("hasty", json!({"deletionGracePeriod": "0s"})));
    let hasty = ready_tenant(admin, "hasty", json!({"profile": "hasty"}));
    admin.run("delete crd platformtenants.tenure.dev --timeout=240s");
    assert_eq!(namespace_deletions(&sandbox), ["tenant-mass-2"]);
    let kept = admin.get(format!("namespace tenant-{hasty}"));
    assert!(
        text(&kept["metadata"]["annotations"]["tenure.dev/owner"]).ends_with("/retained"),
        "{kept}"
    );
}

fn await_all(sandbox: &Sandbox, count: usize, pointer: &str, expected: &str) {
    eventually(&format!("{count} tenants with {pointer} {expected}"), || {
        let all = sandbox.kubectl.try_get("platformtenants")?;
        let seen: Vec<_> = items(&all["items"])
            .iter()
            .map(|tenant| tenant.pointer(pointer).map_or("", text))
            .collect();
        ensure!(seen == vec![expected; count], "{seen:?}");
        Ok(())
    });
}

fn namespace_deletions(sandbox: &Sandbox) -> Vec<String> {
    let deleted = settled_writes(sandbox).into_iter().filter(|write| {
        write.resource == "namespaces" && write.verb == "delete" && write.code == 200
    });
    deleted.map(|write| write.name).collect()
}
