use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stored_names;
use crate::amount::Amount;

pub type Amounts = BTreeMap<String, Amount>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    /// Hard limits by resource, such as `requests.cpu: "8"` or `requests.nvidia.com/gpu: 2`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64))]
    pub hard: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitRange {
    /// One entry for each type that is limited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 3))]
    pub limits: Vec<Limit>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    /// `Container`, `Pod` or `PersistentVolumeClaim`.
    #[serde(rename = "type")]
    pub applies_to: LimitType,
    /// The least that may be requested.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub min: Amounts,
    /// The most that may be set as a limit.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub max: Amounts,
    /// The limit of a container that sets none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub default: Amounts,
    /// The request of a container that sets none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub default_request: Amounts,
    /// The most that a limit may be, as a multiple of its request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub max_limit_request_ratio: Amounts,
}

impl Limit {
    /// The entry as the API server stores it, which copies bounds into missing defaults.
    pub fn as_stored(&self) -> Limit {
        fn fill(into: &mut Amounts, from: &Amounts) {
            for (resource, amount) in from {
                into.entry(resource.clone()).or_insert_with(|| amount.clone());
            }
        }
        let mut stored = self.clone();
        if self.applies_to == LimitType::Container {
            fill(&mut stored.default, &self.max);
            fill(&mut stored.default_request, &stored.default);
            fill(&mut stored.default_request, &self.min);
        }
        stored
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LimitType {
    #[default]
    Container,
    Pod,
    PersistentVolumeClaim,
}

stored_names!(LimitType {
    Container = "Container",
    Pod = "Pod",
    PersistentVolumeClaim = "PersistentVolumeClaim",
});
