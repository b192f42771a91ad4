use std::{collections::BTreeMap, fmt};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Part;

/// What a tenant left behind. All of it is in the spec, because backups drop status.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tenure.dev",
    version = "v1alpha1",
    kind = "RetainedTenant",
    shortname = "rt",
    category = "tenure",
    doc = "Tenure's record of what a PlatformTenant left behind. Read it with `kubectl tenure retained`."
)]
#[serde(rename_all = "camelCase", default)]
pub struct RetainedTenantSpec {
    /// The ownership mark that the providers' resources bear. Unless it ends in `/retained`, the
    /// tenant's credentials were never withdrawn.
    pub mark: String,
    /// When the tenant was deleted or, if Tenure found these things later, when it found them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// The UID that the tenant had. Absent if Tenure found these things later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant_uid: Option<String>,
    /// What is kept. An entry is removed once a tenant has taken it back.
    pub kept: Vec<Kept>,
    /// The RoleBindings in its namespace that are not Tenure's, and so were not withdrawn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bindings: Vec<String>,
    /// The tenant as it last was. Absent if Tenure found these things later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<LastManifest>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Kept {
    /// `Namespace`, `Identity`, `Storage` or `Database`.
    pub part: Part,
    /// The name of the namespace, Organization, bucket or database.
    pub name: String,
    /// An Organization's UUID, which is the `tenantId`, or a database's OID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// If the thing itself is gone, what is left of it: `role`, of a database.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remnant: Option<String>,
}

impl Kept {
    pub fn new(part: Part, name: impl Into<String>) -> Self {
        Self { part, name: name.into(), id: None, remnant: None }
    }

    pub fn with_id(self, id: Option<impl ToString>) -> Self {
        Self { id: id.map(|id| id.to_string()), ..self }
    }

    /// Whether both name one thing, whatever is known of its id.
    pub fn is(&self, other: &Kept) -> bool {
        (self.part, &self.name) == (other.part, &other.name)
    }
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = self.part.provider().map_or("namespace", |provider| provider.names().noun);
        write!(f, "{} {}", self.remnant.as_deref().unwrap_or(noun), self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LastManifest {
    /// Its labels.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Its spec, as it was stored.
    #[schemars(extend("additionalProperties" = null, "x-kubernetes-preserve-unknown-fields" = true))]
    pub spec: Map<String, Value>,
}
