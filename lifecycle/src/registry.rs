//! The tenant registry in PostgreSQL: the one source of what is desired.

use std::time::Duration;

use kubectl_tenure::changes_between;
use serde_json::Value;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::postgres::{PgConnection, PgPool, PgPoolOptions};
use sqlx::types::Json;
use sqlx::{Postgres, SqlSafeStr, Transaction, query, query_scalar};

use crate::error::{Error, Result};
use crate::history::{HistoryEntry, RequestKind, entries, is_latest};
use crate::request::{DELETED, NEVER_CREATED, Request, Row, check_storable, parse_name};
use crate::status::{RESTORED_ELSEWHERE, Report};

/// Append only. Listed by hand, since `sqlx::migrate!` compiles sqlx a second time.
const MIGRATIONS: [(&str, &str); 2] = [
    ("tenants", include_str!("../migrations/0001_tenants.sql")),
    ("requests", include_str!("../migrations/0002_requests.sql")),
];

#[derive(Clone)]
pub struct Registry {
    pub(crate) pool: PgPool,
}

/// A request, with what the history is to say of it.
pub struct Order {
    pub request: Request,
    pub kind: RequestKind,
    pub by: String,
    /// Refuses the request unless the row is at this revision. A tenant with no row is at 0.
    pub if_revision: Option<i64>,
    /// The spec that the cluster has now. Its fields that the request leaves out are removed, even
    /// if somebody else set them.
    pub based_on: Option<Value>,
}

/// A row that nobody else can change until this is dropped.
pub struct Locked {
    pub row: Row,
    name: String,
    transaction: Transaction<'static, Postgres>,
}

