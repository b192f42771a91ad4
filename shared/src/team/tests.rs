use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{amounts::*, *};
use crate::{
    amount::Amount,
    api::DeletionStage,
    config::Config,
    fixtures, names,
    plan::{Boundary, Observed, ObservedNamespace, Task, plan, requests::RequestEdit},
    reason::Reason,
    request::StoredRequest,
    tenant::Tenant,
};

const HOME: &str = "tenant-acme";

fn request(name: &str, spec: Value) -> StoredRequest {
    let finalizers = vec![names::CLEANUP_FINALIZER.into()];
    StoredRequest { finalizers, ..StoredRequest::read(&fixtures::object(HOME, name, spec)) }
}

/// A tenant that holds its home and the namespaces of `held`, each given as `Origin/NAME`.
fn team(spec: Value, requests: Vec<StoredRequest>, held: &[&str]) -> (Tenant, Observed) {
    let finalizers = vec![names::CLEANUP_FINALIZER.into()];
    let tenant = Tenant { finalizers, ..fixtures::platform_tenant("acme", spec) };
    let profile = json!({"namespaceRequests": {"max": 100, "maxQuotaPercent": 60}, "deletionGracePeriod": "1h"});
    let mut observed = Observed { profile: Some(fixtures::profile(profile)), ..Default::default() };
    observed.requests.all = requests.into_iter().map(Arc::new).collect();
    for name in namespaces_of(&Config::default(), &tenant, [], &observed.requests.all) {
        observed.namespaces.insert(name, ObservedNamespace::default());
    }
    let others = held.iter().map(|origin| {
        let name = format!("{HOME}--{}", origin.split_once('/').unwrap().1);
        let mut state = fixtures::namespace(&name, Some(&tenant));
        state.annotations.insert(names::ORIGIN.into(), origin.to_string());
        state
    });
    for state in others.chain([fixtures::namespace(HOME, Some(&tenant))]) {
        let name = state.name.clone();
        observed.namespaces.entry(name).or_default().state = Some(state.into());
    }
    (tenant, observed)
}

/// Each served member's share by its name, and the reasons of the refusals.
fn shares(tenant: &Tenant, observed: &Observed) -> (BTreeMap<String, Millis>, Vec<Reason>) {
    let config = Config::default();
    let mut team = Team::of(&config, tenant, observed).unwrap();
    let (spec, profile) = (tenant.spec.as_ref().unwrap(), team.profile().unwrap());
    team.share_out(&Boundary::of(&config, tenant, spec, profile, None).quota, profile);
    let shares = team.members.iter().map(|it| (it.name.to_owned(), it.target.clone()));
    (shares.collect(), team.refused.iter().map(|(_, it)| it.reason).collect())
}

#[test]
fn a_percentage_rounds_down_to_millicores_bytes_or_whole_counts() {
    let storage = "cpu.storageclass.storage.k8s.io/requests.storage";
    let hard = json!({"limits.cpu": "1001m", "requests.memory": "1Gi", storage: "100Gi", "requests.example.com/cpu": 4});
    let entries = json!([{"name": "third", "quotaPercent": 33}]);
    let (tenant, observed) =
        team(json!({"quota": {"hard": hard}, "additionalNamespaces": entries}), vec![], &[]);
    assert_eq!(
        json!(to_amounts(&shares(&tenant, &observed).0["third"])),
        json!({"limits.cpu": "330m", "requests.memory": "354334801", storage: "33Gi", "requests.example.com/cpu": "1"})
    );
}

#[test]
fn a_namespace_that_was_made_under_another_prefix_stays_the_entrys() {
    let (tenant, mut observed) =
        team(json!({"additionalNamespaces": [{"name": "dev"}]}), vec![], &[]);
    let mut old = fixtures::namespace("team-acme--dev", Some(&tenant));
    old.annotations.insert(names::ORIGIN.into(), "Spec/dev".into());
    observed.namespaces.entry("team-acme--dev".into()).or_default().state = Some(old.into());
    let config = Config::default();
    let members = Team::of(&config, &tenant, &observed).unwrap().members;
    assert_eq!(Vec::from_iter(members.iter().map(|it| it.namespace)), [HOME, "team-acme--dev"]);
}

#[test]
fn a_namespace_does_not_leave_while_the_requests_cannot_be_listed() {
    let (tenant, mut observed) = team(json!({}), vec![], &["Request/preview"]);
    let config = Config::default();
    for (is_unknown, state) in [(true, MemberState::Blocked), (false, MemberState::Left)] {
        observed.requests.is_unknown = is_unknown;
        assert_eq!(Team::of(&config, &tenant, &observed).unwrap().members[1].state, state);
    }
}

