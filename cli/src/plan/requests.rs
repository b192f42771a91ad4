//! Planning the deletion of a NamespaceRequest, and what a forecast says of a tenant's requests.

use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use tenure_shared::{
    api::DeletionStage,
    names,
    plan::{
        Observed,
        forecast::{Forecast, forecast},
        status,
    },
    reason::Reason,
    request::StoredRequest,
    tenant::Tenant,
};

use super::{Entry, changes, delete::destroy, warnings};
use crate::{cluster::Cluster, contents::TeamContents, fleet::Fleet, reference::Reference};

/// Each request that would stop being Ready, or would not become so.
pub fn not_ready(before: &[Arc<StoredRequest>], end: &Forecast) -> Vec<String> {
    let tell = |request: &StoredRequest| {
        let why = status::summary(&request.status)
            .filter(|it| it.status != "True" && it.reason != Reason::WorkloadsUnknown)?;
        let was = before.iter().find(|it| it.name == request.name);
        let is_known = was.and_then(|it| status::summary(&it.status)).is_some_and(|was| {
            (&was.reason, was.observed_generation) == (&why.reason, why.observed_generation)
        });
        let (name, phase) = (&request.name, status::phase(&request.status, false));
        (!is_known).then(|| format!("NamespaceRequest {name} would be {phase}: {}", why.message))
    };
    end.requests.iter().filter_map(tell).collect()
}

/// `doomed` holds all that goes at once, this request included.
pub async fn take_down(
    cluster: &Cluster,
    fleet: &Fleet,
    doomed: &[Reference],
    tenant: &Tenant,
    request: &StoredRequest,
    entry: &mut Entry,
) -> Result<()> {
    let (config, now) = (&fleet.config, Timestamp::now());
    let contents = TeamContents::read(cluster, fleet, fleet, tenant).await?;
    let mut observed = fleet.observed(tenant, &contents);
    observed.policies = cluster.policies().await?;
    let goes = |it: &StoredRequest| doomed.binary_search(&it.into()).is_ok();

    let first = forecast(config, tenant, deleting(&observed, goes, now, &[]), now);
    let waiting = first.requests.iter().find(|it| it.name == request.name);
    let consents = [names::CONFIRM_DELETE, names::PURGE_NOW];
    let end = forecast(config, tenant, deleting(&observed, goes, now, &consents), now);

    let own = request.status.namespace.as_ref();
    let Some((name, fate)) = own.and_then(|name| end.namespaces.get_key_value(name)) else {
        entry.warnings.push("it has no namespace, so nothing else is touched".into());
        return Ok(());
    };
    entry.unknown.extend(contents.unknown());
    let mut told = Entry::scratch();
    if fate.state.is_none() {
        entry.warnings.push(beginning(waiting, now));
        destroy(cluster, name, &mut told).await?;
    } else {
        told.effects.push(changes::leaving(name));
        told.effects.extend(changes::in_namespace(config, contents.of(name), fate));
        told.warnings.extend(warnings::foreign_bindings(contents.of(name)));
    }
    entry.absorb(told, Some(name));

    // What the others gain is told once, with the last of the tenant's requests that go.
    let going = fleet.requests_of(tenant).iter().filter(|it| goes(it));
    let freed: Vec<_> =
        going.filter_map(|it| Some((&it.name, it.status.namespace.as_ref()?))).collect();
    if freed.iter().all(|(other, _)| **other <= request.name) {
        for (name, forecast) in &end.namespaces {
            if !freed.iter().any(|(_, namespace)| *namespace == name) {
                let effects = changes::in_namespace(config, contents.of(name), forecast);
                entry.absorb(Entry { effects, ..Entry::scratch() }, Some(name));
            }
        }
    }
    Ok(())
}

fn deleting(
    observed: &Observed,
    goes: impl Fn(&StoredRequest) -> bool,
    now: Timestamp,
    consents: &[&str],
) -> Observed {
    let mut observed = observed.clone();
    for request in observed.requests.all.iter_mut().filter(|it| goes(it)).map(Arc::make_mut) {
        request.deleted.get_or_insert(now);
        let uid = &request.uid;
        request.annotations.extend(consents.iter().map(|key| (key.to_string(), uid.clone())));
    }
    observed
}

/// When its namespace would be destroyed, given the request as its deletion would first leave it.
fn beginning(request: Option<&StoredRequest>, now: Timestamp) -> String {
    let Some(StoredRequest { home, name, status, .. }) = request else {
        return "this begins at once, with no grace period".into();
    };
    let it = format!("-n {home} nsreq/{name}");
    match (status.deletion, &status.purge_after) {
        (Some(DeletionStage::Held), _) => format!(
            "it would be held, as too many of the tenant's requests would be deleted at once or it \
             is held already; kubectl tenure confirm-delete {it} lets it go on"
        ),
        (Some(DeletionStage::Waiting), Some(until)) => format!(
            "this begins after {:#}; to keep the namespace until then: kubectl tenure retain {it}",
            SignedDuration::from_secs(until.0.as_second().saturating_sub(now.as_second()).max(0))
        ),
        _ => "this begins at once, with no grace period".into(),
    }
}
