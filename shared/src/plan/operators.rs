//! Workload operators in one namespace: what narrows at once, and what widens behind the gate.

use std::collections::BTreeSet;

use super::{
    Area, Failure, NamespaceAction, Task,
    access::OperatorAccess,
    children::changes,
    planner::{Halt, Planner},
    status::{State, TenantCondition, not_requested, waiting_for_namespace},
};
use crate::{
    allowlist::Allowlist, gate::Policies, namespace::NamespaceState, reason::Reason,
    violation::some_of,
};

#[derive(Clone, Copy)]
pub(super) enum Entitlement<'a> {
    /// These operators, and no others.
    Of(&'a [String]),
    /// The others lose their access, and these gain none: the boundary is not in place.
    AtMost(&'a [String]),
    /// Who has access keeps it, and it only narrows: the profile is missing, or the tenant is going.
    Frozen,
}

impl Planner<'_> {
    /// Gives the condition `SecretAccessReady`.
    pub fn operators(
        &mut self,
        entitlement: Entitlement<'_>,
        policies: &Policies,
    ) -> TenantCondition {
        let Some(namespace) = self.held() else { return waiting_for_namespace() };
        let objects = self.objects(|_| true);
        let mut names: BTreeSet<_> = objects.iter().filter_map(|it| it.operator()).collect();
        if let Entitlement::Of(listed) = entitlement {
            names.extend(listed.iter().map(String::as_str));
        }

        // Each is planned by itself, so that one's failure keeps no other's access from narrowing.
        let mut conditions = Vec::new();
        for name in names {
            let result = match entitlement {
                Entitlement::Of(listed) | Entitlement::AtMost(listed)
                    if !listed.iter().any(|it| it == name) =>
                {
                    let objects = self.objects(|it| it.operator() == Some(name));
                    self.revoke(Task::Revoke, changes(&[], &objects, false))
                        .map(|()| not_requested())
                }
                Entitlement::Of(_) => self.operator(namespace, name, Some(policies)),
                _ => self.operator(namespace, name, None),
            };
            let condition = self.conclude(Area::Allowlist, result);
            if condition.reason == Reason::GateClosed {
                self.plan.shut_gates.push(name.into());
            }
            conditions.push(condition);
        }

        conditions.retain(|condition| condition.reason != Reason::NotRequested);
        match TenantCondition::worst(&conditions) {
            None => not_requested(),
            Some(worst) if worst.state == State::Ready => worst.clone(),
            Some(worst) => {
                let unready = conditions.iter().filter(|it| it.state != State::Ready);
                let message = some_of(unready.map(|it| &it.message), "\n");
                TenantCondition::new(worst.state, &worst.reason, message)
            }
        }
    }

    /// With no `policies` to consult, its access only narrows.
    fn operator(
        &mut self,
        namespace: &NamespaceState,
        name: &str,
        policies: Option<&Policies>,
    ) -> Result<TenantCondition, Halt> {
        let (config, mark, terminating) = (self.config, self.mark.clone(), namespace.terminating);
        let Some(operator) = config.workload_operators.get(name) else {
            return Ok(Reason::UnknownOperator.stalled(format!(
                "{name} is not among the chart's workloadOperators; add it there, or take it out of the profile"
            )));
        };
        let workloads = match self.observed.workloads.get(name) {
            Some(Ok(workloads)) => workloads,
            unknown => {
                let what =
                    unknown.and_then(|it| it.as_ref().err()).map_or("its workloads", |it| it);
                let message = format!(
                    "cannot list {what}, so {name}'s access stays as it is; see the controller's log"
                );
                return Err(Halt::Failed(Failure::transient(Reason::WorkloadsUnknown, message)));
            }
        };
        let allowlist = Allowlist::of(workloads.iter().map(|workload| &**workload));
        let objects = self.objects(|it| it.operator() == Some(name));
        // Outside a terminating namespace, a Role that somebody deleted is let go, pinned or not.
        let live: Vec<_> =
            objects.iter().copied().filter(|it| !it.terminating || terminating).collect();
        let access = OperatorAccess {
            name,
            operator,
            mark: &mark,
            allowlist: &allowlist,
            has_workloads: !workloads.is_empty(),
            seen: &live,
        };

        let (mut has, wanted) = (access.narrowed(false), access.wanted());
        self.revoke(Task::Revoke, changes(&has, &objects, terminating))?;
        if has != wanted {
            let Some(policies) = policies else { return Ok(waiting_for_namespace()) };
            if policies.guard_faults(config, Some(namespace)).is_empty() {
                has = access.narrowed(true);
                self.write(Task::GrantOperator(name.into()), changes(&has, &objects, terminating))?;
            }
            if has != wanted {
                self.pass_gate(&access, policies.gate_faults(config, name, Some(namespace)))?;
                self.write(
                    Task::WidenAllowlist(name.into()),
                    changes(&wanted, &objects, terminating),
                )?;
            }
        }
        Ok(match allowlist.faults.is_empty() {
            true => Reason::Granted
                .ready("each operator reaches only the Secrets that its workloads name"),
            false => Reason::WorkloadFailed.stalled(some_of(&allowlist.faults, "\n")),
        })
    }

    /// The policies must read as enforced, and then be seen to deny. A shut gate is a failure, and
    /// so is retried: a policy takes a moment to come into force, and no watch tells when it has.
    fn pass_gate(&mut self, access: &OperatorAccess<'_>, faults: Vec<String>) -> Result<(), Halt> {
        let name = access.name;
        let why = match faults.is_empty() {
            false => faults.join(", and "),
            true => match self.step(
                Task::ProveGuards(name.into()),
                NamespaceAction::ProveGuards { operator: name.into(), mark: self.mark.clone() },
            ) {
                Err(Halt::Failed(proof)) if proof.reason == Reason::GateClosed => proof.message,
                other => return other,
            },
        };
        let waiting = match access.waiting() {
            secrets if secrets.is_empty() => "its Role".into(),
            secrets => format!("Secrets {}", some_of(secrets, ", ")),
        };
        let message = format!("{name} waits for {waiting}, because {why}");
        Err(Halt::Failed(Failure::transient(Reason::GateClosed, message)))
    }
}
