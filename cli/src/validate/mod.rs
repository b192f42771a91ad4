//! `validate`: the webhook's rules over files alone. What needs a cluster is said, never assumed.

mod requests;

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tenure_shared::{
    api::{Credential, DEFAULT_PROFILE, TenantProfileSpec},
    config::Config,
    namespace::NamespaceState,
    rules,
    tenant::{Tenant, TenantKind, read_profile},
    violation::{Reason, Violation},
};

use crate::{
    args::Files,
    files::{Input, Manifest, Placement, Remark, SkippedFile, text},
    fleet::Fleet,
    output::{BAD, BOLD, Exit, GOOD, Page, Report, WARY, count},
    reference::Kind,
};

/// Stands in for the namespace of a tenant that names none.
const UNPLACED: &str = "unplaced";

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    pub checked: usize,
    pub skipped: usize,
    pub skipped_files: Vec<SkippedFile>,
    pub problems: Vec<Remark>,
    pub warnings: Vec<Remark>,
    pub needs_cluster: BTreeSet<String>,
}

pub fn run(files: &Files, namespace: Option<&str>, config: Option<&Path>) -> Result<Validation> {
    let load = |file: &Path| {
        Config::parse(&text::read(file)?).with_context(|| format!("cannot use {}", file.display()))
    };
    let config = config.map(load).transpose()?;
    Ok(validate(Input::read(files, Placement { chosen: namespace, default: "" })?, config))
}

pub fn validate(input: Input, config: Option<Config>) -> Validation {
    let Input { manifests, problems, ours, others, skipped_files, .. } = input;
    let mut judge = Judge {
        knows_install: config.is_some(),
        fleet: given(config.unwrap_or_default(), &manifests),
        later_profiles: named(&manifests, Kind::Profile).collect(),
        given_namespaces: named(&manifests, Kind::Namespace).collect(),
        found: Validation {
            checked: ours,
            skipped: others,
            skipped_files,
            problems,
            ..Validation::default()
        },
    };
    for manifest in &manifests {
        match manifest.reference.kind {
            Kind::Tenant(kind) => judge.tenant(kind, manifest),
            Kind::Profile => judge.profile(manifest),
            Kind::Request | Kind::Namespace => {}
        }
    }
    manifests
        .iter()
        .filter(|it| it.reference.kind == Kind::Request)
        .for_each(|it| judge.request(it));
    let mut found = judge.found;
    found
        .problems
        .sort_by_key(|Remark { source, .. }| (source.file.clone(), source.document, source.item));
    found
}

fn named(manifests: &[Manifest], kind: Kind) -> impl Iterator<Item = &str> {
    let references = manifests.iter().map(|manifest| &manifest.reference);
    references.filter(move |reference| reference.kind == kind).map(|reference| &*reference.name)
}

/// The profiles and namespaces that the files, and the chart, bring.
fn given(config: Config, manifests: &[Manifest]) -> Fleet {
    let mut fleet = Fleet { config, ..Fleet::default() };
    let shipped = fleet.config.default_profile.iter().flat_map(TenantProfileSpec::deserialize);
    fleet.profiles.extend(shipped.map(|spec| (DEFAULT_PROFILE.into(), Ok(spec))));
    for Manifest { reference, object, fits_schema, .. } in manifests {
        let name = reference.name.clone();
        match reference.kind {
            Kind::Profile if *fits_schema => {
                drop(fleet.profiles.insert(name, read_profile(object)))
            }
            // An exported claim says nothing of the cluster that the files are for.
            Kind::Namespace if NamespaceState::read(object).owner().is_none() => {
                fleet.namespaces.insert(name, bare_namespace(NamespaceState::read(object)));
            }
            _ => {}
        }
    }
    fleet
}

/// With the label that the API server gives every namespace.
pub fn bare_namespace(mut namespace: NamespaceState) -> NamespaceState {
    namespace.labels.insert("kubernetes.io/metadata.name".into(), namespace.name.clone());
    namespace
}

struct Judge<'a> {
    fleet: Fleet,
    knows_install: bool,
    later_profiles: BTreeSet<&'a str>,
    given_namespaces: BTreeSet<&'a str>,
    found: Validation,
}

