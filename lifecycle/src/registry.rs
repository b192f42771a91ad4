//! The tenant registry in PostgreSQL: the one source of what is desired.

use anyhow::{Context, Result};
use serde_json::Value;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::postgres::{PgConnection, PgPool, PgPoolOptions};
use sqlx::types::Json;
use sqlx::{Postgres, SqlSafeStr, Transaction, query, query_scalar};

use crate::request::{DELETED, NEVER_CREATED, Request, Row, unknown};
use crate::status::Report;

/// Append only. Listed by hand, since `sqlx::migrate!` compiles sqlx a second time.
const MIGRATIONS: [(&str, &str); 1] = [("tenants", include_str!("../migrations/0001_tenants.sql"))];

#[derive(Clone)]
pub struct Registry(PgPool);

/// A row that nobody else can change until this is dropped.
pub struct Locked {
    pub row: Row,
    name: String,
    transaction: Transaction<'static, Postgres>,
}

impl Registry {
    /// Connects, and brings the schema up to date.
    pub async fn open(url: &str) -> Result<Self> {
        let pool = PgPoolOptions::new().connect(url).await.context("connect to the registry")?;
        let migrations = MIGRATIONS.into_iter().zip(1..).map(|((name, sql), version)| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        let mut migrator = Migrator::with_migrations(migrations.collect());
        // During an upgrade, an older binary meets a newer schema.
        migrator.set_ignore_missing(true).run(&pool).await.context("migrate the registry")?;
        Ok(Self(pool))
    }

    /// Stores a request, and gives the row as it then is.
    pub async fn store(&self, name: &str, request: Request) -> Result<Row> {
        let mut transaction = self.begin(name).await?;
        let change = request.change(name, read(&mut transaction, name).await?.as_ref())?;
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
        let Json(row) = query_scalar(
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
        transaction.commit().await?;
        Ok(row)
    }

    pub async fn lock(&self, name: &str) -> Result<Option<Locked>> {
        let mut transaction = self.begin(name).await?;
        let row = read(&mut transaction, name).await?;
        Ok(row.map(|row| Locked { row, name: name.into(), transaction }))
    }

    /// Locks the name, since a row that does not exist yet cannot be locked.
    async fn begin(&self, name: &str) -> Result<Transaction<'static, Postgres>> {
        let mut transaction = self.0.begin().await?;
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
        let row = query_scalar(ROW).bind(name).fetch_optional(&self.0).await?;
        row.with_context(|| unknown(name))
    }

    pub async fn list(&self) -> Result<Vec<Value>> {
        let all = query_scalar("SELECT to_jsonb(tenants) FROM tenants ORDER BY name");
        Ok(all.fetch_all(&self.0).await?)
    }

    /// Does nothing once there is a newer request, which gets a report of its own.
    pub async fn record(&self, name: &str, report: &Report) -> Result<()> {
        query(
            "UPDATE tenants SET
                 outcome = CASE WHEN outcome IN ('Succeeded', 'Failed') THEN outcome ELSE $3 END,
                 failure = CASE WHEN outcome IN ('Succeeded', 'Failed') THEN failure ELSE $4 END,
                 phase = $5, reason = $6, message = $7, tenant_id = coalesce($8::uuid, tenant_id),
                 namespace = $9, conditions = $10, services = $11, retrying = NULL,
                 observed_at = now()
             WHERE name = $1 AND revision = $2",
        )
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
        .execute(&self.0)
        .await?;
        Ok(())
    }

    pub async fn note_retry(&self, name: &str, why: &str) -> Result<()> {
        let update = query("UPDATE tenants SET retrying = $2 WHERE name = $1");
        update.bind(name).bind(why).execute(&self.0).await?;
        Ok(())
    }

    /// The name and revision of rows whose workflow has yet to hear of them.
    pub async fn unsignalled(&self) -> Result<Vec<(String, i64)>> {
        let due = "SELECT name, revision FROM tenants WHERE signalled_revision < revision
                   ORDER BY requested_at DESC LIMIT 500";
        Ok(sqlx::query_as(due).fetch_all(&self.0).await?)
    }

    pub async fn mark_signalled(&self, name: &str, revision: i64) -> Result<()> {
        query("UPDATE tenants SET signalled_revision = greatest(signalled_revision, $2) WHERE name = $1")
            .bind(name)
            .bind(revision)
            .execute(&self.0)
            .await?;
        Ok(())
    }

    /// Makes one tenant due for a signal, or with `None` all that have not ended.
    pub async fn mark_unsignalled(&self, name: Option<&str>) -> Result<()> {
        query(
            "UPDATE tenants SET signalled_revision = 0
             WHERE name = $1 OR ($1 IS NULL AND (phase <> ALL($2) OR outcome = 'Pending'))",
        )
        .bind(name)
        .bind([DELETED, NEVER_CREATED])
        .execute(&self.0)
        .await?;
        Ok(())
    }
}

impl Locked {
    /// Stores what the API server made of the request, and unlocks.
    pub async fn save_submission(mut self) -> Result<Row> {
        query(
            "UPDATE tenants SET submitted_revision = revision, applied_spec = $2, failure = $3
             WHERE name = $1",
        )
        .bind(&self.name)
        .bind(&self.row.applied_spec)
        .bind(&self.row.failure)
        .execute(&mut *self.transaction)
        .await?;
        self.transaction.commit().await?;
        Ok(self.row)
    }
}

const ROW: &str = "SELECT to_jsonb(tenants) FROM tenants WHERE name = $1";

async fn read(connection: &mut PgConnection, name: &str) -> Result<Option<Row>> {
    let row = query_scalar(ROW).bind(name).fetch_optional(connection).await?;
    Ok(row.map(|Json(row)| row))
}

/// A variant's text in a column, which is the name that a row is read back by.
fn stored_name(variant: impl serde::Serialize) -> Option<String> {
    serde_json::json!(variant).as_str().map(String::from)
}
