use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{access::*, children::*, deletion::*, status::*, *};
use crate::{
    allowlist::{self, Access, Allowlist},
    api::{DeletionStage, Phase},
    config::Config,
    fixtures::{self, platform_tenant, profile},
    names,
    namespace::NamespaceState,
    tenant::Tenant,
};

fn boundary(spec: Value, profile_spec: Value) -> Boundary {
    let tenant = platform_tenant("acme", spec);
    let spec = tenant.spec.as_ref().unwrap();
    Boundary::of(&Config::default(), &tenant, spec, &profile(profile_spec).unwrap(), None)
}

fn stored(child: &Child, change: Value) -> ObservedChild {
    let mut manifest = child.manifest("tenant-acme");
    json_patch::merge(&mut manifest, &change);
    ObservedChild::read(child.kind, &serde_json::from_value(manifest).unwrap())
}

#[test]
fn quota_merges_over_the_profile_and_under_its_ceiling() {
    let boundary = boundary(
        json!({"quota": {"hard": {"pods": 9, "cpu": 9}}}),
        json!({"quota": {"hard": {"pods": 1, "secrets": 2}}, "quotaCeiling": {"cpu": 4, "memory": "1Gi"}}),
    );
    assert_eq!(
        json!(boundary.quota),
        json!({"pods": "9", "secrets": "2", "cpu": "4", "memory": "1Gi"})
    );
}

#[test]
fn a_respelt_value_is_not_drift_and_an_added_key_is() {
    let quota = &boundary(json!({"quota": {"hard": {"memory": "2048Mi", "cpu": 0.5}}}), json!({}))
        .children()[0];
    let with = |hard| stored(quota, json!({"spec": {"hard": hard}}));
    assert!(quota.matches(&with(json!({"memory": "2Gi", "cpu": "500m"}))));
    assert!(!quota.matches(&with(json!({"memory": "2G"}))));
    assert!(!quota.matches(&with(json!({"pods": "0"}))));
    assert!(!quota.matches(&stored(quota, json!({"spec": {"scopes": ["BestEffort"]}}))));

    for empty in boundary(json!({}), json!({})).children() {
        assert!(empty.matches(&stored(&empty, json!({"spec": {"hard": null, "limits": null}}))));
    }
}

#[test]
fn a_namespace_edit_removes_only_what_tenure_once_set() {
    fn apply(boundary: &Boundary, namespace: &mut NamespaceState) {
        boundary.edit(Some(namespace)).apply_to(namespace);
        assert!(boundary.edit(Some(namespace)).is_empty());
    }
    let mut namespace = fixtures::namespace("tenant-acme", None);
    namespace.labels.insert("theirs".into(), "x".into());
    apply(
        &boundary(json!({"namespaceMetadata": {"labels": {"ours": "x"}}}), json!({})),
        &mut namespace,
    );
    assert!(namespace.labels.contains_key("ours"));
    apply(&boundary(json!({}), json!({"podSecurity": "unmanaged"})), &mut namespace);
    assert!(namespace.labels.contains_key("theirs") && !namespace.labels.contains_key("ours"));
    assert_eq!(namespace.labels["pod-security.kubernetes.io/enforce"], "restricted");
}

#[test]
fn deletion_takes_the_safest_course() {
    let now = Timestamp::UNIX_EPOCH;
    let due = Circumstances {
        owns_anything: true,
        crd_is_deleted: false,
        destroying: 10,
        purge_after: now,
        now,
    };
    let crowded = Circumstances { destroying: 11, ..due };
    let later = now + SignedDuration::from_secs(1);
    let of = |tenant: &Tenant, circumstances| decide(&Config::default(), tenant, circumstances);
    let is_held = |tenant: &Tenant, circumstances| {
        matches!(of(tenant, circumstances), DeletionDecision::Hold(_))
    };
    let mut tenant = platform_tenant("acme", json!({}));

    assert_eq!(of(&tenant, due), DeletionDecision::Purge);
    assert_eq!(
        of(&tenant, Circumstances { purge_after: later, ..due }),
        DeletionDecision::Wait(later)
    );
    assert_eq!(
        of(&tenant, Circumstances { crd_is_deleted: true, ..due }),
        DeletionDecision::Retain
    );
    assert_eq!(
        of(&tenant, Circumstances { owns_anything: false, ..crowded }),
        DeletionDecision::Release
    );
    assert_eq!(
        of(&platform_tenant("acme", json!({"deletionPolicy": "Retain"})), crowded),
        DeletionDecision::Retain
    );
    assert!(is_held(&platform_tenant("acme", json!({"deletionProtection": true})), due));
    assert!(is_held(&platform_tenant("acme", json!({"owners": 1})), due));
    assert!(is_held(&tenant, crowded));

    tenant.status.deletion = Some(DeletionStage::Held);
    tenant.annotations.insert(names::CONFIRM_DELETE.into(), "true".into());
    assert!(is_held(&tenant, due));
    tenant.annotations.insert(names::CONFIRM_DELETE.into(), tenant.uid.clone());
    assert_eq!(of(&tenant, crowded), DeletionDecision::Purge);
    tenant.status.deletion = Some(DeletionStage::Retaining);
    assert_eq!(of(&tenant, due), DeletionDecision::Retain);
}

