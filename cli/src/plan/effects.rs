//! What the controller would write for a new or changed tenant, and whom that would hurt.

use anyhow::Result;
use serde_json::{Value, json};
use tenure_shared::{
    allowlist::Allowlist,
    amount::Amount,
    api::{Amounts, DeletionStage, Part},
    config::Config,
    gate::Policies,
    namespace::{NamespaceState, POD_SECURITY_PREFIX},
    plan::{
        Boundary, NamespaceEdit,
        access::OperatorAccess,
        children::{self, Change, Child, ChildKind},
        deletion,
    },
    process, record,
    rules::{self, Claim},
    tenant::Tenant,
    violation::Reason,
};

use super::{Action, Effect, Entry, delete::Deletion, diff, providers};
use crate::{
    cluster::{Cluster, OrCannot},
    contents::{self, Contents},
    fleet::Fleet,
    quota,
};

#[derive(Clone, Copy)]
pub struct Transition<'a> {
    /// As it would be once the files are applied.
    pub fleet: &'a Fleet,
    pub policies: &'a Policies,
    pub old: Option<&'a Tenant>,
    pub new: &'a Tenant,
}

pub async fn foresee(cluster: &Cluster, change: Transition<'_>, entry: &mut Entry) -> Result<()> {
    let Transition { fleet, old, new, .. } = change;
    if new.deleted.is_some() && old.is_some_and(deletion::destroys) && !deletion::destroys(new) {
        entry.warnings.push("it is being deleted, so it would be retained and go at once".into());
        return Deletion::of(fleet, &[]).take_down(cluster, new, entry).await;
    }
    let Some(boundary) = change.boundary(&mut entry.warnings) else { return Ok(()) };
    // One that only the files bring has no UID, and holds nothing yet.
    let existing = change.namespace().filter(|namespace| !namespace.uid.is_empty());
    let contents = match existing {
        Some(namespace) => Contents::read(cluster, &change.fleet.config, &namespace.name).await?,
        None => Contents::default(),
    };
    change.converge(&boundary, &contents, entry);
    if let Some(namespace) = existing {
        let pods =
            refused_pods(cluster, &fleet.config, namespace, boundary.edit(Some(namespace))).await;
        match pods {
            Ok(warnings) => entry.warnings.extend(warnings),
            Err(error) => entry.unknown.push(format!("{error:#}")),
        }
        if let Err(error) = exceeded_quota(cluster, namespace, &boundary, &contents, entry).await {
            entry.unknown.push(format!("whether use exceeds the quota: {error:#}"));
        }
    }
    Ok(())
}

async fn refused_pods(
    cluster: &Cluster,
    config: &Config,
    namespace: &NamespaceState,
    mut edit: NamespaceEdit,
) -> Result<Vec<String>> {
    edit.labels.retain(|key, _| key.starts_with(&format!("{POD_SECURITY_PREFIX}enforce")));
    edit.annotations.clear();
    if edit.is_empty() {
        return Ok(Vec::new());
    }
    let warnings = process::pod_security_warnings(&cluster.client, &namespace.name, &edit).await;
    warnings.or_cannot(format_args!(
        "tell which pods the level would refuse, which takes patch on the namespace and the ClusterRole {}-restore",
        config.name
    ))
}

async fn exceeded_quota(
    cluster: &Cluster,
    namespace: &NamespaceState,
    boundary: &Boundary,
    contents: &Contents,
    entry: &mut Entry,
) -> Result<()> {
    let quotas = contents.objects.iter().filter(|(seen, _)| seen.kind == ChildKind::ResourceQuota);
    let is_in_force = |key: &str, hard: &Amount| {
        let mut ours = quotas.clone().filter(|(seen, _)| seen.marked);
        ours.any(|(_, quota)| {
            quota::Use::of(quota)
                .iter()
                .any(|it| it.resource == key && it.hard.millis() == hard.millis())
        })
    };
    let mut new: Amounts = boundary.quota.clone();
    new.retain(|key, hard| !is_in_force(key, hard));
    let quotas: Vec<_> = quotas.map(|(_, quota)| quota).collect();
    for usage in quota::measure(cluster, &namespace.name, &quotas, &new).await? {
        if usage.is_exceeded() {
            entry.warnings.push(format!(
                "use already exceeds the new quota: {usage}; what exists stays, and more is refused"
            ));
        } else if usage.used.is_none() {
            entry.unknown.push(format!("how much of {} is in use", usage.resource));
        }
    }
    Ok(())
}

