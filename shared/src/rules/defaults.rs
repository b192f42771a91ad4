//! The policy defaults that the mutating webhook writes.

use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use serde_json::{Map, Value, json};

use super::{Facts, pod_security};
use crate::{
    api::{DeletionPolicy, Part, PlatformTenantSpec},
    config::Config,
    names,
    plan::Boundary,
    record,
    tenant::{Tenant, TenantKind},
};

const POD_SECURITY: &str = "podSecurity";

/// The additions to `object`. No value that the user gave is edited.
///
/// On update, what is omitted keeps its old value: `kubectl replace` sends neither the defaults,
/// nor the finalizer, nor the records. `tenant` is `object` as read.
pub fn defaults(
    config: &Config,
    tenant: &Tenant,
    object: &Value,
    old: Option<&Value>,
    facts: Facts,
) -> Patch {
    let mut patch = Vec::new();
    let mut add = |path: &[&str], value: Value| {
        let path = PointerBuf::from_tokens(path.iter().copied());
        patch.push(PatchOperation::Add(AddOperation { path, value }));
    };
    let old = old.unwrap_or(&Value::Null);

    let mut spec = Map::new();
    for (field, default) in spec_defaults(config, tenant, &old["spec"], facts) {
        if object["spec"][field].is_null() {
            let kept = Some(&old["spec"][field]).filter(|value| !value.is_null());
            spec.extend(kept.cloned().or(default).map(|value| (field.to_owned(), value)));
        }
    }
    let mut annotations = Map::new();
    let noted = &object["metadata"]["annotations"][names::DEFAULT_POD_SECURITY];
    let is_default = is_level_a_default(tenant, object, old, facts);
    if is_default {
        // An edit of the metadata alone leaves the spec, and so the generation, as it is.
        let current = spec_defaults(config, tenant, &old["spec"], facts).into_iter();
        let current =
            current.filter(|(field, _)| *field == POD_SECURITY && object["spec"] != old["spec"]);
        let level = current.filter_map(|(_, level)| level).next();
        spec.extend(
            level
                .filter(|it| *it != object["spec"][POD_SECURITY])
                .map(|it| (POD_SECURITY.into(), it)),
        );
        let level = spec.get(POD_SECURITY).unwrap_or(&object["spec"][POD_SECURITY]);
        if !level.is_null() && level != noted {
            annotations.insert(names::DEFAULT_POD_SECURITY.into(), level.clone());
        }
    }
    // `Retain` that answers a deletion acts at once, unlike one that was there before it.
    let is_deleted = !old["metadata"]["deletionTimestamp"].is_null();
    let retains =
        |object: &Value| object["spec"]["deletionPolicy"] == json!(DeletionPolicy::Retain);
    if is_deleted && retains(object) && !retains(old) {
        annotations.insert(names::RETAIN_NOW.into(), old["metadata"]["uid"].clone());
    }
    for part in Part::PROVIDED.into_iter().filter(|part| !tenant.has_record(*part)) {
        let key = record::annotation(part);
        let Some(kept) = old["metadata"]["annotations"][&key].as_str() else { continue };
        let mut before = tenant.clone();
        before.annotations.insert(key.clone(), kept.into());
        // A record that is of use can be replaced but not dropped, or a loss would go unnoticed.
        if config.provides(part) && record::is_sound(&before, part) {
            annotations.insert(key, kept.into());
        }
    }
    for (parent, present, fields) in [
        (&["spec"][..], &object["spec"], spec),
        (&["metadata", "annotations"], &object["metadata"]["annotations"], annotations),
    ] {
        if present.is_object() {
            fields.into_iter().for_each(|(key, value)| add(&[parent, &[&key]].concat(), value));
        } else if !fields.is_empty() {
            add(parent, fields.into());
        }
    }

    let had_finalizer = old["metadata"]["finalizers"]
        .as_array()
        .is_some_and(|list| list.contains(&json!(names::CLEANUP_FINALIZER)));
    // Forcing the finalizer off a terminating tenant is a patch, which carries the deletion time.
    // A replace by a manifest does not, and must not end the tenant.
    if !tenant.has_finalizer() && (!is_deleted || (had_finalizer && tenant.deleted.is_none())) {
        if tenant.finalizers.is_empty() {
            add(&["metadata", "finalizers"], json!([names::CLEANUP_FINALIZER]));
        } else if had_finalizer {
            add(&["metadata", "finalizers", "-"], json!(names::CLEANUP_FINALIZER));
        }
    }
    if !is_default && !noted.is_null() {
        let path =
            PointerBuf::from_tokens(["metadata", "annotations", names::DEFAULT_POD_SECURITY]);
        patch.push(PatchOperation::Remove(RemoveOperation { path }));
    }
    Patch(patch)
}

/// Warns of each field that an update leaves out, and that keeps a value other than its default.
pub fn kept_values(
    config: &Config,
    tenant: &Tenant,
    object: &Value,
    old: &Value,
    facts: Facts,
) -> Vec<String> {
    let kept = spec_defaults(config, tenant, &old["spec"], facts).into_iter().filter_map(
        |(field, default)| {
            let had = old["spec"][field].as_str().filter(|_| object["spec"][field].is_null())?;
            let remedy = match field {
                "slug" | "namespace" | "targetNamespace" => return None,
                POD_SECURITY if is_level_a_default(tenant, object, old, facts) => return None,
                POD_SECURITY => format!(
                    "to follow the profile, annotate the tenant with {}={had}",
                    names::DEFAULT_POD_SECURITY
                ),
                _ => format!(
                    "to get the default, write {field}: {}",
                    default.filter(|it| it != had)?.as_str()?
                ),
            };
            Some(format!("spec.{field} is left out, and stays {had:?}; {remedy}"))
        },
    );
    kept.collect()
}

fn is_level_a_default(tenant: &Tenant, object: &Value, old: &Value, facts: Facts) -> bool {
    let floor = facts.profile.and_then(|profile| Some(profile.as_ref().ok()?.pod_security));
    tenant.key.kind != TenantKind::OpenBaoTenant && pod_security::is_default(object, old, floor)
}

fn spec_defaults(
    config: &Config,
    tenant: &Tenant,
    old: &Value,
    facts: Facts,
) -> Vec<(&'static str, Option<Value>)> {
    let Ok(spec) = &tenant.spec else { return Vec::new() };
    let pod_security = facts.profile.and_then(|profile| profile.as_ref().ok());
    let pod_security = pod_security.map(|profile| {
        let unstated = PlatformTenantSpec::default();
        json!(Boundary::pod_security(config, tenant, &unstated, profile, facts.namespace))
    });
    let shared = [("profile", Some(json!(tenant.profile_name()))), (POD_SECURITY, pod_security)];
    // With generateName the object has no name yet. Validation then asks for a slug.
    let slug = Some(old["slug"].as_str().unwrap_or(&tenant.slug)).filter(|slug| !slug.is_empty());
    let policy: DeletionPolicy = spec.deletion_policy();
    let own = match tenant.key.kind {
        TenantKind::PlatformTenant => vec![
            ("slug", slug.map(Value::from)),
            ("namespace", slug.map(|slug| config.namespace_for(slug).into())),
            ("displayName", slug.map(Value::from)),
            ("deletionPolicy", Some(json!(policy))),
        ],
        TenantKind::NamespaceTenant => vec![("targetNamespace", Some(json!(tenant.target)))],
        // Its schema is another project's, and has none of these fields.
        TenantKind::OpenBaoTenant => return Vec::new(),
    };
    own.into_iter().chain(shared).collect()
}
