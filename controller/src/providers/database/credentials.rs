//! The tenant's password, and the Secret that hands it over.

use rand::distr::{Alphanumeric, SampleString};
use tenure_shared::{
    config::{DatabaseConfig, SslMode},
    plan::Failure,
};

use super::postgres::Server;
use crate::providers::secret::{Data, TenantSecret};

const PASSWORD: &str = "PGPASSWORD";

/// The password in the Secret, unless it is due to be replaced.
pub fn held<'s>(secret: &'s TenantSecret) -> Option<&'s str> {
    secret.value(PASSWORD).filter(|_| secret.is_current())
}

/// Gives the held password, or a new one. It is stored before it is used, so that every later run
/// sets the same one.
pub async fn issue(
    secret: &TenantSecret<'_>,
    config: &DatabaseConfig,
    server: &Server,
    name: &str,
) -> Result<String, Failure> {
    let password =
        held(secret).map_or_else(|| Alphanumeric.sample_string(&mut rand::rng(), 32), String::from);
    let mut data = login(config, name, &password);
    data.extend(server.ca.clone().map(|pem| ("ca.crt", pem)));
    secret.write(data, Data::new()).await?;
    Ok(password)
}

/// The name and password hold nothing that a URL would need escaped.
fn login(config: &DatabaseConfig, name: &str, password: &str) -> Data {
    let DatabaseConfig { host, port, .. } = config;
    let ssl_mode = match config.ssl_mode {
        SslMode::Disable => "disable",
        SslMode::Require => "require",
        SslMode::VerifyFull => "verify-full",
    };
    let address = if host.contains(':') { format!("[{host}]") } else { host.clone() };
    let url = format!("postgresql://{name}:{password}@{address}:{port}/{name}?sslmode={ssl_mode}");
    Data::from([
        ("PGHOST", host.clone()),
        ("PGPORT", port.to_string()),
        ("PGDATABASE", name.into()),
        ("PGUSER", name.into()),
        (PASSWORD, password.into()),
        ("PGSSLMODE", ssl_mode.into()),
        ("DATABASE_URL", url),
    ])
}
