//! Accidents that reach a whole install: a prune, a slow mass deletion, an upgrade, a stalled quota.

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tenure_tests::plugin::Plugin;
use tenure_tests::{Options, eventually, private, text};

use crate::objects::*;

fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

#[test]
fn an_admins_own_default_profile_is_not_replaced_while_tenants_use_it() {
    let sandbox = private(Options::default());
    let admin = &sandbox.kubectl;
    let own = json!({"deletionGracePeriod": "72h", "quota": {"hard": {"pods": 3}}, "networkIsolation": {"enabled": true}});
    admin.replace(profile("default", own)).allowed();
    let [pruned, survivor] = ["pruned", "survivor"].map(|it| ready_tenant(admin, it, json!({})));
    let inside = admin.in_namespace(&format!("tenant-{survivor}"));
    inside.wait_until("networkpolicy tenure-isolation", "to exist", |_| true);

    admin.run("delete tenantprofile default");
    eventually("the controller to decide", || {
        let log = sandbox.controller().log();
        ensure!(
            admin.exists("tenantprofile default") || log.contains("deleted while tenants use it")
        );
        Ok(())
    });
    assert!(!admin.exists("tenantprofile default"), "it was replaced");
    admin.run(format!("delete pt {pruned} --wait=false"));
    admin.wait_condition(&format!("pt {pruned}"), "Ready", "False", "GracePeriod");
    let due = time(&admin.get(format!("pt {pruned}"))["status"]["purgeAfter"]);
    assert!(due > Timestamp::now() + SignedDuration::from_hours(71), "{due}");
    admin.wait_condition(&format!("pt {survivor}"), "Ready", "False", "ProfileNotFound");
    assert_eq!(inside.get("resourcequota tenure-quota")["spec"]["hard"]["pods"], "3");
    assert!(inside.exists("networkpolicy tenure-isolation"));

    let mut charts = profile("default", json!({}));
    charts["metadata"]["annotations"] = json!({"tenure.dev/chart-spec": ""});
    admin.apply(charts);
    admin.wait_until("tenantprofile default", "the chart's", |it| {
        it["spec"]["selfService"].is_object()
    });
}

#[test]
fn no_purge_begins_while_deletions_keep_arriving_and_a_small_batch_goes_through() {
    let values = json!({"maxConcurrentDeletions": 2, "defaultProfile": {"spec": {"deletionGracePeriod": "30s"}}});
    let sandbox = private(Options { values, ..Options::default() });
    let (admin, names) = (&sandbox.kubectl, ["first", "second", "third"]);
    admin.apply(list(names.map(|name| tenant(name, json!({})))));
    names.iter().for_each(|name| drop(admin.wait_ready(&format!("pt {name}"))));

    admin.run("delete pt first --wait=false");
    let halfway = Timestamp::now() + SignedDuration::from_secs(15);
    eventually("half of its grace period to pass", || {
        ensure!(Timestamp::now() > halfway);
        Ok(())
    });
    admin.run("delete pt second --wait=false");
    let due = admin.wait_until("pt first", "its grace period to end", |it| {
        it["status"]["deletion"] == "Purging" || it["status"].to_string().contains("keep arriving")
    });
    assert_eq!(due["status"]["deletion"], "Waiting");
    admin.run("delete pt third --wait=false");
    for name in names {
        admin.wait_condition(&format!("pt {name}"), "Ready", "False", "DeletionHeld");
    }

    admin.apply(profile("hasty", json!({"deletionGracePeriod": "2s"})));
    Plugin::of(&sandbox).run("restore first second third --profile hasty").exits(0);
    admin.run("delete pt first second --timeout=240s");
    assert!(!admin.exists("namespace tenant-first") && admin.exists("namespace tenant-third"));
}

#[test]
fn an_upgrade_to_another_installation_id_is_refused_unless_forced_and_the_cause_is_named() {
    let sandbox =
        private(Options { webhook_args: vec!["--drain-seconds=0".into()], ..Options::default() });
    let (admin, release) = (&sandbox.kubectl, sandbox.release());
    let object = format!("pt {}", ready_tenant(admin, "stranded", json!({})));
    let changed = release.upgrade(json!({"installationId": "other"}));
    changed.denied(r#"installationId would change from "default" to "other""#);

    release
        .upgrade(json!({"installationId": "other", "abandonInstallationId": "default"}))
        .allowed();
    release.roll().unwrap();
    let degraded = admin.wait_condition(&object, "Ready", "False", "NamespaceClaimed");
    let message = text(&degraded["message"]);
    assert!(
        message.contains(r#"set it back to "default""#) && !message.contains("delete"),
        "{message}"
    );
    release.upgrade(json!({"installationId": "default", "abandonInstallationId": ""})).allowed();
    release.roll().unwrap();
    admin.wait_ready(&object);
}

#[test]
fn nobody_is_let_in_before_the_quota_binds() {
    let sandbox = private(Options::default());
    let (admin, manager) = (&sandbox.kubectl, &sandbox.cluster().controller_manager);
    manager.signal(Signal::SIGSTOP);
    admin.apply(tenant(
        "early",
        json!({"quota": {"hard": {"pods": 1}}, "owners": owned_by("alice")}),
    ));
    let seen = admin.wait_until("pt early", "a status", |it| it["status"]["phase"].is_string());
    let let_in = admin.exists("-n tenant-early rolebinding tenure-owners");
    manager.signal(Signal::SIGCONT);
    assert!(!let_in);
    assert_eq!(tenure_tests::kubectl::condition(&seen, "Ready")["reason"], "WaitingForQuota");

    admin.wait_ready("pt early");
    let alice = admin.as_user("alice").in_namespace("tenant-early");
    eventually("her first pod", || alice.feed("create", pod("first")).result());
    alice.feed("create", pod("second")).denied("exceeded quota");
}
