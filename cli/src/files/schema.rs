//! What the API server checks before any webhook: metadata, the CRD's schema, and its CEL rules.

use std::sync::LazyLock;

use boon::{
    Compiler, Draft, ErrorKind, InstanceToken, SchemaIndex, Schemas, Type, ValidationError,
};
use kube_cel::{CompiledSchema, Validator};
use serde::Deserialize;
use serde_json::{Value, json};
use tenure_shared::{
    api::{self, TenantProfileSpec},
    names, rules,
    violation::{Reason, Violation, some_of},
};

use crate::{contents::text, reference::Kind};

struct Schema {
    kind: String,
    /// The CRD's schema as strict JSON Schema.
    strict: Value,
    compiled: (Schemas, SchemaIndex),
    rules: CompiledSchema,
}

static SCHEMAS: LazyLock<Vec<Schema>> = LazyLock::new(|| {
    let of_crd = |crd: &Value| {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        Schema::new(text(&crd["spec"]["names"]["kind"]), schema)
    };
    // Its spec is another project's to define.
    let openbao = Schema::new("OpenBaoTenant".into(), &json!({"properties": {"spec": {}}}));
    api::crds_with_every_rule().iter().map(of_crd).chain([openbao]).collect()
});

/// The object as the API server would read it, and what it would refuse there.
pub fn check(kind: Kind, written: &Value) -> (Value, Vec<Violation>) {
    let mut object = written.clone();
    // A status in a manifest, as in an export, is never applied.
    object.as_object_mut().and_then(|fields| fields.remove("status"));
    let name = kind.api_resource().kind;
    let schema = SCHEMAS.iter().find(|schema| schema.kind == name);
    normalize(&mut object, schema.map_or(&Value::Null, |schema| &schema.strict));
    let Some(schema) = schema else { return (object, Vec::new()) };
    let mut violations = Vec::new();
    if let Err(error) = schema.compiled.0.validate(&object, schema.compiled.1) {
        schema.explain(&error, &object, &mut violations);
    }
    violations.sort_by(|a, b| a.field.cmp(&b.field));
    // As in a cluster, a profile meets the webhook before its schema.
    let refused =
        TenantProfileSpec::deserialize(&object["spec"]).ok().filter(|_| kind == Kind::Profile);
    let refused = refused.map(|spec| rules::check_profile(None, &spec).violations);
    if let Some(refused) = refused.filter(|it| !it.is_empty()) {
        violations.retain(|it| !refused.iter().any(|other| other.field == it.field));
        violations.extend(refused);
    }
    // As in the API server, CEL sees only what has the right shape.
    if violations.iter().all(|violation| violation.reason == Reason::UnknownField) {
        violations.extend(schema.broken_rules(&object));
    }
    violations.extend(check_metadata(kind, &object["metadata"]));
    (object, violations)
}

/// The API server drops a null field that it knows, and kubectl sends 50.0 as 50.
fn normalize(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            let is_unknown =
                |key| schema.get("properties").is_some_and(|it: &Value| it.get(key).is_none());
            fields.retain(|key, field| !field.is_null() || is_unknown(key.clone()));
            fields.iter_mut().for_each(|(key, field)| normalize(field, &schema["properties"][key]));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| normalize(item, &schema["items"])),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 9e18) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

impl Schema {
    fn new(kind: String, open_api: &Value) -> Self {
        let mut strict = open_api.clone();
        strict["properties"]["apiVersion"] = json!({});
        strict["properties"]["kind"] = json!({});
        strict["properties"]["metadata"] = metadata_schema();
        strict["required"] = json!(["metadata"]);
        tighten(&mut strict);
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        compiler.set_default_draft(Draft::V7);
        compiler.add_resource("urn:crd", strict.clone()).expect("the URN is valid");
        let index = compiler.compile("urn:crd", &mut schemas).expect("the CRDs' schemas are valid");
        Self { kind, strict, compiled: (schemas, index), rules: kube_cel::compile_schema(open_api) }
    }

