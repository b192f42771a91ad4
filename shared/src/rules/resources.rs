//! Quota and limits: what Kubernetes would refuse later, and what it accepts and then ignores.

use std::sync::LazyLock;

use regex::Regex;

use super::Findings;
use crate::{
    amount::Amount,
    api::{Amounts, Limit, LimitType, PlatformTenantSpec, Quota, TenantProfileSpec},
    names,
    plan::Boundary,
    team::Asker,
    tenant::Tenant,
    violation::Reason,
};

/// The quota keys that enforce something. `nvidia.com/gpu` and `limits.nvidia.com/gpu` do not.
pub const QUOTA_KEY_PATTERN: &str = concat!(
    r"^((requests\.|limits\.)?(cpu|memory|ephemeral-storage)|requests\.storage",
    r"|(requests\.)?hugepages-[0-9A-Za-z]+",
    r"|pods|services(\.nodeports|\.loadbalancers)?|secrets|configmaps|persistentvolumeclaims",
    r"|replicationcontrollers|resourcequotas",
    r"|(count|openshift\.io|requests\.[a-z0-9.-]+|[a-z0-9.-]+\.k8s\.io)/[A-Za-z0-9._-]+)$",
);
static QUOTA_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(QUOTA_KEY_PATTERN).expect("the pattern is valid"));

pub fn check(spec: &PlatformTenantSpec, found: &mut Findings) {
    for (key, amount) in spec.quota.iter().flat_map(|quota| &quota.hard) {
        let field = format!("spec.quota.hard[{key}]");
        if !QUOTA_KEY.is_match(key) || !names::is_qualified_name(key) {
            let remedy = match key.contains('/') {
                true => format!(
                    "use requests.{}",
                    key.trim_start_matches("limits.").trim_start_matches("requests.")
                ),
                false => {
                    "use a key such as requests.cpu, limits.memory, pods or count/jobs.batch".into()
                }
            };
            found.refuse(
                Reason::InvalidQuota,
                "spec.quota.hard",
                key,
                "is a key that would enforce nothing",
                remedy,
            );
        }
        check_amount(field, key, amount, found);
    }
    let limits = spec.limit_range.as_ref().map_or(&[][..], |range| &range.limits);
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
        Ok(1..1000) if key.contains("memory") || key.contains("storage") => {
            found.warnings.push(format!(
                "{field}: {amount} is less than a byte; m means a thousandth, Mi a mebibyte"
            ));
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
            if !is_limited_resource(limit.applies_to, key) {
                let rule = format!("is not a resource of a {}", limit.applies_to);
                let remedy = "use cpu, memory, ephemeral-storage or one like nvidia.com/gpu; storage for a claim";
                found.refuse(Reason::InvalidLimits, format!("{field}.{name}"), key, rule, remedy);
            }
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
        if !ratio.millis().is_ok_and(|millis| millis >= 1000) {
            let at = format!("{field}.maxLimitRequestRatio[{key}]");
            found.refuse(
                Reason::InvalidLimits,
                at,
                ratio,
                "is not a ratio of 1 or more",
                "correct it",
            );
        }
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
    for (key, request) in limit.default_request.iter().filter(|(key, _)| key.contains('/')) {
        if limit.default.get(key).is_some_and(|default| default.exceeds(request)) {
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

/// Warns where quota and limits together refuse a pod that sets no resources.
pub fn warn(boundary: &Boundary, found: &mut Findings) {
    let none = Amounts::new();
    let container = boundary.limits.iter().find(|limit| limit.applies_to == LimitType::Container);
    let (requests, limits) =
        container.map_or((&none, &none), |limit| (&limit.default_request, &limit.default));
    for (key, hard) in &boundary.quota {
        let (resource, defaults, field) = match key.strip_prefix("limits.") {
            Some(resource) => (resource, limits, "default"),
            None => (key.trim_start_matches("requests."), requests, "defaultRequest"),
        };
        let why = match defaults.get(resource) {
            None if ["cpu", "memory"].contains(&resource) => {
                format!(
                    "every pod that does not set it; add a Container {field} for {resource} to limitRange"
                )
            }
            Some(default) if default.exceeds(hard) => {
                format!(
                    "every pod that takes the {field} of {default}; raise the quota or lower that"
                )
            }
            _ if ["pods", "count/pods"].contains(&resource) && hard.millis() == Ok(0) => {
                "every pod".into()
            }
            _ => continue,
        };
        found.warnings.push(format!("quota {key}: {hard} refuses {why}"));
    }
}
