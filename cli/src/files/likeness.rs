//! Whether something is meant as a manifest, though it may have a mistake.

use serde_json::Value;
use tenure_shared::api::GROUP;

use super::documents::Document;
use crate::reference::Kind;

/// Whether a file holds, or tries to hold, a Kubernetes object.
pub fn is_manifest(text: &str, documents: &[Document]) -> bool {
    // Where the structure is lost, only the words can tell.
    let is_shapeless = |(_, it): &Document| !matches!(it, Ok(Value::Array(_) | Value::Object(_)));
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    let is_telling = |word: &str| word == "apiVersion" || is_our_kind(word);
    documents.iter().any(|(_, document)| match document {
        Ok(Value::Array(items)) => items.iter().any(is_object),
        Ok(value @ Value::Object(_)) => is_object(value),
        _ => false,
    }) || (documents.iter().any(is_shapeless) && words.any(is_telling))
        // Such as UTF-16 with no byte order mark. What it holds is unknown.
        || text.contains('\0')
}

/// Two of an object's four keys make one, as Chart.yaml and a kustomization have one each.
fn is_object(value: &Value) -> bool {
    let like = |wanted: &str| {
        let mut fields = value.as_object().into_iter().flatten();
        fields.find(|(key, _)| is_near(key, wanted, 1)).map(|(_, value)| value)
    };
    let [version, kind] = ["apiVersion", "kind"].map(|key| like(key).and_then(Value::as_str));
    let bodies = ["metadata", "spec"].map(|key| like(key).is_some());
    version.is_some_and(is_our_group)
        || kind.is_some_and(|kind| kind == "List" || is_our_kind(kind))
        || [version.is_some(), kind.is_some()].iter().chain(&bodies).filter(|it| **it).count() >= 2
}

pub fn is_our_group(version: &str) -> bool {
    is_near(version.split('/').next().unwrap_or_default(), GROUP, 2)
}

fn is_our_kind(word: &str) -> bool {
    let mut ours = Kind::ALL.into_iter().filter(|kind| *kind != Kind::Namespace);
    ours.any(|kind| is_near(word, &kind.api_resource().kind, 2))
}

fn is_near(word: &str, wanted: &str, typos: usize) -> bool {
    word.len().abs_diff(wanted.len()) <= 4 * typos
        && strsim::osa_distance(&word.to_lowercase(), &wanted.to_lowercase()) <= typos
}
