//! Reaching the API server. Only its own "not found" reads as absent.

mod failure;
mod install;

use std::{collections::BTreeMap, convert::identity, io::ErrorKind, sync::Arc};

use anyhow::{Context, Result, anyhow, bail};
pub use failure::{ApiFailure, OrCannot, is_forbidden};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams},
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use tenure_shared::{
    config::Config,
    gate::Policies,
    names,
    namespace::NamespaceState,
    process,
    tenant::{Tenant, TenantKey, TenantKind},
};

use crate::args::Connection;

/// How many namespaces or objects are worked on at once.
pub const CONCURRENCY: usize = 16;
const PAGE: u32 = 250;

pub struct Cluster {
    pub client: Client,
    /// `-n`, if it was given.
    pub chosen_namespace: Option<String>,
    install_namespace: String,
    /// Read from the cluster if this is absent.
    config: Option<Arc<Config>>,
    settings: kube::Config,
    contexts: Contexts,
}

/// What the kubeconfig says of the chosen cluster. In a pod there may be none.
#[derive(Default)]
struct Contexts {
    cluster: Option<String>,
    namespaces: Vec<String>,
}

impl Contexts {
    fn of(file: &Kubeconfig, chosen: Option<&String>) -> Self {
        let chosen = chosen.or(file.current_context.as_ref());
        let chosen = file.contexts.iter().find(|it| Some(&it.name) == chosen);
        let cluster = chosen.and_then(|it| Some(it.context.as_ref()?.cluster.clone()));
        let all = file.contexts.iter().filter_map(|it| it.context.as_ref());
        let there = all.filter(|it| Some(&it.cluster) == cluster.as_ref());
        Self { namespaces: there.filter_map(|it| it.namespace.clone()).collect(), cluster }
    }
}

impl Cluster {
    pub(crate) async fn connect(flags: &Connection) -> Result<Self> {
        process::crypto();
        let (mut settings, contexts) = settings(flags).await?;
        let timeout = Some(flags.request_timeout.unsigned_abs()).filter(|time| !time.is_zero());
        settings.connect_timeout = timeout;
        process::set_call_timeout(&mut settings, timeout);
        settings.default_retry = false;
        if let Some(user) = &flags.user {
            impersonate(&mut settings, user, &flags.groups);
        }
        Ok(Self {
            client: Client::try_from(settings.clone()).or_cannot("use the kubeconfig")?,
            chosen_namespace: flags.namespace.clone(),
            install_namespace: flags.tenure_namespace.clone(),
            config: None,
            settings,
            contexts,
        })
    }

    /// For a server, whose client was made from `settings`.
    pub fn with_client(client: Client, settings: kube::Config, install_namespace: &str) -> Self {
        let (install_namespace, contexts) = (install_namespace.into(), Contexts::default());
        Self { client, chosen_namespace: None, install_namespace, config: None, settings, contexts }
    }

    /// Spares it the search for the install's configuration.
    pub fn with_config(self, config: Option<Arc<Config>>) -> Self {
        Self { config, ..self }
    }

    /// `-n`, or else the context's.
    pub fn namespace(&self) -> &str {
        self.chosen_namespace.as_deref().unwrap_or(&self.settings.default_namespace)
    }

    /// The current namespace, and those of the kubeconfig's other contexts for this cluster.
    pub fn known_namespaces(&self) -> Vec<String> {
        std::iter::once(self.namespace().into()).chain(self.contexts.namespaces.clone()).collect()
    }

    /// As the kubeconfig calls it.
    pub fn name(&self) -> &str {
        self.contexts.cluster.as_deref().unwrap_or("cluster")
    }

    pub fn settings(&self) -> &kube::Config {
        &self.settings
    }

    pub fn client_as(&self, user: &str) -> Result<Client> {
        let mut settings = self.settings.clone();
        impersonate(&mut settings, user, &[]);
        Client::try_from(settings).or_cannot("use the kubeconfig")
    }

    pub fn api(&self, resource: &ApiResource, namespace: &str) -> Api<DynamicObject> {
        process::api(&self.client, resource, namespace)
    }

