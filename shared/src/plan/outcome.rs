//! What became of a deleted tenant, as words.

use super::{Goal, deletion};
use crate::{
    api::{Kept, Part},
    reason::Reason,
    tenant::Tenant,
    violation::some_of,
};

/// For the log and the Event at the end of a teardown that leaves `kept`.
pub(super) fn of(tenant: &Tenant, goal: Goal, kept: &[Kept]) -> (Reason, String) {
    let has_home = match tenant.is_purge_only() {
        true => tenant.spec.as_ref().is_ok_and(|spec| spec.namespace.is_some()),
        false => tenant.key.is_platform() && tenant.status.namespace.is_some(),
    };
    let gone = not_kept(tenant, has_home, kept);
    let retained = format!("retained {}", listed(kept));
    match (deletion::is_purging(tenant) && goal == Goal::Purge, kept, &gone[..]) {
        (true, [], _) => (Reason::Destroyed, destroyed(tenant, &gone)),
        (true, ..) => (Reason::Destroyed, format!("{}; {retained}", destroyed(tenant, &gone))),
        (false, _, []) => (Reason::Retained, retained),
        (false, ..) => (
            Reason::Retained,
            format!("{retained}; already destroyed, or no longer its own: {}", listed(&gone)),
        ),
    }
}

/// What the tenant had, and `kept` does not have whole. What it only asked for was never its own.
pub fn not_kept(tenant: &Tenant, has_home: bool, kept: &[Kept]) -> Vec<Kept> {
    let home = has_home.then(|| Kept::new(Part::Namespace, &tenant.target));
    let others = tenant.held_namespaces().skip(1).map(String::as_str);
    let purged =
        tenant.kept_namespaces().filter(|name| tenant.is_purge_only() && *name != tenant.target);
    let namespaces =
        home.into_iter().chain(others.chain(purged).map(|it| Kept::new(Part::Namespace, it)));
    let had = namespaces.chain(Part::PROVIDED.into_iter().flat_map(|it| tenant.holdings(it)));
    had.filter(|had| !kept.iter().any(|it| it.is(had) && it.remnant.is_none())).collect()
}

/// For a purge of `doomed` that has ended. Where a loss was accepted, some of it may be left.
pub fn destroyed(tenant: &Tenant, doomed: &[Kept]) -> String {
    let accepted = tenant.accepted_losses();
    let (unsure, sure): (Vec<_>, Vec<_>) =
        doomed.iter().cloned().partition(|it| accepted.contains(&it.part));
    let sure = format!("destroyed {}", listed(&sure));
    match unsure.is_empty() {
        true => sure,
        false => format!("{sure}; left as it is, if it had lost its mark: {}", listed(&unsure)),
    }
}

fn listed(items: &[Kept]) -> String {
    if items.is_empty() { "nothing".into() } else { some_of(items, ", ") }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::{api::DeletionStage, fixtures::platform_tenant, names, record};

    /// It has a namespace and a database, and asks for a bucket that it never got.
    fn purging() -> Tenant {
        let mut tenant = platform_tenant("acme", json!({"storage": {"buckets": [{"name": "a"}]}}));
        let database = json!({"name": "tenant_acme"}).to_string();
        tenant.annotations.insert(record::annotation(Part::Database), database);
        tenant.deleted = Some(Timestamp::UNIX_EPOCH);
        tenant.status.namespace = Some(tenant.target.clone());
        tenant.status.deletion = Some(DeletionStage::Purging);
        tenant
    }

    #[test]
    fn only_what_was_the_tenants_to_the_end_is_called_destroyed() {
        let mut tenant = purging();
        let told = |tenant: &Tenant| of(tenant, Goal::Purge, &[]).1;
        assert_eq!(told(&tenant), "destroyed namespace tenant-acme, database tenant_acme");
        tenant.annotations.insert(names::ACCEPT_LOSS.into(), "database".into());
        assert_eq!(
            told(&tenant),
            "destroyed namespace tenant-acme; left as it is, if it had lost its mark: database tenant_acme"
        );
    }

    #[test]
    fn a_stopped_purge_says_what_it_had_destroyed() {
        let role =
            Kept { remnant: Some("role".into()), ..Kept::new(Part::Database, "tenant_acme") };
        let kept = [Kept::new(Part::Namespace, "tenant-acme"), role];
        let (reason, told) = of(&purging(), Goal::Retain, &kept);
        assert_eq!(reason, Reason::Retained);
        assert!(told.ends_with("already destroyed, or no longer its own: database tenant_acme"));
    }
}
