//! `validate` and the API server give the same verdict, for the same reason.

use serde_json::json;
use tenure_tests::{items, shared, text};

use super::*;

/// A kind, its spec, and what both must say; nothing if it is good.
const CORPUS: &[(&str, &str, &str)] = &[
    ("PlatformTenant", "", ""),
    ("PlatformTenant", "{owners: null, quota: {hard: {pods: 40, cpu: 0.5, memory: 1e9}}}", ""),
    ("PlatformTenant", "{database: {enabled: yes, connectionLimit: 50.0}}", ""),
    ("PlatformTenant", "{storage: {buckets: [{name: models, versioning: true}]}}", ""),
    ("PlatformTenant", "{namespace: legacy-corpus, adopt: [Namespace]}", ""),
    (
        "PlatformTenant",
        "{namespaceMetadata: {labels: {cost: '4711'}}, displayName: 2024-01-01}",
        "",
    ),
    (
        "PlatformTenant",
        "{namespaceMetadata: {labels: {cost: 4711}}}",
        "spec.namespaceMetadata.labels",
    ),
    ("PlatformTenant", "{namespaceMetadata: {labels: {tenure.dev/x: a}}}", "InvalidMetadata"),
    ("PlatformTenant", "{displayName: no}", "spec.displayName"),
    ("PlatformTenant", "{displayname: Acme}", "spec.displayname"),
    ("PlatformTenant", "{qouta: null}", "spec.qouta"),
    (
        "PlatformTenant",
        "{storage: {buckets: [{name: a, versoning: true}]}}",
        "buckets[0].versoning",
    ),
    ("PlatformTenant", "{storage: {buckets: [{name: a}, {name: a}]}}", "InvalidBucket"),
    ("PlatformTenant", "{storage: {buckets: [models]}}", "spec.storage.buckets"),
    ("PlatformTenant", "{slug: a--b}", "InvalidSlug"),
    ("PlatformTenant", "{namespace: kube-system, adopt: [Namespace]}", "ProtectedNamespace"),
    ("PlatformTenant", "{namespace: elsewhere}", "NamespaceNotDerived"),
    ("PlatformTenant", "{podSecurity: baseline}", "PodSecurityTooLoose"),
    ("PlatformTenant", "{podSecurity: Restricted}", "spec.podSecurity"),
    ("PlatformTenant", "{owners: [{kind: Group}]}", "spec.owners[0]"),
    ("PlatformTenant", "{quota: {hard: {memory: 8GB}}}", "InvalidQuantity"),
    ("PlatformTenant", "{quota: {hard: {nvidia.com/gpu: 1}}}", "InvalidQuota"),
    (
        "PlatformTenant",
        "{limitRange: {limits: [{type: Pod, min: {cpu: 2}, max: {cpu: 1}}]}}",
        "InvalidLimits",
    ),
    ("PlatformTenant", "{database: {connectionLimit: -2}}", "spec.database.connectionLimit"),
    ("PlatformTenant", "{database: {connectionLimit: '50'}}", "spec.database.connectionLimit"),
    ("PlatformTenant", "{identity: {domains: [Acme.example]}}", "InvalidDomain"),
    ("PlatformTenant", "{profile: ''}", "spec.profile"),
    ("PlatformTenant", "{additionalNamespaces: [{name: dev, credentials: [Storage]}]}", ""),
    ("PlatformTenant", "{additionalNamespaces: [{name: home}]}", "InvalidNamespace"),
    ("PlatformTenant", "{additionalNamespaces: [{name: a, quotaPercent: 101}]}", "quotaPercent"),
    (
        "PlatformTenant",
        "{quota: {hard: {pods: 1}}, additionalNamespaces: [{name: a, quota: {hard: {pods: 2}}}]}",
        "OverBudget",
    ),
    (
        "PlatformTenant",
        "{access: [{subject: {kind: User, name: a}, role: cluster-admin, namespaces: [home]}]}",
        "InvalidAccess",
    ),
    ("NamespaceRequest", "{credentials: [Identity]}", "spec.credentials"),
    ("NamespaceRequest", "{quota: {hard: {memory: 8GB}}}", "InvalidQuantity"),
    ("NamespaceTenant", "{}", ""),
    ("NamespaceTenant", "{targetNamespace: other}", "ForeignTarget"),
    ("NamespaceTenant", "{quota: {hard: {pods: 1}}}", "SelfServiceValues"),
    ("NamespaceTenant", "{owners: []}", "spec.owners"),
    ("TenantProfile", "", ""),
    ("TenantProfile", "{quota: {hard: {pods: 010, cpu: '0.5'}}, quotaCeiling: {pods: 8}}", ""),
    (
        "TenantProfile",
        "{limitRange: {limits: [{type: Container, default: {cpu: 1}, max: {cpu: 1000m}}]}}",
        "",
    ),
    (
        "TenantProfile",
        "{selfService: {namespaceSelector: {matchExpressions: [{key: a, operator: Exists}]}}}",
        "",
    ),
    (
        "TenantProfile",
        "{selfService: {namespaceSelector: {matchExpressions: [{key: a, operator: In}]}}}",
        "need values",
    ),
    ("TenantProfile", "{quota: {hard: {cpu: 0.5}}}", "spec.quota.hard"),
    ("TenantProfile", "{quota: {hard: {memory: 8GB}}}", "spec.quota.hard"),
    (
        "TenantProfile",
        "{quota: {hard: {memory: 2Gi}}, quotaCeiling: {memory: 2047Mi}}",
        "above its quotaCeiling",
    ),
    ("TenantProfile", "{quotaCeiling: {nvidia.com/gpu: 1}}", "would enforce nothing"),
    (
        "TenantProfile",
        "{limitRange: {limits: [{type: Container, min: {cpu: 2}, max: {cpu: 1}}]}}",
        "is above max 1",
    ),
    (
        "TenantProfile",
        "{limitRange: {limits: [{type: Container, max: {nvidia.com/gpu: 1}}]}}",
        "no default",
    ),
    (
        "TenantProfile",
        "{limitRange: {limits: [{type: Pod, default: {cpu: 1}}]}}",
        "takes no defaults",
    ),
    ("TenantProfile", "{limitRange: {limits: [{type: Pod}, {type: Pod}]}}", "listed twice"),
    ("TenantProfile", "{deletionGracePeriod: 3d}", "spec.deletionGracePeriod"),
];

