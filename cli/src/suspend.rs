//! `suspend` and `resume`. They edit two fields of the spec, and the controller does the rest.

use anyhow::{Result, bail, ensure};
use clap::Args;
use jiff::{SignedDuration, Span, Timestamp, civil::Date, tz::TimeZone};
use serde_json::{Value, json};
use tenure_shared::{
    api::{Part, SUSPENDED},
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
    pub fn patch(self, tenant: &Tenant, now: Timestamp) -> Result<Value> {
        let date = tenant.spec.as_ref().ok().and_then(|spec| spec.suspend_at.as_ref());
        let spec = match self {
            Self::Suspend(None) => json!({"suspended": true}),
            // A later date in place of one that has passed would resume the tenant.
            Self::Suspend(Some(at)) if tenant.is_suspended(now) => bail!(
                "it is suspended already; to let it run until then: kubectl tenure resume {} --until {at}",
                tenant.key.name
            ),
            Self::Suspend(Some(at)) => json!({"suspendAt": at}),
            Self::Resume(None) if date.is_none_or(|at| at.0 > now) => json!({"suspended": null}),
            Self::Resume(until) => json!({"suspended": null, "suspendAt": until}),
        };
        Ok(json!({"spec": spec}))
    }
}

/// What a change means for one tenant.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    /// Now, or on a date.
    Suspended,
    Resumed,
    /// There was nothing to resume.
    WasRunning,
}

impl Outcome {
    fn of(change: Change, before: &Tenant, now: Timestamp) -> Self {
        let condition = before.status.condition(SUSPENDED);
        let is_stopped = condition.is_some_and(|it| !suspension::is_notice(&it.reason));
        match change {
            Change::Suspend(_) => Self::Suspended,
            _ if before.is_suspended(now) || is_stopped => Self::Resumed,
            Change::Resume(_) => Self::WasRunning,
        }
    }
}

pub async fn run(
    cluster: &Cluster,
    output: Option<Format>,
    change: Change,
    args: &SuspensionArgs,
) -> Result<Exit> {
    let patch = |tenant: &Tenant| change.patch(tenant, Timestamp::now());
    if args.dry_run {
        let mut patches = Vec::new();
        for text in &args.tenants {
            let tenant = find(cluster, text).await?;
            patches.push((tenant.key.clone(), patch(&tenant)?));
        }
        return show(output, plan::patch(cluster, &patches).await?);
    }
    // All are edited before any is waited for.
    let mut edited = Vec::new();
    for text in &args.tenants {
        let edit = async {
            let tenant = find(cluster, text).await?;
            let outcome = Outcome::of(change, &tenant, Timestamp::now());
            anyhow::Ok((consent::edit(cluster, &tenant, patch(&tenant)?).await?, outcome))
        };
        edited.push(edit.await);
    }
    let (mut results, patience) = (Results::default(), Patience::of(args.timeout));
    for (text, edited) in args.tenants.iter().zip(edited) {
        let told = async {
            let (mut tenant, outcome) = edited?;
            if args.wait {
                tenant = until_done(cluster, tenant, outcome, &patience).await?;
            }
            Ok(tell(&tenant, outcome, Timestamp::now()))
        };
        results.add(text, told.await);
    }
    show(output, results)
}

/// It reads nothing but the tenant, so that nothing else can stand in a suspension's way.
async fn find(cluster: &Cluster, text: &str) -> Result<Tenant> {
    let key = Reference::parse(text, TenantKind::PlatformTenant, cluster.namespace())?.tenant()?;
    ensure!(key.is_platform(), "a {} cannot be suspended; name a PlatformTenant", key.kind);
    let tenant = cluster.tenant(&Config::default(), &key).await?;
    ensure!(
        !tenant.has_teardown_begun(),
        "its teardown has begun, so it has lost its access already"
    );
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

async fn until_done(
    cluster: &Cluster,
    mut tenant: Tenant,
    outcome: Outcome,
    patience: &Patience,
) -> Result<Tenant> {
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
    // A provider's faults show only now. A tenant in its grace period never becomes Ready.
    match outcome == Outcome::Resumed && tenant.deleted.is_none() {
        true => patience.until_ready(cluster, tenant, "it is resumed").await,
        false => Ok(tenant),
    }
}

fn tell(tenant: &Tenant, outcome: Outcome, now: Timestamp) -> String {
    let follow = format!("to follow it: kubectl tenure describe {}", tenant.key.name);
    if tenant.is_suspended(now) {
        let done = tenant.status.condition(SUSPENDED).filter(|_| is_done(tenant, now));
        return done.map_or(format!("it is being suspended; {follow}"), |it| it.message.clone());
    }
    let spec = tenant.spec.as_ref().ok();
    let asks_for = |part| spec.is_some_and(|spec| spec.asks_for(part));
    let state = match outcome {
        Outcome::Suspended => None,
        Outcome::WasRunning => Some("it was not suspended".into()),
        Outcome::Resumed if !is_done(tenant, now) => Some(format!("it is being resumed; {follow}")),
        Outcome::Resumed if asks_for(Part::Storage) || asks_for(Part::Database) => {
            Some("it is resumed, with new credentials".into())
        }
        Outcome::Resumed => Some("it is resumed".into()),
    };
    let due = spec.and_then(|spec| spec.suspension_due(now));
    let due = due.map(|due| format!("it will be suspended at {due}"));
    Vec::from_iter(state.into_iter().chain(due)).join("; ")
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
        None => Err("write a time with its zone (2027-03-01T09:00:00Z), a day that exists (2027-03-01) or a span (14d)".into()),
        Some(time) if time <= now => Err(format!("{time} has passed; give a time that is to come")),
        Some(time) => Ok(time),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    fn at(day: &str) -> Timestamp {
        format!("{day}T00:00:00Z").parse().unwrap()
    }

    #[test]
    fn a_time_is_given_in_full_as_a_day_or_from_now() {
        let read = |text| time_after(text, at("2027-01-01"));
        for text in ["2027-01-15T01:00:00+01:00", "2027-01-15", "14d", "2w", "336h"] {
            assert_eq!(read(text), Ok(at("2027-01-15")), "{text}");
        }
        for text in ["2027-01-15T09:00:00", "2027-02-30", "soon", "14", "", "99999y"] {
            assert!(read(text).unwrap_err().starts_with("write a time"), "{text}");
        }
        assert!(read("2026-01-15").unwrap_err().contains("has passed"));
    }

    #[test]
    fn only_a_resume_resumes_and_it_keeps_a_date_that_is_to_come() {
        let (now, later) = (at("2027-01-01"), at("2027-06-01"));
        let after = |change: Change, day| {
            let mut object = json!({"spec": {"suspendAt": at(day)}});
            let patch = change.patch(&fixtures::acme(object.clone()), now)?;
            json_patch::merge(&mut object, &patch);
            let spec = fixtures::acme(object).spec.unwrap();
            anyhow::Ok((spec.is_suspended(now), spec.suspension_due(now)))
        };
        let refusal = after(Change::Suspend(Some(later)), "2026-01-01").unwrap_err();
        assert!(refusal.to_string().ends_with("resume acme --until 2027-06-01T00:00:00Z"));
        let after = |change, day| after(change, day).unwrap();
        assert_eq!(after(Change::Resume(None), "2026-01-01"), (false, None));
        assert_eq!(after(Change::Resume(None), "2027-02-01"), (false, Some(at("2027-02-01"))));
        assert_eq!(after(Change::Resume(Some(later)), "2026-01-01"), (false, Some(later)));
        assert_eq!(after(Change::Suspend(Some(later)), "2027-02-01"), (false, Some(later)));
    }
}
