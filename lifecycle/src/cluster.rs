//! The PlatformTenants of one registry. Every error here is worth a retry; a refusal is a value.

mod actions;

use std::sync::Arc;

use futures::{Stream, StreamExt};
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::core::Status;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use kubectl_tenure::merge_patch;
use serde_json::{Value, json};
use tenure_shared::api::API_VERSION;
use tenure_shared::config::Config;
use tenure_shared::process::{self, ONLY_IF_ABSENT};
use tenure_shared::tenant::TenantKind;

use crate::error::{Error, Result};
use crate::request::{Desired, Row, guards_data, retains};
use crate::status::Seen;

/// The label that names a tenant's registry.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The PlatformTenant that a registry writes.
pub fn manifest(registry: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"name": name, "labels": {MANAGED_BY: registry}});
    json!({"apiVersion": API_VERSION, "kind": "PlatformTenant", "metadata": metadata, "spec": spec})
}

#[derive(Clone)]
pub struct Cluster {
    api: Api<DynamicObject>,
    /// For what the plugin's code does.
    plugin: Arc<kubectl_tenure::Cluster>,
    registry: String,
}

/// Why the API server will never take this request.
type Refusal = Option<String>;

impl Cluster {
    /// Without `config`, that is looked for in `install_namespace` when it is needed.
    pub async fn connect(
        registry: &str,
        install_namespace: &str,
        config: Option<Arc<Config>>,
    ) -> Result<Self> {
        let settings = kube::Config::infer().await;
        let mut settings = settings.map_err(|error| Error::Cluster(error.to_string()))?;
        // Temporal does the retrying, and the registry shows why.
        settings.default_retry = false;
        let client = Client::try_from(settings.clone()).map_err(explain)?;
        let api = process::api(&client, &TenantKind::PlatformTenant.api_resource(), "");
        let plugin = kubectl_tenure::Cluster::with_client(client, settings, install_namespace);
        Ok(Self { api, plugin: plugin.with_config(config).into(), registry: registry.into() })
    }

    /// Carries out the row's request, and notes the answer in it. Safe to repeat.
    pub async fn submit(&self, name: &str, row: &mut Row) -> Result<()> {
        let (object, was_created) = (self.get(name).await?, row.applied_spec.is_some());
        let terminating = object.as_ref().is_some_and(is_terminating);
        let ours = object.as_ref().filter(|object| self.owns(object));
        let is_foreign = object.is_some() && ours.is_none() && !terminating;
        let not_ours = self.not_ours(name);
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
            (Desired::Present, _) if terminating => {
                let why = format!("an earlier PlatformTenant {name} is still terminating");
                return Err(Error::Cluster(why));
            }
            (Desired::Present, _) => Some(not_ours),
        };
        Ok(())
    }

    /// `None` if there is no such tenant of ours.
    pub async fn observe(&self, name: &str) -> Result<Option<Seen>> {
        let Some(object) = self.get(name).await?.filter(|object| self.owns(object)) else {
            return Ok(None);
        };
        let status: Option<_> =
            serde_json::from_value(object.data["status"].clone()).map_err(|error| {
                Error::Cluster(format!("cannot read the status of {name}: {error}"))
            })?;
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
        let mut tenant = manifest(&self.registry, name, &row.spec);
        // Only the object that was read: no other of its name has this UID, nor so early a version.
        match old {
            Some(old) => tenant["metadata"]["uid"] = json!(old.uid()),
            None => tenant["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into(),
        }
        let params = PatchParams::apply(&self.registry).force();
        let mut answer = self.api.patch(name, &params, &Patch::Apply(tenant)).await;
        // An apply removes only what this registry set, and kubectl may have set more.
        if let (Ok(applied), Some(based_on)) = (&answer, &row.based_on)
            && let Some(spec) = leftovers(based_on, &row.spec, &applied.data["spec"])
        {
            let patch = Patch::Merge(json!({"metadata": {"uid": applied.uid()}, "spec": spec}));
            answer = self.api.patch(name, &PatchParams::default(), &patch).await;
        }
        let refusal = refusal(answer)?;
        if refusal.is_none() {
            row.applied_spec = Some(row.spec.clone());
        }
        Ok(refusal)
    }

    async fn delete(&self, object: &DynamicObject, row: &mut Row) -> Result<Refusal> {
        let name = object.name_any();
        if applies_before_deleting(row, &object.data["spec"]) {
            let refusal = self.apply(&name, Some(object), row).await?;
            if refusal.is_some() && guards_data(&row.spec) {
                return Ok(refusal);
            }
        }
        refusal(self.api.delete(&name, &process::only(object.uid())).await)
    }

    fn not_ours(&self, name: &str) -> String {
        format!(
            "PlatformTenant {name} is not this registry's: choose another name, or label it \
             {MANAGED_BY}={}",
            self.registry
        )
    }

    fn owns(&self, object: &DynamicObject) -> bool {
        object.labels().get(MANAGED_BY) == Some(&self.registry)
    }
}

