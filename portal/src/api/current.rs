//! A tenant as the registry and the cluster have it now, which is what a change starts from.

use kube::{ResourceExt, api::DynamicObject};
use kubectl_tenure::OrCannot;
use serde::Deserialize;
use serde_json::{Value, json};
use tenure_lifecycle::{Desired, MANAGED_BY, Order, Request, RequestKind, Row};
use tenure_shared::{
    api::PlatformTenantSpec,
    config::Config,
    rules::{self, Facts},
    tenant::{Tenant, TenantKey, TenantKind},
};

use super::wire::{Accepted, etag};
use crate::{
    Portal,
    backend::NO_REGISTRY,
    fleet::Entry,
    problem::{Code, Problem, Result},
    rbac::Caller,
};

pub struct Current {
    pub name: String,
    pub row: Option<Row>,
    pub live: Option<Live>,
}

pub struct Live {
    pub entry: Entry,
    /// Without a Pod Security level that only follows the profile.
    pub spec: Value,
}

impl Live {
    pub async fn read(caller: &Caller, name: &str) -> Result<Option<Self>> {
        let found = caller.cluster().api_of(&key(name)).get_opt(name).await;
        Ok(found.or_cannot(format_args!("read {name}"))?.map(|it| Self::of(&caller.portal, it)))
    }

    fn of(Portal { config, flags, .. }: &Portal, mut object: DynamicObject) -> Self {
        let tenant = Tenant::read(config, TenantKind::PlatformTenant, &object);
        let mut spec = object.data["spec"].take().as_object().cloned().unwrap_or_default();
        if tenant.spec.as_ref().is_ok_and(|it| it.pod_security.is_none()) {
            spec.remove("podSecurity");
        }
        let entry =
            Entry::new(config, tenant, object.labels().get(MANAGED_BY), &flags.registry_name);
        Self { entry, spec: spec.into() }
    }
}

pub fn key(name: &str) -> TenantKey {
    TenantKey { kind: TenantKind::PlatformTenant, namespace: String::new(), name: name.into() }
}

pub fn no_tenant(name: &str) -> Problem {
    Code::NotFound.because(format!("there is no tenant {name}"))
}

impl Current {
    /// For a change that takes these verbs. It fails unless the portal can change the tenant.
    pub async fn to_change(caller: &Caller, name: &str, verbs: &[&str]) -> Result<Self> {
        caller.must_on(name, verbs).await?;
        // The row first: what it calls submitted is then in the object.
        let row = caller.portal.backend.read(|it| async move { it.row(name).await }).await?;
        let current = Self { name: name.into(), row, live: Live::read(caller, name).await? };
        if current.spec().is_none() {
            return Err(no_tenant(name));
        }
        current
            .read_only(&caller.portal)
            .map_or(Ok(current), |why| Err(Code::ReadOnly.because(why)))
    }

    pub fn tenant(&self) -> Option<&Tenant> {
        self.live.as_ref().map(|it| &it.entry.tenant)
    }

    pub fn unsent(&self) -> Option<&Row> {
        self.row.as_ref().filter(|row| !row.is_submitted())
    }

    /// That of a request which is on its way, or else the cluster's, with what kubectl has changed.
    pub fn spec(&self) -> Option<&Value> {
        let pending = self.unsent().filter(|row| row.action.is_none());
        let pending = pending.filter(|row| row.desired == Desired::Present || self.live.is_some());
        pending.map(|row| &row.spec).or(self.live.as_ref().map(|it| &it.spec))
    }

    pub fn is_being_deleted(&self) -> bool {
        self.tenant().is_some_and(|it| it.deleted.is_some())
            || self.unsent().is_some_and(|row| row.desired == Desired::Absent)
    }

    pub fn read_only(&self, portal: &Portal) -> Option<String> {
        let entry = self.live.as_ref().map(|it| &it.entry);
        match entry.filter(|it| !it.managed || self.row.is_none()) {
            _ if !portal.backend.has_registry() => Some(NO_REGISTRY.into()),
            Some(Entry { managed: true, .. }) => {
                Some("the registry has no row for this tenant, so change it with kubectl".into())
            }
            Some(entry) => Some(managed_elsewhere(entry.managed_by.as_ref())),
            None => None,
        }
    }

    /// It changes with each request, and with each change to the spec that is made in another way.
    /// It does not change when a request is carried out.
    pub fn etag(&self, config: &Config) -> String {
        let old = self.live.as_ref().map(|it| &it.spec);
        let spec = self.spec().map(|spec| with_defaults(config, &self.name, spec, old));
        etag(&json!([self.revision(), spec]))
    }

    fn revision(&self) -> i64 {
        self.row.as_ref().map_or(0, |row| row.revision)
    }

    /// Stores the request, unless another has come since this was read.
    pub async fn store(
        &self,
        caller: &Caller,
        kind: RequestKind,
        request: Request,
    ) -> Result<Accepted> {
        let states_a_spec = !matches!(request, Request::Act(_) | Request::CallOff(_));
        let based_on = self.live.as_ref().filter(|_| states_a_spec).map(|it| it.spec.clone());
        let order =
            Order { if_revision: Some(self.revision()), based_on, ..order(caller, kind, request) };
        caller.portal.backend.store(&self.name, order).await.map(Accepted)
    }
}

/// The tenant that has only this name and spec.
pub fn tenant_of(config: &Config, name: &str, spec: &Value) -> Tenant {
    let kind = TenantKind::PlatformTenant;
    let object = DynamicObject::new(name, &kind.api_resource()).data(json!({"spec": spec}));
    Tenant::read(config, kind, &object)
}

/// `spec` as the webhook will complete it, when it takes the place of `old`.
fn with_defaults(config: &Config, name: &str, spec: &Value, old: Option<&Value>) -> Value {
    let (tenant, old) = (tenant_of(config, name, spec), old.map(|spec| json!({"spec": spec})));
    let mut object = json!({"metadata": {}, "spec": spec});
    let patch = rules::defaults(config, &tenant, &object, old.as_ref(), Facts::default());
    // The typed form is the same however an empty field was written.
    let typed = json_patch::patch(&mut object, &patch)
        .ok()
        .and_then(|()| PlatformTenantSpec::deserialize(&object["spec"]).ok());
    typed.map_or_else(|| spec.clone(), |it| json!(it))
}

pub fn order(caller: &Caller, kind: RequestKind, request: Request) -> Order {
    Order { request, kind, by: caller.name().into(), if_revision: None, based_on: None }
}

pub fn managed_elsewhere(manager: Option<&String>) -> String {
    let manager = manager.map_or("kubectl or GitOps", String::as_str);
    format!("this tenant is managed by {manager}, so change it there")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_is_the_same_as_asked_for_and_as_the_webhook_completes_it() {
        let config = Config::default();
        let of = |spec: Value, old| with_defaults(&config, "acme", &spec, old);
        let live = json!({
            "slug": "a", "namespace": config.namespace_for("a"), "displayName": "a",
            "profile": "default", "deletionPolicy": "Delete",
        });
        let stored = of(live.clone(), Some(&live));
        assert_eq!(of(json!({"slug": "a", "owners": []}), None), stored);
        assert_eq!(of(json!({}), Some(&live)), stored);
        assert_ne!(of(json!({"displayName": "A"}), Some(&live)), stored);
    }
}
