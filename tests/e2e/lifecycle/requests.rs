//! What each command does while every service works.

use anyhow::ensure;
use serde_json::json;
use tenure_tests::lifecycle::NAME;
use tenure_tests::{eventually, items, text};

use super::world::{
    Case, NOTHING, disrupts_tenure, needs_tenure, printed, takes_storage, with_bucket, world,
};

#[test]
fn create_ends_ready_with_the_organizations_id_and_delete_ends_with_nothing_left() {
    let _turn = needs_tenure();
    if world().sandbox.providers().keycloak_or_skip().is_none() {
        return;
    }
    let (case, _storage) = (Case::new("life"), takes_storage());
    let mut spec = with_bucket();
    spec["database"] = json!({"enabled": true});

    let created = printed(case.ask("create", &spec));
    assert_eq!((&created["phase"], &created["outcome"]), (&json!("Ready"), &json!("Succeeded")));
    assert_eq!(text(&created["tenant_id"]).len(), 36);
    assert_eq!(case.row()["tenant_id"], case.organization());
    assert_eq!(created["services"]["storage"]["buckets"][0], format!("{}--models", case.tenant));
    let everything = ["object", "namespace", "bucket", "IAM", "database", "role", "Organization"];
    assert_eq!(case.remains(), everything);
    let got = printed(case.run(["get", &case.tenant], ""));
    assert_eq!(got["tenant_id"], created["tenant_id"]);
    assert!(case.run("list", "").allowed().stdout.contains(text(&created["tenant_id"])));

    assert_eq!(printed(case.delete("--by ann"))["phase"], "Deleted");
    assert_eq!(case.remains(), NOTHING);
    case.wait_workflow("COMPLETED");

    let history = printed(case.run(["history", &case.tenant], ""));
    let told = items(&history).iter().map(|it| ["kind", "outcome"].map(|field| text(&it[field])));
    assert_eq!(Vec::from_iter(told), [["Delete", "Succeeded"], ["Create", "Succeeded"]]);
    assert_eq!(history[0]["requestedBy"], "ann (tenure-lifecycle)");
}

#[test]
fn a_repeated_request_changes_nothing_and_the_history_stays_bounded() {
    let (_turn, case) = (needs_tenure(), Case::new("again"));
    let (kubectl, spec) = (&world().sandbox.kubectl, json!({"displayName": "Again"}));
    let [first, second] = std::thread::scope(|scope| {
        let racing = [(); 2].map(|()| scope.spawn(|| printed(case.ask("create", &spec))));
        racing.map(|create| create.join().unwrap())
    });
    assert_eq!((&first["phase"], &first["tenant_id"]), (&second["phase"], &second["tenant_id"]));
    let before = kubectl.get(&case.object)["metadata"].take();
    case.ask("create", &json!({})).denied("exists with another spec");

    let run = || case.workflow("describe").unwrap()["workflowExecutionInfo"].take();
    let first_run = run()["execution"]["runId"].take();
    // Each pass adds at least 18 events.
    for _ in 0..15 {
        assert_eq!(printed(case.ask("create", &spec))["tenant_id"], first["tenant_id"]);
    }
    eventually("the workflow to continue as new", || {
        let run = run();
        ensure!(run["execution"]["runId"] != first_run, "it is {run:#}");
        assert!(text(&run["historyLength"]).parse::<u32>()? < 350, "{run:#}");
        Ok(())
    });
    let after = kubectl.get(&case.object)["metadata"].take();
    assert_eq!((&after["uid"], &after["generation"]), (&before["uid"], &before["generation"]));

    for _ in 0..2 {
        assert_eq!(printed(case.delete(""))["phase"], "Deleted");
    }
    assert_eq!(case.remains(), NOTHING);
    assert_eq!(printed(case.ask("create", &spec))["tenant_id"], case.organization());
    assert_ne!(kubectl.get(&case.object)["metadata"]["uid"], before["uid"]);
}

#[test]
fn an_update_ends_only_when_the_controller_has_seen_it() {
    let (_turn, case) = (disrupts_tenure(), Case::new("update"));
    let (sandbox, spec) = (&world().sandbox, json!({"quota": {"hard": {"pods": "7"}}}));
    case.ask("update", &spec).denied("has no tenant");
    case.ask("create", &json!({})).allowed();

    // The object goes on saying Ready, of the generation before.
    sandbox.controller().stop().unwrap();
    let stored = printed(case.ask("update --no-wait", &spec));
    let row = case.wait_row(json!({"submitted_revision": stored["revision"], "phase": "Pending"}));
    assert_eq!(sandbox.kubectl.get(&case.object)["status"]["phase"], "Ready");
    sandbox.controller().start().unwrap();
    assert_eq!(row["outcome"], "Pending");

    case.wait_row(json!({"outcome": "Succeeded", "phase": "Ready"}));
    let quota = sandbox.kubectl.get(format!("-n tenant-{} quota tenure-quota", case.tenant));
    assert_eq!(quota["spec"]["hard"]["pods"], "7");
}

