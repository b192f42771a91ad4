//! Taking over a role without erasing what the spec does not mention.
//!
//! CloudNativePG sets every attribute and membership of a role to what its object says. So a
//! setting is either carried in the object, or the role is refused.

use std::collections::BTreeSet;

use tenure_shared::{
    plan::Failure,
    providers::database::{AdoptedSettings, NO_LIMIT},
    reason::Reason,
    violation::some_of,
};

use super::{catalog::Catalog, holder::Holder};

/// What the role's object must go on saying. The catalog knows until the role is the tenant's, and
/// the record from then on.
pub fn settings(holder: &Holder, catalog: &Catalog) -> AdoptedSettings {
    let has_forgotten = holder.record.is_none() && holder.owner.adopts;
    match catalog.role.as_ref().filter(|role| has_forgotten || !holder.has_marked(&role.mark)) {
        Some(role) => AdoptedSettings {
            connection_limit: Some(role.connection_limit).filter(|limit| *limit != NO_LIMIT),
            no_inherit: !role.inherit,
        },
        None => holder.record.as_ref().map(|record| record.adopted).unwrap_or_default(),
    }
}

/// Refuses a role that adoption would strip. To keep a privilege would hand it to the tenant.
pub fn check(holder: &Holder, catalog: &Catalog, name: &str) -> Result<(), Failure> {
    let adopted = catalog.role.as_ref().filter(|role| !holder.has_marked(&role.mark));
    let Some(role) = adopted.filter(|role| !role.extras.is_empty()) else { return Ok(()) };
    let message = format!(
        "role {name} has {}, which a tenant's role cannot have, so Tenure has left it as it is; \
         remove that with ALTER ROLE or REVOKE, and it is adopted",
        some_of(&role.extras, ", ")
    );
    Err(Failure::needs_admin(Reason::NotAdoptable, message))
}

/// Names the roles that reach what is being adopted, and that no lock-out will affect.
pub fn other_access(holder: &Holder, catalog: &Catalog, name: &str) -> Option<String> {
    let role = catalog.role.iter().filter(|role| !holder.has_marked(&role.mark));
    let database = catalog.database.iter().filter(|found| !holder.has_marked(&found.mark));
    let others: BTreeSet<_> =
        role.flat_map(|it| &it.members).chain(database.flat_map(|it| &it.grantees)).collect();
    (!others.is_empty()).then(|| {
        format!(
            "database {name} is being adopted, and other roles keep their access to it: {}; \
             Tenure never withdraws that, so REVOKE what is not wanted",
            some_of(others, ", ")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::{super::holder::fixtures::*, *};
    use crate::providers::ownership::fixtures::{OURS, RETAINED};

    #[test]
    fn a_role_is_read_and_judged_only_until_it_is_the_tenants() {
        for (mark, is_adopted) in [(None, true), (Some(RETAINED), true), (Some(OURS), false)] {
            let mut catalog = catalog(Some(mark), Some(mark));
            let role = catalog.role.as_mut().unwrap();
            (role.connection_limit, role.extras) = (7, vec!["CREATEDB".into()]);
            role.members = vec!["analyst".into()];
            let holder = holder(true, false, Some(Some(7)));
            assert_eq!(settings(&holder, &catalog).connection_limit, is_adopted.then_some(7));
            assert_eq!(check(&holder, &catalog, "x").is_err(), is_adopted);
            assert_eq!(other_access(&holder, &catalog, "x").is_some(), is_adopted);
        }
    }
}
