//! The history of requests, from the registry.

use axum::{Json, extract::Query};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_lifecycle::HistoryEntry;
use tenure_shared::process;

use super::{Items, wire::Named};
use crate::{
    paging::{self, MAX_LIMIT},
    problem::Result,
    rbac::Caller,
};

#[derive(Deserialize, JsonSchema)]
pub struct Range {
    /// The `next` of the page before.
    before: Option<i64>,
    /// From 1 to 200. Default: 50.
    limit: Option<u32>,
}

/// Newest first.
#[derive(Serialize, JsonSchema)]
pub struct HistoryPage {
    items: Vec<HistoryEntry>,
    next: Option<i64>,
}

pub async fn history(
    caller: Caller,
    Named { name }: Named,
    Query(Range { before, limit }): Query<Range>,
) -> Result<Json<HistoryPage>> {
    caller.must_on(&name, &["get"]).await?;
    let (backend, limit) = (&caller.portal.backend, paging::limit(limit)?);
    let mut items = match backend.has_registry() {
        true => {
            backend.read(|it| async move { it.history(&name, before, limit + 1).await }).await?
        }
        false => Vec::new(),
    };
    let has_more = items.len() > limit as usize;
    items.truncate(limit as usize);
    Ok(Json(HistoryPage { next: items.last().filter(|_| has_more).map(|it| it.id), items }))
}

pub async fn open(caller: Caller) -> Result<Json<Items<HistoryEntry>>> {
    caller.must(process::on_tenant("list", None)).await?;
    let backend = &caller.portal.backend;
    let items = match backend.has_registry() {
        true => backend.read(|it| async move { it.open_requests(MAX_LIMIT).await }).await?,
        false => Vec::new(),
    };
    Ok(Json(Items { items }))
}
