//! Our verdicts against the API server's: what we admit it accepts, and where it then refuses a
//! plain pod, we have warned.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tenure_shared::config::Config;
use tenure_shared::namespace::NamespaceState;
use tenure_shared::plan::Boundary;
use tenure_shared::rules::{self, Facts};
use tenure_shared::tenant::{Tenant, TenantKind};
use tenure_tests::{Kubectl, eventually, shared, unique};

use super::profile_rules::{self, pick};
use crate::dry_run::refusal;
use crate::objects::{pod, tenant};

/// The boundary of a spec that we admit, and our warnings.
fn admitted(spec: &Value) -> Option<(Boundary, Vec<String>)> {
    let (config, object) = (Config::default(), tenant("acme", spec.clone()));
    let tenant =
        Tenant::read(&config, TenantKind::PlatformTenant, &serde_json::from_value(object).unwrap());
    let profile = Default::default();
    let found = rules::check(
        &config,
        &tenant,
        Facts { profile: Some(&Ok(Default::default())), ..Facts::default() },
    );
    let spec = tenant.spec.as_ref().ok().filter(|_| found.violations.is_empty())?;
    Some((Boundary::of(&config, &tenant, spec, &profile, None), found.warnings))
}

/// The quota and the limits, without Tenure's marks.
fn children(boundary: &Boundary, namespace: &str) -> Vec<Value> {
    let unmarked = |child: tenure_shared::plan::children::Child| {
        let mut object = child.manifest(namespace);
        object["metadata"] = json!({"name": child.name});
        object
    };
    boundary.children().into_iter().map(unmarked).collect()
}

fn metadata(random: &mut StdRng) -> Value {
    let keys = "team a.b/c A/b a/B_ a/b/c /a a/ -a é app.kubernetes.io/part-of app.kubernetes.io/ \
        kubernetes.io/description kubernetes.io/metadata.name pod-security.kubernetes.io/enforce x.k8s.io/a \
        scheduler.alpha.kubernetes.io/node-selector";
    let key = match random.random_range(0..8) {
        0 => "k".repeat(random.random_range(63..=64)),
        1 => format!("{}/k", ["p"; 128][random.random_range(0..=1)..].join(".")),
        _ => pick(random, keys).into(),
    };
    let value = match random.random_range(0..8) {
        0 => "v".repeat(random.random_range(63..=64)),
        1 => String::new(),
        _ => pick(random, "a A.b_c a- é pool=a restricted 1").into(),
    };
    let mut spec = json!({"namespaceMetadata": {pick(random, "labels annotations"): {key: value}}});
    if random.random_bool(0.05) {
        let size = random.random_range(1900..2900);
        spec["namespaceMetadata"]["annotations"] =
            Value::from_iter((0..48).map(|n| (format!("k{n}"), "é".repeat(size))));
    }
    spec
}

