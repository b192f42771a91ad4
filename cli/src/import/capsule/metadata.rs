//! What Capsule puts on and in each namespace: metadata, Pod Security and NetworkPolicies.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenure_shared::{
    api::{NamespaceMetadata, PodSecurity},
    names,
    namespace::POD_SECURITY_PREFIX,
    policy::{NAMESPACE, SLUG},
};

use super::{Draft, TENANT_LABEL};
use crate::import::{
    check::refusal,
    fields::{dotted, is_blank},
};

const STAYS: &str = "it stays on the namespaces that have it, and new ones do not get it";

type Labels = BTreeMap<String, String>;

fn map_of<'a>(metadata: &'a mut NamespaceMetadata, map: &str) -> &'a mut Labels {
    if map == "labels" { &mut metadata.labels } else { &mut metadata.annotations }
}

/// Whether Tenure writes this very label at `level`.
fn is_written_at(level: PodSecurity, key: &str, value: &str) -> bool {
    let written = if key.ends_with("-version") { "latest" } else { level.as_str() };
    level != PodSecurity::Unmanaged && key.starts_with(POD_SECURITY_PREFIX) && value == written
}

/// The level that changes none of these labels. A pinned version, or another level to warn at, has none.
fn enforced_level(labels: &Labels) -> Option<PodSecurity> {
    let enforced = labels.get(&format!("{POD_SECURITY_PREFIX}enforce"))?;
    let level = *PodSecurity::VARIANTS.iter().find(|it| it.as_str() == enforced)?;
    let mut modes = labels.iter().filter(|it| it.0.starts_with(POD_SECURITY_PREFIX));
    modes.all(|(key, value)| is_written_at(level, key, value)).then_some(level)
}

impl Draft<'_> {
    pub(super) fn carry_metadata(&mut self) {
        // In Capsule's order, in which the first to set a key wins.
        self.carry_node_selector();
        let mut sources = vec!["/spec/namespaceOptions/additionalMetadata".to_owned()];
        let mut selects_level = false;
        for at in self.fields.items("/spec/namespaceOptions/additionalMetadataList") {
            let selector = format!("{at}/namespaceSelector");
            if is_blank(self.fields.get(&selector)) {
                self.fields.carry(&selector);
                sources.push(at);
            } else {
                selects_level |=
                    self.fields.get(&at)["labels"].to_string().contains(POD_SECURITY_PREFIX);
                self.fields
                    .omit(&at, format!("Tenure gives all namespaces the same metadata; {STAYS}"));
            }
        }
        let mut stated = Labels::new();
        for source in sources.iter().rev().filter(|_| !selects_level) {
            stated.extend(
                self.fields.peek::<Labels>(&format!("{source}/labels")).unwrap_or_default(),
            );
        }
        self.keep_pod_security(&stated);
        for (i, source) in sources.iter().enumerate() {
            for map in ["labels", "annotations"] {
                for (key, at) in self.fields.entries(&format!("{source}/{map}")) {
                    let Some(value) = self.fields.take::<String>(&at) else { continue };
                    // Only the list's values are templates.
                    let value = if i == 0 { value } else { self.with_variables(&value) };
                    if !is_written_at(self.profile.pod_security, key, &value) {
                        self.add_metadata(&at, map, key, value);
                    }
                }
            }
        }
    }

    /// Capsule only annotates, and so does this. A rule would refuse the pods that nothing fills in.
    fn carry_node_selector(&mut self) {
        let at = "/spec/nodeSelector";
        if let Some(selector) = self.fields.take::<Labels>(at).filter(|it| !it.is_empty()) {
            let pairs: Vec<_> =
                selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
            self.add_metadata(at, "annotations", names::NODE_SELECTOR, pairs.join(","));
        }
    }

    fn add_metadata(&mut self, at: &str, map: &str, key: &str, value: String) {
        let entry = (key.to_owned(), value.clone());
        if let Some(why) = refusal(|it| map_of(&mut it.namespace_metadata, map).extend([entry])) {
            return self.fields.omit(at, format!("{why}; {STAYS}"));
        }
        let kept = map_of(&mut self.profile.namespace_metadata, map).entry(key.into());
        if *kept.or_insert_with(|| value.clone()) != value {
            self.fields.omit(at, "an earlier setting gives this key another value");
        }
    }

    fn with_variables(&self, template: &str) -> String {
        let tenant = if self.slug == self.name { SLUG } else { self.name };
        let mut parts = template.split("{{");
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            text += &match part.split_once("}}").map(|(name, rest)| (name.trim(), rest)) {
                Some(("tenant.name", rest)) => format!("{tenant}{rest}"),
                Some(("namespace", rest)) => format!("{NAMESPACE}{rest}"),
                _ => format!("{{{{{part}"),
            };
        }
        text
    }

    /// The default level, `restricted`, would refuse pods that run today.
    fn keep_pod_security(&mut self, stated: &Labels) {
        let labels = self.members.iter().map(|it| it.state.map_or(stated, |it| &it.labels));
        let mut levels = labels.map(enforced_level);
        let first = levels.next().unwrap_or(enforced_level(stated));
        let shared = first.filter(|_| levels.all(|it| it == first));
        self.profile.pod_security = shared.unwrap_or(PodSecurity::Unmanaged);
        if shared.is_none() {
            self.notes.push(
                "podSecurity is unmanaged, because no one level is known to match the namespaces' \
                 labels; they keep those, and a new one gets the cluster's default"
                    .into(),
            );
        }
    }

    pub(super) fn carry_network_policies(&mut self) {
        for (i, at) in self.fields.items("/spec/networkPolicies/items").into_iter().enumerate() {
            let Some(spec) = self.fields.take::<serde_json::Map<_, _>>(&at) else { continue };
            let mut spec = Value::Object(spec);
            if self.select_own_namespaces(&mut spec, false) {
                self.notes.push(format!(
                    "{} now selects the tenant's namespaces by {}",
                    dotted(&at),
                    names::TENANT_LABEL
                ));
            }
            if spec.to_string().contains(TENANT_LABEL) {
                self.notes.push(format!(
                    "{} still selects by {TENANT_LABEL}, which Tenure does not set; rewrite it before you remove that label",
                    dotted(&at)
                ));
            }
            // Under a name of its own, so that it is in force before Capsule's goes.
            self.profile.objects.push(json!({
                "apiVersion": "networking.k8s.io/v1",
                "kind": "NetworkPolicy",
                "metadata": {"name": format!("imported-{i}")},
                "spec": spec,
            }));
        }
    }

    /// Whether it replaced Capsule's label for this tenant by Tenure's.
    fn select_own_namespaces(&self, value: &mut Value, in_selector: bool) -> bool {
        let mut replaced = false;
        match value {
            Value::Object(map)
                if in_selector && map.get(TENANT_LABEL).is_some_and(|it| it == self.name) =>
            {
                map.remove(TENANT_LABEL);
                map.insert(names::TENANT_LABEL.into(), SLUG.into());
                replaced = true;
            }
            Value::Object(map) => {
                for (key, value) in map {
                    replaced |= self
                        .select_own_namespaces(value, in_selector || key == "namespaceSelector");
                }
            }
            Value::Array(items) => {
                for item in items {
                    replaced |= self.select_own_namespaces(item, in_selector);
                }
            }
            _ => {}
        }
        replaced
    }
}
