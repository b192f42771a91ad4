//! Where [`plan`] leads, found by carrying it out in memory. The plugin prints this.
//!
//! It assumes what it cannot know: that the guards deny, that providers do as they are asked, and
//! that operators finalize their workloads.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Area, Failure, Goal, LiveWorkload, Mode, NamespaceAction, ObjectWrite, Observed,
    ObservedNamespace, ProviderResult, TenantEdit, TenantPlan,
    children::{Child, ChildKind},
    credentials::{ObservedSecret, secret_name},
    deletion, plan,
    pods::SETTLING,
    retention::RecordWrite,
    shared_secrets::ObservedAccount,
};
use crate::{
    api::DeletionStage, config::Config, names, namespace::NamespaceState,
    policy::objects::ObservedObject, record, request::StoredRequest, suspension::SuspensionStage,
    tenant::Tenant,
};

/// A tenant, once nothing more would be done for it.
pub struct Forecast {
    /// The plan that it settles on. Its status is the one that would be published.
    pub plan: TenantPlan,
    pub namespaces: BTreeMap<String, NamespaceForecast>,
    /// The requests in its home that remain, each with the status that would be published.
    pub requests: Vec<StoredRequest>,
}

#[derive(Debug, Default)]
pub struct NamespaceForecast {
    /// `None` if it would not exist.
    pub state: Option<Arc<NamespaceState>>,
    /// What each object that is written ends as. `None` if it is deleted.
    pub objects: BTreeMap<(ChildKind, String), Option<Child>>,
    /// The copies of Secrets that are written (true) or deleted (false).
    pub secrets: BTreeMap<String, bool>,
    /// Likewise the profile's objects, by their place in `objectKinds` and their name.
    pub profile_objects: BTreeMap<(usize, String), Option<Value>>,
    /// The `imagePullSecrets` of the `default` ServiceAccount, if they change.
    pub pull_secrets: Option<Vec<String>>,
    pub deleted_workloads: Vec<LiveWorkload>,
    /// The workloads that somebody would have to delete first.
    pub awaited_workloads: Vec<LiveWorkload>,
}

/// Plans until nothing is left to do at `now`.
pub fn forecast(
    config: &Config,
    tenant: &Tenant,
    mut observed: Observed,
    mut now: Timestamp,
) -> Forecast {
    let (mut tenant, began) = (tenant.clone(), now);
    let mut namespaces = BTreeMap::<String, NamespaceForecast>::new();
    observed.budget.is_live = true;
    let last = loop {
        let next = plan(config, &tenant, &observed, now);
        if next.has_steps() {
            for (name, namespace) in &mut observed.namespaces {
                let forecast = namespaces.entry(name.clone()).or_default();
                for step in next.namespaces.get(name).iter().flat_map(|it| &it.steps) {
                    let result = forecast.carry_out(name, namespace, &step.action);
                    namespace.attempts.insert(step.task.clone(), result);
                }
            }
            for record in next.records.iter().map(RecordWrite::record) {
                observed.retention.note(&record.name, Ok(Some(record.clone())));
            }
            for write in &next.requests.writes {
                observed.requests.note(write, Ok(write.applied().into()));
            }
        } else if let Some(TenantEdit::NoteGrants(grants)) = &next.edit {
            (tenant.status.grants, observed.budget.has_noted_grants) = (grants.clone(), true);
        } else if answer_providers(config, &mut tenant, &mut observed, &next) {
            // A new record can call for more steps, and would start another reconcile.
            observed.namespaces.values_mut().for_each(|it| it.attempts.clear());
        } else if now == began && observed.namespaces.values().any(is_resuming) {
            now = now.saturating_add(SETTLING).unwrap_or(Timestamp::MAX);
        } else if !finalize_workloads(&mut observed, &mut namespaces) {
            match next.edit {
                Some(TenantEdit::AddFinalizer) => {
                    tenant.finalizers.push(names::CLEANUP_FINALIZER.into())
                }
                Some(TenantEdit::RecordStage) => tenant.status = next.status,
                _ => break next,
            }
        }
    };
    for (name, namespace) in observed.namespaces {
        namespaces.entry(name).or_default().state = namespace.state;
    }
    let published = |request: &Arc<StoredRequest>| {
        let write = last.requests.statuses.iter().find(|it| it.request.name == request.name);
        write.map_or_else(|| StoredRequest::clone(request), |write| write.applied())
    };
    Forecast {
        requests: observed.requests.all.iter().map(published).collect(),
        plan: last,
        namespaces,
    }
}

