//! How much of a quota is in use.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service};
use kube::api::{ApiResource, ListParams};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tenure_shared::{amount::Amount, api::Amounts, team::amounts::spell};

use crate::{
    cluster::{Cluster, OrCannot},
    contents::items,
};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Use {
    pub resource: String,
    /// `None` until Kubernetes has counted.
    #[schemars(with = "Option<String>")]
    pub used: Option<Amount>,
    #[schemars(with = "String")]
    pub hard: Amount,
    pub percent: Option<u64>,
    /// Of a sum that is unknown: what its known parts come to.
    #[serde(rename = "atLeast", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub at_least: Option<Amount>,
}

impl Use {
    pub fn new(resource: &str, used: Option<Amount>, hard: Amount) -> Self {
        let percent = match (used.as_ref().map(Amount::millis), hard.millis()) {
            (Some(Ok(0)), Ok(_)) => Some(0),
            (Some(Ok(used)), Ok(hard)) => {
                (used * 100).checked_div(hard).and_then(|n| n.try_into().ok())
            }
            _ => None,
        };
        Self { resource: resource.into(), used, hard, percent, at_least: None }
    }

    /// Each key of a ResourceQuota.
    pub fn of(quota: &Value) -> Vec<Self> {
        let used = |key: &str| quota["status"]["used"].get(key).map(Amount::from);
        let hard = quota["spec"]["hard"].as_object().into_iter().flatten();
        hard.map(|(key, hard)| Self::new(key, used(key), hard.into())).collect()
    }

    pub fn is_exceeded(&self) -> bool {
        self.used.as_ref().is_some_and(|used| used.exceeds(&self.hard))
    }

    pub fn is_full(&self) -> bool {
        self.is_exceeded() || self.percent >= Some(100)
    }

    pub fn fullest(uses: &[Self]) -> Option<&Self> {
        uses.iter().max_by_key(|it| {
            let known = it.used.clone().or(it.at_least.clone());
            let known = Self::new(&it.resource, known, it.hard.clone());
            (known.is_exceeded(), known.percent)
        })
    }
}

impl std::fmt::Display for Use {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let used = self.used.as_ref().map_or("?", Amount::as_str);
        write!(f, "{} {used}/{}", self.resource, self.hard)?;
        self.at_least.as_ref().map_or(Ok(()), |known| write!(f, " (at least {known})"))?;
        self.percent.map_or(Ok(()), |percent| write!(f, " ({percent}%)"))
    }
}

/// What a namespace uses of each key. Kubernetes counts only the keys that some quota has, so a
/// new key is counted here.
pub async fn measure(
    cluster: &Cluster,
    namespace: &str,
    quotas: &[&Value],
    wanted: &Amounts,
) -> Result<Vec<Use>> {
    let mut pods = None;
    let mut uses = Vec::new();
    for (key, hard) in wanted {
        let is_unscoped =
            |spec: &Value| spec["scopes"].is_null() && spec["scopeSelector"].is_null();
        let mut unscoped = quotas.iter().filter(|quota| is_unscoped(&quota["spec"]));
        let counted = unscoped.find_map(|quota| quota["status"]["used"].get(key));
        let used = match (counted, Meter::of(key)) {
            (Some(counted), _) => Some(counted.into()),
            (None, None) => None,
            (None, Some(Meter::Objects(resource))) => {
                let listed =
                    cluster.api(&resource, namespace).list_metadata(&ListParams::default()).await;
                let listed = listed.or_cannot(format_args!("count {}", resource.plural))?;
                Some(spell(key, listed.items.len() as u128 * 1000))
            }
            (None, Some(Meter::Claims)) => {
                let claims = ApiResource::erase::<PersistentVolumeClaim>(&());
                let claims = cluster.list(&claims, namespace, "").await?;
                let sizes = claims.iter().map(|claim| &claim.data["spec"]["resources"]["requests"]);
                Some(spell(key, sizes.map(|requests| millis(&requests["storage"])).sum()))
            }
            (None, Some(Meter::Pods)) => {
                if pods.is_none() {
                    pods =
                        Some(cluster.list(&ApiResource::erase::<Pod>(&()), namespace, "").await?);
                }
                Some(spell(key, pods.iter().flatten().map(|pod| charge(&pod.data, key)).sum()))
            }
        };
        uses.push(Use::new(key, used, hard.clone()));
    }
    Ok(uses)
}

