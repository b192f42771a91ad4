//! Quota and limits are judged by Rust, and in a profile by CEL too, for when the webhook is down.
//! The two must agree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use kube_cel::{CompiledSchema, Validator};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use regex::Regex;
use serde_json::{Value, json};
use tenure_shared::config::Config;
use tenure_shared::rules::{self, Facts};
use tenure_shared::tenant::{Tenant, TenantKind};
use tenure_tests::{Sandbox, items, text};

use crate::dry_run::refusal;
use crate::objects::{profile, tenant};

const CASES: usize = 600;
const BOUNDS: [&str; 5] = ["min", "defaultRequest", "default", "max", "maxLimitRequestRatio"];
const QUOTA_KEYS: &str = "cpu requests.memory limits.cpu requests.storage limits.storage pods \
    hugepages-2Mi services.nodeports count/jobs.batch requests.nvidia.com/gpu nvidia.com/gpu \
    limits.nvidia.com/gpu gold.storageclass.storage.k8s.io/requests.storage gpus count/ \
    count/-jobs count/jobs. requests..com/gpu requests.nvidia-.com/gpu";
const LIMIT_KEYS: &str = "cpu memory ephemeral-storage storage hugepages-2Mi nvidia.com/gpu";
const ODD_LIMIT_KEYS: &str =
    "gpu hugepages- hugepages-2Mi! requests.nvidia.com/gpu Nvidia.com/gpu a/b/c nvidia.com/-gpu";
const WHOLE: &str = "0 1 2 +2 1k 1e3 1Ki 1024 2Gi 2048Mi";
const FRACTIONS: &str = "500m 0.5 1.5";
const MALFORMED: &str = "-1 8GB 1K";
const NO_QUANTITY: &str = "not a quantity";

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut crds = tenure_shared::api::crds_with_every_rule().into_iter();
    let mut crd = crds.find(|crd| crd["spec"]["names"]["kind"] == "TenantProfile").unwrap();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take()
});

/// The messages with which the API server would refuse a profile with this spec.
fn in_a_profile(spec: &Value) -> Vec<String> {
    static RULES: LazyLock<CompiledSchema> = LazyLock::new(|| kube_cel::compile_schema(&SCHEMA));
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        let quota = &SCHEMA["properties"]["spec"]["properties"]["quota"]["properties"]["hard"];
        Regex::new(text(&quota["additionalProperties"]["pattern"])).unwrap()
    });
    thread_local!(static CEL: Validator = Validator::new());
    let limits = items(&spec["limitRange"]["limits"]).iter();
    let maps = limits.flat_map(|limit| BOUNDS.map(|bound| &limit[bound]));
    let maps = maps.chain([&spec["quota"]["hard"]]).filter_map(Value::as_object);
    if !maps.flat_map(|map| map.values()).all(|amount| AMOUNT.is_match(text(amount))) {
        return vec![NO_QUANTITY.into()];
    }
    let checked = CEL.with(|cel| cel.validate_compiled(&RULES, &profile("p", spec.clone()), None));
    checked.err().into_iter().flatten().map(|error| error.message).collect()
}

fn in_a_tenant(spec: &Value) -> Vec<String> {
    let (config, object) = (Config::default(), tenant("acme", spec.clone()));
    let object = serde_json::from_value(object).unwrap();
    let tenant = Tenant::read(&config, TenantKind::PlatformTenant, &object);
    let profile = Ok(Default::default());
    let found =
        rules::check(&config, &tenant, Facts { profile: Some(&profile), ..Facts::default() });
    found.violations.iter().map(ToString::to_string).collect()
}

pub fn pick(random: &mut StdRng, words: &'static str) -> &'static str {
    words.split_whitespace().collect::<Vec<_>>().choose(random).unwrap()
}

fn amount(random: &mut StdRng, may_be_a_fraction: bool) -> &'static str {
    match random.random_range(0..30) {
        0 => pick(random, MALFORMED),
        1..8 if may_be_a_fraction => pick(random, FRACTIONS),
        _ => pick(random, WHOLE),
    }
}

pub fn quota(random: &mut StdRng) -> Value {
    let key = match random.random_range(0..10) {
        0 => format!("count/{}", "a".repeat(random.random_range(63..=64))),
        1 => format!("requests.{}/gpu", "a".repeat(random.random_range(244..=245))),
        _ => pick(random, QUOTA_KEYS).into(),
    };
    json!({"quota": {"hard": {key: amount(random, true)}}})
}

/// An entry has one resource and few bounds, or a second mistake would hide the first.
pub fn limits(random: &mut StdRng) -> Value {
    let count = if random.random_bool(0.1) { 2 } else { 1 };
    let entries = (0..count).map(|_| {
        let kind = pick(random, "Container Container Container Pod PersistentVolumeClaim");
        let key = match random.random_range(0..6) {
            0 => pick(random, ODD_LIMIT_KEYS),
            1 => "nvidia.com/gpu",
            2..5 if kind == "PersistentVolumeClaim" => "storage",
            _ => pick(random, LIMIT_KEYS),
        };
        let mut limit = json!({"type": kind});
        for _ in 0..random.random_range(1..=3) {
            limit[*BOUNDS.choose(random).unwrap()] =
                json!({key: amount(random, !key.contains('/'))});
        }
        if random.random_bool(0.1) {
            for (bound, amounts) in
                [("min", "1 2"), ("max", "2 3"), ("maxLimitRequestRatio", "1 1500m 2")]
            {
                limit[bound] = json!({key: pick(random, amounts)});
            }
        }
        limit
    });
    json!({"limitRange": {"limits": entries.collect::<Vec<_>>()}})
}