#[test]
fn a_denial_fails_with_the_webhooks_message_and_is_not_retried() {
    let (_turn, case) = (needs_tenure(), Case::new("denied"));
    let attempts = || {
        let writes = world().sandbox.audit().into_iter();
        writes.filter(|write| write.name == case.tenant && write.code == 403).count()
    };
    case.ask("create", &json!({"profile": "absent"}))
        .denied("denied the request")
        .denied("ProfileNotFound");
    let history = case.wait_workflow("FAILED");
    let failure =
        &items(&history["events"]).last().unwrap()["workflowExecutionFailedEventAttributes"];
    assert!(text(&failure["failure"]["message"]).contains("ProfileNotFound"), "{failure:#}");
    assert_eq!((case.row()["phase"].take(), attempts()), (json!("Failed"), 1));
    case.ask("create", &json!({"dispalyName": "Typo"})).denied("dispalyName");

    // A denied update or deletion leaves the tenant as it was, and still followed.
    case.ask("create", &json!({"deletionProtection": true})).allowed();
    case.ask("update", &json!({"slug": "other", "deletionProtection": true})).denied("slug");
    case.wait_row(json!({"phase": "Ready", "applied_spec": {"deletionProtection": true}}));
    case.ask("update", &json!({"deletionProtection": true})).allowed();
    case.delete("").denied("DeletionProtected");
    case.wait_workflow("RUNNING");
    case.ask("update", &json!({})).allowed();
    case.delete("").allowed();
}

#[test]
fn a_terminating_tenant_is_never_reported_as_created() {
    let (_turn, case) = (needs_tenure(), Case::new("ending"));
    let kubectl = &world().sandbox.kubectl;
    let hold = |finalizers| {
        let patch = json!({"metadata": {"finalizers": finalizers}});
        kubectl.patch(format!("-n tenant-{} configmap hold", case.tenant), patch).allowed();
    };
    let create_held = || {
        case.ask("create", &json!({})).allowed();
        kubectl.run(format!("-n tenant-{} create configmap hold", case.tenant));
        hold(json!(["example.com/hold"]));
    };

    create_held();
    case.delete("--no-wait").allowed();
    case.wait_row(
        json!({"phase": "Terminating", "reason": "RemovingNamespace", "outcome": "Pending"}),
    );
    case.ask("create", &json!({})).denied("still being deleted");
    hold(json!([]));
    case.wait_row(json!({"phase": "Deleted", "outcome": "Succeeded"}));

    // Nor is one that was deleted behind the registry's back, which is not made again unasked.
    create_held();
    kubectl.run(format!("delete {} --wait=false", case.object));
    case.ask("create", &json!({})).denied("deleted outside the registry");
    hold(json!([]));
    case.wait_row(json!({"phase": "Deleted"}));
    case.wait_workflow("FAILED");
    assert_eq!(case.remains(), NOTHING);
}

#[test]
fn anothers_tenant_is_neither_taken_nor_deleted_and_the_account_can_do_little_else() {
    let (_turn, case) = (needs_tenure(), Case::new("foreign"));
    let kubectl = &world().sandbox.kubectl;
    let metadata = json!({"name": case.tenant, "finalizers": ["example.com/hold"]});
    kubectl.apply(json!({"apiVersion": "tenure.dev/v1alpha1", "kind": "PlatformTenant", "metadata": metadata}));
    let before = kubectl.wait_ready(&case.object);
    case.ask("create", &json!({"displayName": "Mine"})).denied("is not this registry's");
    case.delete("").allowed();
    assert_eq!(
        kubectl.get(&case.object)["metadata"]["generation"],
        before["metadata"]["generation"]
    );

    // Once it is on its way out, a request waits for the name.
    kubectl.run(format!("delete {} --wait=false", case.object));
    case.ask("create --no-wait", &json!({})).allowed();
    assert_eq!(case.wait_retrying("still terminating")["outcome"], "Pending");
    kubectl.wait_until(&case.object, "its teardown", |tenant| {
        tenant["metadata"]["finalizers"] == metadata["finalizers"]
    });
    kubectl.patch(&case.object, json!({"metadata": {"finalizers": null}})).allowed();
    case.wait_row(json!({"phase": "Ready", "outcome": "Succeeded", "retrying": null}));
    assert_ne!(kubectl.get(&case.object)["metadata"]["uid"], before["metadata"]["uid"]);

    let account = kubectl.as_service_account(NAME, NAME);
    assert!(account.can("delete platformtenants"));
    for request in ["get secrets -A", "delete namespaces", "patch tenantprofiles"] {
        assert!(!account.can(request), "{request}");
    }
    case.ask("update", &json!({"adopt": ["Storage"]})).denied("AdoptionForbidden");
}