enum Meter {
    Objects(ApiResource),
    Claims,
    Pods,
}

impl Meter {
    fn of(key: &str) -> Option<Self> {
        let countable = [
            ApiResource::erase::<Pod>(&()),
            ApiResource::erase::<Service>(&()),
            ApiResource::erase::<Secret>(&()),
            ApiResource::erase::<ConfigMap>(&()),
            ApiResource::erase::<PersistentVolumeClaim>(&()),
        ];
        let of_pods = ["requests.", "limits.", "hugepages-"];
        match key {
            "requests.storage" => Some(Self::Claims),
            "pods" | "cpu" | "memory" | "ephemeral-storage" => Some(Self::Pods),
            _ if of_pods.iter().any(|prefix| key.starts_with(prefix)) => Some(Self::Pods),
            _ => {
                let plural = key.trim_start_matches("count/");
                countable.into_iter().find(|resource| resource.plural == plural).map(Self::Objects)
            }
        }
    }
}

/// What Kubernetes charges a pod against one quota key, in thousandths.
fn charge(pod: &Value, key: &str) -> u128 {
    if pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed" {
        return 0;
    }
    if key == "pods" {
        return 1000;
    }
    let (side, resource) = match key.strip_prefix("limits.") {
        Some(resource) => ("limits", resource),
        None => ("requests", key.trim_start_matches("requests.")),
    };
    let spec = &pod["spec"];
    let asked = |by: &Value| millis(&by["resources"][side][resource]);
    // An init container runs alone, but for the sidecars that started before it.
    let (mut sidecars, mut at_start) = (0, 0);
    for init in items(&spec["initContainers"]) {
        at_start = at_start.max(sidecars + asked(init));
        sidecars += if init["restartPolicy"] == "Always" { asked(init) } else { 0 };
    }
    let running = sidecars + items(&spec["containers"]).iter().map(asked).sum::<u128>();
    let total = if asked(spec) > 0 { asked(spec) } else { running.max(at_start) };
    total + if total > 0 || side == "requests" { millis(&spec["overhead"][resource]) } else { 0 }
}

fn millis(value: &Value) -> u128 {
    Amount::from(value).millis().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_charged_for_its_busiest_moment() {
        let asks = |cpu| json!({"resources": {"requests": {"cpu": cpu}}});
        let mut sidecar = asks("100m");
        sidecar["restartPolicy"] = "Always".into();
        let pod = |init| json!({"spec": {"initContainers": [sidecar, asks(init)], "containers": [asks("1"), asks("1")]}});
        assert_eq!(charge(&pod("1"), "requests.cpu"), 2100);
        assert_eq!(charge(&pod("3"), "cpu"), 3100);
        assert_eq!(charge(&pod("3"), "limits.cpu"), 0);
        assert_eq!(charge(&json!({"status": {"phase": "Succeeded"}}), "pods"), 0);
    }

    #[test]
    fn use_of_a_zero_quota_is_the_fullest() {
        let quota = json!({"spec": {"hard": {"cpu": "1", "pods": "0", "secrets": "5"}},
            "status": {"used": {"cpu": "500m", "pods": "1"}}});
        let uses = Use::of(&quota);
        let shown: Vec<_> = uses.iter().map(Use::to_string).collect();
        assert_eq!(shown, ["cpu 500m/1 (50%)", "pods 1/0", "secrets ?/5"]);
        assert_eq!(Use::fullest(&uses).unwrap().resource, "pods");
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]

        #[test]
        fn a_sum_is_written_exactly(n in 0u128..4000, shift in 0u32..45, whole in any::<bool>()) {
            let millis = (n << shift) * if whole { 1000 } else { 1 };
            prop_assert_eq!(spell("requests.memory", millis).millis(), Ok(millis));
        }
    }
}
