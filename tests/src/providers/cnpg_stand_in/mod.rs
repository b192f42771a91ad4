//! A STAND-IN for CloudNativePG 1.30, whose instance manager cannot run without a kubelet.
//!
//! It applies `DatabaseRole` and `Database` objects to a real PostgreSQL, and keeps the habits of
//! the original that a client must allow for. [`instance`] and [`operator`] list them.
//!
//! Unlike the original, it is fifteen times as quick to try again, applies four roles at a time,
//! and knows nothing of replicas.

mod instance;
mod operator;
mod sql;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch};
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use self::operator::Operator;
use super::{CLUSTER, CLUSTER_NAMESPACE};
use crate::{block_on, runtime};

/// One of the original's delays, given in milliseconds.
const fn scaled(milliseconds: u64) -> Duration {
    Duration::from_micros(milliseconds * 1000 / 15)
}

const RETRY: Duration = scaled(30_000);

pub struct CnpgStandIn {
    client: kube::Client,
    superuser: tokio_postgres::Config,
    operator: Arc<Operator>,
    tasks: Mutex<JoinSet<()>>,
}

impl CnpgStandIn {
    pub fn new(client: kube::Client, superuser: tokio_postgres::Config) -> Self {
        let (operator, tasks) = (Arc::new(Operator::new(&client)), Mutex::default());
        let stand_in = Self { client, superuser, operator, tasks };
        stand_in.start();
        stand_in
    }

    pub fn start(&self) {
        let (mut tasks, on) = (self.tasks.lock(), runtime().handle());
        if tasks.is_empty() {
            tasks.spawn_on(self.operator.clone().run(), on);
            for kind in Kind::ALL {
                let (objects, superuser) = (kind.api(&self.client), self.superuser.clone());
                tasks.spawn_on(instance::run(kind, objects, self.operator.clone(), superuser), on);
            }
        }
    }

    pub fn stop(&self) {
        block_on(self.tasks.lock().shutdown());
    }

    /// Stops or starts the operator for one `DatabaseRole`, so that other tests are not held up.
    /// The instance goes on running.
    pub fn set_operator_down(&self, role: &str, is_down: bool) {
        self.operator.set_down(role, is_down);
    }

    /// Stops, and leaves the objects as the deletion of their Cluster does. After
    /// [`start`](Self::start), it applies them all again, as a new Cluster of that name would.
    pub fn delete_cluster(&self) -> Result<()> {
        self.stop();
        let message = "cluster resource has been deleted, skipping reconciliation";
        let status = json!({"applied": false, "message": message, "observedGeneration": null});
        let unheld = Patch::Merge(json!({"metadata": {"finalizers": null}}));
        block_on(async {
            for objects in Kind::ALL.map(|kind| kind.api(&self.client)) {
                for object in objects.list(&Default::default()).await? {
                    if object.data["spec"]["cluster"]["name"] == CLUSTER {
                        report(&objects, &object.name_any(), &status).await?;
                        objects.patch(&object.name_any(), &Default::default(), &unheld).await?;
                    }
                }
            }
            Ok(())
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Role,
    Database,
}

impl Kind {
    const ALL: [Self; 2] = [Self::Role, Self::Database];

    /// Its API kind, finalizer and reclaim policy field.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Role => ("DatabaseRole", "cnpg.io/deleteRole", "databaseRoleReclaimPolicy"),
            Self::Database => ("Database", "cnpg.io/deleteDatabase", "databaseReclaimPolicy"),
        }
    }

    fn resource(self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk("postgresql.cnpg.io", "v1", self.names().0))
    }

    fn api(self, client: &kube::Client) -> Api<DynamicObject> {
        Api::namespaced_with(client.clone(), CLUSTER_NAMESPACE, &self.resource())
    }
}

async fn report(objects: &Api<DynamicObject>, name: &str, status: &Value) -> Result<()> {
    let patch = Patch::Merge(json!({"status": status}));
    objects.patch_status(name, &Default::default(), &patch).await?;
    Ok(())
}
