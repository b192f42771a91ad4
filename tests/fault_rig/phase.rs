//! The phases of a tenant's life, and what an admin does to bring each about.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tenure_tests::wait_for;

use super::rig::Rig;
use super::state::Observer;
use super::{full_tenant, workload};
use crate::objects::{list, pod, profile, workload_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Creation,
    Rotation,
    /// With a pod to delete, and a ReplicaSet to wake afterwards.
    Suspension,
    Resumption,
    Deletion,
    /// As `Creation`, with a long grace period.
    Preparation,
    /// A deletion that is still waiting is restored.
    Undoing,
    Retention,
    Restoration,
    /// As `Retention`, so that there is something to purge.
    SecondRetention,
    Purge,
}

pub const PLAIN_LIFE: &[Phase] =
    &[Phase::Creation, Phase::Rotation, Phase::Suspension, Phase::Resumption, Phase::Deletion];
pub const RETAINED_LIFE: &[Phase] = &[
    Phase::Preparation,
    Phase::Undoing,
    Phase::Retention,
    Phase::Restoration,
    Phase::SecondRetention,
    Phase::Purge,
];

impl Phase {
    /// False if it only repeats another.
    pub fn is_swept(self) -> bool {
        !matches!(self, Self::Preparation | Self::SecondRetention)
    }

    pub fn creates(self) -> bool {
        matches!(self, Self::Creation | Self::Preparation)
    }

    pub fn ends_gone(self) -> bool {
        matches!(self, Self::Deletion | Self::Retention | Self::SecondRetention | Self::Purge)
    }

    /// Takes the tenants through it together. `blame` describes one of them, by its index.
    pub fn go_through(
        self,
        rig: &Rig,
        slugs: &[String],
        blame: impl Fn(usize) -> String,
    ) -> Result<()> {
        let (kubectl, observer) = (&rig.sandbox.kubectl, Observer::new(&rig.sandbox));
        self.begin(rig, slugs)?;
        for (n, slug) in slugs.iter().enumerate() {
            let reached = match self.ends_gone() {
                true => observer.wait_gone(slug),
                false => observer.wait_ready(slug).map(drop),
            };
            reached.with_context(|| blame(n))?;
        }
        if self.creates() {
            let vault = |slug: &String| workload(slug, "vault", "unseal");
            kubectl.try_apply(list(slugs.iter().map(vault)))?;
            for (n, slug) in slugs.iter().enumerate() {
                observer.wait_allowed(slug, &vault(slug)).with_context(|| blame(n))?;
            }
        }
        Ok(())
    }

    fn begin(self, rig: &Rig, slugs: &[String]) -> Result<()> {
        let (kubectl, all) = (&rig.sandbox.kubectl, format!("platformtenants {}", slugs.join(" ")));
        let delete = || kubectl.try_run(format!("delete {all} --wait=false")).map(drop);
        let change = |spec: Value| kubectl.patch(&all, json!({"spec": spec})).result().map(drop);
        match self {
            Self::Creation => {
                let has_quotas = rig.sandbox.providers().store().ceph().is_some();
                let limited = slugs.iter().map(|slug| {
                    let mut tenant = full_tenant(slug);
                    tenant["spec"]["database"]["extensions"] = json!(["pg_trgm"]);
                    if has_quotas {
                        tenant["spec"]["storage"]["maxSize"] = "1Gi".into();
                    }
                    tenant
                });
                kubectl.try_apply(list(limited)).map(drop)
            }
            Self::Rotation => change(json!({"credentialsRevision": 1})),
            Self::Suspension => {
                let running = slugs.iter().flat_map(|slug| {
                    let mut both =
                        [pod("app"), workload_of("ReplicaSet", "app", &pod("app")["spec"])];
                    both.iter_mut().for_each(|it| {
                        it["metadata"]["namespace"] = format!("tenant-{slug}").into()
                    });
                    both
                });
                let running = list(running);
                wait_for("the pods to be admitted", || kubectl.try_apply(&running))?;
                change(json!({"suspended": true}))
            }
            Self::Resumption => change(json!({"suspended": false})),
            Self::Deletion => delete(),
            Self::Preparation => {
                let spec = json!({"deletionGracePeriod": "72h", "workloadOperators": ["openbao-operator"]});
                let patient = slugs.iter().map(|slug| {
                    let mut tenant = full_tenant(slug);
                    tenant["spec"]["profile"] = "patient".into();
                    tenant["spec"]["credentialsRevision"] = 1.into();
                    tenant
                });
                kubectl
                    .try_apply(list([profile("patient", spec)].into_iter().chain(patient)))
                    .map(drop)
            }
            Self::Undoing => delete().and_then(|()| repeat_until_done(rig, "restore", slugs)),
            Self::Retention | Self::SecondRetention => {
                change(json!({"deletionPolicy": "Delete"}))?;
                delete()?;
                change(json!({"deletionPolicy": "Retain"}))
            }
            Self::Restoration => repeat_until_done(rig, "restore", slugs),
            Self::Purge => repeat_until_done(rig, "purge --yes", slugs),
        }
    }
}

/// A lost reply ends the plugin just after a write, as an interruption would.
pub fn repeat_until_done(rig: &Rig, command: &str, slugs: &[String]) -> Result<()> {
    let plugin = &rig.plugin;
    let repeat = |slug: &String| {
        wait_for(&format!("{command} {slug} to succeed"), || {
            let run = plugin.run(format!("{command} {slug}"));
            ensure!(run.code == 0, "{}", run.text());
            Ok(())
        })
    };
    std::thread::scope(|threads| {
        let runs: Vec<_> = slugs.iter().map(|slug| threads.spawn(|| repeat(slug))).collect();
        runs.into_iter().try_for_each(|run| run.join().expect("no panic"))
    })
}
