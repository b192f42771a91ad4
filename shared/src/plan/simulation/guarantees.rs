//! The guarantees, as `docs/architecture.md` lists them. None of this asks the plan what is right.
//!
//! A write is judged by the truth where a precondition or a live read stands behind it, and else by
//! what the reconcile could have known.

use std::collections::BTreeSet;

use super::{
    cluster::{Namespace, target},
    controller::Reconcile,
    world::{CONFIG, GRACE, OPERATOR, World},
};
use crate::{
    allowlist::Access,
    api::{DeletionPolicy, DeletionStage, Kept, Part, Phase, SUSPENDED},
    mark::Mark,
    names,
    plan::{
        Goal, NamespaceAction, NamespaceEdit, ObjectWrite, ProviderPlan,
        children::{Child, ChildKind},
    },
    providers::Resource,
    suspension::SuspensionStage,
    tenant::Tenant,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guarantee {
    BoundaryFirst,
    OneClaim,
    SecretsByName,
    Gate,
    OnlyWhatIsMarked,
    TrueStatus,
    NoAccidentalLoss,
    Silence,
    PromptRevocation,
    Budget,
    Suspension,
}

/// A guarantee, and how it was broken.
#[derive(Debug)]
pub struct Broken(pub Guarantee, pub String);
pub type Verdict = Result<(), Broken>;

macro_rules! guarantee {
    ($which:ident, $holds:expr, $($how:tt)+) => {
        if !$holds {
            return Err(Broken(Guarantee::$which, format!($($how)+)));
        }
    };
}
pub(super) use guarantee;

/// Whom a binding binds to what, or which Secrets a Role names.
fn grants(child: &Child) -> BTreeSet<(&str, &str)> {
    let items = |value: &'_ serde_json::Value| value.as_array().map_or(0, Vec::len);
    let (content, role) = (&child.content, child.content["roleRef"]["name"].as_str());
    let subjects = (0..items(&content["subjects"])).map(|i| &content["subjects"][i]["name"]);
    let names = &content["rules"][0]["resourceNames"];
    let all = subjects.chain((0..items(names)).map(|i| &names[i]));
    all.filter_map(|name| Some((role.unwrap_or("Secret"), name.as_str()?))).collect()
}

fn granted<'a>(namespace: &'a Namespace, kind: ChildKind, name: &str) -> BTreeSet<&'a str> {
    let object = namespace.objects.get(&(kind, name.into()));
    object.iter().flat_map(|it| grants(&it.written)).map(|(_, to)| to).collect()
}

fn named_secrets(namespace: &Namespace) -> BTreeSet<&str> {
    namespace.workloads.iter().flat_map(|it| &it.needs).map(|need| &*need.secret).collect()
}

fn is_retained(tenant: &Tenant) -> bool {
    tenant.spec.as_ref().is_ok_and(|spec| spec.deletion_policy() == DeletionPolicy::Retain)
}

fn lifts_ban(namespace: &Namespace, edit: &NamespaceEdit) -> bool {
    namespace.state.suspension() == Some(SuspensionStage::Suspended)
        && edit.labels.get(names::SUSPENSION).is_some_and(|it| it.as_deref() != Some("suspended"))
}

impl Reconcile {
    fn may_grant(&self) -> bool {
        let isolates = self.view.profile.iter().flatten().any(|it| it.network_isolation.enabled);
        let policy =
            self.view.object(&self.tenant.target, ChildKind::NetworkPolicy, names::ISOLATION);
        self.view.has_guards
            && self.view.profile.is_some()
            && self.view.held_by(&self.tenant).is_some_and(Namespace::has_boundary)
            && (!isolates || policy.is_some_and(|it| it.observed.marked))
    }
}

