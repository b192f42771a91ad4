//! What the controller has found of whether the object store isolates tenants.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use tenure_shared::{
    config::{Config, StorageConfig, StorageCredentials},
    providers::storage::isolation::{self, Isolation, IsolationResult},
};

use super::{Finding, Level, logs};
use crate::cluster::{Cluster, OrCannot};

pub async fn isolation(cluster: &Cluster, config: &Config) -> Result<Vec<Finding>> {
    let storage = config.storage.as_ref();
    let Some(storage) = storage.filter(|it| it.credentials != StorageCredentials::None) else {
        return Ok(Vec::new());
    };
    if !storage.checks_isolation() {
        let message = "whether the object store isolates tenants is not checked";
        let remedy = "set storage.isolationCheckSeconds to 86400";
        return Ok(vec![Finding::new(Level::Note, message, remedy)]);
    }
    let name = isolation::config_map(config);
    let maps = Api::<ConfigMap>::namespaced(cluster.client.clone(), &config.namespace);
    let found = maps.get_opt(&name).await.or_cannot(format_args!("read ConfigMap {name}"))?;
    let Some(data) = found.map(|it| it.data.unwrap_or_default()) else {
        let message = format!("ConfigMap {name} is missing, so the object store is not checked");
        return Ok(vec![Finding::problem(message, "restore it with helm upgrade")]);
    };
    let result = IsolationResult::read(storage, data.get(isolation::KEY).map(|it| &**it));
    Ok(judge(config, storage, &result))
}

fn judge(config: &Config, storage: &StorageConfig, result: &IsolationResult) -> Vec<Finding> {
    let when = result.checked_at.unwrap_or(Timestamp::UNIX_EPOCH).strftime("%F %R UTC");
    let unfinished = result.error.as_ref().map(|error| {
        let message = format!("the check of the object store could not be finished: {error}");
        Finding::new(Level::Unknown, message, logs(config, "controller"))
    });
    let verdict = match result.isolation() {
        Isolation::Passed => {
            Some(Finding::ok(format!("the object store isolated tenants when checked at {when}")))
        }
        Isolation::Failed => Some(Finding::problem(
            format!(
                "the object store does not isolate tenants: at {when}, {}",
                result.describe_leaks()
            ),
            match storage.require_isolation {
                true => "upgrade or replace the store; until it passes, no new keys are issued",
                false => {
                    "upgrade or replace the store; storage.requireIsolation stops new keys meanwhile"
                }
            },
        )),
        Isolation::Unknown => unfinished.is_none().then(|| {
            let message = "the object store has not been checked with these settings yet";
            Finding::new(Level::Unknown, message, "run this again in a minute")
        }),
    };
    verdict.into_iter().chain(unfinished).collect()
}
