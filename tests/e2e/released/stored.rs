//! Today's code reads whole what each release stored, and draws the same conclusions.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube::api::DynamicObject;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tenure_shared::allowlist::{Allowlist, Workload};
use tenure_shared::api::Part;
use tenure_shared::api::TenantProfileSpec;
use tenure_shared::config::{Config, OPENBAO_OPERATOR};
use tenure_shared::mark::{Mark, Ownership};
use tenure_shared::namespace::NamespaceState;
use tenure_shared::plan::access::OperatorAccess;
use tenure_shared::plan::children::{ChildKind, Seen, changes};
use tenure_shared::plan::deletion::{self, Circumstances, Course};
use tenure_shared::plan::{Boundary, status};
use tenure_shared::plan::{Observed, ObservedNamespace, plan};
use tenure_shared::record::{self, DatabaseRecord, IdentityRecord, StorageRecord};
use tenure_shared::tenant::{Tenant, TenantKind, read_profile};
use tenure_shared::{names, rules};
use tenure_tests::text;

use crate::fixtures::{RELEASES, assert_kept, parse, read};

const PLATFORM: [&str; 6] = ["ready", "shrunk", "waiting", "held", "purging", "retaining"];
const NAMESPACED: [&str; 2] = ["namespace-tenant", "openbao-tenant"];

fn config(release: &str) -> Config {
    Config::parse(&read(release, "config.json")).unwrap()
}

fn tenant(release: &str, name: &str) -> (Tenant, Value) {
    let stored: Value = parse(release, &format!("tenants/{name}.json"));
    let kind = TenantKind::from_name(text(&stored["kind"])).unwrap();
    let object = serde_json::from_value(stored.clone()).unwrap();
    (Tenant::read(&config(release), kind, &object), stored)
}

/// A record, as today's code would write it back.
fn rewritten(tenant: &Tenant, part: Part) -> Value {
    fn through<T: Serialize + DeserializeOwned>(tenant: &Tenant, part: Part) -> Value {
        json!(tenant.record::<T>(part).unwrap())
    }
    match part {
        Part::Identity => through::<IdentityRecord>(tenant, part),
        Part::Storage => through::<StorageRecord>(tenant, part),
        _ => through::<DatabaseRecord>(tenant, part),
    }
}

