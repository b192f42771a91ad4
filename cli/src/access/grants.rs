//! RoleBindings as grants: who has which role where, and for what reason.

use std::{collections::BTreeMap, fmt};

use kube::{ResourceExt, api::DynamicObject};
use serde::Serialize;
use tenure_shared::{names, plan::children};

use crate::contents::{items, text};

#[derive(Debug, Serialize)]
pub struct Grant {
    pub subject: Subject,
    pub role: RoleName,
    pub why: Why,
    /// The name of the RoleBinding in each of `namespaces`.
    pub binding: String,
    pub namespaces: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Why {
    Owner,
    KeycloakGroup,
    Access,
    WorkloadOperator,
    /// Tenure's, under a name that this release does not know.
    Tenure,
    NotTenures,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Subject {
    pub kind: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct RoleName {
    kind: String,
    name: String,
}

/// One grant covers each namespace that has the same binding.
pub fn of(bindings: &[DynamicObject]) -> Vec<Grant> {
    let mut places = BTreeMap::<_, Vec<String>>::new();
    for binding in bindings {
        let role = &binding.data["roleRef"];
        let role = RoleName { kind: text(&role["kind"]), name: text(&role["name"]) };
        for subject in subjects(binding) {
            let key = (why(binding), subject, role.clone(), binding.name_any());
            let namespaces = places.entry(key).or_default();
            namespaces.extend(binding.namespace());
            namespaces.dedup();
        }
    }
    let grant = |((why, subject, role, binding), namespaces)| Grant {
        subject,
        role,
        why,
        binding,
        namespaces,
    };
    places.into_iter().map(grant).collect()
}

pub fn subjects(binding: &DynamicObject) -> Vec<Subject> {
    let read = |subject: &serde_json::Value| {
        // A ServiceAccount that names no namespace is in the binding's.
        let named = subject["namespace"].as_str().filter(|it| !it.is_empty()).map(String::from);
        let is_account = subject["kind"] == "ServiceAccount";
        let namespace = named.or_else(|| binding.namespace()).filter(|_| is_account);
        Subject { kind: text(&subject["kind"]), name: text(&subject["name"]), namespace }
    };
    items(&binding.data["subjects"]).iter().map(read).collect()
}

/// An owner can give her binding any name or annotation, but only Tenure can give the label.
fn why(binding: &DynamicObject) -> Why {
    match &*binding.name_any() {
        _ if !binding.labels().contains_key(names::INSTALLATION_LABEL) => Why::NotTenures,
        names::OWNERS => Why::Owner,
        names::GROUP_ADMINS | names::GROUP_MEMBERS => Why::KeycloakGroup,
        name if name.starts_with(names::ACCESS_PREFIX) => Why::Access,
        name if children::operator_of(name).is_some() => Why::WorkloadOperator,
        _ => Why::Tenure,
    }
}

impl Grant {
    pub fn is_tenures(&self) -> bool {
        self.why != Why::NotTenures
    }

    pub fn explanation(&self) -> String {
        let binding = &self.binding;
        match self.why {
            Why::Owner => "owner".into(),
            Why::KeycloakGroup => "Keycloak group".into(),
            Why::Access => "spec.access".into(),
            Why::WorkloadOperator => {
                format!("workload operator {}", children::operator_of(binding).unwrap_or_default())
            }
            Why::Tenure => format!("Tenure's RoleBinding {binding}"),
            Why::NotTenures => format!("RoleBinding {binding}, not Tenure's"),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// A Role that is called `view` may allow anything, so it must not pass for the ClusterRole.
impl fmt::Display for RoleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.kind {
            "ClusterRole" => f.write_str(&self.name),
            kind => write!(f, "{kind}/{}", self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn binding(namespace: &str, name: &str, labels: Value, subject: Value) -> DynamicObject {
        let owner = json!({names::OWNER: "v1/default/PlatformTenant//acme/acme"});
        let metadata =
            json!({"namespace": namespace, "name": name, "labels": labels, "annotations": owner});
        let role = json!({"kind": "ClusterRole", "name": "edit"});
        serde_json::from_value(
            json!({"metadata": metadata, "roleRef": role, "subjects": [subject]}),
        )
        .unwrap()
    }

    #[test]
    fn a_grant_lists_its_namespaces_and_only_the_label_makes_it_tenures() {
        let ours = || json!({names::INSTALLATION_LABEL: "default"});
        let alice = || json!({"kind": "User", "name": "alice"});
        let robot = json!({"kind": "ServiceAccount", "name": "ci"});
        let grants = of(&[
            binding("a", "tenure-access-edit", json!({}), robot),
            binding("a", "tenure-owners", ours(), alice()),
            binding("b", "tenure-owners", ours(), alice()),
            binding("b", "tenure-access-edit", ours(), alice()),
        ]);
        let tell = |it: &Grant| {
            format!("{} in {}: {}", it.subject, it.namespaces.join(" "), it.explanation())
        };
        let expected = [
            "User alice in a b: owner",
            "User alice in b: spec.access",
            "ServiceAccount a/ci in a: RoleBinding tenure-access-edit, not Tenure's",
        ];
        assert_eq!(Vec::from_iter(grants.iter().map(tell)), expected);
    }
}
