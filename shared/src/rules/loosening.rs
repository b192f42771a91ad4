//! Self-service never loosens the boundary that a namespace has, by changing its profile or by
//! leaving and coming back under another.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::{Amounts, Limit},
    plan::{Boundary, children::ChildKind},
    tenant::Tenant,
    violation::{Reason, Violation, some_of},
};

/// One of Tenure's objects in the namespace, with its spec as it is stored.
pub type InForce = (ChildKind, Value);

pub fn check_loosening(
    tenant: &Tenant,
    wanted: &Boundary,
    in_force: &[InForce],
) -> Option<Violation> {
    let losses: Vec<_> = in_force.iter().flat_map(|it| losses(wanted, it)).collect();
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
        let refusal = |change| check_loosening(&tenant, &boundary(change), &in_force);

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
