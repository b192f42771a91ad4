//! A profile's `objects`: what each becomes in a namespace, and whether a stored one still is that.
//!
//! The API server fills in and respells fields of kinds that Tenure knows nothing of. So an object
//! carries two digests: of what was asked, and of what was stored. It is as it should be while the
//! first is the profile's, and the second is still its own.

use std::collections::{BTreeMap, BTreeSet};

use kube::{ResourceExt, core::DynamicObject};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{NAMESPACE, Variables};
use crate::{
    api::TenantProfileSpec,
    config::{Config, ObjectKind},
    digest::digest,
    mark::Mark,
    names,
    violation::{self, Reason, Violation, some_of},
};

/// Kubernetes or Tenure makes each of these in every namespace.
const RESERVED: [(&str, &str); 3] = [
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("NetworkPolicy", names::ISOLATION),
];
/// These take nothing away from a namespace, so self-service may leave them behind.
const HARMLESS: [&str; 2] = ["ConfigMap", "ServiceAccount"];
const DIGEST_LENGTH: usize = 16;

/// One of a profile's objects, with its variables replaced.
#[derive(Clone, Debug, PartialEq)]
pub struct ProfileObject {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// Its other top-level fields.
    pub content: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
}

/// Each of the profile's objects, or what is wrong with it. With a `config`, its kind must be listed there.
pub fn resolve(
    config: Option<&Config>,
    profile: &TenantProfileSpec,
    variables: Variables,
) -> Vec<Result<ProfileObject, Violation>> {
    let mut seen = BTreeSet::new();
    let resolve = |(i, template): (usize, &Value)| {
        let at = format!("spec.objects[{i}]");
        let object = ProfileObject::read(&at, template, variables)?;
        if !seen.insert((object.group().to_owned(), object.kind.clone(), object.name.clone())) {
            return Err(Violation::new(
                Reason::InvalidObject,
                at,
                object,
                "is listed twice",
                "keep one",
            ));
        }
        match config.filter(|config| object.kind_in(config).is_none()) {
            Some(config) => Err(not_in_chart(config, at, &object)),
            None => Ok(object),
        }
    };
    profile.objects.iter().enumerate().map(resolve).collect()
}

fn not_in_chart(config: &Config, at: String, object: &ProfileObject) -> Violation {
    let listed = config.object_kinds.iter().map(|it| format!("{} {}", it.api_version, it.kind));
    let listed = if config.object_kinds.is_empty() { "none".into() } else { some_of(listed, ", ") };
    let meant = config.object_kinds.iter().find(|it| it.kind.eq_ignore_ascii_case(&object.kind));
    let remedy = match (meant, &*object.kind) {
        (Some(it), _) => format!("write apiVersion: {} and kind: {}", it.api_version, it.kind),
        (_, "Secret") => "use spec.sharedSecrets".into(),
        (_, "Role" | "RoleBinding") => "use the tenant's spec.access".into(),
        (_, "ResourceQuota" | "LimitRange") => "use spec.quota and spec.limitRange".into(),
        (_, kind) => format!(
            "add {{apiVersion: {}, kind: {kind}}} there, unless it is cluster-scoped, runs pods or holds data",
            object.api_version
        ),
    };
    Violation::new(
        Reason::NotInChart,
        at,
        object,
        format!("is of a kind that the chart value objectKinds lacks (it has {listed})"),
        remedy,
    )
}

/// The value of [`names::RESTRICTING_OBJECTS`].
pub(super) fn restricting(profile: &TenantProfileSpec, variables: Variables) -> Option<String> {
    let objects = resolve(None, profile, variables).into_iter().flatten();
    let objects = objects.filter(|it| !it.group().is_empty() || !HARMLESS.contains(&&*it.kind));
    let listed: Vec<_> =
        objects.map(|it| format!("{}/{}={}", it.kind, it.name, digest_of(&it.content))).collect();
    (!listed.is_empty()).then(|| listed.join(","))
}

