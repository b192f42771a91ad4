//! Quota and limits that Kubernetes stores, and that then refuse a pod which sets no resources.

use crate::{
    amount::Amount,
    api::{Amounts, Limit, LimitType},
};

/// `limits` are as the API server stores them.
pub fn warnings(quota: &Amounts, limits: &[Limit]) -> Vec<String> {
    let by_quota = quota.iter().filter_map(|(key, hard)| quota_refusal(key, hard, limits));
    let pod = PlainPod::under(limits);
    let bounds = limits.iter().filter(|it| it.applies_to != LimitType::PersistentVolumeClaim);
    let by_limits = bounds.flat_map(|limit| pod.out_of_bounds(limit)).chain(pod.invalid());
    let told =
        by_limits.map(|why| format!("limitRange refuses every pod that sets no resources: {why}"));
    by_quota.chain(told).collect()
}

pub fn quota_refusal(key: &str, hard: &Amount, limits: &[Limit]) -> Option<String> {
    let pod = PlainPod::under(limits);
    let (resource, defaults, field) = match key.strip_prefix("limits.") {
        Some(resource) => (resource, pod.limits, "default"),
        None => (key.trim_start_matches("requests."), pod.requests, "defaultRequest"),
    };
    let why = match defaults.get(resource) {
        None if ["cpu", "memory"].contains(&resource) => format!(
            "every pod that does not set it; add a Container {field} for {resource} to limitRange"
        ),
        Some(default) if default.exceeds(hard) => {
            format!("every pod that takes the {field} of {default}; raise the quota or lower that")
        }
        _ if hard.millis() != Ok(0) => return None,
        _ if ["pods", "count/pods"].contains(&key) => "every pod".into(),
        _ if key == "count/serviceaccounts" => {
            "the default ServiceAccount, and so every pod".into()
        }
        _ => return None,
    };
    Some(format!("quota {key}: {hard} refuses {why}"))
}

/// Whether a resource's request must equal its limit.
pub fn is_exclusive(resource: &str) -> bool {
    resource.contains('/') || resource.starts_with("hugepages-")
}

/// One container, with what the LimitRange gives it.
struct PlainPod<'a> {
    requests: &'a Amounts,
    limits: &'a Amounts,
}

impl<'a> PlainPod<'a> {
    fn under(limits: &'a [Limit]) -> Self {
        static NONE: Amounts = Amounts::new();
        match limits.iter().find(|limit| limit.applies_to == LimitType::Container) {
            Some(container) => {
                Self { requests: &container.default_request, limits: &container.default }
            }
            None => Self { requests: &NONE, limits: &NONE },
        }
    }

    fn out_of_bounds(
        &self,
        Limit { applies_to, min, max, max_limit_request_ratio, .. }: &Limit,
    ) -> Vec<String> {
        let mut found = Vec::new();
        for (key, min) in
            min.iter().filter(|(key, min)| self.requests.get(*key).is_none_or(|it| min.exceeds(it)))
        {
            found.push(format!(
                "a {applies_to} must request {min} of {key}; give Container a defaultRequest of at least that"
            ));
        }
        for (key, max) in
            max.iter().filter(|(key, max)| self.limits.get(*key).is_none_or(|it| it.exceeds(max)))
        {
            found.push(format!(
                "a {applies_to} must have a limit of at most {max} of {key}; give Container such a default"
            ));
        }
        for (key, most) in max_limit_request_ratio {
            // In floating point, as the API server does it.
            let value = |it: &Amount| it.millis().ok().filter(|it| *it > 0).map(|it| it as f64);
            let ratio =
                || Some(value(self.limits.get(key)?)? / value(self.requests.get(key)?)? * 1000.0);
            if ratio().zip(value(most)).is_none_or(|(ratio, most)| ratio > most) {
                found.push(format!(
                    "a {applies_to}'s limit of {key} may be at most {most} times its request; give Container \
                     a default and a defaultRequest, both above 0, that are no further apart"
                ));
            }
        }
        found
    }

    /// What makes the defaults themselves an invalid pod.
    fn invalid(&self) -> Vec<String> {
        let has_core = ["cpu", "memory"].iter().any(|it| self.requests.contains_key(*it));
        let fault = |(key, amount): (&String, &Amount)| {
            let page =
                key.strip_prefix("hugepages-").map(|size| Amount::from(size).millis().unwrap_or(0));
            match page {
                _ if is_exclusive(key) && !self.limits.contains_key(key) => Some(format!(
                    "{key} needs a limit beside its request; give Container a default of {amount}"
                )),
                Some(_) if !has_core => Some(format!(
                    "{key} needs cpu or memory beside it; give Container a default for one"
                )),
                Some(page) if amount.millis().is_ok_and(|it| it.checked_rem(page) != Some(0)) => {
                    Some(format!("{amount} of {key} is not a whole number of pages; round it"))
                }
                _ => None,
            }
        };
        self.requests.iter().filter_map(fault).collect()
    }
}
