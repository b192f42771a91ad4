//! `additionalNamespaces` and `access`.

use std::collections::BTreeMap;

use super::{Claim, Facts, Findings, claim::claim_at, fields, plain_pod, profile, resources};
use crate::{
    api::{
        AdditionalNamespace, Credential, EVERY_NAMESPACE, HOME, Origin, Part, PlatformTenantSpec,
        RoleGrant,
    },
    config::Config,
    names,
    namespace::NamespaceState,
    plan::{Boundary, Observed, ObservedNamespace, adoption},
    team::{Asker, Member, MemberState, Team, amounts::to_amounts},
    tenant::Tenant,
    violation::{Reason, Violation, some_of},
};

pub(super) fn check(config: &Config, tenant: &Tenant, facts: Facts, found: &mut Findings) {
    let Ok(spec) = &tenant.spec else { return };
    check_access(config, tenant, spec, found);
    // With a bad slug, each derived name would only repeat the complaint.
    if spec.additional_namespaces.is_empty() || !names::is_slug(&tenant.slug) {
        return;
    }
    let absent = tenant.namespaces().map(|name| (name.clone(), ObservedNamespace::default()));
    let mut namespaces: BTreeMap<_, _> = absent.collect();
    let others = facts.others.iter().map(|it| (&it.name, &**it));
    for (name, state) in others.chain(facts.namespace.map(|it| (&tenant.target, it))) {
        namespaces.entry(name.clone()).or_default().state = Some(state.clone().into());
    }
    let observed = Observed { profile: facts.profile.cloned(), namespaces, ..Observed::default() };
    let Some(mut team) = Team::of(config, tenant, &observed) else { return };
    if let Some(profile) = team.profile() {
        team.share_out(&Boundary::of(config, tenant, spec, profile, None).quota, profile);
        for namespace in tenant.listed_namespaces() {
            // A fault of the profile's own would be repeated for each.
            if found.violations.iter().all(|it| it.field != "spec.profile") {
                profile::check_use(config, tenant, profile, namespace, found);
            }
        }
    }
    found.violations.extend(team.refused.iter().map(|(_, violation)| violation.clone()));
    for member in &team.members {
        let rival = facts.rivals.iter().find(|(name, _)| name == member.namespace);
        if let (Some(asker), Some((_, rival)), false) = (member.asker, rival, member.is_held()) {
            let (field, rule) = (asker.field("namespace"), format!("is claimed by {rival}"));
            found.refuse(Reason::NamespaceClaimed, field, member.namespace, rule, "choose another");
        }
        let adopted = member.observed.state.iter().filter(|_| member.claim == Claim::Take);
        if member.origin == Origin::Spec {
            found.warnings.extend(adopted.flat_map(|it| adoption::other_managers(it)));
        }
        if let Some(asker) = member.asker.filter(|_| team.adopts_nothing(member)) {
            let (field, namespace) = (asker.field("namespace"), member.namespace);
            found
                .warnings
                .push(format!("{field}: {namespace} does not exist, so an empty one is made"));
        }
        found.violations.extend(member.shortfalls.iter().cloned());
        found.warnings.extend(warnings(&team, member));
    }
    // This much can be told with no budget, or with no profile at hand.
    let percent: i64 =
        spec.additional_namespaces.iter().filter_map(|it| it.quota_percent).map(i64::from).sum();
    if percent > 100 && found.violations.iter().all(|it| it.reason != Reason::OverBudget) {
        let (rule, remedy) = ("is the sum of their quotaPercent", "make it 100 or less");
        found.refuse(
            Reason::OverBudget,
            "spec.additionalNamespaces",
            format!("{percent}%"),
            rule,
            remedy,
        );
    }
}

