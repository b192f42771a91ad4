//! The registry and Temporal. Each is connected on first use, so the portal starts without them.

use std::{sync::LazyLock, time::Duration};

use parking_lot::Mutex;
use prometheus::IntGaugeVec;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_lifecycle::{Error, HistoryEntry, Order, Registry, Workflows};
use tokio::{
    sync::OnceCell,
    time::{sleep, timeout},
};

use crate::problem::{Code, Result, Service};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// A worker may hold a tenant's lock for 25 seconds.
const STORE_TIMEOUT: Duration = Duration::from_secs(40);
/// Short, since the worker delivers what the portal could not.
const SIGNAL_TIMEOUT: Duration = Duration::from_secs(2);
const CHECK_INTERVAL: Duration = Duration::from_secs(3);

pub const NO_REGISTRY: &str = "this portal has no registry, so it is read-only";

static UP: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    prometheus::register_int_gauge_vec!(
        "tenure_portal_service_up",
        "Whether a service that the portal needs answered its last check.",
        &["service"]
    )
    .expect("metric names are unique")
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub enum Health {
    #[default]
    Up,
    Down,
    NotConfigured,
}

/// How the services that the portal needs answered a few seconds ago.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceStatus {
    pub api_server: Health,
    registry: Health,
    temporal: Health,
}

pub struct Backend {
    url: Option<String>,
    name: String,
    registry: OnceCell<Registry>,
    workflows: OnceCell<Workflows>,
    status: Mutex<ServiceStatus>,
}

impl Backend {
    pub fn new(url: Option<String>, name: String) -> Self {
        let url = url.filter(|url| !url.is_empty());
        Self {
            url,
            name,
            registry: OnceCell::new(),
            workflows: OnceCell::new(),
            status: Mutex::default(),
        }
    }

    pub fn has_registry(&self) -> bool {
        self.url.is_some()
    }

    pub fn status(&self) -> ServiceStatus {
        *self.status.lock()
    }

    /// Gives up at once while the registry is known to be down, so that pages stay quick.
    pub async fn read<T, F>(&self, read: impl FnOnce(Registry) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Error>>,
    {
        if self.status().registry == Health::Down {
            return Err(Service::Registry.unavailable("the registry is not answering"));
        }
        self.within(READ_TIMEOUT, read).await
    }

    /// Once this succeeds the request cannot be lost, whatever becomes of Temporal or of the portal.
    pub async fn store(&self, name: &str, order: Order) -> Result<HistoryEntry> {
        let store =
            |registry: Registry| async move { Ok((registry.store(name, order).await?, registry)) };
        let ((row, entry), registry) = self.within(STORE_TIMEOUT, store).await?;
        tracing::info!(tenant = name, kind = ?entry.kind, by = entry.requested_by, "stored a request");
        let deliver =
            async { self.workflows().await?.deliver(&registry, name, row.revision).await };
        if !matches!(timeout(SIGNAL_TIMEOUT, deliver).await, Ok(Ok(()))) {
            tracing::warn!(
                tenant = name,
                "Temporal did not take the signal, so a worker will send it"
            );
        }
        Ok(entry)
    }

    /// Keeps [`Backend::status`] current.
    pub async fn watch(&self, client: &kube::Client) -> anyhow::Result<()> {
        loop {
            let old = self.status();
            let api_server = check("apiServer", old.api_server, async {
                client.apiserver_version().await.map(drop)
            });
            let ping = |registry: Registry| async move { registry.ping().await };
            let registry = check("registry", old.registry, async {
                self.within(READ_TIMEOUT, ping).await.map_err(|it| it.detail)
            });
            let temporal =
                check("temporal", old.temporal, async { self.workflows().await?.ping().await });
            let (api_server, registry, temporal) = match self.has_registry() {
                true => tokio::join!(api_server, registry, temporal),
                false => (api_server.await, Health::NotConfigured, Health::NotConfigured),
            };
            *self.status.lock() = ServiceStatus { api_server, registry, temporal };
            sleep(CHECK_INTERVAL).await;
        }
    }

    async fn within<T, F>(&self, limit: Duration, call: impl FnOnce(Registry) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let url = self.url.as_ref().ok_or_else(|| Code::ReadOnly.because(NO_REGISTRY))?;
        let called = async {
            let open = || Registry::open(url, CONNECT_TIMEOUT);
            call(self.registry.get_or_try_init(open).await?.clone()).await
        };
        let silence = |_| Service::Registry.unavailable("the registry did not answer in time");
        Ok(timeout(limit, called).await.map_err(silence)??)
    }

    async fn workflows(&self) -> Result<&Workflows, Error> {
        self.workflows.get_or_try_init(|| Workflows::connect(&self.name)).await
    }
}

async fn check<E: ToString>(
    service: &str,
    was: Health,
    call: impl Future<Output = Result<(), E>>,
) -> Health {
    let answer = timeout(READ_TIMEOUT, call).await;
    let why = answer
        .map_or(Some("it did not answer in time".into()), |it| it.err().map(|it| it.to_string()));
    UP.with_label_values(&[service]).set(why.is_none().into());
    match (&why, was) {
        (Some(why), Health::Up) => tracing::warn!(service, why, "a service is down"),
        (None, Health::Down) => tracing::info!(service, "a service is back"),
        _ => {}
    }
    if why.is_none() { Health::Up } else { Health::Down }
}
