//! Requests, and which of them a row of the registry can take.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The registry's phases for a tenant that has no object. The others are the operator's.
pub const DELETED: &str = "Deleted";
pub const NEVER_CREATED: &str = "Failed";

const POLICY: &str = "deletionPolicy";

pub enum Request {
    Create(Value),
    Update(Value),
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Desired {
    Present,
    Absent,
}

/// How the latest request stands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Pending,
    /// Needs a person, and then goes on by itself.
    Stalled,
    Succeeded,
    Failed,
}

/// The columns of a row that decisions depend on.
#[derive(Clone, Debug, Deserialize)]
pub struct Row {
    pub desired: Desired,
    pub spec: Value,
    pub revision: i64,
    pub outcome: Outcome,
    pub failure: Option<String>,
    pub submitted_revision: i64,
    pub applied_spec: Option<Value>,
    pub retrying: Option<String>,
    pub phase: String,
    pub reason: Option<String>,
    pub message: Option<String>,
}

/// What a request writes to its row.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub desired: Desired,
    pub spec: Value,
    /// A new tenant: what the row says of an earlier one of its name is dropped.
    pub afresh: bool,
}

impl Request {
    pub fn change(self, name: &str, row: Option<&Row>) -> Result<Change> {
        let change = |desired, spec, afresh| Ok(Change { desired, spec, afresh });
        let live = row.filter(|row| ![DELETED, NEVER_CREATED].contains(&row.phase.as_str()));
        // The workflow sees only the latest request, so a new spec would undo the deletion.
        let deleting = live.is_some_and(|row| {
            row.desired == Desired::Absent
                && row.failure.is_none()
                && row.outcome != Outcome::Succeeded
        });
        match (self, live) {
            (Self::Delete, _) => {
                let row = row.with_context(|| unknown(name))?;
                // A spec that was refused gets no second try, unless it would save the data.
                let is_answered = row.submitted_revision == row.revision;
                let applied = row.applied_spec.as_ref();
                let spec = applied.filter(|_| is_answered && !guards_data(&row.spec));
                change(Desired::Absent, spec.unwrap_or(&row.spec).clone(), false)
            }
            (Self::Update(spec), Some(row)) if deleting && retains(&spec) => {
                let spec = row.applied_spec.as_ref().unwrap_or(&row.spec);
                change(Desired::Absent, retaining(spec.clone()), false)
            }
            _ if deleting => {
                bail!(
                    "{name} is still being deleted: wait until it is gone, then create it; \
                     or keep its data with an update to deletionPolicy: Retain"
                )
            }
            (Self::Create(spec), None) => change(Desired::Present, spec, true),
            (Self::Create(spec), Some(row)) => {
                ensure!(spec == row.spec, "{name} exists with another spec: update it");
                change(Desired::Present, spec, false)
            }
            (Self::Update(_), None) => bail!(unknown(name)),
            // An omitted policy keeps its value, even if the request that set it was overtaken.
            (Self::Update(spec), Some(row)) if retains(&row.spec) && spec[POLICY].is_null() => {
                change(Desired::Present, retaining(spec), false)
            }
            (Self::Update(spec), Some(_)) => change(Desired::Present, spec, false),
        }
    }
}

pub fn retains(spec: &Value) -> bool {
    spec[POLICY] == "Retain"
}

pub fn guards_data(spec: &Value) -> bool {
    retains(spec) || spec["deletionProtection"] == true
}

fn retaining(mut spec: Value) -> Value {
    if let Value::Object(fields) = &mut spec {
        fields.insert(POLICY.into(), "Retain".into());
    }
    spec
}

pub fn unknown(name: &str) -> String {
    format!("the registry has no tenant {name}: check the name, or create it")
}

/// A name goes into URLs and workflow ids, so it is checked before the operator can.
pub fn parse_name(name: &str) -> Result<String> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    ensure!(
        (1..=63).contains(&name.len())
            && name.chars().all(allowed)
            && name.trim_matches('-') == name,
        "use 1 to 63 lower-case letters, digits and inner dashes"
    );
    Ok(name.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A Ready tenant's row, with some columns changed.
    fn row(changes: Value) -> Row {
        let mut row = json!({
            "desired": "Present", "spec": {}, "applied_spec": {}, "outcome": "Succeeded",
            "revision": 2, "submitted_revision": 2, "phase": "Ready",
        });
        row.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        serde_json::from_value(row).unwrap()
    }

    fn stored(request: Request, row: &Row) -> (Desired, Value) {
        let change = request.change("acme", Some(row)).unwrap();
        (change.desired, change.spec)
    }

    #[test]
    fn a_deletion_applies_an_unanswered_update_and_not_a_refused_one() {
        let (kept, asked) = (json!({POLICY: "Retain"}), json!({POLICY: "Delete"}));
        let refused = row(json!({"applied_spec": kept, "spec": asked, "outcome": "Failed"}));
        assert_eq!(stored(Request::Delete, &refused), (Desired::Absent, kept));
        let unanswered = Row { submitted_revision: 1, ..refused };
        assert_eq!(stored(Request::Delete, &unanswered), (Desired::Absent, asked));
    }

    #[test]
    fn retain_outlives_an_update_that_omits_the_policy() {
        let overtaken = row(json!({"spec": {POLICY: "Retain"}, "submitted_revision": 1}));
        let update = |spec| stored(Request::Update(spec), &overtaken).1;
        assert_eq!(update(json!({"displayName": "A"}))[POLICY], "Retain");
        assert_eq!(update(json!({POLICY: "Delete"}))[POLICY], "Delete");
    }

    #[test]
    fn a_deletion_takes_only_retain_until_it_has_ended() {
        let deleting = row(json!({"desired": "Absent", "outcome": "Pending"}));
        let refusal = Request::Update(json!({})).change("acme", Some(&deleting)).unwrap_err();
        assert!(refusal.to_string().contains("still being deleted"));
        let retain = json!({POLICY: "Retain"});
        assert_eq!(stored(Request::Update(retain.clone()), &deleting), (Desired::Absent, retain));
        // As when a restore has brought the tenant back.
        let ended = Row { outcome: Outcome::Succeeded, ..deleting };
        assert_eq!(stored(Request::Update(json!({})), &ended).0, Desired::Present);
    }
}
