//! Size limits, the count of buckets, connection limits and database extensions.
//!
//! Apart from a size that is none, each rule here has a safe reading: a tenant that breaks one gets
//! what is allowed, and that part's condition says so.

use super::Findings;
use crate::{
    amount::{Amount, AmountError},
    api::{Part, PlatformTenantSpec, TenantProfileSpec},
    config::Config,
    providers::{
        database::{NO_LIMIT, exceeds},
        storage::limits::{
            BLOCK, Size, SizeError, UNENFORCEABLE, enforces_size, enforces_size_for,
        },
    },
    tenant::Tenant,
    usage,
    violation::{Reason, Violation, some_of},
};

const BUCKETS: &str = "spec.storage.buckets";
const MAX_SIZE: &str = "spec.storage.maxSize";
const CONNECTIONS: &str = "spec.database.connectionLimit";

/// What applies to a tenant that breaks one of these rules. `None` for any other rule.
pub fn meanwhile(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::LimitAboveCeiling => "The ceiling applies meanwhile.",
        Reason::TooManyBuckets => "The tenant keeps the buckets that it has, and gets no more.",
        Reason::SizeNotEnforced => "The buckets have no size limit meanwhile.",
        Reason::ExtensionNotAllowed => "It is not installed, and stays if it already is.",
        _ => return None,
    })
}

/// The rules with a safe reading that `spec` breaks in one part.
pub fn unmet_limits(
    config: &Config,
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    profile: Option<&TenantProfileSpec>,
    part: Part,
) -> Vec<Violation> {
    let mut found = Findings::default();
    match part {
        Part::Storage => check_storage(config, tenant, spec, profile, &mut found),
        Part::Database => check_database(config, tenant, spec, profile, &mut found),
        Part::Namespace | Part::Identity => {}
    }
    found.violations.retain(|it| meanwhile(it.reason).is_some());
    found.violations
}

/// What a tenant is told whose profile has a size limit that the store cannot enforce.
pub fn idle_size_limit(
    config: &Config,
    tenant: &Tenant,
    profile: &TenantProfileSpec,
) -> Option<String> {
    let size = profile.storage.size(None).filter(|_| lacks_quotas(config, tenant))?.amount;
    Some(format!(
        "the buckets have no size limit, because the {size} of profile {:?} {UNENFORCEABLE}",
        tenant.profile_name()
    ))
}

pub(super) fn check(
    config: &Config,
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    profile: Option<&TenantProfileSpec>,
    found: &mut Findings,
) {
    check_storage(config, tenant, spec, profile, found);
    check_database(config, tenant, spec, profile, found);
}

/// An install with no store at all is another rule's matter.
fn lacks_quotas(config: &Config, tenant: &Tenant) -> bool {
    let record = || tenant.record(Part::Storage).ok().flatten().unwrap_or_default();
    config.storage.is_some() && !enforces_size_for(config, &record())
}

fn check_storage(
    config: &Config,
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    profile: Option<&TenantProfileSpec>,
    found: &mut Findings,
) {
    let (name, count) = (tenant.profile_name(), spec.buckets().len());
    if let Some(stated) = spec.max_size() {
        check_size(MAX_SIZE, stated, found);
        if lacks_quotas(config, tenant) {
            found.refuse(Reason::SizeNotEnforced, MAX_SIZE, stated, UNENFORCEABLE, "remove it");
        } else if count == 0 {
            found.warnings.push(format!(
                "{MAX_SIZE} has no effect, because the tenant has no buckets; add one to {BUCKETS}"
            ));
        }
        let ceiling = profile.and_then(|it| it.storage.max_size_ceiling.as_ref());
        if let Some(ceiling) = ceiling.filter(|ceiling| stated.exceeds(ceiling)) {
            above_ceiling(MAX_SIZE, (stated, ""), ceiling, name, found);
        }
    }
    let Some(profile) = profile.filter(|_| count > 0) else { return };
    let most = profile.storage.bucket_count();
    if count > most {
        let rule = format!("buckets are more than profile {name:?} allows");
        let remedy = format!("list at most {most}, or use another profile");
        found.refuse(Reason::TooManyBuckets, BUCKETS, count, rule, remedy);
    }
    // The webhook for profiles fails open, and a size that is none must not be read as no limit.
    for (field, amount) in sizes(profile) {
        if let Err(error) = Size::parse(amount) {
            let rule = format!("is a TenantProfile whose {field}: {:?} {error}", amount.as_str());
            found.refuse(Reason::InvalidProfile, "spec.profile", name, rule, "correct the profile");
        }
    }
    if let Some(limit) = profile.storage.size(spec.max_size())
        && let Some(stored) = usage::stored_bytes(tenant, Part::Storage)
        && usage::is_full(tenant, limit.bytes.try_into().ok())
        && !lacks_quotas(config, tenant)
    {
        found.warnings.push(format!(
            "the buckets held {} when last measured, and their limit is {}; what is stored stays, \
             and more is refused",
            Size::from_bytes(stored.unsigned_abs()).amount,
            limit.amount
        ));
    }
    if spec.max_size().is_none() {
        found.warnings.extend(idle_size_limit(config, tenant, profile));
    }
}

