//! The two variables of a profile. They are replaced inside strings, and nothing is evaluated.

use std::collections::BTreeMap;

use serde_json::Value;

pub const SLUG: &str = "$(tenure.slug)";
pub const NAMESPACE: &str = "$(tenure.namespace)";

/// Both are DNS labels, so a replacement can bring no syntax and no further variable.
#[derive(Clone, Copy, Debug)]
pub struct Variables<'a> {
    pub slug: &'a str,
    pub namespace: &'a str,
}

impl Variables<'_> {
    /// For judging a profile apart from any tenant.
    pub const EXAMPLE: Variables<'static> = Variables { slug: "slug", namespace: "namespace" };

    pub fn text(self, text: &str) -> String {
        text.replace(SLUG, self.slug).replace(NAMESPACE, self.namespace)
    }

    pub fn map(self, map: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        map.iter().map(|(key, value)| (self.text(key), self.text(value))).collect()
    }

    pub fn value(self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| (self.text(key), self.value(value))).collect()
            }
            other => other.clone(),
        }
    }
}
