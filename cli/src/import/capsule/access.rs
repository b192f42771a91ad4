//! Owners and role bindings. Each subject keeps each role in the same namespaces, or it is said.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};
use tenure_shared::api::{EVERY_NAMESPACE, Owner, OwnerKind, RoleGrant};

use super::{Draft, namespaces::selects};
use crate::import::fields::{dotted, is_blank};

const ADMIN: &str = "admin";
/// Lets an owner delete a Namespace. Capsule's uninstall removes the role.
const DELETER: &str = "capsule-namespace-deleter";
/// A TenantOwner with this label is an owner of that Tenant.
const OWNER_LABEL: &str = "projectcapsule.dev/tenant";
/// How v1beta1 gives an owner's roles, by index or by kind and name.
const ROLES_ANNOTATION: &str = "clusterrolenames.capsule.clastix.io/";

/// One role of one subject, and the field that gives it.
struct Grant {
    at: String,
    subject: Owner,
    role: String,
    /// As `access` names them.
    namespaces: Vec<String>,
    is_owner: bool,
}

fn describe(Owner { kind, name, namespace }: &Owner) -> String {
    format!("{kind} {}{name}", namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default())
}

fn subject(object: &Value) -> Option<Owner> {
    let kind: OwnerKind = serde_json::from_value(object["kind"].clone()).ok()?;
    let name = object["name"].as_str().filter(|it| !it.is_empty())?;
    let (namespace, name) = match name.strip_prefix("system:serviceaccount:") {
        _ if kind != OwnerKind::ServiceAccount => (None, name),
        Some(both) => both.split_once(':').map(|(namespace, name)| (Some(namespace), name))?,
        None => (object["namespace"].as_str().filter(|it| !it.is_empty()), name),
    };
    Some(Owner { kind, name: name.into(), namespace: namespace.map(String::from) })
}

fn is_unplaced(subject: &Owner) -> bool {
    subject.kind == OwnerKind::ServiceAccount && subject.namespace.is_none()
}

fn everywhere() -> Vec<String> {
    vec![EVERY_NAMESPACE.into()]
}

/// `None` if the owner cannot be read.
fn grants_of_owner(at: &str, owner: &Value, roles: Option<Vec<String>>) -> Option<Vec<Grant>> {
    let subject = subject(owner).filter(|it| !is_unplaced(it))?;
    let stated: Option<Vec<String>> = serde_json::from_value(owner["clusterRoles"].clone()).ok()?;
    // The CRD's default, which a file has not been given yet.
    let default =
        || if at.starts_with("/status") { vec![] } else { vec![ADMIN.into(), DELETER.into()] };
    let grant = |role| Grant {
        at: at.into(),
        subject: subject.clone(),
        role,
        namespaces: everywhere(),
        is_owner: true,
    };
    Some(roles.or(stated).unwrap_or_else(default).into_iter().map(grant).collect())
}

