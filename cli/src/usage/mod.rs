//! `usage`: who uses what. Sizes come from tenants' status, since only the controller can measure.

mod spreadsheet;
mod table;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use tenure_shared::{
    api::{Part, Phase},
    config::{Config, UsageConfig},
    tenant::TenantKind,
    usage,
};

use crate::{
    args::Format,
    cluster::{Cluster, is_forbidden},
    find::{self, Found},
    get,
    output::{self, Exit, Gaps},
    quota::Use,
};

#[derive(Debug, Args)]
pub struct UsageOptions {
    /// A PlatformTenant. Default: all, or with -n the one that holds that namespace.
    #[arg(value_name = "TENANT")]
    tenant: Option<String>,
    /// A label selector, such as env=prod.
    #[arg(short = 'l', long, conflicts_with = "tenant")]
    selector: Option<String>,
    /// The tenants' labels to show. Default: the chart's usage.tenantLabels.
    #[arg(short = 'L', long, value_name = "KEY", value_delimiter = ',')]
    label_columns: Vec<String>,
}

#[derive(Serialize)]
struct UsageReport {
    items: Vec<TenantUsage>,
    unknown: Gaps,
    #[serde(skip)]
    label_keys: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TenantUsage {
    name: String,
    display_name: Option<String>,
    profile: String,
    phase: Phase,
    labels: BTreeMap<String, String>,
    /// Of all its namespaces together. `None` if it could not be read.
    quota: Option<Vec<Use>>,
    storage_bytes: Option<i64>,
    storage_limit_bytes: Option<i64>,
    database_bytes: Option<i64>,
    observed_at: Option<Timestamp>,
    /// Tells a value that is unknown from one that the tenant does not have: `storage`, `database`,
    /// `quota` or `labels`.
    unknown: Vec<&'static str>,
}

impl TenantUsage {
    fn new(Found { tenant, is_summary }: &Found, row: get::Row) -> Self {
        // A summary does not tell whether the tenant holds data that it no longer asks for.
        let is_unknown = |part: &Part| {
            usage::stored_bytes(tenant, *part).is_none()
                && (*is_summary || usage::holds_data(tenant, *part))
        };
        let mut unknown: Vec<_> =
            usage::MEASURED.into_iter().filter(is_unknown).map(Part::key).collect();
        // Only a team can have no total for the reason that it has no budget.
        let has_no_budget = !row.namespaces.is_empty() && tenant.status.budget.is_none();
        let quota = row.quota.or(has_no_budget.then(Vec::new));
        let is_counted = quota.as_ref().is_some_and(|all| all.iter().all(|it| it.used.is_some()));
        unknown.extend((!is_counted).then_some("quota"));
        unknown.extend(is_summary.then_some("labels"));
        Self {
            name: row.name,
            display_name: tenant.spec.as_ref().ok().and_then(|spec| spec.display_name.clone()),
            profile: tenant.profile_name().into(),
            phase: row.phase,
            labels: tenant.labels.clone(),
            quota,
            storage_bytes: usage::stored_bytes(tenant, Part::Storage),
            storage_limit_bytes: usage::storage_limit_bytes(tenant),
            database_bytes: usage::stored_bytes(tenant, Part::Database),
            observed_at: tenant
                .status
                .usage
                .as_ref()
                .and_then(|it| Some(it.observed_at.as_ref()?.0)),
            unknown,
        }
    }

