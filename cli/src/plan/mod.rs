//! `plan`: where the controller's own plan leads, after dry runs at the API server.

mod admission;
mod apply;
mod changes;
mod delete;
mod diff;
mod fleet_policy;
mod merge;
mod patch;
mod preview;
mod requests;
mod suspension;
mod transition;
mod trial;
mod warnings;

use anstyle::Style;
pub use apply::apply;
pub use delete::delete;
pub use diff::{FieldChange, between as changes_between};
pub use merge::patch as merge_patch;
pub use patch::patch;
pub use preview::Preview;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_shared::violation::some_of;
pub use trial::Method;

use crate::{
    files::{Remark, SkippedFile, Source},
    output::{BAD, BOLD, Exit, GOOD, PLAIN, Page, Report, WARY, count},
    reference::Reference,
    validate::write_remarks,
};

#[derive(Default, Serialize)]
pub struct Plan {
    /// Mistakes in the files themselves.
    problems: Vec<Remark>,
    objects: Vec<Entry>,
    skipped: usize,
    #[serde(rename = "skippedFiles")]
    skipped_files: Vec<SkippedFile>,
}

/// What happens to one tenant, profile or request.
#[derive(Serialize)]
struct Entry {
    object: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Source>,
    outcome: ObjectOutcome,
    /// What has changed for a tenant that is only reached.
    #[serde(skip)]
    reached_by: &'static str,
    refusals: Vec<String>,
    changes: Vec<FieldChange>,
    /// The tenants of a profile.
    reaches: Vec<String>,
    effects: Vec<Effect>,
    warnings: Vec<String>,
    unknown: Vec<String>,
    /// Warnings of fields that the manifest drops and the webhook keeps. They hold even if nothing changes.
    #[serde(skip)]
    left_out: Vec<String>,
    /// The warnings that are a condition's message. In any other, a line break comes from a name.
    #[serde(skip)]
    conditions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
enum ObjectOutcome {
    Created,
    Changed,
    Unchanged,
    /// Not changed itself, but its profile or a request is.
    Reached,
    Deleted,
    /// To be deleted, and not there.
    Absent,
    Refused,
}

/// What happens to one thing that a tenant owns.
#[derive(Debug, Serialize, JsonSchema)]
struct Effect {
    action: Action,
    kind: String,
    name: String,
    /// Where it is, if the tenant has several namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    changes: Vec<FieldChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
enum Action {
    Create,
    Adopt,
    Change,
    /// It goes, and holds no data.
    Remove,
    Retain,
    Destroy,
}

impl Action {
    const ALL: [Self; 6] =
        [Self::Create, Self::Adopt, Self::Change, Self::Remove, Self::Retain, Self::Destroy];

    fn look(self) -> (Style, &'static str, &'static str) {
        match self {
            Self::Create => (GOOD, "+", "create"),
            Self::Adopt => (WARY, "+", "adopt"),
            Self::Change => (WARY, "~", "change"),
            Self::Remove => (WARY, "-", "remove"),
            Self::Retain => (PLAIN, "=", "retain"),
            Self::Destroy => (BAD, "!", "DESTROY"),
        }
    }

    fn on(self, kind: impl ToString, name: &str) -> Effect {
        let (kind, name) = (kind.to_string(), name.into());
        Effect { action: self, kind, name, namespace: None, note: None, changes: Vec::new() }
    }
}

impl Effect {
    fn noting(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    fn with(self, changes: Vec<FieldChange>) -> Self {
        Self { changes, ..self }
    }
}

impl Entry {
    fn new(object: &Reference, source: Option<&Source>, outcome: ObjectOutcome) -> Self {
        Self { object: object.to_string(), source: source.cloned(), outcome, ..Self::scratch() }
    }

    /// To gather what is told of one namespace, for [`Entry::absorb`].
    fn scratch() -> Self {
        Self {
            object: String::new(),
            source: None,
            outcome: ObjectOutcome::Reached,
            reached_by: "its profile",
            refusals: Vec::new(),
            changes: Vec::new(),
            reaches: Vec::new(),
            effects: Vec::new(),
            warnings: Vec::new(),
            unknown: Vec::new(),
            left_out: Vec::new(),
            conditions: Vec::new(),
        }
    }

