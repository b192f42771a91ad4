//! What a PlatformTenant uses: the sizes that its status tells, and its use of quota.
//!
//! Sizes are measured again and again, and the status follows only their large changes. Data that
//! does not change therefore causes no write.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::{
    amount::Amount,
    api::{Kept, Part, Usage},
    config::Config,
    record::StorageRecord,
    team::amounts::{QuotaAmounts, to_millis},
    tenant::Tenant,
};

/// The parts that have a size.
pub const MEASURED: [Part; 2] = [Part::Storage, Part::Database];

/// A large change is one of both this share and this many bytes. An idle database moves by less.
const LARGE_PERCENT: u128 = 5;
const LARGE_BYTES: u64 = 1 << 20;

/// How the last attempt to measure a part went.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measurement {
    Known {
        bytes: i64,
        at: Timestamp,
    },
    /// The provider answered, and the size cannot be had cheaply or at all.
    Unknown,
    /// The provider did not answer, which says nothing of the size.
    Failed,
}

impl Measurement {
    pub fn bytes(self) -> Option<i64> {
        if let Self::Known { bytes, .. } = self { Some(bytes) } else { None }
    }

    /// Whether a status that says `stored` is to be rewritten.
    pub fn outdates(self, stored: Option<i64>) -> bool {
        match (self, stored) {
            (Self::Failed, _) => false,
            (Self::Known { bytes, .. }, Some(stored)) => is_large_change(stored, bytes),
            (measured, stored) => measured.bytes() != stored,
        }
    }
}

/// Becoming empty or ceasing to be is large too, so that a zero in the status is true.
fn is_large_change(from: i64, to: i64) -> bool {
    let change = from.abs_diff(to);
    let is_large_share =
        u128::from(change) * 100 >= u128::from(from.unsigned_abs()) * LARGE_PERCENT;
    (from == 0) != (to == 0) || (change >= LARGE_BYTES && is_large_share)
}

/// Whether the tenant's record names data in this part, whether or not the tenant can reach it.
pub fn holds_data(tenant: &Tenant, part: Part) -> bool {
    // A database is on record before it exists, and has an id only then.
    let exists = |kept: &Kept| part != Part::Database || kept.id.is_some();
    tenant.key.is_platform() && tenant.holdings(part).iter().any(exists)
}

/// The size that the tenant's status gives for a part.
pub fn stored_bytes(tenant: &Tenant, part: Part) -> Option<i64> {
    let usage = tenant.status.usage.as_ref()?;
    match part {
        Part::Storage => usage.storage_bytes,
        Part::Database => usage.database_bytes,
        Part::Namespace | Part::Identity => None,
    }
}

/// The size limit on the tenant's buckets. It outlasts the service, which a suspension ends and
/// one faulty bucket keeps from coming back.
pub fn storage_limit(tenant: &Tenant) -> Option<Amount> {
    match &tenant.status.services.storage {
        Some(service) => service.max_size.clone(),
        None if tenant.spec.as_ref().ok()?.buckets().is_empty() => None,
        None => tenant.record::<StorageRecord>(Part::Storage).ok()??.max_size,
    }
}

pub fn storage_limit_bytes(tenant: &Tenant) -> Option<i64> {
    storage_limit(tenant)?.millis().ok()?.div_ceil(1000).try_into().ok()
}

/// Whether the buckets, as the status last gave their size, have no room under `limit`.
pub fn is_full(tenant: &Tenant, limit: Option<i64>) -> bool {
    stored_bytes(tenant, Part::Storage).zip(limit).is_some_and(|(size, limit)| size >= limit.max(1))
}

