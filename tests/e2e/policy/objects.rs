//! A profile's `objects` and `namespaceMetadata`.

use serde_json::{Value, json};
use tenure_tests::kubectl::condition;
use tenure_tests::shared;

use super::{Fleet, config_map, egress_policy, object};
use crate::objects::{expect_can, manifest, profile, settled_writes};

#[test]
fn objects_reach_every_namespace_follow_edits_and_are_repaired_and_pruned() {
    let sandbox = shared();
    // Neither a shell's syntax nor a template's means anything here.
    let inert = "$(id) ${HOME} {{ .Values }} \"'";
    let settings = config_map(
        "settings",
        json!({"where": "$(tenure.slug) in $(tenure.namespace)", "inert": inert}),
    );
    let service =
        object("v1", "Service", "$(tenure.slug)", json!({"spec": {"ports": [{"port": 80}]}}));
    let policy = json!({
        "objects": [settings, egress_policy(53), service],
        "networkIsolation": {"enabled": true},
        "namespaceRequests": {},
        "namespaceMetadata": {"labels": {"team": "$(tenure.slug)", "tier": "plain"}},
    });
    let own = json!({"app.kubernetes.io/part-of": "shop", "tier": "gold"});
    let selector = json!({"scheduler.alpha.kubernetes.io/node-selector": "pool=a"});
    let spec = json!({"additionalNamespaces": [{"name": "dev"}], "namespaceMetadata": {"labels": own, "annotations": selector}});
    let fleet = Fleet::ready(&sandbox.kubectl, "furnished", policy, spec);
    let Fleet { admin, owner, slug, home, .. } = &fleet;
    owner.apply(manifest("NamespaceRequest", "preview", json!({})));
    owner.wait_ready("namespacerequest preview");
    let namespaces = [home.clone(), format!("{home}--dev"), format!("{home}--preview")];
    for namespace in &namespaces {
        let data = &admin.get(["-n", namespace, "configmap", "settings"])["data"];
        assert_eq!(*data, json!({"where": format!("{slug} in {namespace}"), "inert": inert}));
        assert!(admin.exists(["-n", namespace, "networkpolicy", "tenure-isolation"]));
        let labels = &admin.get(["namespace", namespace])["metadata"]["labels"];
        assert_eq!(
            [&labels["team"], &labels["tier"], &labels["app.kubernetes.io/part-of"]],
            [slug, "gold", "shop"]
        );
    }
    let written = |sandbox| {
        let writes = settled_writes(sandbox)
            .into_iter()
            .filter(|it| it.namespace == *home && it.resource != "events");
        Vec::from_iter(writes.map(|it| format!("{} {}", it.resource, it.name)))
    };
    let first = |name: &str| written(sandbox).iter().position(|it| it == name).unwrap();
    assert!(first("networkpolicies egress") < first("rolebindings tenure-owners"));

    // What the API server filled in is no drift.
    let kept = |writes: Vec<String>| {
        Vec::from_iter(
            writes.into_iter().filter(|it| !it.contains("tenure-") && !it.starts_with("namespace")),
        )
    };
    let before = kept(written(sandbox));
    admin.patch(&fleet.object, json!({"spec": {"displayName": "Again"}})).allowed();
    admin.wait_ready(&fleet.object);
    assert_eq!(kept(written(sandbox)), before);

    owner
        .patch("configmap settings", json!({"data": {"where": "mine"}}))
        .denied("managed by Tenure");
    owner.attempt("delete networkpolicy egress").denied("managed by Tenure");
    owner.feed("create", config_map("mine", json!({}))).allowed();
    admin.patch("configmap settings", json!({"data": {"where": null, "extra": "1"}})).allowed();
    admin.wait_until("configmap settings", "repaired", |it| {
        it["data"]["extra"].is_null() && it["data"]["where"].is_string()
    });
    admin.run("delete networkpolicy egress");
    admin.wait_until("networkpolicy egress", "made again", |_| true);

    fleet.edit_profile(json!({"objects": [egress_policy(443)], "namespaceMetadata": null}));
    for namespace in &namespaces {
        let inside = admin.in_namespace(namespace);
        inside.wait_until("networkpolicy egress", "edited", |it| {
            it["spec"]["egress"][0]["ports"][0]["port"] == 443
        });
        inside.wait_gone("configmap settings");
        inside.wait_gone(&format!("service {slug}"));
        admin.wait_until(&format!("namespace {namespace}"), "no label", |it| {
            it["metadata"]["labels"]["team"].is_null()
        });
    }
    fleet.edit_profile(json!({"objects": null}));
    admin
        .wait_until(&fleet.object, "no ObjectsReady", |it| condition(it, "ObjectsReady").is_null());
    assert!(!admin.exists("networkpolicy egress") && admin.exists("configmap mine"));
}

