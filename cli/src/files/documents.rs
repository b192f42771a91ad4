//! From a file's bytes to its objects. JSON is YAML, so one parser reads both.

use serde_json::Value;
use serde_saphyr::Spanned;

use super::Source;

/// Each object with its place, or why a document is not one.
pub fn parse(file: &str, mut bytes: &[u8]) -> Vec<(Source, Result<Value, String>)> {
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
            enforce_alias_anchor_ratio: false,
        },
    };
    let mut objects = Vec::new();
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

fn unpack(source: Source, mut value: Value, objects: &mut Vec<(Source, Result<Value, String>)>) {
    let is_list = value["kind"].as_str().is_some_and(|kind| kind.to_lowercase().ends_with("list"));
    let items = value.get_mut("items").filter(|_| is_list).map(Value::take);
    let why = match items {
        Some(Value::Array(items)) => {
            for (i, item) in items.into_iter().enumerate() {
                unpack(Source { item: Some(i + 1), ..source.clone() }, item, objects);
            }
            return;
        }
        Some(Value::Null) => return,
        _ if value["kind"] == "List" => "is a List with no list of items; put them under items",
        _ if value.is_object() => return objects.push((source, Ok(value))),
        _ => {
            "is not a map of fields; write apiVersion, kind and metadata, each with a colon and a space"
        }
    };
    objects.push((source, Err(why.into())));
}
