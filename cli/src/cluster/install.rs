//! Finding the install's configuration, whose name depends on that of the Helm release.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use k8s_openapi::api::{
    authorization::v1::{ResourceRule, SelfSubjectRulesReview, SelfSubjectRulesReviewSpec},
    core::v1::ConfigMap,
};
use kube::{Api, ResourceExt, api::ListParams};
use tenure_shared::config::Config;

use super::{Cluster, OrCannot, is_forbidden};

const NAME_LABEL: &str = "app.kubernetes.io/name";
const READ: &str = "read Tenure's configuration";

impl Cluster {
    /// No other namespace is searched: any tenant could make a look-alike.
    pub async fn config(&self) -> Result<Config> {
        if let Some(config) = &self.config {
            return Ok(Config::clone(config));
        }
        let (namespace, maps) = (&self.install_namespace, self.config_maps().await?);
        let texts: Vec<_> =
            maps.iter().filter_map(|map| map.data.as_ref()?.get("config.json")).collect();
        match texts[..] {
            [text] => Ok(Config::parse(text)?),
            [] => bail!(
                "Tenure is not installed in namespace {namespace}; give its namespace with --tenure-namespace"
            ),
            _ => bail!("namespace {namespace} holds several of Tenure's ConfigMaps; keep one"),
        }
    }

    async fn config_maps(&self) -> Result<Vec<ConfigMap>> {
        let api = Api::<ConfigMap>::namespaced(self.client.clone(), &self.install_namespace);
        let ours = ListParams::default().labels(&format!("{NAME_LABEL}=tenure"));
        let refusal = match api.list(&ours).await.or_cannot(READ) {
            Err(error) if is_forbidden(&error) => error,
            listed => return Ok(listed?.items),
        };
        // A platform admin may get it only by name, and her own role tells that name.
        let names = granted_names(&self.own_rules().await.unwrap_or_default());
        if names.is_empty() {
            return Err(refusal.context("this command is for platform admins"));
        }
        let mut maps = Vec::new();
        for name in names {
            maps.extend(api.get_opt(&name).await.or_cannot(READ)?);
        }
        maps.retain(|map| map.labels().get(NAME_LABEL).is_some_and(|name| name == "tenure"));
        Ok(maps)
    }

    async fn own_rules(&self) -> Option<Vec<ResourceRule>> {
        let spec = SelfSubjectRulesReviewSpec { namespace: Some(self.install_namespace.clone()) };
        let review = SelfSubjectRulesReview { spec, ..Default::default() };
        let reviews = Api::<SelfSubjectRulesReview>::all(self.client.clone());
        Some(reviews.create(&Default::default(), &review).await.ok()?.status?.resource_rules)
    }
}

/// The ConfigMaps that the rules allow to get by name, and that may be an install's.
fn granted_names(rules: &[ResourceRule]) -> BTreeSet<String> {
    let gets_maps = |rule: &&ResourceRule| {
        rule.verbs.iter().any(|it| it == "get")
            && rule.resources.iter().flatten().any(|it| it == "configmaps")
    };
    let names = rules.iter().filter(gets_maps).flat_map(|it| it.resource_names.iter().flatten());
    names.filter(|name| name.contains("tenure") && name.ends_with("-config")).cloned().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_role_tells_the_name_whatever_the_release_is_called() {
        let rule = |verb, resource, names: &[&str]| json!({"verbs": [verb], "resources": [resource], "resourceNames": names});
        let rules = json!([
            rule("get", "configmaps", &["prod-tenure-config", "prod-tenure-store-isolation"]),
            rule("get", "configmaps", &["kubeadm-config", "prod-tenure-config"]),
            rule("patch", "configmaps", &["a-tenure-config"]),
            rule("get", "secrets", &["b-tenure-config"]),
        ]);
        let names = granted_names(&serde_json::from_value::<Vec<_>>(rules).unwrap());
        assert_eq!(Vec::from_iter(names), ["prod-tenure-config"]);
    }
}
