//! A forecast as a list of effects: the difference between how things are and where it ends.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenure_shared::{
    api::Part,
    config::Config,
    names,
    namespace::{NamespaceState, POD_SECURITY_PREFIX},
    plan::{
        ProviderPlan,
        children::{self, Child, ChildKind},
        forecast::NamespaceForecast,
    },
    providers::{ProviderModel, Resource, Settings, storage::limits::Size},
    rules,
    tenant::Tenant,
};

use super::{
    Action, Effect,
    diff::{self, FieldChange},
};
use crate::{
    contents::{self, Contents},
    profile_contents::ProfileContents,
};

const COPY: &str = "a copy of the home's";
const KEPT: &str = "access is withdrawn; the data stays until the tenant is deleted";

pub fn of_namespace(
    config: &Config,
    tenant: &Tenant,
    before: Option<&NamespaceState>,
    after: &NamespaceState,
) -> Option<Effect> {
    let action = match before {
        None => Action::Create,
        Some(before) if before == after => return None,
        Some(before) if rules::holds(config, tenant, before) => Action::Change,
        Some(_) => Action::Adopt,
    };
    // Tenure's own marks, and the labels that follow `enforce`, would bury the rest.
    let enforce = format!("{POD_SECURITY_PREFIX}enforce");
    let is_telling = |key: &str| {
        [&*enforce, names::DELETION_PROTECTION, names::RULES_LABEL, names::SUSPENSION]
            .contains(&key)
            || key.starts_with(names::RULE_PREFIX)
            || !(key.starts_with("tenure.dev/") || key.starts_with(POD_SECURITY_PREFIX))
    };
    let absent = NamespaceState::bare(&after.name);
    let before = before.unwrap_or(&absent);
    let maps = [
        ("labels", &before.labels, &after.labels),
        ("annotations", &before.annotations, &after.annotations),
    ];
    let changes = maps.into_iter().flat_map(|(map, from, to)| {
        let edits = diff::edits(from, to).into_iter().filter(|(key, _)| is_telling(key));
        edits.map(move |(key, value)| FieldChange {
            field: format!("{map}[{key}]"),
            from: json!(from.get(&key)),
            to: json!(value),
        })
    });
    let disowned = (before.owners != after.owners).then(|| FieldChange {
        field: "ownerReferences".into(),
        from: before.owners.join(", ").into(),
        to: Value::Null,
    });
    let effect = action.on("Namespace", &after.name).with(changes.chain(disowned).collect());
    Some(match before.mark().filter(|mark| action == Action::Adopt && !mark.retained) {
        Some(holder) => effect.noting(format!("displaces {}", holder.tenant)),
        None => effect,
    })
}

/// For a namespace whose entry or request goes.
pub fn leaving(namespace: &str) -> Effect {
    let note = "access is withdrawn; it keeps its contents, and counts toward the budget";
    Action::Retain.on("Namespace", namespace).noting(note)
}

/// What becomes of Tenure's objects, and of the copies of Secrets, in one namespace.
pub fn in_namespace(
    config: &Config,
    contents: &Contents,
    forecast: &NamespaceForecast,
) -> Vec<Effect> {
    let copy = |(name, is_written): (&String, &bool)| {
        let on = |action: Action| action.on("Secret", name);
        let source = name.strip_prefix(names::SHARED_SECRET_PREFIX);
        let note = source.map_or(COPY.into(), |it| format!("a copy of {}/{it}", config.namespace));
        let exists = contents.secrets.contains_key(name)
            || contents.profile_contents.secrets.contains_key(name);
        match (exists, is_written) {
            (false, false) => None,
            (true, false) => Some(on(Action::Remove)),
            (false, true) => Some(on(Action::Create).noting(note)),
            (true, true) => Some(on(Action::Change).noting(note)),
        }
    };
    let mut effects = of_objects(contents, &forecast.objects);
    effects.extend(of_profile_objects(config, &contents.profile_contents, forecast));
    effects.extend(forecast.secrets.iter().filter_map(copy));
    if let Some(after) = &forecast.pull_secrets {
        let before = contents.profile_contents.account.as_ref().map(|it| &it.pull_secrets);
        let changes = diff::between("imagePullSecrets", &json!(before), &json!(after));
        effects.push(Action::Change.on("ServiceAccount", "default").with(changes));
    }
    effects
}

