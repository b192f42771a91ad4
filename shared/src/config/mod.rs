//! The install's configuration: `config.json`, which the chart renders from its values.

mod fleet;
mod operators;
mod usage;

use std::{collections::BTreeMap, path::Path};

pub use fleet::*;
use kube::core::{ApiResource, GroupVersionKind};
pub use operators::*;
use serde::Deserialize;
use serde_json::Value;
pub use usage::UsageConfig;

#[doc(hidden)]
pub use crate::providers::ProviderLimits as Pace;
pub use crate::providers::{
    ProviderLimits,
    database::{DatabaseConfig, SslMode},
    identity::IdentityConfig,
    storage::{IamPolicy, StorageConfig, StorageCredentials},
};
use crate::{
    api::{Part, TenantProfileSpec},
    names,
    tenant::TenantKind,
    violation,
};

/// The operator that the OpenBao preset adds, and that OpenBaoTenants always get.
pub const OPENBAO_OPERATOR: &str = "openbao-operator";

/// The default is a default install with no provider.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// The prefix of the install's object names.
    pub name: String,
    /// The install's namespace.
    pub namespace: String,
    /// The webhook's host, when it runs outside the cluster.
    pub webhook_external_name: Option<String>,
    pub installation_id: String,
    pub namespace_prefix: String,
    /// Names, or prefixes that end in `*`. The chart adds the built-in ones, which the guards need too.
    pub protected_namespaces: Vec<String>,
    pub trusted_namespaces: Vec<String>,
    pub owner_cluster_roles: Vec<String>,
    pub max_concurrent_deletions: usize,
    pub concurrency: usize,
    /// The spec of the `default` profile, unless the admin keeps that profile.
    pub default_profile: Option<Value>,
    pub workload_operators: BTreeMap<String, WorkloadOperator>,
    pub object_kinds: Vec<ObjectKind>,
    pub shared_secrets: Vec<SharedSecret>,
    /// Whether the cluster adds a profile's `requiredNodeSelector` to each pod.
    pub fills_node_selector: bool,
    /// Whether the API server runs the admission plugin PodNodeSelector.
    pub has_pod_node_selector: bool,
    /// Whether the chart has installed the ban on pods, and lets the controller delete them.
    pub can_suspend: bool,
    pub openbao: Option<OpenBaoPreset>,
    /// `None` while usage is off.
    pub usage: Option<UsageConfig>,
    pub identity: Option<IdentityConfig>,
    pub storage: Option<StorageConfig>,
    pub database: Option<DatabaseConfig>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct OpenBaoPreset {
    /// The profile of every OpenBaoTenant.
    pub profile: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the configuration is not valid: {0}")]
pub struct ConfigError(String);

impl Default for Config {
    fn default() -> Self {
        let list = |items: &[&str]| items.iter().map(|item| item.to_string()).collect();
        Self {
            name: "tenure".into(),
            namespace: "tenure-system".into(),
            webhook_external_name: None,
            installation_id: "default".into(),
            namespace_prefix: "tenant-".into(),
            protected_namespaces: list(&["tenure-system", "default", "kube-*", "openshift*"]),
            trusted_namespaces: list(&["tenure-system"]),
            owner_cluster_roles: list(&["admin", "edit", "view"]),
            max_concurrent_deletions: 10,
            concurrency: 16,
            default_profile: None,
            workload_operators: BTreeMap::new(),
            object_kinds: Vec::new(),
            shared_secrets: Vec::new(),
            fills_node_selector: false,
            has_pod_node_selector: false,
            can_suspend: false,
            openbao: None,
            usage: None,
            identity: None,
            storage: None,
            database: None,
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let text = std::fs::read_to_string(path);
        Self::parse(&text.map_err(|error| ConfigError(format!("{}: {error}", path.display())))?)
    }

    /// Also compiles every CEL expression, so that a bad one stops start-up.
    pub fn parse(json: &str) -> Result<Self, ConfigError> {
        let config: Self =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
                .map_err(|error| ConfigError(error.to_string()))?;
        config.check().map_err(ConfigError)?;
        Ok(config)
    }

    fn check(&self) -> Result<(), String> {
        if !names::is_dns_label(&self.installation_id) {
            return Err(format!("installationId: {:?} must be a DNS label", self.installation_id));
        }
        if let Some(spec) = &self.default_profile {
            violation::decode::<TenantProfileSpec>("defaultProfile.spec", spec)
                .map_err(|violation| violation.to_string())?;
        }
        self.usage.iter().try_for_each(UsageConfig::check)?;
        self.workload_operators.iter().try_for_each(|(name, operator)| {
            operator.check().map_err(|fault| format!("workloadOperators.{name}.{fault}"))
        })
    }

    pub fn namespace_for(&self, slug: &str) -> String {
        format!("{}{slug}", self.namespace_prefix)
    }

    /// A slug has no `--`, so no two tenants can derive one namespace.
    pub fn additional_namespace(&self, slug: &str, name: &str) -> String {
        format!("{}{slug}--{name}", self.namespace_prefix)
    }

    pub fn protects(&self, namespace: &str) -> bool {
        self.protected_namespaces.iter().any(|entry| match entry.strip_suffix('*') {
            Some(prefix) => namespace.starts_with(prefix),
            None => namespace == entry,
        })
    }

    pub fn provides(&self, part: Part) -> bool {
        part == Part::Namespace || self.provider_limits(part).is_some()
    }

    /// `None` unless the part has a provider.
    pub fn provider_limits(&self, part: Part) -> Option<ProviderLimits> {
        part.provider()?.limits(self)
    }

    #[doc(hidden)]
    pub fn pace(&self, part: Part) -> Option<ProviderLimits> {
        self.provider_limits(part)
    }

    /// The kinds that this install serves.
    pub fn tenant_kinds(&self) -> impl Iterator<Item = TenantKind> {
        let served =
            |kind: &TenantKind| *kind != TenantKind::OpenBaoTenant || self.openbao.is_some();
        TenantKind::ALL.into_iter().filter(served)
    }

    pub fn has_pull_secrets(&self) -> bool {
        self.shared_secrets.iter().any(|it| it.image_pull)
    }

    pub fn bucket_prefix(&self) -> &str {
        self.storage.as_ref().map_or("", |storage| &storage.bucket_prefix)
    }
}

fn api_resource(api_version: &str, kind: &str, plural: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
}