    fn lacks_size(&self, part: Part) -> bool {
        self.unknown.contains(&part.key())
    }
}

pub async fn run(cluster: &Cluster, format: Option<Format>, options: UsageOptions) -> Result<Exit> {
    let (installed, mut unknown) = (cluster.config().await, Gaps::default());
    let chosen = installed.iter().flat_map(|it| &it.usage).flat_map(|it| &it.tenant_labels);
    let label_keys = match options.label_columns.is_empty() {
        true => chosen.cloned().collect(),
        false => options.label_columns.clone(),
    };
    let tenants = find_tenants(cluster, &options, &label_keys, &mut unknown).await?;
    let rows = get::rows(cluster, &tenants, &mut unknown).await;
    let items: Vec<_> =
        tenants.iter().zip(rows).map(|(it, row)| TenantUsage::new(it, row)).collect();
    match installed {
        Ok(config) => explain_sizes(&config, &items, &mut unknown),
        // A member cannot read it, and needs it for nothing else.
        Err(error) if is_forbidden(&error) => {}
        Err(error) => unknown.failed(&error),
    }
    let report = UsageReport { items, unknown, label_keys };
    let Some(Format::Csv) = format else { return output::show(format, report) };
    output::print(&spreadsheet::encode(&report)?)?;
    report.unknown.notify();
    Ok(report.unknown.exit())
}

async fn find_tenants(
    cluster: &Cluster,
    UsageOptions { tenant, selector, .. }: &UsageOptions,
    label_keys: &[String],
    gaps: &mut Gaps,
) -> Result<Vec<Found>> {
    // A tenant is read with only the labels that the configuration names.
    let usage = UsageConfig { tenant_labels: label_keys.into(), ..UsageConfig::default() };
    let config = Config { usage: Some(usage), ..Config::default() };
    if tenant.is_some() || (cluster.chosen_namespace.is_some() && selector.is_none()) {
        let mut found = find::one(cluster, tenant.as_deref()).await?;
        let key = found.tenant.key.clone();
        ensure!(
            key.is_platform(),
            "usage covers PlatformTenants; kubectl tenure get shows the quota of {key}"
        );
        if !found.is_summary && !label_keys.is_empty() {
            found.tenant = cluster.tenant(&config, &key).await?;
        }
        return Ok(vec![found]);
    }
    let labels = selector.as_deref().unwrap_or_default();
    match cluster.tenants_of(&config, TenantKind::PlatformTenant, "", labels).await {
        // A summary has no labels to select by.
        Err(error) if is_forbidden(&error) && selector.is_none() => {
            let mut found = get::of_member(cluster, &error, gaps).await?;
            found.retain(|it| it.tenant.key.is_platform());
            Ok(found)
        }
        listed => Ok(listed?.into_iter().map(Found::from).collect()),
    }
}

fn explain_sizes(config: &Config, items: &[TenantUsage], gaps: &mut Gaps) {
    if config.usage.is_none() {
        return gaps.expected(
            "the sizes of buckets and databases, because usage is off; set the chart value usage.enabled",
        );
    }
    for (part, why) in [
        (Part::Storage, "a bucket is too large to list, cannot be read, or is not measured yet"),
        (Part::Database, "Tenure's login lacks pg_read_all_stats, or it is not measured yet"),
    ] {
        let lacking = items.iter().filter(|it| it.lacks_size(part)).count();
        if lacking > 0 {
            gaps.expected(format!(
                "the {} size of {}: {why}",
                part.key(),
                output::count(lacking, "tenant")
            ));
        }
    }
}

#[cfg(test)]
mod fixtures {
    use serde_json::{Value, json};

    use super::*;
    use crate::{fixtures::acme, shares::Share};

    /// `acme` with a bucket on record, and a quota of which only CPU has been counted.
    pub(super) fn report(changes: Value) -> UsageReport {
        let mut tenant = acme(changes);
        let record = json!({"buckets": ["acme--a"]}).to_string();
        tenant.annotations.insert(tenure_shared::record::annotation(Part::Storage), record);
        tenant.labels.insert("team".into(), "ml".into());
        let quota = json!({"spec": {"hard": {"cpu": "2", "memory": "1Ki"}}, "status": {"used": {"cpu": "1500m"}}});
        let mut shares = Share::all(&tenant);
        shares[0].quota = Some(Use::of(&quota));
        let row = get::Row::new(&tenant, shares);
        let items = vec![TenantUsage::new(&tenant.into(), row)];
        UsageReport { items, unknown: Gaps::default(), label_keys: vec!["team".into()] }
    }
}
