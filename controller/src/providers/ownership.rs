//! Whether a tenant may touch what was found in a provider.

use tenure_shared::{
    api::Part,
    mark::{Mark, Ownership},
    names,
    plan::{Failure, Goal},
    reason::Reason,
};

use crate::providers::job::Job;

/// A tenant, as the owner of one part.
#[derive(Clone, Debug)]
pub struct PartOwner {
    pub mark: Mark,
    pub part: Part,
    pub adopts: bool,
    pub accepts_loss: bool,
}

impl PartOwner {
    pub fn of(job: &Job) -> Self {
        let (adopts, accepts_loss) = (job.plan.adopts, job.plan.accepts_loss);
        Self { mark: job.mark.clone(), part: job.part, adopts, accepts_loss }
    }

    /// The only test by which anything is deleted or retained.
    pub fn owns(&self, found: Option<&str>) -> bool {
        self.mark.ownership(found) == Ownership::Ours
    }

    /// [`owns`](Self::owns), for something that the tenant's record names. A tenant that was made
    /// to restore or purge what its slug retained owns that from the start.
    pub fn owns_recorded(&self, found: Option<&str>) -> bool {
        self.owns(found) || (self.adopts && self.mark.was_retained_as(found))
    }

    /// For a teardown that finds `what` in the tenant's record, and without a mark that it may act
    /// on. Fails until an admin has agreed to leave it as it is.
    pub fn check_disowned(&self, what: &str, found: Option<&str>) -> Result<(), Failure> {
        if self.accepts_loss {
            return Ok(());
        }
        let remedy = found.and_then(|found| self.mark.installation_remedy(found));
        let remedy = remedy.unwrap_or_else(|| format!("put back {}={}", names::OWNER, self.mark));
        let message = format!(
            "{what} was this tenant's and no longer bears its mark, so Tenure does not touch it; \
             {remedy}, or leave it as it is with: {}",
            self.consent()
        );
        Err(Failure::needs_admin(Reason::OwnershipLost, message))
    }

    /// Whether a teardown purges or retains `what`, which exists with the mark `found`. It fails
    /// for what the record names and the tenant no longer owns.
    pub fn tears_down(
        &self,
        goal: Goal,
        what: &str,
        is_recorded: bool,
        found: Option<&str>,
    ) -> Result<bool, Failure> {
        let was_kept = goal == Goal::Retain && found == Some(&self.mark.as_retained().to_string());
        match is_recorded {
            _ if was_kept || self.owns(found) => Ok(true),
            true if self.owns_recorded(found) => Ok(true),
            true => self.check_disowned(what, found).map(|()| false),
            false => Ok(false),
        }
    }

    /// Fails unless `what`, which bears the mark `found`, is the tenant's or may be adopted.
    pub fn check(&self, what: &str, found: Option<&str>) -> Result<(), Failure> {
        let ownership = self.mark.ownership(found);
        if ownership.may_manage(self.adopts) {
            return Ok(());
        }
        let remedy = format!("add {} to spec.adopt to take it over, or remove it", self.part);
        let message = match (ownership, found) {
            (Ownership::Foreign, Some(found)) => {
                let holder = self.mark.holder(found);
                let remedy = self.mark.installation_remedy(found);
                let remedy = remedy.as_deref().unwrap_or("use another slug, or have it released");
                format!("{what} belongs to {holder}; {remedy}")
            }
            (Ownership::Retained, _) => format!("{what} was retained by a tenant; {remedy}"),
            _ => format!("{what} exists without this tenant's mark; {remedy}"),
        };
        Err(Failure::needs_admin(Reason::NotOwned, message))
    }

    /// Fails unless an admin has accepted the loss that `happened` describes.
    pub fn check_loss(&self, happened: &str) -> Result<(), Failure> {
        if self.accepts_loss {
            return Ok(());
        }
        let message = format!(
            "{happened}; bring it back at the provider, or accept the loss with: {}",
            self.consent()
        );
        Err(Failure::needs_admin(Reason::ResourceLost, message))
    }

    /// The command by which an admin accepts a loss.
    pub fn consent(&self) -> String {
        let (name, key) = (&self.mark.tenant.name, self.part.key());
        format!("kubectl annotate platformtenant {name} {}={key}", names::ACCEPT_LOSS)
    }
}

#[cfg(test)]
pub(crate) mod fixtures {
    use super::*;

    pub const OURS: &str = "v1/prod/PlatformTenant//acme/acme";
    pub const RETAINED: &str = "v1/prod/PlatformTenant//acme/acme/retained";
    pub const FOREIGN: &str = "v1/test/PlatformTenant//acme/acme";

    pub fn owner(part: Part, adopts: bool, accepts_loss: bool) -> PartOwner {
        PartOwner { mark: Mark::parse(OURS).unwrap(), part, adopts, accepts_loss }
    }
}

#[cfg(test)]
mod tests {
    use super::{fixtures::*, *};

    #[test]
    fn a_refusal_names_the_holder_or_the_remedy() {
        let refusal = |adopts, found| {
            owner(Part::Storage, adopts, false).check("bucket b", found).err().map(|f| f.message)
        };
        assert_eq!(refusal(false, Some(OURS)), None);
        for found in [None, Some(RETAINED)] {
            assert!(refusal(false, found).unwrap().contains("add Storage to spec.adopt"));
            assert_eq!(refusal(true, found), None);
        }
        assert!(refusal(true, Some(FOREIGN)).unwrap().contains("of installation test"));
    }

    #[test]
    fn adopting_gives_no_right_to_delete() {
        let owner = owner(Part::Storage, true, true);
        assert!(owner.owns(Some(OURS)));
        assert!([None, Some(RETAINED), Some(FOREIGN)].iter().all(|found| !owner.owns(*found)));
    }
}
