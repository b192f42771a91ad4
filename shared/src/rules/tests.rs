use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    fixtures::{self, namespace, namespace_tenant, platform_tenant, profile},
    tenant::TenantKind,
    violation::Reason::*,
};

fn judge(tenant: &Tenant, profile_spec: Value, namespace: Option<&NamespaceState>) -> Findings {
    let profile = profile(profile_spec);
    check(
        &Config::default(),
        tenant,
        Facts { profile: Some(&profile), namespace, ..Facts::default() },
    )
}

fn reasons(found: Findings) -> Vec<Reason> {
    found.violations.iter().map(|violation| violation.reason).collect()
}

#[test]
fn a_bare_name_in_a_list_of_objects_is_shown_what_to_write() {
    for (spec, example) in [
        (json!({"owners": ["alice"]}), "{kind: User, name: alice}"),
        (json!({"storage": {"buckets": ["models"]}}), "{name: models}"),
        (json!({"additionalNamespaces": ["dev"]}), "{name: dev}"),
    ] {
        let said = platform_tenant("acme", spec).spec.unwrap_err().to_string();
        assert!(said.contains(example), "{said}");
    }
}

#[test]
fn a_rule_with_an_unknown_variable_is_told_the_known_ones() {
    let remedies = |host: &str| {
        let profile = profile(json!({"rules": {"hostnames": {"allow": [host]}}}));
        let found = check_profile(None, &profile.unwrap());
        Vec::from_iter(found.violations.into_iter().map(|it| it.remedy))
    };
    assert!(remedies("$(tenure.slug).example").is_empty());
    assert_eq!(
        remedies("$(tenant.name).example"),
        ["only $(tenure.slug) and $(tenure.namespace) are replaced"]
    );
}

fn limits(limit: Value) -> Value {
    json!({"limitRange": {"limits": [limit]}})
}

#[test]
fn only_a_connection_limit_of_zero_that_would_apply_draws_a_warning() {
    let warns = |enabled: bool, limit: i32| {
        let database = json!({"database": {"enabled": enabled, "connectionLimit": limit}});
        let found = judge(&platform_tenant("acme", database), json!({}), None);
        found.warnings.iter().any(|it| it.starts_with("spec.database.connectionLimit: 0"))
    };
    assert!(warns(true, 0));
    assert!(!warns(true, 1) && !warns(true, -1) && !warns(false, 0));
}

#[test]
fn a_suspension_is_refused_where_no_pod_could_be_stopped_and_blocks_nothing_there() {
    let default = profile(json!({}));
    let facts = Facts { profile: Some(&default), ..Facts::default() };
    for spec in [json!({"suspended": true}), json!({"suspendAt": "2027-03-01T00:00:00Z"})] {
        let judged = |can_suspend| {
            let config = Config { can_suspend, ..Config::default() };
            check_create(&config, &platform_tenant("acme", spec.clone()), facts)
        };
        assert_eq!(judged(false).blocking().count(), 0);
        assert_eq!([false, true].map(judged).map(reasons), [vec![SuspensionNotEnabled], vec![]]);
    }
}