impl Registry {
    /// Connects, and brings the schema up to date. No call waits longer than `patience` for a
    /// connection.
    pub async fn open(url: &str, patience: Duration) -> Result<Self> {
        let pool = PgPoolOptions::new().acquire_timeout(patience).connect(url).await?;
        let migrations = MIGRATIONS.into_iter().zip(1..).map(|((name, sql), version)| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        let mut migrator = Migrator::with_migrations(migrations.collect());
        // During an upgrade, an older binary meets a newer schema.
        let migrated = migrator.set_ignore_missing(true).run(&pool).await;
        migrated.map_err(|error| Error::Registry(format!("its migration failed: {error}")))?;
        Ok(Self { pool })
    }

    pub async fn ping(&self) -> Result<()> {
        query("SELECT").execute(&self.pool).await?;
        Ok(())
    }

    /// Stores a request with its entry in the history, and gives that and the row as it then is.
    pub async fn store(&self, name: &str, order: Order) -> Result<(Row, HistoryEntry)> {
        let Order { request, kind, by, if_revision, based_on } = order;
        let mut transaction = self.begin(&parse_name(name)?).await?;
        let old = read(&mut transaction, name).await?;
        if if_revision.is_some_and(|it| it != old.as_ref().map_or(0, |row| row.revision)) {
            return Err(Error::Stale(name.into()));
        }
        let states_a_spec =
            matches!(request, Request::Create(_) | Request::Update(_) | Request::Retain(_));
        let change = request.change(name, old.as_ref())?;
        check_storable("spec", &change.spec)?;
        let before = match old.as_ref().filter(|_| !change.afresh) {
            Some(row) if !row.is_submitted() => Some(&row.spec),
            row => based_on.as_ref().or(row.and_then(|row| row.applied_spec.as_ref())),
        };
        let changes = changes_between("spec", before.unwrap_or(&Value::Null), &change.spec);
        let changes = if states_a_spec { changes } else { Vec::new() };

        if change.afresh {
            query(
                "UPDATE tenants SET applied_spec = DEFAULT, phase = DEFAULT, reason = DEFAULT,
                     message = DEFAULT, tenant_id = DEFAULT, namespace = DEFAULT
                 WHERE name = $1",
            )
            .bind(name)
            .execute(&mut *transaction)
            .await?;
        }
        let Json(row): Json<Row> = query_scalar(
            "INSERT INTO tenants (name, desired, spec) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET desired = $2, spec = $3,
                 revision = tenants.revision + 1, outcome = DEFAULT, failure = DEFAULT,
                 requested_at = DEFAULT
             RETURNING to_jsonb(tenants)",
        )
        .bind(name)
        .bind(stored_name(change.desired))
        .bind(change.spec)
        .fetch_one(&mut *transaction)
        .await?;
        // After the row, since `record` locks the two in that order.
        query(
            "UPDATE requests SET finished_at = now(),
                 outcome = CASE WHEN failure IS NULL THEN 'Replaced' ELSE 'Failed' END
             WHERE name = $1 AND outcome IN ('Pending', 'Stalled')",
        )
        .bind(name)
        .execute(&mut *transaction)
        .await?;
        let id: i64 = query_scalar(
            "INSERT INTO requests (name, revision, kind, requested_by, changes, action, based_on)
             VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id",
        )
        .bind(name)
        .bind(row.revision)
        .bind(stored_name(kind))
        .bind(by)
        .bind(Json(changes))
        .bind(change.action.map(Json))
        .bind(based_on)
        .fetch_one(&mut *transaction)
        .await?;
        let entry = query_scalar(entries!(" WHERE r.id = $1")).bind(id);
        let Json(entry) = entry.fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        Ok((row, entry))
    }

    pub async fn row(&self, name: &str) -> Result<Option<Row>> {
        read(&mut *self.pool.acquire().await?, name).await
    }

    pub(crate) async fn lock(&self, name: &str) -> Result<Option<Locked>> {
        let mut transaction = self.begin(name).await?;
        let row = read(&mut transaction, name).await?;
        Ok(row.map(|row| Locked { row, name: name.into(), transaction }))
    }

    /// Locks the name, since a row that does not exist yet cannot be locked.
    async fn begin(&self, name: &str) -> Result<Transaction<'static, Postgres>> {
        let mut transaction = self.pool.begin().await?;
        // The timeout frees the lock of a worker that has hung or been cut off.
        query(
            "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),
                 pg_advisory_xact_lock(hashtextextended($1, 0))",
        )
        .bind(name)
        .execute(&mut *transaction)
        .await?;
        Ok(transaction)
    }

    /// Every column.
    pub async fn get(&self, name: &str) -> Result<Value> {
        let row = query_scalar("SELECT to_jsonb(tenants) FROM tenants WHERE name = $1").bind(name);
        row.fetch_optional(&self.pool).await?.ok_or_else(|| Error::UnknownTenant(name.into()))
    }

    pub async fn list(&self) -> Result<Vec<Value>> {
        let all = query_scalar("SELECT to_jsonb(tenants) FROM tenants ORDER BY name");
        Ok(all.fetch_all(&self.pool).await?)
    }

