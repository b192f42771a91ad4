//! The Retain sweep: `Retain` is stored at each destructive call of a full tenant's deletion.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::json;
use tenure_tests::proxy::{Before, Call, Faults, System};
use tenure_tests::{Kubectl, harness, items, text, unique};

use crate::fault_rig::exhaustive;
use crate::fault_rig::phase::{Phase, repeat_until_done};
use crate::fault_rig::rig::{Lease, Rig};
use crate::fault_rig::state::{Observer, State, TENANTS, mask};

/// Each part, and where a [`State`] has it.
const PARTS: [(&str, &str); 4] = [
    ("Namespace", "kubernetes/namespace/"),
    ("Identity", "keycloak/organizations/"),
    ("Storage", "s3/buckets/"),
    ("Database", "postgres/databases/"),
];

/// What becomes of the call at which `Retain` is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    /// It is refused, so `Retain` comes before it takes effect, and before it is tried again.
    Before,
    /// It goes ahead, so `Retain` comes before the next one, in the same run of the provider.
    During,
}

#[derive(Clone, Default)]
struct Deletion {
    slug: String,
    /// The slug, and whatever else names this tenant's things in a call.
    aliases: Vec<String>,
    /// The index of a destructive call.
    target: Option<(usize, Moment)>,
    /// The kinds of CloudNativePG object whose deletion would drop something.
    doomed: BTreeSet<&'static str>,
    /// The destructive calls that were passed on, each with its part.
    passed: Vec<(&'static str, String)>,
    /// The systems that have been called since the tenant was last read.
    unchecked: BTreeSet<System>,
    is_retained: bool,
    complaints: Vec<String>,
}

impl Deletion {
    /// The part that a call destroys something of.
    fn destroyed_by(&mut self, call: &Call) -> Option<&'static str> {
        let (operation, deletes) = (&call.operation, call.operation.starts_with("DELETE "));
        let cnpg = ["/databases/", "/databaseroles/"].into_iter().find(|kind| {
            operation.contains("cnpg.io") && operation.contains(&format!("{kind}tenure-tenant-"))
        });
        let (part, destroys) = match (call.system, cnpg) {
            _ if !call.write => return None,
            (System::Kubernetes, Some(kind)) if deletes => ("Database", self.doomed.contains(kind)),
            (System::Kubernetes, Some(kind)) => {
                let dooms = call.mentions(r#"ReclaimPolicy":"delete""#);
                let _ = if dooms { self.doomed.insert(kind) } else { self.doomed.remove(kind) };
                ("Database", dooms)
            }
            (System::Kubernetes, None) => {
                let namespace = format!("DELETE /api/v1/namespaces/tenant-{}", self.slug);
                (
                    "Namespace",
                    *operation == namespace || (deletes && operation.contains("/openbaoclusters/")),
                )
            }
            (System::Postgres, _) => ("Database", operation.contains("DROP ")),
            (System::S3, _) => ("Storage", deletes || operation.ends_with("?delete")),
            (System::Keycloak, _) => ("Identity", deletes),
        };
        destroys.then_some(part)
    }
}

struct Watch {
    admin: Kubectl,
    deletions: Mutex<Vec<Deletion>>,
}

impl Faults for Watch {
    fn before(&self, call: &Call) -> Before {
        let mut deletions = self.deletions.lock();
        let concerned = |it: &&mut Deletion| it.aliases.iter().any(|alias| call.mentions(alias));
        let Some(it) = deletions.iter_mut().find(concerned) else { return Before::Pass };
        if call.operation == format!("GET {TENANTS}/{}", it.slug) {
            it.unchecked.clear();
            return Before::Pass;
        }
        let doomed = it.doomed.clone();
        let destroyed = it.destroyed_by(call);
        // Other work calls the API server at the same time, so there only destruction counts.
        let counts = call.system != System::Kubernetes || destroyed.is_some();
        let is_unchecked = counts && !it.unchecked.insert(call.system);
        let Some(part) = destroyed else { return Before::Pass };
        let name = mask(&call.operation, &it.slug);
        if it.is_retained {
            it.complaints.push(format!("{name} began after Retain was stored"));
        } else if is_unchecked {
            it.complaints.push(format!("{name} did not follow a read of the tenant"));
        }
        let target = it.target.filter(|(index, _)| *index == it.passed.len() && !it.is_retained);
        if let Some((_, moment)) = target {
            let retain = json!({"spec": {"deletionPolicy": "Retain"}});
            let stored = self.admin.patch(["platformtenant", &it.slug], retain).result();
            it.complaints.extend(stored.err().map(|error| format!("{error:#}")));
            it.is_retained = true;
            if moment == Moment::Before {
                // A refused change of reclaim policy dooms nothing.
                it.doomed = doomed;
                return Before::Refuse(503);
            }
        }
        it.passed.push((part, name));
        Before::Pass
    }
}

/// Makes a full tenant with data for each target, and deletes them together.
fn delete(rig: &Rig, targets: Vec<Option<(usize, Moment)>>) -> Result<Vec<Deletion>> {
    let observer = Observer::new(&rig.sandbox);
    let slugs: Vec<_> = targets.iter().map(|_| unique("retain")).collect();
    Phase::Creation.go_through(rig, &slugs, |n| slugs[n].clone())?;
    let mut deletions = Vec::new();
    for (slug, target) in slugs.iter().cloned().zip(targets) {
        observer.credentials(&slug)?.write_data()?;
        let realm = observer.realm();
        let found = [realm.organization(&slug)?, realm.group(&format!("/tenants/{slug}"))?];
        let ids = found.iter().map(|it| text(&it["id"]).to_owned());
        let aliases = ids.chain([slug.clone(), slug.replace('-', "_")]).collect();
        deletions.push(Deletion { slug, aliases, target, ..Deletion::default() });
    }
    let watch = Arc::new(Watch { admin: rig.sandbox.kubectl.clone(), deletions: deletions.into() });
    rig.proxy.inject(watch.clone());
    Phase::Deletion.go_through(rig, &slugs, |n| slugs[n].clone())?;
    Ok(std::mem::take(&mut watch.deletions.lock()))
}

/// All that no call was let through to is still there, and the record lists exactly what is.
fn must_be_kept(rig: &Rig, deletion: &Deletion) -> Result<()> {
    let Deletion { slug, passed, complaints, is_retained, .. } = deletion;
    ensure!(*is_retained, "it never came to that call");
    ensure!(complaints.is_empty(), "{}", complaints.join("; "));
    let state = Observer::new(&rig.sandbox).state(slug)?;
    let listed = rig.plugin.run("retained -o json").json();
    let record = items(&listed["items"]).iter().filter(|it| it["slug"] == **slug);
    let kept: Vec<_> = record
        .flat_map(|it| items(&it["kept"]))
        .filter(|it| it["remnant"].is_null())
        .map(|it| text(&it["part"]))
        .collect();
    for (part, path) in PARTS {
        let is_namespace = |name: &str| name.ends_with("namespaces/tenant-SLUG");
        let is_touched = passed
            .iter()
            .any(|(of, name)| *of == part && (part != "Namespace" || is_namespace(name)));
        // Kubernetes takes its time over a namespace that has been deleted.
        let exists = state.has(path) && !(part == "Namespace" && is_touched);
        ensure!(exists || is_touched, "{part} is gone");
        ensure!(exists == kept.contains(&part), "{part} exists: {exists}; the record has {kept:?}");
    }
    Ok(())
}

#[test]
fn nothing_is_destroyed_by_a_call_that_begins_once_retain_is_stored() -> Result<()> {
    let providers = harness::providers();
    if providers.keycloak_or_skip().is_none() {
        return Ok(());
    }
    let rig = Rig::start(providers, json!({}), Lease::Long)?;
    let clean = delete(&rig, vec![None])?.remove(0);
    assert_eq!(clean.complaints, [""; 0]);
    let mut counts = BTreeMap::new();
    clean.passed.iter().for_each(|(part, _)| *counts.entry(*part).or_insert(0) += 1);
    println!("{} destructive calls: {counts:?}", clean.passed.len());
    assert_eq!(counts.len(), PARTS.len(), "{:#?}", clean.passed);

    for moment in [Moment::During].into_iter().chain(exhaustive().then_some(Moment::Before)) {
        let targets = (0..clean.passed.len()).map(|index| Some((index, moment)));
        let deletions = delete(&rig, targets.collect())?;
        for (deletion, (_, call)) in deletions.iter().zip(&clean.passed) {
            must_be_kept(&rig, deletion).with_context(|| format!("{moment:?} {call}"))?;
            println!("tried  Retain {moment:?} {call}");
        }
        // Whatever a purge has left half done, another one finishes.
        let slugs: Vec<_> = deletions.into_iter().map(|it| it.slug).collect();
        repeat_until_done(&rig, "purge --yes", &slugs)?;
        for slug in &slugs {
            rig.sandbox.kubectl.wait_gone(&format!("namespace tenant-{slug}"));
            Observer::new(&rig.sandbox)
                .state(slug)?
                .must_equal(&State::default())
                .context(slug.clone())?;
        }
    }
    Ok(())
}
