//! Nothing retained is forgotten, and `restore` and `purge` are its two ways out.

use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::{items, private, shared, text, unique};

use super::{team::Team, *};
use crate::objects::{self, await_event, expect_can, owned_by, profile};
use crate::providers::tenant::{
    Tenant, assert_refused, everything, everything_and, with_providers,
};

const ADOPT_ALL: [&str; 4] = ["Namespace", "Identity", "Storage", "Database"];

/// A full tenant that has written data, and has been retained. Gives its `tenantId`.
fn retained(tenant: &Tenant, changes: Value) -> Value {
    let mut spec = everything_and(changes);
    spec["deletionPolicy"] = "Retain".into();
    let id = tenant.apply(spec).wait_ready()["status"]["tenantId"].clone();
    tenant.write_data();
    tenant.delete().wait_gone();
    id
}

#[test]
fn a_retained_tenant_is_listed_restored_with_its_spec_and_data_and_purged() {
    let (sandbox, plugin) = (shared(), Plugin::of(shared()));
    let (admin, tenant) = (&sandbox.kubectl, Tenant::new(sandbox, "kept"));
    let (slug, namespace) = (&tenant.slug, &tenant.namespace);
    let id = retained(&tenant, json!({"owners": owned_by("alice")}));
    let data = format!("bucket {}, database {}", tenant.bucket, tenant.database);
    assert!(await_event(admin, slug, "Retained").contains(&data));
    (plugin.run(["retained", slug]).exits(0))
        .says(format!("{slug}: retained since 20"))
        .says(format!("namespace {namespace}\n"))
        .says(format!("bucket {}\n", tenant.bucket));

    // The record outlives the namespace.
    admin.run(format!("delete namespace {namespace}"));
    plugin
        .run(["retained", slug])
        .says(&tenant.database)
        .says(format!("not kept: namespace {namespace}"));
    plugin
        .run(["restore", slug])
        .exits(0)
        .says(&data)
        .says(format!("begin empty: namespace {namespace}"));
    assert!(await_event(admin, slug, "NamespaceRecreated").starts_with("Warning"));
    let back = tenant.get();
    assert_eq!((&back["status"]["tenantId"], &back["spec"]["owners"]), (&id, &owned_by("alice")));
    tenant.assert_has_data();
    plugin.run(["restore", slug]).exits(0).says("it is in service");
    plugin.awaits(&format!("retained {slug}"), "nothing of").exits(2);
    plugin.run(["purge", slug, "--yes"]).exits(2).says("is not retained; nothing was changed");

    tenant.delete().wait_gone();
    plugin.run(["purge", slug]).exits(1).says("this would destroy namespace").says(&data);
    assert!(tenant.traces().starts_with(&["database", "role", "bucket"]));
    plugin.run(["purge", slug, "--yes"]).exits(0).says(format!("destroyed namespace {namespace}"));
    assert_eq!(tenant.traces(), [""; 0]);
    assert!(await_event(admin, slug, "Destroyed").contains(&tenant.bucket));
    plugin.run(["purge", slug, "--yes"]).exits(0).says("nothing of this name is retained");
    plugin.run(["restore", slug]).exits(2).says("no such tenant is being deleted or retained");
}

