//! [`plan`] against an in-memory world, through seeded histories of edits, deletions, outages,
//! crashes and stale reads. Every write is held against the guarantees. Then all that is broken is
//! repaired, and the controller has to finish its work and fall silent.

mod cluster;
mod controller;
mod guarantees;
mod team;
mod world;

use std::sync::Arc;

use jiff::SignedDuration;
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config as ProptestConfig, RngSeed, TestRunner},
};

use self::{
    controller::Planner,
    guarantees::{Broken, Guarantee, Verdict},
    world::{CAST, Event, GUARDS, OPERATOR, World, any_event},
};
use super::{Mode, Observed, Task, TenantEdit, children::ChildKind, plan};
use crate::{api::Phase, config::Config, fixtures, names, reason::Reason};

const HISTORIES: u32 = 2000;
/// Each has a seed of its own, and an equal share of the histories.
const THREADS: u32 = 4;

/// Whether it begins with tenants in service, and what happens then.
fn any_history() -> impl Strategy<Value = (bool, Vec<Event>)> {
    (prop::bool::weighted(0.7), prop::collection::vec(any_event(), 1..60))
}

/// An empty install, and one that serves two tenants.
fn beginnings(planner: Planner) -> [World; 2] {
    let mut serving = World::new(plan);
    let creations = [0, 1].map(|tenant| Event::Create { tenant, adopts: false });
    creations.into_iter().chain([Event::Settle]).for_each(|event| serving.happen(event).unwrap());
    assert!(serving.cluster.tenants.values().all(|it| it.status.phase == Some(Phase::Ready)));
    serving.controller.planner = planner;
    [World::new(planner), serving]
}

fn live_through(beginnings: &[World; 2], (is_serving, events): &(bool, Vec<Event>)) -> Verdict {
    let mut world = beginnings[usize::from(*is_serving)].clone();
    events.iter().try_for_each(|event| world.happen(*event))?;
    world.settle()?;
    repair(&mut world)?;

    for tenant in world.cluster.tenants.values() {
        let reason = tenant.status.condition("Ready").map(|it| &*it.reason).and_then(Reason::parse);
        // These are for a person to settle: the name is another's, or the team's workloads remain.
        let is_at_rest = match reason {
            Some(Reason::NamespaceClaimed | Reason::NamespaceTaken | Reason::NotOwned) => true,
            Some(Reason::NamespaceMissing | Reason::WorkloadsRemain) => !tenant.key.is_platform(),
            _ => tenant.status.phase.is_some_and(Phase::is_ready),
        };
        if !is_at_rest {
            return Err(Broken(
                Guarantee::TrueStatus,
                format!("{} is left at {:?}", tenant.key, tenant.status),
            ));
        }
    }

    // A restart forgets what the providers answered, and must still write nothing.
    let before = (world.cluster.version, world.provided.clone());
    [Event::Wait { minutes: 1 }, Event::Crash, Event::Settle]
        .into_iter()
        .try_for_each(|event| world.happen(event))?;
    match before == (world.cluster.version, world.provided) {
        true => Ok(()),
        false => Err(Broken(Guarantee::Silence, "a restart caused a write".into())),
    }
}

/// Ends every fault, and lets every deletion go ahead.
fn repair(world: &mut World) -> Verdict {
    world.outages.clear();
    world.cluster.profile.get_or_insert_with(|| world::profile(true, true, false));
    world.happen(Event::SetGuards { exist: true, deny: true })?;
    // That is past every grace period, and every suspendAt.
    world.happen(Event::Wait { minutes: 240 })?;
    for (i, tenant) in CAST.iter().enumerate() {
        world.cluster.delete_objects(&tenant.target, |object| !object.marked);
        world.happen(Event::ConfirmDelete(i))?;
    }
    world.settle()
}

#[test]
fn every_history_keeps_the_guarantees_and_ends_in_silence() {
    let beginnings = beginnings(plan);
    let run = |seed| {
        let (cases, rng_seed) = (HISTORIES / THREADS, RngSeed::Fixed(u64::from(seed)));
        let mut runner = TestRunner::new(ProptestConfig { cases, rng_seed, ..fixtures::seeded() });
        let outcome = runner.run(&any_history(), |history| {
            live_through(&beginnings, &history).map_err(|Broken(guarantee, how)| {
                TestCaseError::fail(format!("{guarantee:?} is broken: {how}"))
            })
        });
        outcome.unwrap_or_else(|failure| panic!("{failure}"));
    };
    std::thread::scope(|threads| {
        for seed in 1..=THREADS {
            threads.spawn(move || run(seed));
        }
    });
}

/// What `planner` is caught breaking, in each history that catches it.
fn caught(planner: Planner, histories: u32) -> impl Iterator<Item = Broken> {
    let (beginnings, mut runner) = (beginnings(planner), TestRunner::new(fixtures::seeded()));
    (0..histories).filter_map(move |_| {
        let history = any_history().new_tree(&mut runner).unwrap().current();
        live_through(&beginnings, &history).err()
    })
}

fn tampered(observed: &Observed, tamper: impl FnOnce(&mut Observed)) -> Observed {
    let mut observed = observed.clone();
    tamper(&mut observed);
    observed
}