impl Judge<'_> {
    fn defer(&mut self, check: impl Into<String>) {
        self.found.needs_cluster.insert(check.into());
    }

    /// What is wrong with it whatever the install has been found with its schema.
    fn profile(&mut self, Manifest { source, reference, object, .. }: &Manifest) {
        self.later_profiles.remove(&*reference.name);
        self.defer("whether the chart lists each profile's owner role and operators");
        let Ok(spec) = read_profile(object) else { return };
        if !self.knows_install && spec.objects.len() + spec.shared_secrets.len() > 0 {
            self.defer("whether the chart lists each profile's kinds of object and shared Secrets (or give --config)");
        }
        let found = rules::check_profile(self.knows_install.then_some(&self.fleet.config), &spec);
        let unlisted = found.violations.into_iter().filter(|it| it.reason == Reason::NotInChart);
        self.found
            .problems
            .extend(unlisted.map(|it| Remark::violated(source, Some(reference), it)));
        let warn = |warning| Remark::new(source, Some(reference), warning);
        self.found.warnings.extend(found.warnings.into_iter().map(warn));
    }

    fn tenant(&mut self, kind: TenantKind, manifest: &Manifest) {
        let Manifest { source, reference, object, fits_schema, .. } = manifest;
        let is_placed = !reference.kind.is_namespaced() || !reference.namespace.is_empty();
        let mut object = object.clone();
        if !is_placed {
            object.metadata.namespace = Some(UNPLACED.into());
            self.defer("the self-service rules, for tenants with no namespace (or give -n)");
        }
        let tenant = Tenant::read(&self.fleet.config, kind, &object);
        if !tenant.key.is_platform() {
            let name = tenant.target.clone();
            let absent =
                bare_namespace(NamespaceState { name: name.clone(), ..Default::default() });
            self.fleet.namespaces.entry(name).or_insert(absent);
        }
        self.defer_for(&tenant);

        let gathered = self.fleet.gather(&tenant);
        let mut found = rules::check_create(&self.fleet.config, &tenant, gathered.facts());
        found.warnings.retain(|warning| self.is_founded(&tenant, warning));
        for violation in found.violations {
            let is_repeat = violation.reason == Reason::Unreadable && !fits_schema;
            if !is_repeat && self.is_certain(&tenant, &violation, is_placed) {
                self.found.problems.push(Remark::violated(source, Some(reference), violation));
            }
        }
        if self.later_profiles.contains(tenant.profile_name()) {
            found.warnings.push(format!(
                "its profile {:?} comes later, so a first apply would not find it; put that first",
                tenant.profile_name()
            ));
        }
        let warn = |warning| Remark::new(source, Some(reference), warning);
        self.found.warnings.extend(found.warnings.into_iter().map(warn));
        if is_placed {
            self.fleet.admit(tenant);
        }
    }

    fn defer_for(&mut self, tenant: &Tenant) {
        self.defer("whether a slug or namespace is taken, or an immutable field changes");
        if !self.knows_install {
            self.defer(
                "the install's providers, prefixes and special namespaces (or give --config)",
            );
        }
        if let Some(spec) = tenant.spec.as_ref().ok().filter(|_| !self.knows_install) {
            if spec.max_size().is_some() {
                self.defer("whether the store can enforce a size limit (or give --config)");
            }
            if spec.database.as_ref().is_some_and(|it| !it.extensions.is_empty()) {
                self.defer("whether the chart allows each database extension (or give --config)");
            }
        }
        if tenant.spec.as_ref().is_ok_and(|spec| !spec.adopt.is_empty()) {
            self.defer("whether the author may adopt");
        }
        if tenant.key.kind == TenantKind::OpenBaoTenant {
            self.defer("OpenBaoTenant's own schema");
        }
    }

    /// False for a warning that a Secret is lacking, where only the install's provider is unknown.
    fn is_founded(&self, tenant: &Tenant, warning: &str) -> bool {
        let parts = Credential::VARIANTS.iter().map(|it| it.part());
        let mut asked =
            parts.filter(|it| tenant.spec.as_ref().is_ok_and(|spec| spec.asks_for(*it)));
        self.knows_install
            || !asked.any(|part| warning.ends_with(&format!("the tenant has no {}", part.key())))
    }

    /// False where the rule only fired for want of what a cluster would tell.
    fn is_certain(&mut self, tenant: &Tenant, violation: &Violation, is_placed: bool) -> bool {
        let profile = tenant.profile_name();
        let is_open = matches!(self.fleet.profiles.get(profile), Some(Ok(spec)) if spec.self_service.is_some());
        match violation.reason {
            Reason::ProfileNotFound => {
                self.defer(format!("whether profile {profile:?} exists, and allows what is asked"));
                false
            }
            Reason::SuspensionNotEnabled | Reason::ProviderNotConfigured => self.knows_install,
            Reason::InvalidAccess if !self.knows_install && violation.field.ends_with(".role") => {
                self.defer(format!("whether the install offers the role {:?}", violation.value));
                false
            }
            Reason::ForeignTarget | Reason::SelfServiceValues | Reason::ProfileClosed
                if !is_placed =>
            {
                false
            }
            Reason::ProfileClosed
                if is_open && !self.given_namespaces.contains(&*tenant.target) =>
            {
                self.defer(format!("whether profile {profile:?} selects its tenants' namespaces"));
                false
            }
            _ => true,
        }
    }
}

