//! Deleting, retaining and restoring a tenant that is suspended.

use serde_json::json;
use tenure_tests::plugin::Plugin;
use tenure_tests::{eventually, shared, unique};

use super::{BANNED, await_suspended, set_suspended, try_pod};
use crate::objects::{buckets, expect_can, owned_by, profile, ready_tenant};
use crate::providers::tenant::{Tenant, everything_and};

#[test]
fn it_stays_stopped_when_retained_and_restored_and_then_resumes_with_its_data() {
    let (admin, plugin) = (&shared().kubectl, Plugin::of(shared()));
    let tenant = Tenant::new(shared(), "dormant");
    let (slug, home) = (&tenant.slug, admin.in_namespace(&tenant.namespace));
    let spec = json!({"deletionPolicy": "Retain", "owners": owned_by("ann")});
    tenant.apply(everything_and(spec)).wait_ready();
    tenant.write_data();
    set_suspended(admin, slug, true);
    await_suspended(admin, slug);

    tenant.delete().wait_gone();
    try_pod(&home).denied(BANNED);

    plugin.run(format!("restore {slug}")).exits(0).says("it is still suspended");
    await_suspended(admin, slug);
    try_pod(&home).denied(BANNED);
    assert!(!home.exists("secret tenure-storage tenure-database"));
    expect_can(&home.as_user("ann"), "list pods", true);
    expect_can(&home.as_user("ann"), "create deployments", false);
    plugin.awaits(&format!("retained {slug}"), &format!("nothing of {slug} is retained"));

    let kept = format!("Bucket {}: kept, with access withdrawn", tenant.bucket);
    plugin.run(format!("describe {slug}")).says(kept);
    plugin.run(format!("plan --delete {slug}")).says(&tenant.bucket).omits("if it exists");

    plugin.run(format!("resume {slug} --wait")).exits(0).says("resumed, with new credentials");
    tenant.wait_ready();
    tenant.assert_has_data();

    tenant.edit(json!({"suspended": true, "deletionPolicy": "Delete"}));
    await_suspended(admin, slug);
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}

#[test]
fn one_that_is_created_suspended_gets_its_services_when_it_resumes() {
    let (admin, tenant) = (&shared().kubectl, Tenant::new(shared(), "unborn"));
    tenant.apply(everything_and(json!({"suspended": true})));
    await_suspended(admin, &tenant.slug);
    assert!(!tenant.has_secret("tenure-storage") && !tenant.has_secret("tenure-database"));
    let (plugin, slug) = (Plugin::of(shared()), &tenant.slug);
    plugin.run(format!("plan --delete {slug}")).says(format!("{} (if it exists", tenant.bucket));
    tenant.edit(json!({"suspended": false})).wait_ready();
    tenant.write_data();

    // What goes wrong meanwhile shows when it resumes, and keeps no pod down.
    tenant.edit(json!({"suspended": true}));
    await_suspended(admin, slug);
    let theirs = format!("{slug}--theirs");
    shared().providers().store().admin().create_bucket(&theirs).unwrap();
    tenant.edit(buckets(&["data", "theirs"]));
    let resumed = plugin.run(format!("resume {slug} --wait"));
    resumed.exits(2).says("it is resumed, and needs you before it is Ready").says(&theirs);
    try_pod(&admin.in_namespace(&tenant.namespace)).allowed();
    tenant.delete().wait_gone();
}

#[test]
fn a_purge_lifts_the_ban_for_an_operator_that_has_to_clean_up() {
    let (admin, name) = (&shared().kubectl, unique("cleaned"));
    let spec = json!({"deletionGracePeriod": "0s", "workloadOperators": ["openbao-operator"]});
    admin.apply(profile(&name, spec));
    let slug = ready_tenant(admin, "cleaned", json!({"profile": name}));
    let (object, home) =
        (format!("platformtenant {slug}"), admin.in_namespace(&format!("tenant-{slug}")));
    let mut vault = crate::fault_rig::workload(&slug, "vault", "unseal");
    vault["metadata"]["finalizers"] = json!(["example.com/clean-up"]);
    home.apply(vault);
    set_suspended(admin, &slug, true);
    await_suspended(admin, &slug);
    try_pod(&home).denied(BANNED);

    admin.run(format!("delete {object} --wait=false"));
    admin.wait_condition(&object, "Ready", "False", "WorkloadsRemain");
    eventually("a pod to be admitted", || try_pod(&home).result());
    home.patch("openbaocluster vault", json!({"metadata": {"finalizers": null}})).allowed();
    admin.wait_gone(&object);
}
