//! No tenant is lost to a crash or a restore. The slower proofs are in `tests/field/recovery/`.

mod restore;
mod retain_sweep;
mod sweep;
