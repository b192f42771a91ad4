//! The PlatformTenants and what slugs have left behind, and which of them a word names.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use tenure_shared::{
    config::Config,
    names,
    retained::{self, Retention},
    tenant::{Tenant, TenantKind},
    violation::some_of,
};

use super::read_records;
use crate::{cluster::Cluster, reference::Reference};

#[derive(Default)]
pub struct Estate {
    pub tenants: Vec<Tenant>,
    pub retentions: BTreeMap<String, Retention>,
}

impl Estate {
    pub async fn read(cluster: &Cluster, config: &Config) -> Result<Self> {
        // A tenant writes its record before it goes, so in this order one of the two is seen.
        let tenants = cluster.tenants_of(config, TenantKind::PlatformTenant, "", "").await?;
        let records = read_records(cluster).await?;
        let namespaces = cluster.namespaces(names::INSTALLATION_LABEL).await?;
        let retentions =
            retained::gather(config, &records, namespaces.values(), &Vec::from_iter(&tenants));
        Ok(Self { tenants, retentions })
    }

    /// The slug that `text` stands for: `slug/SLUG`, `pt/NAME`, or a bare word that fits only one.
    pub fn slug(&self, text: &str) -> Result<Option<String>> {
        let as_slug = text.strip_prefix("slug/");
        let word = Reference::parse(as_slug.unwrap_or(text), TenantKind::PlatformTenant, "")?;
        let word = word.tenant()?.name;
        let (may_be_name, may_be_slug) = (as_slug.is_none(), as_slug.is_some() || text == word);
        // As in kubectl, `pt/NAME` is the object if there is one.
        if let Some(tenant) = self.tenants.iter().find(|it| !may_be_slug && it.key.name == word) {
            return Ok(Some(tenant.slug.clone()));
        }
        let left = self.retentions.values().map(|it| (&it.mark.slug, &it.mark.tenant.name));
        let known = left.chain(self.tenants.iter().map(|it| (&it.slug, &it.key.name)));
        let fitting: BTreeSet<_> = known
            .filter(|(slug, name)| {
                (may_be_slug && **slug == word) || (may_be_name && **name == word)
            })
            .collect();
        let mut fitting = BTreeMap::from_iter(fitting);
        ensure!(
            fitting.len() < 2,
            "nothing was changed, because {word} fits several tenants; write {}",
            some_of(fitting.iter().map(|(slug, name)| format!("slug/{slug} for {name}")), ", or ")
        );
        Ok(fitting.pop_first().map(|(slug, _)| slug.clone()))
    }

    pub fn tenant(&self, slug: &str) -> Option<&Tenant> {
        self.tenants.iter().find(|tenant| tenant.slug == slug)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::acme;

    #[test]
    fn a_word_that_is_one_tenants_name_and_anothers_slug_is_refused() {
        let tenant = |name, slug| acme(json!({"metadata": {"name": name}, "spec": {"slug": slug}}));
        let tenants = vec![tenant("shop", "shop-eu"), tenant("store", "shop")];
        let estate = Estate { tenants, ..Estate::default() };
        let refusal = estate.slug("shop").unwrap_err().to_string();
        assert!(refusal.ends_with("slug/shop for store, or slug/shop-eu for shop"), "{refusal}");
        for (text, slug) in [
            ("pt/shop", Some("shop-eu")),
            ("slug/shop", Some("shop")),
            ("store", Some("shop")),
            ("shop-eu", Some("shop-eu")),
            ("pt/shop-eu", None),
            ("slug/store", None),
        ] {
            assert_eq!(estate.slug(text).unwrap().as_deref(), slug, "{text}");
        }
    }
}
