//! Fleet policy: a profile's rules, objects and shared Secrets.

mod cases;
mod objects;
mod plugin;
mod rules;
mod shared_secrets;
mod stolen_tokens;

use serde_json::{Value, json};
use tenure_tests::kubectl::Kubectl;
use tenure_tests::release::merge;
use tenure_tests::unique;

use crate::objects::{expect_can, list, owned_by, profile, tenant};

const TRY: &str = "create --dry-run=server";

/// A tenant with a profile of its own, and an owner who has its name.
struct Fleet {
    slug: String,
    /// `platformtenant SLUG`.
    object: String,
    home: String,
    /// In the home namespace, as is the owner.
    admin: Kubectl,
    owner: Kubectl,
}

impl Fleet {
    /// Any pod passes its Pod Security level.
    fn apply(admin: &Kubectl, prefix: &str, policy: Value, changes: Value) -> Self {
        let slug = unique(prefix);
        let mut settings = json!({"podSecurity": "privileged", "deletionGracePeriod": "0s"});
        let mut spec = json!({"profile": slug, "owners": owned_by(&slug)});
        merge(&mut settings, &policy);
        merge(&mut spec, &changes);
        admin.apply(list([profile(&slug, settings), tenant(&slug, spec)]));
        let home = format!("tenant-{slug}");
        let (owner, admin) = (admin.as_user(&slug).in_namespace(&home), admin.in_namespace(&home));
        Self { object: format!("platformtenant {slug}"), slug, home, admin, owner }
    }

    fn ready(admin: &Kubectl, prefix: &str, policy: Value, changes: Value) -> Self {
        let fleet = Self::apply(admin, prefix, policy, changes);
        admin.wait_ready(&fleet.object);
        expect_can(&fleet.owner, "create deployments.apps", true);
        fleet.admin.wait_until("serviceaccount default", "to exist", |_| true);
        fleet
    }

    #[track_caller]
    fn edit_profile(&self, spec: Value) {
        self.admin.patch(["tenantprofile", &self.slug], json!({"spec": spec})).allowed();
    }

    /// Waits until the condition has this reason and says `words`, and gives its message.
    #[track_caller]
    fn expect_objects(&self, reason: &str, words: &str) -> String {
        let told =
            |tenant: &Value| tenure_tests::kubectl::condition(tenant, "ObjectsReady").clone();
        let tenant = self.admin.wait_until(&self.object, &format!("{reason}: {words}"), |it| {
            told(it)["reason"] == reason && tenure_tests::text(&told(it)["message"]).contains(words)
        });
        tenure_tests::text(&told(&tenant)["message"]).into()
    }
}

fn object(api_version: &str, kind: &str, name: &str, mut content: Value) -> Value {
    merge(
        &mut content,
        &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}),
    );
    content
}

fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, json!({"data": data}))
}

/// It leaves out fields that the API server fills in, and has one that it drops.
fn egress_policy(port: u16) -> Value {
    let spec = json!({"podSelector": {}, "ingress": [], "egress": [{"ports": [{"port": port}]}]});
    object("networking.k8s.io/v1", "NetworkPolicy", "egress", json!({"spec": spec}))
}

/// The source of the shared sandbox's pull Secret, which tests only read.
fn ensure_registry_login(admin: &Kubectl) {
    let content = json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": "{}"}});
    let source = object("v1", "Secret", "registry-login", content);
    admin.in_namespace("tenure-system").feed("apply --server-side", source).allowed();
}
