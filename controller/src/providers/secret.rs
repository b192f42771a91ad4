//! The Secret that hands a tenant its credentials. It is their only copy that Tenure reads.
//!
//! A tenant's owners can write any annotation, so the mark alone proves nothing here. The guard
//! policy keeps them from Tenure's label, and from every object that has it.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use tenure_shared::{names, plan::Failure, process, reason::Reason};

use super::ownership::PartOwner;
use crate::providers::job::Job;

pub type Data = BTreeMap<&'static str, String>;

pub struct TenantSecret<'a> {
    job: &'a Job,
    name: &'static str,
    api: Api<Secret>,
    /// After [`claim`](Self::claim), only ever one that Tenure wrote for this tenant.
    found: Option<Secret>,
}

/// What to do about the Secret that has the name.
#[derive(Debug, PartialEq)]
enum Verdict {
    Trust,
    /// Nothing in it is used.
    Replace,
}

fn judge(owner: &PartOwner, title: &str, found: &Secret) -> Result<Verdict, Failure> {
    let mark = mark_of(found);
    if !is_guarded(found) {
        let message = format!("{title} was not written by Tenure; delete it");
        let in_the_way = Failure::needs_admin(Reason::NotOwned, message);
        return owner.owns(mark).then_some(Verdict::Replace).ok_or(in_the_way);
    }
    owner.check(title, mark)?;
    // Tenure makes none immutable, but has in the past put its label on an owner's that was.
    let can_rotate = found.immutable != Some(true) && found.metadata.deletion_timestamp.is_none();
    Ok(if owner.owns(mark) && can_rotate { Verdict::Trust } else { Verdict::Replace })
}

fn is_guarded(secret: &Secret) -> bool {
    secret.labels().contains_key(names::INSTALLATION_LABEL)
}

impl<'a> TenantSecret<'a> {
    /// Fails if a Secret of this name is not the tenant's to write. One that only claims to be
    /// Tenure's is deleted, so that new credentials are issued.
    pub async fn claim(job: &'a Job, name: &'static str) -> Result<Self, Failure> {
        let mut secret = Self::read(job, name).await?;
        if let Some(found) = &secret.found
            && judge(&PartOwner::of(job), &secret.title(), found)? == Verdict::Replace
        {
            secret.delete(found).await?;
            secret.found = None;
        }
        Ok(secret)
    }

    /// Deletes the Secret, if Tenure wrote it for the tenant. No other can hold up a lock-out.
    pub async fn withdraw(job: &'a Job, name: &'static str) -> Result<(), Failure> {
        if !job.holds_namespace {
            return Ok(());
        }
        let secret = Self::read(job, name).await?;
        match &secret.found {
            Some(found) if is_guarded(found) && PartOwner::of(job).owns(mark_of(found)) => {
                secret.delete(found).await
            }
            _ => Ok(()),
        }
    }

    /// Finalizers are removed after the deletion, when none can be added any more.
    async fn delete(&self, found: &Secret) -> Result<(), Failure> {
        let deleted = async {
            let answer = self.api.delete(self.name, &process::only(found.uid())).await?;
            if answer.left().is_some_and(|left| !left.finalizers().is_empty()) {
                let patch = json!({"metadata": {"uid": found.uid(), "finalizers": null}});
                self.api.patch(self.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
            }
            Ok(())
        };
        process::unless_gone(deleted.await)
            .map_err(|error| Failure::kubernetes(format!("delete {}", self.title()), &error))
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

    /// Whether it was issued for the spec's `credentialsRevision`.
    pub fn is_current(&self) -> bool {
        self.annotation(names::CREDENTIALS_REVISION)
            == Some(&self.job.plan.credentials_revision.to_string())
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        let value = self.found.as_ref()?.data.as_ref()?.get(key)?;
        str::from_utf8(&value.0).ok().filter(|text| !text.is_empty())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.found.as_ref()?.annotations().get(key).map(String::as_str)
    }

    /// Makes it hold exactly `data`, for the spec's revision. Writes only on a difference.
    pub async fn write(
        &self,
        data: BTreeMap<impl Into<String>, String>,
        annotations: Data,
    ) -> Result<(), Failure> {
        let data: BTreeMap<String, _> =
            data.into_iter().map(|(k, v)| (k.into(), ByteString(v.into_bytes()))).collect();
        let mut metadata = marked_metadata(self.job, self.name);
        metadata["annotations"][names::CREDENTIALS_REVISION] =
            self.job.plan.credentials_revision.to_string().into();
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

#[cfg(test)]
mod tests {
    use tenure_shared::api::Part;

    use super::{Verdict::*, *};
    use crate::providers::ownership::fixtures::*;

    #[test]
    fn only_a_secret_that_no_owner_could_have_written_is_trusted() {
        for (labelled, mark, immutable, expected) in [
            (true, Some(OURS), false, Ok(Trust)),
            (true, Some(OURS), true, Ok(Replace)),
            (false, Some(OURS), false, Ok(Replace)),
            (true, Some(RETAINED), false, Ok(Replace)),
            (true, Some(FOREIGN), false, Err(Reason::NotOwned)),
            (false, None, false, Err(Reason::NotOwned)),
        ] {
            let mut found = Secret { immutable: Some(immutable), ..Secret::default() };
            let label = labelled.then(|| (names::INSTALLATION_LABEL.into(), "prod".into()));
            found.labels_mut().extend(label);
            found.annotations_mut().extend(mark.map(|mark| (names::OWNER.into(), mark.into())));
            let verdict = judge(&owner(Part::Storage, true, false), "Secret", &found);
            assert_eq!(
                verdict.map_err(|it| it.reason),
                expected,
                "{labelled} {mark:?} {immutable}"
            );
        }
    }
}
