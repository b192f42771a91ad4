//! Whether and when a deleted tenant may be taken down.

use jiff::{SignedDuration, Timestamp};

use super::{
    reasons::{DELETION_HELD, NOT_OWNED},
    status::TenantCondition,
};
use crate::{
    api::{DEFAULT_GRACE_PERIOD, DeletionPolicy, DeletionStage, Part},
    config::Config,
    names,
    namespace::NamespaceState,
    record, rules,
    tenant::Tenant,
};

#[derive(Clone, Debug, PartialEq)]
pub enum DeletionDecision {
    /// It owns nothing, so nothing is touched.
    Release,
    /// In its grace period; it is served as before.
    Wait(Timestamp),
    /// It is served as before, until a person acts.
    Hold(TenantCondition),
    Purge,
    Retain,
}

#[doc(hidden)]
pub use self::{DeletionDecision as Course, decide as course};

#[derive(Clone, Copy, Debug)]
pub struct Circumstances {
    /// See [`owns_anything`].
    pub owns_anything: bool,
    /// Deleting a CRD deletes its objects with no admission, and is never a wish to destroy data.
    pub crd_is_deleted: bool,
    /// How many tenants are terminating that would destroy something, this one included.
    pub destroying: usize,
    pub purge_after: Timestamp,
    pub now: Timestamp,
}

/// False for the loser of a claim: providers run only after the namespace is held.
pub fn owns_anything(config: &Config, tenant: &Tenant, namespace: Option<&NamespaceState>) -> bool {
    namespace.is_some_and(|namespace| rules::holds(config, tenant, namespace))
        || (tenant.key.is_platform()
            && (tenant.status.namespace.is_some()
                || Part::PROVIDED.into_iter().any(|part| tenant.has_record(part))))
}

/// Whether deleting the tenant destroys data. An unreadable spec might.
pub fn destroys(tenant: &Tenant) -> bool {
    let retains =
        tenant.spec.as_ref().is_ok_and(|spec| spec.deletion_policy() == DeletionPolicy::Retain);
    tenant.key.is_platform() && !retains && tenant.status.deletion != Some(DeletionStage::Retaining)
}

/// Whether the deletion counts towards the brake, and deserves a warning.
pub fn destroys_anything(
    config: &Config,
    tenant: &Tenant,
    namespace: Option<&NamespaceState>,
) -> bool {
    destroys(tenant) && owns_anything(config, tenant, namespace)
}

/// Whether `Delete` takes the namespace and its workloads. One that has been protected since it was
/// claimed is left.
pub fn clears_namespace(config: &Config, tenant: &Tenant) -> bool {
    tenant.key.is_platform() && !config.protects(&tenant.target)
}

/// Once published, the time is a promise: a profile edit does not move it.
pub fn purge_after(
    tenant: &Tenant,
    deleted: Timestamp,
    grace: Option<SignedDuration>,
) -> Timestamp {
    // A prune may take the profile just before its tenants.
    let grace = grace.or_else(|| tenant.status.deletion_grace_period.as_ref()?.parse().ok());
    let published = tenant.status.purge_after.as_ref().map(|time| time.0);
    published.unwrap_or_else(|| {
        deleted.checked_add(grace.unwrap_or(DEFAULT_GRACE_PERIOD)).unwrap_or(Timestamp::MAX)
    })
}

/// Whether the tenant was due to go before `overdue`. One that is held is not stuck: it waits for a person.
pub fn is_stuck(tenant: &Tenant, overdue: Timestamp) -> bool {
    let due = tenant.status.purge_after.as_ref().map(|time| time.0).or(tenant.deleted);
    tenant.status.deletion != Some(DeletionStage::Held) && due.is_some_and(|due| due < overdue)
}

pub fn decide(config: &Config, tenant: &Tenant, circumstances: Circumstances) -> DeletionDecision {
    let Circumstances { owns_anything, crd_is_deleted, destroying, purge_after, now } =
        circumstances;
    let stage = tenant.status.deletion;
    if !owns_anything {
        return DeletionDecision::Release;
    }
    if crd_is_deleted || (tenant.key.is_platform() && !destroys(tenant)) {
        return DeletionDecision::Retain;
    }
    if !tenant.key.is_platform() {
        return DeletionDecision::Purge;
    }
    if let Err(unreadable) = &tenant.spec {
        return DeletionDecision::Hold(TenantCondition::violated([unreadable]));
    }
    if stage == Some(DeletionStage::Purging) {
        return DeletionDecision::Purge;
    }
    if let Some(protected) = rules::check_delete(tenant) {
        return DeletionDecision::Hold(TenantCondition::violated([&protected]));
    }
    let limit = config.max_concurrent_deletions;
    // The UID ties consent to this deletion: one left in a manifest confirms nothing.
    let confirmed = tenant.annotations.get(names::CONFIRM_DELETE) == Some(&tenant.uid);
    if !confirmed && (stage == Some(DeletionStage::Held) || destroying > limit) {
        return DeletionDecision::Hold(TenantCondition::stalled(
            DELETION_HELD,
            format!(
                "nothing has been destroyed, because more than {limit} tenants were terminating at once or this one \
                 was protected. To keep its data, set spec.deletionPolicy to Retain. To destroy it: \
                 kubectl annotate platformtenant {} {}={}",
                tenant.key.name,
                names::CONFIRM_DELETE,
                tenant.uid
            ),
        ));
    }
    if now < purge_after { DeletionDecision::Wait(purge_after) } else { DeletionDecision::Purge }
}

/// What `Delete` destroys, in the order that it goes.
pub fn inventory(config: &Config, tenant: &Tenant) -> Vec<String> {
    // A stranger's namesake stays. What has no record yet may otherwise be the tenant's already.
    let met_stranger = |part: Part| {
        tenant.status.condition(part.condition()).is_some_and(|it| it.reason == NOT_OWNED)
    };
    let owns =
        |part| tenant.involves(config, part) && (tenant.has_record(part) || !met_stranger(part));
    let mut items = Vec::new();
    if owns(Part::Database) {
        items.push(format!("database {}", names::database(&tenant.slug)));
    }
    let recorded = tenant.record::<record::StorageRecord>(Part::Storage).ok().flatten();
    let recorded = recorded.unwrap_or_default();
    let mut buckets: std::collections::BTreeSet<_> = recorded.buckets.iter().cloned().collect();
    let asked =
        tenant.spec.iter().flat_map(|spec| spec.buckets()).filter(|_| !met_stranger(Part::Storage));
    buckets.extend(
        asked.map(|bucket| recorded.full_name(config.bucket_prefix(), &tenant.slug, &bucket.name)),
    );
    items.extend(buckets.into_iter().map(|bucket| format!("bucket {bucket}")));
    if owns(Part::Identity) {
        items.push(format!("Organization {}", tenant.slug));
    }
    if clears_namespace(config, tenant) {
        items.push(format!("namespace {}", tenant.target));
    }
    items
}
