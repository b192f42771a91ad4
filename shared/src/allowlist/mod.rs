//! Which Secrets a workload operator may reach: exactly those that its workloads name.

mod reads;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock},
};

use jiff::Timestamp;
use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::core::DynamicObject;
use kube_cel::{KubeCelExt, cel};
pub use reads::fields_read;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::stored_names,
    config::WorkloadKind,
    field_mask::FieldMask,
    names,
    violation::{Reason, Violation, shorten},
};

/// The most Secrets that one workload may name.
pub const MAX_PER_WORKLOAD: usize = 100;
/// The most names in one allowlist Role.
pub const MAX_PER_ROLE: usize = 500;
/// The most JSON values in the fields of one workload that its expressions read. The time that the
/// interpreter takes for `map` or `filter` grows with the square of a list's length.
pub const MAX_VALUES_READ: usize = 2_500;
/// Whoever decodes those fields may stop here, since this many show that there are too many.
pub const VALUES_TO_DECODE: usize = MAX_VALUES_READ + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
}

stored_names!(Access { Read = "Read", Write = "Write" });

impl Access {
    pub const ALL: [Access; 2] = [Access::Read, Access::Write];

    /// What is granted on each named Secret. By name, `create` works for server-side apply only.
    pub fn verbs(self) -> &'static [&'static str] {
        match self {
            Self::Read => &["get"],
            Self::Write => &["create", "delete", "get", "patch", "update"],
        }
    }

    pub fn role(self, operator: &str) -> String {
        let list = if self == Self::Read { "reader" } else { "writer" };
        format!("{operator}-tenant-secrets-{list}")
    }

    pub fn binding(self, operator: &str) -> String {
        format!("{}-rolebinding", self.role(operator))
    }

    /// The rules of an allowlist Role. With no names there is no Role, since empty
    /// `resourceNames` would mean every Secret.
    pub fn rules(
        self,
        secrets: &BTreeSet<String>,
        unscoped_create: bool,
    ) -> Option<Vec<PolicyRule>> {
        let rule = |verbs: Vec<&str>, resource_names| PolicyRule {
            api_groups: Some(vec![String::new()]),
            resources: Some(vec!["secrets".into()]),
            verbs: verbs.into_iter().map(String::from).collect(),
            resource_names,
            non_resource_urls: None,
        };
        secrets.first()?;
        let named = Some(secrets.iter().cloned().collect());
        let mut verbs = self.verbs().to_vec();
        if self == Self::Write && unscoped_create {
            verbs.retain(|verb| *verb != "create");
            return Some(vec![rule(vec!["create"], None), rule(verbs, named)]);
        }
        Some(vec![rule(verbs, named)])
    }
}

/// A compiled CEL expression over `object` that gives a list of Secret names.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct NamesExpression(Arc<cel::Program>);

static FUNCTIONS: LazyLock<cel::Context<'static>> =
    LazyLock::new(|| cel::Context::default().with_all());

impl TryFrom<String> for NamesExpression {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let program = cel::Program::compile(&source)
            .map_err(|error| format!("{source:?} is not valid CEL: {error}"))?;
        // There is no type checker, but a trial finds unknown names and a result of the wrong type.
        let sample = json!({"metadata": {"name": "a", "namespace": "a"}, "spec": {}});
        match program.execute(&scope(&sample)?) {
            Err(error @ cel::ExecutionError::UndeclaredReference(_)) => {
                Err(format!("{source:?} is not valid CEL: {error}; the workload is `object`"))
            }
            Ok(cel::Value::List(_)) | Err(_) => Ok(Self(Arc::new(program))),
            Ok(_) => Err(format!("{source:?} must give a list; put the name in [ ]")),
        }
    }
}

fn scope(object: &Value) -> Result<cel::Context<'static>, String> {
    let mut scope = FUNCTIONS.new_inner_scope();
    scope.add_variable("object", object).map_err(|error| error.to_string())?;
    Ok(scope)
}

