//! A short test that a Pod plainly keeps every rule.
//!
//! The API server evaluates a policy's message even for what it allows, so the full rules, which
//! build their sentences as they go, cost it twice for every pod. This test only ever spares it
//! that: a pod that fails it is judged by the full rules.

use super::rules::Rule;

/// It reads `variables.resource`, `variables.rules` and `variables.pod`.
pub(super) fn expression() -> String {
    let kept = Rule::VARIANTS.iter().filter_map(|&rule| {
        let key = rule.annotation();
        let (lacks, entries) =
            (format!("!('{key}' in variables.rules)"), format!("variables.rules['{key}'].split(',')"));
        let class = |field| format!("!has(POD.{field}) || {lacks} || POD.{field} in {entries}");
        let images = |list| {
            format!(
                "(!has(POD.{list}) || POD.{list}.all(c, has(c.image) \
                 && {entries}.exists(a, a != '' && c.image.startsWith(a))))"
            )
        };
        Some(match rule {
            Rule::Registries => {
                format!("{lacks} || {} && {}", images("containers"), images("initContainers"))
            }
            Rule::PriorityClasses => class("priorityClassName"),
            Rule::RuntimeClasses => class("runtimeClassName"),
            Rule::Tolerations => format!(
                "!has(POD.tolerations) || POD.tolerations.all(t, has(t.key) \
                 && (t.key.startsWith('node.kubernetes.io/') || t.key != '' && ({lacks} || t.key in {entries})))"
            ),
            Rule::NodeSelector => format!(
                "{lacks} || has(POD.nodeSelector) && {entries}.all(r, \
                 POD.nodeSelector.exists(k, r == k + '=' + POD.nodeSelector[k]))"
            ),
            // An image volume is a matter for Registries, and one pass over the volumes serves both.
            Rule::StorageClasses => {
                "!has(POD.volumes) || POD.volumes.all(v, !has(v.ephemeral) && !has(v.image))".into()
            }
            Rule::IngressClasses | Rule::ServiceTypes | Rule::Hostnames => return None,
        })
    });
    let plain =
        "variables.resource == 'pods' && !has(POD.nodeName) && !has(POD.ephemeralContainers)";
    kept.fold(plain.to_owned(), |all, kept| format!("{all} && ({kept})"))
        .replace("POD", "variables.pod")
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        sample::{select, subsequence},
    };
    use serde_json::{Value, json};

    use crate::{
        fixtures,
        policy::{admission::judge, tests::under},
    };

    /// Any few of the fields, each with any of its values.
    fn some_of(fields: Value, most: usize) -> impl Strategy<Value = Value> {
        let values = |(field, values): (&String, &Value)| {
            (Just(field.clone()), select(values.as_array().unwrap().clone()))
        };
        let all: Vec<_> = fields.as_object().unwrap().iter().map(values).collect();
        all.prop_flat_map(move |all| subsequence(all, 0..=most)).prop_map(Value::from_iter)
    }

    fn every_rule() -> Value {
        json!({
            "registries": {"allow": ["r.example/team", "docker.io/"]},
            "storageClasses": {"allow": ["standard"]},
            "priorityClasses": {"allow": ["low"]},
            "runtimeClasses": {"allow": ["gvisor"]},
            "tolerations": {"allow": ["gpu"]},
            "requiredNodeSelector": {"pool": "shared", "zone": "a"},
        })
    }

    fn usual_pod() -> Value {
        json!({
            "containers": [{"name": "a", "image": "r.example/team/app:1"}],
            "initContainers": [{"name": "b", "image": "docker.io/library/busybox@sha256:00"}],
            "volumes": [{"name": "token", "projected": {}}],
            "priorityClassName": "low",
            "runtimeClassName": "gvisor",
            "tolerations": [{"key": "gpu"}, {"key": "node.kubernetes.io/not-ready"}],
            "nodeSelector": {"pool": "shared", "zone": "a", "arch": "arm64"},
        })
    }

    /// Whether the shortcut passes it, and what the full rules say.
    fn verdicts(rule_changes: &Value, pod_changes: &Value) -> (bool, Vec<String>) {
        let (mut rules, mut pod) = (every_rule(), usual_pod());
        json_patch::merge(&mut rules, rule_changes);
        json_patch::merge(&mut pod, pod_changes);
        judge(&under(json!({"rules": rules})), false, "pods", &json!({"spec": pod}), None).unwrap()
    }

    #[test]
    fn a_usual_pod_takes_it() {
        assert_eq!(verdicts(&json!({}), &json!({})), (true, Vec::new()));
    }

    fn any_rule_changes() -> impl Strategy<Value = Value> {
        let none = json!([null, {"allow": []}]);
        let changes = json!({
            "registries": [null, {"allow": []}, {"allow": ["r.example", "docker.io/library/"]}],
            "storageClasses": none, "priorityClasses": none, "runtimeClasses": none, "tolerations": none,
            "requiredNodeSelector": [null, {"pool": ""}],
        });
        some_of(changes, 2)
    }

    fn any_pod_changes() -> impl Strategy<Value = Value> {
        let images = [
            "nginx",
            "r.example/team-2/app",
            "r.example/team:1",
            "r.example.org/team/a",
            "x.example/docker.io/a",
            "",
        ];
        let containers = images.map(|image| json!([{"name": "a", "image": "r.example/team/a"}, {"name": "b", "image": image}]));
        let claim = json!({"volumeClaimTemplate": {"spec": {"storageClassName": "fast"}}});
        let changes = json!({
            "containers": containers, "initContainers": containers, "ephemeralContainers": containers,
            "volumes": [null, [{"name": "v", "ephemeral": claim}], [{"name": "v", "image": {"reference": "x.example/a"}}]],
            "priorityClassName": [null, "", "high", "lo"],
            "runtimeClassName": [null, "", "runc"],
            "tolerations": [null, [{"key": "gp"}], [{"key": ""}], [{"operator": "Exists"}]],
            "nodeSelector": [null, {"zone": null}, {"pool": "gpu"}, {"pool": ""}],
            "nodeName": ["node-1"],
        });
        some_of(changes, 2)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1500, ..fixtures::seeded() })]

        #[test]
        fn it_passes_no_pod_that_breaks_a_rule(rules in any_rule_changes(), pod in any_pod_changes()) {
            let (passes, violations) = verdicts(&rules, &pod);
            prop_assert!(!passes || violations.is_empty(), "{violations:?}");
        }
    }
}