#[test]
fn a_status_from_a_later_release_is_read_field_by_field_and_an_unclear_deletion_is_held() {
    let read = |status: Value| {
        let mut object = fixtures::object("", "acme", json!({}));
        object.data["status"] = status;
        Tenant::read(&Config::default(), crate::tenant::TenantKind::PlatformTenant, &object).status
    };
    let held = read(
        json!({"phase": "Migrating", "deletion": "Held", "namespace": "home", "conditions": [1]}),
    );
    assert_eq!((held.phase, held.deletion), (None, Some(DeletionStage::Held)));
    assert_eq!(held.namespace.as_deref(), Some("home"));
    for (status, stage) in [
        (json!({"deletion": "Archiving"}), Some(DeletionStage::Held)),
        (json!({"deletion": "Waiting", "purgeAfter": "soon"}), Some(DeletionStage::Held)),
        (json!({"deletion": "Retaining", "purgeAfter": "soon"}), Some(DeletionStage::Retaining)),
        (json!({"phase": "Suspended"}), None),
    ] {
        assert_eq!(read(status.clone()).deletion, stage, "{status}");
    }
}

#[test]
fn a_parts_condition_stands_through_a_deletion_and_not_through_an_edit() {
    let mut tenant = platform_tenant("acme", json!({}));
    let parts = [("IdentityReady", TenantCondition::ready("Provisioned", ""))];
    tenant.status = derive(&tenant, &parts, None, Timestamp::UNIX_EPOCH);
    let stands = |generations, is_deleted: bool| {
        let mut later = tenant.clone();
        later.generation += generations;
        later.deleted = is_deleted.then_some(Timestamp::UNIX_EPOCH);
        StatusDraft::new(&later).published("IdentityReady").is_some()
    };
    assert!(stands(0, false) && stands(1, true));
    assert!(!stands(1, false) && !stands(2, true));
}

#[test]
fn the_longer_of_the_remembered_and_the_live_grace_period_applies() {
    let (mut tenant, deleted) = (platform_tenant("acme", json!({})), Timestamp::UNIX_EPOCH);
    tenant.status.deletion_grace_period = Some("72h".into());
    let hours = |live| {
        purge_after(&tenant, deleted, Some(SignedDuration::from_hours(live)))
            .duration_since(deleted)
            .as_hours()
    };
    assert_eq!([hours(1), hours(100)], [72, 100]);
}

fn allowlist(names: &BTreeSet<(bool, String)>) -> Allowlist {
    let key = |(write, name): &(bool, String)| {
        (if *write { Access::Write } else { Access::Read }, name.clone())
    };
    Allowlist {
        secrets: names.iter().map(|entry| (key(entry), BTreeSet::new())).collect(),
        faults: vec![],
    }
}

fn any_state() -> impl Strategy<Value = State> {
    prop::sample::select(vec![
        State::Ready,
        State::Progressing,
        State::Pending,
        State::Failing,
        State::Stalled,
    ])
}

proptest! {
    #![proptest_config(fixtures::seeded())]

    #[test]
    fn behind_a_shut_gate_an_allowlist_is_what_was_both_needed_and_granted(
        before in prop::collection::btree_set((any::<bool>(), "[a-c]"), 0..5),
        after in prop::collection::btree_set((any::<bool>(), "[a-c]"), 0..5),
        unscoped: (bool, bool),
    ) {
        let operator = |unscoped| serde_json::from_value(json!({
            "serviceAccount": {"namespace": "ops", "name": "op"}, "unscopedSecretCreate": unscoped,
        })).unwrap();
        let mark = platform_tenant("acme", json!({})).mark(&Config::default());
        let old = OperatorAccess {
            name: "op", operator: &operator(unscoped.0), mark: &mark,
            allowlist: &allowlist(&before), has_workloads: true, seen: &[],
        };
        let seen: Vec<_> = old.wanted().iter().map(|child| stored(child, json!({}))).collect();
        let seen: Vec<_> = seen.iter().collect();
        prop_assert!(changes(&old.wanted(), &seen, false).is_empty());

        let new = OperatorAccess { operator: &operator(unscoped.1), allowlist: &allowlist(&after), seen: &seen, ..old };
        for child in new.narrowed(false) {
            let had = seen.iter().find(|seen| child.is(seen)).unwrap();
            let rules = stored(&child, json!({})).rules;
            prop_assert!(!allowlist::widens(&had.rules, &rules));
        }
        for access in Access::ALL {
            prop_assert_eq!(new.granted(access), allowlist(&(&before & &after)).names(access));
        }
    }

    #[test]
    fn conditions_follow_kstatus_and_settle(states in (any_state(), any_state()), deleted: bool) {
        let mut tenant = platform_tenant("acme", json!({}));
        let parts = [("A", TenantCondition::new(states.0, "First", "")), ("B", TenantCondition::new(states.1, "Second", ""))];
        let deletion = deleted.then(|| TenantCondition::progressing("GracePeriod", ""));
        tenant.status = derive(&tenant, &parts, deletion.as_ref(), Timestamp::UNIX_EPOCH);

        let is_true = |name| tenant.status.condition(name).is_some_and(|c| c.status == "True");
        let ready = states == (State::Ready, State::Ready) && !deleted;
        prop_assert_eq!((is_true("Ready"), tenant.status.phase == Some(Phase::Ready)), (ready, ready));
        prop_assert_eq!(["Ready", "Reconciling", "Stalled"].into_iter().filter(|name| is_true(name)).count(), 1);
        prop_assert_eq!(&derive(&tenant, &parts, deletion.as_ref(), Timestamp::MAX), &tenant.status);
    }
}
