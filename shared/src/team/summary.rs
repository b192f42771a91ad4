//! What a tenant's members may know of it.
//!
//! They cannot read the PlatformTenant, but any of the usual roles lets them read the Namespace
//! that it is bound in. So the summary is an annotation there, and nobody needs a new right. It
//! holds no use of quota, which would change all the time: that is in each ResourceQuota.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::core::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    api::{
        DeletionPolicy, DeletionStage, NamespaceStatus, Origin, Phase, PodSecurity, Quota, READY,
        SUSPENDED, Services, TenantStatus, Usage, is_default,
    },
    config::Config,
    names,
    plan::{Mode, NamespaceEdit, Observed, TenantPlan},
    reason::Reason,
    rules,
    tenant::Tenant,
    violation::shorten,
};

/// A Namespace's annotations may be 256 KiB in all, and the tenant's own may take three quarters.
const MAX_BYTES: usize = 40 << 10;

/// A stored format: a field may be added, never renamed or removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Summary {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    pub profile: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<Time>,
    /// The home namespace.
    pub namespace: String,
    pub phase: Option<Phase>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_security: Option<PodSecurity>,
    /// Absent where the home's quota is the whole budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Quota>,
    /// Empty where the home is the only one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<NamespaceStatus>,
    #[serde(skip_serializing_if = "is_default")]
    pub services: Services,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The conditions that are false, other than for routine set-up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    /// The `Suspended` condition, whether it is true or false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspension: Option<Problem>,
    pub deletion_policy: Option<DeletionPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion: Option<DeletionStage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purge_after: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Problem {
    pub condition: String,
    pub reason: String,
    pub message: String,
}

impl Summary {
    pub fn of(tenant: &Tenant, status: &TenantStatus) -> Self {
        // Each step of a set-up would otherwise rewrite the summary.
        let is_routine = |reason: &String| {
            status.phase == Some(Phase::Provisioning)
                || *reason == Reason::Provisioning
                || *reason == Reason::WaitingForNamespace
        };
        let problems =
            status.conditions.iter().filter(|it| ![READY, SUSPENDED].contains(&&*it.type_));
        let problems = problems.filter(|it| it.status == "False" && !is_routine(&it.reason));
        let told = |it: &Condition| Problem {
            condition: it.type_.clone(),
            reason: it.reason.clone(),
            message: shorten(&it.message, 1000),
        };
        let spec = tenant.spec.as_ref().ok();
        Self {
            name: tenant.key.name.clone(),
            display_name: spec.and_then(|spec| spec.display_name.clone()),
            profile: tenant.profile_name().into(),
            created: tenant.created.map(Time),
            namespace: tenant.target.clone(),
            phase: status.phase,
            tenant_id: status.tenant_id.clone(),
            pod_security: status.pod_security,
            budget: status.budget.clone(),
            namespaces: status.namespaces.clone(),
            services: status.services.clone(),
            usage: status.usage.clone(),
            problems: problems.map(told).collect(),
            suspension: status.condition(SUSPENDED).map(told),
            deletion_policy: spec.map(|spec| spec.deletion_policy()),
            deletion: status.deletion,
            purge_after: status.purge_after.clone(),
        }
    }

    /// The summary on a Namespace, if it has one.
    pub fn read(namespace: &DynamicObject) -> Option<serde_json::Result<Self>> {
        Some(serde_json::from_str(namespace.metadata.annotations.as_ref()?.get(names::SUMMARY)?))
    }

    /// Without each namespace's quota, if it would be too long with them.
    fn into_text(mut self) -> String {
        let whole = json!(self).to_string();
        if whole.len() <= MAX_BYTES {
            return whole;
        }
        self.namespaces.iter_mut().for_each(|it| it.quota = Quota::default());
        json!(self).to_string()
    }
}

/// A cache keeps this in place of the text.
pub fn digest(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

/// The writes that bring the summary up to the plan's status, by namespace.
///
/// The home and the spec's namespaces have it. Whoever is bound in a requested one is bound in the
/// home too, and a copy in each would make every request rewrite all the others.
pub fn edits<'a>(
    config: &Config,
    tenant: &Tenant,
    observed: &'a Observed,
    planned: &TenantPlan,
) -> Vec<(&'a str, NamespaceEdit)> {
    let is_served = matches!(planned.mode, Mode::Active | Mode::Waiting(_) | Mode::Held);
    if !is_served || !tenant.key.is_platform() || planned.status.phase.is_none() {
        return Vec::new();
    }
    let summary = Summary::of(tenant, &planned.status);
    // A tenant that is set up without a hitch costs one write.
    let is_new = summary.phase == Some(Phase::Provisioning);
    let text = summary.into_text();
    let states = observed.namespaces.values().filter_map(|it| it.state.as_deref());
    let writable = states.filter(|it| {
        rules::holds(config, tenant, it) && !it.terminating && !config.protects(&it.name)
    });
    let edits = writable.filter_map(|state| {
        let mut listed = planned.status.namespaces.iter().filter(|it| it.namespace == state.name);
        let has_readers =
            state.name == tenant.target || listed.any(|it| it.origin == Origin::Spec && !it.left);
        let wanted = (has_readers && (!is_new || state.summary.is_some())).then_some(&text);
        let annotations = [(names::SUMMARY.into(), wanted.cloned())].into();
        (state.summary != wanted.map(|text| digest(text)))
            .then(|| (&*state.name, NamespaceEdit { annotations, ..NamespaceEdit::default() }))
    });
    edits.collect()
}
