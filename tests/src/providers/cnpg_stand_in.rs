//! A STAND-IN for CloudNativePG 1.30's instance manager, which cannot run without a kubelet.
//!
//! It applies `DatabaseRole` and `Database` objects to a real PostgreSQL, and keeps the habits of
//! the original that a client must allow for:
//!
//! - A role or database that exists is silently adopted. PUBLIC keeps its access.
//! - An applied object is left alone until it, or its password Secret, changes.
//! - A failure sets `applied: false` and leaves `observedGeneration` as it was.
//! - A second object for the same name fails. An object that never applied drops nothing.
//! - A drop is not forced, and a database's failed drop does not show in its status.
//! - An object that names another Cluster gets no status at all.
//!
//! Unlike the original, it retries after 2 seconds rather than 30, and knows nothing of replicas.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch};
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{Controller, watcher};
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_postgres::Client;

use super::postgres::{connect, explain};
use super::{CLUSTER, CLUSTER_NAMESPACE};
use crate::{block_on, runtime};

const RETRY: Duration = Duration::from_secs(2);

pub struct CnpgStandIn {
    client: kube::Client,
    superuser: tokio_postgres::Config,
    tasks: Mutex<JoinSet<()>>,
}

impl CnpgStandIn {
    pub fn new(client: kube::Client, superuser: tokio_postgres::Config) -> Self {
        let tasks = Mutex::default();
        let stand_in = Self { client, superuser, tasks };
        stand_in.start();
        stand_in
    }

    pub fn start(&self) {
        let mut tasks = self.tasks.lock();
        if tasks.is_empty() {
            for kind in [Kind::Role, Kind::Database] {
                let run = run(kind, self.client.clone(), self.superuser.clone());
                tasks.spawn_on(run, runtime().handle());
            }
        }
    }

    pub fn stop(&self) {
        block_on(self.tasks.lock().shutdown());
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Role,
    Database,
}

impl Kind {
    /// Its API kind, finalizer and reclaim policy field.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Role => ("DatabaseRole", "cnpg.io/deleteRole", "databaseRoleReclaimPolicy"),
            Self::Database => ("Database", "cnpg.io/deleteDatabase", "databaseReclaimPolicy"),
        }
    }
}

struct Reconciler {
    kind: Kind,
    objects: Api<DynamicObject>,
    siblings: Store<DynamicObject>,
    secrets: Api<Secret>,
    superuser: tokio_postgres::Config,
}

async fn run(kind: Kind, client: kube::Client, superuser: tokio_postgres::Config) {
    let gvk = GroupVersionKind::gvk("postgresql.cnpg.io", "v1", kind.names().0);
    let resource = ApiResource::from_gvk(&gvk);
    let objects =
        Api::<DynamicObject>::namespaced_with(client.clone(), CLUSTER_NAMESPACE, &resource);
    let secrets = Api::<Secret>::namespaced(client, CLUSTER_NAMESPACE);
    let controller = Controller::new_with(objects.clone(), Default::default(), resource.clone());
    let (siblings, users) = (controller.store(), controller.store());
    let reloaded = watcher::Config::default().labels("cnpg.io/reload");
    let controller = controller.with_config(controller::Config::default().concurrency(4)).watches(
        secrets.clone(),
        reloaded,
        move |secret| {
            let users = users.state().into_iter();
            users
                .filter(|role| role.data["spec"]["passwordSecret"]["name"] == secret.name_any())
                .map(|role| ObjectRef::from_obj_with(&*role, resource.clone()))
                .collect::<Vec<_>>()
        },
    );
    let reconciler = Arc::new(Reconciler { kind, objects, siblings, secrets, superuser });
    let reconcile = |object: Arc<DynamicObject>, reconciler: Arc<Reconciler>| async move {
        let outcome = reconciler.reconcile(&object.name_any()).await;
        Ok::<_, std::convert::Infallible>(match outcome {
            Ok(()) => Action::await_change(),
            Err(_) => Action::requeue(RETRY),
        })
    };
    let outcomes = controller.run(reconcile, |_, _, _| Action::requeue(RETRY), reconciler);
    outcomes.for_each(|_| async {}).await;
}

impl Reconciler {
    async fn reconcile(&self, name: &str) -> Result<()> {
        let Some(object) = self.objects.get_opt(name).await? else {
            return Ok(());
        };
        let (spec, status) = (&object.data["spec"], &object.data["status"]);
        if spec["cluster"]["name"] != CLUSTER {
            return Ok(());
        }
        let finalizer = self.kind.names().1;
        let holds = object.finalizers().iter().any(|f| f == finalizer);
        if object.metadata.deletion_timestamp.is_some() {
            return if holds { self.finalize(object).await } else { Ok(()) };
        }
        let secret = match spec["passwordSecret"]["name"].as_str() {
            Some(name) => self.secrets.get_opt(name).await?,
            None => None,
        };
        let version = json!(secret.as_ref().and_then(Secret::resource_version));
        let generation = json!(object.metadata.generation);
        if status["applied"] == true
            && status["observedGeneration"] == generation
            && (version.is_null() || status["secretResourceVersion"] == version)
        {
            return Ok(());
        }
        if !holds {
            let mut held = object.clone();
            held.finalizers_mut().push(finalizer.into());
            self.objects.replace(name, &Default::default(), &held).await?;
        }
        if let Err(error) = self.apply(&object, secret).await {
            return self.fail(name, error).await;
        }
        let mut status =
            json!({"applied": true, "message": null, "observedGeneration": generation});
        if self.kind == Kind::Role {
            status["secretResourceVersion"] = version;
        }
        self.report(name, status).await
    }

