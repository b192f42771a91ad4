//! The crash sweep: a fault just after each write in a full tenant's life.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, LazyLock, Weak};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use regex::Regex;
use serde_json::{Value, json};
use tenure_shared::names::SUMMARY;
use tenure_tests::harness::{self, Private};
use tenure_tests::proxy::{After, Call, Entry, Faults, System};
use tenure_tests::{text, unique};

use super::phase::Phase;
use super::rig::{Lease, Rig};
use super::state::{Credentials, Observer, State, mask};
use super::{exhaustive, full_tenant, seed};

/// How many tenants go through their lives together. A sample is one batch for each fault.
pub const BATCH: usize = 8;
/// How often a point is tried before it is reported as not reached.
const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Crash,
    LostReply,
}

/// The `nth` successful write of one kind for one tenant. Steps run side by side, so a write's
/// place among all of them would not name the same write twice.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    phase: Phase,
    system: System,
    write: String,
    nth: usize,
}

impl Point {
    /// Changes that come close together share a status write, a summary, an Event or an update of the
    /// RetainedTenant, so the number varies. The write that makes that record always comes.
    fn depends_on_timing(&self) -> bool {
        let of_record = self.write.starts_with("PATCH") && self.write.contains("/retainedtenants/");
        let makes_record = self.nth == 1 && matches!(self.phase, Phase::Undoing | Phase::Retention);
        self.write.contains("/status")
            || self.write.ends_with(" summary")
            || self.write.contains("/events")
            || (of_record && !makes_record)
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {:?}: {} #{}", self.phase, self.system, self.write, self.nth)
    }
}

/// One tenant's life.
#[derive(Clone, Default)]
struct Life {
    slug: String,
    /// The slug, and whatever else names this tenant's things in a call.
    aliases: Vec<String>,
    /// At most one for each phase.
    targets: Vec<Point>,
    passed: BTreeSet<Point>,
    states: BTreeMap<Phase, State>,
    /// What was wrong with its credentials or data.
    complaints: Vec<String>,
}

impl Life {
    fn new(targets: Vec<Point>) -> Self {
        let slug = unique("sweep");
        Self {
            aliases: vec![slug.clone(), slug.replace('-', "_")],
            slug,
            targets,
            ..Self::default()
        }
    }

    fn describe(&self) -> String {
        let met = self.targets.iter().filter(|point| self.passed.contains(point));
        let met: Vec<_> = met.map(Point::to_string).collect();
        format!("{}, with faults after {met:#?}", self.slug)
    }
}

struct Batch {
    sandbox: Weak<Private>,
    fault: Fault,
    phase: Mutex<Phase>,
    lives: Mutex<Vec<Life>>,
    /// Writes that could not be laid to a tenant, and so could never be swept.
    strays: Mutex<Vec<String>>,
}

impl Faults for Batch {
    fn after(&self, entry: &Entry) -> After {
        let call = &entry.call;
        let mut lives = self.lives.lock();
        let concerned = |life: &&mut Life| life.aliases.iter().any(|alias| call.mentions(alias));
        let Some(life) = lives.iter_mut().find(concerned) else {
            self.strays.lock().push(call.operation.clone());
            return After::Reply;
        };
        if !entry.succeeded {
            return After::Reply;
        }
        life.aliases.extend(entry.created.clone());
        let (phase, write) = (*self.phase.lock(), name_write(call, &life.slug));
        let mut point = Point { phase, system: call.system, write, nth: 1 };
        while !life.passed.insert(point.clone()) {
            point.nth += 1;
        }
        if !life.targets.contains(&point) {
            return After::Reply;
        }
        if let (Fault::Crash, Some(sandbox)) = (self.fault, self.sandbox.upgrade()) {
            sandbox.controller().kill();
        }
        After::LoseReply
    }
}

/// The same for the same write of any tenant.
fn name_write(call: &Call, slug: &str) -> String {
    static KEYS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"provisioned-[a-z]+|finalizers|purge-now").unwrap());
    let body = call.detail.split_once('\n').and_then(|(_, body)| serde_json::from_str(body).ok());
    let body: Value = body.unwrap_or_default();
    let operation = &call.operation;
    let about = match call.system {
        System::Kubernetes if operation.contains("/events") => text(&body["reason"]),
        System::Kubernetes if operation.starts_with("POST") => text(&body["metadata"]["name"]),
        System::Kubernetes if operation.ends_with(&format!("platformtenants/{slug}")) => {
            KEYS.find(&call.detail).map_or("", |key| key.as_str())
        }
        System::Kubernetes if body["metadata"]["annotations"][SUMMARY].is_string() => "summary",
        System::Keycloak if operation.starts_with("POST") => text(&body["name"]),
        _ => "",
    };
    mask(format!("{operation} {about}").trim_end(), slug)
}