/// Gives the plan that a deletion at `now` would begin with, and where it ends once any grace
/// period has passed and any hold is lifted.
pub fn forecast_deletion(
    config: &Config,
    tenant: &Tenant,
    observed: Observed,
    now: Timestamp,
) -> (TenantPlan, Forecast) {
    let mut tenant = tenant.clone();
    tenant.deleted.get_or_insert(now);
    let first = plan(config, &tenant, &observed, now);
    if matches!(first.mode, Mode::Waiting(_) | Mode::Held) {
        tenant.status.deletion = Some(match deletion::destroys(&tenant) {
            true => DeletionStage::Purging,
            false => DeletionStage::Retaining,
        });
        tenant.spec = Ok(tenant.spec.unwrap_or_default());
    }
    (first, forecast(config, &tenant, observed, now))
}

/// What a tenant that is being purged loses at once, however long the rest of the purge takes.
pub fn forecast_revocation(
    config: &Config,
    tenant: &Tenant,
    mut observed: Observed,
    now: Timestamp,
) -> Forecast {
    let mut next = plan(config, tenant, &observed, now);
    next.providers.retain(|_, asked| asked.goal == Goal::Ensure);
    let mut namespaces = BTreeMap::<String, NamespaceForecast>::new();
    for (name, namespace) in &mut observed.namespaces {
        let forecast = namespaces.entry(name.clone()).or_default();
        let steps = next.namespaces.get(name).into_iter().flat_map(|it| &it.steps);
        for step in steps.filter(|step| step.task.area() != Area::Teardown) {
            let result = forecast.carry_out(name, namespace, &step.action);
            namespace.attempts.insert(step.task.clone(), result);
        }
        forecast.state = namespace.state.clone();
    }
    Forecast { plan: next, namespaces, requests: Vec::new() }
}

fn is_resuming(namespace: &ObservedNamespace) -> bool {
    namespace.state.as_ref().is_some_and(|it| it.suspension() == Some(SuspensionStage::Resuming))
}

/// Gives whether any provider had something to answer.
fn answer_providers(
    config: &Config,
    tenant: &mut Tenant,
    observed: &mut Observed,
    next: &TenantPlan,
) -> bool {
    let mut answered = false;
    for (part, plan) in &next.providers {
        let (Some(provider), None) = (part.provider(), plan.outcome(observed, *part)) else {
            continue;
        };
        let mut outcome = Ok(Arc::default());
        if let (Goal::Ensure, Err(error)) = (plan.goal, provider.holdings(tenant)) {
            outcome = Err(Failure::unreadable_record(*part, &error).condition());
        } else if plan.goal == Goal::Ensure {
            let after = provider.record_after(tenant, &plan.resources, plan.credentials_revision);
            tenant.annotations.insert(record::annotation(*part), after.to_string());
            let name = secret_name(*part).filter(|_| !plan.resources.is_empty());
            if let Some((home, name)) = observed.namespaces.get_mut(&tenant.target).zip(name) {
                let revision = plan.credentials_revision;
                if home.secrets.get(name).is_none_or(|it| it.revision != Some(revision)) {
                    let issued = ObservedSecret::issued(
                        &tenant.target,
                        name,
                        &tenant.mark(config),
                        revision,
                    );
                    home.secrets.insert(name.into(), issued);
                }
            }
        }
        let kept = if plan.goal == Goal::Retain { tenant.holdings(*part) } else { Vec::new() };
        observed
            .providers
            .insert(*part, ProviderResult { plan: plan.clone().into(), outcome, kept });
        answered = true;
    }
    answered
}

/// Lets the workloads go that a teardown waits for. Gives whether there were any.
fn finalize_workloads(
    observed: &mut Observed,
    namespaces: &mut BTreeMap<String, NamespaceForecast>,
) -> bool {
    let mut any = false;
    for (name, namespace) in &mut observed.namespaces {
        let forecast = namespaces.entry(name.clone()).or_default();
        let remaining = std::mem::take(&mut namespace.live_workloads);
        if !remaining.is_empty() {
            any = true;
            namespace.workloads.values_mut().flatten().for_each(Vec::clear);
            let awaited =
                remaining.into_iter().filter(|it| !forecast.deleted_workloads.contains(it));
            forecast.awaited_workloads = awaited.collect();
        }
    }
    any
}

