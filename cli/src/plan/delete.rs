//! Planning `kubectl delete`: what is destroyed, what is retained, and what would hold it up.

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{
    ResourceExt,
    api::{ApiResource, DeleteParams},
};
use tenure_shared::{
    api::{DEFAULT_PROFILE, Part},
    config::Config,
    plan::{
        Mode, TenantPlan, deletion,
        forecast::{NamespaceForecast, forecast_deletion},
        status,
    },
    providers,
    reason::Reason,
    rules,
    tenant::Tenant,
    violation::{self, some_of},
};

use super::{Action, Effect, Entry, ObjectOutcome, Plan, changes, requests, warnings};
use crate::{
    args::Files,
    cluster::{CONCURRENCY, Cluster, OrCannot, is_forbidden},
    contents::{Contents, TeamContents},
    copies,
    files::{Input, Placement},
    fleet::Fleet,
    reference::{Kind, Reference},
};

pub async fn delete(cluster: &Cluster, files: &Files, named: &[String]) -> Result<Plan> {
    let mut plan = Plan::default();
    let mut doomed: Vec<_> =
        named.iter().map(|text| Reference::given(cluster, text)).collect::<Result<_>>()?;
    if named.is_empty() {
        let placement =
            Placement { chosen: cluster.chosen_namespace.as_deref(), default: cluster.namespace() };
        let input = Input::read(files, placement)?;
        (plan.problems, plan.skipped) = (input.problems, input.others);
        plan.skipped_files = input.skipped_files;
        doomed.extend(input.manifests.into_iter().map(|manifest| manifest.reference));
        plan.skipped -= doomed.iter().filter(|it| it.kind == Kind::Namespace).count();
    }
    doomed.sort();
    doomed.dedup();

    let fleet = Fleet::read(cluster, cluster.config().await?).await?;
    let deletion = Deletion::of(&fleet, &doomed);
    let entries = stream::iter(&doomed).map(|reference| deletion.foresee(cluster, reference));
    plan.objects = entries.buffered(CONCURRENCY).try_collect().await?;
    // A file may outlive its objects, but a name that is typed and not found is a mistake.
    for entry in plan.objects.iter().filter(|_| !named.is_empty()) {
        ensure!(entry.outcome != ObjectOutcome::Absent, "{} is not found", entry.object);
    }
    Ok(plan)
}

fn goes(doomed: &[Reference], tenant: &Tenant) -> bool {
    let is_doomed = doomed.binary_search(&(&tenant.key).into()).is_ok();
    tenant.deleted.is_some() || (is_doomed && rules::check_delete(tenant).is_none())
}

/// How many tenants would then be terminating that destroy something.
fn destroying(fleet: &Fleet, doomed: &[Reference]) -> usize {
    let destroys = |tenant: &&Tenant| {
        deletion::destroys_anything(&fleet.config, tenant, fleet.namespaces.get(&tenant.target))
    };
    fleet.tenants().filter(|it| goes(doomed, it)).filter(destroys).count()
}

pub struct Deletion<'a> {
    fleet: &'a Fleet,
    /// Sorted.
    doomed: &'a [Reference],
    destroying: usize,
}

impl<'a> Deletion<'a> {
    pub fn of(fleet: &'a Fleet, doomed: &'a [Reference]) -> Self {
        Self { fleet, doomed, destroying: destroying(fleet, doomed) }
    }

    pub async fn foresee(&self, cluster: &Cluster, reference: &Reference) -> Result<Entry> {
        let mut entry = Entry::new(reference, None, ObjectOutcome::Deleted);
        let tenant = reference.tenant().ok().and_then(|key| self.fleet.tenant(&key));
        let exists = match reference.kind {
            Kind::Tenant(_) => tenant.is_some(),
            Kind::Profile => self.fleet.profiles.contains_key(&reference.name),
            Kind::Request => match &self.fleet.requests_unknown {
                Some(why) => bail!("{why}"),
                None => self.fleet.request(&reference.namespace, &reference.name).is_some(),
            },
            Kind::Namespace => self.fleet.namespaces.contains_key(&reference.name),
        };
        if !exists {
            return Ok(Entry { outcome: ObjectOutcome::Absent, ..entry });
        }
        let api = cluster.api(&reference.kind.api_resource(), &reference.namespace);
        match api.delete(&reference.name, &DeleteParams::default().dry_run()).await {
            Err(kube::Error::Api(refusal)) if refusal.code == 403 || refusal.code == 422 => {
                return Ok(entry.refused(vec![refusal.message]));
            }
            answer => {
                drop(answer.or_cannot(format_args!("make a dry run of deleting {reference}"))?)
            }
        }
        match (tenant, reference.kind) {
            (Some(tenant), _) => self.take_down(cluster, tenant, &mut entry).await?,
            (_, Kind::Namespace) => destroy(cluster, &reference.name, &mut entry).await?,
            (_, Kind::Request) => self.take_request(cluster, reference, &mut entry).await?,
            _ => self.orphan(&reference.name, &mut entry),
        }
        Ok(entry)
    }