/// What is admitted, and will not do what its author expects.
pub(super) fn warnings(team: &Team, member: &Member) -> Vec<String> {
    let mut warnings = Vec::new();
    let has_some = |key: &String| team.budget.as_ref().is_some_and(|budget| budget[key] > 0);
    let zeros = member
        .target
        .iter()
        .filter(|(key, it)| **it == 0 && has_some(key) && !member.ask.states(key));
    let zeros: Vec<_> = zeros.map(|(key, _)| key).collect();
    if !zeros.is_empty() && member.shortfalls.is_empty() && member.state == MemberState::Served {
        let remedy = match member.asker {
            Some(asker) => {
                format!("raise {}, or give the amount in its quota", asker.field("quotaPercent"))
            }
            None => "it gets what the others leave".into(),
        };
        let (namespace, zeros) = (member.namespace, some_of(zeros, ", "));
        warnings.push(format!("namespace {namespace} gets a quota of 0 for {zeros}; {remedy}"));
    }
    if let (Ok(spec), Some(profile), MemberState::Served) =
        (&team.tenant.spec, team.profile(), member.state)
    {
        let Boundary { quota: budget, limits, .. } =
            Boundary::of(team.config, team.tenant, spec, profile, None);
        let mut share = to_amounts(&member.target);
        share.retain(|key, it| {
            it.millis() != Ok(0)
                && budget
                    .get(key)
                    .is_some_and(|all| plain_pod::quota_refusal(key, all, &limits).is_none())
        });
        let refusals =
            share.iter().filter_map(|(key, it)| plain_pod::quota_refusal(key, it, &limits));
        warnings.extend(refusals.map(|why| format!("in namespace {}, {why}", member.namespace)));
    }
    let lacking = member.ask.credentials.iter().filter(|it| !team.gets(member, **it));
    for (credential, asker) in lacking.zip(member.asker.into_iter().cycle()) {
        let (field, key) = (asker.field("credentials"), credential.part().key());
        warnings
            .push(format!("{field}: {credential} has no effect, because the tenant has no {key}"));
    }
    warnings
}

/// The claim of the `index`th entry on its namespace, with all that can be wrong with the entry.
pub fn claim_entry(
    config: &Config,
    tenant: &Tenant,
    index: usize,
    namespace: &str,
    state: Option<&NamespaceState>,
) -> Claim {
    let entry = tenant.spec.as_ref().ok().and_then(|it| it.additional_namespaces.get(index));
    let (asker, Some(entry)) = (Asker::Entry(index), entry) else { return Claim::Wait };
    let field = asker.field(if entry.namespace.is_some() { "namespace" } else { "name" });
    let mut found = Findings::default();
    check_name(config, asker, &entry.name, (&field, namespace), &mut found);
    resources::check_share(asker, entry.quota.as_ref(), &mut found);
    if let Some(violation) = found.violations.into_iter().next() {
        return Claim::Refused(violation);
    }
    let claim = claim_at(config, tenant, &field, namespace, state);
    let derived = config.additional_namespace(&tenant.slug, &entry.name);
    let is_own = claim == Claim::Held
        || entry.namespace.as_ref().is_none_or(|named| *named == derived)
        || tenant.status.namespaces.iter().any(|it| it.namespace == namespace);
    if is_own || tenant.adopts(Part::Namespace) || matches!(claim, Claim::Refused(_)) {
        return claim;
    }
    let remedy = format!("leave it out to get {derived:?}, or add Namespace to spec.adopt");
    let rule = "does not derive from the slug";
    Claim::Refused(Violation::new(Reason::NamespaceNotDerived, field, namespace, rule, remedy))
}

/// `at` is the field that decides the namespace, and that namespace.
pub(super) fn check_name(
    config: &Config,
    asker: Asker,
    name: &str,
    at: (&str, &str),
    found: &mut Findings,
) {
    let ((field, namespace), invalid) = (at, Reason::InvalidNamespace);
    if !names::is_dns_label(name) {
        let rule =
            "is not a DNS label: a-z, 0-9 and hyphens, from a letter or digit to a letter or digit";
        found.refuse(invalid, asker.field("name"), name, rule, "choose a plainer name");
    } else if name == HOME {
        let rule = "is what the tenant's first namespace is called";
        found.refuse(invalid, asker.field("name"), name, rule, "choose another");
    } else if namespace.len() > 63 {
        let remedy = format!("make it {} shorter", namespace.len() - 63);
        let rule = format!("gives namespace {namespace}, which is over 63 characters");
        found.refuse(invalid, field, name, rule, remedy);
    } else if !names::is_dns_label(namespace) {
        found.refuse(invalid, field, namespace, "is not a namespace name", "correct it");
    } else if config.protects(namespace) {
        let rule = "is a protected namespace";
        found.refuse(Reason::ProtectedNamespace, field, namespace, rule, "choose another");
    }
}

