//! What tenants have left behind: the RetainedTenant records, and the way back from them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::core::{ApiResource, DynamicObject};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    api::{
        API_VERSION, DeletionPolicy, Kept, LastManifest, Part, PlatformTenantSpec, RetainedTenant,
        RetainedTenantSpec,
    },
    config::Config,
    mark::Mark,
    names,
    namespace::NamespaceState,
    plan::outcome,
    providers, record,
    tenant::{Tenant, TenantKind},
};

pub fn api_resource() -> ApiResource {
    ApiResource::erase::<RetainedTenant>(&())
}

/// One RetainedTenant. A slug may have several: each tenant that had it writes its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RetentionRecord {
    pub name: String,
    pub resource_version: String,
    pub spec: RetainedTenantSpec,
}

impl RetentionRecord {
    /// One that cannot be read has no mark, so it is nobody's and is left alone.
    pub fn read(object: &DynamicObject) -> Self {
        Self {
            name: object.metadata.name.clone().unwrap_or_default(),
            resource_version: object.metadata.resource_version.clone().unwrap_or_default(),
            spec: RetainedTenantSpec::deserialize(&object.data["spec"]).unwrap_or_default(),
        }
    }

    /// The name of the record that `tenant` leaves.
    pub fn name_for(tenant: &Tenant) -> String {
        format!("{}.{}", tenant.slug, tenant.uid.split('-').next().unwrap_or_default())
    }

    pub fn mark(&self) -> Option<Mark> {
        Mark::parse(&self.spec.mark)
    }

    pub fn is_of(&self, tenant: &Tenant) -> bool {
        self.spec.tenant_uid.as_ref() == Some(&tenant.uid)
    }

    pub fn lists(&self, item: &Kept) -> bool {
        self.spec.kept.iter().any(|kept| kept.is(item))
    }
}

impl LastManifest {
    pub fn of(tenant: &DynamicObject) -> Self {
        let mut annotations = tenant.metadata.annotations.clone().unwrap_or_default();
        // Each of these answers for one deletion, or one loss.
        for spent in [
            names::CONFIRM_DELETE,
            names::PURGE_NOW,
            names::RETAIN_NOW,
            names::PURGE_ONLY,
            names::ACCEPT_LOSS,
            names::KEPT_NAMESPACES,
        ] {
            annotations.remove(spent);
        }
        let grace = tenant.data["status"]["deletionGracePeriod"].as_str();
        annotations.extend(grace.map(|it| (names::LAST_GRACE_PERIOD.into(), it.into())));
        // A server-side apply removes only the fields that its manager owns.
        let managers = tenant.metadata.managed_fields.iter().flatten();
        let appliers: Vec<_> = managers
            .filter(|it| it.operation.as_deref() == Some("Apply") && it.subresource.is_none())
            .map(|it| ManagedFieldsEntry { time: None, ..it.clone() })
            .collect();
        if !appliers.is_empty() {
            annotations.insert(names::LAST_MANAGERS.into(), json!(appliers).to_string());
        }
        Self {
            labels: tenant.metadata.labels.clone().unwrap_or_default(),
            annotations,
            spec: tenant.data["spec"].as_object().cloned().unwrap_or_default(),
        }
    }

    /// As a PlatformTenant that can be created.
    pub fn named(self, name: &str) -> DynamicObject {
        let mut object = DynamicObject::new(name, &TenantKind::PlatformTenant.api_resource());
        object.metadata.labels = Some(self.labels);
        object.metadata.annotations = Some(self.annotations);
        object.data(json!({"spec": self.spec}))
    }
}

/// The object to apply for a record.
pub fn manifest(name: &str, spec: &RetainedTenantSpec) -> Value {
    let metadata = json!({"name": name});
    json!({"apiVersion": API_VERSION, "kind": "RetainedTenant", "metadata": metadata, "spec": spec})
}

/// All that one slug has left behind.
#[derive(Clone, Debug, PartialEq)]
pub struct Retention {
    /// That of the last tenant which had the slug.
    pub mark: Mark,
    /// Unknown where a namespace's mark is all there is.
    pub since: Option<Timestamp>,
    pub kept: Vec<Kept>,
    /// Those of `kept` whose tenant went without its access being withdrawn.
    pub open: Vec<Kept>,
    /// The namespaces in `kept` that were not a home.
    pub additional: BTreeSet<String>,
    pub bindings: Vec<String>,
    pub manifest: Option<LastManifest>,
    /// The RetainedTenants that this was read from.
    pub records: Vec<String>,
}

