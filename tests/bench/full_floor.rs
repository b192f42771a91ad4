//! The floor of a full tenant: the boundary, then the controller's provider calls in its order.
//! It keeps no records, and writes one status.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use aws_sdk_s3::types::{Tag, Tagging};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::wait::await_condition;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenure_shared::names;
use tenure_tests::kubectl::secret_value;
use tenure_tests::providers::s3::call;
use tenure_tests::providers::{CLUSTER_NAMESPACE, Keys, Providers, S3, Session};
use tenure_tests::{block_on, text};

use crate::floor::{Floor, as_written};

/// The chart's default for each provider.
const LANE_WIDTH: usize = 4;
const CNPG: &str = "/apis/postgresql.cnpg.io/v1";

/// Gives the seconds that it took.
pub fn provision(floor: &Floor, tenants: &[String]) -> Result<f64> {
    let client = Client::new(floor)?;
    let started = Instant::now();
    floor.provision(tenants)?;
    let lanes = [Client::identity, Client::storage, Client::database]
        .map(|part| (part, Mutex::new(tenants.iter())));
    std::thread::scope(|scope| {
        let client = &client;
        let workers = lanes.iter().cycle().take(lanes.len() * LANE_WIDTH).map(|(part, queue)| {
            let queue = std::iter::from_fn(|| queue.lock().next());
            scope.spawn(move || queue.into_iter().try_for_each(|name| part(client, name)))
        });
        let workers: Vec<_> = workers.collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;
    Ok(started.elapsed().as_secs_f64())
}

/// Path and object, as the model has them.
type Model = (String, Value);

struct Client<'a> {
    floor: &'a Floor<'a>,
    providers: &'a Providers,
    storage_secret: Model,
    database_secret: Model,
    password_secret: Model,
    role: Model,
    database: Model,
}

impl<'a> Client<'a> {
    fn new(floor: &'a Floor<'a>) -> Result<Self> {
        let read = |path: String| -> Result<Model> {
            let object = as_written(floor.install.admin.read(&path)?);
            Ok((path, object))
        };
        let secrets = format!("/api/v1/namespaces/tenant-{}/secrets", floor.model);
        let shared = |group, resource| {
            let name = format!("tenure-tenant-{}", floor.model);
            read(format!("{group}/namespaces/{CLUSTER_NAMESPACE}/{resource}/{name}"))
        };
        Ok(Self {
            floor,
            providers: floor.install.sandbox.providers(),
            storage_secret: read(format!("{secrets}/{}", names::STORAGE_SECRET))?,
            database_secret: read(format!("{secrets}/{}", names::DATABASE_SECRET))?,
            password_secret: shared("/api/v1", "secrets")?,
            role: shared(CNPG, "databaseroles")?,
            database: shared(CNPG, "databases")?,
        })
    }

    fn identity(&self, name: &str) -> Result<()> {
        let realm = self.providers.keycloak().context("no Keycloak")?.realm();
        let group = |path: &str| realm.get(&format!("/group-by-path/tenants{path}"));
        let attributes = json!({names::OWNER: [name]});
        realm.organization(name)?;
        group(&format!("/{name}"))?;
        let organization = json!({"name": name, "alias": name, "attributes": attributes});
        realm.post("/organizations", &organization)?;
        let tenants = format!("/groups/{}/children", text(&group("")?["id"]));
        let id = realm.post(&tenants, &json!({"name": name, "attributes": attributes}))?;
        for child in ["admins", "members"] {
            group(&format!("/{name}/{child}"))?;
            realm.post(&format!("/groups/{id}/children"), &json!({"name": child}))?;
        }
        Ok(())
    }

    fn storage(&self, name: &str) -> Result<()> {
        let S3 { s3, iam } = self.providers.store().admin();
        let (bucket, user) = (&format!("{name}--data"), &format!("tenure-{name}"));
        ensure!(call(s3.get_bucket_tagging().bucket(bucket).send()).is_err(), "{bucket} exists");
        call(s3.create_bucket().bucket(bucket).send())?;
        let mark =
            Tagging::builder().tag_set(Tag::builder().key(names::OWNER).value(name).build()?);
        call(s3.put_bucket_tagging().bucket(bucket).tagging(mark.build()?).send())?;

        ensure!(call(iam.get_user().user_name(user).send()).is_err(), "{user} exists");
        call(iam.create_user().user_name(user).send())?;
        call(iam.list_attached_user_policies().user_name(user).send())?;
        call(iam.list_policies().scope("Local".into()).send())?;
        let arn = format!("arn:aws:s3:::{bucket}");
        let document = json!({"Version": "2012-10-17", "Statement": [
            {"Effect": "Allow", "Action": ["s3:ListBucket"], "Resource": [arn]},
            {"Effect": "Allow", "Action": ["s3:GetObject", "s3:PutObject"], "Resource": [format!("{arn}/*")]},
        ]});
        let policy = iam.create_policy().policy_name(user).policy_document(document.to_string());
        let policy = call(policy.send())?.policy.and_then(|policy| policy.arn);
        call(iam.attach_user_policy().user_name(user).set_policy_arn(policy).send())?;

        call(iam.list_access_keys().user_name(user).send())?;
        let key = call(iam.create_access_key().user_name(user).send())?.access_key;
        let key = key.context("IAM returned no key")?;
        self.write(&self.storage_secret, name, json!({}))?;
        let keys = Keys { id: key.access_key_id, secret: key.secret_access_key, token: None };
        let keys = aws_sdk_s3::config::Credentials::new(keys.id, keys.secret, None, None, "tenant");
        let as_tenant = aws_sdk_s3::Config::builder().credentials_provider(keys);
        let list = s3.list_objects_v2().bucket(bucket).max_keys(1);
        call(list.customize().config_override(as_tenant).send())?;
        call(s3.get_bucket_versioning().bucket(bucket).send()).map(drop)
    }

    fn database(&self, name: &str) -> Result<()> {
        let (postgres, role) = (self.providers.postgres(), names::database(name));
        let catalog = postgres.admin()?;
        let read_catalog = || {
            catalog.query(&format!("SELECT oid FROM pg_roles WHERE rolname = '{role}'"))?;
            catalog.query(&format!("SELECT oid FROM pg_database WHERE datname = '{role}'"))
        };
        read_catalog()?;
        self.write(&self.database_secret, name, json!({}))?;
        let username = json!({"data": {"username": BASE64_STANDARD.encode(&role)}});
        // The controller may create a Secret there, and not patch one.
        let secrets = format!("/api/v1/namespaces/{CLUSTER_NAMESPACE}/secrets");
        let secret = self.copy(&self.password_secret, name, username);
        block_on(self.floor.controller.create(&secrets, secret))?;
        self.write_and_await(&self.role, name, json!({"spec": {"name": role}}))?;
        read_catalog()?;
        let mut login = postgres.admin_config("postgres");
        let password = secret_value(&self.database_secret.1, "PGPASSWORD")?;
        let session = Session::open(login.user(&role).password(password))?;
        let spec = |open| json!({"spec": {"name": role, "owner": role, "allowConnections": open}});
        self.write_and_await(&self.database, name, spec(false))?;
        read_catalog()?;
        session.query(&format!("REVOKE ALL ON DATABASE {role} FROM PUBLIC"))?;
        read_catalog()?;
        self.write_and_await(&self.database, name, spec(true))
    }

    /// The model's object, with `changes`, for another tenant.
    fn copy(&self, model: &Model, name: &str, changes: Value) -> String {
        let mut object = model.1.clone();
        tenure_tests::release::merge(&mut object, &changes);
        self.floor.copy(&object.to_string(), name)
    }

    fn write(&self, model: &Model, name: &str, changes: Value) -> Result<String> {
        let path = self.floor.copy(&model.0, name);
        block_on(self.floor.controller.apply(&path, self.copy(model, name, changes)))
    }

    fn write_and_await(&self, model: &Model, name: &str, changes: Value) -> Result<()> {
        let written: DynamicObject = serde_json::from_str(&self.write(model, name, changes)?)?;
        let kind = GroupVersionKind::gvk("postgresql.cnpg.io", "v1", text(&model.1["kind"]));
        let client = self.floor.controller.0.clone();
        let api =
            kube::Api::namespaced_with(client, CLUSTER_NAMESPACE, &ApiResource::from_gvk(&kind));
        let is_applied = |object: Option<&DynamicObject>| {
            object.map(|object| &object.data["status"]).is_some_and(|status| {
                status["applied"] == true
                    && status["observedGeneration"].as_i64() == written.metadata.generation
            })
        };
        let name = written.metadata.name.as_deref().unwrap_or_default();
        let applied = await_condition(api, name, is_applied);
        block_on(async { tokio::time::timeout(Duration::from_secs(120), applied).await })??;
        Ok(())
    }
}
