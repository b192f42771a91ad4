//! A tenant's Keycloak Organization, and the groups `/tenants/SLUG/{admins,members}`.
//!
//! Both are created with their mark in one call, so a crash can leave nothing unmarked.

mod keycloak;
mod model;

use std::{path::PathBuf, sync::Arc};

use tenure_shared::{
    api::{IdentityService, Services},
    config::IdentityConfig,
    names,
    plan::Failure,
    providers::Settings,
    record::IdentityRecord,
};

use self::{
    keycloak::Keycloak,
    model::{Found, Group},
};
use crate::providers::{
    job::Job,
    mounted::Mounted,
    ownership::PartOwner,
    provider::{Ensured, IsKnown, Progress, Provider},
    record::Record,
};
use crate::runtime::removal::Removal;
use tenure_shared::{api::Kept, mark::Mark};

/// The parent of every tenant's group. It is nobody's, and is never deleted.
const TENANTS: &str = "tenants";

pub struct Identity {
    config: IdentityConfig,
    secret: Mounted<Keycloak>,
}

impl Identity {
    pub fn new(config: IdentityConfig, secret_dir: PathBuf) -> Self {
        Self { config, secret: Mounted::new(secret_dir, &["clientSecret"]) }
    }

    fn keycloak(&self) -> Result<Arc<Keycloak>, Failure> {
        self.secret.client(|credentials| Keycloak::new(&self.config, credentials))
    }
}

impl Provider for Identity {
    async fn ensure(&self, job: &Job) -> Result<Progress<Ensured>, Failure> {
        let Some(Settings::Organization { description, domains }) =
            job.plan.resources.first().map(|it| &it.settings)
        else {
            return Ok(Progress::Done(Ensured::default()));
        };
        let (keycloak, slug) = (self.keycloak()?, &job.tenant.slug);
        let mut record = Record::<IdentityRecord>::read(job)?;
        let found = find(&keycloak, job).await?;
        found.check(&PartOwner::of(job), &record.now.tenant_id)?;

        let organization = found.organization.unwrap_or_default();
        let mut wanted = organization.wanted(&job.mark, description, domains);
        if organization.id.is_empty() {
            wanted.id = keycloak.create_organization(&wanted).await?;
        } else if wanted != organization {
            keycloak.update_organization(&wanted).await?;
        }
        ensure_groups(&keycloak, job, found.group, &wanted.id).await?;
        record.now = IdentityRecord { tenant_id: wanted.id, slug: slug.clone() };
        record.save().await?;

        let identity = Some(IdentityService {
            issuer: keycloak.issuer(),
            organization: slug.clone(),
            admins_group: names::admins_group(slug),
            members_group: names::members_group(slug),
        });
        let services = Services { identity, ..Services::default() };
        Ok(Progress::Done(Ensured { services, renew_in: None }))
    }

    async fn purge(&self, job: &Job, _removal: &Removal<'_>) -> Result<Progress<()>, Failure> {
        let keycloak = self.keycloak()?;
        let ours = find(&keycloak, job).await?.owned(&PartOwner::of(job));
        if let Some(group) = ours.group {
            keycloak.delete_group(&group.id).await?;
        }
        if let Some(organization) = ours.organization {
            keycloak.delete_organization(&organization.id).await?;
        }
        Ok(Progress::Done(()))
    }

    async fn retain(&self, job: &Job) -> Result<Progress<Vec<Kept>>, Failure> {
        let keycloak = self.keycloak()?;
        let ours = find(&keycloak, job).await?.owned(&PartOwner::of(job));
        if let Some(group) = ours.group {
            keycloak.update_group(&group.retained(&job.mark)).await?;
        }
        if let Some(organization) = ours.organization {
            keycloak.update_organization(&organization.retained(&job.mark)).await?;
        }
        Ok(Progress::Done(job.tenant.holdings(job.part)))
    }

    async fn survey(&self, _: &IsKnown<'_>) -> Result<Vec<(Mark, Kept)>, Failure> {
        Ok(Vec::new())
    }
}

async fn find(keycloak: &Keycloak, job: &Job) -> Result<Found, Failure> {
    let slug = &job.tenant.slug;
    // By id where it is known: an account that has lost its role gets an empty search, not a 403.
    let recorded = match job.tenant.tenant_id() {
        Some(id) => keycloak.organization(&id).await?.filter(|found| found.alias == *slug),
        None => None,
    };
    let organization = match recorded {
        None => keycloak.find_organization(slug).await?,
        recorded => recorded,
    };
    Ok(Found { organization, group: keycloak.group(&[TENANTS, slug]).await? })
}

async fn ensure_groups(
    keycloak: &Keycloak,
    job: &Job,
    found: Option<Group>,
    tenant_id: &str,
) -> Result<(), Failure> {
    let slug = &job.tenant.slug;
    let id = match found {
        Some(found) => {
            let wanted = found.wanted(&job.mark, tenant_id);
            if wanted != found {
                keycloak.update_group(&wanted).await?;
            }
            found.id
        }
        None => {
            let wanted = Group::named(slug).wanted(&job.mark, tenant_id);
            keycloak.create_group(Some(&tenants_group(keycloak).await?), &wanted).await?
        }
    };
    for child in ["admins", "members"] {
        if keycloak.group(&[TENANTS, slug, child]).await?.is_none() {
            keycloak.create_group(Some(&id), &Group::named(child)).await?;
        }
    }
    Ok(())
}

async fn tenants_group(keycloak: &Keycloak) -> Result<String, Failure> {
    if let Some(group) = keycloak.group(&[TENANTS]).await? {
        return Ok(group.id);
    }
    match keycloak.create_group(None, &Group::named(TENANTS)).await {
        Ok(id) => Ok(id),
        // The first few tenants race for it.
        Err(failure) => keycloak.group(&[TENANTS]).await?.map(|group| group.id).ok_or(failure),
    }
}
