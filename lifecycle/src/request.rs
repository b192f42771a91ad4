//! Requests, and which of them a row of the registry can take.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};

/// The registry's phases for a tenant that has no object. The others are the operator's.
pub const DELETED: &str = "Deleted";
pub const NEVER_CREATED: &str = "Failed";

const POLICY: &str = "deletionPolicy";

/// Each value is a PlatformTenant's whole spec.
#[derive(Clone, Debug)]
pub enum Request {
    Create(Value),
    Update(Value),
    Delete,
    /// Deletes the tenant with the spec that its author saw in the cluster, whatever the row had.
    DeleteAsSeen(Value),
    /// Deletes the tenant, with the policy `Retain`.
    Retain(Value),
    /// Takes back a deletion that has not reached the cluster, where the tenant has this spec.
    CallOff(Value),
    Act(Action),
}

/// A request that no spec can state. Each does what the plugin's command of that name does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// The UID ties the consent to the deletion that its author saw.
    ConfirmDelete {
        uid: String,
        now: bool,
    },
    /// For a deletion that is under way. It also ends the grace period.
    Retain {
        uid: String,
        slug: String,
    },
    /// Unless it `may_adopt`, it takes back only a tenant whose teardown has not begun.
    Restore {
        slug: String,
        may_adopt: bool,
    },
    Purge {
        slug: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Desired {
    Present,
    Absent,
}

/// How a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    Pending,
    /// Needs a person, and then goes on by itself.
    Stalled,
    Succeeded,
    Failed,
    /// A later request came before this one had ended. Only in the history.
    Replaced,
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
    pub action: Option<Action>,
    /// The tenant's spec in the cluster when the request was made, if its author had read that.
    pub based_on: Option<Value>,
}

impl Row {
    /// Whether the API server has answered the latest request.
    pub fn is_submitted(&self) -> bool {
        self.submitted_revision == self.revision
    }
}

/// What a request writes to its row.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub desired: Desired,
    pub spec: Value,
    /// A new tenant: what the row says of an earlier one of its name is dropped.
    pub afresh: bool,
    pub action: Option<Action>,
}

impl Request {
    pub(crate) fn change(self, name: &str, row: Option<&Row>) -> Result<Change> {
        let change = |desired, spec, afresh| Ok(Change { desired, spec, afresh, action: None });
        let live = row.filter(|row| ![DELETED, NEVER_CREATED].contains(&row.phase.as_str()));
        // The workflow sees only the latest request, so a new spec would undo the deletion.
        let deleting = live.is_some_and(|row| {
            row.desired == Desired::Absent
                && row.failure.is_none()
                && row.outcome != Outcome::Succeeded
        });
        let unsent = row.filter(|row| !row.is_submitted());
        let is_acting = unsent.is_some_and(|row| {
            matches!(row.action, Some(Action::Restore { .. } | Action::Purge { .. }))
        });
        match (self, live) {
            // The deletion never happened, and an update that it overtook is still to be made.
            (Self::CallOff(live), Some(row))
                if deleting && unsent.is_some() && row.action.is_none() =>
            {
                let is_applied = row.applied_spec.as_ref() == Some(&row.spec);
                change(Desired::Present, if is_applied { live } else { row.spec.clone() }, false)
            }
            (Self::CallOff(_), _) => Err(Error::Stale(name.into())),
            (Self::Act(action), _) => {
                let desired = match action {
                    Action::Restore { .. } => Desired::Present,
                    Action::Retain { .. } if !is_acting => Desired::Absent,
                    // It would skip a request to keep the data.
                    _ if unsent.is_some() => return Err(Error::Busy(name.into())),
                    // It has been restored since its author saw it retained.
                    Action::Purge { .. }
                        if live.is_some_and(|row| {
                            row.desired == Desired::Present && row.failure.is_none()
                        }) =>
                    {
                        return Err(Error::Stale(name.into()));
                    }
                    _ => Desired::Absent,
                };
                let spec = row.map(|row| row.applied_spec.as_ref().unwrap_or(&row.spec).clone());
                let spec = spec.unwrap_or_else(|| Value::Object(Default::default()));
                // So that a deletion which overtakes it still keeps the data.
                let spec =
                    if matches!(action, Action::Retain { .. }) { retaining(spec) } else { spec };
                Ok(Change { desired, spec, afresh: live.is_none(), action: Some(action) })
            }
            _ if is_acting => Err(Error::Busy(name.into())),
            (Self::DeleteAsSeen(_), _) if unsent.is_some() => Err(Error::Busy(name.into())),
            (Self::DeleteAsSeen(spec), Some(_)) => change(Desired::Absent, spec, false),
            (Self::DeleteAsSeen(_) | Self::Retain(_), None) => {
                Err(Error::UnknownTenant(name.into()))
            }
            (Self::Retain(spec), Some(_)) => change(Desired::Absent, retaining(spec), false),
            (Self::Delete, _) => {
                let row = row.ok_or_else(|| Error::UnknownTenant(name.into()))?;
                // A spec that was refused gets no second try, unless it would save the data.
                let applied = row.applied_spec.as_ref();
                let spec = applied.filter(|_| row.is_submitted() && !guards_data(&row.spec));
                change(Desired::Absent, spec.unwrap_or(&row.spec).clone(), false)
            }
            (Self::Update(spec), Some(row)) if deleting && retains(&spec) => {
                let spec = row.applied_spec.as_ref().unwrap_or(&row.spec);
                change(Desired::Absent, retaining(spec.clone()), false)
            }
            _ if deleting => Err(Error::BeingDeleted(name.into())),
            (Self::Create(spec), None) => change(Desired::Present, spec, true),
            (Self::Create(spec), Some(row)) if spec != row.spec => {
                Err(Error::AlreadyExists(name.into()))
            }
            (Self::Create(spec), Some(_)) => change(Desired::Present, spec, false),
            (Self::Update(_), None) => Err(Error::UnknownTenant(name.into())),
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

/// PostgreSQL's JSON holds every character but one.
pub fn check_storable(field: &str, value: &Value) -> Result<()> {
    match value {
        Value::String(text) if text.contains('\0') => Err(Error::Unstorable(field.into())),
        Value::Array(items) => (0..)
            .zip(items)
            .try_for_each(|(n, item)| check_storable(&format!("{field}[{n}]"), item)),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, inner)| match key.contains('\0') {
                true => Err(Error::Unstorable(field.into())),
                false => check_storable(&format!("{field}.{key}"), inner),
            })
        }
        _ => Ok(()),
    }
}

