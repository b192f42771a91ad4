//! Admitting the files' objects in their order, so that each meets what the earlier ones bring.

use std::collections::BTreeSet;

use kube::api::DynamicObject;
use serde_json::{Value, json};
use tenure_shared::{
    names,
    namespace::NamespaceState,
    reason::Reason,
    request::StoredRequest,
    rules::{self, Findings},
    tenant::{Tenant, TenantKey, TenantKind, read_profile},
};

use super::{
    Entry, ObjectOutcome, diff,
    merge::LAST_APPLIED,
    trial::{Refusal, Trial},
};
use crate::{
    contents::Contents,
    files::Manifest,
    fleet::Fleet,
    reference::{Kind, Reference},
    validate::bare_namespace,
};

const NOT_TRIED: &str =
    "it relies on an earlier document, so admission by other webhooks was not tried";

/// The fleet as the webhook would see it, part-way through the files.
pub struct Admission<'a> {
    before: &'a Fleet,
    fleet: Fleet,
    changed_profiles: BTreeSet<String>,
    changed_tenants: BTreeSet<TenantKey>,
    /// The tenants of the requests that change.
    asked_of: BTreeSet<TenantKey>,
    /// From the files, with no claim on them.
    given_namespaces: Vec<NamespaceState>,
    /// With each admitted tenant's key.
    entries: Vec<(Entry, Option<TenantKey>)>,
}

impl<'a> Admission<'a> {
    pub fn new(before: &'a Fleet) -> Self {
        Self {
            before,
            fleet: before.clone(),
            changed_profiles: BTreeSet::new(),
            changed_tenants: BTreeSet::new(),
            asked_of: BTreeSet::new(),
            given_namespaces: Vec::new(),
            entries: Vec::new(),
        }
    }

