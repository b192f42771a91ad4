//! The PlatformTenants of one registry. Every error here is worth a retry; a refusal is a value.

use anyhow::{Result, anyhow, ensure};
use futures::{Stream, StreamExt};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, Preconditions,
};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use crate::request::{Desired, Row, guards_data, retains};
use crate::status::Seen;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

#[derive(Clone)]
pub struct Cluster {
    api: Api<DynamicObject>,
    registry: String,
}

/// Why the API server will never take this request.
type Refusal = Option<String>;

impl Cluster {
    pub async fn connect(registry: &str) -> Result<Self> {
        let mut config = kube::Config::infer().await?;
        // Temporal does the retrying, and the registry shows why.
        config.default_retry = false;
        let kind = GroupVersionKind::gvk("tenure.dev", "v1alpha1", "PlatformTenant");
        let api = Api::all_with(Client::try_from(config)?, &ApiResource::from_gvk(&kind));
        Ok(Self { api, registry: registry.into() })
    }

    /// Carries out the row's request, and notes the answer in it. Safe to repeat.
    pub async fn submit(&self, name: &str, row: &mut Row) -> Result<()> {
        let (object, was_created) = (self.get(name).await?, row.applied_spec.is_some());
        let terminating = object.as_ref().is_some_and(is_terminating);
        let ours = object.as_ref().filter(|object| self.owns(object));
        let is_foreign = object.is_some() && ours.is_none() && !terminating;
        let not_ours = format!(
            "PlatformTenant {name} is not this registry's: choose another name, or label it \
             {MANAGED_BY}={}",
            self.registry
        );
        row.failure = match (row.desired, ours) {
            // The one change that still matters to a tenant on its way out.
            (_, Some(_)) if terminating && was_created && retains(&row.spec) => {
                self.apply(name, ours, row).await?
            }
            // It may be the one that we made, and have lost its label.
            _ if was_created && is_foreign => Some(not_ours),
            (Desired::Absent, Some(object)) if !terminating => self.delete(object, row).await?,
            (Desired::Absent, _) => None,
            (Desired::Present, Some(_)) if !terminating => self.apply(name, ours, row).await?,
            // Deleted by someone else. Making it again would silently replace its identity and data.
            (Desired::Present, _) if was_created => None,
            (Desired::Present, _) if object.is_none() => self.apply(name, None, row).await?,
            (Desired::Present, _) => {
                ensure!(!terminating, "an earlier PlatformTenant {name} is still terminating");
                Some(not_ours)
            }
        };
        Ok(())
    }

    /// `None` if there is no such tenant of ours.
    pub async fn observe(&self, name: &str) -> Result<Option<Seen>> {
        let Some(object) = self.get(name).await?.filter(|object| self.owns(object)) else {
            return Ok(None);
        };
        let status: Option<_> = serde_json::from_value(object.data["status"].clone())?;
        Ok(Some(Seen {
            generation: object.metadata.generation,
            terminating: is_terminating(&object),
            status: status.unwrap_or_default(),
        }))
    }

    /// The name of each tenant that changes, and `None` when changes may have been missed.
    pub fn changes(&self) -> impl Stream<Item = Option<String>> + use<> {
        let ours = watcher::Config::default().labels(&format!("{MANAGED_BY}={}", self.registry));
        watcher(self.api.clone(), ours).default_backoff().filter_map(async |event| match event {
            Ok(watcher::Event::Apply(object) | watcher::Event::Delete(object)) => {
                Some(Some(object.name_any()))
            }
            Ok(watcher::Event::InitDone) => Some(None),
            Ok(_) => None,
            Err(error) => {
                tracing::warn!(%error, "cannot watch the tenants");
                None
            }
        })
    }

    async fn get(&self, name: &str) -> Result<Option<DynamicObject>> {
        match self.api.get(name).await {
            // A 404 that does not name the tenant means that the CRD is missing, which proves nothing.
            Err(kube::Error::Api(status))
                if status.code == 404
                    && status.details.as_ref().is_some_and(|d| d.name == name) =>
            {
                Ok(None)
            }
            answer => Ok(Some(answer.map_err(explain)?)),
        }
    }

    async fn apply(
        &self,
        name: &str,
        old: Option<&DynamicObject>,
        row: &mut Row,
    ) -> Result<Refusal> {
        let mut metadata = json!({"name": name, "labels": {MANAGED_BY: self.registry}});
        // Only the object that was read: no other of its name has this UID, nor so early a version.
        match old {
            Some(old) => metadata["uid"] = json!(old.uid()),
            None => metadata["resourceVersion"] = "1".into(),
        }
        let tenant = json!({
            "apiVersion": "tenure.dev/v1alpha1",
            "kind": "PlatformTenant",
            "metadata": metadata,
            "spec": row.spec,
        });
        let params = PatchParams::apply(&self.registry).force();
        let refusal = refusal(self.api.patch(name, &params, &Patch::Apply(tenant)).await)?;
        if refusal.is_none() {
            row.applied_spec = Some(row.spec.clone());
        }
        Ok(refusal)
    }

    async fn delete(&self, object: &DynamicObject, row: &mut Row) -> Result<Refusal> {
        let name = object.name_any();
        // The deletion may have overtaken an update that was meant to save the data.
        if row.applied_spec.as_ref() != Some(&row.spec) {
            let refusal = self.apply(&name, Some(object), row).await?;
            if refusal.is_some() && guards_data(&row.spec) {
                return Ok(refusal);
            }
        }
        let only_this = Preconditions { uid: object.uid(), resource_version: None };
        refusal(self.api.delete(&name, &DeleteParams::default().preconditions(only_this)).await)
    }

    fn owns(&self, object: &DynamicObject) -> bool {
        object.labels().get(MANAGED_BY) == Some(&self.registry)
    }
}

fn is_terminating(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_some()
}

/// Tells a verdict on the request from trouble in reaching one.
fn refusal<T>(answer: kube::Result<T>) -> Result<Refusal> {
    let is_final = |code, message: &str| match code {
        400 | 413 | 422 => true,
        // Any other 403 is about the worker's own rights, which an admin can fix.
        403 => message.contains("denied the request") || message.contains("denied request"),
        // How server-side apply reports an unknown field or a wrong type.
        500 => message.contains("failed to create typed patch object"),
        _ => false,
    };
    match answer {
        Ok(_) => Ok(None),
        Err(kube::Error::Api(status)) if is_final(status.code, &status.message) => {
            Ok(Some(status.message))
        }
        Err(error) => Err(explain(error)),
    }
}

fn explain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => {
            anyhow!("the API server answered {}: {}", status.code, status.message)
        }
        error => anyhow!("cannot reach the API server: {error}"),
    }
}