impl World {
    pub fn check_step(&self, it: &Reconcile, name: &str, action: &NamespaceAction) -> Verdict {
        let (tenant, key) = (&it.tenant, &it.tenant.key);
        let held = it.view.held_by(tenant);
        match action {
            NamespaceAction::Create(_) | NamespaceAction::Adopt(_) => {
                guarantee!(
                    TrueStatus,
                    tenant.has_finalizer(),
                    "{key} claims {name} with no finalizer"
                );
                let Some(found) = it.view.namespaces.get(name) else { return Ok(()) };
                let adopts = tenant.spec.as_ref().is_ok_and(|it| it.adopts(Part::Namespace));
                let holder = found.state.mark().filter(|mark| !mark.retained);
                let may_displace = |holder: &Mark| adopts && !holder.tenant.is_platform();
                guarantee!(
                    OneClaim,
                    holder.as_ref().is_none_or(may_displace),
                    "{key} takes {name} from {holder:?}"
                );
                guarantee!(
                    OnlyWhatIsMarked,
                    adopts || !key.is_platform(),
                    "{key} takes {name} unasked"
                );
                return Ok(());
            }
            _ => guarantee!(
                OneClaim,
                held.is_some(),
                "{key} does not hold {name}, and plans {action:?}"
            ),
        }
        match action {
            NamespaceAction::Write(writes) => {
                writes.iter().try_for_each(|write| self.check_write(it, name, write))
            }
            NamespaceAction::DeletePods(_) => {
                let is_due = tenant.is_suspended(self.now);
                guarantee!(NoAccidentalLoss, is_due, "{key} is not suspended, and loses pods");
                Ok(())
            }
            NamespaceAction::Edit(edit) if held.is_some_and(|it| lifts_ban(it, edit)) => {
                self.check_lifting(it)
            }
            NamespaceAction::DeleteWorkloads(_) => self.check_destruction(tenant),
            NamespaceAction::Delete => {
                let mark = tenant.mark(&CONFIG);
                let is_last = self.provided.values().all(|it| it.mark != mark);
                guarantee!(TrueStatus, is_last, "{name} goes before what the providers hold");
                self.check_destruction(tenant)
            }
            _ => Ok(()),
        }
    }

    /// Only a purge lets pods run that have no boundary or no credentials.
    fn check_lifting(&self, it: &Reconcile) -> Verdict {
        let (tenant, key) = (&it.tenant, &it.tenant.key);
        if tenant.status.deletion == Some(DeletionStage::Purging) {
            return Ok(());
        }
        guarantee!(
            Suspension,
            !tenant.is_suspended(self.now),
            "{key} is suspended, and may run pods"
        );
        guarantee!(
            BoundaryFirst,
            it.may_grant(),
            "{key} resumes before the boundary and the guards"
        );
        let (mark, spec) = (tenant.mark(&CONFIG), tenant.spec.clone().unwrap_or_default());
        let is_latest =
            self.cluster.tenants.get(key).is_some_and(|it| it.generation == tenant.generation);
        for (part, provider) in crate::providers::all().filter(|_| is_latest) {
            let is_closed = |resource: &&Resource| {
                let found = self.provided.get(&(part, resource.name.clone()));
                found.is_some_and(|it| it.mark == mark && it.reached_by.is_none())
            };
            let wanted = provider.resources(&CONFIG, tenant, &spec);
            let closed = wanted.iter().find(is_closed).filter(|_| part != Part::Identity);
            guarantee!(
                Suspension,
                closed.is_none(),
                "{key} runs pods before it reaches {closed:?}"
            );
        }
        Ok(())
    }

    fn check_write(&self, it: &Reconcile, namespace: &str, write: &ObjectWrite) -> Verdict {
        let (kind, name) = target(write);
        let old = it.view.object(namespace, kind, name);
        let is_own =
            matches!(write, ObjectWrite::Create(_)) || old.is_some_and(|it| it.observed.marked);
        guarantee!(OnlyWhatIsMarked, is_own, "{kind} {name} is not Tenure's, and is changed");
        let (ObjectWrite::Create(child) | ObjectWrite::Update(child, _)) = write else {
            return Ok(());
        };
        let had = old.map(|old| grants(&old.written)).unwrap_or_default();
        let new = &grants(child) - &had;
        if new.is_empty() {
            return Ok(());
        }
        guarantee!(
            BoundaryFirst,
            it.may_grant(),
            "{new:?} is granted before the boundary and the guards"
        );
        if name.starts_with(&Access::Read.role(OPERATOR)) {
            guarantee!(Gate, it.has_seen_guards_deny, "{name} widens behind a shut gate");
        }
        let named = named_secrets(&it.view.namespaces[namespace]);
        let are_named = kind != ChildKind::Role || new.iter().all(|(_, it)| named.contains(it));
        guarantee!(
            SecretsByName,
            are_named,
            "{new:?} is granted, and the workloads name {named:?}"
        );
        Ok(())
    }

