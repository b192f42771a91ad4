//! The lists of tenants and of profiles.

use axum::{Json, extract::Query};
use kube::{ResourceExt, api::ApiResource};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_shared::{
    api::{TenantProfile, TenantProfileSpec},
    process,
    tenant::read_profile,
};

use super::Items;
use crate::{
    fleet::{Entry, Filter, Listing, TenantPage},
    problem::Result,
    rbac::{self, Caller},
};

#[derive(Serialize, JsonSchema)]
pub struct Profile {
    name: String,
    spec: Option<TenantProfileSpec>,
    /// Why its spec cannot be read.
    problem: Option<String>,
}

pub async fn list(caller: Caller, Query(filter): Query<Filter>) -> Result<Json<TenantPage>> {
    let fleet = &caller.portal.fleet;
    if caller.may(process::on_tenant("list", None)).await? {
        return fleet.listing()?.page(&filter).map(Json);
    }
    // A spec only says where to look. RBAC says whether she is let in.
    let mut own = Vec::new();
    for entry in fleet.naming(caller.name(), caller.person.groups())? {
        if way_in(&caller, &entry).await?.is_some() {
            own.push(entry);
        }
    }
    Listing::new(own).page(&filter).map(Json)
}

/// The first of the tenant's namespaces that the caller may read.
pub async fn way_in(caller: &Caller, entry: &Entry) -> Result<Option<String>> {
    for namespace in Vec::from_iter(entry.served_namespaces()) {
        if caller.may(rbac::read_namespace(namespace)).await? {
            return Ok(Some(namespace.clone()));
        }
    }
    Ok(None)
}

pub async fn profiles(caller: Caller) -> Result<Json<Items<Profile>>> {
    let listed = caller.cluster().list(&ApiResource::erase::<TenantProfile>(&()), "", "").await?;
    let items = listed.iter().map(|object| {
        let spec = read_profile(object);
        Profile {
            name: object.name_any(),
            problem: spec.as_ref().err().map(ToString::to_string),
            spec: spec.ok(),
        }
    });
    Ok(Json(Items { items: items.collect() }))
}