/// Whole `metadata`s of a PlatformTenant.
const METADATA: &[(&str, &str)] = &[
    ("{name: corpus, labels: {example.com/team: a}, annotations: {note: any text}}", ""),
    ("{name: corpus, lables: {}}", "metadata.lables"),
    ("{name: corpus, labels: {team: a b}}", "metadata.labels"),
    ("{name: Corpus}", "Corpus"),
];

#[test]
fn validate_and_the_api_server_agree() {
    let (admin, home) = (&shared().kubectl, tenure_tests::unique("corpus"));
    admin.run(format!("create namespace {home}"));
    let config = tempfile::NamedTempFile::new().unwrap();
    let installed = admin.get("-n tenure-system configmap tenure-config");
    std::fs::write(&config, text(&installed["data"]["config.json"])).unwrap();
    let validate = format!("validate -n {home} -o json --config {}", config.path().display());

    let by_spec =
        CORPUS.iter().map(|(kind, spec, reason)| (*kind, "{name: corpus}", *spec, *reason));
    let by_metadata = METADATA.iter().map(|(meta, reason)| ("PlatformTenant", *meta, "", *reason));
    for (kind, metadata, spec, reason) in by_spec.chain(by_metadata) {
        let manifest = format!(
            "apiVersion: tenure.dev/v1alpha1\nkind: {kind}\nmetadata: {metadata}\nspec: {spec}\n"
        );
        eprintln!("{kind} {metadata} {spec}");
        let server = admin.feed(format!("create --dry-run=server -n {home}"), &manifest);
        let ours = Plugin::offline().feed(&validate, &manifest);
        if reason.is_empty() {
            server.allowed();
            ours.exits(0);
        } else {
            server.denied(reason);
            let report = ours.exits(1).json();
            let mut messages = items(&report["problems"]).iter().map(|it| text(&it["message"]));
            assert!(messages.any(|message| message.contains(reason)), "{report:#}");
        }
    }
}

#[test]
fn what_depends_on_the_install_is_refused_only_with_its_config() {
    let wants = crate::objects::tenant("acme", json!({"database": {"enabled": true}}));
    Plugin::offline().feed("validate", &wants).exits(0).says("the install's providers");
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "{}").unwrap();
    let validate = format!("validate --config {}", config.path().display());
    Plugin::offline().feed(validate, &wants).exits(1).says("ProviderNotConfigured");
}
