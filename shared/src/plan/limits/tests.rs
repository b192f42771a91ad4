use std::sync::Arc;

use proptest::{option, prelude::*};
use serde_json::{Value, json};

use super::*;
use crate::{
    fixtures::{self, namespace, platform_tenant, with_providers},
    plan::{Observed, ProviderResult},
    providers::{Settings, database::exceeds},
    record::{self, DatabaseRecord},
    rules::Facts,
    tenant::Tenant,
};

fn tenant(spec: Value, part: Part, record: Value) -> Tenant {
    let mut tenant = platform_tenant("acme", spec);
    tenant.annotations.insert(record::annotation(part), record.to_string());
    tenant
}

/// The part's plan, and its condition once the provider has carried that out.
fn serve(
    credentials: &str,
    tenant: &Tenant,
    profile: Option<Value>,
    may_grant: bool,
    part: Part,
) -> (ProviderPlan, TenantCondition) {
    let (config, home) = (&with_providers(credentials), namespace(&tenant.target, Some(tenant)));
    let provide = |observed: &Observed| {
        let serving =
            Serving { config, tenant, observed, home: Some(&home), may_grant, is_suspended: false };
        serving.provide(part, part.provider().unwrap())
    };
    let mut observed = Observed { profile: profile.map(fixtures::profile), ..Observed::default() };
    let plan = provide(&observed).plan.unwrap();
    let outcome = Ok(Arc::default());
    observed
        .providers
        .insert(part, ProviderResult { plan: plan.clone().into(), outcome, kept: vec![] });
    (plan, provide(&observed).condition.unwrap())
}

fn is_refused(tenant: &Tenant, profile: Value) -> bool {
    let profile = fixtures::profile(profile);
    let facts = Facts { profile: Some(&profile), ..Facts::default() };
    !rules::check(&with_providers("rgw"), tenant, facts).violations.is_empty()
}

/// As the provider works it out.
fn connections(plan: &ProviderPlan, record: &mut DatabaseRecord) -> i32 {
    let Settings::Database { connection_limit, profile, .. } = plan.resources[0].settings else {
        panic!("{plan:?}")
    };
    record.settle_connections(connection_limit, profile).unwrap_or(-1)
}

#[test]
fn a_profiles_size_on_a_store_without_quotas_is_not_claimed() {
    let spec = json!({"storage": {"buckets": [{"name": "a"}]}});
    let (tenant, profile) =
        (platform_tenant("acme", spec), json!({"storage": {"maxSize": "1.1Ki"}}));
    let (plan, told) = serve("iam", &tenant, Some(profile.clone()), true, Part::Storage);
    assert_eq!((plan.max_size, told.state, &*told.reason), (None, State::Ready, "SizeNotEnforced"));
    let (plan, told) = serve("rgw", &tenant, Some(profile), true, Part::Storage);
    assert_eq!((plan.max_size.unwrap().amount.as_str(), &*told.reason), ("1126", "Provisioned"));
}

#[test]
fn an_extension_is_asked_for_only_if_it_is_allowed_and_may_be_granted() {
    let listed = ["cube", "gone", "vector", "cube"];
    let spec = json!({"database": {"enabled": true, "extensions": listed}});
    let record = json!({"name": "tenant_acme", "extensions": ["vector", "gone"]});
    let tenant = tenant(spec, Part::Database, record);
    for (may_grant, sent, reason) in [
        (true, json!(["cube", "vector"]), "ExtensionNotAllowed"),
        (false, json!(["vector"]), "WaitingForNamespace"),
    ] {
        let (plan, told) = serve("rgw", &tenant, Some(json!({})), may_grant, Part::Database);
        assert_eq!(
            (&json!(plan.resources[0].settings)["extensions"], &*told.reason),
            (&sent, reason)
        );
    }
}