struct Sweep<'a> {
    rig: &'a Rig,
    observer: Observer<'a>,
    phases: &'static [Phase],
    /// A run is long, so it goes on to show every point that fails.
    failures: Cell<usize>,
}

impl Sweep<'_> {
    /// Takes tenants through the phases together, noting each one's state after each.
    fn live(&self, fault: Fault, lives: Vec<Life>) -> Result<Vec<Life>> {
        let slugs: Vec<_> = lives.iter().map(|life| life.slug.clone()).collect();
        let batch = Arc::new(Batch {
            sandbox: self.rig.handle(),
            fault,
            phase: Mutex::new(Phase::Creation),
            lives: Mutex::new(lives),
            strays: Mutex::default(),
        });
        self.rig.proxy.inject(batch.clone());
        let mut credentials = BTreeMap::new();
        for &phase in self.phases {
            *batch.phase.lock() = phase;
            let blame =
                |n: usize| format!("{fault:?}, {phase:?}: {}", batch.lives.lock()[n].describe());
            phase.go_through(self.rig, &slugs, blame)?;
            // The bystander is the clock when no other tenant is left.
            self.rig.wait_for_silence(1 + if phase.ends_gone() { 0 } else { slugs.len() })?;
            for (n, slug) in slugs.iter().enumerate() {
                let state = self.observer.state(slug)?.masked(slug);
                let used = self.use_services(phase, slug, &mut credentials);
                let life = &mut batch.lives.lock()[n];
                life.states.insert(phase, state);
                life.complaints
                    .extend(used.err().map(|error| format!("after {phase:?}: {error:#}")));
            }
        }
        let strays = batch.strays.lock();
        ensure!(strays.is_empty(), "writes that name no tenant of the batch: {strays:#?}");
        Ok(batch.lives.lock().clone())
    }

    fn use_services(
        &self,
        phase: Phase,
        slug: &str,
        issued: &mut BTreeMap<String, Credentials>,
    ) -> Result<()> {
        match issued.remove(slug) {
            Some(old) if phase == Phase::Undoing => old.must_read_data()?,
            Some(old) => old.must_be_refused()?,
            None => {}
        }
        if phase.ends_gone() {
            return Ok(());
        }
        if phase == Phase::Suspension {
            let (tenant, state) = (self.observer.wait_ready(slug)?, self.observer.state(slug)?);
            ensure!(tenant["status"]["phase"] == "Suspended", "{}", tenant["status"]);
            ensure!(!state.has("kubernetes/pods/"), "a pod is left");
            return Ok(());
        }
        let id = &self.observer.wait_ready(slug)?["status"]["tenantId"];
        ensure!(*id == self.observer.realm().organization(slug)?["id"], "tenantId is {id}");
        let credentials = self.observer.credentials(slug)?;
        if phase.creates() {
            credentials.write_data()?;
        }
        credentials.must_read_data()?;
        issued.insert(slug.into(), credentials);
        Ok(())
    }

    /// Puts `fault` at each point, and gives the points that no tenant came to.
    fn cover(&self, fault: Fault, points: &[Point], clean: &Life) -> Result<Vec<Point>> {
        let mut left: Vec<_> = points.iter().map(|point| (point.clone(), 0)).collect();
        let mut unreached = Vec::new();
        while !left.is_empty() {
            let mut tried = Vec::new();
            let mut take = |phase| {
                let next = left.iter().position(|(point, _)| point.phase == phase)?;
                tried.push(left.remove(next));
                tried.last().map(|(point, _)| point.clone())
            };
            let targets = (0..BATCH)
                .map(|_| Vec::from_iter(self.phases.iter().copied().filter_map(&mut take)));
            let lives = targets.filter(|targets| !targets.is_empty()).map(Life::new).collect();
            let lives = self.live(fault, lives)?;
            for life in &lives {
                if let Err(error) = must_match(life, clean) {
                    println!("FAILED  {fault:?}: {}: {error:#}", life.describe());
                    self.failures.set(self.failures.get() + 1);
                }
            }
            for (point, misses) in tried {
                let met =
                    |life: &Life| life.targets.contains(&point) && life.passed.contains(&point);
                if lives.iter().any(met) {
                    println!("tried  {fault:?} at {point}");
                } else if misses + 1 < ATTEMPTS && (exhaustive() || !point.depends_on_timing()) {
                    left.push((point, misses + 1));
                } else {
                    println!("not reached  {fault:?} at {point}");
                    unreached.push(point);
                }
            }
        }
        Ok(unreached)
    }
}

