//! What the files or the cluster hold. All of the import's reading is here.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};
use tenure_shared::{
    config::Config,
    namespace::NamespaceState,
    plan::children::ChildKind,
    team::amounts::{Millis, to_millis},
};

use crate::{
    args::Files,
    cluster::Cluster,
    files::{Input, Placement},
    fleet::Fleet,
    import::fields::is_blank,
    reference::Kind,
    validate::bare_namespace,
};

const GROUP: &str = "capsule.clastix.io";

/// These act on tenants too, and are only named.
const OTHER_KINDS: [&str; 6] = [
    "GlobalTenantResource",
    "TenantResource",
    "ResourcePool",
    "GlobalResourceQuota",
    "GlobalCustomQuota",
    "CustomQuota",
];

#[derive(Default)]
pub struct Inventory {
    pub tenants: BTreeMap<String, Value>,
    pub tenant_owners: Vec<Value>,
    /// Capsule's other objects, each as a kind and a name.
    pub others: Vec<String>,
    /// By namespace, as its ResourceQuotas have counted it.
    pub used: BTreeMap<String, Millis>,
    /// The install's configuration, the namespaces, and Tenure's own tenants.
    pub fleet: Fleet,
    pub knows_install: bool,
    /// Whether a namespace that is not here does not exist.
    pub is_cluster: bool,
    /// What could not be read.
    pub unknown: Vec<String>,
}

impl Inventory {
    pub fn from_files(files: &Files, config: Option<Config>) -> Result<Self> {
        Self::from_input(Input::read(files, Placement::default())?, config)
    }

    pub fn from_input(input: Input, config: Option<Config>) -> Result<Self> {
        // A document that cannot be read may be a Tenant, or one of its namespaces.
        if let Some(problem) = input.problems.iter().find(|it| it.object.is_none()) {
            bail!("{}: {}", problem.place(), problem.message);
        }
        let mut inventory = Self { knows_install: config.is_some(), ..Self::default() };
        inventory.fleet.config = config.unwrap_or_default();
        for manifest in input.manifests.iter().filter(|it| it.reference.kind == Kind::Namespace) {
            let namespace = bare_namespace(NamespaceState::read(&manifest.object));
            inventory.fleet.namespaces.insert(namespace.name.clone(), namespace);
        }
        for (source, object) in input.foreign {
            inventory.add(object).with_context(|| source.to_string())?;
        }
        Ok(inventory)
    }

    pub async fn from_cluster(cluster: &Cluster) -> Result<Self> {
        let mut inventory = Self { is_cluster: true, ..Self::default() };
        let served = inventory.read(cluster, &resource("Tenant")).await?;
        ensure!(
            served,
            "the cluster has no Tenants of {GROUP}/v1beta2; give them in files with -f"
        );
        inventory.read(cluster, &resource("TenantOwner")).await?;
        inventory.read(cluster, &ChildKind::ResourceQuota.api_resource()).await?;
        for kind in OTHER_KINDS {
            if let Err(error) = inventory.read(cluster, &resource(kind)).await {
                inventory.unknown.push(format!("{error:#}"));
            }
        }
        match cluster.config().await {
            Ok(config) => {
                inventory.fleet = Fleet::read(cluster, config).await?;
                inventory.knows_install = true;
            }
            // An admin may want to see the result before installing Tenure.
            Err(error) => {
                inventory.unknown.push(format!("{error:#}"));
                inventory.fleet.namespaces = cluster.namespaces("").await?;
            }
        }
        Ok(inventory)
    }

    /// False if the cluster has no such resource.
    async fn read(&mut self, cluster: &Cluster, resource: &ApiResource) -> Result<bool> {
        let Some(listed) = cluster.list_if_served(resource, "", "").await? else {
            return Ok(false);
        };
        for object in listed {
            // The items of a built-in kind's list do not say what they are.
            let mut object = json!(object);
            object["apiVersion"] = json!(resource.api_version);
            object["kind"] = json!(resource.kind);
            self.add(object)?;
        }
        Ok(true)
    }

    fn add(&mut self, object: Value) -> Result<()> {
        let text =
            |at: &str| object.pointer(at).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (version, kind, name) = (text("/apiVersion"), text("/kind"), text("/metadata/name"));
        match (version.split_once('/').unwrap_or(("", &version)), &*kind) {
            ((GROUP, "v1beta1" | "v1beta2"), "Tenant") => {
                ensure!(!name.is_empty(), "a Tenant has no metadata.name");
                let is_new = self.tenants.insert(name.clone(), object).is_none();
                ensure!(is_new, "the Tenant {name} is given twice; keep one");
            }
            ((GROUP, _), "Tenant") => {
                bail!("the Tenant {name} is of {version}; export it as v1beta2")
            }
            ((GROUP, _), "TenantOwner") => self.tenant_owners.push(object),
            // One that a Tenant's rule made is reported with that rule.
            ((GROUP, _), kind)
                if OTHER_KINDS.contains(&kind)
                    && text("/metadata/ownerReferences/0/kind") != "Tenant" =>
            {
                self.others.push(format!("{kind} {name}"));
            }
            (("", "v1"), "ResourceQuota") if !is_scoped(&object["spec"]) => {
                let counted = serde_json::from_value(object["status"]["used"].clone());
                let used = self.used.entry(text("/metadata/namespace")).or_default();
                for (key, amount) in to_millis(&counted.unwrap_or_default()) {
                    used.entry(key).and_modify(|it| *it = amount.max(*it)).or_insert(amount);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Whether a quota counts only some of the pods.
pub fn is_scoped(quota: &Value) -> bool {
    !is_blank(&quota["scopes"]) || !is_blank(&quota["scopeSelector"])
}

fn resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1beta2", kind))
}
