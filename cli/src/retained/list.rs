//! `retained`: what each slug has left behind.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use tenure_shared::{
    api::{Kept, LastManifest},
    retained::Retention,
};

use super::Estate;
use crate::{
    cluster::Cluster,
    output::{BOLD, Exit, PLAIN, Page, Report, WARY},
};

#[derive(Serialize)]
pub struct Retained {
    items: Vec<Entry>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: String,
    slug: String,
    since: Option<Timestamp>,
    kept: Vec<Kept>,
    bindings: Vec<String>,
    warnings: Vec<String>,
    last_manifest: Option<LastManifest>,
    records: Vec<String>,
}

pub async fn list(cluster: &Cluster, named: &[String]) -> Result<Retained> {
    let estate = Estate::read(cluster, &cluster.config().await?).await?;
    let find = |text: &String| {
        let found = estate.slug(text)?.and_then(|slug| estate.retentions.get(&slug));
        found.with_context(|| format!("nothing of {text} is retained"))
    };
    let chosen: Vec<_> = match named {
        [] => estate.retentions.values().filter(|it| !it.kept.is_empty()).collect(),
        _ => named.iter().map(find).collect::<Result<_>>()?,
    };
    let entry = |retention: &Retention| {
        let Retention { mark, since, kept, bindings, manifest, records, .. } = retention.clone();
        let mut warnings = Vec::from_iter(never_withdrawn(retention));
        if let Some(tenant) =
            estate.tenant(&mark.slug).filter(|it| it.deleted.is_none() && !it.is_purge_only())
        {
            warnings.push(format!(
                "{} has this slug now; to take these back, list them in its spec and in spec.adopt",
                tenant.key
            ));
        }
        let (name, slug) = (mark.tenant.name, mark.slug);
        Entry { name, slug, since, kept, bindings, warnings, last_manifest: manifest, records }
    };
    Ok(Retained { items: chosen.into_iter().map(entry).collect() })
}

pub fn never_withdrawn(retention: &Retention) -> Option<String> {
    (!retention.open.is_empty()).then(|| {
        "it went without a teardown, so its credentials may still work; if another cluster has \
         the same installationId, this may be that cluster's live tenant"
            .into()
    })
}

impl Report for Retained {
    fn write(&self, page: &mut Page) {
        if self.items.is_empty() {
            page.line("Nothing is retained.");
        }
        for Entry { name, slug, since, kept, bindings, warnings, last_manifest, .. } in &self.items
        {
            let slug = if slug == name { String::new() } else { format!(" (slug {slug})") };
            let since = match (since, last_manifest) {
                (Some(since), Some(_)) => format!("retained since {since:.0}"),
                (Some(since), None) => format!("found at {since:.0}, with no record of its spec"),
                (None, _) => "retained at an unknown time, with no record of its spec".into(),
            };
            page.styled("", BOLD, name, format!("{slug}: {since}"));
            kept.iter().for_each(|kept| page.styled("  ", PLAIN, "", kept));
            for binding in bindings {
                page.styled("  ", WARY, "not withdrawn: ", binding);
            }
            warnings.iter().for_each(|warning| page.styled("  ", WARY, "warning: ", warning));
        }
    }

    fn exit(&self) -> Exit {
        Exit::Clean
    }
}
