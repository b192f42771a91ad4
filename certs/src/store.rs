//! The three objects that a managed CA lives in: its Secret and the two webhook configurations.
//! Every write names the version that was read, so racing replicas cannot undo each other.

use std::{collections::BTreeMap, time::Duration};

use futures::{Stream, StreamExt, stream};
use k8s_openapi::{
    ByteString,
    api::{
        admissionregistration::v1::{
            MutatingWebhookConfiguration, ValidatingWebhook, ValidatingWebhookConfiguration,
        },
        core::v1::Secret,
    },
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
    runtime::watcher,
};
use serde_json::json;

use crate::{Error, keyring::Keyring};

const MANAGER: &str = "tenure-certs";
/// An upgrade to another mode drops this as it sets its own bundle, which a replica that has yet to
/// be replaced must not overwrite.
const MANAGED: &str = "tenure.dev/managed-ca";
const WATCH_RETRY: Duration = Duration::from_secs(1);

pub struct Store {
    secrets: Api<Secret>,
    secret: String,
    configurations: [Api<DynamicObject>; 2],
    configuration: String,
}

pub struct StoredSecret {
    version: Option<String>,
    pub data: BTreeMap<String, String>,
}

pub struct Configuration<'a> {
    api: &'a Api<DynamicObject>,
    version: Option<String>,
    /// Each webhook's name and `caBundle`.
    pub bundles: Vec<(String, Vec<u8>)>,
}

impl Store {
    pub fn new(client: Client, namespace: &str, secret: String, configuration: String) -> Self {
        let kinds = [
            ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ];
        Self {
            configurations: kinds.map(|kind| Api::all_with(client.clone(), &kind)),
            secrets: Api::namespaced(client, namespace),
            secret,
            configuration,
        }
    }

    /// Yields when any of the three may have changed.
    pub fn changes(&self) -> impl Stream<Item = ()> + use<> {
        let named = |name| watcher::Config::default().fields(&format!("metadata.name={name}"));
        let secret = watcher(self.secrets.clone(), named(&self.secret));
        let mut watches = vec![changes(secret).boxed()];
        for api in self.configurations.clone() {
            watches.push(changes(watcher(api, named(&self.configuration))).boxed());
        }
        stream::select_all(watches)
    }

    /// Creates the Secret, empty, if it is missing. Applying nothing is harmless when another
    /// replica got there first, and RBAC can limit an apply by name, as it cannot a POST.
    pub async fn secret(&self) -> Result<StoredSecret, Error> {
        let name = &self.secret;
        let found = self.secrets.get_opt(name).await;
        let secret = match found.map_err(failed("read Secret", name))? {
            Some(secret) => secret,
            None => {
                let empty =
                    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});
                self.secrets
                    .patch(name, &PatchParams::apply(MANAGER), &Patch::Apply(empty))
                    .await
                    .map_err(failed("create Secret", name))?
            }
        };
        let data = secret.data.unwrap_or_default().into_iter();
        Ok(StoredSecret {
            version: secret.metadata.resource_version,
            data: data
                .map(|(key, value)| (key, String::from_utf8_lossy(&value.0).into_owned()))
                .collect(),
        })
    }

    pub async fn save(&self, over: &StoredSecret, keyring: &Keyring) -> Result<(), Error> {
        let data = keyring
            .encode()
            .map(|(key, value)| (key, value.map(|text| ByteString(text.into_bytes()))));
        let patch = json!({
            "metadata": {"resourceVersion": over.version},
            "data": BTreeMap::from(data),
        });
        self.secrets
            .patch(&self.secret, &as_manager(), &Patch::Merge(patch))
            .await
            .map_err(failed("update Secret", &self.secret))?;
        Ok(())
    }

    /// Those that exist and ask for our CA. A missing one sends no requests, so it needs no trust.
    pub async fn configurations(&self) -> Result<Vec<Configuration<'_>>, Error> {
        let mut found = Vec::new();
        for api in &self.configurations {
            let read = api.get_opt(&self.configuration).await;
            let read = read.map_err(failed("read webhook configuration", &self.configuration))?;
            let Some(object) = read.filter(|object| object.annotations().contains_key(MANAGED))
            else {
                continue;
            };
            // The two kinds of webhook agree on the fields that are read here.
            let webhooks: Option<Vec<ValidatingWebhook>> =
                serde_json::from_value(object.data["webhooks"].clone())
                    .map_err(|error| Error::unusable("webhook configuration", error))?;
            let bundles = webhooks.into_iter().flatten().map(|webhook| {
                let bundle = webhook.client_config.ca_bundle.unwrap_or_default();
                (webhook.name, bundle.0)
            });
            found.push(Configuration {
                api,
                version: object.metadata.resource_version,
                bundles: bundles.collect(),
            });
        }
        Ok(found)
    }

    pub async fn publish(&self, over: &Configuration<'_>, bundle: &str) -> Result<(), Error> {
        let bundle = ByteString(bundle.into());
        let webhooks: Vec<_> = over
            .bundles
            .iter()
            .map(|(name, _)| json!({"name": name, "clientConfig": {"caBundle": bundle}}))
            .collect();
        let patch = json!({"metadata": {"resourceVersion": over.version}, "webhooks": webhooks});
        over.api
            .patch(&self.configuration, &as_manager(), &Patch::Strategic(patch))
            .await
            .map_err(failed("set caBundle on", &self.configuration))?;
        Ok(())
    }
}

impl Configuration<'_> {
    pub fn trusts_exactly(&self, bundle: &str) -> bool {
        self.bundles.iter().all(|(_, has)| has == bundle.as_bytes())
    }
}

fn changes<K>(
    events: impl Stream<Item = watcher::Result<watcher::Event<K>>>,
) -> impl Stream<Item = ()> {
    events.filter_map(|event| async move {
        match event {
            Ok(watcher::Event::Init | watcher::Event::InitApply(_)) => None,
            Ok(_) => Some(()),
            Err(error) => {
                tracing::warn!(%error, "a certificate watch failed");
                tokio::time::sleep(WATCH_RETRY).await;
                None
            }
        }
    })
}

fn as_manager() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() }
}

fn failed(action: &str, name: &str) -> impl FnOnce(kube::Error) -> Error + use<> {
    let action = format!("{action} {name}");
    |error| Error::Api { action, source: Box::new(error) }
}