/// The controller may bind only the roles that the chart lists, and skips any other.
pub fn unknown_roles(config: &Config, spec: &PlatformTenantSpec) -> Vec<Violation> {
    let roles = &config.owner_cluster_roles;
    let unknown = spec.access.iter().enumerate().filter(|(_, it)| !roles.contains(&it.role));
    let refuse = |(i, grant): (usize, &RoleGrant)| {
        let rule = "is not in the chart value ownerClusterRoles";
        let remedy = format!("use one of {}", roles.join(", "));
        Violation::new(
            Reason::InvalidAccess,
            format!("spec.access[{i}].role"),
            &grant.role,
            rule,
            remedy,
        )
    };
    unknown.map(refuse).collect()
}

fn check_access(config: &Config, tenant: &Tenant, spec: &PlatformTenantSpec, found: &mut Findings) {
    found.violations.extend(unknown_roles(config, spec));
    let entries = spec.additional_namespaces.iter().map(|entry| entry.name.as_str());
    let known: Vec<_> = entries.chain([HOME, EVERY_NAMESPACE]).collect();
    let has = |it: &&Credential| {
        it.part().provider().is_some_and(|it| !it.resources(config, tenant, spec).is_empty())
    };
    let secrets = Credential::VARIANTS.iter().filter(has);
    let secrets: Vec<_> = secrets.filter_map(|it| it.part().provider()?.names().secret).collect();
    for (i, grant) in spec.access.iter().enumerate() {
        fields::check_subject(config, &format!("spec.access[{i}].subject"), &grant.subject, found);
        for name in grant.namespaces.iter().filter(|name| !known.contains(&name.as_str())) {
            found.refuse(
                Reason::InvalidAccess,
                format!("spec.access[{i}].namespaces"),
                name,
                "is not a namespace of this tenant",
                format!("use one of {}", some_of(&known, ", ")),
            );
        }
        if grant.role != "view" && grant.covers(Some(HOME)) && !secrets.is_empty() {
            found.warnings.push(format!(
                "spec.access[{i}]: {} in the home namespace reaches {}; list only the namespaces that {} needs",
                grant.role,
                secrets.join(" and "),
                grant.subject.name,
            ));
        }
    }
}

/// The entries of `new` that would take a namespace which the tenant did not make. Whoever adds one
/// needs the verb `adopt`.
pub fn adopted_namespaces<'a>(
    config: &Config,
    old: Option<&Tenant>,
    new: &'a Tenant,
    facts: Facts,
) -> Vec<&'a String> {
    let entries = new.spec.iter().flat_map(|spec| &spec.additional_namespaces);
    let adopts = |(entry, namespace): &(&AdditionalNamespace, &String)| {
        let is_new = old.is_none_or(|old| !old.listed_namespaces().any(|it| it == *namespace));
        is_new
            && match facts.others.iter().find(|it| it.name == **namespace) {
                Some(state) => !super::holds(config, new, state),
                None => **namespace != config.additional_namespace(&new.slug, &entry.name),
            }
    };
    let adopted = entries.zip(&new.others).filter(adopts).map(|(_, namespace)| namespace);
    adopted.filter(|_| new.adopts(Part::Namespace)).collect()
}

pub(super) fn check_update(old: &Tenant, new: &Tenant, found: &mut Findings) {
    let (Ok(was), Ok(is)) = (&old.spec, &new.spec) else { return };
    for (entry, had) in was.additional_namespaces.iter().zip(old.listed_namespaces()) {
        let now = is.additional_namespaces.iter().position(|it| it.name == entry.name);
        if let Some((i, has)) = now.map(|i| (i, &new.others[i])).filter(|(_, has)| *has != had) {
            let (field, rule) =
                (Asker::Entry(i).field("namespace"), "is a change to an immutable field");
            let remedy = format!("put back {had:?}, or add an entry of another name");
            found.refuse(Reason::Immutable, field, has, rule, remedy);
        }
        if !new.listed_namespaces().any(|it| it == had) {
            found.warnings.push(format!(
                "namespace {had} leaves the spec: its access and credentials are withdrawn, and it \
                 keeps its contents and counts toward the budget until you delete it or the tenant"
            ));
        }
        // Taking a namespace away must not wait for its readers to be tidied up.
        demote_unknown_namespaces(found, |name| name == entry.name);
    }
}

/// Turns the refusal of such a name in `spec.access` into a warning.
pub(super) fn demote_unknown_namespaces(found: &mut Findings, passes: impl Fn(&str) -> bool) {
    let is_demoted = |it: &mut Violation| {
        it.reason == Reason::InvalidAccess && it.field.ends_with(".namespaces") && passes(&it.value)
    };
    found.warnings.extend(found.violations.extract_if(.., is_demoted).map(|it| it.to_string()));
}
