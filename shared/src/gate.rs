//! The gate: whether the admission policies that make a grant safe are enforced in a namespace.
//!
//! This is what can be told by reading. The controller also proves by a dry run that the guards are enforced.

use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};

use crate::{api::RuleAction, config::Config, namespace::NamespaceState, policy, suspension};

/// The chart's policies that all grants depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// Only Tenure edits its objects.
    Objects,
    /// Only Tenure edits its namespace labels and claims.
    Namespaces,
    /// The controller writes nothing beyond its own shapes.
    Controller,
}

impl Guard {
    pub const ALL: [Guard; 3] = [Guard::Objects, Guard::Namespaces, Guard::Controller];

    pub fn policy(self, config: &Config) -> String {
        let guard = match self {
            Self::Objects => "objects",
            Self::Namespaces => "namespaces",
            Self::Controller => "controller",
        };
        format!("{}-guard-{guard}", config.name)
    }
}

/// The cluster's ValidatingAdmissionPolicies and their bindings.
#[derive(Clone, Debug, Default)]
pub struct Policies {
    pub policies: Vec<std::sync::Arc<ValidatingAdmissionPolicy>>,
    pub bindings: Vec<std::sync::Arc<ValidatingAdmissionPolicyBinding>>,
}

impl Policies {
    /// What keeps the guards, and the namespace's rules, from holding; empty if they hold. With no namespace, selectors pass.
    pub fn guard_faults(&self, config: &Config, namespace: Option<&NamespaceState>) -> Vec<String> {
        let action = namespace.and_then(|it| policy::rules::action(&it.labels));
        let rules =
            (action == Some(RuleAction::Deny)).then(|| policy::admission::policy_name(config));
        let needed = Guard::ALL.iter().map(|guard| guard.policy(config)).chain(rules);
        needed.filter_map(|name| self.fault(&name, namespace)).collect()
    }

    /// What keeps an operator's gate shut; empty if it is open.
    pub fn gate_faults(
        &self,
        config: &Config,
        operator: &str,
        namespace: Option<&NamespaceState>,
    ) -> Vec<String> {
        let operator = config.workload_operators.get(operator);
        let required = operator.iter().flat_map(|operator| &operator.required_policies);
        let mut faults = self.guard_faults(config, namespace);
        faults.extend(required.filter_map(|policy| self.fault(policy, namespace)));
        faults
    }

    /// What keeps suspended namespaces from being closed to pods, or the controller confined to them.
    pub fn suspension_faults(&self, config: &Config) -> Vec<String> {
        let needed = [suspension::ban_policy(config), format!("{}-guard-suspension", config.name)];
        needed.iter().filter(|_| config.can_suspend).filter_map(|it| self.fault(it, None)).collect()
    }

    fn fault(&self, name: &str, namespace: Option<&NamespaceState>) -> Option<String> {
        let why = self.weakness(name, namespace)?;
        Some(format!("ValidatingAdmissionPolicy {name} {why}"))
    }

    fn weakness(&self, name: &str, namespace: Option<&NamespaceState>) -> Option<&'static str> {
        let named =
            self.policies.iter().find(|policy| policy.metadata.name.as_deref() == Some(name));
        let Some(policy) = named.and_then(|policy| policy.spec.as_ref()) else {
            return Some("is missing");
        };
        let selects = |scope: &Option<MatchResources>| {
            let selector = scope.as_ref().and_then(|scope| scope.namespace_selector.as_ref());
            selector.zip(namespace).is_none_or(|(selector, ns)| ns.is_selected_by(selector))
        };
        if policy.failure_policy.as_deref() == Some("Ignore") {
            return Some("has failurePolicy Ignore, not Fail");
        }
        if policy.validations.as_ref().is_none_or(Vec::is_empty) {
            return Some("has no validations");
        }
        if !selects(&policy.match_constraints) {
            return Some("does not select this namespace");
        }

        let mut bindings: Vec<_> = self.bindings.iter().filter_map(|b| b.spec.as_ref()).collect();
        let mut none_left = |keep: &dyn Fn(&Binding) -> bool| {
            bindings.retain(|binding| keep(binding));
            bindings.is_empty()
        };
        if none_left(&|binding| binding.policy_name.as_deref() == Some(name)) {
            Some("has no binding")
        } else if none_left(&|b| b.validation_actions.iter().flatten().any(|a| a == "Deny")) {
            Some("is not bound with Deny")
        } else if none_left(&|binding| selects(&binding.match_resources)) {
            Some("is not bound for this namespace")
        } else if none_left(&|binding| !binding.match_resources.as_ref().is_some_and(narrows)) {
            Some("is bound for only some objects or resources")
        } else if none_left(&|binding| !passes_without_parameters(binding)) {
            Some("is bound with parameterNotFoundAction Allow, not Deny")
        } else {
            None
        }
    }
}

type Binding = k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicyBindingSpec;

fn narrows(scope: &MatchResources) -> bool {
    scope.object_selector.as_ref().is_some_and(|selector| *selector != Default::default())
        || scope.resource_rules.iter().chain(&scope.exclude_resource_rules).any(|r| !r.is_empty())
}

fn passes_without_parameters(binding: &Binding) -> bool {
    let action = binding.param_ref.as_ref().and_then(|p| p.parameter_not_found_action.as_deref());
    action == Some("Allow")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures;

    fn weakness(policy_change: Value, binding_change: Value) -> Option<&'static str> {
        let mut policy =
            json!({"metadata": {"name": "p"}, "spec": {"validations": [{"expression": "x"}]}});
        let mut binding =
            json!({"metadata": {}, "spec": {"policyName": "p", "validationActions": ["Deny"]}});
        json_patch::merge(&mut policy["spec"], &policy_change);
        json_patch::merge(&mut binding["spec"], &binding_change);
        let policies = Policies {
            policies: vec![serde_json::from_value(policy).unwrap()],
            bindings: vec![serde_json::from_value(binding).unwrap()],
        };
        policies.weakness("p", Some(&fixtures::namespace("team", None)))
    }

    #[test]
    fn each_weakness_is_named() {
        let only = |name| json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
        let same = || json!({});
        assert_eq!(weakness(same(), same()), None);
        assert_eq!(weakness(same(), json!({"matchResources": only("team")})), None);
        assert_eq!(Policies::default().weakness("p", None), Some("is missing"));
        for (policy, binding, word) in [
            (json!({"failurePolicy": "Ignore"}), same(), "Ignore"),
            (json!({"validations": null}), same(), "no validations"),
            (json!({"matchConstraints": only("other")}), same(), "does not select"),
            (same(), json!({"policyName": "q"}), "no binding"),
            (same(), json!({"validationActions": ["Warn", "Audit"]}), "with Deny"),
            (same(), json!({"matchResources": only("other")}), "for this namespace"),
            (
                same(),
                json!({"matchResources": {"objectSelector": {"matchLabels": {"a": "b"}}}}),
                "only some",
            ),
            (
                same(),
                json!({"paramRef": {"parameterNotFoundAction": "Allow"}}),
                "parameterNotFound",
            ),
        ] {
            assert!(weakness(policy, binding).unwrap().contains(word), "{word}");
        }
    }
}
