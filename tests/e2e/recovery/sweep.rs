//! The crash sweep over a tenant's plain life.

use crate::fault_rig::phase::PLAIN_LIFE;
use crate::fault_rig::sweep::{BATCH, sweep};

#[test]
fn a_crash_or_a_lost_reply_at_any_write_ends_as_a_clean_run_does() -> anyhow::Result<()> {
    sweep(PLAIN_LIFE, BATCH)
}
