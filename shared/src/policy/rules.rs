//! A profile's `rules`, as they are kept on a namespace.

use std::collections::BTreeMap;

use super::Variables;
use crate::{
    api::{Allow, NamespaceMetadata, RuleAction, Rules, stored_names},
    names,
    namespace::NamespaceState,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Registries,
    StorageClasses,
    PriorityClasses,
    RuntimeClasses,
    IngressClasses,
    ServiceTypes,
    Hostnames,
    Tolerations,
    /// Its entries are `key=value`, and each is required.
    NodeSelector,
}

stored_names!(Rule {
    Registries = "registries",
    StorageClasses = "storageClasses",
    PriorityClasses = "priorityClasses",
    RuntimeClasses = "runtimeClasses",
    IngressClasses = "ingressClasses",
    ServiceTypes = "serviceTypes",
    Hostnames = "hostnames",
    Tolerations = "tolerations",
    NodeSelector = "requiredNodeSelector",
});

impl Rule {
    pub fn annotation(self) -> String {
        format!("{}{self}", names::RULE_PREFIX)
    }

    /// Its entries as the profile has them. `None` if the rule is absent.
    pub fn entries(self, rules: &Rules) -> Option<Vec<String>> {
        let listed = |rule: &Option<Allow>| rule.as_ref().map(|rule| rule.allow.clone());
        match self {
            Self::Registries => listed(&rules.registries),
            Self::StorageClasses => listed(&rules.storage_classes),
            Self::PriorityClasses => listed(&rules.priority_classes),
            Self::RuntimeClasses => listed(&rules.runtime_classes),
            Self::IngressClasses => listed(&rules.ingress_classes),
            Self::ServiceTypes => listed(&rules.service_types),
            Self::Hostnames => listed(&rules.hostnames),
            Self::Tolerations => listed(&rules.tolerations),
            Self::NodeSelector => {
                let pairs = rules.required_node_selector.iter();
                let pairs: Vec<_> = pairs.map(|(key, value)| format!("{key}={value}")).collect();
                (!pairs.is_empty()).then_some(pairs)
            }
        }
    }

    /// Its entries as a namespace has them.
    pub fn stored(self, annotations: &BTreeMap<String, String>) -> Option<Vec<&str>> {
        Some(annotations.get(&self.annotation())?.split_terminator(',').collect())
    }

    /// Whether the entry `wide` allows all that `narrow` does.
    fn covers(self, wide: &str, narrow: &str) -> bool {
        match (self, wide.strip_prefix('*')) {
            (Self::Registries, _) => narrow.starts_with(wide),
            (Self::Hostnames, Some(suffix)) => narrow.ends_with(suffix),
            _ => wide == narrow,
        }
    }
}

/// Adds the rules to a namespace's metadata.
pub(super) fn write(rules: &Rules, variables: Variables, metadata: &mut NamespaceMetadata) {
    for &rule in Rule::VARIANTS {
        let Some(entries) = rule.entries(rules) else { continue };
        let entries = entries.iter().map(|entry| match variables.text(entry) {
            // Or registry.example would allow registry.example.org.
            entry if rule == Rule::Registries && !entry.ends_with('/') => entry + "/",
            entry => entry,
        });
        let entries = entries.collect::<Vec<_>>().join(",");
        // The plugin moves pods, which a trial must not. Of two values for a key it takes the later.
        if rule == Rule::NodeSelector && rules.action == RuleAction::Deny {
            let given =
                metadata.annotations.remove(names::NODE_SELECTOR).filter(|it| !it.is_empty());
            let both = given.map_or_else(|| entries.clone(), |given| format!("{given},{entries}"));
            metadata.annotations.insert(names::NODE_SELECTOR.into(), both);
        }
        metadata.annotations.insert(rule.annotation(), entries);
        metadata.labels.insert(names::RULES_LABEL.into(), rules.action.to_string());
    }
}

/// `None` if a namespace with these labels has no rules.
pub fn action(labels: &BTreeMap<String, String>) -> Option<RuleAction> {
    let action = labels.get(names::RULES_LABEL)?;
    RuleAction::VARIANTS.iter().copied().find(|known| known.as_str() == action)
}

/// The namespace's rules that `new` would drop, widen or stop enforcing. One that only warns counts
/// too, or a team could leave during its trial.
pub fn loosened(namespace: &NamespaceState, new: &NamespaceMetadata) -> Vec<Rule> {
    let is_enforced = |labels| action(labels) == Some(RuleAction::Deny);
    let is_relaxed = is_enforced(&namespace.labels) && !is_enforced(&new.labels);
    let is_loosened = |rule: &Rule| {
        let Some(had) = rule.stored(&namespace.annotations) else { return false };
        let new = rule.stored(&new.annotations).filter(|_| !is_relaxed);
        !new.is_some_and(|new| match rule {
            Rule::NodeSelector => had.iter().all(|pair| new.contains(pair)),
            _ => new.iter().all(|entry| had.iter().any(|had| rule.covers(had, entry))),
        })
    };
    Rule::VARIANTS.iter().copied().filter(is_loosened).collect()
}
