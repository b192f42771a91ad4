//! A tenant with several namespaces, for the tests of each command.

use serde_json::json;
use tenure_tests::release::merge;
use tenure_tests::{Kubectl, unique};

use super::*;
use crate::objects::*;

pub struct Team<'a> {
    pub admin: &'a Kubectl,
    pub plugin: Plugin,
    /// Also the name of the tenant, of its profile and of its owner.
    pub slug: String,
    pub home: String,
}

impl<'a> Team<'a> {
    /// Only its profile exists yet.
    pub fn new(sandbox: &'a Sandbox, prefix: &str, grace: &str) -> Self {
        let (admin, slug) = (&sandbox.kubectl, unique(prefix));
        let limits = json!({"max": 3, "maxQuotaPercent": 30});
        admin.apply(profile(
            &slug,
            json!({"deletionGracePeriod": grace, "namespaceRequests": limits}),
        ));
        Self { admin, plugin: Plugin::of(sandbox), home: format!("tenant-{slug}"), slug }
    }

    pub fn namespace(&self, name: &str) -> String {
        format!("{}--{name}", self.home)
    }

    /// With a budget of 20 pods and a bucket.
    pub fn manifest(&self, changes: Value) -> Value {
        let mut spec = json!({"profile": self.slug, "owners": owned_by(&self.slug), "quota": {"hard": {"pods": 20}}});
        merge(&mut spec, &buckets(&["data"]));
        merge(&mut spec, &changes);
        tenant(&self.slug, spec)
    }

    pub fn request(&self, name: &str, spec: Value) -> Value {
        let mut request = manifest("NamespaceRequest", name, spec);
        request["metadata"]["namespace"] = self.home.clone().into();
        request
    }

    #[track_caller]
    pub fn apply(&self, changes: Value) {
        eventually("its admission", || self.admin.try_apply(self.manifest(changes.clone())));
        self.admin.wait_ready(&format!("platformtenant {}", self.slug));
    }

    #[track_caller]
    pub fn ask(&self, name: &str, spec: Value) {
        self.admin.apply(self.request(name, spec));
        self.wait_request(name);
    }

    #[track_caller]
    pub fn wait_request(&self, name: &str) {
        self.admin.in_namespace(&self.home).wait_ready(&format!("namespacerequest {name}"));
    }

    /// The names of Tenure's bindings and Secrets there.
    pub fn grants_in(&self, namespace: &str) -> String {
        self.admin.run(format!(
            "-n {namespace} get rolebinding,secret -l tenure.dev/installation -o name"
        ))
    }
}
