//! What happens between two of Tenure's calls, and a key that leads out of its bucket.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use parking_lot::Mutex;
use serde_json::json;
use tenure_tests::kubectl::condition;
use tenure_tests::providers::s3::call;
use tenure_tests::providers::{Keys, ObjectStore, Realm, S3};
use tenure_tests::proxy::{Before, Call, Faults, Proxy, System};
use tenure_tests::wait::DEADLINE;
use tenure_tests::{Sandbox, Site, harness, private, text, tools};

use super::tenant::{OWNER, Tenant, assert_refused, with_providers};

/// What `kubectl tenure ARGS` prints.
pub fn plugin(sandbox: &Sandbox, args: &[&str]) -> String {
    let mut command = Command::new(tools::built("kubectl-tenure").unwrap());
    let output = command.env("KUBECONFIG", sandbox.dir().join("kubeconfig")).args(args).output();
    let output = output.unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// Keeps the first call that mentions every word from its service, as a paused service would.
struct Pause {
    words: [String; 2],
    once: Mutex<Option<(Sender<()>, Receiver<()>)>>,
}

impl Faults for Pause {
    fn before(&self, call: &Call) -> Before {
        let matches = self.words.iter().all(|word| call.mentions(word));
        let pause = self.once.lock().take_if(|_| matches);
        if let Some((reached, resumed)) = pause {
            let _ = reached.send(());
            let _ = tokio::task::block_in_place(|| resumed.recv());
        }
        Before::Pass
    }
}

/// Runs `meanwhile` while a call that `cause` leads to is on its way.
fn during(proxy: &Proxy, words: [&str; 2], cause: impl FnOnce(), meanwhile: impl FnOnce()) {
    let ((reach, reached), (_resume, resumed)) = (channel(), channel());
    let once = Mutex::new(Some((reach, resumed)));
    proxy.inject(Arc::new(Pause { words: words.map(String::from), once }));
    cause();
    reached.recv_timeout(DEADLINE).unwrap_or_else(|_| panic!("no call mentioned {words:?}"));
    meanwhile();
}

fn retain_at(sandbox: &Sandbox, tenant: &Tenant, part: &str, reason: &str) {
    let is_there = |seen: &_| condition(seen, part)["reason"] == reason;
    sandbox.kubectl.wait_until(&tenant.object, reason, is_there);
    let said = plugin(sandbox, &["retain", &tenant.slug]);
    assert!(said.contains("the purge stops"), "{said}");
}

fn retain_keeps_every_bucket(sandbox: &Sandbox, proxy: &Proxy, admin: &S3) {
    let (tenant, names) = (Tenant::new(sandbox, "paused"), ["a", "b", "c"]);
    tenant.apply(json!({"storage": {"buckets": names.map(|name| json!({"name": name}))}}));
    tenant.wait_ready();
    let buckets = names.map(|name| format!("{}--{name}", tenant.slug));
    buckets.iter().for_each(|bucket| tenant.s3().put(bucket, "kept", "text").unwrap());
    let retain = || retain_at(sandbox, &tenant, "StorageReady", "RemovingStorage");
    during(proxy, [&buckets[0], "versions"], || _ = tenant.delete(), retain);
    tenant.wait_gone();
    for bucket in &buckets {
        assert_eq!(admin.get(bucket, "kept").unwrap(), "text");
        assert_eq!(admin.tags(bucket).unwrap()[OWNER], tenant.mark() + "/retained");
    }
}

fn retain_keeps_the_organization(sandbox: &Sandbox, proxy: &Proxy, realm: &Realm) {
    let tenant = Tenant::new(sandbox, "paused");
    let id = tenant.apply(json!({})).wait_ready()["status"]["tenantId"].clone();
    let group = realm.group(&format!("/tenants/{}", tenant.slug)).unwrap();
    let retain = || retain_at(sandbox, &tenant, "IdentityReady", "RemovingIdentity");
    during(proxy, ["DELETE", text(&group["id"])], || _ = tenant.delete(), retain);
    tenant.wait_gone();
    let kept = realm.organization(&tenant.slug).unwrap();
    assert_eq!((&kept["id"], &kept["enabled"]), (&id, &json!(false)));
}

/// SeaweedFS lets every user make keys for itself, whatever its policy says.
fn a_key_made_during_rotation_does_not_outlive_it(sandbox: &Sandbox, proxy: &Proxy) {
    let tenant = Tenant::new(sandbox, "breeder");
    tenant.apply(json!({"storage": {"buckets": [{"name": "data"}]}})).wait_ready();
    let (old, mut spare) = (tenant.s3(), tenant.secret("tenure-storage"));
    let rotate = || _ = tenant.edit(json!({"credentialsRevision": 1}));
    during(proxy, ["CreateAccessKey", &tenant.slug], rotate, || {
        let key = call(old.iam.create_access_key().send()).unwrap().access_key.unwrap();
        spare.insert("AWS_ACCESS_KEY_ID".into(), key.access_key_id);
        spare.insert("AWS_SECRET_ACCESS_KEY".into(), key.secret_access_key);
    });
    tenant.wait_ready();
    assert_refused(S3::from_secret(&spare).unwrap().put(&tenant.bucket, "a", ""), "InvalidAccess");
    tenant.s3().put(&tenant.bucket, "a", "").unwrap();
}

/// Asked for the versions in a bucket with the folder `../`, SeaweedFS lists those of every other
/// bucket. If the folder has any other content type, it goes round in a circle until it crashes.
fn a_purge_stays_in_its_bucket(sandbox: &Sandbox, admin: &S3) {
    let neighbour = "a-neighbour";
    admin.create_bucket(neighbour).unwrap();
    admin.put(neighbour, "kept", "text").unwrap();
    for (key, kind) in [("../", "httpd/unix-directory"), ("a/./", "text/plain")] {
        let tenant = Tenant::new(sandbox, "climber");
        tenant.apply(json!({"storage": {"buckets": [{"name": "data"}]}})).wait_ready();
        let request = tenant.s3().s3.put_object().bucket(&tenant.bucket).key(key);
        call(request.content_type(kind).send()).unwrap();
        tenant.delete().wait_gone();
        assert_eq!(admin.get(neighbour, "kept").unwrap(), "text");
        assert!(!admin.buckets().unwrap().contains(&tenant.bucket));
    }
}

#[test]
fn retain_stops_a_purge_between_two_calls_and_no_key_outlives_rotation_or_leaves_its_bucket() {
    let (providers, site) = (harness::providers(), Site::temporary("races").unwrap());
    let Some(realm) = providers.keycloak_or_skip().map(|it| it.realm()) else { return };
    let env = BTreeMap::from_iter(providers.env());
    let [id, secret] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|key| env[key].clone());
    // A store of its own, since a purge that left its bucket would empty those of other tests.
    let store = ObjectStore::start_seaweedfs(&site, &Keys { id, secret, token: None }).unwrap();
    let proxy = Proxy::new(&site);
    let sandbox = private(with_providers(json!({
        "identity": {"url": proxy.http(System::Keycloak, realm.url()).unwrap()},
        "storage": {
            "endpoint": proxy.http(System::S3, store.endpoint()).unwrap(),
            "tenantEndpoint": store.endpoint(),
            "resyncSeconds": 3600,
        },
    })));
    store.wait_ready().unwrap();

    retain_keeps_every_bucket(&sandbox, &proxy, store.admin());
    retain_keeps_the_organization(&sandbox, &proxy, realm);
    a_key_made_during_rotation_does_not_outlive_it(&sandbox, &proxy);
    a_purge_stays_in_its_bucket(&sandbox, store.admin());
}