impl NamesExpression {
    fn evaluate(&self, scope: &cel::Context) -> Result<Vec<String>, String> {
        // The interpreter runs on tenants' input, and its fault must stay that one workload's.
        let result = catch_unwind(AssertUnwindSafe(|| self.0.execute(scope)))
            .map_err(|_| "the expression could not be evaluated")?;
        let items = match result {
            Ok(cel::Value::List(items)) => items,
            Ok(_) => return Err("the result is not a list".into()),
            Err(error @ cel::ExecutionError::NoSuchKey(_)) => return Err(error.to_string()),
            // Other errors quote values, and a workload's spec may hold something private.
            Err(_) => return Err("a field has a type that the expression does not expect".into()),
        };
        let name = |item: &cel::Value| match item {
            cel::Value::String(name) => Ok(name.to_string()),
            _ => Err("the list holds something other than a string".into()),
        };
        items.iter().map(name).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub access: Access,
    pub secret: String,
    pub derived: bool,
}

/// A workload, reduced to the Secrets that it needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub created: Option<Timestamp>,
    pub terminating: bool,
    pub needs: BTreeSet<Need>,
    /// Names that it asks for and may never have.
    pub refused: Vec<Violation>,
    /// Why its needs could not be computed. It then has none.
    pub failure: Option<String>,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl Workload {
    pub fn read(kind: &WorkloadKind, object: &DynamicObject) -> Self {
        let meta = &object.metadata;
        let mut workload = Self {
            kind: kind.kind.clone(),
            namespace: meta.namespace.clone().unwrap_or_default(),
            name: meta.name.clone().unwrap_or_default(),
            uid: meta.uid.clone().unwrap_or_default(),
            created: meta.creation_timestamp.as_ref().map(|time| time.0),
            terminating: meta.deletion_timestamp.is_some(),
            ..Self::default()
        };
        match evaluate(kind, object) {
            Err(failure) => workload.failure = Some(shorten(&failure, 200)),
            Ok(needs) => needs.into_iter().for_each(|need| match refusal(&need) {
                Some(violation) => workload.refused.push(violation),
                None => drop(workload.needs.insert(need)),
            }),
        }
        workload
    }

    /// What its author must hold: the names that are not derived, and that `old` did not ask for.
    pub fn newly_asks<'a>(&'a self, old: Option<&'a Workload>) -> impl Iterator<Item = &'a Need> {
        let asked_before = move |need: &Need| old.is_some_and(|old| old.needs.contains(need));
        self.needs.iter().filter(move |need| !need.derived && !asked_before(need))
    }
}

/// What the expressions are given as `object`.
fn visible(kind: &WorkloadKind, object: &DynamicObject) -> Result<Value, String> {
    let read = |mask: &FieldMask, json: &Value| {
        mask.read(json, VALUES_TO_DECODE).map_err(|error| error.to_string())
    };
    let mask = fields_read([kind]);
    let data = read(&mask, &object.data)?;
    // Only what the webhook reviews is visible.
    let meta = &object.metadata;
    let metadata = json!({
        "name": meta.name,
        "namespace": meta.namespace,
        "labels": meta.labels.as_ref().unwrap_or(&BTreeMap::new()),
        "annotations": meta.annotations.as_ref().unwrap_or(&BTreeMap::new()),
    });
    let metadata = mask.field("metadata").map(|mask| read(mask, &metadata)).transpose()?;
    if data.count + metadata.as_ref().map_or(0, |it| it.count) > MAX_VALUES_READ {
        return Err(format!("the fields that name its Secrets hold over {MAX_VALUES_READ} values"));
    }
    let mut visible = match data.value {
        Value::Object(fields) => fields,
        _ => Default::default(),
    };
    visible.extend(metadata.map(|it| ("metadata".into(), it.value)));
    Ok(visible.into())
}

fn evaluate(kind: &WorkloadKind, object: &DynamicObject) -> Result<BTreeSet<Need>, String> {
    let scope = scope(&visible(kind, object)?)?;
    let mut needs = BTreeSet::new();
    for (i, rule) in kind.secrets.iter().enumerate() {
        let names = rule.names.evaluate(&scope).map_err(|why| format!("secrets[{i}]: {why}"))?;
        let names = names.into_iter().filter(|name| !name.trim().is_empty());
        needs.extend(names.map(|secret| Need {
            access: rule.access,
            secret,
            derived: rule.derived,
        }));
    }
    match needs.len() {
        count if count > MAX_PER_WORKLOAD => {
            Err(format!("it names {count} Secrets, and the limit is {MAX_PER_WORKLOAD}"))
        }
        _ => Ok(needs),
    }
}

fn refusal(need: &Need) -> Option<Violation> {
    let refuse =
        |reason, rule, remedy| Violation::new(reason, "Secret", &need.secret, rule, remedy);
    if !names::is_dns_subdomain(&need.secret) {
        return Some(refuse(
            Reason::InvalidSecretName,
            "is not a Secret's name",
            "correct the reference",
        ));
    }
    (need.access == Access::Write && need.secret.starts_with(names::RESERVED_SECRET_PREFIX)).then(
        || {
            refuse(
                Reason::ReservedSecret,
                "starts with tenure-, and those are never writable",
                "rename the Secret, or the workload that it is named after",
            )
        },
    )
}

/// The union of what one operator's workloads in one namespace need.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allowlist {
    /// Each Secret, with the workloads that cause it.
    pub secrets: BTreeMap<(Access, String), BTreeSet<String>>,
    /// Workloads that get less than they ask for, and why.
    pub faults: Vec<String>,
}