pub fn write_remarks(page: &mut Page, problems: &[Remark], warnings: &[Remark]) {
    for (style, label, remarks) in [(BAD, "error: ", problems), (WARY, "warning: ", warnings)] {
        for same in remarks.chunk_by(|a, b| a.source == b.source) {
            page.styled("", BOLD, same[0].place(), "");
            same.iter().for_each(|remark| page.styled("  ", style, label, &remark.message));
        }
    }
}

impl Report for Validation {
    fn write(&self, page: &mut Page) {
        write_remarks(page, &self.problems, &self.warnings);
        let (style, verdict) = match self.problems.len() {
            0 => (GOOD, "No problems".into()),
            problems => (BAD, count(problems, "problem")),
        };
        let mut skipped = match self.skipped {
            0 => String::new(),
            skipped => format!("; {skipped} of other kinds skipped"),
        };
        if !self.skipped_files.is_empty() {
            skipped += &format!("; {} skipped", count(self.skipped_files.len(), "file"));
        }
        page.styled("", style, verdict, format!(" in {}{skipped}.", count(self.checked, "object")));
        if !self.needs_cluster.is_empty() {
            page.line("These checks need a cluster, and kubectl tenure plan makes them:");
            self.needs_cluster.iter().for_each(|check| page.line(format!("  - {check}")));
        }
    }