    async fn take_request(
        &self,
        cluster: &Cluster,
        Reference { namespace, name, .. }: &Reference,
        entry: &mut Entry,
    ) -> Result<()> {
        let Self { fleet, doomed, .. } = *self;
        let Some((tenant, request)) =
            fleet.tenant_at(namespace).zip(fleet.request(namespace, name))
        else {
            entry.warnings.push("no tenant serves it, so nothing else is touched".into());
            return Ok(());
        };
        if goes(doomed, tenant) {
            entry.warnings.push(format!("its namespace goes or stays with {}", tenant.key));
            return Ok(());
        }
        requests::take_down(cluster, fleet, doomed, tenant, request, entry).await
    }

    pub async fn take_down(
        &self,
        cluster: &Cluster,
        tenant: &Tenant,
        entry: &mut Entry,
    ) -> Result<()> {
        let (fleet, held) = (self.fleet, self.fleet.held_namespaces(tenant));
        let contents = match held.is_empty() {
            true => TeamContents::default(),
            false => TeamContents::read(cluster, fleet, fleet, tenant).await?,
        };
        let destroyed = self.tear_down(tenant, &contents, Timestamp::now(), entry);
        entry.unknown.extend(contents.unknown());
        // A namespace that is in the files has an entry of its own.
        let is_doomed = |name: &String| {
            self.doomed.iter().any(|it| it.kind == Kind::Namespace && it.name == *name)
        };
        for name in held.iter().map(|it| &it.name).filter(|name| !is_doomed(name)) {
            let kept = "with its contents, labels, quota and limits";
            let mut told = Entry::scratch();
            match destroyed.contains(name) {
                true => destroy(cluster, name, &mut told).await?,
                false => told.effects.push(Action::Retain.on("Namespace", name).noting(kept)),
            }
            entry.absorb(told, (held.len() > 1).then_some(name));
        }
        Ok(())
    }

    fn orphan(&self, profile: &str, entry: &mut Entry) {
        let stays = |tenant: &&Tenant| self.doomed.binary_search(&(&tenant.key).into()).is_err();
        entry.reaches =
            self.fleet.users_of(profile).filter(stays).map(|it| it.key.to_string()).collect();
        let Fleet { config, profiles, .. } = self.fleet;
        let is_rewritten = |charts| {
            self.fleet.users_of(profile).next().is_none()
                || profiles.get(profile) == Some(&violation::decode("spec", charts))
        };
        if profile == DEFAULT_PROFILE && config.default_profile.as_ref().is_some_and(is_rewritten) {
            entry
                .warnings
                .push("the controller would write it again from the chart's values".into());
        } else if !entry.reaches.is_empty() {
            entry
                .warnings
                .push("each of those would be Degraded, and be granted nothing new".into());
        }
    }

    /// Tells all but the fate of the namespaces, and gives those that are destroyed.
    fn tear_down(
        &self,
        tenant: &Tenant,
        contents: &TeamContents,
        now: Timestamp,
        entry: &mut Entry,
    ) -> Vec<String> {
        let (config, mut observed) = (&self.fleet.config, self.fleet.observed(tenant, contents));
        observed.deletion.destroying = self.destroying;
        let (first, end) = forecast_deletion(config, tenant, observed, now);
        entry.warnings.extend(beginning(config, tenant, &first, now));
        let (held, mut destroyed) = (self.fleet.held_namespaces(tenant), Vec::new());
        if first.mode == Mode::Release {
            return destroyed;
        }

        for name in held.iter().map(|it| &it.name) {
            let Some(forecast) = end.namespaces.get(name) else { continue };
            let (contents, mut told) = (contents.of(name), Entry::scratch());
            let deleted = forecast.deleted_workloads.iter();
            told.effects.extend(deleted.map(|it| Action::Destroy.on(&it.resource.kind, &it.name)));
            if forecast.state.as_ref().is_none_or(|it| it.terminating) {
                destroyed.push(name.clone());
            } else {
                told.effects.extend(changes::in_namespace(config, contents, forecast));
                told.effects.extend(issued_secrets(tenant).filter(|_| *name == tenant.target));
                told.warnings.extend(workloads_left(contents, forecast));
                let foreign = warnings::foreign_bindings(contents);
                told.warnings.extend(foreign.filter(|_| tenant.key.is_platform()));
            }
            entry.absorb(told, (held.len() > 1).then_some(name));
        }

        let action = if end.plan.mode == Mode::Retain { Action::Retain } else { Action::Destroy };
        let provided = deletion::provided_resources(config, tenant).into_iter();
        let recorded = Vec::from_iter(Part::PROVIDED.iter().flat_map(|it| tenant.holdings(*it)));
        entry.effects.extend(provided.map(|(names, name)| {
            let effect = action.on(names.kind, &name);
            match tenant.is_suspended(now) && recorded.iter().all(|it| it.name != name) {
                true => effect.noting("if it exists; none is made during a suspension"),
                false => effect,
            }
        }));
        if end.plan.edit.is_none() {
            let why = status::summary(&end.plan.status);
            entry.warnings.extend(why.map(|why| format!("it would not finish: {}", why.message)));
        }
        destroyed
    }
}

