//! `retained`: what each slug has left behind.

use anyhow::{Context, Result};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_shared::{
    api::{Kept, LastManifest, Part},
    config::Config,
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
    #[serde(flatten)]
    summary: RetentionSummary,
    last_manifest: Option<LastManifest>,
    records: Vec<String>,
}

/// What a tenant has left behind.
#[derive(Serialize, JsonSchema)]
pub struct RetentionSummary {
    pub name: String,
    slug: String,
    since: Option<Timestamp>,
    kept: Vec<Kept>,
    /// What it had besides, and a restore would begin without.
    gone: Vec<Kept>,
    /// The RoleBindings that were not Tenure's to withdraw.
    bindings: Vec<String>,
    /// What to know before a restore or a purge.
    warnings: Vec<String>,
}

impl RetentionSummary {
    /// With the bindings as they were recorded. `holder` is the tenant that has the slug now.
    pub fn new(config: &Config, retention: &Retention, holder: Option<&Tenant>) -> Self {
        Self {
            name: retention.mark.tenant.name.clone(),
            slug: retention.mark.slug.clone(),
            since: retention.since,
            kept: retention.kept.clone(),
            gone: retention.lost(config),
            bindings: retention.bindings.clone(),
            warnings: doubts(retention)
                .into_iter()
                .chain(holder.and_then(holder_of_slug))
                .collect(),
        }
    }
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
        let mut summary =
            RetentionSummary::new(config, retention, estate.tenant(&retention.mark.slug));
        match bindings_now(cluster, retention).await {
            Ok(now) => summary.bindings = now,
            Err(error) => {
                summary.warnings.push(format!("the bindings are as they were recorded; {error:#}"))
            }
        }
        let (last_manifest, records) = (retention.manifest.clone(), retention.records.clone());
        items.push(Entry { summary, last_manifest, records });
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
        for Entry { summary, last_manifest, .. } in &self.items {
            let RetentionSummary { name, slug, since, kept, gone, bindings, warnings } = summary;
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
