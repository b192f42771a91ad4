//! Which keys of a quota enforce something. Kubernetes accepts many that do not.

use std::sync::LazyLock;

use regex::Regex;

use super::Findings;
use crate::{names, violation::Reason};

/// The quota keys that can enforce something. `nvidia.com/gpu` and `limits.nvidia.com/gpu` do not.
pub const QUOTA_KEY_PATTERN: &str = concat!(
    r"^((requests\.|limits\.)?(cpu|memory|ephemeral-storage)|requests\.storage",
    r"|(requests\.)?hugepages-[0-9A-Za-z]+",
    r"|pods|services(\.nodeports|\.loadbalancers)?|secrets|configmaps|persistentvolumeclaims",
    r"|replicationcontrollers|resourcequotas",
    r"|(count|openshift\.io|requests\.[a-z0-9.-]+|[a-z0-9.-]+\.k8s\.io)/[A-Za-z0-9._-]+)$",
);

/// Kubernetes' own namespaced resources, by group.
const COUNTABLE: [(&str, &str); 11] = [
    (
        "",
        "configmaps endpoints limitranges persistentvolumeclaims pods podtemplates \
         replicationcontrollers resourcequotas secrets serviceaccounts services",
    ),
    ("apps", "controllerrevisions daemonsets deployments replicasets statefulsets"),
    ("autoscaling", "horizontalpodautoscalers"),
    ("batch", "cronjobs jobs"),
    ("policy", "poddisruptionbudgets"),
    ("coordination.k8s.io", "leases"),
    ("discovery.k8s.io", "endpointslices"),
    ("networking.k8s.io", "ingresses networkpolicies"),
    ("rbac.authorization.k8s.io", "rolebindings roles"),
    ("resource.k8s.io", "resourceclaims resourceclaimtemplates"),
    ("storage.k8s.io", "csistoragecapacities"),
];

pub fn check(field: &str, key: &str, found: &mut Findings) {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(QUOTA_KEY_PATTERN).expect("the pattern is valid"));
    if !KEY.is_match(key) || !names::is_qualified_name(key) {
        let remedy = match key.contains('/') {
            true => format!(
                "use requests.{}",
                key.trim_start_matches("limits.").trim_start_matches("requests.")
            ),
            false => {
                "use a key such as requests.cpu, limits.memory, pods or count/jobs.batch".into()
            }
        };
        found.refuse(
            Reason::InvalidQuota,
            field,
            key,
            "is a key that would enforce nothing",
            remedy,
        );
    } else if let Some(remedy) = doubt(key) {
        found.warnings.push(format!("{field}: {key} enforces nothing; {remedy}"));
    }
}

/// The remedy for a key that is well formed, and that Kubernetes matches with no object.
fn doubt(key: &str) -> Option<String> {
    let (prefix, name) = key.split_once('/')?;
    if prefix == "count" {
        return doubt_count(name);
    }
    let class = prefix.split_once(".storageclass").map(|(class, _)| class)?;
    let prefix = format!("{class}.storageclass.storage.k8s.io");
    let known = ["requests.storage", "persistentvolumeclaims"].map(|it| format!("{prefix}/{it}"));
    (!known.iter().any(|it| it == key)).then(|| format!("write {}", known.join(" or ")))
}

fn doubt_count(name: &str) -> Option<String> {
    let (resource, group) = name.split_once('.').unwrap_or((name, ""));
    let lower = resource.to_lowercase();
    let stem = |word: &str| word.trim_end_matches(['s', 'e', 'i', 'y']).to_owned();
    let all = COUNTABLE
        .iter()
        .flat_map(|(group, all)| all.split_whitespace().map(move |it| (it, *group)));
    // A CRD's group has a dot, and may have a resource of any name.
    let is_built_in = !group.contains('.')
        || COUNTABLE.iter().any(|(known, _)| *known == group)
        || group.starts_with("v1.");
    match all.into_iter().find(|(known, _)| is_built_in && stem(known) == stem(&lower)) {
        Some(known) if known == (resource, group) => None,
        Some((resource, "")) => Some(format!("write count/{resource}")),
        Some((resource, group)) => Some(format!("write count/{resource}.{group}")),
        None if is_built_in => Some(
            "write count/PLURAL.GROUP for a namespaced resource, as kubectl api-resources --namespaced -o name lists it".into(),
        ),
        None if lower != resource || !lower.ends_with('s') => {
            Some(format!("write the plural in lower case, as kubectl api-resources --api-group={group} lists it"))
        }
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_matches_no_object_draws_the_right_one() {
        for (key, right) in [
            ("count/deployments", "count/deployments.apps"),
            ("count/deployment.apps", "count/deployments.apps"),
            ("count/Deployment.v1.apps", "count/deployments.apps"),
            ("count/ingress.extensions", "count/ingresses.networking.k8s.io"),
            ("count/networkpolicy", "count/networkpolicies.networking.k8s.io"),
            ("count/secrets.core", "count/secrets"),
            (
                "fast.storageclass.k8s.io/storage",
                "fast.storageclass.storage.k8s.io/requests.storage",
            ),
        ] {
            assert!(doubt(key).unwrap().starts_with(&format!("write {right}")), "{key}");
            assert_eq!(doubt(right), None, "{right}");
        }
        for key in ["count/nodes", "count/certificate.cert-manager.io"] {
            assert!(doubt(key).unwrap().contains("kubectl api-resources"), "{key}");
        }
        for key in ["count/services.serving.knative.dev", "requests.nvidia.com/gpu", "pods"] {
            assert_eq!(doubt(key), None, "{key}");
        }
    }
}
