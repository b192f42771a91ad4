//! Each provider's goal. It is derived from the spec and the record, never from a condition.

use std::sync::Arc;

use super::{
    Observed, adoption, limits,
    status::{TenantCondition, not_requested, waiting_for_namespace},
};
use crate::{
    api::{Kept, Part, Services},
    config::Config,
    namespace::NamespaceState,
    providers::{ProviderModel, Resource, storage::limits::Size},
    reason::Reason,
    tenant::Tenant,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The tenant's credentials reach exactly the resources. What else it has keeps its data.
    Ensure,
    /// Withdraws access, and marks all that is the tenant's as retained.
    Retain,
    /// Destroys all that bears the tenant's mark.
    Purge,
}

/// What is asked of one provider. A result counts only for the very plan that it answers.
#[derive(Clone, Debug, PartialEq)]
pub struct ProviderPlan {
    pub goal: Goal,
    pub resources: Vec<Resource>,
    /// The most that the resources may hold together.
    pub max_size: Option<Size>,
    pub credentials_revision: i64,
    pub adopts: bool,
    /// An admin has agreed to replace what vanished.
    pub accepts_loss: bool,
    pub tenant_uid: String,
    pub generation: i64,
    /// The namespace that gets the Secret. One that was made anew needs it again.
    pub namespace_uid: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ProviderResult {
    pub plan: Arc<ProviderPlan>,
    /// The provider's entry of `status.services` once the goal is reached, or else why it is not.
    pub outcome: Result<Arc<Services>, TenantCondition>,
    /// Once [`Goal::Retain`] is reached: all of the tenant's that the provider still has.
    pub kept: Vec<Kept>,
}

impl ProviderPlan {
    pub(super) fn new(tenant: &Tenant, part: Part, goal: Goal, resources: Vec<Resource>) -> Self {
        let spec = tenant.spec.as_ref().ok();
        Self {
            goal,
            resources,
            max_size: None,
            credentials_revision: spec.map_or(0, |spec| spec.credentials_revision),
            adopts: spec.is_some_and(|spec| spec.adopts(part)),
            accepts_loss: tenant.accepted_losses().contains(&part),
            tenant_uid: tenant.uid.clone(),
            generation: tenant.generation,
            namespace_uid: None,
        }
    }

    /// False once the tenant has moved on. The plan may have waited in a queue.
    pub fn is_for(&self, tenant: &Tenant, part: Part) -> bool {
        (&self.tenant_uid, self.generation) == (&tenant.uid, tenant.generation)
            && self.accepts_loss == tenant.accepted_losses().contains(&part)
    }

    pub(super) fn outcome<'a>(
        &self,
        observed: &'a Observed,
        part: Part,
    ) -> Option<&'a Result<Arc<Services>, TenantCondition>> {
        observed.providers.get(&part).filter(|result| *result.plan == *self).map(|it| &it.outcome)
    }
}

/// One part of a tenant that is in service.
#[derive(Default)]
pub(super) struct Provided {
    pub plan: Option<ProviderPlan>,
    /// `None` until the provider has answered this plan.
    pub condition: Option<TenantCondition>,
    /// `None` leaves `status.services` as it is.
    pub services: Option<Arc<Services>>,
    /// Something that the spec asks for waits for the boundary or the guards.
    pub is_withheld: bool,
}

pub(super) struct Serving<'a> {
    pub config: &'a Config,
    pub tenant: &'a Tenant,
    pub observed: &'a Observed,
    /// The tenant's namespace, if a Secret can be written there.
    pub home: Option<&'a NamespaceState>,
    pub may_grant: bool,
    pub is_suspended: bool,
}

