//! The example operator, which has nothing to do with OpenBao.

use serde_json::{Value, json};
use tenure_tests::{Options, in_repository, private, text};

use super::*;
use crate::objects::*;

const ROLE: &str = "grafana-operator-tenant-secrets-reader";
const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: grafanadatasources.grafana.integreatly.org}
spec:
  group: grafana.integreatly.org
  scope: Namespaced
  names: {kind: GrafanaDatasource, plural: grafanadatasources}
  versions:
    - {name: v1beta1, served: true, storage: true,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
";

fn datasource(name: &str, values: Value) -> Value {
    json!({"apiVersion": "grafana.integreatly.org/v1beta1", "kind": "GrafanaDatasource",
        "metadata": {"name": name}, "spec": {"valuesFrom": values}})
}

#[test]
fn a_second_operator_is_served_once_its_crd_arrives() {
    let example =
        std::fs::read_to_string(in_repository("manifests/examples/values/grafana-operator.yaml"));
    let values: Value = serde_saphyr::from_str(&example.unwrap()).unwrap();
    let sandbox = private(Options { values, ..Options::default() });
    let admin = &sandbox.kubectl;

    // Its CRD is absent, which disturbs nothing.
    let (home, _) = onboarded(admin, "grafana");
    let inside = admin.in_namespace(&home);
    inside.apply(reading("vault", "kms"));
    expect_allowlist(&inside, READER, &["kms"]);

    admin.apply(CRD);
    let good = datasource(
        "good",
        json!([{"valueFrom": {"secretKeyRef": {"name": "db"}}}, {"valueFrom": {"configMapKeyRef": {}}}]),
    );
    eventually("the CRD to be served", || inside.try_apply(&good));
    let grafana =
        admin.as_service_account("grafana-operator", "grafana-operator").in_namespace(&home);
    expect_can(&grafana, "get secret/db", true);
    assert!(
        !grafana.can("get secret/kms")
            && !grafana.can("create secrets")
            && !operator(admin, &home).can("get secret/db")
    );

    let bad = datasource(
        "bad",
        json!([{"valueFrom": {"secretKeyRef": {"name": "partial"}}}, {"valueFrom": {"secretKeyRef": {}}}]),
    );
    inside.feed("apply", bad).warned("GrafanaDatasource/bad gets no Secret access");
    let failed = inside.wait_condition("nt home", "SecretAccessReady", "False", "WorkloadFailed");
    assert!(
        text(&failed["message"]).contains("GrafanaDatasource/bad: secrets[0]: No such key: name"),
        "{failed}"
    );
    expect_allowlist(&inside, ROLE, &["db"]);

    // A version that is no longer served does not mean that the workloads have gone.
    let renamed = CRD.replace("served: true", "served: false")
        + "    - {name: v1, served: true, storage: false,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}";
    admin.apply(renamed);
    eventually("the watch to fail", || {
        let series = r#"tenure_watch_errors_total{resource="grafanadatasources"}"#;
        ensure!(sandbox.controller_metrics().count(series) > 2.0, "it has not");
        Ok(())
    });
    inside.apply(reading("vault", "other"));
    inside.wait_condition("nt home", "SecretAccessReady", "False", "WorkloadsUnknown");
    expect_allowlist(&inside, READER, &["other"]);
    expect_allowlist(&inside, ROLE, &["db"]);

    admin.run("delete crd grafanadatasources.grafana.integreatly.org");
    expect_allowlist(&inside, ROLE, &[]);
    inside.wait_ready("nt home");

    let with = |change: Value| {
        let mut operator = json!({"serviceAccount": {"namespace": "ops", "name": "op"}});
        merge(&mut operator, &change);
        sandbox.release().upgrade(json!({"workloadOperators": {"bad": operator}}))
    };
    with(json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]}))
        .denied("bad")
        .denied("secrets");
    let workload = json!({"apiVersion": "a.example/v1", "kind": "A", "secrets": [{"access": "Read", "names": "[object."}]});
    with(json!({"rules": [], "workloads": [workload]})).allowed();
    let controller = sandbox.controller();
    controller.stop().unwrap();
    controller.launch().unwrap();
    eventually("start-up to fail by name", || {
        ensure!(
            controller.log().contains("workloadOperators.bad.workloads[0].secrets[0].names"),
            "not in the log"
        );
        Ok(())
    });
}
