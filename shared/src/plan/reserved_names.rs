//! What an OpenBaoTenant's quota and limits are called.
//!
//! They have the names that OpenBao's provisioner gives them. Recent OpenBao operators come with a
//! policy that denies those names to everybody else, and do not run without it.

use k8s_openapi::api::admissionregistration::v1::{MatchResources, ValidatingAdmissionPolicySpec};

use super::children::{Child, ChildKind, ObservedChild};
use crate::{gate::Policies, names, namespace::NamespaceState};

/// Gives `child` Tenure's own name if OpenBao's is reserved. One that exists keeps what it has.
pub(super) fn settle_name(
    child: &mut Child,
    existing: &[&ObservedChild],
    policies: &Policies,
    namespace: &NamespaceState,
) {
    let own = match child.kind {
        ChildKind::ResourceQuota => names::QUOTA,
        ChildKind::LimitRange => names::LIMITS,
        _ => return,
    };
    let exists = |name: &str| existing.iter().any(|it| it.kind == child.kind && it.name == name);
    if child.name == own || exists(&child.name) {
        return;
    }
    if exists(own) || is_reserved(&child.name, policies, namespace) {
        child.name = own.into();
    }
}

/// A policy is told by what it mentions, since each install prefixes its name. Taking one for
/// OpenBao's in error costs only the familiar name.
fn is_reserved(name: &str, policies: &Policies, namespace: &NamespaceState) -> bool {
    let selects = |scope: &Option<MatchResources>| {
        let selector = scope.as_ref().and_then(|scope| scope.namespace_selector.as_ref());
        selector.is_none_or(|selector| namespace.is_selected_by(selector))
    };
    let denies_here = |policy: &Option<String>| {
        policies.bindings.iter().filter_map(|it| it.spec.as_ref()).any(|binding| {
            binding.policy_name == *policy
                && binding.validation_actions.iter().flatten().any(|action| action == "Deny")
                && selects(&binding.match_resources)
        })
    };
    let mentions = |spec: &ValidatingAdmissionPolicySpec| {
        serde_json::to_string(spec).is_ok_and(|text| text.contains(name))
    };
    policies.policies.iter().any(|policy| {
        denies_here(&policy.metadata.name)
            && policy.spec.as_ref().is_some_and(|it| selects(&it.match_constraints) && mentions(it))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{fixtures, mark::Mark};

    const OPENBAO: &str = "openbao-operator-tenant-quota";

    fn name(existing: &[&str], mentioned: &str, binding_change: Value) -> String {
        let validation = json!({"expression": format!("request.name != '{mentioned}'")});
        let policy = json!({"metadata": {"name": "p"}, "spec": {"validations": [validation]}});
        let mut binding = json!({"policyName": "p", "validationActions": ["Deny"]});
        json_patch::merge(&mut binding, &binding_change);
        let policies = Policies {
            policies: vec![serde_json::from_value(policy).unwrap()],
            bindings: vec![
                serde_json::from_value(json!({"metadata": {}, "spec": binding})).unwrap(),
            ],
        };
        let mark = Mark::parse("v1/default/OpenBaoTenant/team/bao/").unwrap();
        let quota =
            |name: &str| Child::new(ChildKind::ResourceQuota, name.into(), &mark, json!({}));
        let existing = Vec::from_iter(existing.iter().map(|it| quota(it).as_observed("team")));
        let (mut child, team) = (quota(OPENBAO), fixtures::namespace("team", None));
        settle_name(&mut child, &Vec::from_iter(&existing), &policies, &team);
        child.name
    }

    #[test]
    fn only_a_policy_that_denies_the_name_here_changes_it() {
        assert_eq!(name(&[], OPENBAO, json!({})), names::QUOTA);
        assert_eq!(name(&[], "another", json!({})), OPENBAO);
        for change in [
            json!({"policyName": "q"}),
            json!({"validationActions": ["Warn"]}),
            json!({"matchResources": {"namespaceSelector": {"matchLabels": {"a": "b"}}}}),
        ] {
            assert_eq!(name(&[], OPENBAO, change), OPENBAO);
        }
    }

    #[test]
    fn what_exists_keeps_its_name_as_the_policy_comes_and_goes() {
        assert_eq!(name(&[OPENBAO], OPENBAO, json!({})), OPENBAO);
        assert_eq!(name(&[names::QUOTA], "another", json!({})), names::QUOTA);
        assert_eq!(name(&[names::QUOTA, OPENBAO], OPENBAO, json!({})), OPENBAO);
    }
}