#[test]
fn a_team_is_retained_restored_and_purged_with_its_requested_and_left_namespaces() {
    let team = Team::new(shared(), "whole", "0s");
    let Team { admin, plugin, slug, home } = &team;
    let [dev, old, preview] = ["dev", "old", "pr"].map(|name| team.namespace(name));
    let (all, object) = ([home, &dev, &old, &preview], format!("platformtenant {slug}"));
    let entry = json!({"name": "dev", "credentials": ["Storage"]});
    team.apply(json!({"additionalNamespaces": [entry, {"name": "old"}]}));
    team.ask("pr", json!({}));
    admin.run(format!("-n {old} create rolebinding own --clusterrole=view --user=guest"));
    team.apply(json!({"additionalNamespaces": [entry]}));
    let uids = || all.map(|it| admin.get(["namespace", it])["metadata"]["uid"].take());
    let before = uids();
    (plugin.awaits("doctor", &format!("namespace {old} has left PlatformTenant {slug}")))
        .omits(format!("PlatformTenant {slug} is gone"));
    plugin.run(["access", slug]).exits(0).says(format!("User guest view {old} (left)"));
    plugin.run(["kubeconfig", slug, "--oidc-issuer-url=https://a"]).exits(0).says(&dev).omits(&old);

    plugin.run(["retain", slug]).exits(0);
    (plugin.run(["plan", "--delete", slug]).exits(1))
        .says(format!("= retain Namespace {old}"))
        .says(format!("= retain Namespace {preview}"))
        .says(format!("- remove Secret tenure-storage in {dev}"))
        .omits("DESTROY");
    admin.run(format!("delete {object}"));
    let (listed, restored) = (plugin.run(["retained", slug]), plugin.run(["restore", slug]));
    listed.exits(0).says(format!("not withdrawn: in namespace {old}, RoleBinding own"));
    for namespace in all {
        listed.says(format!("namespace {namespace}\n"));
        restored.exits(0).says(format!("namespace {namespace},")).omits("stays retained");
    }
    eventually("the request to have its namespace again", || {
        ensure!(team.grants_in(&preview).contains("tenure-owners"), "nobody is bound");
        Ok(())
    });
    team.wait_request("pr");
    assert!(team.grants_in(&dev).contains("tenure-storage") && team.grants_in(&old).is_empty());
    assert_eq!(uids(), before);
    plugin.awaits(&format!("describe {slug}"), &format!("{old}: left by entry old"));
    plugin.awaits(&format!("retained {slug}"), "nothing of");

    admin.run(format!("delete {object}"));
    plugin.run(["purge", slug]).exits(1).says(&old).says(&preview);
    plugin.run(["purge", slug, "--yes"]).exits(0).says(&old);
    assert!(all.iter().all(|it| !admin.exists(["namespace", it])));
}

#[test]
fn what_a_revived_tenant_does_not_list_stays_on_record() {
    let (plugin, tenant) = (Plugin::of(shared()), Tenant::new(shared(), "unlisted"));
    let slug = &tenant.slug;
    retained(&tenant, json!({}));
    tenant.apply(json!({"adopt": ADOPT_ALL, "deletionPolicy": "Delete"})).wait_ready();
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), ["database", "role", "bucket"]);
    let left = format!("bucket {}, database {}", tenant.bucket, tenant.database);
    plugin.run("doctor").says(format!("retained from PlatformTenant {slug}: {left}\n"));
    plugin.run(["purge", slug, "--yes"]).exits(0).says(format!("destroyed {left}"));
    assert_eq!(tenant.traces(), [""; 0]);
}

#[test]
fn an_adoption_that_finds_nothing_says_so_and_the_old_data_stays_listed() {
    let (sandbox, plugin) = (shared(), Plugin::of(shared()));
    let (old, new) = (Tenant::new(sandbox, "renamed"), Tenant::new(sandbox, "renamed"));
    retained(&old, json!({}));
    let ready = new.apply(everything_and(json!({"adopt": ADOPT_ALL}))).wait_ready();
    for (kind, what) in [
        ("NamespaceReady", &new.namespace),
        ("StorageReady", &new.bucket),
        ("DatabaseReady", &new.database),
    ] {
        let told = tenure_tests::kubectl::condition(&ready, kind);
        assert_eq!(told["reason"], "NothingAdopted", "{told}");
        assert!(text(&told["message"]).contains(&format!("{what} is created empty")), "{told}");
    }
    assert!(await_event(&sandbox.kubectl, &new.slug, "NothingAdopted").starts_with("Warning"));
    plugin.run(["retained", &old.slug]).exits(0).says(&old.bucket).says(&old.database);

    new.edit(json!({"deletionPolicy": "Delete"})).delete().wait_gone();
    plugin.run(["purge", &old.slug, "--yes"]).exits(0);
}