#[test]
fn whatever_is_admitted_the_api_server_accepts() {
    let (client, mut random) = (shared().client(), StdRng::seed_from_u64(2));
    let makers = [profile_rules::quota, profile_rules::limits, profile_rules::limits, metadata];
    let mut tried = [0; 4];
    for case in 0..600 {
        let spec = makers[case % 4](&mut random);
        let Some((boundary, _)) = admitted(&spec) else { continue };
        tried[case % 4] += 1;
        let (namespace, object) = match case % 4 {
            3 => {
                let mut made = NamespaceState::default();
                boundary.edit(None).apply_to(&mut made);
                let metadata = json!({"name": unique("dry"), "labels": made.labels, "annotations": made.annotations});
                ("", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
            }
            kind => ("default", children(&boundary, "default").swap_remove(kind.min(1))),
        };
        assert_eq!(refusal(&client, namespace, &object), None, "{spec}");
    }
    assert!(
        tried.iter().all(|count| (25..140).contains(count)),
        "of 150 each, {tried:?} were admitted"
    );
}

/// Quota and limits on the same few resources, so that they meet.
fn resources(random: &mut StdRng) -> Value {
    let resource =
        pick(random, "cpu cpu memory memory ephemeral-storage nvidia.com/gpu hugepages-2Mi");
    let amounts = if resource.starts_with("hugepages") { "0 2Mi 3Mi 4Mi" } else { "0 1 2 4" };
    let mut limit = |kind: &str, bounds: &[(&str, f64)]| {
        let mut limit = json!({"type": kind});
        for (bound, chance) in bounds {
            if random.random_bool(*chance) {
                let amounts = if *bound == "maxLimitRequestRatio" { "1 2 4" } else { amounts };
                limit[bound] = json!({resource: pick(random, amounts)});
            }
        }
        limit
    };
    let ratio = ("maxLimitRequestRatio", 0.2);
    let mut container = limit(
        "Container",
        &[("min", 0.2), ("defaultRequest", 0.5), ("default", 0.6), ("max", 0.2), ratio],
    );
    let whole = limit("Pod", &[("min", 0.15), ("max", 0.15), (ratio.0, 0.1)]);
    if resource.starts_with("hugepages") && random.random_bool(0.6) {
        container["default"]["cpu"] = "1".into();
    }
    let key = match random.random_range(0..6) {
        0 => pick(random, "pods count/pods limits.cpu memory").into(),
        1..4 => format!("{}{resource}", pick(random, "requests. requests. limits.")),
        _ => "services".into(),
    };
    json!({"quota": {"hard": {key: pick(random, "0 1 2 4Mi")}}, "limitRange": {"limits": [container, whole]}})
}

/// Waits until the namespace enforces its quota and its limits, and gives what it says to a plain pod.
fn plain_pod_under(admin: &Kubectl, client: &kube::Client, namespace: &str) -> Option<String> {
    let inside = admin.in_namespace(namespace);
    inside.wait_until("serviceaccount default", "to exist", |_| true);
    inside
        .wait_until("resourcequota tenure-quota", "counted", |it| it["status"]["used"].is_object());
    // Admission reads through caches. The quota allows no ConfigMap, and the limits no large claim.
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "a"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": 2}}}});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    eventually("the quota and the limits to bind", || {
        for (probe, words) in [(&claim, "maximum storage usage"), (&map, "exceeded quota")] {
            let said = refusal(client, namespace, probe).unwrap_or_default();
            anyhow::ensure!(said.contains(words), "{said:?}");
        }
        Ok(())
    });
    refusal(client, namespace, &pod("plain"))
}

#[test]
fn whatever_refuses_a_plain_pod_has_drawn_a_warning_and_nothing_else_has() {
    let (admin, client, mut random) =
        (&shared().kubectl, shared().client(), StdRng::seed_from_u64(3));
    let memory = json!({"type": "Container", "default": {"memory": "1Gi"}, "defaultRequest": {"memory": "128Mi"},
        "maxLimitRequestRatio": {"memory": 2}});
    let reported = json!({"quota": {"hard": {}}, "limitRange": {"limits": [memory]}});
    let specs = std::iter::once(reported).chain(std::iter::repeat_with(|| resources(&mut random)));
    let cases = specs.filter_map(|mut spec| {
        spec["quota"]["hard"]["configmaps"] = 0.into();
        let claims = json!({"type": "PersistentVolumeClaim", "max": {"storage": 1}});
        spec["limitRange"]["limits"].as_array_mut()?.push(claims);
        let (boundary, warnings) = admitted(&spec)?;
        let namespace = unique("differential");
        admin.apply(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        );
        children(&boundary, &namespace)
            .into_iter()
            .for_each(|it| admin.in_namespace(&namespace).apply(it));
        Some((spec, namespace, warnings))
    });
    let (cases, mut refused) = (Vec::from_iter(cases.take(60)), 0);
    for (spec, namespace, warnings) in &cases {
        let said = plain_pod_under(admin, &client, namespace);
        let is_warned = warnings.iter().any(|it| it.contains("refuses every pod"));
        assert_eq!(said.is_some(), is_warned, "{spec}: {said:?}, and we said {warnings:?}");
        refused += usize::from(is_warned);
    }
    assert!((15..=45).contains(&refused), "{refused} of 60 refuse a plain pod");
}
