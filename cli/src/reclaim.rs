//! Calls off a drop that CloudNativePG has been asked for. It would go ahead without a controller.

use anyhow::Result;
use kube::{
    ResourceExt,
    api::{ApiResource, GroupVersionKind, Patch},
};
use serde_json::json;
use tenure_shared::{config::Config, names, process, tenant::Tenant};

use crate::{
    cluster::{Cluster, OrCannot},
    consent,
};

pub async fn keep_database(cluster: &Cluster, config: &Config, tenant: &Tenant) -> Result<()> {
    let has_begun = tenant.has_teardown_begun();
    let Some(database) = config.database.as_ref().filter(|_| has_begun) else { return Ok(()) };
    let (name, mark) = (names::cnpg_object(&tenant.slug), tenant.mark(config).to_string());
    for (kind, policy) in
        [("Database", "databaseReclaimPolicy"), ("DatabaseRole", "databaseRoleReclaimPolicy")]
    {
        let resource =
            ApiResource::from_gvk(&GroupVersionKind::gvk("postgresql.cnpg.io", "v1", kind));
        let (api, what) =
            (cluster.api(&resource, &database.namespace), format!("set {policy} on {kind} {name}"));
        let Some(found) = api.get_opt(&name).await.or_cannot(&what)? else { continue };
        if found.annotations().get(names::OWNER) == Some(&mark)
            && found.data["spec"][policy] != "retain"
        {
            let patch = json!({"metadata": {"uid": found.uid()}, "spec": {policy: "retain"}});
            let written = api.patch(&name, &consent::params(), &Patch::Merge(patch)).await;
            process::unless_gone(written).or_cannot(&what)?;
        }
    }
    Ok(())
}
