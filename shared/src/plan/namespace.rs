//! Serving one namespace: revoke, claim, put up the boundary, and only then grant.

use super::{
    Area, Boundary, Failure, NamespaceAction, NamespaceEdit, NamespacePlan, Task, adoption,
    boundary,
    children::{Change, Child, ObservedChild, changes},
    operators::Entitlement,
    planner::{Halt, Planner},
    reserved_names::settle_name,
    status::TenantCondition,
};
use crate::{
    api::{Part, PlatformTenantSpec, TenantProfileSpec},
    config::Config,
    gate::Policies,
    names,
    namespace::NamespaceState,
    reason::Reason,
    rules::{self, Claim, Facts},
    tenant::{Profile, Tenant},
};

/// A namespace's plan, and what the rest of the tenant's plan needs to know of it.
pub(super) struct Served {
    pub plan: NamespacePlan,
    pub boundary: TenantCondition,
    pub access: TenantCondition,
    /// The boundary is in place and the guards are enforced, so something new may be granted.
    pub may_grant: bool,
    /// Set if the boundary is in place, and only the guards are missing.
    pub unguarded: Option<TenantCondition>,
    /// It waits for something that may not wake it, such as a rival's claim or failure.
    pub waits: bool,
}

impl<'a> Planner<'a> {
    pub fn serve(
        mut self,
        tenant: &Tenant,
        profile: Option<&Profile>,
        policies: &Policies,
    ) -> Served {
        let (config, state) = (self.config, self.state());
        let found =
            rules::check(config, tenant, Facts { profile, namespace: state, ..Facts::default() });
        let (spec, profile) = (tenant.spec.as_ref().ok(), profile.and_then(|it| it.as_ref().ok()));
        let wanted = spec
            .zip(profile)
            .map(|(spec, profile)| Boundary::of(config, tenant, spec, profile, state));

        let revoked = self.revoke_people(tenant, spec, profile);
        let sound = wanted.as_ref().filter(|_| found.blocking().next().is_none());
        if sound.is_none() {
            self.safeguard(tenant);
        }
        let first = sound.and_then(|_| self.earlier_rival(tenant));
        let stands = match (sound, first) {
            (None, _) => Err(Halt::Blocked(TenantCondition::violated(found.blocking()))),
            (_, Some(rival)) => Err(Halt::Blocked(
                Reason::Provisioning
                    .progressing(format!("namespace {} goes to {} first", self.name, rival.key)),
            )),
            (Some(wanted), None) => self.put_up(tenant, wanted, policies).map(|()| wanted),
        };

        let faults =
            stands.as_ref().map(|_| policies.guard_faults(config, state)).unwrap_or_default();
        let unguarded = (!faults.is_empty()).then(|| {
            Reason::GuardsMissing.failing(format!(
                "nothing is granted while {}; run helm upgrade to restore it",
                faults.join(", and ")
            ))
        });
        let entitlement = match (&stands, &wanted) {
            (Ok(wanted), _) => Entitlement::Of(&wanted.operators),
            (_, Some(wanted)) => Entitlement::AtMost(&wanted.operators),
            (_, None) => Entitlement::Frozen,
        };
        let may_grant = stands.is_ok() && unguarded.is_none();

        // Why the boundary is blocked says more than a failed revocation, which is retried anyway.
        if let Err(failed @ Halt::Failed(_)) = &revoked {
            self.conclude(Area::Boundary, Err(failed.clone()));
        }
        let granted = stands.and_then(|wanted| {
            revoked?;
            self.grant_people(&wanted.bindings, unguarded.as_ref())?;
            let mut clamped = found
                .violations
                .iter()
                .filter(|it| it.reason == Reason::QuotaAboveCeiling)
                .peekable();
            if clamped.peek().is_none() {
                return Ok(self.ready(tenant));
            }
            let mut condition = TenantCondition::violated(clamped);
            condition.message.push_str("\nThe ceiling applies meanwhile.");
            Ok(condition)
        });
        let boundary = self.conclude(Area::Boundary, granted);
        let access = self.operators(entitlement, policies);
        let waits = first.is_some() || boundary.reason == Reason::WaitingForQuota;
        Served { plan: self.finish(), boundary, access, may_grant, unguarded, waits }
    }

    /// For a namespace whose boundary cannot be worked out. Otherwise the claim's edit does this.
    fn safeguard(&mut self, tenant: &Tenant) {
        let held = self.held().filter(|it| !it.terminating && !self.config.protects(self.name));
        let edit = held.map(|held| NamespaceEdit::default().with_safeguards(tenant, Some(held)));
        if let Some(edit) = edit.filter(|edit| !edit.is_empty())
            && let Err(halt) = self.step(Task::Claim, NamespaceAction::Edit(edit))
        {
            self.conclude(Area::Boundary, Err(halt));
        }
    }

    /// Whoever has left the spec loses access, whatever else is wrong. Without a profile, those who
    /// stay keep the role that they have.
    fn revoke_people(
        &mut self,
        tenant: &Tenant,
        spec: Option<&PlatformTenantSpec>,
        profile: Option<&TenantProfileSpec>,
    ) -> Result<(), Halt> {
        let (Some(spec), Some(_)) = (spec, self.held()) else { return Ok(()) };
        let narrow = |bound: &ObservedChild| {
            let role = profile.map(|profile| &*profile.owner_cluster_role).or(bound.role())?;
            let wanted = boundary::bindings(self.config, tenant, spec, role);
            wanted.iter().find(|child| child.is(bound))?.narrowed_to(Some(bound))
        };
        let bound = self.objects(is_for_people);
        let narrowed: Vec<_> = bound.iter().map(|bound| narrow(bound)).collect();
        let losses = bound.iter().zip(&narrowed).filter_map(|(bound, narrowed)| match narrowed {
            Some(child) => child.takes_from(bound).then_some(Change::Update(child, bound)),
            None => Some(Change::Delete(bound)),
        });
        self.revoke(Task::Revoke, losses.collect())
    }

