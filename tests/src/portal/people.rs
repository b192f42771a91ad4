//! The example people: their accounts, their roles in the cluster, and their tenants.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::providers::{Realm, password};
use crate::{Sandbox, items, text};

#[derive(Clone, Debug, Serialize)]
pub struct Person {
    /// Keycloak's.
    pub id: String,
    pub username: String,
    pub password: String,
    pub email: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct People {
    /// A platform admin who may also adopt, and list the volume claims and workloads that a plan shows.
    pub admin: Person,
    /// A platform admin, and no more.
    pub operator: Person,
    /// An admin of [`super::Tenants::team`].
    pub acme_admin: Person,
    /// A member of that tenant.
    pub acme_member: Person,
    /// An admin of [`super::Tenants::other`].
    pub other_admin: Person,
    /// In no group, ever.
    pub outsider: Person,
    /// In no group, for tests to add and remove.
    pub newcomer: Person,
}

impl People {
    /// They share one password, so that trying each of them takes one paste.
    pub(super) fn create(realm: &Realm, ending: &str) -> Result<Self> {
        let password = password();
        let person = |first, last| Person::create(realm, first, last, ending, &password);
        Ok(Self {
            admin: person("Ada", "Okafor")?,
            operator: person("Otto", "Lindqvist")?,
            acme_admin: person("Tara", "Menon")?,
            acme_member: person("Milo", "Ferreira")?,
            other_admin: person("Wanda", "Kowalski")?,
            outsider: person("Oscar", "Brandt")?,
            newcomer: person("Nina", "Haddad")?,
        })
    }

    pub(super) fn bind_roles(&self, sandbox: &Sandbox) -> Result<()> {
        const RBAC: &str = "rbac.authorization.k8s.io";
        let (kubectl, install) = (&sandbox.kubectl, &sandbox.addresses.full_name);
        kubectl.try_apply(json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole",
            "metadata": {"name": "list-contents"},
            "rules": [
                {"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": ["list"]},
                {"apiGroups": ["openbao.org"], "resources": ["openbaoclusters", "openbaorestores"], "verbs": ["list"]},
            ],
        }))?;
        for (role, people) in [
            (format!("{install}-platform-admin"), &[&self.admin, &self.operator][..]),
            (format!("{install}-adopt"), &[&self.admin]),
            ("list-contents".into(), &[&self.admin]),
        ] {
            let subject =
                |it: &&Person| json!({"apiGroup": RBAC, "kind": "User", "name": it.user()});
            kubectl.try_apply(json!({
                "apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRoleBinding",
                "metadata": {"name": format!("example-{role}")},
                "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
                "subjects": Value::from_iter(people.iter().map(subject)),
            }))?;
        }
        Ok(())
    }
}

impl Person {
    /// The user name is the first name in lower case, and `ending`. An account of that name is replaced.
    pub fn create(
        realm: &Realm,
        first: &str,
        last: &str,
        ending: &str,
        password: &str,
    ) -> Result<Self> {
        let username = first.to_lowercase() + ending;
        for old in items(&realm.get(&format!("/users?exact=true&username={username}"))?) {
            realm.delete(&format!("/users/{}", text(&old["id"])))?;
        }
        let email = format!("{username}@users.example");
        let account = json!({
            "username": username, "enabled": true, "firstName": first, "lastName": last,
            "email": email, "emailVerified": true,
            "credentials": [{"type": "password", "value": password}],
        });
        Ok(Self { id: realm.post("/users", &account)?, username, password: password.into(), email })
    }

    /// The name by which the API server knows them.
    pub fn user(&self) -> String {
        format!("oidc:{}", self.username)
    }

    /// Puts them in a Ready tenant's Organization, and among its `"admins"` or `"members"`.
    pub fn join(&self, realm: &Realm, slug: &str, group: &str) -> Result<()> {
        let organization = realm.organization(slug)?;
        let members = format!("/organizations/{}/members", text(&organization["id"]));
        if realm.get(&format!("{members}/{}", self.id))?.is_null() {
            realm.post(&members, &self.id.as_str().into())?;
        }
        let group = realm.group(&format!("/tenants/{slug}/{group}"))?;
        realm.put(&format!("/users/{}/groups/{}", self.id, text(&group["id"])), &json!({}))
    }
}
