//! A tenant's Keycloak Organization, and the groups `/tenants/SLUG/{admins,members}`.
//!
//! Both are created with their mark in one call, so a crash can leave nothing unmarked.

mod keycloak;
mod model;

use std::{path::PathBuf, sync::Arc};

use tenure_shared::{
    api::{IdentityService, Kept, Part, Services},
    config::IdentityConfig,
    mark::Mark,
    names,
    plan::Failure,
    providers::Settings,
    record::{self, IdentityRecord},
};

use self::{
    keycloak::Keycloak,
    model::{Found, Group, Stated},
};
use crate::{
    providers::{
        job::Job,
        mounted::Mounted,
        ownership::PartOwner,
        provider::{Ensured, IsKnown, Progress, Provider},
        record::Record,
    },
    runtime::removal::Removal,
};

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
        let (owner, mut record) = (PartOwner::of(job), Record::<IdentityRecord>::read(job)?);
        record::check_own(&job.tenant, job.part)?;
        let found = find(&keycloak, job).await?;
        found.check(&owner, &record.now.tenant_id)?;

        let organization = found.organization.unwrap_or_default();
        let stated = Stated { description: description.as_deref(), domains };
        let as_found = organization.as_found(&owner, &record.now, stated);
        let mut wanted = organization.wanted(&job.mark, stated, &as_found);
        (record.now.as_found, record.now.rebuilt) = (as_found, false);
        if organization.id.is_empty() {
            job.note_creation(&format!("Organization {slug}")).await?;
            wanted.id = keycloak.create_organization(&wanted).await?;
        } else if wanted != organization {
            // Once it is both marked and recorded, nothing else tells that it was taken over.
            if record.now.tenant_id == organization.id {
                record.save().await?;
            }
            keycloak.update_organization(&wanted).await?;
        }
        ensure_groups(&keycloak, job, found.group, &wanted.id).await?;
        (record.now.tenant_id, record.now.slug) = (wanted.id, slug.clone());
        record.save().await?;

        let identity = Some(IdentityService {
            issuer: keycloak.issuer().await?,
            organization: slug.clone(),
            admins_group: names::admins_group(slug),
            members_group: names::members_group(slug),
        });
        let services = Services { identity, ..Services::default() };
        Ok(Progress::Done(Ensured { services, renew_in: None }))
    }

    async fn purge(&self, job: &Job, removal: &Removal<'_>) -> Result<Progress<()>, Failure> {
        let keycloak = self.keycloak()?;
        let (ours, verdict) = inventory(&keycloak, job).await?;
        verdict?;
        // The Organization goes last: its id and its members' accounts cannot be made again.
        if let Some(group) = ours.group {
            keycloak.delete_group(removal, &group.id).await?;
        }
        if let Some(organization) = ours.organization {
            keycloak.delete_organization(removal, &organization.id).await?;
        }
        Ok(Progress::Done(()))
    }

    async fn retain(&self, job: &Job) -> Result<Progress<Vec<Kept>>, Failure> {
        let keycloak = self.keycloak()?;
        let (Found { organization, group }, verdict) = inventory(&keycloak, job).await?;
        if let Some(group) = group.as_ref().filter(|it| it.retained(&job.mark) != **it) {
            keycloak.update_group(&group.retained(&job.mark)).await?;
        }
        if let Some(found) = organization.as_ref().filter(|it| it.retained(&job.mark) != **it) {
            keycloak.update_organization(&found.retained(&job.mark)).await?;
        }
        let kept = organization.map(|it| Kept::new(Part::Identity, it.alias).with_id(Some(it.id)));
        verdict.map(|()| Progress::Done(Vec::from_iter(kept)))
    }

    async fn survey(&self, is_known: &IsKnown<'_>) -> Result<Vec<(Mark, Kept)>, Failure> {
        let (keycloak, mut marked) = (self.keycloak()?, Vec::new());
        for listed in keycloak.disabled_organizations().await? {
            if !names::is_slug(&listed.alias) || is_known(&listed.alias) {
                continue;
            }
            let Some(found) = keycloak.organization(&listed.id).await? else { continue };
            let mark = found.attributes.mark().and_then(Mark::parse);
            // Attributes that were copied to another alias do not make it a tenant's.
            let mark = mark.filter(|mark| mark.slug == found.alias);
            let kept = Kept::new(Part::Identity, found.alias).with_id(Some(found.id));
            marked.extend(mark.map(|mark| (mark, kept)));
        }
        Ok(marked)
    }
}

/// See [`Found::at_teardown`].
async fn inventory(
    keycloak: &Keycloak,
    job: &Job,
) -> Result<(Found, Result<(), Failure>), Failure> {
    // The names follow from the slug, so without a record of its own the marks alone decide.
    let record = job.record::<IdentityRecord>().ok().flatten();
    let record = record.filter(|record| record.slug == job.tenant.slug);
    Ok(find(keycloak, job).await?.at_teardown(&PartOwner::of(job), job.plan.goal, record.as_ref()))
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
