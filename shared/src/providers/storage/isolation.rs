//! What is known of whether the store keeps one tenant's keys from another's buckets.
//!
//! The controller keeps the last result in a ConfigMap, where `doctor` reads it too.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{StorageConfig, StorageCredentials};
use crate::config::Config;

/// The ConfigMap's key.
pub const KEY: &str = "result.json";
/// Raised when the check tries something new, so that earlier results stop counting.
const VERSION: u32 = 1;
/// A store that has failed may be fixed at any time.
const RECHECK_FAILED: u32 = 3600;

pub fn config_map(config: &Config) -> String {
    format!("{}-store-isolation", config.name)
}

/// A stored format: a field may be added, never renamed or removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct IsolationResult {
    /// Those that the rest holds for.
    pub settings: String,
    /// When a check last came to an end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checked_at: Option<Timestamp>,
    /// What one tenant's keys could then do, and should not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leaks: Vec<String>,
    /// Whether the store stored and deleted a key with `..` as a name like any other.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub takes_keys_literally: bool,
    /// Why a later check came to no end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What a check that came to an end has seen.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    pub leaks: Vec<String>,
    pub takes_keys_literally: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isolation {
    Passed,
    Failed,
    Unknown,
}

impl StorageConfig {
    pub fn checks_isolation(&self) -> bool {
        self.credentials != StorageCredentials::None && self.isolation_check_seconds > 0
    }

    /// The settings that decide which store is used, and how keys are confined.
    fn isolation_settings(&self) -> String {
        let Self { endpoint, iam_endpoint, sts_endpoint, region, path_style, .. } = self;
        let Self { credentials, iam_policy, permissions_boundary, sts_role_arn, .. } = self;
        format!(
            "v{VERSION};{endpoint};{iam_endpoint};{sts_endpoint};{region};{path_style};\
             {credentials:?};{iam_policy:?};{permissions_boundary};{sts_role_arn}"
        )
    }
}

impl IsolationResult {
    /// What `stored` says of these settings, which is nothing if it is about others.
    pub fn read(config: &StorageConfig, stored: Option<&str>) -> Self {
        let settings = config.isolation_settings();
        let stored = stored.and_then(|text| serde_json::from_str::<Self>(text).ok());
        stored.filter(|it| it.settings == settings).unwrap_or(Self { settings, ..Self::default() })
    }

    pub fn isolation(&self) -> Isolation {
        match self.checked_at {
            None => Isolation::Unknown,
            Some(_) if self.leaks.is_empty() => Isolation::Passed,
            Some(_) => Isolation::Failed,
        }
    }

    pub fn due_in(&self, config: &StorageConfig, now: Timestamp) -> Duration {
        let Some(checked_at) = self.checked_at else { return Duration::ZERO };
        let limit = if self.leaks.is_empty() { u32::MAX } else { RECHECK_FAILED };
        let lasts = SignedDuration::from_secs(config.isolation_check_seconds.min(limit).into());
        (lasts - now.duration_since(checked_at)).try_into().unwrap_or_default()
    }

    /// After a check that came to an end, or that could not be finished.
    pub fn after(self, found: Result<Observations, String>, now: Timestamp) -> Self {
        match found {
            Ok(Observations { leaks, takes_keys_literally }) => {
                Self { checked_at: Some(now), leaks, takes_keys_literally, error: None, ..self }
            }
            Err(error) => Self { error: Some(error), ..self },
        }
    }

    pub fn describe_leaks(&self) -> String {
        format!("a tenant's keys can {}", self.leaks.join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::{Isolation::*, *};
    use crate::fixtures::storage_config;

    fn leaking(leaks: &[&str]) -> Result<Observations, String> {
        let leaks = leaks.iter().map(|it| it.to_string()).collect();
        Ok(Observations { leaks, ..Observations::default() })
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_result_counts_only_for_the_settings_that_it_was_found_with() {
        let store = storage_config("https://s3.example", "eu");
        let passed = IsolationResult::read(&store, None).after(leaking(&[]), at(0));
        let stored = serde_json::to_string(&passed).unwrap();
        let read = |config, text| IsolationResult::read(config, Some(text)).isolation();
        let retuned = StorageConfig { require_isolation: true, ..store.clone() };
        let moved = storage_config("https://other.example", "eu");
        let rgw = StorageConfig { credentials: StorageCredentials::Rgw, ..store.clone() };
        assert_eq!(
            [&retuned, &moved, &rgw].map(|it| read(it, &stored)),
            [Passed, Unknown, Unknown]
        );
        assert_eq!(read(&store, "{"), Unknown);
    }

    #[test]
    fn a_check_that_is_not_finished_neither_passes_nor_undoes_a_result() {
        let unknown = IsolationResult::read(&storage_config("https://s3.example", "eu"), None);
        let interrupt = |it: IsolationResult| it.after(Err("no answer".into()), at(9)).isolation();
        assert_eq!(interrupt(unknown.clone()), Unknown);
        assert_eq!(interrupt(unknown.after(leaking(&["read"]), at(0))), Failed);
    }

    #[test]
    fn a_pass_lasts_the_interval_and_a_failure_an_hour() {
        let store = storage_config("https://s3.example", "eu");
        let unknown = IsolationResult::read(&store, None);
        let due = |leaks: &[&str], now| {
            unknown.clone().after(leaking(leaks), at(0)).due_in(&store, at(now)).as_secs()
        };
        assert_eq!([due(&[], 400), due(&["read"], 400), due(&[], 90_000)], [86_000, 3200, 0]);
        assert_eq!(unknown.due_in(&store, at(0)), Duration::ZERO);
    }
}
