//! Ceph RGW, through its admin API with an ordinary user, and through IAM with an account.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::plugin::Plugin;
use tenure_tests::providers::s3::call;
use tenure_tests::providers::{Ceph, Keys, Providers, S3};
use tenure_tests::{Sandbox, eventually, harness, private, text, unique};

use super::{buckets, reconfigure, store_alone, suite};
use crate::objects;
use crate::providers::tenant::{OWNER, Tenant, assert_refused};

fn ceph(providers: &Providers) -> &Ceph {
    providers.store().ceph().unwrap()
}

fn add_user(providers: &Providers, options: &[&str]) -> Keys {
    let keys = Keys { id: unique("user"), ..providers.storage_keys().clone() };
    ceph(providers).add_user(&keys, options).unwrap();
    keys
}

fn give_tenure(sandbox: &Sandbox, keys: &Keys) {
    let patch = json!({"stringData": {"AWS_ACCESS_KEY_ID": keys.id}});
    sandbox.kubectl.patch("-n tenure-system secret s3", patch).allowed();
    sandbox.controller().refresh_volumes().unwrap();
}

#[test]
fn an_ordinary_user_serves_tenants_through_the_admin_api() {
    let Some(providers) = harness::providers().with_ceph_or_skip() else { return };
    let checked = json!({"isolationCheckSeconds": 86400, "requireIsolation": true});
    let sandbox = private(store_alone(&providers, checked));
    suite::passes_the_isolation_check(&sandbox);
    let outsider = S3::new(providers.store().endpoint(), &add_user(&providers, &[])).unwrap();
    suite::run(&sandbox, &outsider);

    an_admins_edits_are_named_or_undone_and_never_keep_a_key_alive(&sandbox);
    let dropped = r#"tenure_reconcile_errors_total{reason="ProviderUnavailable",step="storage"}"#;
    assert_eq!(sandbox.controller_metrics().get(dropped), None);
    an_edited_policy_is_undone_and_a_converged_tenant_is_left_alone(&sandbox);
    a_size_limit_refuses_writes_and_nothing_else(&sandbox);
    no_key_makes_a_page_of_the_purge_unreadable(&sandbox);
    what_the_cluster_has_forgotten_is_found(&sandbox);
    the_users_capability_serves_all_but_adoption(&sandbox, &outsider);
    super::ceph_usage::reported_usage_matches_what_was_written(&sandbox, &outsider);
}

fn an_admins_edits_are_named_or_undone_and_never_keep_a_key_alive(sandbox: &Sandbox) {
    let (providers, tenant) = (sandbox.providers(), Tenant::new(sandbox, "meddled"));
    let admin =
        |command: String| ceph(providers).admin(&Vec::from_iter(command.split(' '))).unwrap();
    tenant.apply(buckets(&["data"])).wait_ready();
    let users = providers.store().identities(&tenant.slug).unwrap();
    let [owner, user] = [true, false]
        .map(|wanted| &users.iter().find(|(uid, _)| uid.ends_with("-owner") == wanted).unwrap().0);
    let (bucket, secret) = (&tenant.bucket, tenant.secret("tenure-storage"));

    admin(format!("user suspend --uid={owner}"));
    tenant.wait_false("StorageReady", "ProviderError", &format!("user enable --uid={owner}"));
    admin(format!("user enable --uid={owner}"));
    tenant.wait_ready();
    assert_eq!(tenant.secret("tenure-storage"), secret);

    admin(format!("bucket link --bucket={bucket} --uid={}", add_user(providers, &[]).id));
    eventually("the bucket to be taken back", || {
        ensure!(admin(format!("bucket stats --bucket={bucket}"))["owner"] == owner.as_str());
        tenant.s3().put(bucket, "works", "")
    });

    admin(format!("user modify --uid={user} --max-buckets=1"));
    tenant.wait_false("StorageReady", "ProviderError", "the right to create buckets");
    let (keys, own) = (tenant.s3(), unique("own"));
    eventually("the gateway to know", || keys.create_bucket(&own));
    tenant.delete().wait_gone();
    assert_refused(keys.put(&own, "late", ""), "InvalidAccessKeyId");
    assert_eq!(providers.store().identities(&tenant.slug).unwrap(), [(user.clone(), Some(0))]);
}

