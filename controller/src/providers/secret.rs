//! The Secret that hands a tenant its credentials. It is their only copy that Tenure reads.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use tenure_shared::{names, plan::Failure, process};

use super::ownership::PartOwner;
use crate::providers::job::Job;

/// The `credentialsRevision` that the Secret was issued for.
const REVISION: &str = "tenure.dev/credentials-revision";

pub type Data = BTreeMap<&'static str, String>;

pub struct TenantSecret<'a> {
    job: &'a Job,
    name: &'static str,
    api: Api<Secret>,
    found: Option<Secret>,
}

impl<'a> TenantSecret<'a> {
    /// Fails if a Secret of this name is not the tenant's to write.
    pub async fn claim(job: &'a Job, name: &'static str) -> Result<Self, Failure> {
        let secret = Self::read(job, name).await?;
        if let Some(found) = &secret.found {
            PartOwner::of(job).check(&secret.title(), mark_of(found))?;
        }
        Ok(secret)
    }

    /// Deletes the Secret, if it is there and is the tenant's.
    pub async fn withdraw(job: &'a Job, name: &'static str) -> Result<(), Failure> {
        if !job.holds_namespace {
            return Ok(());
        }
        let secret = Self::read(job, name).await?;
        let Some(ours) = secret.ours() else { return Ok(()) };
        process::unless_gone(secret.api.delete(name, &process::only(ours.uid())).await)
            .map_err(|error| Failure::kubernetes(format!("delete {}", secret.title()), &error))
    }

    async fn read(job: &'a Job, name: &'static str) -> Result<Self, Failure> {
        let api = Api::namespaced(job.client.clone(), &job.tenant.target);
        let mut secret = Self { job, name, api, found: None };
        let found = secret.api.get_opt(name).await;
        secret.found = found
            .map_err(|error| Failure::kubernetes(format!("read {}", secret.title()), &error))?;
        Ok(secret)
    }

    fn title(&self) -> String {
        format!("Secret {}/{}", self.job.tenant.target, self.name)
    }

    fn ours(&self) -> Option<&Secret> {
        self.found.as_ref().filter(|found| PartOwner::of(self.job).owns(mark_of(*found)))
    }

    /// Whether it was issued for the spec's `credentialsRevision`.
    pub fn is_current(&self) -> bool {
        self.annotation(REVISION) == Some(&self.job.plan.credentials_revision.to_string())
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        let value = self.ours()?.data.as_ref()?.get(key)?;
        str::from_utf8(&value.0).ok().filter(|text| !text.is_empty())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.ours()?.annotations().get(key).map(String::as_str)
    }

    /// Makes it hold exactly `data`, for the spec's revision. Writes only on a difference.
    pub async fn write(&self, data: Data, annotations: Data) -> Result<(), Failure> {
        let data: BTreeMap<_, _> =
            data.into_iter().map(|(k, v)| (k.to_owned(), ByteString(v.into_bytes()))).collect();
        let mut metadata = marked_metadata(self.job, self.name);
        metadata["annotations"][REVISION] = self.job.plan.credentials_revision.to_string().into();
        for (key, value) in annotations {
            metadata["annotations"][key] = value.into();
        }
        let mut body = json!({
            "apiVersion": "v1", "kind": "Secret", "type": "Opaque",
            "metadata": metadata, "data": data,
        });
        let patch = match &self.found {
            // Only under apply can RBAC limit `create` to a name.
            None => Patch::Apply(body),
            Some(found) if found.data.as_ref() == Some(&data) && has_metadata(found, &metadata) => {
                return Ok(());
            }
            Some(found) => {
                let present = found.data.iter().flat_map(BTreeMap::keys);
                for stray in present.filter(|key| !data.contains_key(*key)) {
                    body["data"][stray] = Value::Null;
                }
                body["metadata"]["resourceVersion"] = json!(found.resource_version());
                Patch::Merge(body)
            }
        };
        let written =
            self.api.patch(self.name, &PatchParams::apply(names::FIELD_MANAGER), &patch).await;
        written.map(drop).map_err(|e| Failure::kubernetes(format!("write {}", self.title()), &e))
    }
}

/// The name, label and mark of a Kubernetes object that a provider writes.
pub fn marked_metadata(job: &Job, name: &str) -> Value {
    json!({
        "name": name,
        "labels": {names::INSTALLATION_LABEL: job.mark.installation},
        "annotations": {names::OWNER: job.mark.to_string()},
    })
}

/// Whether `object` has every label and annotation in `metadata`.
pub fn has_metadata(object: &impl Resource, metadata: &Value) -> bool {
    [("labels", object.labels()), ("annotations", object.annotations())].iter().all(|(map, has)| {
        let mut wanted = metadata[map].as_object().into_iter().flatten();
        wanted.all(|(key, value)| has.get(key).is_some_and(|found| value == found))
    })
}

pub fn mark_of(object: &impl Resource) -> Option<&str> {
    object.annotations().get(names::OWNER).map(String::as_str)
}
