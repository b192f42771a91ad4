//! `get`: the fleet at a glance. It needs no access to the install, so a team can run it too.

use anstyle::Style;
use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::Serialize;
use tenure_shared::{
    api::Phase,
    config::Config,
    names,
    plan::status,
    tenant::{Tenant, TenantKind},
};

use crate::{
    cluster::{Cluster, is_forbidden},
    find::{self, Found, Search},
    output::{BAD, Exit, Gaps, PLAIN, Page, Report, WARY, notice, phase_style},
    quota::Use,
    reference::Kind,
    remedy,
    shares::{self, Quotas, Share},
};

#[derive(Serialize)]
pub struct Listing {
    items: Vec<Row>,
    unknown: Gaps,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub kind: String,
    pub name: String,
    /// Where the object lives.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub target_namespace: String,
    /// An OpenBaoTenant's is a setting of the install.
    pub profile: Option<String>,
    pub phase: Phase,
    pub reason: String,
    pub tenant_id: Option<String>,
    pub created: Option<Timestamp>,
    /// When a tenant that runs will be suspended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend_at: Option<Timestamp>,
    /// Of all its namespaces together. `None` if it could not be read.
    pub quota: Option<Vec<Use>>,
    /// Empty while the home is the only one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<Share>,
}

impl Row {
    pub fn new(tenant: &Tenant, shares: Vec<Share>) -> Self {
        let summary = status::summary(&tenant.status).filter(|_| is_observed(tenant));
        let is_openbao = tenant.key.kind == TenantKind::OpenBaoTenant;
        Self {
            kind: tenant.key.kind.to_string(),
            name: tenant.key.name.clone(),
            namespace: tenant.key.namespace.clone(),
            target_namespace: target(tenant).into(),
            profile: (!is_openbao).then(|| tenant.profile_name().into()),
            phase: status::phase(&tenant.status, tenant.deleted.is_some()),
            reason: summary.map_or(remedy::NOT_OBSERVED, |summary| &summary.reason).into(),
            tenant_id: tenant.tenant_id(),
            created: tenant.created,
            suspend_at: tenant
                .spec
                .as_ref()
                .ok()
                .and_then(|it| it.suspension_due(Timestamp::now())),
            quota: shares::total(tenant, &shares),
            namespaces: if shares::is_team(tenant) { shares } else { Vec::new() },
        }
    }
}

/// Whether the status describes the spec as it is now.
pub fn is_observed(tenant: &Tenant) -> bool {
    let observed = status::summary(&tenant.status).and_then(|it| it.observed_generation);
    observed == Some(tenant.generation)
}

/// Status goes first: for a tenant that predates the webhook, the default needs the install's prefix.
pub fn target(tenant: &Tenant) -> &str {
    tenant.status.namespace.as_deref().unwrap_or(&tenant.target)
}

pub async fn run(
    cluster: &Cluster,
    named: &[String],
    namespace: Option<&str>,
    selector: Option<String>,
) -> Result<Listing> {
    let (mut tenants, mut unknown) = (Vec::new(), Gaps::default());
    for text in named {
        tenants.push(find::one(cluster, Some(text)).await?);
    }
    if named.is_empty() {
        tenants = match list(cluster, namespace, selector.as_deref(), &mut unknown).await {
            // A summary has no labels to select by.
            Err(error) if is_forbidden(&error) && namespace.is_none() && selector.is_none() => {
                of_member(cluster, &error, &mut unknown).await?
            }
            listed => listed?,
        };
    }
    let items = rows(cluster, &tenants, &mut unknown).await;
    Ok(Listing { items, unknown })
}

async fn list(
    cluster: &Cluster,
    namespace: Option<&str>,
    selector: Option<&str>,
    gaps: &mut Gaps,
) -> Result<Vec<Found>> {
    let (config, labels, mut tenants) = (Config::default(), selector.unwrap_or_default(), vec![]);
    let is_in_scope = |kind: &_| namespace.is_none() || Kind::Tenant(*kind).is_namespaced();
    for kind in TenantKind::ALL.into_iter().filter(is_in_scope) {
        match cluster.tenants_of(&config, kind, namespace.unwrap_or_default(), labels).await {
            Ok(listed) => tenants.extend(listed),
            // With nothing to show yet, it is a plain failure.
            Err(error) if tenants.is_empty() && kind != TenantKind::OpenBaoTenant => {
                return Err(error);
            }
            // Without the preset, a platform admin's role has no reason to reach them.
            Err(error)
                if kind == TenantKind::OpenBaoTenant
                    && is_forbidden(&error)
                    && cluster.config().await.is_ok_and(|it| it.openbao.is_none()) => {}
            Err(error) => gaps.failed(&error),
        }
    }
    // Without the preset, these are another provisioner's.
    tenants.retain(|it| it.key.kind != TenantKind::OpenBaoTenant || it.has_finalizer());
    let mut tenants: Vec<_> = tenants.into_iter().map(Found::from).collect();
    if let (Some(namespace), None) = (namespace, selector) {
        match find::holder(cluster, namespace).await {
            Ok(holder) => tenants.extend(holder.filter(|it| it.tenant.key.namespace != namespace)),
            Err(error) => gaps.failed(&error),
        }
    }
    Ok(tenants)
}

