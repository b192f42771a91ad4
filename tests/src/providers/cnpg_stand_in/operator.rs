//! The stand-in's central operator. Only it watches Secrets:
//!
//! - The instance can read a role's password Secret only once the operator has let it.
//! - The instance learns of a changed Secret only from a condition that the operator sets.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::api::DynamicObject;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::{Controller, watcher};
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{CLUSTER_NAMESPACE, Kind, RETRY, report, scaled};

/// Long enough that the instance usually tries a new role first, as the original's does.
const GRANT_DELAY: Duration = scaled(750);

pub struct Operator {
    roles: Api<DynamicObject>,
    secrets: Api<Secret>,
    /// The roles whose Secret the instance may read. The original keeps this in an RBAC Role.
    granted: Mutex<BTreeSet<String>>,
    down_for: Mutex<BTreeSet<String>>,
}

/// The name of a role's password Secret.
pub fn secret_of(role: &DynamicObject) -> Option<&str> {
    role.data["spec"]["passwordSecret"]["name"].as_str()
}

/// The version of that Secret which the operator last noticed.
pub fn noticed_version(role: &DynamicObject) -> &Value {
    &role.data["status"]["conditions"][0]["message"]
}

impl Operator {
    pub fn new(client: &kube::Client) -> Self {
        Self {
            roles: Kind::Role.api(client),
            secrets: Api::namespaced(client.clone(), CLUSTER_NAMESPACE),
            granted: Mutex::default(),
            down_for: Mutex::default(),
        }
    }

    pub fn set_down(&self, role: &str, is_down: bool) {
        match is_down {
            true => self.down_for.lock().insert(role.into()),
            false => self.down_for.lock().remove(role),
        };
    }

    /// Reads a role's Secret with the instance's rights.
    pub async fn read_as_instance(&self, role: &DynamicObject) -> Result<Option<Secret>> {
        let Some(name) = secret_of(role) else { return Ok(None) };
        ensure!(
            self.granted.lock().contains(&role.name_any()),
            "secrets {name:?} is forbidden: the instance cannot get resource \"secrets\""
        );
        let secret = self.secrets.get_opt(name).await?;
        secret.with_context(|| format!("secrets {name:?} not found")).map(Some)
    }

    pub async fn run(self: Arc<Self>) {
        let controller =
            Controller::new_with(self.roles.clone(), Default::default(), Kind::Role.resource());
        let roles = controller.store();
        let users = move |secret: Secret| {
            let roles = roles.state().into_iter();
            roles
                .filter(|role| secret_of(role) == secret.metadata.name.as_deref())
                .map(|role| ObjectRef::from_obj_with(&*role, Kind::Role.resource()))
                .collect::<Vec<_>>()
        };
        let reconcile = |role: Arc<DynamicObject>, operator: Arc<Self>| async move {
            let outcome = operator.reconcile(&role).await;
            Ok::<_, Infallible>(outcome.unwrap_or(Action::requeue(RETRY)))
        };
        controller
            .with_config(controller::Config::default().concurrency(10))
            .watches(
                self.secrets.clone(),
                watcher::Config::default().labels("cnpg.io/reload"),
                users,
            )
            .run(reconcile, |_, _, _| Action::requeue(RETRY), self)
            .for_each(|_| async {})
            .await;
    }

    async fn reconcile(&self, role: &DynamicObject) -> Result<Action> {
        let name = role.name_any();
        if self.down_for.lock().contains(&name) {
            return Ok(Action::requeue(GRANT_DELAY));
        }
        let secret = secret_of(role).filter(|_| role.metadata.deletion_timestamp.is_none());
        let Some(secret) = secret else {
            self.granted.lock().remove(&name);
            if secret_of(role).is_none() && !noticed_version(role).is_null() {
                report(&self.roles, &name, &json!({"conditions": null})).await?;
            }
            return Ok(Action::await_change());
        };
        if !self.granted.lock().contains(&name) {
            tokio::time::sleep(GRANT_DELAY).await;
            self.granted.lock().insert(name.clone());
        }
        let version = self.secrets.get_opt(secret).await?.and_then(|it| it.resource_version());
        if let Some(version) = version.filter(|version| noticed_version(role) != version) {
            let condition = json!({
                "type": "PasswordSecretChange", "status": "True", "reason": "ChangeDetected",
                "message": version, "lastTransitionTime": role.metadata.creation_timestamp,
            });
            report(&self.roles, &name, &json!({"conditions": [condition]})).await?;
        }
        Ok(Action::await_change())
    }
}
