//! Quota and limits: what Kubernetes would refuse later, and what it accepts and then ignores.

use super::{Findings, plain_pod, quota_keys};
use crate::{
    amount::Amount,
    api::{Amounts, Limit, LimitRange, LimitType, PlatformTenantSpec, Quota, TenantProfileSpec},
    names,
    plan::Boundary,
    team::Asker,
    tenant::Tenant,
    violation::Reason,
};

/// A tenant's or a profile's.
pub fn check(quota: Option<&Quota>, limit_range: Option<&LimitRange>, found: &mut Findings) {
    if let Some(quota) = quota {
        check_quota("spec.quota.hard", &quota.hard, found);
    }
    let limits = limit_range.map_or(&[][..], |range| &range.limits);
    for (i, limit) in limits.iter().enumerate() {
        let field = format!("spec.limitRange.limits[{i}]");
        if limits[..i].iter().any(|earlier| earlier.applies_to == limit.applies_to) {
            found.refuse(
                Reason::InvalidLimits,
                format!("{field}.type"),
                limit.applies_to,
                "is listed twice",
                "merge the entries",
            );
        }
        check_limit(&field, limit, found);
    }
}

pub fn check_quota(field: &str, hard: &Amounts, found: &mut Findings) {
    for (key, amount) in hard {
        quota_keys::check(field, key, found);
        check_amount(format!("{field}[{key}]"), key, amount, found);
    }
}

/// The amounts that an entry or a request states. Its keys are judged against the budget's.
pub(super) fn check_share(asker: Asker, quota: Option<&Quota>, found: &mut Findings) {
    for (key, amount) in quota.iter().flat_map(|quota| &quota.hard) {
        check_amount(asker.field(&format!("quota.hard[{key}]")), key, amount, found);
    }
}

fn check_amount(field: String, key: &str, amount: &Amount, found: &mut Findings) {
    let divisible =
        ["cpu", "memory", "storage", "hugepages-"].iter().any(|word| key.contains(word));
    match amount.millis() {
        Err(error) => {
            let remedy = "write zero or more, like 4, 500m or 8Gi";
            found.refuse(Reason::InvalidQuantity, field, amount, error.to_string(), remedy);
        }
        Ok(millis) if millis % 1000 != 0 && !divisible => {
            found.refuse(
                Reason::InvalidQuantity,
                field,
                amount,
                "is not a whole number",
                "round it",
            );
        }
        Ok(millis)
            if !key.contains("cpu")
                && millis > 0
                && (millis < 1000 || amount.as_str().ends_with('m'))
                && divisible =>
        {
            let size = if millis < 1000 {
                "less than a byte".into()
            } else {
                format!("{} bytes", millis / 1000)
            };
            found
                .warnings
                .push(format!("{field}: {amount} is {size}; m means a thousandth, Mi a mebibyte"));
        }
        Ok(_) => {}
    }
}

fn check_limit(field: &str, limit: &Limit, found: &mut Findings) {
    let ascending = [
        ("min", &limit.min),
        ("defaultRequest", &limit.default_request),
        ("default", &limit.default),
        ("max", &limit.max),
    ];
    for (i, (name, amounts)) in ascending.iter().enumerate() {
        for (key, amount) in *amounts {
            let at = format!("{field}.{name}[{key}]");
            check_resource(&format!("{field}.{name}"), limit, key, found);
            let mut higher = ascending[i + 1..]
                .iter()
                .filter_map(|(name, bounds)| Some((name, bounds.get(key)?)));
            if let Some((bound, value)) = higher.find(|(_, value)| amount.exceeds(value)) {
                found.refuse(
                    Reason::InvalidLimits,
                    &at,
                    amount,
                    format!("is above {bound} {value}"),
                    format!("lower it, or raise {bound}"),
                );
            }
            check_amount(at, key, amount, found);
        }
    }
    for (key, ratio) in &limit.max_limit_request_ratio {
        let map = format!("{field}.maxLimitRequestRatio");
        check_resource(&map, limit, key, found);
        let millis = |bounds: &Amounts| bounds.get(key)?.millis().ok().map(|it| it as f64);
        // In floating point, as the API server does it.
        let widest = millis(&limit.max).zip(millis(&limit.min)).map(|(max, min)| max / min);
        let (rule, remedy) = match (ratio.millis(), widest) {
            (Err(_) | Ok(..1000), _) => ("is not a ratio of 1 or more".into(), "correct it"),
            (Ok(ratio), Some(widest)) if ratio as f64 / 1000.0 > widest => (
                format!("is above max {} divided by min {}", limit.max[key], limit.min[key]),
                "lower it, or leave it out, since min and max are the tighter bound",
            ),
            _ => continue,
        };
        found.refuse(Reason::InvalidLimits, format!("{map}[{key}]"), ratio, rule, remedy);
    }
    let mut refuse_type = |rule, remedy| {
        found.refuse(Reason::InvalidLimits, format!("{field}.type"), limit.applies_to, rule, remedy)
    };
    match limit.applies_to {
        LimitType::Container => check_container(field, limit, found),
        LimitType::Pod if !limit.default.is_empty() || !limit.default_request.is_empty() => {
            refuse_type("takes no defaults", "move them to type Container");
        }
        LimitType::PersistentVolumeClaim
            if !limit.min.contains_key("storage") && !limit.max.contains_key("storage") =>
        {
            refuse_type("needs a bound on storage", "add min.storage or max.storage");
        }
        _ => {}
    }
}