pub async fn of_member(
    cluster: &Cluster,
    refusal: &anyhow::Error,
    gaps: &mut Gaps,
) -> Result<Vec<Found>> {
    let Search { tenants, unknown, .. } = Search::run(cluster, None).await;
    if tenants.is_empty() && unknown.is_empty() {
        return Err(anyhow!(
            "{refusal:#}; neither your groups nor your kubeconfig's namespaces lead to a tenant, so give one of its namespaces with -n"
        ));
    }
    notice(
        "you may not list tenants, so these are the ones that your groups and your kubeconfig's namespaces lead to",
    );
    unknown.into_iter().for_each(|gap| gaps.failed(&anyhow!(gap)));
    Ok(tenants.into_values().collect())
}

pub async fn rows(cluster: &Cluster, tenants: &[Found], gaps: &mut Gaps) -> Vec<Row> {
    let whole = tenants.iter().filter(|found| !found.is_summary);
    let places: Vec<_> = whole.flat_map(|found| Share::all(&found.tenant)).collect();
    // Whoever lives in one namespace may list quotas only there.
    let is_one = |first: &&str| places.iter().all(|it| it.namespace == *first);
    let scope = places.first().map(|it| &*it.namespace).filter(is_one);
    let scope = scope.filter(|it| names::is_dns_label(it)).unwrap_or_default();
    let quotas = match places.is_empty() {
        true => None,
        false => Quotas::list(cluster, scope).await.map_err(|error| gaps.failed(&error)).ok(),
    };
    let mut rows = Vec::new();
    for Found { tenant, is_summary } in tenants {
        let shares = match &quotas {
            _ if *is_summary => Share::read_each(cluster, tenant, gaps).await,
            Some(quotas) => quotas.shares_of(tenant),
            None => Share::all(tenant),
        };
        rows.push(Row::new(tenant, shares));
    }
    rows
}

/// The fullest key.
pub fn quota_cell(quota: Option<&[Use]>) -> (Style, String) {
    match quota.map(Use::fullest) {
        None => (WARY, "<unknown>".into()),
        Some(None) => (PLAIN, "<none>".into()),
        Some(Some(most)) => (if most.is_full() { BAD } else { PLAIN }, most.to_string()),
    }
}

pub fn age_at(now: Timestamp, then: Option<Timestamp>) -> String {
    then.map_or("<unknown>".into(), |then| age(now.duration_since(then).as_secs()))
}

fn age(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..10_800 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

impl Report for Listing {
    fn write(&self, page: &mut Page) {
        let has_trials = self.items.iter().any(|row| row.suspend_at.is_some());
        if !self.items.is_empty() {
            let always =
                ["NAME", "KIND", "NAMESPACE", "PROFILE", "PHASE", "REASON", "QUOTA", "AGE"];
            let names = always.into_iter().chain(has_trials.then_some("SUSPEND AT"));
            page.cells(names.map(|name| (PLAIN, name.into())));
        } else if self.unknown.is_empty() {
            page.line("No tenants found.");
        }
        let now = Timestamp::now();
        for row in &self.items {
            let cells = [
                (PLAIN, row.name.clone()),
                (PLAIN, row.kind.clone()),
                (PLAIN, row.target_namespace.clone()),
                (PLAIN, row.profile.as_deref().unwrap_or("<preset>").into()),
                (phase_style(row.phase), row.phase.to_string()),
                (PLAIN, row.reason.clone()),
                quota_cell(row.quota.as_deref()),
                (PLAIN, age_at(now, row.created)),
            ];
            let due = row.suspend_at.map_or("<none>".into(), |due| due.to_string());
            page.cells(cells.into_iter().chain(has_trials.then_some((PLAIN, due))));
        }
        self.unknown.write(page);
    }

    fn exit(&self) -> Exit {
        self.unknown.exit()
    }
}
