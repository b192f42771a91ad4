//! Identity, storage and database, against real Keycloak, S3 and PostgreSQL.

pub mod access;
mod database_adoption;
mod database_cluster;
mod database_extensions;
mod database_operator;
mod database_resistance;
mod database_server;
mod database_teardown;
mod deletion;
mod drift;
mod guard;
mod identity_ownership;
mod limits;
mod loss;
mod outages;
mod resistance;
mod retention;
mod revocation;
mod rotation;
mod secret_forgery;
mod storage_adoption;
pub mod storage_keys;
mod storage_ownership;
mod storage_races;
mod strangers;
pub mod tenant;
