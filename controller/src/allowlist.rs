//! Workload operators' access to a namespace: their tenant Role, and their Secret allowlists.

use std::sync::Arc;

use tenure_shared::{
    allowlist::{Allowlist, Workload},
    config::WorkloadOperator,
    mark::Mark,
    namespace::NamespaceState,
    plan::{
        access::OperatorAccess,
        children::{Child, ObservedChild, changes},
        reasons,
        status::{State, TenantCondition},
    },
    process,
    violation::some_of,
};

use crate::{children::apply, context::Context, converge, step::Failure};

#[derive(Clone, Copy)]
pub enum Entitlement<'a> {
    /// These operators, and no others.
    Of(&'a [String]),
    /// The others lose their access, and these gain none: the boundary does not stand.
    AtMost(&'a [String]),
    /// Who has access keeps it, and it only narrows: the tenant is unsound, missing or going.
    Frozen,
}

pub async fn sync(
    ctx: &Context,
    namespace: &NamespaceState,
    mark: &Mark,
    entitlement: Entitlement<'_>,
) -> Result<TenantCondition, Failure> {
    let seen = ctx.children_in(&namespace.name);
    let mut operators: Vec<&str> = seen.iter().filter_map(|seen| seen.operator()).collect();
    if let Entitlement::Of(listed) = entitlement {
        operators.extend(listed.iter().map(String::as_str));
    }
    operators.sort_unstable();
    operators.dedup();

    let may_widen = matches!(entitlement, Entitlement::Of(_));
    // One operator's failure must not keep another's access from narrowing.
    let mut results = Vec::new();
    for name in &operators {
        let is_listed = match entitlement {
            Entitlement::Of(listed) | Entitlement::AtMost(listed) => {
                listed.iter().any(|listed| listed == name)
            }
            Entitlement::Frozen => true,
        };
        let operator = Operator { ctx, namespace, mark, name };
        results.push(match (ctx.config.workload_operators.get(*name), is_listed) {
            (_, false) => operator.apply(&[], &operator.seen()).await.map(|()| None),
            (Some(config), _) => operator.sync(config, may_widen).await.map(Some),
            (None, _) => Ok(Some(TenantCondition::stalled(
                "UnknownOperator",
                format!("{name} is not among the chart's workloadOperators; add it there, or take it out of the profile"),
            ))),
        });
    }

    let is_shut = |result: &Result<Option<TenantCondition>, _>| matches!(result, Ok(Some(standing)) if standing.reason == reasons::GATE_CLOSED);
    let shut = operators.iter().zip(&results).filter(|(_, result)| is_shut(result));
    let shut: Vec<_> = shut.map(|(name, _)| name.to_string()).collect();
    let has_shut_gate = !shut.is_empty();
    match has_shut_gate {
        true => ctx.shut_gates.lock().insert(namespace.name.clone(), shut),
        false => ctx.shut_gates.lock().remove(&namespace.name),
    };

    let standings: Vec<_> =
        results.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
    let Some(worst) = TenantCondition::worst(&standings) else {
        return Ok(converge::not_requested());
    };
    if worst.state == State::Ready {
        return Ok(worst.clone());
    }
    let messages = standings
        .iter()
        .filter(|standing| standing.state != State::Ready)
        .map(|standing| &standing.message);
    let message = some_of(messages, "\n");
    // A guard that is stored takes a moment to bite, and no watch tells when it does.
    match has_shut_gate {
        true => Err(Failure::transient(reasons::GATE_CLOSED, message)),
        false => Ok(TenantCondition::new(worst.state, &worst.reason, message)),
    }
}

/// Takes away all that Tenure has granted in a namespace, to people and to operators.
pub async fn withdraw(ctx: &Context, namespace: &str) -> Result<(), Failure> {
    let seen = ctx.children_in(namespace);
    let grants: Vec<_> =
        seen.iter().map(Arc::as_ref).filter(|seen| seen.kind.grants_access()).collect();
    apply(ctx, namespace, changes(&[], &grants, false)).await
}

struct Operator<'a> {
    ctx: &'a Context,
    namespace: &'a NamespaceState,
    mark: &'a Mark,
    name: &'a str,
}

