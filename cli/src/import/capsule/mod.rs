//! From Capsule's Tenants to profiles and PlatformTenants. Only `inventory` reads anything.
//!
//! A setting is carried over where Tenure can mean the same. Where it means a little more or less, a
//! note says so. Everything else is listed as not carried over, and is never approximated.

mod access;
mod inventory;
mod limits;
mod metadata;
mod namespaces;
mod quota;
mod reasons;
mod rules;

use anyhow::{Result, ensure};
pub use inventory::Inventory;
use serde_json::{Value, json};
use tenure_shared::{
    api::{DeletionPolicy, PlatformTenant, PlatformTenantSpec, TenantProfile, TenantProfileSpec},
    digest::digest,
    violation::some_of,
};

use self::namespaces::Member;
use super::{
    check,
    fields::Fields,
    report::{Import, ImportedTenant},
};

/// The label by which Capsule says whose a namespace is.
const TENANT_LABEL: &str = "capsule.clastix.io/tenant";

/// One Tenant on its way over.
struct Draft<'a> {
    inventory: &'a Inventory,
    /// Its name in Capsule.
    name: &'a str,
    slug: &'a str,
    fields: Fields<'a>,
    /// Its namespaces, with the home first.
    members: Vec<Member<'a>>,
    spec: PlatformTenantSpec,
    profile: TenantProfileSpec,
    notes: Vec<String>,
    problems: Vec<String>,
}

/// Converts the Tenants called `names`, or else all.
pub fn convert(inventory: &Inventory, names: &[String]) -> Result<Import> {
    ensure!(!inventory.tenants.is_empty(), "there is no Capsule Tenant to import");
    for name in names {
        let known = || some_of(inventory.tenants.keys(), ", ");
        ensure!(
            inventory.tenants.contains_key(name),
            "there is no Capsule Tenant {name}, only {}",
            known()
        );
    }
    let mut import = Import { notes: general_notes(inventory), ..Import::default() };
    // For all of them, so that a slug does not depend on which are asked for.
    let slugs = namespaces::slugs(inventory);
    for (name, tenant) in &inventory.tenants {
        if names.is_empty() || names.contains(name) {
            let (profile, tenant) = convert_one(inventory, name, &slugs[name.as_str()], tenant);
            if import.profiles.iter().all(|it| it.metadata.name != profile.metadata.name) {
                import.profiles.push(profile);
            }
            import.tenants.push(tenant);
        }
    }
    check::judge(&mut import, inventory.fleet.clone(), inventory.knows_install);
    Ok(import)
}

fn convert_one(
    inventory: &Inventory,
    name: &str,
    slug: &str,
    tenant: &Value,
) -> (TenantProfile, ImportedTenant) {
    let mut draft = Draft {
        inventory,
        name,
        slug,
        fields: Fields::of(tenant),
        members: Vec::new(),
        spec: PlatformTenantSpec::default(),
        profile: TenantProfileSpec::default(),
        notes: Vec::new(),
        problems: Vec::new(),
    };
    draft.adopt_namespaces();
    draft.carry_access();
    draft.carry_namespace_limit();
    draft.carry_quota();
    draft.carry_limit_ranges();
    draft.carry_rules();
    draft.carry_metadata();
    draft.carry_network_policies();
    draft.protect();
    reasons::settle_the_rest(&mut draft.fields);

    let Draft { fields, mut spec, profile, notes, problems, .. } = draft;
    let profile = TenantProfile::new(&profile_name(&profile), profile);
    spec.profile = profile.metadata.name.clone();
    let tenant = ImportedTenant {
        source: name.into(),
        manifest: PlatformTenant::new(slug, spec),
        problems,
        not_carried_over: fields.finish(reasons::REASONS),
        notes,
    };
    (profile, tenant)
}

impl Draft<'_> {
    /// While Capsule's Tenant exists, its controller and the garbage collector can each delete the
    /// namespaces. Protection makes a step out of order harmless.
    fn protect(&mut self) {
        self.spec.deletion_policy = Some(DeletionPolicy::Retain);
        self.spec.deletion_protection = true;
        let annotation = "/metadata/annotations/capsule.clastix.io~1protected";
        let was_annotated = self.fields.take::<String>(annotation).is_some();
        if self.fields.take("/spec/preventDeletion") != Some(true) && !was_annotated {
            self.notes.push(
                "deletionProtection keeps Capsule from deleting the namespaces; you may remove it \
                 once the Capsule Tenant is gone"
                    .into(),
            );
        }
        if !self.fields.get("/metadata/deletionTimestamp").is_null() {
            self.problems.push(
                "the Capsule Tenant is being deleted, so Capsule deletes its namespaces whenever it runs".into(),
            );
        }
    }
}

/// Named by content: equal policies share a profile, and a later import never changes an earlier one's.
fn profile_name(profile: &TenantProfileSpec) -> String {
    let mut content = json!(profile);
    content.sort_all_objects();
    format!("capsule-{}", digest(&content.to_string(), 10))
}

fn general_notes(inventory: &Inventory) -> Vec<String> {
    let mut notes = vec![
        "Deleting a Capsule Tenant deletes its namespaces. Follow the steps of Tenure's \
         docs/capsule.md in their order."
            .to_owned(),
        "Capsule makes two checks by default that Tenure does not: it refuses a wildcard host in an \
         Ingress, and a claim on another tenant's PersistentVolume."
            .to_owned(),
    ];
    if !inventory.knows_install {
        notes.push(
            "This assumes the chart's default values. With -f, --config gives your install's."
                .into(),
        );
    }
    if inventory.fleet.config.identity.is_some() {
        notes.push(
            "Each tenant also gets a Keycloak Organization. Its group admins has the owners' role, \
             and its group members has view."
                .into(),
        );
    }
    if !inventory.others.is_empty() {
        let others = inventory.others.join(", ");
        notes.push(format!(
            "Not carried over, because only Tenants and their owners are: {others}."
        ));
    }
    notes.extend(inventory.unknown.iter().map(|it| format!("Unknown: {it}.")));
    notes
}

#[cfg(test)]
mod tests;
