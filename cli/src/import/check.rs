//! What Tenure's own schemas and rules say of an import.

use kube::ResourceExt;
use serde_json::json;
use tenure_shared::{
    api::{Part, TenantProfileSpec},
    namespace::NamespaceState,
    rules,
    tenant::{Tenant, TenantKind},
    violation::Reason,
};

use super::report::Import;
use crate::{
    files::{Input, Placement},
    fleet::Fleet,
};

/// Why Tenure would refuse a profile that has only what `edit` gives it.
pub fn refusal(edit: impl FnOnce(&mut TenantProfileSpec)) -> Option<String> {
    let mut profile = TenantProfileSpec::default();
    edit(&mut profile);
    let violation = rules::check_profile(None, &profile).violations.into_iter().next()?;
    Some(format!("for Tenure, {:?} {}", violation.value, violation.rule))
}

/// Adds to each tenant what applying it to `fleet` would be refused for, or warned of.
pub fn judge(import: &mut Import, mut fleet: Fleet, knows_install: bool) {
    for imported in &mut import.tenants {
        let name = imported.manifest.spec.profile.clone().unwrap_or_default();
        let Some(profile) = import.profiles.iter().find(|it| it.name_any() == name) else {
            continue;
        };
        let list =
            json!({"apiVersion": "v1", "kind": "List", "items": [profile, imported.manifest]});
        let mut input = Input::default();
        input.add("import.json", list.to_string().as_bytes(), Placement::default());
        let mut problems: Vec<_> = input.problems.into_iter().map(|it| it.message).collect();

        let of_profile = rules::check_profile(Some(&fleet.config), &profile.spec);
        let mut warnings = of_profile.warnings;
        if of_profile.violations.iter().any(|it| it.reason == Reason::NotInChart) {
            let needed = "the profile's NetworkPolicies need this in the chart value objectKinds: \
                          {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}";
            (if knows_install { &mut problems } else { &mut warnings }).push(needed.into());
        }
        fleet.profiles.insert(name, Ok(profile.spec.clone()));
        for manifest in input.manifests.iter().filter(|it| it.written["kind"] == "PlatformTenant") {
            let tenant = Tenant::read(&fleet.config, TenantKind::PlatformTenant, &manifest.object);
            // Files name namespaces that they do not hold. From a cluster, only those that exist are adopted.
            for name in tenant.namespaces().filter(|_| tenant.adopts(Part::Namespace)) {
                fleet.namespaces.entry(name.clone()).or_insert_with(|| NamespaceState::bare(name));
            }
            let found = rules::check_create(&fleet.config, &tenant, fleet.gather(&tenant).facts());
            problems.extend(found.violations.iter().map(ToString::to_string));
            warnings.extend(found.warnings);
            fleet.admit(tenant);
        }
        for (found, told) in [(problems, &mut imported.problems), (warnings, &mut imported.notes)] {
            for message in found {
                if !told.contains(&message) {
                    told.push(message);
                }
            }
        }
    }
}
