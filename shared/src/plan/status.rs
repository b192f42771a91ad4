//! Phase and conditions, derived from how each part stands. They follow kstatus: `Reconciling` and
//! `Stalled` are present only while true, never together, and never beside a true `Ready`.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::{Value, json};

use crate::{
    api::{OBJECTS_READY, Part, Phase, READY, SECRET_ACCESS_READY, SUSPENDED, TenantStatus},
    reason::Reason,
    tenant::{Tenant, TenantKind},
    violation::{Violation, shorten, some_of},
};

const RECONCILING: &str = "Reconciling";
const STALLED: &str = "Stalled";
const PROVISIONED: &str = "Provisioned";

// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Ready,
    Progressing,
    /// Waits for something outside the tenant, before any work.
    Pending,
    /// Failed, and may pass by itself.
    Failing,
    /// Failed, and needs a person.
    Stalled,
}

/// How one part stands, or a deletion. The reason is text, since it may be a later release's.
#[derive(Clone, Debug, PartialEq)]
pub struct TenantCondition {
    pub state: State,
    pub reason: String,
    pub message: String,
}

#[doc(hidden)]
pub use TenantCondition as Standing;

impl TenantCondition {
    pub fn new(state: State, reason: impl Into<String>, message: impl AsRef<str>) -> Self {
        Self { state, reason: reason.into(), message: shorten(message.as_ref(), 4000) }
    }

    #[doc(hidden)]
    pub fn ready(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(State::Ready, reason, message)
    }

    #[doc(hidden)]
    pub fn progressing(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(State::Progressing, reason, message)
    }

    #[doc(hidden)]
    pub fn pending(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(State::Pending, reason, message)
    }

    #[doc(hidden)]
    pub fn stalled(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(State::Stalled, reason, message)
    }

    /// Under the first violation's reason.
    pub fn violated<'a>(violations: impl IntoIterator<Item = &'a Violation>) -> Self {
        let mut violations = violations.into_iter().peekable();
        let reason = violations.peek().map_or(Reason::InvalidField, |first| first.reason);
        reason.stalled(some_of(violations, "\n"))
    }

    /// The worst of several; the first of them on a tie.
    pub fn worst<'a>(
        all: impl IntoIterator<Item = &'a TenantCondition>,
    ) -> Option<&'a TenantCondition> {
        all.into_iter().min_by_key(|part| std::cmp::Reverse(part.state))
    }

    /// What the stored status says of a part, to be published again. No decision reads it.
    pub fn stored(tenant: &Tenant, condition: &str) -> Option<Self> {
        let stored = tenant.status.condition(condition)?;
        let stalled =
            tenant.status.condition(STALLED).is_some_and(|stalled| stalled.reason == stored.reason);
        let state = match tenant.status.phase {
            _ if stored.status == "True" => State::Ready,
            _ if stalled => State::Stalled,
            Some(Phase::Degraded) => State::Failing,
            _ => State::Progressing,
        };
        Some(Self::new(state, &stored.reason, &stored.message))
    }
}

impl Reason {
    pub fn ready(self, message: impl AsRef<str>) -> TenantCondition {
        TenantCondition::new(State::Ready, self, message)
    }

    pub fn progressing(self, message: impl AsRef<str>) -> TenantCondition {
        TenantCondition::new(State::Progressing, self, message)
    }

    pub fn pending(self, message: impl AsRef<str>) -> TenantCondition {
        TenantCondition::new(State::Pending, self, message)
    }

    pub fn failing(self, message: impl AsRef<str>) -> TenantCondition {
        TenantCondition::new(State::Failing, self, message)
    }

    pub fn stalled(self, message: impl AsRef<str>) -> TenantCondition {
        TenantCondition::new(State::Stalled, self, message)
    }
}

pub(super) fn waiting_for_namespace() -> TenantCondition {
    Reason::WaitingForNamespace.progressing("this waits for NamespaceReady")
}

pub(super) fn not_requested() -> TenantCondition {
    Reason::NotRequested.ready("the tenant does not ask for this")
}

