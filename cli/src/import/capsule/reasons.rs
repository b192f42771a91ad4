//! What to say of the settings that Tenure has no counterpart for.

use serde_json::json;

use crate::import::fields::{Fields, Reasons, is_blank};

const NO_RULE: &str = "Tenure has no such rule";
const NO_MUTATION: &str = "Tenure adds no metadata to pods or Services";
const NOT_ON_BINDINGS: &str = "Tenure's RoleBindings have only its own metadata";
const NOT_EDITABLE: &str = "owners cannot edit a Namespace under Tenure";
const NO_PROMOTION: &str =
    "Tenure promotes no ServiceAccount; those in the Tenant's status are carried over by name";

pub const REASONS: &Reasons = &[
    (
        "/spec/cordoned",
        "its owners can make changes again; spec.suspended would keep them out, and also stop its pods",
    ),
    ("/spec/data", "Tenure's profiles have no templates that could read it"),
    ("/spec/deviceClasses", NO_RULE),
    ("/spec/gatewayOptions", NO_RULE),
    ("/spec/imagePullPolicies", NO_RULE),
    ("/spec/forceTenantPrefix", "Tenure names each new namespace itself, as PREFIX + SLUG--NAME"),
    ("/spec/ingressOptions/allowWildcardHostnames", NO_RULE),
    (
        "/spec/ingressOptions/hostnameCollisionScope",
        "Tenure does not compare hosts; give each tenant a domain of its own in rules.hostnames",
    ),
    ("/spec/namespaceOptions/forbiddenAnnotations", NOT_EDITABLE),
    ("/spec/namespaceOptions/forbiddenLabels", NOT_EDITABLE),
    ("/spec/namespaceOptions/requiredMetadata", NOT_EDITABLE),
    (
        "/spec/namespaceOptions/managedMetadataOnly",
        "Tenure leaves other labels and annotations alone",
    ),
    ("/spec/owners/*/proxySettings", "Tenure has no proxy for cluster-scoped resources"),
    ("/spec/owners/*/labels", NOT_ON_BINDINGS),
    ("/spec/owners/*/annotations", NOT_ON_BINDINGS),
    ("/spec/additionalRoleBindings/*/labels", NOT_ON_BINDINGS),
    ("/spec/additionalRoleBindings/*/annotations", NOT_ON_BINDINGS),
    ("/spec/permissions/allowOwnerPromotion", NO_PROMOTION),
    ("/spec/podOptions", NO_MUTATION),
    ("/spec/serviceOptions/additionalMetadata", NO_MUTATION),
    ("/spec/serviceOptions/externalIPs", NO_RULE),
    ("/spec/serviceOptions/forbiddenAnnotations", NO_RULE),
    ("/spec/serviceOptions/forbiddenLabels", NO_RULE),
    ("/spec/rules/*/audience", "Tenure's rules apply to everybody"),
    ("/spec/rules/*/namespaceSelector", "Tenure's rules apply to all of a tenant's namespaces"),
    ("/spec/rules/*/permissions/bindings/*/labels", NOT_ON_BINDINGS),
    ("/spec/rules/*/permissions/bindings/*/annotations", NOT_ON_BINDINGS),
    ("/spec/rules/*/permissions/promotions", NO_PROMOTION),
    ("/spec/rules/*/enforce/action", "nothing that it acts on is carried over"),
    (
        "/spec/rules/*/enforce/ingress",
        "Tenure has one list of hosts for all kinds, with no regular expressions; write rules.hostnames in the profile",
    ),
    (
        "/spec/rules/*/enforce/metadata",
        "Tenure has no rules for metadata; a profile's namespaceMetadata sets that of namespaces",
    ),
    ("/spec/rules/*/enforce/services/externalNames", NO_RULE),
    ("/spec/rules/*/enforce/services/loadBalancers", NO_RULE),
    ("/spec/rules/*/enforce/services/nodePorts", NO_RULE),
    ("/spec/rules/*/enforce/workloads/qosClasses", NO_RULE),
    ("/spec/rules/*/enforce/workloads/schedulers", NO_RULE),
    (
        "/spec/rules/*/enforce/workloads/targets",
        "Tenure's rules apply to every container and image volume",
    ),
    (
        "/spec/rules/*/enforce/workloads/resources",
        "Tenure has no such rule; a profile's limitRange gives defaults and bounds",
    ),
    (
        "/spec/rules/*/enforce/workloads/registries",
        "it matches whole image names, and Tenure only prefixes; write rules.registries in the profile",
    ),
];

/// Passes over the values that ask for nothing, and reports the settings that live in annotations.
pub fn settle_the_rest(fields: &mut Fields) {
    for (at, idle) in [
        ("/spec/cordoned", json!(false)),
        ("/spec/ingressOptions/allowWildcardHostnames", json!(true)),
        ("/spec/ingressOptions/hostnameCollisionScope", json!("Disabled")),
        ("/spec/namespaceOptions/managedMetadataOnly", json!(false)),
        ("/spec/permissions/allowOwnerPromotion", json!(false)),
    ] {
        if *fields.get(at) == idle {
            fields.carry(at);
        }
    }
    // Capsule stores these empty. Elsewhere an empty value can mean that nothing is allowed.
    for at in [
        "/spec/data",
        "/spec/gatewayOptions",
        "/spec/imagePullPolicies",
        "/spec/podOptions",
        "/spec/namespaceOptions/forbiddenAnnotations",
        "/spec/namespaceOptions/forbiddenLabels",
        "/spec/serviceOptions/forbiddenAnnotations",
        "/spec/serviceOptions/forbiddenLabels",
    ] {
        if is_blank(fields.get(at)) {
            fields.carry(at);
        }
    }
    const COPY_IT: &str = "if you need it, put it on the PlatformTenant";
    for (key, at) in fields.entries("/metadata/labels") {
        if key != "kubernetes.io/metadata.name" && !is_capsules(key) {
            fields.omit(&at, COPY_IT);
        }
    }
    for (key, at) in fields.entries("/metadata/annotations") {
        let domain = key.split('/').next().unwrap_or_default();
        let reason = match domain {
            "used.resources.capsule.clastix.io" | "reconcile.projectcapsule.dev" => continue,
            "quota.resources.capsule.clastix.io" => "add count/PLURAL.GROUP to the tenant's quota",
            "kubectl.kubernetes.io" => continue,
            _ if is_capsules(key) => "Tenure has no such setting",
            _ => COPY_IT,
        };
        if !fields.is_claimed(&at) {
            fields.omit(&at, reason);
        }
    }
}

fn is_capsules(key: &str) -> bool {
    let domain = key.split('/').next().unwrap_or_default();
    domain.ends_with("capsule.clastix.io") || domain.ends_with("projectcapsule.dev")
}
