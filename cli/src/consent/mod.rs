//! `retain` and `confirm-delete`: the two answers to a deletion.

pub(crate) mod request;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde::Serialize;
use serde_json::{Value, json};
use tenure_shared::{
    api::{DeletionPolicy, DeletionStage},
    config::Config,
    names,
    plan::deletion,
    process::Writer,
    rules,
    tenant::{Tenant, TenantKind},
};

use crate::{
    cluster::{Cluster, OrCannot},
    output::{BAD, BOLD, Exit, Page, Report, WARY},
    reclaim,
    reference::Reference,
    retained::Estate,
};

const FIELD_MANAGER: &str = "kubectl-tenure";

/// How it went for each tenant. One's failure does not stop the rest.
#[derive(Default, Serialize)]
pub struct Results {
    pub items: Vec<TenantResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Nothing was done, for want of `--yes`.
    #[serde(skip)]
    pub is_preview: bool,
}

#[derive(Serialize)]
pub struct TenantResult {
    tenant: String,
    ok: bool,
    message: String,
}

impl Results {
    pub fn add(&mut self, tenant: impl ToString, result: Result<String>) {
        let (tenant, ok) = (tenant.to_string(), result.is_ok());
        let message = result.unwrap_or_else(|error| format!("{error:#}"));
        self.items.push(TenantResult { tenant, ok, message });
    }
}

/// Until `Retain` is stored it reads nothing but the tenant, so that nothing can stand in its way.
pub async fn retain(cluster: &Cluster, named: &[String]) -> Results {
    let mut results = Results::default();
    for text in named {
        let retained = async {
            if let Some(named) = request::named(cluster, text) {
                return request::retain(cluster, &named).await;
            }
            let tenant = match platform_tenant(cluster, &Config::default(), text).await {
                Ok(named) => named,
                Err(error) => with_slug(cluster, text).await.ok_or(error)?,
            };
            let tenant = set_retain(cluster, &tenant, tenant.deleted.is_some()).await?;
            let back =
                format!("to bring back what is kept: kubectl tenure restore {}", tenant.key.name);
            Ok(match (tenant.deleted, tenant.status.deletion) {
                (None, _) => "deleting it will keep its data".into(),
                (_, Some(DeletionStage::Purging)) => {
                    let kept = async {
                        reclaim::keep_database(cluster, &cluster.config().await?, &tenant).await
                    };
                    let unsure = kept.await.err().map(|error| {
                        format!("; only a running controller can call off a pending drop, as this command {error:#}")
                    });
                    format!(
                        "the purge stops; what it has destroyed is gone, and a call that is under \
                         way may still finish{}; {back}",
                        unsure.unwrap_or_default()
                    )
                }
                _ => format!("its data is kept; {back}"),
            })
        };
        results.add(text, retained.await);
    }
    results
}

pub async fn confirm_delete(cluster: &Cluster, named: &[String], now: bool) -> Result<Results> {
    // An owner cannot read it, and does not need it for a request.
    let config = match named.iter().all(|text| request::named(cluster, text).is_some()) {
        true => Config::default(),
        false => cluster.config().await?,
    };
    let mut results = Results::default();
    for text in named {
        let confirmed = async {
            if let Some(named) = request::named(cluster, text) {
                return request::confirm_delete(cluster, &named, now).await;
            }
            let tenant = platform_tenant(cluster, &config, text).await?;
            let tenant = confirm_deletion(cluster, &tenant, now).await?;
            let doomed = deletion::inventory(&config, &tenant).join(", ");
            Ok(format!(
                "confirmed; {} this destroys {doomed}",
                beginning(&tenant, Timestamp::now())
            ))
        };
        results.add(text, confirmed.await);
    }
    Ok(results)
}

/// Turns a deletion that is under way into a retention, with no more grace period.
pub async fn retain_now(cluster: &Cluster, tenant: &Tenant) -> Result<()> {
    let retaining = set_retain(cluster, tenant, true).await?;
    reclaim::keep_database(cluster, &cluster.config().await?, &retaining).await
}

/// Lets a deletion past the brake and, if `now`, past its grace period.
pub async fn confirm_deletion(cluster: &Cluster, tenant: &Tenant, now: bool) -> Result<Tenant> {
    check_confirmable(tenant)?;
    edit(cluster, tenant, consent(&tenant.uid, now)).await
}

/// The patch that [`confirm_deletion`] sends.
pub fn consent(uid: &str, now: bool) -> Value {
    let keys = [names::CONFIRM_DELETE].into_iter().chain(now.then_some(names::PURGE_NOW));
    json!({"metadata": {"annotations": Value::from_iter(keys.map(|key| (key, uid)))}})
}

/// When a confirmed purge begins.
fn beginning(tenant: &Tenant, now: Timestamp) -> String {
    let due = deletion::purge_after(tenant, tenant.deleted.unwrap_or(now), None);
    match due > now && !tenant.has_consent(names::PURGE_NOW) {
        true => format!("the purge begins at {due}, or with --now at once, and"),
        false => "the purge begins now, and".into(),
    }
}

/// For a tenant that was deleted under `Retain`, and may be waiting out its grace period.
pub fn how_to_purge_retaining(tenant: &Tenant) -> String {
    let name = &tenant.key.name;
    let first = match tenant.status.deletion {
        Some(DeletionStage::Retaining) => "wait until it is gone, and then".into(),
        _ => format!("end its grace period with kubectl tenure retain {name}, and once it is gone"),
    };
    format!("to destroy it, {first} run kubectl tenure purge {name}")
}