impl Allowlist {
    pub fn of<'a>(workloads: impl IntoIterator<Item = &'a Workload>) -> Self {
        // Oldest first, so that at the limit a newcomer cannot push out another's names.
        let mut workloads: Vec<_> = workloads.into_iter().collect();
        workloads.sort_by_key(|workload| (workload.created, &workload.kind, &workload.name));
        let mut list = Self::default();
        for workload in workloads {
            list.faults.extend(workload.failure.iter().map(|why| format!("{workload}: {why}")));
            list.faults.extend(workload.refused.iter().map(|why| format!("{workload}: {why}")));
            if !list.has_room_for(workload) {
                list.faults
                    .push(format!("{workload}: the allowlist would exceed {MAX_PER_ROLE} Secrets"));
                continue;
            }
            for need in &workload.needs {
                let causes = list.secrets.entry((need.access, need.secret.clone())).or_default();
                causes.insert(workload.to_string());
            }
        }
        list
    }

    fn has_room_for(&self, workload: &Workload) -> bool {
        self.secrets.len() + workload.needs.len() <= MAX_PER_ROLE
            || Access::ALL.into_iter().all(|access| {
                let mut names = self.names(access);
                let needs = workload.needs.iter().filter(|need| need.access == access);
                names.extend(needs.map(|need| need.secret.clone()));
                names.len() <= MAX_PER_ROLE
            })
    }

    pub fn names(&self, access: Access) -> BTreeSet<String> {
        self.secrets.keys().filter(|(a, _)| *a == access).map(|(_, name)| name.clone()).collect()
    }
}

/// Whether `rules` allow `verb` on a Secret, or with `None` on every Secret.
pub fn allows(rules: &[PolicyRule], verb: &str, secret: Option<&str>) -> bool {
    rules.iter().any(|rule| covers(rule, "", "secrets", verb, secret))
}

/// Whether `new` allows anything that `old` does not.
pub fn widens(old: &[PolicyRule], new: &[PolicyRule]) -> bool {
    new.iter().filter(|rule| !old.contains(rule)).any(|rule| {
        let mut names: Vec<_> =
            list(&rule.resource_names).iter().map(|n| Some(n.as_str())).collect();
        if names.is_empty() {
            names.push(None);
        }
        let is_new = |group: &str, resource: &str, verb: &str| {
            names
                .iter()
                .any(|name| !old.iter().any(|had| covers(had, group, resource, verb, *name)))
        };
        list(&rule.api_groups).iter().any(|group| {
            let mut resources = list(&rule.resources).iter();
            resources.any(|resource| rule.verbs.iter().any(|verb| is_new(group, resource, verb)))
        })
    })
}

fn covers(rule: &PolicyRule, group: &str, resource: &str, verb: &str, name: Option<&str>) -> bool {
    let has = |words: &[String], word: &str| words.iter().any(|w| w == word || w == "*");
    let names = list(&rule.resource_names);
    has(list(&rule.api_groups), group)
        && has(list(&rule.resources), resource)
        && has(&rule.verbs, verb)
        && (names.is_empty() || name.is_some_and(|name| names.iter().any(|n| n == name)))
}

fn list(words: &Option<Vec<String>>) -> &[String] {
    words.as_deref().unwrap_or_default()
}

#[cfg(test)]
mod tests;