    fn explain(&self, error: &ValidationError, object: &Value, found: &mut Vec<Violation>) {
        let (mut field, mut schema, mut value) = (String::new(), &self.strict, object);
        for token in &error.instance_location.tokens {
            (field, schema, value) = match token {
                InstanceToken::Item(i) => (format!("{field}[{i}]"), &schema["items"], &value[i]),
                InstanceToken::Prop(key) => match schema["properties"].get(&**key) {
                    Some(inner) => (within(&field, key), inner, &value[&**key]),
                    None => {
                        (format!("{field}[{key}]"), &schema["additionalProperties"], &value[&**key])
                    }
                },
            };
        }
        match &error.kind {
            _ if !error.causes.is_empty() => {
                error.causes.iter().for_each(|cause| self.explain(cause, object, found));
            }
            ErrorKind::AdditionalProperties { got } => {
                found.extend(got.iter().map(|key| self.unknown_field(&field, key, schema)));
            }
            ErrorKind::Required { want } => found.extend(want.iter().map(|key| {
                Violation::new(
                    Reason::InvalidField,
                    within(&field, key),
                    "",
                    "is missing",
                    "add it",
                )
            })),
            kind => {
                let (rule, remedy) = complaint(kind, schema);
                found.push(Violation::new(Reason::InvalidField, field, text(value), rule, remedy));
            }
        }
    }

    fn unknown_field(&self, parent: &str, key: &str, schema: &Value) -> Violation {
        let known = || schema["properties"].as_object().into_iter().flat_map(|known| known.keys());
        let distance = |name: &str| strsim::osa_distance(&name.to_lowercase(), &key.to_lowercase());
        let nearest = known().min_by_key(|name| distance(name));
        let remedy = match nearest.filter(|name| distance(name) <= 1 + name.len() / 4) {
            Some(name) => format!("write {name}"),
            None => format!("check its indentation, or use one of {}", some_of(known(), ", ")),
        };
        let rule = format!("is not a field of a {}", self.kind);
        Violation::new(Reason::UnknownField, within(parent, key), key, rule, remedy)
    }

    fn broken_rules(&self, object: &Value) -> Vec<Violation> {
        thread_local!(static VALIDATOR: Validator = Validator::new());
        let checked = VALIDATOR.with(|cel| cel.validate_compiled(&self.rules, object, None));
        let explain = |error: kube_cel::ValidationError| {
            let steps = error.field_path.replace(['.', '['], "/").replace(']', "");
            let value = object.pointer(&format!("/{steps}")).map(text).unwrap_or_default();
            Violation::new(
                Reason::InvalidField,
                error.field_path,
                value,
                "breaks a rule",
                error.message,
            )
        };
        checked.err().into_iter().flatten().map(explain).collect()
    }
}

fn within(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.into() } else { format!("{parent}.{key}") }
}

