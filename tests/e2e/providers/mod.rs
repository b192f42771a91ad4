//! Identity, storage and database, against real Keycloak, S3 and PostgreSQL.

mod access;
mod database_adoption;
mod database_resistance;
mod database_server;
mod database_teardown;
mod deletion;
mod drift;
mod guard;
mod loss;
mod minio;
mod outages;
mod resistance;
mod retention;
mod revocation;
mod rotation;
mod strangers;
pub mod tenant;
