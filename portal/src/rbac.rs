//! Kubernetes RBAC is the only policy: each call that is made for a person is first reviewed for her.
//!
//! So the plugin's code, which does the reading and the planning, shows her just what
//! `kubectl tenure` would. No answer is cached, so a right that is taken away is gone at once.

use std::sync::Arc;

use aide::OperationInput;
use axum::extract::FromRequestParts;
use http::{Method, Request, Response, StatusCode, request::Parts};
use k8s_openapi::api::{authentication::v1::UserInfo, authorization::v1::ResourceAttributes};
use kube::{Client, client::Body};
use kubectl_tenure::Cluster;
use serde_json::json;
use tenure_shared::process;

use crate::{
    Portal,
    auth::Person,
    problem::{Code, Problem, Result, Service},
};

/// The person who made a request.
pub struct Caller {
    pub portal: Arc<Portal>,
    pub person: Arc<Person>,
}

impl FromRequestParts<Arc<Portal>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, portal: &Arc<Portal>) -> Result<Self> {
        let person = parts.extensions.get::<Arc<Person>>().cloned();
        let person = person.ok_or_else(|| Code::Unauthenticated.because("sign in first"))?;
        Ok(Self { portal: portal.clone(), person })
    }
}

impl OperationInput for Caller {}

impl Caller {
    /// As the API server would call her.
    pub fn name(&self) -> &str {
        self.person.user.username.as_deref().unwrap_or_default()
    }

    pub async fn may(&self, action: ResourceAttributes) -> Result<bool> {
        let reviewed = process::may(&self.portal.client, &self.person.user, action).await;
        reviewed.map_err(|error| {
            let why = Problem::from(error).detail;
            Service::ApiServer.unavailable(format!("cannot check your rights: {why}"))
        })
    }

    pub async fn may_all(&self, actions: Vec<ResourceAttributes>) -> Result<bool> {
        let answers = futures::future::try_join_all(actions.into_iter().map(|it| self.may(it)));
        Ok(answers.await?.into_iter().all(|allowed| allowed))
    }

    pub async fn must(&self, action: ResourceAttributes) -> Result<()> {
        let refusal = refusal(&self.person.user, &action);
        self.may(action).await?.then_some(()).ok_or_else(|| Code::Forbidden.because(refusal))
    }

    /// Each of these verbs, on one PlatformTenant.
    pub async fn must_on(&self, name: &str, verbs: &[&str]) -> Result<()> {
        for verb in verbs {
            self.must(on_tenant(verb, name)).await?;
        }
        Ok(())
    }

    /// Reaches what both she and the portal's account may.
    pub fn cluster(&self) -> Cluster {
        let (portal, person) = (&self.portal, self.person.clone());
        let own = portal.client.clone();
        let reviewed = tower::service_fn(move |request| send(own.clone(), person.clone(), request));
        let (client, settings) = (Client::new(reviewed, "default"), portal.public_cluster.clone());
        Cluster::with_client(client, settings, &portal.config.namespace)
            .with_config(Some(portal.config.clone()))
    }
}

/// RBAC cannot limit `create` by name, since it does not see one.
pub fn on_tenant(verb: &str, name: &str) -> ResourceAttributes {
    process::on_tenant(verb, Some(name).filter(|_| verb != "create"))
}

/// A verb on a resource such as `rolebindings.rbac.authorization.k8s.io`, in one namespace or in all.
pub fn on(verb: &str, resource: &str, namespace: Option<&str>) -> ResourceAttributes {
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(resource.into()),
        namespace: namespace.map(String::from),
        ..Default::default()
    }
}

/// What lets a tenant's people read its summary.
pub fn read_namespace(name: &str) -> ResourceAttributes {
    ResourceAttributes { name: Some(name.into()), ..on("get", "namespaces", Some(name)) }
}

async fn send(
    own: Client,
    person: Arc<Person>,
    request: Request<Body>,
) -> kube::Result<Response<Body>> {
    if let Some(action) = action_of(request.method(), request.uri().path()) {
        let message = refusal(&person.user, &action);
        if !process::may(&own, &person.user, action).await? {
            let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 403, "reason": "Forbidden", "message": message});
            let mut response = Response::new(Body::from(status.to_string().into_bytes()));
            *response.status_mut() = StatusCode::FORBIDDEN;
            return Ok(response);
        }
    }
    own.send(request).await
}

/// What the API server would authorise. `None` for discovery, which everybody may read.
fn action_of(method: &Method, path: &str) -> Option<ResourceAttributes> {
    let segments: Vec<_> = path.split('/').filter(|it| !it.is_empty()).collect();
    let (group, rest) = match &segments[..] {
        ["api", _, rest @ ..] => ("", rest),
        ["apis", group, _, rest @ ..] => (*group, rest),
        _ => return None,
    };
    let (namespace, rest) = match rest {
        ["namespaces", namespace] => (Some(*namespace), rest),
        ["namespaces", namespace, rest @ ..] => (Some(*namespace), rest),
        _ => (None, rest),
    };
    let part = |n: usize| rest.get(n).map(|it| it.to_string());
    let verb = match (method.as_str(), rest.len() > 1) {
        ("GET", true) => "get",
        ("GET", false) => "list",
        ("POST", _) => "create",
        ("PUT", _) => "update",
        ("PATCH", _) => "patch",
        ("DELETE", true) => "delete",
        _ => "deletecollection",
    };
    let (resource, name, subresource) = (Some(part(0)?), part(1), part(2));
    Some(ResourceAttributes {
        group: Some(group.into()),
        resource,
        name,
        subresource,
        ..on(verb, "", namespace)
    })
}

fn refusal(user: &UserInfo, action: &ResourceAttributes) -> String {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let name = action.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
    let place = action.namespace.as_ref().filter(|it| Some(*it) != action.name.as_ref());
    let place = place.map(|it| format!(" in namespace {it}")).unwrap_or_default();
    let (user, verb, resource) = (text(&user.username), text(&action.verb), text(&action.resource));
    format!("Kubernetes RBAC does not let {user} {verb} {resource}{name}{place}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_reviewed_as_the_api_server_would() {
        let tenants = "/apis/tenure.dev/v1alpha1/platformtenants";
        let quota =
            ResourceAttributes { name: Some("q".into()), ..on("get", "resourcequotas", Some("a")) };
        for (method, path, action) in [
            (Method::GET, tenants, Some(process::on_tenant("list", None))),
            (Method::POST, tenants, Some(on_tenant("create", "a"))),
            (Method::PATCH, &format!("{tenants}/a"), Some(on_tenant("patch", "a"))),
            (Method::DELETE, &format!("{tenants}/a"), Some(on_tenant("delete", "a"))),
            (Method::GET, "/api/v1/namespaces", Some(on("list", "namespaces", None))),
            (Method::GET, "/api/v1/namespaces/a", Some(read_namespace("a"))),
            (Method::GET, "/api/v1/namespaces/a/pods", Some(on("list", "pods", Some("a")))),
            (Method::GET, "/api/v1/namespaces/a/resourcequotas/q", Some(quota)),
            (Method::GET, "/apis/tenure.dev/v1alpha1", None),
            (Method::GET, "/apis", None),
        ] {
            assert_eq!(action_of(&method, path), action, "{method} {path}");
        }
    }
}
