//! Capsule's lists of what is allowed, as a profile's `rules`. A list is carried whole or not at
//! all, since a part of one would refuse what runs today.

use serde_json::json;
use tenure_shared::{
    api::{Allow, Rules},
    violation::some_of,
};

use super::Draft;
use crate::import::{check::refusal, fields::is_blank};

type Slot = fn(&mut Rules) -> &mut Option<Allow>;

/// Each type, with its key in `allowedServices`.
const SERVICE_TYPES: [(&str, Option<&str>); 4] = [
    ("ClusterIP", None),
    ("NodePort", Some("nodePort")),
    ("LoadBalancer", Some("loadBalancer")),
    ("ExternalName", Some("externalName")),
];
const PATTERNS: [&str; 3] = ["allowedRegex", "matchLabels", "matchExpressions"];

impl Draft<'_> {
    pub(super) fn carry_rules(&mut self) {
        let lists: [(&str, &str, Slot); 6] = [
            ("/spec/containerRegistries", "registries", |it| &mut it.registries),
            ("/spec/storageClasses", "storageClasses", |it| &mut it.storage_classes),
            ("/spec/priorityClasses", "priorityClasses", |it| &mut it.priority_classes),
            ("/spec/runtimeClasses", "runtimeClasses", |it| &mut it.runtime_classes),
            ("/spec/ingressOptions/allowedClasses", "ingressClasses", |it| &mut it.ingress_classes),
            ("/spec/ingressOptions/allowedHostnames", "hostnames", |it| &mut it.hostnames),
        ];
        for (at, rule, slot) in lists {
            *slot(&mut self.profile.rules) = self.allowlist(at, rule, slot);
        }
        self.profile.rules.service_types = self.service_types();
        self.note_differences();
    }

    fn allowlist(&mut self, at: &str, rule: &str, slot: Slot) -> Option<Allow> {
        let list = self.fields.get(at);
        let unlimited = format!("nothing limits this until you write rules.{rule} in the profile");
        if PATTERNS.iter().any(|key| !is_blank(&list[key])) {
            let resolved = format!("/status/classes/{}", rule.trim_end_matches("Classes"));
            let now = self.fields.peek::<Vec<String>>(&resolved);
            let now = now
                .map(|it| format!(" (it now matches {})", some_of(it, ", ")))
                .unwrap_or_default();
            self.fields.omit(
                at,
                format!("Tenure has no regular expressions or selectors, so {unlimited}{now}"),
            );
            return None;
        }
        let names = serde_json::from_value::<Option<Vec<String>>>(list["allowed"].clone());
        let (Ok(names), true) = (names, list.is_object()) else {
            self.fields.omit(at, format!("it cannot be read, so {unlimited}"));
            return None;
        };
        let default = list["default"].as_str().filter(|it| !it.is_empty());
        // Capsule compares an image's host alone, so a path allows nothing there and would here.
        let (idle, mut allow): (Vec<_>, Vec<_>) =
            names.into_iter().flatten().partition(|it| rule == "registries" && it.contains('/'));
        allow.extend(default.map(String::from).filter(|it| !allow.contains(it)));
        let allow = Some(Allow { allow });
        if let Some(why) = refusal(|it| *slot(&mut it.rules) = allow.clone()) {
            self.fields.omit(at, format!("{why}, so {unlimited}"));
            return None;
        }
        for key in PATTERNS.iter().chain(&["allowed"]) {
            self.fields.carry(&format!("{at}/{key}"));
        }
        if !idle.is_empty() {
            let why = "Capsule matches only hosts, so these allow nothing; in Tenure they would";
            self.fields.omit_value(&format!("{at}/allowed"), json!(idle), why);
        }
        let why = "it is allowed, but Tenure does not fill it in, so manifests must name it";
        self.fields.omit(&format!("{at}/default"), why);
        allow
    }

    fn service_types(&mut self) -> Option<Allow> {
        let by_rules = self.service_rules();
        let has_allow = by_rules.iter().any(|(allows, _)| *allows);
        let mut allow = Vec::new();
        for (name, key) in SERVICE_TYPES {
            let at = key.map(|key| format!("/spec/serviceOptions/allowedServices/{key}"));
            let by_option = at.and_then(|at| self.fields.take(&at)).unwrap_or(true);
            // The last rule that names a type decides. If none does, any rule that allows shuts it out.
            let last = by_rules.iter().rfind(|(_, types)| types.iter().any(|it| it == name));
            if by_option && last.map_or(!has_allow, |(allows, _)| *allows) {
                allow.push(name.to_owned());
            }
        }
        (allow.len() < SERVICE_TYPES.len()).then_some(Allow { allow })
    }

    /// The `rules` that name types of Service, each with whether it allows them.
    fn service_rules(&mut self) -> Vec<(bool, Vec<String>)> {
        let (mut deciding, mut is_uniform) = (Vec::new(), true);
        for rule in self.fields.items("/spec/rules") {
            let (at, body) = (format!("{rule}/enforce/services/types"), self.fields.get(&rule));
            let action = body["enforce"]["action"].as_str().unwrap_or("deny");
            match self.fields.peek::<Vec<String>>(&at).filter(|it| !it.is_empty()) {
                Some(types) if ["allow", "deny"].contains(&action) => {
                    is_uniform &=
                        is_blank(&body["namespaceSelector"]) && is_blank(&body["audience"]);
                    is_uniform &=
                        types.iter().all(|it| SERVICE_TYPES.iter().any(|known| known.0 == it));
                    deciding.push((rule, action == "allow", types));
                }
                Some(_) => {
                    self.fields.omit(&at, "a profile cannot warn by one rule and refuse by another")
                }
                None => {}
            }
        }
        for (rule, ..) in &deciding {
            let at = format!("{rule}/enforce/services/types");
            if is_uniform {
                self.fields.carry(&at);
                self.fields.carry(&format!("{rule}/enforce/action"));
            } else {
                let why = "these rules are not the same for every namespace and person; write rules.serviceTypes in the profile";
                self.fields.omit(&at, why);
            }
        }
        deciding
            .into_iter()
            .filter(|_| is_uniform)
            .map(|(_, allows, types)| (allows, types))
            .collect()
    }

    /// Where the same list does not mean quite the same.
    fn note_differences(&mut self) {
        let Rules { registries, runtime_classes, hostnames, .. } = &self.profile.rules;
        let has = |rule: &Option<Allow>, test: fn(&String) -> bool| {
            rule.as_ref().is_some_and(|it| it.allow.iter().any(test))
        };
        let notes = [
            (
                has(registries, |it| it == "docker.io"),
                "rules.registries also allows a short name such as nginx, which Capsule refuses",
            ),
            (registries.is_some(), "rules.registries also covers image volumes"),
            (
                runtime_classes.is_some(),
                "rules.runtimeClasses is enforced, though Capsule may have let any class pass a list with no selector",
            ),
            (
                hostnames.is_some(),
                "rules.hostnames also covers TLS hosts and Gateway API routes, and refuses a default backend",
            ),
            (
                has(hostnames, |it| it.starts_with('*')),
                "a * in rules.hostnames allows every host below it, where Capsule allows only that wildcard itself",
            ),
        ];
        self.notes.extend(notes.into_iter().filter(|it| it.0).map(|it| it.1.into()));
    }
}