#[test]
fn each_denial_stands_beside_its_nearest_allowed_case() {
    let quota = |key: &str, amount: Value| json!({"quota": {"hard": {key: amount}}});
    let label = |key: &str, value: &str| json!({"namespaceMetadata": {"labels": {key: value}}});
    let gpu = |default: Value| {
        limits(json!({"type": "Container", "max": {"nvidia.com/gpu": 8}, "default": default}))
    };
    let range = |min: &str| {
        limits(json!({"type": "Pod", "min": {"memory": min}, "max": {"memory": "2Gi"}}))
    };
    let selector =
        |it: &str| json!({"namespaceMetadata": {"annotations": {names::NODE_SELECTOR: it}}});
    let ratio = |most: u8| {
        limits(
            json!({"type": "Pod", "min": {"cpu": "250m"}, "max": {"cpu": 1}, "maxLimitRequestRatio": {"cpu": most}}),
        )
    };
    for (reason, refused, allowed) in [
        (InvalidSlug, json!({"slug": "a--b"}), json!({"slug": "a-b"})),
        (
            NamespaceNotDerived,
            json!({"namespace": "x"}),
            json!({"namespace": "x", "adopt": ["Namespace"]}),
        ),
        (
            ProtectedNamespace,
            json!({"namespace": "kube-x", "adopt": ["Namespace"]}),
            json!({"namespace": "kubex", "adopt": ["Namespace"]}),
        ),
        (
            PodSecurityTooLoose,
            json!({"podSecurity": "privileged"}),
            json!({"podSecurity": "baseline"}),
        ),
        (
            QuotaAboveCeiling,
            quota("requests.cpu", json!("8001m")),
            quota("requests.cpu", json!("8000m")),
        ),
        (
            InvalidQuota,
            quota("nvidia.com/gpu", json!(1)),
            quota("requests.nvidia.com/gpu", json!(1)),
        ),
        (
            InvalidQuota,
            quota("limits.nvidia.com/gpu", json!(1)),
            quota("count/jobs.batch", json!(1)),
        ),
        (
            InvalidQuota,
            quota("storage", json!(1)),
            quota("fast.storageclass.storage.k8s.io/requests.storage", json!(1)),
        ),
        (InvalidQuantity, quota("memory", json!("8GB")), quota("memory", json!("8G"))),
        (InvalidQuantity, quota("pods", json!(-1)), quota("pods", json!(0))),
        (InvalidQuantity, quota("pods", json!(0.5)), quota("cpu", json!(0.5))),
        (InvalidLimits, gpu(json!({})), gpu(json!({"nvidia.com/gpu": 0}))),
        (InvalidLimits, range("2049Mi"), range("2048Mi")),
        (
            InvalidMetadata,
            label("pod-security.kubernetes.io/enforce", "x"),
            label("notkubernetes.io/a", "x"),
        ),
        (InvalidMetadata, label("tenure.dev/tenant", "x"), label("tenant", "x")),
        (
            InvalidMetadata,
            label("kubernetes.io/metadata.name", "x"),
            label("app.kubernetes.io/part-of", "x"),
        ),
        (InvalidMetadata, selector("pool"), selector("pool=a")),
        (InvalidLimits, ratio(10), ratio(4)),
        (InvalidMetadata, label("team", "a b"), label("team", "a_b")),
        (
            InvalidOwner,
            json!({"owners": [{"kind": "User", "name": "a", "namespace": "b"}]}),
            json!({"owners": [{"kind": "ServiceAccount", "name": "a", "namespace": "b"}]}),
        ),
        (
            ProviderNotConfigured,
            json!({"database": {"enabled": true}}),
            json!({"database": {"enabled": false}}),
        ),
        (Unreadable, json!({"owners": "me"}), json!({"owners": []})),
    ] {
        let bounds = json!({"podSecurity": "baseline", "quotaCeiling": {"requests.cpu": 8}});
        let verdict = |spec: &Value| {
            reasons(judge(&platform_tenant("acme", spec.clone()), bounds.clone(), None))
        };
        assert_eq!(verdict(&refused), [reason], "{refused}");
        assert_eq!(verdict(&allowed), [], "{allowed}");
    }
}

#[test]
fn a_derived_name_that_would_not_fit_is_refused() {
    let config = Config { namespace_prefix: "p".repeat(24), ..Config::default() };
    let refuses = |slug: &str, bucket: &str, reason| {
        let object =
            fixtures::object("", slug, json!({"storage": {"buckets": [{"name": bucket}]}}));
        let tenant = Tenant::read(&config, TenantKind::PlatformTenant, &object);
        reasons(check(&config, &tenant, Facts::default())).contains(&reason)
    };
    let slug = "a".repeat(40);
    assert!(refuses(&slug, "b", InvalidNamespace) && !refuses(&slug[1..], "b", InvalidNamespace));
    assert!(
        refuses(&slug, &"b".repeat(22), InvalidBucket)
            && !refuses(&slug, &"b".repeat(21), InvalidBucket)
    );
    assert!(refuses("xn", "b", InvalidBucket) && refuses("ab", "x-s3", InvalidBucket));
}