impl Transition<'_> {
    fn namespace(&self) -> Option<&NamespaceState> {
        self.fleet.namespaces.get(&self.new.target)
    }

    /// `None`, with a warning, if the controller would leave the tenant as it is.
    fn boundary(&self, warnings: &mut Vec<String>) -> Option<Boundary> {
        let (config, tenant) = (&self.fleet.config, self.new);
        let facts = self.fleet.surroundings(tenant);
        let found = rules::check(config, tenant, facts);
        let stays: Vec<_> = found
            .blocking()
            .map(|why| format!("it would be Degraded and left as it is: {why}"))
            .collect();
        let waits = rules::claim(config, tenant, facts.namespace) == Claim::Wait
            || facts.namespace.is_some_and(|namespace| namespace.terminating);
        if tenant.deleted.is_some() {
            warnings.push("it is being deleted, and an apply does not undo that".into());
        }
        if matches!(tenant.status.deletion, Some(DeletionStage::Purging | DeletionStage::Retaining))
        {
            return None;
        }
        if !stays.is_empty() {
            warnings.extend(stays);
            return None;
        }
        if waits {
            warnings.push(format!(
                "it would be Pending: namespace {} is missing or terminating",
                tenant.target
            ));
            return None;
        }
        let clamped = found.violations.iter().filter(|it| it.reason == Reason::QuotaAboveCeiling);
        warnings
            .extend(clamped.map(|why| format!("it would be Degraded, and get the ceiling: {why}")));
        let fresh: Vec<_> =
            found.warnings.into_iter().filter(|it| !warnings.contains(it)).collect();
        warnings.extend(fresh);

        // Its groups are bound once the Organization is recorded, whatever id that gets.
        let mut provisioned = tenant.clone();
        if tenant.involves(config, Part::Identity) && !tenant.has_record(Part::Identity) {
            let record = json!(record::IdentityRecord {
                tenant_id: "to come".into(),
                slug: tenant.slug.clone()
            });
            provisioned.annotations.insert(record::annotation(Part::Identity), record.to_string());
        }
        let (spec, profile) = (tenant.spec.as_ref().ok()?, facts.profile?.as_ref().ok()?);
        Some(Boundary::of(config, &provisioned, spec, profile, facts.namespace))
    }

    fn converge(&self, boundary: &Boundary, contents: &Contents, entry: &mut Entry) {
        entry.effects.extend(self.claim(boundary));
        let mut wanted = boundary.children();
        wanted.extend(self.access(boundary, contents, &mut entry.warnings));
        let is_taken = |child: &&Child| {
            contents.objects.iter().any(|(seen, _)| child.is(seen) && !seen.marked)
        };
        if let Some(Child { kind, name, .. }) = wanted.iter().find(is_taken) {
            return entry.warnings.push(format!(
                "it would be Degraded: {kind} {name} exists and is not Tenure's; delete or rename it"
            ));
        }
        let seen: Vec<_> = contents.marked().collect();
        for change in children::changes(&wanted, &seen, false) {
            // A binding is replaced to change its role, which to a reader is one change.
            let change = match change {
                Change::Delete(old) if wanted.iter().any(|child| child.is(old)) => continue,
                Change::Create(child) => match seen.iter().find(|old| child.is(old)) {
                    Some(old) => Change::Update(child, old),
                    None => Change::Create(child),
                },
                other => other,
            };
            let (action, kind, name, from, to) = match change {
                Change::Create(child) => {
                    (Action::Create, child.kind, &child.name, &Value::Null, &child.content)
                }
                Change::Update(child, seen) => {
                    (Action::Change, child.kind, &child.name, contents.fields(seen), &child.content)
                }
                Change::Delete(seen) => {
                    (Action::Remove, seen.kind, &seen.name, &Value::Null, &Value::Null)
                }
            };
            let mut changes = diff::between("", &gist(kind, from), &gist(kind, to));
            changes.retain(|change| !diff::respells(change));
            // An operator's binding always names its own Role and account.
            changes.retain(|_| kind != ChildKind::RoleBinding || to["roleRef"]["kind"] != "Role");
            entry.effects.push(action.on(kind, name).with(changes));
        }
        let config = &self.fleet.config;
        // Credentials are grants too.
        if self.policies.guard_faults(config, self.namespace()).is_empty() {
            entry.effects.extend(providers::effects(config, self.old, self.new));
        }
    }

    fn claim(&self, boundary: &Boundary) -> Option<Effect> {
        let (name, namespace) = (&self.new.target, self.namespace());
        let edit = boundary.edit(namespace);
        let action = match rules::claim(&self.fleet.config, self.new, namespace) {
            Claim::Create => Action::Create,
            Claim::Take => Action::Adopt,
            _ if edit.is_empty() => return None,
            _ => Action::Change,
        };
        // Tenure's own marks, and the labels that follow `enforce`, would bury the rest.
        let enforce = format!("{POD_SECURITY_PREFIX}enforce");
        let is_telling = |key: &str| {
            key == enforce
                || !(key.starts_with("tenure.dev/") || key.starts_with(POD_SECURITY_PREFIX))
        };
        let absent = NamespaceState::default();
        let seen = namespace.unwrap_or(&absent);
        let maps = [
            ("labels", &edit.labels, &seen.labels),
            ("annotations", &edit.annotations, &seen.annotations),
        ];
        let changes = maps.into_iter().flat_map(|(map, edits, had)| {
            edits.iter().filter(|(key, _)| is_telling(key)).map(move |(key, value)| {
                diff::FieldChange {
                    field: format!("{map}[{key}]"),
                    from: json!(had.get(key)),
                    to: json!(value),
                }
            })
        });
        let effect = action.on("Namespace", name).with(changes.collect());
        Some(match seen.mark().filter(|mark| action == Action::Adopt && !mark.retained) {
            Some(holder) => effect.noting(format!("displaces {}", holder.tenant)),
            None => effect,
        })
    }

    /// The Roles and bindings that would stand. Behind a shut gate they only narrow.
    fn access(
        &self,
        boundary: &Boundary,
        contents: &Contents,
        warnings: &mut Vec<String>,
    ) -> Vec<Child> {
        let config = &self.fleet.config;
        let unguarded = self.policies.guard_faults(config, self.namespace());
        let mut wanted = boundary.bindings.clone();
        if !unguarded.is_empty() {
            warnings.push(format!(
                "nothing new is granted or provisioned while {}",
                unguarded.join(", and ")
            ));
            let narrowed =
                |child: &Child| child.narrowed_to(contents.marked().find(|seen| child.is(seen)));
            wanted = wanted.iter().filter_map(narrowed).collect();
        }
        for (name, operator) in &config.workload_operators {
            if !boundary.operators.contains(name) {
                continue;
            }
            let workloads = contents.workloads_of(name);
            let access = OperatorAccess {
                name,
                operator,
                mark: &boundary.mark,
                allowlist: &Allowlist::of(workloads),
                has_workloads: !workloads.is_empty(),
                seen: &contents.access_of(name),
            };
            let shut = self.policies.gate_faults(config, name, self.namespace());
            if !shut.is_empty() && !access.waiting().is_empty() {
                warnings.push(format!(
                    "{name} would wait for its Secrets, because {}",
                    shut.join(", and ")
                ));
            }
            wanted.extend(if shut.is_empty() {
                access.wanted()
            } else {
                access.narrowed(unguarded.is_empty())
            });
        }
        for workload in contents.served_workloads() {
            let is_served = |name: &String| contents.workloads_of(name).contains(workload);
            if !boundary.operators.iter().any(is_served) {
                warnings.push(format!("the operator of {workload} would lose its access"));
            }
        }
        wanted
    }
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

