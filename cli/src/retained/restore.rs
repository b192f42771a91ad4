//! `restore`: a deletion cannot be taken back in Kubernetes, so the tenant is created again.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};
use tenure_shared::{
    api::{DeletionStage, Kept, LastManifest, Part},
    config::Config,
    names, process,
    retained::Retention,
    tenant::{Tenant, TenantKind},
    violation::some_of,
};

use super::{Estate, Patience, create, record_by_hand};
use crate::{
    args,
    cluster::{Cluster, OrCannot},
    consent::{self, Results},
    reclaim,
    reference::Kind,
};

/// How often it starts over because the tenant has changed.
const ATTEMPTS: usize = 10;

#[derive(Debug, clap::Args)]
pub struct RestoreOptions {
    /// The TenantProfile to use in place of the one that it had.
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The name for a retained tenant whose own has been taken. Its slug stays.
    #[arg(long, value_name = "NAME")]
    new_name: Option<String>,
    /// How long to wait until it is Ready.
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = args::duration)]
    timeout: SignedDuration,
}

pub async fn restore(
    cluster: &Cluster,
    named: &[String],
    options: &RestoreOptions,
) -> Result<Results> {
    let config = &cluster.config().await?;
    let (profile, new_name) = (options.profile.as_deref(), options.new_name.as_deref());
    ensure!(new_name.is_none() || named.len() == 1, "--new-name is for one tenant at a time");
    if let Some(profile) = profile {
        check_profile(cluster, profile).await?;
    }
    let patience = Patience::of(options.timeout);
    let restore = Restore { cluster, config, profile, new_name, patience };
    // All are brought back before any is waited for, since their grace periods are running.
    let (mut begun, mut estate) = (Vec::new(), Estate::read(cluster, config).await?);
    for text in named {
        begun.push(restore.bring_back(&mut estate, text).await);
    }
    let mut results = Results::default();
    for (text, begun) in named.iter().zip(begun) {
        let restored = async {
            let (tenant, how) = begun?;
            let tenant = restore.put_managers_back(tenant).await?;
            let tenant = restore.patience.until_ready(cluster, tenant, "it exists again").await?;
            Ok(match tenant.is_suspended(Timestamp::now()) {
                true => format!(
                    "{how}; it is still suspended; to let it run: kubectl tenure resume {}",
                    tenant.key.name
                ),
                false => how,
            })
        };
        results.add(text, restored.await);
    }
    Ok(results)
}

/// As [`restore`], for one slug and with no wait for Ready. Says what has come back.
pub async fn begin_restore(
    cluster: &Cluster,
    slug: &str,
    timeout: SignedDuration,
) -> Result<String> {
    let (config, patience) = (&cluster.config().await?, Patience::of(timeout));
    let restore = Restore { cluster, config, profile: None, new_name: None, patience };
    let mut estate = Estate::read(cluster, config).await?;
    let (tenant, how) = restore.bring_back(&mut estate, &format!("slug/{slug}")).await?;
    restore.put_managers_back(tenant).await?;
    Ok(how)
}

/// Admission lets a tenant with records in before its profile, as a backup needs.
async fn check_profile(cluster: &Cluster, name: &str) -> Result<()> {
    ensure!(
        has_profile(cluster, name).await?,
        "nothing was changed, because there is no TenantProfile {name:?}; create it, or name another with --profile"
    );
    Ok(())
}

async fn has_profile(cluster: &Cluster, name: &str) -> Result<bool> {
    let profiles = cluster.list(&Kind::Profile.api_resource(), "", "").await?;
    Ok(profiles.iter().any(|profile| profile.name_any() == name))
}

struct Restore<'a> {
    cluster: &'a Cluster,
    config: &'a Config,
    profile: Option<&'a str>,
    new_name: Option<&'a str>,
    patience: Patience,
}