    pub fn check_request(&self, it: &Reconcile, part: Part, plan: &ProviderPlan) -> Verdict {
        let has = part.provider().and_then(|provider| provider.holdings(&it.tenant).ok());
        let granted = has.unwrap_or_default().granted;
        let grants = plan.goal == Goal::Ensure
            && plan.resources.iter().any(|it| !granted.contains(&it.name));
        guarantee!(
            BoundaryFirst,
            !grants || it.may_grant(),
            "{part} is provided before the boundary and the guards"
        );
        Ok(())
    }

    pub fn check_provider_teardown(&self, tenant: &Tenant, part: Part, goal: Goal) -> Verdict {
        guarantee!(
            NoAccidentalLoss,
            tenant.deleted.is_some(),
            "{part} of a live tenant is taken down"
        );
        if goal == Goal::Retain {
            return Ok(());
        }
        let mark = tenant.mark(&CONFIG);
        let later = self.provided.iter().find(|((other, _), it)| *other > part && it.mark == mark);
        guarantee!(
            TrueStatus,
            later.is_none(),
            "{part} goes before {:?}",
            later.map(|(name, _)| name)
        );
        self.check_destruction(tenant)
    }

    fn check_destruction(&self, tenant: &Tenant) -> Verdict {
        let key = &tenant.key;
        let is_due = tenant.deleted.is_some_and(|deleted| deleted + GRACE <= self.now);
        guarantee!(NoAccidentalLoss, is_due, "{key} loses data within its grace period");
        guarantee!(
            NoAccidentalLoss,
            key.is_platform() && !is_retained(tenant),
            "{key} is retained, and loses data"
        );
        let is_on_record = tenant.status.deletion == Some(DeletionStage::Purging);
        guarantee!(
            NoAccidentalLoss,
            is_on_record,
            "{key} loses data, and its status does not say so"
        );
        Ok(())
    }

    pub fn check_tenant_write(&self, it: &Reconcile, new: &Tenant) -> Verdict {
        let (old, key, mark) = (&it.tenant, &new.key, new.mark(&CONFIG));
        let is_purging = |tenant: &Tenant| tenant.status.deletion == Some(DeletionStage::Purging);
        if is_purging(new)
            && !is_purging(old)
            && !new.annotations.contains_key(names::CONFIRM_DELETE)
        {
            let at_risk = it.view.tenants.values().filter(|other| {
                other.key.is_platform()
                    && other.deleted.is_some()
                    && !is_retained(other)
                    && other.status.deletion != Some(DeletionStage::Retaining)
                    && other.status.namespace.is_some()
            });
            let is_held = at_risk.count() > CONFIG.max_concurrent_deletions
                || old.status.deletion == Some(DeletionStage::Held);
            guarantee!(
                NoAccidentalLoss,
                !is_held,
                "{key} is one of many deletions, and is not held"
            );
        }
        if old.has_finalizer() && !new.has_finalizer() {
            let left = self.provided.iter().find(|(_, it)| it.mark == mark).map(|(name, _)| name);
            guarantee!(
                TrueStatus,
                left.is_none(),
                "{key} is released, and {left:?} is still its own"
            );
            guarantee!(
                TrueStatus,
                self.cluster.held_by(new).is_none(),
                "{key} is released, and holds its namespace"
            );
        }
        Ok(())
    }

