//! Tenants, profiles and namespaces, as the cluster holds them or as files would leave them.

use std::collections::BTreeMap;

use anyhow::Result;
use kube::ResourceExt;
use tenure_shared::{
    config::Config,
    names,
    namespace::NamespaceState,
    plan::Observed,
    rules::{self, Claim, Facts},
    tenant::{Profile, Tenant, TenantKey, read_profile},
};

use crate::{cluster::Cluster, contents::Contents, reference::Kind};

#[derive(Clone, Default)]
pub struct Fleet {
    pub config: Config,
    pub profiles: BTreeMap<String, Profile>,
    pub namespaces: BTreeMap<String, NamespaceState>,
    pub tenants: BTreeMap<TenantKey, Tenant>,
}

impl Fleet {
    pub async fn read(cluster: &Cluster, config: Config) -> Result<Self> {
        let (profiles, namespaces) = (Kind::Profile.api_resource(), Kind::Namespace.api_resource());
        let (profiles, namespaces, tenants) = futures::try_join!(
            cluster.list(&profiles, "", ""),
            cluster.list(&namespaces, "", ""),
            cluster.tenants(&config),
        )?;
        Ok(Self {
            config,
            profiles: profiles.iter().map(|it| (it.name_any(), read_profile(it))).collect(),
            namespaces: namespaces
                .iter()
                .map(|it| (it.name_any(), NamespaceState::read(it)))
                .collect(),
            tenants: tenants.into_iter().map(|tenant| (tenant.key.clone(), tenant)).collect(),
        })
    }

    /// What the controller goes by.
    pub fn surroundings(&self, tenant: &Tenant) -> Facts<'_> {
        Facts {
            profile: self.profiles.get(tenant.profile_name()),
            namespace: self.namespaces.get(&tenant.target),
            ..Facts::default()
        }
    }

    /// The plan's input, but for the policies. `contents` are those of the tenant's namespace.
    pub fn observed(&self, tenant: &Tenant, contents: &Contents) -> Observed {
        let profile_of = |tenant: &Tenant| self.profiles.get(tenant.profile_name()).cloned();
        let mut home = contents.observed(&self.config, self.namespaces.get(&tenant.target));
        let rivals =
            self.tenants.values().filter(|it| it.target == tenant.target && it.key != tenant.key);
        home.rivals = rivals.map(|rival| (rival.clone().into(), profile_of(rival))).collect();
        Observed {
            profile: profile_of(tenant),
            namespaces: [(tenant.target.clone(), home)].into(),
            ..Observed::default()
        }
    }

    /// What the webhook goes by.
    pub fn facts(&self, tenant: &Tenant) -> Facts<'_> {
        let rival = |clashes: &dyn Fn(&Tenant) -> bool| {
            let mut platform = self.tenants.values().take_while(|other| other.key.is_platform());
            platform.find(|other| clashes(other) && other.key != tenant.key).map(|other| &other.key)
        };
        Facts {
            same_slug: rival(&|other| other.slug == tenant.slug),
            same_namespace: rival(&|other| other.target == tenant.target),
            ..self.surroundings(tenant)
        }
    }

    /// Adds a tenant, with the claim that it would go on to write, so that a later rival meets it.
    pub fn admit(&mut self, tenant: Tenant) {
        if let Some(namespace) = self.namespaces.get_mut(&tenant.target)
            && rules::claim(&self.config, &tenant, Some(namespace)) == Claim::Take
        {
            let mark = tenant.mark(&self.config).to_string();
            namespace.annotations.insert(names::OWNER.into(), mark);
        }
        self.tenants.insert(tenant.key.clone(), tenant);
    }

    pub fn users_of<'a>(&'a self, profile: &'a str) -> impl Iterator<Item = &'a Tenant> {
        self.tenants.values().filter(move |tenant| tenant.profile_name() == profile)
    }

    pub fn held_namespace(&self, tenant: &Tenant) -> Option<&NamespaceState> {
        let namespace = self.namespaces.get(&tenant.target);
        namespace.filter(|it| rules::holds(&self.config, tenant, it))
    }
}
