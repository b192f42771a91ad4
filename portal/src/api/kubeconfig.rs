//! A kubeconfig for a tenant's people. It logs in through OIDC, and holds no secret.

use aide::{OperationOutput, generate::GenContext, openapi};
use axum::response::{IntoResponse, Response};
use http::header;
use kubectl_tenure::{LoginOptions, kubeconfig_for};

use super::{
    current::{Live, no_tenant},
    tenant::as_member,
    wire::{Named, yaml},
};
use crate::{
    problem::Result,
    rbac::{Caller, on_tenant},
};

pub struct Kubeconfig {
    name: String,
    text: String,
}

pub async fn kubeconfig(caller: Caller, Named { name }: Named) -> Result<Kubeconfig> {
    let entry = match caller.may(on_tenant("get", &name)).await? {
        true => Live::read(&caller, &name).await?.ok_or_else(|| no_tenant(&name))?.entry,
        false => as_member(&caller, &name).await?,
    };
    let portal = &caller.portal;
    let options = LoginOptions {
        oidc_issuer_url: Some(portal.keycloak.discovery().await?.issuer.clone()),
        oidc_client_id: portal.flags.kubeconfig_client_id.clone(),
        oidc_extra_scope: Vec::new(),
        oidc_ca_file: portal.keycloak.ca_file.clone(),
    };
    Ok(Kubeconfig {
        text: yaml(&kubeconfig_for(&caller.cluster(), &entry.tenant, &options)?),
        name,
    })
}

const YAML: &str = "application/yaml";

impl IntoResponse for Kubeconfig {
    fn into_response(self) -> Response {
        let file = format!("attachment; filename=\"{}.kubeconfig\"", self.name);
        ([(header::CONTENT_TYPE, YAML), (header::CONTENT_DISPOSITION, &file)], self.text)
            .into_response()
    }
}

impl OperationOutput for Kubeconfig {
    type Inner = String;

    fn inferred_responses(
        _: &mut GenContext,
        _: &mut openapi::Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        let content = [(YAML.into(), Default::default())].into_iter().collect();
        let response = openapi::Response {
            description: "A kubeconfig.".into(),
            content,
            ..Default::default()
        };
        vec![(Some(openapi::StatusCode::Code(200)), response)]
    }
}
