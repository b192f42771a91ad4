//! The fields in which two objects differ.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenure_shared::{amount::Amount, violation::shorten};

use crate::contents::{items, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FieldChange {
    pub field: String,
    pub from: Value,
    pub to: Value,
}

impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value| shorten(&text(value), 200);
        match (&self.from, &self.to) {
            (Value::Null, to) => write!(f, "{}: + {}", self.field, show(to)),
            (from, Value::Null) => write!(f, "{}: - {}", self.field, show(from)),
            (from, to) => write!(f, "{}: {} -> {}", self.field, show(from), show(to)),
        }
    }
}

/// Maps are compared key by key. Of a list, what left and what came is told.
pub fn between(field: &str, from: &Value, to: &Value) -> Vec<FieldChange> {
    let change = |from: &Value, to: &Value| FieldChange {
        field: field.into(),
        from: from.clone(),
        to: to.clone(),
    };
    match (from, to) {
        _ if from == to => Vec::new(),
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let maps = [from, to].into_iter().filter_map(Value::as_object);
            let keys: BTreeSet<_> = maps.flat_map(|map| map.keys()).collect();
            let inner = |key: &String| {
                let path = match key {
                    _ if key.contains(['.', '/']) => format!("{field}[{key}]"),
                    _ if field.is_empty() => key.clone(),
                    _ => format!("{field}.{key}"),
                };
                between(&path, &from[key], &to[key])
            };
            let changes: Vec<_> = keys.into_iter().flat_map(inner).collect();
            // An empty map means something: `selfService: {}` opens a profile to all, and an empty rule allows nothing.
            let appears = changes.is_empty() && (from.is_null() || to.is_null());
            let has_meaning = field.ends_with("selfService") || field.starts_with("spec.rules.");
            if appears && has_meaning { vec![change(from, to)] } else { changes }
        }
        (Value::Array(_) | Value::Null, Value::Array(_) | Value::Null) => {
            let (from, to) = (items(from), items(to));
            let left = from.iter().filter(|item| !to.contains(item));
            let came = to.iter().filter(|item| !from.contains(item));
            (left.map(|item| change(item, &Value::Null)))
                .chain(came.map(|item| change(&Value::Null, item)))
                .collect()
        }
        _ => vec![change(from, to)],
    }
}

/// The merge patch from one set of labels or annotations to another.
pub fn edits(
    from: &BTreeMap<String, String>,
    to: &BTreeMap<String, String>,
) -> BTreeMap<String, Option<String>> {
    let changed = from.keys().chain(to.keys()).filter(|key| from.get(*key) != to.get(*key));
    changed.map(|key| (key.clone(), to.get(key).cloned())).collect()
}

/// Whether it is only another spelling of one quantity.
pub fn respells(change: &FieldChange) -> bool {
    let [from, to] = [&change.from, &change.to].map(|value| Amount::from(value).millis());
    from.is_ok() && from == to
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_changed_field_is_told_once() {
        let from = json!({"hard": {"pods": 1, "limits.cpu": "1"}, "owners": ["a", "b"], "same": 1});
        let to = json!({"hard": {"pods": 2}, "owners": ["b", "c"], "same": 1, "selfService": {}});
        let told: Vec<_> = between("spec", &from, &to).iter().map(ToString::to_string).collect();
        let expected = [
            "spec.hard[limits.cpu]: - 1",
            "spec.hard.pods: 1 -> 2",
            "spec.owners: - a",
            "spec.owners: + c",
            "spec.selfService: + {}",
        ];
        assert_eq!(told, expected);
    }
}
