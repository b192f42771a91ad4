//! Planning `kubectl apply`: each object is admitted in the files' order, then each tenant is planned.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use tenure_shared::{
    names,
    namespace::NamespaceState,
    process,
    reason::Reason,
    rules::{self, Findings},
    tenant::{Tenant, TenantKey, TenantKind, read_profile},
};

use super::{
    Entry, ObjectOutcome, Plan, diff,
    merge::{self, LAST_APPLIED},
    transition::Transition,
};
use crate::{
    args::Files,
    cluster::{CONCURRENCY, Cluster, OrCannot},
    files::{Input, Manifest, Placement},
    fleet::Fleet,
    reference::{Kind, Reference},
    validate::bare_namespace,
};

pub enum Method {
    ClientSide,
    ServerSide { manager: String, force: bool },
}

pub async fn apply(cluster: &Cluster, files: &Files, method: &Method) -> Result<Plan> {
    let placement =
        Placement { chosen: cluster.chosen_namespace.as_deref(), default: cluster.namespace() };
    let Input { mut manifests, problems, others, .. } = Input::read(files, placement)?;
    manifests.retain(|manifest| manifest.fits_schema);
    let config = cluster.config().await?;
    let (before, policies) = futures::try_join!(Fleet::read(cluster, config), cluster.policies())?;
    let trials = stream::iter(&manifests).map(|manifest| Trial::run(cluster, manifest, method));
    let trials: Vec<_> = trials.buffered(CONCURRENCY).try_collect().await?;

    let mut admission = Admission::new(&before);
    manifests.iter().zip(trials).for_each(|(manifest, trial)| admission.admit(manifest, trial));
    let (after, entries) = admission.finish();

    let (before, after, policies) = (&before, &after, &policies);
    let entries = stream::iter(entries).map(|(mut entry, key)| async move {
        if let Some(key) = key {
            let (old, new) = (before.tenants.get(&key), &after.tenants[&key]);
            let change = Transition { fleet: after, policies, old, new };
            change.foresee(cluster, &mut entry).await?;
        }
        anyhow::Ok(entry)
    });
    let mut objects: Vec<_> = entries.buffered(CONCURRENCY).try_collect().await?;
    // Its profile names it already, so a tenant with nothing to tell needs no entry.
    objects.retain(|it| {
        it.outcome != ObjectOutcome::Reached
            || it.effects.len() + it.warnings.len() + it.unknown.len() > 0
    });
    Ok(Plan { problems, objects, skipped: others })
}

/// One manifest, tried against the cluster as it is now.
#[derive(Default)]
struct Trial {
    live: Option<DynamicObject>,
    /// The manifest merged over `live`, before any webhook.
    sent: Value,
    /// What the API server would store, or its refusal.
    answer: Option<Result<DynamicObject, Refusal>>,
}

struct Refusal {
    message: String,
    /// Empty unless Tenure's own webhook refused.
    reasons: Vec<Reason>,
    /// What the API server did not find, as a resource and a name.
    missing: Option<(String, String)>,
}

impl From<kube::Error> for Refusal {
    fn from(error: kube::Error) -> Self {
        let reasons = process::denial_reasons(&error);
        let kube::Error::Api(status) = error else {
            return Self { message: error.to_string(), reasons, missing: None };
        };
        let missing = status.details.filter(|_| status.code == 404).map(|it| (it.kind, it.name));
        Self { message: status.message, reasons, missing }
    }
}

