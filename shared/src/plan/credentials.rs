//! Copies of a tenant's Secrets, in the namespaces that ask for them.
//!
//! A provider writes only the home's. So a copy is taken away, or kept current, whether or not that
//! provider answers.

use std::hash::{DefaultHasher, Hash, Hasher};

use kube::{ResourceExt, core::DynamicObject};

use super::{
    Failure, NamespaceAction, Task,
    planner::{Halt, Planner},
};
use crate::{
    api::{Credential, Part},
    mark::Mark,
    names,
    reason::Reason,
    team::{Member, Team},
};

/// A Secret that has the name of one of Tenure's. Nothing of its contents is kept.
#[derive(Clone, Debug, PartialEq)]
pub struct ObservedSecret {
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    /// Whether it has Tenure's label, which only Tenure can give. Without it, the mark proves nothing.
    pub is_guarded: bool,
    pub mark: Option<Mark>,
    pub revision: Option<i64>,
    digest: u64,
}

impl ObservedSecret {
    pub fn read(secret: &DynamicObject) -> Self {
        let mut hasher = DefaultHasher::new();
        secret.data["data"].hash(&mut hasher);
        let note = |key| secret.annotations().get(key);
        Self {
            namespace: secret.namespace().unwrap_or_default(),
            uid: secret.uid().unwrap_or_default(),
            resource_version: secret.resource_version().unwrap_or_default(),
            is_guarded: secret.labels().contains_key(names::INSTALLATION_LABEL),
            mark: note(names::OWNER).and_then(|mark| Mark::parse(mark)),
            revision: note(names::CREDENTIALS_REVISION).and_then(|it| it.parse().ok()),
            digest: hasher.finish(),
        }
    }

    /// As a provider would write it, for a forecast.
    pub fn issued(namespace: &str, mark: &Mark, revision: i64) -> Self {
        Self {
            namespace: namespace.into(),
            uid: String::new(),
            resource_version: String::new(),
            is_guarded: true,
            mark: Some(mark.clone()),
            revision: Some(revision),
            digest: revision.unsigned_abs(),
        }
    }

    pub fn is_of(&self, mark: &Mark) -> bool {
        self.is_guarded && self.mark.as_ref() == Some(mark)
    }

    fn is_copy_of(&self, source: &Self) -> bool {
        (self.digest, self.revision, &self.mark) == (source.digest, source.revision, &source.mark)
    }
}

/// The name of the Secret that a part's provider writes.
pub fn secret_name(part: Part) -> Option<&'static str> {
    part.provider()?.names().secret
}

impl Planner<'_> {
    /// Deletes each copy that `keeps` does not want. The home has the originals.
    pub(super) fn revoke_copies(&mut self, keeps: impl Fn(Credential) -> bool) -> Result<(), Halt> {
        let mut result = Ok(());
        if self.held().is_none_or(|state| state.origin().is_none()) {
            return result;
        }
        for part in Credential::VARIANTS.iter().filter(|it| !keeps(**it)).map(|it| it.part()) {
            if let Some(copy) = self.observed.secrets.get(&part).filter(|it| it.is_guarded) {
                let action = NamespaceAction::DeleteSecret(part, copy.clone());
                result = result.and(self.step(Task::RevokeSecret(part), action));
            }
        }
        result
    }

    /// Keeps each copy current. A missing one is made only if `may_grant`.
    pub(super) fn copy_secrets(
        &mut self,
        team: &Team,
        member: &Member,
        may_grant: bool,
    ) -> Result<(), Halt> {
        let asked = member.ask.credentials.iter().filter(|it| team.gets(member, **it));
        let parts = std::collections::BTreeSet::from_iter(asked.map(|it| it.part()));
        let copied = parts.into_iter().map(|part| self.copy_secret(team, part, may_grant));
        Vec::from_iter(copied).into_iter().collect()
    }

    fn copy_secret(&mut self, team: &Team, part: Part, may_grant: bool) -> Result<(), Halt> {
        let (name, home) = (secret_name(part).unwrap_or_default(), team.home());
        let copy = self.observed.secrets.get(&part);
        if copy.is_some_and(|copy| !copy.is_guarded) {
            let message = format!(
                "Secret {name} exists in namespace {} and is not Tenure's; delete or rename it",
                self.name
            );
            return Err(Halt::Blocked(
                Failure::needs_admin(Reason::NameTaken, message).condition(),
            ));
        }
        let waiting = Err(Halt::Blocked(Reason::WaitingForSecret.progressing(format!(
            "namespace {} gets Secret {name} once namespace {} has a current one",
            self.name, home.namespace
        ))));
        let source = home.observed.secrets.get(&part);
        let Some(source) = source.filter(|it| home.is_held() && it.is_of(&self.mark)) else {
            return waiting;
        };
        if !copy.is_some_and(|copy| copy.is_copy_of(source)) {
            if copy.is_none() && !may_grant {
                return waiting;
            }
            let action = NamespaceAction::CopySecret {
                part,
                source: source.clone().into(),
                over: copy.cloned().map(Box::new),
            };
            self.step(Task::CopySecret(part), action)?;
        }
        let revision = team.tenant.spec.as_ref().ok().map(|spec| spec.credentials_revision);
        if source.revision == revision { Ok(()) } else { waiting }
    }
}