/// By slug. A namespace's own mark says whether it is kept, whatever a record says.
pub fn gather<'a>(
    config: &Config,
    records: impl IntoIterator<Item = &'a RetentionRecord>,
    namespaces: impl IntoIterator<Item = &'a NamespaceState>,
    tenants: &[&Tenant],
) -> BTreeMap<String, Retention> {
    let is_ours =
        |mark: &Mark| mark.installation == config.installation_id && mark.tenant.is_platform();
    let mut by_slug = BTreeMap::<&str, Vec<&Tenant>>::new();
    tenants.iter().for_each(|it| by_slug.entry(&it.slug).or_default().push(it));
    let with_slug = |mark: &Mark| by_slug.get(&*mark.slug).into_iter().flatten();
    let is_leaving = |mark: &Mark| {
        let leaves = |it: &&Tenant| it.deleted.is_some() && !it.is_purge_only();
        with_slug(mark).any(|it| leaves(it) && it.mark(config).as_retained() == *mark)
    };
    let is_held = |mark: &Mark| with_slug(mark).any(|it| it.mark(config) == *mark);
    // The controller has yet to strike it off.
    let is_in_use = |mark: &Mark, item: &Kept| {
        let mut holders =
            with_slug(mark).filter(|it| !it.is_purge_only() && it.mark(config) == *mark);
        holders.any(|it| it.holdings(item.part).iter().any(|held| held.is(item)))
    };

    let mut records: Vec<_> = records.into_iter().collect();
    records.retain(|record| !tenants.iter().any(|tenant| record.is_of(tenant)));
    // What a tenant wrote itself says more than what was found later.
    records.sort_by_key(|it| (it.spec.tenant.is_some(), it.spec.since.as_ref().map(|time| time.0)));
    let mut all = BTreeMap::<String, Retention>::new();
    for record in records {
        let Some(mark) = record.mark().filter(is_ours) else { continue };
        let RetainedTenantSpec { since, kept, bindings, tenant, .. } = &record.spec;
        let found = all.entry(mark.slug.clone()).or_insert_with(|| Retention::new(&mark));
        let is_left = |it: &&Kept| it.part != Part::Namespace && !is_in_use(&mark, it);
        kept.iter().filter(is_left).for_each(|it| found.keep(it, &mark));
        found.records.push(record.name.clone());
        found.since = since.as_ref().map(|time| time.0);
        (found.mark, found.bindings, found.manifest) = (mark, bindings.clone(), tenant.clone());
    }
    for namespace in namespaces.into_iter().filter(|it| !it.terminating) {
        let is_left = |mark: &Mark| is_ours(mark) && !is_held(mark) && !is_leaving(mark);
        let Some(mark) = namespace.mark().filter(is_left) else { continue };
        let found = all.entry(mark.slug.clone()).or_insert_with(|| Retention::new(&mark));
        found.keep(&Kept::new(Part::Namespace, &namespace.name), &mark);
        found.additional.extend(namespace.origin().map(|_| namespace.name.clone()));
    }
    all
}

impl Retention {
    fn new(mark: &Mark) -> Self {
        Self {
            mark: mark.clone(),
            since: None,
            kept: Vec::new(),
            open: Vec::new(),
            additional: BTreeSet::new(),
            bindings: Vec::new(),
            manifest: None,
            records: Vec::new(),
        }
    }

    fn keep(&mut self, item: &Kept, mark: &Mark) {
        self.kept.retain(|kept| !kept.is(item));
        self.open.retain(|open| !open.is(item));
        self.kept.push(item.clone());
        self.kept.sort();
        self.open.extend((!mark.retained).then(|| item.clone()));
    }

    pub fn of_part(&self, part: Part) -> Vec<Kept> {
        self.kept.iter().filter(|kept| kept.part == part).cloned().collect()
    }

    /// What its last tenant had, and a revival would begin without.
    pub fn lost(&self, config: &Config) -> Vec<Kept> {
        let Some(manifest) = self.manifest.clone() else { return Vec::new() };
        let last = manifest.named(&self.mark.tenant.name);
        outcome::not_kept(
            &Tenant::read(config, TenantKind::PlatformTenant, &last),
            true,
            &self.kept,
        )
    }