impl Trial {
    async fn run(cluster: &Cluster, manifest: &Manifest, method: &Method) -> Result<Self> {
        let Manifest { reference, written, object, .. } = manifest;
        if reference.kind == Kind::Namespace {
            return Ok(Self::default());
        }
        let api = cluster.api(&reference.kind.api_resource(), &reference.namespace);
        let name = &reference.name;
        let live = api.get_opt(name).await.or_cannot(format_args!("read {reference}"))?;
        let mut sent = json!(live);
        let last_applied = sent["metadata"]["annotations"][LAST_APPLIED].as_str();
        let last_applied = serde_json::from_str(last_applied.unwrap_or("null")).unwrap_or_default();
        // kubectl always sends annotations, so a file with none does not clear the live ones.
        let mut written = written.clone();
        json_patch::merge(&mut written, &json!({"metadata": {"annotations": {}}}));
        let patch = merge::patch(&last_applied, &written);
        json_patch::merge(&mut sent, &patch);

        let answer = match (method, &live) {
            (Method::ServerSide { manager, force }, _) => {
                let params = PatchParams { force: *force, ..PatchParams::apply(manager).dry_run() };
                api.patch(name, &params, &Patch::Apply(object)).await
            }
            (_, Some(_)) => {
                api.patch(name, &PatchParams::default().dry_run(), &Patch::Merge(patch)).await
            }
            (_, None) => {
                // As an export has it. kubectl apply leaves it out of a create.
                let mut object = object.clone();
                object.metadata.resource_version = None;
                api.create(&PostParams { dry_run: true, field_manager: None }, &object).await
            }
        };
        let is_verdict = |error: &_| {
            [400, 403, 404, 409, 422].map(|code| process::answered(error, code)).contains(&true)
        };
        let answer = match answer {
            Err(error) if !is_verdict(&error) => {
                return Err(error).or_cannot(format_args!("make a dry run of {reference}"));
            }
            answer => answer.map_err(Refusal::from),
        };
        Ok(Self { live, sent, answer: Some(answer) })
    }
}

/// The fleet as the webhook would see it, part-way through the files.
struct Admission<'a> {
    before: &'a Fleet,
    fleet: Fleet,
    changed_profiles: BTreeSet<String>,
    /// From the files, with no claim on them.
    given_namespaces: Vec<NamespaceState>,
    /// With each admitted tenant's key.
    entries: Vec<(Entry, Option<TenantKey>)>,
}

impl<'a> Admission<'a> {
    fn new(before: &'a Fleet) -> Self {
        Self {
            before,
            fleet: before.clone(),
            changed_profiles: BTreeSet::new(),
            given_namespaces: Vec::new(),
            entries: Vec::new(),
        }
    }

    fn admit(&mut self, manifest: &Manifest, Trial { live, sent, answer }: Trial) {
        let Manifest { reference, source, object, .. } = manifest;
        let Some(answer) = answer else { return self.give_namespace(object) };
        let mut entry = Entry::new(reference, Some(source), ObjectOutcome::Created);
        let stored = match reference.kind {
            Kind::Tenant(kind) => self.judge(kind, live.as_ref(), sent, answer, &mut entry),
            _ => answer.map_err(|refusal| vec![refusal.message]),
        };
        let stored = match stored {
            Ok(stored) => stored,
            Err(refusals) => return self.entries.push((entry.refused(refusals), None)),
        };
        if let Some(live) = &live {
            let (from, to) = (applied_fields(live), applied_fields(&stored));
            entry.changes = diff::between("", &from, &to);
            let is_same = entry.changes.is_empty() && from["spec"] == to["spec"];
            entry.outcome = if is_same { ObjectOutcome::Unchanged } else { ObjectOutcome::Changed };
        }
        let mut key = None;
        if let Kind::Tenant(kind) = reference.kind {
            let tenant = Tenant::read(&self.fleet.config, kind, &stored);
            key = Some(tenant.key.clone());
            self.fleet.admit(tenant);
        } else {
            let (name, profile) = (reference.name.clone(), read_profile(&stored));
            if self.fleet.profiles.get(&name) != Some(&profile) {
                self.changed_profiles.insert(name.clone());
            }
            self.fleet.profiles.insert(name, profile);
        }
        self.entries.push((entry, key));
    }

    fn give_namespace(&mut self, object: &DynamicObject) {
        let given = bare_namespace(NamespaceState::read(object));
        let mut namespace = self.before.namespaces.get(&given.name).unwrap_or(&given).clone();
        namespace.labels.extend(given.labels);
        if self.before.namespaces.get(&namespace.name) != Some(&namespace) {
            self.fleet.namespaces.insert(namespace.name.clone(), namespace.clone());
            self.given_namespaces.push(namespace);
        }
    }

