//! One claim a namespace: who may write it.

use crate::{
    api::Part,
    config::Config,
    mark::Ownership,
    names,
    namespace::NamespaceState,
    tenant::Tenant,
    violation::{Reason, Violation},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    /// The namespace bears this tenant's mark.
    Held,
    /// It does not exist, and this tenant creates it.
    Create,
    /// It exists, and this tenant may write its mark there.
    Take,
    /// It does not exist, or is going, and the tenant has to wait.
    Wait,
    Refused(Violation),
}

/// Whether the namespace bears the tenant's mark.
pub fn holds(config: &Config, tenant: &Tenant, namespace: &NamespaceState) -> bool {
    claim(config, tenant, Some(namespace)) == Claim::Held
}

/// The tenant's claim on its home.
pub fn claim(config: &Config, tenant: &Tenant, namespace: Option<&NamespaceState>) -> Claim {
    let field = format!("spec.{}", tenant.key.kind.namespace_field());
    claim_at(config, tenant, &field, &tenant.target, namespace)
}

/// Its claim on the namespace `name`, which `field` asks for.
pub(super) fn claim_at(
    config: &Config,
    tenant: &Tenant,
    field: &str,
    name: &str,
    namespace: Option<&NamespaceState>,
) -> Claim {
    let platform = tenant.key.is_platform();
    let Some(namespace) = namespace else {
        return if platform { Claim::Create } else { Claim::Wait };
    };
    let mark = tenant.mark(config);
    let found = namespace.mark();
    let adopts = tenant.adopts(Part::Namespace);
    let trusted = if platform { adopts } else { !tenant.key.is_self_service(config) };
    let refuse = |reason, rule: String, remedy: &str| {
        Claim::Refused(Violation::new(reason, field, name, rule, remedy))
    };
    let available = if namespace.terminating { Claim::Wait } else { Claim::Take };
    let other = if name == tenant.target { "slug" } else { "name" };
    let adopt = &*format!("add Namespace to spec.adopt to take it over, or choose another {other}");

    match (mark.ownership(namespace.owner()), found) {
        (Ownership::Ours, _) => Claim::Held,
        (Ownership::Unmarked, _) if platform && !adopts => {
            refuse(Reason::NamespaceTaken, "exists already".into(), adopt)
        }
        (Ownership::Retained, Some(left))
            if !trusted && (platform || left.tenant.is_platform()) =>
        {
            let restore = format!("run kubectl tenure restore {}, {adopt}", left.tenant.name);
            let remedy = match (platform, left.tenant.is_platform()) {
                (true, true) => &restore,
                (true, false) => adopt,
                (false, _) => "ask an admin to adopt it",
            };
            refuse(Reason::NamespaceTaken, format!("was retained by {}", left.tenant), remedy)
        }
        (Ownership::Unmarked | Ownership::Retained, _) => available,
        (Ownership::Foreign, Some(holder))
            if trusted
                && holder.installation == mark.installation
                && holder.tenant.is_self_service(config) =>
        {
            available
        }
        (Ownership::Foreign, _) => {
            let owner = namespace.owner().unwrap_or_default();
            let hand_over = || {
                format!(
                    "choose another namespace, or take it out of that tenant and then add /retained to its annotation {}",
                    names::OWNER
                )
            };
            let remedy =
                mark.installation_remedy(owner).or_else(|| namespace.origin().map(|_| hand_over()));
            refuse(
                Reason::NamespaceClaimed,
                format!("is held by {}", mark.holder(owner)),
                remedy
                    .as_deref()
                    .unwrap_or("choose another namespace, or delete that tenant first"),
            )
        }
    }
}