/// Leaves out what a spec's reader may leave out without loss.
fn without_defaults(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            let set = map.iter().filter(|(_, value)| **value != false);
            set.map(|(key, value)| (key, without_defaults(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_defaults).collect(),
        other => other.clone(),
    }
}

#[test]
fn tenants_open_whole_with_their_status_and_records() {
    for release in RELEASES {
        for name in PLATFORM.into_iter().chain(NAMESPACED) {
            let (tenant, stored) = tenant(release, name);
            let spec = tenant.spec.as_ref().unwrap();
            assert_eq!(
                status::to_json(tenant.key.kind, &tenant.status),
                stored["status"],
                "{name}"
            );
            assert_eq!(tenant.uid, stored["metadata"]["uid"]);
            assert_eq!(tenant.target, stored["spec"][tenant.key.kind.namespace_field()]);
            assert_eq!(json!(tenant.deleted), stored["metadata"]["deletionTimestamp"]);
            assert!(
                !tenant.finalizers.is_empty() && tenant.foreign_finalizers().is_empty(),
                "{name}"
            );
            if !tenant.key.is_platform() {
                continue;
            }
            assert_kept(&without_defaults(&stored["spec"]), &json!(spec), name);
            assert_eq!(tenant.tenant_id().unwrap(), stored["status"]["tenantId"]);
            for part in [Part::Identity, Part::Storage, Part::Database] {
                let record = text(&stored["metadata"]["annotations"][record::annotation(part)]);
                assert_kept(
                    &serde_json::from_str(record).unwrap(),
                    &rewritten(&tenant, part),
                    name,
                );
                assert!(record::is_sound(&tenant, part), "{name}: {part}");
            }
        }
    }
}

/// An upgrade may come between any two writes of a provisioning or a rotation.
#[test]
fn records_of_unfinished_work_open_whole() {
    for release in RELEASES {
        let records: BTreeMap<String, Vec<String>> = parse(release, "records.json");
        let (mut tenant, _) = tenant(release, "ready");
        for part in [Part::Identity, Part::Storage, Part::Database] {
            let key = record::annotation(part);
            for stored in &records[&key] {
                tenant.annotations.insert(key.clone(), stored.clone());
                assert_kept(
                    &serde_json::from_str(stored).unwrap(),
                    &rewritten(&tenant, part),
                    &key,
                );
                assert!(record::is_sound(&tenant, part), "{stored}");
            }
        }
    }
}

#[test]
fn marks_open_whole_and_belong_to_the_same_tenants() {
    for release in RELEASES {
        let owners = ["ready", "retaining"].into_iter().chain(NAMESPACED);
        let owners: Vec<_> =
            owners.map(|it| tenant(release, it).0.mark(&config(release))).collect();
        for stored in parse::<Vec<String>>(release, "marks.json") {
            assert_eq!(Mark::parse(&stored).unwrap().to_string(), stored);
            let judged =
                |verdict| owners.iter().filter(|it| it.ownership(Some(&stored)) == verdict).count();
            match stored.ends_with("/retained") {
                true => assert_eq!(judged(Ownership::Retained), owners.len(), "{stored}"),
                false => assert_eq!(judged(Ownership::Ours), 1, "{stored}"),
            }
        }
    }
}

#[test]
fn a_stored_namespace_and_its_children_are_not_drift() {
    for release in RELEASES {
        let config = config(release);
        let profiles: BTreeMap<String, DynamicObject> = parse(release, "profiles.json");
        for name in ["ready"].into_iter().chain(NAMESPACED) {
            let (tenant, _) = tenant(release, name);
            let objects: Vec<DynamicObject> =
                parse(release, &format!("namespaces/{}.json", tenant.target));
            let of_kind = |kind: String| {
                objects.iter().filter(move |it| it.types.as_ref().unwrap().kind == kind)
            };
            let mut namespace = NamespaceState::read(&objects[0]);
            assert!(rules::holds(&config, &tenant, &namespace), "{name}");
            let profile = read_profile(&profiles[tenant.profile_name()]).unwrap();
            let spec = tenant.spec.as_ref().unwrap();
            let boundary = Boundary::of(&config, &tenant, spec, &profile, Some(&namespace));
            let edit = boundary.edit(Some(&namespace));
            assert!(edit.is_empty(), "{name}: {edit:?}");

            let children =
                |kind: ChildKind| of_kind(kind.to_string()).map(move |it| Seen::read(kind, it));
            let seen: Vec<_> = ChildKind::ALL.into_iter().flat_map(children).collect();
            let seen: Vec<_> = seen.iter().collect();
            let operator = &config.workload_operators[OPENBAO_OPERATOR];
            let workloads = operator.workloads.iter().flat_map(|kind| {
                of_kind(kind.kind.clone()).map(move |it| Workload::read(kind, it))
            });
            let workloads: Vec<_> = workloads.collect();
            let access = OperatorAccess {
                name: OPENBAO_OPERATOR,
                operator,
                mark: &boundary.mark,
                allowlist: &Allowlist::of(&workloads),
                has_workloads: !workloads.is_empty(),
                seen: &seen,
            };
            let wanted = [boundary.children(), boundary.bindings.clone(), access.wanted()].concat();
            assert_eq!(changes(&wanted, &seen, false), [], "{name}");

            // Nor is a quota or a binding written once the profile allows a budget to be split.
            let open =
                TenantProfileSpec { namespace_requests: Some(Default::default()), ..profile };
            let protection = spec
                .deletion_protection
                .then(|| (names::DELETION_PROTECTION.into(), "true".into()));
            namespace.labels.extend(protection);
            let home = ObservedNamespace {
                state: Some(namespace.into()),
                objects: seen.iter().map(|it| Seen::clone(it).into()).collect(),
                workloads: [(
                    OPENBAO_OPERATOR.into(),
                    Ok(workloads.into_iter().map(Into::into).collect()),
                )]
                .into(),
                ..Default::default()
            };
            let namespaces = [(tenant.target.clone(), home)].into();
            let observed = Observed { profile: Some(Ok(open)), namespaces, ..Default::default() };
            let planned = plan(&config, &tenant, &observed, jiff::Timestamp::now());
            assert_eq!(planned.namespaces[&tenant.target].steps, [], "{name}");
            assert!(!planned.needs_live_reads && planned.status.namespaces.is_empty(), "{name}");
        }
    }
}

#[test]
fn each_stored_deletion_keeps_its_course() {
    let second = SignedDuration::from_secs(1);
    for release in RELEASES {
        let config = config(release);
        // The profile's grace period has since been cut to nothing.
        let due = |tenant: &Tenant| {
            deletion::purge_after(tenant, tenant.deleted.unwrap(), Some(SignedDuration::ZERO))
        };
        let course = |tenant: &Tenant, past_due: SignedDuration, destroying| {
            let circumstances = Circumstances {
                owns_anything: deletion::owns_anything(&config, tenant, None),
                crd_is_deleted: false,
                destroying,
                purge_after: due(tenant),
                now: due(tenant) + past_due,
            };
            deletion::course(&config, tenant, circumstances)
        };
        let is_held = |course| matches!(course, Course::Hold(why) if why.reason == "DeletionHeld");

        let (waiting, stored) = tenant(release, "waiting");
        assert_eq!(json!(due(&waiting)), stored["status"]["purgeAfter"]);
        assert_eq!(course(&waiting, -second, 1), Course::Wait(due(&waiting)));
        assert_eq!(course(&waiting, second, 1), Course::Purge);
        assert!(is_held(course(&waiting, second, 1000)));

        let (mut held, _) = tenant(release, "held");
        assert!(is_held(course(&held, second, 1)));
        held.annotations.insert("tenure.dev/confirm-delete".into(), held.uid.clone());
        assert_eq!(course(&held, second, 1), Course::Purge);

        assert_eq!(course(&tenant(release, "purging").0, second, 1000), Course::Purge);

        let (mut retaining, _) = tenant(release, "retaining");
        assert_eq!(course(&retaining, second, 1000), Course::Retain);
        // Once begun, the stage decides, whatever the policy says later.
        retaining.spec.as_mut().unwrap().deletion_policy = None;
        assert_eq!(course(&retaining, second, 1), Course::Retain);
    }
}
