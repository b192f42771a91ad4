//! `retain` and `confirm-delete`: the two answers to a deletion.

use anyhow::{Result, bail, ensure};
use kube::api::{Patch, PatchParams};
use serde::Serialize;
use serde_json::{Value, json};
use tenure_shared::{
    api::{DeletionPolicy, DeletionStage},
    config::Config,
    names,
    plan::deletion,
    rules,
    tenant::{Tenant, TenantKind},
};

use crate::{
    cluster::{Cluster, OrCannot},
    output::{BAD, BOLD, Exit, Page, Report, WARY},
    reference::Reference,
};

pub const FIELD_MANAGER: &str = "kubectl-tenure";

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

/// It reads nothing but the tenant, so that nothing else can stand in its way.
pub async fn retain(cluster: &Cluster, named: &[String]) -> Results {
    let mut results = Results::default();
    for text in named {
        let retained = async {
            let tenant = platform_tenant(cluster, &Config::default(), text).await?;
            set_retain(cluster, &tenant).await?;
            Ok(match (tenant.deleted, tenant.status.deletion) {
                (None, _) => "deleting it will keep its data",
                (_, Some(DeletionStage::Purging)) => {
                    "the purge stops; what it has destroyed is gone"
                }
                _ => "its data is kept; to bring it back, create it again with spec.adopt",
            }
            .into())
        };
        results.add(text, retained.await);
    }
    results
}

pub async fn confirm_delete(cluster: &Cluster, named: &[String]) -> Result<Results> {
    let config = cluster.config().await?;
    let mut results = Results::default();
    for text in named {
        let confirmed = async {
            let tenant = platform_tenant(cluster, &config, text).await?;
            check_confirmable(&tenant)?;
            let consent = json!({"metadata": {"annotations": {names::CONFIRM_DELETE: tenant.uid}}});
            edit(cluster, &tenant, consent).await?;
            Ok(format!(
                "confirmed; this destroys {}",
                deletion::inventory(&config, &tenant).join(", ")
            ))
        };
        results.add(text, confirmed.await);
    }
    Ok(results)
}

/// Consent given early would lie in wait for an accident.
fn check_confirmable(tenant: &Tenant) -> Result<()> {
    ensure!(tenant.deleted.is_some(), "it has not been deleted, so there is nothing to confirm");
    ensure!(deletion::destroys(tenant), "it is being retained, so nothing is to be destroyed");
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

pub async fn set_retain(cluster: &Cluster, tenant: &Tenant) -> Result<()> {
    edit(cluster, tenant, json!({"spec": {"deletionPolicy": DeletionPolicy::Retain}})).await
}

/// A merge patch. The UID keeps it off a newer tenant of the same name.
pub async fn edit(cluster: &Cluster, tenant: &Tenant, mut patch: Value) -> Result<()> {
    patch["metadata"]["uid"] = tenant.uid.clone().into();
    let (api, patch) = (cluster.api_of(&tenant.key), Patch::Merge(patch));
    let written = api.patch(&tenant.key.name, &params(), &patch).await;
    written.map(drop).or_cannot(format_args!("change {}", tenant.key))
}

fn params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

impl Report for Results {
    fn write(&self, page: &mut Page) {
        for TenantResult { tenant, ok, message } in &self.items {
            let (style, label) = if *ok { (BOLD, "") } else { (BAD, "error: ") };
            page.styled("", style, format!("{label}{tenant}: "), message);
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
