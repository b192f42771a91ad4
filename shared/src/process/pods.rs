//! The pods that a suspension would stop, read live.

use k8s_openapi::api::core::v1::Pod;
use kube::{Client, api::ApiResource};

use super::Collection;
use crate::suspension::RunningPod;

pub fn pods(namespace: &str) -> Collection {
    Collection::new(&ApiResource::erase::<Pod>(&()), namespace)
}

pub async fn running_pods(client: &Client, namespace: &str) -> kube::Result<Vec<RunningPod>> {
    Ok(pods(namespace).list(client, RunningPod::read).await?.into_iter().flatten().collect())
}
