//! Seeded chaos: random changes and faults, after which all must be as if nothing had gone wrong.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tenure_shared::names;
use tenure_tests::kubectl::condition;
use tenure_tests::providers::Providers;
use tenure_tests::providers::s3::call;
use tenure_tests::proxy::{After, Before, Call, Entry, Faults, NoFaults};
use tenure_tests::wait::wait_within;
use tenure_tests::{Kubectl, Site, harness, items, text, unique, wait_for};

use super::strangers::Strangers;
use crate::fault_rig::rig::{Lease, Rig};
use crate::fault_rig::state::{Observer, State, TENANTS};
use crate::fault_rig::{exhaustive, full_tenant, seed, workload};
use crate::objects::list;

const REQUIRED_POLICY: &str = "chaos-required";
/// Of a provider's call.
const TIMEOUT_SECONDS: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    CreateOrEdit,
    Delete,
    Drift,
    AddWorkload,
    ToggleGate,
    Crash,
    BreakWatches,
    RestartApiServer,
    RestartProvider,
}

/// Dealt from a shuffled deck, so that a short run has some of everything.
const DECK: [(Action, usize); 9] = [
    (Action::CreateOrEdit, 16),
    (Action::Delete, 3),
    (Action::Drift, 8),
    (Action::AddWorkload, 4),
    (Action::ToggleGate, 2),
    (Action::Crash, 2),
    (Action::BreakWatches, 3),
    (Action::RestartApiServer, 1),
    (Action::RestartProvider, 1),
];

/// Spoils about one call in eight.
struct Weather(Mutex<StdRng>);

impl Faults for Weather {
    fn before(&self, _: &Call) -> Before {
        let mut random = self.0.lock();
        match random.random_range(0..100) {
            0..3 => Before::Refuse(429),
            3..5 => Before::Refuse(500),
            5..7 => Before::Refuse(503),
            7..11 => Before::Stall(Duration::from_millis(random.random_range(0..1500))),
            11 => Before::Stall(Duration::from_secs(TIMEOUT_SECONDS + 2)),
            _ => Before::Pass,
        }
    }

    fn after(&self, _: &Entry) -> After {
        if self.0.lock().random_bool(0.05) { After::LoseReply } else { After::Reply }
    }
}

struct Chaos<'a> {
    rig: &'a Rig,
    kubectl: &'a Kubectl,
    observer: Observer<'a>,
    random: StdRng,
    slugs: Vec<String>,
    /// While the gate is shut: the Secret that was asked for just before, and the journal's length.
    withheld: Option<(String, usize)>,
    /// A tenant that is never deleted, whose workloads meet the shut gate.
    gated: String,
}