    async fn apply(&self, object: &DynamicObject, secret: Option<Secret>) -> Result<()> {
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
        let sql = connect(&self.superuser).await?;
        match self.kind {
            Kind::Role => apply_role(&sql, spec, secret).await,
            Kind::Database => apply_database(&sql, spec).await,
        }
    }

    async fn finalize(&self, mut object: DynamicObject) -> Result<()> {
        let (_, finalizer, policy) = self.kind.names();
        let (name, spec) = (object.name_any(), &object.data["spec"]);
        if spec[policy] == "delete" && has_applied(&object) {
            let (sql, target) = (connect(&self.superuser).await?, identifier(&spec["name"]));
            if self.kind == Kind::Database {
                execute(&sql, &format!("DROP DATABASE IF EXISTS {target}")).await?;
            } else if let Err(error) = execute(&sql, &format!("DROP ROLE IF EXISTS {target}")).await
            {
                return self.fail(&name, error).await;
            }
        }
        object.finalizers_mut().retain(|f| f != finalizer);
        self.objects.replace(&name, &Default::default(), &object).await?;
        Ok(())
    }

    async fn fail(&self, name: &str, error: anyhow::Error) -> Result<()> {
        let status = json!({"applied": false, "message": format!("{error:#}")});
        self.report(name, status).await?;
        Err(error)
    }

    async fn report(&self, name: &str, status: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"status": status}));
        self.objects.patch_status(name, &Default::default(), &patch).await?;
        Ok(())
    }
}

fn has_applied(object: &DynamicObject) -> bool {
    object.data["status"]["observedGeneration"].as_i64() > Some(0)
}

async fn apply_role(sql: &Client, spec: &Value, secret: Option<Secret>) -> Result<()> {
    let (name, role) = (literal(&spec["name"]), identifier(&spec["name"]));
    let flags =
        ["bypassrls", "createdb", "createrole", "inherit", "login", "replication", "superuser"];
    let mut options: Vec<_> = flags
        .iter()
        .map(|flag| format!("{}{flag}", if spec[flag] == true { "" } else { "no" }))
        .collect();
    options.push(format!("CONNECTION LIMIT {}", spec["connectionLimit"]));
    if spec["disablePassword"] == true {
        options.push("PASSWORD NULL".into());
    } else if let Some(wanted) = spec["passwordSecret"]["name"].as_str() {
        let secret = secret.with_context(|| format!("secrets {wanted:?} not found"))?;
        let data = secret.data.unwrap_or_default();
        let value = |key| json!(data.get(key).map(|v| String::from_utf8_lossy(&v.0)));
        ensure!(value("username") == spec["name"], "the Secret's username is not {name}");
        options.push(format!("PASSWORD {}", literal(&value("password"))));
    }
    let existing = format!("SELECT rolvaliduntil IS NOT NULL FROM pg_roles WHERE rolname = {name}");
    let existing = sql.query_opt(&existing, &[]).await.map_err(explain)?;
    if existing.as_ref().is_some_and(|row| row.get(0)) {
        options.push("VALID UNTIL 'infinity'".into());
    }
    let verb = if existing.is_some() { "ALTER" } else { "CREATE" };
    execute(sql, &format!("{verb} ROLE {role} {}", options.join(" "))).await?;
    let revocations = format!(
        "SELECT format('REVOKE %s FROM %s', roleid::regrole, member::regrole) \
         FROM pg_auth_members WHERE pg_get_userbyid(member) = {name}"
    );
    for row in sql.query(&revocations, &[]).await.map_err(explain)? {
        execute(sql, row.get(0)).await?;
    }
    // A statement of its own, so a new role is briefly without its comment.
    execute(sql, &format!("COMMENT ON ROLE {role} IS {}", literal(&spec["comment"]))).await
}

async fn apply_database(sql: &Client, spec: &Value) -> Result<()> {
    let (database, owner) = (identifier(&spec["name"]), identifier(&spec["owner"]));
    let options: String = [
        ("allowConnections", "ALLOW_CONNECTIONS"),
        ("connectionLimit", "CONNECTION LIMIT"),
        ("isTemplate", "IS_TEMPLATE"),
    ]
    .iter()
    .filter(|(field, _)| !spec[field].is_null())
    .map(|(field, option)| format!(" {option} {}", spec[field]))
    .collect();
    let existing = format!("SELECT FROM pg_database WHERE datname = {}", literal(&spec["name"]));
    if sql.query_opt(&existing, &[]).await.map_err(explain)?.is_none() {
        let template = match &spec["template"] {
            Value::Null => String::new(),
            template => format!(" TEMPLATE {}", identifier(template)),
        };
        let create = format!("CREATE DATABASE {database} OWNER {owner}{template}{options}");
        return execute(sql, &create).await;
    }
    execute(sql, &format!("ALTER DATABASE {database} WITH{options}")).await?;
    execute(sql, &format!("ALTER DATABASE {database} OWNER TO {owner}")).await
}

async fn execute(sql: &Client, statement: &str) -> Result<()> {
    sql.batch_execute(statement).await.map_err(explain)
}

fn identifier(name: &Value) -> String {
    format!("\"{}\"", name.as_str().unwrap_or_default().replace('"', "\"\""))
}

fn literal(text: &Value) -> String {
    format!("'{}'", text.as_str().unwrap_or_default().replace('\'', "''"))
}