    pub fn api_of(&self, key: &TenantKey) -> Api<DynamicObject> {
        self.api(&key.kind.api_resource(), &key.namespace)
    }

    /// An empty namespace means all.
    pub async fn list(
        &self,
        resource: &ApiResource,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<DynamicObject>> {
        self.list_as(resource, namespace, selector, identity).await
    }

    /// Keeps only what `project` makes of each object. A large fleet does not fit in a server's
    /// memory as JSON.
    pub async fn list_as<T>(
        &self,
        resource: &ApiResource,
        namespace: &str,
        selector: &str,
        project: impl Fn(DynamicObject) -> T,
    ) -> Result<Vec<T>> {
        let listed = self.list_if_served_as(resource, namespace, selector, project).await?;
        listed.with_context(|| {
            format!("the cluster has no resource {}; is Tenure installed?", resource.plural)
        })
    }

    /// `None` if the cluster has no such CRD.
    pub async fn list_if_served(
        &self,
        resource: &ApiResource,
        namespace: &str,
        selector: &str,
    ) -> Result<Option<Vec<DynamicObject>>> {
        self.list_if_served_as(resource, namespace, selector, identity).await
    }

    pub async fn list_if_served_as<T>(
        &self,
        resource: &ApiResource,
        namespace: &str,
        selector: &str,
        project: impl Fn(DynamicObject) -> T,
    ) -> Result<Option<Vec<T>>> {
        let api = self.api(resource, namespace);
        let mut params = ListParams::default().labels(selector).limit(PAGE);
        let mut objects = Vec::new();
        loop {
            let page = match api.list(&params).await {
                Err(error) if self.lacks(resource, &error).await => return Ok(None),
                page => page.or_cannot(format_args!("list {}", resource.plural))?,
            };
            objects.extend(page.items.into_iter().map(&project));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(Some(objects));
            }
        }
    }

    /// RBAC refuses before it looks, and a 404 may be for one version alone, so discovery decides.
    /// That knows nothing of the core group, which is always there.
    async fn lacks(&self, resource: &ApiResource, error: &kube::Error) -> bool {
        (process::answered(error, 403) || process::answered(error, 404))
            && !resource.group.is_empty()
            && process::is_absent(&self.client, resource).await
    }

    /// Every tenant that the install serves.
    pub async fn tenants(&self, config: &Config) -> Result<Vec<Tenant>> {
        let mut tenants = Vec::new();
        for kind in config.tenant_kinds() {
            tenants.extend(self.tenants_of(config, kind, "", "").await?);
        }
        Ok(tenants)
    }

