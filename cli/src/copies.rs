//! Which of Tenure's Secrets a namespace has. Their contents are never read.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, api::DynamicObject};
use tenure_shared::{
    api::{Credential, Origin, Part, Services},
    config::Config,
    namespace::NamespaceState,
    plan::credentials::{ObservedSecret, secret_name},
    rules,
    tenant::Tenant,
};

use crate::{
    cluster::{Cluster, OrCannot, is_forbidden},
    fleet::Fleet,
};

/// By name.
pub type Copies = BTreeMap<String, ObservedSecret>;

/// The names of the providers' Secrets.
pub fn credentials() -> impl Iterator<Item = String> {
    Credential::VARIANTS.iter().filter_map(|it| secret_name(it.part())).map(String::from)
}

/// Those of `names` that exist.
pub async fn read(
    cluster: &Cluster,
    namespace: &str,
    names: impl IntoIterator<Item = String>,
) -> Result<Copies> {
    let api = Api::<Secret>::namespaced(cluster.client.clone(), namespace);
    let mut copies = Copies::new();
    for name in names {
        let found = api.get_metadata_opt(&name).await;
        if let Some(found) = found.or_cannot(format_args!("read Secret {namespace}/{name}"))? {
            let bare = DynamicObject { types: None, metadata: found.metadata, data: ().into() };
            copies.insert(name, ObservedSecret::read(&bare));
        }
    }
    Ok(copies)
}

/// The sources of the chart's `sharedSecrets`, and whether they are only assumed to exist, as for
/// a user who may not read them.
pub async fn sources(cluster: &Cluster, config: &Config) -> Result<(Copies, bool)> {
    let names = || config.shared_secrets.iter().map(|it| it.name.clone());
    let assume =
        |name: String| (name.clone(), ObservedSecret::assumed(&config.namespace, &name, None));
    match read(cluster, &config.namespace, names()).await {
        Err(error) if is_forbidden(&error) => Ok((names().map(assume).collect(), true)),
        read => Ok((read?, false)),
    }
}

/// For a user who may not read Secrets: those that the stored tenant and its requests ask for.
pub fn assumed(stored: &Fleet, tenant: &Tenant, namespace: &NamespaceState) -> Copies {
    let (Ok(spec), true) = (&tenant.spec, rules::holds(&stored.config, tenant, namespace)) else {
        return Copies::new();
    };
    let asked = match namespace.origin() {
        None => Some(Credential::VARIANTS),
        Some((Origin::Request, name)) => {
            let request = stored.request(&tenant.target, name).filter(|it| it.is_served());
            request.and_then(|it| Some(&*it.spec.as_ref().ok()?.credentials))
        }
        Some((_, name)) => {
            spec.additional_namespaces.iter().find(|it| it.name == name).map(|it| &*it.credentials)
        }
    };
    let (mark, revision) = (tenant.mark(&stored.config), spec.credentials_revision);
    let parts = asked.unwrap_or_default().iter().map(|it| it.part());
    let issued = parts.filter(|part| is_in_service(tenant, *part));
    let names = issued.filter_map(secret_name);
    names
        .map(|name| (name.into(), ObservedSecret::issued(&namespace.name, name, &mark, revision)))
        .collect()
}

/// Whether the tenant's status lists the part, and so its home has that part's Secret.
pub fn is_in_service(tenant: &Tenant, part: Part) -> bool {
    let mut service = Services::default();
    service.replace(part, &tenant.status.services);
    service != Services::default()
}