impl NamespaceForecast {
    fn carry_out(
        &mut self,
        name: &str,
        namespace: &mut ObservedNamespace,
        action: &NamespaceAction,
    ) -> Result<(), Failure> {
        match action {
            NamespaceAction::Create(edit)
            | NamespaceAction::Adopt(edit)
            | NamespaceAction::Edit(edit) => {
                let state =
                    namespace.state.get_or_insert_with(|| NamespaceState::bare(name).into());
                edit.apply_to(Arc::make_mut(state));
                namespace.account.get_or_insert_default();
            }
            NamespaceAction::Delete => namespace.state = None,
            NamespaceAction::CopySecret { name: copy, mark, source, .. } => {
                namespace.secrets.insert(copy.clone(), source.copied(name, copy, mark));
                self.secrets.insert(copy.clone(), true);
            }
            NamespaceAction::DeleteSecret(copy) => {
                namespace.secrets.remove(&copy.name);
                self.secrets.insert(copy.name.clone(), false);
            }
            NamespaceAction::SetPullSecrets(account, names) => {
                let account = ObservedAccount { pull_secrets: names.clone(), ..account.clone() };
                (namespace.account, self.pull_secrets) =
                    (Some(account.into()), Some(names.clone()));
            }
            NamespaceAction::PutObject { kind, manifest } => {
                let object = Deserialize::deserialize(manifest).expect("a manifest is an object");
                let written = ObservedObject::read(*kind, &object);
                let key = (*kind, written.name.clone());
                let mut there = namespace.profile_objects.iter();
                if there.any(|it| (it.kind, &it.name) == (key.0, &key.1) && !it.is_from_profile) {
                    let kind = manifest["kind"].as_str().unwrap_or_default();
                    return Err(Failure::name_taken(kind, &key.1, name));
                }
                namespace.set_profile_object(key.0, &key.1, Some(written.into()));
                self.profile_objects.insert(key, Some(manifest.clone()));
            }
            NamespaceAction::DeleteObject(object) => {
                namespace.set_profile_object(object.kind, &object.name, None);
                self.profile_objects.insert((object.kind, object.name.clone()), None);
            }
            NamespaceAction::Write(writes) => {
                return writes.iter().try_for_each(|write| self.write(name, namespace, write));
            }
            NamespaceAction::ProveGuards { .. }
            | NamespaceAction::ListPods
            | NamespaceAction::WakeWorkloads(_) => {}
            NamespaceAction::ProbeBan => {
                let stage = namespace.state.as_ref().and_then(|it| it.suspension());
                namespace.pods.is_banned = stage == Some(SuspensionStage::Suspended);
            }
            NamespaceAction::DeletePods(_) => namespace.pods.running.clear(),
            NamespaceAction::ListWorkloads(resources) => {
                let workloads = namespace.workloads.values().flatten().flatten();
                let live = workloads.filter_map(|workload| {
                    Some(LiveWorkload {
                        resource: resources.iter().find(|it| it.kind == workload.kind)?.clone(),
                        name: workload.name.clone(),
                        uid: workload.uid.clone(),
                        terminating: workload.terminating,
                        finalizers: Vec::new(),
                    })
                });
                namespace.live_workloads = live.collect();
            }
            NamespaceAction::DeleteWorkloads(workloads) => {
                self.deleted_workloads.clone_from(workloads)
            }
        }
        Ok(())
    }

    fn write(
        &mut self,
        name: &str,
        namespace: &mut ObservedNamespace,
        write: &ObjectWrite,
    ) -> Result<(), Failure> {
        match write {
            ObjectWrite::Create(child)
                if namespace.objects.iter().any(|it| child.is(it) && !it.marked) =>
            {
                return Err(child.name_taken(name));
            }
            ObjectWrite::Create(child) | ObjectWrite::Update(child, _) => {
                let mut written = child.as_observed(name);
                let old = namespace.objects.iter().find(|it| child.is(it));
                written.amounts = written.amounts.in_force(old.map(|old| &old.amounts));
                written.resource_version =
                    format!("{}+", old.map_or("", |old| &old.resource_version));
                namespace.put(written.into());
                self.objects.insert((child.kind, child.name.clone()), Some(child.clone()));
            }
            ObjectWrite::Delete(object) => {
                namespace.remove(object);
                self.objects.insert((object.kind, object.name.clone()), None);
            }
        }
        Ok(())
    }
}