/// The status that a plan is putting together.
pub(super) struct StatusDraft<'a> {
    tenant: &'a Tenant,
    /// In the order in which they are published.
    parts: Vec<(&'static str, Option<TenantCondition>)>,
    /// How the deletion stands, once the tenant is deleted.
    pub deletion: Option<TenantCondition>,
    /// How a suspension stands that is due, under way, in force or being lifted.
    pub suspension: Option<TenantCondition>,
    /// Only the fields beside phase and conditions count.
    pub fields: TenantStatus,
}

impl<'a> StatusDraft<'a> {
    pub fn new(tenant: &'a Tenant) -> Self {
        let names = Part::VARIANTS
            .iter()
            .map(|part| part.condition())
            .chain([SECRET_ACCESS_READY, OBJECTS_READY]);
        let parts = names.map(|name| (name, None)).collect();
        Self { tenant, parts, deletion: None, suspension: None, fields: tenant.status.clone() }
    }

    pub fn set(&mut self, name: &str, condition: TenantCondition) {
        if let Some((_, part)) = self.parts.iter_mut().find(|(other, _)| *other == name) {
            *part = Some(condition);
        }
    }

    /// What the status says of a part, if it describes the spec as it is now.
    pub fn published(&self, name: &str) -> Option<TenantCondition> {
        let Tenant { status, deleted, generation, .. } = self.tenant;
        // A deletion raises the generation, and changes no spec.
        let is_just_deleted = deleted.is_some()
            && status.deletion.is_none()
            && status.observed_generation == Some(generation - 1);
        TenantCondition::stored(self.tenant, name)
            .filter(|_| self.tenant.has_current_status() || is_just_deleted)
    }

    /// Leaves each part's condition as it is, until it is set.
    pub fn keep_parts(&mut self) {
        for (name, part) in &mut self.parts {
            *part = TenantCondition::stored(self.tenant, name);
        }
    }

    /// With nothing to tell, the status stays as it is.
    pub fn finish(self, now: Timestamp) -> TenantStatus {
        let parts: Vec<_> =
            self.parts.into_iter().filter_map(|(name, part)| Some((name, part?))).collect();
        if self.deletion.is_none() && (parts.is_empty() || self.tenant.deleted.is_some()) {
            return self.tenant.status.clone();
        }
        let (deletion, suspension) = (self.deletion.as_ref(), self.suspension.as_ref());
        let TenantStatus { phase, observed_generation, conditions, .. } =
            derive_with(self.tenant, &parts, deletion, suspension, whole_seconds(now));
        TenantStatus { phase, observed_generation, conditions, ..self.fields }
    }
}

/// The tenant's status with a new phase and conditions. `deletion` is how its deletion stands.
pub fn derive(
    tenant: &Tenant,
    parts: &[(&str, TenantCondition)],
    deletion: Option<&TenantCondition>,
    now: Timestamp,
) -> TenantStatus {
    derive_with(tenant, parts, deletion, None, now)
}

fn derive_with(
    tenant: &Tenant,
    parts: &[(&str, TenantCondition)],
    deletion: Option<&TenantCondition>,
    suspension: Option<&TenantCondition>,
    now: Timestamp,
) -> TenantStatus {
    let all_ready = Reason::Provisioned.ready("every part is ready");
    let in_force = suspension.filter(|it| it.reason == Reason::Suspended);
    let worst = TenantCondition::worst(suspension.into_iter().chain(parts.iter().map(|it| &it.1)))
        .filter(|worst| worst.state != State::Ready);
    let overall = deletion.or(worst).or(in_force).unwrap_or(&all_ready);
    let stored = Stored { status: &tenant.status, generation: tenant.generation };
    if tenant.key.kind == TenantKind::OpenBaoTenant {
        let provisioned =
            stored.condition(PROVISIONED, overall.state == State::Ready, overall, now);
        return TenantStatus { conditions: vec![provisioned], ..TenantStatus::default() };
    }
    let mut status = stored.derive(parts, overall, deletion.is_some(), now);
    let suspended = suspension.map(|it| stored.condition(SUSPENDED, in_force.is_some(), it, now));
    status.conditions.extend(suspended);
    status
}

/// The API server keeps whole seconds, and a finer time would read back as a change.
pub(super) fn whole_seconds(now: Timestamp) -> Timestamp {
    Timestamp::from_second(now.as_second()).unwrap_or(now)
}