/// Specs, each with what [`in_a_profile`] says of it.
static JUDGED: LazyLock<Vec<(Value, Vec<String>)>> = LazyLock::new(|| {
    let mut random = StdRng::seed_from_u64(1);
    let spec = |case| if case % 4 == 0 { quota(&mut random) } else { limits(&mut random) };
    (0..CASES).map(spec).map(|spec| (spec.clone(), in_a_profile(&spec))).collect()
});

#[test]
fn a_profile_and_a_tenant_are_refused_the_same_quotas_and_limits() {
    let (mut accepted, mut met, mut differences) = (0, BTreeSet::new(), Vec::new());
    for (spec, cel) in JUDGED.iter().cloned() {
        let rust = in_a_tenant(&spec);
        if cel.is_empty() != rust.is_empty() {
            differences.push(format!("{spec}: a profile gets {cel:?}, a tenant {rust:?}"));
        }
        accepted += usize::from(cel.is_empty());
        met.extend(cel);
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    assert!(accepted > CASES / 5, "only {accepted} cases were sound");
    let fields = &SCHEMA["properties"]["spec"]["properties"];
    let limits = &fields["limitRange"]["properties"]["limits"];
    for schema in [&fields["quota"]["properties"]["hard"], limits, &limits["items"]] {
        for rule in items(&schema["x-kubernetes-validations"]) {
            assert!(met.contains(text(&rule["message"])), "no case breaks {rule}");
        }
    }
}

/// The API server has some of the rules in the schema and the others in a policy. The webhook,
/// which would answer first, must be down.
pub fn assert_the_api_server_alone_refuses_bad_profiles(sandbox: &Sandbox) {
    let client = sandbox.client();
    let refusal = |spec: &Value| refusal(&client, "", &profile("dry-run", spec.clone()));
    // One case for each combination of messages, and as many sound ones.
    let broken = JUDGED.iter().filter(|(_, said)| !said.is_empty() && said[0] != NO_QUANTITY);
    let broken: BTreeMap<_, _> = broken.map(|(spec, said)| (said, spec)).collect();
    let mut unmet: BTreeSet<_> = broken.keys().copied().flatten().collect();
    for (said, spec) in &broken {
        let refusal = refusal(spec).unwrap_or_else(|| panic!("{spec} passes despite {said:?}"));
        assert!(said.iter().any(|message| refusal.contains(message)), "{spec}: {refusal}");
        unmet.retain(|message| !refusal.contains(*message));
    }
    assert!(unmet.is_empty(), "the API server never said {unmet:?}");
    for (spec, _) in JUDGED.iter().filter(|(_, said)| said.is_empty()).take(broken.len()) {
        assert_eq!(refusal(spec), None, "{spec}");
    }

    let sizes = |default| json!({"storage": {"maxSize": default, "maxSizeCeiling": "1Ti"}});
    let pool = |most| json!({"database": {"connectionLimit": most, "connectionLimitCeiling": 9}});
    for (refused, says, allowed) in [
        (sizes(json!("1025Gi")), "maxSize is above maxSizeCeiling", sizes(json!(1_u64 << 40))),
        (pool(10), "connectionLimit is above", pool(9)),
        (pool(-1), "connectionLimit is above", pool(1)),
    ] {
        assert!(refusal(&refused).is_some_and(|it| it.contains(says)), "{refused}");
        assert_eq!(refusal(&allowed), None, "{allowed}");
    }

    // The largest profile is within a policy's budget, and its mistakes are told at once.
    let amounts = |count, prefix: &str, amount: &str| {
        Value::from_iter(
            (0..count).map(|n| (format!("{prefix}{}.com/r{n}", "a".repeat(200)), amount)),
        )
    };
    let largest = |quota, min| {
        let limits = ["Container", "Pod"].map(|kind| {
            let mut limit = Value::from_iter(BOUNDS.map(|bound| (bound, amounts(16, "", "2"))));
            (limit["type"], limit["min"]) = (kind.into(), amounts(16, "", min));
            limit["maxLimitRequestRatio"] = amounts(16, "", "1");
            limit
                .as_object_mut()
                .unwrap()
                .retain(|key, _| kind != "Pod" || !key.starts_with("default"));
            limit
        });
        json!({
            "quota": {"hard": amounts(64, "requests.", quota)},
            "quotaCeiling": amounts(64, "requests.", "2"),
            "limitRange": {"limits": limits},
        })
    };
    assert_eq!(refusal(&largest("2", "2")), None);
    let refusal = refusal(&largest("2.5", "3")).unwrap();
    for told in [
        "spec.quota.hard: a quota is above its quotaCeiling",
        "spec.quota.hard: a count is not a whole number",
        "spec.limitRange.limits[Container]: min is above default;",
        "spec.limitRange.limits[Pod]: min is above max",
    ] {
        assert!(refusal.contains(told), "{refusal}");
    }
}

/// Kubernetes stores each of these, so the schema lets them pass. The cases above avoid them.
#[test]
fn the_rust_rules_alone_refuse_three_things_that_kubernetes_accepts() {
    let default = |it| json!({"limitRange": {"limits": [{"type": "Container", "default": it}]}});
    for (spec, says) in [
        (default(json!({"nvidia.com/gpu": "0.5"})), "is not a whole number"),
        (default(json!({"limits.nvidia.com/gpu": "1"})), "is not a resource"),
        (json!({"quota": {"hard": {"memory": "8Ei"}}}), "is too large"),
    ] {
        assert_eq!(in_a_profile(&spec), [""; 0], "{spec}");
        assert!(in_a_tenant(&spec).concat().contains(says), "{spec}");
    }
}