/// As for a tenant that an earlier release retained, only the marks are there.
#[test]
fn what_has_lost_its_record_is_found_by_its_marks_and_restored() {
    let (sandbox, plugin) = (shared(), Plugin::of(shared()));
    let tenant = Tenant::new(sandbox, "found");
    let (slug, id) = (&tenant.slug, retained(&tenant, json!({})));
    let record = plugin.run(["retained", slug, "-o", "json"]).json()["items"][0]["records"].take();
    sandbox.kubectl.run(["delete", "retainedtenant", text(&record[0])]);
    let identity = id.as_str().map(|_| format!("Organization {slug}"));
    for kept in [&tenant.bucket, &tenant.database].into_iter().chain(&identity) {
        plugin.awaits(&format!("retained {slug}"), kept).says("with no record of its spec");
    }
    plugin.run(["restore", slug, "--profile=no-grace"]).exits(0).says("give it its owners");
    assert_eq!(tenant.get()["status"]["tenantId"], id);
    tenant.assert_has_data();
    tenant.edit(json!({"deletionPolicy": "Delete"})).delete().wait_gone();
}

#[test]
fn a_namesake_of_a_tenant_whose_finalizer_was_forced_off_finds_what_bears_its_mark() {
    let (sandbox, tenant) = (shared(), Tenant::new(shared(), "forced"));
    let (admin, patient) = (&sandbox.kubectl, unique("patient"));
    admin.apply(profile(&patient, json!({"deletionGracePeriod": "72h"})));
    admin.apply(objects::tenant(&tenant.slug, everything_and(json!({"profile": patient}))));
    tenant.wait_ready();
    let (keys, url) = (tenant.s3(), tenant.database_url());
    tenant.delete().wait_false("Ready", "GracePeriod", "");
    admin.patch(&tenant.object, json!({"metadata": {"finalizers": null}})).allowed();

    tenant.apply(json!({}));
    eventually("the old credentials to end", || {
        ensure!(Session::from_url(&url).is_err(), "the old login works");
        ensure!(keys.put(&tenant.bucket, "late", "").is_err(), "the old keys work");
        Ok(())
    });
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
    Plugin::of(sandbox).run(["retained", &tenant.slug]).exits(2).says("nothing of");
}

