//! A decision, and its form in an AdmissionResponse.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use json_patch::Patch;
use serde_json::{Value, json};
use tenure_shared::{
    api::GROUP,
    rules::Findings,
    violation::{Violation, some_of},
};

/// Beyond this many, a denial has a cause only for each further reason.
const MAX_CAUSES: usize = 100;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allow {
        warnings: Vec<String>,
    },
    Patch(Patch),
    PatchAndWarn(Patch, Vec<String>),
    Deny(Vec<Violation>),
    /// A read failed, and unknown is not absent. The client may try again.
    Undecided(String),
}

impl From<Findings> for Verdict {
    fn from(Findings { violations, warnings }: Findings) -> Self {
        if violations.is_empty() { Self::Allow { warnings } } else { Self::Deny(violations) }
    }
}

impl Verdict {
    pub const ALLOW: Self = Self::Allow { warnings: Vec::new() };

    pub fn label(&self) -> &'static str {
        match self {
            Self::Allow { .. } => "allowed",
            Self::Patch(_) | Self::PatchAndWarn(..) => "patched",
            Self::Deny(_) => "denied",
            Self::Undecided(_) => "error",
        }
    }

    pub fn into_review(self, uid: &str) -> Value {
        let refusal = |code: u16, reason: &str, message: String| {
            let status =
                json!({"status": "Failure", "code": code, "reason": reason, "message": message});
            json!({"allowed": false, "status": status})
        };
        let patched = |patch: Patch, warnings: Vec<String>| {
            let patch = STANDARD.encode(patch.to_string());
            json!({"allowed": true, "patchType": "JSONPatch", "patch": patch, "warnings": warnings})
        };
        let mut response = match self {
            Self::Allow { warnings } => json!({"allowed": true, "warnings": warnings}),
            Self::Patch(patch) => patched(patch, Vec::new()),
            Self::PatchAndWarn(patch, warnings) => patched(patch, warnings),
            Self::Deny(violations) => {
                let message = match &violations[..] {
                    [only] => only.to_string(),
                    all => format!("{} problems:\n- {}", all.len(), some_of(all, "\n- ")),
                };
                // So that a program need not read the message.
                let cause = |it: &Violation| json!({"reason": it.reason, "field": it.field, "message": it.to_string()});
                let mut seen = BTreeSet::new();
                let listed = violations.iter().enumerate();
                let causes = listed.filter(|(n, it)| seen.insert(it.reason) || *n < MAX_CAUSES);
                let causes: Vec<_> = causes.map(|(_, it)| cause(it)).collect();
                let mut response = refusal(403, "Forbidden", message);
                response["status"]["details"] = json!({"group": GROUP, "causes": causes});
                response
            }
            Self::Undecided(why) => {
                refusal(503, "ServiceUnavailable", format!("cannot decide, try again: {why}"))
            }
        };
        response["uid"] = uid.into();
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}
