//! The size of a tenant's database, as the catalog login reads it.

use std::sync::Once;

use tenure_shared::{names, plan::Failure, tenant::Tenant};

use super::{Database, catalog::Catalog};
use crate::providers::{meter::Measurable, ownership::PartOwner};

/// PostgreSQL would go on adding up files after we have hung up, and hold a connection meanwhile.
const DEADLINE: &str = "SELECT set_config('statement_timeout', $1, false)";

/// PUBLIC may not connect to a tenant's database, so this takes `pg_read_all_stats`.
const SIZE: &str = "
    SELECT pg_database_size(oid) FROM pg_database
    WHERE datname = $1
      AND (pg_has_role('pg_read_all_stats', 'USAGE') OR has_database_privilege(oid, 'CONNECT'))";

impl Measurable for Database {
    async fn size(&self, tenant: &Tenant, owner: &PartOwner) -> Result<Option<i64>, Failure> {
        let (session, name) =
            (self.server()?.catalog_session().await?, names::database(&tenant.slug));
        let found = Catalog::read(&session, &name).await?.database;
        if !found.is_some_and(|found| owner.owns_recorded(found.mark.as_deref())) {
            return Ok(None);
        }
        let deadline = format!("{}s", self.config.pace.timeout_seconds);
        session.select(DEADLINE, &[&deadline], |_| Ok(())).await?;
        let size = session.select(SIZE, &[&name], |row| row.try_get(0)).await?.pop();
        if size.is_none() {
            static TOLD: Once = Once::new();
            TOLD.call_once(|| {
                tracing::warn!("database sizes are unknown without pg_read_all_stats")
            });
        }
        Ok(size.flatten())
    }
}
