//! A tenant as a team: many namespaces, one budget, roles and NamespaceRequests.

mod accidents;
mod ledger;
mod namespaces;
mod races;
mod requests;

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::kubectl::{CommandResult, Kubectl};
use tenure_tests::release::merge;
use tenure_tests::{eventually, items, unique};

use crate::objects::{expect_can, list, manifest, owned_by, profile, tenant};

/// A tenant with a profile of its own, and an owner who has its name.
struct Team {
    slug: String,
    /// `platformtenant SLUG`.
    object: String,
    home: String,
    admin: Kubectl,
    /// In the home namespace.
    owner: Kubectl,
}

impl Team {
    /// With a budget of 20 pods and 10 GPUs, open to requests, and with no grace period.
    fn apply(admin: &Kubectl, prefix: &str, profile_changes: Value, changes: Value) -> Self {
        let slug = unique(prefix);
        let mut limits = json!({"deletionGracePeriod": "0s", "namespaceRequests": {"max": 3}});
        let budget = json!({"hard": {"pods": 20, "requests.nvidia.com/gpu": 10}});
        let mut spec = json!({"profile": slug, "owners": owned_by(&slug), "quota": budget});
        merge(&mut limits, &profile_changes);
        merge(&mut spec, &changes);
        admin.apply(list([profile(&slug, limits), tenant(&slug, spec)]));
        let home = format!("tenant-{slug}");
        let owner = admin.as_user(&slug).in_namespace(&home);
        Self { object: format!("platformtenant {slug}"), slug, home, admin: admin.clone(), owner }
    }

    fn ready(admin: &Kubectl, prefix: &str, profile_changes: Value, changes: Value) -> Self {
        let team = Self::apply(admin, prefix, profile_changes, changes);
        admin.wait_ready(&team.object);
        expect_can(&team.owner, "create namespacerequests", true);
        team
    }

    fn namespace(&self, name: &str) -> String {
        if name == "home" { self.home.clone() } else { format!("{}--{name}", self.home) }
    }

    /// The admin, in one of its namespaces.
    fn inside(&self, name: &str) -> Kubectl {
        self.admin.in_namespace(&self.namespace(name))
    }

    fn try_edit(&self, spec: Value) -> CommandResult {
        self.admin.patch(&self.object, json!({"spec": spec}))
    }

    #[track_caller]
    fn edit(&self, spec: Value) -> Value {
        self.try_edit(spec).allowed();
        self.admin.wait_ready(&self.object)
    }

    fn try_request(&self, name: &str, spec: Value) -> CommandResult {
        self.owner.feed("create", request(name, spec))
    }

    /// The owner creates it, and waits until it is Ready.
    #[track_caller]
    fn request(&self, name: &str, spec: Value) -> Value {
        self.owner.apply(request(name, spec));
        self.owner.wait_ready(&format!("namespacerequest {name}"))
    }

    #[track_caller]
    fn expect_pods(&self, name: &str, limit: u32) {
        self.inside(name).wait_until(
            "resourcequota tenure-quota",
            &format!("{limit} pods"),
            |it| it["status"]["hard"]["pods"] == *limit.to_string(),
        );
    }

    /// Puts something in the namespace that only its deletion would remove.
    fn furnish(&self, name: &str) {
        let data = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "data"}});
        self.inside(name).apply(data);
    }

    #[track_caller]
    fn assert_intact(&self, name: &str) {
        let namespace = self.admin.get(["namespace", &self.namespace(name)]);
        assert!(namespace["metadata"]["deletionTimestamp"].is_null(), "{namespace:#}");
        assert!(self.inside(name).exists("configmap data"), "{name} was emptied");
    }

    /// Waits until the status says that the namespace has left, and its owner is locked out.
    #[track_caller]
    fn expect_left(&self, name: &str) {
        self.admin.wait_until(&self.object, &format!("{name} to have left"), |tenant| {
            let listed = items(&tenant["status"]["namespaces"]);
            listed.iter().any(|it| it["name"] == name && it["left"] == true)
        });
        expect_can(&self.owner.in_namespace(&self.namespace(name)), "get configmaps", false);
        self.assert_intact(name);
    }

    /// As the owner reads it.
    #[track_caller]
    fn expect_event(&self, reason: &str) -> String {
        let selector = format!("--field-selector=reason={reason}");
        eventually(&format!("an Event {reason}"), || {
            let told = self.owner.try_run([
                "get",
                "events",
                &selector,
                "-o=jsonpath={.items[*].message}",
            ])?;
            ensure!(!told.is_empty(), "there is none");
            Ok(told)
        })
    }
}

fn request(name: &str, spec: Value) -> Value {
    manifest("NamespaceRequest", name, spec)
}

/// A pod is refused until the namespace's `default` account exists.
#[track_caller]
fn run_pods(who: &Kubectl, count: usize) {
    for i in 0..count {
        eventually("a pod to be admitted", || {
            who.try_apply(crate::objects::pod(&format!("pod-{i}")))
        });
    }
}