    /// A dry run cannot see what earlier documents bring, so the shared rules have the last word.
    fn judge(
        &self,
        kind: TenantKind,
        live: Option<&DynamicObject>,
        mut sent: Value,
        answer: Result<DynamicObject, Refusal>,
        entry: &mut Entry,
    ) -> Result<DynamicObject, Vec<String>> {
        let (fleet, config) = (&self.fleet, &self.fleet.config);
        let decode = |object: &Value| {
            serde_json::from_value::<DynamicObject>(object.clone())
                .map_err(|it| vec![it.to_string()])
        };
        let bare = Tenant::read(config, kind, &decode(&sent)?);
        let defaults = rules::defaults(
            config,
            &bare,
            &sent,
            live.map(|it| json!(it)).as_ref(),
            fleet.facts(&bare),
        );
        json_patch::patch(&mut sent, &defaults).map_err(|error| vec![error.to_string()])?;
        let stored = match &answer {
            Ok(stored) if live.is_some() => stored.clone(),
            _ => decode(&sent)?,
        };

        let new = Tenant::read(config, kind, &stored);
        let Findings { violations, warnings } = match live
            .map(|live| Tenant::read(config, kind, live))
        {
            Some(old) => {
                rules::check_update(config, (&old, fleet.facts(&old)), (&new, fleet.facts(&new)))
            }
            None => rules::check_create(config, &new, fleet.facts(&new)),
        };
        if !violations.is_empty() {
            return Err(violations.iter().map(ToString::to_string).collect());
        }
        entry.warnings = warnings;
        let Err(refusal) = answer else { return Ok(stored) };
        let is_given = |name: &String| self.given_namespaces.iter().any(|it| it.name == *name);
        let is_stale = match (&refusal.reasons[..], &refusal.missing) {
            ([], Some((resource, name))) => resource == "namespaces" && is_given(name),
            ([], None) => false,
            (reasons, _) if reasons.contains(&Reason::AdoptionForbidden) => false,
            _ => self.changed_profiles.contains(new.profile_name()) || is_given(&new.target),
        };
        if !is_stale {
            return Err(vec![refusal.message]);
        }
        entry.unknown.push(
            "it relies on an earlier document, so admission by other webhooks was not tried".into(),
        );
        Ok(stored)
    }

    /// The fleet for the controller to reconcile, and an entry for each object that is touched.
    fn finish(self) -> (Fleet, Vec<(Entry, Option<TenantKey>)>) {
        let Self { before, mut fleet, changed_profiles, given_namespaces, mut entries } = self;
        fleet.namespaces = before.namespaces.clone();
        fleet.namespaces.extend(given_namespaces.into_iter().map(|it| (it.name.clone(), it)));

        let is_reached =
            |key: &TenantKey| changed_profiles.contains(fleet.tenants[key].profile_name());
        for (entry, key) in &mut entries {
            if entry.outcome == ObjectOutcome::Unchanged {
                // The webhook does not see an apply that changes nothing.
                entry.warnings.clear();
                key.take_if(|key| !is_reached(key));
                entry.outcome =
                    if key.is_some() { ObjectOutcome::Reached } else { ObjectOutcome::Unchanged };
            }
        }
        let listed: BTreeSet<_> = entries.iter().filter_map(|(_, key)| key.clone()).collect();
        for name in &changed_profiles {
            let profile =
                Reference { kind: Kind::Profile, namespace: String::new(), name: name.clone() };
            let (profile, users) = (profile.to_string(), || fleet.users_of(name).map(|it| &it.key));
            for (entry, _) in entries.iter_mut().filter(|(entry, _)| entry.object == profile) {
                entry.reaches = users().map(TenantKey::to_string).collect();
            }
            let reached = |key: &TenantKey| {
                (Entry::new(&key.into(), None, ObjectOutcome::Reached), Some(key.clone()))
            };
            entries.extend(users().filter(|key| !listed.contains(key)).map(reached));
        }
        (fleet, entries)
    }
}

/// What an apply can change, without kubectl's own bookkeeping.
fn applied_fields(object: &DynamicObject) -> Value {
    let meta = &object.metadata;
    let mut annotations = meta.annotations.clone().unwrap_or_default();
    annotations.remove(LAST_APPLIED);
    let mut finalizers = meta.finalizers.clone().unwrap_or_default();
    finalizers.retain(|name| name != names::CLEANUP_FINALIZER);
    json!({
        "metadata": {"labels": meta.labels, "annotations": annotations, "finalizers": finalizers},
        "spec": object.data["spec"],
    })
}
