//! What Prometheus and Argo CD make of a healthy install, and of one in trouble.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_tests::tools::Tool;
use tenure_tests::{
    Options, Program, Sandbox, eventually, harness, in_repository, items, private, text,
};

use super::{parse, read, tenant, usage};

const LUA: Tool = Tool::new("lua", "5.4");
const ALERTS: &str = "manifests/monitoring/alerts.yaml";

/// A copy of the shipped rules that fires without their minutes of patience.
pub fn impatient_alerts() -> Value {
    let mut impatient = parse(ALERTS);
    impatient["groups"][0]["name"] = "impatient".into();
    for rule in impatient["groups"][0]["rules"].as_array_mut().unwrap() {
        rule["for"] = "0s".into();
        rule["labels"]["copy"] = "impatient".into();
    }
    impatient
}

#[test]
fn prometheus_and_argo_cd_see_usage_a_shut_gate_and_a_stuck_deletion() {
    let rules = tempfile::tempdir().unwrap();
    std::fs::write(rules.path().join("shipped.yaml"), read(ALERTS)).unwrap();
    std::fs::write(rules.path().join("impatient.yaml"), impatient_alerts().to_string()).unwrap();
    std::fs::write(rules.path().join("limit.yaml"), usage::limit_rule().to_string()).unwrap();
    let sandbox = private(Options {
        prometheus: true,
        alerts: rules.path().join("*.yaml"),
        // A standby's idle gauges must raise no alert.
        controllers: 2,
        providers: Some(harness::providers()),
        values: json!({
            "openbao": {"enabled": false},
            "identity": {"enabled": false},
            "storage": {"timeoutSeconds": 60},
            "database": {"timeoutSeconds": 60},
            "usage": usage::values(),
            "controller": {"stuckAfterSeconds": 1},
            "defaultProfile": {"spec": {"deletionGracePeriod": "0s"}},
        }),
        ..Options::default()
    });
    let (k, prometheus) = (&sandbox.kubectl, sandbox.prometheus());
    let series = |query: &str, count: usize| {
        eventually(query, || {
            let found = prometheus.query(query)?;
            ensure!(found.len() == count, "found {found:?}");
            Ok(())
        })
    };

    k.apply(tenant("acme"));
    let ready = k.wait_ready("platformtenant acme");
    assert_eq!(argo_health(&ready), "Healthy");
    let mut edited = ready;
    edited["metadata"]["generation"] = 99.into();
    assert_eq!(argo_health(&edited), "Progressing");
    assert_eq!(argo_health(&tenant("unseen")), "Progressing");

    series(r#"up{job=~"tenure-(webhook|controller)"} == 1"#, 3);
    series(r#"tenure_tenants{phase="Ready"} == 1 and on (instance) tenure_leader == 1"#, 1);
    every_rule_is_quiet(&sandbox);
    every_dashboard_query_has_data(&sandbox);
    usage::is_measured_reported_and_quiet(&sandbox);

    k.apply(json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"namespace": "tenant-acme", "name": "held", "finalizers": ["example.com/hold"]},
    }));
    k.run("delete platformtenant acme --wait=false");
    series(r#"ALERTS{alertname="TenureDeletionStuck",alertstate="firing",copy=""}"#, 1);
    assert_ne!(argo_health(&k.get("platformtenant acme")), "Healthy");

    let profile = json!({"apiVersion": "tenure.dev/v1alpha1", "kind": "TenantProfile", "metadata": {"name": "brief"}});
    k.apply(profile);
    let mut orphan = tenant("orphan");
    orphan["spec"] = json!({"profile": "brief"});
    eventually("the profile to be known", || k.try_apply(&orphan));
    k.wait_ready("platformtenant orphan");
    k.run("delete tenantprofile brief");
    let degraded =
        k.wait_until("platformtenant orphan", "Degraded", |t| t["status"]["phase"] == "Degraded");
    assert_eq!(argo_health(&degraded), "Degraded");

    k.run("delete validatingadmissionpolicybinding tenure-guard-objects");
    series(
        r#"ALERTS{alertname="TenureGateShut",operator="tenure",alertstate="firing",copy="impatient"}"#,
        1,
    );
    series(r#"ALERTS{alertname="TenureGateShut",operator="tenure",copy=""}"#, 1);
}

fn every_rule_is_quiet(sandbox: &Sandbox) {
    let shipped = items(&parse(ALERTS)["groups"][0]["rules"]).len();
    eventually("every rule to be loaded, evaluated and inactive", || {
        let loaded = sandbox.prometheus().api("rules")?;
        let group = items(&loaded["groups"]).iter().find(|group| group["name"] == "tenure");
        let rules = group.map_or(&[][..], |group| items(&group["rules"]));
        ensure!(rules.len() == shipped, "{} are loaded", rules.len());
        for rule in rules {
            // An error at start-up stays in a rate for minutes, though not for the rule's `for`.
            let fading = text(&rule["name"]).ends_with("Errors") && rule["state"] == "pending";
            ensure!(rule["health"] == "ok" && (rule["state"] == "inactive" || fading), "{rule}");
        }
        Ok(())
    });
}

fn every_dashboard_query_has_data(sandbox: &Sandbox) {
    let dashboard = parse("manifests/monitoring/dashboard.json");
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let queries: Vec<_> =
        targets.map(|t| text(&t["expr"]).replace("$__rate_interval", "5m")).collect();
    assert!(queries.len() > 10);
    for query in queries {
        // This install need not have called a provider yet, nor have had an error.
        let may_be_empty = query.contains("tenure_provider_") || query.contains("_errors_total");
        eventually(&query, || {
            ensure!(!sandbox.prometheus().query(&query)?.is_empty() || may_be_empty, "no data");
            Ok(())
        });
    }
}

pub fn argo_health(object: &Value) -> String {
    let object = json!({"metadata": object["metadata"], "status": object["status"]});
    let script = in_repository("manifests/argocd/health.lua");
    // Argo CD opens none of Lua's libraries but the base one.
    let program = format!(
        "io.write(loadfile({script:?}, 't', {{obj = {}, ipairs = ipairs}})().status)",
        lua(&object)
    );
    Program::new(LUA.bin("lua").unwrap()).args(["-e", &program]).run().unwrap()
}

fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("{text:?}"),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(map) => {
            table(map.iter().map(|(k, v)| format!("[{k:?}]={}", lua(v))).collect())
        }
        other => other.to_string(),
    }
}
