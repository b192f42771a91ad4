//! Capsule's LimitRanges as Tenure's one.

use tenure_shared::api::{Amounts, Limit, LimitRange};

use super::Draft;
use crate::import::check::refusal;

const KEYS: [&str; 6] = ["type", "min", "max", "default", "defaultRequest", "maxLimitRequestRatio"];

/// Kubernetes enforces every bound, and takes the first default that it finds.
fn merge(into: &mut Limit, other: &Limit) {
    fn keep(into: &mut Amounts, other: &Amounts, prefers_higher: Option<bool>) {
        for (key, amount) in other {
            let known = into.entry(key.clone()).or_insert_with(|| amount.clone());
            if prefers_higher.is_some_and(|higher| amount.exceeds(known) == higher) {
                *known = amount.clone();
            }
        }
    }
    keep(&mut into.min, &other.min, Some(true));
    keep(&mut into.max, &other.max, Some(false));
    keep(&mut into.max_limit_request_ratio, &other.max_limit_request_ratio, Some(false));
    keep(&mut into.default, &other.default, None);
    keep(&mut into.default_request, &other.default_request, None);
}

impl Draft<'_> {
    pub(super) fn carry_limit_ranges(&mut self) {
        for range in self.fields.items("/spec/limitRanges/items") {
            for at in self.fields.items(&format!("{range}/limits")) {
                let Some(limit) = self.fields.peek::<Limit>(&at) else {
                    self.fields.omit(&at, "it is not a limit of a Container, a Pod or a claim");
                    continue;
                };
                // With the defaults that the API server gave Capsule's LimitRange.
                let limit = limit.as_stored();
                let mut limits = self.profile.limit_range.clone().unwrap_or_default().limits;
                match limits.iter_mut().find(|it| it.applies_to == limit.applies_to) {
                    Some(known) => merge(known, &limit),
                    None => limits.push(limit),
                }
                let merged = Some(LimitRange { limits });
                match refusal(|it| it.limit_range = merged.clone()) {
                    Some(why) => self.fields.omit(&at, why),
                    None => {
                        self.profile.limit_range = merged;
                        KEYS.iter().for_each(|key| self.fields.carry(&format!("{at}/{key}")));
                    }
                }
            }
        }
    }
}
