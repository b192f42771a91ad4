//! How the install reports what each tenant uses.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageConfig {
    /// The keys of the PlatformTenant labels that each of its series carries.
    #[serde(default)]
    pub tenant_labels: Vec<String>,
    /// The mean time between two measurements of one size.
    pub interval_seconds: u64,
}

impl UsageConfig {
    /// What Prometheus calls a tenant's label. The prefix keeps it clear of the labels that Tenure
    /// and a scraper set, such as `tenant` and `namespace`.
    pub fn metric_label(key: &str) -> String {
        format!("label_{}", key.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    }

    /// Prometheus drops a whole scrape in which a series has a label twice.
    pub(super) fn check(&self) -> Result<(), String> {
        let mut seen = BTreeMap::new();
        self.tenant_labels.iter().try_for_each(|key| {
            let name = Self::metric_label(key);
            let Some(other) = seen.insert(name.clone(), key) else { return Ok(()) };
            Err(format!("usage.tenantLabels: {other:?} and {key:?} both become {name}; remove one"))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::config::Config;

    #[test]
    fn two_labels_of_one_prometheus_name_are_refused() {
        let parse = |labels: &[&str]| {
            let usage = json!({"tenantLabels": labels, "intervalSeconds": 300});
            Config::parse(&json!({"usage": usage}).to_string()).map_err(|it| it.to_string())
        };
        assert!(parse(&["example.com/cost-center", "cost-center", "tenant"]).is_ok());
        let refusal = parse(&["a.b/c", "team", "a-b_c"]).unwrap_err();
        assert!(refusal.contains(r#""a.b/c" and "a-b_c" both become label_a_b_c"#), "{refusal}");
    }
}