impl ProfileObject {
    fn read(at: &str, template: &Value, variables: Variables) -> Result<Self, Violation> {
        let mut content = variables.value(template);
        let Head { api_version, kind, metadata } =
            violation::decode(at, &content).map_err(|it| {
                let remedy =
                    "write a whole manifest, with apiVersion, kind and metadata.name".into();
                Violation { reason: Reason::InvalidObject, remedy, ..it }
            })?;
        if let Value::Object(fields) = &mut content {
            let is_content =
                |key: &str| !["apiVersion", "kind", "metadata", "status"].contains(&key);
            fields.retain(|key, value| is_content(key) && !value.is_null());
        }
        let (labels, annotations) =
            (metadata.labels.unwrap_or_default(), metadata.annotations.unwrap_or_default());
        let object = Self { api_version, kind, name: metadata.name, labels, annotations, content };

        if object.kind == "ConfigMap" && object.content["immutable"] == true {
            let (field, rule) =
                (format!("{at}.immutable"), "would keep it from following the profile");
            let remedy = "remove it: owners cannot change the object anyway";
            return Err(Violation::new(Reason::InvalidObject, field, true, rule, remedy));
        }
        let written = &template["metadata"];
        let refuse = |field: &str, value: &Value, rule: &str, remedy: &str| {
            let value = value.as_str().map_or_else(|| value.to_string(), String::from);
            Err(Violation::new(
                Reason::InvalidObject,
                format!("{at}.metadata.{field}"),
                value,
                rule,
                remedy,
            ))
        };
        if !names::is_dns_subdomain(&object.name) {
            return refuse(
                "name",
                &written["name"],
                "is not an object's name",
                "use a-z, 0-9, hyphens and dots",
            );
        }
        if RESERVED.contains(&(&object.kind, &object.name)) {
            let rule = format!("is a {} that Kubernetes or Tenure makes", object.kind);
            return refuse("name", &written["name"], &rule, "choose another name");
        }
        if !written["namespace"].is_null() && written["namespace"] != NAMESPACE {
            let remedy = "remove it: the object goes into each of the tenant's namespaces";
            return refuse("namespace", &written["namespace"], "names one namespace", remedy);
        }
        for field in ["ownerReferences", "finalizers"] {
            if written[field].as_array().is_some_and(|list| !list.is_empty()) {
                return refuse(
                    field,
                    &written[field],
                    "would take the object's deletion from Tenure",
                    "remove it",
                );
            }
        }
        for (map, entries) in [("labels", &object.labels), ("annotations", &object.annotations)] {
            for (key, value) in entries {
                if key.starts_with("tenure.dev/") || !names::is_qualified_name(key) {
                    let remedy = "write it like example.com/team, and not under tenure.dev";
                    return refuse(map, &json!(key), "is not a key that can be set", remedy);
                }
                if map == "labels" && !names::is_label_value(value) {
                    let remedy = "use up to 63 letters, digits, '-', '_' or '.'";
                    return refuse(
                        &format!("labels[{key}]"),
                        &json!(value),
                        "is not a label value",
                        remedy,
                    );
                }
            }
        }
        Ok(object)
    }

    fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Its place in the chart's `objectKinds`.
    pub fn kind_in(&self, config: &Config) -> Option<usize> {
        let is_it =
            |it: &ObjectKind| (&it.api_version, &it.kind) == (&self.api_version, &self.kind);
        config.object_kinds.iter().position(is_it)
    }

    /// The object to write, on the assumption that it is stored as it is sent.
    pub fn manifest(&self, mark: &Mark, namespace: &str) -> Value {
        let mut object = self.content.clone();
        object["apiVersion"] = json!(self.api_version);
        object["kind"] = json!(self.kind);
        object["metadata"] = json!({
            "name": self.name, "namespace": namespace, "labels": self.labels, "annotations": self.annotations,
        });
        let metadata = &mut object["metadata"];
        metadata["labels"][names::INSTALLATION_LABEL] = json!(mark.installation);
        metadata["labels"][names::PROFILE_OBJECT_LABEL] = "true".into();
        metadata["annotations"][names::OWNER] = mark.to_string().into();
        let asked = digest_of(&essence(&object));
        object["metadata"]["annotations"][names::APPLIED] = format!("{asked}.{asked}").into();
        object
    }
}

impl std::fmt::Display for ProfileObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// All of an object that is Tenure's to keep.
fn essence(object: &Value) -> Value {
    let mut kept = object.clone();
    let metadata = json!({"labels": object["metadata"]["labels"], "annotations": object["metadata"]["annotations"]});
    json_patch::merge(
        &mut kept,
        &json!({"apiVersion": null, "kind": null, "metadata": null, "status": null}),
    );
    kept["metadata"] = metadata;
    json_patch::merge(&mut kept, &json!({"metadata": {"annotations": {names::APPLIED: null}}}));
    kept
}

fn digest_of(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    digest(&sorted.to_string(), DIGEST_LENGTH)
}

fn applied(object: &Value) -> Option<(&str, &str)> {
    object["metadata"]["annotations"][names::APPLIED].as_str()?.split_once('.')
}

/// The value of [`names::APPLIED`] for an object as a write returned it. `None` if it has that.
pub fn reseal(stored: &DynamicObject) -> Option<String> {
    let stored = json!(stored);
    let ((asked, assumed), actual) = (applied(&stored)?, digest_of(&essence(&stored)));
    (assumed != actual).then(|| format!("{asked}.{actual}"))
}

/// An object of one of the chart's `objectKinds`, as it is.
#[derive(Clone, Debug, PartialEq)]
pub struct ObservedObject {
    /// Its place in the chart's `objectKinds`.
    pub kind: usize,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// If not, it is somebody else's object.
    pub is_from_profile: bool,
    pub terminating: bool,
    /// The digest of what was asked, unless the object has changed since.
    asked: Option<Box<str>>,
}

impl ObservedObject {
    pub fn read(kind: usize, object: &DynamicObject) -> Self {
        let json = json!(object);
        let intact = applied(&json).filter(|(_, stored)| *stored == digest_of(&essence(&json)));
        let labels = [names::INSTALLATION_LABEL, names::PROFILE_OBJECT_LABEL];
        Self {
            kind,
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
            uid: object.uid().unwrap_or_default(),
            is_from_profile: labels.iter().all(|it| object.labels().contains_key(*it)),
            terminating: object.metadata.deletion_timestamp.is_some(),
            asked: intact.map(|(asked, _)| asked.into()),
        }
    }

    pub fn matches(&self, manifest: &Value) -> bool {
        self.asked.is_some() && self.asked.as_deref() == applied(manifest).map(|(asked, _)| asked)
    }
}
