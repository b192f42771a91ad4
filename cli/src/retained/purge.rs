//! `purge`: a tenant that is never served takes over what was retained, and is deleted. So a purge
//! has the order, the checks and the recovery of any other deletion.

use std::{collections::BTreeMap, io::Write};

use anyhow::{Result, bail, ensure};
use jiff::SignedDuration;
use tenure_shared::{
    api::{Kept, Part},
    config::Config,
    plan::{deletion, outcome},
    process,
    retained::Retention,
    tenant::{Tenant, TenantKind},
    violation::some_of,
};

use super::{Estate, Patience, create, list::doubts, stall};
use crate::{
    args::Format,
    cluster::{Cluster, OrCannot},
    consent::{self, Results},
    output::{Exit, printable, show},
};

const NOTHING: &str = "nothing of it is retained";

pub async fn purge(
    cluster: &Cluster,
    output: Option<Format>,
    text: &str,
    yes: bool,
    timeout: SignedDuration,
) -> Result<Exit> {
    let config = &cluster.config().await?;
    let estate = Estate::read(cluster, config).await?;
    let mut results = Results::default();
    let Some(slug) = estate.slug(text)? else {
        results.add(text, Ok("nothing of this name is retained".into()));
        return show(output, results);
    };
    check_unused(&estate, &slug)?;
    let retention = estate.retentions.get(&slug);
    results.notes.extend(retention.into_iter().flat_map(doubts));
    results.notes.extend(retention.and_then(|it| unlisted_organization(config, it)));
    if !yes {
        results.is_preview = true;
        results.add(text, Ok(format!("this would destroy {}", words(&doomed(&estate, &slug)))));
        results.notes.push("that cannot be undone; to go ahead, add --yes".into());
        return show(output, results);
    }
    let purge = Purge { cluster, config, slug, patience: Patience::of(timeout) };
    results.add(text, purge.run(estate).await);
    show(output, results)
}

/// Begins one round of a purge, by a tenant that has these labels, and does not wait for it. Says
/// what it destroys.
pub async fn begin_purge(
    cluster: &Cluster,
    slug: &str,
    labels: &BTreeMap<String, String>,
) -> Result<String> {
    let config = &cluster.config().await?;
    let estate = Estate::read(cluster, config).await?;
    check_unused(&estate, slug)?;
    Ok(match begin_round(cluster, config, &estate, slug, labels).await? {
        Some(_) => format!("destroys {}", words(&doomed(&estate, slug))),
        None => NOTHING.into(),
    })
}

fn check_unused(estate: &Estate, slug: &str) -> Result<()> {
    let Some(tenant) = estate.tenant(slug).filter(|it| !it.is_purge_only()) else { return Ok(()) };
    bail!(match tenant.deleted {
        None => format!("{} has slug {slug}, and is not retained; nothing was changed", tenant.key),
        Some(_) if deletion::destroys(tenant) => format!(
            "{} is still being deleted, so nothing was changed; to destroy it now: \
             kubectl tenure confirm-delete {} --now",
            tenant.key, tenant.key.name
        ),
        Some(_) => format!(
            "{} is not retained yet, so nothing was changed; {}",
            tenant.key,
            consent::how_to_purge_retaining(tenant)
        ),
    })
}

/// Gives the tenant whose deletion is the purge, or `None` if nothing is retained.
async fn begin_round(
    cluster: &Cluster,
    config: &Config,
    estate: &Estate,
    slug: &str,
    labels: &BTreeMap<String, String>,
) -> Result<Option<Tenant>> {
    let tenant = match (estate.tenant(slug), estate.retentions.get(slug)) {
        (Some(begun), _) => begun.clone(),
        (None, Some(retention)) => {
            create_purger(cluster, config, estate, retention, labels).await?
        }
        (None, None) => return Ok(None),
    };
    delete_now(cluster, config, &tenant).await?;
    Ok(Some(tenant))
}

fn doomed(estate: &Estate, slug: &str) -> Vec<Kept> {
    estate.retentions.get(slug).map(|it| it.kept.clone()).unwrap_or_default()
}

