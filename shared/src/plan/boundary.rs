//! The boundary: Pod Security, quota, limits and isolation, and who is let in once it stands.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::children::{Child, ChildKind, Subject};
use crate::{
    api::*,
    config::{Config, OPENBAO_OPERATOR},
    mark::Mark,
    names,
    namespace::{NamespaceState, POD_SECURITY_PREFIX},
    policy,
    team::{Member, MemberState, Team, summary},
    tenant::{Tenant, TenantKind},
};

/// A tenant's spec, resolved against its profile.
#[derive(Clone, Debug, PartialEq)]
pub struct Boundary {
    pub mark: Mark,
    pub pod_security: PodSecurity,
    pub quota: Amounts,
    /// As the API server stores them.
    pub limits: Vec<Limit>,
    pub isolation: NetworkIsolation,
    /// With the profile's, and its rules.
    pub metadata: NamespaceMetadata,
    pub operators: Vec<String>,
    /// The bindings of owners and groups.
    pub bindings: Vec<Child>,
}

/// A merge patch of a Namespace's metadata: `None` removes the key.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct NamespaceEdit {
    pub labels: BTreeMap<String, Option<String>>,
    pub annotations: BTreeMap<String, Option<String>>,
    /// Whether its ownerReferences go.
    #[serde(
        rename = "ownerReferences",
        serialize_with = "none",
        skip_serializing_if = "is_default"
    )]
    pub drops_owners: bool,
}

fn none<S: Serializer>(_: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_none()
}

impl Boundary {
    pub fn of(
        config: &Config,
        tenant: &Tenant,
        spec: &PlatformTenantSpec,
        profile: &TenantProfileSpec,
        namespace: Option<&NamespaceState>,
    ) -> Self {
        let openbao = tenant.key.kind == TenantKind::OpenBaoTenant;
        let mut quota = if openbao { openbao_quota() } else { Amounts::new() };
        quota.extend(profile.quota.iter().flat_map(|inherited| inherited.hard.clone()));
        match &spec.quota {
            // In OpenBao's API a quota replaces the default whole.
            Some(own) if openbao => quota = own.hard.clone(),
            Some(own) => quota.extend(own.hard.clone()),
            None => {}
        }
        for (key, ceiling) in &profile.quota_ceiling {
            if quota.get(key).is_none_or(|amount| amount.exceeds(ceiling)) {
                quota.insert(key.clone(), ceiling.clone());
            }
        }
        let limits = match spec.limit_range.as_ref().or(profile.limit_range.as_ref()) {
            Some(range) => range.limits.iter().map(Limit::as_stored).collect(),
            None => openbao.then(openbao_limit).into_iter().collect(),
        };
        let mut operators = profile.workload_operators.clone();
        operators.extend(openbao.then(|| OPENBAO_OPERATOR.into()));
        Self {
            mark: tenant.mark(config),
            pod_security: Self::pod_security(config, tenant, spec, profile, namespace),
            quota,
            limits,
            isolation: profile.network_isolation.clone(),
            metadata: policy::namespace_metadata(tenant, spec, profile, &tenant.target),
            operators,
            bindings: bindings(config, tenant, spec, &profile.owner_cluster_role, Some(HOME)),
        }
    }

    /// That of one of the team's namespaces, given the home's. Its quota is planned apart.
    pub(super) fn for_member(&self, team: &Team, member: &Member) -> Self {
        let mut boundary = self.clone();
        let is_the_same = member.origin == Origin::Home && !team.is_suspended;
        let (Ok(spec), Some(profile), false) = (&team.tenant.spec, team.profile(), is_the_same)
        else {
            return boundary;
        };
        boundary.metadata =
            policy::namespace_metadata(team.tenant, spec, profile, member.namespace);
        match member.state {
            MemberState::Left => (boundary.bindings, boundary.operators) = (Vec::new(), Vec::new()),
            _ => boundary.bindings = team.bindings(spec, &profile.owner_cluster_role, member),
        }
        boundary
    }

    /// How many bindings for people a PlatformTenant comes to have in the namespace called `name`.
    pub fn binding_count(config: &Config, spec: &PlatformTenantSpec, name: Option<&str>) -> usize {
        1 + 2 * usize::from(config.identity.is_some()) + roles_in(config, spec, name).len()
    }

    /// The strictest of the tenant's level, the profile's and, for self-service, the namespace's.
    pub fn pod_security(
        config: &Config,
        tenant: &Tenant,
        spec: &PlatformTenantSpec,
        profile: &TenantProfileSpec,
        namespace: Option<&NamespaceState>,
    ) -> PodSecurity {
        if profile.pod_security == PodSecurity::Unmanaged {
            return PodSecurity::Unmanaged;
        }
        let enforced = namespace
            .filter(|ns| ns.name == tenant.key.namespace && tenant.key.is_self_service(config));
        let others = [spec.pod_security, enforced.and_then(NamespaceState::pod_security)];
        others.into_iter().flatten().fold(profile.pod_security, PodSecurity::max)
    }

