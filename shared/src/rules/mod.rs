//! What a tenant must satisfy. The webhook refuses by these rules, the controller checks them
//! again because an object may predate the webhook, and the CLI applies them to files.

mod adopt_verb;
mod claim;
mod defaults;
mod fields;
mod limits;
mod loosening;
mod metadata;
mod plain_pod;
mod pod_security;
mod profile;
mod quota_keys;
mod request;
mod resources;
mod self_service;
mod team;

use std::sync::Arc;

pub use adopt_verb::needs_adopt;
pub use claim::{Claim, claim, holds};
pub use defaults::{defaults, kept_values};
pub use limits::{idle_size_limit, meanwhile, unmet_limits};
pub use loosening::{InForce, check_loosening};
pub use profile::{check_profile, check_profile_update, unknown_shared_secrets};
pub use quota_keys::QUOTA_KEY_PATTERN;
pub use request::{
    changes_share, check_request, check_request_alone, claim_request, not_in_home,
    tenant_is_leaving,
};
pub use team::{adopted_namespaces, claim_entry, unknown_roles};

use crate::{
    api::{DeletionPolicy, Part, PlatformTenantSpec, PodSecurity, TenantProfileSpec},
    config::Config,
    names,
    namespace::NamespaceState,
    plan::{Boundary, adoption},
    record,
    tenant::{Profile, Tenant, TenantKey},
    violation::{Reason, Violation},
};

/// What the cluster holds that bears on one tenant. `None` means known to be absent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts<'a> {
    pub profile: Option<&'a Profile>,
    /// The namespace that the tenant claims.
    pub namespace: Option<&'a NamespaceState>,
    /// Another PlatformTenant with the same slug.
    pub same_slug: Option<&'a TenantKey>,
    /// Another PlatformTenant that names the same namespace.
    pub same_namespace: Option<&'a TenantKey>,
    /// Those of [`Tenant::others`] that exist.
    pub others: &'a [Arc<NamespaceState>],
    /// Those of [`Tenant::others`] that another PlatformTenant names, each with that tenant.
    pub rivals: &'a [(String, TenantKey)],
    /// Those of its e-mail domains that another PlatformTenant lists, each with that tenant.
    pub taken_domains: &'a [(String, TenantKey)],
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub violations: Vec<Violation>,
    pub warnings: Vec<String>,
}

impl Findings {
    pub(crate) fn refuse(
        &mut self,
        reason: Reason,
        field: impl Into<String>,
        value: impl std::fmt::Display,
        rule: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.violations.push(Violation::new(reason, field, value, rule, remedy));
    }

    /// Drops the violations that the object had before an update.
    fn forgive(&mut self, before: &[Violation]) {
        // An entry that moved within its list has not changed.
        let place = |it: &Violation| it.field.replace(|c: char| c.is_ascii_digit(), "");
        let same = |a: &Violation, b: &Violation| {
            a.reason == b.reason && a.value == b.value && place(a) == place(b)
        };
        self.violations.retain(|violation| !before.iter().any(|had| same(had, violation)));
    }

    /// The violations that keep the controller from acting. For the others it has a safe reading:
    /// the stricter level, the ceiling, or a condition on that part alone.
    pub fn blocking(&self) -> impl Iterator<Item = &Violation> {
        use Reason::*;
        self.violations.iter().filter(|violation| {
            !matches!(
                violation.reason,
                SuspensionNotEnabled
                    | PodSecurityTooLoose
                    | QuotaAboveCeiling
                    | ProviderNotConfigured
            ) && meanwhile(violation.reason).is_none()
        })
    }
}

/// Every violation at once.
pub fn check(config: &Config, tenant: &Tenant, facts: Facts) -> Findings {
    let mut found = check_home(config, tenant, facts);
    team::check(config, tenant, facts, &mut found);
    let domains = tenant.spec.iter().flat_map(PlatformTenantSpec::domains);
    for (i, domain) in domains.enumerate() {
        if let Some((_, holder)) = facts.taken_domains.iter().find(|(taken, _)| taken == domain) {
            let (field, rule) =
                (format!("spec.identity.domains[{i}]"), format!("belongs to {holder}"));
            found.refuse(
                Reason::DomainTaken,
                field,
                domain,
                rule,
                "remove it here, or there first",
            );
        }
    }
    found
}

