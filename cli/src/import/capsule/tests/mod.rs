//! Capsule's objects as a file, and what comes of them.

mod people;
mod policy;
mod property;

use tenure_shared::config::Config;

use super::*;
use crate::{fixtures, output::Exit, validate::validate};

fn capsule(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "capsule.clastix.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn tenant(name: &str, namespaces: &[&str], spec: Value) -> Value {
    let mut tenant = capsule("Tenant", name, spec);
    tenant["status"] = json!({"namespaces": namespaces});
    tenant
}

fn oil(spec: Value) -> Value {
    tenant("oil", &["oil", "oil-dev", "oil-prod"], spec)
}

fn namespace(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

fn using(namespace: &str, used: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q", "namespace": namespace}, "status": {"used": used}})
}

fn inventory(objects: &[Value], config: Option<Config>) -> Inventory {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    // The reader refuses some characters unless they are escaped.
    let escape = |c: char| {
        if (' '..='~').contains(&c) { c.into() } else { format!("\\u{:04x}", u32::from(c)) }
    };
    Inventory::from_input(
        fixtures::input(String::from_iter(list.to_string().chars().map(escape))),
        config,
    )
    .unwrap()
}

/// Also checks that `validate` takes what is printed, and reads back the same objects.
#[track_caller]
fn import(objects: &[Value]) -> Import {
    let import = convert(&inventory(objects, None), &[]).unwrap();
    let printed = import.manifests().unwrap();
    let input = fixtures::input(&printed);
    let tenants = import.tenants.iter().map(|it| json!(it.manifest));
    let meant: Vec<_> = import.profiles.iter().map(|it| json!(it)).chain(tenants).collect();
    assert_eq!(
        Vec::from_iter(input.manifests.iter().map(|it| it.written.clone())),
        meant,
        "{printed}"
    );
    let problems = validate(input, None).problems;
    assert!(problems.is_empty(), "{problems:?}\n{printed}");
    import
}

/// Of the first tenant.
impl Import {
    fn spec(&self) -> Value {
        json!(self.tenants[0].manifest.spec)
    }

    fn profile(&self) -> Value {
        json!(self.profiles[0].spec)
    }

    fn omitted(&self) -> Vec<&str> {
        self.tenants[0].not_carried_over.iter().map(|it| &*it.field).collect()
    }

    #[track_caller]
    fn says(&self, expected: &str) -> &Self {
        let said = json!(self).to_string();
        assert!(said.contains(expected), "it should say {expected:?}: {said}");
        self
    }
}

#[test]
fn namespaces_come_from_the_status_and_from_labels() {
    let mut tenant = tenant("oil", &["oil-home", "oil", "moved"], json!({}));
    tenant["status"]["spaces"] = json!([{"name": "dev"}]);
    let labelled = |name, owner| namespace(name, json!({TENANT_LABEL: owner}));
    let import = import(&[tenant, labelled("oil-dev", "oil"), labelled("moved", "gas")]);
    let spec = import.says("moved is left out, as it belongs to the Tenant gas").spec();
    assert_eq!(
        [&spec["namespace"], &spec["adopt"][0], &spec["deletionPolicy"]],
        ["oil", "Namespace", "Retain"]
    );
    let entry = |name, namespace| json!({"name": name, "namespace": namespace});
    let entries = [entry("dev", "dev"), entry("dev-2", "oil-dev"), entry("home-2", "oil-home")];
    assert_eq!(spec["additionalNamespaces"], json!(entries));
    assert_eq!(import.exit(), Exit::Clean);
    assert!(!json!(import).to_string().contains("does not exist"));
}

#[test]
fn the_tenants_own_labels_and_annotations_are_listed_unless_a_tool_wrote_them() {
    let mut tenant = oil(json!({}));
    tenant["metadata"]["labels"] =
        json!({"costcenter": "42", "kubernetes.io/metadata.name": "oil"});
    tenant["metadata"]["annotations"] = json!({"contact": "oil@example.com", "kubectl.kubernetes.io/last-applied-configuration": "{}"});
    assert_eq!(
        import(&[tenant]).omitted(),
        ["metadata.annotations.contact", "metadata.labels.costcenter"]
    );
}

#[test]
fn a_namespace_that_would_go_with_the_capsule_tenant_is_a_problem() {
    let many: Vec<_> = (10..76).map(|i| format!("n{i}")).collect();
    let many: Vec<_> = many.iter().map(String::as_str).collect();
    for (tenant, problem) in [
        (tenant("oil", &many, json!({})), "n75 is not adopted, because a tenant can adopt 65"),
        (tenant("oil", &["oil", "default"], json!({})), "default is not adopted"),
        (capsule("Tenant", "oil", json!({})), "the files name none of its namespaces"),
    ] {
        assert_eq!(import(&[tenant]).says(problem).exit(), Exit::Found);
    }
    assert_eq!(import(&[tenant("oil", &many[1..], json!({}))]).exit(), Exit::Clean);
    assert_eq!(
        import(&[tenant("oil", &[], json!({}))]).says("makes tenant-oil").exit(),
        Exit::Clean
    );
}

#[test]
fn names_become_distinct_slugs_and_equal_policies_share_a_profile() {
    let long = "x".repeat(50);
    let tenants =
        ["a--b", "a-b", "7", &long, &format!("{long}y")].map(|it| tenant(it, &[], json!({})));
    let import = import(&tenants);
    let slugs: Vec<_> =
        import.tenants.iter().flat_map(|it| it.manifest.metadata.name.clone()).collect();
    assert_eq!(slugs, ["team-7", "a-b-2", "a-b", &long[..40], &format!("{}-2", &long[..38])]);
    assert_eq!(import.profiles.len(), 1);
}

#[test]
fn only_an_earlier_import_of_the_same_tenant_is_overwritten() {
    for (home, slug) in [("tenant-acme", "acme-2"), ("b", "acme")] {
        let mut inventory = inventory(&[tenant("acme", &["a", "b"], json!({}))], None);
        inventory.fleet.admit(fixtures::acme(json!({"spec": {"namespace": home}})));
        let import = convert(&inventory, &[]).unwrap();
        assert_eq!(import.tenants[0].manifest.metadata.name.as_deref(), Some(slug));
        assert_eq!(import.spec()["namespace"] == "b", home == "b");
    }
}

#[test]
fn what_tenure_would_refuse_is_a_problem() {
    let import =
        convert(&inventory(&[oil(json!({})), tenant("rig", &["oil"], json!({}))], None), &[]);
    assert_eq!(import.unwrap().says("PlatformTenant oil").exit(), Exit::Found);

    let policies = [oil(json!({"networkPolicies": {"items": [{"podSelector": {}}]}}))];
    for (config, exit) in [(None, Exit::Clean), (Some(Config::default()), Exit::Found)] {
        let import = convert(&inventory(&policies, config), &[]).unwrap();
        assert_eq!(import.says("chart value objectKinds").exit(), exit);
    }
}

#[test]
fn every_field_that_is_not_carried_over_is_listed_and_idle_defaults_are_not() {
    let mut tenant = oil(json!({
        "cordoned": false,
        "preventDeletion": true,
        "future": {},
        "limitRanges": {},
        "ingressOptions": {"hostnameCollisionScope": "Disabled", "later": 1},
        "nodeSelector": "not a map",
        "owners": [{"kind": "User", "name": "al", "clusterRoles": ["admin"], "a/b": true}],
        "resourceQuotas": {"scope": "Tenant", "items": 3},
        "serviceOptions": {"externalIPs": {"allowed": []}, "forbiddenLabels": {}},
    }));
    tenant["metadata"]["annotations"] =
        json!({"quota.resources.capsule.clastix.io/a.b_v1": "3", "mine": "x"});
    let import = import(&[tenant, capsule("ResourcePool", "pool", json!({}))]);
    assert_eq!(
        import.says("ResourcePool pool").omitted(),
        [
            "metadata.annotations.mine",
            "metadata.annotations[quota.resources.capsule.clastix.io/a.b_v1]",
            "spec.future",
            "spec.ingressOptions.later",
            "spec.nodeSelector",
            "spec.owners[0][a/b]",
            "spec.resourceQuotas.items",
            "spec.serviceOptions.externalIPs",
        ]
    );
}

#[test]
fn input_that_could_hide_a_tenant_is_an_error() {
    let error = |text: &str, names: &[String]| {
        let import =
            Inventory::from_input(fixtures::input(text), None).and_then(|it| convert(&it, names));
        format!("{:#}", import.unwrap_err())
    };
    let oil = oil(json!({})).to_string();
    assert!(error(&format!("{oil}\n---\nkind: ["), &[]).contains("is not valid YAML"));
    assert!(error(&format!("{oil}\n---\n{oil}"), &[]).contains("is given twice"));
    assert!(error(&oil.replace("v1beta2", "v1alpha1"), &[]).contains("export it as v1beta2"));
    assert!(error(&oil, &["gas".into()]).contains("no Capsule Tenant gas, only oil"));
}