fn complaint(kind: &ErrorKind, schema: &Value) -> (String, String) {
    // A schema holds its bounds as floats, which JSON prints as 1.0.
    let bound = |number: &serde_json::Number| number.as_f64().unwrap_or_default();
    match kind {
        ErrorKind::Type { got, want } => {
            let wanted = some_of(want.iter().map(type_name), " or ");
            let remedy = match got {
                Type::Number | Type::Integer | Type::Boolean if want.contains(Type::String) => {
                    "put it in quotes".into()
                }
                Type::String if want.contains(Type::Integer) || want.contains(Type::Boolean) => {
                    format!("write {wanted}, with no quotes")
                }
                _ => format!("write {wanted}"),
            };
            (format!("is not {wanted}"), remedy)
        }
        ErrorKind::Enum { want } => {
            let allowed = some_of(want.iter().map(text), ", ");
            ("is not an allowed value".into(), format!("use one of {allowed}"))
        }
        ErrorKind::MaxItems { got, want } | ErrorKind::MaxProperties { got, want } => {
            (format!("has {got} entries"), format!("keep at most {want}"))
        }
        ErrorKind::MaxLength { got, want } => {
            (format!("has {got} characters"), format!("use at most {want}"))
        }
        ErrorKind::MinLength { want, .. } => {
            ("is too short".into(), format!("use at least {want} characters, or leave it out"))
        }
        ErrorKind::Minimum { want, .. } => {
            ("is too small".into(), format!("use {} or more", bound(want)))
        }
        ErrorKind::Maximum { want, .. } => {
            ("is too large".into(), format!("use {} or less", bound(want)))
        }
        ErrorKind::Format { want: "date-time", .. } => {
            ("is not a time with its zone".into(), "write it like 2027-03-01T00:00:00Z".into())
        }
        ErrorKind::Pattern { .. } if schema["x-kubernetes-int-or-string"] == true => {
            ("is not a quantity".into(), "write zero or more, like 4, 500m or 8Gi".into())
        }
        ErrorKind::Pattern { want, .. } => {
            ("has the wrong form".into(), format!("make it match {want}"))
        }
        other => (format!("is refused: {other}"), "correct it".into()),
    }
}

fn type_name(of: Type) -> &'static str {
    match of {
        Type::Null => "null",
        Type::Boolean => "true or false",
        Type::Number => "a number",
        Type::Integer => "a whole number",
        Type::String => "text",
        Type::Array => "a list",
        Type::Object => "a map",
    }
}

/// Says in JSON Schema what Kubernetes implies: no unknown fields, and its own types.
fn tighten(schema: &mut Value) {
    if schema["x-kubernetes-int-or-string"] == true {
        schema["type"] = json!(["integer", "string"]);
    }
    for inner in ["items", "additionalProperties"] {
        schema.get_mut(inner).into_iter().for_each(tighten);
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(tighten);
        schema["additionalProperties"] = false.into();
    }
}

fn metadata_schema() -> Value {
    let string = json!({"type": "string"});
    let strings = json!({"type": "object", "additionalProperties": string});
    json!({"type": "object", "required": ["name"], "properties": {
        "name": string, "namespace": string, "labels": strings, "annotations": strings,
        "finalizers": {"type": "array", "items": string},
        "generateName": {}, "ownerReferences": {}, "uid": {}, "resourceVersion": {},
        "generation": {}, "creationTimestamp": {}, "deletionTimestamp": {},
        "deletionGracePeriodSeconds": {}, "managedFields": {}, "selfLink": {},
    }})
}

fn check_metadata(kind: Kind, metadata: &Value) -> Vec<Violation> {
    let mut found = Vec::new();
    let mut refuse = |field: &str, value: &str, rule, remedy| {
        let field = format!("metadata.{field}");
        found.push(Violation::new(Reason::InvalidMetadata, field, value, rule, remedy));
    };
    if let Some(name) = metadata["name"].as_str().filter(|name| !names::is_dns_subdomain(name)) {
        refuse("name", name, "is not an object's name", "use a-z, 0-9, hyphens and dots");
    }
    let namespace = metadata["namespace"].as_str().filter(|_| kind.is_namespaced());
    if let Some(name) = namespace.filter(|name| !name.is_empty() && !names::is_dns_label(name)) {
        refuse("namespace", name, "is not a namespace's name", "use a-z, 0-9 and hyphens");
    }
    for map in ["labels", "annotations"] {
        for (key, value) in metadata[map].as_object().into_iter().flatten() {
            let is_label = map == "labels";
            if !names::is_qualified_name(&if is_label { key.clone() } else { key.to_lowercase() }) {
                refuse(map, key, "is not a valid key", "write it like example.com/team");
            }
            if let Some(value) = value.as_str().filter(|v| is_label && !names::is_label_value(v)) {
                let remedy = "use up to 63 letters, digits, '-', '_' or '.'";
                refuse(&format!("labels[{key}]"), value, "is not a label value", remedy);
            }
        }
    }
    found
}