#[cfg(test)]
mod tests {
    use tenure_shared::{api::TenantProfileSpec, gate::Guard};

    use super::*;
    use crate::{fixtures, plan::Outcome};

    fn enforcing(config: &Config) -> Policies {
        let mut enforced = Policies::default();
        for name in Guard::ALL.map(|guard| guard.policy(config)) {
            let object = |spec| json!({"metadata": {"name": name}, "spec": spec});
            let policy = object(json!({"validations": [{"expression": "x"}]}));
            let binding = object(json!({"policyName": name, "validationActions": ["Deny"]}));
            enforced.policies.push(serde_json::from_value(policy).unwrap());
            enforced.bindings.push(serde_json::from_value(binding).unwrap());
        }
        enforced
    }

    #[test]
    fn nothing_is_granted_or_provisioned_while_a_guard_is_missing() {
        let mut fleet = Fleet::default();
        let keycloak = json!({"url": "", "realm": "", "clientId": "", "groupsPrefix": "",
            "timeoutSeconds": 1, "concurrency": 1, "resyncSeconds": 1});
        fleet.config.identity = serde_json::from_value(keycloak).unwrap();
        fleet.profiles.insert("default".into(), Ok(TenantProfileSpec::default()));
        let new = &fixtures::acme(json!({}));
        let foresee = |policies: &Policies| {
            let change = Transition { fleet: &fleet, policies, old: None, new };
            let mut entry = Entry::new(&(&new.key).into(), None, Outcome::Created);
            let boundary = change.boundary(&mut entry.warnings).unwrap();
            change.converge(&boundary, &Contents::default(), &mut entry);
            let makes = |kind| entry.effects.iter().any(|effect| effect.kind == kind);
            (["Namespace", "RoleBinding", "Organization"].map(makes), entry.warnings.join("\n"))
        };

        let mut policies = enforcing(&fleet.config);
        assert_eq!(foresee(&policies), ([true, true, true], String::new()));
        policies.policies.pop();
        let (made, warnings) = foresee(&policies);
        assert_eq!(made, [true, false, false]);
        assert!(warnings.contains("guard-controller is missing"), "{warnings}");
    }
}
