//! What keeps a PlatformTenant's namespace from being deleted behind its back.

use super::NamespaceEdit;
use crate::{
    api::Origin,
    names,
    team::{Member, MemberState},
    tenant::Tenant,
};

impl NamespaceEdit {
    /// Adds the label that protects the namespace or takes it off, and drops its ownerReferences.
    pub(super) fn with_safeguards(mut self, tenant: &Tenant, member: &Member) -> Self {
        let state = member.observed.state.as_deref();
        let is_in_spec = member.origin != Origin::Request && member.state != MemberState::Left;
        let is_labelled =
            state.is_some_and(|it| it.labels.contains_key(names::DELETION_PROTECTION));
        let wanted =
            tenant.spec.as_ref().map_or(is_labelled, |spec| spec.deletion_protection && is_in_spec);
        if wanted != is_labelled {
            self.labels.insert(names::DELETION_PROTECTION.into(), wanted.then(|| "true".into()));
        }
        // A team's namespace is its manager's to delete.
        self.drops_owners =
            tenant.key.is_platform() && state.is_some_and(|it| !it.owners.is_empty());
        self
    }
}