impl Operator<'_> {
    fn seen(&self) -> Vec<Arc<ObservedChild>> {
        let mut seen = self.ctx.children_in(&self.namespace.name);
        seen.retain(|seen| seen.operator() == Some(self.name));
        seen
    }

    async fn apply(&self, wanted: &[Child], seen: &[Arc<ObservedChild>]) -> Result<(), Failure> {
        let seen: Vec<_> = seen.iter().map(Arc::as_ref).collect();
        apply(self.ctx, &self.namespace.name, changes(wanted, &seen, self.namespace.terminating))
            .await
    }

    fn workloads(&self) -> Result<Vec<Arc<Workload>>, Failure> {
        let caches = &self.ctx.workloads[self.name];
        if let Some(unknown) = caches.iter().find(|cache| !cache.is_synced()) {
            let message = format!(
                "cannot list {}, so {}'s access stays as it is; see the controller's log",
                unknown.resource.plural, self.name
            );
            return Err(Failure::transient("WorkloadsUnknown", message));
        }
        Ok(caches.iter().flat_map(|cache| cache.in_namespace(&self.namespace.name)).collect())
    }

    async fn sync(
        &self,
        operator: &WorkloadOperator,
        may_widen: bool,
    ) -> Result<TenantCondition, Failure> {
        let Self { ctx, namespace, mark, name } = *self;
        let workloads = self.workloads()?;
        let allowlist = Allowlist::of(workloads.iter().map(Arc::as_ref));
        let seen = self.seen();
        // Outside a terminating namespace, a Role that somebody deleted is let go, pinned or not.
        let live: Vec<_> = seen
            .iter()
            .map(Arc::as_ref)
            .filter(|seen| !seen.terminating || namespace.terminating)
            .collect();
        let access = OperatorAccess {
            name,
            operator,
            mark,
            allowlist: &allowlist,
            has_workloads: !workloads.is_empty(),
            seen: &live,
        };

        // Narrowing comes first and by itself, so that nothing that stops a widening delays it.
        let policies = ctx.policies();
        let narrowed = access
            .narrowed(may_widen && policies.guard_faults(&ctx.config, Some(namespace)).is_empty());
        // Against what it was planned from: the cache may have lost one since, which is not to be made.
        self.apply(&narrowed, &seen).await?;

        let wanted = access.wanted();
        if wanted != narrowed {
            if !may_widen {
                return Ok(converge::waiting_for_namespace());
            }
            let mut faults = policies.gate_faults(&ctx.config, name, Some(namespace));
            if faults.is_empty() {
                let proof =
                    process::prove_guards(&ctx.client, &ctx.config, mark, &namespace.name, name)
                        .await;
                faults = proof
                    .map_err(|error| Failure::kubernetes("prove that the guards deny", &error))?;
            }
            if !faults.is_empty() {
                let waiting = Some(access.waiting()).filter(|secrets| !secrets.is_empty());
                let waiting = waiting.map_or("its Role".into(), |secrets| {
                    format!("Secrets {}", some_of(secrets, ", "))
                });
                let message =
                    format!("{name} waits for {waiting}, because {}", faults.join(", and "));
                return Ok(TenantCondition::new(State::Failing, reasons::GATE_CLOSED, message));
            }
            self.apply(&wanted, &self.seen()).await?;
        }
        Ok(match allowlist.faults.is_empty() {
            true => TenantCondition::ready(
                "Granted",
                "each operator reaches only the Secrets that its workloads name",
            ),
            false => {
                TenantCondition::stalled(reasons::WORKLOAD_FAILED, some_of(&allowlist.faults, "\n"))
            }
        })
    }
}
