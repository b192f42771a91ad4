//! Which namespaces a Tenant has, and what the tenant and each of them are called in Tenure.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;
use tenure_shared::{
    api::{AdditionalNamespace, HOME, Part, RequestLimits},
    names::{MAX_SLUG_LENGTH, is_dns_label, is_slug},
    namespace::NamespaceState,
    tenant::Tenant,
};

use super::{Draft, Inventory, TENANT_LABEL};

/// The schemas' limits: the home with its entries, and a tenant's requests.
const MAX_NAMESPACES: usize = 65;
const MAX_REQUESTS: usize = 200;

pub struct Member<'a> {
    pub namespace: &'a str,
    /// `home`, or the name of its entry.
    pub name: String,
    /// `None` if the files do not have the Namespace.
    pub state: Option<&'a NamespaceState>,
}

pub fn selects(selector: &LabelSelector, labels: &BTreeMap<String, String>) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|it| it.matches(labels))
}

fn owner_reference(namespace: &NamespaceState) -> Option<&str> {
    namespace.owners.iter().find_map(|it| it.strip_prefix("Tenant "))
}

/// Capsule goes by the ownerReference. A manifest has only the label.
fn holder(namespace: &NamespaceState) -> Option<&str> {
    owner_reference(namespace).or(namespace.labels.get(TENANT_LABEL).map(String::as_str))
}

fn in_status(tenant: &Value) -> BTreeSet<&str> {
    let list = |key| tenant["status"][key].as_array().into_iter().flatten();
    let names = list("namespaces").chain(list("spaces").map(|it| &it["name"]));
    names.filter_map(Value::as_str).collect()
}

fn candidates<'a>(inventory: &'a Inventory, name: &str, tenant: &'a Value) -> BTreeSet<&'a str> {
    let held = inventory.fleet.namespaces.values().filter(|it| holder(it) == Some(name));
    held.map(|it| it.name.as_str()).chain(in_status(tenant)).collect()
}

/// The PlatformTenant that an earlier import made of it.
fn earlier_import<'a>(inventory: &'a Inventory, namespaces: &BTreeSet<&str>) -> Option<&'a Tenant> {
    let mut tenants = inventory.fleet.tenants();
    tenants.find(|it| {
        it.key.is_platform() && it.key.name == it.slug && namespaces.contains(&*it.target)
    })
}

/// By Tenant. None is that of an unrelated PlatformTenant, which an apply would overwrite.
pub fn slugs(inventory: &Inventory) -> BTreeMap<&str, String> {
    let existing = inventory.fleet.tenants().filter(|it| it.key.is_platform());
    let mut taken: BTreeSet<_> =
        existing.flat_map(|it| [it.key.name.clone(), it.slug.clone()]).collect();
    let mut tenants: Vec<_> = inventory.tenants.iter().collect();
    // A name that is a slug already keeps it.
    tenants.sort_by_key(|(name, _)| !is_slug(name));
    let mut slugs = BTreeMap::new();
    for (name, tenant) in tenants {
        let earlier = earlier_import(inventory, &candidates(inventory, name, tenant));
        let earlier = earlier.map(|it| it.slug.clone());
        let earlier = earlier.filter(|slug| slugs.values().all(|it| it != slug));
        let slug = earlier.unwrap_or_else(|| unused(&as_slug(name), MAX_SLUG_LENGTH, &mut taken));
        slugs.insert(name.as_str(), slug);
    }
    slugs
}

fn as_slug(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let slug = words.collect::<Vec<_>>().join("-");
    match slug.len() > 1 && slug.starts_with(|c: char| c.is_ascii_lowercase()) {
        true => slug,
        false => format!("team-{slug}"),
    }
}

/// Takes `wanted`, which is ASCII, cut to `max` and with a number after it if need be.
fn unused(wanted: &str, max: usize, taken: &mut BTreeSet<String>) -> String {
    let mut number = 1;
    loop {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        let stem = wanted[..wanted.len().min(max - suffix.len())].trim_end_matches('-');
        let name = format!("{stem}{suffix}");
        if taken.insert(name.clone()) {
            return name;
        }
        number += 1;
    }
}

