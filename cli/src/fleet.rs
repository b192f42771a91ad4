//! Tenants, profiles, namespaces and requests, as the cluster holds them or as files would leave them.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tenure_shared::{
    config::Config,
    names,
    namespace::NamespaceState,
    plan::{Observed, ObservedNamespace, ObservedRequests},
    request::StoredRequest,
    rules::{self, Claim, Facts, Findings},
    team,
    tenant::{Profile, Tenant, TenantKey, read_profile},
};

use crate::{
    cluster::{Cluster, is_forbidden},
    contents::{Contents, TeamContents},
    copies::{self, Copies},
    reference::Kind,
    requests,
};

#[derive(Clone, Default)]
pub struct Fleet {
    pub config: Config,
    pub profiles: BTreeMap<String, Profile>,
    pub namespaces: BTreeMap<String, NamespaceState>,
    /// Shared, since a plan copies the fleet.
    pub tenants: BTreeMap<TenantKey, Arc<Tenant>>,
    /// By the namespace that they live in.
    pub requests: BTreeMap<String, Vec<Arc<StoredRequest>>>,
    /// The sources of the chart's `sharedSecrets`.
    pub shared_secrets: Copies,
    /// The user may not read those.
    pub assumes_shared_secrets: bool,
    /// Why the requests could not be listed.
    pub requests_unknown: Option<String>,
}

/// Owns the lists that [`Facts`] borrows.
pub struct Gathered<'a> {
    of_home: Facts<'a>,
    others: Vec<Arc<NamespaceState>>,
    rivals: Vec<(String, TenantKey)>,
    taken_domains: Vec<(String, TenantKey)>,
}

impl Gathered<'_> {
    pub fn facts(&self) -> Facts<'_> {
        Facts {
            others: &self.others,
            rivals: &self.rivals,
            taken_domains: &self.taken_domains,
            ..self.of_home
        }
    }
}

impl Fleet {
    pub async fn read(cluster: &Cluster, config: Config) -> Result<Self> {
        let profiles = Kind::Profile.api_resource();
        let (profiles, namespaces, tenants) = futures::try_join!(
            cluster.list(&profiles, "", ""),
            cluster.namespaces(""),
            cluster.tenants(&config),
        )?;
        let (shared_secrets, assumes_shared_secrets) = copies::sources(cluster, &config).await?;
        let mut fleet = Self {
            shared_secrets,
            assumes_shared_secrets,
            config,
            profiles: profiles.iter().map(|it| (it.name_any(), read_profile(it))).collect(),
            namespaces,
            tenants: tenants
                .into_iter()
                .map(|tenant| (tenant.key.clone(), tenant.into()))
                .collect(),
            ..Self::default()
        };
        match requests::list(cluster, "").await {
            // A role that was written before there were requests still serves for the rest.
            Err(error) if is_forbidden(&error) => {
                fleet.requests_unknown = Some(format!("{error:#}"))
            }
            listed => {
                for request in listed? {
                    fleet.requests.entry(request.home.clone()).or_default().push(request);
                }
            }
        }
        Ok(fleet)
    }

    pub fn tenants(&self) -> impl Iterator<Item = &Tenant> {
        self.tenants.values().map(Arc::as_ref)
    }

    pub fn tenant(&self, key: &TenantKey) -> Option<&Tenant> {
        self.tenants.get(key).map(Arc::as_ref)
    }