    pub fn admit(&mut self, manifest: &Manifest, Trial { live, sent, answer, home }: Trial) {
        let Manifest { reference, source, object, .. } = manifest;
        let Some(answer) = answer else { return self.give_namespace(object) };
        let mut entry = Entry::new(reference, Some(source), ObjectOutcome::Created);
        let stored = match reference.kind {
            Kind::Tenant(kind) => self.judge(kind, live.as_ref(), sent, answer, &mut entry),
            Kind::Request => self.judge_request(sent, answer, home, &mut entry),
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
        let is_changed = entry.outcome != ObjectOutcome::Unchanged;
        match reference.kind {
            Kind::Tenant(kind) => {
                let tenant = Tenant::read(&self.fleet.config, kind, &stored);
                key = Some(tenant.key.clone());
                self.changed_tenants.extend(key.clone().filter(|_| is_changed));
                self.fleet.admit(tenant);
            }
            Kind::Request => {
                let tenant = self.fleet.tenant_at(&reference.namespace).filter(|_| is_changed);
                self.asked_of.extend(tenant.map(|it| it.key.clone()));
                entry.reaches.extend(tenant.map(|it| it.key.to_string()));
                self.fleet.admit_request(self.read_request(&stored));
            }
            _ => {
                let (name, profile) = (reference.name.clone(), read_profile(&stored));
                if self.fleet.profiles.get(&name) != Some(&profile) {
                    let found =
                        profile.iter().map(|it| rules::check_profile(Some(&self.fleet.config), it));
                    entry.warnings.extend(found.flat_map(|it| it.warnings));
                    self.changed_profiles.insert(name.clone());
                }
                self.fleet.profiles.insert(name, profile);
            }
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
        let bare = Tenant::read(config, kind, &decode(&sent)?);
        let (old, gathered) = (live.map(|it| json!(it)), fleet.gather(&bare));
        let defaults = rules::defaults(config, &bare, &sent, old.as_ref(), gathered.facts());
        let kept = old.map(|old| rules::kept_values(config, &bare, &sent, &old, gathered.facts()));
        json_patch::patch(&mut sent, &defaults).map_err(|error| vec![error.to_string()])?;
        let stored = match &answer {
            Ok(stored) if live.is_some() => stored.clone(),
            _ => decode(&sent)?,
        };

        let new = Tenant::read(config, kind, &stored);
        let now = fleet.gather(&new);
        entry.warnings = allowed(match live.map(|live| Tenant::read(config, kind, live)) {
            Some(old) => {
                rules::check_update(config, (&old, fleet.gather(&old).facts()), (&new, now.facts()))
            }
            None => rules::check_create(config, &new, now.facts()),
        })?;
        entry.left_out = kept.unwrap_or_default();
        let Err(refusal) = answer else { return Ok(stored) };
        let is_given = |name: &String| self.given_namespaces.iter().any(|it| it.name == *name);
        let is_stale = match (&refusal.reasons[..], &refusal.missing) {
            ([], Some((resource, name))) => resource == "namespaces" && is_given(name),
            ([], None) => false,
            (reasons, _) if reasons.contains(&Reason::AdoptionForbidden) => false,
            _ => {
                self.changed_profiles.contains(new.profile_name()) || new.namespaces().any(is_given)
            }
        };
        if !is_stale {
            return Err(vec![refusal.message]);
        }
        entry.unknown.push(NOT_TRIED.into());
        Ok(stored)
    }

    /// As [`Admission::judge`]. Each dry run sees the same budget, so only this adds requests up.
    fn judge_request(
        &self,
        sent: Value,
        answer: Result<DynamicObject, Refusal>,
        home: Contents,
        entry: &mut Entry,
    ) -> Result<DynamicObject, Vec<String>> {
        let stored = answer.as_ref().map_or_else(|_| decode(&sent), |it| Ok(it.clone()))?;
        let request = self.read_request(&stored);
        let Some(tenant) = self.fleet.tenant_at(&request.home) else {
            return answer.map_err(|refusal| vec![refusal.message]);
        };
        entry.warnings = allowed(self.fleet.check_request(tenant, &request, home))?;
        let Err(refusal) = answer else { return Ok(stored) };
        let (key, home) = (&tenant.key, &request.home);
        let is_new = !self.before.tenants.contains_key(key);
        let is_stale = match (&refusal.reasons[..], &refusal.missing) {
            ([], Some((resource, _))) => resource == "namespaces" && is_new,
            ([], None) => false,
            _ => {
                self.changed_tenants.contains(key)
                    || self.asked_of.contains(key)
                    || self.changed_profiles.contains(tenant.profile_name())
            }
        };
        if !is_stale {
            return Err(vec![refusal.message]);
        }
        entry.warnings.extend(is_new.then(|| {
            format!("an apply is refused until {key} holds namespace {home}; apply again then")
        }));
        entry.unknown.push(NOT_TRIED.into());
        Ok(stored)
    }

    /// The API server takes neither a status nor a deletion from an export.
    fn read_request(&self, stored: &DynamicObject) -> StoredRequest {
        let request = StoredRequest::read(stored);
        let live = self.before.request(&request.home, &request.name);
        StoredRequest {
            status: live.map(|it| it.status.clone()).unwrap_or_default(),
            deleted: live.and_then(|it| it.deleted),
            ..request
        }
    }

    /// The fleet for the controller to reconcile, and an entry for each object that is touched.
    pub fn finish(self) -> (Fleet, Vec<(Entry, Option<TenantKey>)>) {
        let Self {
            before,
            mut fleet,
            changed_profiles,
            asked_of,
            given_namespaces,
            mut entries,
            ..
        } = self;
        fleet.namespaces = before.namespaces.clone();
        fleet.namespaces.extend(given_namespaces.into_iter().map(|it| (it.name.clone(), it)));

        let has_new_profile =
            |key: &TenantKey| changed_profiles.contains(fleet.tenants[key].profile_name());
        let is_reached = |key: &TenantKey| has_new_profile(key) || asked_of.contains(key);
        for (entry, key) in &mut entries {
            if entry.outcome == ObjectOutcome::Unchanged {
                // The webhook does not see an apply that changes nothing.
                entry.warnings.clear();
                key.take_if(|key| !is_reached(key));
                entry.outcome =
                    if key.is_some() { ObjectOutcome::Reached } else { ObjectOutcome::Unchanged };
            }
            entry.warnings.append(&mut entry.left_out);
        }
        for request in before.requests.values().flatten().filter(|it| it.deleted.is_some()) {
            let object = Reference::from(&**request).to_string();
            for (entry, _) in entries.iter_mut().filter(|(entry, _)| entry.object == object) {
                entry.warnings.push(
                    "it is being deleted, and an apply does not undo that; to keep its namespace, \
                     set spec.deletionPolicy to Retain, and apply it again once it is gone"
                        .into(),
                );
            }
        }
        let listed: BTreeSet<_> = entries.iter().filter_map(|(_, key)| key.clone()).collect();
        let reached = |key: &TenantKey| {
            (Entry::new(&key.into(), None, ObjectOutcome::Reached), Some(key.clone()))
        };
        for name in &changed_profiles {
            let profile =
                Reference { kind: Kind::Profile, namespace: String::new(), name: name.clone() };
            let (profile, users) = (profile.to_string(), || fleet.users_of(name).map(|it| &it.key));
            for (entry, _) in entries.iter_mut().filter(|(entry, _)| entry.object == profile) {
                entry.reaches = users().map(TenantKey::to_string).collect();
            }
            entries.extend(users().filter(|key| !listed.contains(key)).map(reached));
        }
        let only_asked =
            asked_of.iter().filter(|key| !listed.contains(key) && !has_new_profile(key));
        entries.extend(only_asked.map(reached));
        for (entry, key) in &mut entries {
            if key.as_ref().is_some_and(|key| !has_new_profile(key)) {
                entry.reached_by = "its requests";
            }
        }
        (fleet, entries)
    }
}

fn decode(object: &Value) -> Result<DynamicObject, Vec<String>> {
    serde_json::from_value(object.clone()).map_err(|error| vec![error.to_string()])
}

/// The warnings, or else the refusals.
fn allowed(Findings { violations, warnings }: Findings) -> Result<Vec<String>, Vec<String>> {
    match violations.is_empty() {
        true => Ok(warnings),
        false => Err(violations.iter().map(ToString::to_string).collect()),
    }
}

/// What an apply can change, without kubectl's own bookkeeping.
fn applied_fields(object: &DynamicObject) -> Value {
    let meta = &object.metadata;
    let mut annotations = meta.annotations.clone().unwrap_or_default();
    annotations.remove(LAST_APPLIED);
    annotations.remove(names::DEFAULT_POD_SECURITY);
    let mut finalizers = meta.finalizers.clone().unwrap_or_default();
    finalizers.retain(|name| name != names::CLEANUP_FINALIZER);
    json!({
        "metadata": {"labels": meta.labels, "annotations": annotations, "finalizers": finalizers},
        "spec": object.data["spec"],
    })
}
