//! `restore`: a deletion cannot be taken back in Kubernetes, so the tenant is created again.

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use kube::{ResourceExt, api::DynamicObject};
use tenure_shared::{
    api::{DeletionStage, LastManifest, Phase},
    config::Config,
    plan::status,
    process,
    tenant::{Tenant, TenantKind},
    violation::some_of,
};

use super::{Estate, Patience, create, record_by_hand};
use crate::{
    cluster::{Cluster, OrCannot},
    consent::{self, Results},
    reclaim,
    reference::Kind,
};

/// How often it starts over because the tenant has changed.
const ATTEMPTS: usize = 10;

pub async fn restore(
    cluster: &Cluster,
    named: &[String],
    profile: Option<&str>,
    timeout: SignedDuration,
) -> Result<Results> {
    let config = &cluster.config().await?;
    if let Some(profile) = profile {
        check_profile(cluster, profile).await?;
    }
    let restore = Restore { cluster, config, profile, patience: Patience::of(timeout) };
    // All are brought back before any is waited for, since their grace periods are running.
    let (mut begun, mut estate) = (Vec::new(), Estate::read(cluster, config).await?);
    for text in named {
        begun.push(restore.bring_back(&mut estate, text).await);
    }
    let mut results = Results::default();
    for (text, begun) in named.iter().zip(begun) {
        let restored = async {
            let (tenant, how) = begun?;
            restore.until_ready(tenant).await.map(|()| how)
        };
        results.add(text, restored.await);
    }
    Ok(results)
}

/// Admission lets a tenant with records in before its profile, as a backup needs.
async fn check_profile(cluster: &Cluster, name: &str) -> Result<()> {
    let profiles = cluster.list(&Kind::Profile.api_resource(), "", "").await?;
    ensure!(
        profiles.iter().any(|profile| profile.name_any() == name),
        "nothing was changed, because there is no TenantProfile {name:?}; create it, or name another with --profile"
    );
    Ok(())
}

struct Restore<'a> {
    cluster: &'a Cluster,
    config: &'a Config,
    profile: Option<&'a str>,
    patience: Patience,
}

impl Restore<'_> {
    /// Gives the tenant that is alive, and how it came to be.
    async fn bring_back(&self, estate: &mut Estate, text: &str) -> Result<(Tenant, String)> {
        let mut was_purging = false;
        for _ in 0..ATTEMPTS {
            let nothing = || match was_purging {
                true => "its purge had already destroyed everything",
                false => "no such tenant is being deleted or retained; see kubectl tenure retained",
            };
            let slug = estate.slug(text)?.with_context(nothing)?;
            let Some(tenant) = estate.tenant(&slug) else {
                let retention = estate.retentions.get(&slug).filter(|it| !it.kept.is_empty());
                let retention = retention.with_context(nothing)?;
                let mut how = format!("restored with {}", some_of(&retention.kept, ", "));
                if was_purging {
                    how += "; its purge had begun, and what that destroyed is gone";
                }
                if retention.manifest.is_none() {
                    how += "; its spec was not on record, so give it its owners, profile and quota";
                }
                let revival = self.with_profile(retention.revival(self.config));
                let read = Tenant::read(self.config, TenantKind::PlatformTenant, &revival);
                check_profile(self.cluster, read.profile_name()).await?;
                return Ok((self.create(&revival).await?, how));
            };
            match tenant.status.deletion {
                _ if tenant.is_purge_only() => self.stop_teardown(tenant).await?,
                _ if tenant.deleted.is_none() => {
                    return Ok((
                        tenant.clone(),
                        "it is in service, and is not being deleted".into(),
                    ));
                }
                Some(DeletionStage::Purging | DeletionStage::Retaining) => {
                    self.stop_teardown(tenant).await?
                }
                _ => {
                    if let Some(twin) = self.replace(tenant).await? {
                        return Ok((
                            twin,
                            "restored; its access and credentials are unchanged".into(),
                        ));
                    }
                }
            }
            was_purging |= tenant.status.deletion == Some(DeletionStage::Purging);
            *estate = Estate::read(self.cluster, self.config).await?;
        }
        bail!("it keeps changing; pause whatever applies it, and restore it again")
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
        self.patience.until_gone(cluster, self.config, tenant).await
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

    async fn until_ready(&self, mut tenant: Tenant) -> Result<()> {
        loop {
            let status = Some(&tenant.status).filter(|_| tenant.has_current_status());
            if status.is_some_and(|it| it.phase == Some(Phase::Ready)) {
                return Ok(());
            }
            if let Some(stalled) =
                status.filter(|it| it.condition("Stalled").is_some()).and_then(status::summary)
            {
                bail!("it exists again, and needs you before it is Ready: {}", stalled.message);
            }
            self.patience.wait(&tenant, "it exists again, and is not Ready").await?;
            tenant = self.cluster.tenant(self.config, &tenant.key).await?;
        }
    }
}
