//! The history of requests: who asked for what, when, and what came of it.

use jiff::Timestamp;
use kubectl_tenure::FieldChange;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{query, query_scalar};

use crate::error::Result;
use crate::registry::{Registry, stored_name};
use crate::request::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RequestKind {
    Create,
    Update,
    Rotate,
    Suspend,
    Resume,
    Delete,
    Retain,
    ConfirmDelete,
    Restore,
    Purge,
    AddPerson,
    RemovePerson,
    /// Written by a later release.
    #[serde(other)]
    Unknown,
}

/// One request, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub id: i64,
    /// The tenant's.
    pub name: String,
    pub kind: RequestKind,
    /// Absent for a request from before the registry kept a history.
    pub requested_by: Option<String>,
    pub requested_at: Timestamp,
    /// When the API server answered it.
    pub submitted_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub outcome: Outcome,
    pub failure: Option<String>,
    /// Why the worker cannot get on with it.
    pub retrying: Option<String>,
    pub detail: Option<String>,
    /// What it changes in the spec.
    pub changes: Vec<FieldChange>,
}

/// Joins a request `r` with its tenant's row `t`, while it is the latest.
macro_rules! is_latest {
    () => {
        "(r.name, r.revision, r.requested_at) = (t.name, t.revision, t.requested_at)"
    };
}
pub(crate) use is_latest;

macro_rules! entries {
    ($rest:literal) => {
        concat!(
            "SELECT jsonb_build_object('id', r.id, 'name', r.name, 'kind', r.kind,
                 'requestedBy', r.requested_by, 'requestedAt', r.requested_at,
                 'submittedAt', r.submitted_at, 'finishedAt', r.finished_at, 'outcome', r.outcome,
                 'failure', r.failure, 'detail', r.detail, 'changes', r.changes,
                 'retrying', CASE WHEN r.finished_at IS NULL THEN t.retrying END)
             FROM requests r LEFT JOIN tenants t ON ",
            $crate::history::is_latest!(),
            $rest
        )
    };
}
pub(crate) use entries;

impl Registry {
    /// A tenant's requests whose id is below `before`, newest first.
    pub async fn history(
        &self,
        name: &str,
        before: Option<i64>,
        limit: u32,
    ) -> Result<Vec<HistoryEntry>> {
        let page = entries!(" WHERE r.name = $1 AND r.id < $2 ORDER BY r.id DESC LIMIT $3");
        let page = query_scalar(page).bind(name).bind(before.unwrap_or(i64::MAX));
        Ok(unwrapped(page.bind(i64::from(limit)).fetch_all(&self.pool).await?))
    }

    /// The latest request of each of these tenants.
    pub async fn latest_requests(&self, names: &[String]) -> Result<Vec<HistoryEntry>> {
        let latest = query_scalar(entries!(" WHERE r.name = ANY($1) AND t.name IS NOT NULL"));
        Ok(unwrapped(latest.bind(names).fetch_all(&self.pool).await?))
    }

    /// Each tenant's latest request, if it has not reached the cluster or has failed within a day.
    pub async fn open_requests(&self, limit: u32) -> Result<Vec<HistoryEntry>> {
        let open = query_scalar(entries!(
            " WHERE t.name IS NOT NULL AND r.outcome IN ('Pending', 'Failed')
                 AND (r.submitted_at IS NULL OR r.finished_at > now() - interval '1 day')
             ORDER BY r.id DESC LIMIT $1"
        ));
        Ok(unwrapped(open.bind(i64::from(limit)).fetch_all(&self.pool).await?))
    }

    /// Adds something that was done outside the workflow, and has ended.
    pub async fn note(&self, name: &str, kind: RequestKind, by: &str, detail: &str) -> Result<()> {
        query(
            "INSERT INTO requests (name, kind, requested_by, detail, outcome, submitted_at, finished_at)
             VALUES ($1, $2, $3, $4, 'Succeeded', now(), now())",
        )
        .bind(name)
        .bind(stored_name(kind))
        .bind(by)
        .bind(detail)
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}

fn unwrapped(entries: Vec<Json<HistoryEntry>>) -> Vec<HistoryEntry> {
    entries.into_iter().map(|Json(entry)| entry).collect()
}
