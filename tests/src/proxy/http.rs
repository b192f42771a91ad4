//! The proxy's HTTP side: the API server, Keycloak and S3.

use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, stream};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use reqwest::Body;
use serde_json::json;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::{Before, Call, Entry, State, System};
use crate::ca::{self, Ca};

pub struct Route {
    state: Arc<State>,
    system: System,
    upstream: String,
    client: reqwest::Client,
    tls: Option<TlsAcceptor>,
}

impl Route {
    pub fn new(state: Arc<State>, system: System, upstream: &str) -> Result<Self> {
        let tls = upstream.starts_with("https:").then(|| Ca::sandbox().server(&[])?.acceptor());
        // With no timeout, since a watch lasts as long as its caller likes.
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(ca::trusting(&Ca::sandbox().pem())?)
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .build()?;
        Ok(Self { state, system, upstream: upstream.into(), client, tls: tls.transpose()? })
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    pub async fn serve(self: Arc<Self>, client: TcpStream) -> Result<()> {
        let service = hyper::service::service_fn(|request| self.clone().handle(request));
        let server = http1::Builder::new();
        match &self.tls {
            Some(tls) => {
                server.serve_connection(TokioIo::new(tls.accept(client).await?), service).await?
            }
            None => server.serve_connection(TokioIo::new(client), service).await?,
        }
        Ok(())
    }

    /// An error closes the connection without a reply.
    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let target = head.uri.to_string();
        let call = describe(self.system, &head.method, &target, &String::from_utf8_lossy(&body));
        let delay = match self.state.admit(&call).await {
            Before::Refuse(410) if call.is_watch() => return expired(),
            Before::Refuse(status) => return refusal(self.system, status),
            Before::Answer(status, xml) => {
                return Ok(Response::builder().status(status).body(xml.into())?);
            }
            Before::DelayBody(delay) => Some(delay),
            Before::Pass | Before::Stall(_) => None,
        };
        // The Host header stays as it is, since S3 signatures cover it.
        let request = self.client.request(head.method, format!("{}{target}", self.upstream));
        let request = request.headers(head.headers).body(body);
        // A task of its own, so that a write reaches the journal even if its caller dies.
        let exchange = tokio::spawn(async move {
            let response = request.send().await?;
            if call.write {
                let location = response.headers().get("location");
                let created = location.and_then(|url| url.to_str().ok()?.rsplit('/').next());
                let (succeeded, created) =
                    (response.status().is_success(), created.map(Into::into));
                self.state.settle(Entry { call, succeeded, created })?;
            }
            anyhow::Ok(Response::<Body>::from(response))
        });
        let response = exchange.await??;
        Ok(match delay {
            Some(delay) => response.map(|body| {
                let pause = stream::once(tokio::time::sleep(delay)).filter_map(|()| async { None });
                Body::wrap(StreamBody::new(pause.chain(BodyStream::new(body))))
            }),
            None => response,
        })
    }
}

fn describe(system: System, method: &Method, target: &str, body: &str) -> Call {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut operation = format!("{method} {path}");
    let mut write = !method.is_safe();
    match system {
        System::Kubernetes => {
            let uncounted = ["/apis/coordination.k8s.io/", "/apis/authorization.k8s.io/"];
            write &= !query.contains("dryRun") && !uncounted.iter().any(|p| path.starts_with(p));
        }
        System::Keycloak => write &= path.starts_with("/admin/"),
        _ => match body.split('&').find_map(|field| field.strip_prefix("Action=")) {
            Some(action) => {
                operation = action.into();
                write = !action.starts_with("Get") && !action.starts_with("List");
            }
            None if !query.is_empty() => {
                operation += &format!("?{}", query.split(['&', '=']).next().unwrap_or_default());
            }
            None => {}
        },
    }
    Call { system, operation, detail: format!("{query}\n{body}"), write }
}

/// The API server accepts a watch from too old a version, and then sends an error as its one event.
fn expired() -> Result<Response<Body>> {
    let status = json!({"kind": "Status", "status": "Failure", "code": 410, "reason": "Expired"});
    Ok(Response::new(format!("{}\n", json!({"type": "ERROR", "object": status})).into()))
}

fn refusal(system: System, status: u16) -> Result<Response<Body>> {
    let message = "refused by the fault proxy";
    let (kind, body) = match system {
        System::S3 => {
            let code = if status == 429 { "SlowDown" } else { "ServiceUnavailable" };
            let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
            ("application/xml", error)
        }
        _ => {
            let error =
                json!({"kind": "Status", "status": "Failure", "code": status, "message": message});
            ("application/json", error.to_string())
        }
    };
    Ok(Response::builder().status(status).header("content-type", kind).body(body.into())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_that_change_something_are_writes() {
        let (get, post, put) = (Method::GET, Method::POST, Method::PUT);
        for (system, method, target, body, write) in [
            (System::Kubernetes, &post, "/api/v1/namespaces?fieldManager=x", "", true),
            (System::Kubernetes, &post, "/api/v1/namespaces?&dryRun=All", "", false),
            (System::Kubernetes, &get, "/api/v1/namespaces", "", false),
            (System::Kubernetes, &put, "/apis/coordination.k8s.io/v1/leases/x", "", false),
            (System::Keycloak, &post, "/admin/realms/r/groups", "", true),
            (System::Keycloak, &post, "/realms/r/protocol/openid-connect/token", "", false),
            (System::S3, &put, "/bucket?tagging", "", true),
            (System::S3, &post, "/", "Action=CreateUser&UserName=x", true),
            (System::S3, &post, "/", "Action=ListAccessKeys&UserName=x", false),
        ] {
            assert_eq!(describe(system, method, target, body).write, write, "{target} {body}");
        }
    }
}