proptest! {
    #![proptest_config(fixtures::seeded())]

    #[test]
    fn a_size_is_within_its_ceiling_and_never_grows_without_a_grant(
        [stated, default, ceiling, kept] in [(); 4].map(|()| option::of(0u64..6)),
    ) {
        let spec = json!({"storage": {"buckets": [{"name": "a"}], "maxSize": stated}});
        let tenant = tenant(spec, Part::Storage, json!({"buckets": ["acme--a"], "maxSize": kept}));
        let profile = json!({"storage": {"maxSize": default, "maxSizeCeiling": ceiling}});
        let size = |profile, may_grant| {
            let (plan, told) = serve("rgw", &tenant, profile, may_grant, Part::Storage);
            (plan.max_size.map_or(u64::MAX, |it| it.bytes), told)
        };
        let [ceiling, kept] = [ceiling, kept].map(|it| it.unwrap_or(u64::MAX));
        let (given, told) = size(Some(profile.clone()), true);
        prop_assert_eq!(given, stated.or(default).unwrap_or(u64::MAX).min(ceiling));
        // What admission refuses is exactly what a tenant does not get, and is told so.
        let is_cut = stated.is_some_and(|it| it != given);
        prop_assert_eq!(is_refused(&tenant, profile.clone()), is_cut);
        prop_assert_eq!(told.reason == Reason::LimitAboveCeiling, is_cut);
        prop_assert!(is_provided(&told));
        prop_assert_eq!(size(Some(profile), false).0, given.min(kept));
        for unknown in [None, Some(json!({"storage": "unreadable"}))] {
            prop_assert_eq!(size(unknown, false).0, stated.unwrap_or(u64::MAX).min(kept));
        }
    }

    #[test]
    fn no_count_of_buckets_withdraws_one_that_exists(
        states in prop::collection::vec((any::<bool>(), any::<bool>()), 1..8),
        most in 0usize..8,
    ) {
        let named = |is: fn(&(bool, bool)) -> bool| -> Vec<_> {
            states.iter().enumerate().filter(|it| is(it.1)).map(|(i, _)| format!("acme--b{i}")).collect()
        };
        // A bucket that is out of the keys' reach for now comes back too.
        let (existing, withdrawn) = (named(|it| it.0), named(|it| it.0 && it.1));
        let listed = Vec::from_iter((0..states.len()).map(|i| json!({"name": format!("b{i}")})));
        let record = json!({"buckets": existing, "withdrawn": withdrawn});
        let tenant = tenant(json!({"storage": {"buckets": listed}}), Part::Storage, record);
        let profile = json!({"storage": {"maxBuckets": most}});
        let (plan, told) = serve("rgw", &tenant, Some(profile), true, Part::Storage);
        prop_assert!(existing.iter().all(|name| plan.resources.iter().any(|it| it.name == *name)));
        prop_assert_eq!(plan.resources.len(), states.len().min(most).max(existing.len()));
        prop_assert_eq!(told.reason == Reason::TooManyBuckets, states.len() > most);
    }

    #[test]
    fn connections_are_within_their_ceiling_and_outlast_the_profile(
        [stated, default, later] in [(); 3].map(|()| option::of(-1..6)),
        [ceiling, adopted] in [(); 2].map(|()| option::of(1..6)),
    ) {
        let served = |stated: Option<i32>, profile: Option<Value>, record: &mut DatabaseRecord| {
            let spec = json!({"database": {"enabled": true, "connectionLimit": stated}});
            let (tenant, may_grant) = (tenant(spec, Part::Database, json!(record)), profile.is_some());
            let (plan, told) = serve("rgw", &tenant, profile, may_grant, Part::Database);
            (connections(&plan, record), told, tenant)
        };
        let mut record = DatabaseRecord { name: "tenant_acme".into(), ..Default::default() };
        record.adopted.connection_limit = adopted;
        let profile = json!({"database": {"connectionLimit": default, "connectionLimitCeiling": ceiling}});
        let (given, told, tenant) = served(stated, Some(profile.clone()), &mut record);
        prop_assert!(!exceeds(given, ceiling.unwrap_or(-1)));
        let asked = stated.or(adopted).or(default).unwrap_or(-1);
        prop_assert!(given == asked || (Some(given) == ceiling && exceeds(asked, given)));
        let is_cut = stated.is_some_and(|it| it != given);
        prop_assert_eq!(is_refused(&tenant, profile), is_cut);
        prop_assert_eq!(told.reason == Reason::LimitAboveCeiling, is_cut);

        if default.or(ceiling).is_none() {
            prop_assert_eq!(record.connection_limit, None, "its record is as it always was");
            return Ok(());
        }
        prop_assert_eq!(served(stated, None, &mut record).0, given);
        for _ in 0..2 {
            prop_assert!(!exceeds(served(later, None, &mut record).0, given));
        }
    }
}