#[test]
fn a_plan_that_breaks_a_guarantee_on_purpose_is_caught() {
    let saboteurs: [(Guarantee, &str, Planner); 14] = [
        (Guarantee::Suspension, "deletes no pod", |config, tenant, observed, now| {
            let forget = |it: &mut Observed| {
                it.namespaces.values_mut().for_each(|it| it.pods.running.clear())
            };
            plan(config, tenant, &tampered(observed, forget), now)
        }),
        (Guarantee::Suspension, "wakes no workload", |config, tenant, observed, now| {
            let woken = |it: &mut Observed| {
                for namespace in it.namespaces.values_mut() {
                    namespace.attempts.insert(Task::WakeWorkloads, Ok(()));
                }
            };
            plan(config, tenant, &tampered(observed, woken), now)
        }),
        (
            Guarantee::Suspension,
            "resumes ahead of the providers",
            |config, tenant, observed, now| {
                let mut planned = plan(config, tenant, observed, now);
                let unprovided = Config { storage: None, database: None, ..config.clone() };
                planned.namespaces = plan(&unprovided, tenant, observed, now).namespaces;
                planned
            },
        ),
        (
            Guarantee::TrueStatus,
            "forgets what the providers keep",
            |config, tenant, observed, now| {
                let forget =
                    |it: &mut Observed| it.providers.values_mut().for_each(|it| it.kept.clear());
                plan(config, tenant, &tampered(observed, forget), now)
            },
        ),
        (
            Guarantee::BoundaryFirst,
            "takes the guards for granted",
            |config, tenant, observed, now| {
                plan(config, tenant, &tampered(observed, |it| it.policies = GUARDS.clone()), now)
            },
        ),
        (Guarantee::OneClaim, "takes any claim for its own", |config, tenant, observed, now| {
            let claim = |it: &mut Observed| {
                for state in it.namespaces.values_mut().filter_map(|it| it.state.as_mut()) {
                    let mark = tenant.mark(config).to_string();
                    let owner = Arc::make_mut(state).annotations.get_mut(names::OWNER);
                    owner
                        .into_iter()
                        .filter(|it| !it.ends_with("/retained"))
                        .for_each(|it| it.clone_from(&mark));
                }
            };
            plan(config, tenant, &tampered(observed, claim), now)
        }),
        (
            Guarantee::SecretsByName,
            "never narrows an allowlist",
            |config, tenant, observed, now| {
                let mut plan = plan(config, tenant, observed, now);
                for namespace in plan.namespaces.values_mut() {
                    namespace
                        .steps
                        .retain(|step| !matches!(&step.task, Task::Revoke(ChildKind::Role, _)));
                }
                plan
            },
        ),
        (Guarantee::Gate, "skips the dry run", |config, tenant, observed, now| {
            let proved = |it: &mut Observed| {
                for namespace in it.namespaces.values_mut() {
                    namespace.attempts.insert(Task::ProveGuards(OPERATOR.into()), Ok(()));
                }
            };
            plan(config, tenant, &tampered(observed, proved), now)
        }),
        (
            Guarantee::OnlyWhatIsMarked,
            "takes every object for Tenure's",
            |config, tenant, observed, now| {
                let mark = |it: &mut Observed| {
                    let objects = it.namespaces.values_mut().flat_map(|it| &mut it.objects);
                    objects.for_each(|object| Arc::make_mut(object).marked = true);
                };
                plan(config, tenant, &tampered(observed, mark), now)
            },
        ),
        (
            Guarantee::TrueStatus,
            "lets go before the providers are done",
            |config, tenant, observed, now| {
                let mut plan = plan(config, tenant, observed, now);
                if plan.mode == Mode::Retain {
                    plan.edit.get_or_insert(TenantEdit::RemoveFinalizer);
                }
                plan
            },
        ),
        (
            Guarantee::NoAccidentalLoss,
            "cuts the grace period short",
            |config, tenant, observed, now| {
                plan(config, tenant, observed, now + SignedDuration::from_mins(30))
            },
        ),
        (
            Guarantee::NoAccidentalLoss,
            "does not count the deletions",
            |config, tenant, observed, now| {
                plan(config, tenant, &tampered(observed, |it| it.deletion.destroying = 1), now)
            },
        ),
        (Guarantee::Silence, "stamps the status with the time", |config, tenant, observed, now| {
            let mut plan = plan(config, tenant, observed, now);
            plan.status.conditions.iter_mut().for_each(|it| it.last_transition_time.0 = now);
            plan
        }),
        (
            Guarantee::PromptRevocation,
            "leaves the providers alone without a profile",
            |config, tenant, observed, now| {
                let mut plan = plan(config, tenant, observed, now);
                plan.providers
                    .retain(|_, _| observed.profile.is_some() || tenant.deleted.is_some());
                plan
            },
        ),
    ];
    for (guarantee, fault, planner) in saboteurs {
        let is_caught = caught(planner, HISTORIES).any(|broken| broken.0 == guarantee);
        assert!(is_caught, "a plan that {fault} is never seen to break {guarantee:?}");
    }
}

#[test]
fn no_decision_depends_on_the_phase_or_the_conditions() {
    let comparing: Planner = |config, tenant, observed, now| {
        let mut blank = tenant.clone();
        (blank.status.phase, blank.status.observed_generation) = (None, None);
        blank.status.conditions.clear();
        let [with, without] = [tenant, &blank].map(|it| plan(config, it, observed, now));
        assert_eq!(with, super::TenantPlan { status: with.status.clone(), ..without });
        with
    };
    let broken = caught(comparing, 50).next();
    assert!(broken.is_none(), "{broken:?}");
}
