//! The dates of the webhook's certificates. That the API server trusts them, the webhook check shows.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{
    admissionregistration::v1::ValidatingWebhookConfiguration, apps::v1::Deployment,
    core::v1::Secret,
};
use kube::Api;
use tenure_shared::config::Config;
use x509_parser::pem::Pem;

use super::{Finding, admission::RESTORE, logs};
use crate::cluster::{Cluster, OrCannot, is_forbidden};

/// As in the alert TenureCertificateExpiring.
const SOON: SignedDuration = SignedDuration::from_hours(72);

pub async fn check(cluster: &Cluster, config: &Config, now: Timestamp) -> Result<Vec<Finding>> {
    let configurations = Api::<ValidatingWebhookConfiguration>::all(cluster.client.clone());
    let configuration = configurations.get_opt(&config.name).await;
    let Some(configuration) = configuration.or_cannot("read the ValidatingWebhookConfiguration")?
    else {
        let message = format!("ValidatingWebhookConfiguration {} is missing", config.name);
        return Ok(vec![Finding::problem(message, RESTORE)]);
    };
    let bundles =
        configuration.webhooks.iter().flatten().map(|it| it.client_config.ca_bundle.as_ref());
    // Any one CA of a bundle will do, and every webhook needs one.
    let end = bundles.map(|bundle| expiries(&bundle?.0).into_iter().max()).min().flatten();

    let Some(name) = mounted_secret(cluster, config).await? else {
        let remedy = format!("the webhook should renew it; {}", logs(config, "webhook"));
        return Ok(vec![judge("the CA in caBundle", end, now, &remedy)]);
    };
    let secrets = Api::<Secret>::namespaced(cluster.client.clone(), &config.namespace);
    let what = format!("tls.crt in Secret {name}");
    let serving = match secrets.get_opt(&name).await.or_cannot(format_args!("read Secret {name}")) {
        Err(error) if is_forbidden(&error) => {
            Finding::beyond_role(format!("when {what} expires, as you may not read it"))
        }
        secret => {
            let chain = secret?.and_then(|secret| secret.data?.remove("tls.crt"));
            let end = chain.and_then(|chain| expiries(&chain.0).into_iter().min());
            judge(&what, end, now, "put a valid pair there, or fix its issuer")
        }
    };
    let remedy = "fix cert-manager's CA injector, or set webhook.tls.caBundle";
    Ok(vec![judge("the CA in caBundle", end, now, remedy), serving])
}

/// `None` where the webhook issues its own certificate.
async fn mounted_secret(cluster: &Cluster, config: &Config) -> Result<Option<String>> {
    let deployments = Api::<Deployment>::namespaced(cluster.client.clone(), &config.namespace);
    let deployment = deployments.get(&format!("{}-webhook", config.name)).await;
    let deployment = deployment.or_cannot("read the webhook's Deployment")?;
    let volumes = deployment.spec.and_then(|spec| spec.template.spec?.volumes).unwrap_or_default();
    Ok(volumes
        .into_iter()
        .find(|volume| volume.name == "tls")
        .and_then(|it| it.secret?.secret_name))
}

fn expiries(pem: &[u8]) -> Vec<Timestamp> {
    let expiry = |block: Pem| {
        Timestamp::from_second(block.parse_x509().ok()?.validity().not_after.timestamp()).ok()
    };
    Pem::iter_from_buffer(pem).map_while(Result::ok).filter_map(expiry).collect()
}

fn judge(what: &str, end: Option<Timestamp>, now: Timestamp, remedy: &str) -> Finding {
    match end {
        None => Finding::problem(format!("{what} is missing or unreadable"), remedy),
        Some(end) if end <= now => Finding::problem(format!("{what} expired at {end}"), remedy),
        Some(end) if end.duration_since(now) < SOON => {
            Finding::problem(format!("{what} expires soon, at {end}"), remedy)
        }
        Some(end) => Finding::ok(format!("{what} is valid until {}", end.strftime("%F"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_distant_expiry_passes() {
        let now = Timestamp::UNIX_EPOCH;
        let after =
            |hours| judge("it", Some(now + SignedDuration::from_hours(hours)), now, "").message;
        assert_eq!(after(72), "it is valid until 1970-01-04");
        assert!(after(71).contains("expires soon") && after(0).contains("expired"));
        let garbage = expiries(b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
        assert!(judge("it", garbage.into_iter().max(), now, "").message.contains("unreadable"));
    }
}