    /// The ResourceQuota and LimitRange, even when empty, and the NetworkPolicy if there is one.
    pub fn children(&self) -> Vec<Child> {
        let (quota, limits) = match self.mark.tenant.kind {
            TenantKind::OpenBaoTenant => (
                format!("{OPENBAO_OPERATOR}-tenant-quota"),
                format!("{OPENBAO_OPERATOR}-tenant-limits"),
            ),
            _ => (names::QUOTA.into(), names::LIMITS.into()),
        };
        let child =
            |kind, name, spec: Value| Child::new(kind, name, &self.mark, json!({"spec": spec}));
        let mut children = vec![
            child(ChildKind::ResourceQuota, quota, json!({"hard": self.quota})),
            child(ChildKind::LimitRange, limits, json!({"limits": self.limits})),
        ];
        if self.isolation.enabled {
            let mut from = vec![json!({"podSelector": {}})];
            from.extend(
                self.isolation
                    .allow_from
                    .iter()
                    .map(|selector| json!({"namespaceSelector": selector})),
            );
            if self.isolation.within_tenant && self.mark.tenant.is_platform() {
                let Mark { slug, installation, .. } = &self.mark;
                let labels =
                    json!({names::TENANT_LABEL: slug, names::INSTALLATION_LABEL: installation});
                from.push(json!({"namespaceSelector": {"matchLabels": labels}}));
            }
            let spec =
                json!({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": from}]});
            children.push(child(ChildKind::NetworkPolicy, names::ISOLATION.into(), spec));
        }
        children
    }

    /// What must change on the Namespace, the claim included; empty when it is as it should be.
    pub fn edit(&self, namespace: Option<&NamespaceState>) -> NamespaceEdit {
        let NamespaceMetadata { mut labels, mut annotations } = self.metadata.clone();
        if self.pod_security != PodSecurity::Unmanaged {
            for mode in ["enforce", "audit", "warn"] {
                labels
                    .insert(format!("{POD_SECURITY_PREFIX}{mode}"), self.pod_security.to_string());
                // An old version pin would admit pods that the level now refuses.
                labels.insert(format!("{POD_SECURITY_PREFIX}{mode}-version"), "latest".into());
            }
        }
        let keys =
            |map: &BTreeMap<String, String>| map.keys().cloned().collect::<Vec<_>>().join(",");
        let lists = [
            (names::MANAGED_LABELS, keys(&labels)),
            (names::MANAGED_ANNOTATIONS, keys(&annotations)),
        ];
        annotations.extend(
            lists
                .into_iter()
                .filter(|(_, keys)| !keys.is_empty())
                .map(|(list, keys)| (list.into(), keys)),
        );
        annotations.insert(names::OWNER.into(), self.mark.to_string());
        labels.insert(names::INSTALLATION_LABEL.into(), self.mark.installation.clone());
        if self.mark.tenant.is_platform() {
            labels.insert(names::TENANT_LABEL.into(), self.mark.slug.clone());
        }

        let absent = NamespaceState::default();
        let observed = namespace.unwrap_or(&absent);
        let managed =
            |list| observed.annotations.get(list).into_iter().flat_map(|keys| keys.split(','));
        // Pod Security labels that Tenure no longer manages stay: removing them would loosen.
        let old_labels =
            managed(names::MANAGED_LABELS).filter(|key| !key.starts_with(POD_SECURITY_PREFIX));
        let old_annotations = managed(names::MANAGED_ANNOTATIONS);
        NamespaceEdit {
            labels: difference(&observed.labels, labels, old_labels.chain([names::TENANT_LABEL])),
            annotations: difference(
                &observed.annotations,
                annotations,
                old_annotations.chain([names::MANAGED_LABELS, names::MANAGED_ANNOTATIONS]),
            ),
            drops_owners: false,
        }
    }
}

impl NamespaceEdit {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Notes on a namespace what made it. A home has no such notes.
    pub(super) fn with_origin(mut self, team: &Team, member: &Member) -> Self {
        let absent = BTreeMap::new();
        let has = member.observed.state.as_ref().map_or(&absent, |it| &it.annotations);
        let notes = match member.origin {
            Origin::Home => {
                let stale = [names::ORIGIN, names::HOME_NAMESPACE, names::DEFAULT_QUOTA_PERCENT];
                difference(has, BTreeMap::new(), stale.into_iter())
            }
            origin => {
                let mut notes = BTreeMap::from([
                    (names::ORIGIN.into(), format!("{origin}/{}", member.name)),
                    (names::HOME_NAMESPACE.into(), team.tenant.target.clone()),
                ]);
                let percent = member.default_percent.map(|it| it.to_string());
                notes.extend(percent.map(|it| (names::DEFAULT_QUOTA_PERCENT.into(), it)));
                difference(has, notes, std::iter::empty())
            }
        };
        self.annotations.extend(notes);
        self
    }

    /// What the API server makes of the patch.
    pub fn apply_to(&self, namespace: &mut NamespaceState) {
        namespace.owners.retain(|_| !self.drops_owners);
        for (map, edit) in
            [(&mut namespace.labels, &self.labels), (&mut namespace.annotations, &self.annotations)]
        {
            for (key, value) in edit {
                match value {
                    Some(value) => map.insert(key.clone(), value.clone()),
                    None => map.remove(key),
                };
            }
        }
        if self.annotations.contains_key(names::SUMMARY) {
            namespace.summary =
                namespace.annotations.remove(names::SUMMARY).map(|it| summary::digest(&it));
        }
    }
}

fn difference<'a>(
    observed: &BTreeMap<String, String>,
    wanted: BTreeMap<String, String>,
    once_managed: impl Iterator<Item = &'a str>,
) -> BTreeMap<String, Option<String>> {
    let stale =
        once_managed.filter(|key| observed.contains_key(*key) && !wanted.contains_key(*key));
    let mut edit: BTreeMap<_, _> = stale.map(|key| (key.to_owned(), None)).collect();
    let changed = wanted.into_iter().filter(|(key, value)| observed.get(key) != Some(value));
    edit.extend(changed.map(|(key, value)| (key, Some(value))));
    edit
}

/// The roles that `spec.access` gives in the namespace called `name`.
fn roles_in<'a>(
    config: &Config,
    spec: &'a PlatformTenantSpec,
    name: Option<&str>,
) -> BTreeSet<&'a str> {
    let grants = spec.access.iter().filter(|it| config.owner_cluster_roles.contains(&it.role));
    grants.filter(|grant| grant.covers(name)).map(|grant| &*grant.role).collect()
}

