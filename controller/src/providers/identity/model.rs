//! Organizations and groups as Keycloak represents them, and what they should be.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenure_shared::{
    mark::Mark,
    names,
    plan::{Failure, Goal},
    providers::identity::AsFound,
    record::IdentityRecord,
};

use crate::providers::ownership::PartOwner;

/// On the tenant's group, whence a mapper can put it in its members' tokens.
const TENANT_ID: &str = "tenure.dev/tenant-id";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attributes(BTreeMap<String, Vec<String>>);

impl Attributes {
    pub fn mark(&self) -> Option<&str> {
        self.0.get(names::OWNER)?.first().map(String::as_str)
    }

    fn set(&mut self, key: &str, value: impl ToString) {
        self.0.insert(key.into(), vec![value.to_string()]);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Organization {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub name: String,
    pub alias: String,
    pub enabled: bool,
    pub description: String,
    pub attributes: Attributes,
    pub domains: Vec<Domain>,
    /// A PUT clears what it omits, so what we do not manage is sent back.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    pub name: String,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// What the spec states of an Organization.
#[derive(Clone, Copy)]
pub struct Stated<'a> {
    pub description: Option<&'a str>,
    pub domains: &'a [String],
}

impl Stated<'_> {
    fn domains(&self) -> BTreeSet<String> {
        self.domains.iter().map(|name| name.to_lowercase()).collect()
    }
}

impl Organization {
    /// What is to be left alone: all that it had when it was taken over, less what is stated since.
    pub fn as_found(&self, owner: &PartOwner, record: &IdentityRecord, stated: Stated) -> AsFound {
        let is_served =
            owner.owns(self.attributes.mark()) && self.id == record.tenant_id && !record.rebuilt;
        let is_telling = |text: &str| !["", &owner.mark.slug].contains(&text);
        let mut found = match is_served {
            true => record.as_found.clone(),
            false => AsFound {
                name: is_telling(&self.name),
                description: is_telling(&self.description),
                domains: self.domains.iter().map(|domain| domain.name.to_lowercase()).collect(),
            },
        };
        found.description &= stated.description.is_none();
        found.domains = &found.domains - &stated.domains();
        found
    }

    /// This one, as the spec wants it. The name is the slug because it must be unique in the realm,
    /// as a display name need not be.
    pub fn wanted(&self, mark: &Mark, stated: Stated, as_found: &AsFound) -> Self {
        let mut wanted = Self { alias: mark.slug.clone(), enabled: true, ..self.clone() };
        if !as_found.name {
            wanted.name.clone_from(&mark.slug);
        }
        if !as_found.description {
            wanted.description = stated.description.unwrap_or(&mark.slug).into();
        }
        wanted.attributes.set(names::OWNER, mark);
        let mut missing = stated.domains();
        wanted.domains.retain(|domain| {
            let name = domain.name.to_lowercase();
            missing.remove(&name) || as_found.domains.contains(&name)
        });
        wanted.domains.extend(missing.into_iter().map(|name| Domain { name, rest: Map::new() }));
        wanted
    }

    /// Disabled, so that it is in no token.
    pub fn retained(&self, mark: &Mark) -> Self {
        let mut retained = Self { enabled: false, ..self.clone() };
        retained.attributes.set(names::OWNER, mark.as_retained());
        retained
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    /// Never sent: in a POST, an id would move a group.
    #[serde(skip_serializing)]
    pub id: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub attributes: Attributes,
}

impl Group {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn wanted(&self, mark: &Mark, tenant_id: &str) -> Self {
        let mut wanted = self.clone();
        wanted.attributes.set(names::OWNER, mark);
        wanted.attributes.set(TENANT_ID, tenant_id);
        wanted
    }

    pub fn retained(&self, mark: &Mark) -> Self {
        let mut retained = self.clone();
        retained.attributes.set(names::OWNER, mark.as_retained());
        retained.attributes.0.remove(TENANT_ID);
        retained
    }
}

/// What is under the tenant's names. The group `/tenants/SLUG` bears the mark for its children.
pub struct Found {
    pub organization: Option<Organization>,
    pub group: Option<Group>,
}

impl Found {
    /// Fails unless the tenant may go on to create or change both.
    pub fn check(&self, owner: &PartOwner, recorded_id: &str) -> Result<(), Failure> {
        let slug = &owner.mark.slug;
        match &self.organization {
            _ if recorded_id.is_empty() => {}
            Some(found) if found.id == recorded_id => {}
            Some(found) => owner.check_loss(&format!(
                "Organization {slug} has changed its id from {recorded_id} to {}",
                found.id
            ))?,
            None => {
                owner.check_loss(&format!("Organization {slug} ({recorded_id}) has vanished"))?
            }
        }
        if let Some(found) = &self.organization {
            owner.check(&format!("Organization {slug}"), found.attributes.mark())?;
        }
        if let Some(found) = &self.group {
            owner.check(&format!("group /tenants/{slug}"), found.attributes.mark())?;
        }
        Ok(())
    }