impl Chaos<'_> {
    /// A user's change may be refused, rightly: its tenant may be gone or going.
    fn act(&mut self, action: Action, step: usize) -> Result<()> {
        let slug = self.slugs.choose(&mut self.random).context("no slugs")?.clone();
        let dice: usize = self.random.random_range(0..840);
        println!("{step}: {action:?} {slug} {dice}");
        let kubectl = self.kubectl;
        match action {
            Action::CreateOrEdit => drop(kubectl.feed("apply", edited(&slug, step, dice))),
            Action::Delete => drop(kubectl.attempt(format!("delete pt {slug} --wait=false"))),
            Action::Drift => drop(self.drift(&slug, dice)),
            Action::AddWorkload => {
                drop(kubectl.feed("apply", workload(&slug, "vault", &format!("unseal-{step}"))));
            }
            Action::ToggleGate if self.withheld.is_some() => self.open_gate()?,
            Action::ToggleGate => self.shut_gate(step)?,
            Action::Crash => self.rig.while_down(|| ()),
            Action::BreakWatches => self.rig.proxy.break_connections(),
            Action::RestartApiServer => self.rig.sandbox.cluster().restart_apiserver()?,
            // Only `make chaos` has providers that no other test is using.
            Action::RestartProvider if !exhaustive() => {}
            Action::RestartProvider => {
                let providers = self.rig.sandbox.providers();
                let processes = providers.processes();
                processes[dice % processes.len()].restart()?;
                providers.wait_ready()?;
            }
        }
        Ok(())
    }

    fn drift(&self, slug: &str, dice: usize) -> Result<()> {
        let inside = self.kubectl.in_namespace(&format!("tenant-{slug}"));
        let unlabel = format!("label namespace tenant-{slug} pod-security.kubernetes.io/enforce-");
        match dice % 7 {
            0 => drop(inside.try_run("delete resourcequota tenure-quota")?),
            1 => drop(inside.try_run("set subject rolebinding tenure-owners --user=mallory")?),
            2 => drop(inside.try_run(unlabel)?),
            3 => drop(inside.try_run("delete secret tenure-storage tenure-database")?),
            4 => {
                let group = self.observer.realm().group(&names::admins_group(slug))?;
                let id = group["id"].as_str().context("no such group")?;
                self.observer.realm().delete(&format!("/groups/{id}"))?;
            }
            5 => {
                use aws_sdk_s3::types::{BucketVersioningStatus, VersioningConfiguration};
                let off =
                    VersioningConfiguration::builder().status(BucketVersioningStatus::Suspended);
                let request = self.observer.s3().s3.put_bucket_versioning();
                let request = request.bucket(names::bucket("", slug, "data"));
                call(request.versioning_configuration(off.build()).send())?;
            }
            _ => {
                let grant = format!("GRANT ALL ON DATABASE {} TO PUBLIC", names::database(slug));
                self.rig.sandbox.providers().postgres().admin()?.query(&grant)?;
            }
        }
        Ok(())
    }

    /// The controller is down from before the request until the gate is shut, so it cannot
    /// have seen the one without the other.
    fn shut_gate(&mut self, step: usize) -> Result<()> {
        let secret = format!("withheld-{step}-secret");
        self.rig.while_down(|| {
            let asking = workload(&self.gated, "vault", &secret);
            wait_for("the open gate to admit a workload", || self.kubectl.try_apply(&asking))?;
            self.kubectl.try_run([
                "delete",
                "validatingadmissionpolicybinding",
                REQUIRED_POLICY,
            ])?;
            self.withheld = Some((secret, self.rig.proxy.write_count()));
            Ok(())
        })
    }

    fn open_gate(&mut self) -> Result<()> {
        if let Some((secret, since)) = self.withheld.take() {
            let tenant = format!("{TENANTS}/{}", self.gated);
            wait_for("the controller to meet the shut gate", || {
                let tenant = self.observer.get(&tenant)?;
                ensure!(condition(&tenant, "SecretAccessReady")["status"] == "False", "{tenant:#}");
                Ok(())
            })?;
            for Entry { call, .. } in self.rig.proxy.writes_since(since) {
                let widens = call.operation.contains("/roles") && call.mentions(&secret);
                ensure!(!widens, "an allowlist was widened behind a shut gate: {call:?}");
            }
        }
        self.kubectl.try_apply(required_policy()).map(drop)
    }

    /// Lets the controller get some way with what has happened, if it has anything to do.
    fn let_it_work(&self) {
        let before = self.rig.proxy.write_count();
        let _ = wait_within(Duration::from_secs(1), "writes", || {
            ensure!(self.rig.proxy.write_count() >= before + 8, "few");
            Ok(())
        });
    }

    /// Gives each surviving tenant a twin that has met no fault, and compares the two.
    fn must_converge(&self) -> Result<()> {
        let mut twins = BTreeMap::new();
        for slug in self.slugs.iter().chain([&self.gated]) {
            let tenant = self.observer.get(&format!("{TENANTS}/{slug}"))?;
            if tenant.is_null() || tenant["metadata"]["deletionTimestamp"].is_string() {
                self.observer.wait_gone(slug)?;
                self.observer.state(slug)?.must_equal(&State::default()).context(slug.clone())?;
                continue;
            }
            self.observer.wait_ready(slug)?;
            let twin = unique("twin");
            let copy = |object: &Value| {
                let applied = &object["metadata"]["annotations"][LAST_APPLIED];
                let copy = text(applied).replace(slug, &twin);
                wait_for("the twin to be admitted", || self.kubectl.try_apply(&copy))
            };
            copy(&tenant)?;
            self.observer.wait_ready(&twin)?;
            let workloads =
                format!("/apis/openbao.org/v1alpha1/namespaces/tenant-{slug}/openbaoclusters");
            for workload in items(&self.observer.get(&workloads)?["items"]) {
                copy(workload)?;
                self.observer.wait_allowed(slug, workload)?;
                self.observer.wait_allowed(&twin, workload)?;
            }
            twins.insert(slug, twin);
        }
        self.rig.wait_for_silence(2 * twins.len())?;
        for (slug, twin) in twins {
            let expected = self.observer.state(&twin)?.masked(&twin);
            self.observer.state(slug)?.masked(slug).must_equal(&expected).context(slug.clone())?;
            let credentials = self.observer.credentials(slug)?;
            credentials.write_data().and_then(|()| credentials.must_read_data())?;
        }
        Ok(())
    }
}

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A part that leaves a spec keeps its data, which a twin would lack, so parts are only added.
fn edited(slug: &str, step: usize, dice: usize) -> Value {
    let mut tenant = full_tenant(slug);
    let spec = &mut tenant["spec"];
    spec["displayName"] = format!("Tenant {slug} {}", dice % 2).into();
    spec["owners"][0]["name"] = format!("developers-{}", dice % 3).into();
    spec["quota"]["hard"]["pods"] = (10 + dice % 4).into();
    spec["database"]["connectionLimit"] = (20 + dice % 5).into();
    spec["credentialsRevision"] = (step / 8).into();
    if step >= 20 {
        let buckets = &mut spec["storage"]["buckets"];
        *buckets = json!([buckets[0], {"name": "logs"}]);
    }
    tenant
}