/// [`check`], without `additionalNamespaces` and `access`. What is wrong there blocks only that entry.
pub fn check_home(config: &Config, tenant: &Tenant, facts: Facts) -> Findings {
    let mut found = Findings::default();
    let spec = match &tenant.spec {
        Ok(spec) => spec,
        Err(unreadable) => return Findings { violations: vec![unreadable.clone()], ..found },
    };
    if tenant.key.is_platform() {
        fields::check(config, tenant, spec, &mut found);
    }
    check_place(config, tenant, spec, facts, &mut found);
    let profile = usable_profile(tenant, facts, &mut found);
    if tenant.key.is_self_service(config) {
        self_service::check(config, tenant, spec, profile, facts.namespace, &mut found);
    }
    resources::check(spec.quota.as_ref(), spec.limit_range.as_ref(), &mut found);
    limits::check(config, tenant, spec, profile, &mut found);
    if let Some(profile) = profile {
        check_pod_security(tenant, spec, profile, &mut found);
        resources::check_ceiling(tenant, spec, profile, &mut found);
        profile::check_use(config, tenant, profile, &tenant.target, &mut found);
        let boundary = Boundary::of(config, tenant, spec, profile, facts.namespace);
        metadata::check_size(&boundary.metadata, &mut found);
        found.warnings.extend(plain_pod::warnings(&boundary.quota, &boundary.limits));
        found.warnings.extend(resources::lacks_room(&boundary));
    }
    found
}

/// [`check`], for a tenant that is being created. It may come from a backup, or be a copy.
pub fn check_create(config: &Config, tenant: &Tenant, facts: Facts) -> Findings {
    let mut found = check(config, tenant, facts);
    let recorded = Part::PROVIDED.map(|part| (part, tenant.has_record(part)));
    for (part, _) in recorded.iter().filter(|(_, has)| *has && tenant.key.is_platform()) {
        check_record(config, tenant, *part, &mut found);
    }
    if tenant.is_purge_only() {
        // It claims and gets nothing, so neither a profile nor a namespace can be in its way.
        use Reason::*;
        found.violations.retain(|it| matches!(it.reason, SlugTaken | InvalidSlug | InvalidRecord));
        return Findings { warnings: Vec::new(), ..found };
    }
    // A restore tries each object once, and may bring the profile later.
    let has_lived = claim(config, tenant, facts.namespace) == Claim::Held
        || (tenant.key.is_platform() && recorded.iter().any(|(_, has)| *has));
    let early = |violation: &mut Violation| {
        has_lived
            && [Reason::ProfileNotFound, Reason::SuspensionNotEnabled].contains(&violation.reason)
    };
    found.warnings.extend(found.violations.extract_if(.., early).map(|early| early.to_string()));
    // Nor may a limit that was lowered meanwhile keep a tenant from its data.
    let lowered = |violation: &mut Violation| has_lived && meanwhile(violation.reason).is_some();
    found.warnings.extend(found.violations.extract_if(.., lowered).map(|it| it.to_string()));
    team::demote_unknown_namespaces(&mut found, |_| {
        has_lived || tenant.kept_namespaces().next().is_some()
    });
    found
}

fn check_record(config: &Config, tenant: &Tenant, part: Part, found: &mut Findings) {
    if !record::is_admitted(config, tenant, part) {
        let key = record::annotation(part);
        let (field, value) = (format!("metadata.annotations[{key}]"), &tenant.annotations[&key]);
        let rule = "is not a record of this tenant";
        found.refuse(Reason::InvalidRecord, field, value, rule, "leave it out of the copy");
    }
}

/// An update answers only for what it changes, so that a tenant that breaks a newer rule can still
/// be repaired or deleted.
pub fn check_update(config: &Config, old: (&Tenant, Facts), new: (&Tenant, Facts)) -> Findings {
    let mut before = check(config, old.0, old.1).violations;
    limits::carry_over(old.0, new.0, &mut before);
    let mut found = check(config, new.0, new.1);
    found.forgive(&before);

    let (old, new) = (old.0, new.0);
    team::check_update(old, new, &mut found);
    if let (Ok(was), Ok(is)) = (&old.spec, &new.spec)
        && is.adopt.iter().any(|part| !was.adopts(*part))
        && is.deletion_policy() == DeletionPolicy::Delete
    {
        found.warnings.push(
            "spec.deletionPolicy is Delete, so deleting this tenant destroys what it adopts; \
             set it to Retain to keep that"
                .into(),
        );
    }
    for part in Part::PROVIDED.into_iter().filter(|_| new.key.is_platform()) {
        // A copy that is applied over a tenant would put another's record in place of its own.
        let is_readable = part.provider().is_some_and(|it| it.is_own_record(new).is_ok());
        if is_readable && record::is_admitted(config, old, part) {
            check_record(config, new, part, &mut found);
        }
    }
    let namespace_field = new.key.kind.namespace_field();
    for (field, was, is) in
        [("slug", &old.slug, &new.slug), (namespace_field, &old.target, &new.target)]
    {
        if was != is {
            let remedy = format!("put back {was:?}, or create a new tenant");
            found.refuse(
                Reason::Immutable,
                format!("spec.{field}"),
                is,
                "is a change to an immutable field",
                remedy,
            );
        }
    }
    found
}