    /// What the controller goes by.
    pub fn surroundings(&self, tenant: &Tenant) -> Gathered<'_> {
        let others = tenant.listed_namespaces().filter_map(|name| self.namespaces.get(name));
        Gathered {
            of_home: Facts {
                profile: self.profiles.get(tenant.profile_name()),
                namespace: self.namespaces.get(&tenant.target),
                ..Facts::default()
            },
            others: others.cloned().map(Arc::new).collect(),
            rivals: Vec::new(),
            taken_domains: Vec::new(),
        }
    }

    /// What the webhook goes by.
    pub fn gather(&self, tenant: &Tenant) -> Gathered<'_> {
        let rival = |clashes: &dyn Fn(&Tenant) -> bool| {
            let mut platform = self.tenants().take_while(|other| other.key.is_platform());
            platform.find(|other| clashes(other) && other.key != tenant.key).map(|other| &other.key)
        };
        let rival_for = |name: &String| rival(&|other| other.namespaces().any(|it| it == name));
        let mut gathered = self.surroundings(tenant);
        gathered.of_home.same_slug = rival(&|other| other.slug == tenant.slug);
        gathered.of_home.same_namespace = rival_for(&tenant.target);
        let claimed = |name: &String| Some((name.clone(), rival_for(name)?.clone()));
        gathered.rivals = tenant.listed_namespaces().filter_map(claimed).collect();
        let taken = |domain: &String| {
            let holder =
                rival(&|other| other.spec.as_ref().is_ok_and(|it| it.domains().contains(domain)));
            Some((domain.clone(), holder?.clone()))
        };
        gathered.taken_domains =
            tenant.spec.iter().flat_map(|it| it.domains()).filter_map(taken).collect();
        gathered
    }

    /// The plan's input, but for the policies. A namespace that `contents` lacks is empty.
    pub fn observed(&self, tenant: &Tenant, contents: &TeamContents) -> Observed {
        self.observed_with(tenant, contents, self.requests_of(tenant).into())
    }

    fn observed_with(
        &self,
        tenant: &Tenant,
        contents: &TeamContents,
        requests: Vec<Arc<StoredRequest>>,
    ) -> Observed {
        let profile_of = |tenant: &Tenant| self.profiles.get(tenant.profile_name()).cloned();
        let observe = |name: String| {
            let mut observed =
                contents.of(&name).observed(&self.config, self.namespaces.get(&name));
            let rivals = self.tenants().filter(|it| it.target == name && it.key != tenant.key);
            observed.rivals =
                rivals.map(|rival| (rival.clone().into(), profile_of(rival))).collect();
            (name, observed)
        };
        let names = team::namespaces_of(&self.config, tenant, self.additional(tenant), &requests);
        let is_unknown = self.requests_unknown.is_some();
        Observed {
            profile: profile_of(tenant),
            shared_secrets: self.shared_secrets.clone(),
            namespaces: names.into_iter().map(observe).collect(),
            requests: ObservedRequests { all: requests, is_unknown, ..ObservedRequests::default() },
            ..Observed::default()
        }
    }

    /// The namespaces that the tenant has or asks for, and that exist in the cluster. Home first.
    pub fn existing_namespaces(&self, tenant: &Tenant) -> Vec<&NamespaceState> {
        let (config, requests) = (&self.config, self.requests_of(tenant));
        let names = team::namespaces_of(config, tenant, self.additional(tenant), requests);
        // One that only the files bring has no UID.
        let states = names.iter().filter_map(|name| self.namespaces.get(name));
        let mut states: Vec<_> = states.filter(|it| !it.uid.is_empty()).collect();
        states.sort_by_key(|it| it.name != tenant.target);
        states
    }

    /// Home first.
    pub fn held_namespaces(&self, tenant: &Tenant) -> Vec<&NamespaceState> {
        let home = self.namespaces.get(&tenant.target);
        let home = home.filter(|it| rules::holds(&self.config, tenant, it));
        let others = self.additional(tenant).into_iter().filter(|it| it.name != tenant.target);
        home.into_iter().chain(others).collect()
    }

    fn additional(&self, tenant: &Tenant) -> Vec<&NamespaceState> {
        let is_its_own =
            |it: &&NamespaceState| it.origin().is_some() && rules::holds(&self.config, tenant, it);
        self.namespaces.values().filter(is_its_own).collect()
    }

    /// Adds a tenant, with the claims that it would go on to write, so that a later rival meets them.
    pub fn admit(&mut self, tenant: Tenant) {
        let config = &self.config;
        for (i, name) in
            std::iter::once(&tenant.target).chain(tenant.listed_namespaces()).enumerate()
        {
            let Some(namespace) = self.namespaces.get_mut(name) else { continue };
            let claim = match i.checked_sub(1) {
                None => rules::claim(config, &tenant, Some(namespace)),
                Some(entry) => rules::claim_entry(config, &tenant, entry, name, Some(namespace)),
            };
            if claim == Claim::Take {
                namespace.annotations.insert(names::OWNER.into(), tenant.mark(config).to_string());
            }
        }
        self.tenants.insert(tenant.key.clone(), tenant.into());
    }

    pub fn users_of<'a>(&'a self, profile: &'a str) -> impl Iterator<Item = &'a Tenant> {
        self.tenants().filter(move |tenant| tenant.profile_name() == profile)
    }

    pub fn requests_of(&self, tenant: &Tenant) -> &[Arc<StoredRequest>] {
        let requests = self.requests.get(&tenant.target).filter(|_| tenant.key.is_platform());
        requests.map_or(&[], Vec::as_slice)
    }

    pub fn request(&self, home: &str, name: &str) -> Option<&StoredRequest> {
        self.requests.get(home)?.iter().map(|it| &**it).find(|it| it.name == name)
    }

    /// The PlatformTenant whose home this is, or is about to be.
    pub fn tenant_at(&self, home: &str) -> Option<&Tenant> {
        let state = self.namespaces.get(home);
        self.tenants().filter(|it| it.key.is_platform() && it.target == home).find(|it| {
            matches!(
                rules::claim(&self.config, it, state),
                Claim::Held | Claim::Take | Claim::Create
            )
        })
    }

    /// Adds or replaces a request. A new one is the youngest, since requests are served by age.
    pub fn admit_request(&mut self, mut request: StoredRequest) {
        let all = self.requests.entry(request.home.clone()).or_default();
        let created = all.iter().find(|it| it.name == request.name).and_then(|it| it.created);
        let youngest =
            all.iter().filter_map(|it| it.created).max().unwrap_or(Timestamp::UNIX_EPOCH);
        request.created = created.or(youngest.checked_add(SignedDuration::from_secs(1)).ok());
        all.retain(|other| other.name != request.name);
        all.push(request.into());
    }

    /// The webhook's verdict on a request, once `tenant` has its home. `home` is what that holds.
    pub fn check_request(
        &self,
        tenant: &Tenant,
        request: &StoredRequest,
        home: Contents,
    ) -> Findings {
        let requests = self.requests_of(tenant).iter().cloned().chain([request.clone().into()]);
        let contents = TeamContents::from_iter([(tenant.target.clone(), home)]);
        let mut observed = self.observed_with(tenant, &contents, requests.collect());
        let ObservedNamespace { state, .. } =
            observed.namespaces.entry(tenant.target.clone()).or_default();
        let state = state.get_or_insert_with(|| NamespaceState::bare(&tenant.target).into());
        let mark = tenant.mark(&self.config).to_string();
        Arc::make_mut(state).annotations.insert(names::OWNER.into(), mark);
        let old = self.request(&request.home, &request.name);
        rules::check_request(&self.config, tenant, request, old, observed)
    }
}