impl<'a> Draft<'a> {
    pub(super) fn adopt_namespaces(&mut self) {
        if self.slug != self.name {
            let (name, slug) = (self.name, self.slug);
            self.notes
                .push(format!("it is called {slug}, because {name} is not a slug or is taken"));
            self.spec.display_name = Some(name.into());
        }
        let candidates = candidates(self.inventory, self.name, self.fields.get(""));
        let earlier = earlier_import(self.inventory, &candidates).filter(|it| it.slug == self.slug);
        if earlier.is_some() {
            self.notes.push(
                "this PlatformTenant exists already, and an apply replaces its settings".into(),
            );
        }
        let mut adopted: Vec<_> = candidates.into_iter().filter(|it| self.can_adopt(it)).collect();
        let home = earlier.map_or(self.name, |it| &it.target);
        adopted.sort_by_key(|it| *it != home);
        for namespace in adopted.split_off(adopted.len().min(MAX_NAMESPACES)) {
            self.leave_behind(namespace, &format!("a tenant can adopt {MAX_NAMESPACES} at most"));
        }
        let Some(home) = adopted.first() else { return self.adopt_nothing() };
        self.spec.namespace = Some(home.to_string());
        self.spec.adopt = vec![Part::Namespace];

        let (mut taken, prefix) = (BTreeSet::new(), format!("{}-", self.name));
        for (i, &namespace) in adopted.iter().enumerate() {
            let short = namespace.strip_prefix(&prefix).filter(|it| is_dns_label(it));
            let name =
                unused(if i == 0 { HOME } else { short.unwrap_or(namespace) }, 63, &mut taken);
            if i > 0 {
                self.spec.additional_namespaces.push(AdditionalNamespace {
                    name: name.clone(),
                    namespace: Some(namespace.into()),
                    ..AdditionalNamespace::default()
                });
            }
            let state = self.inventory.fleet.namespaces.get(namespace);
            self.members.push(Member { namespace, name, state });
        }
    }

    fn can_adopt(&mut self, namespace: &str) -> bool {
        let state = self.inventory.fleet.namespaces.get(namespace);
        let elsewhere = state.and_then(holder).filter(|it| *it != self.name);
        let gone = state.map_or(self.inventory.is_cluster, |it| it.terminating);
        if gone {
            self.notes.push(format!(
                "namespace {namespace} is left out, as it is gone or is being deleted"
            ));
        } else if let Some(other) = elsewhere {
            self.notes.push(format!(
                "namespace {namespace} is left out, as it belongs to the Tenant {other}"
            ));
        } else if !is_dns_label(namespace) {
            self.leave_behind(namespace, "that is not a namespace's name");
        } else if self.inventory.fleet.config.protects(namespace) {
            self.leave_behind(namespace, "Tenure never manages a protected namespace");
        } else {
            if self.inventory.is_cluster
                && state.and_then(owner_reference).is_none()
                && !in_status(self.fields.get("")).contains(namespace)
            {
                self.notes.push(format!(
                    "namespace {namespace} has only Capsule's label, so the owners gain access to it; \
                     take it out if it is not theirs"
                ));
            }
            return true;
        }
        false
    }

    fn leave_behind(&mut self, namespace: &str, why: &str) {
        self.problems.push(format!(
            "namespace {namespace} is not adopted, because {why}; deleting the Capsule Tenant \
             destroys it unless you remove its ownerReferences"
        ));
    }

    fn adopt_nothing(&mut self) {
        let home = self.inventory.fleet.config.namespace_for(self.slug);
        if self.inventory.is_cluster || !self.fields.get("/status").is_null() {
            self.notes.push(format!("it has no namespace to adopt, so Tenure makes {home}"));
        } else {
            self.problems.push(format!(
                "the files name none of its namespaces, so this adopts nothing and makes {home}; \
                 if it has any, import from the cluster, or add the Namespaces to the files"
            ));
        }
    }

    /// Capsule's owners create namespaces, and Tenure's request them.
    pub(super) fn carry_namespace_limit(&mut self) {
        let at = "/spec/namespaceOptions/quota";
        if self.spec.owners.is_empty() {
            return self.fields.omit(at, "the tenant has no owner who could ask for a namespace");
        }
        let limit = self.fields.take::<usize>(at);
        let left = limit.map_or(MAX_REQUESTS, |it| it.saturating_sub(self.members.len().max(1)));
        let max = left.min(MAX_REQUESTS);
        if max > 0 {
            self.profile.namespace_requests =
                Some(RequestLimits { max: max as i32, ..RequestLimits::default() });
            self.notes.push(format!(
                "whoever has admin in the home can ask for {max} more namespaces with \
                 NamespaceRequests, whose quota comes out of the home's"
            ));
        }
    }
}
