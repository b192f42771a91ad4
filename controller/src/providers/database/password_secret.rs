//! The Secret that CloudNativePG takes the role's password from.
//!
//! The superuser's Secret is in the same namespace, so Tenure has no `get` or `patch` there: it
//! writes blind, and learns whether a password is in force by logging in.

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use tenure_shared::{
    config::DatabaseConfig,
    names,
    plan::Failure,
    process::{answered, is_denied_by, unless_gone},
};

use crate::providers::{job::Job, secret::marked_metadata};

pub struct PasswordSecret<'a> {
    job: &'a Job,
    api: Api<Secret>,
    name: String,
}

impl<'a> PasswordSecret<'a> {
    pub fn of(job: &'a Job, config: &DatabaseConfig) -> Self {
        let api = Api::namespaced(job.client.clone(), &config.namespace);
        Self { job, api, name: names::cnpg_object(&job.tenant.slug) }
    }

    /// Gives the new version. Every write makes CloudNativePG apply the whole role again.
    pub async fn write(&self, password: &str, expected: bool) -> Result<String, Failure> {
        let mut metadata = marked_metadata(self.job, &self.name);
        metadata["labels"]["cnpg.io/reload"] = "true".into();
        metadata["annotations"]["tenure.dev/written"] = jiff::Timestamp::now().to_string().into();
        let username = names::database(&self.job.tenant.slug);
        let secret = Secret {
            metadata: serde_json::from_value(metadata).unwrap_or_default(),
            type_: Some("kubernetes.io/basic-auth".into()),
            string_data: Some(
                [("username".into(), username), ("password".into(), password.into())].into(),
            ),
            ..Secret::default()
        };
        let send = async |replace| match replace {
            true => self.api.replace(&self.name, &Default::default(), &secret).await,
            false => self.api.create(&Default::default(), &secret).await,
        };
        let written = match send(expected).await {
            Err(error) if answered(&error, 404) || answered(&error, 409) => send(!expected).await,
            written => written,
        };
        let written = written.map_err(|error| self.cannot("write", &error))?;
        Ok(written.resource_version().unwrap_or_default())
    }

    pub async fn delete(&self) -> Result<(), Failure> {
        match self.api.delete(&self.name, &Default::default()).await {
            // The guard refuses to delete only a Secret that is not ours.
            Err(error) if is_denied_by(&error, &self.job.installed("guard-database")) => Ok(()),
            deleted => unless_gone(deleted).map_err(|error| self.cannot("delete", &error)),
        }
    }

    fn cannot(&self, verb: &str, error: &kube::Error) -> Failure {
        Failure::kubernetes(format!("{verb} the password Secret {}", self.name), error)
    }
}
