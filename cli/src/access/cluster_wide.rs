//! The ClusterRoleBindings whose role reaches into namespaces.

use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject},
};
use serde::Serialize;

use super::grants::{self, Subject};
use crate::{
    cluster::{Cluster, is_forbidden},
    contents::{items, text},
    output::Gaps,
};

/// What widely bound roles name, and that leads into no namespace. Any other resource counts as
/// one that does, so a doubt lists a binding and never hides one.
const OUTSIDE_NAMESPACES: [&str; 10] = [
    "selfsubjectaccessreviews",
    "selfsubjectrulesreviews",
    "selfsubjectreviews",
    "subjectaccessreviews",
    "tokenreviews",
    "certificatesigningrequests",
    "clustertrustbundles",
    "nodes/metrics",
    "storageclasses",
    "customresourcedefinitions",
];

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterGrant {
    pub binding: String,
    pub role: String,
    pub subjects: Vec<Subject>,
    /// Kubernetes ships it, and it binds only Kubernetes' own components.
    pub control_plane: bool,
}

pub async fn read(cluster: &Cluster, gaps: &mut Gaps) -> Option<Vec<ClusterGrant>> {
    let bindings = match cluster.list(&ApiResource::erase::<ClusterRoleBinding>(&()), "", "").await
    {
        Ok(bindings) => bindings,
        Err(error) => {
            match is_forbidden(&error) {
                true => gaps.expected(
                    "who is bound across the cluster, as you may not list ClusterRoleBindings",
                ),
                false => gaps.failed(&error),
            }
            return None;
        }
    };
    let roles = cluster.list(&ApiResource::erase::<ClusterRole>(&()), "", "").await;
    let roles = roles.map_err(|error| {
        gaps.expected(format!(
            "which ClusterRoleBindings reach a namespace, so all are listed: {error:#}"
        ))
    });
    Some(reaching(&bindings, roles.as_deref().ok()))
}

/// With `roles` unknown, every binding may.
fn reaching(bindings: &[DynamicObject], roles: Option<&[DynamicObject]>) -> Vec<ClusterGrant> {
    let grant = |binding: &DynamicObject| {
        let (role, subjects) = (text(&binding.data["roleRef"]["name"]), grants::subjects(binding));
        let reaches = roles.is_none_or(|roles| {
            roles.iter().any(|it| it.name_any() == role && reaches_namespaces(it))
        });
        let is_shipped = binding.labels().contains_key("kubernetes.io/bootstrapping");
        let control_plane = is_shipped && subjects.iter().all(is_component);
        (reaches && !subjects.is_empty()).then(|| ClusterGrant {
            binding: binding.name_any(),
            role,
            subjects,
            control_plane,
        })
    };
    bindings.iter().filter_map(grant).collect()
}

fn reaches_namespaces(role: &DynamicObject) -> bool {
    let mut resources = items(&role.data["rules"]).iter().flat_map(|it| items(&it["resources"]));
    resources.any(|resource| !OUTSIDE_NAMESPACES.iter().any(|outside| resource == outside))
}

fn is_component(subject: &Subject) -> bool {
    subject.namespace.as_deref() == Some("kube-system")
        || (subject.kind == "User" && subject.name.starts_with("system:kube-"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_binding_is_listed_if_its_role_reaches_a_namespace_and_a_person_is_never_folded_away() {
        let object = |name: &str, mut fields: Value| {
            let labels = json!({"kubernetes.io/bootstrapping": "rbac-defaults"});
            fields["metadata"] = json!({"name": name, "labels": labels});
            serde_json::from_value::<DynamicObject>(fields).unwrap()
        };
        let role = |name, resource| object(name, json!({"rules": [{"resources": [resource]}]}));
        let bind = |name, role, user| {
            object(
                name,
                json!({"roleRef": {"name": role}, "subjects": [{"kind": "User", "name": user}]}),
            )
        };
        let roles = [role("basic", "selfsubjectreviews"), role("pods", "pods")];
        let bindings = [
            bind("all", "basic", "alice"),
            bind("scheduler", "pods", "system:kube-scheduler"),
            bind("edited", "pods", "alice"),
        ];
        let listed = reaching(&bindings, Some(&roles));
        let listed: Vec<_> = listed.iter().map(|it| (&*it.binding, it.control_plane)).collect();
        assert_eq!(listed, [("scheduler", true), ("edited", false)]);
        assert_eq!(reaching(&bindings, None).len(), 3);
    }
}
