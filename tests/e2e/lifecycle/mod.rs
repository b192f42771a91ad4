//! The Temporal example, against real Temporal, PostgreSQL and providers: `make test-lifecycle`.

mod faults;
mod released;
mod requests;
mod world;