fn words(doomed: &[Kept]) -> String {
    if doomed.is_empty() { "nothing but its record".into() } else { some_of(doomed, ", ") }
}

/// One that was never disabled is in no survey, and a teardown finds it all the same.
fn unlisted_organization(config: &Config, retention: &Retention) -> Option<String> {
    let is_unlisted = config.provides(Part::Identity)
        && !retention.mark.retained
        && retention.of_part(Part::Identity).is_empty();
    let slug = &retention.mark.slug;
    is_unlisted.then(|| format!("Organization {slug} goes too, if it bears this tenant's mark"))
}

struct Purge<'a> {
    cluster: &'a Cluster,
    config: &'a Config,
    slug: String,
    patience: Patience,
}

impl Purge<'_> {
    /// A tenant takes one home, so a slug that has several needs as many rounds.
    async fn run(&self, mut estate: Estate) -> Result<String> {
        let Self { cluster, config, slug, patience } = self;
        let (shown, mut told) = (doomed(&estate, slug), Vec::new());
        loop {
            let before = doomed(&estate, slug);
            let begun = begin_round(cluster, config, &estate, slug, &BTreeMap::new()).await?;
            let Some(tenant) = begun else { return Ok(NOTHING.into()) };
            // Before the wait, and apart from a report that may be data.
            let notice = printable(format!("{slug}: destroying {}", words(&before)));
            let _ = writeln!(anstream::stderr(), "{notice}");
            let last = patience.until_gone(cluster, config, &tenant, check_progress).await?;

            estate = Estate::read(cluster, config).await?;
            let left = doomed(&estate, slug);
            let gone: Vec<_> = before.into_iter().filter(|it| !left.contains(it)).collect();
            told.push(outcome::destroyed(&last, &gone));
            let told = told.join("; ");
            if left.is_empty() {
                return Ok(told);
            }
            let is_next = |it: &Kept| it.part == Part::Namespace && shown.contains(it);
            ensure!(
                !gone.is_empty() && left.iter().all(is_next) && estate.tenant(slug).is_none(),
                "{told}, and {} is still retained; purge it again",
                words(&left)
            );
        }
    }
}

fn check_progress(tenant: &Tenant) -> Result<()> {
    ensure!(deletion::destroys(tenant), "the purge was called off; see kubectl tenure retained");
    match stall(tenant).filter(|_| tenant.accepted_losses().is_empty()) {
        Some(why) => bail!("the purge needs you, and goes on within a minute of the fix: {why}"),
        None => Ok(()),
    }
}

async fn create_purger(
    cluster: &Cluster,
    config: &Config,
    estate: &Estate,
    retention: &Retention,
    labels: &BTreeMap<String, String>,
) -> Result<Tenant> {
    for namespace in retention.of_part(Part::Namespace) {
        ensure!(
            !config.protects(&namespace.name),
            "nothing was changed, because Tenure deletes no protected namespace; delete {namespace} yourself first"
        );
    }
    let mut purger = retention.purger(config);
    purger.metadata.labels = Some(labels.clone());
    // A retained mark binds the slug, and not the name.
    if estate.tenants.iter().any(|it| it.key == retention.mark.tenant) {
        purger.metadata.name = Some(format!("{}.purge", retention.mark.slug));
    }
    let created = create(cluster, &purger, false).await.or_cannot("begin the purge")?;
    Ok(Tenant::read(config, TenantKind::PlatformTenant, &created))
}

async fn delete_now(cluster: &Cluster, config: &Config, tenant: &Tenant) -> Result<()> {
    let key = &tenant.key;
    ensure!(
        tenant.is_purge_only() && deletion::destroys(tenant),
        "an earlier purge was called off; once {key} is deleted and gone, purge it again"
    );
    match consent::edit(cluster, tenant, consent::consent(&tenant.uid, true)).await {
        Err(error) if cluster.find_tenant(config, key).await?.is_some() => return Err(error),
        _ => {}
    }
    let deleted =
        cluster.api_of(key).delete(&key.name, &process::only(Some(tenant.uid.clone()))).await;
    process::unless_gone(deleted).or_cannot(format_args!("delete {key}"))
}
