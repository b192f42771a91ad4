//! `suspend` and `resume`. They edit two fields of the spec, and the controller does the rest.

use anyhow::{Result, bail, ensure};
use clap::Args;
use jiff::{SignedDuration, Span, Timestamp, civil::Date, tz::TimeZone};
use serde_json::{Value, json};
use tenure_shared::{
    api::{DeletionStage, PlatformTenantSpec, SUSPENDED},
    config::Config,
    reason::Reason,
    suspension,
    tenant::{Tenant, TenantKind},
};

use crate::{
    args::{Format, duration},
    cluster::Cluster,
    consent::{self, Results},
    output::{Exit, show},
    plan,
    reference::Reference,
    retained::{Patience, stall},
};

#[derive(Debug, Args)]
pub struct SuspensionArgs {
    /// The names of PlatformTenants.
    #[arg(value_name = "TENANT", required = true)]
    tenants: Vec<String>,
    /// Only show the plan, with what would be lost.
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait until the controller has finished.
    #[arg(long)]
    wait: bool,
    /// With --wait: how long.
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
    timeout: SignedDuration,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// Now, or at this time.
    Suspend(Option<Timestamp>),
    /// For good, or until this time.
    Resume(Option<Timestamp>),
}

impl Change {
    /// A merge patch of the spec. A date that is still to come stays, unless another is given.
    fn patch(self, spec: &PlatformTenantSpec, now: Timestamp) -> Value {
        let has_passed = spec.suspend_at.as_ref().is_some_and(|at| at.0 <= now);
        match self {
            Self::Suspend(None) => json!({"suspended": true}),
            // A later date in place of one that has passed must not resume the tenant.
            Self::Suspend(Some(at)) if has_passed => json!({"suspended": true, "suspendAt": at}),
            Self::Suspend(Some(at)) => json!({"suspendAt": at}),
            Self::Resume(None) if !has_passed => json!({"suspended": null}),
            Self::Resume(until) => json!({"suspended": null, "suspendAt": until}),
        }
    }
}

pub async fn run(
    cluster: &Cluster,
    output: Option<Format>,
    change: Change,
    args: &SuspensionArgs,
) -> Result<Exit> {
    let patch = |tenant: &Tenant| {
        let spec = tenant.spec.clone().unwrap_or_default();
        json!({"spec": change.patch(&spec, Timestamp::now())})
    };
    if args.dry_run {
        let mut patches = Vec::new();
        for text in &args.tenants {
            let tenant = find(cluster, text).await?;
            patches.push((tenant.key.clone(), patch(&tenant)));
        }
        return show(output, plan::patch(cluster, &patches).await?);
    }
    // All are edited before any is waited for.
    let mut edited = Vec::new();
    for text in &args.tenants {
        let edit = async {
            let tenant = find(cluster, text).await?;
            consent::edit(cluster, &tenant, patch(&tenant)).await
        };
        edited.push(edit.await);
    }
    let (mut results, patience) = (Results::default(), Patience::of(args.timeout));
    for (text, tenant) in args.tenants.iter().zip(edited) {
        let told = match tenant {
            Ok(tenant) if args.wait => until_done(cluster, tenant, &patience).await,
            edited => edited,
        };
        results.add(text, told.map(|tenant| tell(&tenant, Timestamp::now())));
    }
    show(output, results)
}

/// It reads nothing but the tenant, so that nothing else can stand in a suspension's way.
async fn find(cluster: &Cluster, text: &str) -> Result<Tenant> {
    let key = Reference::parse(text, TenantKind::PlatformTenant, cluster.namespace())?.tenant()?;
    ensure!(key.is_platform(), "a {} cannot be suspended; name a PlatformTenant", key.kind);
    let tenant = cluster.tenant(&Config::default(), &key).await?;
    let has_begun =
        matches!(tenant.status.deletion, Some(DeletionStage::Purging | DeletionStage::Retaining));
    ensure!(!has_begun, "its teardown has begun, so it has lost its access already");
    Ok(tenant)
}

fn is_done(tenant: &Tenant, now: Timestamp) -> bool {
    let reason = tenant.status.condition(SUSPENDED).map(|it| &*it.reason);
    tenant.has_current_status()
        && match tenant.is_suspended(now) {
            true => reason == Some(Reason::Suspended.as_str()),
            false => reason.is_none_or(suspension::is_notice),
        }
}

