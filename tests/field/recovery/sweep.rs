//! The crash sweep over the life of a tenant that is retained and restored.

use crate::fault_rig::phase::RETAINED_LIFE;
use crate::fault_rig::sweep::{BATCH, sweep};

#[test]
fn a_retention_a_restore_and_a_purge_can_be_interrupted_at_any_write() -> anyhow::Result<()> {
    sweep(RETAINED_LIFE, BATCH / 2)
}