/// The next `status.usage`. `measured` lacks what has not been tried yet, as after a restart.
pub fn status(
    config: &Config,
    tenant: &Tenant,
    measured: &BTreeMap<Part, Measurement>,
) -> Option<Usage> {
    config.usage.as_ref()?;
    let stored = tenant.status.usage.as_ref();
    let parts = MEASURED.map(|part| {
        let measurement = match config.provides(part) && holds_data(tenant, part) {
            true => measured.get(&part).copied(),
            false => Some(Measurement::Unknown),
        };
        (stored_bytes(tenant, part), measurement)
    });
    // A size that is about to be measured would otherwise hold `observedAt` back.
    let awaits_one = parts.iter().any(|(was, is)| was.is_some() && is.is_none());
    if awaits_one || !parts.iter().any(|(was, is)| is.is_some_and(|is| is.outdates(*was))) {
        return stored.cloned();
    }
    let [storage, database] = parts.map(|(was, is)| match is {
        // The API server keeps whole seconds, and a finer time would read back as a change.
        Some(Measurement::Known { bytes, at }) => {
            Some((bytes, Timestamp::from_second(at.as_second()).ok()?))
        }
        Some(Measurement::Failed) => was.zip(Some(stored?.observed_at.as_ref()?.0)),
        Some(Measurement::Unknown) | None => None,
    });
    let oldest = storage.iter().chain(&database).map(|(_, at)| *at).min()?;
    Some(Usage {
        storage_bytes: storage.map(|(bytes, _)| bytes),
        database_bytes: database.map(|(bytes, _)| bytes),
        observed_at: Some(Time(oldest)),
    })
}

/// One key of a tenant's budget, in thousandths.
#[derive(Clone, Debug, PartialEq)]
pub struct QuotaUse {
    pub resource: String,
    pub hard: u128,
    /// In all its namespaces together. `None` unless each has been counted.
    pub used: Option<u128>,
}