impl Team<'_> {
    /// The bindings for people in one of its namespaces.
    pub(super) fn bindings(
        &self,
        spec: &PlatformTenantSpec,
        owner_role: &str,
        member: &Member,
    ) -> Vec<Child> {
        let mut all = bindings(self.config, self.tenant, spec, owner_role, member.name_in_spec());
        for binding in all.iter_mut().filter(|_| self.is_suspended) {
            binding.content["roleRef"]["name"] = "view".into();
        }
        all
    }
}

/// The bindings for people in the namespace that the spec calls `name`.
fn bindings(
    config: &Config,
    tenant: &Tenant,
    spec: &PlatformTenantSpec,
    owner_role: &str,
    name: Option<&str>,
) -> Vec<Child> {
    let mark = tenant.mark(config);
    let bind = |name: &str, role: &str, subjects: Vec<Subject>| {
        Child::binding(name.into(), &mark, "ClusterRole", role, &subjects)
    };
    let owner = |owner: &Owner| match owner.kind {
        OwnerKind::ServiceAccount => {
            Subject::account(owner.namespace.as_ref().unwrap_or(&tenant.target), &owner.name)
        }
        kind => Subject::person(kind, &owner.name),
    };
    let mut bindings = Vec::new();
    if tenant.key.is_platform() {
        bindings.push(bind(names::OWNERS, owner_role, spec.owners.iter().map(owner).collect()));
    }
    for role in roles_in(config, spec, name) {
        let grants = spec.access.iter().filter(|grant| grant.role == role && grant.covers(name));
        let subjects = grants.map(|grant| owner(&grant.subject)).collect();
        bindings.push(bind(&format!("{}{role}", names::ACCESS_PREFIX), role, subjects));
    }
    // Until the record exists, groups of these names may be somebody else's.
    if let (Some(identity), Some(_)) = (&config.identity, tenant.tenant_id()) {
        let group = |path| {
            vec![Subject::person(OwnerKind::Group, &format!("{}{path}", identity.groups_prefix))]
        };
        bindings.push(bind(
            names::GROUP_ADMINS,
            owner_role,
            group(names::admins_group(&tenant.slug)),
        ));
        bindings.push(bind(
            names::GROUP_MEMBERS,
            "view",
            group(names::members_group(&tenant.slug)),
        ));
    }
    bindings
}

fn amounts(pairs: &[(&str, &str)]) -> Amounts {
    pairs.iter().map(|(key, amount)| (key.to_string(), (*amount).into())).collect()
}

fn openbao_quota() -> Amounts {
    amounts(&[
        ("pods", "50"),
        ("requests.cpu", "20"),
        ("requests.memory", "64Gi"),
        ("limits.cpu", "40"),
        ("limits.memory", "128Gi"),
    ])
}

fn openbao_limit() -> Limit {
    Limit {
        default: amounts(&[("cpu", "500m"), ("memory", "512Mi")]),
        default_request: amounts(&[("cpu", "100m"), ("memory", "128Mi")]),
        ..Limit::default()
    }
}
