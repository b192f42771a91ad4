//! The labels and annotations that a tenant or a profile gives its namespaces.

use super::Findings;
use crate::{
    api::NamespaceMetadata, config::Config, names, namespace::POD_SECURITY_PREFIX,
    violation::Reason,
};

/// The keys under `kubernetes.io` that admins are meant to set. The controller's guard lists them too.
const OPEN: [&str; 3] =
    ["app.kubernetes.io/", "scheduler.alpha.kubernetes.io/", "kubernetes.io/description"];

/// Kubernetes allows 256 KiB, and Tenure's own need some.
const MAX_ANNOTATION_BYTES: usize = 240 << 10;

/// `resolve` gives a key or a value as the namespace would have it.
pub fn check(
    config: &Config,
    metadata: &NamespaceMetadata,
    resolve: impl Fn(&str) -> String,
    found: &mut Findings,
) {
    for (map, entries) in [("labels", &metadata.labels), ("annotations", &metadata.annotations)] {
        let field = format!("spec.namespaceMetadata.{map}");
        for (written, value) in entries {
            let (key, at) = (resolve(written), format!("{field}[{written}]"));
            if let Some((rule, remedy)) = key_fault(&key) {
                found.refuse(Reason::InvalidMetadata, &field, written, rule, remedy);
            } else if map == "labels" && !names::is_label_value(&resolve(value)) {
                let remedy =
                    "use up to 63 letters, digits, '-', '_' or '.', or make it an annotation";
                found.refuse(Reason::InvalidMetadata, at, value, "is not a label value", remedy);
            } else if key == names::NODE_SELECTOR && map == "annotations" {
                check_node_selector(config, at, value, &resolve(value), found);
            } else if key.starts_with("scheduler.alpha.kubernetes.io/") && map == "labels" {
                found
                    .warnings
                    .push(format!("{at} has no effect as a label; move it to annotations"));
            }
        }
    }
}

fn key_fault(key: &str) -> Option<(&'static str, &'static str)> {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_under = |root| domain == root || domain.ends_with(&format!(".{root}"));
    let is_open =
        |open: &&str| if open.ends_with('/') { key.starts_with(open) } else { key == *open };
    Some(match key {
        _ if is_under("tenure.dev") => {
            ("is a key under tenure.dev, which is reserved", "use a prefix of your own")
        }
        _ if key.starts_with(POD_SECURITY_PREFIX) => (
            "is a Pod Security label, which is reserved",
            "set spec.podSecurity, or under a profile with podSecurity: unmanaged, label the namespace itself",
        ),
        "kubernetes.io/metadata.name" => ("is reserved, and set by Kubernetes", "remove it"),
        _ if is_under("kubernetes.io") && !OPEN.iter().any(is_open) => (
            "is a key under kubernetes.io, which is reserved but for app.kubernetes.io, \
             scheduler.alpha.kubernetes.io and kubernetes.io/description",
            "set it on the namespace itself with kubectl, where Tenure leaves it alone",
        ),
        _ if !names::is_qualified_name(key) => {
            ("is not a valid key", "write it like example.com/team")
        }
        _ => return None,
    })
}

/// Where the plugin runs, a value that it cannot read refuses every pod.
fn check_node_selector(
    config: &Config,
    at: String,
    written: &str,
    value: &str,
    found: &mut Findings,
) {
    let is_pair = |pair: &str| {
        pair.split_once('=').is_some_and(|(key, value)| {
            names::is_qualified_name(key.trim()) && names::is_label_value(value.trim())
        })
    };
    if !value.is_empty() && !value.split(',').all(is_pair) {
        let remedy = "write it like pool=shared,zone=a";
        found.refuse(Reason::InvalidMetadata, at, written, "is not a node selector", remedy);
    } else if !config.has_pod_node_selector {
        found.warnings.push(format!(
            "{at} enforces nothing unless the API server runs the plugin PodNodeSelector; if it does, \
             set the chart value fillNodeSelector to PodNodeSelector, or else use a profile's \
             rules.requiredNodeSelector"
        ));
    }
}

/// For a namespace's metadata, with the profile's merged in.
pub fn check_size(metadata: &NamespaceMetadata, found: &mut Findings) {
    // Each key is also listed among those that Tenure keeps.
    let annotations =
        metadata.annotations.iter().map(|(key, value)| 2 * key.len() + 1 + value.len());
    let bytes: usize = annotations.chain(metadata.labels.keys().map(|key| key.len() + 1)).sum();
    if bytes > MAX_ANNOTATION_BYTES {
        found.refuse(
            Reason::InvalidMetadata,
            "spec.namespaceMetadata.annotations",
            format!("{} KiB", bytes >> 10),
            format!(
                "is their size with the profile's, and a namespace has room for {} KiB",
                MAX_ANNOTATION_BYTES >> 10
            ),
            "shorten them",
        );
    }
}
