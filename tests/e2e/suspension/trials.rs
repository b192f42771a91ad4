//! `suspendAt`: the warnings before it, and the suspension that nobody has to trigger.

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenure_tests::kubectl::condition;
use tenure_tests::plugin::Plugin;
use tenure_tests::{eventually, shared};

use super::{BANNED, await_suspended, await_unfinished, create, try_pod};
use crate::objects::{await_event, expect_can, owned_by, pod, ready_tenant};

#[test]
fn owners_are_warned_of_a_trials_end_and_the_clock_alone_ends_it() {
    let (admin, plugin) = (&shared().kubectl, Plugin::of(shared()));
    let slug = ready_tenant(admin, "trial", json!({"owners": owned_by("ann")}));
    let (object, home) = (format!("platformtenant {slug}"), format!("tenant-{slug}"));
    let owner = admin.as_user("ann").in_namespace(&home);
    create(&owner, pod("bare"));

    plugin.run(format!("suspend {slug} --at 30d --dry-run")).exits(1).says("Pod bare is lost");
    plugin.run(format!("suspend {slug} --at 30d")).exits(0).says("it will be suspended at");
    await_unfinished(admin, &slug, "SuspensionScheduled", &[]);
    assert_eq!(admin.wait_ready(&object)["status"]["phase"], "Ready");
    assert_eq!(try_pod(&owner).allowed().stderr, "");

    plugin.run(format!("suspend {slug} --at 3d")).exits(0);
    let told = await_event(admin, &slug, "SuspensionSoon");
    assert!(told.starts_with("Warning: in less than seven days"), "{told}");
    let due = admin.wait_ready(&object)["spec"]["suspendAt"].as_str().unwrap().to_owned();
    eventually("a warning to whoever deploys", || {
        let warned = try_pod(&owner).allowed().stderr.clone();
        ensure!(warned.contains(&format!("will be suspended at {due}")), "{warned}");
        let events = owner.run("get events --field-selector=reason=SuspensionSoon");
        ensure!(events.contains(&due), "{events}");
        Ok(())
    });
    plugin.run(format!("get {slug}")).exits(0).says("SUSPEND AT").says(&due);
    plugin.run(format!("describe -n {home} --as ann")).exits(0).says(&due).omits("Blocked");

    let soon = Timestamp::now() + SignedDuration::from_secs(5);
    admin.patch(&object, json!({"spec": {"suspendAt": soon}})).allowed();
    let ended = admin.wait_condition(&object, "Suspended", "True", "Suspended");
    let at: Timestamp = ended["lastTransitionTime"].as_str().unwrap().parse().unwrap();
    assert!(at.as_second() >= soon.as_second(), "it was suspended at {at}, before {soon}");
    await_suspended(admin, &slug);
    assert!(!owner.exists("pod bare"));
    try_pod(&admin.in_namespace(&home)).denied(BANNED);

    plugin.run(format!("suspend {slug} --at 30d")).exits(2).says("it is suspended already");
    // Clearing `suspended` does not outweigh the date, and whoever tries is told.
    admin.patch(&object, json!({"spec": {"suspended": true}})).allowed();
    let cleared = admin.patch(&object, json!({"spec": {"suspended": false}}));
    cleared.allowed().warned("has passed, so the tenant is suspended");

    plugin
        .run(format!("resume {slug} --until 30d --wait"))
        .exits(0)
        .says("it is resumed; it will be suspended at");
    assert_eq!(condition(&admin.wait_ready(&object), "Suspended")["reason"], "SuspensionScheduled");
    expect_can(&owner, "create pods", true);
    eventually("no warning", || {
        ensure!(try_pod(&owner).allowed().stderr.is_empty());
        Ok(())
    });
}
