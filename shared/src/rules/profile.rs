//! What a TenantProfile must satisfy, by itself and for each tenant that uses it.

use std::sync::LazyLock;

use regex::Regex;

use super::{Findings, limits, metadata, plain_pod, resources};
use crate::{
    api::{GRACE_PERIOD_PATTERN, Limit, TenantProfileSpec},
    config::Config,
    names,
    policy::{NAMESPACE, SLUG, Variables, objects, rules::Rule},
    tenant::Tenant,
    violation::{Reason, Violation, some_of},
};

const SERVICE_TYPES: [&str; 4] = ["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"];

/// Every violation at once. With no `config`, what the chart lists is not checked.
pub fn check_profile(config: Option<&Config>, profile: &TenantProfileSpec) -> Findings {
    let mut found = Findings::default();
    resources::check(profile.quota.as_ref(), profile.limit_range.as_ref(), &mut found);
    resources::check_quota("spec.quotaCeiling", &profile.quota_ceiling, &mut found);
    let mut quota = profile.quota_ceiling.clone();
    for (key, amount) in profile.quota.iter().flat_map(|quota| &quota.hard) {
        if let Some(ceiling) =
            quota.insert(key.clone(), amount.clone()).filter(|it| amount.exceeds(it))
        {
            let (field, rule) = (
                format!("spec.quota.hard[{key}]"),
                format!("is above its quotaCeiling of {ceiling}"),
            );
            found.refuse(
                Reason::QuotaAboveCeiling,
                field,
                amount,
                rule,
                "lower it, or raise the ceiling",
            );
        }
    }
    limits::check_profile(config, profile, &mut found);
    let limits = profile.limit_range.iter().flat_map(|range| &range.limits);
    found
        .warnings
        .extend(plain_pod::warnings(&quota, &Vec::from_iter(limits.map(Limit::as_stored))));
    check_grace_period(&profile.deletion_grace_period, &mut found);

    check_policy(config.unwrap_or(&Config::default()), profile, Variables::EXAMPLE, &mut found);
    let objects = objects::resolve(config, profile, Variables::EXAMPLE);
    found.violations.extend(objects.into_iter().filter_map(Result::err));
    found.violations.extend(
        config.into_iter().flat_map(|it| unknown_shared_secrets(it, &profile.shared_secrets)),
    );
    warn_of_variables(profile, &mut found);
    found
}

/// An update answers only for what it changes.
pub fn check_profile_update(
    config: &Config,
    old: Option<&TenantProfileSpec>,
    new: &TenantProfileSpec,
) -> Findings {
    let mut found = check_profile(Some(config), new);
    if let Some(old) = old {
        found.forgive(&check_profile(Some(config), old).violations);
    }
    found
}

/// Whether the profile can serve `tenant` in one of its namespaces. The webhook for profiles fails
/// open, and a variable can make a value too long.
pub(super) fn check_use(
    config: &Config,
    tenant: &Tenant,
    profile: &TenantProfileSpec,
    namespace: &str,
    found: &mut Findings,
) {
    let name = tenant.profile_name();
    if !tenant.key.is_platform() && profile.templates().contains(SLUG) {
        let rule = format!("uses {SLUG}, and a {} has no slug", tenant.key.kind);
        let remedy = format!("choose another profile, or have an admin write {NAMESPACE} there");
        return found.refuse(Reason::ProfileNeedsSlug, "spec.profile", name, rule, remedy);
    }
    if tenant.key.is_self_service(config) && !profile.shared_secrets.is_empty() {
        found.warnings.push(format!(
            "profile {name:?} has sharedSecrets, and self-service gets no copies of those"
        ));
    }
    // A bad name has been refused for that already.
    if !names::is_dns_label(namespace)
        || (tenant.key.is_platform() && !names::is_slug(&tenant.slug))
    {
        return;
    }
    let mut faults = Findings::default();
    check_policy(config, profile, Variables { slug: &tenant.slug, namespace }, &mut faults);
    if let Some(Violation { field, value, rule, .. }) = faults.violations.first() {
        let rule =
            format!("is a TenantProfile whose {field}: {value:?} {rule} for namespace {namespace}");
        found.refuse(Reason::InvalidProfile, "spec.profile", name, rule, "correct the profile");
    }
}

