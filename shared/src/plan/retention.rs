//! Keeping the RetainedTenant records true: a tenant that leaves writes one, and a tenant that takes
//! something back, or destroys it, strikes it off.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Failure, Goal, Observed, ObservedRetention, ProviderResult};
use crate::{
    api::{Kept, Part, RetainedTenantSpec},
    config::Config,
    mark::Mark,
    providers,
    reason::Reason,
    retained::RetentionRecord,
    rules,
    tenant::Tenant,
};

#[derive(Clone, Debug, PartialEq)]
pub enum RecordWrite {
    /// The tenant's own record. Whoever writes it adds the manifest and the bindings.
    Put(RetentionRecord),
    /// Lands only on the version that was observed. A record with nothing left is deleted.
    Trim(RetentionRecord),
}

impl RecordWrite {
    pub fn record(&self) -> &RetentionRecord {
        let (Self::Put(record) | Self::Trim(record)) = self;
        record
    }
}

impl ObservedRetention {
    /// Takes in how a write went, and the record as it left it.
    pub fn note(&mut self, name: &str, written: Result<Option<RetentionRecord>, Failure>) {
        let result = written.map(|written| {
            self.records.retain(|record| record.name != name);
            self.records.extend(written.map(Into::into));
        });
        self.attempts.insert(name.into(), result);
    }

    pub(super) fn failure(&self) -> Option<&Failure> {
        self.attempts.values().find_map(|result| result.as_ref().err())
    }
}

/// The record of a tenant that leaves `kept` behind, under `mark`.
pub fn record_of(tenant: &Tenant, mark: &Mark, mut kept: Vec<Kept>) -> RetentionRecord {
    kept.sort();
    let spec = RetainedTenantSpec {
        mark: mark.to_string(),
        since: tenant.deleted.map(Time),
        tenant_uid: Some(tenant.uid.clone()),
        kept,
        ..RetainedTenantSpec::default()
    };
    RetentionRecord { name: RetentionRecord::name_for(tenant), spec, ..Default::default() }
}

pub(super) struct Records<'a> {
    pub config: &'a Config,
    pub tenant: &'a Tenant,
    pub observed: &'a Observed,
}

impl Records<'_> {
    /// What bears the tenant's very mark and is not in its own records yet, as the new text of each
    /// of those. An earlier tenant of this name went without a teardown.
    pub fn inherited(&self) -> BTreeMap<Part, String> {
        let Self { config, tenant, observed } = *self;
        let mark = tenant.mark(config).to_string();
        let records = observed.retention.records.iter();
        let own: Vec<_> = records.filter(|it| it.spec.mark == mark && !it.is_of(tenant)).collect();
        let inherit = |(part, provider): (Part, &dyn providers::ProviderModel)| {
            let has = provider.holdings(tenant).ok().filter(|_| config.provides(part))?.existing;
            let listed = own.iter().flat_map(|record| &record.spec.kept);
            let new = listed.filter(|it| it.part == part && !has.contains(&it.name));
            let new: Vec<_> = new.cloned().collect();
            let record = || provider.record_with(config, tenant, &new, false).to_string();
            (!new.is_empty()).then(|| (part, record()))
        };
        providers::all().filter_map(inherit).collect()
    }

    /// For a tenant in service: what it has taken back is no longer retained.
    pub fn while_served(&self) -> Vec<RecordWrite> {
        let Self { config, tenant, observed } = *self;
        self.trim(|record, item| {
            let is_done = |result: &&ProviderResult| {
                let asked = &result.plan;
                result.outcome.is_ok()
                    && asked.goal == Goal::Ensure
                    && asked.is_for(tenant, item.part)
            };
            let done = observed.providers.get(&item.part).filter(is_done);
            let is_listed = |it: &ProviderResult| {
                it.plan.resources.iter().any(|resource| resource.name == item.name)
            };
            let home = observed.namespaces.get(&item.name).and_then(|it| it.state.as_deref());
            // Its own record is the safety net of a restore that is under way.
            !record.is_of(tenant)
                && match item.part {
                    Part::Namespace => home.is_some_and(|it| rules::holds(config, tenant, it)),
                    _ => done.is_some_and(|done| is_listed(done) || self.has_taken(record, item)),
                }
        })
    }

    /// For a tenant whose teardown has ended, leaving `kept`. It may go once this is `Ok` and empty.
    pub fn at_the_end(&self, kept: &[Kept]) -> Result<Vec<RecordWrite>, Failure> {
        let Self { config, tenant, observed } = *self;
        let ObservedRetention { records, attempts, is_unknown } = &observed.retention;
        if let Some(failure) = observed.retention.failure() {
            return Err(failure.clone());
        }
        // The records that it was made from hold the spec that is worth keeping.
        let writes_own = !kept.is_empty() && !tenant.is_purge_only();
        let own = record_of(tenant, &tenant.mark(config).as_retained(), kept.into());
        let is_written = |it: &RetentionRecord| {
            (&it.name, &it.spec.mark, &it.spec.kept) == (&own.name, &own.spec.mark, &own.spec.kept)
        };
        if writes_own
            && !attempts.contains_key(&own.name)
            && !records.iter().any(|it| is_written(it))
        {
            return Ok(vec![RecordWrite::Put(own)]);
        }
        if *is_unknown {
            let message = "cannot list the RetainedTenants; see the controller's log";
            return Err(Failure::transient(Reason::KubernetesError, message));
        }
        Ok(self.trim(|record, item| {
            let namespace = observed.namespaces.get(&item.name);
            match own.lists(item) {
                true => writes_own && record.name != own.name,
                false if record.is_of(tenant) => true,
                false if item.part == Part::Namespace => {
                    namespace.is_some_and(|it| it.state.is_none()) || tenant.is_purge_only()
                }
                false => self.has_taken(record, item),
            }
        }))
    }

    /// Whether a provider counts `item` as this tenant's.
    fn has_taken(&self, record: &RetentionRecord, item: &Kept) -> bool {
        let Self { config, tenant, .. } = *self;
        (tenant.adopts(item.part) || record.mark() == Some(tenant.mark(config)))
            && tenant.holdings(item.part).iter().any(|held| held.is(item))
    }

    fn trim(&self, is_settled: impl Fn(&RetentionRecord, &Kept) -> bool) -> Vec<RecordWrite> {
        let ObservedRetention { records, attempts, .. } = &self.observed.retention;
        let is_ours = |mark: Mark| mark.installation == self.config.installation_id;
        let untried = records.iter().filter(|it| !attempts.contains_key(&it.name));
        let trimmed = untried.filter(|it| it.mark().is_some_and(is_ours)).filter_map(|record| {
            let mut trimmed = RetentionRecord::clone(record);
            trimmed.spec.kept.retain(|item| !is_settled(record, item));
            (trimmed != **record).then_some(RecordWrite::Trim(trimmed))
        });
        trimmed.collect()
    }
}