fn is_terminating(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_some()
}

/// The deletion may have overtaken an update that was meant to save the data. A spec that was only
/// read from the cluster is not written back, since kubectl may have set `Retain` since.
fn applies_before_deleting(row: &Row, live: &Value) -> bool {
    let is_news =
        [&row.applied_spec, &row.based_on].iter().all(|it| it.as_ref() != Some(&row.spec));
    is_news || (retains(&row.spec) && !retains(live))
}

/// The merge patch that takes out of `live` what `spec` has dropped from `based_on`, if any is left.
fn leftovers(based_on: &Value, spec: &Value, live: &Value) -> Option<Value> {
    let (patch, mut patched) = (merge_patch(based_on, spec), live.clone());
    json_patch::merge(&mut patched, &patch);
    (patched != *live).then_some(patch)
}

/// Tells a verdict on the request from trouble in reaching one.
fn is_final(status: &Status) -> bool {
    match status.code {
        400 | 413 | 422 => true,
        // Any other 403 is about the worker's own rights, which an admin can fix.
        403 => process::is_denial(status),
        // How server-side apply reports an unknown field or a wrong type.
        500 => status.message.contains("failed to create typed patch object"),
        _ => false,
    }
}

fn refusal<T>(answer: kube::Result<T>) -> Result<Refusal> {
    match answer {
        Ok(_) => Ok(None),
        Err(kube::Error::Api(status)) if is_final(&status) => Ok(Some(status.message)),
        Err(error) => Err(explain(error)),
    }
}

fn explain(error: kube::Error) -> Error {
    Error::Cluster(match error {
        kube::Error::Api(status) => {
            format!("the API server answered {}: {}", status.code, status.message)
        }
        error => format!("cannot reach the API server: {error}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deletion_writes_no_policy_but_retain_over_kubectls() {
        let applies = |seen: &str, live: &str| {
            let seen = json!({"deletionPolicy": seen});
            let row = json!({
                "desired": "Absent", "spec": seen, "based_on": seen, "applied_spec": {},
                "outcome": "Pending", "revision": 2, "submitted_revision": 1, "phase": "Ready",
            });
            applies_before_deleting(
                &serde_json::from_value(row).unwrap(),
                &json!({"deletionPolicy": live}),
            )
        };
        assert!(!applies("Delete", "Retain") && !applies("Delete", "Delete"));
        assert!(applies("Retain", "Delete"));
    }

    #[test]
    fn only_what_the_author_saw_and_dropped_is_removed() {
        let (seen, spec) = (json!({"suspended": true, "a": 1}), json!({"a": 2}));
        let removal = leftovers(&seen, &spec, &json!({"suspended": true, "a": 2, "later": 1}));
        assert_eq!(removal, Some(json!({"suspended": null, "a": 2})));
        assert_eq!(leftovers(&seen, &spec, &json!({"a": 2, "later": 1})), None);
    }
}
