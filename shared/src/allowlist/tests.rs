use proptest::prelude::*;

use super::*;
use crate::fixtures;

static KIND: LazyLock<WorkloadKind> = LazyLock::new(|| {
    serde_json::from_value(json!({
        "apiVersion": "a.example/v1", "kind": "App", "resource": "apps",
        "secrets": [
            {"access": "Read", "names": "object.spec.read"},
            {"access": "Write", "names": "has(object.spec.write) ? object.spec.write : []"},
            {"access": "Write", "derived": true, "names": "[object.metadata.name + '-key']"},
            {"access": "Read", "names": "has(object.status) ? ['from-status'] : []"},
        ],
    }))
    .unwrap()
});

fn app(name: &str, spec: Value) -> Workload {
    Workload::read(&KIND, &fixtures::object("team", name, spec))
}

fn set(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(|name| name.to_string()).collect()
}

#[test]
fn a_failing_workload_is_reported_and_leaves_the_others_alone() {
    let list = Allowlist::of(&[app("good", json!({"read": ["a", ""]})), app("bad", json!({}))]);
    assert_eq!(list.names(Access::Read), set(&["a"]));
    assert_eq!(list.names(Access::Write), set(&["good-key"]));
    assert_eq!(list.faults, ["App/bad: secrets[0]: No such key: read"]);
}

#[test]
fn tenure_secrets_can_be_read_but_never_written() {
    let workload = app("a", json!({"read": ["tenure-storage"], "write": ["tenure-storage"]}));
    assert_eq!(workload.refused[0].reason, Reason::ReservedSecret);
    let list = Allowlist::of([&workload]);
    assert_eq!(list.names(Access::Read), set(&["tenure-storage"]));
    assert_eq!(list.names(Access::Write), set(&["a-key"]));
}

#[test]
fn status_cannot_add_a_name() {
    let mut object = fixtures::object("team", "a", json!({"read": []}));
    object.data["status"] = json!({});
    assert_eq!(Allowlist::of([&Workload::read(&KIND, &object)]).names(Access::Read), set(&[]));
}

#[test]
fn an_author_answers_only_for_new_names_that_are_not_derived() {
    let (old, new) = (app("a", json!({"read": ["x"]})), app("a", json!({"read": ["x", "y"]})));
    let asks = |old| new.newly_asks(old).map(|need| need.secret.clone()).collect::<Vec<_>>();
    assert_eq!(asks(Some(&old)), ["y"]);
    assert_eq!(asks(None), ["x", "y"]);
}

#[test]
fn limits_hold_exactly_and_spare_older_workloads() {
    let reading = |name: &str, count: usize| {
        app(name, json!({"read": (0..count).map(|i| format!("{name}-{i}")).collect::<Vec<_>>()}))
    };
    // Each workload also has one derived name.
    assert_eq!(reading("a", MAX_PER_WORKLOAD - 1).failure, None);
    assert!(reading("a", MAX_PER_WORKLOAD).failure.unwrap().contains("the limit is 100"));

    let mut workloads: Vec<_> = (0..10).map(|i| reading(&format!("a{i}"), 50)).collect();
    assert_eq!(Allowlist::of(&workloads).faults, [""; 0]);
    workloads.push(reading("b", 1));
    let list = Allowlist::of(&workloads);
    assert_eq!(list.names(Access::Read).len(), MAX_PER_ROLE);
    assert_eq!(list.faults, ["App/b: the allowlist would exceed 500 Secrets"]);
}

proptest! {
    #![proptest_config(fixtures::seeded())]

    #[test]
    fn no_input_reaches_every_secret(
        specs in prop::collection::vec(
            (prop::collection::vec("[a*. -]{0,2}|tenure-a", 0..3), prop::option::of(0..2)),
            0..4,
        ),
        unscoped_create: bool,
    ) {
        let workloads: Vec<_> = specs.iter().map(|(names, broken)| match broken {
            Some(0) => app("tenure", json!({"read": names, "write": names})),
            Some(_) => app("a", json!({"read": [names], "write": 7})),
            None => app("a", json!({"read": names, "write": names})),
        }).collect();
        let list = Allowlist::of(&workloads);
        for access in Access::ALL {
            let rules = access.rules(&list.names(access), unscoped_create).unwrap_or_default();
            for verb in ["get", "list", "watch", "update", "patch", "delete", "deletecollection"] {
                prop_assert!(!allows(&rules, verb, None));
            }
            prop_assert!(!allows(&rules, "update", Some("tenure-a")));
            prop_assert!(!allows(&rules, "get", Some("")));
        }
    }

    #[test]
    fn a_role_widens_exactly_when_it_gains_a_name(
        old in prop::collection::btree_set("[a-d]", 0..4),
        new in prop::collection::btree_set("[a-d]", 0..4),
        unscoped_create: bool,
    ) {
        let rules = |names| Access::Write.rules(names, unscoped_create).unwrap_or_default();
        prop_assert_eq!(widens(&rules(&old), &rules(&new)), !new.is_subset(&old));
    }
}
