//! `retained`: what each slug has left behind.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use tenure_shared::{
    api::{Kept, LastManifest, Part},
    process,
    retained::Retention,
    tenant::Tenant,
};

use super::Estate;
use crate::{
    cluster::{Cluster, OrCannot},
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
    /// What its last tenant had besides.
    gone: Vec<Kept>,
    bindings: Vec<String>,
    warnings: Vec<String>,
    last_manifest: Option<LastManifest>,
    records: Vec<String>,
}

pub async fn list(cluster: &Cluster, named: &[String]) -> Result<Retained> {
    let config = &cluster.config().await?;
    let estate = Estate::read(cluster, config).await?;
    let find = |text: &String| {
        let found = estate.slug(text)?.and_then(|slug| estate.retentions.get(&slug));
        found.with_context(|| format!("nothing of {text} is retained"))
    };
    let chosen: Vec<_> = match named {
        [] => estate.retentions.values().filter(|it| !it.kept.is_empty()).collect(),
        _ => named.iter().map(find).collect::<Result<_>>()?,
    };
    let mut items = Vec::new();
    for retention in chosen {
        let Retention { mark, since, kept, mut bindings, manifest, records, .. } =
            retention.clone();
        let mut warnings = retention_warnings(retention, estate.tenant(&mark.slug));
        match bindings_now(cluster, retention).await {
            Ok(now) => bindings = now,
            Err(error) => {
                warnings.push(format!("the bindings are as they were recorded; {error:#}"))
            }
        }
        let (name, slug, gone) = (mark.tenant.name, mark.slug, retention.lost(config));
        let last_manifest = manifest;
        items.push(Entry {
            name,
            slug,
            since,
            kept,
            gone,
            bindings,
            warnings,
            last_manifest,
            records,
        });
    }
    Ok(Retained { items })
}

async fn bindings_now(cluster: &Cluster, retention: &Retention) -> Result<Vec<String>> {
    let mut bindings = Vec::new();
    let namespaces = retention.of_part(Part::Namespace);
    for namespace in &namespaces {
        let listed = process::foreign_bindings(&cluster.client, &namespace.name).await;
        let listed = listed.or_cannot(format_args!("list the RoleBindings of {namespace}"))?;
        let place = if namespaces.len() > 1 { format!("in {namespace}, ") } else { String::new() };
        bindings.extend(listed.into_iter().map(|binding| format!("{place}{binding}")));
    }
    Ok(bindings)
}

/// What to know before a restore or a purge. `holder` is the tenant that has the slug now.
pub fn retention_warnings(retention: &Retention, holder: Option<&Tenant>) -> Vec<String> {
    doubts(retention).into_iter().chain(holder.and_then(holder_of_slug)).collect()
}

fn holder_of_slug(tenant: &Tenant) -> Option<String> {
    let key = &tenant.key;
    match (tenant.is_purge_only(), tenant.deleted) {
        (true, _) => Some(format!("{key} is purging these, so some may be gone already")),
        (false, Some(_)) => None,
        (false, None) => Some(format!(
            "{key} has this slug now; to take these back, list them in its spec and in spec.adopt, \
             with each further namespace in spec.additionalNamespaces"
        )),
    }
}

/// What its list may not tell.
pub fn doubts(retention: &Retention) -> Vec<String> {
    let never_withdrawn = (!retention.open.is_empty()).then_some(
        "it went without a teardown, so its credentials may still work; if another cluster has \
         the same installationId, this may be that cluster's live tenant",
    );
    let found = retention.manifest.is_none().then_some(
        "this is what has been found by its marks so far; a provider that has not been searched \
         yet may hold more",
    );
    never_withdrawn.into_iter().chain(found).map(String::from).collect()
}

impl Report for Retained {
    fn write(&self, page: &mut Page) {
        if self.items.is_empty() {
            page.line("Nothing is retained.");
        }
        for Entry { name, slug, since, kept, gone, bindings, warnings, last_manifest, .. } in
            &self.items
        {
            let slug = if slug == name { String::new() } else { format!(" (slug {slug})") };
            let since = match (since, last_manifest) {
                (Some(since), Some(_)) => format!("retained since {since:.0}"),
                (Some(since), None) => format!("found at {since:.0}, with no record of its spec"),
                (None, _) => "retained at an unknown time, with no record of its spec".into(),
            };
            page.styled("", BOLD, name, format!("{slug}: {since}"));
            kept.iter().for_each(|kept| page.styled("  ", PLAIN, "", kept));
            gone.iter().for_each(|gone| page.styled("  ", WARY, "not kept: ", gone));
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
