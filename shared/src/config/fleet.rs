//! What the chart lets a profile put in every namespace.

use kube::core::ApiResource;
use serde::Deserialize;

use crate::names;

/// A kind that a profile's `objects` may have.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ObjectKind {
    pub api_version: String,
    pub kind: String,
    /// The plural. The chart fills it in, since RBAC and the guards need it too.
    pub resource: String,
}

impl ObjectKind {
    pub fn api_resource(&self) -> ApiResource {
        super::api_resource(&self.api_version, &self.kind, &self.resource)
    }
}

/// A Secret in the install's namespace that profiles may have copied.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SharedSecret {
    pub name: String,
    /// Whether the copy is added to each namespace's `default` ServiceAccount.
    #[serde(default)]
    pub image_pull: bool,
}

impl SharedSecret {
    pub fn copy_name(&self) -> String {
        format!("{}{}", names::SHARED_SECRET_PREFIX, self.name)
    }
}