    /// What holds once the controller is at rest, whatever is still broken around it.
    pub fn check_settled(&self) -> Verdict {
        for ((part, name), it) in self.provided.iter().filter(|(_, it)| it.mark.retained) {
            let is_leaving =
                self.cluster.tenants.get(&it.mark.tenant).is_some_and(|it| it.deleted.is_some());
            let is_listed =
                self.cluster.records.values().any(|it| it.lists(&Kept::new(*part, name)));
            guarantee!(
                TrueStatus,
                is_listed || is_leaving,
                "{name} is retained, and no record says so"
            );
        }
        for tenant in self.cluster.tenants.values() {
            let (key, mark, Ok(spec)) = (&tenant.key, tenant.mark(&CONFIG), &tenant.spec) else {
                continue;
            };
            let is_ready = tenant.status.phase == Some(Phase::Ready);
            let is_leaving = matches!(
                tenant.status.deletion,
                Some(DeletionStage::Retaining | DeletionStage::Purging)
            );
            let (held, is_suspended) = (self.cluster.held_by(tenant), spec.is_suspended(self.now));
            let says_suspended =
                tenant.status.condition(SUSPENDED).is_some_and(|it| it.status == "True");
            guarantee!(TrueStatus, !is_ready || !is_suspended, "{key} is suspended, and Ready");
            guarantee!(
                TrueStatus,
                !says_suspended || is_suspended,
                "{key} only says it is suspended"
            );
            guarantee!(
                TrueStatus,
                !is_ready || held.is_some_and(Namespace::has_boundary),
                "{key} is Ready with no boundary"
            );

            if let Some(namespace) = held {
                let owners: BTreeSet<_> =
                    spec.owners.iter().map(|it| &*it.name).filter(|_| !is_leaving).collect();
                let bound = granted(namespace, ChildKind::RoleBinding, names::OWNERS);
                guarantee!(
                    PromptRevocation,
                    bound.is_subset(&owners),
                    "{key} still binds {bound:?}"
                );
                guarantee!(
                    TrueStatus,
                    !is_ready || bound == owners,
                    "{key} is Ready, and binds {bound:?}"
                );
                if is_suspended && !is_leaving {
                    let people =
                        namespace.objects.values().filter(|it| it.observed.operator().is_none());
                    let roles = BTreeSet::from_iter(people.filter_map(|it| it.observed.role()));
                    let may_only_look = roles.iter().all(|role| *role == "view");
                    guarantee!(
                        Suspension,
                        may_only_look,
                        "{key} is suspended, and binds {roles:?}"
                    );
                    guarantee!(
                        Suspension,
                        namespace.pods.is_empty(),
                        "{key} is suspended, and runs a pod"
                    );
                }
                guarantee!(
                    Suspension,
                    !is_ready || !key.is_platform() || !namespace.pods.is_empty(),
                    "{key} is Ready, and its ReplicaSet is still backing off"
                );
                let secrets = granted(namespace, ChildKind::Role, &Access::Read.role(OPERATOR));
                guarantee!(
                    SecretsByName,
                    secrets.is_subset(&named_secrets(namespace)),
                    "{key} still grants {secrets:?}"
                );
            }
            for (part, provider) in crate::providers::all().filter(|_| key.is_platform()) {
                let wanted = provider.resources(&CONFIG, tenant, spec);
                let ours = self
                    .provided
                    .iter()
                    .filter(|((other, _), it)| *other == part && it.mark == mark);
                let reached: Vec<_> =
                    ours.filter_map(|((_, name), it)| Some((name, it.reached_by?))).collect();
                let is_closed = is_suspended && part != Part::Identity;
                guarantee!(
                    TrueStatus,
                    !says_suspended || !is_closed || reached.is_empty(),
                    "{key} says it is suspended, and reaches {reached:?}"
                );
                // A provider that is down can do nothing, and an Organization goes only in its turn.
                if self.outages.contains(&part)
                    || (tenant.status.deletion == Some(DeletionStage::Purging)
                        && part == Part::Identity)
                {
                    continue;
                }
                for (name, revision) in &reached {
                    let is_wanted =
                        !is_leaving && !is_closed && wanted.iter().any(|it| it.name == **name);
                    guarantee!(PromptRevocation, is_wanted, "{key} still reaches {name}");
                    let is_current = !provider.issues_credentials(&CONFIG)
                        || *revision == spec.credentials_revision;
                    guarantee!(
                        PromptRevocation,
                        is_current,
                        "old credentials of {key} still reach {name}"
                    );
                }
                guarantee!(
                    TrueStatus,
                    !is_ready || reached.len() == wanted.len(),
                    "{key} is Ready, and reaches {reached:?}"
                );
            }
        }
        Ok(())
    }
}