#[test]
fn one_bad_object_is_named_and_blocks_neither_the_boundary_nor_the_others() {
    let admin = &shared().kubectl;
    let misspelt = object("v1", "ConfigMap", "misspelt", json!({"dtaa": {}}));
    let custom = object("fleet.example/v1", "Policy", "custom", json!({"spec": {"a": 1}}));
    let (invalid, good) =
        (config_map("invalid", json!({"a b": ""})), config_map("good", json!({})));
    let fleet = Fleet::apply(
        admin,
        "faulty",
        json!({"objects": [invalid, misspelt, custom, good]}),
        json!({}),
    );
    let told = fleet.expect_objects("InvalidObject", "cannot write ConfigMap invalid");
    for words in
        ["cannot write ConfigMap misspelt", "dtaa", "cannot write Policy custom", "install its CRD"]
    {
        assert!(told.contains(words), "{told}");
    }
    // Waiting would not help, so tools that follow kstatus stop waiting.
    let stalled = admin.wait_until(&fleet.object, "Stalled", |it| {
        condition(it, "Stalled")["reason"] == "InvalidObject"
            && condition(it, "NamespaceReady")["status"] == "True"
    });
    assert!(condition(&stalled, "Reconciling").is_null(), "{stalled:#}");
    expect_can(&fleet.owner, "create configmaps", true);
    assert!(fleet.admin.exists("configmap good"));

    // A slip in an object that exists is told as briefly.
    fleet
        .edit_profile(json!({"objects": [object("v1", "ConfigMap", "good", json!({"daat": {}}))]}));
    let told = fleet.expect_objects("InvalidObject", "daat");
    assert!(told.contains("spec.objects") && !told.contains("managedFields"), "{told}");

    fleet.owner.feed("create", config_map("hers", json!({"a": "hers"}))).allowed();
    fleet.edit_profile(json!({"objects": [config_map("hers", json!({"a": "ours"}))]}));
    fleet
        .expect_objects("NameTaken", &format!("ConfigMap hers exists in namespace {}", fleet.home));
    assert!(fleet.admin.exists("configmap good"), "it stays until what replaces it is there");
    assert_eq!(fleet.admin.get("configmap hers")["data"]["a"], "hers");

    admin.apply(custom_crd());
    fleet.edit_profile(json!({"objects": [custom]}));
    admin.wait_ready(&fleet.object);
    assert!(!fleet.admin.exists("configmap good"));
    // As its own operator would.
    admin.run(format!(
        "-n {} create role operator --verb=get,patch --resource=policies.fleet.example",
        fleet.home
    ));
    admin.run(format!(
        "-n {} create rolebinding operator --role=operator --user=operator",
        fleet.home
    ));
    let (operator, it) =
        (admin.as_user("operator").in_namespace(&fleet.home), "policies.fleet.example custom");
    expect_can(&operator, "patch policies.fleet.example", true);
    operator.patch(it, json!({"spec": {"a": 2}})).denied("managed by Tenure");
    operator.patch(it, json!({"metadata": {"finalizers": ["fleet.example/clean-up"]}})).allowed();
    operator.patch(it, json!({"metadata": {"finalizers": null}})).allowed();
}

fn custom_crd() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({"group": "fleet.example", "scope": "Namespaced", "names": {"kind": "Policy", "plural": "policies"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]});
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "policies.fleet.example",
        json!({"spec": spec}),
    )
}

#[test]
fn a_template_cannot_name_another_namespace_or_another_kind() {
    let with = |object: Value| {
        shared().kubectl.feed(super::TRY, profile("reach", json!({"objects": [object]})))
    };
    let mut placed = config_map("a", json!({}));
    placed["metadata"]["namespace"] = "kube-system".into();
    with(placed.clone())
        .denied(r#"spec.objects[0].metadata.namespace: "kube-system" names one namespace"#);
    placed["metadata"]["namespace"] = "$(tenure.namespace)".into();
    with(placed).allowed();
    for (version, kind) in
        [("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"), ("v1", "Secret"), ("v1", "Pod")]
    {
        let said = with(object(version, kind, "a", json!({})));
        said.denied(&format!("\"{kind} a\" is of a kind that the chart value objectKinds lacks"));
    }
}

#[test]
fn a_label_that_outgrows_one_namespace_is_named_and_its_rules_still_arrive() {
    let admin = &shared().kubectl;
    let entry = "a".repeat(20);
    let spec = json!({"additionalNamespaces": [{"name": entry}]});
    let fleet = Fleet::ready(admin, "long", json!({}), spec);
    let value = format!("{}$(tenure.namespace)", "b".repeat(63 - fleet.home.len()));
    let labels = json!({"labels": {"monitor": value}});
    fleet.edit_profile(json!({"namespaceMetadata": labels, "rules": {"serviceTypes": {}}}));
    fleet.expect_objects("InvalidProfile", "spec.namespaceMetadata.labels[monitor]");
    let ruled = |name: &str| {
        admin.wait_until(&format!("namespace {name}"), "ruled", |it| {
            it["metadata"]["labels"]["tenure.dev/rules"] == "Deny"
        })
    };
    assert!(ruled(&fleet.home)["metadata"]["labels"]["monitor"].is_string());
    assert!(ruled(&format!("{}--{entry}", fleet.home))["metadata"]["labels"]["monitor"].is_null());
}