impl Serving<'_> {
    pub fn provide(&self, part: Part, provider: &dyn ProviderModel) -> Provided {
        let Self { config, tenant, observed, .. } = *self;
        let only = |condition| Provided { condition: Some(condition), ..Provided::default() };
        match (config.provides(part), tenant.involves(config, part)) {
            (true, true) => {}
            (false, true) => return only(not_configured(part)),
            (false, false) if provider.is_implied() => {
                return only(
                    Reason::NotConfigured
                        .ready(format!("this install has no {}", provider.names().product)),
                );
            }
            (_, false) => {
                return Provided { services: Some(Arc::default()), ..only(not_requested()) };
            }
        }
        let withheld = Provided { is_withheld: true, ..only(waiting_for_namespace()) };
        let Ok(spec) = &tenant.spec else { return withheld };
        if self.is_suspended && provider.names().secret.is_some() {
            return if self.may_grant || tenant.has_record(part) {
                self.close(part)
            } else {
                withheld
            };
        }
        let wanted = provider.resources(config, tenant, spec);
        let count = wanted.len();
        let resources = match self.may_grant {
            true => Some(wanted),
            false => self.without_granting(part, provider, wanted),
        };
        let Some(resources) = resources else { return withheld };

        let is_withheld = resources.len() < count;
        let mut plan = ProviderPlan {
            namespace_uid: self.home.map(|home| home.uid.clone()),
            ..ProviderPlan::new(tenant, part, Goal::Ensure, resources)
        };
        let is_withheld = limits::apply(self, provider, &mut plan) || is_withheld;
        let outcome = plan.outcome(observed, part);
        let condition = match outcome {
            Some(Err(unfinished)) => Some(unfinished.clone()),
            _ if is_withheld => Some(waiting_for_namespace()),
            Some(Ok(_)) if count == 0 => Some(not_requested()),
            Some(Ok(_)) if let Some(caveat) = limits::caveat(self, part) => Some(caveat),
            Some(Ok(_)) if let Some((reason, message)) = provider.caution(tenant) => {
                Some(reason.ready(message))
            }
            Some(Ok(_)) => Some(match tenant.annotations.get(&adoption::annotation(part)) {
                Some(what) if plan.adopts => {
                    Reason::NothingAdopted.ready(adoption::nothing_found(what))
                }
                _ => Reason::Provisioned.ready(format!("the {} is ready", part.key())),
            }),
            None => None,
        };
        let services = outcome.and_then(|outcome| outcome.as_ref().ok()).cloned();
        Provided { plan: Some(plan), condition, services, is_withheld }
    }

    /// A suspended tenant's credentials reach nothing, as if it had turned the part off.
    fn close(&self, part: Part) -> Provided {
        let plan = ProviderPlan {
            namespace_uid: self.home.map(|home| home.uid.clone()),
            ..ProviderPlan::new(self.tenant, part, Goal::Ensure, Vec::new())
        };
        let closed = match self.tenant.holdings(part).is_empty() {
            true => format!("the tenant gets its {} when it is resumed", part.key()),
            false => format!("the {} credentials are withdrawn, and the data is kept", part.key()),
        };
        let outcome = plan.outcome(self.observed, part).cloned();
        Provided {
            services: outcome.clone().and_then(Result::ok),
            condition: outcome.map(|it| it.err().unwrap_or(Reason::Suspended.ready(closed))),
            plan: Some(plan),
            is_withheld: false,
        }
    }

    /// What the tenant both wants and has. That is kept up, so keys are renewed and rotated, and
    /// the rest is withdrawn. `None` leaves the provider alone.
    fn without_granting(
        &self,
        part: Part,
        provider: &dyn ProviderModel,
        mut wanted: Vec<Resource>,
    ) -> Option<Vec<Resource>> {
        if !self.tenant.has_record(part) {
            return None;
        }
        if wanted.is_empty() {
            return Some(wanted);
        }
        let has = provider.holdings(self.tenant).ok()?;
        wanted.retain(|resource| has.granted.contains(&resource.name));
        if self.home.is_some() || wanted.is_empty() {
            return Some(wanted);
        }
        // New credentials have nowhere to go, so the only way to end the old ones is to end all.
        has_access_to_lose(self.config, self.tenant, provider).then(Vec::new)
    }
}

/// Whether credentials still work that the spec has rotated, or reach what it no longer asks for.
fn has_access_to_lose(config: &Config, tenant: &Tenant, provider: &dyn ProviderModel) -> bool {
    let (Ok(spec), Ok(has)) = (&tenant.spec, provider.holdings(tenant)) else { return false };
    let rotates = provider.issues_credentials(config) && has.revision != spec.credentials_revision;
    let wanted = provider.resources(config, tenant, spec);
    has.granted.iter().any(|name| rotates || !wanted.iter().any(|it| it.name == *name))
}

pub(super) fn not_configured(part: Part) -> TenantCondition {
    let key = part.key();
    Reason::ProviderNotConfigured
        .stalled(format!("this install has no {key} provider; set the chart value {key}.enabled"))
}
