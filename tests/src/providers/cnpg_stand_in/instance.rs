//! The stand-in's instance manager:
//!
//! - A role or database that exists is silently adopted. PUBLIC keeps its access.
//! - An applied object is left alone until it changes, or the operator tells of a new password.
//! - A failure sets `applied: false` and leaves `observedGeneration` as it was.
//! - A second object for the same name fails. An object that never applied drops nothing.
//! - Databases have one worker. A drop is not forced: it holds that worker while it waits, its
//!   failure does not show in the status, and each gap before the next try is twice the last.
//! - `extensions` and `schemas` are checked from inside the database, so they fail while it is
//!   closed. A failed entry keeps the object from applying even after its list is removed.
//!   Only `ensure: absent` drops one; an entry that leaves the list is left as it is.
//! - An object that names another Cluster gets no status at all.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::Controller;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::Store;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::operator::{Operator, noticed_version, secret_of};
use super::{CLUSTER, Kind, RETRY, report, scaled, sql};
use crate::providers::postgres::connect;
use crate::{items, text};

const LISTS: [(&str, &str); 2] = [("schemas", "SCHEMA"), ("extensions", "EXTENSION")];

struct Instance {
    kind: Kind,
    objects: Api<DynamicObject>,
    siblings: Store<DynamicObject>,
    operator: Arc<Operator>,
    superuser: tokio_postgres::Config,
    /// By name, the failures in a row that no status shows.
    failures: Mutex<HashMap<String, u32>>,
}

pub async fn run(
    kind: Kind,
    objects: Api<DynamicObject>,
    operator: Arc<Operator>,
    superuser: tokio_postgres::Config,
) {
    let workers = if kind == Kind::Database { 1 } else { 4 };
    let controller = Controller::new_with(objects.clone(), Default::default(), kind.resource())
        .with_config(controller::Config::default().concurrency(workers));
    let (siblings, failures) = (controller.store(), Mutex::default());
    let instance = Arc::new(Instance { kind, objects, siblings, operator, superuser, failures });
    let reconcile = |object: Arc<DynamicObject>, instance: Arc<Instance>| async move {
        let name = object.name_any();
        let outcome = instance.reconcile(&name).await;
        let mut failures = instance.failures.lock();
        let earlier = failures.remove(&name).unwrap_or(0);
        Ok::<_, Infallible>(outcome.unwrap_or_else(|_| {
            failures.insert(name, earlier + 1);
            Action::requeue(gap(earlier))
        }))
    };
    let outcomes = controller.run(reconcile, |_, _, _| Action::requeue(RETRY), instance);
    outcomes.for_each(|_| async {}).await;
}

/// The original's goes on doubling up to 1,000 seconds, which no test should wait for.
fn gap(earlier_failures: u32) -> Duration {
    scaled(5 << earlier_failures.min(13))
}

impl Instance {
    async fn reconcile(&self, name: &str) -> Result<Action> {
        let Some(mut object) = self.objects.get_opt(name).await? else {
            return Ok(Action::await_change());
        };
        if object.data["spec"]["cluster"]["name"] != CLUSTER || is_up_to_date(&object) {
            return Ok(Action::await_change());
        }
        let finalizer = self.kind.names().1;
        match (&object.metadata.deletion_timestamp, object.finalizers().contains(&finalizer.into()))
        {
            (Some(_), true) => return self.finalize(object).await,
            (Some(_), false) => return Ok(Action::await_change()),
            (None, true) => {}
            (None, false) => {
                object.finalizers_mut().push(finalizer.into());
                object = self.objects.replace(name, &Default::default(), &object).await?;
            }
        }
        let mut status = json!({"applied": true, "message": null});
        if let Err(error) = self.apply(&object, &mut status).await {
            return self.fail(name, status, error).await;
        }
        status["observedGeneration"] = json!(object.metadata.generation);
        report(&self.objects, name, &status).await.map(|()| Action::await_change())
    }

    async fn apply(&self, object: &DynamicObject, status: &mut Value) -> Result<()> {
        let spec = &object.data["spec"];
        let rival = self.siblings.find(|other| {
            other.name_any() != object.name_any()
                && other.data["spec"]["name"] == spec["name"]
                && other.data["spec"]["cluster"] == spec["cluster"]
                && has_applied(other)
        });
        if let Some(rival) = rival {
            bail!("{} is already managed by object {:?}", spec["name"], rival.name_any());
        }
        if self.kind == Kind::Database {
            sql::apply_database(&connect(&self.superuser).await?, spec).await?;
            return self.apply_lists(object, status).await;
        }
        let secret = self.operator.read_as_instance(object).await?;
        let version = secret.as_ref().and_then(ResourceExt::resource_version);
        sql::apply_role(&connect(&self.superuser).await?, spec, secret).await?;
        status["secretResourceVersion"] = json!(version);
        Ok(())
    }

    async fn apply_lists(&self, object: &DynamicObject, status: &mut Value) -> Result<()> {
        let spec = &object.data["spec"];
        let mut inside = self.superuser.clone();
        inside.dbname(text(&spec["name"]));
        let has_any = LISTS.iter().any(|(list, _)| !items(&spec[list]).is_empty());
        for (list, noun) in LISTS.into_iter().filter(|_| has_any) {
            let mut entries = Vec::new();
            for entry in items(&spec[list]) {
                entries.push(sql::apply_entry(&inside, noun, entry).await);
            }
            status[list] = entries.into();
        }
        let latest = if has_any { &*status } else { &object.data["status"] };
        let mut entries = LISTS.iter().flat_map(|(list, _)| items(&latest[list]));
        ensure!(entries.all(|it| it["applied"] == true), "database object reconciliation failed");
        Ok(())
    }

    async fn finalize(&self, mut object: DynamicObject) -> Result<Action> {
        let (_, finalizer, policy) = self.kind.names();
        let (name, spec) = (object.name_any(), &object.data["spec"]);
        if spec[policy] == "delete" && has_applied(&object) {
            let session = connect(&self.superuser).await?;
            if self.kind == Kind::Database {
                sql::drop_database(&session, spec).await?;
            } else if let Err(error) = sql::drop_role(&session, spec).await {
                return self.fail(&name, json!({}), error).await;
            }
        }
        object.finalizers_mut().retain(|f| f != finalizer);
        self.objects.replace(&name, &Default::default(), &object).await?;
        Ok(Action::await_change())
    }

    async fn fail(&self, name: &str, mut status: Value, error: anyhow::Error) -> Result<Action> {
        status["applied"] = false.into();
        status["message"] = format!("{error:#}").into();
        report(&self.objects, name, &status).await.map(|()| Action::requeue(RETRY))
    }
}

/// A deletion raises the generation too.
fn is_up_to_date(object: &DynamicObject) -> bool {
    let status = &object.data["status"];
    status["applied"] == true
        && status["observedGeneration"].as_i64() == object.metadata.generation
        && (secret_of(object).is_none()
            || status["secretResourceVersion"] == *noticed_version(object))
}

fn has_applied(object: &DynamicObject) -> bool {
    object.data["status"]["observedGeneration"].as_i64() > Some(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_drops_come_as_far_apart_as_the_originals_did() {
        let apart = |failures| (sql::DROP_WAIT + gap(failures)).as_secs_f64() * 15.0;
        assert_eq!([10, 11, 12, 13, 40].map(|n| apart(n).round()), [10.0, 15.0, 25.0, 46.0, 46.0]);
    }
}