/// Each is compared with what was last asked for, since the API server adds fields of its own.
fn of_profile_objects(
    config: &Config,
    has: &ProfileContents,
    forecast: &NamespaceForecast,
) -> Vec<Effect> {
    let effect = |((kind, name), after): (&(usize, String), &Option<Value>)| {
        let on = |action: Action| action.on(&config.object_kinds[*kind].kind, name);
        let asked = has.asked.iter().find(|(of, it)| of == kind && it["metadata"]["name"] == *name);
        match (has.objects.iter().any(|it| it.kind == *kind && it.name == *name), after, asked) {
            (_, None, _) => on(Action::Remove),
            (false, ..) => on(Action::Create),
            (true, Some(after), Some((_, before))) if before != after => {
                let mut changes = diff::between("", before, after);
                changes.retain(|change| !change.field.contains(names::APPLIED));
                on(Action::Change).with(changes)
            }
            (true, ..) => on(Action::Change).noting("put back as the profile has it"),
        }
    };
    forecast.profile_objects.iter().map(effect).collect()
}

/// A forecast does not know what a Secret holds, so it misses that a copy follows such a change.
pub fn of_followers(
    of_providers: &[Effect],
    contents: &Contents,
    forecast: &NamespaceForecast,
) -> Vec<Effect> {
    let copies = contents.secrets.iter().filter(|(_, copy)| copy.is_guarded);
    let untouched = copies.filter(|(name, _)| !forecast.secrets.contains_key(*name));
    let names = untouched.map(|(name, _)| name.as_str());
    let follows = |name: &&str| {
        of_providers
            .iter()
            .any(|it| (it.action, &*it.kind, &*it.name) == (Action::Change, "Secret", name))
    };
    names.filter(follows).map(|name| Action::Change.on("Secret", name).noting(COPY)).collect()
}

/// A binding is replaced to change its role, which to a reader is one change.
fn of_objects(
    contents: &Contents,
    written: &BTreeMap<(ChildKind, String), Option<Child>>,
) -> Vec<Effect> {
    let effect = |((kind, name), after): (&(ChildKind, String), &Option<Child>)| {
        let before = contents.marked().find(|it| it.kind == *kind && it.name == *name);
        let (action, from, to) = match (before, after) {
            (None, None) => return None,
            (Some(_), None) => return Some(Action::Remove.on(kind, name)),
            (None, Some(after)) => (Action::Create, &Value::Null, &after.content),
            (Some(before), Some(after)) => {
                (Action::Change, contents.fields(before), &after.content)
            }
        };
        let mut changes = diff::between("", &gist(*kind, from), &gist(*kind, to));
        changes.retain(|change| !diff::respells(change));
        // An operator's binding always names its own Role and account.
        changes.retain(|_| *kind != ChildKind::RoleBinding || to["roleRef"]["kind"] != "Role");
        // A share is also written only to be marked as one, or is lowered and raised again.
        let is_idle = *kind == ChildKind::ResourceQuota
            && action == Action::Change
            && changes.is_empty()
            && after.as_ref().is_some_and(|it| it.share.is_some());
        (!is_idle).then(|| action.on(kind, name).with(changes))
    };
    let mut written: Vec<_> = written.iter().collect();
    // The boundary, the owners, the groups and then the operators: the order of a set-up.
    written.sort_by_key(|&((kind, name), _)| {
        let operator = children::operator_of(name).filter(|_| kind.grants_access());
        (operator, *kind, name != names::OWNERS)
    });
    written.into_iter().filter_map(effect).collect()
}

/// The part of an object that a reader cares for.
fn gist(kind: ChildKind, fields: &Value) -> Value {
    match kind {
        _ if fields.is_null() => Value::Null,
        ChildKind::ResourceQuota => fields["spec"]["hard"].clone(),
        ChildKind::LimitRange => {
            let by_type = contents::items(&fields["spec"]["limits"]).iter().map(|limit| {
                let mut bounds = limit.clone();
                json_patch::merge(&mut bounds, &json!({"type": null}));
                (contents::text(&limit["type"]), bounds)
            });
            Value::from_iter(by_type)
        }
        ChildKind::NetworkPolicy => json!({"from": fields["spec"]["ingress"][0]["from"]}),
        ChildKind::Role => json!({"secrets": contents::secret_names(fields)}),
        ChildKind::RoleBinding => {
            json!({"role": fields["roleRef"]["name"], "subjects": contents::subjects(fields)})
        }
    }
}

/// The plugin has no credentials for the providers, so it goes by the tenant's records.
pub fn of_providers(
    config: &Config,
    old: Option<&Tenant>,
    new: &Tenant,
    plans: &BTreeMap<Part, ProviderPlan>,
) -> Vec<Effect> {
    let plans = plans.iter().filter_map(|(part, plan)| Some((part.provider()?, plan)));
    plans.flat_map(|(provider, plan)| of_provider(config, provider, old, new, plan)).collect()
}