/// Refuses the deletion of a protected tenant.
pub fn check_delete(tenant: &Tenant) -> Option<Violation> {
    tenant.spec.as_ref().is_ok_and(|spec| spec.deletion_protection).then(|| {
        Violation::new(
            Reason::DeletionProtected,
            "spec.deletionProtection",
            true,
            format!("protects {} from deletion", tenant.key),
            "set it to false first",
        )
    })
}

fn check_place(
    config: &Config,
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    facts: Facts,
    found: &mut Findings,
) {
    let field = format!("spec.{}", tenant.key.kind.namespace_field());
    let target = &tenant.target;
    let derived = config.namespace_for(&tenant.slug);
    if let Some(holder) = facts.same_slug {
        found.refuse(
            Reason::SlugTaken,
            "spec.slug",
            &tenant.slug,
            format!("is taken by {holder}"),
            "choose another slug",
        );
    }
    if tenant.key.is_platform()
        && *target == derived
        && (facts.same_slug.is_some() || !names::is_slug(&tenant.slug))
    {
        // The slug is the one thing to change; its namespace would only repeat the complaint.
        return;
    }
    if !names::is_dns_label(target) {
        let rule = "is not a namespace name: a DNS label of at most 63 characters";
        return found.refuse(
            Reason::InvalidNamespace,
            field,
            target,
            rule,
            "choose a shorter or plainer name",
        );
    }
    if config.protects(target) {
        return found.refuse(
            Reason::ProtectedNamespace,
            field,
            target,
            "is a protected namespace",
            "choose another",
        );
    }
    if tenant.key.is_self_service(config) && *target != tenant.key.namespace {
        // Refused as foreign. Who holds another's namespace is not this author's business.
        return;
    }
    match claim(config, tenant, facts.namespace) {
        // It was judged when it was claimed; the prefix or `adopt` may have changed since.
        Claim::Held => return,
        Claim::Refused(violation) => found.violations.push(violation),
        claim => {
            let adopted =
                facts.namespace.filter(|_| claim == Claim::Take && tenant.key.is_platform());
            found.warnings.extend(adopted.into_iter().flat_map(adoption::other_managers));
            if let Some(rival) = facts.same_namespace {
                found.refuse(
                    Reason::NamespaceClaimed,
                    &field,
                    target,
                    format!("is claimed by {rival}"),
                    "choose another",
                );
            }
        }
    }
    let held_before = tenant.status.namespace.as_ref() == Some(target);
    if tenant.key.is_platform()
        && *target != derived
        && !spec.adopts(Part::Namespace)
        && !held_before
    {
        let remedy = format!("leave it out to get {derived:?}, or add Namespace to spec.adopt");
        found.refuse(
            Reason::NamespaceNotDerived,
            field,
            target,
            "does not derive from the slug",
            remedy,
        );
    }
}

fn usable_profile<'a>(
    tenant: &Tenant,
    facts: Facts<'a>,
    found: &mut Findings,
) -> Option<&'a TenantProfileSpec> {
    let name = tenant.profile_name();
    match facts.profile {
        Some(Ok(profile)) => return Some(profile),
        Some(Err(why)) => {
            let rule = format!("is a TenantProfile whose {} {}", why.field, why.rule);
            found.refuse(Reason::InvalidProfile, "spec.profile", name, rule, "correct the profile");
        }
        None => {
            // A team that onboards its own namespace may not list them.
            let remedy = match tenant.key.is_platform() {
                true => "create it, or name one from kubectl get tenantprofiles",
                false => "ask an admin which profiles are open to this namespace",
            };
            found.refuse(
                Reason::ProfileNotFound,
                "spec.profile",
                name,
                "is not a TenantProfile",
                remedy,
            );
        }
    }
    None
}

fn check_pod_security(
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    profile: &TenantProfileSpec,
    found: &mut Findings,
) {
    let Some(asked) = spec.pod_security else { return };
    let (name, loosest) = (tenant.profile_name(), profile.pod_security);
    if asked < loosest {
        let rule = format!("is looser than profile {name:?} allows");
        let stricter = if loosest == PodSecurity::Restricted { "" } else { " or stricter" };
        let remedy = format!("use {loosest}{stricter}, or another profile");
        found.refuse(Reason::PodSecurityTooLoose, "spec.podSecurity", asked, rule, remedy);
    } else if loosest == PodSecurity::Unmanaged && asked != loosest {
        found.warnings.push(format!(
            "spec.podSecurity: {asked} has no effect, because profile {name:?} leaves the labels to the platform"
        ));
    }
}

#[cfg(test)]
mod tests;