    /// Claims the namespace, and writes its quota, limits and isolation.
    fn put_up(
        &mut self,
        tenant: &Tenant,
        wanted: &Boundary,
        policies: &Policies,
    ) -> Result<(), Halt> {
        self.claim(tenant, wanted)?;
        let limits = self.objects(|object| !object.kind.grants_access());
        let mut children = wanted.children();
        if let Some(namespace) = self.state() {
            children.iter_mut().for_each(|it| settle_name(it, &limits, policies, namespace));
        }
        self.write(Task::Boundary, changes(&children, &limits, false))?;
        match limits.iter().find(|object| object.is_pending) {
            None => Ok(()),
            Some(quota) => Err(Halt::Blocked(Reason::WaitingForQuota.progressing(format!(
                "nobody new is let in until kube-controller-manager enforces ResourceQuota {}",
                quota.name
            )))),
        }
    }

    fn claim(&mut self, tenant: &Tenant, wanted: &Boundary) -> Result<(), Halt> {
        let (name, state) = (self.name, self.state());
        let wait = |reason: Reason, message| Err(Halt::Blocked(reason.pending(message)));
        let mut edit = wanted.edit(state).with_safeguards(tenant, state);
        let action = match rules::claim(self.config, tenant, state) {
            Claim::Refused(violation) => {
                return Err(Halt::Blocked(TenantCondition::violated([&violation])));
            }
            _ if state.is_some_and(|state| state.terminating) => {
                return wait(
                    Reason::NamespaceTerminating,
                    format!("namespace {name} is being deleted"),
                );
            }
            Claim::Wait => {
                let message = format!("namespace {name} does not exist; this goes on once it does");
                return wait(Reason::NamespaceMissing, message);
            }
            Claim::Held if edit.is_empty() => return Ok(()),
            Claim::Held => NamespaceAction::Edit(edit),
            // A tenant that is being deleted claims nothing new.
            _ if tenant.deleted.is_some() => {
                return wait(
                    Reason::NamespaceMissing,
                    format!("the tenant no longer holds namespace {name}"),
                );
            }
            Claim::Take => NamespaceAction::Adopt(edit),
            Claim::Create => {
                if tenant.adopts(Part::Namespace) && tenant.status.namespace.is_none() {
                    let what = Some(format!("namespace {name}"));
                    edit.annotations.insert(adoption::annotation(Part::Namespace), what);
                }
                NamespaceAction::Create(edit)
            }
        };
        self.step(Task::Claim, action)?;
        self.held().map(drop).ok_or_else(|| {
            let message =
                format!("cannot claim namespace {name}: the API server did not keep the claim");
            Halt::Failed(Failure::transient(Reason::KubernetesError, message))
        })
    }

    fn grant_people(
        &mut self,
        bindings: &[Child],
        unguarded: Option<&TenantCondition>,
    ) -> Result<(), Halt> {
        let bound = self.objects(is_for_people);
        let Some(unguarded) = unguarded else {
            return self.write(Task::GrantPeople, changes(bindings, &bound, false));
        };
        let is_bound = |child: &Child| {
            child.narrowed_to(bound.iter().copied().find(|it| child.is(it))).as_ref() == Some(child)
        };
        if bindings.iter().all(is_bound) { Ok(()) } else { Err(Halt::Blocked(unguarded.clone())) }
    }

    fn ready(&self, tenant: &Tenant) -> TenantCondition {
        let (name, note) = (self.name, |key: &str| self.state()?.annotations.get(key));
        let is_new = note(&adoption::annotation(Part::Namespace));
        if let Some(what) = is_new.filter(|_| tenant.adopts(Part::Namespace)) {
            return Reason::NothingAdopted.ready(adoption::nothing_found(what));
        }
        match note(names::FOUND_WHEN_CLAIMED) {
            Some(found) => {
                Reason::Adopted.ready(format!("when namespace {name} was claimed: {found}"))
            }
            None => Reason::Provisioned.ready(format!("namespace {name} has its boundary")),
        }
    }

    /// Of several tenants that could claim a namespace now, whoever may displace goes first, then
    /// whoever held it before, then the oldest.
    fn earlier_rival(&self, tenant: &Tenant) -> Option<&'a Tenant> {
        let (config, state) = (self.config, self.state());
        let rank = |it: &Tenant| {
            (it.key.is_self_service(config), it.status.namespace.is_none(), it.created)
        };
        if self.observed.rivals.is_empty() || !could_claim(config, tenant, state) {
            return None;
        }
        let earlier = self.observed.rivals.iter().filter(|(rival, _)| rank(rival) < rank(tenant));
        let able = earlier.filter(|(rival, profile)| {
            let facts = Facts { profile: profile.as_ref(), namespace: state, ..Facts::default() };
            could_claim(config, rival, state)
                && rules::check(config, rival, facts).blocking().next().is_none()
        });
        able.map(|(rival, _)| &**rival).min_by_key(|rival| rank(rival))
    }
}

fn could_claim(config: &Config, tenant: &Tenant, state: Option<&NamespaceState>) -> bool {
    tenant.deleted.is_none()
        && matches!(rules::claim(config, tenant, state), Claim::Take | Claim::Create)
}

pub(super) fn is_for_people(object: &ObservedChild) -> bool {
    object.kind.grants_access() && object.operator().is_none()
}
