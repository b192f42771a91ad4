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

fn kind(names: &str) -> WorkloadKind {
    let secrets = json!([{"access": "Read", "names": names}]);
    let kind =
        json!({"apiVersion": "a.example/v1", "kind": "A", "resource": "as", "secrets": secrets});
    serde_json::from_value(kind).unwrap()
}

#[test]
fn an_expression_is_given_only_the_fields_that_it_reads() {
    let spec = json!({"a": {"b": "x", "c": [1]}, "d": {"e": 1}, "f": [{"g": "y"}], "h": 1});
    let names = "has(object.spec.d) ? [object.spec.a.b] : object.spec.f.map(it, it.g)";
    let seen = visible(&kind(names), &fixtures::object("team", "a", spec)).unwrap();
    assert_eq!(seen, json!({"spec": {"a": {"b": "x"}, "d": {}, "f": [{"g": "y"}]}}));
}

#[test]
fn the_values_read_are_bounded_exactly_and_the_same_from_a_cache() {
    let kind = kind("[object.spec.last, string(size(object.spec.items))]");
    // The workload, its spec, the list and `last` are values too.
    for (items, fails) in
        [(MAX_VALUES_READ - 4, false), (MAX_VALUES_READ - 3, true), (30_000, true)]
    {
        let spec = json!({"items": vec![0; items], "last": "a", "unread": vec![0; 30_000]});
        let whole = fixtures::object("team", "a", spec);
        let data = fields_read([&kind]).read(&whole.data, VALUES_TO_DECODE).unwrap().value;
        let cached = Workload::read(&kind, &DynamicObject { data, ..whole.clone() });
        assert_eq!(cached, Workload::read(&kind, &whole));
        assert_eq!(cached.failure.is_some_and(|why| why.contains("over 2500 values")), fails);
        assert_eq!(cached.needs.is_empty(), fails);
    }
}

/// One for each way in which an expression can reach a field.
static WAYS: LazyLock<[WorkloadKind; 10]> = LazyLock::new(|| {
    [
        "[object.spec.a.b]",
        "has(object.spec.a) && has(object.spec.a.b) ? ['y'] : ['n']",
        "has(object.spec.a.b) ? [object.spec.a['a']] : [object.spec.b]",
        "object.spec.a.filter(it, has(it.b)).map(it, it.b + object.spec.b)",
        "[object].map(it, it.spec.b)",
        "object.spec.a.map(object, object.b)",
        "[{'k': object.spec.a}.k.b]",
        "'a' in object.spec.b ? ['y'] : ['n']",
        "[(has(object.spec.b) ? object.spec.b : object.spec.a).a]",
        "[string(object.spec.a.size()), object.spec.b[0]]",
    ]
    .map(kind)
});

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![Just(Value::Null), Just(json!(1)), "[xy]".prop_map(Value::from)];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[abc]", inner, 0..4).prop_map(|map| json!(map)),
        ]
    })
}

proptest! {
    #![proptest_config(fixtures::seeded())]

    #[test]
    fn leaving_out_unread_fields_changes_no_result(a in any_json(), b in any_json()) {
        let object = fixtures::object("team", "a", json!({"a": a, "b": b, "c": 1}));
        for kind in &*WAYS {
            let names = |json: &Value| kind.secrets[0].names.evaluate(&scope(json).unwrap()).ok();
            prop_assert_eq!(names(&visible(kind, &object).unwrap()), names(&object.data));
        }
    }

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
