//! What a profile has put in a namespace: its objects, its shared Secrets and their place in the
//! `default` ServiceAccount.

use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::ApiResource;
use serde::Deserialize;
use serde_json::Value;
use tenure_shared::{
    config::{Config, SharedSecret},
    namespace::NamespaceState,
    plan::{ObservedNamespace, credentials::ObservedSecret, shared_secrets::ObservedAccount},
    policy::{
        Variables,
        objects::{self, ObservedObject},
    },
    rules,
    tenant::Tenant,
};

use crate::{
    cluster::{Cluster, OrCannot, is_forbidden},
    copies::{self, Copies},
    fleet::Fleet,
};

#[derive(Default)]
pub struct ProfileContents {
    /// Other people's too.
    pub objects: Vec<ObservedObject>,
    pub secrets: Copies,
    pub account: Option<ObservedAccount>,
    /// What the stored profile asks for, each with its place in `objectKinds`.
    pub asked: Vec<(usize, Value)>,
    /// Some of it could not be read.
    pub is_assumed: bool,
}

impl ProfileContents {
    pub const NONE: Self = Self {
        objects: Vec::new(),
        secrets: Copies::new(),
        account: None,
        asked: Vec::new(),
        is_assumed: false,
    };

    /// What the user may not read is taken to be as the stored profile asks.
    pub async fn read(
        cluster: &Cluster,
        stored: &Fleet,
        tenant: &Tenant,
        namespace: &NamespaceState,
    ) -> Result<Self> {
        let (config, name) = (&stored.config, &namespace.name);
        let mut found = Self::assumed(stored, tenant, namespace);
        for (i, kind) in config.object_kinds.iter().enumerate() {
            let listed = if_allowed(cluster.list_if_served(&kind.api_resource(), name, "").await)?;
            found.is_assumed |= listed.is_none();
            if let Some(listed) = listed {
                found.objects.retain(|it| it.kind != i);
                found.objects.extend(listed.iter().flatten().map(|it| ObservedObject::read(i, it)));
            }
        }
        let secrets = if_allowed(read_secrets(cluster, config, name).await)?;
        let account = if_allowed(read_account(cluster, config, name).await)?;
        found.is_assumed |= secrets.is_none() || account.is_none();
        found.secrets = secrets.unwrap_or(found.secrets);
        found.account = account.unwrap_or(found.account);
        Ok(found)
    }

    fn assumed(stored: &Fleet, tenant: &Tenant, namespace: &NamespaceState) -> Self {
        let (config, name) = (&stored.config, &namespace.name);
        let mut assumed = Self { account: Some(ObservedAccount::default()), ..Self::NONE };
        let tenant = stored.tenant(&tenant.key).filter(|it| rules::holds(config, it, namespace));
        let profile = tenant.and_then(|it| stored.profiles.get(it.profile_name())?.as_ref().ok());
        let Some((tenant, profile)) = tenant.zip(profile) else { return assumed };
        let (mark, variables) =
            (tenant.mark(config), Variables { slug: &tenant.slug, namespace: name });
        for object in objects::resolve(Some(config), profile, variables).into_iter().flatten() {
            let (kind, manifest) =
                (object.kind_in(config).unwrap_or_default(), object.manifest(&mark, name));
            assumed.objects.extend(
                Deserialize::deserialize(&manifest).map(|it| ObservedObject::read(kind, &it)),
            );
            assumed.asked.push((kind, manifest));
        }
        let has_left = tenant.status.namespaces.iter().any(|it| it.namespace == *name && it.left);
        let gets = |it: &&SharedSecret| {
            profile.shared_secrets.contains(&it.name)
                && !has_left
                && !tenant.key.is_self_service(config)
        };
        for shared in config.shared_secrets.iter().filter(gets) {
            let copy = shared.copy_name();
            assumed.secrets.insert(copy.clone(), ObservedSecret::assumed(name, &copy, Some(&mark)));
            assumed
                .account
                .get_or_insert_default()
                .pull_secrets
                .extend(shared.image_pull.then_some(copy));
        }
        assumed
    }

    pub fn add_to(&self, observed: &mut ObservedNamespace) {
        observed.profile_objects = self.objects.iter().cloned().map(Arc::new).collect();
        observed.secrets.extend(self.secrets.clone());
        observed.account = self.account.clone().map(Arc::new);
    }
}

pub async fn read_secrets(cluster: &Cluster, config: &Config, namespace: &str) -> Result<Copies> {
    copies::read(cluster, namespace, config.shared_secrets.iter().map(SharedSecret::copy_name))
        .await
}

pub async fn read_account(
    cluster: &Cluster,
    config: &Config,
    namespace: &str,
) -> Result<Option<ObservedAccount>> {
    if !config.has_pull_secrets() {
        return Ok(None);
    }
    let found =
        cluster.api(&ApiResource::erase::<ServiceAccount>(&()), namespace).get_opt("default").await;
    let found = found.or_cannot(format_args!("read ServiceAccount {namespace}/default"))?;
    Ok(found.as_ref().map(ObservedAccount::read))
}

fn if_allowed<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if is_forbidden(&error) => Ok(None),
        read => read.map(Some),
    }
}
