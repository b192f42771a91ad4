//! `purge`: a tenant that is never served takes over what was retained, and is deleted. So a purge
//! has the order, the checks and the recovery of any other deletion.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use jiff::SignedDuration;
use tenure_shared::{
    api::Part,
    config::Config,
    plan::deletion,
    process,
    retained::Retention,
    tenant::{Tenant, TenantKind},
    violation::some_of,
};

use super::{Estate, Patience, create, list::never_withdrawn};
use crate::{
    args::Format,
    cluster::{Cluster, OrCannot},
    consent::{self, Results},
    output::{Exit, printable, show},
};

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
    let begun = estate.tenant(&slug);
    if let Some(tenant) = begun.filter(|it| !it.is_purge_only()) {
        bail!(match tenant.deleted {
            None =>
                format!("{} has slug {slug}, and is not retained; nothing was changed", tenant.key),
            Some(_) => format!(
                "{} is still being deleted, so nothing was changed; to destroy it now, see \
                 kubectl tenure confirm-delete --now, or purge it once it is retained",
                tenant.key
            ),
        });
    }
    let retention = estate.retentions.get(&slug);
    let doomed = match retention.map(|it| some_of(&it.kept, ", ")).unwrap_or_default() {
        none if none.is_empty() => "nothing but its record".into(),
        doomed => doomed,
    };
    results.notes.extend(retention.and_then(never_withdrawn));
    if !yes {
        results.is_preview = true;
        results.add(text, Ok(format!("this would destroy {doomed}")));
        results.notes.push("that cannot be undone; to go ahead, add --yes".into());
        return show(output, results);
    }
    // Before the wait, and apart from a report that may be data.
    let _ = writeln!(anstream::stderr(), "{}", printable(format!("{text}: destroying {doomed}")));
    let purged = async {
        let tenant = match (begun, retention) {
            (Some(tenant), _) => tenant.clone(),
            (None, Some(retention)) => create_purger(cluster, config, &estate, retention).await?,
            (None, None) => return Ok("nothing of it is retained".into()),
        };
        delete_now(cluster, config, &tenant).await?;
        Patience::of(timeout).until_gone(cluster, config, &tenant).await?;
        match Estate::read(cluster, config).await?.retentions.get(&slug).map(|it| &it.kept[..]) {
            None | Some([]) => Ok(format!("destroyed {doomed}")),
            Some(left) => bail!("{} is still retained; purge it again", some_of(left, ", ")),
        }
    };
    results.add(text, purged.await);
    show(output, results)
}

async fn create_purger(
    cluster: &Cluster,
    config: &Config,
    estate: &Estate,
    retention: &Retention,
) -> Result<Tenant> {
    for namespace in retention.of_part(Part::Namespace) {
        ensure!(
            !config.protects(&namespace.name),
            "nothing was changed, because Tenure deletes no protected namespace; delete {namespace} yourself first"
        );
    }
    let mut purger = retention.purger(config);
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
        deletion::destroys(tenant),
        "an earlier purge was called off; once {key} is deleted and gone, purge it again"
    );
    match consent::edit(cluster, tenant, consent::consent(tenant, true)).await {
        Err(error) if cluster.find_tenant(config, key).await?.is_some() => return Err(error),
        _ => {}
    }
    let deleted =
        cluster.api_of(key).delete(&key.name, &process::only(Some(tenant.uid.clone()))).await;
    process::unless_gone(deleted).or_cannot(format_args!("delete {key}"))
}