impl Restore<'_> {
    /// Gives the tenant that is alive, and how it came to be.
    async fn bring_back(&self, estate: &mut Estate, text: &str) -> Result<(Tenant, String)> {
        if let Some(request) = consent::request::named(self.cluster, text) {
            bail!(
                "only a tenant is restored; to get this namespace back, run kubectl tenure retain \
                 -n {} nsreq/{} within the grace period, and apply the request again",
                request.namespace,
                request.name
            );
        }
        let mut was_purging = false;
        for _ in 0..ATTEMPTS {
            let nothing = || match was_purging {
                true => "its purge had already destroyed everything",
                false => "no such tenant is being deleted or retained; see kubectl tenure retained",
            };
            let slug = estate.slug(text)?.with_context(nothing)?;
            let Some(tenant) = estate.tenant(&slug) else {
                let retention = estate.retentions.get(&slug).filter(|it| !it.kept.is_empty());
                return self.revive(estate, retention.with_context(nothing)?).await;
            };
            match tenant.deleted {
                _ if tenant.is_purge_only() => self.stop_teardown(tenant).await?,
                None => return self.mend(tenant).await,
                _ if tenant.has_teardown_begun() => self.stop_teardown(tenant).await?,
                _ => {
                    if let Some(twin) = self.replace(tenant).await? {
                        return Ok((twin, self.how_whole(tenant).await?));
                    }
                }
            }
            was_purging |= tenant.status.deletion == Some(DeletionStage::Purging);
            *estate = Estate::read(self.cluster, self.config).await?;
        }
        bail!("it keeps changing; pause whatever applies it, and restore it again")
    }

    /// Whatever deleted the tenant may have deleted its namespaces too.
    async fn how_whole(&self, deleted: &Tenant) -> Result<String> {
        let named =
            BTreeSet::from_iter(deleted.held_namespaces().chain(deleted.listed_namespaces()));
        let mut lost = Vec::<&String>::new();
        for name in &named {
            let is_intact = self.cluster.find_namespace(name).await?.is_some_and(|it| {
                !it.terminating
                    && it.created.zip(deleted.deleted).is_none_or(|(made, went)| made <= went)
            });
            lost.extend((!is_intact).then_some(*name));
        }
        Ok(match (lost.is_empty(), named.len()) {
            (true, _) => "restored; its access and credentials are unchanged".into(),
            (false, 1) => "restored, but its namespace was deleted, and begins empty".into(),
            (false, _) => {
                format!("restored, but without the contents of namespace {}", some_of(lost, ", "))
            }
        })
    }

    async fn revive(&self, estate: &Estate, retention: &Retention) -> Result<(Tenant, String)> {
        let mut renamed = retention.clone();
        if let Some(name) = self.new_name {
            ensure!(
                retention.open.is_empty(),
                "it went without a teardown, so its marks hold only under the name {}",
                retention.mark.tenant.name
            );
            renamed.mark.tenant.name = name.into();
        }
        let revival = self.with_profile(renamed.revival(self.config));
        let read = Tenant::read(self.config, TenantKind::PlatformTenant, &revival);
        ensure!(
            estate.tenants.iter().all(|it| it.key != read.key),
            "nothing was changed, because {} exists with another slug; give this one a --new-name",
            read.key
        );
        check_profile(self.cluster, read.profile_name()).await?;

        let is_taken = |it: &&Kept| {
            it.part != Part::Namespace || read.namespaces().any(|name| *name == it.name)
        };
        let (taken, left): (Vec<_>, Vec<_>) = retention.kept.iter().partition(is_taken);
        let mut how = format!("restored with {}", some_of(taken, ", "));
        let lost = retention.lost(self.config);
        if !lost.is_empty() {
            how += &format!("; these were not kept, and begin empty: {}", some_of(lost, ", "));
        }
        if !left.is_empty() {
            how += &format!("; a tenant has one home, so {} stays retained", some_of(left, ", "));
        }
        if retention.manifest.is_none() {
            how += "; its spec was not on record, so give it its owners, profile and quota, and \
                    see whether kubectl tenure retained has found more of it";
        }
        Ok((self.create(&revival).await?, how))
    }

    /// For a tenant that exists again, perhaps from an earlier run that lacked `--profile`.
    async fn mend(&self, tenant: &Tenant) -> Result<(Tenant, String)> {
        let had = tenant.profile_name();
        let Some(profile) = self.profile.filter(|profile| *profile != had) else {
            return Ok((tenant.clone(), "it is in service, and is not being deleted".into()));
        };
        ensure!(
            !has_profile(self.cluster, had).await?,
            "nothing was changed, because it is in service with profile {had}; edit its spec.profile"
        );
        let patch = json!({"spec": {"profile": profile}});
        let tenant = consent::edit(self.cluster, tenant, patch).await?;
        Ok((tenant, format!("it is in service, and now has profile {profile}")))
    }

    /// Whoever creates an object owns all of its fields, so this takes a second write.
    async fn put_managers_back(&self, tenant: Tenant) -> Result<Tenant> {
        let Some(text) = tenant.annotations.get(names::LAST_MANAGERS) else { return Ok(tenant) };
        let managers: Value = serde_json::from_str(text).with_context(|| {
            format!("annotation {} is not JSON; remove it", names::LAST_MANAGERS)
        })?;
        let metadata =
            json!({"managedFields": managers, "annotations": {names::LAST_MANAGERS: null}});
        consent::edit(self.cluster, &tenant, json!({"metadata": metadata})).await
    }

    /// A teardown that has begun ends as a retention, which is then restored.
    async fn stop_teardown(&self, tenant: &Tenant) -> Result<()> {
        let (cluster, key) = (self.cluster, &tenant.key);
        match consent::set_retain(cluster, tenant, true).await {
            Ok(retaining) => reclaim::keep_database(cluster, self.config, &retaining).await?,
            Err(error) if cluster.find_tenant(self.config, key).await?.is_some() => {
                return Err(error);
            }
            Err(_) => return Ok(()),
        }
        if tenant.deleted.is_none() {
            let deleted = cluster
                .api_of(key)
                .delete(&key.name, &process::only(Some(tenant.uid.clone())))
                .await;
            process::unless_gone(deleted).or_cannot(format_args!("delete {key}"))?;
        }
        self.patience.until_gone(cluster, self.config, tenant, |_| Ok(())).await.map(drop)
    }

    /// Swaps a tenant that is still served for its twin. `None` if it has changed meanwhile.
    async fn replace(&self, tenant: &Tenant) -> Result<Option<Tenant>> {
        let (cluster, key) = (self.cluster, &tenant.key);
        let stored =
            cluster.api_of(key).get_opt(&key.name).await.or_cannot(format_args!("read {key}"))?;
        let is_same = |it: &DynamicObject| {
            it.metadata.resource_version.as_ref() == Some(&tenant.resource_version)
        };
        let Some(stored) = stored.filter(is_same) else { return Ok(None) };
        let others = tenant.foreign_finalizers().join(", ");
        ensure!(
            others.is_empty(),
            "nothing was changed, because the finalizer {others} also holds it; remove that first"
        );

        let twin = self.with_profile(LastManifest::of(&stored).named(&key.name));
        match create(cluster, &twin, true).await {
            // It was admitted, and only its name is still taken.
            Err(error) if process::answered(&error, 409) => {}
            answer => drop(answer.or_cannot("create it again, so nothing was changed")?),
        }
        // If this command ends between the next two writes, the record is what it goes on from.
        record_by_hand(cluster, self.config, tenant).await?;
        // At this version, so not once a teardown has begun.
        match consent::writer(cluster).remove_finalizer(tenant).await {
            Err(error) if process::answered(&error, 409) => return Ok(None),
            removed => process::unless_gone(removed).or_cannot("remove the finalizer")?,
        }
        self.create(&twin).await.map(Some)
    }

    fn with_profile(&self, mut tenant: DynamicObject) -> DynamicObject {
        if let Some(profile) = self.profile {
            tenant.data["spec"]["profile"] = profile.into();
        }
        tenant
    }

    async fn create(&self, tenant: &DynamicObject) -> Result<Tenant> {
        let created = create(self.cluster, tenant, false).await.or_cannot("create it again")?;
        Ok(Tenant::read(self.config, TenantKind::PlatformTenant, &created))
    }
}
