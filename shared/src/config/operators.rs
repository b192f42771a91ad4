//! Workload operators: other operators that work inside tenant namespaces.

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::core::ApiResource;
use serde::Deserialize;

use crate::allowlist::{Access, NamesExpression};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WorkloadOperator {
    pub service_account: ServiceAccountRef,
    /// Its Role in each tenant namespace.
    #[serde(default)]
    pub rules: Vec<PolicyRule>,
    #[serde(default)]
    pub workloads: Vec<WorkloadKind>,
    /// POST cannot be limited by name, so a required policy has to confine it.
    #[serde(default)]
    pub unscoped_secret_create: bool,
    #[serde(default)]
    pub required_policies: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceAccountRef {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WorkloadKind {
    pub api_version: String,
    pub kind: String,
    /// The plural. The chart fills it in, since RBAC and the webhook's rules need it too.
    pub resource: String,
    #[serde(default)]
    pub secrets: Vec<SecretRule>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretRule {
    pub access: Access,
    /// The names follow from the workload's own, so its author need not hold the access.
    #[serde(default)]
    pub derived: bool,
    pub names: NamesExpression,
}

impl WorkloadKind {
    pub fn api_resource(&self) -> ApiResource {
        super::api_resource(&self.api_version, &self.kind, &self.resource)
    }
}

impl WorkloadOperator {
    /// An error starts with the field at fault.
    pub(super) fn check(&self) -> Result<(), String> {
        for (i, rule) in self.rules.iter().enumerate() {
            check_rule(rule).map_err(|fault| format!("rules[{i}]: {fault}"))?;
        }
        for (i, workload) in self.workloads.iter().enumerate() {
            let group = workload.api_resource().group;
            if !group.contains('.') {
                return Err(format!(
                    "workloads[{i}].apiVersion: {:?} is built in, and the webhook must not stand \
                     in the way of those; name a custom resource",
                    workload.api_version
                ));
            }
        }
        if self.unscoped_secret_create && self.required_policies.is_empty() {
            return Err("unscopedSecretCreate: RBAC cannot limit it by name; add a policy that \
                        confines it to requiredPolicies"
                .into());
        }
        Ok(())
    }
}

fn check_rule(rule: &PolicyRule) -> Result<(), String> {
    let groups = rule.api_groups.as_deref().unwrap_or_default();
    let resources = rule.resources.as_deref().unwrap_or_default();
    if groups.is_empty() || resources.is_empty() || rule.verbs.is_empty() {
        return Err("needs apiGroups, resources and verbs".into());
    }
    if let Some(word) = groups.iter().chain(resources).chain(&rule.verbs).find(|w| w.contains('*'))
    {
        return Err(format!("{word:?} is a wildcard; list what the operator needs"));
    }
    if resources.iter().any(|resource| resource == "secrets") {
        return Err("\"secrets\" are granted only by name; use workloads[].secrets".into());
    }
    match rule
        .verbs
        .iter()
        .find(|verb| ["bind", "escalate", "impersonate"].contains(&verb.as_str()))
    {
        Some(verb) => {
            Err(format!("{verb:?} would let the operator widen its own access; remove it"))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::config::Config;

    fn fault(mut operator: Value) -> Option<String> {
        operator["serviceAccount"] = json!({"namespace": "ops", "name": "op"});
        let config = json!({"workloadOperators": {"op": operator}});
        Config::parse(&config.to_string()).err().map(|error| error.to_string())
    }

    #[test]
    fn a_bad_rule_is_named() {
        let rule = |resource, verb| {
            fault(json!({"rules": [{"apiGroups": [""], "resources": [resource], "verbs": [verb]}]}))
        };
        assert_eq!(rule("configmaps", "get"), None);
        for (resource, verb, word) in [
            ("secrets", "get", "only by name"),
            ("*", "get", "wildcard"),
            ("pods", "*", "wildcard"),
            ("serviceaccounts", "impersonate", "widen"),
        ] {
            let fault = rule(resource, verb).unwrap();
            assert!(
                fault.contains("workloadOperators.op.rules[0]") && fault.contains(word),
                "{fault}"
            );
        }
    }

    #[test]
    fn a_bad_expression_is_named() {
        let names = |cel| {
            fault(
                json!({"workloads": [{"apiVersion": "a.example/v1", "kind": "A", "resource": "as",
                "secrets": [{"access": "Read", "names": cel}]}]}),
            )
        };
        assert_eq!(names("[object.spec.secret]"), None);
        for bad in ["[object.", "[objekt.spec.secret]", "'not a list'"] {
            let fault = names(bad).unwrap();
            assert!(
                fault.contains("workloadOperators.op.workloads[0].secrets[0].names"),
                "{fault}"
            );
        }
    }

    #[test]
    fn unscoped_create_needs_a_policy() {
        assert!(fault(json!({"unscopedSecretCreate": true})).unwrap().contains("requiredPolicies"));
        assert_eq!(fault(json!({"unscopedSecretCreate": true, "requiredPolicies": ["p"]})), None);
    }
}
