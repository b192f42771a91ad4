//! One run of one provider for one PlatformTenant.

use std::sync::Arc;

use kube::{
    Client,
    api::{Patch, PatchParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tenure_shared::{
    api::Part,
    mark::Mark,
    plan::{Failure, Goal, ProviderPlan, adoption, deletion},
    process,
    reason::Reason,
    record,
    tenant::Tenant,
};

use crate::runtime::{context::Context, events, queue::Priority};

pub struct Job {
    pub part: Part,
    pub plan: Arc<ProviderPlan>,
    pub client: Client,
    /// As it was when the run began, for its names and its record. The plan says what to do.
    pub tenant: Arc<Tenant>,
    pub mark: Mark,
    /// Whether the namespace exists, bears this mark and is not terminating. A provider touches
    /// the Secrets there only if so.
    pub holds_namespace: bool,
    ctx: Arc<Context>,
}

impl Job {
    /// `None` if the tenant has moved on since the plan was made.
    pub async fn begin(
        ctx: &Arc<Context>,
        part: Part,
        name: &str,
        plan: Arc<ProviderPlan>,
    ) -> kube::Result<Option<Self>> {
        let Some(mut tenant) = ctx.platform_tenant(name) else { return Ok(None) };
        if plan.goal != Goal::Ensure {
            // The plan may have waited, and `Retain` must stop a purge at any time.
            let live = process::read_tenant(&ctx.client, &ctx.config, &tenant.key).await?;
            let agrees = |live: &Tenant| {
                live.deleted.is_some() && (plan.goal == Goal::Retain || deletion::destroys(live))
            };
            let Some(live) = live.filter(agrees) else { return Ok(None) };
            tenant = Arc::new(live);
        }
        let home = ctx.held_namespace(&tenant).filter(|namespace| !namespace.terminating);
        let has_home = |uid: &String| home.as_ref().is_some_and(|home| home.uid == *uid);
        if !plan.is_for(&tenant, part) || !plan.namespace_uid.as_ref().is_none_or(has_home) {
            return Ok(None);
        }
        Ok(Some(Self {
            part,
            plan,
            client: ctx.client.clone(),
            mark: tenant.mark(&ctx.config),
            holds_namespace: home.is_some(),
            tenant,
            ctx: ctx.clone(),
        }))
    }

    /// The record as it was when the run began.
    pub fn record<T: DeserializeOwned>(&self) -> Result<Option<T>, Failure> {
        self.tenant.record(self.part).map_err(|error| Failure::unreadable_record(self.part, &error))
    }

    /// Stores the record on the tenant. Call it only when the record has changed.
    pub async fn write_record<T: Serialize>(&self, record: &T) -> Result<(), Failure> {
        self.annotate(record::annotation(self.part), json!(record).to_string()).await
    }

    /// Call it before creating `what`, such as `bucket acme--data`. If the tenant meant to adopt
    /// this part, its status then says that the thing is new.
    pub async fn note_creation(&self, what: &str) -> Result<(), Failure> {
        let key = adoption::annotation(self.part);
        let latest = self.ctx.platform_tenant(&self.tenant.key.name).unwrap_or(self.tenant.clone());
        let mut noted: Vec<_> =
            latest.annotations.get(&key).into_iter().flat_map(|it| it.split(", ")).collect();
        if !self.plan.adopts || noted.contains(&what) {
            return Ok(());
        }
        noted.push(what);
        self.annotate(key, noted.join(", ")).await?;
        let (reason, message) = (Reason::NothingAdopted, adoption::nothing_found(what));
        events::publish(&self.ctx, &self.tenant, true, reason.as_str(), &message).await;
        Ok(())
    }

    /// Logs `message`, and publishes it as a Warning Event.
    pub async fn warn(&self, reason: Reason, message: &str) {
        tracing::warn!(tenant = %self.tenant.key, %reason, "{message}");
        events::publish(&self.ctx, &self.tenant, true, reason.as_str(), message).await;
    }

    async fn annotate(&self, annotation: String, value: String) -> Result<(), Failure> {
        let (key, annotations) = (&self.tenant.key, json!({annotation: value}));
        // The UID keeps this off a later tenant of the same name.
        let patch = json!({"metadata": {"uid": self.tenant.uid, "annotations": annotations}});
        let api = process::api(&self.client, &key.kind.api_resource(), "");
        let written = api.patch(&key.name, &PatchParams::default(), &Patch::Merge(patch)).await;
        let written =
            written.map_err(|error| Failure::kubernetes("record what was provisioned", &error))?;
        self.ctx.remember_tenant(key.kind, &written);
        // The write may have brought another's edit along, whose own event is now an echo.
        self.ctx.enqueue(key, Priority::High);
        Ok(())
    }

    /// The name of one of the install's own objects.
    pub fn installed(&self, name: &str) -> String {
        format!("{}-{name}", self.ctx.config.name)
    }
}
