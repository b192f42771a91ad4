//! What an admin should hear of an adoption.

use serde_json::Value;

use crate::{api::Part, names, namespace::NamespaceState, violation::shorten};

/// The annotation that says what was made anew of a part.
pub fn annotation(part: Part) -> String {
    format!("{}{}", names::NOTHING_ADOPTED, part.key())
}

/// For a tenant that meant to adopt `what`, and got a new one.
pub fn nothing_found(what: &str) -> String {
    format!(
        "with nothing to adopt, {what} is created empty; kubectl tenure retained lists what \
         earlier tenants kept"
    )
}

/// The tools that count the namespace as theirs and would delete it, each with what stops that.
pub fn other_managers(namespace: &NamespaceState) -> Vec<String> {
    let value = |key: &str| namespace.annotations.get(key).or(namespace.labels.get(key));
    let says =
        |key, words: &[&str]| value(key).is_some_and(|it| words.iter().all(|w| it.contains(w)));
    let managers: [(_, &[&str], _, &[&str]); 3] = [
        (
            "Flux",
            &["kustomize.toolkit.fluxcd.io/name"],
            "kustomize.toolkit.fluxcd.io/prune",
            &["disabled"],
        ),
        (
            "Argo CD",
            &["argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"],
            "argocd.argoproj.io/sync-options",
            &["Prune=false", "Delete=false"],
        ),
        ("Helm", &["meta.helm.sh/release-name"], "helm.sh/resource-policy", &["keep"]),
    ];
    let warnings = managers.into_iter().filter_map(|(tool, marks, guard, words)| {
        let mark = marks.iter().find(|key| value(key).is_some()).filter(|_| !says(guard, words))?;
        Some(format!(
            "{tool} tracks namespace {} ({mark}), and deletes it once it leaves its source; \
             annotate it there with {guard}: {}, or set spec.deletionProtection",
            namespace.name,
            words.join(","),
        ))
    });
    warnings.collect()
}

/// A RoleBinding that is not Tenure's, as words.
pub fn describe_binding(name: &str, binding: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let subjects = binding["subjects"].as_array().into_iter().flatten();
    let subjects = subjects.map(|it| format!("{} {}", text(&it["kind"]), text(&it["name"])));
    let subjects = shorten(&subjects.collect::<Vec<_>>().join(", "), 200);
    format!("RoleBinding {name} gives {} to {subjects}", text(&binding["roleRef"]["name"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_would_prune_the_namespace_is_named_until_it_is_told_not_to() {
        for (tool, mark, guard) in [
            (
                "Flux",
                "kustomize.toolkit.fluxcd.io/name",
                ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
            ),
            (
                "Argo CD",
                "argocd.argoproj.io/tracking-id",
                ("argocd.argoproj.io/sync-options", "Delete=false,Prune=false"),
            ),
            ("Helm", "meta.helm.sh/release-name", ("helm.sh/resource-policy", "keep")),
        ] {
            let mut namespace = NamespaceState::bare("old");
            namespace.labels.insert(mark.into(), "apps".into());
            let warning = other_managers(&namespace).concat();
            assert!(warning.starts_with(tool) && warning.contains(guard.0), "{warning}");
            namespace.annotations.insert(guard.0.into(), guard.1.into());
            assert_eq!(other_managers(&namespace), [""; 0]);
        }
    }
}
