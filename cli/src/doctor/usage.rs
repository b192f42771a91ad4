//! Whether the controller can read the sizes that it is asked to measure.

use tenure_shared::{api::Part, usage};

use super::{Finding, Level};
use crate::fleet::Fleet;

/// One grant covers every database, so one known size shows that it is there.
pub fn database_sizes(fleet: &Fleet) -> Vec<Finding> {
    let holders = fleet.tenants().filter(|it| usage::holds_data(it, Part::Database));
    let sizes: Vec<_> = holders.map(|it| usage::stored_bytes(it, Part::Database)).collect();
    let is_measured = fleet.config.usage.is_some() && fleet.config.provides(Part::Database);
    let lacks = is_measured && !sizes.is_empty() && sizes.iter().all(Option::is_none);
    Vec::from_iter(lacks.then(|| {
        Finding::new(
            Level::Note,
            "usage is on, and no database's size is known",
            "as a superuser, run GRANT pg_read_all_stats TO the username in database.existingSecret",
        )
    }))
}