/// The status that a tenant or a request has, and the generation that the next one describes.
pub(super) struct Stored<'a> {
    pub status: &'a TenantStatus,
    pub generation: i64,
}

impl Stored<'_> {
    fn condition(
        &self,
        name: &str,
        is_true: bool,
        part: &TenantCondition,
        now: Timestamp,
    ) -> Condition {
        let status = if is_true { "True" } else { "False" };
        let unchanged = self.status.condition(name).filter(|stored| stored.status == status);
        Condition {
            type_: name.into(),
            status: status.into(),
            reason: part.reason.clone(),
            message: part.message.clone(),
            observed_generation: Some(self.generation),
            last_transition_time: unchanged
                .map_or(Time(now), |stored| stored.last_transition_time.clone()),
        }
    }

    pub fn derive(
        &self,
        parts: &[(&str, TenantCondition)],
        overall: &TenantCondition,
        is_deleted: bool,
        now: Timestamp,
    ) -> TenantStatus {
        let of = |name, part: &TenantCondition| {
            self.condition(name, part.state == State::Ready, part, now)
        };
        let mut conditions = vec![of(READY, overall)];
        conditions.extend(parts.iter().map(|(name, part)| of(name, part)));
        match overall.state {
            State::Ready => {}
            State::Stalled => conditions.push(self.condition(STALLED, true, overall, now)),
            _ => conditions.push(self.condition(RECONCILING, true, overall, now)),
        }
        let phase = match overall.state {
            _ if is_deleted => Phase::Terminating,
            State::Ready if overall.reason == Reason::Suspended => Phase::Suspended,
            State::Ready => Phase::Ready,
            State::Progressing => Phase::Provisioning,
            State::Pending => Phase::Pending,
            State::Failing | State::Stalled => Phase::Degraded,
        };
        TenantStatus {
            phase: Some(phase),
            observed_generation: Some(self.generation),
            conditions,
            ..self.status.clone()
        }
    }
}

/// The condition that sums up a status of any kind.
pub fn summary(status: &TenantStatus) -> Option<&Condition> {
    status.condition(READY).or(status.condition(PROVISIONED))
}

/// What an Event says of a new status.
pub struct News<'a> {
    pub phase: Phase,
    pub is_warning: bool,
    pub reason: &'a str,
    pub message: &'a str,
}

/// There is news for each change of reason, so an outage makes one Event however long it lasts.
pub fn news<'a>(old: &TenantStatus, new: &'a TenantStatus, deleted: bool) -> Option<News<'a>> {
    let (Condition { reason, message, .. }, phase) = (summary(new)?, phase(new, deleted));
    let is_warning = phase == Phase::Degraded || new.condition(STALLED).is_some();
    let is_old = summary(old).is_some_and(|before| before.reason == *reason);
    (!is_old && phase != Phase::Provisioning).then_some(News { phase, is_warning, reason, message })
}

/// What the members are to hear of a suspension: each notice, and that it is in force.
pub fn suspension_news<'a>(old: &TenantStatus, new: &'a TenantStatus) -> Option<&'a Condition> {
    let (before, now) = (old.condition(SUSPENDED), new.condition(SUSPENDED)?);
    let is_news = match Reason::parse(&now.reason)? {
        Reason::SuspensionSoon => before.is_none_or(|it| it.message != now.message),
        Reason::Suspended => before.is_none_or(|it| it.reason != now.reason),
        _ => false,
    };
    is_news.then_some(now)
}

/// The phase of any kind. An OpenBaoTenant's status has no such field.
pub fn phase(status: &TenantStatus, deleted: bool) -> Phase {
    match (status.phase, summary(status)) {
        _ if deleted => Phase::Terminating,
        (Some(phase), _) => phase,
        (None, Some(summary)) if summary.status == "True" => Phase::Ready,
        (None, Some(_)) => Phase::Degraded,
        (None, None) => Phase::Pending,
    }
}

/// The status in the shape of the tenant's own API.
pub fn to_json(kind: TenantKind, status: &TenantStatus) -> Value {
    let mut json = json!(status);
    if let (TenantKind::OpenBaoTenant, Some(summary)) = (kind, summary(status)) {
        json["provisioned"] = (summary.status == "True").into();
        if summary.status != "True" {
            json["lastError"] = summary.message.clone().into();
        }
    }
    json
}