fn required_policy() -> Value {
    let object = |kind, spec| {
        let (version, metadata) =
            ("admissionregistration.k8s.io/v1", json!({"name": REQUIRED_POLICY}));
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})
    };
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let policy = json!({
        "matchConstraints": {"resourceRules": [pods]},
        "validations": [{"expression": "object.metadata.name != 'forbidden'"}],
    });
    let binding = json!({"policyName": REQUIRED_POLICY, "validationActions": ["Deny"]});
    list([
        object("ValidatingAdmissionPolicy", policy),
        object("ValidatingAdmissionPolicyBinding", binding),
    ])
}

#[test]
fn random_changes_and_faults_touch_nothing_unmarked_and_converge() -> Result<()> {
    let seed = seed();
    let providers = match exhaustive() {
        true => Arc::new(Providers::start(&Site::temporary("chaos-providers")?)?),
        false => harness::providers(),
    };
    if providers.keycloak_or_skip().is_none() {
        return Ok(());
    }
    let mut values = harness::for_each_provider(json!({"timeoutSeconds": TIMEOUT_SECONDS}));
    values["openbao"] = json!({"requiredPolicies": [REQUIRED_POLICY]});
    let rig = Rig::start(providers, values, Lease::Default)?;
    let mut chaos = Chaos {
        rig: &rig,
        kubectl: &rig.sandbox.kubectl,
        observer: Observer::new(&rig.sandbox),
        random: StdRng::seed_from_u64(seed),
        slugs: (0..4).map(|_| unique("chaos")).collect(),
        withheld: None,
        gated: unique("gated"),
    };
    chaos.open_gate()?;
    chaos.kubectl.apply(full_tenant(&chaos.gated));
    chaos.observer.wait_ready(&chaos.gated)?;
    let strangers = Strangers::plant(&rig, &chaos.observer)?;

    rig.proxy.inject(Arc::new(Weather(Mutex::new(StdRng::seed_from_u64(seed)))));
    let decks = if exhaustive() { 6 } else { 1 };
    let mut deck: Vec<_> = DECK.iter().flat_map(|&(action, n)| vec![action; n * decks]).collect();
    rand::seq::SliceRandom::shuffle(&mut deck[..], &mut chaos.random);
    for (step, &action) in deck.iter().enumerate() {
        if step == deck.len() / 2 {
            strangers.delete_claimants(&rig)?;
        }
        chaos.act(action, step)?;
        chaos.let_it_work();
    }

    rig.proxy.inject(Arc::new(NoFaults));
    chaos.open_gate()?;
    chaos.must_converge()?;
    strangers.must_be_untouched(&rig, &chaos.observer)
}