async fn until_done(cluster: &Cluster, mut tenant: Tenant, patience: &Patience) -> Result<Tenant> {
    while !is_done(&tenant, Timestamp::now()) {
        let condition = tenant.status.condition(SUSPENDED);
        if let Some(why) =
            stall(&tenant).filter(|why| condition.is_some_and(|it| it.message == *why))
        {
            bail!("it needs you before it can go on: {why}");
        }
        patience.wait(&tenant, "it is still under way").await?;
        tenant = cluster.tenant(&Config::default(), &tenant.key).await?;
    }
    Ok(tenant)
}

fn tell(tenant: &Tenant, now: Timestamp) -> String {
    let follow = format!("to follow it: kubectl tenure describe {}", tenant.key.name);
    let due = tenant.spec.as_ref().ok().and_then(|spec| spec.suspension_due(now));
    let due = due.map(|due| format!("it will be suspended at {due}"));
    match (tenant.is_suspended(now), is_done(tenant, now)) {
        (true, true) => {
            tenant.status.condition(SUSPENDED).map(|it| it.message.clone()).unwrap_or_default()
        }
        (true, false) => format!("it is being suspended; {follow}"),
        (false, true) => due.unwrap_or("it is not suspended".into()),
        (false, false) => {
            let was_stopped = tenant
                .status
                .condition(SUSPENDED)
                .is_some_and(|it| !suspension::is_notice(&it.reason));
            let resuming = was_stopped.then(|| format!("it is being resumed; {follow}"));
            match Vec::from_iter(due.into_iter().chain(resuming)) {
                none if none.is_empty() => "it is not suspended".into(),
                both => both.join(", and until then "),
            }
        }
    }
}

/// A time that is still to come: in full, as a day in UTC, or from now.
pub fn future_time(text: &str) -> Result<Timestamp, String> {
    time_after(text, Timestamp::now())
}

fn time_after(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    // A date would also be read out of a time with no zone, which is not what its author meant.
    let day =
        || text.parse::<Date>().ok().filter(|_| !text.contains(':'))?.to_zoned(TimeZone::UTC).ok();
    let later = || now.to_zoned(TimeZone::UTC).checked_add(text.parse::<Span>().ok()?).ok();
    let time = text.parse().ok().or_else(|| Some(day().or_else(later)?.timestamp()));
    match time.and_then(|time: Timestamp| Timestamp::from_second(time.as_second()).ok()) {
        None => Err("write it like 2027-03-01T09:00:00Z, 2027-03-01 or 14d".into()),
        Some(time) if time <= now => Err(format!("{time} has passed; give a time that is to come")),
        Some(time) => Ok(time),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(day: &str) -> Timestamp {
        format!("{day}T00:00:00Z").parse().unwrap()
    }

    #[test]
    fn a_time_is_given_in_full_as_a_day_or_from_now() {
        let read = |text| time_after(text, at("2027-01-01"));
        for text in ["2027-01-15T01:00:00+01:00", "2027-01-15", "14d", "2w", "336h"] {
            assert_eq!(read(text), Ok(at("2027-01-15")), "{text}");
        }
        for text in ["2027-01-15T09:00:00", "soon", "14", "", "99999y"] {
            assert!(read(text).unwrap_err().starts_with("write it like"), "{text}");
        }
        assert!(read("2026-01-15").unwrap_err().contains("has passed"));
    }

    #[test]
    fn only_a_resume_resumes_and_it_keeps_a_date_that_is_to_come() {
        let (now, later) = (at("2027-01-01"), at("2027-06-01"));
        let after = |change: Change, day| {
            let mut spec = json!({"suspendAt": at(day)});
            let patch = change.patch(&serde_json::from_value(spec.clone()).unwrap(), now);
            json_patch::merge(&mut spec, &patch);
            let spec: PlatformTenantSpec = serde_json::from_value(spec).unwrap();
            (spec.is_suspended(now), spec.suspension_due(now))
        };
        assert_eq!(after(Change::Resume(None), "2026-01-01"), (false, None));
        assert_eq!(after(Change::Resume(None), "2027-02-01"), (false, Some(at("2027-02-01"))));
        assert_eq!(after(Change::Resume(Some(later)), "2026-01-01"), (false, Some(later)));
        assert_eq!(after(Change::Suspend(Some(later)), "2026-01-01"), (true, None));
        assert_eq!(after(Change::Suspend(Some(later)), "2027-02-01"), (false, Some(later)));
    }
}