fn check_database(
    config: &Config,
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    profile: Option<&TenantProfileSpec>,
    found: &mut Findings,
) {
    // These hold while the database is off too, so that turning it on again is never refused.
    let Some(database) = &spec.database else { return };
    let ceiling = profile.and_then(|it| it.database.connection_limit_ceiling);
    if let Some((stated, ceiling)) = database.connection_limit.zip(ceiling)
        && exceeds(stated, ceiling)
    {
        let preface = if stated == NO_LIMIT { "means no limit, which " } else { "" };
        above_ceiling(CONNECTIONS, (stated, preface), ceiling, tenant.profile_name(), found);
    }
    if !database.enabled && !database.extensions.is_empty() {
        found.warnings.push(
            "spec.database.extensions has no effect, because the tenant gets no database; add \
             enabled: true to spec.database"
                .into(),
        );
    }
    let Some(allowed) = config.database.as_ref().map(|it| &it.allowed_extensions) else { return };
    for (i, name) in database.extensions.iter().enumerate().filter(|it| !allowed.contains(it.1)) {
        let remedy = match some_of(allowed, ", ") {
            none if none.is_empty() => "remove it, or ask an admin to add it there".into(),
            known => format!("use one of {known}, or ask an admin to add it there"),
        };
        let field = format!("spec.database.extensions[{i}]");
        let rule = "is not in the chart value database.allowedExtensions";
        found.refuse(Reason::ExtensionNotAllowed, field, name, rule, remedy);
    }
}

fn above_ceiling<T: std::fmt::Display>(
    field: &str,
    (stated, preface): (T, &str),
    ceiling: T,
    profile: &str,
    found: &mut Findings,
) {
    let rule = format!("{preface}is above the ceiling of profile {profile:?}");
    let remedy = format!("ask for at most {ceiling}, or use another profile");
    found.refuse(Reason::LimitAboveCeiling, field, stated, rule, remedy);
}

fn check_size(field: &str, amount: &Amount, found: &mut Findings) {
    let error = match Size::parse(amount) {
        Ok(size) if size.bytes < BLOCK => {
            return found.warnings.push(format!(
                "{field}: {amount} allows no data to be written, because the store counts each \
                 object as at least 4Ki; add a unit, like 500Gi, or leave it out for no limit"
            ));
        }
        Ok(_) => return,
        Err(error) => error,
    };
    let remedy = match error {
        SizeError::Fractional => "write it like 500Mi or 500M, since m means thousandths",
        SizeError::Amount(AmountError::TooLarge) => "write at most 7Ei, or leave it out",
        SizeError::Amount(_) => "write it like 500Mi, 100Gi or 2T, or leave it out for no limit",
    };
    found.refuse(Reason::InvalidQuantity, field, amount, error.to_string(), remedy);
}

fn sizes(profile: &TenantProfileSpec) -> impl Iterator<Item = (&'static str, &Amount)> {
    let limits = &profile.storage;
    [(MAX_SIZE, &limits.max_size), ("spec.storage.maxSizeCeiling", &limits.max_size_ceiling)]
        .into_iter()
        .filter_map(|(field, amount)| Some((field, amount.as_ref()?)))
}

/// Rewrites what an update is forgiven. A tenant with too many buckets may give some up, and may
/// not add one, even in place of another.
pub(super) fn carry_over(old: &Tenant, new: &Tenant, before: &mut Vec<Violation>) {
    let (Ok(was), Ok(is)) = (&old.spec, &new.spec) else { return };
    let adds = is.buckets().iter().any(|it| !was.buckets().iter().any(|had| had.name == it.name));
    before.retain(|it| it.reason != Reason::TooManyBuckets || !adds);
    for violation in before.iter_mut().filter(|it| it.reason == Reason::TooManyBuckets) {
        violation.value = is.buckets().len().to_string();
    }
}

pub(super) fn check_profile(
    config: Option<&Config>,
    profile: &TenantProfileSpec,
    found: &mut Findings,
) {
    let is_idle = config.is_some_and(|it| it.storage.is_some() && !enforces_size(it));
    for (field, amount) in sizes(profile) {
        check_size(field, amount, found);
        found.warnings.extend(is_idle.then(|| format!("{field}: {amount} {UNENFORCEABLE}")));
    }
    let mut refuse = |field: &str, default: String, ceiling: String| {
        let rule = format!("is above its ceiling of {ceiling}");
        let remedy = "lower it, or raise the ceiling";
        found.refuse(Reason::LimitAboveCeiling, field, default, rule, remedy);
    };
    let (storage, database) = (&profile.storage, profile.database);
    if let (Some(default), Some(ceiling)) = (&storage.max_size, &storage.max_size_ceiling)
        && default.exceeds(ceiling)
    {
        refuse(MAX_SIZE, default.to_string(), ceiling.to_string());
    }
    if let Some((default, ceiling)) =
        database.connection_limit.zip(database.connection_limit_ceiling)
        && exceeds(default, ceiling)
    {
        refuse(CONNECTIONS, default.to_string(), ceiling.to_string());
    }
    if database.connection_limit == Some(0) {
        found.warnings.push(format!(
            "{CONNECTIONS}: 0 allows no connection in PostgreSQL, and CloudNativePG can read it \
             as no limit; write {NO_LIMIT} for no limit"
        ));
    }
}

#[cfg(test)]
mod tests;
