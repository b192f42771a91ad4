//! What a plan asks to be done in a namespace.

use jiff::Timestamp;
use kube::core::ApiResource;
use serde_json::Value;

use super::{
    LiveWorkload, NamespaceEdit,
    children::{self, Change, Child, ChildKind, ObservedChild},
    credentials::ObservedSecret,
    shared_secrets::ObservedAccount,
};
use crate::{mark::Mark, names, policy::objects::ObservedObject, suspension::RunningPod};

/// The steps of one plan do not depend on each other. What depends on one comes in a later plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub task: Task,
    pub action: NamespaceAction,
}

/// What a step is for. Steps are carried out in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Narrows or deletes one Role or binding. It depends on nothing but the claim being held.
    Revoke(ChildKind, String),
    /// Deletes a copy of a Secret. It too depends only on the claim.
    RevokeSecret(String),
    /// Labels the namespace so that pods are refused. This and the next three depend only on the claim.
    Suspend,
    ProbeBan,
    ListPods,
    DeletePods,
    /// Writes a share of a budget with no amount above what it was.
    LimitQuota,
    Claim,
    /// The limits, the isolation and, unless the budget is split, the quota.
    Boundary,
    /// Writes or prunes one of the profile's objects, by its kind and name. It may restrict the
    /// namespace, so it is tried before anybody is let in.
    Object(usize, String),
    /// Writes a share that has been granted.
    GrowQuota,
    /// The bindings of owners and groups.
    GrantPeople,
    CopySecret(String),
    /// Edits the `imagePullSecrets` of the `default` ServiceAccount.
    PullSecrets,
    /// An operator's tenant Role, which reaches no Secret.
    GrantOperator(String),
    ProveGuards(String),
    WidenAllowlist(String),
    LiftBan,
    WakeWorkloads,
    /// Labels the namespace as soon to be suspended, or takes the label off.
    SetStage,
    ListWorkloads,
    DeleteWorkloads,
    /// Deletes one Role or binding, because the tenant is leaving.
    Withdraw(ChildKind, String),
    /// Deletes the namespace, or marks it as retained.
    Release,
}

/// The label `step` of the reconcile metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Area {
    Boundary,
    Allowlist,
    Teardown,
    Objects,
    Suspension,
}

impl Area {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Boundary => "boundary",
            Self::Allowlist => "allowlist",
            Self::Teardown => "teardown",
            Self::Objects => "objects",
            Self::Suspension => "suspension",
        }
    }
}

impl Task {
    /// Whether it only takes access away, and so may rest on facts that are out of date.
    pub fn is_revocation(&self) -> bool {
        use Task::*;
        matches!(self, Revoke(..) | RevokeSecret(_) | Suspend | ProbeBan | ListPods | DeletePods)
    }

    pub fn area(&self) -> Area {
        use Task::*;
        match self {
            Revoke(_, name) if children::operator_of(name).is_some() => Area::Allowlist,
            Revoke(..) | Claim | Boundary | GrantPeople => Area::Boundary,
            RevokeSecret(name) | CopySecret(name)
                if name.starts_with(names::SHARED_SECRET_PREFIX) =>
            {
                Area::Objects
            }
            Object(..) | PullSecrets => Area::Objects,
            RevokeSecret(_) | LimitQuota | GrowQuota | CopySecret(_) => Area::Boundary,
            GrantOperator(_) | ProveGuards(_) | WidenAllowlist(_) => Area::Allowlist,
            Suspend | ProbeBan | ListPods | DeletePods | LiftBan | WakeWorkloads | SetStage => {
                Area::Suspension
            }
            ListWorkloads | DeleteWorkloads | Withdraw(..) | Release => Area::Teardown,
        }
    }
}

/// A write to the Namespace fails if that has changed, or appeared, since it was observed.
#[derive(Clone, Debug, PartialEq)]
pub enum NamespaceAction {
    Create(NamespaceEdit),
    /// Claims one that exists, and reports what it holds.
    Adopt(NamespaceEdit),
    Edit(NamespaceEdit),
    Delete,
    /// In order, and no further than the first failure.
    Write(Vec<ObjectWrite>),
    /// Sends each guard a dry run that it must deny. It fails with `GateClosed` if one does not.
    ProveGuards {
        operator: String,
        mark: Mark,
    },
    /// Makes the Secret `name` here hold what `source` does.
    CopySecret {
        name: String,
        mark: Mark,
        source: Box<ObservedSecret>,
        over: Option<Box<ObservedSecret>>,
    },
    DeleteSecret(ObservedSecret),
    SetPullSecrets(ObservedAccount, Vec<String>),
    /// Makes one of the profile's objects exactly this manifest. It fails with `NameTaken` if
    /// somebody else's has that name. `kind` is its place in the chart's `objectKinds`.
    PutObject {
        kind: usize,
        manifest: Value,
    },
    DeleteObject(ObservedObject),
    ListWorkloads(Vec<ApiResource>),
    DeleteWorkloads(Vec<LiveWorkload>),
    /// Finds out by a dry run whether the namespace's pods are banned.
    ProbeBan,
    ListPods,
    /// Only if the tenant, read live, is suspended. No pod's failure holds up another.
    DeletePods(Vec<RunningPod>),
    /// Makes the workloads try again, for the resume at this time.
    WakeWorkloads(Timestamp),
}

/// A [`Change`] that owns its objects. It lands only on the object that was observed, or on none.
#[derive(Clone, Debug, PartialEq)]
pub enum ObjectWrite {
    Create(Child),
    Update(Child, Box<ObservedChild>),
    Delete(ObservedChild),
}

impl From<Change<'_>> for ObjectWrite {
    fn from(change: Change<'_>) -> Self {
        match change {
            Change::Create(child) => Self::Create(child.clone()),
            Change::Update(child, observed) => Self::Update(child.clone(), observed.clone().into()),
            Change::Delete(observed) => Self::Delete(observed.clone()),
        }
    }
}