#[test]
fn a_quota_that_refuses_ordinary_pods_draws_a_warning() {
    let warnings = |mut spec: Value| {
        spec["quota"] = json!({"hard": {"requests.cpu": 1}});
        judge(&platform_tenant("acme", spec), json!({}), None).warnings.join("\n")
    };
    let default = |cpu| limits(json!({"type": "Container", "default": {"cpu": cpu}}));
    assert!(warnings(json!({})).contains("add a Container defaultRequest for cpu"));
    assert!(warnings(default("2")).contains("raise the quota"));
    assert_eq!(warnings(default("1")), "");
}

#[test]
fn what_is_admitted_and_would_not_work_draws_a_warning() {
    let identity = json!({"url": "", "realm": "", "clientId": "", "groupsPrefix": "oidc:",
        "timeoutSeconds": 1, "concurrency": 1, "resyncSeconds": 1});
    let config = Config::parse(&json!({"identity": identity}).to_string()).unwrap();
    let warnings = |spec: &Value| {
        let (tenant, profile) = (platform_tenant("acme", spec.clone()), profile(json!({})));
        check(&config, &tenant, Facts { profile: Some(&profile), ..Facts::default() })
            .warnings
            .concat()
    };
    let memory = |request| {
        limits(
            json!({"type": "Container", "default": {"memory": "1Gi"}, "defaultRequest": {"memory": request},
            "maxLimitRequestRatio": {"memory": 2}}),
        )
    };
    let count = |key: &str, amount: u8| json!({"quota": {"hard": {key: amount}}});
    let group = |name| json!({"owners": [{"kind": "Group", "name": name}]});
    let database = |enabled| json!({"database": {"enabled": enabled, "connectionLimit": 10}});
    let split = |percent| {
        let mut spec = limits(json!({"type": "Container", "default": {"cpu": "500m"}}));
        spec["quota"] = json!({"hard": {"requests.cpu": 2}});
        spec["additionalNamespaces"] = json!([{"name": "dev", "quotaPercent": percent}]);
        spec
    };
    for (words, doubtful, sound) in [
        ("may be at most 2 times its request", memory("128Mi"), memory("512Mi")),
        (
            "write count/deployments.apps",
            count("count/deployments", 1),
            count("count/deployments.apps", 1),
        ),
        (
            "write count/deployments.apps",
            count("count/deployment.apps", 1),
            count("count/deployments.apps", 1),
        ),
        ("leaves no room for the 1", count("count/limitranges", 0), count("count/limitranges", 1)),
        (
            "write \"oidc:/tenants/x/admins\"",
            group("/tenants/x/admins"),
            group("oidc:/tenants/x/admins"),
        ),
        ("add enabled: true", json!({"database": {"connectionLimit": 10}}), database(true)),
        ("in namespace tenant-acme--dev, quota requests.cpu: 200m refuses", split(10), split(25)),
    ] {
        assert!(warnings(&doubtful).contains(words), "{doubtful}: {}", warnings(&doubtful));
        assert_eq!(warnings(&sound), "", "{sound}");
    }
}

#[test]
fn a_wildcard_domain_is_accepted_as_keycloak_takes_it() {
    let is_refused = |domain: &str| {
        let tenant = platform_tenant("acme", json!({"identity": {"domains": [domain]}}));
        reasons(judge(&tenant, json!({}), None)).contains(&InvalidDomain)
    };
    assert!(!is_refused("*.acme.example") && !is_refused("acme.example"));
    assert!(
        ["*.example", "a.*.example", "*.*.acme.example", "*acme.example"]
            .into_iter()
            .all(is_refused)
    );
}

#[test]
fn a_level_that_an_earlier_release_wrote_by_default_is_tightened_and_a_stated_one_is_not() {
    let moved = |fields: Value| {
        let mut old = json!(fixtures::object(
            "",
            "acme",
            json!({"profile": "lax", "podSecurity": "baseline"})
        ));
        old["metadata"]["managedFields"] =
            json!([{"manager": "kubectl", "fieldsV1": {"f:spec": fields}}]);
        let mut object = old.clone();
        object["spec"]["profile"] = "default".into();
        let (config, profile) = (Config::default(), profile(json!({})));
        let tenant = Tenant::read(
            &config,
            TenantKind::PlatformTenant,
            &serde_json::from_value(object.clone()).unwrap(),
        );
        let patch = defaults(
            &config,
            &tenant,
            &object,
            Some(&old),
            Facts { profile: Some(&profile), ..Facts::default() },
        );
        json_patch::patch(&mut object, &patch).unwrap();
        object["spec"]["podSecurity"].take()
    };
    assert_eq!(moved(json!({"f:profile": {}})), "restricted");
    assert_eq!(moved(json!({"f:profile": {}, "f:podSecurity": {}})), "baseline");
}

