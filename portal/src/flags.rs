//! The command line. Doc comments here are what `--help` prints.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf};

use clap::Parser;
use tenure_lifecycle::{DEFAULT_REGISTRY, parse_name};
use tenure_shared::process;
use url::{Host, Url};

/// Tenure's HTTP API and administration workspace.
///
/// Temporal is found by TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and its other usual settings.
#[derive(Parser)]
#[command(version)]
pub struct Flags {
    #[command(flatten)]
    pub process: process::Flags,
    /// Where to serve plain HTTP. TLS ends in front of the portal.
    #[arg(long, default_value = "0.0.0.0:8000")]
    pub listen_addr: SocketAddr,
    /// How long to keep serving, unready, after SIGTERM, while traffic moves to other replicas.
    #[arg(long, default_value_t = 5)]
    pub drain_seconds: u64,
    /// The address that people open, such as https://tenure.example.
    #[arg(long, default_value = "http://localhost:8000", value_parser = public_url)]
    pub url: Url,
    /// A folder with clientSecret and, if Keycloak needs it, ca.crt.
    #[arg(long, default_value = "/etc/tenure/oidc")]
    pub oidc_dir: PathBuf,
    /// The portal's confidential client in Keycloak.
    #[arg(long, default_value = "tenure-portal")]
    pub oidc_client_id: String,
    /// An audience to accept in bearer tokens beside the client id. It may be repeated.
    #[arg(long)]
    pub oidc_audience: Vec<String>,
    /// As the API server has it.
    #[arg(long, default_value = "preferred_username")]
    pub oidc_username_claim: String,
    /// As the API server has it.
    #[arg(long, default_value = "oidc:")]
    pub oidc_username_prefix: String,
    /// As the API server has it.
    #[arg(long, default_value = "groups")]
    pub oidc_groups_claim: String,
    /// The API server as people reach it, for their kubeconfigs. Default: as the portal does.
    #[arg(long, value_name = "URL")]
    pub kubeconfig_server: Option<http::Uri>,
    /// The public client whose tokens the API server accepts.
    #[arg(long, default_value = "kubernetes")]
    pub kubeconfig_client_id: String,
    /// How many requests each replica takes from one person.
    #[arg(long, default_value = "1200")]
    pub requests_per_minute: NonZeroU32,
    /// The registry's PostgreSQL database. Without it, the portal is read-only.
    #[arg(long, env = "REGISTRY_URL", hide_env_values = true)]
    pub registry_url: Option<String>,
    /// The registry's name, as the worker has it.
    #[arg(long, env = "REGISTRY_NAME", default_value = DEFAULT_REGISTRY, value_parser = parse_name)]
    pub registry_name: String,
    /// Print the OpenAPI document, and exit.
    #[arg(long)]
    pub print_openapi: bool,
}

fn public_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .map_err(|error| format!("{error}; write it like https://tenure.example"))?;
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback) {
        return Err("sessions would travel in the clear; use https".into());
    }
    match url.as_str() == url.origin().ascii_serialization() + "/" {
        true => Ok(url),
        false => {
            Err("the portal needs a host of its own; leave out all that follows the port".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_is_an_origin_and_is_plain_http_only_on_loopback() {
        for good in ["https://tenure.example", "https://a.example:8443/", "http://[::1]:8000"] {
            assert!(public_url(good).is_ok(), "{good}");
        }
        assert!(public_url("http://tenure.example").unwrap_err().contains("use https"));
        assert!(public_url("https://a.example/tenure").unwrap_err().contains("host of its own"));
    }
}