fn an_edited_policy_is_undone_and_a_converged_tenant_is_left_alone(sandbox: &Sandbox) {
    let (admin, tenant) = (&sandbox.providers().store().admin().s3, Tenant::new(sandbox, "edited"));
    tenant.apply(json!({"storage": {"buckets": [{"name": "data"}], "maxSize": "1G"}})).wait_ready();
    let policy = || call(admin.get_bucket_policy().bucket(&tenant.bucket).send());
    let ours = policy().unwrap().policy;
    call(admin.delete_bucket_policy().bucket(&tenant.bucket).send()).unwrap();
    eventually("the repair", || {
        ensure!(policy()?.policy == ours);
        Ok(())
    });

    let writes = || {
        let metrics = sandbox.controller_metrics();
        let calls = metrics.0.lines().filter(|it| it.starts_with("tenure_provider_calls_total"));
        let is_read =
            |line: &&str| ["\"Get", "\"Head", "\"List"].iter().any(|it| line.contains(it));
        calls.filter(|line| !is_read(line)).map(String::from).collect::<Vec<_>>()
    };
    sandbox.controller().restart().unwrap();
    Plugin::of(sandbox).awaits("doctor", "ok isolation");
    eventually("two resyncs", || {
        ensure!(
            sandbox.controller_metrics().count(r#"tenure_reconcile_total{step="storage"}"#) > 2.0
        );
        Ok(())
    });
    assert_eq!(writes(), [""; 0], "not even a check of isolation follows a restart");
    tenant.delete().wait_gone();
}

fn a_size_limit_refuses_writes_and_nothing_else(sandbox: &Sandbox) {
    let (providers, tenant) = (sandbox.providers(), Tenant::new(sandbox, "sized"));
    let mut spec = buckets(&["data", "more"]);
    spec["deletionPolicy"] = "Retain".into();
    tenant.apply(spec).wait_ready();
    let users = providers.store().identities(&tenant.slug).unwrap();
    let owner = &users.iter().find(|(uid, _)| uid.ends_with("-owner")).unwrap().0;
    let admin = |command: &str| {
        let command = format!("{command} --uid={owner}");
        ceph(providers).admin(&Vec::from_iter(command.split(' '))).unwrap()
    };
    let quota = || admin("user info")["user_quota"].take();
    let reported = |tenant: &Value| tenant["status"]["services"]["storage"]["maxSize"].clone();
    let limit = |size: Value| {
        let ready = tenant.edit(json!({"storage": {"maxSize": size}})).wait_ready();
        assert_eq!(reported(&ready), size);
    };
    let (data, more, block) = (&tenant.bucket, &format!("{}--more", tenant.slug), "x".repeat(4096));

    // What was written before there was a limit counts, in every bucket, and in whole blocks.
    let keys = tenant.s3();
    keys.put(data, "first", &block).unwrap();
    keys.put(more, "second", "x").unwrap();
    let planned = json!({"profile": "no-grace", "deletionPolicy": "Retain",
        "storage": {"buckets": [{"name": "data"}, {"name": "more"}], "maxSize": "12Ki"}});
    let plan = Plugin::of(sandbox).feed("plan", objects::tenant(&tenant.slug, planned));
    plan.says("SizeLimit").says("maxSize: + 12Ki");
    limit("12Ki".into());
    keys.put(data, "third", &block).unwrap();
    assert_refused(keys.put(more, "fourth", "x"), "QuotaExceeded");
    assert_eq!(keys.get(data, "first").unwrap(), block);
    call(keys.s3.delete_object().bucket(data).key("third").send()).unwrap();
    keys.put(more, "fourth", "x").unwrap();

    // Far over its limit, a tenant loses nothing, and its keys still rotate.
    limit("0".into());
    tenant.edit(json!({"credentialsRevision": 1})).wait_ready();
    let keys = tenant.s3();
    assert_refused(keys.put(data, "third", "x"), "QuotaExceeded");
    assert_eq!(keys.get(data, "first").unwrap(), block);

    // With no bucket in the spec, the quota stays.
    limit("16Ki".into());
    tenant.edit(json!({"storage": {"buckets": null}})).wait_ready();
    assert_eq!(quota()["max_size"], 16384);
    tenant.edit(buckets(&["data", "more"])).wait_ready();
    let keys = tenant.s3();
    keys.put(data, "third", "x").unwrap();
    assert_refused(keys.put(data, "fifth", "x"), "QuotaExceeded");

    admin("quota disable --quota-scope=user");
    eventually("the repair", || {
        ensure!(quota()["enabled"] == true);
        Ok(())
    });
    limit(Value::Null);
    keys.put(data, "fifth", "x").unwrap();

    // An admin's own quota is reported and left alone, and its count of objects outlasts Tenure's.
    admin("quota set --quota-scope=user --max-size=1M --max-objects=77");
    admin("quota enable --quota-scope=user");
    sandbox.kubectl.wait_until(&tenant.object, "the admin's quota", |it| reported(it) == "1Mi");
    limit("2Mi".into());
    tenant.delete().wait_gone();
    let left = quota();
    assert_eq!(
        json!([left["enabled"], left["max_size"], left["max_objects"]]),
        json!([true, -1, 77])
    );
    Plugin::of(sandbox).run(format!("restore {}", tenant.slug)).exits(0);
    assert_eq!(reported(&tenant.wait_ready()), "2Mi");
    assert_eq!(quota()["max_size"], 2 << 20);
    tenant.edit(json!({"deletionPolicy": "Delete"})).delete().wait_gone();
}

fn no_key_makes_a_page_of_the_purge_unreadable(sandbox: &Sandbox) {
    let tenant = Tenant::new(sandbox, "pages");
    tenant.apply(buckets(&["data"])).wait_ready();
    let keys = tenant.s3();
    for n in 0..1001 {
        keys.put(&tenant.bucket, &format!("\u{ffff}\u{10}{n}"), "").unwrap();
    }
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
}

fn what_the_cluster_has_forgotten_is_found(sandbox: &Sandbox) {
    let (plugin, tenant) = (Plugin::of(sandbox), Tenant::new(sandbox, "forgotten"));
    let mut spec = buckets(&["data"]);
    spec["deletionPolicy"] = "Retain".into();
    tenant.apply(spec).wait_ready();
    tenant.delete().wait_gone();
    sandbox.kubectl.run("delete retainedtenants --all");
    sandbox.controller().restart().unwrap();
    plugin.awaits("retained", &tenant.bucket);
}

fn the_users_capability_serves_all_but_adoption(sandbox: &Sandbox, outsider: &S3) {
    let (providers, tenant) = (sandbox.providers(), Tenant::new(sandbox, "modest"));
    give_tenure(sandbox, &add_user(providers, &[]));
    tenant.apply(buckets(&["data"]));
    tenant.wait_false("StorageReady", "ProviderAccessDenied", "capability users=read,write");
    give_tenure(sandbox, &add_user(providers, &["--caps", "users=read,write"]));
    tenant.wait_ready();

    let theirs = format!("{}--theirs", tenant.slug);
    outsider.create_bucket(&theirs).unwrap();
    tenant.edit(buckets(&["data", "theirs"]));
    tenant.wait_false("StorageReady", "NotOwned", "capability buckets=read,write");
    tenant.s3().put(&tenant.bucket, "works", "").unwrap();
    tenant.delete().wait_gone();
    assert_eq!(providers.store().buckets(&tenant.slug).unwrap(), [theirs]);
    assert_eq!(providers.store().identities(&tenant.slug).unwrap(), []);
}

#[test]
fn iam_needs_an_account_and_a_tenant_of_an_ordinary_user_has_a_way_out() {
    let Some(providers) = harness::providers().with_ceph_or_skip() else { return };
    let sandbox =
        private(store_alone(&providers, json!({"credentials": "iam", "iamPolicy": "inline"})));
    let [deleted, old, moved] = ["deleted", "old", "moved"].map(|it| Tenant::new(&sandbox, it));
    for tenant in [&deleted, &moved] {
        tenant.apply(buckets(&["data"]));
        tenant.wait_false("StorageReady", "StoreUnsupported", "set storage.credentials to rgw");
    }
    deleted.delete().wait_gone();
    assert_eq!(deleted.traces(), [""; 0]);

    // Release 51367e6 recorded a user before it knew that there was IAM.
    let mut manifest = objects::tenant(&old.slug, buckets(&["data"]));
    manifest["spec"]["profile"] = "no-grace".into();
    let record = json!({"iamUser": true}).to_string();
    manifest["metadata"]["annotations"] = json!({"tenure.dev/provisioned-storage": record});
    sandbox.kubectl.apply(manifest);
    old.wait_false("StorageReady", "StoreUnsupported", "no IAM API");
    old.delete().wait_false("StorageReady", "StoreUnsupported", "tenure.dev/accept-loss=storage");
    sandbox.kubectl.run(format!("annotate {} tenure.dev/accept-loss=storage", old.object));
    old.wait_gone();
    assert_eq!(old.traces(), [""; 0]);

    let admin = providers.store().admin();
    admin.put(&moved.bucket, "kept", "text").unwrap();
    reconfigure(&sandbox, json!({"credentials": "rgw"}));
    moved.wait_ready();
    let keys = moved.s3();
    assert_eq!(keys.get(&moved.bucket, "kept").unwrap(), "text");
    assert_eq!(admin.tags(&moved.bucket).unwrap()[OWNER], moved.mark());
    reconfigure(&sandbox, json!({"credentials": "none"}));
    eventually("the key to go", || {
        ensure!(!moved.secret("tenure-storage").contains_key("AWS_ACCESS_KEY_ID"));
        Ok(())
    });
    assert_refused(keys.get(&moved.bucket, "kept"), "InvalidAccessKeyId");
    moved.delete().wait_gone();
    assert_eq!(moved.traces(), [""; 0]);

    let account = ceph(&providers).admin(&["account", "create"]).unwrap();
    let root = add_user(&providers, &["--account-id", text(&account["id"]), "--account-root"]);
    give_tenure(&sandbox, &root);
    reconfigure(&sandbox, json!({"credentials": "iam", "isolationCheckSeconds": 86400}));
    suite::passes_the_isolation_check(&sandbox);
    let root = S3::new(providers.store().endpoint(), &root).unwrap();
    suite::run(&sandbox, &root);
    assert_eq!(call(root.iam.list_users().send()).unwrap().users, []);
}