    pub async fn tenants_of(
        &self,
        config: &Config,
        kind: TenantKind,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<Tenant>> {
        let (resource, read) = (kind.api_resource(), |it| Tenant::read(config, kind, &it));
        match kind {
            // Its CRD is another project's to install.
            TenantKind::OpenBaoTenant => {
                let listed = self.list_if_served_as(&resource, namespace, selector, read).await?;
                Ok(listed.unwrap_or_default())
            }
            _ => self.list_as(&resource, namespace, selector, read).await,
        }
    }

    pub async fn find_tenant(&self, config: &Config, key: &TenantKey) -> Result<Option<Tenant>> {
        process::read_tenant(&self.client, config, key).await.or_cannot(format_args!("read {key}"))
    }

    pub async fn tenant(&self, config: &Config, key: &TenantKey) -> Result<Tenant> {
        let found = self.find_tenant(config, key).await?;
        let retained = match key.is_platform() {
            true => " by name, and kubectl tenure retained those that were deleted and kept",
            false => "",
        };
        found.with_context(|| {
            format!("{key} is not found; kubectl tenure get lists the tenants{retained}")
        })
    }

    /// By name.
    pub async fn namespaces(&self, selector: &str) -> Result<BTreeMap<String, NamespaceState>> {
        let read = |object| NamespaceState::read(&object);
        let listed = self.list_as(&process::namespace_resource(), "", selector, read).await?;
        Ok(listed.into_iter().map(|it| (it.name.clone(), it)).collect())
    }

    pub async fn find_namespace(&self, name: &str) -> Result<Option<NamespaceState>> {
        let found = process::read_namespace(&self.client, name).await;
        found.or_cannot(format_args!("read namespace {name}"))
    }

    /// The namespaces that bear the tenant's mark, held or retained. Its status may not list them all.
    pub async fn marked_namespaces(&self, config: &Config, tenant: &Tenant) -> Result<Vec<String>> {
        let mut states = BTreeMap::new();
        if tenant.key.is_platform() && names::is_slug(&tenant.slug) {
            let labelled = format!("{}={}", names::TENANT_LABEL, tenant.slug);
            states = self.namespaces(&labelled).await?;
        }
        for name in tenant.namespaces().chain(tenant.held_namespaces()) {
            if !states.contains_key(name) {
                states.extend(self.find_namespace(name).await?.map(|it| (name.clone(), it)));
            }
        }
        let mark = tenant.mark(config).as_retained();
        states.retain(|_, state| state.mark().is_some_and(|found| found.as_retained() == mark));
        Ok(states.into_keys().collect())
    }

    pub async fn policies(&self) -> Result<Policies> {
        process::read_policies(&self.client).await.or_cannot("list the admission policies")
    }

    /// The controller's Lease, if a replica has taken it and not given it up.
    pub async fn lease(&self, config: &Config) -> Result<Option<HeldLease>> {
        let leases = Api::<Lease>::namespaced(self.client.clone(), &config.namespace);
        let lease = leases.get_opt(&format!("{}-controller", config.name)).await;
        let lease = lease.or_cannot("read the controller's Lease")?;
        Ok(lease.and_then(|lease| {
            let spec = lease.spec?;
            Some(HeldLease {
                holder: spec.holder_identity.filter(|holder| !holder.is_empty())?,
                renewed: spec.renew_time?.0,
                term: SignedDuration::from_secs(spec.lease_duration_seconds?.into()),
            })
        }))
    }

    /// The replica whose Lease has not run out, by this machine's clock.
    pub async fn leader(&self, config: &Config) -> Result<Option<String>> {
        let is_live =
            |lease: &HeldLease| Timestamp::now().duration_since(lease.renewed) < lease.term;
        Ok(self.lease(config).await?.filter(is_live).map(|lease| lease.holder))
    }
}

#[derive(PartialEq)]
pub struct HeldLease {
    holder: String,
    renewed: Timestamp,
    pub term: SignedDuration,
}

fn impersonate(settings: &mut kube::Config, user: &str, groups: &[String]) {
    settings.auth_info.impersonate = Some(user.into());
    settings.auth_info.impersonate_groups = Some(groups.into());
}

async fn settings(flags: &Connection) -> Result<(kube::Config, Contexts)> {
    let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
        && flags.kubeconfig.is_none()
        && flags.context.is_none();
    let file =
        match flags.kubeconfig.as_ref().map_or_else(listed_kubeconfigs, Kubeconfig::read_from) {
            Ok(file) => file,
            Err(KubeconfigError::ReadConfig(error, _))
                if in_pod && error.kind() == ErrorKind::NotFound =>
            {
                return Ok((kube::Config::incluster()?, Contexts::default()));
            }
            // The parser's message quotes the file, which holds credentials.
            Err(KubeconfigError::Parse(error)) => {
                let line = error.location().map(|at| format!(" at line {}", at.line()));
                bail!("the kubeconfig cannot be read{}; correct it", line.unwrap_or_default())
            }
            Err(error) => bail!("{error}; set KUBECONFIG or --kubeconfig"),
        };
    let options = KubeConfigOptions { context: flags.context.clone(), ..Default::default() };
    let contexts = Contexts::of(&file, flags.context.as_ref());
    let settings = kube::Config::from_custom_kubeconfig(file, &options).await;
    Ok((settings.map_err(|error| anyhow!("{error}; see kubectl config get-contexts"))?, contexts))
}

/// kubectl skips the files in $KUBECONFIG that are missing, where the library fails on them.
fn listed_kubeconfigs() -> Result<Kubeconfig, KubeconfigError> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let present = std::env::split_paths(&listed).filter(|file| file.exists());
    let merged = present.map(Kubeconfig::read_from).reduce(|all, next| all?.merge(next?));
    merged.unwrap_or_else(Kubeconfig::read)
}