#[test]
fn a_deleted_request_destroys_its_namespace_only_when_nothing_is_in_doubt() {
    let due = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(1);
    let stage = |now, doubt: fn(&mut Tenant, &mut StoredRequest, &mut Observed)| {
        let mut deleted =
            StoredRequest { deleted: Some(Timestamp::UNIX_EPOCH), ..request("a", json!({})) };
        let (mut tenant, mut observed) = team(json!({}), vec![deleted.clone()], &["Request/a"]);
        observed.budget.is_live = true;
        doubt(&mut tenant, &mut deleted, &mut observed);
        observed.requests.all = vec![deleted.into()];
        let writes = plan(&Config::default(), &tenant, &observed, now).requests.writes;
        writes.into_iter().find_map(|write| match write.edit {
            RequestEdit::SetStatus(status) => status.deletion,
            _ => None,
        })
    };
    assert_eq!(stage(due, |_, _, _| {}), Some(DeletionStage::Purging));
    assert_eq!(
        stage(due - SignedDuration::from_secs(1), |_, _, _| {}),
        Some(DeletionStage::Waiting)
    );
    assert_eq!(stage(due, |_, _, it| it.budget.is_live = false), None);
    let doubts: [fn(&mut Tenant, &mut StoredRequest, &mut Observed); 4] = [
        |_, _, observed| observed.requests.crd_is_deleted = true,
        |_, request, _| request.owners.push("ConfigMap parent".into()),
        |tenant, _, _| tenant.spec.as_mut().unwrap().adopt.push(crate::api::Part::Namespace),
        |tenant, _, _| tenant.deleted = Some(Timestamp::UNIX_EPOCH + SignedDuration::from_mins(59)),
    ];
    for doubt in doubts {
        assert_eq!(stage(due, doubt), Some(DeletionStage::Retaining));
    }
}

fn any_ask() -> impl Strategy<Value = Value> {
    (0..70, prop::option::of(0..30)).prop_map(|(percent, pods)| {
        json!({"quotaPercent": percent, "quota": pods.map(|pods| json!({"hard": {"pods": pods}}))})
    })
}

proptest! {
    #![proptest_config(fixtures::seeded())]

    #[test]
    fn an_amount_is_spelt_as_what_it_is(millis in 0..i64::MAX as u128, shift in 0..50u32, key in "cpu|memory|pods") {
        for millis in [millis, (millis >> shift << shift) * 1000] {
            prop_assert_eq!(spell(&key, millis).millis(), Ok(millis));
        }
    }

    #[test]
    fn the_shares_add_up_to_the_budget_and_requests_stay_under_their_cap(
        pods in 0..50u32,
        millicores in 0..100_000u32,
        entries in prop::collection::vec(any_ask(), 0..4),
        requests in prop::collection::vec(any_ask(), 0..6),
    ) {
        let hard = json!({"pods": pods, "cpu": format!("{millicores}m")});
        let named = entries.iter().enumerate().map(|(i, ask)| {
            let mut entry = ask.clone();
            entry["name"] = format!("entry-{i}").into();
            entry
        });
        let spec = json!({"quota": {"hard": hard}, "additionalNamespaces": Value::from_iter(named)});
        let asked = requests.iter().enumerate().map(|(i, ask)| request(&format!("request-{i}"), ask.clone()));
        let (tenant, observed) = team(spec.clone(), asked.collect(), &[]);
        let (shared, refused) = shares(&tenant, &observed);

        prop_assert_eq!(shared.len() + refused.len(), 1 + entries.len() + requests.len());
        prop_assert!(refused.iter().all(|reason| *reason == Reason::OverBudget));
        for key in ["pods", "cpu"] {
            let whole = Amount::from(&hard[key]).millis().unwrap();
            let sum = |prefix| shared.iter().filter(|it| it.0.starts_with(prefix)).map(|it| it.1[key]).sum::<u128>();
            prop_assert_eq!(sum(""), whole);
            prop_assert!(sum("request-") * 100 <= whole * 60);
        }
        // No request changes what an entry gets.
        let (tenant, observed) = team(spec, vec![], &[]);
        for (name, share) in shares(&tenant, &observed).0.into_iter().filter(|it| it.0 != "home") {
            prop_assert_eq!(shared.get(&name), Some(&share));
        }
    }
}

#[test]
fn a_request_whose_purge_is_stalled_does_not_escape_a_suspension() {
    let mut purging = request("preview", json!({}));
    (purging.deleted, purging.status.deletion) =
        (Some(Timestamp::UNIX_EPOCH), Some(DeletionStage::Purging));
    let name = "tenant-acme--preview";
    let tasks = |spec, done: Option<Task>| {
        let (tenant, mut observed) = team(spec, vec![purging.clone()], &["Request/preview"]);
        observed.namespaces.get_mut(name).unwrap().attempts.extend(done.map(|it| (it, Ok(()))));
        let mut planned = plan(&Config::default(), &tenant, &observed, Timestamp::UNIX_EPOCH);
        let steps = planned.namespaces.remove(name).unwrap().steps;
        Vec::from_iter(steps.into_iter().map(|step| step.task))
    };
    assert_eq!(tasks(json!({}), None), [Task::Release]);
    assert_eq!(tasks(json!({"suspended": true}), None), [Task::Suspend]);
    assert_eq!(tasks(json!({"suspended": true}), Some(Task::Suspend)), [Task::Release]);
}