/// The providers take these out of a home that stays.
fn issued_secrets(tenant: &Tenant) -> impl Iterator<Item = Effect> {
    let in_service = providers::all().filter(|(part, _)| copies::is_in_service(tenant, *part));
    let secrets = in_service.filter_map(|(_, provider)| provider.names().secret);
    secrets.map(|secret| Action::Remove.on("Secret", secret))
}

/// When the teardown would begin, if that is worth a warning.
fn beginning(
    config: &Config,
    tenant: &Tenant,
    first: &TenantPlan,
    now: Timestamp,
) -> Option<String> {
    let (name, why) = (&tenant.key.name, status::summary(&first.status));
    Some(match first.mode {
        Mode::Release => "it owns nothing, so nothing else is touched".into(),
        Mode::Held => match why.filter(|why| why.reason != Reason::DeletionHeld) {
            Some(why) => format!("it would be held: {}", why.message),
            None => format!(
                "it would be held, as over {} tenants would be terminating at once or it is held already; \
                 kubectl tenure confirm-delete {name} lets it go on",
                config.max_concurrent_deletions
            ),
        },
        Mode::Waiting(until) => format!(
            "this begins after {:#}; to undo it until then: kubectl tenure restore {name}",
            jiff::SignedDuration::from_secs(until.duration_since(now).as_secs())
        ),
        Mode::Purge if tenant.key.is_platform() => {
            "this begins at once, with no grace period".into()
        }
        _ => return None,
    })
}

fn workloads_left(contents: &Contents, forecast: &NamespaceForecast) -> Option<String> {
    let awaited = forecast.awaited_workloads.iter();
    let awaited = some_of(awaited.map(|it| format!("{}/{}", it.resource.kind, it.name)), ", ");
    let stranded = some_of(warnings::stranded_workloads(contents, forecast), ", ");
    match (awaited.is_empty(), stranded.is_empty()) {
        (false, _) => Some(format!("it would wait until you delete {awaited}")),
        (true, false) => Some(format!("the operator of {stranded} would lose its access")),
        (true, true) => None,
    }
}

/// Tells what goes with a namespace.
pub async fn destroy(cluster: &Cluster, namespace: &str, entry: &mut Entry) -> Result<()> {
    let claims = ApiResource::erase::<PersistentVolumeClaim>(&());
    let volumes = match cluster.list(&claims, namespace, "").await {
        Err(error) if is_forbidden(&error) => {
            entry.unknown.push("which volume claims go with it, as you may not list them".into());
            Vec::new()
        }
        listed => listed?,
    };
    entry.effects.extend(volumes.iter().map(|it| Action::Destroy.on(&claims.kind, &it.name_any())));
    entry.effects.push(Action::Destroy.on("Namespace", namespace).noting("with all that is in it"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures;

    #[test]
    fn only_the_brake_is_said_to_yield_to_a_confirmation() {
        let fleet = Fleet::default();
        let warnings = |spec: Value, destroying| {
            let mut tenant = fixtures::acme(
                json!({"metadata": {"uid": "uid-1", "finalizers": [tenure_shared::names::CLEANUP_FINALIZER]}, "spec": spec}),
            );
            tenant.status.namespace = Some(tenant.target.clone());
            let mut entry = Entry::new(&(&tenant.key).into(), None, ObjectOutcome::Deleted);
            let deletion = Deletion { fleet: &fleet, doomed: &[], destroying };
            deletion.tear_down(
                &tenant,
                &TeamContents::default(),
                Timestamp::UNIX_EPOCH,
                &mut entry,
            );
            entry.warnings.join("\n")
        };
        assert!(warnings(json!({}), 1).starts_with("this begins after"));
        assert!(warnings(json!({}), usize::MAX).contains("confirm-delete acme"));
        let unreadable = warnings(json!({"owners": 1}), 1);
        assert!(unreadable.starts_with("it would be held: spec.owners"), "{unreadable}");
        assert!(!unreadable.contains("confirm-delete"), "{unreadable}");
    }
}
