//! Settings of the three providers. Their credentials are in mounted Secrets, not here.

use serde::Deserialize;

/// How hard the controller may press a provider.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderLimits {
    /// The deadline of one call.
    pub timeout_seconds: u64,
    /// How many tenants are worked on at once.
    pub concurrency: usize,
    /// The mean time between two checks of a converged tenant.
    pub resync_seconds: u64,
}

#[doc(hidden)]
pub use ProviderLimits as Pace;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IdentityConfig {
    pub url: String,
    pub realm: String,
    pub client_id: String,
    /// What the API server puts before the groups of an OIDC token.
    pub groups_prefix: String,
    #[serde(flatten)]
    pub pace: ProviderLimits,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StorageConfig {
    pub endpoint: String,
    /// Empty: the same as `endpoint`, as for the next two.
    pub tenant_endpoint: String,
    pub iam_endpoint: String,
    pub sts_endpoint: String,
    pub region: String,
    pub path_style: bool,
    pub bucket_prefix: String,
    pub credentials: StorageCredentials,
    #[serde(default)]
    pub iam_policy: IamPolicy,
    pub sts_role_arn: String,
    pub sts_duration_seconds: u32,
    #[serde(flatten)]
    pub pace: ProviderLimits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StorageCredentials {
    Iam,
    Sts,
    None,
}

/// How an IAM user is given its policy. SeaweedFS widens inline policies; Ceph RGW has no others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IamPolicy {
    #[default]
    Managed,
    Inline,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseConfig {
    /// The CloudNativePG Cluster, and its namespace.
    pub cluster: String,
    pub namespace: String,
    pub host: String,
    pub port: u16,
    pub ssl_mode: SslMode,
    #[serde(flatten)]
    pub pace: ProviderLimits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SslMode {
    Disable,
    Require,
    VerifyFull,
}
