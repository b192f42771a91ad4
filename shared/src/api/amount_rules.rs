//! The rules of a TenantProfile that read an amount.
//!
//! Before 1.34 the API server ignores `maxLength` on an int-or-string when it estimates a rule's
//! cost, and refuses a CRD that holds any of these. An admission policy is charged only for what
//! it evaluates, so the chart enforces them in one.

use serde_json::{Value, json};

use super::crds::{RULES, SCHEMA};

/// The bounds of a limit, of which none may be above a later one.
pub(super) const ASCENDING: [&str; 4] = ["min", "defaultRequest", "default", "max"];

struct Rule {
    subject: Subject,
    /// CEL that is true of a sound `self`.
    holds: String,
    message: String,
}

/// What `self` is in a rule.
#[derive(Clone, Copy)]
enum Subject {
    /// The whole spec. A violation is reported at its quota.
    Spec,
    /// The field at this path in the spec.
    Field(&'static str),
    EachLimit,
}

fn rules() -> Vec<Rule> {
    let rule = |subject, holds: &str, message: &str| Rule {
        subject,
        holds: holds.into(),
        message: message.into(),
    };
    let whole_counts = |path| {
        rule(
            Subject::Field(path),
            "self.all(k, k.matches('cpu|memory|storage|hugepages-') || \
             quantity(string(self[k])).isInteger())",
            "a count is not a whole number; round it",
        )
    };
    let mut rules = vec![
        rule(
            Subject::Spec,
            "!has(self.quota) || !has(self.quota.hard) || !has(self.quotaCeiling) || \
             self.quota.hard.all(k, !(k in self.quotaCeiling) || \
             quantity(string(self.quota.hard[k])).compareTo(quantity(string(self.quotaCeiling[k]))) <= 0)",
            "a quota is above its quotaCeiling; lower the quota or raise the ceiling",
        ),
        whole_counts("quota.hard"),
        whole_counts("quotaCeiling"),
        rule(
            Subject::Field("storage"),
            "!has(self.maxSize) || !has(self.maxSizeCeiling) || \
             quantity(string(self.maxSize)).compareTo(quantity(string(self.maxSizeCeiling))) <= 0",
            "maxSize is above maxSizeCeiling; lower it, or raise the ceiling",
        ),
        rule(
            Subject::EachLimit,
            "!has(self.maxLimitRequestRatio) || self.maxLimitRequestRatio.all(k, \
             quantity(string(self.maxLimitRequestRatio[k])).compareTo(quantity('1')) >= 0)",
            "a maxLimitRequestRatio is below 1; raise it",
        ),
        rule(
            Subject::EachLimit,
            "!has(self.maxLimitRequestRatio) || !has(self.min) || !has(self.max) || \
             self.maxLimitRequestRatio.all(k, !(k in self.min) || !(k in self.max) || \
             quantity(string(self.maxLimitRequestRatio[k])).asApproximateFloat() * 0.999999 \
             * quantity(string(self.min[k])).asApproximateFloat() \
             <= quantity(string(self.max[k])).asApproximateFloat())",
            "a maxLimitRequestRatio is above max divided by min; lower it",
        ),
        rule(
            Subject::EachLimit,
            "!has(self.defaultRequest) || self.defaultRequest.all(k, \
             !k.matches('/|^hugepages-') || (has(self.default) && k in self.default \
             ? quantity(string(self.defaultRequest[k])).compareTo(quantity(string(self.default[k]))) >= 0 \
             : self.type != 'Container' || !has(self.max) || !(k in self.max) || \
             quantity(string(self.defaultRequest[k])).compareTo(quantity(string(self.max[k]))) >= 0))",
            "an extended resource or huge pages cannot be overcommitted; make default and defaultRequest equal",
        ),
    ];
    for (i, low) in ASCENDING.iter().enumerate() {
        rules.extend(ASCENDING[i + 1..].iter().map(|high| Rule {
            subject: Subject::EachLimit,
            holds: format!(
                "!has(self.{low}) || !has(self.{high}) || self.{low}.all(k, !(k in self.{high}) || \
                 quantity(string(self.{low}[k])).compareTo(quantity(string(self.{high}[k]))) <= 0)"
            ),
            message: format!("{low} is above {high}; lower the one or raise the other"),
        }));
    }
    rules
}

/// The variables of the chart's policy for profiles. The last, `wrongAmounts`, lists a message for
/// each rule that the object breaks, since a policy reports only its first failed validation.
pub fn profile_policy_variables() -> Vec<Value> {
    let rules = rules();
    let names: Vec<_> = (1..=rules.len()).map(|n| format!("amountRule{n}")).collect();
    let all: Vec<_> = names.iter().map(|name| format!("variables.{name}")).collect();
    let each = names.into_iter().zip(rules.iter().map(Rule::violations));
    each.chain([("wrongAmounts".into(), all.join(" + "))])
        .map(|(name, expression)| json!({"name": name, "expression": expression}))
        .collect()
}

/// The TenantProfile CRD, with these rules beside its own.
pub(super) fn add_to_schema(mut crd: Value) -> Value {
    for Rule { subject, holds, message } in rules() {
        let mut rule = json!({"rule": holds, "message": message});
        let within_spec = match subject {
            Subject::Spec => {
                rule["fieldPath"] = ".quota.hard".into();
                String::new()
            }
            Subject::Field(path) => format!(".{path}").replace('.', "/properties/"),
            Subject::EachLimit => "/properties/limitRange/properties/limits/items".into(),
        };
        let schema = crd.pointer_mut(&format!("{SCHEMA}/properties/spec{within_spec}"));
        match &mut schema.expect("a rule's subject is in the schema")[RULES] {
            Value::Array(rules) => rules.push(rule),
            none => *none = json!([rule]),
        }
    }
    crd
}

impl Rule {
    /// CEL for the list of this rule's messages. As in a schema, an unchanged subject passes.
    fn violations(&self) -> String {
        let Self { subject, holds, message } = self;
        let (path, absent) = match subject {
            Subject::Spec => ("spec".into(), "{}"),
            Subject::Field(path) => (format!("spec.{path}"), "{}"),
            Subject::EachLimit => ("spec.limitRange.limits".into(), "[]"),
        };
        let read = |object| format!("{object}.?{}.orValue({absent})", path.replace('.', ".?"));
        let (new, old) = (read("object"), read("oldObject"));
        let (subjects, field) = match subject {
            Subject::Spec => (format!("[{new}]"), "spec.quota.hard".into()),
            Subject::Field(_) => (format!("[{new}]"), path),
            Subject::EachLimit => (new.clone(), format!("{path}[' + string(self.type) + ']")),
        };
        format!(
            "oldObject != null && {new} == {old} ? [] \
             : {subjects}.filter(self, !({holds})).map(self, '{field}: {message}')"
        )
    }
}