    /// The tenant that takes all of this back. Of several homes, it takes one.
    pub fn revival(&self, config: &Config) -> DynamicObject {
        let manifest = self.manifest.clone().unwrap_or_else(|| {
            let mut spec = PlatformTenantSpec::default();
            for (part, provider) in providers::all() {
                match &self.of_part(part)[..] {
                    [] => {}
                    kept => provider.ask_for(&mut spec, kept),
                }
            }
            LastManifest { spec: fields(&spec), ..LastManifest::default() }
        });
        self.claimed_by(config, manifest)
    }

    /// The tenant whose deletion destroys all of this.
    pub fn purger(&self, config: &Config) -> DynamicObject {
        let deletion_policy = Some(DeletionPolicy::Delete);
        let spec = fields(&PlatformTenantSpec { deletion_policy, ..Default::default() });
        let annotations = [(names::PURGE_ONLY.into(), "true".into())].into();
        self.claimed_by(config, LastManifest { spec, annotations, ..LastManifest::default() })
    }

    /// `manifest`, adopting what is kept and with records that name exactly that.
    fn claimed_by(&self, config: &Config, mut manifest: LastManifest) -> DynamicObject {
        let (name, spec) = (&self.mark.tenant.name, &mut manifest.spec);
        spec.insert("slug".into(), self.mark.slug.clone().into());
        let mut namespaces = self.of_part(Part::Namespace);
        namespaces.retain(|it| !self.additional.contains(&it.name));
        if !self.additional.is_empty() {
            let listed = Vec::from_iter(self.additional.iter().cloned()).join(",");
            manifest.annotations.insert(names::KEPT_NAMESPACES.into(), listed);
        }
        let is_home = |it: &Kept| spec.get("namespace").is_some_and(|home| *home == it.name);
        if let Some(kept) = namespaces.first().filter(|_| !namespaces.iter().any(is_home)) {
            spec.insert("namespace".into(), kept.name.clone().into());
        }
        // A tenant that went without a teardown finds its own, and comes back just as it was.
        if self.manifest.is_none() || self.open.len() < self.kept.len() {
            let adopted = spec.get("adopt").and_then(|it| BTreeSet::<Part>::deserialize(it).ok());
            let mut adopted = adopted.unwrap_or_default();
            adopted.extend(self.kept.iter().map(|kept| kept.part));
            spec.insert("adopt".into(), json!(adopted));
        }

        let mut tenant =
            Tenant::read(config, TenantKind::PlatformTenant, &manifest.clone().named(name));
        for (part, provider) in providers::all() {
            let (kept, is_open) = (self.of_part(part), self.open.iter().any(|it| it.part == part));
            if is_open && tenant.holdings(part) == kept {
                continue;
            }
            let key = record::annotation(part);
            tenant.annotations.remove(&key);
            manifest.annotations.remove(&key);
            if !kept.is_empty() {
                let record = provider.record_with(config, &tenant, &kept, !is_open);
                manifest.annotations.insert(key, record.to_string());
            }
        }
        manifest.named(name)
    }
}

