//! AWS and Garage, neither of which has been run. A proxy in front of SeaweedFS gives the answers
//! that their documentation describes, so these test Tenure against documented behaviour only.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use parking_lot::Mutex;
use serde_json::json;
use tenure_tests::providers::StoreKind;
use tenure_tests::proxy::{Before, Call, Faults, Proxy, System};
use tenure_tests::{Sandbox, Site, eventually, harness, private};

use super::{buckets, reconfigure, store_alone};
use crate::providers::tenant::{Tenant, assert_refused};

/// Notes every call, and steps in for those that mention all the words of a rule.
#[derive(Default)]
struct Script {
    rules: Mutex<Vec<(Vec<String>, Before)>>,
    calls: Mutex<Vec<Call>>,
}

impl Faults for Script {
    fn before(&self, call: &Call) -> Before {
        self.calls.lock().push(call.clone());
        let rules = self.rules.lock();
        let rule = rules.iter().find(|(words, _)| words.iter().all(|word| call.mentions(word)));
        rule.map_or(Before::Pass, |(_, action)| action.clone())
    }
}

impl Script {
    fn on(&self, words: &[&str], action: Before) {
        self.rules.lock().push((words.iter().map(|it| it.to_string()).collect(), action));
    }

    fn clear(&self) {
        self.rules.lock().clear();
    }

    fn count(&self, words: &[&str]) -> usize {
        self.calls.lock().iter().filter(|call| words.iter().all(|word| call.mentions(word))).count()
    }
}

fn error(status: u16, code: &str) -> Before {
    Before::Answer(status, format!("<Error><Code>{code}</Code></Error>"))
}

fn failures(sandbox: &Sandbox) -> Vec<String> {
    let metrics = sandbox.controller_metrics();
    let errors = metrics.0.lines().filter(|it| it.starts_with("tenure_reconcile_errors_total"));
    errors.filter(|it| it.contains("step=\"storage\"")).map(String::from).collect()
}

#[test]
fn tenure_copes_with_the_documented_behaviour_of_aws_and_garage_and_with_a_slow_store() {
    let providers = harness::providers().with_store(StoreKind::SeaweedFs).unwrap();
    let (proxy, script) =
        (Proxy::new(&Site::temporary("aws").unwrap()), Arc::new(Script::default()));
    proxy.inject(script.clone());
    let direct = providers.store().endpoint();
    let storage =
        json!({"endpoint": proxy.http(System::S3, direct).unwrap(), "tenantEndpoint": direct});
    let sandbox = private(store_alone(&providers, storage));

    let tenant = Tenant::new(&sandbox, "eventual");
    aws_is_slow_to_show_a_new_tag_and_to_accept_a_new_key(&script, &tenant);
    the_old_key_lasts_until_the_new_one_works(&script, &tenant);
    a_slow_purge_withdraws_access_once(&script, &tenant);
    assert_eq!(failures(&sandbox), [""; 0], "a wait must never be a failure");
    assert_eq!(script.count(&["ListPolicies"]), 0);
    garage_has_no_bucket_tags(&sandbox, &script);
    aws_bounds_each_user(&sandbox, &script);
}

fn aws_is_slow_to_show_a_new_tag_and_to_accept_a_new_key(script: &Script, tenant: &Tenant) {
    script.on(&[&tenant.bucket, "list-type"], error(403, "InvalidAccessKeyId"));
    tenant.apply(buckets(&["data"]));
    tenant.wait_false("StorageReady", "Provisioning", "does not yet accept the tenant's keys");
    script.on(&[&format!("GET /{}", tenant.bucket), "tagging"], error(404, "NoSuchTagSet"));
    tenant.wait_false("StorageReady", "Provisioning", "does not yet show bucket");
    script.clear();
    tenant.wait_ready();
}

fn the_old_key_lasts_until_the_new_one_works(script: &Script, tenant: &Tenant) {
    let (old, secret) = (tenant.s3(), tenant.secret("tenure-storage"));
    let trial = [&*tenant.bucket, "list-type"];
    script.on(&trial, error(403, "InvalidAccessKeyId"));
    tenant.edit(json!({"credentialsRevision": 1}));
    tenant.wait_false("StorageReady", "Provisioning", "does not yet accept the tenant's keys");
    let tried = script.count(&trial);
    eventually("the new key to be tried again", || {
        ensure!(script.count(&trial) > tried + 1);
        Ok(())
    });
    assert_eq!(tenant.secret("tenure-storage"), secret);
    old.put(&tenant.bucket, "kept", "").unwrap();
    script.clear();
    tenant.wait_ready();
    assert_refused(old.get(&tenant.bucket, "kept"), "InvalidAccessKeyId");
    tenant.s3().get(&tenant.bucket, "kept").unwrap();
    assert_eq!(script.count(&["CreateAccessKey", &tenant.slug]), 2);
}

/// Ceph begins its answer to DeleteObjects at once, and ends it when the objects have gone.
fn a_slow_purge_withdraws_access_once(script: &Script, tenant: &Tenant) {
    let keys = tenant.s3();
    (0..1000).for_each(|n| keys.put(&tenant.bucket, &format!("object-{n:03}"), "").unwrap());
    script.on(&["?delete", "object-000"], Before::DelayBody(Duration::from_secs(9)));
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
    let calls = script.calls.lock();
    let purge = calls.iter().skip_while(|call| !call.mentions("?delete"));
    let (pages, rest): (Vec<_>, Vec<_>) = purge.partition(|call| call.mentions("?delete"));
    assert_eq!((pages.len(), rest.iter().filter(|call| call.mentions("Action=")).count()), (3, 0));
}

fn garage_has_no_bucket_tags(sandbox: &Sandbox, script: &Script) {
    let tenant = Tenant::new(sandbox, "garage");
    script.on(&[&tenant.bucket, "tagging"], error(501, "NotImplemented"));
    tenant.apply(buckets(&["data"]));
    tenant.wait_false("StorageReady", "StoreUnsupported", "it has no bucket tags");
    tenant.delete().wait_false("StorageReady", "StoreUnsupported", "accept-loss=storage");
    sandbox.kubectl.run(format!("annotate {} tenure.dev/accept-loss=storage", tenant.object));
    tenant.wait_gone();
}

fn aws_bounds_each_user(sandbox: &Sandbox, script: &Script) {
    let tenant = Tenant::new(sandbox, "bounded");
    let own = json!({"permissionsBoundary": "arn:aws:iam::123456789012:policy/tenure-limit"});
    sandbox.release().upgrade(json!({"storage": own})).denied("give it another name");
    reconfigure(sandbox, json!({"permissionsBoundary": "arn:aws:iam::123456789012:policy/limit"}));
    tenant.apply(buckets(&["data"]));
    // SeaweedFS accepts a boundary and drops it.
    tenant.wait_false("StorageReady", "StoreUnsupported", "no permissions boundaries");
    assert!(!tenant.has_secret("tenure-storage"));
    let boundary = "PermissionsBoundary=arn%3Aaws%3Aiam%3A%3A123456789012%3Apolicy%2Flimit";
    assert_eq!(script.count(&["CreateUser", &tenant.slug, boundary]), 1);

    let user = "<GetUserResponse><GetUserResult><User><UserName>any</UserName><PermissionsBoundary>\
        <PermissionsBoundaryArn>arn:aws:iam::123456789012:policy/limit</PermissionsBoundaryArn>\
        </PermissionsBoundary></User></GetUserResult></GetUserResponse>";
    script.on(&["Action=GetUser&", &tenant.slug], Before::Answer(200, user.into()));
    tenant.wait_ready();
}
