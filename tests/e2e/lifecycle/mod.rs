//! The registry and its worker, against real Temporal, PostgreSQL and providers: `make test-lifecycle`.

mod faults;
mod released;
mod requests;
mod world;
