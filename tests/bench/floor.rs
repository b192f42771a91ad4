//! The floor: the fewest writes that make a tenant, from a client that watches and decides nothing.
//!
//! The objects are copies of what the controller made for one tenant, so they cannot fall behind it.

use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};
use tenure_tests::{block_on, items, text, unique};

use crate::api::{Api, RBAC, TENANTS, for_each};
use crate::install::Install;

pub struct Floor<'a> {
    pub install: &'a Install,
    /// The controller's account, so that RBAC and the guard policies do the same work.
    pub controller: Api,
    /// The name of the tenant that is copied.
    pub model: String,
    namespace: String,
    /// Path and object.
    children: Vec<(String, String)>,
    status: String,
}

impl<'a> Floor<'a> {
    /// Has the controller make the model, and then stops it.
    pub fn take_over(install: &'a Install) -> Result<Self> {
        let (sandbox, admin, model) = (&install.sandbox, &install.admin, unique("model"));
        install.provision(&install.watch_ready(), std::slice::from_ref(&model))?;
        install.wait_quiet()?;
        sandbox.controller().stop()?;
        let mut children = Vec::new();
        for (group, kind, resource) in [
            ("/api/v1", "ResourceQuota", "resourcequotas"),
            ("/api/v1", "LimitRange", "limitranges"),
            (RBAC, "RoleBinding", "rolebindings"),
        ] {
            let path = format!("{group}/namespaces/tenant-{model}/{resource}");
            let list = admin.read(&path)?;
            for child in items(&list["items"]) {
                let path = format!("{path}/{}", text(&child["metadata"]["name"]));
                let mut child = as_written(child.clone());
                (child["apiVersion"], child["kind"]) = (list["apiVersion"].clone(), kind.into());
                children.push((path, child.to_string()));
            }
        }
        let namespace = as_written(admin.read(&format!("/api/v1/namespaces/tenant-{model}"))?);
        let status = json!({"status": admin.read(&format!("{TENANTS}/{model}"))?["status"]});
        let account = format!("{}-controller", sandbox.addresses.full_name);
        Ok(Self {
            install,
            controller: Api::account(sandbox.cluster(), &sandbox.addresses.namespace, &account)?,
            model,
            namespace: namespace.to_string(),
            children,
            status: status.to_string(),
        })
    }

    /// Gives the seconds from the first write to the last.
    pub fn provision(&self, names: &[String]) -> Result<f64> {
        let started = Instant::now();
        block_on(for_each(names, async |name: &String| self.write(name).await))?;
        Ok(started.elapsed().as_secs_f64())
    }

    /// The model's text, for another tenant.
    pub fn copy(&self, text: &str, name: &str) -> String {
        text.replace(&self.model, name)
    }

    async fn write(&self, name: &str) -> Result<String> {
        self.install.admin.create(TENANTS, self.install.tenant(name)).await?;
        self.controller.create("/api/v1/namespaces", self.copy(&self.namespace, name)).await?;
        for (path, child) in &self.children {
            self.controller.apply(&self.copy(path, name), self.copy(child, name)).await?;
        }
        let path = format!("{TENANTS}/{name}/status");
        self.controller.merge(&path, self.copy(&self.status, name)).await
    }
}

/// Without what the API server and other controllers have added.
pub fn as_written(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&&**key));
    }
    object
}
