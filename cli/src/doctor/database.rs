//! What the controller has recorded of its own login to PostgreSQL.

use tenure_shared::{api::Part, record::DatabaseRecord, tenant::Tenant};

use super::{Finding, Level};
use crate::fleet::Fleet;

/// Gives no finding when all is well, because a record that has yet to be updated looks the same.
pub fn catalog_login(fleet: &Fleet) -> Vec<Finding> {
    let saw_lack = |tenant: &Tenant| {
        let record = tenant.record::<DatabaseRecord>(Part::Database).ok().flatten();
        // A team can annotate its NamespaceTenant as it likes.
        tenant.key.is_platform() && record.is_some_and(|record| record.lacks_signal_backend)
    };
    let lacks = fleet.config.provides(Part::Database) && fleet.tenants().any(saw_lack);
    Vec::from_iter(lacks.then(|| {
        Finding::new(
            Level::Note,
            "Tenure's login to PostgreSQL cannot end sessions, so a tenant that keeps one open can \
             resist rotation and lock-out",
            "as a superuser, run GRANT pg_signal_backend TO the username in database.existingSecret",
        )
    }))
}
