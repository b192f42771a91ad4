//! One team and two controllers, through seeded histories of requests, resizes, deletions, changing
//! use, crashes and stale caches. A controller can be paused before any write, and resumed after the
//! other has done anything. kube-controller-manager enforces each quota in its own time.

mod controller;
mod world;

use std::sync::Arc;

use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config as ProptestConfig, RngSeed, TestRunner},
};

use self::world::{Event, World, any_event};
use super::{
    controller::Planner,
    guarantees::{Broken, Guarantee, Verdict},
    tampered,
};
use crate::{fixtures, plan::plan};

const HISTORIES: u32 = 600;
const THREADS: u32 = 2;

fn any_history() -> impl Strategy<Value = Vec<Event>> {
    prop::collection::vec(any_event(), 1..80)
}

/// A team that is served, with one entry and one request.
fn beginning(planner: Planner) -> World {
    let mut world = World::new();
    let asks = [Event::SetEntry(0, Some(3)), Event::SetRequest(0, 2)];
    asks.into_iter().try_for_each(|event| world.happen(event)).unwrap();
    world.settle().unwrap();
    world.planner = planner;
    world
}

fn live_through(mut world: World, events: &[Event]) -> Verdict {
    events.iter().try_for_each(|event| world.happen(*event))?;
    world.settle()?;
    world.check_settled()
}

#[test]
fn no_quota_grows_past_the_budget_and_each_comes_to_its_share() {
    let run = |seed| {
        let (cases, rng_seed) = (HISTORIES / THREADS, RngSeed::Fixed(u64::from(seed)));
        let mut runner = TestRunner::new(ProptestConfig { cases, rng_seed, ..fixtures::seeded() });
        let world = beginning(plan);
        let outcome = runner.run(&any_history(), |events| {
            live_through(world.clone(), &events).map_err(|Broken(guarantee, how)| {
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

#[test]
fn a_plan_that_overspends_or_destroys_on_purpose_is_caught() {
    let saboteurs: [(Guarantee, &str, Planner); 4] = [
        (Guarantee::Budget, "takes a lower quota for enforced", |config, tenant, observed, now| {
            let enforced = tampered(observed, |it| {
                for object in it.namespaces.values_mut().flat_map(|it| &mut it.objects) {
                    Arc::make_mut(object).amounts = object.amounts.in_force(Some(&object.amounts));
                }
            });
            plan(config, tenant, &enforced, now)
        }),
        (Guarantee::Budget, "trusts its caches", |config, tenant, observed, now| {
            plan(config, tenant, &tampered(observed, |it| it.budget.is_live = true), now)
        }),
        (Guarantee::Budget, "overlooks another's grants", |config, tenant, observed, now| {
            let mut tenant = tenant.clone();
            tenant.status.grants.retain(|_| observed.budget.has_noted_grants);
            plan(config, &tenant, observed, now)
        }),
        (
            Guarantee::NoAccidentalLoss,
            "overlooks a deleted home",
            |config, tenant, observed, now| {
                let alive = tampered(observed, |it| {
                    let home =
                        it.namespaces.get_mut(&tenant.target).and_then(|it| it.state.as_mut());
                    home.into_iter().for_each(|home| Arc::make_mut(home).terminating = false);
                });
                plan(config, tenant, &alive, now)
            },
        ),
    ];
    for (guarantee, fault, planner) in saboteurs {
        let (world, mut runner) = (beginning(planner), TestRunner::new(fixtures::seeded()));
        let is_caught = (0..HISTORIES).any(|_| {
            let (mut world, events) =
                (world.clone(), any_history().new_tree(&mut runner).unwrap().current());
            let lived = events.into_iter().try_for_each(|event| world.happen(event));
            lived.is_err_and(|broken| broken.0 == guarantee)
        });
        assert!(is_caught, "a plan that {fault} is never seen to break {guarantee:?}");
    }
}
