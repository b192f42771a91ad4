//! `get`: the fleet at a glance. It needs no access to the install, so a team can run it too.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use tenure_shared::{
    api::Phase,
    config::Config,
    mark::Mark,
    names,
    plan::{children::ChildKind, status},
    tenant::{Tenant, TenantKind},
};

use crate::{
    cluster::Cluster,
    output::{BAD, Exit, PLAIN, Page, Report, WARY, phase_style},
    quota::Use,
    reference::{Kind, Reference},
    remedy,
};

#[derive(Serialize)]
pub struct Listing {
    items: Vec<Row>,
    unknown: Vec<String>,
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
    /// `None` if it could not be read.
    pub quota: Option<Vec<Use>>,
}

impl Row {
    pub fn new(tenant: &Tenant, quota: Option<Vec<Use>>) -> Self {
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
            quota,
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
    let config = Config::default();
    let mut tenants = Vec::new();
    for text in named {
        tenants.push(cluster.tenant(&config, &Reference::given(cluster, text)?.tenant()?).await?);
    }
    let mut unknown = Vec::new();
    if named.is_empty() {
        let labels = selector.as_deref().unwrap_or_default();
        let is_in_scope = |kind: &_| namespace.is_none() || Kind::Tenant(*kind).is_namespaced();
        for kind in TenantKind::ALL.into_iter().filter(is_in_scope) {
            match cluster.tenants_of(&config, kind, namespace.unwrap_or_default(), labels).await {
                Ok(listed) => tenants.extend(listed),
                // With nothing to show yet, it is a plain failure.
                Err(error) if tenants.is_empty() && kind != TenantKind::OpenBaoTenant => {
                    return Err(error);
                }
                Err(error) => unknown.push(format!("{error:#}")),
            }
        }
        // Without the preset, these are another provisioner's.
        tenants.retain(|it| it.key.kind != TenantKind::OpenBaoTenant || it.has_finalizer());
        if let (Some(namespace), None) = (namespace, selector) {
            match holder_from_elsewhere(cluster, &config, namespace).await {
                Ok(holder) => tenants.extend(holder),
                Err(error) => unknown.push(format!("{error:#}")),
            }
        }
    }

    let is_one = |first: &&str| tenants.iter().all(|tenant| target(tenant) == *first);
    let scope = tenants.first().map(target).filter(is_one).filter(|it| names::is_dns_label(it));
    let resource = ChildKind::ResourceQuota.api_resource();
    let quotas = match tenants.is_empty() {
        true => Ok(Vec::new()),
        false => {
            cluster.list(&resource, scope.unwrap_or_default(), names::INSTALLATION_LABEL).await
        }
    };
    let quotas = quotas.map_err(|error| unknown.push(format!("{error:#}"))).ok();
    // By its mark, so that the loser of a claim is not shown the winner's use.
    let by_owner = quotas.as_ref().map(|quotas| {
        let owned = quotas.iter().filter_map(|quota| {
            let mark = Mark::parse(quota.metadata.annotations.as_ref()?.get(names::OWNER)?)?;
            Some(((mark.tenant, quota.metadata.namespace.clone()?), Use::of(&quota.data)))
        });
        owned.collect::<BTreeMap<_, _>>()
    });
    let row = |tenant: &Tenant| {
        let key = (tenant.key.clone(), target(tenant).to_owned());
        Row::new(tenant, by_owner.as_ref().map(|uses| uses.get(&key).cloned().unwrap_or_default()))
    };
    Ok(Listing { items: tenants.iter().map(row).collect(), unknown })
}

async fn holder_from_elsewhere(
    cluster: &Cluster,
    config: &Config,
    namespace: &str,
) -> Result<Option<Tenant>> {
    let mark = cluster.find_namespace(namespace).await?.and_then(|namespace| namespace.mark());
    match mark.filter(|mark| !mark.retained && mark.tenant.namespace != namespace) {
        Some(mark) => cluster.find_tenant(config, &mark.tenant).await,
        None => Ok(None),
    }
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
        if !self.items.is_empty() {
            page.header([
                "NAME",
                "KIND",
                "NAMESPACE",
                "PROFILE",
                "PHASE",
                "REASON",
                "QUOTA",
                "AGE",
            ]);
        } else if self.unknown.is_empty() {
            page.line("No tenants found.");
        }
        let now = Timestamp::now();
        for row in &self.items {
            let quota = match row.quota.as_deref().map(Use::fullest) {
                None => (WARY, "<unknown>".into()),
                Some(None) => (PLAIN, "<none>".into()),
                Some(Some(most)) => (if most.is_full() { BAD } else { PLAIN }, most.to_string()),
            };
            page.row([
                (PLAIN, row.name.clone()),
                (PLAIN, row.kind.clone()),
                (PLAIN, row.target_namespace.clone()),
                (PLAIN, row.profile.as_deref().unwrap_or("<preset>").into()),
                (phase_style(row.phase), row.phase.to_string()),
                (PLAIN, row.reason.clone()),
                quota,
                (PLAIN, age(now.duration_since(row.created.unwrap_or(now)).as_secs())),
            ]);
        }
        page.unknown("", &self.unknown);
    }

    fn exit(&self) -> Exit {
        if self.unknown.is_empty() { Exit::Clean } else { Exit::Failed }
    }
}
