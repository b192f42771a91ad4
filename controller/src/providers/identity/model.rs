//! Organizations and groups as Keycloak represents them, and what they should be.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenure_shared::{mark::Mark, names, plan::Failure};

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

impl Organization {
    /// This one, as the spec wants it. The name is the slug because it must be unique in the realm,
    /// as a display name need not be.
    pub fn wanted(&self, mark: &Mark, display_name: &str, domains: &[String]) -> Self {
        let mut wanted = Self {
            name: mark.slug.clone(),
            alias: mark.slug.clone(),
            enabled: true,
            description: display_name.into(),
            ..self.clone()
        };
        wanted.attributes.set(names::OWNER, mark);
        let mut missing: BTreeSet<_> = domains.iter().map(|name| name.to_lowercase()).collect();
        wanted.domains.retain(|domain| missing.remove(&domain.name.to_lowercase()));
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

    pub fn owned(self, owner: &PartOwner) -> Self {
        Self {
            organization: self.organization.filter(|found| owner.owns(found.attributes.mark())),
            group: self.group.filter(|found| owner.owns(found.attributes.mark())),
        }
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
        let wanted = |domains: [&str; 2]| found.wanted(&mark, "Acme", &domains.map(String::from));
        assert_eq!(wanted(["A.example", "b.example"]), found);
        let changed = json!(wanted(["c.example", "b.example"]));
        let domains = json!([{"name": "b.example", "verified": true}, {"name": "c.example"}]);
        assert_eq!(changed["domains"], domains);
        assert_eq!(changed["redirectUrl"], "https://acme.example");
        assert_eq!(changed["attributes"]["a"], json!(["b"]));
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
