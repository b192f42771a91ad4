//! The objects that the plugin knows, and their names on the command line.

use std::fmt;

use anyhow::{Result, bail, ensure};
use kube::api::ApiResource;
use tenure_shared::{
    api::TenantProfile,
    names, process, request,
    tenant::{TenantKey, TenantKind},
};

use crate::cluster::Cluster;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Tenant(TenantKind),
    Profile,
    Request,
    /// Only as a fact that tenants in the same files rely on.
    Namespace,
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::Tenant(TenantKind::PlatformTenant),
        Self::Tenant(TenantKind::NamespaceTenant),
        Self::Tenant(TenantKind::OpenBaoTenant),
        Self::Profile,
        Self::Request,
        Self::Namespace,
    ];

    pub fn api_resource(self) -> ApiResource {
        match self {
            Self::Tenant(kind) => kind.api_resource(),
            Self::Profile => ApiResource::erase::<TenantProfile>(&()),
            Self::Request => request::api_resource(),
            Self::Namespace => process::namespace_resource(),
        }
    }

    pub fn is_namespaced(self) -> bool {
        self == Self::Request
            || matches!(self, Self::Tenant(kind) if kind != TenantKind::PlatformTenant)
    }

    fn is_called(self, word: &str) -> bool {
        let ApiResource { kind, plural, .. } = self.api_resource();
        let short = match self {
            Self::Tenant(TenantKind::PlatformTenant) => "pt",
            Self::Tenant(TenantKind::NamespaceTenant) => "nt",
            Self::Profile => "tprof",
            Self::Request => "nsreq",
            Self::Tenant(TenantKind::OpenBaoTenant) => &kind,
            Self::Namespace => return false,
        };
        [&kind, &plural, short].iter().any(|name| name.eq_ignore_ascii_case(word))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub kind: Kind,
    /// Empty if the kind has none, or if a file leaves it open.
    pub namespace: String,
    pub name: String,
}

impl Reference {
    /// `NAME`, or `KIND/NAME` as `kubectl get -o name` prints it.
    pub fn parse(text: &str, bare: TenantKind, namespace: &str) -> Result<Self> {
        let (kind, name) = match text.split_once('/') {
            None => (Kind::Tenant(bare), text),
            Some((word, name)) => {
                let short = word.split('.').next().unwrap_or(word);
                let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.is_called(short)) else {
                    bail!(
                        "{word:?} is not one of Tenure's kinds; use pt/NAME, nt/NAME, openbaotenant/NAME, tprof/NAME or nsreq/NAME"
                    );
                };
                (kind, name)
            }
        };
        ensure!(
            names::is_dns_subdomain(name),
            "{name:?} is not an object's name; use a-z, 0-9, hyphens and dots"
        );
        let namespace = if kind.is_namespaced() { namespace } else { "" };
        Ok(Self { kind, namespace: namespace.into(), name: name.into() })
    }

    /// A bare name is a PlatformTenant, or with `-n` a NamespaceTenant.
    pub fn given(cluster: &Cluster, text: &str) -> Result<Self> {
        let bare = match cluster.chosen_namespace {
            Some(_) => TenantKind::NamespaceTenant,
            None => TenantKind::PlatformTenant,
        };
        Self::parse(text, bare, cluster.namespace())
    }

    pub fn tenant(&self) -> Result<TenantKey> {
        let Kind::Tenant(kind) = self.kind else { bail!("{self} is not a tenant") };
        Ok(TenantKey { kind, namespace: self.namespace.clone(), name: self.name.clone() })
    }
}

impl From<&TenantKey> for Reference {
    fn from(TenantKey { kind, namespace, name }: &TenantKey) -> Self {
        Self { kind: Kind::Tenant(*kind), namespace: namespace.clone(), name: name.clone() }
    }
}

impl From<&request::StoredRequest> for Reference {
    fn from(request: &request::StoredRequest) -> Self {
        Self { kind: Kind::Request, namespace: request.home.clone(), name: request.name.clone() }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.api_resource().kind, self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> String {
        let parsed = Reference::parse(text, TenantKind::PlatformTenant, "team");
        parsed.map_or_else(|error| error.to_string(), |reference| reference.to_string())
    }

    #[test]
    fn names_are_read_as_kubectl_writes_them() {
        for text in ["acme", "pt/acme", "PlatformTenant/acme", "platformtenant.tenure.dev/acme"] {
            assert_eq!(parse(text), "PlatformTenant acme");
        }
        assert_eq!(parse("namespacetenants/home"), "NamespaceTenant team/home");
        assert_eq!(parse("nsreq/pr-1"), "NamespaceRequest team/pr-1");
        assert_eq!(parse("tprof/gold"), "TenantProfile gold");
        assert!(parse("namespace/acme").contains("not one of Tenure's kinds"));
        assert!(parse("pt/../acme").contains("not an object's name"));
    }
}
