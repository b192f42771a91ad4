//! Tenants in the order of the list, searched and cut into pages.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_shared::api::Phase;

use super::{Entry, TenantRow};
use crate::{
    paging,
    problem::{Code, Result},
};

const MAX_SEARCH_BYTES: usize = 256;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Filter {
    /// Text to find in a name, slug, display name, home namespace, profile or tenant id, in any case.
    search: Option<String>,
    phase: Option<Phase>,
    /// Only those that need attention.
    attention: Option<bool>,
    offset: Option<usize>,
    /// From 1 to 200. Default: 50.
    limit: Option<u32>,
}

/// What needs attention comes first, and then the rest by name.
#[derive(Serialize, JsonSchema)]
pub struct TenantPage {
    items: Vec<TenantRow>,
    /// How many pass the filter.
    total: usize,
    counts: Counts,
}

/// Of all the tenants that the caller may see, whatever the filter.
#[derive(Clone, Default, Serialize, JsonSchema)]
struct Counts {
    all: usize,
    attention: usize,
    #[schemars(with = "BTreeMap<String, usize>")]
    phases: BTreeMap<Phase, usize>,
}

pub struct Listing {
    entries: Vec<Arc<Entry>>,
    counts: Counts,
    /// Each entry's words, and a NUL. One search of this is far quicker than one of each entry.
    words: String,
    /// Where each entry's words end.
    ends: Vec<usize>,
}

impl Listing {
    /// `entries` come in the order of their names.
    pub fn new(mut entries: Vec<Arc<Entry>>) -> Self {
        entries.sort_by_key(|it| (it.attention.is_none(), it.attention));
        let (mut counts, mut words, mut ends) = (Counts::default(), String::new(), Vec::new());
        for entry in &entries {
            counts.all += 1;
            counts.attention += usize::from(entry.attention.is_some());
            *counts.phases.entry(entry.phase).or_default() += 1;
            words.extend([&entry.words, "\0"]);
            ends.push(words.len());
        }
        Self { entries, counts, words, ends }
    }

    pub fn deleting(&self) -> impl Iterator<Item = &Entry> {
        let first = self.entries[..self.counts.attention].iter().map(Arc::as_ref);
        first.filter(|it| it.tenant.deleted.is_some())
    }

    pub fn page(&self, filter: &Filter) -> Result<TenantPage> {
        let (limit, search) =
            (paging::limit(filter.limit)?, filter.search.as_deref().unwrap_or_default());
        if search.len() > MAX_SEARCH_BYTES || search.contains('\0') {
            return Err(Code::BadRequest
                .because(format!("search takes text of up to {MAX_SEARCH_BYTES} bytes")));
        }
        let mut found = self.search(&search.trim().to_lowercase());
        if filter.attention == Some(true) {
            found.retain(|n| *n < self.counts.attention);
        }
        if let Some(phase) = filter.phase {
            found.retain(|n| self.entries[*n].phase == phase);
        }
        let shown = found.iter().skip(filter.offset.unwrap_or(0)).take(limit as usize);
        let items = shown.map(|n| self.entries[*n].row()).collect();
        Ok(TenantPage { items, total: found.len(), counts: self.counts.clone() })
    }

    /// The positions of the entries that have `text`.
    fn search(&self, text: &str) -> Vec<usize> {
        if text.is_empty() {
            return (0..self.entries.len()).collect();
        }
        let (finder, mut found) = (memchr::memmem::Finder::new(text), Vec::new());
        let (mut n, mut from) = (0, 0);
        while let Some(at) = finder.find(&self.words.as_bytes()[from..]) {
            while self.ends[n] <= from + at {
                n += 1;
            }
            found.push(n);
            from = self.ends[n];
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Value, json};
    use tenure_shared::{
        config::Config,
        tenant::{Tenant, TenantKind},
    };

    use super::*;

    /// Named `t0`, `t1` and so on, each with a display name and a status.
    fn listing(tenants: impl IntoIterator<Item = (String, Value)>) -> Listing {
        let config = Config::default();
        let entry = |(n, (display_name, status)): (usize, (String, Value))| {
            let object = json!({"metadata": {"name": format!("t{n}")}, "spec": {"displayName": display_name}, "status": status});
            let tenant = Tenant::read(
                &config,
                TenantKind::PlatformTenant,
                &serde_json::from_value(object).unwrap(),
            );
            Arc::new(Entry::new(&config, tenant, None, "registry"))
        };
        Listing::new(tenants.into_iter().enumerate().map(entry).collect())
    }

    fn names(listing: &Listing, filter: Filter) -> Vec<String> {
        let page = listing.page(&filter).unwrap();
        page.items.iter().map(|row| json!(row)["name"].as_str().unwrap().into()).collect()
    }

    #[test]
    fn what_needs_attention_comes_first() {
        let statuses = [
            json!({"phase": "Ready"}),
            json!({}),
            json!({"phase": "Degraded"}),
            json!({"deletion": "Held"}),
        ];
        let listing = listing(statuses.map(|status| (String::new(), status)));
        assert_eq!(names(&listing, Filter::default()), ["t3", "t2", "t1", "t0"]);
        assert_eq!(
            names(&listing, Filter { attention: Some(true), offset: Some(2), ..Filter::default() }),
            ["t1"]
        );
        assert_eq!(
            names(&listing, Filter { phase: Some(Phase::Ready), ..Filter::default() }),
            ["t0"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Default::default() })]

        #[test]
        fn pages_hold_each_match_once(titles in prop::collection::vec("[xÉé]{0,4}", 0..10), search in "[xÉé]{0,2}", limit in 1..4usize) {
            let listing = listing(titles.iter().map(|title| (title.clone(), json!({"phase": "Ready"}))));
            let page = |offset| names(&listing, Filter { search: Some(search.clone()), offset: Some(offset), limit: Some(limit as u32), ..Filter::default() });
            let matches = titles.iter().enumerate().filter(|(_, it)| it.to_lowercase().contains(&search.to_lowercase()));
            let paged: Vec<_> = (0..12).step_by(limit).flat_map(page).collect();
            prop_assert_eq!(paged, Vec::from_iter(matches.map(|(n, _)| format!("t{n}"))));
        }
    }
}