    /// Does nothing once there is a newer request, which gets a report of its own.
    pub(crate) async fn record(&self, name: &str, report: &Report) -> Result<()> {
        // An outcome is final, with one exception: a restore by kubectl replaces the object, and a
        // look between its two writes takes the deletion for done.
        query(concat!(
            "WITH old AS (SELECT outcome IN ('Succeeded', 'Failed') AND NOT coalesce($4 = $12
                     AND phase = 'Deleted' AND observed_at > now() - interval '1 minute', false)
                     AS has_ended FROM tenants WHERE name = $1),
             t AS (UPDATE tenants SET
                 outcome = CASE WHEN has_ended THEN outcome ELSE $3 END,
                 failure = CASE WHEN has_ended THEN failure ELSE $4 END,
                 phase = $5, reason = $6, message = $7, tenant_id = coalesce($8::uuid, tenant_id),
                 namespace = $9, conditions = $10, services = $11, retrying = NULL,
                 observed_at = now()
             FROM old WHERE name = $1 AND revision = $2
             RETURNING tenants.*, CASE WHEN failure = $12 THEN 'Replaced' ELSE outcome END AS told)
             UPDATE requests r SET outcome = t.told, failure = nullif(t.failure, $12),
                 detail = CASE WHEN t.failure = $12 THEN $12 ELSE r.detail END,
                 finished_at = CASE WHEN t.outcome IN ('Succeeded', 'Failed') THEN now() END
             FROM t WHERE r.outcome <> t.told AND ",
            is_latest!()
        ))
        .bind(name)
        .bind(report.revision)
        .bind(stored_name(report.outcome))
        .bind(&report.failure)
        .bind(&report.phase)
        .bind(&report.reason)
        .bind(&report.message)
        .bind(&report.status.tenant_id)
        .bind(&report.status.namespace)
        .bind(Json(&report.status.conditions))
        .bind(Json(&report.status.services))
        .bind(RESTORED_ELSEWHERE)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub(crate) async fn note_retry(&self, name: &str, why: &str) -> Result<()> {
        let update = query("UPDATE tenants SET retrying = $2 WHERE name = $1");
        update.bind(name).bind(why).execute(&self.pool).await?;
        Ok(())
    }

    /// The name and revision of rows whose workflow has yet to hear of them.
    pub(crate) async fn unsignalled(&self) -> Result<Vec<(String, i64)>> {
        let due = "SELECT name, revision FROM tenants WHERE signalled_revision < revision
                   ORDER BY requested_at DESC LIMIT 500";
        Ok(sqlx::query_as(due).fetch_all(&self.pool).await?)
    }

    pub(crate) async fn mark_signalled(&self, name: &str, revision: i64) -> Result<()> {
        query("UPDATE tenants SET signalled_revision = greatest(signalled_revision, $2) WHERE name = $1")
            .bind(name)
            .bind(revision)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Makes one tenant due for a signal, or with `None` all that have not ended.
    pub(crate) async fn mark_unsignalled(&self, name: Option<&str>) -> Result<()> {
        query(
            "UPDATE tenants SET signalled_revision = 0
             WHERE name = $1 OR ($1 IS NULL AND (phase <> ALL($2) OR outcome = 'Pending'))",
        )
        .bind(name)
        .bind([DELETED, NEVER_CREATED])
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}

impl Locked {
    /// Stores what the API server made of the request, and unlocks.
    pub async fn save_submission(mut self, detail: Option<String>) -> Result<Row> {
        query(concat!(
            "WITH t AS (UPDATE tenants SET submitted_revision = revision, applied_spec = $2,
                 failure = $3, spec = $4 WHERE name = $1 RETURNING *)
             UPDATE requests r SET submitted_at = clock_timestamp(), failure = t.failure,
                 detail = $5, based_on = NULL
             FROM t WHERE ",
            is_latest!()
        ))
        .bind(&self.name)
        .bind(&self.row.applied_spec)
        .bind(&self.row.failure)
        .bind(&self.row.spec)
        .bind(detail)
        .execute(&mut *self.transaction)
        .await?;
        self.transaction.commit().await?;
        Ok(self.row)
    }
}

async fn read(connection: &mut PgConnection, name: &str) -> Result<Option<Row>> {
    let row = query_scalar(concat!(
        "SELECT to_jsonb(t) || jsonb_build_object('action', r.action, 'based_on', r.based_on)
         FROM tenants t LEFT JOIN requests r ON ",
        is_latest!(),
        " WHERE t.name = $1"
    ));
    Ok(row.bind(name).fetch_optional(connection).await?.map(|Json(row)| row))
}

/// A variant's text in a column, which is the name that a row is read back by.
pub(crate) fn stored_name(variant: impl serde::Serialize) -> Option<String> {
    serde_json::json!(variant).as_str().map(String::from)
}