/// Consent given early would lie in wait for an accident.
pub fn check_confirmable(tenant: &Tenant) -> Result<()> {
    ensure!(tenant.deleted.is_some(), "it has not been deleted, so there is nothing to confirm");
    ensure!(
        deletion::destroys(tenant),
        "it is being retained, so nothing is to be destroyed; {}",
        how_to_purge_retaining(tenant)
    );
    match rules::check_delete(tenant).as_ref().or(tenant.spec.as_ref().err()) {
        Some(holds_it) => bail!("{holds_it}"),
        None => Ok(()),
    }
}

async fn platform_tenant(cluster: &Cluster, config: &Config, text: &str) -> Result<Tenant> {
    let key = Reference::parse(text, TenantKind::PlatformTenant, cluster.namespace())?.tenant()?;
    ensure!(key.is_platform(), "deleting a {} destroys nothing; name a PlatformTenant", key.kind);
    cluster.tenant(config, &key).await
}

/// So that the word which began a purge also stops it.
async fn with_slug(cluster: &Cluster, text: &str) -> Option<Tenant> {
    let tenants = cluster.tenants_of(&Config::default(), TenantKind::PlatformTenant, "", "").await;
    let estate = Estate { tenants: tenants.ok()?, ..Estate::default() };
    estate.tenant(&estate.slug(text).ok()??).cloned()
}

/// If `at_once`, its deletion withdraws its access with no grace period.
pub async fn set_retain(cluster: &Cluster, tenant: &Tenant, at_once: bool) -> Result<Tenant> {
    let mut patch = json!({"spec": {"deletionPolicy": DeletionPolicy::Retain}});
    if at_once {
        patch["metadata"] = json!({"annotations": {names::RETAIN_NOW: tenant.uid}});
    }
    edit(cluster, tenant, patch).await
}

/// A merge patch. The UID keeps it off a newer tenant of the same name.
pub async fn edit(cluster: &Cluster, tenant: &Tenant, mut patch: Value) -> Result<Tenant> {
    patch["metadata"]["uid"] = tenant.uid.clone().into();
    let (api, patch) = (cluster.api_of(&tenant.key), Patch::Merge(patch));
    let written = api.patch(&tenant.key.name, &params(), &patch).await;
    let written = written.or_cannot(format_args!("change {}", tenant.key))?;
    // The install's settings decide only the default namespace, which is known already.
    let read = Tenant::read(&Config::default(), tenant.key.kind, &written);
    Ok(Tenant { target: tenant.target.clone(), ..read })
}

pub fn writer(cluster: &Cluster) -> Writer<'_> {
    Writer { client: &cluster.client, field_manager: FIELD_MANAGER }
}

pub fn params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

impl Report for Results {
    fn write(&self, page: &mut Page) {
        for TenantResult { tenant, ok, message } in &self.items {
            let (style, label) = if *ok { (BOLD, "") } else { (BAD, "error: ") };
            page.message("", style, format!("{label}{tenant}: "), message);
        }
        self.notes.iter().for_each(|note| page.styled("", WARY, "note: ", note));
    }

    fn exit(&self) -> Exit {
        match (self.items.iter().all(|item| item.ok), self.is_preview) {
            (false, _) => Exit::Failed,
            (true, true) => Exit::Found,
            (true, false) => Exit::Clean,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::acme;

    #[test]
    fn a_confirmation_says_when_the_purge_begins() {
        let mut tenant =
            acme(json!({"metadata": {"uid": "u", "deletionTimestamp": "2026-01-01T00:00:00Z"},
            "status": {"purgeAfter": "2026-01-04T00:00:00Z"}}));
        let at = |tenant: &Tenant, day: &str| {
            beginning(tenant, format!("{day}T00:00:00Z").parse().unwrap())
        };
        assert!(at(&tenant, "2026-01-02").contains("at 2026-01-04T00:00:00Z, or with --now"));
        assert!(at(&tenant, "2026-01-05").contains("begins now"));
        tenant.annotations.insert(names::PURGE_NOW.into(), "u".into());
        assert!(at(&tenant, "2026-01-02").contains("begins now"));
    }

    #[test]
    fn only_a_tenant_that_still_waits_is_told_to_end_its_grace_period() {
        let remedy = |stage| how_to_purge_retaining(&acme(json!({"status": {"deletion": stage}})));
        assert!(remedy("Waiting").contains("end its grace period with kubectl tenure retain acme"));
        assert_eq!(
            remedy("Retaining"),
            "to destroy it, wait until it is gone, and then run kubectl tenure purge acme"
        );
    }

    #[test]
    fn only_a_deletion_that_would_destroy_can_be_confirmed() {
        let deleted = |spec| {
            acme(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}, "spec": spec}))
        };
        let refusal = |tenant| check_confirmable(&tenant).unwrap_err().to_string();
        assert!(check_confirmable(&deleted(json!({}))).is_ok());
        assert!(refusal(acme(json!({}))).contains("has not been deleted"));
        assert!(refusal(deleted(json!({"deletionPolicy": "Retain"}))).contains("being retained"));
        assert!(
            refusal(deleted(json!({"deletionProtection": true}))).contains("DeletionProtected")
        );
    }
}
