//! `/api/v1`: its routes, and the OpenAPI document that is generated from them.

mod changes;
mod current;
mod deletion;
mod dry_run;
mod history;
mod kubeconfig;
mod me;
mod people;
mod plan;
mod retained;
mod tenant;
mod tenants;
mod wire;

use std::sync::Arc;

use aide::{
    axum::{
        ApiRouter,
        routing::{delete_with, get_with, post_with, put_with},
    },
    openapi::{OpenApi, SecurityScheme},
    transform::TransformOperation,
};
use axum::Router;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Portal, problem::Problem};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}List")]
pub struct Items<T> {
    items: Vec<T>,
}

pub fn document() -> Value {
    routes().1
}

fn about(
    id: &'static str,
    summary: &'static str,
) -> impl FnOnce(TransformOperation) -> TransformOperation {
    move |operation| operation.id(id).summary(summary)
}

pub fn routes() -> (Router<Arc<Portal>>, Value) {
    let tenant = ApiRouter::new()
        .api_route(
            "/check",
            post_with(dry_run::check, about("checkTenant", "Validate a spec by a dry run")),
        )
        .api_route(
            "/plan",
            post_with(plan::plan, about("planChange", "Show what a change would do")),
        )
        .api_route(
            "/rotate",
            post_with(changes::rotate, about("rotateCredentials", "Rotate its credentials")),
        )
        .api_route(
            "/suspend",
            post_with(changes::suspend, about("suspendTenant", "Suspend it, now or at a time")),
        )
        .api_route("/resume", post_with(changes::resume, about("resumeTenant", "Let it run again")))
        .api_route(
            "/retain",
            post_with(deletion::retain, about("retainTenant", "Delete it, and keep its data")),
        )
        .api_route(
            "/restore",
            post_with(deletion::restore, about("undoDeletion", "Undo its deletion")),
        )
        .api_route(
            "/confirm-delete",
            post_with(deletion::confirm, about("confirmDeletion", "Let its deletion go on")),
        )
        .api_route("/history", get_with(history::history, about("getHistory", "List its requests")))
        .api_route("/people", get_with(people::list, about("listPeople", "List its people")))
        .api_route(
            "/people",
            post_with(people::add, about("addPerson", "Add a person, or change their role")),
        )
        .api_route(
            "/people/{id}",
            delete_with(people::remove, about("removePerson", "Remove a person")),
        )
        .api_route(
            "/kubeconfig",
            get_with(
                kubeconfig::kubeconfig,
                about("getKubeconfig", "Get a kubeconfig, which holds no secret"),
            ),
        );
    let all = ApiRouter::new()
        .api_route(
            "/me",
            get_with(me::me, about("getMe", "Who you are, and what this install offers")),
        )
        .api_route("/status", get_with(me::status, about("getStatus", "Which services answer")))
        .api_route(
            "/profiles",
            get_with(tenants::profiles, about("listProfiles", "List the profiles")),
        )
        .api_route(
            "/requests",
            get_with(
                history::open,
                about("listOpenRequests", "List the requests that wait or have failed"),
            ),
        )
        .api_route(
            "/tenants",
            get_with(tenants::list, about("listTenants", "List and search the tenants")),
        )
        .api_route("/tenants", post_with(changes::create, about("createTenant", "Create a tenant")))
        .api_route(
            "/tenants/{name}",
            get_with(tenant::view, about("getTenant", "See one tenant whole")),
        )
        .api_route(
            "/tenants/{name}",
            put_with(changes::update, about("updateTenant", "Replace its spec")),
        )
        .api_route(
            "/tenants/{name}",
            delete_with(deletion::delete, about("deleteTenant", "Delete it")),
        )
        .nest("/tenants/{name}", tenant)
        .api_route(
            "/retained",
            get_with(
                retained::list,
                about("listRetained", "List what is being deleted, held or retained"),
            ),
        )
        .api_route(
            "/retained/{slug}/restore",
            post_with(retained::restore, about("restoreRetained", "Bring a retained tenant back")),
        )
        .api_route(
            "/retained/{slug}/purge",
            post_with(retained::purge, about("purgeRetained", "Destroy what it has kept")),
        );

    let mut api = OpenApi::default();
    let router = ApiRouter::new().nest("/api/v1", all).finish_api_with(&mut api, |api| {
        let bearer = SecurityScheme::Http {
            scheme: "bearer".into(),
            bearer_format: Some("JWT".into()),
            description: Some("A Keycloak token whose audience is the portal's client.".into()),
            extensions: Default::default(),
        };
        api.title("Tenure")
            .version("v1")
            .security_scheme("bearer", bearer)
            .security_requirement("bearer")
            .default_response::<Problem>()
    });
    (router, tidied(json!(api)))
}

fn tidied(mut document: Value) -> Value {
    // The structs that only group parameters.
    let text = document.to_string();
    if let Some(schemas) = document["components"]["schemas"].as_object_mut() {
        schemas.retain(|name, _| text.contains(&format!("/schemas/{name}\"")));
    }
    // aide describes axum's refusals in plain text, and the server turns those into problems.
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|it| it.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|it| it.values_mut()) {
        if let Some(responses) = operation["responses"].as_object_mut() {
            responses.retain(|status, _| !status.starts_with('4'));
        }
    }
    document
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_document_is_current() {
        let committed: serde_json::Value =
            serde_json::from_str(include_str!("../../openapi.json")).unwrap();
        assert!(
            committed == super::document(),
            "portal/openapi.json is stale: run `make generate`"
        );
    }
}
