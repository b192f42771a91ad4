//! Whom a forecast would hurt, and what would keep the tenant from being Ready.

use anyhow::Result;
use serde::Deserialize;
use tenure_shared::{
    amount::Amount,
    api::{Amounts, OBJECTS_READY, Part, SECRET_ACCESS_READY, SUSPENDED, TenantStatus},
    config::{Config, StorageCredentials},
    names,
    namespace::{NamespaceState, POD_SECURITY_PREFIX},
    plan::{NamespaceEdit, adoption, children::ChildKind, forecast::NamespaceForecast, status},
    process,
    reason::Reason,
    suspension,
};

use super::{Action, Effect, Entry, diff, fleet_policy};
use crate::{
    cluster::{Cluster, OrCannot},
    contents::Contents,
    quota,
};

/// In the words of the conditions that the controller would publish.
pub fn not_ready(status: &TenantStatus) -> Vec<String> {
    let names = Part::VARIANTS
        .iter()
        .map(|part| part.condition())
        .chain([SECRET_ACCESS_READY, OBJECTS_READY]);
    let mut parts: Vec<_> = names.filter_map(|name| status.condition(name)).collect();
    parts.extend(status.condition(SUSPENDED).filter(|it| !suspension::is_notice(&it.reason)));
    // An OpenBaoTenant has only the one.
    if parts.is_empty() {
        parts.extend(status::summary(status));
    }
    parts.retain(|it| it.status != "True" && it.reason != Reason::WaitingForNamespace);
    // It is this user who cannot list them, and not the controller.
    parts.retain(|it| it.reason != Reason::WorkloadsUnknown);
    let new = status.conditions.iter().filter(|it| it.reason == Reason::NothingAdopted);
    let phase = status::phase(status, false);
    parts
        .iter()
        .map(|it| format!("it would be {phase}: {}", it.message))
        .chain(new.map(|it| it.message.clone()))
        .collect()
}

/// Those that neither an adoption nor `Retain` takes away.
pub fn foreign_bindings(contents: &Contents) -> impl Iterator<Item = String> {
    let others =
        contents.objects.iter().filter(|(it, _)| it.kind == ChildKind::RoleBinding && !it.marked);
    others.map(|(it, fields)| {
        format!("{}; it is not Tenure's, and stays", adoption::describe_binding(&it.name, fields))
    })
}

pub fn replaced_bucket_policies(config: &Config, effects: &[Effect]) -> Vec<String> {
    let is_rgw =
        config.storage.as_ref().is_some_and(|it| it.credentials == StorageCredentials::Rgw);
    let adopted =
        effects.iter().filter(|it| is_rgw && it.action == Action::Adopt && it.kind == "Bucket");
    let tell = |Effect { name, .. }: &Effect| {
        format!(
            "if bucket {name} is another RGW user's, its owner and its policy are replaced, and all \
             who use it now lose access; its lifecycle rules stay in force"
        )
    };
    adopted.map(tell).collect()
}

/// The workloads whose operator has access now, and would have none.
pub fn stranded_workloads(contents: &Contents, forecast: &NamespaceForecast) -> Vec<String> {
    let is_removed = |kind, name: &str| forecast.objects.get(&(kind, name.into())) == Some(&None);
    let stranded = contents.served_workloads().filter(|(operator, _)| {
        contents.access_of(operator).iter().all(|it| is_removed(it.kind, &it.name))
    });
    stranded.map(|(_, workload)| workload.to_string()).collect()
}

/// What only the API server can tell of a namespace that exists.
pub async fn ask_cluster(
    cluster: &Cluster,
    config: &Config,
    before: &NamespaceState,
    contents: &Contents,
    forecast: &NamespaceForecast,
    entry: &mut Entry,
) {
    match refused_pods(cluster, config, before, forecast).await {
        Ok(warnings) => entry.warnings.extend(warnings),
        Err(error) => entry.unknown.push(format!("{error:#}")),
    }
    let after = forecast.state.as_deref().unwrap_or(before);
    match fleet_policy::broken_rules(cluster, config, before, after).await {
        Ok(warnings) => entry.warnings.extend(warnings),
        Err(error) => entry.unknown.push(format!("what the rules would refuse: {error:#}")),
    }
    fleet_policy::try_objects(cluster, config, &before.name, forecast, entry).await;
    let writes = forecast.profile_objects.values().any(Option::is_some)
        || forecast.secrets.iter().any(|(name, is_written)| *is_written && is_shared(name));
    if writes && contents.profile_contents.is_assumed {
        let what = "whether the profile's objects and Secrets can be written, as you may not read what is there";
        entry.unknown.push(what.into());
    }
    if let Err(error) = exceeded_quota(cluster, &before.name, contents, forecast, entry).await {
        entry.unknown.push(format!("whether use exceeds the quota: {error:#}"));
    }
}

pub fn is_shared(secret: &str) -> bool {
    secret.starts_with(names::SHARED_SECRET_PREFIX)
}

async fn refused_pods(
    cluster: &Cluster,
    config: &Config,
    before: &NamespaceState,
    forecast: &NamespaceForecast,
) -> Result<Vec<String>> {
    let after = forecast.state.as_deref().unwrap_or(before);
    let mut labels = diff::edits(&before.labels, &after.labels);
    labels.retain(|key, _| key.starts_with(&format!("{POD_SECURITY_PREFIX}enforce")));
    if labels.is_empty() {
        return Ok(Vec::new());
    }
    let edit = NamespaceEdit { labels, ..NamespaceEdit::default() };
    let warnings = process::pod_security_warnings(&cluster.client, &before.name, &edit).await;
    warnings.or_cannot(format_args!(
        "tell which pods the level would refuse, which takes patch on the namespace and the ClusterRole {}-restore",
        config.name
    ))
}

async fn exceeded_quota(
    cluster: &Cluster,
    namespace: &str,
    contents: &Contents,
    forecast: &NamespaceForecast,
    entry: &mut Entry,
) -> Result<()> {
    let mut written = forecast.objects.values().flatten();
    let Some(written) = written.find(|it| it.kind == ChildKind::ResourceQuota) else {
        return Ok(());
    };
    let quotas = contents.objects.iter().filter(|(it, _)| it.kind == ChildKind::ResourceQuota);
    let is_in_force = |key: &str, hard: &Amount| {
        let mut ours = quotas.clone().filter(|(it, _)| it.marked);
        ours.any(|(_, quota)| {
            quota::Use::of(quota)
                .iter()
                .any(|it| it.resource == key && it.hard.millis() == hard.millis())
        })
    };
    let mut new = Amounts::deserialize(&written.content["spec"]["hard"])?;
    new.retain(|key, hard| !is_in_force(key, hard));
    let quotas: Vec<_> = quotas.map(|(_, quota)| quota).collect();
    for usage in quota::measure(cluster, namespace, &quotas, &new).await? {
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