    /// What a teardown is to purge or retain, and why it may not finish, if so.
    pub fn at_teardown(
        self,
        owner: &PartOwner,
        goal: Goal,
        record: Option<&IdentityRecord>,
    ) -> (Self, Result<(), Failure>) {
        let (slug, mut verdict) = (&owner.mark.slug, Ok(()));
        let mut takes = |what: String, is_recorded, found: &Attributes| {
            owner.tears_down(goal, &what, is_recorded, found.mark()).unwrap_or_else(|disowned| {
                verdict = verdict.clone().and(Err(disowned));
                false
            })
        };
        let organization = self.organization.filter(|found| {
            let is_recorded = record.is_some_and(|it| ["", &found.id].contains(&&*it.tenant_id));
            takes(format!("Organization {slug}"), is_recorded, &found.attributes)
        });
        let group = self.group.filter(|found| {
            takes(format!("group /tenants/{slug}"), record.is_some(), &found.attributes)
        });
        (Self { organization, group }, verdict)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenure_shared::api::Part;

    use super::*;
    use crate::providers::ownership::fixtures::*;

    fn organization(id: &str, mark: &str) -> Organization {
        let found = json!({
            "id": id, "name": "acme", "alias": "acme", "enabled": true, "description": "Acme",
            "redirectUrl": "https://acme.example", "attributes": {names::OWNER: [mark], "a": ["b"]},
            "domains": [{"name": "b.example", "verified": true}, {"name": "a.example"}],
        });
        serde_json::from_value(found).unwrap()
    }

    #[test]
    fn only_what_the_spec_names_is_changed() {
        let (found, mark) = (organization("1", OURS), Mark::parse(OURS).unwrap());
        let wanted = |domains: [&str; 2]| {
            let stated = Stated { description: Some("Acme"), domains: &domains.map(String::from) };
            found.wanted(&mark, stated, &AsFound::default())
        };
        assert_eq!(wanted(["A.example", "b.example"]), found);
        let changed = json!(wanted(["c.example", "b.example"]));
        let domains = json!([{"name": "b.example", "verified": true}, {"name": "c.example"}]);
        assert_eq!(changed["domains"], domains);
        assert_eq!(changed["redirectUrl"], "https://acme.example");
        assert_eq!(changed["attributes"]["a"], json!(["b"]));
    }

    #[test]
    fn what_is_unstated_is_kept_only_of_an_organization_that_was_taken_over() {
        let (owner, stated) =
            (owner(Part::Identity, true, false), Stated { description: None, domains: &[] });
        for (mark, id, rebuilt, is_kept) in [
            (OURS, "1", false, false),
            (OURS, "1", true, true),
            (OURS, "", false, true),
            (RETAINED, "1", false, true),
        ] {
            let record = IdentityRecord { tenant_id: id.into(), rebuilt, ..Default::default() };
            let found = organization("1", mark);
            let wanted =
                found.wanted(&owner.mark, stated, &found.as_found(&owner, &record, stated));
            let expected = if is_kept { ("Acme", 2) } else { ("acme", 0) };
            assert_eq!((&*wanted.description, wanted.domains.len()), expected, "{mark} {record:?}");
        }
    }

    #[test]
    fn a_retained_organization_is_purged_only_under_its_recorded_id() {
        let purges = |id| {
            let record = IdentityRecord { tenant_id: "1".into(), ..Default::default() };
            let found = Found { organization: Some(organization(id, RETAINED)), group: None };
            let owner = owner(Part::Identity, true, false);
            let (ours, verdict) = found.at_teardown(&owner, Goal::Purge, Some(&record));
            verdict.map(|()| ours.organization.is_some())
        };
        assert_eq!(["1", "2"].map(purges), [Ok(true), Ok(false)]);
    }

    #[test]
    fn another_id_needs_consent_even_when_adopting_and_consent_takes_nothing_foreign() {
        let reason = |found: Option<(&str, &str)>, adopts, accepts| {
            let organization = found.map(|(id, mark)| organization(id, mark));
            let checked = Found { organization, group: None }
                .check(&owner(Part::Identity, adopts, accepts), "1");
            checked.err().map(|failure| failure.reason.as_str())
        };
        assert_eq!(reason(Some(("1", OURS)), false, false), None);
        assert_eq!(reason(Some(("2", OURS)), true, false), Some("ResourceLost"));
        assert_eq!(reason(Some(("2", OURS)), false, true), None);
        assert_eq!(reason(None, true, false), Some("ResourceLost"));
        assert_eq!(reason(None, false, true), None);
        assert_eq!(reason(Some(("2", FOREIGN)), true, true), Some("NotOwned"));
    }
}
