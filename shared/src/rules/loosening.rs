//! Self-service never loosens the boundary that a namespace has, by changing its profile or by
//! leaving and coming back under another.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::{Amounts, Limit},
    names,
    namespace::{NamespaceState, POD_SECURITY_PREFIX},
    plan::{Boundary, children::ChildKind},
    policy,
    tenant::Tenant,
    violation::{Reason, Violation, some_of},
};

/// One of Tenure's objects in the namespace, with its spec as it is stored.
pub type InForce = (ChildKind, Value);

pub fn check_loosening(
    tenant: &Tenant,
    wanted: &Boundary,
    in_force: &[InForce],
    namespace: Option<&NamespaceState>,
) -> Option<Violation> {
    let mut losses: Vec<_> = in_force.iter().flat_map(|it| losses(wanted, it)).collect();
    // What the same profile now says is its admin's doing.
    let is_same = |it: &&NamespaceState| {
        it.annotations.get(names::PROFILE).is_some_and(|it| it == tenant.profile_name())
    };
    losses.extend(
        namespace.filter(|it| !is_same(it)).into_iter().flat_map(|it| policy_losses(wanted, it)),
    );
    (!losses.is_empty()).then(|| {
        Violation::new(
            Reason::BoundaryLoosened,
            "spec.profile",
            tenant.profile_name(),
            format!("would loosen what namespace {} has: {}", tenant.target, some_of(losses, ", ")),
            "choose a profile that is at least as strict, or ask an admin to make this change",
        )
    })
}

fn policy_losses(wanted: &Boundary, namespace: &NamespaceState) -> Vec<String> {
    let (had, new) = (&namespace.annotations, &wanted.metadata.annotations);
    let listed = |of: &BTreeMap<String, String>, key| -> Vec<String> {
        of.get(key).into_iter().flat_map(|it| it.split(',')).map(String::from).collect()
    };
    let rules = policy::rules::loosened(namespace, &wanted.metadata).into_iter();
    let kept = listed(new, names::RESTRICTING_OBJECTS);
    let objects =
        listed(had, names::RESTRICTING_OBJECTS).into_iter().filter(|it| !kept.contains(it));
    let objects = objects.filter_map(|it| Some(it.split_once('=')?.0.replace('/', " ")));
    // These steer pods to nodes. A selector that comes from a rule is judged as that rule.
    let scheduling =
        listed(had, names::MANAGED_ANNOTATIONS).into_iter().filter(|key| match &**key {
            names::NODE_SELECTOR
                if had.contains_key(&policy::rules::Rule::NodeSelector.annotation()) =>
            {
                false
            }
            _ => key.starts_with("scheduler.alpha.kubernetes.io/") && had.get(key) != new.get(key),
        });
    // Other tools select on these. Pod Security and the rules are judged apart.
    let labels = listed(had, names::MANAGED_LABELS).into_iter().filter(|key| {
        key != names::RULES_LABEL
            && !key.starts_with(POD_SECURITY_PREFIX)
            && namespace.labels.get(key) != wanted.metadata.labels.get(key)
    });
    let labels = labels.map(|key| format!("label {key}"));
    rules
        .map(|rule| format!("rules.{rule}"))
        .chain(objects)
        .chain(scheduling)
        .chain(labels)
        .collect()
}

fn losses(wanted: &Boundary, (kind, spec): &InForce) -> Vec<String> {
    match kind {
        ChildKind::ResourceQuota => {
            let hard = Amounts::deserialize(&spec["hard"]).unwrap_or_default();
            looser("quota", &hard, &wanted.quota, true)
        }
        ChildKind::LimitRange => {
            let limits = Vec::<Limit>::deserialize(&spec["limits"]).unwrap_or_default();
            let of_type = |had: &Limit| {
                let new = wanted.limits.iter().find(|it| it.applies_to == had.applies_to);
                let new = new.cloned().unwrap_or_default();
                let ratios = (&had.max_limit_request_ratio, &new.max_limit_request_ratio);
                [
                    looser("max", &had.max, &new.max, true),
                    looser("min", &had.min, &new.min, false),
                    looser("maxLimitRequestRatio", ratios.0, ratios.1, true),
                ]
            };
            limits.iter().flat_map(of_type).flatten().collect()
        }
        ChildKind::NetworkPolicy => {
            let peers = |spec: &Value| spec["ingress"][0]["from"].as_array().cloned();
            let policy = wanted.children().into_iter().find(|child| child.kind == *kind);
            let (had, new) = (peers(spec), policy.and_then(|it| peers(&it.content["spec"])));
            let is_as_strict =
                had.zip(new).is_some_and(|(had, new)| new.iter().all(|peer| had.contains(peer)));
            Vec::from_iter((!is_as_strict).then(|| "network isolation".into()))
        }
        ChildKind::Role | ChildKind::RoleBinding => Vec::new(),
    }
}

/// The bounds of `had` that `new` drops or moves outwards.
fn looser(what: &str, had: &Amounts, new: &Amounts, is_upper: bool) -> Vec<String> {
    let lost = had.iter().filter(|(key, had)| {
        new.get(*key).is_none_or(|new| if is_upper { new.exceeds(had) } else { had.exceeds(new) })
    });
    lost.map(|(key, had)| format!("{what} {key} {}", had.as_str())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{config::Config, fixtures};

    #[test]
    fn each_way_to_loosen_is_named_and_tightening_passes() {
        let tenant = fixtures::namespace_tenant("team", json!({}));
        let strict = json!({
            "quota": {"hard": {"pods": 5}},
            "limitRange": {"limits": [{"type": "Pod", "min": {"cpu": "100m"}, "max": {"cpu": 2}}]},
            "networkIsolation": {"enabled": true, "allowFrom": [{"matchLabels": {"a": "b"}}]},
        });
        let boundary = |change: Value| {
            let mut profile = strict.clone();
            json_patch::merge(&mut profile, &change);
            let (spec, profile) =
                (tenant.spec.as_ref().unwrap(), fixtures::profile(profile).unwrap());
            Boundary::of(&Config::default(), &tenant, spec, &profile, None)
        };
        let children = boundary(json!({})).children().into_iter();
        let in_force: Vec<_> = children.map(|it| (it.kind, it.content["spec"].clone())).collect();
        let refusal = |change| check_loosening(&tenant, &boundary(change), &in_force, None);

        assert_eq!(refusal(json!({})), None);
        let tighter = json!({"quota": {"hard": {"pods": 4, "secrets": 9}}, "networkIsolation": {"allowFrom": []}});
        assert_eq!(refusal(tighter), None);
        let limit = |min, max| json!({"limits": [{"type": "Pod", "min": {"cpu": min}, "max": {"cpu": max}}]});
        for (change, loss) in [
            (json!({"quota": {"hard": {"pods": 6}}}), "quota pods 5"),
            (json!({"quota": null}), "quota pods 5"),
            (json!({"limitRange": limit("100m", "3")}), "max cpu 2"),
            (json!({"limitRange": limit("50m", "2")}), "min cpu 100m"),
            (json!({"networkIsolation": null}), "network isolation"),
            (json!({"networkIsolation": {"allowFrom": [{}]}}), "network isolation"),
        ] {
            assert!(refusal(change).unwrap().rule.ends_with(&format!("has: {loss}")), "{loss}");
        }
    }
}
