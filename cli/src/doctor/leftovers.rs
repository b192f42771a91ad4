//! What tenants have left behind, by the records and by the namespaces' marks.

use std::collections::BTreeSet;

use tenure_shared::{
    namespace::NamespaceState,
    retained::{self, Retention, RetentionRecord},
    violation::some_of,
};

use super::{Finding, Level, tenants::or_else};
use crate::fleet::Fleet;

pub fn check(fleet: &Fleet, records: &[RetentionRecord]) -> Vec<Finding> {
    let tenants = Vec::from_iter(fleet.tenants());
    let retentions = retained::gather(&fleet.config, records, fleet.namespaces.values(), &tenants);
    let kept = retentions.values().filter(|it| !it.kept.is_empty());
    let mut found: Vec<_> = kept.map(|retention| of_slug(fleet, retention)).collect();
    let namespaces = fleet.namespaces.values().filter(|it| !it.terminating);
    found.extend(namespaces.filter_map(|namespace| of_namespace(fleet, namespace)));

    let installations = records.iter().filter_map(|record| Some(record.mark()?.installation));
    let others: BTreeSet<_> =
        installations.filter(|it| *it != fleet.config.installation_id).collect();
    found.extend(others.iter().map(|other| of_installation("a RetainedTenant", other)));
    or_else(found, "nothing is retained or orphaned")
}

fn of_slug(fleet: &Fleet, Retention { mark, kept, open, .. }: &Retention) -> Finding {
    let (owner, slug, what) = (&mark.tenant, &mark.slug, some_of(kept, ", "));
    let remedy = match fleet.tenants().find(|it| it.slug == *slug && !it.is_purge_only()) {
        Some(tenant) => format!(
            "to use or delete these, list them in the spec of {} and in spec.adopt",
            tenant.key
        ),
        None => format!("kubectl tenure restore {slug}, or kubectl tenure purge {slug}"),
    };
    match open.is_empty() {
        true => Finding::new(Level::Note, format!("retained from {owner}: {what}"), remedy),
        false => Finding::problem(orphaned(owner, &what), remedy),
    }
}

/// For the marks that no record speaks of: another install's, and those of the namespaced kinds.
fn of_namespace(fleet: &Fleet, namespace: &NamespaceState) -> Option<Finding> {
    let (mark, what) = (namespace.mark()?, format!("namespace {}", namespace.name));
    let owner = &mark.tenant;
    let is_held = fleet.tenant(owner).is_some_and(|it| it.target == namespace.name);
    if mark.installation != fleet.config.installation_id {
        Some(of_installation(&what, &mark.installation))
    } else if owner.is_platform() {
        None
    } else if mark.retained {
        let remedy = "create a NamespaceTenant for it again, or leave it";
        Some(Finding::new(Level::Note, format!("retained from {owner}: {what}"), remedy))
    } else {
        let remedy = "create the tenant again under the same name, and it finds its own";
        (!is_held).then(|| Finding::problem(orphaned(owner, &what), remedy))
    }
}

fn of_installation(what: &str, installation: &str) -> Finding {
    let message = format!("{what} has the mark of installation {installation}");
    Finding::new(Level::Note, message, "if that was this install, restore its installationId")
}

fn orphaned(owner: impl std::fmt::Display, what: &str) -> String {
    format!("orphaned, as {owner} is gone and its access was not withdrawn: {what}")
}