fn fields(spec: &PlatformTenantSpec) -> Map<String, Value> {
    json!(spec).as_object().cloned().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;
    use crate::fixtures;

    const RETAINED: &str = "v1/default/PlatformTenant//acme/acme/retained";

    fn record(mark: &str, kept: &[(Part, &str)], spec: Option<Value>) -> RetentionRecord {
        let manifest = |spec| LastManifest::of(&fixtures::object("", "acme", spec));
        let spec = RetainedTenantSpec {
            mark: mark.into(),
            since: Some(Time(Timestamp::UNIX_EPOCH)),
            kept: kept.iter().map(|(part, name)| Kept::new(*part, *name)).collect(),
            tenant: spec.map(manifest),
            ..RetainedTenantSpec::default()
        };
        RetentionRecord { spec, ..RetentionRecord::default() }
    }

    fn retained_namespace(name: &str) -> NamespaceState {
        let annotations = [(names::OWNER.into(), RETAINED.into())].into();
        NamespaceState { annotations, ..NamespaceState::bare(name) }
    }

    fn read(object: &DynamicObject) -> Tenant {
        Tenant::read(&Config::default(), TenantKind::PlatformTenant, object)
    }

    #[test]
    fn a_slugs_records_add_up_and_a_namespace_counts_only_while_it_bears_the_mark() {
        let records = [
            record(RETAINED, &[(Part::Namespace, "gone"), (Part::Storage, "acme--a")], None),
            record(
                "v1/default/PlatformTenant//acme/acme",
                &[(Part::Database, "tenant_acme")],
                None,
            ),
            record(
                "v1/other/PlatformTenant//acme/acme/retained",
                &[(Part::Identity, "acme")],
                None,
            ),
            record("unreadable", &[(Part::Storage, "acme--b")], None),
        ];
        let all = gather(&Config::default(), &records, &[retained_namespace("home")], &[]);
        let words = |items: &[Kept]| Vec::from_iter(items.iter().map(Kept::to_string));
        assert_eq!(all.len(), 1);
        assert_eq!(
            words(&all["acme"].kept),
            ["namespace home", "bucket acme--a", "database tenant_acme"]
        );
        assert_eq!(words(&all["acme"].open), ["database tenant_acme"]);
    }

    #[test]
    fn a_revival_has_the_last_spec_and_records_of_only_what_is_kept() {
        let config = &Config::default();
        let last = json!({"displayName": "Acme", "database": {"enabled": true}, "future": 1});
        let mut record = record(RETAINED, &[(Part::Storage, "old-acme--a")], Some(last));
        let annotations = &mut record.spec.tenant.as_mut().unwrap().annotations;
        annotations.insert(record::annotation(Part::Database), r#"{"name":"tenant_acme"}"#.into());

        let all = gather(config, [&record], &[retained_namespace("home")], &[]);
        let revival = all["acme"].revival(config);
        assert_eq!(
            revival.data["spec"],
            json!({"displayName": "Acme", "database": {"enabled": true}, "future": 1,
                   "slug": "acme", "namespace": "home", "adopt": ["Namespace", "Storage"]})
        );
        assert_eq!(read(&revival).holdings(Part::Storage), record.spec.kept);
        assert!(!read(&revival).has_record(Part::Database), "it was purged before the retention");

        let lost = Vec::from_iter(all["acme"].lost(config).iter().map(Kept::to_string));
        assert_eq!(lost, ["namespace tenant-acme", "database tenant_acme"]);

        let purger = read(&all["acme"].purger(config));
        assert!(purger.is_purge_only() && crate::plan::deletion::destroys(&purger));
        assert_eq!(purger.holdings(Part::Storage), record.spec.kept);
    }

    #[test]
    fn a_restored_tenant_remembers_its_grace_period_until_it_has_read_a_profile() {
        let mut stored = fixtures::object("", "acme", json!({}));
        stored.data["status"] = json!({"deletionGracePeriod": "72h"});
        let mut twin = read(&LastManifest::of(&stored).named("acme"));
        let hours = |tenant: &Tenant| {
            crate::plan::deletion::purge_after(tenant, Timestamp::UNIX_EPOCH, None).as_second()
                / 3600
        };
        assert_eq!(hours(&twin), 72);
        twin.status.deletion_grace_period = Some("1h".into());
        assert_eq!(hours(&twin), 1);
    }

    #[test]
    fn what_a_restored_tenant_holds_is_no_orphan_before_the_controller_has_seen_it() {
        let live = "v1/default/PlatformTenant//acme/acme";
        let records = [record(live, &[(Part::Database, "tenant_acme")], None)];
        let all = gather(&Config::default(), &records, &[], &[]);
        let twin = read(&all["acme"].revival(&Config::default()));
        assert_eq!(gather(&Config::default(), &records, &[], &[&twin])["acme"].kept, []);
    }

    #[test]
    fn with_no_last_spec_a_revival_asks_for_what_was_found() {
        let found = [(Part::Storage, "eu-acme--a"), (Part::Database, "tenant_acme")];
        let all = gather(&Config::default(), &[record(RETAINED, &found, None)], &[], &[]);
        let spec = read(&all["acme"].revival(&Config::default())).spec.unwrap();
        assert_eq!(spec.buckets()[0].name, "a");
        assert!(spec.enabled_database().is_some());
        assert_eq!(spec.deletion_policy(), DeletionPolicy::Retain);
    }
}