#[test]
fn self_service_stays_home() {
    let mut home = namespace("team", None);
    home.labels.insert("pod-security.kubernetes.io/enforce".into(), "baseline".into());
    let open = json!({"podSecurity": "privileged", "selfService": {}});
    let verdict = |from, spec, profile: &Value| {
        reasons(judge(&namespace_tenant(from, spec), profile.clone(), Some(&home)))
    };
    let everything = json!({"targetNamespace": "team", "quota": {}, "podSecurity": "privileged"});

    assert_eq!(verdict("team", json!({"podSecurity": "baseline"}), &open), []);
    assert_eq!(verdict("other", json!({"targetNamespace": "team"}), &open), [ForeignTarget]);
    assert_eq!(
        verdict("team", everything.clone(), &open),
        [SelfServiceValues, PodSecurityTooLoose]
    );
    assert_eq!(verdict("team", json!({}), &json!({})), [ProfileClosed]);
    assert_eq!(verdict("tenure-system", everything, &json!({"podSecurity": "privileged"})), []);
}

#[test]
fn only_a_trusted_claim_displaces_and_only_a_self_service_one() {
    let own = namespace_tenant("team", json!({}));
    let trusted = namespace_tenant("tenure-system", json!({"targetNamespace": "team"}));
    let plain = platform_tenant("plain", json!({"namespace": "team"}));
    let adopting =
        platform_tenant("adopting", json!({"namespace": "team", "adopt": ["Namespace"]}));
    let takes =
        |tenant, ns: &NamespaceState| claim(&Config::default(), tenant, Some(ns)) == Claim::Take;
    let retained = |tenant: &Tenant| {
        let mut ns = namespace("team", None);
        ns.annotations
            .insert(names::OWNER.into(), tenant.mark(&Config::default()).as_retained().to_string());
        ns
    };
    for (ns, expected) in [
        (namespace("team", None), [true, true, false, true]),
        (namespace("team", Some(&own)), [false, true, false, true]),
        (namespace("team", Some(&trusted)), [false; 4]),
        (namespace("team", Some(&plain)), [false; 4]),
        (retained(&own), [true, true, false, true]),
        (retained(&plain), [false, true, false, true]),
    ] {
        assert_eq!(
            [&own, &trusted, &plain, &adopting].map(|tenant| takes(tenant, &ns)),
            expected,
            "{ns:?}"
        );
    }
}

#[test]
fn an_update_answers_only_for_what_it_changes() {
    let profile = profile(json!({"quotaCeiling": {"pods": 5}}));
    let facts = Facts { profile: Some(&profile), ..Facts::default() };
    let old = platform_tenant("acme", json!({"quota": {"hard": {"pods": 9}}}));
    let update = |spec| {
        reasons(check_update(
            &Config::default(),
            (&old, facts),
            (&platform_tenant("acme", spec), facts),
        ))
    };
    assert_eq!(update(json!({"quota": {"hard": {"pods": 9}}, "deletionPolicy": "Retain"})), []);
    assert_eq!(update(json!({"quota": {"hard": {"pods": 10}}})), [QuotaAboveCeiling]);
    assert_eq!(
        update(json!({"slug": "other", "namespace": "tenant-acme"})),
        [NamespaceNotDerived, Immutable]
    );
}

fn defaulted(spec: Value, old: Option<&Value>) -> Value {
    let (config, profile) = (Config::default(), profile(json!({})));
    let read = fixtures::object("", "acme", spec);
    let tenant = Tenant::read(&config, TenantKind::PlatformTenant, &read);
    let mut object = json!(read);
    let patch = defaults(
        &config,
        &tenant,
        &object,
        old,
        Facts { profile: Some(&profile), ..Facts::default() },
    );
    json_patch::patch(&mut object, &patch).unwrap();
    object
}