fn names(resources: &[Resource]) -> impl Iterator<Item = &String> {
    resources.iter().map(|resource| &resource.name)
}

fn of_size_limit(tenant: &Tenant, [from, to]: [Option<&Size>; 2]) -> Option<Effect> {
    let (action, note) = match (from, to) {
        _ if from.map(|it| it.bytes) == to.map(|it| it.bytes) => return None,
        (None, _) => (Action::Create, "on all its buckets together"),
        (_, None) => (Action::Remove, "its buckets may hold any amount"),
        _ => (Action::Change, "nothing is deleted; writes are refused while its buckets hold more"),
    };
    let [from, to] = [from, to].map(|size| json!(size.map(|it| &it.amount)));
    Some(
        action
            .on("SizeLimit", &tenant.slug)
            .with(diff::between("maxSize", &from, &to))
            .noting(note),
    )
}

fn of_provider(
    config: &Config,
    provider: &dyn ProviderModel,
    old: Option<&Tenant>,
    new: &Tenant,
    plan: &ProviderPlan,
) -> Vec<Effect> {
    // The provider does nothing then, and the tenant's condition says so.
    let Ok(has) = provider.holdings(new) else { return Vec::new() };
    let kind = provider.names().kind;
    let was = old.and_then(|old| old.spec.as_ref().ok());
    let mut before = was.map(|was| provider.resources(config, new, was)).unwrap_or_default();
    before.retain(|resource| has.granted.contains(&resource.name));
    // The profile may be changing too, so the limits that it gave are the record's.
    let mut had = ProviderPlan { resources: before, max_size: None, ..plan.clone() };
    provider.keep_limits(new, &mut had);
    let ProviderPlan { resources: before, max_size: size_before, .. } = had;

    let in_force = |resource: &Resource| json!(provider.settings_in_force(new, resource));
    let effect = |resource @ Resource { name, settings }: &Resource| {
        let stated = || diff::between("", &Value::Null, &json!(settings));
        let on = |action: Action| action.on(kind, name);
        // The spec alone does not tell what a profile's limits and the chart's list make of it.
        let resolved = || match settings {
            Settings::Database { profile, extensions, .. }
                if *profile != Default::default() || !extensions.is_empty() =>
            {
                diff::between("", &Value::Null, &in_force(resource))
            }
            _ => Vec::new(),
        };
        Some(match (before.iter().find(|it| it.name == *name), has.existing.contains(name)) {
            (Some(had), _) if in_force(had) == in_force(resource) => return None,
            (Some(had), _) => {
                on(Action::Change).with(diff::between("", &in_force(had), &in_force(resource)))
            }
            (None, true) if plan.accepts_loss => {
                on(Action::Create).noting("empty, if it is what has vanished")
            }
            (None, true) if old.is_some() => {
                on(Action::Change).with(resolved()).noting("access returns, with its data")
            }
            // An export carries its records, and what they name is never silently made again.
            (None, true) => {
                on(Action::Adopt).with(stated()).noting("as recorded; it must still exist")
            }
            (None, false) if plan.adopts => {
                on(Action::Adopt).with(stated()).noting("or create, if there is none")
            }
            (None, false) => on(Action::Create).with(resolved()),
        })
    };
    let mut effects: Vec<_> = plan.resources.iter().filter_map(effect).collect();
    let left = before.iter().filter(|had| !plan.resources.iter().any(|it| it.name == had.name));
    effects.extend(left.map(|had| Action::Retain.on(kind, &had.name).noting(KEPT)));
    let sizes = [size_before.as_ref(), plan.max_size.as_ref()];
    effects.extend(of_size_limit(new, sizes).filter(|_| !plan.resources.is_empty()));

    let Some(secret) = provider.names().secret else { return effects };
    let rotates = provider.issues_credentials(config)
        && was.is_some_and(|was| was.credentials_revision != plan.credentials_revision);
    effects.extend(match (before.is_empty(), plan.resources.is_empty()) {
        (true, false) => Some(Action::Create.on("Secret", secret)),
        (false, true) => Some(Action::Remove.on("Secret", secret)),
        (false, false) if rotates => {
            Some(Action::Change.on("Secret", secret).noting("new credentials"))
        }
        (false, false) if !names(&before).eq(names(&plan.resources)) => Some(
            Action::Change
                .on("Secret", secret)
                .noting(format!("the {}s that it names", provider.names().noun)),
        ),
        _ => None,
    });
    effects
}
