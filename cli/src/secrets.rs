//! `secrets`: what each workload operator may reach in a namespace, set against what is asked for.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use tenure_shared::{
    allowlist::{self, Access, Allowlist},
    api::SECRET_ACCESS_READY,
    config::Config,
    plan::{Boundary, access::OperatorAccess, children::ChildKind},
    tenant::{Tenant, read_profile},
    violation::some_of,
};

use crate::{
    cluster::{Cluster, OrCannot},
    contents::{self, Contents},
    output::{BAD, Exit, GOOD, PLAIN, Page, Report, WARY},
    reference::Kind,
};

#[derive(Default, Serialize)]
pub struct Secrets {
    namespace: String,
    secrets: Vec<Entry>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Entry {
    operator: String,
    secret: String,
    access: Access,
    state: State,
    workloads: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
enum State {
    Allowed,
    /// Asked for, and not granted yet.
    Waiting,
    /// Asked for, by an operator that has no place here.
    Refused,
    /// Still granted, though no workload names it.
    Unneeded,
}

pub async fn run(cluster: &Cluster, name: &str) -> Result<Secrets> {
    let config = cluster.config().await?;
    let (namespace, policies, contents) = futures::try_join!(
        cluster.find_namespace(name),
        cluster.policies(),
        Contents::read(cluster, &config, name),
    )?;
    let namespace = namespace.with_context(|| format!("namespace {name} is not found"))?;
    if let Some(why) = contents.forbidden_workloads.values().next() {
        bail!("{why}; this takes the right to list them there");
    }
    let mark = namespace.mark();
    let holder = match mark.as_ref().filter(|mark| !mark.retained) {
        Some(mark) => cluster.find_tenant(&config, &mark.tenant).await?,
        None => None,
    };
    let mut listed = holder.iter().flat_map(|holder| &holder.status.namespaces);
    let has_left = listed.any(|it| it.namespace == name && it.left);
    let holder = holder.filter(|_| !has_left);
    let entitled = match &holder {
        Some(holder) => operators_of(cluster, &config, holder).await?,
        None => Vec::new(),
    };

    let mut report = Secrets { namespace: name.into(), ..Secrets::default() };
    if has_left {
        report.notes.push(format!("namespace {name} has left its tenant, so nothing is granted"));
    } else if holder.is_none() {
        report.notes.push(format!("no tenant holds namespace {name}, so nothing new is granted"));
    }
    for (operator, settings) in &config.workload_operators {
        let allowlist = Allowlist::of(contents.workloads_of(operator));
        let objects = contents.access_of(operator);
        let plan = mark.as_ref().map(|mark| OperatorAccess {
            name: operator,
            operator: settings,
            mark,
            allowlist: &allowlist,
            has_workloads: true,
            seen: &objects,
        });
        let lacking = if entitled.contains(operator) { State::Waiting } else { State::Refused };
        let first = report.secrets.len();
        for access in Access::ALL {
            let granted = plan.as_ref().map(|plan| plan.granted(access)).unwrap_or_default();
            let role = access.role(operator);
            let role =
                objects.iter().find(|child| child.kind == ChildKind::Role && child.name == role);
            let mut names = allowlist.names(access);
            names
                .extend(role.iter().flat_map(|role| contents::secret_names(contents.fields(role))));
            for secret in names {
                let workloads = allowlist.secrets.get(&(access, secret.clone())).cloned();
                let state = match workloads {
                    None => State::Unneeded,
                    Some(_) if granted.contains(&secret) => State::Allowed,
                    Some(_) => lacking,
                };
                let (operator, workloads) = (operator.clone(), workloads.unwrap_or_default());
                report.secrets.push(Entry { operator, secret, access, state, workloads });
            }
            if role.is_some_and(|role| allowlist::allows(&role.rules, "create", None)) {
                let policies = settings.required_policies.join(", ");
                report.notes.push(format!(
                    "{operator} may also create Secrets, as far as {policies} lets it"
                ));
            }
        }
        let has = |state| report.secrets[first..].iter().any(|entry| entry.state == state);
        let faults = policies.gate_faults(&config, operator, Some(&namespace));
        let why = match &holder {
            Some(_) if lacking == State::Waiting && !faults.is_empty() => Some(format!(
                "the gate is shut for {operator}, because {}; enforce that policy",
                faults.join(", and ")
            )),
            Some(holder) if has(State::Waiting) => Some(why_waiting(holder)),
            Some(holder) if has(State::Refused) => Some(format!(
                "profile {:?} is missing, or does not list {operator} in workloadOperators",
                holder.profile_name()
            )),
            _ => None,
        };
        report.notes.extend(why.into_iter().chain(allowlist.faults));
    }
    Ok(report)
}

async fn operators_of(cluster: &Cluster, config: &Config, tenant: &Tenant) -> Result<Vec<String>> {
    let profiles = cluster.api(&Kind::Profile.api_resource(), "");
    let profile = profiles.get_opt(tenant.profile_name()).await.or_cannot("read the profile")?;
    Ok(match (&tenant.spec, profile.as_ref().map(read_profile)) {
        (Ok(spec), Some(Ok(profile))) => {
            Boundary::of(config, tenant, spec, &profile, None).operators
        }
        _ => Vec::new(),
    })
}

/// Only the controller can tell that a guard exists and is not enforced.
fn why_waiting(holder: &Tenant) -> String {
    let conditions = [SECRET_ACCESS_READY, "Provisioned"].map(|name| holder.status.condition(name));
    match conditions.into_iter().flatten().find(|condition| condition.status != "True") {
        Some(condition) => condition.message.clone(),
        None => "the controller has yet to grant what waits; see kubectl tenure doctor".into(),
    }
}

impl Report for Secrets {
    fn write(&self, page: &mut Page) {
        match self.secrets.is_empty() {
            true => page.line(format!("Tenure grants no Secret in namespace {}.", self.namespace)),
            false => page.header(["OPERATOR", "SECRET", "ACCESS", "STATE", "NEEDED BY"]),
        }
        for Entry { operator, secret, access, state, workloads } in &self.secrets {
            let style = match state {
                State::Allowed => GOOD,
                State::Refused => BAD,
                _ => WARY,
            };
            page.row([
                (PLAIN, operator.clone()),
                (PLAIN, secret.clone()),
                (PLAIN, access.to_string()),
                (style, contents::text(&serde_json::json!(state))),
                (
                    PLAIN,
                    if workloads.is_empty() { "<none>".into() } else { some_of(workloads, ", ") },
                ),
            ]);
        }
        self.notes.iter().for_each(|note| page.message("", WARY, "note: ", note));
    }

    fn exit(&self) -> Exit {
        Exit::Clean
    }
}
