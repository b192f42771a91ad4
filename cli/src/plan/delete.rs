//! Planning `kubectl delete`: what is destroyed, what is retained, and what would hold it up.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{
    ResourceExt,
    api::{ApiResource, DeleteParams},
};
use tenure_shared::{
    api::DEFAULT_PROFILE,
    config::Config,
    names,
    plan::{
        deletion::{self, Circumstances, DeletionDecision},
        reasons,
    },
    rules,
    tenant::Tenant,
    violation::some_of,
};

use super::{Action, Effect, Entry, Outcome, Plan};
use crate::{
    args::Files,
    cluster::{CONCURRENCY, Cluster, OrCannot},
    contents::Contents,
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
        ensure!(entry.outcome != Outcome::Absent, "{} is not found", entry.object);
    }
    Ok(plan)
}

/// How many tenants would then be terminating that destroy something.
fn destroying(fleet: &Fleet, doomed: &[Reference]) -> usize {
    let goes = |tenant: &&Tenant| {
        let is_doomed = doomed.binary_search(&(&tenant.key).into()).is_ok();
        tenant.deleted.is_some() || (is_doomed && rules::check_delete(tenant).is_none())
    };
    let destroys = |tenant: &&Tenant| {
        deletion::destroys_anything(&fleet.config, tenant, fleet.namespaces.get(&tenant.target))
    };
    fleet.tenants.values().filter(goes).filter(destroys).count()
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

    async fn foresee(&self, cluster: &Cluster, reference: &Reference) -> Result<Entry> {
        let mut entry = Entry::new(reference, None, Outcome::Deleted);
        let tenant = reference.tenant().ok().and_then(|key| self.fleet.tenants.get(&key));
        let exists = match reference.kind {
            Kind::Tenant(_) => tenant.is_some(),
            Kind::Profile => self.fleet.profiles.contains_key(&reference.name),
            Kind::Namespace => self.fleet.namespaces.contains_key(&reference.name),
        };
        if !exists {
            return Ok(Entry { outcome: Outcome::Absent, ..entry });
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
            (_, Kind::Namespace) => entry.effects = destroy(cluster, &reference.name).await?,
            _ => self.orphan(&reference.name, &mut entry),
        }
        Ok(entry)
    }

    pub async fn take_down(
        &self,
        cluster: &Cluster,
        tenant: &Tenant,
        entry: &mut Entry,
    ) -> Result<()> {
        let config = &self.fleet.config;
        let held = self.fleet.held_namespace(tenant).map(|namespace| &namespace.name);
        let contents = match held {
            Some(namespace) => Contents::read(cluster, config, namespace).await?,
            None => Contents::default(),
        };
        self.tear_down(tenant, &contents, Timestamp::now(), entry);
        // A namespace that is in the files has an entry of its own.
        let is_doomed = |name: &String| {
            self.doomed.iter().any(|it| it.kind == Kind::Namespace && it.name == *name)
        };
        match held.filter(|name| !is_doomed(name)) {
            Some(name) if clears(config, tenant) => {
                entry.effects.extend(destroy(cluster, name).await?)
            }
            Some(name) => entry.effects.push(
                Action::Retain
                    .on("Namespace", name)
                    .noting("with its contents, labels, quota and limits"),
            ),
            None => {}
        }
        Ok(())
    }

    fn orphan(&self, profile: &str, entry: &mut Entry) {
        let stays = |tenant: &&Tenant| self.doomed.binary_search(&(&tenant.key).into()).is_err();
        entry.reaches =
            self.fleet.users_of(profile).filter(stays).map(|it| it.key.to_string()).collect();
        if profile == DEFAULT_PROFILE && self.fleet.config.default_profile.is_some() {
            entry
                .warnings
                .push("the controller would write it again from the chart's values".into());
        } else if !entry.reaches.is_empty() {
            entry.warnings.push("each of those would be Degraded, and left as it is".into());
        }
    }

    fn tear_down(&self, tenant: &Tenant, contents: &Contents, now: Timestamp, entry: &mut Entry) {
        let (config, facts) = (&self.fleet.config, self.fleet.surroundings(tenant));
        let grace = facts.profile.and_then(|profile| profile.as_ref().ok()?.grace_period());
        let circumstances = Circumstances {
            owns_anything: deletion::owns_anything(config, tenant, facts.namespace),
            crd_is_deleted: false,
            destroying: self.destroying,
            purge_after: deletion::purge_after(tenant, tenant.deleted.unwrap_or(now), grace),
            now,
        };
        let decision = deletion::decide(config, tenant, circumstances);
        if decision == DeletionDecision::Release {
            return entry.warnings.push("it owns nothing, so nothing else is touched".into());
        }
        let name = &tenant.key.name;
        let destroys = deletion::destroys(tenant);
        match decision {
            DeletionDecision::Hold(ref why) if why.reason != reasons::DELETION_HELD => {
                entry.warnings.push(format!("it would be held: {}", why.message));
            }
            DeletionDecision::Hold(_) => entry.warnings.push(format!(
                "it would be held, as over {} tenants would be terminating at once or it is held already; \
                 kubectl tenure confirm-delete {name} lets it go on",
                config.max_concurrent_deletions
            )),
            DeletionDecision::Wait(until) => entry.warnings.push(format!(
                "this begins after {:#}; to keep the data: kubectl tenure retain {name}",
                jiff::SignedDuration::from_secs(until.duration_since(now).as_secs())
            )),
            _ if destroys => entry.warnings.push("this begins at once, with no grace period".into()),
            _ => {}
        }

        let workloads: Vec<_> = contents.served_workloads().collect();
        if clears(config, tenant) {
            entry.effects.extend(workloads.iter().map(|it| Action::Destroy.on(&it.kind, &it.name)));
        } else {
            let grants = contents.marked().filter(|seen| seen.kind.grants_access());
            entry.effects.extend(grants.map(|seen| Action::Remove.on(seen.kind, &seen.name)));
            let services = &tenant.status.services;
            for (secret, exists) in [
                (names::STORAGE_SECRET, services.storage.is_some()),
                (names::DATABASE_SECRET, services.database.is_some()),
            ] {
                entry.effects.extend(exists.then(|| Action::Remove.on("Secret", secret)));
            }
            if !workloads.is_empty() {
                let workloads = some_of(workloads, ", ");
                entry.warnings.push(match decision == DeletionDecision::Retain {
                    true => format!("the operator of {workloads} would lose its access"),
                    false => format!("it would wait until you delete {workloads}"),
                });
            }
        }
        let action = if destroys { Action::Destroy } else { Action::Retain };
        let outside = deletion::inventory(config, tenant).into_iter().map(|it| thing(action, &it));
        entry.effects.extend(outside.filter(|effect| effect.kind != "Namespace"));
    }
}

