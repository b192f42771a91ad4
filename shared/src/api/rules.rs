use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, stored_names};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    /// What happens to an object that breaks any of these rules. Default: `Deny`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub action: RuleAction,
    /// Where images may come from: a registry's host, with a path if you like, such as
    /// `docker.io/library/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registries: Option<Allow>,
    /// The StorageClasses that claims may use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_classes: Option<Allow>,
    /// The PriorityClasses that pods may name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority_classes: Option<Allow>,
    /// The RuntimeClasses that pods may name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime_classes: Option<Allow>,
    /// The IngressClasses that Ingresses may use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ingress_classes: Option<Allow>,
    /// The types that Services may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_types: Option<Allow>,
    /// The hosts of Ingresses and Gateway API routes. A leading `*` stands for one or more labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hostnames: Option<Allow>,
    /// The keys of the taints that pods may tolerate, beside `node.kubernetes.io/*`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Allow>,
    /// The node labels that every pod's `nodeSelector` must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16, "additionalProperties" = {"type": "string", "maxLength": 63}))]
    pub required_node_selector: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Allow {
    /// What is allowed. Absent or empty: nothing is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 317)))]
    pub allow: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RuleAction {
    #[default]
    Deny,
    Warn,
}

stored_names!(RuleAction { Deny = "Deny", Warn = "Warn" });