#[test]
fn a_tenant_that_was_to_be_retained_is_served_through_its_grace_period_and_restored_unchanged() {
    let (sandbox, plugin) = (shared(), Plugin::of(shared()));
    let (admin, tenant, patient) =
        (&sandbox.kubectl, Tenant::new(sandbox, "served"), unique("patient"));
    let (slug, alice) = (&tenant.slug, admin.as_user("alice").in_namespace(&tenant.namespace));
    admin.apply(profile(&patient, json!({"deletionGracePeriod": "72h"})));
    let spec = json!({"profile": patient, "deletionPolicy": "Retain", "credentialsRevision": 2, "owners": owned_by("alice")});
    admin.apply(objects::tenant(slug, everything_and(spec)));
    let before = tenant.wait_ready();
    tenant.write_data();
    let access = || {
        let binding = admin.get(["-n", &tenant.namespace, "rolebinding", "tenure-owners"]);
        (binding["metadata"].clone(), tenant.secret("tenure-storage"), tenant.database_url())
    };
    let (granted, session) = (access(), tenant.sql());

    tenant.delete().wait_false("Ready", "GracePeriod", "it is served until");
    plugin.run(["restore", slug, "--profile=-"]).exits(2).says("nothing was changed");
    plugin.run(["restore", slug]).exits(0).says("access and credentials are unchanged");
    let after = tenant.get();
    assert!(after["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(
        (&after["spec"], &after["status"]["tenantId"]),
        (&before["spec"], &before["status"]["tenantId"])
    );
    assert_eq!(access(), granted);
    assert_eq!(session.query("SELECT it FROM kept").unwrap(), [&**slug]);
    plugin.awaits(&format!("retained {slug}"), "nothing of");

    // An answer to the deletion acts at once.
    tenant.delete().wait_false("Ready", "GracePeriod", "");
    plugin.run(["retain", slug]).exits(0);
    tenant.wait_gone();
    assert_refused(session.query("SELECT"), "connection");
    expect_can(&alice, "get pods", false);
    plugin.run(["purge", slug, "--yes"]).exits(0);
}

#[test]
fn a_confirmation_says_when_the_purge_begins_and_now_ends_the_wait() {
    let (admin, plugin, patient) = (&shared().kubectl, Plugin::of(shared()), unique("patient"));
    admin.apply(profile(&patient, json!({"deletionGracePeriod": "72h"})));
    let name = objects::ready_tenant(admin, "confirmed", json!({"profile": patient}));
    let object = format!("pt {name}");
    admin.run(format!("delete {object} --wait=false"));
    admin.wait_condition(&object, "Ready", "False", "GracePeriod");
    let due = admin.get(&object)["status"]["purgeAfter"].take();
    plugin
        .run(["confirm-delete", &name])
        .exits(0)
        .says(format!("the purge begins at {}", text(&due)));
    plugin.run(["purge", &name, "--yes"]).exits(2).says(format!("confirm-delete {name} --now"));
    plugin.run(["confirm-delete", &name, "--now"]).exits(0).says("the purge begins now");
    admin.wait_gone(&object);
    assert!(!admin.exists(format!("namespace tenant-{name}")));
}

#[test]
fn the_refusals_lead_to_the_purge_of_a_tenant_that_waits_to_be_retained() {
    let (admin, plugin, patient) = (&shared().kubectl, Plugin::of(shared()), unique("patient"));
    admin.apply(profile(&patient, json!({"deletionGracePeriod": "72h"})));
    let spec = json!({"profile": patient, "deletionPolicy": "Retain"});
    let name = objects::ready_tenant(admin, "kept", spec);
    let object = format!("pt {name}");
    admin.run(format!("delete {object} --wait=false"));
    admin.wait_condition(&object, "Ready", "False", "GracePeriod");
    plugin.run(["describe", &name]).says("Retain; Waiting, retention after");
    for refused in [["purge", &name, "--yes"], ["confirm-delete", &name, "--now"]] {
        plugin.run(refused).says(format!("end its grace period with kubectl tenure retain {name}"));
    }
    plugin.run(["retain", &name]).exits(0);
    admin.wait_gone(&object);
    plugin.run(["describe", &name]).exits(2).says("kubectl tenure retained");
    plugin.run(["purge", &name, "--yes"]).exits(0).says("destroyed namespace");
}

#[test]
fn with_no_controller_a_release_calls_off_a_pending_drop_and_leaves_a_record() {
    let sandbox = private(with_providers(json!({})));
    let (plugin, tenant) = (Plugin::of(&sandbox), Tenant::new(&sandbox, "released"));
    let team = Team::new(&sandbox, "released", "0s");
    team.apply(json!({}));
    team.ask("pr", json!({"credentials": ["Storage"]}));
    tenant.apply(everything()).wait_ready();
    tenant.write_data();
    let postgres = sandbox.providers().postgres();
    let visitor = Session::open(&postgres.admin_config(&tenant.database)).unwrap();
    tenant.delete().wait_false("DatabaseReady", "DeletionBlocked", "in use by postgres");
    sandbox.controller().stop().unwrap();

    plugin.run("release --yes").exits(0).says("released");
    let database = sandbox.kubectl.find(tenant.cnpg("database")).unwrap();
    assert!(database.is_none_or(|it| it["spec"]["databaseReclaimPolicy"] == "retain"));
    sandbox.kubectl.wait_gone(&tenant.cnpg("database"));
    drop(visitor);
    plugin.run("retained").exits(0).says(&tenant.database).says("its credentials may still work");
    let preview = team.namespace("pr");
    plugin.run(["retained", &team.slug]).exits(0).says(format!("namespace {preview}\n"));
    assert_eq!(team.grants_in(&preview), "");
    let request = team.admin.get(format!("-n {} namespacerequest pr", team.home));
    assert_eq!(items(&request["metadata"]["finalizers"]), [""; 0]);

    sandbox.controller().start().unwrap();
    plugin.run(["restore", &tenant.slug]).exits(0);
    plugin.run(["purge", &team.slug, "--yes"]).exits(0).says(&preview);
    tenant.assert_has_data();
    tenant.edit(json!({"deletionPolicy": "Delete"})).delete().wait_gone();
}

#[test]
fn after_a_prune_of_tenant_and_profile_a_restored_tenant_keeps_its_grace_period_and_its_manager() {
    let (admin, plugin, patient) = (&shared().kubectl, Plugin::of(shared()), unique("patient"));
    let (name, quick) = (unique("pruned"), unique("quick"));
    let object = format!("pt {name}");
    admin.apply(profile(&quick, json!({"deletionGracePeriod": "0s"})));
    admin.apply(profile(&patient, json!({"deletionGracePeriod": "72h"})));
    let sync = |spec| {
        let manifest = objects::tenant(&name, spec).to_string();
        eventually("the apply", || {
            admin.feed("apply --server-side --field-manager=git", &manifest).result()
        })
    };
    sync(json!({"profile": patient, "owners": owned_by("alice")}));
    admin.wait_ready(&object);
    let delete = || {
        admin.run(format!("delete {object} --wait=false"));
        admin.wait_condition(&object, "Ready", "False", "GracePeriod");
        let tenant = admin.get(&object);
        let time = |value: &Value| text(value).parse::<jiff::Timestamp>().unwrap();
        let deleted = time(&tenant["metadata"]["deletionTimestamp"]);
        time(&tenant["status"]["purgeAfter"]).duration_since(deleted).as_hours()
    };
    assert_eq!(delete(), 72);
    admin.run(format!("delete tenantprofile {patient}"));
    plugin.run(["restore", &name]).exits(2).says("it exists again").says(&patient);
    assert_eq!(delete(), 72);
    plugin.run(["restore", &name]).exits(2).says("it exists again");
    plugin.run(["restore", &name, "--profile", &quick]).exits(0).says("now has profile");

    sync(json!({"profile": quick}));
    assert_eq!(admin.get(&object)["spec"].get("owners"), None);
    admin.run(format!("delete {object}"));
}

#[test]
fn a_slug_with_two_namespaces_and_a_name_that_was_reused_is_restored_and_purged_truthfully() {
    let (admin, plugin, quick) = (&shared().kubectl, Plugin::of(shared()), unique("quick"));
    let (name, slug, renamed) = (unique("reused"), unique("old"), unique("renamed"));
    admin.apply(profile(&quick, json!({"deletionGracePeriod": "0s"})));
    let create = |mut spec: Value| {
        spec["profile"] = quick.clone().into();
        eventually("its admission", || admin.try_apply(objects::tenant(&name, spec.clone())));
        admin.wait_ready(&format!("pt {name}"));
    };
    let (first, second) = (format!("{slug}-1"), format!("{slug}-2"));
    for home in [&first, &second] {
        let adopt = ["Namespace", "Identity"];
        create(
            json!({"slug": slug, "namespace": home, "deletionPolicy": "Retain", "adopt": adopt}),
        );
        admin.run(format!("delete pt {name}"));
    }
    create(json!({}));
    plugin.run(["purge", &name, "--yes"]).exits(2).says(format!("slug/{slug} for {name}"));
    plugin.run(["restore", &slug]).exits(2).says("give this one a --new-name");
    (plugin.run(["restore", &slug, "--new-name", &renamed]).exits(0))
        .says(format!("restored with namespace {second}"))
        .says(format!("namespace {first} stays retained"));

    plugin.run(["retain", &slug]).exits(0).says("will keep its data");
    admin.run(format!("delete pt {renamed} {name}"));
    let purged = plugin.run(["purge", &format!("slug/{slug}"), "--yes"]);
    for home in [first, second] {
        purged.exits(0).says(format!("destroyed namespace {home}"));
        assert!(!admin.exists(["namespace", &home]));
    }
}