fn clears(config: &Config, tenant: &Tenant) -> bool {
    deletion::destroys(tenant) && deletion::clears_namespace(config, tenant)
}

/// What goes with a namespace.
async fn destroy(cluster: &Cluster, namespace: &str) -> Result<Vec<Effect>> {
    let claims = ApiResource::erase::<PersistentVolumeClaim>(&());
    let volumes = cluster.list(&claims, namespace, "").await?;
    let volumes = volumes.iter().map(|it| Action::Destroy.on(&claims.kind, &it.name_any()));
    let rest = Action::Destroy.on("Namespace", namespace).noting("with all that is in it");
    Ok(volumes.chain([rest]).collect())
}

/// An item of the inventory, such as `bucket acme--models`.
fn thing(action: Action, item: &str) -> Effect {
    let (kind, name) = item.split_once(' ').unwrap_or((item, ""));
    let mut letters = kind.chars();
    let initial = letters.next().into_iter().flat_map(char::to_uppercase);
    action.on(initial.chain(letters).collect::<String>(), name)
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
            let mut tenant = fixtures::acme(json!({"metadata": {"uid": "uid-1"}, "spec": spec}));
            tenant.status.namespace = Some(tenant.target.clone());
            let mut entry = Entry::new(&(&tenant.key).into(), None, Outcome::Deleted);
            let deletion = Deletion { fleet: &fleet, doomed: &[], destroying };
            deletion.tear_down(&tenant, &Contents::default(), Timestamp::UNIX_EPOCH, &mut entry);
            entry.warnings.join("\n")
        };
        assert!(warnings(json!({}), 1).starts_with("this begins after"));
        assert!(warnings(json!({}), usize::MAX).contains("confirm-delete acme"));
        let unreadable = warnings(json!({"owners": 1}), 1);
        assert!(unreadable.starts_with("it would be held: spec.owners"), "{unreadable}");
        assert!(!unreadable.contains("confirm-delete"), "{unreadable}");
    }
}
