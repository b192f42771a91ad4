//! The Temporal example, against real Temporal, PostgreSQL and providers: `make test-lifecycle`.

mod faults;
mod requests;
mod world;