    /// With a `namespace`, everything says that it is there.
    fn absorb(&mut self, told: Self, namespace: Option<&str>) {
        let place = |text: String| match namespace {
            Some(namespace) => format!("in {namespace}, {text}"),
            None => text,
        };
        self.warnings.extend(told.warnings.into_iter().map(place));
        self.unknown.extend(told.unknown.into_iter().map(place));
        self.effects.extend(told.effects.into_iter().map(|effect| Effect {
            namespace: namespace.filter(|_| effect.kind != "Namespace").map(String::from),
            ..effect
        }));
    }

    fn refused(self, refusals: Vec<String>) -> Self {
        Self { outcome: ObjectOutcome::Refused, refusals, ..self }
    }

    fn write(&self, page: &mut Page) {
        let outcome = match (self.outcome, &self.source) {
            (ObjectOutcome::Refused, Some(source)) => format!("would be refused ({source})"),
            (ObjectOutcome::Unchanged, _) => "is unchanged".into(),
            (ObjectOutcome::Absent, _) => "is not there".into(),
            (ObjectOutcome::Reached, _) => format!("is reached by {}", self.reached_by),
            (ObjectOutcome::Refused, None) => "would be refused".into(),
            (ObjectOutcome::Created, _) => "would be created".into(),
            (ObjectOutcome::Changed, _) => "would be changed".into(),
            (ObjectOutcome::Deleted, _) => "would be deleted".into(),
        };
        page.styled("", BOLD, &self.object, format!(" {outcome}"));
        self.refusals.iter().for_each(|why| page.message("  ", BAD, "error: ", why));
        self.changes.iter().for_each(|change| page.styled("  ", PLAIN, "", change));
        if !self.reaches.is_empty() {
            page.styled("  ", PLAIN, "reaches ", some_of(&self.reaches, ", "));
        }
        for Effect { action, kind, name, namespace, note, changes } in &self.effects {
            let (style, sign, verb) = action.look();
            let note = note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
            let place = namespace.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
            let what = format!(" {kind} {name}{place}{note}");
            page.styled("  ", style, format!("{sign} {verb}"), what);
            changes.iter().for_each(|change| page.styled("      ", PLAIN, "", change));
        }
        for warning in &self.warnings {
            match self.conditions.contains(warning) {
                true => page.message("  ", WARY, "warning: ", warning),
                false => page.styled("  ", WARY, "warning: ", warning),
            }
        }
        page.unknown("  ", &self.unknown);
    }
}

impl Plan {
    fn is_refused(&self) -> bool {
        !self.problems.is_empty()
            || self.objects.iter().any(|it| it.outcome == ObjectOutcome::Refused)
    }

    fn changes_anything(&self) -> bool {
        self.objects
            .iter()
            .any(|it| !matches!(it.outcome, ObjectOutcome::Unchanged | ObjectOutcome::Absent))
    }
}

impl Report for Plan {
    fn write(&self, page: &mut Page) {
        write_remarks(page, &self.problems, &[]);
        self.objects.iter().for_each(|entry| entry.write(page));
        let effects = || self.objects.iter().flat_map(|entry| &entry.effects);
        let tally = Action::ALL.into_iter().filter_map(|action| {
            let count = effects().filter(|effect| effect.action == action).count();
            (count > 0).then(|| format!("{count} to {}", action.look().2))
        });
        let mut summary = match some_of(tally, ", ") {
            tally if !tally.is_empty() => format!("Plan: {tally}."),
            _ if self.is_refused() => "Plan: refused.".into(),
            _ if self.changes_anything() => "Plan: nothing that a tenant owns changes.".into(),
            _ => "No changes.".into(),
        };
        if self.is_refused() && effects().next().is_some() {
            summary += " The rest is refused.";
        }
        if self.skipped > 0 {
            summary += &format!(" {} of other kinds skipped.", self.skipped);
        }
        if !self.skipped_files.is_empty() {
            summary += &format!(" {} skipped.", count(self.skipped_files.len(), "file"));
        }
        page.line("");
        page.styled("", BOLD, summary, "");
    }

    fn exit(&self) -> Exit {
        match (self.is_refused(), self.changes_anything()) {
            (true, _) => Exit::Failed,
            (false, true) => Exit::Found,
            (false, false) => Exit::Clean,
        }
    }
}
