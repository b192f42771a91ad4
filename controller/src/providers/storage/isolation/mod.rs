//! Checking that the store keeps one tenant's keys from another's buckets.
//!
//! A store's own bugs can undo any policy, so this is tried and not assumed.

mod attempts;
mod subjects;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tenure_shared::{
    config::StorageConfig,
    names,
    plan::Failure,
    providers::storage::isolation::{self, Isolation, IsolationResult, Observations},
    reason::Reason,
};

use self::subjects::Subject;
use super::{Storage, settling};
use crate::runtime::{context::Context, metrics};

/// How soon it is noticed that an admin has removed the result, to have the store checked again.
const POLL: Duration = Duration::from_secs(60);
const MAX_BACKOFF: Duration = Duration::from_secs(900);

/// Whether new keys may be issued.
pub fn permit(config: &StorageConfig, result: &IsolationResult) -> Result<(), Failure> {
    let why = match (result.isolation(), &result.error) {
        _ if !config.require_isolation => return Ok(()),
        (Isolation::Passed, _) => return Ok(()),
        (Isolation::Failed, _) => {
            format!("the object store does not isolate tenants: {}", result.describe_leaks())
        }
        (Isolation::Unknown, Some(error)) => {
            format!("the object store's isolation cannot be checked: {error}")
        }
        (Isolation::Unknown, None) => {
            return Err(settling::waiting("the object store's isolation is being checked"));
        }
    };
    let message = format!("storage.requireIsolation allows no new keys, since {why}");
    Err(Failure::needs_admin(Reason::StoreNotIsolated, message))
}

impl Storage {
    pub async fn keep_checking(self: Arc<Self>, ctx: Arc<Context>) -> anyhow::Result<()> {
        if !self.config.checks_isolation() {
            return std::future::pending().await;
        }
        let poll = POLL.min(Duration::from_secs(self.config.pace.resync_seconds));
        let mut backoff = settling::RETRY;
        loop {
            ctx.election.leading().await;
            let pause = match self.check_if_due(&ctx).await {
                Ok(()) => {
                    backoff = settling::RETRY;
                    poll
                }
                Err(failure) => {
                    tracing::warn!(error = %failure, "cannot check the object store's isolation");
                    backoff = MAX_BACKOFF.min(backoff * 2);
                    backoff
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn check_if_due(&self, ctx: &Context) -> Result<(), Failure> {
        let api = Api::<ConfigMap>::namespaced(ctx.client.clone(), &ctx.config.namespace);
        let name = isolation::config_map(&ctx.config);
        let failed = |error| Failure::kubernetes(format!("use ConfigMap {name}"), &error);
        let data = match api.get(&name).await.map_err(failed) {
            Ok(found) => found.data.unwrap_or_default(),
            Err(failure) => {
                let known = self.isolation.lock().clone();
                self.believe(known.after(Err(failure.to_string()), Timestamp::now()));
                return Err(failure);
            }
        };
        let stored = IsolationResult::read(&self.config, data.get(isolation::KEY).map(|it| &**it));
        self.believe(stored.clone());
        if !stored.due_in(&self.config, Timestamp::now()).is_zero() {
            return Ok(());
        }
        let found = self.check(&ctx.config.installation_id).await;
        let result = stored.clone().after(found.clone().map_err(|it| it.message), Timestamp::now());
        if found.as_ref().is_ok_and(|it| !it.leaks.is_empty()) {
            tracing::error!(
                leaks = result.describe_leaks(),
                "the object store does not isolate tenants"
            );
        }
        self.believe(result.clone());
        if result != stored {
            let patch = Patch::Merge(json!({"data": {isolation::KEY: json!(result).to_string()}}));
            api.patch(&name, &PatchParams::apply(names::FIELD_MANAGER), &patch)
                .await
                .map_err(failed)?;
        }
        found.map(drop)
    }

    fn believe(&self, result: IsolationResult) {
        let labels = [
            (Isolation::Passed, "passed"),
            (Isolation::Failed, "failed"),
            (Isolation::Unknown, "unknown"),
        ];
        for (isolation, label) in labels {
            let gauge = metrics::STORE_ISOLATION.with_label_values(&[label]);
            gauge.set((result.isolation() == isolation).into());
        }
        *self.isolation.lock() = result;
    }

    /// A check counts only once what it made is gone, so whatever a crash leaves is removed by the next.
    async fn check(&self, installation: &str) -> Result<Observations, Failure> {
        let (store, rgw) = (self.store()?, self.rgw_if(self.has_rgw_owner(&Default::default()))?);
        let subject = |side| Subject::open(&self.config, &store, rgw.clone(), installation, side);
        let (intruder, victim) = (subject('a').await?, subject('b').await?);
        let remove = || async { intruder.remove().await.and(victim.remove().await) };
        let seen = async {
            remove().await?;
            attempts::run(&intruder.create().await?, &victim.create().await?).await
        };
        let seen = seen.await;
        let removed = remove().await.and(intruder.close().await).and(victim.close().await);
        seen.and_then(|seen| removed.map(|()| seen))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_isolation_is_required_only_a_pass_permits_new_keys() {
        let config = |required: bool| {
            let values = json!({
                "endpoint": "", "tenantEndpoint": "", "iamEndpoint": "", "stsEndpoint": "",
                "region": "", "pathStyle": true, "bucketPrefix": "", "credentials": "rgw",
                "stsRoleArn": "", "stsDurationSeconds": 900, "requireIsolation": required,
                "timeoutSeconds": 1, "concurrency": 1, "resyncSeconds": 1,
            });
            serde_json::from_value(values).unwrap()
        };
        let after = |found| IsolationResult::default().after(found, Timestamp::UNIX_EPOCH);
        for (result, expected) in [
            (IsolationResult::default(), Err(Reason::Provisioning)),
            (after(Err("no answer".into())), Err(Reason::StoreNotIsolated)),
            (
                after(Ok(Observations { leaks: vec!["read".into()], ..Default::default() })),
                Err(Reason::StoreNotIsolated),
            ),
            (after(Ok(Observations::default())), Ok(())),
        ] {
            assert_eq!(permit(&config(true), &result).map_err(|it| it.reason), expected);
            assert_eq!(permit(&config(false), &result), Ok(()));
        }
    }
}
