//! One tenant as the list shows it, and whether it needs somebody's attention.

use jiff::Timestamp;
use kubectl_tenure::Row;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_shared::{
    api::{DeletionPolicy, DeletionStage, Owner, OwnerKind, Phase, SUSPENDED, Usage},
    config::Config,
    names,
    plan::status,
    process::Cacheable,
    reason::Reason,
    tenant::Tenant,
};

/// Why a tenant is at the top of the list, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub enum Attention {
    Held,
    Failing,
    Deleting,
    TrialEnding,
    Waiting,
}

pub struct Entry {
    pub tenant: Tenant,
    pub managed_by: Option<String>,
    /// Whether it bears the registry's label.
    pub managed: bool,
    pub phase: Phase,
    pub attention: Option<Attention>,
    /// What a search looks in, in lower case.
    pub words: String,
    /// Those who have the owner role in all its namespaces, as keys of the index.
    owners: Vec<String>,
    others: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TenantRow {
    name: String,
    slug: String,
    display_name: String,
    /// Its home.
    namespace: String,
    profile: String,
    phase: Phase,
    reason: String,
    message: Option<String>,
    attention: Option<Attention>,
    /// False if kubectl or GitOps manages it. It is then read-only here.
    managed: bool,
    managed_by: Option<String>,
    created: Option<Timestamp>,
    /// When a tenant that runs will be suspended.
    suspend_at: Option<Timestamp>,
    deletion_policy: Option<DeletionPolicy>,
    deletion: Option<DeletionStage>,
    purge_after: Option<Timestamp>,
    namespaces: usize,
    usage: Option<Usage>,
}

pub fn slug_key(slug: &str) -> String {
    format!("slug/{slug}")
}

fn group_key(group: &str) -> String {
    format!("group/{group}")
}

pub fn subject_keys(user: &str, groups: &[String]) -> impl Iterator<Item = String> {
    groups.iter().map(|it| group_key(it)).chain([format!("user/{user}")])
}

fn owner_key(owner: &Owner) -> Option<String> {
    match owner.kind {
        OwnerKind::User => subject_keys(&owner.name, &[]).next(),
        OwnerKind::Group => Some(group_key(&owner.name)),
        OwnerKind::ServiceAccount => None,
    }
}

impl Entry {
    pub fn new(
        config: &Config,
        tenant: Tenant,
        managed_by: Option<&String>,
        registry: &str,
    ) -> Self {
        let prefix = config.identity.as_ref().map_or("", |it| &it.groups_prefix);
        let realm_group = |path: String| group_key(&format!("{prefix}{path}"));
        let spec = tenant.spec.iter();
        let owners = spec.clone().flat_map(|it| &it.owners).filter_map(owner_key);
        let others = spec.flat_map(|it| &it.access).filter_map(|it| owner_key(&it.subject));
        let id = tenant.status.tenant_id.as_deref().unwrap_or_default();
        let words = [
            &*tenant.key.name,
            &tenant.slug,
            display_name(&tenant),
            &tenant.target,
            tenant.profile_name(),
            id,
        ];
        let phase = status::phase(&tenant.status, tenant.deleted.is_some());
        Self {
            managed: managed_by.is_some_and(|it| it == registry),
            managed_by: managed_by.cloned(),
            phase,
            attention: attention(&tenant, phase),
            words: words.join("\n").to_lowercase(),
            owners: owners.chain([realm_group(names::admins_group(&tenant.slug))]).collect(),
            others: others.chain([realm_group(names::members_group(&tenant.slug))]).collect(),
            tenant,
        }
    }

    pub fn is_owned_by(&self, user: &str, groups: &[String]) -> bool {
        subject_keys(user, groups).any(|key| self.owners.contains(&key))
    }

    /// Where its people are let in, home first.
    pub fn served_namespaces(&self) -> impl Iterator<Item = &String> {
        let status = &self.tenant.status;
        let others = status.namespaces.iter().filter(|it| !it.left).map(|it| &it.namespace);
        status.namespace.iter().chain(others.filter(|it| Some(*it) != status.namespace.as_ref()))
    }

    pub fn row(&self) -> TenantRow {
        let tenant = &self.tenant;
        let Row { name, target_namespace, reason, created, suspend_at, .. } =
            Row::new(tenant, Vec::new());
        let summary = status::summary(&tenant.status).filter(|it| it.reason == reason);
        TenantRow {
            name,
            slug: tenant.slug.clone(),
            display_name: display_name(tenant).into(),
            namespace: target_namespace,
            profile: tenant.profile_name().into(),
            phase: self.phase,
            message: summary.map(|it| it.message.clone()),
            reason,
            attention: self.attention,
            managed: self.managed,
            managed_by: self.managed_by.clone(),
            created,
            suspend_at,
            deletion_policy: tenant.spec.as_ref().ok().map(|spec| spec.deletion_policy()),
            deletion: tenant.status.deletion,
            purge_after: tenant.status.purge_after.as_ref().map(|time| time.0),
            namespaces: tenant.status.namespaces.len().max(1),
            usage: tenant.status.usage.clone(),
        }
    }
}

impl Cacheable for Entry {
    fn index_keys(&self) -> Vec<String> {
        self.owners
            .iter()
            .chain(&self.others)
            .cloned()
            .chain([slug_key(&self.tenant.slug)])
            .collect()
    }
}

fn display_name(tenant: &Tenant) -> &str {
    let stated = tenant.spec.as_ref().ok().and_then(|spec| spec.display_name.as_deref());
    stated.filter(|it| !it.trim().is_empty()).unwrap_or(&tenant.slug)
}

fn attention(tenant: &Tenant, phase: Phase) -> Option<Attention> {
    let status = &tenant.status;
    let ends_soon =
        status.condition(SUSPENDED).is_some_and(|it| it.reason == Reason::SuspensionSoon);
    Some(match phase {
        _ if status.deletion == Some(DeletionStage::Held) => Attention::Held,
        _ if status.condition("Stalled").is_some_and(|it| it.status == "True") => {
            Attention::Failing
        }
        Phase::Degraded => Attention::Failing,
        Phase::Terminating => Attention::Deleting,
        _ if ends_soon => Attention::TrialEnding,
        Phase::Pending => Attention::Waiting,
        Phase::Provisioning | Phase::Ready | Phase::Suspended => return None,
    })
}