/// A name goes into URLs and workflow ids, so it is checked before the operator can.
pub fn parse_name(name: &str) -> Result<String> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_valid = (1..=63).contains(&name.len())
        && name.chars().all(allowed)
        && name.trim_matches('-') == name;
    is_valid.then(|| name.into()).ok_or(Error::InvalidName)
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

    fn restore() -> Action {
        Action::Restore { slug: "acme".into(), may_adopt: true }
    }

    #[test]
    fn a_deletion_is_called_off_only_until_it_has_reached_the_cluster() {
        let sent = row(json!({"desired": "Absent", "outcome": "Pending", "spec": {"a": 1}}));
        let call_off = || Request::CallOff(json!({"set": "by kubectl"}));
        assert!(matches!(call_off().change("acme", Some(&sent)), Err(Error::Stale(_))));
        let overtaking = Row { submitted_revision: 1, ..sent };
        assert_eq!(stored(call_off(), &overtaking), (Desired::Present, json!({"a": 1})));
        let plain = Row { spec: json!({}), ..overtaking };
        assert_eq!(stored(call_off(), &plain).1, json!({"set": "by kubectl"}));
    }

    #[test]
    fn a_purge_is_refused_once_a_restore_has_reached_the_cluster() {
        let purge =
            |row| Request::Act(Action::Purge { slug: "acme".into() }).change("acme", Some(&row));
        let restored = row(json!({"action": restore(), "outcome": "Pending", "phase": "Pending"}));
        assert!(matches!(purge(restored), Err(Error::Stale(_))));
        assert!(purge(row(json!({"desired": "Absent", "phase": DELETED}))).unwrap().afresh);
    }

    #[test]
    fn text_that_the_registry_cannot_store_is_refused_by_its_field() {
        let check = |name| check_storable("spec", &json!({"owners": [{"name": name}]}));
        assert!(check("a\u{1}").is_ok());
        assert!(check("a\0").unwrap_err().to_string().starts_with("spec.owners[0].name holds"));
    }

    /// Whatever follows it, a request to keep the data is carried out, or gives way to a restore.
    #[test]
    fn no_later_request_skips_an_unsent_retain_or_restore() {
        let unsent =
            |changes| Row { submitted_revision: 1, outcome: Outcome::Pending, ..row(changes) };
        let retain = unsent(json!({"desired": "Absent", "spec": {POLICY: "Retain"}}));
        let at_once = Action::Retain { uid: "u".into(), slug: "acme".into() };
        let retain_now = Row { action: Some(at_once.clone()), ..retain.clone() };
        for earlier in [retain, retain_now, unsent(json!({"action": restore()}))] {
            let destroying = json!({POLICY: "Delete"});
            for later in [
                Request::Create(destroying.clone()),
                Request::Update(destroying.clone()),
                Request::Delete,
                Request::DeleteAsSeen(destroying.clone()),
                Request::Retain(destroying),
                Request::CallOff(json!({})),
                Request::Act(at_once.clone()),
                Request::Act(Action::ConfirmDelete { uid: "u".into(), now: true }),
                Request::Act(Action::Purge { slug: "acme".into() }),
            ] {
                let change = later.clone().change("acme", Some(&earlier));
                let keeps = |it: Change| earlier.desired == Desired::Absent && retains(&it.spec);
                assert!(change.ok().is_none_or(keeps), "{later:?} after {earlier:?}");
            }
            let change = Request::Act(restore()).change("acme", Some(&earlier)).unwrap();
            assert_eq!((change.desired, change.action), (Desired::Present, Some(restore())));
        }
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