/// What goes onto a namespace.
fn check_policy(
    config: &Config,
    profile: &TenantProfileSpec,
    variables: Variables,
    found: &mut Findings,
) {
    metadata::check(config, &profile.namespace_metadata, |text| variables.text(text), found);
    for &rule in Rule::VARIANTS {
        for (i, entry) in rule.entries(&profile.rules).into_iter().flatten().enumerate() {
            let text = variables.text(&entry);
            if let Some((fault, mut remedy)) = entry_fault(rule, &text) {
                // Wider than the warning's pattern: `$(FOO)` has a use in a pod, but none in a rule.
                if text.contains("$(") {
                    remedy = known_variables();
                }
                let field = match rule {
                    Rule::NodeSelector => format!("spec.rules.{rule}"),
                    _ => format!("spec.rules.{rule}.allow[{i}]"),
                };
                found.refuse(Reason::InvalidRule, field, entry, fault, remedy);
            }
        }
    }
}

fn known_variables() -> String {
    format!("only {SLUG} and {NAMESPACE} are replaced")
}

fn entry_fault(rule: Rule, entry: &str) -> Option<(&'static str, String)> {
    static REGISTRY: LazyLock<Regex> = LazyLock::new(|| {
        let host = r"(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+)(:[0-9]+)?|[a-z0-9-]+:[0-9]+";
        Regex::new(&format!("^({host})(/[a-z0-9][a-z0-9._-]*)*/?$")).expect("the pattern is valid")
    });
    let (is_sound, fault, remedy) = match rule {
        Rule::Registries => (
            REGISTRY.is_match(entry) && !entry.starts_with("index.docker.io"),
            "is not a registry",
            "write its host and perhaps a path, with no scheme, tag or *, like registry.example/team/ or docker.io/library/".into(),
        ),
        Rule::ServiceTypes => (
            SERVICE_TYPES.contains(&entry),
            "is not a type of Service",
            format!("use {}", SERVICE_TYPES.join(", ")),
        ),
        Rule::Hostnames => (
            entry == "*" || names::is_dns_subdomain(entry.strip_prefix("*.").unwrap_or(entry)),
            "is not a host",
            "write it in lower case, with * only as the first label, like *.apps.example".into(),
        ),
        Rule::Tolerations => (
            names::is_qualified_name(entry),
            "is not the key of a taint",
            "write the key alone, like nvidia.com/gpu".into(),
        ),
        Rule::NodeSelector => (
            entry.split_once('=').is_some_and(|(key, value)| names::is_qualified_name(key) && names::is_label_value(value)),
            "is not a node's label",
            "write it like pool: shared".into(),
        ),
        _ => (names::is_dns_subdomain(entry), "is not a class's name", "write the whole name, with no *".into()),
    };
    (!is_sound).then_some((fault, remedy))
}

/// The controller may read only the Secrets that the chart lists, and skips any other.
pub fn unknown_shared_secrets<'a>(
    config: &'a Config,
    listed: &'a [String],
) -> impl Iterator<Item = Violation> + 'a {
    let known = || config.shared_secrets.iter().map(|it| &it.name);
    listed.iter().enumerate().filter(move |(_, name)| !known().any(|it| it == *name)).map(
        move |(i, name)| {
            let remedy = match some_of(known(), ", ") {
                none if none.is_empty() => "add it there first".into(),
                known => format!("add it there first, or use one of {known}"),
            };
            let (field, rule) =
                (format!("spec.sharedSecrets[{i}]"), "is not in the chart value sharedSecrets");
            Violation::new(Reason::NotInChart, field, name, rule, remedy)
        },
    )
}

fn check_grace_period(period: &str, found: &mut Findings) {
    static PERIOD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(GRACE_PERIOD_PATTERN).expect("the pattern is valid"));
    if period.is_empty() || !PERIOD.is_match(period) {
        let days = period.strip_suffix('d').and_then(|days| days.parse::<u16>().ok());
        let example =
            days.map_or("10s, 15m or 72h".into(), |days| format!("{}h", u32::from(days) * 24));
        let remedy = format!("write hours, minutes and seconds, like {example}");
        found.refuse(
            Reason::InvalidField,
            "spec.deletionGracePeriod",
            period,
            "is not a duration",
            remedy,
        );
    }
}

fn warn_of_variables(profile: &TenantProfileSpec, found: &mut Findings) {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$[({] ?tenure\.[A-Za-z.]* ?[)}]|\{\{ ?(tenant\.name|namespace) ?\}\}")
            .expect("the pattern is valid")
    });
    let templates = profile.templates();
    let unknown = VARIABLE
        .find_iter(&templates)
        .map(|it| it.as_str())
        .filter(|it| ![SLUG, NAMESPACE].contains(it));
    for text in std::collections::BTreeSet::from_iter(unknown) {
        found.warnings.push(format!("{text} stays as it is; {}", known_variables()));
    }
    if profile.self_service.is_some() && templates.contains(SLUG) {
        found.warnings.push(format!(
            "spec.selfService has no effect, because a NamespaceTenant cannot use a profile that has {SLUG}; \
             write {NAMESPACE}, or remove selfService"
        ));
    }
}