    fn exit(&self) -> Exit {
        if self.problems.is_empty() { Exit::Clean } else { Exit::Found }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{input, manifest, placed};

    pub fn check(objects: &[Value]) -> Validation {
        validate(
            input(json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()),
            None,
        )
    }

    pub fn reasons(objects: &[Value]) -> Vec<(usize, Reason)> {
        let problems = check(objects).problems.into_iter();
        problems.map(|it| (it.source.item.unwrap(), it.violation.unwrap().reason)).collect()
    }

    #[test]
    fn the_later_of_two_rivals_is_blamed() {
        let tenant = |name, spec| manifest("PlatformTenant", name, spec);
        let team = |home, name, spec| placed(home, manifest("NamespaceTenant", name, spec));
        let acme = tenant("acme", json!({}));
        let own = team("team", "home", json!({}));
        let trusted = team("tenure-system", "team", json!({"targetNamespace": "team"}));
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "tenant-acme"}});
        for (first, second, reason) in [
            (&acme, acme.clone(), Reason::Duplicate),
            (&acme, tenant("other", json!({"slug": "acme"})), Reason::SlugTaken),
            (&acme, team("tenant-acme", "home", json!({})), Reason::NamespaceClaimed),
            (&namespace, acme.clone(), Reason::NamespaceTaken),
            (&own, team("team", "second", json!({})), Reason::NamespaceClaimed),
            (&trusted, own.clone(), Reason::NamespaceClaimed),
        ] {
            assert_eq!(reasons(&[first.clone(), second]), [(2, reason)]);
        }
        assert_eq!(reasons(&[acme, tenant("other", json!({})), own, trusted]), []);
    }

    #[test]
    fn one_domain_on_two_tenants_is_refused() {
        let tenant = |name, domain| {
            manifest("PlatformTenant", name, json!({"identity": {"domains": [domain]}}))
        };
        let acme = tenant("acme", "acme.example");
        assert_eq!(
            reasons(&[acme.clone(), tenant("other", "acme.example")]),
            [(2, Reason::DomainTaken)]
        );
        assert_eq!(reasons(&[acme, tenant("other", "*.other.example")]), []);
    }

    #[test]
    fn a_profile_gets_the_messages_that_a_tenant_gets() {
        let said = |kind, spec: &Value| {
            let found = check(&[manifest(kind, "acme", spec.clone())]);
            Vec::from_iter(found.problems.into_iter().chain(found.warnings).map(|it| it.message))
        };
        let memory = |amount| json!({"quota": {"hard": {"requests.storage": amount}}});
        let ratio = |most| {
            let limit = json!({"type": "Container", "min": {"cpu": "250m"}, "max": {"cpu": 1},
                "default": {"cpu": 1}, "maxLimitRequestRatio": {"cpu": most}});
            json!({"limitRange": {"limits": [limit]}})
        };
        for (spec, words) in [
            (memory("8GB"), "is not a quantity"),
            (memory("512m"), "is less than a byte"),
            (ratio(10), "is above max 1 divided by min 250m"),
            (json!({"quota": {"hard": {"count/deployments": 1}}}), "write count/deployments.apps"),
        ] {
            let told = said("TenantProfile", &spec);
            assert!(told.len() == 1 && told[0].contains(words), "{told:?}");
            assert_eq!(told, said("PlatformTenant", &spec));
        }
        assert_eq!(said("TenantProfile", &ratio(4)), [""; 0]);
        let mut capped = memory("8GB");
        capped["quotaCeiling"] = json!({"requests.storage": "16Gi"});
        assert_eq!(said("TenantProfile", &capped), said("PlatformTenant", &memory("8GB")));
        let week = said("TenantProfile", &json!({"deletionGracePeriod": "7d"}));
        assert!(week.len() == 1 && week[0].contains("like 168h"), "{week:?}");
    }

    #[test]
    fn a_teams_entries_are_judged_against_the_other_files() {
        let profile = manifest("TenantProfile", "default", json!({}));
        let team = |entries: Value| {
            let spec = json!({"quota": {"hard": {"pods": 10}}, "additionalNamespaces": entries});
            manifest("PlatformTenant", "acme", spec)
        };
        let halves = |second| {
            team(json!([{"name": "a", "quotaPercent": 50}, {"name": "b", "quotaPercent": second}]))
        };
        assert_eq!(reasons(&[profile.clone(), halves(50)]), []);
        assert_eq!(reasons(&[profile, halves(60)]), [(2, Reason::OverBudget)]);
        let spec = json!({"adopt": ["Namespace"], "namespace": "tenant-acme--a"});
        let rival = manifest("PlatformTenant", "rival", spec);
        assert_eq!(reasons(&[halves(50), rival.clone()]), [(2, Reason::NamespaceClaimed)]);
        assert_eq!(reasons(&[rival, halves(50)]), [(2, Reason::NamespaceClaimed)]);
    }

    #[test]
    fn what_only_the_install_knows_of_a_team_is_not_held_against_it() {
        let team = |database: bool| {
            let grant = json!({"subject": {"kind": "User", "name": "a"}, "role": "deployer", "namespaces": ["dev"]});
            let spec = json!({"access": [grant], "database": {"enabled": database},
                "additionalNamespaces": [{"name": "dev", "credentials": ["Database"]}]});
            check(&[manifest("PlatformTenant", "acme", spec)])
        };
        let found = team(true);
        assert!(found.problems.is_empty() && found.warnings.is_empty(), "{found:?}");
        assert!(found.needs_cluster.iter().any(|check| check.contains(r#"role "deployer""#)));
        assert!(team(false).warnings[0].message.contains("Database has no effect"));
    }

    #[test]
    fn a_profile_binds_when_it_is_given_and_is_deferred_when_not() {
        let gold = manifest("TenantProfile", "gold", json!({"quotaCeiling": {"pods": 10}}));
        let spec = json!({"profile": "gold", "quota": {"hard": {"pods": 11}}});
        let greedy = manifest("PlatformTenant", "acme", spec);
        assert_eq!(reasons(&[gold.clone(), greedy.clone()]), [(2, Reason::QuotaAboveCeiling)]);
        assert!(check(&[greedy.clone(), gold]).warnings[0].message.contains("comes later"));
        let alone = check(&[greedy]);
        assert!(alone.problems.is_empty());
        assert!(alone.needs_cluster.iter().any(|check| check.contains(r#"profile "gold" exists"#)));
    }

    #[test]
    fn self_service_is_judged_only_as_far_as_the_files_tell() {
        let selector = json!({"selfService": {"namespaceSelector": {"matchLabels": {"a": "b"}}}});
        let [closed, picky] =
            [json!({}), selector].map(|spec| manifest("TenantProfile", "p", spec));
        let unplaced = manifest("NamespaceTenant", "home", json!({"profile": "p"}));
        let home = placed("team", unplaced.clone());
        let namespace = |labels| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "labels": labels}});
        assert_eq!(reasons(&[closed.clone(), home.clone()]), [(2, Reason::ProfileClosed)]);
        assert_eq!(reasons(&[closed, unplaced.clone(), unplaced]), []);
        assert_eq!(reasons(&[picky.clone(), home.clone()]), []);
        assert_eq!(reasons(&[picky.clone(), namespace(json!({"a": "b"})), home.clone()]), []);
        assert_eq!(reasons(&[picky, namespace(json!({})), home]), [(3, Reason::ProfileClosed)]);
    }
}
