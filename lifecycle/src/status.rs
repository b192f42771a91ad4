//! Tenure's status contract (docs/orchestrators.md), as a pure function.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::request::{DELETED, Desired, NEVER_CREATED, Outcome, Row};

/// A request that the API server has answered. The spec stays out of Temporal's history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub revision: i64,
    pub desired: Desired,
    pub refusal: Option<String>,
    pub was_created: bool,
}

impl From<Row> for Submission {
    fn from(row: Row) -> Self {
        let was_created = row.applied_spec.is_some();
        Self { revision: row.revision, desired: row.desired, refusal: row.failure, was_created }
    }
}

/// A PlatformTenant, read after the submission.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    pub generation: Option<i64>,
    pub terminating: bool,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Option<String>,
    pub observed_generation: Option<i64>,
    pub tenant_id: Option<String>,
    pub namespace: Option<String>,
    pub conditions: Vec<Value>,
    pub services: Map<String, Value>,
}

impl Status {
    fn condition(&self, name: &str) -> &Value {
        self.conditions.iter().find(|found| found["type"] == name).unwrap_or(&Value::Null)
    }
}

/// What the registry is told.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub revision: i64,
    pub outcome: Outcome,
    pub failure: Option<String>,
    pub phase: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub status: Status,
}

const DELETED_ELSEWHERE: &str =
    "the tenant was deleted outside the registry: create it again once it is gone";

pub const RESTORED_ELSEWHERE: &str =
    "the tenant was restored outside the registry, and is in service";

/// `seen` is `None` only if the API server said that the tenant does not exist.
pub fn report(submission: Submission, seen: Option<Seen>) -> Report {
    let Submission { revision, desired, refusal, was_created } = submission;
    let exists = seen.is_some();
    let terminating = seen.as_ref().is_some_and(|seen| seen.terminating);
    let is_current =
        seen.as_ref().is_some_and(|seen| seen.status.observed_generation == seen.generation);
    let status = seen.map(|seen| seen.status).unwrap_or_default();
    let holds = |name| is_current && status.condition(name)["status"] == "True";

    let vanished = desired == Desired::Present && (terminating || !exists);
    let is_back = desired == Desired::Absent && exists && !terminating;
    let failure = refusal.or(vanished.then(|| DELETED_ELSEWHERE.into()));
    let failure = failure.or(is_back.then(|| RESTORED_ELSEWHERE.into()));
    let outcome = match desired {
        _ if failure.is_some() => Outcome::Failed,
        Desired::Present if holds("Ready") => Outcome::Succeeded,
        Desired::Absent if !exists => Outcome::Succeeded,
        // A tenant's troubles from before its deletion do not hold the deletion up.
        Desired::Absent if status.phase.as_deref() != Some("Terminating") => Outcome::Pending,
        _ if holds("Stalled") => Outcome::Stalled,
        _ => Outcome::Pending,
    };
    let phase = match status.phase.as_deref() {
        _ if !exists && (was_created || desired == Desired::Absent) => DELETED,
        _ if !exists => NEVER_CREATED,
        _ if terminating => "Terminating",
        Some(phase) if is_current => phase,
        _ => "Pending",
    };
    let ready = |field: &str| {
        status.condition("Ready")[field].as_str().filter(|_| is_current).map(String::from)
    };
    let (reason, message) = (ready("reason"), ready("message"));
    Report { revision, outcome, failure, phase: phase.into(), reason, message, status }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Judges a tenant at generation 2, whose status describes `observed`.
    fn judge(desired: Desired, terminating: bool, observed: i64, phase: &str) -> (Outcome, String) {
        let holds = if phase == "Ready" { "Ready" } else { "Stalled" };
        let status = Status {
            phase: Some(phase.into()),
            observed_generation: Some(observed),
            conditions: vec![json!({"type": holds, "status": "True"})],
            ..Status::default()
        };
        let submission = Submission { revision: 1, desired, refusal: None, was_created: true };
        let report = report(submission, Some(Seen { generation: Some(2), terminating, status }));
        (report.outcome, report.phase)
    }

    #[test]
    fn a_status_counts_only_for_its_own_generation() {
        let judge = |observed, phase| judge(Desired::Present, false, observed, phase);
        assert_eq!(judge(2, "Ready"), (Outcome::Succeeded, "Ready".into()));
        assert_eq!(judge(1, "Ready"), (Outcome::Pending, "Pending".into()));
        assert_eq!(judge(2, "Degraded"), (Outcome::Stalled, "Degraded".into()));
        assert_eq!(judge(1, "Degraded"), (Outcome::Pending, "Pending".into()));
    }

    #[test]
    fn a_terminating_tenant_is_never_created_whatever_its_status_says() {
        let judged = judge(Desired::Present, true, 2, "Ready");
        assert_eq!(judged, (Outcome::Failed, "Terminating".into()));
    }

    #[test]
    fn a_deletion_that_was_undone_with_kubectl_has_ended() {
        assert_eq!(judge(Desired::Absent, false, 2, "Ready"), (Outcome::Failed, "Ready".into()));
    }

    #[test]
    fn a_deletion_stalls_only_on_its_own_troubles() {
        assert_eq!(judge(Desired::Absent, true, 2, "Degraded").0, Outcome::Pending);
        assert_eq!(judge(Desired::Absent, true, 2, "Terminating").0, Outcome::Stalled);
    }
}