impl Draft<'_> {
    pub(super) fn carry_access(&mut self) {
        let mut grants = self.stated_owners();
        let derived = self.derived_owners();
        let is_new = |it: &&Grant| grants.iter().all(|known| known.subject != it.subject);
        let new: BTreeSet<_> =
            derived.iter().filter(is_new).map(|it| describe(&it.subject)).collect();
        if !new.is_empty() {
            self.notes.push(format!(
                "these owners come from TenantOwners, promotion or Capsule's administrators, and are \
                 now listed by name: {}",
                Vec::from_iter(new).join(", ")
            ));
        }
        grants.extend(derived);
        grants.extend(self.bindings("/spec/additionalRoleBindings", &everywhere()));
        for rule in self.fields.items("/spec/rules") {
            grants.extend(self.bindings_of_rule(&rule));
        }
        grants.extend(self.promotions());
        self.grant(grants);
    }

    fn stated_owners(&mut self) -> Vec<Grant> {
        let mut grants = Vec::new();
        for (i, at) in self.fields.items("/spec/owners").into_iter().enumerate() {
            let owner = self.fields.get(&at);
            let roles = self.annotated_roles(i, owner);
            match grants_of_owner(&format!("{at}/clusterRoles"), owner, roles) {
                Some(found) => {
                    grants.extend(found);
                    for key in ["kind", "name", "clusterRoles"] {
                        self.fields.carry(&format!("{at}/{key}"));
                    }
                }
                None => self
                    .fields
                    .omit(&at, "it is not a User, a Group or a ServiceAccount's full name"),
            }
        }
        grants
    }

    fn annotated_roles(&mut self, index: usize, owner: &Value) -> Option<Vec<String>> {
        if self.fields.get("/apiVersion") != "capsule.clastix.io/v1beta1" {
            return None;
        }
        let named =
            format!("{}.{}", owner["kind"].as_str()?, owner["name"].as_str()?).to_lowercase();
        let is_its = |key: &str| key == index.to_string() || key.replace("__AT__", "@") == named;
        let mut annotations = self.fields.entries("/metadata/annotations").into_iter();
        let (_, at) =
            annotations.find(|it| it.0.strip_prefix(ROLES_ANNOTATION).is_some_and(is_its))?;
        Some(self.fields.take::<String>(&at)?.split(',').map(String::from).collect())
    }

    /// Those whom Capsule has resolved, and those whom it would.
    fn derived_owners(&mut self) -> Vec<Grant> {
        let at = "/spec/permissions/matchOwners";
        let resolved = self.fields.get("/status/owners").as_array();
        let selectors: Vec<LabelSelector> = self.fields.take(at).unwrap_or_default();
        let is_matched = |owner: &&Value| {
            let labels: BTreeMap<String, String> =
                serde_json::from_value(owner["metadata"]["labels"].clone()).unwrap_or_default();
            labels.get(OWNER_LABEL).is_some_and(|it| it == self.name)
                || selectors.iter().any(|it| selects(it, &labels))
        };
        let matched = self.inventory.tenant_owners.iter().filter(is_matched);
        let matched = matched.map(|it| (at, &it["spec"]));
        let owners = resolved.into_iter().flatten().map(|it| ("/status/owners", it)).chain(matched);
        let mut grants = Vec::new();
        for (at, owner) in owners {
            match grants_of_owner(at, owner, None) {
                Some(found) => grants.extend(found),
                None => self.fields.omit_value(at, owner.clone(), "this owner cannot be read"),
            }
        }
        if !selectors.is_empty() {
            let reason = match resolved.is_some() || self.inventory.is_cluster {
                true => {
                    "those whom it matches now are carried over by name, and no later ones will be"
                }
                false => {
                    "only the TenantOwners in the files are carried over, so others lose their access"
                }
            };
            self.fields.omit(at, reason);
        }
        grants
    }

    fn bindings_of_rule(&mut self, rule: &str) -> Vec<Grant> {
        let (at, selector) =
            (format!("{rule}/permissions/bindings"), format!("{rule}/namespaceSelector"));
        if is_blank(self.fields.get(&at)) || is_blank(self.fields.get(&selector)) {
            return self.bindings(&at, &everywhere());
        }
        let Some(parsed) = self.fields.peek::<LabelSelector>(&selector) else {
            self.fields.omit(&at, "its namespaceSelector cannot be read");
            return Vec::new();
        };
        if self.members.is_empty() || self.members.iter().any(|it| it.state.is_none()) {
            self.fields.omit(&at, "it selects namespaces whose labels are not known, so its subjects lose this access");
            return Vec::new();
        }
        let selected = self
            .members
            .iter()
            .filter(|it| it.state.is_some_and(|it| selects(&parsed, &it.labels)));
        let selected: Vec<_> = selected.map(|it| it.name.clone()).collect();
        if selected.is_empty() {
            self.fields.omit(&at, "it selects none of the namespaces");
            return Vec::new();
        }
        self.notes.push(format!(
            "{} now names the namespaces that it selects: {}",
            dotted(&at),
            selected.join(", ")
        ));
        self.bindings(&at, &selected)
    }

    fn bindings(&mut self, list: &str, namespaces: &[String]) -> Vec<Grant> {
        let mut grants = Vec::new();
        for binding in self.fields.items(list) {
            let role_at = format!("{binding}/clusterRoleName");
            let Some(role) = self.fields.peek::<String>(&role_at) else {
                self.fields.omit(&binding, "it names no ClusterRole");
                continue;
            };
            self.fields.carry(&role_at);
            for at in self.fields.items(&format!("{binding}/subjects")) {
                let found = subject(self.fields.get(&at));
                let Some(subject) = found.filter(|it| !is_unplaced(it) || !self.members.is_empty())
                else {
                    self.fields.omit(&at, "it is not a User, a Group or a known ServiceAccount");
                    continue;
                };
                for key in ["kind", "name", "namespace", "apiGroup"] {
                    self.fields.carry(&format!("{at}/{key}"));
                }
                let grant = |subject, namespaces| Grant {
                    at: role_at.clone(),
                    subject,
                    role: role.clone(),
                    namespaces,
                    is_owner: false,
                };
                if !is_unplaced(&subject) {
                    grants.push(grant(subject, namespaces.to_vec()));
                    continue;
                }
                // In a RoleBinding this is each namespace's own account, and in Tenure the home's.
                let covered =
                    |name: &String| namespaces == everywhere() || namespaces.contains(name);
                for member in self.members.iter().filter(|it| covered(&it.name)) {
                    let own = Owner { namespace: Some(member.namespace.into()), ..subject.clone() };
                    grants.push(grant(own, vec![member.name.clone()]));
                }
            }
        }
        grants
    }

    fn promotions(&self) -> Vec<Grant> {
        let at = "/status/promotions";
        let mut grants = Vec::new();
        for promotion in self.fields.get(at).as_array().into_iter().flatten() {
            let targets = promotion["targets"].as_array().map_or(&[][..], Vec::as_slice);
            let members = self.members.iter().filter(|it| targets.contains(&json!(it.namespace)));
            let namespaces: Vec<_> = members.map(|it| it.name.clone()).collect();
            let found = grants_of_owner(at, promotion, None).filter(|_| !namespaces.is_empty());
            let narrow = |it| Grant { namespaces: namespaces.clone(), is_owner: false, ..it };
            grants.extend(found.into_iter().flatten().map(narrow));
        }
        grants
    }

    fn grant(&mut self, grants: Vec<Grant>) {
        let offered = &self.inventory.fleet.config.owner_cluster_roles;
        if let Some(first) = offered.first().filter(|_| !offered.iter().any(|it| it == ADMIN)) {
            self.profile.owner_cluster_role = first.clone();
        }
        // By role: the first field that gives it, and who loses it.
        let mut lost = BTreeMap::<String, (String, BTreeSet<String>)>::new();
        for Grant { at, subject, role, namespaces, is_owner } in grants {
            let is_owner_role = role == self.profile.owner_cluster_role;
            let same = |it: &&mut RoleGrant| it.subject == subject && it.role == role;
            if !offered.contains(&role) || role == DELETER {
                lost.entry(role).or_insert((at, BTreeSet::new())).1.insert(describe(&subject));
            } else if is_owner_role && self.spec.owners.contains(&subject) {
                continue;
            } else if is_owner_role && is_owner {
                self.spec.owners.push(subject);
            } else if let Some(known) = self.spec.access.iter_mut().find(same) {
                let all: BTreeSet<_> = known.namespaces.drain(..).chain(namespaces).collect();
                known.namespaces = if all.contains(EVERY_NAMESPACE) {
                    everywhere()
                } else {
                    all.into_iter().collect()
                };
            } else {
                self.spec.access.push(RoleGrant { subject, role, namespaces });
            }
        }
        for (role, (at, subjects)) in lost {
            let remedy = match &*role {
                DELETER => "under Tenure an owner deletes only requested namespaces",
                _ => "add it to the chart value ownerClusterRoles, and import again",
            };
            let subjects = Vec::from_iter(subjects).join(", ");
            self.fields.omit_value(
                &at,
                json!(role),
                format!("this role is lost by {subjects}; {remedy}"),
            );
        }
    }
}
