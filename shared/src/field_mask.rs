//! Reads the named parts of a JSON document, and builds nothing of the rest.
//!
//! As a tree of maps, JSON can take a hundred times the memory of its text.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{
    Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

/// What lies deeper reads as null. serde_json would fail the whole document at 128.
const MAX_DEPTH: usize = 100;

/// The default keeps only that a value is there: a map or a list reads as empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldMask {
    /// Whether a list's items are kept, and a map's fields that are not named below.
    whole: bool,
    kept: BTreeMap<String, FieldMask>,
    dropped: BTreeSet<String>,
}

static WHOLE: FieldMask = FieldMask::whole();

/// What a mask kept of a document.
#[derive(Debug, PartialEq)]
pub struct Masked {
    pub value: Value,
    /// How many JSON values that is.
    pub count: usize,
}

impl FieldMask {
    pub const fn whole() -> Self {
        Self { whole: true, kept: BTreeMap::new(), dropped: BTreeSet::new() }
    }

    /// Keeps the value at `path`, with all that it holds.
    pub fn keep(&mut self, path: &[&str]) {
        *self.at(path) = Self::whole();
    }

    /// Keeps enough to tell whether there is a value at `path`.
    pub fn keep_presence(&mut self, path: &[&str]) {
        self.at(path);
    }

    /// Leaves out the field at `path`, whatever else is kept.
    pub fn without(mut self, path: &[&str]) -> Self {
        if let Some((field, parent)) = path.split_last() {
            self.at(parent).dropped.insert((*field).into());
        }
        self
    }

    /// Reads a field by a mask of its own.
    pub fn with(mut self, field: &str, mask: Self) -> Self {
        self.dropped.remove(field);
        self.kept.insert(field.into(), mask);
        self
    }

    /// The mask of a field, unless it is left out.
    pub fn field(&self, name: &str) -> Option<&Self> {
        let mask = self.kept.get(name).or(self.whole.then_some(&WHOLE));
        mask.filter(|_| !self.dropped.contains(name))
    }

    fn at(&mut self, path: &[&str]) -> &mut Self {
        path.iter().fold(self, |mask, field| {
            let inherited = Self { whole: mask.whole, ..Self::default() };
            mask.kept.entry((*field).into()).or_insert(inherited)
        })
    }

    /// Keeps no more than `limit` values, and skips those that come after.
    pub fn read<'de, D: Deserializer<'de>>(
        &self,
        json: D,
        limit: usize,
    ) -> Result<Masked, D::Error> {
        let mut count = 0;
        let value = Reader { mask: self, depth: 0, count: &mut count, limit }.deserialize(json)?;
        Ok(Masked { value, count })
    }

    /// [`Self::read`] for text.
    pub fn parse(&self, json: &[u8], limit: usize) -> serde_json::Result<Masked> {
        let mut text = serde_json::Deserializer::from_slice(json);
        let masked = self.read(&mut text, limit)?;
        text.end().map(|()| masked)
    }
}

struct Reader<'a> {
    mask: &'a FieldMask,
    depth: usize,
    count: &'a mut usize,
    limit: usize,
}

impl Reader<'_> {
    /// For a value inside this one, if there is room for it.
    fn inner<'a>(&'a mut self, mask: Option<&'a FieldMask>) -> Option<Reader<'a>> {
        let mask = mask.filter(|_| *self.count < self.limit)?;
        Some(Reader { mask, depth: self.depth + 1, count: self.count, limit: self.limit })
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        *self.count += 1;
        match self.depth > MAX_DEPTH {
            true => json.deserialize_ignored_any(IgnoredAny).map(|_| Value::Null),
            false => json.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Value, A::Error> {
        let (mask, mut kept) = (self.mask, Map::new());
        while let Some(name) = map.next_key::<String>()? {
            if let Some(reader) = self.inner(mask.field(&name)) {
                kept.insert(name, map.next_value_seed(reader)?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(kept.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Value, A::Error> {
        let (mask, mut kept) = (self.mask.whole.then_some(&WHOLE), Vec::new());
        loop {
            let has_more = match self.inner(mask) {
                Some(reader) => list.next_element_seed(reader)?.map(|it| kept.push(it)).is_some(),
                None => list.next_element::<IgnoredAny>()?.is_some(),
            };
            if !has_more {
                return Ok(kept.into());
            }
        }
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(mask: &FieldMask, json: &Value, limit: usize) -> Masked {
        let from_text = mask.parse(json.to_string().as_bytes(), limit).unwrap();
        assert_eq!(from_text, mask.read(json, limit).unwrap());
        from_text
    }

    #[test]
    fn only_what_is_named_is_built() {
        let json = json!({"a": {"b": [{"c": -1.5}], "d": {"e": 1}, "f": [1], "g": 1}, "h": null});
        let mut mask = FieldMask::default();
        mask.keep(&["a", "b"]);
        for path in [&["a", "b", "x"][..], &["a", "d"], &["a", "f"], &["h"], &["x", "y"]] {
            mask.keep_presence(path);
        }
        let kept = json!({"a": {"b": [{"c": -1.5}], "d": {}, "f": []}, "h": null});
        assert_eq!(read(&mask, &json, 100), Masked { value: kept, count: 8 });

        assert_eq!(read(&FieldMask::whole(), &json, 100).value, json);
        let most = FieldMask::whole().without(&["a", "b"]).without(&["h"]);
        assert_eq!(read(&most, &json, 100).value, json!({"a": {"d": {"e": 1}, "f": [1], "g": 1}}));
    }

    #[test]
    fn no_more_than_the_limit_is_built() {
        let kept = read(&FieldMask::whole(), &json!({"a": [1, 2, 3], "b": 4}), 4);
        assert_eq!(kept, Masked { value: json!({"a": [1, 2]}), count: 4 });
    }

    #[test]
    fn deep_nesting_does_not_fail_the_rest() {
        let json = format!(r#"{{"a": {}{}, "b": 1}}"#, "[".repeat(5000), "]".repeat(5000));
        assert_eq!(FieldMask::whole().parse(json.as_bytes(), 1000).unwrap().value["b"], 1);
    }
}