/// `quotas` has an entry for each of [`Tenant::held_namespaces`], in that order.
pub fn quota_use(tenant: &Tenant, quotas: &[Option<&QuotaAmounts>]) -> Vec<QuotaUse> {
    let budget = match (&tenant.status.budget, quotas) {
        (Some(budget), _) => to_millis(&budget.hard),
        (None, [Some(home)]) => home.all_hard(),
        (None, _) => return Vec::new(),
    };
    let of_key = |(resource, hard): (String, u128)| {
        let used = quotas.iter().map(|quota| (*quota)?.used(&resource)).sum();
        QuotaUse { resource, hard, used }
    };
    budget.into_iter().map(of_key).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Measurement::*, *};
    use crate::{api::TenantStatus, fixtures, record};

    const MI: i64 = 1 << 20;
    const THEN: &str = "2027-01-01T00:00:00Z";
    const NOW: &str = "2027-02-01T00:00:00Z";

    fn config() -> Config {
        let database = json!({"cluster": "pg", "namespace": "pg", "host": "pg", "port": 5432,
            "sslMode": "require", "timeoutSeconds": 10, "concurrency": 4, "resyncSeconds": 600});
        let config = json!({"usage": {"intervalSeconds": 300}, "database": database});
        let storage = Some(fixtures::storage_config("https://s3.example", "eu"));
        Config { storage, ..Config::parse(&config.to_string()).unwrap() }
    }

    /// Its spec asks for nothing, and it still has a bucket and a database.
    fn tenant(status: Value) -> Tenant {
        let mut tenant = fixtures::platform_tenant("acme", json!({}));
        for (part, record) in [
            (Part::Storage, json!({"buckets": ["acme--a"], "withdrawn": ["acme--a"]})),
            (Part::Database, json!({"name": "tenant_acme", "oid": 7, "withdrawn": true})),
        ] {
            tenant.annotations.insert(record::annotation(part), record.to_string());
        }
        Tenant { status: TenantStatus::read(&status), ..tenant }
    }

    fn known(bytes: i64) -> Option<Measurement> {
        Some(Known { bytes, at: "2027-02-01T00:00:00.5Z".parse().unwrap() })
    }

    fn stored() -> Value {
        json!({"storageBytes": 100 * MI, "databaseBytes": 8 * MI, "observedAt": THEN})
    }

    fn next(config: &Config, tenant: &Tenant, measured: [Option<Measurement>; 2]) -> Value {
        let measured =
            MEASURED.into_iter().zip(measured).filter_map(|(part, it)| Some((part, it?)));
        json!(status(config, tenant, &measured.collect()))
    }

    fn after(measured: [Option<Measurement>; 2]) -> Value {
        next(&config(), &tenant(json!({"usage": stored()})), measured)
    }

    #[test]
    fn a_large_change_is_a_twentieth_and_a_mebibyte_or_crosses_zero() {
        for (from, to, is_large) in [
            (100 * MI, 105 * MI, true),
            (100 * MI, 105 * MI - 1, false),
            (100 * MI, 95 * MI, true),
            (100 * MI, 95 * MI + 1, false),
            (8 * MI, 9 * MI, true),
            (8 * MI, 9 * MI - 1, false),
            (0, 1, true),
            (1, 0, true),
            (0, 0, false),
            (i64::MIN, i64::MAX, true),
        ] {
            assert_eq!(is_large_change(from, to), is_large, "{from} to {to}");
        }
    }

    #[test]
    fn a_restart_an_outage_and_a_small_change_leave_the_status_as_it_is() {
        for measured in [
            [None, None],
            [known(200 * MI), None],
            [Some(Failed), Some(Failed)],
            [known(101 * MI), known(8 * MI + 200_000)],
        ] {
            assert_eq!(after(measured), stored(), "{measured:?}");
        }
    }

    #[test]
    fn a_large_change_brings_both_sizes_up_to_date_and_is_written_once() {
        let measured = [known(200 * MI), known(8 * MI + 1)];
        let written =
            json!({"storageBytes": 200 * MI, "databaseBytes": 8 * MI + 1, "observedAt": NOW});
        assert_eq!(after(measured), written);
        assert_eq!(next(&config(), &tenant(json!({"usage": written})), measured), written);
    }

    #[test]
    fn a_size_that_could_not_be_read_keeps_its_old_time() {
        let written = json!({"storageBytes": 0, "databaseBytes": 8 * MI, "observedAt": THEN});
        assert_eq!(after([known(0), Some(Failed)]), written);
    }

    #[test]
    fn unknown_is_absent() {
        let written = json!({"databaseBytes": 8 * MI, "observedAt": NOW});
        assert_eq!(after([Some(Unknown), known(8 * MI)]), written);
        assert_eq!(after([Some(Unknown), Some(Unknown)]), Value::Null);
        for storage in [None, Some(Failed), Some(Unknown)] {
            assert_eq!(next(&config(), &tenant(json!({})), [storage, known(8 * MI)]), written);
        }
    }

    #[test]
    fn what_is_no_longer_measured_is_removed() {
        let (mut tenant, measured) = (tenant(json!({"usage": stored()})), [known(MI), None]);
        assert_eq!(next(&Config { usage: None, ..config() }, &tenant, measured), Value::Null);
        let written = json!({"storageBytes": MI, "observedAt": NOW});
        assert_eq!(next(&Config { database: None, ..config() }, &tenant, measured), written);
        tenant.annotations.remove(&record::annotation(Part::Database));
        assert_eq!(next(&config(), &tenant, measured), written);
    }

    #[test]
    fn use_is_summed_against_the_budget_and_a_gap_is_never_zero() {
        let quota = json!({"spec": {"hard": {"pods": 5}}, "status": {"used": {"pods": 2}}});
        let quota = QuotaAmounts::read(&quota);
        let pods = |hard, used| [QuotaUse { resource: "pods".into(), hard, used }];
        let (plain, team) = (tenant(json!({})), tenant(json!({"budget": {"hard": {"pods": 20}}})));
        assert_eq!(quota_use(&plain, &[Some(&quota)]), pods(5000, Some(2000)));
        assert_eq!(quota_use(&plain, &[None]), []);
        assert_eq!(quota_use(&team, &[Some(&quota); 2]), pods(20_000, Some(4000)));
        assert_eq!(quota_use(&team, &[Some(&quota), None]), pods(20_000, None));
    }

    #[test]
    fn a_limit_and_the_data_are_still_told_while_the_service_is_not() {
        let mut tenant = tenant(json!({}));
        let record = json!({"buckets": ["acme--a"], "withdrawn": ["acme--a"], "maxSize": "1Mi"});
        tenant.annotations.insert(record::annotation(Part::Storage), record.to_string());
        assert_eq!(storage_limit_bytes(&tenant), None);

        let spec = json!({"storage": {"buckets": [{"name": "a"}]}, "database": {"enabled": true}});
        tenant.spec = fixtures::platform_tenant("acme", spec).spec;
        assert_eq!(storage_limit_bytes(&tenant), Some(MI));
        let told = MEASURED.map(|part| part.provider().unwrap().describe(&tenant).join("; "));
        let closed = "kept, with access withdrawn";
        assert_eq!(told[0], format!("Bucket acme--a: {closed}; Size limit 1Mi"));
        assert_eq!(told[1], format!("Database tenant_acme: {closed}"));
    }
}
