use super::*;

/// The budget, and the shares of dev and prod.
fn shares(import: &Import, key: &str) -> [Value; 3] {
    let spec = import.spec();
    [&spec, &spec["additionalNamespaces"][0], &spec["additionalNamespaces"][1]]
        .map(|it| it["quota"]["hard"][key].clone())
}

#[test]
fn a_tenants_quota_is_split_by_use() {
    let tenant = oil(json!({"resourceQuotas": {"items": [
        {"hard": {"pods": 20, "limits.memory": "10Gi", "nvidia.com/gpu": 1}},
        {"hard": {"pods": 11}},
        {"hard": {"pods": 1}, "scopes": ["BestEffort"]},
    ]}}));
    let used =
        |namespace, pods, memory| using(namespace, json!({"pods": pods, "limits.memory": memory}));
    let known = import(&[
        tenant.clone(),
        used("oil", 0, "0"),
        used("oil-dev", 1, "0"),
        used("oil-prod", 7, "12Gi"),
    ]);
    assert_eq!(shares(&known, "pods"), ["11", "2", "8"]);
    assert_eq!(shares(&known, "limits.memory"), ["12Gi", "0", "12Gi"]);
    known
        .says("quota limits.memory: more is in use")
        .says("limits.memory in oil, limits.memory in oil-dev: it is 0");
    assert_eq!(
        known.omitted(),
        ["spec.resourceQuotas.items[0].hard[nvidia.com/gpu]", "spec.resourceQuotas.items[2]"]
    );
    assert_eq!(
        shares(import(&[tenant]).says("the use is not known"), "limits.memory"),
        ["10Gi", "3413Mi", "3413Mi"]
    );
}

#[test]
fn a_quota_for_each_namespace_adds_up_unless_a_rule_caps_it() {
    let import = import(&[oil(json!({
        "resourceQuotas": {"scope": "Namespace", "items": [{"hard": {"pods": 10, "secrets": 10}}]},
        "rules": [{"quota": [{"name": "all", "hard": {"secrets": 12}}]}],
    }))]);
    assert_eq!(shares(&import, "pods"), ["30", "10", "10"]);
    assert_eq!(shares(&import, "secrets"), ["12", "4", "4"]);
    assert_eq!(import.omitted(), [""; 0]);
}

#[test]
fn limit_ranges_merge_into_the_tighter_bounds() {
    let range =
        |min, max| json!({"limits": [{"type": "Pod", "min": {"cpu": min}, "max": {"cpu": max}}]});
    let import = import(&[oil(
        json!({"limitRanges": {"items": [range("1", "4"), range("2", "8"), range("6", "9")]}}),
    )]);
    assert_eq!(import.profile()["limitRange"], range("2", "4"));
    assert_eq!(import.omitted(), ["spec.limitRanges.items[2].limits[0]"]);
}

#[test]
fn a_list_is_carried_whole_or_not_at_all() {
    let import = import(&[oil(json!({
        "containerRegistries": {"allowed": ["registry.example", "other.example/team"]},
        "storageClasses": {"allowed": ["fast"], "default": "slow"},
        "priorityClasses": {"allowed": ["low"], "matchLabels": {"env": "prod"}},
        "ingressOptions": {"allowedClasses": {}, "allowedHostnames": {"allowed": ["a.example", "B_"]}},
    }))]);
    assert_eq!(
        import.profile()["rules"],
        json!({"registries": {"allow": ["registry.example"]}, "storageClasses": {"allow": ["fast", "slow"]}, "ingressClasses": {}})
    );
    assert_eq!(
        import.omitted(),
        [
            "spec.containerRegistries.allowed",
            "spec.ingressOptions.allowedHostnames",
            "spec.priorityClasses",
            "spec.storageClasses.default"
        ]
    );
}

#[test]
fn service_types_follow_the_options_and_the_last_rule() {
    let rule = |action, types: &[&str]| json!({"enforce": {"action": action, "services": {"types": types}}});
    let mut spec = json!({
        "serviceOptions": {"allowedServices": {"nodePort": false}},
        "rules": [rule("allow", &["ClusterIP", "NodePort", "LoadBalancer"]), rule("deny", &["LoadBalancer"])],
    });
    let uniform = import(&[oil(spec.clone())]);
    assert_eq!(uniform.profile()["rules"]["serviceTypes"]["allow"], json!(["ClusterIP"]));
    assert_eq!(uniform.omitted(), [""; 0]);
    spec["rules"][1]["namespaceSelector"] = json!({"matchLabels": {"env": "dev"}});
    let selected = import(&[oil(spec)]);
    assert_eq!(
        selected.profile()["rules"]["serviceTypes"]["allow"],
        json!(["ClusterIP", "LoadBalancer", "ExternalName"])
    );
    assert!(selected.omitted().contains(&"spec.rules[0].enforce.services.types"));
}

#[test]
fn pod_security_is_managed_only_where_that_changes_no_label() {
    let level = |modes: &[(&str, &str)]| {
        Value::from_iter(
            modes.iter().map(|(mode, it)| (format!("pod-security.kubernetes.io/{mode}"), *it)),
        )
    };
    let baseline = ("enforce", "baseline");
    for (other, expected) in [
        (&[baseline, ("warn", "baseline")][..], "baseline"),
        (&[baseline, ("warn", "restricted")], "unmanaged"),
        (&[baseline, ("enforce-version", "v1.24")], "unmanaged"),
        (&[("enforce", "privileged")], "unmanaged"),
        (&[], "unmanaged"),
    ] {
        let objects = [
            tenant("oil", &["a", "b"], json!({})),
            namespace("a", level(&[baseline])),
            namespace("b", level(other)),
        ];
        assert_eq!(import(&objects).profile()["podSecurity"], expected, "{other:?}");
    }
    let stated = import(&[oil(
        json!({"namespaceOptions": {"additionalMetadata": {"labels": level(&[baseline])}}}),
    )]);
    assert_eq!((&stated.profile()["podSecurity"], stated.omitted()), (&json!("baseline"), vec![]));
}

#[test]
fn metadata_and_network_policies_use_tenures_variables() {
    let from = |key: &str, tenant| json!({"namespaceSelector": {"matchLabels": {key: tenant}}});
    let import = import(&[oil(json!({
        "nodeSelector": {"pool": "oil"},
        "namespaceOptions": {"additionalMetadataList": [
            {"labels": {"cost": "{{ tenant.name }}-{{namespace}}", "tenure.dev/x": "y"}},
            {"labels": {"env": "dev"}, "namespaceSelector": {"matchLabels": {"a": "b"}}},
        ]},
        "networkPolicies": {"items": [{"ingress": [{"from": [from(TENANT_LABEL, "oil"), from(TENANT_LABEL, "gas")]}]}]},
    }))]);
    let profile = import.says("still selects by capsule.clastix.io/tenant").profile();
    assert_eq!(
        profile["namespaceMetadata"],
        json!({
            "labels": {"cost": "$(tenure.slug)-$(tenure.namespace)"},
            "annotations": {"scheduler.alpha.kubernetes.io/node-selector": "pool=oil"},
        })
    );
    assert_eq!(
        profile["objects"][0]["spec"]["ingress"][0]["from"],
        json!([from("tenure.dev/tenant", "$(tenure.slug)"), from(TENANT_LABEL, "gas")])
    );
    assert_eq!(import.omitted().len(), 2);
}
