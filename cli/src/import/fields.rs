//! Which fields of a foreign object were carried over. Whatever nobody claimed is reported, so a
//! field that this code has never heard of cannot be lost in silence.

use std::collections::BTreeSet;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A setting that is not carried over.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Omission {
    pub field: String,
    pub value: Value,
    pub reason: String,
}

/// Why a field and all below it are not carried over. Its pointer has `*` for an index.
pub type Reasons = [(&'static str, &'static str)];

/// Fields are named by JSON pointers.
pub struct Fields<'a> {
    object: &'a Value,
    /// A pointer that ends in `/` claims nothing, and has its fields judged one by one.
    claimed: BTreeSet<String>,
    omissions: Vec<Omission>,
}

pub fn child(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Absent, `{}`, `[]` or `""`.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty(),
        Value::Array(items) => items.is_empty(),
        other => other.is_null() || other == "",
    }
}

impl<'a> Fields<'a> {
    pub fn of(object: &'a Value) -> Self {
        Self { object, claimed: BTreeSet::new(), omissions: Vec::new() }
    }

    pub fn get(&self, at: &str) -> &'a Value {
        self.object.pointer(at).unwrap_or(&Value::Null)
    }

    /// `None` if it is absent or of another shape.
    pub fn peek<T: DeserializeOwned>(&self, at: &str) -> Option<T> {
        Some(self.get(at)).filter(|it| !it.is_null()).and_then(|it| T::deserialize(it).ok())
    }

    pub fn carry(&mut self, at: &str) {
        self.claimed.insert(at.into());
    }

    /// Reads and carries it. A value of another shape is reported.
    pub fn take<T: DeserializeOwned>(&mut self, at: &str) -> Option<T> {
        let value = self.peek(at);
        match value {
            Some(_) => self.carry(at),
            None => self.omit(at, "it cannot be read"),
        }
        value
    }

    /// The pointers to a list's items. Each still has to be carried.
    pub fn items(&mut self, at: &str) -> Vec<String> {
        self.claimed.insert(format!("{at}/"));
        (0..self.get(at).as_array().map_or(0, Vec::len)).map(|i| format!("{at}/{i}")).collect()
    }

    /// A map's keys, each with its pointer. Each still has to be carried.
    pub fn entries(&mut self, at: &str) -> Vec<(&'a str, String)> {
        self.claimed.insert(format!("{at}/"));
        let keys = self.get(at).as_object().into_iter().flat_map(|map| map.keys());
        keys.map(|key| (key.as_str(), child(at, key))).collect()
    }

    pub fn is_claimed(&self, at: &str) -> bool {
        self.claimed.contains(at)
    }

    /// Reports it, unless it is absent.
    pub fn omit(&mut self, at: &str, reason: impl Into<String>) {
        self.omit_value(at, self.get(at).clone(), reason);
    }

    /// For a value that is a default, or is only a part of the field.
    pub fn omit_value(&mut self, at: &str, value: Value, reason: impl Into<String>) {
        self.carry(at);
        if !value.is_null() {
            self.omissions.push(Omission { field: dotted(at), value, reason: reason.into() });
        }
    }

    /// All that was omitted, and all of the spec that nobody claimed.
    pub fn finish(mut self, reasons: &Reasons) -> Vec<Omission> {
        self.claimed.insert("/spec/".into());
        self.sweep("/spec", "/spec", reasons);
        self.omissions.sort_by(|a, b| a.field.cmp(&b.field));
        self.omissions
    }

    fn sweep(&mut self, at: &str, pattern: &str, reasons: &Reasons) {
        if self.is_claimed(at) {
            return;
        }
        let (below, value) = (format!("{at}/"), self.get(at));
        let is_opened =
            self.claimed.range(below.clone()..).next().is_some_and(|it| it.starts_with(&below));
        let has_details = !is_blank(value) && reasons.iter().any(|it| is_below(it.0, pattern));
        match value {
            Value::Object(fields) if is_opened || has_details => {
                for key in fields.keys() {
                    self.sweep(&child(at, key), &child(pattern, key), reasons);
                }
            }
            Value::Array(items) if is_opened || has_details => {
                for i in 0..items.len() {
                    self.sweep(&format!("{at}/{i}"), &format!("{pattern}/*"), reasons);
                }
            }
            _ => {
                let fitting =
                    reasons.iter().filter(|it| it.0 == pattern || is_below(pattern, it.0));
                let closest = fitting.max_by_key(|it| it.0.len());
                self.omit(at, closest.map_or("the importer does not know it", |it| it.1));
            }
        }
    }
}

fn is_below(pointer: &str, ancestor: &str) -> bool {
    pointer.strip_prefix(ancestor).is_some_and(|rest| rest.starts_with('/'))
}

/// As Kubernetes writes a field's path.
pub fn dotted(pointer: &str) -> String {
    let step = |step: &str| match step.replace("~1", "/").replace("~0", "~") {
        word if word.chars().all(|c| c.is_ascii_alphabetic()) => format!(".{word}"),
        other => format!("[{other}]"),
    };
    pointer.split('/').skip(1).map(step).collect::<String>().trim_start_matches('.').into()
}
