//! Adopting reaches what the author did not create, so it takes a verb of its own.

use super::{Facts, adopted_namespaces};
use crate::{
    config::Config,
    tenant::Tenant,
    violation::{Reason, Violation, some_of},
};

/// What `author` is told unless she has the verb `adopt`. `None` if the write does not need it.
pub fn needs_adopt(
    config: &Config,
    author: &str,
    old: Option<&Tenant>,
    tenant: &Tenant,
    facts: Facts,
) -> Option<Violation> {
    let is_new = |part: &&_| !old.is_some_and(|old| old.adopts(**part));
    let added: Vec<_> = tenant.spec.iter().flat_map(|spec| &spec.adopt).filter(is_new).collect();
    let entries = adopted_namespaces(config, old, tenant, facts);
    let (field, value) = match (added.is_empty(), entries.is_empty()) {
        (true, true) => return None,
        (true, false) => ("spec.additionalNamespaces", some_of(entries, ", ")),
        (false, _) => ("spec.adopt", some_of(added, ", ")),
    };
    Some(Violation::new(
        Reason::AdoptionForbidden,
        field,
        value,
        format!("needs the verb adopt on platformtenants, which {author} lacks"),
        format!("remove it, or ask for the ClusterRole {}-adopt", config.name),
    ))
}
