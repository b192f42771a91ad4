//! Leader election by Lease.
//!
//! A leader stops by its own clock, a third of the lease before a standby may take over, and the
//! process then ends. Terms can still overlap if it is paused, so every write has a precondition too.

use std::time::Duration;

use anyhow::bail;
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use parking_lot::Mutex;
use serde_json::json;
use tenure_shared::{
    names,
    process::{ONLY_IF_ABSENT, Process},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::metrics;

pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    /// Until when this replica may write.
    term: watch::Sender<Option<Instant>>,
    /// The Lease's version, and when it was first seen. Clocks differ, so its own times are not used.
    observed: Mutex<(String, Instant)>,
}

impl Election {
    pub fn new(process: &Process, identity: Option<String>, seconds: u16) -> Self {
        metrics::LEADER.set(0);
        Self {
            leases: Api::namespaced(process.client.clone(), &process.config.namespace),
            name: format!("{}-controller", process.config.name),
            identity: identity.unwrap_or_else(|| format!("{:x}", rand::random::<u64>())),
            duration: Duration::from_secs(seconds.into()),
            term: watch::Sender::new(None),
            observed: Mutex::new((String::new(), Instant::now())),
        }
    }

    pub fn is_leader(&self) -> bool {
        self.term.borrow().is_some_and(|end| Instant::now() < end)
    }

    /// Returns only while this replica leads. Every piece of work starts with it.
    pub async fn leading(&self) {
        let _ = self
            .term
            .subscribe()
            .wait_for(|term| term.is_some_and(|end| Instant::now() < end))
            .await;
    }

    /// Ends, with an error, only when a term is lost.
    pub async fn campaign(&self) -> anyhow::Result<()> {
        let mut renewed = self.is_leader();
        loop {
            sleep(self.duration / if renewed { 5 } else { 15 }).await;
            let has_led = self.term.borrow().is_some();
            if has_led && !self.is_leader() {
                bail!("lost the Lease {}", self.name);
            }
            renewed = self.try_once().await;
        }
    }

    /// Takes or renews the Lease, if it can.
    pub async fn try_once(&self) -> bool {
        let full_term = Instant::now() + self.duration * 2 / 3;
        let deadline = self.term.borrow().unwrap_or(full_term);
        match tokio::time::timeout_at(deadline, self.acquire()).await {
            Ok(Ok(true)) => {
                if self.term.send_replace(Some(full_term)).is_none() {
                    tracing::info!(identity = self.identity, "leading");
                    metrics::LEADER.set(1);
                }
                return true;
            }
            // Somebody else has it, so a term of ours is over.
            Ok(Ok(false)) => self.term.send_modify(|term| *term = term.map(|_| Instant::now())),
            Ok(Err(error)) => tracing::warn!(%error, "cannot take the Lease"),
            Err(_) => tracing::warn!("cannot take the Lease in time"),
        }
        false
    }

    async fn acquire(&self) -> kube::Result<bool> {
        let lease = self.leases.get_opt(&self.name).await?.unwrap_or_default();
        let version = lease.metadata.resource_version.unwrap_or_else(|| ONLY_IF_ABSENT.into());
        let mut spec = lease.spec.unwrap_or_default();
        let holder = spec.holder_identity.clone().unwrap_or_default();
        let now = MicroTime(Timestamp::now());
        if holder != self.identity {
            let promised =
                Duration::from_secs(spec.lease_duration_seconds.unwrap_or(0).unsigned_abs().into());
            if !holder.is_empty() && self.unchanged_for(&version) < promised {
                return Ok(false);
            }
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = self.duration.as_secs().try_into().ok();
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"name": self.name, "resourceVersion": version}, "spec": spec,
        });
        let params = PatchParams::apply(names::FIELD_MANAGER).force();
        self.leases.patch(&self.name, &params, &Patch::Apply(lease)).await?;
        Ok(true)
    }

    fn unchanged_for(&self, version: &str) -> Duration {
        let mut observed = self.observed.lock();
        if observed.0 != version {
            *observed = (version.into(), Instant::now());
        }
        observed.1.elapsed()
    }

    /// Lets a standby take over at once. Call it only after all work has stopped.
    pub async fn resign(&self) {
        if !self.is_leader() {
            return;
        }
        let patch = serde_json::from_value(json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "replace", "path": "/spec/holderIdentity", "value": ""},
        ]));
        let patch = Patch::<()>::Json(patch.expect("this is a JSON Patch"));
        let released = timeout(
            self.duration / 5,
            self.leases.patch(&self.name, &PatchParams::default(), &patch),
        )
        .await;
        if !matches!(released, Ok(Ok(_))) {
            tracing::warn!("cannot release the Lease; it will expire");
        }
    }
}