/// Kubernetes copies a container's `max` into a missing `default`.
fn check_container(field: &str, limit: &Limit, found: &mut Findings) {
    for (key, max) in limit.max.iter().filter(|(key, _)| !limit.default.contains_key(*key)) {
        let at = format!("{field}.max[{key}]");
        let rule = "has no default, so every container that sets none would get this much";
        match key.contains('/') {
            true => found.refuse(Reason::InvalidLimits, at, max, rule, "add a default of 0"),
            false => found.warnings.push(format!("{at}: {max} {rule}; add a default")),
        }
    }
    let stored = limit.as_stored();
    for (key, request) in
        limit.default_request.iter().filter(|(key, _)| plain_pod::is_exclusive(key))
    {
        if stored.default.get(key).is_some_and(|default| default.exceeds(request)) {
            let rule = "differs from default, and this resource cannot be overcommitted";
            found.refuse(
                Reason::InvalidLimits,
                format!("{field}.defaultRequest[{key}]"),
                request,
                rule,
                "make them equal",
            );
        }
    }
}

fn check_resource(field: &str, limit: &Limit, key: &str, found: &mut Findings) {
    if !is_limited_resource(limit.applies_to, key) {
        let rule = format!("is not a resource of a {}", limit.applies_to);
        let remedy =
            "use cpu, memory, ephemeral-storage or one like nvidia.com/gpu; storage for a claim";
        found.refuse(Reason::InvalidLimits, field, key, rule, remedy);
    }
}

fn is_limited_resource(applies_to: LimitType, key: &str) -> bool {
    if applies_to == LimitType::PersistentVolumeClaim {
        return key == "storage";
    }
    let extended =
        key.contains('/') && !key.starts_with("requests.") && !key.starts_with("limits.");
    ["cpu", "memory", "ephemeral-storage"].contains(&key)
        || ((extended || key.starts_with("hugepages-")) && names::is_qualified_name(key))
}

pub fn check_ceiling(
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    profile: &TenantProfileSpec,
    found: &mut Findings,
) {
    for (key, amount) in spec.quota.iter().flat_map(|quota| &quota.hard) {
        if let Some(ceiling) =
            profile.quota_ceiling.get(key).filter(|ceiling| amount.exceeds(ceiling))
        {
            let rule = format!("is above the ceiling of profile {:?}", tenant.profile_name());
            let remedy = format!("ask for at most {ceiling}, or use another profile");
            found.refuse(
                Reason::QuotaAboveCeiling,
                format!("spec.quota.hard[{key}]"),
                amount,
                rule,
                remedy,
            );
        }
    }
}

/// Warns of a quota that Tenure's own objects would not fit.
pub fn lacks_room(boundary: &Boundary) -> Vec<String> {
    let needs = [
        ("count/limitranges", 1),
        ("count/networkpolicies.networking.k8s.io", usize::from(boundary.isolation.enabled)),
        ("count/roles.rbac.authorization.k8s.io", boundary.operators.len()),
        (
            "count/rolebindings.rbac.authorization.k8s.io",
            boundary.bindings.len() + boundary.operators.len(),
        ),
    ];
    let lacking = needs.into_iter().filter_map(|(key, needed)| {
        let hard =
            boundary.quota.get(key).filter(|it| Amount::from(&*needed.to_string()).exceeds(it))?;
        Some(format!(
            "quota {key}: {hard} leaves no room for the {needed} that Tenure keeps there; raise it"
        ))
    });
    lacking.collect()
}
