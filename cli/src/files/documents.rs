//! From a file's text to its objects. JSON is YAML, so one parser reads both.

use serde_json::Value;
use serde_saphyr::Spanned;

use super::{Source, aliases::MAX_REPEATED};

/// A document or an item of a List with its place, or why it cannot be read.
pub type Document = (Source, Result<Value, String>);

/// This expands aliases, so `text` must have been charged to an `AliasBudget`.
pub fn parse(file: &str, text: &str) -> Vec<Document> {
    let options = serde_saphyr::options! {
        // A snippet could show a Secret that shares the file.
        with_snippet: false,
        // kubectl reads YAML 1.1, in which 010 is 8.
        legacy_octal_numbers: true,
        // One document may be a List of a whole fleet.
        budget: serde_saphyr::budget! {
            max_documents: usize::MAX,
            max_events: 20_000_000,
            max_nodes: 10_000_000,
            max_aliases: MAX_REPEATED,
            max_merge_keys: MAX_REPEATED,
            enforce_alias_anchor_ratio: false,
        },
        // A map or a list is one value and two events.
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 2 * MAX_REPEATED },
    };
    let (mut objects, mut bytes) = (Vec::new(), text.as_bytes());
    let documents = serde_saphyr::read_with_options::<_, Spanned<Value>>(&mut bytes, options);
    for (i, document) in documents.enumerate() {
        let at = |line| Source { file: file.into(), line, document: i + 1, item: None };
        match document {
            Ok(Spanned { value, referenced, .. }) => {
                unpack(at(referenced.line()), value, &mut objects);
            }
            Err(error) => {
                let line = error.location().map_or(1, |location| location.line());
                let why = format!(
                    "is not valid YAML or JSON: {}",
                    error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
                );
                objects.push((at(line), Err(why)));
            }
        }
    }
    objects
}

fn unpack(source: Source, mut value: Value, objects: &mut Vec<Document>) {
    let is_list = value["kind"].as_str().is_some_and(|kind| kind.to_lowercase().ends_with("list"));
    let items = value.get_mut("items").filter(|_| is_list).map(Value::take);
    match items {
        Some(Value::Array(items)) => {
            for (i, item) in items.into_iter().enumerate() {
                unpack(Source { item: Some(i + 1), ..source.clone() }, item, objects);
            }
        }
        Some(Value::Null) => {}
        _ => objects.push((source, Ok(value))),
    }
}

/// The value, or why it has not the shape of an object.
pub fn as_object(value: Value) -> Result<Value, String> {
    let why = match &value {
        _ if value["kind"] == "List" => "is a List with no list of items; put them under items",
        Value::Object(_) => return Ok(value),
        _ => {
            "is not a map of fields; write apiVersion, kind and metadata, each with a colon and a space"
        }
    };
    Err(why.into())
}
