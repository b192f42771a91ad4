//! Telling a `spec.podSecurity` that somebody wrote from one that the webhook did.

use serde_json::Value;

use crate::{api::PodSecurity, names};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Whether the level of `object`, or the one that it would keep from `old`, is only a default.
/// `floor` is the loosest that its profile allows.
pub fn is_default(object: &Value, old: &Value, floor: Option<PodSecurity>) -> bool {
    let level = |it: &Value| it["spec"]["podSecurity"].clone();
    let noted = |it: &Value| it["metadata"]["annotations"][names::DEFAULT_POD_SECURITY].clone();
    let (given, had) = (level(object), level(old));
    if given.is_null() {
        return had.is_null() || [noted(object), noted(old)].contains(&had);
    }
    // Earlier releases noted nothing. Their default is known by having no author, and is only ever tightened.
    let is_outdated = given == had
        && object["metadata"]["managedFields"].is_array()
        && serde_json::from_value(had).is_ok_and(|had: PodSecurity| Some(had) < floor);
    (noted(object) == given || is_outdated) && !has_author(object)
}

/// Whether some manifest states the level. One that has the note too is a copy of a stored tenant.
fn has_author(object: &Value) -> bool {
    let note = names::DEFAULT_POD_SECURITY;
    let applied = object["metadata"]["annotations"][LAST_APPLIED].as_str();
    let applied: Value = applied.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let mut managers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    (!applied["spec"]["podSecurity"].is_null()
        && applied["metadata"]["annotations"][note].is_null())
        || managers.any(|manager| {
            let fields = &manager["fieldsV1"];
            !fields["f:spec"]["f:podSecurity"].is_null()
                && fields["f:metadata"]["f:annotations"][format!("f:{note}")].is_null()
        })
}
