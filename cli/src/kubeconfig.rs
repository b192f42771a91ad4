//! `kubeconfig`: a file that logs a tenant's people in through OIDC, and that is safe to hand out.
//!
//! It is built from a fixed list of public facts, and nothing is copied whole from the caller's own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tenure_shared::tenant::Tenant;
use x509_parser::pem::Pem;

use crate::{cluster::Cluster, contents::text, find, output::notice, shares::Share};

#[derive(Debug, clap::Args)]
pub struct LoginOptions {
    /// The OIDC issuer. Default: that of the tenant's Keycloak realm.
    #[arg(long, value_name = "URL")]
    pub oidc_issuer_url: Option<String>,
    /// The public client whose tokens the API server accepts.
    #[arg(long, default_value = "kubernetes", value_name = "ID")]
    pub oidc_client_id: String,
    /// A further scope to ask for. It may be repeated.
    #[arg(long, value_name = "SCOPE")]
    pub oidc_extra_scope: Vec<String>,
    /// The issuer's CA, in PEM, if the system does not trust it.
    #[arg(long, value_name = "FILE")]
    pub oidc_ca_file: Option<PathBuf>,
}

pub async fn run(cluster: &Cluster, name: Option<&str>, options: &LoginOptions) -> Result<Value> {
    kubeconfig_for(cluster, &find::one(cluster, name).await?.tenant, options)
}

/// With a context for each namespace that the tenant is served in.
pub fn kubeconfig_for(cluster: &Cluster, tenant: &Tenant, options: &LoginOptions) -> Result<Value> {
    let key = &tenant.key;
    ensure!(
        !key.is_platform() || tenant.status.namespace.is_some(),
        "{key} holds no namespace yet; kubectl tenure describe {} says why",
        key.name
    );
    let identity = tenant.status.services.identity.as_ref().map(|it| &it.issuer);
    let issuer = options.oidc_issuer_url.as_ref().or(identity).with_context(|| {
        format!(
            "{key} has no Keycloak Organization, so its issuer is not known; give --oidc-issuer-url"
        )
    })?;
    let mut login = vec![
        format!("--oidc-issuer-url={issuer}"),
        format!("--oidc-client-id={}", options.oidc_client_id),
    ];
    login.extend(options.oidc_extra_scope.iter().map(|it| format!("--oidc-extra-scope={it}")));
    if let Some(file) = &options.oidc_ca_file {
        login.push(format!("--certificate-authority-data={}", bundle(&certificates_in(file)?)));
    }

    let settings = cluster.settings();
    if settings.accept_invalid_certs {
        notice(
            "your kubeconfig does not verify the API server, and this one does; it may need the cluster's CA",
        );
    }
    let served = Share::all(tenant).into_iter().filter(|share| !share.left);
    let namespaces: Vec<_> = served.map(|share| share.namespace).collect();
    Ok(kubeconfig(cluster.name(), server(settings)?, &login, &namespaces, cluster.namespace()))
}

fn server(settings: &kube::Config) -> Result<Value> {
    let url = &settings.cluster_url;
    // What stands before an `@` is a password.
    let host = url.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
    let (scheme, path) = (url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'));
    let mut server = json!({"server": format!("{scheme}://{host}{path}")});
    let authorities = match (&settings.root_cert, &settings.root_cert_file) {
        (Some(certificates), _) => certificates.clone(),
        (None, Some(file)) => certificates_in(file)?,
        (None, None) => Vec::new(),
    };
    if !authorities.is_empty() {
        server["certificate-authority-data"] = bundle(&authorities).into();
    }
    if let Some(name) = &settings.tls_server_name {
        server["tls-server-name"] = name.clone().into();
    }
    Ok(server)
}

fn kubeconfig(
    cluster: &str,
    server: Value,
    login: &[String],
    namespaces: &[String],
    preferred: &str,
) -> Value {
    let user = format!("{cluster}-oidc");
    let args = ["oidc-login", "get-token"].into_iter().chain(login.iter().map(String::as_str));
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "kubectl",
        "args": Vec::from_iter(args),
        "interactiveMode": "IfAvailable",
    });
    let context = |namespace: &String| json!({"name": namespace, "context": {"cluster": cluster, "user": user, "namespace": namespace}});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": cluster, "cluster": server}],
        "users": [{"name": user, "user": {"exec": exec}}],
        "contexts": Vec::from_iter(namespaces.iter().map(context)),
        "current-context": namespaces.iter().find(|it| *it == preferred).or(namespaces.first()),
    })
}

fn certificates_in(file: &Path) -> Result<Vec<Vec<u8>>> {
    let pem = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    // PEM is ASCII, so what cannot be decoded is a comment.
    let found = certificates(crate::files::text::decode(&pem).0.as_bytes());
    ensure!(!found.is_empty(), "{} holds no certificate in PEM", file.display());
    Ok(found)
}

/// A CA's file may hold its key too.
fn certificates(pem: &[u8]) -> Vec<Vec<u8>> {
    let blocks = Pem::iter_from_buffer(pem).map_while(Result::ok);
    blocks.filter(|block| block.label == "CERTIFICATE").map(|block| block.contents).collect()
}

/// PEM, in base64.
fn bundle(certificates: &[Vec<u8>]) -> String {
    let base64 = |bytes: &[u8]| text(&json!(ByteString(bytes.into())));
    let block = |der: &Vec<u8>| {
        let lines: String = der.chunks(48).map(|line| base64(line) + "\n").collect();
        format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
    };
    base64(certificates.iter().map(block).collect::<String>().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_secret_is_taken_from_the_callers_settings() {
        let mut settings =
            kube::Config::new("https://me:hunter2@k8s.example:6443/a/".parse().unwrap());
        settings.proxy_url = "http://me:hunter2@proxy.example".parse().ok();
        settings.accept_invalid_certs = true;
        assert_eq!(server(&settings).unwrap(), json!({"server": "https://k8s.example:6443/a"}));
    }

    #[test]
    fn a_bundle_holds_the_certificates_and_no_key() {
        let der = vec![vec![7; 100], vec![9; 48]];
        let ByteString(mut pem) = serde_json::from_value(bundle(&der).into()).unwrap();
        pem.extend(b"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n");
        assert_eq!(certificates(&pem), der);
    }

    #[test]
    fn the_current_context_is_the_callers_namespace_or_else_the_home() {
        let namespaces = ["home".into(), "dev".into()];
        let current = |preferred| {
            kubeconfig("c", json!({}), &[], &namespaces, preferred)["current-context"].take()
        };
        assert_eq!([current("dev"), current("default")], ["dev", "home"]);
    }
}