#[test]
fn a_bare_tenant_is_defaulted_and_a_replace_loses_nothing() {
    let expected = json!({"slug": "acme", "namespace": "tenant-acme", "displayName": "acme",
        "profile": "default", "podSecurity": "restricted", "deletionPolicy": "Delete"});
    assert_eq!(defaulted(Value::Null, None)["spec"], expected);

    let mut old = defaulted(json!({"slug": "other", "adopt": ["Namespace"]}), None);
    assert_eq!(old["spec"]["deletionPolicy"], "Retain");
    let new = defaulted(json!({}), Some(&old));
    old["spec"].as_object_mut().unwrap().remove("adopt");
    assert_eq!(new, old);
}

#[test]
fn a_dropped_record_comes_back_only_if_it_is_of_use() {
    let storage = Some(fixtures::storage_config("https://s3.example", ""));
    let (with, without) = (Config { storage, ..Config::default() }, Config::default());
    let (tenant, object) = (platform_tenant("acme", json!({})), json!({"metadata": {}}));
    let comes_back = |config: &Config, record: &str| {
        let old = json!({"metadata": {"annotations": {"tenure.dev/provisioned-storage": record}}});
        let patch = defaults(config, &tenant, &object, Some(&old), Facts::default());
        json!(patch).to_string().contains("provisioned-storage")
    };
    assert!(comes_back(&with, "{}"));
    assert!(!comes_back(&with, "{") && !comes_back(&without, "{}"));
}

#[test]
fn a_restored_tenant_may_precede_its_profile_and_a_copy_may_not_bring_a_record() {
    let create = |tenant: &Tenant, namespace| {
        reasons(check_create(&Config::default(), tenant, Facts { namespace, ..Facts::default() }))
    };
    let mut tenant = platform_tenant("acme", json!({}));
    let home = namespace("tenant-acme", Some(&tenant));
    assert_eq!(create(&tenant, None), [ProfileNotFound]);
    assert_eq!(create(&tenant, Some(&home)), []);
    for (slug, expected) in [("acme", &[][..]), ("other", &[InvalidRecord])] {
        let record = json!({"tenantId": "6f1c", "slug": slug}).to_string();
        tenant.annotations.insert("tenure.dev/provisioned-identity".into(), record);
        assert_eq!(create(&tenant, None), expected);
    }
}

#[test]
fn adopting_later_warns_while_the_policy_is_delete() {
    let old = platform_tenant("acme", json!({"deletionPolicy": "Delete"}));
    let warnings = |policy| {
        let new =
            platform_tenant("acme", json!({"deletionPolicy": policy, "adopt": ["Namespace"]}));
        let (config, facts) = (Config::default(), Facts::default());
        check_update(&config, (&old, facts), (&new, facts)).warnings.concat()
    };
    assert!(warnings("Delete").contains("destroys what it adopts"));
    assert_eq!(warnings("Retain"), "");
}

fn any_spec() -> impl Strategy<Value = Value> {
    let key = "slug|namespace|profile|podSecurity|quota|hard|limitRange|limits|type|max|default|cpu|owners|kind|name|adopt|storage|buckets";
    let leaf = prop_oneof![
        any::<i64>().prop_map(Value::from),
        "Container|User|Namespace|baseline|[a-zé0-9/.-]{0,6}".prop_map(Value::from),
    ];
    let value = leaf.prop_recursive(4, 24, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(key, inner, 0..3).prop_map(|map| json!(map)),
        ]
    });
    prop::collection::btree_map(key, value, 0..3).prop_map(|map| json!(map))
}

proptest! {
    #![proptest_config(fixtures::seeded())]

    #[test]
    fn defaulting_keeps_what_was_given_and_settles(spec in any_spec()) {
        let once = defaulted(spec.clone(), None);
        for (field, given) in spec.as_object().unwrap() {
            prop_assert_eq!(&once["spec"][field], given);
        }
        prop_assert_eq!(&defaulted(once["spec"].clone(), None)["spec"], &once["spec"]);
        prop_assert_eq!(&defaulted(spec, Some(&once)), &once);
    }

    #[test]
    fn any_tenant_may_stay_as_it_is(spec in any_spec()) {
        let (tenant, profile) = (platform_tenant("acme", spec), profile(json!({})));
        let side = (&tenant, Facts { profile: Some(&profile), ..Facts::default() });
        prop_assert_eq!(reasons(check_update(&Config::default(), side, side)), []);
    }
}