fn must_match(life: &Life, clean: &Life) -> Result<()> {
    ensure!(life.complaints.is_empty(), "{}", life.complaints.join("; "));
    for (phase, state) in &life.states {
        state.must_equal(&clean.states[phase]).with_context(|| format!("after {phase:?}"))?;
    }
    Ok(())
}

/// `sample` is how many points of each phase it takes, unless it takes all.
pub fn sweep(phases: &'static [Phase], sample: usize) -> Result<()> {
    let providers = harness::providers();
    if providers.keycloak_or_skip().is_none() {
        return Ok(());
    }
    // Resync is the clock of each silence, but it also takes the cores from other tests.
    let pace = if exhaustive() { json!({}) } else { harness::resync_every(10) };
    let rig = Rig::start(providers, pace, Lease::Default)?;
    let sweep =
        Sweep { rig: &rig, observer: Observer::new(&rig.sandbox), phases, failures: Cell::new(0) };
    let bystander = unique("bystander");
    rig.sandbox.kubectl.apply(full_tenant(&bystander));
    sweep.observer.wait_ready(&bystander)?;
    rig.wait_for_silence(1)?;

    // Several, to show that the masks hide all that varies, and to learn which writes always come.
    let clean = sweep.live(Fault::LostReply, (0..3).map(|_| Life::new(Vec::new())).collect())?;
    clean.iter().try_for_each(|life| must_match(life, &clean[0]))?;
    for system in ["kubernetes/", "keycloak/", "s3/buckets/", "s3/iam/", "postgres/databases/"] {
        assert!(clean[0].states[&phases[0]].has(system), "nothing was seen of {system}");
    }
    clean[0].states[&phases[phases.len() - 1]]
        .must_equal(&State::default())
        .context("after a clean deletion")?;
    let mut points: BTreeSet<_> = clean.iter().flat_map(|life| life.passed.clone()).collect();
    points.retain(|point| point.phase.is_swept());
    let mut counts = BTreeMap::new();
    for point in &points {
        *counts.entry((point.phase, point.system)).or_insert(0) += 1;
    }
    println!("{} points: {counts:?}", points.len());
    // Tenure itself writes to PostgreSQL only for a new database, or one with sessions.
    let postgres = phases.contains(&Phase::Creation).then_some(System::Postgres);
    for system in [System::Kubernetes, System::Keycloak, System::S3].into_iter().chain(postgres) {
        assert!(counts.keys().any(|(_, seen)| *seen == system), "no write to {system:?} was seen");
    }

    let part = std::env::var("TENURE_EXHAUSTIVE").unwrap_or_default();
    points.retain(|point| match part.as_str() {
        "storage" => point.system == System::S3 || point.write.contains("-storage"),
        "suspension" => matches!(point.phase, Phase::Suspension | Phase::Resumption),
        _ => true,
    });
    let mut random = StdRng::seed_from_u64(seed());
    for fault in [Fault::Crash, Fault::LostReply] {
        let mut chosen = Vec::new();
        for &phase in phases {
            let mut of_phase = Vec::from_iter(points.iter().filter(|p| p.phase == phase).cloned());
            of_phase.shuffle(&mut random);
            chosen.extend(of_phase.into_iter().take(if exhaustive() {
                usize::MAX
            } else {
                sample
            }));
        }
        let unreached = sweep.cover(fault, &chosen, &clean[0])?;
        println!("{fault:?}: {} of {} points", chosen.len() - unreached.len(), chosen.len());
        for point in unreached.iter().filter(|point| !point.depends_on_timing()) {
            let always = clean.iter().all(|life| life.passed.contains(point));
            assert!(!always, "no tenant came to {point}, which every clean run passed");
        }
    }
    assert_eq!(sweep.failures.get(), 0, "see FAILED above");
    Ok(())
}
